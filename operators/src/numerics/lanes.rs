//! Eight numbers at a time, on the widest instructions that the CPU has.
//!
//! Element `i` of a slice always goes to lane `i % 8`, wherever the slice lies in memory, so a
//! sum has the same bits after its window has been moved or restored.

pub(crate) use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

pub(crate) const LANES: usize = 8;
pub(crate) type Lanes<S> = f64x8<S>;

/// Evaluates `$body` with `$simd` bound to the best instruction set. Whatever it calls with
/// `$simd` must be `#[inline(always)]`, or is compiled for the baseline instead.
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorized;

/// `len` rounded up to whole vectors.
pub(crate) fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

/// `slice[at..at + 8]`, with `fill` past the end.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, slice: &[f64], at: usize, fill: f64) -> Lanes<S> {
    if let Some(whole) = slice.get(at..at + LANES) {
        return Lanes::from_slice(simd, whole);
    }
    Lanes::load_array(simd, std::array::from_fn(|lane| slice.get(at + lane).copied().unwrap_or(fill)))
}

/// The same of numbers that are kept in single precision.
#[inline(always)]
pub(crate) fn load_singles<S: Simd>(simd: S, slice: &[f32], at: usize, fill: f64) -> Lanes<S> {
    let mut lanes = [fill; LANES];
    if let Some(whole) = slice.get(at..at + LANES) {
        for lane in 0..LANES {
            lanes[lane] = whole[lane].into();
        }
        return Lanes::load_array(simd, lanes);
    }
    for (lane, &single) in lanes.iter_mut().zip(slice.get(at..).unwrap_or_default()) {
        *lane = single.into();
    }
    Lanes::load_array(simd, lanes)
}

/// Writes `slice[at..at + 8]`, or as much of it as there is.
#[inline(always)]
pub(crate) fn store<S: Simd>(lanes: Lanes<S>, slice: &mut [f64], at: usize) {
    match slice.get_mut(at..at + LANES) {
        Some(whole) => lanes.store_slice(whole),
        None => {
            for (cell, lane) in slice[at..].iter_mut().zip(lanes.to_array()) {
                *cell = lane;
            }
        }
    }
}

/// `exp(x)` for `x <= 700`, to a relative 2e-13. It is 0 below -601, which keeps products
/// of the result away from slow subnormal numbers.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    exps(simd, [x], 1.0)[0]
}

/// [`exp`] of `factor` times each of several vectors. Side by side they hide each other's latency.
#[inline(always)]
pub(crate) fn exps<S: Simd, const N: usize>(simd: S, xs: [Lanes<S>; N], factor: f64) -> [Lanes<S>; N] {
    let (shifted, mut series) = exp_parts(simd, xs, factor, ROUND);
    for i in 0..N {
        let bits = series[i].bitcast::<u64x8<S>>() + (shifted[i].bitcast::<u64x8<S>>() << 52);
        series[i] = shifted[i].simd_gt(ROUND - 867.0).select(bits.bitcast::<Lanes<S>>(), splat(simd, 0.0));
    }
    series
}

/// Adds [`exps`] to `sum`, in fewer steps. The products with `factor` must lie within ±700.
#[inline(always)]
pub(crate) fn add_exps<S: Simd, const N: usize>(simd: S, xs: [Lanes<S>; N], factor: f64, sum: &mut Lanes<S>) {
    // With the bias, the shifted bits are 2^k itself.
    let (shifted, series) = exp_parts(simd, xs, factor, ROUND + 1023.0);
    for i in 0..N {
        *sum = series[i].mul_add((shifted[i].bitcast::<u64x8<S>>() << 52).bitcast::<Lanes<S>>(), *sum);
    }
}

/// Adding this rounds a number k into the low bits, from where it shifts into an exponent.
const ROUND: f64 = 1.5 * (1u64 << 52) as f64;

/// `round + k` and `2^r`, where `exp(factor · x) = 2^(k + r)` and k is whole.
#[inline(always)]
fn exp_parts<S: Simd, const N: usize>(
    simd: S,
    xs: [Lanes<S>; N],
    factor: f64,
    round: f64,
) -> ([Lanes<S>; N], [Lanes<S>; N]) {
    /// `(2^r - 1) / r` interpolated at the nine Chebyshev nodes of ±1/2, the highest power first.
    const POLYNOMIAL: [f64; 10] = [
        1.020_312_106_339_243_6e-7,
        1.325_522_487_866_881_7e-6,
        1.525_268_684_626_771_5e-5,
        1.540_345_585_245_383_8e-4,
        1.333_355_817_904_311_2e-3,
        9.618_129_159_402_558e-3,
        5.550_410_866_476_042_4e-2,
        0.240_226_506_958_129_9,
        std::f64::consts::LN_2,
        1.0,
    ];
    let factor = factor * std::f64::consts::LOG2_E;
    let mut shifted = xs;
    let mut r = xs;
    let mut series = [splat(simd, POLYNOMIAL[0]); N];
    for i in 0..N {
        shifted[i] = xs[i].mul_add(factor, round);
        r[i] = xs[i].mul_add(factor, splat(simd, round) - shifted[i]);
    }
    for term in &POLYNOMIAL[1..] {
        for i in 0..N {
            series[i] = series[i].mul_add(r[i], *term);
        }
    }
    (shifted, series)
}

