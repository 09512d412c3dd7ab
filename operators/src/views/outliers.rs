//! How far a record stands from its window, and a key from its group.

use crate::Window;
use crate::bandwidth::flat_spread;
use crate::numerics::lanes::*;

/// The quantiles in the sketch of one column.
const QUANTILES: usize = 16;

/// `-ln` of the mean Gaussian kernel weight that the earlier records put on the newest, with
/// Scott's bandwidth, in the column where that is greatest. It needs two earlier readings.
pub fn surprise(window: &Window, buffer: &mut Vec<f64>) -> Option<f64> {
    (0..window.dimensions())
        .filter_map(|column| column_surprise(window.column(column), buffer))
        .reduce(f64::max)
}

fn column_surprise(values: &[f64], buffer: &mut Vec<f64>) -> Option<f64> {
    let (&newest, earlier) = values.split_last()?;
    buffer.clear();
    buffer.extend(earlier.iter().filter(|value| !value.is_nan()).map(|value| value - newest));
    if buffer.len() < 2 || newest.is_nan() {
        return None;
    }
    let n = buffer.len() as f64;
    let mean = buffer.iter().sum::<f64>() / n;
    let deviation = (buffer.iter().map(|offset| (offset - mean).powi(2)).sum::<f64>() / (n - 1.0)).sqrt();
    let scale = n.powf(0.2) / deviation.max(1e-6 * flat_spread(mean + newest));
    for offset in buffer.iter_mut() {
        *offset = 0.5 * (*offset * scale).clamp(-1e150, 1e150).powi(2);
    }
    let exponents = &buffer[..];
    // Measured from the nearest record, the largest term is exp(0).
    let (nearest, _) = extent(exponents);
    let sum = vectorized!(simd => {
        let mut sum = splat(simd, 0.0);
        for at in (0..exponents.len()).step_by(LANES) {
            sum += exp(simd, splat(simd, nearest) - load(simd, exponents, at, f64::INFINITY));
        }
        sum.reduce_sum()
    });
    Some(nearest - (sum / n).ln())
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
/// The measure is the earth mover's distance, in mean absolute deviations of the typical key, for the
/// column where that is greatest.
pub fn distances(sketches: &[&[f64]]) -> Vec<f64> {
    let len = sketches.first().map_or(0, |sketch| sketch.len());
    let typical =
        Vec::from_iter((0..len).map(|at| median(sketches.iter().map(|sketch| sketch[at]).collect())));
    let spreads = Vec::from_iter(typical.chunks(QUANTILES).map(total_deviation));
    let mut distances = Vec::with_capacity(sketches.len());
    for sketch in sketches {
        let mut greatest = 0.0;
        for ((own, typical), spread) in sketch.chunks(QUANTILES).zip(typical.chunks(QUANTILES)).zip(&spreads)
        {
            let moved: f64 = own.iter().zip(typical).map(|(own, typical)| (own - typical).abs()).sum();
            greatest = f64::max(greatest, moved / spread);
        }
        distances.push(greatest);
    }
    distances
}

fn median(mut values: Vec<f64>) -> f64 {
    let len = values.len();
    let (below, &mut upper, _) = values.select_nth_unstable_by(len / 2, f64::total_cmp);
    if len.is_multiple_of(2) { upper.midpoint(extent(below).1) } else { upper }
}

/// The sum of one column's absolute deviations from its median, or a stand-in if the column is flat.
fn total_deviation(quantiles: &[f64]) -> f64 {
    let centre = quantiles[QUANTILES / 2];
    let total: f64 = quantiles.iter().map(|quantile| (quantile - centre).abs()).sum();
    if total > 1e-150 { total } else { flat_spread(centre) * QUANTILES as f64 }
}
