//! The columns of a local polynomial, for the records that have weight.
//!
//! Each variable is measured from its local mean. The columns are then far from collinear even
//! where the point lies beyond the records, and a variable that does not vary is exactly zero.

use super::LocalSmoother;
use super::neighborhood::KernelWeights;
use crate::numerics::gram::Columns;
use crate::numerics::lanes::*;
use crate::regression::RegressionData;

/// A record with less than this share of the kernel's weight is left out.
const NEGLIGIBLE_RATIO: f64 = 1e-32;

/// After the constant, each monomial is an earlier one times a variable.
#[derive(Debug)]
pub(in super::super) struct Monomials(Vec<(usize, usize)>);

impl Monomials {
    /// All monomials up to `degree` in the first `dimensions` variables, and those times each of the
    /// `linear` ones that follow. `None` if there are more than `most`.
    pub(in super::super) fn new(
        dimensions: usize,
        degree: usize,
        linear: usize,
        most: usize,
    ) -> Option<Self> {
        let mut products = Vec::<(usize, usize)>::new();
        // The monomials of the highest degree so far.
        let mut latest = 0..1usize;
        for _ in 0..degree {
            for parent in latest.clone() {
                let first = parent.checked_sub(1).map_or(0, |product| products[product].1);
                products.extend((first..dimensions).map(|variable| (parent, variable)));
            }
            latest = latest.end..products.len() + 1;
            if latest.end > most {
                return None;
            }
        }
        for variable in dimensions..dimensions + linear {
            products.extend((0..latest.end).map(|parent| (parent, variable)));
        }
        (products.len() < most).then_some(Self(products))
    }

    #[inline]
    pub(in super::super) fn len(&self) -> usize {
        self.0.len() + 1
    }
}

/// A variable is `(x - anchor) * scale - mean`, which lies within 2 of zero.
#[derive(Clone, Copy)]
struct Variable {
    anchor: f64,
    scale: f64,
    mean: f64,
}

#[derive(Default)]
pub(super) struct LocalDesign {
    /// The index in the frame of each row.
    pub(super) records: Vec<usize>,
    /// The row with the most weight.
    pub(super) anchor: usize,
    /// For each row, padded with zeros: the profile, that times the record's weight, and the response.
    pub(super) kernel: Vec<f64>,
    pub(super) weights: Vec<f64>,
    pub(super) y: Vec<f64>,
    /// The monomials, the target of a fit, and the variables.
    data: Vec<f64>,
    starts: Vec<usize>,
    variables: Vec<Variable>,
}

impl LocalDesign {
    /// Makes the rows and columns for the records that the kernel reaches.
    pub(super) fn load(
        &mut self,
        smoother: &LocalSmoother,
        frame: RegressionData<'_>,
        around: &KernelWeights,
    ) {
        self.load_rows(frame, around);
        self.load_columns(smoother, frame);
    }

    #[inline]
    fn load_rows(&mut self, frame: RegressionData<'_>, around: &KernelWeights) {
        let Self { records, kernel, weights, y, anchor, .. } = self;
        // Without a branch, which would be mispredicted half the time.
        records.resize(around.range.len() + 1, 0);
        let mut count = 0;
        for (record, &profile) in around.range.clone().zip(&around.kernel) {
            records[count] = record;
            count += usize::from(profile > NEGLIGIBLE_RATIO * around.total);
        }
        records.truncate(count);
        kernel.clear();
        kernel.extend(records.iter().map(|&record| around.kernel[record - around.range.start]));
        kernel.resize(padded(count), 0.0);
        y.clear();
        y.extend(records.iter().map(|&record| frame.y[record]));
        y.resize(padded(count), 0.0);
        weights.clone_from(kernel);
        if let Some(own) = frame.weights {
            for (weight, &record) in weights.iter_mut().zip(&*records) {
                *weight *= own[record];
            }
        }
        let heaviest = extent(weights).1;
        *anchor = weights.iter().position(|&weight| weight == heaviest).unwrap_or(0);
    }