/// Evaluates `$body` with `$at` bound to each multiple of 8 below `$len`, and the constant `$n` to
/// the number of vectors that it is to handle from there: four while they are whole, and then one.
macro_rules! in_strides {
    ($at:ident, $n:ident in $len:expr => $body:block) => {
        let whole = $len / (4 * LANES) * (4 * LANES);
        for $at in (0..whole).step_by(4 * LANES) {
            const $n: usize = 4;
            $body
        }
        for $at in (whole..$len).step_by(LANES) {
            const $n: usize = 1;
            $body
        }
    };
}
pub(crate) use in_strides;

/// `N` vectors from `at` on. A single one has `fill` past the end, and several must be whole.
#[inline(always)]
pub(crate) fn loads<S: Simd, const N: usize>(simd: S, slice: &[f64], at: usize, fill: f64) -> [Lanes<S>; N] {
    if N == 1 {
        return [load(simd, slice, at, fill); N];
    }
    let whole = &slice[at..at + N * LANES];
    let mut vectors = [splat(simd, fill); N];
    for (i, vector) in vectors.iter_mut().enumerate() {
        *vector = Lanes::from_slice(simd, &whole[i * LANES..][..LANES]);
    }
    vectors
}

/// Writes whole vectors from `at` on.
#[inline(always)]
pub(crate) fn stores<S: Simd, const N: usize>(vectors: [Lanes<S>; N], slice: &mut [f64], at: usize) {
    let whole = &mut slice[at..at + N * LANES];
    for (i, vector) in vectors.iter().enumerate() {
        vector.store_slice(&mut whole[i * LANES..][..LANES]);
    }
}

/// `ln(x)` for positive normal `x`, to 1e-14.
#[inline(always)]
pub(crate) fn ln<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    // x = 2^k m with m within √2 of 1, and ln m = 2 artanh((m - 1) / (m + 1)).
    const TWO_TO_52: f64 = 4_503_599_627_370_496.0;
    let biased = (x * std::f64::consts::SQRT_2).bitcast::<u64x8<S>>() >> 52;
    let m = (x.bitcast::<u64x8<S>>() - ((biased - 1023) << 52)).bitcast::<Lanes<S>>();
    let k = (biased | TWO_TO_52.to_bits()).bitcast::<Lanes<S>>() - (TWO_TO_52 + 1023.0);
    let u = (m - 1.0) / (m + 1.0);
    let mut series = splat(simd, 0.0);
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(u * u, 2.0 / odd);
    }
    k.mul_add(std::f64::consts::LN_2, series * u)
}

/// The sum of `a[i] * b[i]`.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorized!(simd => {
        let mut sum = splat(simd, 0.0);
        for at in (0..a.len()).step_by(LANES) {
            sum = load(simd, a, at, 0.0).mul_add(load(simd, b, at, 0.0), sum);
        }
        sum.reduce_sum()
    })
}

/// The least and greatest of `values`; (∞, -∞) if there are none.
pub(crate) fn extent(values: &[f64]) -> (f64, f64) {
    vectorized!(simd => {
        let mut low = [splat(simd, f64::INFINITY); 4];
        let mut high = [splat(simd, f64::NEG_INFINITY); 4];
        in_strides!(at, N in values.len() => {
            for (i, lanes) in loads::<_, N>(simd, values, at, values[0]).into_iter().enumerate() {
                low[i] = low[i].min(lanes);
                high[i] = high[i].max(lanes);
            }
        });
        let low = low[0].min(low[1]).min(low[2].min(low[3]));
        let high = high[0].max(high[1]).max(high[2].max(high[3]));
        (low.reduce_min(), high.reduce_max())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn exp_matches_libm() {
        let ours = |x: f64| vectorized!(simd => exp(simd, splat(simd, x))[3]);
        for x in (-59_999..70_000).step_by(7).map(|i| f64::from(i) / 100.0) {
            assert!((ours(x) / x.exp() - 1.0).abs() < 2e-13, "{x}");
        }
        assert_eq!([0.0, -601.0, -1e300, f64::NEG_INFINITY].map(ours), [1.0, 0.0, 0.0, 0.0]);
    }

    #[test]
    fn ln_matches_libm() {
        for x in (-3000..3000).map(|i| 1.01f64.powi(i)) {
            assert!((vectorized!(simd => ln(simd, splat(simd, x))[5]) - x.ln()).abs() < 1e-14, "{x}");
        }
    }

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn reductions_match_plain_loops(values in prop::collection::vec(-9.0..9.0f64, 0..40)) {
            prop_assert!((dot(&values, &values) - values.iter().map(|x| x * x).sum::<f64>()).abs() < 1e-10);
            let plain = values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (low.min(x), high.max(x)));
            prop_assert_eq!(extent(&values), plain);
        }
    }
}
