//! Finds a job's columns in a message, whose format may not be that of the others.
//!
//! A time or key column that the job has is used if the message has it too. Otherwise the message's
//! own is inferred, and failing that its arrival is the time and its name the key.

use wildmatch::WildMatch;

use super::kind::CellKind;
use super::{InferError, RowSample, columns, names};
use crate::Clock;
use crate::input::cells::{DecimalMark, TimeFormat};
use crate::input::layout::Layout;
use crate::input::syntax::{Delimiter, SERIES_FIELD, Syntax, TIME_FIELD};
use crate::input::{InputOptions, ResolvedColumns};
use crate::record::Batch;

/// A number within a week of this machine's clock is a time, whatever its name.
const MAX_DEVICE_SKEW_NANOS: u64 = 7 * 86_400_000_000_000;

/// When the name that a message travels under, such as its topic, is the key of its records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum NameAsKey {
    /// The message has no name.
    #[default]
    Never,
    /// The name is the key unless the message has a column that is called like a key.
    Fallback,
    /// The name is the key unless the message has the job's key columns.
    Preferred,
}

/// How a message's lines of one shape are read.
pub(crate) struct MessageLayout {
    pub(crate) layout: Layout,
    /// Whether the message's name is the key of those lines.
    pub(crate) name_is_key: bool,
    /// Whether the layout holds for other messages of this shape. It does not if the sample's own
    /// cells decided how its times or numbers are read.
    pub(crate) is_reusable: bool,
}

impl MessageLayout {
    /// Reads whole lines of a message that has this `name`.
    pub(crate) fn parse(&self, name: &str, bytes: &[u8], first_line: u64) -> Batch {
        self.layout.parse_named(if self.name_is_key { name } else { "" }, bytes, first_line)
    }
}

/// `given` are the user's options. Without the `job`'s columns, this message is to decide them.
pub(crate) fn message_layout(
    sample: &mut RowSample,
    given: &InputOptions,
    job: Option<&ResolvedColumns>,
    name_as_key: NameAsKey,
) -> Result<MessageLayout, InferError> {
    let mut options = given.clone();
    if sample.syntax == Syntax::Metrics {
        return Ok(MessageLayout {
            layout: infer_layout(sample, given)?,
            name_is_key: false,
            is_reusable: false,
        });
    }
    sample.derive(given)?;
    if given.wide && sample.syntax.delimiter().is_none() {
        // Each device has only some of the fields.
        for name in given.named_values() {
            if !sample.has_column(name) {
                sample.add_blank_column(name);
            }
        }
    }
    match job {
        Some(job) => conform_to_job(sample, &mut options, job)?,
        // A mistake in the options is reported below, in better words.
        None if given.value.len() == 1 => _ = add_lacking_columns(sample, &given.value, &[], false),
        None => {}
    }
    if given.wide && sample.syntax.delimiter().is_none() {
        options.value.extend(fields_that_match(sample, given));
    }

    let lacks_time = !has_time_columns(sample, &options.time);
    if lacks_time && (job.is_some() || sample.syntax == Syntax::LineProtocol) {
        options.time.clear();
    }
    let name_is_key = given.key.is_empty() && choose_key(sample, &mut options, job, name_as_key)?;
    // --time-format may be meant for the dates of other inputs.
    if sample.syntax == Syntax::LineProtocol
        && options.time.iter().all(|name| name == TIME_FIELD)
        && !matches!(options.time_format, Some(TimeFormat::Numbers { .. }))
    {
        options.time_format = None;
    }

    let (mut layout, is_fallback) = match infer_layout(sample, &options) {
        Ok(layout) => (layout, false),
        Err(error) if job.is_none() => return Err(error),
        Err(_) => (fallback_layout(sample, &mut options)?, true),
    };
    // In such a job, the first device had no time of its own.
    if given.wide
        && job.is_some_and(|job| job.dated && job.time.is_empty())
        && !is_fallback
        && is_time_a_reading(sample, &layout)
    {
        options.time = no_columns();
        layout = infer_layout(sample, &options)?;
    }
    // A device's count of seconds since it started is no time in a job with dates.
    if lacks_time && job.is_some_and(|job| job.dated) && !is_fallback && counts_uptime(sample, &layout) {
        layout.times = None;
        layout.roles.time.clear();
    }
    let is_reusable = !is_fallback && !depends_on_sample(sample, &layout, &options);
    Ok(MessageLayout { layout, name_is_key, is_reusable })
}

