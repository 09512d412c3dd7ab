//! Weighted least squares that stays accurate, and finite, on collinear columns.

use nalgebra::DMatrixViewMut;

use crate::numerics::cholesky;
use crate::numerics::gram::{Columns, ONES, weighted_gram};
use crate::numerics::lanes::dot;

/// The normal equations square the condition number. They are used only if every column keeps
/// at least this share of its squared length once the earlier columns are projected out.
const MIN_PIVOT_RATIO: f64 = 1e-6;
/// A column that keeps less than this share is rounding noise, and gets the coefficient 0.
const COLLINEAR_RATIO: f64 = 1e-20;

/// Buffers for repeated fits.
#[derive(Default)]
pub(crate) struct LeastSquares {
    /// The Gram matrix, and then its Cholesky factor. The target is the last row.
    factor: Vec<f64>,
    /// Each column's weighted squared length.
    lengths: Vec<f64>,
    /// For a fit that is not well conditioned: the roots of the weights, and then each column times those.
    basis: Vec<f64>,
    coefficients: Vec<f64>,
}

impl LeastSquares {
    /// The coefficients that best predict the last of `columns` from the others.
    /// See [`weighted_gram`] for the padding that the arguments need.
    pub(crate) fn fit(&mut self, columns: Columns<'_>, weights: &[f64]) -> &[f64] {
        let size = columns.width();
        self.factor.resize(size * size, 0.0);
        weighted_gram(columns, weights, &mut self.factor);
        self.lengths.clear();
        self.lengths.extend(self.factor.iter().step_by(size + 1));

        let mut sound = true;
        cholesky::factor(&mut self.factor, size, |column, pivot| {
            let length = self.lengths[column];
            if column + 1 == size || length == 0.0 {
                return f64::INFINITY;
            }
            sound &= pivot > MIN_PIVOT_RATIO * length;
            pivot
        });
        if !sound {
            self.orthogonalize(columns, weights);
        }
        self.coefficients.clear();
        self.coefficients.extend_from_slice(&self.factor[(size - 1) * size..][..size - 1]);
        cholesky::solve_upper(&self.factor, size, &mut self.coefficients);
        &self.coefficients
    }

    /// The coefficients of the latest fit.
    pub(crate) fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// The number of the latest fit's predictors, less those that depend on earlier ones.
    pub(crate) fn rank(&self) -> usize {
        let size = self.lengths.len();
        (0..size - 1).filter(|column| self.factor[column * (size + 1)] != 0.0).count()
    }

    /// Multiplies a row of predictors by the inverse of the latest fit's Gram matrix.
    pub(crate) fn solve(&self, row: &mut [f64]) {
        cholesky::solve_lower(&self.factor, self.lengths.len(), row);
        cholesky::solve_upper(&self.factor, self.lengths.len(), row);
    }

    /// The leading coefficients that make one of the predictors orthonormal to the earlier ones.
    pub(crate) fn orthonormal(&self, column: usize, coefficients: &mut Vec<f64>) {
        coefficients.clear();
        coefficients.resize(column, 0.0);
        coefficients.push(1.0);
        cholesky::solve_upper(&self.factor, self.lengths.len(), coefficients);
    }

    /// Finds the Cholesky factor from the columns themselves, as the `R` of their QR decomposition.
    ///
    /// This is modified Gram-Schmidt, because nalgebra's own QR can neither leave a dependent column out
    /// in place nor work in a reused buffer. The inner products are [`dot`]'s, which uses the CPU's widest
    /// vectors.
    #[cold]
    fn orthogonalize(&mut self, columns: Columns<'_>, weights: &[f64]) {
        let size = columns.width();
        let mut design = weighted_design(columns, weights, &mut self.basis);
        // A lower triangle stored row by row is the upper one stored column by column.
        let mut triangle = DMatrixViewMut::from_slice(&mut self.factor, size, size);
        for j in 0..size - 1 {
            let (direction, mut rest) = design.columns_range_pair_mut(j, j + 1..);
            let pivot = dot(direction.as_slice(), direction.as_slice());
            let inverse = if pivot > COLLINEAR_RATIO * self.lengths[j] { 1.0 / pivot.sqrt() } else { 0.0 };
            triangle[(j, j)] = inverse;
            for (index, mut later) in (j + 1..).zip(rest.column_iter_mut()) {
                let along = dot(direction.as_slice(), later.as_slice()) * inverse;
                triangle[(j, index)] = along;
                later.axpy(-(along * inverse), &direction, 1.0);
            }
        }
    }
}

/// The `columns` with each row times the root of its weight, laid out in `buffer`.
fn weighted_design<'a>(
    columns: Columns<'_>,
    weights: &[f64],
    buffer: &'a mut Vec<f64>,
) -> DMatrixViewMut<'a, f64> {
    let (size, len) = (columns.width(), weights.len());
    buffer.clear();
    buffer.extend(weights.iter().map(|weight| weight.sqrt()));
    buffer.resize((size + 1) * len, 0.0);
    let (roots, design) = buffer.split_at_mut(len);
    for (column, scaled) in design.chunks_exact_mut(len).enumerate() {
        if columns.starts[column] == ONES {
            scaled.copy_from_slice(roots);
            continue;
        }
        for ((scaled, value), root) in scaled.iter_mut().zip(columns.column(column, len)).zip(&*roots) {
            *scaled = value * root;
        }
    }
    DMatrixViewMut::from_slice(design, len, size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use nalgebra::{DMatrix, DVector};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        /// The last predictor differs from the first by `10^-closeness`, or not at all.
        #[test]
        fn fitted_values_match_a_householder_qr(
            mut data in prop::collection::vec(-1.0..1.0f64, 5 * 32),
            weights in prop::collection::vec(0.01..1.0f64, 32),
            closeness in 0..8i32,
        ) {
            let gap = if closeness == 7 { 0.0 } else { 10f64.powi(-closeness) };
            for i in 0..32 {
                data[96 + i] = data[i] + gap * data[96 + i];
            }
            let columns = Columns { data: &data, starts: &[0, 32, 64, 96, 128] };
            let ours = DVector::from_column_slice(LeastSquares::default().fit(columns, &weights));

            let design = DMatrix::from_fn(32, 4, |i, j| data[32 * j + i] * weights[i].sqrt());
            let target = DVector::from_fn(32, |i, _| data[128 + i] * weights[i].sqrt());
            // The fitted values are the target's projection onto the independent columns.
            let basis = design.columns(0, if gap == 0.0 { 3 } else { 4 }).qr().q();
            prop_assert!((design * ours - &basis * (basis.transpose() * target)).amax() < 1e-8);
        }
    }
}
