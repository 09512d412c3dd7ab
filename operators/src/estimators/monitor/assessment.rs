//! Judges a key's newest record by every view, and weighs what they find.

use super::channel::Channel;
use super::episode::{CALM_SCORE, Episodes};
use super::finding::Finding;
use super::joint::Joint;
use super::reference::{Features, LEVEL_READINGS};
use super::views::{Comparison, View};
use super::{Direction, Monitor, Scratch};
use crate::Sample;

// The ranks that follow those of one column's views.
const JOINT_RANK: usize = View::ALL.len();
const DRIFT_RANK: usize = JOINT_RANK + 1;

/// A score for each of one column's views.
type ViewScores = [f64; View::ALL.len()];

/// A record's highest score so far, and the simplest finding that reached the threshold.
pub(super) struct Assessment<'a> {
    monitor: &'a Monitor,
    episodes: &'a Episodes,
    /// Whether the reference is a complete baseline.
    frozen: bool,
    /// The readings that a reference needs to be judged against.
    warm_up_readings: usize,
    /// The highest score, which is `None` until a column is warm.
    pub(super) score: Option<f64>,
    pub(super) finding: Option<Finding>,
    /// The view of that finding, by its place in the order of simplicity.
    rank: usize,
}

impl<'a> Assessment<'a> {
    pub(super) fn new(
        monitor: &'a Monitor,
        episodes: &'a Episodes,
        frozen: bool,
        warm_up_readings: usize,
    ) -> Self {
        Self { monitor, episodes, frozen, warm_up_readings, score: None, finding: None, rank: usize::MAX }
    }

    /// Judges `sample`, and leaves each column's features in `scratch` for the reference to learn.
    pub(super) fn compare(
        &mut self,
        channels: &mut [Channel],
        joint: Option<&Joint>,
        sample: Sample<'_>,
        scratch: &mut Scratch,
    ) {
        let monitor = self.monitor;
        let Scratch { features, buffer, point, .. } = scratch;
        features.clear();
        let mut ordinary = true;
        for (column, (channel, &domain)) in channels.iter_mut().zip(&monitor.domains).enumerate() {
            let Some(value) = domain.admit(sample.values[column]) else {
                features.push(Features::MISSING);
                continue;
            };
            let present = channel.observe(sample.time, value, domain);
            features.push(present);
            let scores = self.compare_views(channel, column, present, buffer);
            ordinary &= scores[View::Value as usize] == 0.0;
            channel.follow(present, scores[View::Residual as usize] >= Monitor::THRESHOLD);
            self.compare_distribution(channel, column, value, &scores, buffer);
        }

        // A value that is rare by itself is rare in any company, and is left to its own views.
        if let Some(joint) = joint
            && ordinary
            && joint.len() >= self.warm_up_readings
            && !point.is_empty()
        {
            let rows = self.counted_rows(joint.len());
            let score = joint.score(point, rows, monitor.sensitivity);
            self.weigh(JOINT_RANK, score, 1.0, || {
                Some(joint.finding(sample.values, point, rows, &monitor.domains))
            });
        }
    }

    /// The leading rows that count in a reference of `len`. What has only just happened is no
    /// precedent, or a fault would hide itself at once.
    fn counted_rows(&self, len: usize) -> usize {
        if self.frozen { len } else { len - LEVEL_READINGS.min(len / 4) }
    }

    /// Weighs one column's views, and returns their undamped scores, which are 0 during warm-up.
    #[inline]
    fn compare_views(
        &mut self,
        channel: &Channel,
        column: usize,
        present: Features,
        buffer: &mut Vec<f64>,
    ) -> ViewScores {
        let mut scores = ViewScores::default();
        if channel.reference.len() < self.warm_up_readings {
            return scores;
        }
        let rows = self.counted_rows(channel.reference.len());
        let comparison = Comparison { channel, column, domain: self.monitor.domains[column], present, rows };
        for view in View::ALL {
            let score = comparison.score(view, self.monitor.sensitivity);
            scores[view as usize] = score;
            // Where the noise is Gaussian, a jump is beyond doubt however many came before.
            let fatigue_weight = if view == View::Residual { channel.widths.burstiness } else { 1.0 };
            self.weigh(view as usize, score, fatigue_weight, || Some(comparison.finding(view, buffer)));
        }
        scores
    }

    /// Weighs one column's drift, unless an alert from the other views' `scores` accounts for it.
    #[inline]
    fn compare_distribution(
        &mut self,
        channel: &mut Channel,
        column: usize,
        value: f64,
        scores: &ViewScores,
        buffer: &mut Vec<f64>,
    ) {
        let domain = self.monitor.domains[column];
        let ratio = channel.drift.observe(value, &channel.widths, domain, buffer);
        let score = self.monitor.sensitivity.scale(ratio);
        if !self.frozen && scores.iter().any(|&score| score >= Monitor::THRESHOLD) {
            channel.drift.suppress();
        }
        let suppressed = channel.drift.is_suppressed();
        if score > 0.0 && !suppressed {
            self.weigh(DRIFT_RANK, score, 1.0, || channel.drift.finding(column, domain));
        }
        // A sliding reference takes a shift that has been reported for its new normal.
        let damping = if suppressed { 1.0 } else { self.episodes.damping(1.0) };
        if !self.frozen && score >= damping * Monitor::THRESHOLD {
            channel.drift.accept_shift();
        }
    }

    /// Counts a view's score. `find` is costly, so it is only called when it can change something.
    fn weigh(
        &mut self,
        rank: usize,
        score: f64,
        fatigue_weight: f64,
        find: impl FnOnce() -> Option<Finding>,
    ) {
        let Monitor { direction, min_deviations, .. } = self.monitor;
        let mut score = score / self.episodes.damping(fatigue_weight);
        let gives_reason = score >= Monitor::THRESHOLD && rank < self.rank;
        let filtered = *direction != Direction::Both || min_deviations.iter().any(|&least| least > 0.0);
        if gives_reason || (filtered && score >= CALM_SCORE) {
            let finding =
                find().filter(|finding| finding.matters(*direction, min_deviations[finding.column]));
            if finding.is_none() {
                score = 0.0;
            } else if gives_reason {
                self.finding = finding;
                self.rank = rank;
            }
        }
        self.score = Some(self.score.map_or(score, |highest| highest.max(score)));
    }
}
