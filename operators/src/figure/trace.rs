//! The history of a key that is to be drawn, in bounded memory.

use std::collections::VecDeque;

/// The most stretches in the overview. Once there are more, neighbours merge.
const STRETCHES: usize = 1024;
/// The records that are kept exactly.
const RECENT: usize = 200;

/// For every record of a key, its values and then the numbers from
/// [`Estimator::trace`](crate::Estimator::trace). All but the latest are thinned to their
/// extremes, so that no spike is lost.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    stretches: Vec<Stretch>,
    /// A full stretch holds two to this power of records.
    merges: u32,
    recent: VecDeque<(f64, Vec<f64>)>,
}

#[derive(Clone, Debug)]
struct Stretch {
    records: usize,
    times: [f64; 2],
    /// For each column, its least and greatest number, each after its time.
    extremes: Vec<[[f64; 2]; 2]>,
}

impl Stretch {
    fn absorb(&mut self, records: usize, end: f64, extremes: impl Iterator<Item = [[f64; 2]; 2]>) {
        (self.records, self.times[1]) = (self.records + records, end);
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
        if self.stretches.len() == STRETCHES && self.stretches[STRETCHES - 1].records >> self.merges > 0 {
            let mut stretches = std::mem::take(&mut self.stretches).into_iter();
            while let Some((mut first, second)) = stretches.next().zip(stretches.next()) {
                first.absorb(second.records, second.times[1], second.extremes.into_iter());
                self.stretches.push(first);
            }
            self.merges += 1;
        }
        match self.stretches.last_mut().filter(|last| last.records >> self.merges == 0) {
            Some(last) => last.absorb(1, time, extremes),
            None => {
                self.stretches.push(Stretch { records: 1, times: [time; 2], extremes: extremes.collect() })
            }
        }
        let oldest = (self.recent.len() == RECENT).then(|| self.recent.pop_front()).flatten();
        let mut kept = oldest.unwrap_or_default().1;
        numbers.clone_into(&mut kept);
        self.recent.push_back((time, kept));
    }

    /// One column over the whole run, as `[time, number]`.
    pub fn overview(&self, column: usize) -> Vec<[f64; 2]> {
        let in_order = |[a, b]: [[f64; 2]; 2]| if a[0] <= b[0] { [a, b] } else { [b, a] };
        let mut points: Vec<_> =
            self.stretches.iter().flat_map(|stretch| in_order(stretch.extremes[column])).collect();
        points.dedup();
        points
    }

    /// The `[start, end]` of the times in which a column was above zero.
    pub fn spans(&self, column: usize) -> Vec<[f64; 2]> {
        let holds = |stretch: &Stretch| stretch.extremes[column][1][1] > 0.0;
        let (mut spans, mut open) = (Vec::<[f64; 2]>::new(), false);
        for stretch in &self.stretches {
            match spans.last_mut().filter(|_| open) {
                // A state lasts until the record that ends it.
                Some(span) => span[1] = stretch.times[usize::from(holds(stretch))],
                None => spans.extend(holds(stretch).then_some(stretch.times)),
            }
            open = holds(stretch);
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
        assert!(points.len() <= 2 * STRETCHES && points.is_sorted_by_key(|point| point[0]));
        assert!(points.contains(&[31_415.0, 9.0]) && points.contains(&[77_777.0, -9.0]));
        let [[start, end]] = trace.spans(1)[..] else { panic!("{:?}", trace.spans(1)) };
        assert!(start <= 50_000.0 && end >= 50_002.0 && end - start <= 256.0);
        assert_eq!(trace.recent().map(|(time, _)| time).next(), Some(99_800.0));
    }
}
