//! Least squares for the centres and widths, by Levenberg and Marquardt's method. After each step
//! the coefficients are solved for exactly. A step costs O(window · (M · predictors)²).

use nalgebra::{DMatrix, DVector};

use super::basis::Basis;
use super::refit::NetworkFit;
use super::{Network, NetworkBuffers, Rbf};
use crate::Kernel;
use crate::regression::RegressionData;

/// The most steps that one refit tries. The next goes on from where it stopped.
const MAX_STEPS: usize = 16;
const FIRST_DAMPING: f64 = 1e-2;
/// With less damping, rounding would steer a step along the flat directions of the loss.
const MIN_DAMPING: f64 = 1e-4;
/// A refit starts from the last one's centres and log widths, rounded to so many steps in a unit.
const CARRY_RESOLUTION: f64 = 256.0;
/// A step must save this share of the response's scatter, or rounding would decide.
const MIN_GAIN_RATIO: f64 = 1e-13;
/// Widths stay within this factor of their unit.
const MAX_WIDTH_RATIO: f64 = 1e4;
/// A parameter whose derivative keeps less than this share of its squared length beside the earlier
/// ones is collinear with them, and does not move.
const COLLINEAR_RATIO: f64 = 1e-12;

impl Rbf {
    /// Moves a network's centres and widths while that lowers its penalised sum of squares.
    pub(super) fn refine(
        &self,
        mut best: NetworkFit,
        frame: RegressionData<'_>,
        buffers: &mut NetworkBuffers,
    ) -> NetworkFit {
        let linear = best.network.coefficients.len();
        // The parameters, and last the residual.
        let size = linear + best.network.basis.len() * (self.predictors.len() + 1) + 1;
        // With hardly more records than parameters, the steps would fit the noise.
        if frame.len() < 2 * size {
            return best;
        }
        let mut damping = FIRST_DAMPING;
        let mut linearized = self.linearize(&best.network, size, frame, buffers);
        for _ in 0..MAX_STEPS {
            let step = linearized.damped_step(linear, damping);
            let tried = self.fit(moved(&best.network.basis, &step.as_slice()[linear..]), frame, buffers);
            let saved = best.squares - tried.squares;
            let least = MIN_GAIN_RATIO * best.network.equations.scatter();
            if saved > least {
                best = tried;
                damping = (damping / 10.0).max(MIN_DAMPING);
                linearized = self.linearize(&best.network, size, frame, buffers);
            } else if saved >= -least {
                break;
            } else {
                damping *= 10.0;
            }
        }
        best
    }

    /// The Gauss-Newton equations at a network, with the ridge. The parameters are the coefficients and
    /// then, for each centre, its log width and its shifts in bandwidths.
    fn linearize(
        &self,
        network: &Network,
        size: usize,
        frame: RegressionData<'_>,
        buffers: &mut NetworkBuffers,
    ) -> GaussNewton {
        let Network { basis, coefficients, equations } = network;
        let NetworkBuffers { activations, point, block, .. } = buffers;
        let gram = block.gram(frame, size, |record, row| {
            frame.gather(record, point);
            basis.activate(self.shape, point, activations);
            let fitted = activations.value(coefficients);
            let (total, share) = if self.shape.renormalize {
                (activations.total, fitted - coefficients[0])
            } else {
                (1.0, 0.0)
            };
            row[size - 1] = frame.y[record] - fitted;
            let (linear, rest) = row[..size - 1].split_at_mut(coefficients.len());
            linear.copy_from_slice(&activations.values);
            for (centre, derivatives) in rest.chunks_exact_mut(point.len() + 1).enumerate() {
                let value = activations.values[centre + 1];
                let squared = activations.distances[centre];
                derivatives.fill(0.0);
                if value > 0.0 {
                    let pull = (coefficients[centre + 1] - share)
                        * steepness(self.shape.kernel, squared, value * total)
                        / total;
                    derivatives[0] = pull * squared;
                    for (axis, x) in point.iter().enumerate() {
                        let bandwidth = basis.widths[centre] * basis.units[axis];
                        derivatives[axis + 1] = pull * (x - basis.centres[axis][centre]) / bandwidth;
                    }
                }
            }
        });
        // The matrix is symmetric, so its rows read as columns.
        let mut gram = DMatrix::from_vec(size, size, gram);
        let penalty = equations.penalty(self.ridge);
        for (index, coefficient) in coefficients.iter().enumerate().skip(1) {
            gram[(index, index)] += penalty;
            gram[(size - 1, index)] -= penalty * coefficient;
        }
        GaussNewton(gram)
    }
}