/// The names of a message's fields that hold numbers, and that its `layout` does not read. Without one, none is read.
pub(crate) fn unread_fields<'a>(sample: &'a RowSample, layout: Option<&Layout>) -> Vec<&'a str> {
    let used = layout.map(Layout::used_columns).unwrap_or_default();
    let is_unread = |&column: &usize| {
        sample.holds_numbers(column)
            && !used.contains(&column)
            && !names::mentions_time(&sample.names[column])
            && sample.key_rank(column).is_none()
    };
    (0..sample.kinds.len()).filter(is_unread).map(|column| sample.names[column].as_str()).collect()
}

/// Whether the field that the `layout` has for a device's time is likelier a reading: `t` or `on_time` with a small
/// number, or `free_bytes` with one that is as large as an epoch but far from the present.
pub(super) fn is_time_a_reading(sample: &RowSample, layout: &Layout) -> bool {
    let (&[column], Some(times)) = (&layout.roles.time[..], &layout.times) else { return false };
    let stem = sample.stem(column);
    if sample.syntax != Syntax::Json || times.clock() == Clock::Dates || names::TIME_NAMES.contains(&&*stem) {
        return false;
    }
    let now = jiff::Timestamp::now().as_nanosecond() as i64;
    let is_present =
        |cell| times.read(cell).is_ok_and(|head| head.time.abs_diff(now) < MAX_DEVICE_SKEW_NANOS);
    let is_named = names::mentions_time(&sample.names[column]) || stem == "t";
    counts_uptime(sample, layout) || !(is_named || sample.column(column).any(is_present))
}

/// The numeric fields that `--value` chooses only by its wildcards.
fn fields_that_match(sample: &RowSample, given: &InputOptions) -> Vec<String> {
    let patterns = Vec::from_iter(given.named_values().filter(|name| name.contains('*')).map(WildMatch::new));
    let named =
        Vec::from_iter(given.named_values().flat_map(|name| names::find(&sample.names, name, "value")));
    let tags = sample.tag_columns();
    let is_matched = |column: &usize| {
        let name = &sample.names[*column];
        sample.holds_numbers(*column)
            && !(named.contains(column) || tags.contains(column) || name == TIME_FIELD)
            && patterns.iter().any(|pattern| pattern.matches(name))
    };
    (0..sample.kinds.len()).filter(is_matched).map(|column| sample.names[column].clone()).collect()
}

/// What an option holds to name no column.
fn no_columns() -> Vec<String> {
    vec!["none".to_owned()]
}

/// Gives the options the job's columns and conventions, and the sample the columns that it left out.
fn conform_to_job(
    sample: &mut RowSample,
    options: &mut InputOptions,
    job: &ResolvedColumns,
) -> Result<(), InferError> {
    options.adopt(job);
    options.earlier_order = options.earlier_order.or(job.date_order);
    if let Some((delimiter, mark)) = job.decimal
        && sample.syntax.delimiter() == Some(delimiter)
    {
        options.decimal.get_or_insert(mark);
    }
    // Among devices of many kinds, one that has other numbers than the user wants has made no mistake.
    let is_other_device = options.named_values().next().is_some() && !unread_fields(sample, None).is_empty();
    add_lacking_columns(
        sample,
        if options.wide { &[] } else { &job.value_names },
        &job.texts,
        is_other_device,
    )?;
    for tag in &job.tags {
        if !sample.has_column(tag) && sample.syntax.delimiter().is_none() {
            sample.add_blank_column(tag);
        }
    }
    Ok(())
}

/// An object may leave out some of these columns, or all if it `may_lack_all`, and a table none. A column called `value` stands
/// for the job's only value.
fn add_lacking_columns(
    sample: &mut RowSample,
    values: &[String],
    texts: &[String],
    may_lack_all: bool,
) -> Result<(), InferError> {
    if let [only] = values
        && !only.contains(',')
        && !sample.has_column(only)
        && let Ok(column) = names::find(&sample.names, "value", "value")
    {
        sample.names[column].clone_from(only);
    }
    let lacking: Vec<_> = values.iter().chain(texts).filter(|name| !sample.has_column(name)).collect();
    let is_table = sample.syntax.delimiter().is_some();
    if let Some(first) = lacking.first()
        && (is_table || (lacking.len() == values.len() + texts.len() && !may_lack_all))
    {
        let columns = names::list(&sample.names, 0..sample.names.len());
        return Err(InferError::NeedsOption(format!(
            "it has no column {first:?}; its columns are {columns}"
        )));
    }
    for name in lacking {
        sample.add_blank_column(name);
    }
    Ok(())
}

