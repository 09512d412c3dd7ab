//! How high a score usually peaks, over a longer time than the window holds.
//!
//! Some series surprise a view every day. The median of its peaks over blocks of records says so, and rare faults do
//! not move it. Scores are divided by the *bar* that follows.

use serde::{Deserialize, Serialize};

/// The records in a block, the blocks that are kept, and those that a bar needs.
pub(super) const BLOCK_RECORDS: usize = 1024;
const BLOCKS: usize = 16;
const MIN_BLOCKS: usize = 4;
/// The highest bar.
const MAX_BAR: f64 = 5.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Habit {
    /// The peak of each of the latest blocks, and of the open one.
    peaks: Vec<f32>,
    open: f32,
    /// Their median, or 0 while they are too few.
    usual: f32,
}

impl Habit {
    #[inline]
    pub(super) fn note(&mut self, score: f64) {
        self.open = self.open.max(score as f32);
    }

    pub(super) fn close_block(&mut self) {
        if self.peaks.len() == BLOCKS {
            self.peaks.remove(0);
        }
        self.peaks.reserve_exact(BLOCKS - self.peaks.len());
        self.peaks.push(std::mem::take(&mut self.open));
        if self.peaks.len() >= MIN_BLOCKS {
            let mut sorted = [0.0; BLOCKS];
            let sorted = &mut sorted[..self.peaks.len()];
            sorted.copy_from_slice(&self.peaks);
            self.usual = *sorted.select_nth_unstable_by((self.peaks.len() - 1) / 2, f32::total_cmp).1;
        }
    }

    /// The bar that lies this `margin` above the usual peak.
    #[inline]
    pub(super) fn bar(&self, margin: f64) -> f64 {
        (margin * f64::from(self.usual)).clamp(1.0, MAX_BAR)
    }
}