/// The equations `JᵀWJ step = JᵀWr`, for the fit's derivatives `J` and its residuals `r`: the lower
/// triangle of the Gram matrix of `[J r]`.
struct GaussNewton(DMatrix<f64>);

impl GaussNewton {
    /// Only the parameters after the `linear` ones are damped, and all alike, as they share one scale.
    ///
    /// This is Cholesky's method a column at a time, because nalgebra's own cannot leave a collinear
    /// parameter out.
    fn damped_step(&self, linear: usize, damping: f64) -> DVector<f64> {
        let Self(gram) = self;
        let parameters = gram.nrows() - 1;
        let trace: f64 = (linear..parameters).map(|index| gram[(index, index)]).sum();
        let typical = trace / (parameters - linear) as f64;

        let mut factor = gram.clone();
        // One over the factor's diagonal, or 0 for a parameter that is left out.
        let mut inverses = DVector::zeros(parameters);
        for j in 0..parameters {
            let explained = factor.view_range(j.., ..j) * factor.view_range(j, ..j).transpose();
            let mut column = factor.view_range_mut(j.., j);
            column -= explained;
            let pivot = if j < linear { column[0] } else { column[0] + damping * typical };
            if pivot > COLLINEAR_RATIO * gram[(j, j)] {
                inverses[j] = 1.0 / pivot.sqrt();
            }
            column *= inverses[j];
        }

        // The residual's row has been through forward substitution. Back substitution remains.
        let mut step = factor.view_range(parameters, ..parameters).transpose();
        for j in (0..parameters).rev() {
            let solved = step[j] * inverses[j];
            step[j] = solved;
            step.rows_range_mut(..j).axpy(-solved, &factor.view_range(j, ..j).transpose(), 1.0);
        }
        step
    }
}

/// `-2 dk / d(t²)`, within the reach of a kernel whose value there is `profile`.
fn steepness(kernel: Kernel, squared: f64, profile: f64) -> f64 {
    match kernel {
        Kernel::Gaussian => profile,
        Kernel::Epanechnikov => 2.0,
        Kernel::Tricube => 9.0 * squared.sqrt() * (1.0 - squared * squared.sqrt()).powi(2),
        Kernel::Uniform => 0.0,
    }
}

/// The `earlier` basis as the start of a new refit, whose clusters have given the `fresh` one.
///
/// Each refit magnifies the rounding errors in its start. Left to build up, they would grow into another network
/// under other units, so the start is rounded to a coarse grid.
pub(super) fn carried_over(mut earlier: Basis, fresh: &Basis) -> Basis {
    let round = |number: f64| (number * CARRY_RESOLUTION).round() / CARRY_RESOLUTION;
    for width in &mut earlier.widths {
        *width = round(width.ln()).exp();
    }
    for (axis, unit) in earlier.units.iter().enumerate() {
        let origin = fresh.centres[axis][0];
        for centre in &mut earlier.centres[axis] {
            *centre = origin + round((*centre - origin) / unit) * unit;
        }
    }
    earlier
}

/// The basis after a step, which is shortened if need be so that nothing moves by more than a bandwidth.
fn moved(basis: &Basis, step: &[f64]) -> Basis {
    let longest = step.iter().fold(1.0, |longest, part| part.abs().max(longest));
    let mut moved = basis.clone();
    for (centre, step) in step.chunks_exact(basis.units.len() + 1).enumerate() {
        let width = basis.widths[centre];
        moved.widths[centre] =
            (width * (step[0] / longest).exp()).clamp(1.0 / MAX_WIDTH_RATIO, MAX_WIDTH_RATIO);
        for (axis, unit) in basis.units.iter().enumerate() {
            moved.centres[axis][centre] += step[axis + 1] / longest * width * unit;
        }
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_solves_the_damped_equations_without_collinear_parameters() {
        for is_collinear in [false, true] {
            // Four derivatives, of which the last two are damped, and the residual.
            let mut columns =
                DMatrix::from_fn(12, 5, |row, column| ((row * row * 7 + column * column * row) % 11) as f64);
            if is_collinear {
                columns.set_column(1, &(columns.column(0) * 3.0));
            }
            let gram = columns.tr_mul(&columns);
            let step = GaussNewton(gram.clone()).damped_step(2, 0.1);
            assert_eq!(step[1] == 0.0, is_collinear);

            let added = 0.1 * (gram[(2, 2)] + gram[(3, 3)]) / 2.0;
            let damping = DMatrix::from_diagonal(&DVector::from_vec(vec![0.0, 0.0, added, added]));
            let damped = gram.view_range(..4, ..4) + damping;
            assert!((damped * step - gram.view_range(..4, 4)).amax() < 1e-10);
        }
    }
}
