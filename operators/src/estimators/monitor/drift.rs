//! Slow shifts: the distance between a column's recent distribution and its reference one.
//!
//! The distance is Wasserstein's, the mean gap between the two quantile functions, taken in
//! eight slices. Its scale is the distance of the reference's own segments from the whole,
//! so a column that always wanders is allowed to.

use serde::{Deserialize, Serialize};

use super::finding::{Finding, View};
use super::quantile::gather;
use super::widths::FeatureWidths;
use crate::domain::Domain;

/// The least readings in a segment. Where there is a cycle, a segment is whole cycles.
const MIN_SEGMENT: usize = 128;
/// The distance that opens an alert under the usual budget, in units of the reference's scale.
const ALERT_DISTANCE: f64 = 4.5;
/// A scale from this many segments is doubled.
const FEW_SEGMENTS: f64 = 7.0;
/// From this share of the limit a shift is under way, so a later alert cannot account for it.
const UNDER_WAY_RATIO: f64 = 0.7;
/// The recent distribution is measured this many times in a segment.
const CHECKS_PER_SEGMENT: usize = 4;
/// The slices that a distribution is cut into.
const SLICES: usize = 8;

type Quantiles = [f64; SLICES];

/// One column's recent readings, and the distribution that they are compared with.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Drift {
    /// The latest readings: up to a segment, and those since the last check.
    recent: Vec<f64>,
    /// Readings since the last check.
    since_check: usize,
    /// Readings since the last shift.
    since_shift: usize,
    /// Readings for which another view's alert still accounts for a shift.
    suppressed: usize,
    reference: Option<ReferenceDistribution>,
    /// Readings since the reference distribution was fitted.
    age: usize,
    /// The latest check's distance over its limit.
    ratio: f64,
    /// The latest check's quantiles, less the reference's center.
    latest: Quantiles,
}

/// The reference distribution.
#[derive(Debug, Serialize, Deserialize)]
struct ReferenceDistribution {
    /// The readings in a segment.
    segment: usize,
    /// The value that quantiles are measured from.
    center: f64,
    quantiles: Quantiles,
    /// The root mean square distance of the segments from the whole.
    spread: f64,
    /// The unit of distances: `spread`, with a margin if the segments are few.
    scale: f64,
}

/// The means of equal slices of the sorted values, less `center`. Unlike single quantiles they move
/// smoothly when values are quantised. Half a slice at each end is left out, and spikes with it.
fn quantiles(values: &[f64], center: f64, domain: Domain, buffer: &mut Vec<f64>) -> Quantiles {
    let offsets = gather(buffer, values.iter().map(|value| domain.offset(center, *value)));
    offsets.sort_unstable_by(f64::total_cmp);
    let end = |slice: usize| (2 * slice + 1) * offsets.len() / (2 * SLICES + 2);
    std::array::from_fn(|slice| Domain::LINE.mean(&offsets[end(slice)..end(slice + 1)]))
}

/// Wasserstein's distance between two distributions.
fn distance(a: &Quantiles, b: &Quantiles) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>() / SLICES as f64
}

impl ReferenceDistribution {
    /// Fits `values`, if they are at least three segments long. Segments overlap by half.
    fn fit(values: &[f64], cycle: usize, domain: Domain, buffer: &mut Vec<f64>) -> Option<Self> {
        let segment = MIN_SEGMENT.next_multiple_of(cycle);
        let count = (2 * values.len() / segment).checked_sub(1).filter(|&count| count >= 5)?;
        let center = if domain.turn().is_some() { domain.mean(values) } else { values[0] };
        let whole = quantiles(values, center, domain, buffer);
        let parts = (0..count)
            .map(|part| quantiles(&values[part * segment / 2..][..segment], center, domain, buffer));

        let squares = parts.map(|part| distance(&part, &whole).powi(2)).sum::<f64>() / (count - 1) as f64;
        // A few segments say little of how far another may lie.
        let margin = 1.0 + (FEW_SEGMENTS / count as f64).powi(2);
        Some(Self {
            segment,
            center,
            quantiles: whole,
            spread: squares.sqrt(),
            scale: margin * squares.sqrt(),
        })
    }
}

