//! What is kept for a key, and how each change to its window moves it on.

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::episode::Episodes;
use super::finding::Finding;
use super::history::History;
use super::joint::{self, Joint};
use super::pulse::Pulse;
use super::reference::{Feature, Features};
use super::verdict::Verdict;
use super::widths::Widths;
use super::{FEWEST, Monitor, Scratch, quantile};
use crate::{Change, Sample, Window};

/// Readings that end a column's warm-up, unless its window is full sooner.
const WARM: usize = 128;

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub(super) channels: Vec<Channel>,
    pub(super) joint: Option<Joint>,
    pulses: Vec<Pulse>,
    pub(super) episodes: Episodes,
    pub(super) history: History,
    /// The newest record's score, if it could be judged.
    pub(super) score: Option<f64>,
    /// Records that the reference has taken.
    pub(super) learned: usize,
    /// Whether [`FEWEST`] readings end warm-up: the window has dropped a record, or the key was warm
    /// before a restart under other settings.
    full: bool,
    /// The most readings that a column's reference has held.
    longest: usize,
}

impl State {
    pub(super) fn new(monitor: &Monitor) -> Self {
        Self {
            channels: monitor.names.iter().map(|_| Channel::new()).collect(),
            joint: (monitor.names.len() > 1).then(|| Joint::new(joint::owners(&monitor.domains).count())),
            pulses: Vec::new(),
            episodes: Episodes::default(),
            history: History::default(),
            score: None,
            learned: 0,
            full: false,
            longest: 0,
        }
    }

    /// Whether the window is full and has never held enough, so that warm-up cannot end.
    pub(super) fn is_starved(&self, monitor: &Monitor) -> bool {
        monitor.baseline.is_none() && self.full && self.longest <= FEWEST
    }

    /// Whether the state has the columns and the joint coordinates that `monitor` gives a key.
    pub(super) fn has_shape(&self, monitor: &Monitor) -> bool {
        let coordinates = (monitor.names.len() > 1).then(|| joint::owners(&monitor.domains).count());
        self.channels.len() == monitor.names.len()
            && self.joint.as_ref().map(Joint::dimensions) == coordinates
    }

    /// Whether any column has enough readings to be judged.
    pub(super) fn is_warm(&self, monitor: &Monitor) -> bool {
        self.most_readings() >= self.warm_from(monitor) && !self.is_starved(monitor)
    }

    /// Whether the newest record was scored, with enough readings for that to have been a comparison.
    pub(super) fn was_judging(&self) -> bool {
        self.score.is_some() && self.most_readings() >= FEWEST
    }

    fn most_readings(&self) -> usize {
        self.channels.iter().map(|channel| channel.reference.len()).max().unwrap_or(0)
    }

    /// Lets a key that was warm under other settings be judged from [`FEWEST`] readings on.
    pub(super) fn set_warm(&mut self, was_warm: bool) {
        self.full = was_warm;
    }

    /// This state's reference, with all that `saved` has reported or is counting toward an alert.
    pub(super) fn with_alerts_of(self, saved: Self) -> Self {
        let Self { pulses, episodes, history, score, .. } = saved;
        Self { pulses, episodes, history, score, ..self }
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
        let (index, sample) = match change {
            Change::Inserted(index, sample) => (index, sample),
            Change::Removed(index, sample) if monitor.baseline.is_none() => {
                self.full |= index == 0;
                return self.forget(monitor, sample);
            }
            Change::Removed(..) => return,
        };

        if self.joint.is_none() || !joint::locate(sample.values, &monitor.domains, &mut scratch.point) {
            scratch.point.clear();
        }
        if index + 1 == window.len() {
            self.judge(monitor, sample, scratch);
        } else {
            // A late record is a precedent for its values alone.
            scratch.features.clear();
            scratch.features.resize(monitor.names.len(), Features::LACKING);
            for ((features, domain), &value) in
                scratch.features.iter_mut().zip(&monitor.domains).zip(sample.values)
            {
                features.set(Feature::Value, domain.admit(value).unwrap_or(f64::NAN));
            }
        }
        if !self.is_frozen(monitor) {
            self.remember(monitor, sample.time, scratch);
        }
    }

    pub(super) fn is_frozen(&self, monitor: &Monitor) -> bool {
        monitor.baseline.is_some_and(|baseline| self.learned >= baseline)
    }

    /// The readings that a reference needs to be judged against.
    pub(super) fn warm_from(&self, monitor: &Monitor) -> usize {
        if self.full || self.is_frozen(monitor) {
            FEWEST
        } else if monitor.baseline.is_some() {
            usize::MAX
        } else {
            WARM
        }
    }

    /// Judges the newest record, and moves the key's episode on.
    fn judge(&mut self, monitor: &Monitor, sample: Sample<'_>, scratch: &mut Scratch) {
        let Verdict { score, mut finding, .. } = Verdict::reach(monitor, self, sample, scratch);
        let (reason, mut dead) = (&mut self.episodes.reason, false);
        self.pulses.resize(monitor.names.len(), Pulse::new(sample.time));
        for (column, (pulse, &value)) in self.pulses.iter_mut().zip(sample.values).enumerate() {
            pulse.learn(sample.time, value);
            dead = dead || pulse.is_dead(monitor, &monitor.names[column], sample.time, reason);
        }
        let stray = (sample.values.iter().zip(&monitor.domains))
            .position(|(value, domain)| !value.is_nan() && domain.admit(*value).is_none());
        if let Some(column) = stray {
            let domain = monitor.domains[column];
            finding = Some(Finding::new("bounds", column, sample.values[column], domain.ends(), domain));
        }
        if let Some(finding) = finding {
            reason.clear();
            finding.describe(&monitor.names, reason);
        }
        let at_least = |alarming: bool, score: Option<f64>| {
            if alarming { Some(score.unwrap_or(0.0).max(Monitor::THRESHOLD)) } else { score }
        };
        let score = at_least(stray.is_some(), score);
        self.episodes.advance(score.unwrap_or(0.0), dead);
        self.history.follow(&self.episodes, sample.time);
        self.score = at_least(dead, score);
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
                    channel.drift.slide(
                        channel.reference.column(Feature::Value),
                        cycle,
                        domain,
                        &mut scratch.buffer,
                    );
                }
            }
            if freezes {
                channel.freeze(domain, monitor.is_dated(), scratch);
            }
        }
        let Some(joint) = &mut self.joint else { return };
        if (!scratch.point.is_empty() && joint.insert(time, &scratch.point)) || freezes {
            self.fit_joint(monitor, scratch);
        }
    }

    fn fit_joint(&mut self, monitor: &Monitor, scratch: &mut Scratch) {
        let Some(joint) = &mut self.joint else { return };
        let widths = joint::owners(&monitor.domains).map(|column| &self.channels[column].widths);
        let floors = quantile::gather(&mut scratch.centred, widths.map(Widths::least_deviation));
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
        if let Some(joint) = self.joint.as_mut().filter(|_| complete) {
            joint.remove(sample.time);
        }
    }
}
