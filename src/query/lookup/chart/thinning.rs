//! Chooses the records of a window that are drawn.

use std::ops::Range;

/// A gap is an outage if it is this many times what nine steps in ten stay within.
const OUTAGE_RATIO: u64 = 8;

/// The ascending indices of about `most` of the `values` in a `range`: the least and the greatest of each run, so that no
/// spike is lost, and the two ends.
pub(super) fn thinned(values: &[f64], range: Range<usize>, most: usize) -> Vec<usize> {
    if range.len() <= most {
        return range.collect();
    }
    let run = range.len().div_ceil((most / 2).max(1));
    let mut kept = vec![range.start];
    for start in range.clone().step_by(run) {
        let indices = start..range.end.min(start + run);
        let by_value = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
        let mut extremes = [indices.clone().min_by(by_value), indices.max_by(by_value)];
        extremes.sort();
        kept.extend(extremes.into_iter().flatten());
    }
    kept.push(range.end - 1);
    kept.dedup();
    kept
}

/// The indices of up to `most` of the `times` in a `range` that follow an outage, the longest outages first.
pub(super) fn outages(times: &[i64], range: Range<usize>, most: usize) -> Vec<usize> {
    let gap = |index: usize| times[index].abs_diff(times[index - 1]);
    let followers = range.start + 1..range.end;
    let mut steps = Vec::from_iter(followers.clone().map(gap).filter(|&step| step > 0));
    let Some(last) = steps.len().checked_sub(1) else { return Vec::new() };
    let longest_step = steps.select_nth_unstable(last * 9 / 10).1.saturating_mul(OUTAGE_RATIO);
    let mut found = Vec::from_iter(followers.filter(|&index| gap(index) > longest_step));
    found.sort_by_key(|&index| std::cmp::Reverse(gap(index)));
    found.truncate(most);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_and_a_dip_survive_wherever_they_are() {
        for spike in (100..9000).step_by(37) {
            let mut values = Vec::from_iter((0..10_000).map(|index| f64::from(index % 7)));
            (values[spike], values[spike + 1]) = (50.0, -50.0);
            let kept = thinned(&values, 100..9500, 200);
            assert!(kept.contains(&spike) && kept.contains(&(spike + 1)));
            assert!(
                kept.len() <= 202
                    && kept.is_sorted_by(|a, b| a < b)
                    && (kept[0], kept[kept.len() - 1]) == (100, 9499)
            );
        }
    }
}
