//! Which column broke a relation, and where it should have been.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};

use super::{Joint, owners};
use crate::domain::Domain;
use crate::estimators::monitor::finding::{Finding, View};
use crate::estimators::monitor::precedent;

impl Joint {
    /// Blames the column whose change would bring the record nearest to its nearest precedent.
    ///
    /// `values` are the record's, `point` is its coordinates, and the leading `rows` records count.
    pub(in super::super) fn finding(
        &self,
        values: &[f64],
        point: &[f64],
        rows: usize,
        domains: &[Domain],
    ) -> Finding {
        let size = point.len();
        let mut white = DVector::zeros(size);
        self.whiten(point.iter().copied(), white.as_mut_slice());
        let nearest = self.with_axes(white.as_slice(), rows, self.width, |axes| precedent::nearest(axes).0);
        let gap = white - DVector::from_fn(size, |axis, _| self.points.column(size + axis)[nearest]);

        // Each column of the matrix is the whitened direction in which one coordinate moves a record.
        let directions = self.whitening_matrix();
        let lengths = DVector::from_fn(size, |axis, _| directions.column(axis).norm().max(f64::MIN_POSITIVE));
        let project = |vector: &DVector<f64>| directions.tr_mul(vector).component_div(&lengths);

        let owners: Vec<usize> = owners(domains).collect();
        let along_gap = project(&gap);
        let axis = largest(&along_gap, |_| true);
        let column = owners[axis];
        let along_blamed = project(&directions.column(axis).into_owned());
        let given = owners[largest(&along_blamed, |other| owners[other] != column)];

        let domain = domains[column];
        let seen = domain.confine(values[column]);
        let excess = match domain.turn() {
            None => along_gap[axis] / lengths[axis],
            Some(turn) => {
                let first = owners.partition_point(|&owner| owner < column);
                let angle = self.points.column(first + 1)[nearest].atan2(self.points.column(first)[nearest]);
                domain.offset(angle / TAU * turn, seen)
            }
        };
        let expected = seen - excess;
        let slack = (2.0 * self.width / lengths[axis]).min(0.5 * excess.abs());
        let finding = Finding::new(View::Joint, column, seen, (expected - slack, expected + slack), domain);
        Finding { given: Some(given), ..finding }
    }

    /// `L⁻¹`, where `L` is the Cholesky factor of the covariance.
    fn whitening_matrix(&self) -> DMatrix<f64> {
        let size = self.dimensions();
        let mut lower = DMatrix::from_row_slice(size, size, &self.factor);
        // The saved diagonal holds reciprocals. For a column that never moved it is 0, so that
        // column's pivot becomes infinite and its row of the inverse 0.
        lower.set_diagonal(&lower.diagonal().map(f64::recip));
        lower.solve_lower_triangular_unchecked(&DMatrix::identity(size, size))
    }
}

/// The `allowed` coordinate whose projection is largest in size; of equals, the last.
fn largest(projections: &DVector<f64>, allowed: impl Fn(usize) -> bool) -> usize {
    let axes = (0..projections.len()).filter(|&axis| allowed(axis));
    axes.max_by(|&a, &b| projections[a].abs().total_cmp(&projections[b].abs())).unwrap_or(0)
}