/// Whether `time` names columns, or `none`, and the sample has them. An empty field counts as absent.
fn has_time_columns(sample: &RowSample, time: &[String]) -> bool {
    let is_blank =
        |&column: &usize| sample.syntax.delimiter().is_none() && sample.kinds[column] == CellKind::Missing;
    !time.is_empty()
        && names::find_all(&sample.names, time, "time").is_ok_and(|time| !time.iter().any(is_blank))
}

/// Sets the key in `options`, where the user gave none. Returns whether the message's name is the key.
fn choose_key(
    sample: &RowSample,
    options: &mut InputOptions,
    job: Option<&ResolvedColumns>,
    name_as_key: NameAsKey,
) -> Result<bool, InferError> {
    let has_name = name_as_key != NameAsKey::Never;
    let job_names_key = !options.key.is_empty();
    if job_names_key && let Ok(columns) = names::find_all(&sample.names, &options.key, "key") {
        // The message has the job's key columns, or else the job has none.
        let name_is_key = has_name && columns.is_empty();
        if name_is_key {
            options.key = no_columns();
        }
        return Ok(name_is_key);
    }
    if name_as_key == NameAsKey::Preferred {
        options.key = no_columns();
        return Ok(true);
    }

    options.key.clear();
    let inferred = columns::roles(sample, options)?.key;
    if inferred
        .iter()
        .any(|&column| sample.names[column] == SERIES_FIELD || sample.key_rank(column).is_some())
    {
        return Ok(false);
    }
    if job_names_key && !has_name {
        let key = job.map(|job| job.key.join(",")).unwrap_or_default();
        return Err(InferError::NeedsOption(format!("it has no column {key:?}, which is the key")));
    }
    if has_name || job.is_some() {
        options.key = no_columns();
    }
    Ok(has_name)
}

fn infer_layout(sample: &mut RowSample, options: &InputOptions) -> Result<Layout, InferError> {
    // A message has no more dates to scan.
    super::layout(sample, 0, options, &mut |_, _| false)
}

/// A layout for a sample whose times or numbers are in doubt, under which each row is judged by
/// itself. It keeps the sample's columns, and only those of its rows whose time is a number.
fn fallback_layout(sample: &mut RowSample, options: &mut InputOptions) -> Result<Layout, InferError> {
    let roles = columns::roles(sample, options)?;
    let by_name = |columns: &[usize]| match columns {
        [] => no_columns(),
        _ => columns.iter().map(|&column| sample.names[column].clone()).collect(),
    };
    options.time = by_name(&roles.time);
    options.key = by_name(&roles.key);
    options.value = by_name(&roles.values);
    sample.rows.retain(|row| matches!(roles.time[..], [time] if row[time].parse::<f64>().is_ok()));
    infer_layout(sample, options)
}

/// Whether every row's time is a number too small to count from 1970.
fn counts_uptime(sample: &RowSample, layout: &Layout) -> bool {
    sample.rows.iter().all(|row| match &layout.times {
        Some(times) if times.clock() != Clock::Dates => {
            times.read(&row[layout.roles.time[0]]).is_ok_and(|head| !head.is_recent())
        }
        _ => false,
    })
}

/// Whether the sample's cells chose the decimal mark or the order of dates. What one message shows
/// of those must not decide how another is read.
fn depends_on_sample(sample: &RowSample, layout: &Layout, options: &InputOptions) -> bool {
    let chose_mark = options.decimal.is_none()
        && sample.syntax.delimiter().is_some_and(|delimiter| {
            !matches!(delimiter, Delimiter::Byte(b',') | Delimiter::None)
                || layout.numbers.mark == Some(DecimalMark::Comma)
        });
    let chose_order = options.time_format.is_none()
        && layout.date_order().is_some_and(|order| Some(order) != options.earlier_order);
    chose_mark || chose_order
}
