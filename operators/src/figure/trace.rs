//! The history of a key that is to be drawn, in bounded memory.

use std::collections::VecDeque;

/// The most buckets in the overview. Once there are more, neighbours merge.
const MAX_BUCKETS: usize = 1024;
/// The records that are kept exactly.
const RECENT_RECORDS: usize = 200;

/// For every record of a key, its values and then the numbers from
/// [`Estimator::trace`](crate::Estimator::trace). All but the latest are thinned to their
/// extremes, so that no spike is lost.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    buckets: Vec<Bucket>,
    /// A full bucket holds two to this power of records.
    merges: u32,
    recent: VecDeque<(f64, Vec<f64>)>,
}

/// A run of consecutive records, thinned to its extremes.
#[derive(Clone, Debug)]
struct Bucket {
    records: usize,
    times: [f64; 2],
    /// For each column, its least and greatest number, each after its time.
    extremes: Vec<[[f64; 2]; 2]>,
}

impl Bucket {
    fn absorb(&mut self, records: usize, end: f64, extremes: impl Iterator<Item = [[f64; 2]; 2]>) {
        self.records += records;
        self.times[1] = end;
        for ([least, greatest], [low, high]) in self.extremes.iter_mut().zip(extremes) {
            if low[1] < least[1] || least[1].is_nan() {
                *least = low;
            }
            if high[1] > greatest[1] || greatest[1].is_nan() {
                *greatest = high;
            }
        }
    }
}

impl Trace {
    /// Adds a record. NaN stands for a number that it lacks.
    #[doc(hidden)]
    pub fn push(&mut self, time: i64, numbers: &[f64]) {
        let time = time as f64;
        let extremes = numbers.iter().map(|&number| [[time, number]; 2]);
        let full = 1 << self.merges;
        if self.buckets.len() == MAX_BUCKETS && self.buckets[MAX_BUCKETS - 1].records >= full {
            self.merge_pairs();
        }
        match self.buckets.last_mut() {
            Some(last) if last.records < 1 << self.merges => last.absorb(1, time, extremes),
            _ => self.buckets.push(Bucket { records: 1, times: [time; 2], extremes: extremes.collect() }),
        }
        // The oldest record's buffer serves the newest.
        let mut kept = Vec::new();
        if self.recent.len() == RECENT_RECORDS
            && let Some((_, oldest)) = self.recent.pop_front()
        {
            kept = oldest;
        }
        numbers.clone_into(&mut kept);
        self.recent.push_back((time, kept));
    }

    /// Halves the number of buckets.
    fn merge_pairs(&mut self) {
        let mut buckets = std::mem::take(&mut self.buckets).into_iter();
        while let (Some(mut first), Some(second)) = (buckets.next(), buckets.next()) {
            first.absorb(second.records, second.times[1], second.extremes.into_iter());
            self.buckets.push(first);
        }
        self.merges += 1;
    }

    /// One column over the whole run, as `[time, number]`.
    pub fn overview(&self, column: usize) -> Vec<[f64; 2]> {
        let in_order = |[a, b]: [[f64; 2]; 2]| if a[0] <= b[0] { [a, b] } else { [b, a] };
        let mut points: Vec<_> =
            self.buckets.iter().flat_map(|bucket| in_order(bucket.extremes[column])).collect();
        points.dedup();
        points
    }

    /// The `[start, end]` of the times in which a column was above zero.
    pub fn spans(&self, column: usize) -> Vec<[f64; 2]> {
        let mut spans = Vec::<[f64; 2]>::new();
        let mut open = false;
        for bucket in &self.buckets {
            let [_, [_, greatest]] = bucket.extremes[column];
            let holds = greatest > 0.0;
            let [start, end] = bucket.times;
            match spans.last_mut() {
                // A state lasts until the record that ends it.
                Some(span) if open => span[1] = if holds { end } else { start },
                _ if holds => spans.push([start, end]),
                _ => {}
            }
            open = holds;
        }
        spans
    }

    /// The time and numbers of each of the latest records, oldest first.
    pub fn recent(&self) -> impl Iterator<Item = (f64, &[f64])> {
        self.recent.iter().map(|(time, numbers)| (*time, &numbers[..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_is_thinned_and_keeps_its_spikes() {
        let mut trace = Trace::default();
        for time in 0..100_000 {
            let value = match time {
                31_415 => 9.0,
                77_777 => -9.0,
                _ if time % 5 == 0 => f64::NAN,
                _ => f64::from(time % 3),
            };
            trace.push(time.into(), &[value, f64::from((50_000..50_003).contains(&time))]);
        }
        let points = trace.overview(0);
        assert!(points.len() <= 2 * MAX_BUCKETS && points.is_sorted_by_key(|point| point[0]));
        assert!(points.contains(&[31_415.0, 9.0]) && points.contains(&[77_777.0, -9.0]));
        let [[start, end]] = trace.spans(1)[..] else { panic!("{:?}", trace.spans(1)) };
        assert!(start <= 50_000.0 && end >= 50_002.0 && end - start <= 256.0);
        assert_eq!(trace.recent().map(|(time, _)| time).next(), Some(99_800.0));
    }
}
