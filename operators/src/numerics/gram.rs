//! The weighted Gram matrix, `G[a][b] = Σ w[i] x[a][i] x[b][i]`: the hot loop of a local fit.

use super::lanes::*;

/// The start of a first column that is all ones. It needs no memory, and no multiplications.
pub(crate) const ONES: usize = usize::MAX;

/// Columns that are slices of one buffer. They may overlap, as the lags of a series do.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub(crate) data: &'a [f64],
    /// Where each column starts in `data`.
    pub(crate) starts: &'a [usize],
}

impl<'a> Columns<'a> {
    pub(crate) fn width(&self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    pub(crate) fn column(&self, column: usize, len: usize) -> &'a [f64] {
        &self.data[self.starts[column]..][..len]
    }
}

/// Fills the square, row-major `gram`. The weights must be a whole number of vectors, and
/// every column at least as long. [`ONES`] may not be the only column.
pub(crate) fn weighted_gram(columns: Columns<'_>, weights: &[f64], gram: &mut [f64]) {
    debug_assert_eq!(weights.len() % LANES, 0);
    vectorized!(simd => tiles(simd, columns, weights, gram));
}

/// Covers the upper triangle with tiles whose sums stay in registers: 5 by 5 on AVX-512, which
/// has 32 of them, and 3 by 3 elsewhere.
#[inline(always)]
fn tiles<S: Simd>(simd: S, columns: Columns<'_>, weights: &[f64], gram: &mut [f64]) {
    let wide = S::f64s::LEN == LANES;
    let side = if wide { 5 } else { 3 };
    let width = columns.width();
    let first = usize::from(columns.starts[0] == ONES);
    for top in (first..width).step_by(side) {
        for left in (top..width).step_by(side) {
            macro_rules! tile {
                ($rows:literal, $columns:literal, $diagonal:literal) => {
                    simd.vectorize(
                        #[inline(always)]
                        || tile::<S, $rows, $columns, $diagonal>(simd, columns, weights, (top, left), gram),
                    )
                };
            }
            match (top == left, side.min(width - left)) {
                (true, 1) => tile!(1, 1, true),
                (true, 2) => tile!(2, 2, true),
                (true, 4) if wide => tile!(4, 4, true),
                (true, 5) if wide => tile!(5, 5, true),
                (true, _) => tile!(3, 3, true),
                (false, 1) if wide => tile!(5, 1, false),
                (false, 2) if wide => tile!(5, 2, false),
                (false, 3) if wide => tile!(5, 3, false),
                (false, 4) if wide => tile!(5, 4, false),
                (false, _) if wide => tile!(5, 5, false),
                (false, 1) => tile!(3, 1, false),
                (false, 2) => tile!(3, 2, false),
                (false, _) => tile!(3, 3, false),
            }
        }
    }
}

/// A tile on the diagonal also gives its columns' products with [`ONES`].
#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const COLUMNS: usize, const DIAGONAL: bool>(
    simd: S,
    columns: Columns<'_>,
    weights: &[f64],
    (top, left): (usize, usize),
    gram: &mut [f64],
) {
    let (len, lanes) = (weights.len(), S::f64s::LEN);
    let down: [&[f64]; ROWS] = std::array::from_fn(|row| columns.column(top + row, len));
    let across: [&[f64]; COLUMNS] = std::array::from_fn(|column| columns.column(left + column, len));
    let zero = S::f64s::splat(simd, 0.0);
    let mut sums = [[zero; ROWS]; COLUMNS];
    // The products with the column of ones: each column's weighted sum, and the total weight.
    let mut totals = [zero; COLUMNS];
    let mut total = zero;
    let mut at = 0;
    while at + lanes <= len {
        let weight = S::f64s::from_slice(simd, &weights[at..at + lanes]);
        let mut values = [zero; ROWS];
        for row in 0..ROWS {
            values[row] = S::f64s::from_slice(simd, &down[row][at..at + lanes]);
        }
        total += weight;
        for column in 0..COLUMNS {
            let weighted = weight
                * if DIAGONAL {
                    values[column]
                } else {
                    S::f64s::from_slice(simd, &across[column][at..at + lanes])
                };
            totals[column] += weighted;
            for row in 0..if DIAGONAL { column + 1 } else { ROWS } {
                sums[column][row] = weighted.mul_add(values[row], sums[column][row]);
            }
        }
        at += lanes;
    }
    let width = columns.width();
    let mut put = |row: usize, column: usize, sum: f64| {
        gram[row * width + column] = sum;
        gram[column * width + row] = sum;
    };
    for (column, sums) in sums.into_iter().enumerate() {
        for (row, sum) in sums.into_iter().enumerate() {
            if !DIAGONAL || row <= column {
                put(top + row, left + column, sum.reduce_sum());
            }
        }
    }
    if DIAGONAL && columns.starts[0] == ONES {
        put(0, 0, total.reduce_sum());
        for (column, sum) in totals.into_iter().enumerate() {
            put(0, left + column, sum.reduce_sum());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    #[test]
    fn matches_the_plain_sum_at_every_width_and_level() {
        let data: Vec<f64> = (0..80).map(|i| f64::from(i * i % 37) - 18.0).collect();
        let weights: Vec<f64> = (0..24).map(|i| f64::from(i % 5)).collect();
        for (width, level) in (1..=16).flat_map(|width| [(width, Level::new()), (width, Level::baseline())]) {
            let mut starts: Vec<usize> = (0..width).map(|column| column * 3).collect();
            starts[0] = if width % 3 == 2 { ONES } else { 0 };
            let value = |start: usize, i: usize| if start == ONES { 1.0 } else { data[start + i] };
            let mut gram = vec![f64::NAN; width * width];
            dispatch!(level, simd => tiles(simd, Columns { data: &data, starts: &starts }, &weights, &mut gram));
            for (cell, sum) in gram.iter().enumerate() {
                let (a, b) = (starts[cell / width], starts[cell % width]);
                assert_eq!(*sum, (0..24).map(|i| weights[i] * value(a, i) * value(b, i)).sum::<f64>());
            }
        }
    }
}
