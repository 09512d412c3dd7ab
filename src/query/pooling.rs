//! One worker's share of a pooled view: its records, as changes to the cells of lattices.

use std::sync::Arc;

use foldhash::HashMap;
use kernelflow_operators::views::{Lattice, Place, Pool, Sums};

use super::updates::{Id, Updates};
use super::view::{Ask, View};
use crate::Window;

/// About how many cells a pooled mixture is fitted to, for each column.
const MIXTURE_CELLS: usize = 1024;

pub(super) struct Pooling {
    /// The lattice of every group that has not been moved to its own.
    first: Lattice,
    moved: HashMap<Arc<str>, Lattice>,
    /// For each group, the changes since they were last handed on.
    changes: HashMap<Arc<str>, HashMap<Place, Sums>>,
    point: Vec<f64>,
}

impl View {
    /// The widest cells that suit a pool or, without one, any pool.
    fn widest(&self, pool: Option<&Pool>) -> Option<Vec<f64>> {
        let (widths, share) = match &self.ask {
            Ask::Curve(smoother, _) => (smoother.pooled_widths(pool)?, smoother.cell_share()),
            Ask::Mixture(batch) => {
                let pool = pool?;
                ((0..self.columns.len()).map(|column| pool.moments(column).1).collect(), batch.cell_share())
            }
            _ => return None,
        };
        Some(widths.into_iter().map(|width: f64| width * share).collect())
    }

    /// Whether a pool's lattice is fine enough, and one to move to.
    pub(super) fn review(&self, lattice: &Lattice, pool: &Pool) -> (bool, Option<Lattice>) {
        let widths = self.widest(Some(pool)).filter(|_| self.widest(None).is_none());
        widths.map_or((true, None), |widths| match self.ask {
            // A component may be far narrower than the pool.
            Ask::Mixture(_) => lattice.review_within(pool, &widths, MIXTURE_CELLS * widths.len()),
            _ => lattice.review(pool, &widths),
        })
    }

    fn admit(&self, values: &[f64], point: &mut Vec<f64>) -> bool {
        if let Ask::Curve(smoother, _) = &self.ask {
            return smoother.admit(values, point);
        }
        point.clear();
        point.extend(self.columns.iter().map(|&column| values[column]));
        !point.iter().any(|value| value.is_nan())
    }
}

impl Pooling {
    pub(super) fn new(view: &View) -> Self {
        let first = view.widest(None).map_or_else(|| Lattice::coarse(view.columns.len()), Lattice::within);
        Self { first, moved: HashMap::default(), changes: HashMap::default(), point: Vec::new() }
    }

    /// Each of the `records` is its values and then its weight, which is negative if it leaves.
    pub(super) fn add<'a>(&mut self, view: &View, group: &str, records: impl Iterator<Item = &'a [f64]>) {
        if !self.changes.contains_key(group) {
            self.changes.insert(group.into(), HashMap::default());
        }
        let lattice = self.moved.get(group).unwrap_or(&self.first);
        let cells = self.changes.get_mut(group).expect("it has just been inserted");
        for (&weight, values) in records.filter_map(<[f64]>::split_last) {
            if weight != 0.0 && view.admit(values, &mut self.point) {
                let (place, sums) = lattice.bin(&self.point, weight.abs(), weight.signum() as i8);
                cells.entry(place).or_default().add(&sums);
            }
        }
    }

    /// Adds a whole window, or takes it away if `sign` is -1.
    pub(super) fn add_window(&mut self, view: &View, group: &str, window: &Window, sign: f64) {
        let width = window.dimensions() + 1;
        let record = |index| {
            (0..width - 1)
                .map(move |column| window.column(column)[index])
                .chain([sign * window.weight(index)])
        };
        self.add(view, group, Vec::from_iter((0..window.len()).flat_map(record)).chunks(width));
    }

    pub(super) fn hand_on(&mut self, query: Id, updates: &mut Updates) {
        for (group, cells) in self.changes.drain() {
            let basin = (query, Arc::clone(&group), self.moved.get(&group).unwrap_or(&self.first).clone());
            let changed = cells.into_iter().filter(|(_, sums)| !sums.is_zero());
            updates.cells.extend(changed.map(|(place, sums)| ((basin.clone(), place), sums)));
        }
    }

    /// The groups must be empty on their old lattices, and that must have been handed on.
    pub(super) fn refine(&mut self, lattices: Vec<(Arc<str>, Lattice)>) {
        self.moved.extend(lattices);
    }
}
