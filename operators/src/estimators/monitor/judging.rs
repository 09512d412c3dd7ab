//! What the newest record does to its key's alert.

use super::assessment::{assess_column, assess_joint};
use super::ballot::{Ballot, Standing};
use super::finding::{Finding, Precedent, View};
use super::habit::BLOCK_RECORDS;
use super::liveness::Liveness;
use super::reference::{Feature, Features};
use super::state::{Evidence, State};
use super::views::Comparison;
use super::{Monitor, Scratch};
use crate::{Clock, Sample};

impl State {
    /// Judges the newest record, moves the key's episode on, and leaves each column's features in `scratch`.
    pub(super) fn judge(&mut self, monitor: &Monitor, sample: Sample<'_>, scratch: &mut Scratch) {
        let standing = Standing {
            episodes: &self.episodes,
            history: &self.history,
            is_frozen: self.is_frozen(monitor),
            is_upgrading: self.upgrade_wait > 0,
            warm_up_readings: self.warm_up_readings(monitor),
            bar: self.habit.bar(1.0),
        };
        let may_strike = monitor.baseline.is_none() && !standing.is_upgrading;
        let mut symptoms = std::mem::take(&mut scratch.symptoms);
        let mut ballot = Ballot::new(monitor, standing, &mut symptoms);
        let mut is_ordinary = true;
        let mut restlessness = 0.0f64;
        scratch.features.clear();
        for (column, (channel, memory)) in self.channels.iter_mut().zip(&mut self.memories).enumerate() {
            let opinion = assess_column(&mut ballot, column, (channel, memory), sample, &mut scratch.buffer);
            scratch.features.push(opinion.features);
            restlessness = restlessness.max(opinion.restlessness);
            is_ordinary &= opinion.is_ordinary;
            if may_strike && opinion.score >= Monitor::THRESHOLD {
                let times = channel.reference.times();
                memory.excursions.begin(times.len(), |row| times.get(row), standing, opinion.restlessness);
            }
        }
        // A value that is rare by itself is rare in any company, and is left to its own views.
        if let Some(joint) = self.joint.as_ref().filter(|_| is_ordinary) {
            let score = assess_joint(&mut ballot, joint, (&self.channels, &self.memories), sample, scratch);
            if may_strike && score >= Monitor::THRESHOLD {
                let times = joint.times();
                self.joint_excursions.begin(times.len(), |row| times[row], standing, restlessness);
            }
        }
        let mut score = ballot.score();
        let Ballot { mut finding, mut damped, undamped, .. } = ballot;
        if let Some(finding) = &mut finding {
            let present = scratch.features[finding.column];
            finding.precedent = self.precedent(monitor, finding, (sample.time, present), standing);
        }

        if monitor.baseline.is_none() {
            self.follow_habits(undamped);
        }

        let is_dead = self.check_liveness(monitor, sample);
        if let Some(broken) = broken_rule(monitor, sample) {
            finding = Some(broken);
            score = at_least_threshold(score);
            damped = damped.max(Monitor::THRESHOLD);
        }
        if let Some(finding) = finding {
            self.episodes.reason.clear();
            finding.describe(&monitor.names, &mut self.episodes.reason);
            self.evidence = Some(Evidence::of(&finding));
        }
        self.episodes.advance(damped, is_dead);
        self.score = if is_dead { at_least_threshold(score) } else { score };
        self.history.follow(&self.episodes, sample.time, self.score.unwrap_or(0.0), &symptoms);
        if finding.is_some_and(|finding| finding.view == View::Limit) && self.history.note_limit() {
            self.episodes.escalate();
        }
        scratch.symptoms = symptoms;
    }

    /// Notes the highest `score` of all the columns, and closes the habits' blocks when they are full.
    fn follow_habits(&mut self, score: f64) {
        if self.channels.len() > 1 {
            self.habit.note(score);
        }
        if (self.learned + 1).is_multiple_of(BLOCK_RECORDS) {
            for habit in
                self.memories.iter_mut().flat_map(|memory| &mut memory.habits).chain([&mut self.habit])
            {
                habit.close_block();
            }
        }
    }

    /// When the column of a `finding` last looked as it does at this `time`.
    fn precedent(
        &self,
        monitor: &Monitor,
        finding: &Finding,
        (time, present): (i64, Features),
        standing: Standing<'_>,
    ) -> Precedent {
        if !matches!(
            finding.view,
            View::Value | View::Residual | View::Level | View::Variability | View::Cycle
        ) {
            return finding.precedent;
        }
        let column = finding.column;
        let channel = &self.channels[column];
        let rows = standing.counted_rows(channel.reference.len());
        let comparison = Comparison { channel, column, domain: monitor.domains[column], present, rows };
        let in_reference = comparison.last_like(finding.view).map(|row| channel.reference.times().get(row));
        let in_fault = self.memories[column].excursions.last_like(present[Feature::Value], finding);
        match in_reference.max(in_fault) {
            None => Precedent::NoneInReadings(rows),
            Some(then) if monitor.clock == Clock::Dates => Precedent::Ticks(time.saturating_sub(then)),
            Some(_) if standing.is_frozen => Precedent::Unknown,
            Some(then) => Precedent::Readings(channel.reference.len() - channel.reference.rows_before(then)),
        }
    }

    /// Notes which columns have reported. Tells whether a sensor is dead; the first gives the reason.
    fn check_liveness(&mut self, monitor: &Monitor, sample: Sample<'_>) -> bool {
        self.liveness.resize(monitor.names.len(), Liveness::new(sample.time));
        let mut is_dead = false;
        for (column, (liveness, &value)) in self.liveness.iter_mut().zip(sample.values).enumerate() {
            liveness.learn(sample.time, value);
            if !is_dead
                && liveness.is_dead(monitor, &monitor.names[column], sample.time, &mut self.episodes.reason)
            {
                is_dead = true;
                self.evidence =
                    Some(Evidence { column, numbers: [value, f64::NAN, f64::NAN], is_about_readings: true });
            }
        }
        is_dead
    }
}

/// The finding for the first value of `sample` that lies outside its column's bounds or its limits.
fn broken_rule(monitor: &Monitor, sample: Sample<'_>) -> Option<Finding> {
    for (view, domains) in [(View::Bounds, &monitor.domains), (View::Limit, &monitor.limits)] {
        for (column, (&value, &domain)) in sample.values.iter().zip(domains).enumerate() {
            if !value.is_nan() && domain.admit(value).is_none() {
                return Some(Finding::new(view, column, value, domain.ends(), domain));
            }
        }
    }
    None
}

fn at_least_threshold(score: Option<f64>) -> Option<f64> {
    Some(score.unwrap_or(0.0).max(Monitor::THRESHOLD))
}
