//! Chooses the time, key and value columns that the options leave open.

mod key;
mod time;

use std::collections::HashSet;

use super::Doubt;
use super::names::{self, list, stem};
use super::sample::{Kind, Sample};
use crate::input::InputOptions;
use crate::input::layout::Roles;
use crate::input::syntax::{SERIES, Syntax, TIME};
use key::key;
use time::time;

pub(super) fn roles(sample: &Sample, options: &InputOptions) -> Result<Roles, Doubt> {
    let named = |lists, option| names::find_all(&sample.names, lists, option);
    let weight =
        options.weight.as_ref().map(|name| names::find(&sample.names, name, "weight")).transpose()?;
    let mut roles = Roles {
        time: named(&options.time, "time")?,
        key: named(&options.key, "key")?,
        values: named(&options.value, "value")?,
        extra: (options.wanted.extra.iter().map(|(option, name)| names::find(&sample.names, name, option)))
            .collect::<Result<_, _>>()?,
        weight,
        tags: named(&options.tag, "tag")?,
        ..Roles::default()
    };
    let mut extra = options.wanted.extra.iter().zip(&roles.extra);
    if let Some(((option, name), _)) = extra.find(|(_, column)| sample.kinds[**column] == Kind::Date) {
        return Err(Doubt::Ask(format!(
            "--{option} {name:?} holds dates, which can only be the records' time; leave it out of --{option}, and see --help for how time is used"
        )));
    }
    texts(sample, &mut roles, options)?;
    let free = |roles: &Roles| {
        let taken: HashSet<_> = [&roles.time, &roles.key, &roles.values, &roles.extra, &roles.texts]
            .into_iter()
            .flatten()
            .copied()
            .chain(weight)
            .collect();
        (0..sample.names.len()).filter(|column| !taken.contains(column)).collect::<Vec<_>>()
    };
    // A tag may be the key as well, but it is no time and no value.
    let untagged =
        |roles: &Roles| Vec::from_iter(free(roles).into_iter().filter(|column| !roles.tags.contains(column)));
    let discrete = roles.texts.len() > usize::from(options.wanted.label.is_some());
    let builtin =
        |name| {
            sample.fields.get(name).copied().filter(|&column| {
                sample.syntax == Syntax::LineProtocol && sample.kinds[column] != Kind::Missing
            })
        };
    if options.time.is_empty() {
        roles.time = builtin(TIME).map_or_else(
            || time(sample, &untagged(&roles), roles.values.is_empty() && !discrete, options),
            |column| Ok(vec![column]),
        )?;
    }
    if options.key.is_empty() {
        roles.key =
            builtin(SERIES).map_or_else(|| key(sample, &free(&roles), &roles.time), |column| vec![column]);
    }
    if options.value.is_empty() && !options.valueless {
        roles.values = match values(sample, &untagged(&roles), options) {
            Err(Doubt::Early(_)) if discrete => Vec::new(),
            values => values?,
        };
    }
    Ok(roles)
}

/// Finds the columns that the estimator reads as text, and takes them out of the values.
fn texts(sample: &Sample, roles: &mut Roles, options: &InputOptions) -> Result<(), Doubt> {
    let wanted = &options.wanted;
    if let Some(name) = &wanted.label {
        roles.texts.push(names::find(&sample.names, name, "label")?);
    }
    let label = roles.texts.first().copied();
    for (option, list) in &wanted.texts {
        roles.texts.extend(names::find_all(&sample.names, std::slice::from_ref(list), option)?);
    }
    let mut features = roles.values.iter().chain(roles.texts.iter().skip(1));
    if let Some(&label) = features.find(|&&column| Some(column) == label) {
        return Err(Doubt::Ask(format!(
            "{:?} is the --label, so it cannot also predict it",
            sample.names[label]
        )));
    }
    roles.values.retain(|column| !roles.texts.contains(column));
    let has_words = |column: &usize| wanted.worded && sample.kinds[*column] == Kind::Text;
    let worded = match &options.worded {
        Some(worded) => names::find_all(&sample.names, worded, "value")?,
        None => roles.values.iter().copied().filter(has_words).collect(),
    };
    roles.values.retain(|column| !worded.contains(column));
    roles.worded = worded.len();
    roles.texts.extend(worded);
    Ok(())
}

/// Whether nine in ten of the steps go the same way. Restarts for a new key are the rest.
fn is_monotone(numbers: &[f64]) -> bool {
    let count =
        |test: fn(&f64, &f64) -> bool| numbers.windows(2).filter(|pair| test(&pair[0], &pair[1])).count();
    let (up, down) = (count(f64::lt), count(f64::gt));
    9 * up.min(down) <= up.max(down)
}

fn values(sample: &Sample, free: &[usize], options: &InputOptions) -> Result<Vec<usize>, Doubt> {
    let counts = |column: usize| {
        let whole: Option<Vec<f64>> =
            sample.column(column).map(|cell| cell.parse::<u64>().ok().map(|count| count as f64)).collect();
        let unnamed = column == 0 && sample.header.is_some() && sample.names[0] == "column1";
        (unnamed || names::COUNTER.contains(&stem(&sample.names[column]).as_str()))
            && whole.is_some_and(|counts| is_monotone(&counts))
    };
    let mut numeric: Vec<_> =
        free.iter().copied().filter(|&column| sample.kinds[column] == Kind::Number).collect();
    if !numeric.iter().all(|&column| counts(column)) {
        numeric.retain(|&column| !counts(column));
    }
    match numeric.len() {
        0 if sample.rows.is_empty() => Err(Doubt::Empty),
        0 => Err(Doubt::Early(format!(
            "no column holds numbers; the columns are {}; see --value, --missing and --delimiter",
            list(&sample.names, 0..sample.names.len())
        ))),
        // A sensor that is silent in the first rows is a series too.
        _ if options.wide => Ok(free
            .iter()
            .copied()
            .filter(|column| {
                numeric.binary_search(column).is_ok()
                    || (sample.kinds[*column] == Kind::Missing
                        && !sample.names[*column].starts_with("column"))
            })
            .collect()),
        count if count == 1 || options.wanted.all_numeric => Ok(numeric),
        _ => Err(Doubt::Ask(format!(
            "several columns hold numbers: {}; choose with --value, or take each as a series with --wide",
            list(&sample.names, numeric)
        ))),
    }
}
