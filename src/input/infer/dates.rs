//! Decides how the times are written: as numbers of some unit, or as dates in some order.

use std::collections::HashSet;

use jiff::tz::{Offset, TimeZone};

use super::{DateEvidence, InferError, RowSample, names};
use crate::input::InputOptions;
use crate::input::cells::{DateOrder, TimeFormat, Times, is_time_of_day, parse_date, parse_offset};
use crate::input::layout::{excerpt, joined_time};
use crate::input::metrics;

/// Adds the rest of the times in these columns to the evidence, until it has a verdict. Returns
/// whether it could read every input, which it cannot if one is live.
pub(crate) type DateScan<'a> = &'a mut dyn FnMut(&[usize], &mut DateEvidence) -> bool;

/// How the time in these `columns` is read.
pub(super) fn times(
    sample: &RowSample,
    columns: &[usize],
    options: &InputOptions,
    scan: DateScan<'_>,
) -> Result<Times, InferError> {
    let mut buffer = String::new();
    let mut texts: Vec<_> =
        sample.rows.iter().map(|row| joined_time(columns, row, &mut buffer).to_owned()).collect();
    texts.retain(|text| !text.is_empty());
    let format = if let Some(format) = &options.time_format {
        format.clone()
    } else if options.year.is_some() && texts.iter().any(|text| text.contains([':', '/'])) {
        TimeFormat::Dates(options.earlier_order)
    } else if are_compact_months(&texts) {
        TimeFormat::Pattern("%Y%m".to_owned())
    } else if let Some(decimals) = numeric_unit(&texts) {
        TimeFormat::Numbers { decimals }
    } else {
        TimeFormat::Dates(date_order(&texts, columns, scan, options.earlier_order)?)
    };
    let zone = options.timezone.clone().or_else(|| stated_offset(sample, columns).map(TimeZone::fixed));
    let times = Times { format, zone, year: options.year };
    if let Some(first) = texts.first()
        && let Err(problem) = times.read(first)
        && texts.iter().all(|text| times.read(text).is_err())
    {
        let problem = if is_time_of_day(first) {
            "has no date; add its column as in --time date,time"
        } else {
            problem
        };
        return Err(InferError::NeedsMoreRows(format!(
            "the time {:?} in {} {problem} (--time none ignores it)",
            excerpt(first),
            names::list(&sample.names, columns.to_vec())
        )));
    }
    Ok(times)
}

/// How the times of metrics are read, if they have any. Prometheus counts milliseconds, and OpenMetrics seconds.
pub(super) fn metric_times(sample: &RowSample, options: &InputOptions) -> Option<Times> {
    let first = sample.column(metrics::TIME_COLUMN).find(|cell| !cell.is_empty())?;
    let is_seconds = first.parse::<i64>().map_or(true, |count| (900_000_000..9_000_000_000).contains(&count));
    let format = match options.time_format {
        Some(TimeFormat::Numbers { decimals }) => TimeFormat::Numbers { decimals },
        _ => TimeFormat::Numbers { decimals: if is_seconds { 9 } else { 6 } },
    };
    Some(Times { format, zone: None, year: None })
}

/// Loggers put their offset in the header: "Date Time, GMT+01:00".
fn stated_offset(sample: &RowSample, columns: &[usize]) -> Option<Offset> {
    columns
        .iter()
        .flat_map(|&column| sample.names[column].split([' ', ',', '(', ')', '[', ']']))
        .filter(|word| word.starts_with("GMT") || word.starts_with("UTC"))
        .find_map(parse_offset)
}

/// For times that are numbers, the coarsest unit in which their median fits 64-bit nanoseconds, as a
/// power of ten. That is an epoch's true unit from April 1970 to 2255.
fn numeric_unit(texts: &[String]) -> Option<u8> {
    let mut numbers: Vec<f64> =
        texts.iter().filter_map(|text| text.replace(',', ".").parse().ok()).map(f64::abs).collect();
    if 2 * numbers.len() <= texts.len() || are_compact_dates(texts) {
        return None;
    }
    numbers.sort_by(f64::total_cmp);
    let median = numbers[numbers.len() / 2];
    let coarsest = [9u8, 6, 3].into_iter().find(|&decimals| median * 10f64.powi(decimals.into()) < 9e18);
    Some(coarsest.unwrap_or(0))
}

/// Whether the times are digits such as `201901`. Step numbers do not go from 12 to 01, and seldom keep between them.
pub(super) fn are_compact_months(texts: &[impl AsRef<str>]) -> bool {
    let mut months = HashSet::new();
    for text in texts.iter().map(AsRef::as_ref) {
        match text.parse::<u32>() {
            Ok(number @ 180_001..220_000) if text.len() == 6 && (1..=12).contains(&(number % 100)) => {
                months.insert(number)
            }
            _ => return false,
        };
    }
    months.iter().any(|month| month % 100 == 12 && months.contains(&(month + 89))) || months.len() > 12
}

/// Whether the times are digits such as `19580329` or `202104081405`.
fn are_compact_dates(texts: &[String]) -> bool {
    let is_compact_date = |text: &&String| {
        text.bytes().all(|byte| byte.is_ascii_digit())
            && parse_date(text, None).is_some_and(|(date, _)| (1700..2200).contains(&date.year()))
    };
    // Ten digits are epoch seconds, unless too many read as dates and hours for chance.
    let may_be_chance = texts[0].len() == 10 && texts.iter().collect::<HashSet<_>>().len() < 48;
    !may_be_chance && 100 * texts.iter().filter(is_compact_date).count() >= 95 * texts.len()
}

/// The order of day and month, or `None` if the dates say their own. `earlier` is another input's.
fn date_order(
    texts: &[String],
    columns: &[usize],
    scan: DateScan<'_>,
    earlier: Option<DateOrder>,
) -> Result<Option<DateOrder>, InferError> {
    let mut evidence = DateEvidence::default();
    for text in texts {
        evidence.add(text);
    }
    let Some(example) = evidence.example().map(str::to_owned) else { return Ok(None) };
    let has_seen_all = evidence.verdict().is_none() && scan(columns, &mut evidence);
    if let Some(order) = evidence.verdict() {
        Ok(Some(order))
    } else if earlier.is_some_and(|order| evidence.allows(order)) {
        Ok(earlier)
    } else if has_seen_all && let Some(order) = evidence.indifferent_order() {
        Ok(Some(order))
    } else {
        Err(ambiguous_order(&example))
    }
}

fn ambiguous_order(example: &str) -> InferError {
    let mut choices = Vec::new();
    for (name, order) in DateOrder::NAMED {
        if let Some((date, _)) = parse_date(example, Some(order)) {
            choices.push(format!("--time-format {name} for {}", date.strftime("%-d %B %Y")));
        }
    }
    InferError::NeedsOption(format!(
        "the order of the date {example:?} is ambiguous; give {}",
        choices.join(", or ")
    ))
}
