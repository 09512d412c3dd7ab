//! Online k-means. A record draws its nearest centre toward it, by its share of that centre's mass.
//!
//! That alone would strand centres where records no longer come. So a refit settles them on the
//! window, with Lloyd's steps, and moves the least useful to where they are most needed.

use serde::{Deserialize, Serialize};

use crate::kernel::TIE;
use crate::regression::{RegressionData, sample};

/// The most records that the centres settle on.
const SAMPLE_RECORDS: usize = 4096;
/// Splitting a cluster is taken to save this share of its scatter.
const SPLIT_SAVING_RATIO: f64 = 0.4;

#[derive(Serialize, Deserialize)]
pub(super) struct Clusters {
    clusters: Vec<Cluster>,
    /// What distances along each predictor are measured in.
    units: Vec<f64>,
    /// The squared distance of the farthest record from its centre when they last settled.
    radius: f64,
    /// The records that have since come well beyond that.
    pub(super) outsiders: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Cluster {
    centre: Vec<f64>,
    mass: f64,
}

impl Cluster {
    /// Adds a `mass` at `point`, which draws the centre toward it.
    #[inline]
    fn absorb(&mut self, point: &[f64], mass: f64) {
        self.mass += mass;
        for (centre, x) in self.centre.iter_mut().zip(point) {
            *centre += mass / self.mass * (x - *centre);
        }
    }
}

/// A cluster's records, about its centre.
#[derive(Clone, Default)]
struct Scatter {
    mass: f64,
    offsets: Vec<f64>,
    squares: f64,
    /// The index of the farthest record, and its squared distance.
    farthest: usize,
    radius: f64,
}

impl Clusters {
    pub(super) fn new(dimensions: usize) -> Self {
        Self { clusters: Vec::new(), units: vec![1.0; dimensions], radius: 0.0, outsiders: 0 }
    }

    pub(super) fn dimensions(&self) -> usize {
        self.units.len()
    }

    /// A column for each predictor.
    pub(super) fn centres(&self) -> Vec<Vec<f64>> {
        let column = |axis: usize| self.clusters.iter().map(|cluster| cluster.centre[axis]).collect();
        (0..self.units.len()).map(column).collect()
    }

    #[inline]
    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).zip(&self.units).map(|((a, b), unit)| ((a - b) / unit).powi(2)).sum()
    }

    /// The index and squared distance of the nearest centre. Of those that tie, it is the first.
    #[inline]
    fn nearest(&self, point: &[f64]) -> (usize, f64) {
        let mut nearest = (0, f64::INFINITY);
        for (index, cluster) in self.clusters.iter().enumerate() {
            let distance = self.distance(&cluster.centre, point);
            if distance < nearest.1 * (1.0 - TIE) {
                nearest = (index, distance);
            }
        }
        nearest
    }

    #[inline]
    pub(super) fn learn(&mut self, point: &[f64], weight: f64) {
        if weight <= 0.0 || self.clusters.is_empty() {
            return;
        }
        let (index, distance) = self.nearest(point);
        self.outsiders += usize::from(distance > 1.3 * self.radius);
        self.clusters[index].absorb(point, weight);
    }

    /// Adds `shift` to the centres' first coordinate, and then leaves up to `count` of them, each
    /// the mean of some records. There are none if no record has weight.
    pub(super) fn settle(&mut self, frame: RegressionData<'_>, shift: f64, units: &[f64], count: usize) {
        let mut points = Vec::new();
        let mut weights = Vec::new();
        let mut point = Vec::new();
        let counted = Vec::from_iter((0..frame.len()).filter(|&record| frame.weight(record) > 0.0));
        for record in sample(counted.len(), SAMPLE_RECORDS).map(|index| counted[index]) {
            frame.gather(record, &mut point);
            points.extend_from_slice(&point);
            weights
                .push(frame.weight(record) * counted.len() as f64 / counted.len().min(SAMPLE_RECORDS) as f64);
        }
        units.clone_into(&mut self.units);
        self.outsiders = 0;
        for cluster in &mut self.clusters {
            cluster.centre[0] += shift;
        }
        self.clusters.truncate(if counted.is_empty() { 0 } else { count });
        if counted.is_empty() {
            return;
        }
        if self.clusters.is_empty() {
            self.clusters.push(Cluster { centre: point, mass: 0.0 });
        }
        for _ in 0..=count {
            self.step(&points, &weights);
            let scatters = self.step(&points, &weights).into_iter();
            let widest = scatters
                .reduce(|best, next| if next.squares > best.squares * (1.0 + TIE) { next } else { best });
            let Some(widest) = widest.filter(|widest| widest.radius > TIE * TIE) else { break };
            if self.clusters.len() == count && !self.merge(SPLIT_SAVING_RATIO * widest.squares) {
                break;
            }
            let centre = points[widest.farthest * units.len()..][..units.len()].to_vec();
            self.clusters.push(Cluster { centre, mass: 0.0 });
        }
        self.radius =
            self.step(&points, &weights).iter().map(|scatter| scatter.radius).fold(TIE * TIE, f64::max);
    }

    /// Moves each centre to the mean of its records, and drops those that have none.
    fn step(&mut self, points: &[f64], weights: &[f64]) -> Vec<Scatter> {
        let empty = Scatter { offsets: vec![0.0; self.units.len()], ..Scatter::default() };
        let mut scatters = vec![empty; self.clusters.len()];
        for (record, (point, weight)) in points.chunks_exact(self.units.len()).zip(weights).enumerate() {
            let (index, distance) = self.nearest(point);
            let scatter = &mut scatters[index];
            let centre = &self.clusters[index].centre;
            scatter.mass += weight;
            scatter.squares += weight * distance;
            for (axis, offset) in scatter.offsets.iter_mut().enumerate() {
                *offset += weight * (point[axis] - centre[axis]);
            }
            if distance > scatter.radius * (1.0 + TIE) {
                scatter.farthest = record;
                scatter.radius = distance;
            }
        }
        for (Cluster { centre, mass }, scatter) in self.clusters.iter_mut().zip(&scatters) {
            *mass = scatter.mass;
            for (centre, offset) in centre.iter_mut().zip(&scatter.offsets) {
                *centre += offset / scatter.mass;
            }
        }
        self.clusters.retain(|cluster| cluster.mass > 0.0);
        scatters
    }

    /// Joins the two clusters that add the least scatter by it, if that is below `budget`.
    fn merge(&mut self, mut budget: f64) -> bool {
        let mut cheapest = None;
        for (later, b) in self.clusters.iter().enumerate() {
            for (earlier, a) in self.clusters[..later].iter().enumerate() {
                let cost = a.mass / (a.mass + b.mass) * b.mass * self.distance(&a.centre, &b.centre);
                if cost < budget * (1.0 - TIE) {
                    budget = cost;
                    cheapest = Some((earlier, later));
                }
            }
        }
        let Some((earlier, later)) = cheapest else { return false };
        let gone = self.clusters.remove(later);
        self.clusters[earlier].absorb(&gone.centre, gone.mass);
        true
    }
}
