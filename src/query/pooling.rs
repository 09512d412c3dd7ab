//! One worker's share of a pooled query: its records, as changes to the cells of lattices.

use std::sync::Arc;

use foldhash::HashMap;
use kernelflow_operators::views::{Lattice, Place, Pool, Sums};

use super::cell_sums::CellSums;
use super::descriptor::QueryId;
use super::messages::{PoolKey, Updates};
use super::plan::{Computation, QueryPlan};
use crate::Window;

/// About how many cells a pooled mixture is fitted to, for each column.
const MIXTURE_CELLS_PER_COLUMN: usize = 1024;

/// Bins records into the cells of their groups' lattices.
pub(super) struct PoolBinner {
    /// The lattice of every group that has not been moved to its own.
    initial_lattice: Lattice,
    group_lattices: HashMap<Arc<str>, Lattice>,
    /// For each group, the changes to its cells since the last flush.
    pending: HashMap<Arc<str>, HashMap<Place, Sums>>,
    /// For each group, the number of this worker's records in each cell that has any.
    occupancy: HashMap<Arc<str>, HashMap<Place, i64>>,
    /// The number of those cells.
    cells: usize,
    /// A buffer for the query's columns of one record.
    point: Vec<f64>,
}

impl PoolBinner {
    pub(super) fn new(plan: &QueryPlan) -> Self {
        let initial_lattice = match max_cell_widths(plan, None) {
            Some(widths) => Lattice::within(widths),
            None => Lattice::coarse(plan.columns.len()),
        };
        Self {
            initial_lattice,
            group_lattices: HashMap::default(),
            pending: HashMap::default(),
            occupancy: HashMap::default(),
            cells: 0,
            point: Vec::new(),
        }
    }

    /// The groups that have records on this worker.
    pub(super) fn groups(&self) -> usize {
        self.occupancy.len()
    }

    /// The cells that have records on this worker.
    pub(super) fn cells(&self) -> usize {
        self.cells
    }

    /// Each of the `records` is its values and then its weight, which is negative if the record leaves.
    pub(super) fn add<'a>(
        &mut self,
        plan: &QueryPlan,
        group: &str,
        records: impl Iterator<Item = &'a [f64]>,
    ) {
        if !self.pending.contains_key(group) {
            self.pending.insert(group.into(), HashMap::default());
        }
        if !self.occupancy.contains_key(group) {
            self.occupancy.insert(group.into(), HashMap::default());
        }
        let occupancy = self.occupancy.get_mut(group).expect("the group has just been inserted");
        self.cells -= occupancy.len();
        let lattice = self.group_lattices.get(group).unwrap_or(&self.initial_lattice);
        let cells = self.pending.get_mut(group).expect("the group has just been inserted");
        for (&weight, values) in records.filter_map(<[f64]>::split_last) {
            if weight != 0.0 && project(plan, values, &mut self.point) {
                let (place, sums) = lattice.bin(&self.point, weight.abs(), weight.signum() as i8);
                let count = occupancy.entry(place.clone()).or_default();
                *count += weight.signum() as i64;
                if *count == 0 {
                    occupancy.remove(&place);
                }
                cells.entry(place).or_default().add(&sums);
            }
        }
        self.cells += occupancy.len();
        if occupancy.is_empty() {
            self.occupancy.remove(group);
        }
    }

    /// Adds a whole window, or retracts it if `sign` is -1.
    pub(super) fn add_window(&mut self, plan: &QueryPlan, group: &str, window: &Window, sign: f64) {
        let width = window.dimensions() + 1;
        let mut records = Vec::with_capacity(window.len() * width);
        for index in 0..window.len() {
            for column in 0..window.dimensions() {
                records.push(window.column(column)[index]);
            }
            records.push(sign * window.weight(index));
        }
        self.add(plan, group, records.chunks(width));
    }

    /// Moves the pending changes into `updates`.
    pub(super) fn flush(&mut self, query: QueryId, updates: &mut Updates) {
        for (group, cells) in self.pending.drain() {
            let lattice = self.group_lattices.get(&group).unwrap_or(&self.initial_lattice).clone();
            let changes = CellSums::new(cells.into_iter());
            if !changes.is_empty() {
                updates.cells.push(((PoolKey { query, group, lattice }, ()), changes));
            }
        }
    }

    /// The groups must have been retracted from their old lattices, and that must have been flushed.
    pub(super) fn set_lattices(&mut self, lattices: Vec<(Arc<str>, Lattice)>) {
        self.group_lattices.extend(lattices);
    }
}

/// Whether a pool's lattice is fine enough, and a better one to move to.
pub(super) fn review_lattice(plan: &QueryPlan, lattice: &Lattice, pool: &Pool) -> (bool, Option<Lattice>) {
    let suits_any_pool = max_cell_widths(plan, None).is_some();
    if suits_any_pool {
        return (true, None);
    }
    let Some(widths) = max_cell_widths(plan, Some(pool)) else {
        return (true, None);
    };
    match plan.computation {
        // A component may be far narrower than the pool.
        Computation::Mixture(_) => {
            lattice.review_within(pool, &widths, MIXTURE_CELLS_PER_COLUMN * widths.len())
        }
        _ => lattice.review(pool, &widths),
    }
}

/// The widest cells that suit a pool or, without one, any pool.
fn max_cell_widths(plan: &QueryPlan, pool: Option<&Pool>) -> Option<Vec<f64>> {
    match &plan.computation {
        Computation::Distribution(smoother, _) => {
            let bandwidths = smoother.pooled_widths(pool)?;
            Some(bandwidths.into_iter().map(|bandwidth| bandwidth * smoother.cell_share()).collect())
        }
        Computation::Mixture(mixture) => {
            let pool = pool?;
            let deviations = (0..plan.columns.len()).map(|column| pool.moments(column).1);
            Some(deviations.map(|deviation| deviation * mixture.cell_share()).collect())
        }
        _ => None,
    }
}

/// Puts the query's columns of a record in `point`, and tells whether the record counts.
fn project(plan: &QueryPlan, values: &[f64], point: &mut Vec<f64>) -> bool {
    if let Computation::Distribution(smoother, _) = &plan.computation {
        return smoother.admit(values, point);
    }
    point.clear();
    point.extend(plan.columns.iter().map(|&column| values[column]));
    !point.iter().any(|value| value.is_nan())
}
