//! Finds the header and the first row of data.
//!
//! The header is the fullest line above the data that has no number or date where the data does.

use std::collections::HashSet;

use super::{Row, Table};
use crate::input::InputOptions;
use crate::input::infer::names;
use crate::input::infer::sample::Kind;
use crate::input::options::HeaderLine;

impl Table {
    pub(super) fn locate(&mut self, options: &InputOptions) {
        let sound = |row: &Row| row.cells.len() == self.width && matches!(self.agreement(row), (1.., 0));
        let solid = |index: usize| {
            sound(&self.rows[index]) && self.rows.get(index + 1).is_none_or(|next| self.agreement(next).0 > 0)
        };
        let indices = || 0..self.rows.len();
        let data = indices()
            .find(|&index| solid(index) && !self.rows[index].comment)
            .or_else(|| indices().find(|&index| sound(&self.rows[index])));
        let data = data.unwrap_or(self.rows.len());
        let wanted: Vec<_> = [&options.time, &options.key, &options.value]
            .into_iter()
            .flatten()
            .flat_map(|list| list.split(','))
            .map(names::fold)
            .collect();
        let merit = |&index: &usize| {
            let row = &self.rows[index];
            let folded: HashSet<_> = row.cells.iter().map(|cell| names::fold(cell)).collect();
            let distinct: HashSet<_> = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
            let known = folded.iter().filter(|name| names::is_known(name)).count();
            // Over a single column, a title has as many cells as the header that follows it.
            let place = if self.width == 1 && !names::is_unit(&row.cells[0]) {
                index as isize
            } else {
                -(index as isize)
            };
            (
                wanted.iter().filter(|name| folded.contains(*name)).count(),
                distinct.len(),
                !row.comment,
                known,
                place,
            )
        };
        // Rows may end in a delimiter that the header lacks.
        let extent =
            self.kinds.iter().rposition(|kind| *kind != Kind::Missing).map_or(self.width, |last| last + 1);
        let names_columns = |row: &Row| {
            let long_enough = row.cells.len() >= extent;
            let remark = row.comment
                && (self.width == 1
                    || 2 * row.kinds.iter().filter(|kind| **kind != Kind::Missing).count() <= self.width);
            let placeholders = row.kinds.iter().all(|kind| *kind == Kind::Missing);
            long_enough
                && !remark
                && !placeholders
                && (row.cells.len() == self.width || row.extent() <= 2 * self.width)
                && self.agreement(row).0 == 0
        };
        self.header = match options.header {
            Some(HeaderLine::None) => None,
            Some(HeaderLine::At(_)) => Some(0),
            None => (0..data)
                .filter(|&index| names_columns(&self.rows[index]))
                .max_by_key(merit)
                .or_else(|| self.numeric_header(data)),
        };
        // Units and the like lie between the header and the first row with anything of the data's.
        let starts = |row: &Row| {
            self.agreement(row).0 > 0
                || (self.width == 1 && row.kinds[0] == Kind::Missing && row.cells[0].len() > 1)
        };
        self.body = match self.header {
            Some(header) => (header + 1..self.rows.len())
                .find(|&index| index == data || (starts(&self.rows[index]) && !self.rows[index].comment))
                .unwrap_or(self.rows.len()),
            None => (0..data)
                .find(|&index| {
                    self.rows[index].cells.len() == self.width
                        && starts(&self.rows[index])
                        && self.agreement(&self.rows[index]).0 * 2 >= self.width
                })
                .unwrap_or(data),
        };
    }

    /// A first row that names sensors or years by number: distinct whole numbers, either beside a
    /// word where the data has none or unlike the rest of their columns.
    fn numeric_header(&self, data: usize) -> Option<usize> {
        let index = (0..=data.min(self.rows.len() - 1))
            .find(|&index| self.rows[index].cells.len() == self.width && !self.rows[index].comment)?;
        let (first, rest) = (&self.rows[index], &self.rows[index + 1..]);
        let numeric: Vec<_> = (0..self.width).filter(|&column| first.kinds[column].is_typed()).collect();
        let ids: HashSet<u64> =
            numeric.iter().filter_map(|&column| first.cells[column].parse().ok()).collect();
        let unlike = |&&column: &&usize| {
            let values =
                rest.iter().filter_map(|row| row.cells.get(column)?.replace(',', ".").parse::<f64>().ok());
            let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
                (low.min(value), high.max(value))
            });
            first.cells[column].parse().is_ok_and(|id: f64| id > high + 10.0 * (high - low).max(high.abs()))
        };
        let labelled = (0..self.width).any(|column| {
            self.kinds[column].is_typed()
                && names::is_known(&names::fold(&first.cells[column]))
                && first.kinds[column] == Kind::Text
        });
        let strange = ids.len() == numeric.len()
            && ids.len() > 1
            && rest.len() > 2
            && 10 * numeric.iter().filter(unlike).count() >= 9 * ids.len();
        (labelled || strange).then_some(index)
    }
}
