//! The smooth overlap of atomic positions (SOAP).
//!
//! Around an atom, the neighbours `j` of each element make a density
//! `ρ(r) = Σⱼ f(|rⱼ|) exp(-|r - rⱼ|² / 2σ²)`, where `f(r) = 1 - 3u² + 2u³` for `u = r / cutoff`
//! falls smoothly to 0. The atom counts as its own neighbour. The density's coefficients are
//!
//! `c_nlm = 4π Σⱼ f(|rⱼ|) Y_lm(r̂ⱼ) ∫ r² g_n(r) exp(-(r² + rⱼ²) / 2σ²) i_l(r |rⱼ| / σ²) dr`,
//!
//! and the power spectrum `p_nn'l = Σₘ c_nlm c_n'lm / √(2l + 1)` does not change under rotation.

use std::f64::consts::SQRT_2;

use crate::harmonics::{gauss_legendre, reduced_bessel, solid_harmonics};

/// Enough for a cutoff of [`MOST_WIDTHS`].
const NODES: usize = 64;
/// The longest cutoff, in units of σ.
pub const MOST_WIDTHS: f64 = 20.0;

#[derive(Clone, Copy, Debug)]
pub struct Atom {
    /// Its index in the list of elements.
    pub element: usize,
    pub position: [f64; 3],
}

/// Radial functions and spherical harmonics. Inside it, lengths are in units of σ.
pub struct Basis {
    elements: usize,
    degree: usize,
    sigma: f64,
    cutoff: f64,
    radii: Vec<f64>,
    /// For each `n`, `r² g_n(r) dr` at those radii.
    radial: Vec<Vec<f64>>,
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn normalise(vector: &mut [f64]) {
    let length = dot(vector, vector).sqrt();
    vector.iter_mut().for_each(|entry| *entry /= length);
}

impl Basis {
    /// The `g_n` are orthonormal, and span `(cutoff - r)^(n + 2)` for `n` from 1 to `functions`.
    pub fn new(elements: usize, functions: usize, degree: usize, cutoff: f64, sigma: f64) -> Self {
        let cutoff = cutoff / sigma;
        let (radii, roots): (Vec<f64>, Vec<f64>) = gauss_legendre(NODES)
            .map(|(node, weight)| (0.5 * cutoff * (node + 1.0), weight))
            .map(|(radius, weight)| (radius, radius * weight.sqrt()))
            .unzip();
        // Gram-Schmidt on g_n √(r² dr). Taking r times the last function keeps it well conditioned.
        let mut radial: Vec<Vec<f64>> = Vec::new();
        for _ in 0..functions {
            let mut next = match radial.last() {
                None => Vec::from_iter(radii.iter().zip(&roots).map(|(r, root)| (cutoff - r).powi(3) * root)),
                Some(last) => Vec::from_iter(radii.iter().zip(last).map(|(r, value)| r * value)),
            };
            for earlier in &radial {
                let overlap = dot(&next, earlier);
                next.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= overlap * earlier);
            }
            normalise(&mut next);
            radial.push(next);
        }
        for function in &mut radial {
            function.iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
        }
        Self { elements, degree, sigma, cutoff, radii, radial }
    }

    /// The power spectrum around `centre`, of length 1. The dot product of two is the SOAP kernel.
    pub fn describe(&self, centre: [f64; 3], atoms: &[Atom]) -> Vec<f64> {
        let harmonics = (self.degree + 1).pow(2);
        let mut coefficients = vec![vec![0.0; harmonics]; self.elements * self.radial.len()];
        for atom in atoms {
            let offset = [0, 1, 2].map(|axis| (atom.position[axis] - centre[axis]) / self.sigma);
            let channels = &mut coefficients[atom.element * self.radial.len()..][..self.radial.len()];
            self.add_neighbour(offset, channels);
        }
        let mut spectrum = Vec::new();
        for (index, first) in coefficients.iter().enumerate() {
            for (apart, second) in coefficients[index..].iter().enumerate() {
                // A pair of different channels stands for its mirror image too.
                let both = if apart == 0 { 1.0 } else { SQRT_2 };
                spectrum.extend((0..=self.degree).map(|l| {
                    let orders = l * l..(l + 1).pow(2);
                    both * dot(&first[orders.clone()], &second[orders]) / ((2 * l + 1) as f64).sqrt()
                }));
            }
        }
        normalise(&mut spectrum);
        spectrum
    }

    /// Adds one Gaussian's coefficients, but for a factor that all share.
    fn add_neighbour(&self, offset: [f64; 3], channels: &mut [Vec<f64>]) {
        let distance = dot(&offset, &offset).sqrt();
        let u = distance / self.cutoff;
        if u >= 1.0 {
            return;
        }
        let (fade, angular) = ((1.0 - u).powi(2) * (1.0 + 2.0 * u), solid_harmonics(offset, self.degree));
        // The solid harmonics hold the factor |rⱼ|^l of i_l, so the centre is no special case.
        let mut profiles = vec![[0.0; NODES]; self.degree + 1];
        let mut bessel = vec![0.0; self.degree + 2];
        for (node, &r) in self.radii.iter().enumerate() {
            reduced_bessel(r * distance, &mut bessel);
            let mut factor = fade * (-0.5 * (r * r + distance * distance)).exp();
            for (profile, bessel) in profiles.iter_mut().zip(&bessel) {
                profile[node] = factor * bessel;
                factor *= r;
            }
        }
        for (channel, function) in channels.iter_mut().zip(&self.radial) {
            for (l, profile) in profiles.iter().enumerate() {
                let integral = dot(function, profile);
                (l * l..(l + 1).pow(2)).for_each(|order| channel[order] += integral * angular[order]);
            }
        }
    }
}