impl Drift {
    /// Fits the reference distribution to a complete baseline.
    pub(super) fn freeze(&mut self, values: &[f64], cycle: usize, domain: Domain, buffer: &mut Vec<f64>) {
        self.reference = ReferenceDistribution::fit(values, cycle, domain, buffer);
    }

    /// Keeps the distribution fitted to the older half of a sliding reference, from the last shift on.
    pub(super) fn slide(&mut self, values: &[f64], cycle: usize, domain: Domain, buffer: &mut Vec<f64>) {
        self.since_shift = (self.since_shift + 1).min(values.len());
        self.age += 1;
        if self.age >= MIN_SEGMENT.max(self.since_shift / 8) {
            let (before, since) = values.split_at(values.len() - self.since_shift);
            self.reference = ReferenceDistribution::fit(&since[..since.len() / 2], cycle, domain, buffer);
            self.age = 0;
            // A column that wandered before the shift still may.
            if let Some(reference) = &mut self.reference
                && let Some(earlier) = ReferenceDistribution::fit(before, cycle, domain, buffer)
            {
                reference.scale = reference.scale.max(earlier.spread);
            }
        }
    }

    /// Takes a reading, and gives the distance over its limit.
    pub(super) fn observe(
        &mut self,
        value: f64,
        widths: &FeatureWidths,
        domain: Domain,
        buffer: &mut Vec<f64>,
    ) -> f64 {
        self.suppressed = self.suppressed.saturating_sub(1);
        let Some(reference) = &self.reference else {
            self.recent.clear();
            self.ratio = 0.0;
            return 0.0;
        };
        self.recent.push(value);
        self.since_check += 1;
        if self.since_check >= reference.segment / CHECKS_PER_SEGMENT
            && self.recent.len() >= reference.segment
        {
            self.recent.drain(..self.recent.len() - reference.segment);
            self.latest = quantiles(&self.recent, reference.center, domain, buffer);
            // A shift that the newest readings no longer show is over.
            let newest = quantiles(
                &self.recent[reference.segment - reference.segment / CHECKS_PER_SEGMENT..],
                reference.center,
                domain,
                buffer,
            );
            let distance =
                distance(&self.latest, &reference.quantiles).min(distance(&newest, &reference.quantiles));
            let scale = reference.scale.max(widths.least_drift(reference.segment, value));
            self.ratio = distance / (ALERT_DISTANCE * scale);
            self.since_check = 0;
        }
        self.ratio
    }

    /// Notes that another view has alerted, which accounts for a shift in the next two segments.
    /// If there is no reference distribution yet, the first is made of later readings.
    pub(super) fn suppress(&mut self) {
        match &self.reference {
            Some(_) if self.suppressed == 0 && self.ratio >= UNDER_WAY_RATIO => {}
            Some(reference) => self.suppressed = 2 * reference.segment,
            None => self.accept_shift(),
        }
    }

    pub(super) fn is_suppressed(&self) -> bool {
        self.suppressed > 0
    }

    /// Starts a new segment, since one that spans an outage is not whole cycles.
    pub(super) fn interrupt(&mut self) {
        self.recent.clear();
    }

    /// Takes the present for the new normal of a sliding reference.
    pub(super) fn accept_shift(&mut self) {
        self.reference = None;
        self.since_shift = 0;
        self.age = 0;
    }

    /// The quantile that has moved most, beside where it should be.
    pub(super) fn finding(&self, column: usize, domain: Domain) -> Option<Finding> {
        let reference = self.reference.as_ref()?;
        let gap = |slice: usize| (self.latest[slice] - reference.quantiles[slice]).abs();
        let slice = (0..SLICES).max_by(|&a, &b| gap(a).total_cmp(&gap(b)))?;
        let seen = domain.confine(reference.center + self.latest[slice]);
        let expected = seen + (reference.quantiles[slice] - self.latest[slice]);
        let slack = (2.0 * reference.scale).min(0.5 * gap(slice));
        let view = View::Drift((100 * (slice + 1) / (SLICES + 1)) as u8);
        let finding = Finding::new(view, column, seen, (expected - slack, expected + slack), domain);
        Some(Finding { over: reference.segment, ..finding })
    }
}
