//! Gaussian weights along one column: the hot loop of a smoother.
//!
//! [`exp`] is one long chain of steps, each waiting for the last. Here the powers are of 2, which
//! shortens the chain, and several vectors go through it side by side.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::u64x8;

use super::lanes::*;

/// `2^r` for `|r| <= 1/2`, to a relative 4e-14: `(2^r - 1) / r` interpolated at Chebyshev's nodes.
const POWER: [f64; 10] = [
    1.0,
    LN_2,
    0.240_226_506_958_129_9,
    0.055_504_108_664_760_424,
    0.009_618_129_159_402_558,
    0.001_333_355_817_904_314_8,
    0.000_154_034_558_524_538_22,
    1.525_268_684_623_987_3e-5,
    1.325_522_487_867_383e-6,
    1.020_312_106_975_705_7e-7,
];
/// Adding 1.5 · 2^52 rounds a number into the low bits, from where it shifts into an exponent.
const ROUND: f64 = 6_755_399_441_055_744.0;
/// Lower powers are 0, which keeps products away from slow subnormal numbers.
const LOWEST: f64 = -865.0;

/// Writes `exp(-((x - point) · scale)² / 2)` into `out`, which is padded, and returns the sum.
pub(crate) fn bells(x: &[f64], point: f64, scale: f64, out: &mut [f64]) -> f64 {
    vectorized!(simd => all(simd, x, point, scale * (0.5 * LOG2_E).sqrt(), out))
}

#[inline(always)]
fn all<S: Simd>(simd: S, x: &[f64], point: f64, scale: f64, out: &mut [f64]) -> f64 {
    let mut total = splat(simd, 0.0);
    // As many vectors as the registers hold.
    let done = match S::f64s::LEN {
        LANES => groups::<S, 8>(simd, x, point, scale, out, &mut total),
        _ => groups::<S, 2>(simd, x, point, scale, out, &mut total),
    };
    for at in (done..x.len()).step_by(LANES) {
        let rest = load(simd, x, at, f64::INFINITY).to_array();
        groups::<S, 1>(simd, &rest, point, scale, &mut out[at..], &mut total);
    }
    total.reduce_sum()
}

/// Works through whole groups of `N` vectors, and returns how many numbers those hold.
#[inline(always)]
fn groups<S: Simd, const N: usize>(
    simd: S,
    x: &[f64],
    point: f64,
    scale: f64,
    out: &mut [f64],
    total: &mut Lanes<S>,
) -> usize {
    let zero = splat(simd, 0.0);
    for (x, out) in x.chunks_exact(N * LANES).zip(out.chunks_exact_mut(N * LANES)) {
        let (mut rounded, mut rest, mut power) = ([zero; N], [zero; N], [splat(simd, POWER[9]); N]);
        for i in 0..N {
            let offset = (Lanes::from_slice(simd, &x[i * LANES..][..LANES]) - point) * scale;
            rounded[i] = (-offset).mul_add(offset, ROUND);
            rest[i] = (-offset).mul_add(offset, splat(simd, ROUND) - rounded[i]);
        }
        for term in POWER[..9].iter().rev() {
            for i in 0..N {
                power[i] = power[i].mul_add(rest[i], *term);
            }
        }
        for i in 0..N {
            let bits = power[i].bitcast::<u64x8<S>>() + (rounded[i].bitcast::<u64x8<S>>() << 52);
            let bell = rounded[i].simd_gt(ROUND + LOWEST).select(bits.bitcast::<Lanes<S>>(), zero);
            bell.store_slice(&mut out[i * LANES..][..LANES]);
            *total += bell;
        }
    }
    x.len() - x.len() % (N * LANES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    #[test]
    fn matches_libm_at_every_length_and_level() {
        let x = Vec::from_iter((0..150).map(|i| 7.0 + f64::from(i * 37 % 151 - 75) / 5.3));
        for (len, level) in (0..=150).flat_map(|len| [(len, Level::new()), (len, Level::baseline())]) {
            let mut out = vec![f64::NAN; padded(len)];
            let total = dispatch!(level, simd => all(simd, &x[..len], 7.0, LOG2_E.sqrt(), &mut out));
            let plain = Vec::from_iter(x[..len].iter().map(|x| (-(x - 7.0).powi(2)).exp()));
            assert!(out.iter().zip(&plain).all(|(ours, plain)| (ours / plain - 1.0).abs() < 3e-13));
            assert!(out[len..].iter().all(|&padding| padding == 0.0));
            assert!((total - plain.iter().sum::<f64>()).abs() < 1e-11);
        }
        let mut out = [f64::NAN; LANES];
        assert_eq!(bells(&[0.0, 35.0, -1e9, 1e200], 0.0, 1.0, &mut out), 1.0);
        assert_eq!(out[1..], [0.0; LANES - 1]);
    }
}
