//! The size of each column, in terms of which a mixture's floors and distances are set.

use serde::{Deserialize, Serialize};

use super::{Covariance, MAX_FLOOR_RATIO};
use crate::Window;
use crate::bandwidth::flat_spread;

/// Robust measures are taken from about this many evenly spaced records.
const SAMPLE_RECORDS: usize = 128;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ColumnScales {
    /// Each column's standard deviation.
    pub(super) deviations: Vec<f64>,
    /// The least variance that a component may have in each column.
    pub(super) floors: Vec<f64>,
    /// The one value of each flat column.
    levels: Vec<Option<f64>>,
}

impl ColumnScales {
    /// The floor is a deviation of 1e-4 robust deviations, or that of the rounding if the
    /// column is quantised, so that no component can sit on a single repeated value.
    pub(super) fn measure(&mut self, window: &Window, form: Covariance, sample: &mut Vec<f64>) {
        self.deviations.clear();
        self.floors.clear();
        self.levels.clear();
        for values in (0..window.dimensions()).map(|column| window.column(column)) {
            sample.clear();
            sample.extend(values.iter().step_by(values.len().div_ceil(SAMPLE_RECORDS)));
            sample.sort_unstable_by(f64::total_cmp);
            let median = sample[sample.len() / 2];
            let quartile = sample.len() / 4;
            let n = values.len() as f64;
            let (mut first, mut second) = (0.0, 0.0);
            for value in values {
                let offset = value - median;
                first += offset;
                second += offset * offset;
            }
            let variance = second / n - (first / n).powi(2);
            let flat = variance < 1e-280;
            let deviation = if flat { flat_spread(median) } else { variance.sqrt() };
            let between = (sample[sample.len() - 1 - quartile] - sample[quartile]) / 1.349;
            let robust = if between > 1e-140 { between } else { deviation };
            let step = sample
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .filter(|&gap| gap > 0.0)
                .fold(f64::INFINITY, f64::min);
            self.deviations.push(deviation);
            self.floors.push((step / 12f64.sqrt()).clamp(1e-4 * robust, MAX_FLOOR_RATIO * robust).powi(2));
            self.levels.push(flat.then_some(median));
        }
        if form == Covariance::Spherical {
            let varying = self.floors.iter().zip(&self.levels).filter(|(_, level)| level.is_none());
            let floor = varying.map(|(floor, _)| *floor).reduce(f64::min).unwrap_or(self.floors[0]);
            self.floors.fill(floor);
        }
    }

    /// Whether `point` ends a column's flatness, and with it the sense of its floor.
    pub(super) fn is_outdated_by(&self, point: &[f64]) -> bool {
        self.levels.iter().zip(point).any(|(level, x)| level.is_some_and(|level| (level - x).abs() > 1e-130))
    }

    /// The squared distance between two points, in deviations.
    pub(super) fn distance(&self, a: impl IntoIterator<Item = f64>, b: impl IntoIterator<Item = f64>) -> f64 {
        a.into_iter()
            .zip(b)
            .zip(&self.deviations)
            .map(|((a, b), deviation)| ((a - b) / deviation).powi(2))
            .sum()
    }
}
