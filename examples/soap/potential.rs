//! Kernel ridge regression of frames' energies, as in a Gaussian approximation potential.
//!
//! A frame's energy is the sum of its atoms', so the kernel between two frames is the sum over
//! their pairs of atoms of one element: `K(A, B) = Σᵢ Σⱼ (pᵢ · pⱼ)^ζ`. The prediction is
//! `N ē + k (K + λI)⁻¹ (E - N ē)`, with `ē` the mean energy of an atom. It costs O(frames³).

use std::collections::VecDeque;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::descriptor::dot;

/// One atom's surroundings.
#[derive(Serialize, Deserialize)]
pub struct Environment {
    pub element: usize,
    pub spectrum: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Frame {
    time: i64,
    energy: f64,
    environments: Vec<Environment>,
    /// Its kernel with itself, with the frame before, and so on back.
    kernels: Vec<f64>,
}

/// The frames that are wholly in the window, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Potential {
    frames: VecDeque<Frame>,
}

/// What the earlier frames made of a new one.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    /// For each atom, `√(2 - 2k)` to the most similar environment of its element, if there is one.
    pub novelties: Vec<Option<f64>>,
    pub energy: Option<f64>,
}

/// `K(A, B)`. Each atom of `a` raises its entry of `likeness` to its greatest kernel with one of `b`.
fn kernel(a: &[Environment], b: &[Environment], zeta: i32, likeness: &mut [Option<f64>]) -> f64 {
    let mut sum = 0.0;
    for (own, best) in a.iter().zip(likeness) {
        for other in b.iter().filter(|other| other.element == own.element) {
            let similarity = dot(&own.spectrum, &other.spectrum).powi(zeta);
            *best = Some(best.map_or(similarity, |best| best.max(similarity)));
            sum += similarity;
        }
    }
    sum
}

impl Potential {
    /// Judges a frame, and then learns it.
    pub fn add(
        &mut self,
        time: i64,
        energy: f64,
        environments: Vec<Environment>,
        zeta: i32,
        ridge: f64,
    ) -> Verdict {
        let mut likeness = vec![None; environments.len()];
        let mut kernels = vec![kernel(&environments, &environments, zeta, &mut likeness.clone())];
        let earlier = self.frames.iter().rev();
        kernels.extend(earlier.map(|frame| kernel(&environments, &frame.environments, zeta, &mut likeness)));
        let distance = |similarity: f64| (2.0 - 2.0 * similarity).max(0.0).sqrt();
        let verdict = Verdict {
            novelties: likeness.into_iter().map(|best| best.map(distance)).collect(),
            energy: self.predict(&kernels[1..], environments.len(), ridge),
        };
        self.frames.push_back(Frame { time, energy, environments, kernels });
        verdict
    }

    /// Drops the frames up to and at this time.
    pub fn forget(&mut self, time: i64) {
        self.frames.retain(|frame| frame.time > time);
    }

    /// For a frame of so many `atoms`, from its `kernels` with the others, newest first.
    fn predict(&self, kernels: &[f64], atoms: usize, ridge: f64) -> Option<f64> {
        let (frames, count) = (&self.frames, self.frames.len());
        let seen: usize = frames.iter().map(|frame| frame.environments.len()).sum();
        let mean = (seen > 0).then(|| frames.iter().map(|frame| frame.energy).sum::<f64>() / seen as f64)?;
        let gram = DMatrix::from_fn(count, count, |a, b| {
            frames[a.max(b)].kernels[a.abs_diff(b)] + if a == b { ridge } else { 0.0 }
        });
        let excess = frames.iter().map(|frame| frame.energy - mean * frame.environments.len() as f64);
        let weights = gram.cholesky()?.solve(&DVector::from_iterator(count, excess));
        let fitted: f64 = weights.iter().zip(kernels.iter().rev()).map(|(weight, k)| weight * k).sum();
        Some(mean * atoms as f64 + fitted)
    }
}
