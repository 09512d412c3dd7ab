//! The sums of a pool's cells, or changes to them.
//!
//! Differential takes a whole list as one difference. A pool is read whole at each change, and one record for each
//! cell would cost many times more.

use std::sync::Arc;

use kernelflow_operators::views::{Place, Sums};
use serde::{Deserialize, Serialize};

/// The cells whose sums are not zero, in order. Differential copies a difference more often than it adds one, so
/// copies share their cells.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CellSums(Arc<Vec<(Place, Sums)>>);

impl CellSums {
    /// No two of the `cells` may have the same place.
    pub(super) fn new(cells: impl Iterator<Item = (Place, Sums)>) -> Self {
        let mut cells = Vec::from_iter(cells.filter(|(_, sums)| !sums.is_zero()));
        cells.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Self(Arc::new(cells))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Place, &Sums)> {
        self.0.iter().map(|(place, sums)| (place, sums))
    }

    pub(crate) fn add(&mut self, other: &Self) {
        let cells = Arc::make_mut(&mut self.0);
        let known = cells.len();
        let mut index = 0;
        let mut has_emptied = false;
        for (place, sums) in other.iter() {
            while index < known && cells[index].0 < *place {
                index += 1;
            }
            if index < known && cells[index].0 == *place {
                cells[index].1.add(sums);
                has_emptied |= cells[index].1.is_zero();
            } else {
                cells.push((place.clone(), sums.clone()));
            }
        }
        if cells.len() > known {
            // This sort merges the two runs in linear time.
            cells.sort_by(|a, b| a.0.cmp(&b.0));
        }
        if has_emptied {
            cells.retain(|(_, sums)| !sums.is_zero());
        }
    }
}
