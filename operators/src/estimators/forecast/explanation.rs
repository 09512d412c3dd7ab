//! Why a forecast's first step is what it is: the columns of `--explain`.

use crate::setting::comma_list;
use crate::{Cell, Column, ColumnKind};

/// How many of the most similar moments are named.
const SIMILAR_MOMENTS: usize = 3;

#[derive(Default)]
pub(super) struct Explanation {
    /// The seasonal periods in steps, the main one first.
    pub(super) periods: Vec<usize>,
    pub(super) lags: Vec<usize>,
    /// The kernel's width in the target's units. An ordinary autoregression has none.
    pub(super) width: Option<f64>,
    /// The effective number of rows in the fit.
    pub(super) neighbors: Option<f64>,
    pub(super) coefficients: Vec<(String, f64)>,
    /// The times of the nearest lag vectors' latest records, nearest first.
    pub(super) similar: Vec<i64>,
    /// What was done to the values before the fit.
    pub(super) transform: Vec<&'static str>,
    /// Each member's share of the forecast.
    pub(super) blend: Vec<(String, f64)>,
}

impl Explanation {
    pub(super) fn columns() -> impl Iterator<Item = Column> {
        let own = [
            ("period", ColumnKind::Integer),
            ("long_period", ColumnKind::Integer),
            ("lags", ColumnKind::Text),
            ("transform", ColumnKind::Text),
            ("width", ColumnKind::Number),
            ("neighbors", ColumnKind::Number),
            ("coefficients", ColumnKind::Text),
            ("blend", ColumnKind::Text),
        ];
        let similar =
            (1..=SIMILAR_MOMENTS).map(|rank| Column::new(format!("similar_{rank}"), ColumnKind::Time));
        own.into_iter().map(|(name, kind)| Column::new(name, kind)).chain(similar)
    }

    pub(super) fn cells(&self) -> Vec<Cell> {
        let period = |index: usize| self.periods.get(index).map_or(Cell::Empty, |&p| Cell::Integer(p as i64));
        let mut cells = vec![
            period(0),
            period(1),
            text(comma_list(&self.lags)),
            text(self.transform.join(" ")),
            self.width.map_or(Cell::Empty, Cell::Number),
            self.neighbors.map_or(Cell::Empty, Cell::Number),
            named(&self.coefficients, |value| format!("{value:?}")),
            named(&self.blend, |share| format!("{share:.3}")),
        ];
        cells.extend(self.similar.iter().map(|&time| Cell::Time(time)));
        cells
    }

    /// Notes the rows with the least finite squared `distances`; of equals, the latest.
    /// `times` has one for each row.
    pub(super) fn find_similar(&mut self, distances: &[f64], times: impl Iterator<Item = i64>) {
        let rows = distances.iter().copied().zip(times);
        let mut rows: Vec<_> = rows.filter(|(distance, _)| distance.is_finite()).collect();
        while self.similar.len() < SIMILAR_MOMENTS {
            let least = rows.iter().map(|row| row.0).fold(f64::INFINITY, f64::min);
            // Distances that differ by rounding alone are equal.
            let Some(row) = rows.iter().rposition(|row| row.0 <= least * (1.0 + 1e-6)) else { break };
            self.similar.push(rows.remove(row).1);
        }
    }

    /// Notes the effective number of rows, `(Σw)² / Σw²`.
    pub(super) fn count_neighbors(&mut self, weights: &[f64]) {
        let total: f64 = weights.iter().sum();
        let squares: f64 = weights.iter().map(|weight| (weight / total).powi(2)).sum();
        self.neighbors = Some(if total > 0.0 { 1.0 / squares } else { 0.0 });
    }
}

/// The name of a coefficient: `lag3` for the target, and `temperature.lag3` for another column.
pub(super) fn lag_name(column: Option<&str>, lag: usize) -> String {
    column.map_or_else(|| format!("lag{lag}"), |column| format!("{column}.lag{lag}"))
}

/// A cell with `text`, or an empty cell.
fn text(text: String) -> Cell {
    if text.is_empty() { Cell::Empty } else { Cell::Text(text.into()) }
}

/// A cell such as `lag1=0.5 lag2=0.25`.
fn named(pairs: &[(String, f64)], format: impl Fn(f64) -> String) -> Cell {
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}={}", format(*value))).collect();
    text(pairs.join(" "))
}
