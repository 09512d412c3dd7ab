//! Finds the columns that tell one series from another.
//!
//! A column with a key's name leads. Any other must show that it tells series apart: it makes equal
//! times differ, takes turns from row to row, or is all one value as in a file sorted by key.

use std::collections::HashSet;

use crate::input::infer::kind::CellKind;
use crate::input::infer::{RowSample, names};

/// Chooses among the `free` columns, given the `time` columns.
pub(super) fn infer(sample: &RowSample, free: &[usize], time: &[usize]) -> Vec<usize> {
    let search = KeySearch { sample, free, time };
    let mut candidates: Vec<_> = free.iter().copied().filter(|&column| search.is_candidate(column)).collect();
    candidates.sort_by_key(|&column| {
        let rank = sample.key_rank(column);
        (rank.is_none(), names::is_in_list(&sample.names[column]), search.is_constant(column), rank)
    });
    let mut chosen = Vec::from_iter(search.leading_column(&candidates));
    for column in candidates {
        if !chosen.contains(&column) && search.separates(&chosen, column) {
            chosen.retain(|&earlier| !search.is_constant(earlier) || sample.key_rank(earlier).is_some());
            chosen.push(column);
        }
    }
    chosen.sort_unstable();
    chosen
}

struct KeySearch<'a> {
    sample: &'a RowSample,
    free: &'a [usize],
    time: &'a [usize],
}

impl KeySearch<'_> {
    fn is_candidate(&self, column: usize) -> bool {
        let sample = self.sample;
        let name = sample.stem(column);
        let filled = sample.column(column).filter(|cell| !cell.is_empty()).count();
        if 2 * filled < sample.rows.len() || (matches!(&*name, "id" | "name") && self.is_row_id(column)) {
            return false;
        }
        let has_key_name = sample.key_rank(column).is_some();
        match sample.kinds[column] {
            CellKind::Text if sample.spelling(column).is_some() => false,
            CellKind::Text => has_key_name || !self.is_remark(column),
            CellKind::Number => {
                has_key_name
                    && sample.column(column).all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()))
                    && (self.free.len() > 1 || name != "measurement")
            }
            _ => has_key_name,
        }
    }

    /// Whether a column describes readings, by its own name or by having that of a column of numbers in front,
    /// as `temp source` has.
    fn is_remark(&self, column: usize) -> bool {
        let RowSample { names: all, kinds, .. } = self.sample;
        let describes = |other: usize| {
            let rest =
                all[column].strip_prefix(&all[other]).filter(|rest| rest.starts_with([' ', '_', '-', '.']));
            kinds[other] == CellKind::Number
                && rest.is_some_and(|rest| names::key_rank(&names::fold(rest)).is_none())
        };
        names::is_remark(&all[column])
            || names::is_zone(&all[column])
            || (self.is_constant(column) && (0..all.len()).any(describes))
    }

    /// The first column of the key, from `candidates` that are sorted best first.
    fn leading_column(&self, candidates: &[usize]) -> Option<usize> {
        let best = *candidates.first()?;
        if self.sample.key_rank(best).is_some() {
            return Some(best);
        }
        if self.time.is_empty() {
            return None;
        }
        let candidates = || candidates.iter().copied();
        candidates()
            .find(|&column| self.separates(&[], column))
            .or_else(|| candidates().find(|&column| self.alternates(column)))
            .or_else(|| candidates().find(|&column| self.is_constant(column) && !self.is_placeholder(column)))
    }

    /// The number of different combinations of cells in these columns.
    fn distinct(&self, columns: &[usize]) -> usize {
        let mut combinations = HashSet::new();
        for row in &self.sample.rows {
            combinations.insert(Vec::from_iter(columns.iter().map(|&column| &row[column])));
        }
        combinations.len()
    }

    /// The number of rows that share both their time and these columns with an earlier one.
    fn repeats(&self, columns: &[usize]) -> usize {
        if self.time.is_empty() {
            return 0;
        }
        self.sample.rows.len() - self.distinct(&[columns, self.time].concat())
    }

    /// Whether the `chosen` columns leave many repeats, and `column` removes most of them.
    fn separates(&self, chosen: &[usize], column: usize) -> bool {
        let before = self.repeats(chosen);
        4 * before > self.sample.rows.len() && 2 * self.repeats(&[chosen, &[column]].concat()) < before
    }

    fn is_constant(&self, column: usize) -> bool {
        self.distinct(&[column]) <= 1
    }

    /// Whether a column differs in every row, although the times alone tell the rows apart.
    fn is_row_id(&self, column: usize) -> bool {
        let rows = self.sample.rows.len();
        rows > 2 && self.distinct(&[column]) == rows && self.repeats(&[]) == 0
    }

    /// Whether a column has a few values, which take turns from row to row.
    fn alternates(&self, column: usize) -> bool {
        let rows = &self.sample.rows;
        let changes = rows.windows(2).filter(|pair| pair[0][column] != pair[1][column]).count();
        2 * changes > rows.len() && 4 * self.distinct(&[column]) <= rows.len()
    }

    /// Whether a constant column's word also turns up among numbers, as a logger's word for a missing one.
    fn is_placeholder(&self, column: usize) -> bool {
        let sample = self.sample;
        (0..sample.names.len())
            .filter(|&other| sample.kinds[other] == CellKind::Number)
            .any(|other| sample.column(other).any(|cell| cell == sample.rows[0][column]))
    }
}
