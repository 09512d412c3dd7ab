//! What is kept for a key, and how each change to its window moves it on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::episode::Episodes;
use super::excursion::Excursions;
use super::finding::{Finding, View};
use super::habit::Habit;
use super::history::History;
use super::joint::{self, Joint};
use super::liveness::Liveness;
use super::memory::Memory;
use super::reference::{Feature, Features};
use super::widths::FeatureWidths;
use super::{MIN_READINGS, Monitor, Scratch, quantile};
use crate::{Change, Sample, Window};

/// Readings that end a column's warm-up, unless its window is full sooner.
pub(super) const WARM_UP_READINGS: usize = 128;

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub(super) channels: Vec<Channel>,
    /// The joint view, if there are several columns.
    pub(super) joint: Option<Joint>,
    /// Each column's liveness; empty before the first record.
    pub(super) liveness: Vec<Liveness>,
    pub(super) episodes: Episodes,
    pub(super) history: History,
    /// The newest record's score, if it could be judged.
    pub(super) score: Option<f64>,
    /// Records that the reference has taken.
    pub(super) learned: usize,
    /// Whether [`MIN_READINGS`] readings end warm-up: the window has dropped a record, or the key was warm
    /// before a restart under other settings.
    pub(super) short_warm_up: bool,
    /// The most readings that a column's reference has held.
    pub(super) longest: usize,
    /// What each column remembers beyond its reference.
    pub(super) memories: Vec<Memory>,
    pub(super) joint_excursions: Excursions,
    /// The habit of all the columns together, if there are several.
    pub(super) habit: Habit,
    /// What lies behind the reason.
    pub(super) evidence: Option<Evidence>,
    /// The records for which a key of an earlier version is still judged as it was.
    pub(super) upgrade_wait: usize,
    /// The time of the window's oldest record, if that has just left. A correction may yet take its place.
    #[serde(skip)]
    pub(super) dropped: Option<i64>,
    /// The key's own settings, if `--sensor` gives it any.
    #[serde(skip)]
    pub(super) own: Option<Arc<Monitor>>,
}

/// The cells of `--explain`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Evidence {
    pub(super) column: usize,
    /// What was observed, and the ends of the expected range. One that is unknown is not finite.
    pub(super) numbers: [f64; 3],
    /// Whether those are readings, and not changes or distances.
    pub(super) is_about_readings: bool,
}

