//! A structured kernel's matrix `A`, under which a squared distance is `δᵀAδ`.

use crate::numerics::cholesky::inner;
use crate::setting::comma_list;
use crate::{SettingError, limits};

/// What is left of the matrix, as a correlation, must be within this of zero.
const ROUNDING_RATIO: f64 = 1e-9;

/// Directions `v` with `A = Σ v vᵀ`, as many as its rank.
#[derive(Clone, Debug)]
pub(super) struct Metric(Vec<Vec<f64>>);

impl Metric {
    /// Checks and factors the whole matrix, given row by row, or its diagonal.
    pub(super) fn new(numbers: &[f64], size: usize) -> Result<Self, SettingError> {
        let refuse = |allowed: &str| Err(SettingError::new("metric", comma_list(numbers), allowed));
        if ![size, size * size].contains(&numbers.len()) {
            return refuse(&format!("give the {size} by {size} matrix row by row, or its diagonal"));
        }
        if !numbers.iter().all(|number| number.abs() <= limits::MAGNITUDE) {
            return refuse("its entries must be finite numbers up to 1e100");
        }
        let entry = |row: usize, column: usize| {
            if numbers.len() == size {
                numbers[row] * f64::from(row == column)
            } else {
                numbers[row * size + column]
            }
        };
        // Cholesky's method, taking the column with the most left first, stops at the rank.
        let mut rows = vec![Vec::new(); size];
        let left = |rows: &[Vec<f64>], a: usize, b: usize| entry(a, b) - inner(&rows[a], &rows[b]);
        loop {
            let shares = (0..size).map(|axis| (axis, left(&rows, axis, axis) / entry(axis, axis)));
            let unexplained =
                shares.filter(|&(axis, share)| entry(axis, axis) > 0.0 && share > ROUNDING_RATIO);
            let Some((pivot, _)) = unexplained.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            let length = left(&rows, pivot, pivot).sqrt();
            let direction = Vec::from_iter((0..size).map(|axis| left(&rows, axis, pivot) / length));
            for (row, share) in rows.iter_mut().zip(direction) {
                row.push(share);
            }
        }
        let is_spent =
            |a, b| left(&rows, a, b).abs() <= 2.0 * ROUNDING_RATIO * entry(a, a).sqrt() * entry(b, b).sqrt();
        if !(0..size).all(|a| (0..size).all(|b| is_spent(a, b))) {
            return refuse("the matrix must be symmetric and positive semidefinite");
        }
        Ok(Self(
            (0..rows[0].len()).map(|direction| rows.iter().map(|row| row[direction]).collect()).collect(),
        ))
    }

    /// The typical length of a step that has these deviations along the axes, or 1 if it has none.
    pub(super) fn spread(&self, deviation: impl Fn(usize) -> f64) -> f64 {
        let along = |axis: usize| {
            self.0.iter().map(|direction| direction[axis].powi(2)).sum::<f64>().sqrt() * deviation(axis)
        };
        let spread = (0..self.0.first().map_or(0, Vec::len)).map(along).fold(0.0, f64::hypot);
        if spread.is_normal() { spread } else { 1.0 }
    }

    #[inline]
    pub(super) fn directions(&self) -> &[Vec<f64>] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_semidefinite_matrices_pass() {
        let rank = |numbers: &[f64], size| Metric::new(numbers, size).ok().map(|metric| metric.0.len());
        assert_eq!(rank(&[2.0, 1.0, 1.0, 3e12], 2), Some(2));
        assert_eq!(rank(&[0.01, 0.03, 0.03, 0.09], 2), Some(1));
        assert_eq!(rank(&[0.0, 1e-30, 4.0], 3), Some(2));
        for bad in [[1.0, 2.0, 2.0, 1.0], [1.0, 0.5, 0.0, 1.0], [0.0, 1.0, 1.0, 0.0], [-1.0, 0.0, 0.0, 1.0]] {
            assert_eq!(rank(&bad, 2), None, "{bad:?}");
        }
        assert_eq!([rank(&[1.0, f64::NAN], 2), rank(&[1.0; 3], 2)], [None; 2]);
    }
}