    #[inline]
    fn load_columns(&mut self, smoother: &LocalSmoother, frame: RegressionData<'_>) {
        let Self { records, weights, data, starts, variables, anchor, .. } = self;
        let count = records.len();
        let len = padded(count);
        let terms = smoother.monomials.len();
        starts.clear();
        starts.extend((0..=terms).map(|column| column * len));
        data.resize((terms + 1 + smoother.variables.len()) * len, 0.0);
        let (monomials, columns) = data.split_at_mut((terms + 1) * len);
        monomials[..len].fill(1.0);
        let total = dot(weights, &monomials[..len]);
        variables.clear();
        for (&predictor, column) in smoother.variables.iter().zip(columns.chunks_exact_mut(len)) {
            let x = frame.x(predictor);
            let anchor = x[records[*anchor]];
            for (cell, &record) in column.iter_mut().zip(&*records) {
                *cell = x[record] - anchor;
            }
            column[count..].fill(0.0);
            let (low, high) = extent(column);
            let scale = if high - low > f64::MIN_POSITIVE { 1.0 / (high - low) } else { 0.0 };
            let mean = dot(column, weights) / total * scale;
            for cell in column {
                *cell = *cell * scale - mean;
            }
            variables.push(Variable { anchor, scale, mean });
        }
        for (index, &(parent, variable)) in smoother.monomials.0.iter().enumerate() {
            let (earlier, product) = monomials.split_at_mut((index + 1) * len);
            let factors = earlier[parent * len..].iter().zip(&columns[variable * len..][..len]);
            for (product, (a, b)) in product.iter_mut().zip(factors) {
                *product = a * b;
            }
        }
    }

    pub(super) fn terms(&self) -> usize {
        self.starts.len() - 1
    }

    /// The monomials and then the target.
    pub(super) fn columns(&self) -> Columns<'_> {
        Columns { data: &self.data, starts: &self.starts }
    }

    /// The column that a fit predicts, and the responses.
    pub(super) fn target(&mut self) -> (&mut [f64], &[f64]) {
        (&mut self.data[self.starts[self.starts.len() - 1]..][..self.y.len()], &self.y)
    }

    /// Puts each row's value of the polynomial with these leading `coefficients` into `values`.
    pub(super) fn evaluate(&self, coefficients: &[f64], values: &mut Vec<f64>) {
        let (len, columns) = (self.y.len(), self.columns());
        values.clear();
        values.resize(len, coefficients[0]);
        vectorized!(simd => {
            for (index, &coefficient) in coefficients.iter().enumerate().skip(1) {
                for (values, column) in values.chunks_exact_mut(LANES).zip(columns.column(index, len).chunks_exact(LANES)) {
                    Lanes::from_slice(simd, column).mul_add(coefficient, Lanes::from_slice(simd, values)).store_slice(values);
                }
            }
        });
    }

    fn variable_at(&self, smoother: &LocalSmoother, point: &[f64], variable: usize) -> f64 {
        let Variable { anchor, scale, mean } = self.variables[variable];
        (point[smoother.variables[variable]] - anchor) * scale - mean
    }

    pub(super) fn monomials_at(&self, smoother: &LocalSmoother, point: &[f64], monomials: &mut Vec<f64>) {
        monomials.clear();
        monomials.push(1.0);
        for &(parent, variable) in &smoother.monomials.0 {
            monomials.push(monomials[parent] * self.variable_at(smoother, point, variable));
        }
    }

    /// The derivatives `along` one variable of the `monomials` at the point, by the product rule.
    pub(super) fn derivatives_at(
        &self,
        smoother: &LocalSmoother,
        point: &[f64],
        along: usize,
        monomials: &[f64],
        derivatives: &mut Vec<f64>,
    ) {
        derivatives.clear();
        derivatives.push(0.0);
        for &(parent, variable) in &smoother.monomials.0 {
            let own = if variable == along { monomials[parent] * self.variables[along].scale } else { 0.0 };
            derivatives.push(derivatives[parent] * self.variable_at(smoother, point, variable) + own);
        }
    }
}
