//! Numbers for each component, laid out so that one vector holds the same entry of eight of them.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::numerics::lanes::LANES;

/// One entry of a group of slots.
pub(super) type SlotLanes = [f64; LANES];

/// Equally many numbers for each slot, indexed by `(slot, entry)`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Slotted {
    entries: usize,
    cells: Vec<SlotLanes>,
}

impl Slotted {
    pub(super) fn reset(&mut self, slots: usize, entries: usize, value: f64) {
        self.entries = entries;
        self.cells.clear();
        self.cells.resize(slots.div_ceil(LANES) * entries, [value; LANES]);
    }

    #[inline]
    pub(super) fn slot(&self, slot: usize) -> impl Iterator<Item = f64> + Clone {
        self.group(slot / LANES, self.entries).iter().map(move |entry| entry[slot % LANES])
    }

    pub(super) fn set_slot(&mut self, slot: usize, values: impl IntoIterator<Item = f64>) {
        let entries = self.group_mut(slot / LANES, self.entries);
        for (entry, value) in entries.iter_mut().zip(values) {
            entry[slot % LANES] = value;
        }
    }

    /// The caller repeats the number of `entries`, which it may know as a constant.
    #[inline(always)]
    pub(super) fn group(&self, group: usize, entries: usize) -> &[SlotLanes] {
        &self.cells[group * entries..][..entries]
    }

    #[inline(always)]
    pub(super) fn group_mut(&mut self, group: usize, entries: usize) -> &mut [SlotLanes] {
        &mut self.cells[group * entries..][..entries]
    }
}

impl Index<(usize, usize)> for Slotted {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (slot, entry): (usize, usize)) -> &f64 {
        &self.cells[slot / LANES * self.entries + entry][slot % LANES]
    }
}

impl IndexMut<(usize, usize)> for Slotted {
    #[inline(always)]
    fn index_mut(&mut self, (slot, entry): (usize, usize)) -> &mut f64 {
        &mut self.cells[slot / LANES * self.entries + entry][slot % LANES]
    }
}

/// The place of an entry in a lower triangle that is stored row by row, for `row >= column`.
#[inline(always)]
pub(super) const fn lower(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}
