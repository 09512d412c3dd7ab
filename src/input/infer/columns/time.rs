//! Finds the columns that hold the time.
//!
//! In order of preference: a column of dates, a date spread over columns of numbers, a column that
//! is called the time, numbers that behave like times, and text for which `--time-format` was given.

use super::is_mostly_monotone;
use crate::input::InputOptions;
use crate::input::infer::dates::are_compact_months;
use crate::input::infer::kind::CellKind;
use crate::input::infer::{InferError, RowSample, names};

/// Chooses among the `free` columns. `needs_value` says that a number must be left over to be the value.
pub(super) fn infer(
    sample: &RowSample,
    free: &[usize],
    needs_value: bool,
    options: &InputOptions,
) -> Result<Vec<usize>, InferError> {
    let search = TimeSearch { sample, free, options };
    if let Some(columns) = search.date_columns()? {
        return Ok(columns);
    }
    let parts = search.date_parts();
    if parts.len() >= 2 {
        return Ok(parts);
    }
    search.refuse_days_of_year(&parts)?;
    let can_spare_number = !needs_value || search.of_kind(CellKind::Number).count() > 1;
    if let Some(column) = search.named_column(can_spare_number) {
        let mut columns = vec![column];
        columns.extend(search.of_kind(CellKind::TimeOfDay).find(|&other| other != column));
        return Ok(columns);
    }
    // Flags, or numbers with units, may be the value too.
    let has_spelled_numbers = free.iter().any(|&column| sample.spelling(column).is_some());
    if (can_spare_number || has_spelled_numbers)
        && let Some(column) = search.numeric_column()
    {
        return Ok(vec![column]);
    }
    Ok(Vec::from_iter(search.formatted_text_column()))
}

struct TimeSearch<'a> {
    sample: &'a RowSample,
    free: &'a [usize],
    options: &'a InputOptions,
}

impl TimeSearch<'_> {
    fn of_kind(&self, kind: CellKind) -> impl Iterator<Item = usize> {
        self.free.iter().copied().filter(move |&column| self.sample.kinds[column] == kind)
    }

    /// How much a column is called like a time: lower is likelier, and `None` is not at all.
    fn name_rank(&self, column: usize) -> Option<usize> {
        let stem = self.sample.stem(column);
        names::TIME_NAMES.iter().position(|name| *name == stem)
    }

    /// The best column of dates and, if it has no time of day, a column that does.
    fn date_columns(&self) -> Result<Option<Vec<usize>>, InferError> {
        let sample = self.sample;
        // A name counts for more than varying does. A date deep in an object is that of some part, such as a gateway.
        let flaws = |column: usize| {
            let is_constant = sample.column(column).all(|cell| cell == sample.rows[0][column]);
            let name = &sample.names[column];
            let depth = if sample.syntax.delimiter().is_none() { name.matches('.').count() } else { 0 };
            (names::is_in_list(name), self.name_rank(column).is_none(), is_constant, depth)
        };
        let Some(least_flaws) = self.of_kind(CellKind::Date).map(flaws).min() else { return Ok(None) };
        let mut best: Vec<_> =
            self.of_kind(CellKind::Date).filter(|&column| flaws(column) == least_flaws).collect();
        best.sort_by_key(|&column| self.name_rank(column));
        let date = best[0];
        if best.len() > 1 && self.name_rank(date).is_none() {
            return Err(InferError::NeedsOption(format!(
                "several columns hold dates: {}; choose with --time",
                names::list(&sample.names, best)
            )));
        }
        let mut columns = vec![date];
        if !sample.column(date).any(|cell| cell.contains(':')) {
            columns.extend(self.of_kind(CellKind::TimeOfDay).next());
        }
        Ok(Some(columns))
    }

    /// The columns of the year, the month and so on, up to the first part that has none.
    fn date_parts(&self) -> Vec<usize> {
        let mut parts = Vec::new();
        for spellings in names::DATE_PART_NAMES {
            let is_part =
                |&column: &usize| !parts.contains(&column) && spellings.contains(&&*self.sample.stem(column));
            let Some(column) = self.of_kind(CellKind::Number).find(is_part) else { break };
            parts.push(column);
        }
        parts
    }

    /// Fails if the year, which is the only one of the `parts`, has the day of the year beside it. The columns that
    /// follow those come in too many forms to guess.
    fn refuse_days_of_year(&self, parts: &[usize]) -> Result<(), InferError> {
        let is_day = |&column: &usize| {
            ["doy", "dayofyear", "yday", "jday", "julianday"].contains(&&*self.sample.stem(column))
        };
        let ([year], Some(day)) = (parts, self.of_kind(CellKind::Number).find(is_day)) else { return Ok(()) };
        let names = &self.sample.names;
        let both = format!("{},{}", names[*year], names[day]);
        Err(InferError::NeedsOption(format!(
            "its time is a year and a day of the year; give --time '{both}' --time-format '%Y %j', or with a column \
             such as 1030 for the time of day, --time '{both},{}' --time-format '%Y %j %H%M'",
            names.get(day + 1).map_or("COL", String::as_str)
        )))
    }

    /// The column that is most called like a time. One that cannot be read as a time is chosen all
    /// the same, so that it does not pass unnoticed.
    fn named_column(&self, can_spare_number: bool) -> Option<usize> {
        let is_eligible = |&column: &usize| match self.sample.kinds[column] {
            CellKind::Number => can_spare_number,
            CellKind::Missing => self.sample.rows.is_empty(),
            CellKind::Partition => false,
            _ => true,
        };
        let ranked = |column| Some((self.name_rank(column)?, column));
        self.free.iter().copied().filter(is_eligible).filter_map(ranked).min().map(|(_, column)| column)
    }

    /// The first column of numbers that rise or fall, and are epochs or are named like times or steps; or of months.
    fn numeric_column(&self) -> Option<usize> {
        let sample = self.sample;
        let may_have_keys = !self.options.key.is_empty()
            || self.of_kind(CellKind::Text).next().is_some()
            || self.free.iter().any(|&column| sample.key_rank(column).is_some());
        self.of_kind(CellKind::Number).find(|&column| {
            let numbers: Vec<f64> =
                sample.column(column).filter_map(|cell| cell.replace(',', ".").parse().ok()).collect();
            let are_epochs = numbers.iter().all(|&number| is_epoch(number));
            // Without a key to start afresh for, an hour or a period that does so is only a cycle.
            let are_steps = names::STEP_NAMES.contains(&&*sample.stem(column))
                && (may_have_keys || numbers.is_sorted() || numbers.iter().rev().is_sorted());
            let are_months = are_compact_months(&Vec::from_iter(sample.column(column)));
            (are_epochs || are_steps || names::mentions_time(&sample.names[column]))
                && is_mostly_monotone(&numbers)
                || are_months
        })
    }

    /// With `--time-format`, the first column of text that has digits.
    fn formatted_text_column(&self) -> Option<usize> {
        self.of_kind(CellKind::Text).find(|&column| {
            self.options.time_format.is_some()
                && self.sample.rows[0][column].contains(|c: char| c.is_ascii_digit())
        })
    }
}

/// Whether a number is a time from 1998 to 2103, in seconds, milliseconds, microseconds or nanoseconds.
fn is_epoch(number: f64) -> bool {
    [1.0, 1e3, 1e6, 1e9].iter().any(|unit| (9e8..4.2e9).contains(&(number / unit)))
}
