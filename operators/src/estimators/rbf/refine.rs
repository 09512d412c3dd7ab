//! Least squares for the centres and widths, by Levenberg and Marquardt's method. After each step
//! the coefficients are solved for exactly. A step costs O(window · (M · predictors)²).

use super::basis::Basis;
use super::{Network, Rbf, Work};
use crate::Kernel;
use crate::numerics::cholesky::{factor, solve_upper};
use crate::regression::Frame;

/// The most steps that one refit tries. The next goes on from where it stopped.
const TRIES: usize = 16;
/// A step must save this share of the response's scatter, or rounding would decide.
const GAIN: f64 = 1e-13;
/// Widths stay within this factor of their unit.
const EXTREME: f64 = 1e4;

impl Rbf {
    /// Improves a network and its penalised sum of squares.
    pub(super) fn refine(
        &self,
        mut best: (Network, f64),
        frame: Frame<'_>,
        work: &mut Work,
    ) -> (Network, f64) {
        let linear = best.0.coefficients.len();
        let size = linear + best.0.basis.len() * (self.predictors.len() + 1) + 1;
        // With hardly more records than parameters, it would fit the noise.
        if frame.len() < 2 * size {
            return best;
        }
        let (mut damping, mut gram) = (1e-2, self.linearize(&best.0, size, frame, work));
        for _ in 0..TRIES {
            let step = damped_step(gram.clone(), size, linear, damping);
            let tried = self.fit(moved(&best.0.basis, &step[linear..]), frame, work);
            let (saved, least) = (best.1 - tried.1, GAIN * best.0.equations.scatter());
            if saved > least {
                (best, damping) = (tried, damping / 10.0);
                gram = self.linearize(&best.0, size, frame, work);
            } else if saved >= -least {
                break;
            } else {
                damping *= 10.0;
            }
        }
        best
    }

    /// The Gram matrix of the fit's derivatives and its residual, with the ridge. The parameters are
    /// the coefficients and then, for each centre, its log width and its shifts in bandwidths.
    fn linearize(&self, network: &Network, size: usize, frame: Frame<'_>, work: &mut Work) -> Vec<f64> {
        let (Network { basis, coefficients, equations }, Work { activations, point, block, .. }) =
            (network, work);
        let mut gram = block.gram(frame, size, |record, row| {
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
                let (value, squared) = (activations.values[centre + 1], activations.distances[centre]);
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
        for (index, coefficient) in coefficients.iter().enumerate().skip(1) {
            gram[index * (size + 1)] += equations.penalty(self.ridge);
            gram[(size - 1) * size + index] -= equations.penalty(self.ridge) * coefficient;
        }
        gram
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

/// Only the parameters after the `linear` ones are damped, and all alike, as they share one scale.
fn damped_step(mut gram: Vec<f64>, size: usize, linear: usize, damping: f64) -> Vec<f64> {
    let lengths = Vec::from_iter(gram.iter().step_by(size + 1).copied());
    let typical = lengths[linear..size - 1].iter().sum::<f64>() / (size - 1 - linear) as f64;
    factor(&mut gram, size, |column, pivot| {
        let pivot = if column < linear { pivot } else { pivot + damping * typical };
        if column + 1 < size && pivot > 1e-12 * lengths[column] { pivot } else { f64::INFINITY }
    });
    let mut step = gram[(size - 1) * size..][..size - 1].to_vec();
    solve_upper(&gram, size, &mut step);
    step
}

/// The step is shortened, if need be, so that nothing moves by more than a bandwidth.
fn moved(basis: &Basis, step: &[f64]) -> Basis {
    let (mut moved, longest) =
        (basis.clone(), step.iter().fold(1.0, |longest, part| part.abs().max(longest)));
    for (centre, step) in step.chunks_exact(basis.units.len() + 1).enumerate() {
        let width = basis.widths[centre];
        moved.widths[centre] = (width * (step[0] / longest).exp()).clamp(1.0 / EXTREME, EXTREME);
        for (axis, unit) in basis.units.iter().enumerate() {
            moved.centres[axis][centre] += step[axis + 1] / longest * width * unit;
        }
    }
    moved
}
