//! How far a record stands from its window, and a key from its group.

use crate::Window;
use crate::bandwidth::flat_spread;
use crate::numerics::lanes::*;

/// The quantiles in the sketch of one column.
const QUANTILES: usize = 16;

/// `-ln` of the mean Gaussian kernel weight that the earlier records put on the newest, with
/// Scott's bandwidth, in the column where that is greatest. It needs two earlier readings.
pub fn surprise(window: &Window, buffer: &mut Vec<f64>) -> Option<f64> {
    let of_column = |column| {
        let (&newest, earlier) = window.column(column).split_last()?;
        buffer.clear();
        buffer.extend(earlier.iter().filter(|value| !value.is_nan()).map(|value| value - newest));
        let n = Some(buffer.len() as f64).filter(|&n| n >= 2.0 && !newest.is_nan())?;
        let mean = buffer.iter().sum::<f64>() / n;
        let deviation = (buffer.iter().map(|offset| (offset - mean).powi(2)).sum::<f64>() / (n - 1.0)).sqrt();
        let scale = n.powf(0.2) / deviation.max(1e-6 * flat_spread(mean + newest));
        buffer.iter_mut().for_each(|offset| *offset = 0.5 * (*offset * scale).clamp(-1e150, 1e150).powi(2));
        // Measured from the nearest record, the largest term is exp(0).
        let (nearest, buffer) = (extent(buffer).0, &*buffer);
        let sum = vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            for at in (0..buffer.len()).step_by(LANES) {
                sum += exp(simd, splat(simd, nearest) - load(simd, buffer, at, f64::INFINITY));
            }
            sum.reduce_sum()
        });
        Some(nearest - (sum / n).ln())
    };
    (0..window.dimensions()).filter_map(of_column).reduce(f64::max)
}

/// Evenly spaced quantiles of each of the `columns`, end to end, if each has a reading.
pub fn sketch(window: &Window, columns: &[usize], buffer: &mut Vec<f64>) -> Option<Vec<f64>> {
    let mut sketch = Vec::with_capacity(columns.len() * QUANTILES);
    for &column in columns {
        buffer.clear();
        buffer.extend(window.column(column).iter().filter(|value| !value.is_nan()));
        buffer.sort_unstable_by(f64::total_cmp);
        for step in 0..QUANTILES {
            sketch.push(*buffer.get((2 * step + 1) * buffer.len() / (2 * QUANTILES))?);
        }
    }
    Some(sketch)
}

/// How far each sketch is from the typical one, whose quantiles are the medians of all of theirs.
///
/// It is the earth mover's distance, in mean absolute deviations of the typical key, for the
/// column where that is greatest.
pub fn distances(sketches: &[&[f64]]) -> Vec<f64> {
    let median = |at: usize| {
        let mut values = Vec::from_iter(sketches.iter().map(|sketch| sketch[at]));
        let (middle, even) = (values.len() / 2, values.len().is_multiple_of(2));
        let (below, &mut upper, _) = values.select_nth_unstable_by(middle, f64::total_cmp);
        if even { upper.midpoint(extent(below).1) } else { upper }
    };
    let typical = Vec::from_iter((0..sketches.first().map_or(0, |sketch| sketch.len())).map(median));
    let spread = |quantiles: &[f64]| {
        let centre = quantiles[QUANTILES / 2];
        let total: f64 = quantiles.iter().map(|quantile| (quantile - centre).abs()).sum();
        if total > 1e-150 { total } else { flat_spread(centre) * QUANTILES as f64 }
    };
    let spreads = Vec::from_iter(typical.chunks(QUANTILES).map(spread));
    let distance = |sketch: &&[f64]| {
        let columns = sketch.chunks(QUANTILES).zip(typical.chunks(QUANTILES)).zip(&spreads);
        let moved = |((own, typical), spread): ((&[f64], &[f64]), &f64)| {
            own.iter().zip(typical).map(|(own, typical)| (own - typical).abs()).sum::<f64>() / spread
        };
        columns.map(moved).fold(0.0, f64::max)
    };
    sketches.iter().map(distance).collect()
}
