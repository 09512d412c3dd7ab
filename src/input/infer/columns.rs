//! Chooses the time, key and value columns that the options leave open.

use std::collections::{HashMap, HashSet};

use super::Doubt;
use super::names::{self, list, stem};
use super::sample::{Kind, Sample};
use crate::input::InputOptions;
use crate::input::cells::{DecimalMark, Numbers, Shape};
use crate::input::layout::Roles;
use crate::input::syntax::{SERIES, Syntax, TIME};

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

/// `needs_value` says that a number must be left over to be the value.
fn time(
    sample: &Sample,
    free: &[usize],
    needs_value: bool,
    options: &InputOptions,
) -> Result<Vec<usize>, Doubt> {
    let of_kind = |kind| free.iter().copied().filter(move |&column| sample.kinds[column] == kind);
    let rank = |column: usize| names::TIME.iter().position(|name| *name == stem(&sample.names[column]));
    let varies = |column: usize| sample.column(column).any(|cell| cell != sample.rows[0][column]);

    let mut dates: Vec<_> = of_kind(Kind::Date).collect();
    if let Some(best) = dates.iter().map(|&column| (rank(column).is_none(), !varies(column))).min() {
        dates.retain(|&column| (rank(column).is_none(), !varies(column)) == best);
        dates.sort_by_key(|&column| rank(column));
        if dates.len() > 1 && best.0 {
            return Err(Doubt::Ask(format!(
                "several columns hold dates: {}; choose with --time",
                list(&sample.names, dates)
            )));
        }
        let has_clock = sample.column(dates[0]).any(|cell| cell.contains(':'));
        return Ok([dates[0]]
            .into_iter()
            .chain(of_kind(Kind::TimeOfDay).next().filter(|_| !has_clock))
            .collect());
    }

    let mut parts = Vec::new();
    for spellings in names::DATE_PARTS {
        let fits = |column: &usize| {
            !parts.contains(column) && spellings.contains(&stem(&sample.names[*column]).as_str())
        };
        let Some(column) = of_kind(Kind::Number).find(fits) else { break };
        parts.push(column);
    }
    if parts.len() >= 2 {
        return Ok(parts);
    }

    let numbers = |column: usize| {
        sample
            .column(column)
            .filter_map(|cell| cell.replace(',', ".").parse::<f64>().ok())
            .collect::<Vec<_>>()
    };
    let spare = !needs_value || of_kind(Kind::Number).count() > 1;
    let named = free
        .iter()
        .copied()
        .filter(|&column| rank(column).is_some() && (spare || sample.kinds[column] != Kind::Number));
    // A column that is called the time and cannot be read as one must not pass unnoticed.
    let readable = |&column: &usize| sample.kinds[column] != Kind::Missing || sample.rows.is_empty();
    if let Some(column) = named.filter(readable).min_by_key(|&column| rank(column)) {
        return Ok([column]
            .into_iter()
            .chain(of_kind(Kind::TimeOfDay).find(|&other| other != column))
            .collect());
    }
    let may_have_keys = !options.key.is_empty()
        || of_kind(Kind::Text).next().is_some()
        || free.iter().any(|&column| names::key_rank(&stem(&sample.names[column])).is_some());
    let is_time = |&column: &usize| {
        let (name, numbers) = (&sample.names[column], numbers(column));
        let epochs = numbers
            .iter()
            .all(|number| [1.0, 1e3, 1e6, 1e9].iter().any(|unit| (9e8..4.2e9).contains(&(number / unit))));
        // Without a key to start afresh for, an hour or a period that does so is only a cycle.
        let counts = names::STEP.contains(&stem(name).as_str())
            && (may_have_keys || numbers.is_sorted() || numbers.iter().rev().is_sorted());
        (epochs || names::mentions_time(name) || counts) && is_monotone(&numbers)
    };
    let timely_text = || {
        of_kind(Kind::Text).find(|&column| {
            options.time_format.is_some() && sample.rows[0][column].contains(|c: char| c.is_ascii_digit())
        })
    };
    Ok(of_kind(Kind::Number).filter(|_| spare).find(is_time).or_else(timely_text).into_iter().collect())
}

/// Whether nine in ten of the steps go the same way. Restarts for a new key are the rest.
fn is_monotone(numbers: &[f64]) -> bool {
    let count =
        |test: fn(&f64, &f64) -> bool| numbers.windows(2).filter(|pair| test(&pair[0], &pair[1])).count();
    let (up, down) = (count(f64::lt), count(f64::gt));
    9 * up.min(down) <= up.max(down)
}

