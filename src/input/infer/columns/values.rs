//! Finds the columns that hold the values.

use super::is_mostly_monotone;
use crate::input::InputOptions;
use crate::input::cells::Spelling;
use crate::input::infer::kind::CellKind;
use crate::input::infer::{InferError, RowSample, names};
use crate::input::syntax::TIME_FIELD;

/// Chooses among the `free` columns.
pub(super) fn infer(
    sample: &RowSample,
    free: &[usize],
    options: &InputOptions,
) -> Result<Vec<usize>, InferError> {
    let mut numeric: Vec<_> =
        free.iter().copied().filter(|&column| sample.kinds[column] == CellKind::Number).collect();
    if !numeric.iter().all(|&column| is_row_counter(sample, column)) {
        numeric.retain(|&column| !is_row_counter(sample, column));
    }
    let mut derived =
        Vec::from_iter(sample.derived.iter().copied().filter(|column| numeric.contains(column)));
    if !options.wide && !derived.is_empty() {
        // Nobody derives a number to leave it unread. Those before the last may be steps on the way.
        return Ok(derived.split_off(derived.len() - 1));
    }
    // Bare numbers come before those with units, and those before flags.
    for has_units in [true, false] {
        if numeric.is_empty() || options.wide {
            let is_spelled = |&column: &usize| {
                sample.spelling(column).is_some_and(|own| (*own != Spelling::Flags) == has_units)
            };
            numeric.extend(free.iter().copied().filter(is_spelled));
        }
    }
    numeric.sort_unstable();
    if numeric.is_empty() && sample.rows.is_empty() {
        Err(InferError::NoRows)
    } else if numeric.is_empty() {
        Err(InferError::NeedsMoreRows(format!(
            "no column holds numbers; the columns are {}; see --value, --missing and --delimiter",
            names::list(&sample.names, 0..sample.names.len())
        )))
    } else if options.wide {
        // A sensor that is silent in the first rows is a series too.
        let is_silent_sensor = |column: usize| {
            let name = &sample.names[column];
            sample.kinds[column] == CellKind::Missing && !name.starts_with("column") && name != TIME_FIELD
        };
        let is_series = |&column: &usize| numeric.binary_search(&column).is_ok() || is_silent_sensor(column);
        Ok(free.iter().copied().filter(is_series).collect())
    } else if numeric.len() == 1 || options.wanted.all_numeric {
        Ok(numeric)
    } else {
        Err(InferError::NeedsOption(format!(
            "several columns hold numbers: {}; choose with --value, or take each as a series with --wide",
            names::list(&sample.names, numeric)
        )))
    }
}

/// Whether a column only numbers the rows, as a data frame's index does.
fn is_row_counter(sample: &RowSample, column: usize) -> bool {
    let is_unnamed_first = column == 0 && sample.header.is_some() && sample.names[0] == "column1";
    if !is_unnamed_first && !names::COUNTER_NAMES.contains(&sample.stem(column).as_str()) {
        return false;
    }
    let counts: Result<Vec<f64>, _> =
        sample.column(column).map(|cell| cell.parse::<u64>().map(|count| count as f64)).collect();
    counts.is_ok_and(|counts| is_mostly_monotone(&counts))
}
