//! Order statistics: the k-th least of many distances, and the median.

use super::lanes::*;

/// Value `i` belongs to group `i % GROUPS`.
const GROUPS: usize = 8 * LANES;

/// The `k`-th least of `values`, counting from 1. None may be negative or NaN, so that their bits
/// sort as they do.
pub(crate) fn kth_least(values: &[f64], k: usize, candidates: &mut Vec<u64>) -> f64 {
    candidates.clear();
    if k <= GROUPS / 2 && values.len() >= 2 * GROUPS {
        // At least k values are no greater than the k-th least of the groups' minima, and few more.
        let minima = group_minima(values).map(f64::to_bits);
        let mut ranked = minima;
        let bound = *ranked.select_nth_unstable(k - 1).1;
        let near = (0..GROUPS).zip(minima).filter(|&(_, least)| least <= bound);
        let members = near.flat_map(|(group, _)| values[group..].iter().step_by(GROUPS));
        candidates.extend(members.map(|value| value.to_bits()).filter(|&bits| bits <= bound));
    } else {
        candidates.extend(values.iter().map(|value| value.to_bits()));
    }
    f64::from_bits(*candidates.select_nth_unstable(k - 1).1)
}

/// The median, for which `numbers` are reordered. It is 0 for no numbers.
pub(crate) fn median(numbers: &mut [f64]) -> f64 {
    let len = numbers.len();
    if len == 0 {
        return 0.0;
    }
    let lower = *numbers.select_nth_unstable_by((len - 1) / 2, f64::total_cmp).1;
    let upper = *numbers.select_nth_unstable_by(len / 2, f64::total_cmp).1;
    lower.midpoint(upper)
}

fn group_minima(values: &[f64]) -> [f64; GROUPS] {
    let mut minima = [f64::INFINITY; GROUPS];
    vectorized!(simd => {
        for (first, minima) in (0..).step_by(LANES).zip(minima.chunks_exact_mut(LANES)) {
            let mut least = splat(simd, f64::INFINITY);
            for at in (first..values.len()).step_by(GROUPS) {
                least = least.min(load(simd, values, at, f64::INFINITY));
            }
            least.store_slice(minima);
        }
    });
    minima
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn matches_a_sort(levels in prop::collection::vec(0..300u32, 40..700), k in 1..=40usize) {
            let mut values = Vec::from_iter(levels.into_iter().map(|level| 1.0 / f64::from(level)));
            let ours = kth_least(&values, k, &mut Vec::new());
            values.sort_by(f64::total_cmp);
            prop_assert_eq!(ours, values[k - 1]);
        }
    }
}
