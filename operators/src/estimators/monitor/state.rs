//! What is kept for a key, and how each change to its window moves it on.

use serde::{Deserialize, Serialize};

use super::assessment::Assessment;
use super::channel::Channel;
use super::episode::Episodes;
use super::finding::Finding;
use super::history::History;
use super::joint::{self, Joint};
use super::liveness::Liveness;
use super::reference::{Feature, Features};
use super::widths::FeatureWidths;
use super::{MIN_READINGS, Monitor, Scratch, quantile};
use crate::{Change, Sample, Window};

/// Readings that end a column's warm-up, unless its window is full sooner.
const WARM_UP_READINGS: usize = 128;

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub(super) channels: Vec<Channel>,
    /// The joint view, if there are several columns.
    joint: Option<Joint>,
    /// Each column's liveness; empty before the first record.
    liveness: Vec<Liveness>,
    pub(super) episodes: Episodes,
    pub(super) history: History,
    /// The newest record's score, if it could be judged.
    pub(super) score: Option<f64>,
    /// Records that the reference has taken.
    pub(super) learned: usize,
    /// Whether [`MIN_READINGS`] readings end warm-up: the window has dropped a record, or the key was warm
    /// before a restart under other settings.
    short_warm_up: bool,
    /// The most readings that a column's reference has held.
    longest: usize,
}

impl State {
    pub(super) fn new(monitor: &Monitor) -> Self {
        Self {
            channels: monitor.names.iter().map(|_| Channel::new()).collect(),
            joint: (monitor.names.len() > 1).then(|| Joint::new(joint::owners(&monitor.domains).count())),
            liveness: Vec::new(),
            episodes: Episodes::default(),
            history: History::default(),
            score: None,
            learned: 0,
            short_warm_up: false,
            longest: 0,
        }
    }

    /// Whether the window is full and has never held enough, so that warm-up cannot end.
    pub(super) fn is_window_too_short(&self, monitor: &Monitor) -> bool {
        monitor.baseline.is_none() && self.short_warm_up && self.longest <= MIN_READINGS
    }

    /// Whether the state has the columns and the joint coordinates that `monitor` gives a key.
    pub(super) fn has_shape(&self, monitor: &Monitor) -> bool {
        let coordinates = (monitor.names.len() > 1).then(|| joint::owners(&monitor.domains).count());
        self.channels.len() == monitor.names.len()
            && self.joint.as_ref().map(Joint::dimensions) == coordinates
    }

    /// Whether any column has enough readings to be judged.
    pub(super) fn is_warm(&self, monitor: &Monitor) -> bool {
        self.most_readings() >= self.warm_up_readings(monitor) && !self.is_window_too_short(monitor)
    }

    /// Whether the newest record was scored, with enough readings for that to have been a comparison.
    pub(super) fn was_judging(&self) -> bool {
        self.score.is_some() && self.most_readings() >= MIN_READINGS
    }

    fn most_readings(&self) -> usize {
        self.channels.iter().map(|channel| channel.reference.len()).max().unwrap_or(0)
    }

    /// Lets a key that was warm under other settings be judged from [`MIN_READINGS`] readings on.
    pub(super) fn set_warm(&mut self, was_warm: bool) {
        self.short_warm_up = was_warm;
    }

    /// This state's reference, with all that `saved` has reported or is counting toward an alert.
    pub(super) fn with_alerts_of(self, saved: Self) -> Self {
        let Self { liveness, episodes, history, score, .. } = saved;
        Self { liveness, episodes, history, score, ..self }
    }

    /// Drops from a sliding reference the readings that are older than `window`, and fits the rest.
    pub(super) fn shrink_to(&mut self, monitor: &Monitor, window: &Window, scratch: &mut Scratch) {
        let is_admitted = |column: usize, index: usize| {
            monitor.domains[column].admit(window.column(column)[index]).is_some()
        };
        for (column, channel) in self.channels.iter_mut().enumerate() {
            let readings = (0..window.len()).filter(|&index| is_admitted(column, index)).count();
            if readings < channel.reference.len() {
                channel.shrink_to(readings, monitor.domains[column], monitor.is_dated(), scratch);
                self.longest = 0;
            }
        }
        self.longest = self.longest.max(self.most_readings());

        let is_complete = |index: usize| (0..self.channels.len()).all(|column| is_admitted(column, index));
        let complete = (0..window.len()).filter(|&index| is_complete(index)).count();
        if let Some(joint) = &mut self.joint
            && complete < joint.len()
        {
            joint.keep_newest(complete);
            self.fit_joint(monitor, scratch);
        }
    }

    pub(super) fn learn(
        &mut self,
        monitor: &Monitor,
        window: &Window,
        change: Change<'_>,
        scratch: &mut Scratch,
    ) {
        match change {
            Change::Inserted(index, sample) => {
                self.insert(monitor, sample, index + 1 == window.len(), scratch);
            }
            Change::Removed(index, sample) if monitor.baseline.is_none() => {
                self.short_warm_up |= index == 0;
                self.forget(monitor, sample);
            }
            // A baseline keeps the records that leave the window.
            Change::Removed(..) => {}
        }
    }

