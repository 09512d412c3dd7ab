//! Settles whether numbers are written with a decimal point or a comma.

use std::collections::HashMap;

use super::Doubt;
use super::sample::{Kind, Sample};
use crate::input::InputOptions;
use crate::input::cells::{DecimalMark, Numbers, Shape};
use crate::input::layout::Roles;

/// The value columns decide or, if they do not show the mark, the others.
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
