//! The one-step forecast whose errors the residual view judges.
//!
//! The forecast is a least-squares autoregression on the latest values and, where there is a
//! cycle, on what is usual at this point of it and at the one before.

use serde::{Deserialize, Serialize};

use crate::numerics::cholesky;
use crate::numerics::lanes::dot;

/// The latest values that a forecast uses.
pub(super) const LAGS: usize = 12;
const TERMS: usize = LAGS + 2;
/// The penalty on each coefficient, in average rows' worth of its term.
const RIDGE: f64 = 0.1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Predictor {
    center: f64,
    /// The coefficients of the lags, oldest first, then of the previous usual value and the present one.
    coefficients: [f64; TERMS],
}

impl Predictor {
    /// Fits `values` and their `usual` ones, both given less `center`.
    pub(super) fn fit(center: f64, values: &[f64], usual: &[f64]) -> Self {
        let rows = values.len().saturating_sub(LAGS);
        if rows == 0 {
            return Self { center, ..Self::default() };
        }
        let term =
            |term: usize| if term < LAGS { &values[term..][..rows] } else { &usual[term - 1..][..rows] };
        let mut gram = [0.0; TERMS * TERMS];
        let mut scales = [0.0; TERMS];
        for row in 0..TERMS {
            for column in 0..=row {
                gram[row * TERMS + column] = dot(term(row), term(column));
            }
            scales[row] = gram[row * TERMS + row];
            gram[row * TERMS + row] *= 1.0 + RIDGE / rows as f64;
        }
        cholesky::factor(
            &mut gram,
            TERMS,
            |term, pivot| if pivot > 1e-12 * scales[term] { pivot } else { f64::INFINITY },
        );
        let mut coefficients = std::array::from_fn(|index| dot(term(index), &values[LAGS..]));
        cholesky::solve_lower(&gram, TERMS, &mut coefficients);
        cholesky::solve_upper(&gram, TERMS, &mut coefficients);
        Self { center, coefficients }
    }

    /// The value that follows `lags`. A usual value that is NaN counts as the center.
    #[inline]
    pub(super) fn forecast(&self, lags: &[f64], usual: [f64; 2]) -> f64 {
        let usual = usual.map(|usual| if usual.is_nan() { self.center } else { usual });
        let sum = |terms: &[f64], coefficients: &[f64]| -> f64 {
            terms.iter().zip(coefficients).map(|(term, coefficient)| (term - self.center) * coefficient).sum()
        };
        self.center + (sum(lags, &self.coefficients[..LAGS]) + sum(&usual, &self.coefficients[LAGS..]))
    }
}