    /// Judges a record if it is the newest, and adds it to the reference unless that is frozen.
    fn insert(&mut self, monitor: &Monitor, sample: Sample<'_>, is_newest: bool, scratch: &mut Scratch) {
        if self.joint.is_none() || !joint::locate(sample.values, &monitor.domains, &mut scratch.point) {
            scratch.point.clear();
        }
        if is_newest {
            self.judge(monitor, sample, scratch);
        } else {
            // A late record is a precedent for its values alone.
            scratch.features.clear();
            for (domain, &value) in monitor.domains.iter().zip(sample.values) {
                let mut features = Features::MISSING;
                features.set(Feature::Value, domain.admit(value).unwrap_or(f64::NAN));
                scratch.features.push(features);
            }
        }
        if !self.is_frozen(monitor) {
            self.remember(monitor, sample.time, scratch);
        }
    }

    /// Whether the baseline is complete.
    pub(super) fn is_frozen(&self, monitor: &Monitor) -> bool {
        monitor.baseline.is_some_and(|baseline| self.learned >= baseline)
    }

    /// The readings that a reference needs to be judged against.
    fn warm_up_readings(&self, monitor: &Monitor) -> usize {
        if self.short_warm_up || self.is_frozen(monitor) {
            MIN_READINGS
        } else if monitor.baseline.is_some() {
            usize::MAX
        } else {
            WARM_UP_READINGS
        }
    }

    /// Judges the newest record, and moves the key's episode on.
    fn judge(&mut self, monitor: &Monitor, sample: Sample<'_>, scratch: &mut Scratch) {
        let mut assessment =
            Assessment::new(monitor, &self.episodes, self.is_frozen(monitor), self.warm_up_readings(monitor));
        assessment.compare(&mut self.channels, self.joint.as_ref(), sample, scratch);
        let Assessment { mut score, mut finding, .. } = assessment;

        let dead = self.check_liveness(monitor, sample);
        if let Some(out_of_bounds) = out_of_bounds(monitor, sample) {
            finding = Some(out_of_bounds);
            score = at_least_threshold(score);
        }
        if let Some(finding) = finding {
            self.episodes.reason.clear();
            finding.describe(&monitor.names, &mut self.episodes.reason);
        }
        self.episodes.advance(score.unwrap_or(0.0), dead);
        self.history.follow(&self.episodes, sample.time);
        self.score = if dead { at_least_threshold(score) } else { score };
    }

    /// Notes which columns have reported. Tells whether a sensor is dead; the first gives the reason.
    fn check_liveness(&mut self, monitor: &Monitor, sample: Sample<'_>) -> bool {
        self.liveness.resize(monitor.names.len(), Liveness::new(sample.time));
        let mut dead = false;
        for ((liveness, name), &value) in self.liveness.iter_mut().zip(&monitor.names).zip(sample.values) {
            liveness.learn(sample.time, value);
            if !dead {
                dead = liveness.is_dead(monitor, name, sample.time, &mut self.episodes.reason);
            }
        }
        dead
    }

    /// Adds a record to the reference, from the features in `scratch`.
    fn remember(&mut self, monitor: &Monitor, time: i64, scratch: &mut Scratch) {
        self.learned += 1;
        let freezes = self.is_frozen(monitor);
        for (column, (channel, &domain)) in self.channels.iter_mut().zip(&monitor.domains).enumerate() {
            let features = scratch.features[column];
            if !features[Feature::Value].is_nan() {
                channel.learn(time, features, domain, monitor.is_dated(), scratch);
                self.longest = self.longest.max(channel.reference.len());
                if monitor.baseline.is_none() {
                    let cycle = channel.readings_per_cycle();
                    let values = channel.reference.column(Feature::Value);
                    channel.drift.slide(values, cycle, domain, &mut scratch.buffer);
                }
            }
            if freezes {
                channel.freeze(domain, monitor.is_dated(), scratch);
            }
        }
        let Some(joint) = &mut self.joint else { return };
        let is_complete = !scratch.point.is_empty();
        if is_complete {
            joint.insert(time, &scratch.point);
        }
        if freezes || (is_complete && joint.is_fit_due()) {
            self.fit_joint(monitor, scratch);
        }
    }

    fn fit_joint(&mut self, monitor: &Monitor, scratch: &mut Scratch) {
        let Some(joint) = &mut self.joint else { return };
        let widths = joint::owners(&monitor.domains).map(|column| &self.channels[column].widths);
        let floors = quantile::gather(&mut scratch.centred, widths.map(FeatureWidths::least_deviation));
        joint.fit(floors, &monitor.domains, &mut scratch.buffer);
    }

    /// Takes a record that has left the window out of the reference.
    fn forget(&mut self, monitor: &Monitor, sample: Sample<'_>) {
        let mut complete = true;
        for ((channel, domain), &value) in self.channels.iter_mut().zip(&monitor.domains).zip(sample.values) {
            match domain.admit(value) {
                Some(_) => channel.reference.remove(sample.time),
                None => complete = false,
            }
        }
        if complete && let Some(joint) = &mut self.joint {
            joint.remove(sample.time);
        }
    }
}

/// The finding for the first value of `sample` that lies outside its column's bounds.
fn out_of_bounds(monitor: &Monitor, sample: Sample<'_>) -> Option<Finding> {
    for (column, (&value, &domain)) in sample.values.iter().zip(&monitor.domains).enumerate() {
        if !value.is_nan() && domain.admit(value).is_none() {
            return Some(Finding::new("bounds", column, value, domain.ends(), domain));
        }
    }
    None
}

fn at_least_threshold(score: Option<f64>) -> Option<f64> {
    Some(score.unwrap_or(0.0).max(Monitor::THRESHOLD))
}
