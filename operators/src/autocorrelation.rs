//! The autocorrelation of a series, in O(length · lags).
//!
//! The correlation at lag `k` is `Σ x[t] x[t + k]` over the `n - k` pairs that overlap, divided as
//! its [`Normalization`] says. Callers centre the series first.

use crate::numerics::lanes::dot;

/// A mean square below this is rounding, for values of about unit size.
const MIN_MEAN_ENERGY: f64 = 1e-12;

/// What the sum of products at a lag is divided by.
#[derive(Clone, Copy)]
pub(crate) enum Normalization {
    /// `(n - k) Σ x[t]² / n`: the number of pairs, times the whole series' variance.
    /// A series without variance has no correlations.
    Variance,
    /// `Σ (x[t]² + x[t + k]²) / 2` over the pairs. The correlation is then 1 where the series
    /// repeats exactly, however short the overlap. The values should be of about unit size.
    Energy,
}

/// Fills `correlations` for the lags from 0 up to `lags`, which is at most the number of `values`.
pub(crate) fn autocorrelate(
    values: &[f64],
    lags: usize,
    normalization: Normalization,
    correlations: &mut Vec<f64>,
) {
    let len = values.len();
    let products = |lag: usize| dot(&values[lag..], &values[..len - lag]);
    correlations.clear();
    match normalization {
        Normalization::Variance => {
            let variance = products(0) / len as f64;
            if variance > 0.0 {
                correlations.extend((0..lags).map(|lag| products(lag) / (len - lag) as f64 / variance));
            }
        }
        Normalization::Energy => {
            let floor = MIN_MEAN_ENERGY * len as f64;
            let mut energy = 2.0 * products(0);
            for lag in 0..lags {
                correlations.push(2.0 * products(lag) / energy.max(floor));
                energy -= values[lag].powi(2) + values[len - 1 - lag].powi(2);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn correlations(values: &[f64], normalization: Normalization) -> Vec<f64> {
        let mut correlations = vec![f64::NAN];
        autocorrelate(values, 3, normalization, &mut correlations);
        correlations
    }

    #[test]
    fn each_normalization_follows_its_formula() {
        let values = [1.0, -3.0, 3.0, -1.0];
        assert_eq!(correlations(&values, Normalization::Variance), [1.0, -1.0, 0.6]);
        assert_eq!(correlations(&values, Normalization::Energy), [1.0, -30.0 / 38.0, 0.6]);
    }

    #[test]
    fn a_flat_series_gives_no_nan() {
        assert!(correlations(&[0.0; 4], Normalization::Variance).is_empty());
        assert_eq!(correlations(&[0.0; 4], Normalization::Energy), [0.0; 3]);
    }
}
