//! A local constant or line in one predictor, from one pass over the records.

use super::neighborhood::KernelWeights;
use super::{Detail, FitRequest, LocalFit, LocalSmoother, MIN_FREEDOM_RATIO};
use crate::Status;
use crate::numerics::lanes::*;
use crate::regression::RegressionData;

/// A difference of sums must keep this share of them, or the fit is left to the general method.
const MIN_PIVOT_RATIO: f64 = 1e-5;

/// With `d = x - point`, `r = y - level`, the profile `k` and the record's weight `w`:
/// `Σ kw (1, d, d², r, dr)`, and then `Σ kw r²` and `Σ k²w (1, d, d²)`.
type LineSums<T> = [T; 9];

#[derive(Clone, Copy)]
struct LineRecords<'a> {
    kernel: &'a [f64],
    x: &'a [f64],
    y: &'a [f64],
    weights: Option<&'a [f64]>,
    point: f64,
    level: f64,
}

/// The fit from one pass of sums, or `None` if those cancel too much.
#[inline]
pub(super) fn fit(
    smoother: &LocalSmoother,
    frame: RegressionData<'_>,
    request: FitRequest<'_>,
    around: &KernelWeights,
) -> Option<LocalFit> {
    let axis = smoother.variables[0];
    let range = || around.range.clone();
    let y = &frame.y[range()];
    let kernel = &around.kernel[..range().len()];
    // Responses are measured from that of a record which matters, so an offset costs no digits.
    let matters = 0.5 * around.total / kernel.len() as f64;
    let level = y[kernel.iter().rposition(|&profile| profile >= matters)?];
    let x = &frame.x(axis)[range()];
    let weights = frame.weights.map(|weights| &weights[range()]);
    let records = LineRecords { kernel, x, y, weights, point: request.point[axis], level };
    let [s0, s1, s2, t0, t1, squares, q0, q1, q2] = vectorized!(simd => match request.detail {
        Detail::Estimate => sums::<_, false>(simd, records),
        _ => sums::<_, true>(simd, records),
    });

    let (centre, mean) = (s1 / s0, t0 / s0);
    let scatter = if smoother.monomials.len() == 1 { f64::INFINITY } else { s2 - centre * s1 };
    let slope = (t1 - centre * t0) / scatter;
    // A record's weight in the estimate is kw (leverage + tilt d).
    let leverage = 1.0 / s0 + centre * centre / scatter;
    let tilt = -centre / scatter;
    let residue = squares - mean * t0 - slope * (t1 - centre * t0);
    let freedom = around.total - q0 / s0 - (q2 - centre * (2.0 * q1 - centre * q0)) / scatter;
    let fit = LocalFit {
        estimate: level + (mean - slope * centre),
        leverage,
        spread: leverage * (leverage * q0 + 2.0 * tilt * q1) + tilt * (tilt * q2),
        noise: (freedom > MIN_FREEDOM_RATIO * around.total).then(|| residue / freedom),
        status: Status::OK,
    };
    let is_sound = scatter > MIN_PIVOT_RATIO * s2
        && (fit.estimate + fit.spread).is_finite()
        && (request.detail < Detail::Noise || residue >= MIN_PIVOT_RATIO * squares);
    is_sound.then_some(fit)
}

/// The first five sums, or `ALL`. Vectors of the CPU's own width keep them all in registers.
#[inline(always)]
fn sums<S: Simd, const ALL: bool>(simd: S, records: LineRecords<'_>) -> LineSums<f64> {
    let mut sums = [S::f64s::splat(simd, 0.0); 9];
    let whole = records.x.len() / LANES * LANES;
    let head = LineRecords { kernel: &records.kernel[..whole], ..records };
    match records.weights {
        None => add::<S, ALL>(simd, LineRecords { weights: None, ..head }, &mut sums),
        Some(_) => add::<S, ALL>(simd, head, &mut sums),
    }
    if whole < records.x.len() {
        let rest = |column: &[f64]| -> [f64; LANES] {
            std::array::from_fn(|lane| column.get(whole + lane).copied().unwrap_or(0.0))
        };
        let (kernel, x, y) = (&rest(records.kernel), &rest(records.x), &rest(records.y));
        let weights = records.weights.map_or([1.0; LANES], rest);
        add::<S, ALL>(simd, LineRecords { kernel, x, y, weights: Some(&weights), ..records }, &mut sums);
    }
    let mut totals = [0.0; 9];
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = sum.reduce_sum();
    }
    totals
}

#[inline(always)]
fn add<S: Simd, const ALL: bool>(simd: S, records: LineRecords<'_>, sums: &mut LineSums<S::f64s>) {
    let lanes = S::f64s::LEN;
    let columns = records
        .kernel
        .chunks_exact(lanes)
        .zip(records.x.chunks_exact(lanes))
        .zip(records.y.chunks_exact(lanes));
    for (index, ((kernel, x), y)) in columns.enumerate() {
        let k = S::f64s::from_slice(simd, kernel);
        let d = S::f64s::from_slice(simd, x) - records.point;
        let r = S::f64s::from_slice(simd, y) - records.level;
        let w = match records.weights {
            Some(weights) => k * S::f64s::from_slice(simd, &weights[index * lanes..][..lanes]),
            None => k,
        };
        let (wd, wr) = (w * d, w * r);
        sums[0] += w;
        sums[1] += wd;
        sums[2] = wd.mul_add(d, sums[2]);
        sums[3] += wr;
        sums[4] = wd.mul_add(r, sums[4]);
        if ALL {
            let kd = k * d;
            sums[5] = wr.mul_add(r, sums[5]);
            sums[6] = w.mul_add(k, sums[6]);
            sums[7] = w.mul_add(kd, sums[7]);
            sums[8] = wd.mul_add(kd, sums[8]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_plain_sums_at_every_length() {
        let column = |step: u32| Vec::from_iter((0..30).map(|index| f64::from(index * step % 11)));
        let [kernel, x, y, w] = [3, 5, 7, 2].map(column);
        for (len, weighted) in (1..30).flat_map(|len| [(len, false), (len, true)]) {
            let mut plain = [0.0; 9];
            for i in 0..len {
                let (k, d, r) = (kernel[i], x[i] - 4.0, y[i] - 6.0);
                let terms = [1.0, d, d * d, r, d * r, r * r, k, k * d, k * d * d];
                let weight = if weighted { w[i] } else { 1.0 };
                for (sum, term) in plain.iter_mut().zip(terms) {
                    *sum += k * weight * term;
                }
            }
            let (kernel, x, y, weights) = (&kernel[..len], &x[..len], &y[..len], weighted.then(|| &w[..len]));
            let records = LineRecords { kernel, x, y, weights, point: 4.0, level: 6.0 };
            assert_eq!(vectorized!(simd => sums::<_, true>(simd, records)), plain);
        }
    }
}
