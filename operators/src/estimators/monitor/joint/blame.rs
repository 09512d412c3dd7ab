//! Which column broke a relation, and where it should have been.

use std::f64::consts::TAU;

use super::{Joint, owners};
use crate::domain::Domain;
use crate::estimators::monitor::finding::Finding;
use crate::estimators::monitor::precedent;
use crate::numerics::cholesky;
use crate::numerics::lanes::dot;

impl Joint {
    /// Blames the column whose change would bring the record nearest to its nearest precedent.
    pub(in super::super) fn finding(
        &self,
        values: &[f64],
        point: &[f64],
        rows: usize,
        domains: &[Domain],
    ) -> Finding {
        let size = point.len();
        let mut gap = vec![0.0; size];
        self.whiten(point.iter().copied(), &mut gap);
        let nearest = self.with_axes(&gap, rows, self.width, |axes| precedent::nearest(axes).0);
        (0..size).for_each(|axis| gap[axis] -= self.points.column(size + axis)[nearest]);
        // The whitened direction in which each coordinate moves a record.
        let directions = Vec::from_iter((0..size).map(|axis| {
            let mut direction = Vec::from_iter((0..size).map(|other| f64::from(other == axis)));
            cholesky::solve_lower(&self.factor, size, &mut direction);
            direction
        }));
        let length = |axis: usize| dot(&directions[axis], &directions[axis]).sqrt().max(f64::MIN_POSITIVE);
        let along = |axis: usize, vector: &[f64]| dot(&directions[axis], vector) / length(axis);
        let owners = Vec::from_iter(owners(domains));
        let most = |vector: &[f64], except: Option<usize>| {
            let others = (0..size).filter(|&axis| Some(owners[axis]) != except);
            others.max_by(|&a, &b| along(a, vector).abs().total_cmp(&along(b, vector).abs())).unwrap_or(0)
        };
        let axis = most(&gap, None);
        let (column, domain) = (owners[axis], domains[owners[axis]]);
        let (seen, excess) = (domain.confine(values[column]), along(axis, &gap) / length(axis));
        let excess = domain.turn().map_or(excess, |turn| {
            let first = owners.partition_point(|&owner| owner < column);
            let angle = self.points.column(first + 1)[nearest].atan2(self.points.column(first)[nearest]);
            domain.offset(angle / TAU * turn, seen)
        });
        let slack = (2.0 * self.width / length(axis)).min(0.5 * excess.abs());
        let finding =
            Finding::new("joint", column, seen, (seen - excess - slack, seen - excess + slack), domain);
        Finding { given: Some(owners[most(&directions[axis], Some(column))]), ..finding }
    }
}
