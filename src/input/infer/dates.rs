//! Settles how the times are written: as numbers of some unit, or as dates in some order.

use std::collections::HashSet;

use jiff::tz::TimeZone;

use super::{Doubt, Sample, names};
use crate::input::InputOptions;
use crate::input::cells::{DateOrder, TimeFormat, Times, is_time_of_day, parse_date, parse_offset};
use crate::input::layout::{excerpt, joined_time};

/// Shows the evidence the rest of the times in these columns, until it is settled. Tells whether
/// it saw them all, which it cannot if an input is live.
pub(crate) type Scan<'a> = &'a mut dyn FnMut(&[usize], &mut DateEvidence) -> bool;

pub(super) fn times(
    sample: &Sample,
    columns: &[usize],
    options: &InputOptions,
    scan: Scan<'_>,
) -> Result<Times, Doubt> {
    let mut buffer = String::new();
    let mut texts: Vec<_> =
        sample.rows.iter().map(|row| joined_time(columns, row, &mut buffer).to_owned()).collect();
    texts.retain(|text| !text.is_empty());
    let format = match &options.time_format {
        Some(format) => format.clone(),
        None => numeric_unit(&texts).map_or_else(
            || date_order(&texts, columns, scan, options.earlier_order).map(TimeFormat::Dates),
            |decimals| Ok(TimeFormat::Numbers { decimals }),
        )?,
    };
    // Loggers put their offset in the header: "Date Time, GMT+01:00".
    let words = columns.iter().flat_map(|&column| sample.names[column].split([' ', ',', '(', ')', '[', ']']));
    let stated =
        words.filter(|word| word.starts_with("GMT") || word.starts_with("UTC")).find_map(parse_offset);
    let times = Times { format, zone: options.timezone.clone().or(stated.map(TimeZone::fixed)) };
    match texts.first().map(|first| (first, times.read(first))) {
        Some((first, Err(problem))) if texts.iter().all(|text| times.read(text).is_err()) => {
            let problem = if is_time_of_day(first) {
                "has no date; add its column as in --time date,time"
            } else {
                problem
            };
            Err(Doubt::Early(format!(
                "the time {:?} in {} {problem} (--time none ignores it)",
                excerpt(first),
                names::list(&sample.names, columns.to_vec())
            )))
        }
        _ => Ok(times),
    }
}

/// For times that are numbers, the coarsest unit in which their median fits 64-bit nanoseconds.
/// That is an epoch's true unit from April 1970 to 2255.
fn numeric_unit(texts: &[String]) -> Option<u8> {
    let mut numbers: Vec<f64> =
        texts.iter().filter_map(|text| text.replace(',', ".").parse().ok()).map(f64::abs).collect();
    if 2 * numbers.len() <= texts.len() || is_compact_date(texts) {
        return None;
    }
    numbers.sort_by(f64::total_cmp);
    Some(
        [9u8, 6, 3]
            .into_iter()
            .find(|&decimals| numbers[numbers.len() / 2] * 10f64.powi(decimals.into()) < 9e18)
            .unwrap_or(0),
    )
}

/// Whether the times are digits such as `19580329` or `202104081405`.
fn is_compact_date(texts: &[String]) -> bool {
    let fits = |text: &&String| {
        let date = parse_date(text, None).filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()));
        date.is_some_and(|(date, _)| (1700..2200).contains(&date.year()))
    };
    // Ten digits are epoch seconds, unless too many read as dates and hours for chance.
    let chance = texts[0].len() == 10 && texts.iter().collect::<HashSet<_>>().len() < 48;
    !chance && 100 * texts.iter().filter(fits).count() >= 95 * texts.len()
}

