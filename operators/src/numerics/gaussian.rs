//! Gaussian weights along one column: the hot loop of a smoother.

use super::lanes::*;

/// Writes `exp(-((x - point) · scale)² / 2)` into `out`, which is padded, and returns the sum.
pub(crate) fn gaussian_weights(x: &[f64], point: f64, scale: f64, out: &mut [f64]) -> f64 {
    vectorized!(simd => {
        let mut total = splat(simd, 0.0);
        in_strides!(at, N in x.len() => {
            let mut squared = loads::<_, N>(simd, x, at, f64::INFINITY);
            for value in &mut squared {
                let offset = (*value - point) * scale;
                *value = offset * offset;
            }
            let weights = exps(simd, squared, -0.5);
            stores(weights, out, at);
            for weight in weights {
                total += weight;
            }
        });
        total.reduce_sum()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_libm_at_every_length() {
        let x = Vec::from_iter((0..150).map(|i| 7.0 + f64::from(i * 37 % 151 - 75) / 5.3));
        for len in 0..=150 {
            let mut out = vec![f64::NAN; padded(len)];
            let total = gaussian_weights(&x[..len], 7.0, std::f64::consts::SQRT_2, &mut out);
            let plain = Vec::from_iter(x[..len].iter().map(|x| (-(x - 7.0).powi(2)).exp()));
            assert!(out.iter().zip(&plain).all(|(ours, plain)| (ours / plain - 1.0).abs() < 3e-13));
            assert!(out[len..].iter().all(|&padding| padding == 0.0));
            assert!((total - plain.iter().sum::<f64>()).abs() < 1e-11);
        }
        let mut out = [f64::NAN; LANES];
        assert_eq!(gaussian_weights(&[0.0, 35.0, -1e9, 1e200], 0.0, 1.0, &mut out), 1.0);
        assert_eq!(out[1..], [0.0; LANES - 1]);
    }
}
