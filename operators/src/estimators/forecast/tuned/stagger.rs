//! Keys that start together would all be tuned on the same round of records. Each key therefore draws the wait
//! until its next tuning from its own latest values.

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

/// A younger key is cheap to tune, and its waits are too short to spread.
pub(in super::super) const STAGGERED_FROM: usize = 256;
/// One step counts as longer than another if it is so by this share of all the steps, which rounding cannot do.
const CLEAR_SHARE: f64 = 1e-4;

/// From three quarters to five quarters of `wait`.
///
/// The seed has a bit for each of the latest steps in `values`, which tells whether that step was longer than the
/// one before. It is therefore the same in any unit and from any origin.
pub(super) fn staggered(wait: usize, values: &[f64]) -> usize {
    let latest = &values[values.len().saturating_sub(u64::BITS as usize + 2)..];
    let steps = Vec::from_iter(latest.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    let margin = CLEAR_SHARE * steps.iter().sum::<f64>();
    let mut seed = 0;
    for pair in steps.windows(2) {
        seed = seed << 1 | u64::from(pair[1] > pair[0] + margin);
    }
    SplitMix64::seed_from_u64(seed).random_range(wait - wait / 4..=wait + wait / 4)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn waits_differ_between_series_and_not_between_units() {
        let mut waits = BTreeSet::new();
        for key in 0..200 {
            let mut noise = SplitMix64::seed_from_u64(key);
            let values = Vec::from_iter((0..300).map(|step| f64::from(step + noise.random_range(0..5))));
            let converted = Vec::from_iter(values.iter().map(|value| 273.15 - value / 1.8));
            assert_eq!(staggered(1000, &values), staggered(1000, &converted));
            waits.insert(staggered(1000, &values));
        }
        assert!(waits.len() > 140 && waits.iter().all(|wait| (750..=1250).contains(wait)));
    }
}
