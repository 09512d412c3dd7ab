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

/// Writes `slice[at..at + 8]`, or as much of it as there is.
#[inline(always)]
pub(crate) fn store<S: Simd>(lanes: Lanes<S>, slice: &mut [f64], at: usize) {
    match slice.get_mut(at..at + LANES) {
        Some(whole) => lanes.store_slice(whole),
        None => slice[at..].iter_mut().zip(lanes.to_array()).for_each(|(cell, lane)| *cell = lane),
    }
}

/// `exp(x)` for `x <= 700`, to a relative 2e-13. It is 0 below -600, which keeps products
/// of the result away from slow subnormal numbers.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    // x = k ln 2 + r. Adding 1.5 * 2^52 rounds k into the low bits, from where it shifts
    // into the exponent of the Taylor polynomial of exp(r).
    const ROUND: f64 = 6_755_399_441_055_744.0;
    const TAYLOR: [f64; 12] = {
        let (mut terms, mut k) = ([1.0; 12], 1);
        while k < terms.len() {
            terms[k] = terms[k - 1] / k as f64;
            k += 1;
        }
        terms
    };
    let shifted = x.mul_add(std::f64::consts::LOG2_E, ROUND);
    let r = (shifted - ROUND).mul_add(-std::f64::consts::LN_2, x);
    let mut series = splat(simd, TAYLOR[11]);
    for term in TAYLOR[..11].iter().rev() {
        series = series.mul_add(r, *term);
    }
    let bits = series.bitcast::<u64x8<S>>() + (shifted.bitcast::<u64x8<S>>() << 52);
    x.simd_gt(-600.0).select(bits.bitcast::<Lanes<S>>(), splat(simd, 0.0))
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
        let (mut low, mut high) = (splat(simd, f64::INFINITY), splat(simd, f64::NEG_INFINITY));
        for at in (0..values.len()).step_by(LANES) {
            let lanes = load(simd, values, at, values[0]);
            (low, high) = (low.min(lanes), high.max(lanes));
        }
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
