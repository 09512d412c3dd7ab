//! A Cholesky factorisation whose caller decides about small pivots, as collinear columns need.
//!
//! nalgebra's can only fail or substitute a constant, and owns its matrix. This one runs for every
//! record, in the caller's buffer. Its functions are always inlined because most callers' matrices have a
//! few rows, often a constant number: the loops then unroll, and a call would cost as much as they do.

/// Overwrites the lower triangle of the row-major `matrix` with `L`, where `L Lᵀ = matrix`,
/// except that the diagonal holds `1 / L[j][j]`.
///
/// `repair(j, pivot)` gives the pivot to use for column `j`: the part of its variance that the
/// earlier columns leave unexplained. Raising it adds the same to `matrix[j][j]`, and infinity
/// takes the column out.
#[inline(always)]
pub(crate) fn factor(matrix: &mut [f64], size: usize, mut repair: impl FnMut(usize, f64) -> f64) {
    for j in 0..size {
        let (above, below) = matrix[..size * size].split_at_mut((j + 1) * size);
        let (known, rest) = above[j * size..].split_at_mut(j);
        let inverse = 1.0 / repair(j, rest[0] - inner(known, known)).sqrt();
        rest[0] = inverse;
        for row in below.chunks_exact_mut(size) {
            row[j] = (row[j] - inner(known, row)) * inverse;
        }
    }
}

/// Solves `L y = x` in place, with the leading rows of a [`factor`] of this `size`.
#[inline(always)]
pub(crate) fn solve_lower(factor: &[f64], size: usize, x: &mut [f64]) {
    for j in 0..x.len() {
        let row = &factor[j * size..];
        x[j] = (x[j] - inner(&x[..j], row)) * row[j];
    }
}

/// Solves `Lᵀ y = x` in place, with the leading rows of a [`factor`] of this `size`.
#[inline(always)]
pub(crate) fn solve_upper(factor: &[f64], size: usize, x: &mut [f64]) {
    for j in (0..x.len()).rev() {
        let row = &factor[j * size..];
        let solved = x[j] * row[j];
        x[j] = solved;
        for (x, entry) in x[..j].iter_mut().zip(row) {
            *x -= entry * solved;
        }
    }
}

/// The inner product of two short slices, as far as the shorter goes.
#[inline(always)]
pub(crate) fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