fn key(sample: &Sample, free: &[usize], time: &[usize]) -> Vec<usize> {
    let rows = &sample.rows;
    let distinct = |columns: &[usize]| {
        rows.iter()
            .map(|row| columns.iter().map(|&column| &row[column]).collect::<Vec<_>>())
            .collect::<HashSet<_>>()
            .len()
    };
    // Rows that share both their time and these columns with an earlier one.
    let repeats = |columns: &[usize]| {
        if time.is_empty() { 0 } else { rows.len() - distinct(&[columns, time].concat()) }
    };
    let separates = |chosen: &[usize], column: usize| {
        2 * repeats(&[chosen, &[column]].concat()) < repeats(chosen) && 4 * repeats(chosen) > rows.len()
    };
    let rank = |column: usize| names::key_rank(&stem(&sample.names[column]));
    let constant = |column: usize| distinct(&[column]) <= 1;

    let is_candidate = |&column: &usize| {
        let name = stem(&sample.names[column]);
        let serial = matches!(name.as_str(), "id" | "name")
            && rows.len() > 2
            && distinct(&[column]) == rows.len()
            && repeats(&[]) == 0;
        let is_flag = |cell: &str| {
            ["true", "false", "yes", "no", "on", "off"].iter().any(|word| word.eq_ignore_ascii_case(cell))
        };
        let filled = 2 * sample.column(column).filter(|cell| !cell.is_empty()).count() >= rows.len();
        filled
            && !serial
            && match sample.kinds[column] {
                Kind::Text => !names::REMARK.contains(&name.as_str()) && !sample.column(column).all(is_flag),
                Kind::Number => {
                    rank(column).is_some()
                        && sample.column(column).all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()))
                        && (free.len() > 1 || name != "measurement")
                }
                _ => rank(column).is_some(),
            }
    };
    let mut candidates: Vec<_> = free.iter().copied().filter(is_candidate).collect();
    candidates.sort_by_key(|&column| (rank(column).is_none(), constant(column), rank(column)));

    // A column with a key's name leads. Any other must show that it parts series: it makes equal
    // times differ, takes turns from row to row, or is all one value as in a file sorted by key.
    let alternates = |column: usize| {
        2 * rows.windows(2).filter(|pair| pair[0][column] != pair[1][column]).count() > rows.len()
            && 4 * distinct(&[column]) <= rows.len()
    };
    // A word that also turns up among numbers is a logger's own for a missing one.
    let stands_for_a_number = |column: usize| {
        let mut numeric = (0..sample.names.len()).filter(|&other| sample.kinds[other] == Kind::Number);
        numeric.any(|other| sample.column(other).any(|cell| cell == rows[0][column]))
    };
    let named = candidates.first().copied().filter(|&column| rank(column).is_some());
    let unnamed = || {
        let timed = || candidates.iter().copied().filter(|_| !time.is_empty());
        timed()
            .find(|&column| separates(&[], column))
            .or_else(|| timed().find(|&column| alternates(column)))
            .or_else(|| timed().find(|&column| constant(column) && !stands_for_a_number(column)))
    };
    let mut chosen: Vec<_> = named.or_else(unnamed).into_iter().collect();
    for column in candidates {
        if !chosen.contains(&column) && separates(&chosen, column) {
            chosen.retain(|&first| !constant(first) || rank(first).is_some());
            chosen.push(column);
        }
    }
    chosen.sort_unstable();
    chosen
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

/// Settles the decimal mark by the value columns or, if they do not show it, by the others.
pub(super) fn numbers(sample: &Sample, roles: &Roles, options: &InputOptions) -> Result<Numbers, Doubt> {
    let used: Vec<_> = roles.values.iter().chain(&roles.extra).copied().chain(roles.weight).collect();
    let all: Vec<_> = (0..sample.names.len())
        .filter(|&column| sample.kinds[column] == Kind::Number && !roles.time.contains(&column))
        .collect();
    let shown = |columns: &[usize]| {
        let mut votes = HashMap::new();
        for cell in columns.iter().flat_map(|&column| sample.column(column)) {
            if let Shape::Needs(mark) = Shape::of(cell) {
                *votes.entry(mark == DecimalMark::Point).or_insert(0) += 1;
            }
        }
        votes
            .into_iter()
            .max_by_key(|&(point, votes)| (votes, point))
            .map(|(point, _)| if point { DecimalMark::Point } else { DecimalMark::Comma })
    };
    // A bare number in JSON or line protocol can only have a point.
    let fixed = sample.syntax.delimiter().is_none().then_some(DecimalMark::Point);
    let mark = options.decimal.or(fixed).or_else(|| shown(&used)).or_else(|| shown(&all));
    let unsettled = used
        .iter()
        .flat_map(|&column| sample.column(column))
        .find(|cell| mark.is_none() && Shape::of(cell) == Shape::Either(DecimalMark::Comma));
    match unsettled {
        Some(cell) => Err(Doubt::Ask(format!(
            "{cell:?} could be a decimal or thousands; give --decimal comma or --decimal point"
        ))),
        None => Ok(Numbers::new(mark, &options.missing)),
    }
}
