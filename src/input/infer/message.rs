//! Finds a job's columns in a message, whose format may not be that of the others.
//!
//! A time or key column that the job has is used if the message has it too. Otherwise the message's
//! own is inferred, and failing that its arrival is the time and its name the key.

use super::sample::Kind;
use super::{Doubt, Sample, columns, names};
use crate::Clock;
use crate::input::cells::{DecimalMark, TimeFormat};
use crate::input::layout::Layout;
use crate::input::live::Naming;
use crate::input::syntax::{Delimiter, Lines, SERIES, Syntax, TIME};
use crate::input::{InputOptions, ResolvedColumns};

/// How the lines of one shape are read.
pub(crate) struct Fit {
    pub(crate) layout: Layout,
    /// The message's name is their key.
    pub(crate) named: bool,
    /// The sample left the times or numbers in doubt, so another of this shape may be read otherwise.
    pub(crate) doubtful: bool,
}

impl Sample {
    /// For rows whose syntax is known, and their `names` if it is delimited.
    pub(crate) fn of_message(
        syntax: Syntax,
        names: Vec<String>,
        has_header: bool,
        rows: &[u8],
        options: &InputOptions,
    ) -> Result<Self, Doubt> {
        let mut sample = Self { names, header: has_header.then_some(1), ..Self::empty(syntax) };
        sample.collect(Lines::new(rows, syntax.delimiter(), 1, true), options)?;
        Ok(sample)
    }

    /// Whether a column is called like a key.
    pub(crate) fn names_a_key(&self) -> bool {
        self.names.iter().any(|name| names::key_rank(&names::stem(name)).is_some())
    }

    fn has(&self, name: &str) -> bool {
        names::find(&self.names, name, "value").is_ok()
    }

    /// An object may leave fields out. A lone `value` stands for the job's only one.
    fn complete(&mut self, values: &[String], others: &[String]) -> Result<(), Doubt> {
        if let [only] = values
            && !only.contains(',')
            && !self.has(only)
            && let Ok(column) = names::find(&self.names, "value", "value")
        {
            self.names[column].clone_from(only);
        }
        let lacking = Vec::from_iter(values.iter().chain(others).filter(|name| !self.has(name)));
        let is_table = self.syntax.delimiter().is_some();
        if !lacking.is_empty() && (is_table || lacking.len() == values.len() + others.len()) {
            let columns = names::list(&self.names, 0..self.names.len());
            return Err(Doubt::Ask(format!("it has no column {:?}; its columns are {columns}", lacking[0])));
        }
        lacking.into_iter().for_each(|name| self.add_blank(name));
        Ok(())
    }

    fn add_blank(&mut self, name: &str) {
        self.names.push(name.to_owned());
        self.kinds.push(Kind::Missing);
        self.rows.iter_mut().for_each(|row| row.push(String::new()));
    }
}

/// `given` are the user's options. Without a `choice`, this message is to make it.
pub(crate) fn fit(
    sample: &mut Sample,
    given: &InputOptions,
    choice: Option<&ResolvedColumns>,
    naming: Naming,
) -> Result<Fit, Doubt> {
    let (mut options, none) = (given.clone(), || vec!["none".to_owned()]);
    match choice {
        Some(choice) => {
            options.adopt(choice);
            options.earlier_order = options.earlier_order.or(choice.date_order);
            let alike = choice.decimal.filter(|(delimiter, _)| sample.syntax.delimiter() == Some(*delimiter));
            options.decimal = options.decimal.or(alike.map(|(_, mark)| mark));
            sample.complete(if given.wide { &[] } else { &choice.names }, &choice.texts)?;
            for tag in &choice.tags {
                if !sample.has(tag) && sample.syntax.delimiter().is_none() {
                    sample.add_blank(tag);
                }
            }
        }
        // The options report their own mistakes.
        None if given.value.len() == 1 => _ = sample.complete(&given.value, &[]),
        None => {}
    }
    let found = |lists, option| names::find_all(&sample.names, lists, option).ok();

    let is_blank =
        |&column: &usize| sample.syntax.delimiter().is_none() && sample.kinds[column] == Kind::Missing;
    let time_is_own =
        options.time.is_empty() || found(&options.time, "time").is_none_or(|time| time.iter().any(is_blank));
    let key_is_own = options.key.is_empty() || found(&options.key, "key").is_none();
    let keyless = !key_is_own && found(&options.key, "key").is_some_and(|key| key.is_empty());
    let needs_key = key_is_own && !options.key.is_empty();
    if time_is_own && (choice.is_some() || sample.syntax == Syntax::LineProtocol) {
        options.time.clear();
    }
    let mut named = naming != Naming::Never && given.key.is_empty() && (key_is_own || keyless);
    if named && (keyless || naming == Naming::Preferred) {
        options.key = none();
    } else if key_is_own && given.key.is_empty() {
        options.key.clear();
        let inferred = columns::roles(sample, &options)?.key;
        let is_called_so = |&column: &usize| {
            sample.names[column] == SERIES || names::key_rank(&names::stem(&sample.names[column])).is_some()
        };
        if inferred.iter().any(is_called_so) {
            named = false;
        } else if named {
            options.key = none();
        } else if needs_key {
            let key = choice.map(|choice| choice.key.join(",")).unwrap_or_default();
            return Err(Doubt::Ask(format!("it has no column {key:?}, which is the key")));
        } else if choice.is_some() {
            options.key = none();
        }
    }
    // --time-format may be meant for the dates of other inputs.
    if options.time.iter().all(|name| name == TIME) && sample.syntax == Syntax::LineProtocol {
        options.time_format.take_if(|format| !matches!(format, TimeFormat::Numbers { .. }));
    }

    let layout =
        |sample: &Sample, options: &InputOptions| super::layout(sample, 0, options, &mut |_, _| false);
    let (mut layout, doubtful) = match layout(sample, &options) {
        Ok(layout) => (layout, false),
        Err(doubt) if choice.is_none() => return Err(doubt),
        // Each row is then judged by itself.
        Err(_) => {
            let roles = columns::roles(sample, &options)?;
            let by_name = |columns: &[usize]| match columns {
                [] => none(),
                _ => columns.iter().map(|&column| sample.names[column].clone()).collect(),
            };
            (options.time, options.key, options.value) =
                (by_name(&roles.time), by_name(&roles.key), by_name(&roles.values));
            sample.rows.retain(|row| matches!(roles.time[..], [time] if row[time].parse::<f64>().is_ok()));
            (layout(sample, &options)?, true)
        }
    };
    // A device's count of seconds since it started is no time in a job with dates.
    let is_count = |row: &Vec<String>| {
        let times = layout.times.as_ref().filter(|times| times.clock() != Clock::Dates);
        times.is_some_and(|times| times.read(&row[layout.roles.time[0]]).is_ok_and(|head| !head.is_recent()))
    };
    if time_is_own
        && choice.is_some_and(|choice| choice.dated)
        && !doubtful
        && sample.rows.iter().all(is_count)
    {
        (layout.times, layout.roles.time) = (None, Vec::new());
    }
    // What one message shows of its dates or decimals must not decide how another is read.
    let has_own_mark = options.decimal.is_none()
        && sample.syntax.delimiter().is_some_and(|delimiter| {
            !matches!(delimiter, Delimiter::Byte(b',') | Delimiter::None)
                || layout.numbers.mark == Some(DecimalMark::Comma)
        });
    let has_own_order = options.time_format.is_none()
        && layout.date_order().is_some_and(|order| Some(order) != options.earlier_order);
    Ok(Fit { layout, named, doubtful: doubtful || has_own_mark || has_own_order })
}
