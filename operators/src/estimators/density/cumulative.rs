//! The distribution function of a kernel density on a line, prepared once and then evaluated at many points.
//!
//! The records are sorted, so that only those within a kernel's reach are visited. A Gaussian reaches most of a
//! window, so its records are first gathered into cells one bandwidth wide, as in the fast Gauss transform. For
//! records at `δ` bandwidths from their cell's centre, and a point at `t`,
//!
//! `Σ w Φ(t - δ) = m₀ Φ(t) - φ(t) Σₖ mₖ Heₖ₋₁(t)`, where `mₖ = Σ w δᵏ / k!` and `He` are Hermite's polynomials.
//!
//! Preparing costs O(window log window). A point then costs at most 20 cells, or the records within a compact kernel.

use std::f64::consts::{SQRT_2, TAU};

use crate::{Kernel, Window};

/// Past so many bandwidths, a kernel holds less than 1e-18 of its mass.
pub(super) const REACH: f64 = 9.0;
/// The moments of a cell. With `|δ| ≤ 1/2`, the first term left out is below 1e-16 of the cell's weight.
const TERMS: usize = 20;

pub(super) struct Cumulative {
    kernel: Kernel,
    /// One over the bandwidth.
    scale: f64,
    /// Each record's value and weight, by rising value.
    records: Vec<(f64, f64)>,
    /// The centre of each cell, ascending. Under a compact kernel, each record is a cell.
    centers: Vec<f64>,
    /// The weight before each cell, and last the weight of all.
    weight_before: Vec<f64>,
    /// The moments `mₖ` of each cell, for a Gaussian.
    moments: Vec<[f64; TERMS]>,
}

/// The distribution at one point.
#[derive(Clone, Copy)]
pub(super) struct Evaluation {
    /// The share of the mass that lies below the point.
    pub(super) share: f64,
    pub(super) density: f64,
}

impl Cumulative {
    /// The function for the first column of a `window` that is not empty.
    pub(super) fn new(window: &Window, kernel: Kernel, scale: f64) -> Self {
        let mut records = Vec::with_capacity(window.len());
        for (index, &value) in window.column(0).iter().enumerate() {
            records.push((value, window.weight(index)));
        }
        records.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let mut centers = Vec::new();
        let mut weight_before = vec![0.0];
        let mut moments = Vec::new();
        let mut total = 0.0;
        let mut rest = &records[..];
        while let Some(&(first, weight)) = rest.first() {
            if kernel == Kernel::Gaussian {
                let (cell, later) =
                    rest.split_at(rest.partition_point(|(value, _)| (value - first) * scale <= 1.0));
                let center = first.midpoint(cell[cell.len() - 1].0);
                let cell_moments = moments_about(center, cell, scale);
                total += cell_moments[0];
                centers.push(center);
                moments.push(cell_moments);
                rest = later;
            } else {
                total += weight;
                centers.push(first);
                rest = &rest[1..];
            }
            weight_before.push(total);
        }
        Self { kernel, scale, records, centers, weight_before, moments }
    }

    /// The value that has this `share` of the records below it, whatever their weights.
    pub(super) fn value_at_rank(&self, share: f64) -> f64 {
        let count = self.records.len();
        self.records[((share * count as f64) as usize).min(count - 1)].0
    }

    /// The distribution at `x`, which may be infinite.
    pub(super) fn at(&self, x: f64) -> Evaluation {
        let reach = if self.kernel == Kernel::Gaussian { REACH + 0.5 } else { 1.0 };
        let start = self.centers.partition_point(|center| (x - center) * self.scale > reach);
        let mut below = self.weight_before[start];
        let mut density = 0.0;
        for (cell, center) in self.centers.iter().enumerate().skip(start) {
            let t = (x - center) * self.scale;
            if t < -reach {
                break;
            }
            let (cell_below, cell_density) = match self.moments.get(cell) {
                Some(moments) => expansion(moments, t),
                None => {
                    let weight = self.records[cell].1;
                    (weight * cumulative(self.kernel, t), weight * height(self.kernel, t))
                }
            };
            below += cell_below;
            density += cell_density;
        }
        let total = self.weight_before[self.centers.len()];
        Evaluation { share: below / total, density: density * self.scale / total }
    }
}

