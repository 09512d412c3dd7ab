//! Decides whether numbers are written with a decimal point or a comma.

use super::kind::CellKind;
use super::{InferError, RowSample};
use crate::input::InputOptions;
use crate::input::cells::{DecimalMark, MarkEvidence, Numbers};
use crate::input::layout::Roles;

/// The value columns decide or, if they do not show the mark, all the columns of numbers.
pub(super) fn numbers(
    sample: &RowSample,
    roles: &Roles,
    options: &InputOptions,
) -> Result<Numbers, InferError> {
    let used: Vec<_> = roles.values.iter().chain(&roles.extra).copied().chain(roles.weight).collect();
    let numeric: Vec<_> = (0..sample.names.len())
        .filter(|&column| sample.kinds[column] == CellKind::Number && !roles.time.contains(&column))
        .collect();
    let mark = match options.decimal {
        Some(mark) => Some(mark),
        // A bare number in JSON or line protocol can only have a point.
        None if sample.syntax.delimiter().is_none() => Some(DecimalMark::Point),
        None => commonest_mark(sample, &used).or_else(|| commonest_mark(sample, &numeric)),
    };
    if mark.is_none() {
        let mut cells = used.iter().flat_map(|&column| sample.column(column));
        if let Some(cell) =
            cells.find(|cell| MarkEvidence::of(cell) == MarkEvidence::Either(DecimalMark::Comma))
        {
            return Err(InferError::NeedsOption(format!(
                "{cell:?} could be a decimal or thousands; give --decimal comma or --decimal point"
            )));
        }
    }
    Ok(Numbers::new(mark, &options.missing))
}

/// The mark that more of these columns' cells need. The point wins a tie.
fn commonest_mark(sample: &RowSample, columns: &[usize]) -> Option<DecimalMark> {
    let mut points = 0;
    let mut commas = 0;
    for cell in columns.iter().flat_map(|&column| sample.column(column)) {
        match MarkEvidence::of(cell) {
            MarkEvidence::Needs(DecimalMark::Point) => points += 1,
            MarkEvidence::Needs(DecimalMark::Comma) => commas += 1,
            MarkEvidence::Either(_) | MarkEvidence::None => {}
        }
    }
    if commas > points {
        Some(DecimalMark::Comma)
    } else if points > 0 {
        Some(DecimalMark::Point)
    } else {
        None
    }
}