fn date_order(
    texts: &[String],
    columns: &[usize],
    scan: Scan<'_>,
    earlier: Option<DateOrder>,
) -> Result<Option<DateOrder>, Doubt> {
    let mut evidence = DateEvidence::default();
    texts.iter().for_each(|text| evidence.add(text));
    let Some(example) = evidence.example.clone() else { return Ok(None) };
    let whole = evidence.verdict().is_none() && scan(columns, &mut evidence);
    let likely = evidence.likely();
    // Such as a file that holds nothing but 01/01/2020.
    let alike = whole && likely.iter().all(|reading| reading.range == likely[0].range);
    let earlier = earlier.filter(|&order| likely.iter().any(|reading| reading.order == order));
    evidence.verdict().or(earlier).or(alike.then_some(likely[0].order)).map(Some).ok_or_else(|| {
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd, DateOrder::Ydm]
            .into_iter()
            .zip(["dmy", "mdy", "ymd", "ydm"]);
        let choices: Vec<_> = orders
            .filter_map(|(order, name)| {
                Some(format!(
                    "--time-format {name} for {}",
                    parse_date(&example, Some(order))?.0.strftime("%-d %B %Y")
                ))
            })
            .collect();
        Doubt::Ask(format!("the order of the date {example:?} is ambiguous; give {}", choices.join(", or ")))
    })
}

/// What dates that do not say their own order look like in each.
pub(crate) struct DateEvidence {
    example: Option<String>,
    readings: [Reading; 3],
}

/// The dates in one order, as seconds.
struct Reading {
    order: DateOrder,
    failures: usize,
    range: Option<(i64, i64)>,
    previous: Option<i64>,
    /// The first steps between rows that are not 0.
    steps: Vec<i64>,
    /// The longest step forward, and the longest back.
    longest: (i64, i64),
}

impl Default for DateEvidence {
    fn default() -> Self {
        let reading = |order| Reading {
            order,
            failures: 0,
            range: None,
            previous: None,
            steps: Vec::new(),
            longest: (0, 0),
        };
        Self { example: None, readings: [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].map(reading) }
    }
}

impl Reading {
    /// The longest step in the series' own direction, in usual steps.
    fn gap(&self) -> Option<i64> {
        let mut steps = self.steps.clone();
        steps.sort_unstable();
        let usual = *steps.get(steps.len() / 2)?;
        Some(if usual > 0 { self.longest.0 } else { self.longest.1 } / usual.abs())
    }

    fn span(&self) -> i64 {
        self.range.map_or(0, |(first, last)| last - first)
    }
}

impl DateEvidence {
    pub(crate) fn add(&mut self, text: &str) {
        let dates = self.readings.each_ref().map(|reading| parse_date(text, Some(reading.order)));
        if dates.iter().all(Option::is_none) || parse_date(text, None).is_some() {
            return;
        }
        self.example.get_or_insert_with(|| text.to_owned());
        for (reading, date) in self.readings.iter_mut().zip(dates) {
            let Some((date, _)) = date else {
                reading.failures += 1;
                continue;
            };
            let time = date.duration_since(jiff::civil::DateTime::ZERO).as_secs();
            let step = time - reading.previous.replace(time).unwrap_or(time);
            reading.range =
                Some(reading.range.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
            reading.longest = (reading.longest.0.max(step), reading.longest.1.max(-step));
            reading.steps.extend(Some(step).filter(|&step| step != 0 && reading.steps.len() < 1000));
        }
    }

    /// The next date comes from another file, so the step to it says nothing.
    pub(crate) fn interrupt(&mut self) {
        self.readings.iter_mut().for_each(|reading| reading.previous = None);
    }

    /// The orders that read the most dates. A two-digit year is not taken to come first if that
    /// would stretch the data tenfold.
    fn likely(&self) -> Vec<&Reading> {
        let fewest = self.readings.iter().map(|reading| reading.failures).min();
        let mut likely: Vec<_> =
            self.readings.iter().filter(|reading| Some(reading.failures) == fewest).collect();
        let shortest = likely.iter().map(|reading| reading.span()).min().unwrap_or(0);
        likely.retain(|reading| reading.order != DateOrder::Ymd || reading.span() <= 10 * shortest);
        likely
    }

    /// The only order that reads the dates, or the only one in which they run on without a break.
    /// A two-digit year in front is never assumed, since the day may then precede the month.
    pub(crate) fn verdict(&self) -> Option<DateOrder> {
        let likely = self.likely();
        let unbroken: Vec<_> =
            likely.iter().filter(|reading| reading.gap().is_none_or(|gap| gap < 10)).collect();
        match (&likely[..], &unbroken[..]) {
            ([only], _) => Some(only.order),
            (_, [only]) if only.gap().is_some_and(|gap| gap <= 4) => Some(only.order),
            _ => None,
        }
        .filter(|&order| order != DateOrder::Ymd)
    }
}