fn moments_about(center: f64, records: &[(f64, f64)], scale: f64) -> [f64; TERMS] {
    let mut moments = [0.0; TERMS];
    for &(value, weight) in records {
        let offset = (value - center) * scale;
        let mut term = weight;
        for moment in &mut moments {
            *moment += term;
            term *= offset;
        }
    }
    let mut factorial = 1.0;
    for (order, moment) in moments.iter_mut().enumerate().skip(1) {
        factorial *= order as f64;
        *moment /= factorial;
    }
    moments
}

/// A cell's weight below the point at `t` bandwidths from its centre, and the derivative of that.
fn expansion(moments: &[f64; TERMS], t: f64) -> (f64, f64) {
    let mut correction = 0.0;
    let mut derivative = 0.0;
    // The polynomials of the present order and of the one before.
    let mut hermite = 1.0;
    let mut previous = 0.0;
    for (order, moment) in moments.iter().enumerate() {
        correction += moment * previous;
        derivative += moment * hermite;
        (previous, hermite) = (hermite, t * hermite - order as f64 * previous);
    }
    let gaussian = height(Kernel::Gaussian, t);
    (moments[0] * cumulative(Kernel::Gaussian, t) - gaussian * correction, gaussian * derivative)
}

/// The density of a kernel in one dimension, at `t` bandwidths.
fn height(kernel: Kernel, t: f64) -> f64 {
    match kernel {
        Kernel::Gaussian => (-0.5 * t * t).exp() / TAU.sqrt(),
        _ if t.abs() > 1.0 => 0.0,
        Kernel::Uniform => 0.5,
        Kernel::Epanechnikov => 0.75 * (1.0 - t * t),
        Kernel::Tricube => 70.0 / 81.0 * (1.0 - t.abs().powi(3)).powi(3),
    }
}

/// The distribution function of a kernel in one dimension, at `t` bandwidths.
pub(super) fn cumulative(kernel: Kernel, t: f64) -> f64 {
    let u = t.clamp(-1.0, 1.0);
    let cube = t.abs().min(1.0).powi(3);
    match kernel {
        Kernel::Gaussian if t > REACH => 1.0,
        Kernel::Gaussian => 0.5 * libm::erfc(-t / SQRT_2),
        _ if t.abs() >= 1.0 => f64::from(t > 0.0),
        Kernel::Uniform => 0.5 + 0.5 * u,
        Kernel::Epanechnikov => 0.5 + 0.75 * u * (1.0 - u * u / 3.0),
        Kernel::Tricube => 0.5 + 70.0 / 81.0 * u * (1.0 - cube * (0.75 - cube * (3.0 / 7.0 - cube / 10.0))),
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::Sample;

    #[test]
    fn it_equals_the_plain_sum_over_the_records() {
        let mut window = Window::new(1, true);
        for step in 0..500 {
            let value = 1e6 + f64::from(step * step % 97) / 7.0 + if step % 50 == 0 { 300.0 } else { 0.0 };
            window.insert(Sample::new(step.into(), &[value], f64::from(step % 4)));
        }
        let total: f64 = window.weights().unwrap().iter().sum();
        for &kernel in Kernel::value_variants() {
            for scale in [0.01, 1.3, 40.0] {
                let function = Cumulative::new(&window, kernel, scale);
                let plain = |term: fn(Kernel, f64) -> f64, x: f64| {
                    let records = window.column(0).iter().zip(window.weights().unwrap());
                    records.map(|(value, weight)| weight * term(kernel, (x - value) * scale)).sum::<f64>()
                        / total
                };
                for step in -30..1000 {
                    let x = 1e6 + f64::from(step) * 0.331;
                    let Evaluation { share, density } = function.at(x);
                    assert!((share - plain(cumulative, x)).abs() < 1e-14, "{kernel} at {x}");
                    assert!((density / scale - plain(height, x)).abs() < 1e-14, "{kernel} at {x}");
                }
                assert_eq!([f64::NEG_INFINITY, f64::INFINITY].map(|x| function.at(x).share), [0.0, 1.0]);
            }
        }
    }
}