impl Evidence {
    pub(super) fn of(finding: &Finding) -> Self {
        let [low, high] = [finding.low, finding.high].map(|end| finding.domain.confine(end));
        let is_about_readings = !matches!(finding.view, View::Variability | View::Shape);
        Self { column: finding.column, numbers: [finding.seen, low, high], is_about_readings }
    }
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
            memories: monitor.names.iter().map(|_| Memory::default()).collect(),
            joint_excursions: Excursions::default(),
            habit: Habit::default(),
            evidence: None,
            upgrade_wait: 0,
            dropped: None,
            own: None,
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
            && self.memories.len() == monitor.names.len()
            && self.joint.as_ref().map(Joint::dimensions) == coordinates
    }

    /// Whether any column has enough readings to be judged.
    pub(super) fn is_warm(&self, monitor: &Monitor) -> bool {
        self.most_readings() >= self.warm_up_readings(monitor) && !self.is_window_too_short(monitor)
    }

    /// How far warm-up has come, in words, unless it has ended.
    pub(super) fn warm_up(&self, monitor: &Monitor) -> Option<String> {
        let needed = monitor.baseline.unwrap_or(self.warm_up_readings(monitor));
        (!self.is_warm(monitor))
            .then(|| format!("warm-up: it has {} of {needed} readings", self.most_readings()))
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
        let Self { liveness, episodes, history, score, evidence, own, .. } = saved;
        Self { liveness, episodes, history, score, evidence, own, ..self }
    }

    /// Drops from a sliding reference the readings that are older than `window`, and fits the rest.
    pub(super) fn shrink_to(&mut self, monitor: &Monitor, window: &Window, scratch: &mut Scratch) {
        let is_admitted = |column: usize, index: usize| {
            monitor.domains[column].admit(window.column(column)[index]).is_some()
        };
        for (column, channel) in self.channels.iter_mut().enumerate() {
            let readings = (0..window.len()).filter(|&index| is_admitted(column, index)).count();
            if readings < channel.reference.len() {
                channel.shrink_to(readings, monitor.context(column, self.upgrade_wait > 0), scratch);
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
                self.short_warm_up |= self.dropped.take().is_some_and(|dropped| dropped != sample.time);
                self.insert(monitor, sample, index + 1 == window.len(), scratch);
                if index + 1 == window.len() {
                    self.history.extend_stretch(window, self.evidence);
                }
            }
            Change::Removed(index, sample) if monitor.baseline.is_none() => {
                if index == 0 {
                    self.dropped.get_or_insert(sample.time);
                }
                self.forget(monitor, sample, window);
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
        if is_newest {
            self.review_excursions(monitor, sample.time, scratch);
            self.upgrade_wait = self.upgrade_wait.saturating_sub(1);
        }
    }

    /// Whether the baseline is complete.
    pub(super) fn is_frozen(&self, monitor: &Monitor) -> bool {
        monitor.baseline.is_some_and(|baseline| self.learned >= baseline)
    }

    /// The readings that a reference needs to be judged against.
    pub(super) fn warm_up_readings(&self, monitor: &Monitor) -> usize {
        if self.short_warm_up || self.is_frozen(monitor) {
            MIN_READINGS
        } else if monitor.baseline.is_some() {
            usize::MAX
        } else {
            WARM_UP_READINGS
        }
    }

    /// Adds a record to the reference, from the features in `scratch`.
    fn remember(&mut self, monitor: &Monitor, time: i64, scratch: &mut Scratch) {
        self.learned += 1;
        let freezes = self.is_frozen(monitor);
        for (column, (channel, &domain)) in self.channels.iter_mut().zip(&monitor.domains).enumerate() {
            let features = scratch.features[column];
            if !features[Feature::Value].is_nan() {
                channel.learn(time, features, monitor.context(column, self.upgrade_wait > 0), scratch);
                self.longest = self.longest.max(channel.reference.len());
                if monitor.baseline.is_none() {
                    if self.learned == WARM_UP_READINGS && self.upgrade_wait == 0 {
                        channel.strike_glitches(monitor.context(column, false), scratch);
                    }
                    let cycle = channel.readings_per_cycle();
                    let values = channel.reference.values();
                    channel.drift.slide(values, cycle, domain, &mut scratch.buffer);
                }
            }
            if freezes {
                channel.freeze(monitor.context(column, self.upgrade_wait > 0), scratch);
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

    pub(super) fn fit_joint(&mut self, monitor: &Monitor, scratch: &mut Scratch) {
        let Some(joint) = &mut self.joint else { return };
        let widths = joint::owners(&monitor.domains).map(|column| &self.channels[column].widths);
        let floors = quantile::gather(&mut scratch.centred, widths.map(FeatureWidths::least_deviation));
        joint.fit(floors, &monitor.domains, &mut scratch.buffer);
    }

    /// Takes a record that has left the window out of the reference.
    fn forget(&mut self, monitor: &Monitor, sample: Sample<'_>, window: &Window) {
        // A reading that other bounds admitted, before the key's tags changed, leaves with the records around it.
        let oldest = window.times().first().map_or(sample.time, |&oldest| oldest.min(sample.time));
        if self.own.is_some() || monitor.sensors.is_some() {
            for channel in &mut self.channels {
                channel.reference.remove_span(i64::MIN, oldest);
            }
            if let Some(joint) = &mut self.joint {
                joint.remove_span(i64::MIN, oldest);
            }
        }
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
