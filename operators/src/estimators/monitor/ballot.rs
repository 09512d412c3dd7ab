//! Weighs the scores that the views give one record.

use super::episode::{CALM_SCORE, Episodes};
use super::finding::{Finding, View};
use super::history::{History, LIKE_RATIO, Symptom};
use super::memory::Kept;
use super::precedent::MAX_SCORE;
use super::reference::LEVEL_READINGS;
use super::{Direction, Monitor};

/// What is known of a key when its record is judged.
#[derive(Clone, Copy)]
pub(super) struct Standing<'a> {
    pub(super) episodes: &'a Episodes,
    pub(super) history: &'a History,
    /// Whether the reference is a complete baseline.
    pub(super) is_frozen: bool,
    /// Whether the key is still judged as an earlier version judged it.
    pub(super) is_upgrading: bool,
    /// The readings that a reference needs to be judged against.
    pub(super) warm_up_readings: usize,
    /// What the key's many columns together must reach to open an alert.
    pub(super) bar: f64,
}

impl Standing<'_> {
    /// The leading rows that count in a reference of `len`. What has only just happened is no
    /// precedent, or a fault would hide itself at once.
    pub(super) fn counted_rows(self, len: usize) -> usize {
        if self.is_frozen { len } else { len - LEVEL_READINGS.min(len / 4) }
    }
}

/// One view's score.
#[derive(Clone, Copy)]
pub(super) struct Vote<'a> {
    /// The simplest view that its finding can name.
    pub(super) rank: View,
    pub(super) score: f64,
    /// What the view's habit in this column divides it by.
    pub(super) bar: f64,
    /// How far the key's recent alerts damp it, from 0 to 1.
    pub(super) fatigue_weight: f64,
    /// The column's schedule, if the reading keeps to it.
    pub(super) kept: Option<Kept<'a>>,
}

/// What became of a vote: its score, which is 0 if its finding does not matter, and the same after all damping.
#[derive(Clone, Copy)]
pub(super) struct Counted {
    pub(super) raw: f64,
    pub(super) damped: f64,
}

impl Counted {
    /// The score to write. It reaches the threshold when the damped one does, and a low one stays about as it was, so
    /// that ordinary records can be compared over time and across keys.
    fn written(self) -> f64 {
        if self.damped >= Monitor::THRESHOLD {
            self.damped
        } else {
            self.raw / (1.0 + self.raw - self.damped)
        }
    }
}

/// A record's highest score so far, and the simplest finding that reached the threshold.
pub(super) struct Ballot<'a> {
    pub(super) monitor: &'a Monitor,
    pub(super) standing: Standing<'a>,
    /// The highest damped score, which moves the alert.
    pub(super) damped: f64,
    /// The highest written score of the other views, and that of the shapes. There are none until a column is warm.
    written: Option<[f64; 2]>,
    /// The highest score over its own view's bar.
    pub(super) undamped: f64,
    pub(super) finding: Option<Finding>,
    /// The rank of that finding's vote.
    rank: Option<View>,
    symptoms: &'a mut Vec<Symptom>,
}

impl<'a> Ballot<'a> {
    /// A ballot that leaves the record's `symptoms` in this list.
    pub(super) fn new(monitor: &'a Monitor, standing: Standing<'a>, symptoms: &'a mut Vec<Symptom>) -> Self {
        symptoms.clear();
        Self {
            monitor,
            standing,
            damped: 0.0,
            written: None,
            undamped: 0.0,
            finding: None,
            rank: None,
            symptoms,
        }
    }

    /// The record's score. A shape is evidence of its own, so it adds to the others, yet never takes them past the threshold.
    pub(super) fn score(&self) -> Option<f64> {
        let [others, shape] = self.written?;
        let sum = others * others + shape * shape;
        Some(if shape == 0.0 {
            others
        } else if self.damped >= Monitor::THRESHOLD {
            sum.sqrt().min(MAX_SCORE)
        } else {
            (sum - (others * shape).powi(2)).sqrt()
        })
    }

    pub(super) fn damping(&self, fatigue_weight: f64) -> f64 {
        self.standing.episodes.damping(fatigue_weight, self.standing.bar)
    }

    /// Counts a `vote`. `find` is costly, so it is only called when it can change something.
    #[inline]
    pub(super) fn count(&mut self, vote: Vote<'_>, find: impl FnOnce() -> Option<Finding>) -> Counted {
        let Monitor { direction, min_deviations, .. } = self.monitor;
        let Standing { episodes, history, .. } = self.standing;
        let mut counted =
            Counted { raw: vote.score, damped: vote.score / vote.bar / self.damping(vote.fatigue_weight) };
        let is_unusual = counted.damped >= Monitor::THRESHOLD;
        let gives_reason = is_unusual && self.rank.is_none_or(|rank| vote.rank < rank);
        let is_symptom = if episodes.is_open() {
            history.notes_symptoms() && counted.damped * LIKE_RATIO >= Monitor::THRESHOLD
        } else {
            is_unusual
        };
        let may_not_matter = counted.damped >= CALM_SCORE
            && (*direction != Direction::Both
                || min_deviations.iter().any(|&least| least > 0.0)
                || vote.kept.is_some()
                || history.has_harmless());
        if gives_reason || is_symptom || may_not_matter {
            let finding = find().filter(|finding| {
                finding.matters(*direction, min_deviations[finding.column])
                    && !vote.kept.is_some_and(|kept| kept.schedule.excuses(finding, kept.is_daily))
                    && !history.is_harmless(&Symptom::new(finding, vote.score))
            });
            self.symptoms.extend(finding.as_ref().map(|finding| Symptom::new(finding, vote.score)));
            if finding.is_none() && counted.damped >= CALM_SCORE {
                counted = Counted { raw: 0.0, damped: 0.0 };
            } else if gives_reason {
                self.finding = finding;
                self.rank = Some(vote.rank);
            }
        }
        self.undamped = self.undamped.max(counted.raw / vote.bar);
        self.damped = self.damped.max(counted.damped);
        let written = if self.standing.is_upgrading { counted.damped } else { counted.written() };
        let highest = &mut self.written.get_or_insert_default()[usize::from(vote.rank == View::Shape)];
        *highest = highest.max(written);
        counted
    }
}
