//! The records that a bandwidth is selected on: all that have weight, or a sample of them.

use crate::Window;

/// The most records in a selection, whose cost grows with their square.
const MAX_RECORDS: usize = 2048;
/// The interquartile range of a normal distribution, in standard deviations.
const NORMAL_IQR: f64 = 1.349;

pub(super) struct Subsample {
    indices: Vec<usize>,
    /// The records' weights, which add up to 1.
    pub(super) shares: Vec<f64>,
    /// The effective number of the records, `1 / Σ share²`.
    pub(super) records: f64,
}

/// A column of a [`Subsample`] that is not flat.
pub(super) struct SampledColumn {
    pub(super) values: Vec<f64>,
    pub(super) deviation: f64,
    /// The deviation, or what the quartiles make of it if that is less.
    pub(super) robust_deviation: f64,
    /// The least width: half the usual step between values. Without it, the ties of a quantised
    /// column would draw the width to 0.
    pub(super) floor: f64,
}

impl Subsample {
    /// `None` without two records that have weight.
    pub(super) fn new(window: &Window) -> Option<Self> {
        let mut indices = Vec::from_iter((0..window.len()).filter(|&index| window.weight(index) > 0.0));
        if indices.len() > MAX_RECORDS {
            // One from each equal stretch, at a place that falls in step with no period.
            let pick = |stretch: usize| {
                let [start, end] =
                    [stretch, stretch + 1].map(|stretch| stretch * indices.len() / MAX_RECORDS);
                indices[start + xxhash_rust::xxh3::xxh3_64(&stretch.to_le_bytes()) as usize % (end - start)]
            };
            indices = (0..MAX_RECORDS).map(pick).collect();
        }
        let total: f64 = indices.iter().map(|&index| window.weight(index)).sum();
        indices.retain(|&index| (window.weight(index) / total).is_normal());
        let shares = Vec::from_iter(indices.iter().map(|&index| window.weight(index) / total));
        let records = 1.0 / shares.iter().map(|share| share * share).sum::<f64>();
        (shares.len() > 1 && records > 1.0 + 1e-9).then_some(Self { indices, shares, records })
    }

    /// The sampled values of a column, unless they are flat. A circle of this `turn` is cut at its widest gap.
    pub(super) fn column(&self, all: &[f64], turn: Option<f64>) -> Option<SampledColumn> {
        let mut values = Vec::from_iter(self.indices.iter().map(|&index| all[index]));
        if let Some(turn) = turn {
            unroll(&mut values, turn);
        }
        let mut sorted = Vec::from_iter(values.iter().copied().zip(self.shares.iter().copied()));
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let middle = sorted[sorted.len() / 2].0;
        let mean: f64 = sorted.iter().map(|(value, share)| share * (value - middle)).sum();
        let scatter: f64 = sorted.iter().map(|(value, share)| share * (value - middle - mean).powi(2)).sum();
        if scatter < f64::MIN_POSITIVE {
            return None;
        }
        let deviation = (scatter / (1.0 - 1.0 / self.records)).sqrt();
        let between = (quantile(&sorted, 0.75) - quantile(&sorted, 0.25)) / NORMAL_IQR;
        let mut steps = Vec::from_iter(sorted.windows(2).map(|pair| pair[1].0 - pair[0].0));
        steps.retain(|&step| step > 0.0);
        steps.sort_by(f64::total_cmp);
        Some(SampledColumn {
            values,
            deviation,
            robust_deviation: if between > 1e-140 { between.min(deviation) } else { deviation },
            floor: (0.5 * steps[(steps.len() - 1) / 2]).min(deviation * self.records.powf(-0.2)).max(1e-150),
        })
    }
}

/// Each value stands at the middle of its share, and the first and last at 0 and 1. For equal
/// shares that is the usual interpolated quantile.
fn quantile(sorted: &[(f64, f64)], level: f64) -> f64 {
    let stride = |pair: &[(f64, f64)]| pair[0].1.midpoint(pair[1].1);
    let mut left = level * sorted.windows(2).map(stride).sum::<f64>();
    for pair in sorted.windows(2) {
        // Rounding must not carry a quantile off a run of equal values.
        if left <= stride(pair) * (1.0 + 1e-9) {
            let part = left / stride(pair);
            return if part < 1.0 - 1e-9 { pair[0].0 + (pair[1].0 - pair[0].0) * part } else { pair[1].0 };
        }
        left -= stride(pair);
    }
    sorted[sorted.len() - 1].0
}

/// Adds a turn to the `angles` that lie before their widest gap.
fn unroll(angles: &mut [f64], turn: f64) {
    let mut sorted = angles.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.push(sorted[0] + turn);
    let widest = sorted.windows(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    let cut = widest.expect("there are two angles")[0];
    for angle in angles {
        if *angle <= cut {
            *angle += turn;
        }
    }
}
