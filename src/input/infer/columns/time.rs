//! Finds the columns that hold the time.

use super::is_monotone;
use crate::input::InputOptions;
use crate::input::infer::Doubt;
use crate::input::infer::names::{self, list, stem};
use crate::input::infer::sample::{Kind, Sample};

/// `needs_value` says that a number must be left over to be the value.
pub(super) fn time(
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
