//! Slow shifts: the distance between a column's recent distribution and its reference one.
//!
//! The distance is Wasserstein's, the mean gap between the two quantile functions, taken in
//! eight slices. Its yardstick is the distance of the reference's own stretches from the whole,
//! so a column that always wanders is allowed to.

use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::quantile::gather;
use super::widths::Widths;
use crate::domain::Domain;

/// The least readings in a stretch. Where there is a cycle, a stretch is whole cycles.
const STRETCH: usize = 128;
/// The distance that opens an alert under the usual budget, in yardsticks.
const LIMIT: f64 = 4.5;
/// A yardstick from this many stretches is doubled.
const FEW: f64 = 7.0;
/// From this share of the limit a shift is under way, so a later alert cannot account for it.
const UNDER_WAY: f64 = 0.7;
/// The recent distribution is measured this many times in a stretch.
const LOOKS: usize = 4;
const SHARES: usize = 8;

type Quantiles = [f64; SHARES];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Drift {
    /// The latest readings: up to a stretch, and those since the last look.
    recent: Vec<f64>,
    /// Readings since the last look, and since the last shift.
    unseen: usize,
    settled: usize,
    /// Readings for which another view's alert still accounts for a shift.
    excused: usize,
    norm: Option<Norm>,
    /// Readings since the norm was fitted.
    age: usize,
    /// The latest look's distance over its limit, and its quantiles less the norm's center.
    ratio: f64,
    latest: Quantiles,
}

/// The reference distribution.
#[derive(Debug, Serialize, Deserialize)]
struct Norm {
    stretch: usize,
    center: f64,
    quantiles: Quantiles,
    /// The root mean square distance of its stretches, and the same with a margin if they are few.
    wander: f64,
    yardstick: f64,
}

/// The means of equal slices of the sorted values, less `center`. Unlike single quantiles they move
/// smoothly when values are quantised. Half a slice at each end is left out, and spikes with it.
fn quantiles(values: &[f64], center: f64, domain: Domain, buffer: &mut Vec<f64>) -> Quantiles {
    let offsets = gather(buffer, values.iter().map(|value| domain.offset(center, *value)));
    offsets.sort_unstable_by(f64::total_cmp);
    let end = |slice: usize| (2 * slice + 1) * offsets.len() / (2 * SHARES + 2);
    std::array::from_fn(|slice| Domain::LINE.mean(&offsets[end(slice)..end(slice + 1)]))
}

fn distance(a: &Quantiles, b: &Quantiles) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>() / SHARES as f64
}

impl Norm {
    /// It needs three stretches. They overlap by half.
    fn fit(values: &[f64], cycle: usize, domain: Domain, buffer: &mut Vec<f64>) -> Option<Self> {
        let stretch = STRETCH.next_multiple_of(cycle);
        let count = (2 * values.len() / stretch).checked_sub(1).filter(|&count| count >= 5)?;
        let center = if domain.turn().is_some() { domain.mean(values) } else { values[0] };
        let whole = quantiles(values, center, domain, buffer);
        let parts = (0..count)
            .map(|part| quantiles(&values[part * stretch / 2..][..stretch], center, domain, buffer));

        let squares = parts.map(|part| distance(&part, &whole).powi(2)).sum::<f64>() / (count - 1) as f64;
        // A few stretches say little of how far another may lie.
        let doubt = 1.0 + (FEW / count as f64).powi(2);
        Some(Self {
            stretch,
            center,
            quantiles: whole,
            wander: squares.sqrt(),
            yardstick: doubt * squares.sqrt(),
        })
    }
}

impl Drift {
    pub(super) fn freeze(&mut self, values: &[f64], cycle: usize, domain: Domain, buffer: &mut Vec<f64>) {
        self.norm = Norm::fit(values, cycle, domain, buffer);
    }

    /// Keeps the norm on the older half of a sliding reference, from the last shift on.
    pub(super) fn slide(&mut self, values: &[f64], cycle: usize, domain: Domain, buffer: &mut Vec<f64>) {
        (self.settled, self.age) = ((self.settled + 1).min(values.len()), self.age + 1);
        if self.age >= STRETCH.max(self.settled / 8) {
            let (before, since) = values.split_at(values.len() - self.settled);
            (self.norm, self.age) = (Norm::fit(&since[..since.len() / 2], cycle, domain, buffer), 0);
            // A column that wandered before the shift still may.
            if let Some(norm) = &mut self.norm
                && let Some(earlier) = Norm::fit(before, cycle, domain, buffer)
            {
                norm.yardstick = norm.yardstick.max(earlier.wander);
            }
        }
    }

    /// Takes a reading, and gives the distance over its limit.
    pub(super) fn observe(
        &mut self,
        value: f64,
        widths: &Widths,
        domain: Domain,
        buffer: &mut Vec<f64>,
    ) -> f64 {
        self.excused = self.excused.saturating_sub(1);
        let Some(norm) = &self.norm else {
            self.recent.clear();
            self.ratio = 0.0;
            return 0.0;
        };
        self.recent.push(value);
        self.unseen += 1;
        if self.unseen >= norm.stretch / LOOKS && self.recent.len() >= norm.stretch {
            self.recent.drain(..self.recent.len() - norm.stretch);
            self.latest = quantiles(&self.recent, norm.center, domain, buffer);
            // A shift that the newest readings no longer show is over.
            let newest =
                quantiles(&self.recent[norm.stretch - norm.stretch / LOOKS..], norm.center, domain, buffer);
            let distance = distance(&self.latest, &norm.quantiles).min(distance(&newest, &norm.quantiles));
            let yardstick = norm.yardstick.max(widths.least_drift(norm.stretch, value));
            (self.ratio, self.unseen) = (distance / (LIMIT * yardstick), 0);
        }
        self.ratio
    }

    /// Notes that another view has alerted, which accounts for a shift in the next two stretches.
    /// If there is no norm yet, the first is made of later readings.
    pub(super) fn excuse(&mut self) {
        match &self.norm {
            Some(_) if self.excused == 0 && self.ratio >= UNDER_WAY => {}
            Some(norm) => self.excused = 2 * norm.stretch,
            None => self.settle(),
        }
    }

    pub(super) fn is_excused(&self) -> bool {
        self.excused > 0
    }

    /// Starts a new stretch, since one that spans an outage is not whole cycles.
    pub(super) fn interrupt(&mut self) {
        self.recent.clear();
    }

    /// Takes the present for the new normal of a sliding reference.
    pub(super) fn settle(&mut self) {
        (self.norm, self.settled, self.age) = (None, 0, 0);
    }

    /// The quantile that has moved most, beside where it should be.
    pub(super) fn finding(&self, column: usize, domain: Domain) -> Option<Finding> {
        let norm = self.norm.as_ref()?;
        let gap = |share: usize| (self.latest[share] - norm.quantiles[share]).abs();
        let share = (0..SHARES).max_by(|&a, &b| gap(a).total_cmp(&gap(b)))?;
        let seen = domain.confine(norm.center + self.latest[share]);
        let expected = seen + (norm.quantiles[share] - self.latest[share]);
        let slack = (2.0 * norm.yardstick).min(0.5 * gap(share));
        Some(Finding::new("drift", column, seen, (expected - slack, expected + slack), domain))
    }
}
