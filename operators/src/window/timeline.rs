//! A sliding list of times, which takes almost no memory where they are evenly spaced.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::SlidingColumns;

const BLOCK_TIMES: usize = 64;

/// Times cost O(1) to read, and to add or remove at either end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "SlidingColumns<i64>", into = "SlidingColumns<i64>")]
pub(crate) struct Timeline {
    blocks: VecDeque<Block>,
    /// The times after the blocks. The last time is always among these.
    newest: Vec<i64>,
    /// The times at the very start that have been removed.
    removed: usize,
}

#[derive(Clone, Debug)]
enum Block {
    Even { first: i64, step: i64 },
    Listed(Box<[i64]>),
}

impl Block {
    fn of(times: &[i64]) -> Self {
        let even = Self::Even { first: times[0], step: times[1].wrapping_sub(times[0]) };
        let is_even = times.iter().enumerate().all(|(index, &time)| even.get(index) == time);
        if is_even { even } else { Self::Listed(times.into()) }
    }

    #[inline]
    fn get(&self, index: usize) -> i64 {
        match self {
            Self::Even { first, step } => first.wrapping_add(step.wrapping_mul(index as i64)),
            Self::Listed(times) => times[index],
        }
    }
}

impl Timeline {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.blocks.len() * BLOCK_TIMES + self.newest.len() - self.removed
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> i64 {
        let place = index + self.removed;
        match self.blocks.get(place / BLOCK_TIMES) {
            Some(block) => block.get(place % BLOCK_TIMES),
            None => self.newest[place - self.blocks.len() * BLOCK_TIMES],
        }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<i64> {
        (self.len() > 0).then(|| self.get(0))
    }

    #[inline]
    pub(crate) fn last(&self) -> Option<i64> {
        self.newest.last().copied()
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = i64> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The number of times for which `is_before` holds, all of which must come before the others.
    #[inline]
    pub(crate) fn partition_point(&self, is_before: impl Fn(i64) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if is_before(self.get(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    #[inline]
    pub(crate) fn push(&mut self, time: i64) {
        if self.newest.len() == BLOCK_TIMES {
            self.blocks.push_back(Block::of(&self.newest));
            self.newest.clear();
        }
        self.newest.push(time);
    }

    #[inline]
    pub(crate) fn set_last(&mut self, time: i64) {
        *self.newest.last_mut().expect("there is a time") = time;
    }

    /// Inserts a time before the one at `index`, at a cost that grows with the times after it.
    #[inline]
    pub(crate) fn insert(&mut self, index: usize, time: i64) {
        let later = self.split_off(index);
        self.push(time);
        self.extend(later);
    }

    /// Removes a time, at the same cost unless it is the first.
    #[inline]
    pub(crate) fn remove(&mut self, index: usize) {
        if index > 0 || self.len() == 1 {
            let later = self.split_off(index);
            self.extend(later.into_iter().skip(1));
            return;
        }
        self.removed += 1;
        if self.removed == BLOCK_TIMES {
            self.blocks.pop_front();
            self.removed = 0;
        }
    }

    /// Takes the times from `index` on.
    #[inline]
    fn split_off(&mut self, index: usize) -> Vec<i64> {
        if index == self.len() {
            return Vec::new();
        }
        let later = Vec::from_iter((index..self.len()).map(|index| self.get(index)));
        if index == 0 {
            self.clear();
            return later;
        }
        let last = index + self.removed - 1;
        if let Some(block) = self.blocks.get(last / BLOCK_TIMES) {
            self.newest = (0..BLOCK_TIMES).map(|index| block.get(index)).collect();
            self.blocks.truncate(last / BLOCK_TIMES);
        }
        self.newest.truncate(last % BLOCK_TIMES + 1);
        later
    }

    fn extend(&mut self, times: impl IntoIterator<Item = i64>) {
        for time in times {
            self.push(time);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.blocks.clear();
        self.newest.clear();
        self.removed = 0;
    }
}

impl From<Timeline> for SlidingColumns<i64> {
    fn from(timeline: Timeline) -> Self {
        Self::of(&[&Vec::from_iter(timeline.iter())], timeline.len())
    }
}

impl TryFrom<SlidingColumns<i64>> for Timeline {
    type Error = &'static str;

    fn try_from(saved: SlidingColumns<i64>) -> Result<Self, Self::Error> {
        if saved.width() != 1 {
            return Err("times are not one column");
        }
        let mut timeline = Self::default();
        timeline.extend(saved.column(0).iter().copied());
        Ok(timeline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn behaves_like_a_vector(steps in prop::collection::vec((0..6u8, 0..200usize), 0..60)) {
            let (mut timeline, mut plain) = (Timeline::default(), Vec::<i64>::new());
            for (step, size) in steps {
                match step {
                    0 | 1 => for _ in 0..size {
                        plain.push(plain.last().map_or(i64::MIN, |last| last + 60));
                        timeline.push(plain[plain.len() - 1]);
                    },
                    _ if plain.is_empty() => {}
                    2 => for _ in plain.drain(..size.min(plain.len())) {
                        timeline.remove(0);
                    },
                    3 => {
                        let index = size % plain.len();
                        timeline.insert(index, plain[index]);
                        plain.insert(index, plain[index]);
                    }
                    _ => {
                        let index = if step == 4 { size % plain.len() } else { plain.len() - 1 };
                        timeline.remove(index);
                        plain.remove(index);
                    }
                }
                prop_assert_eq!(Vec::from_iter(timeline.iter()), plain.clone());
                prop_assert_eq!((timeline.first(), timeline.last()), (plain.first().copied(), plain.last().copied()));
                let limit = i64::MIN + 60 * size as i64;
                prop_assert_eq!(timeline.partition_point(|time| time < limit), plain.partition_point(|&time| time < limit));
            }
        }
    }

    #[test]
    fn even_times_are_not_listed() {
        let mut timeline = Timeline::default();
        timeline.extend((0..1000).map(|step| 7 + step * 60 + i64::from(step == 100)));
        assert_eq!(timeline.blocks.iter().filter(|block| matches!(block, Block::Listed(_))).count(), 1);
    }
}
