//! Has every view of one column, or of all together, cast its vote on a key's newest record.

use super::ballot::{Ballot, Vote};
use super::channel::Channel;
use super::episode::CALM_SCORE;
use super::finding::{Finding, Precedent, View};
use super::habit::Habit;
use super::joint::Joint;
use super::memory::{Kept, Memory};
use super::precedent::MAX_SCORE;
use super::reference::{Features, LEVEL_READINGS};
use super::schedule::Schedule;
use super::shape::Shape;
use super::state::WARM_UP_READINGS;
use super::views::{Comparison, WindowView};
use super::{Monitor, Scratch};
use crate::Sample;
use crate::domain::Domain;

/// The shape's distance that opens an alert under the usual budget, in its usual peaks: for Gaussian noise, and for a
/// restless column, whose peaks are far higher than its usual distances already.
const SHAPE_ALERT_RATIOS: [f64; 2] = [1.4, 0.85];
/// How far above its usual peaks a view of a restless column must score.
const HABIT_MARGIN: f64 = 1.25;

/// The views of one column that have habits: those of its reference, and then its drift.
pub(super) const HABITS: usize = WindowView::ALL.len() + 1;
const DRIFT_HABIT: usize = HABITS - 1;

/// What the views made of one column's reading.
pub(super) struct Opinion {
    pub(super) features: Features,
    /// The highest damped score, drift aside.
    pub(super) score: f64,
    pub(super) restlessness: f64,
    /// Whether the value itself has ample precedent.
    pub(super) is_ordinary: bool,
}

/// Casts the votes of one column.
struct ColumnVoter<'a, 'b> {
    ballot: &'a mut Ballot<'b>,
    column: usize,
    habits: &'a mut [Habit; HABITS],
    restlessness: f64,
    /// How far recent alerts damp the residual. Where the noise is Gaussian, a jump is beyond doubt however many came before.
    jump_fatigue: f64,
    kept: Option<Kept<'a>>,
}

/// Judges one column's reading.
pub(super) fn assess_column(
    ballot: &mut Ballot<'_>,
    column: usize,
    (channel, memory): (&mut Channel, &mut Memory),
    sample: Sample<'_>,
    buffer: &mut Vec<f64>,
) -> Opinion {
    let (monitor, standing) = (ballot.monitor, ballot.standing);
    let Some(value) = monitor.domains[column].admit(sample.values[column]) else {
        return Opinion { features: Features::MISSING, score: 0.0, restlessness: 0.0, is_ordinary: true };
    };
    let present = channel.observe(sample.time, value, monitor.context(column, standing.is_upgrading));
    let distances = memory.observe(monitor, column, channel, (sample.time, present), buffer);
    let is_warm = channel.reference.len() >= standing.warm_up_readings;
    let restlessness =
        if standing.is_upgrading { channel.widths.burstiness } else { memory.restlessness(channel) };
    let kept = Kept::of(memory.schedule.as_ref(), channel).filter(|_| !standing.is_upgrading);
    let jump_fatigue = channel.widths.burstiness.max(restlessness.powi(2));
    let mut voter =
        ColumnVoter { ballot, column, habits: &mut memory.habits, restlessness, jump_fatigue, kept };

    let (scores, mut score) =
        if is_warm { voter.on_reference(channel, present, buffer) } else { Default::default() };
    channel.follow(present, scores[WindowView::Residual as usize] >= Monitor::THRESHOLD);
    voter.on_drift(channel, value, &scores, buffer);
    if is_warm && !standing.is_upgrading {
        if let Some(schedule) = &memory.schedule {
            score = score.max(voter.on_schedule(
                schedule,
                distances.schedule,
                (value, channel.widths.scales().noise),
            ));
        }
        if let Some(shape) = &memory.shape {
            score = score.max(voter.on_shape(
                shape,
                distances.shape,
                channel.widths.resolution(),
                distances.is_echo,
            ));
        }
    }
    Opinion { features: present, score, restlessness, is_ordinary: scores[WindowView::Value as usize] == 0.0 }
}

/// Judges all the columns together, and gives the damped score.
pub(super) fn assess_joint(
    ballot: &mut Ballot<'_>,
    joint: &Joint,
    (channels, memories): (&[Channel], &[Memory]),
    sample: Sample<'_>,
    scratch: &Scratch,
) -> f64 {
    let (monitor, standing) = (ballot.monitor, ballot.standing);
    if joint.len() < standing.warm_up_readings || scratch.point.is_empty() {
        return 0.0;
    }
    let rows = standing.counted_rows(joint.len());
    let score = joint.score(&scratch.point, rows, monitor.sensitivity);
    let find = || joint.finding(sample.values, &scratch.point, rows, &monitor.domains);
    let kept_in = |column: usize| Kept::of(memories[column].schedule.as_ref(), &channels[column]);
    let mut kept = None;
    if score >= CALM_SCORE
        && !standing.is_upgrading
        && (0..channels.len()).all(|column| kept_in(column).is_some())
    {
        kept = kept_in(find().column);
    }
    ballot
        .count(Vote { rank: View::Joint, score, bar: 1.0, fatigue_weight: 1.0, kept }, || Some(find()))
        .damped
}

impl ColumnVoter<'_, '_> {
    fn bar(&self, habit: usize) -> f64 {
        1.0 + self.restlessness * (self.habits[habit].bar(HABIT_MARGIN) - 1.0)
    }

    /// Casts the vote of the view that has this `habit`, and gives its damped score.
    #[inline]
    fn vote(&mut self, habit: usize, rank: View, score: f64, find: impl FnOnce() -> Option<Finding>) -> f64 {
        let fatigue_weight = if rank == View::Residual { self.jump_fatigue } else { 1.0 };
        let counted = self
            .ballot
            .count(Vote { rank, score, bar: self.bar(habit), fatigue_weight, kept: self.kept }, find);
        self.habits[habit].note(counted.raw);
        counted.damped
    }

    /// Gives the undamped score of each view of the reference, and the highest damped one.
    #[inline]
    fn on_reference(
        &mut self,
        channel: &Channel,
        present: Features,
        buffer: &mut Vec<f64>,
    ) -> ([f64; WindowView::ALL.len()], f64) {
        let (monitor, standing) = (self.ballot.monitor, self.ballot.standing);
        // All but the value would echo a reading from the end of the warm-up, which was never judged itself.
        let echoes_warm_up = standing.warm_up_readings == WARM_UP_READINGS
            && channel.reference.len() < WARM_UP_READINGS + LEVEL_READINGS
            && !standing.is_upgrading;
        let views = if echoes_warm_up { &WindowView::ALL[..1] } else { &WindowView::ALL };
        let rows = standing.counted_rows(channel.reference.len());
        let comparison =
            Comparison { channel, column: self.column, domain: monitor.domains[self.column], present, rows };
        let (mut scores, mut highest) = ([0.0; WindowView::ALL.len()], 0.0f64);
        for &view in views {
            let score = comparison.score(view, monitor.sensitivity);
            scores[view as usize] = score;
            highest = highest
                .max(self.vote(view as usize, view.rank(), score, || Some(comparison.finding(view, buffer))));
        }
        (scores, highest)
    }

    /// Votes on the drift, unless an alert from the other views' `scores` accounts for it.
    #[inline]
    fn on_drift(&mut self, channel: &mut Channel, value: f64, scores: &[f64], buffer: &mut Vec<f64>) {
        let (monitor, column) = (self.ballot.monitor, self.column);
        let is_frozen = self.ballot.standing.is_frozen;
        let domain = monitor.domains[column];
        let score = monitor.sensitivity.scale(channel.drift.observe(value, &channel.widths, domain, buffer));
        if !is_frozen && scores.iter().any(|&score| score >= Monitor::THRESHOLD) {
            channel.drift.suppress();
        }
        let is_suppressed = channel.drift.is_suppressed();
        if score > 0.0 && !is_suppressed {
            self.vote(DRIFT_HABIT, View::Drift(0), score, || channel.drift.finding(column, domain));
        }
        // A sliding reference takes a shift that has been reported for its new normal.
        let damping = if is_suppressed { 1.0 } else { self.bar(DRIFT_HABIT) * self.ballot.damping(1.0) };
        if !is_frozen && score >= damping * Monitor::THRESHOLD {
            channel.drift.accept_shift();
        }
    }

    /// Votes on a `schedule`, from which a `value` in this `noise` has this `distance`. Gives the damped score.
    #[inline]
    fn on_schedule(&mut self, schedule: &Schedule, distance: f64, (value, noise): (f64, f64)) -> f64 {
        let score = self.ballot.monitor.sensitivity.scale(distance);
        let vote = Vote { rank: View::Schedule, score, bar: 1.0, fatigue_weight: 1.0, kept: None };
        self.ballot.count(vote, || Some(schedule.finding(self.column, value, noise))).damped
    }

    /// Votes on a `shape` at this `distance`, which is measured against its own habit already. An echo neither
    /// opens an alert nor holds one open. Gives the damped score.
    #[inline]
    fn on_shape(&mut self, shape: &Shape, distance: f64, resolution: f64, is_echo: bool) -> f64 {
        let [calm, restless] = SHAPE_ALERT_RATIOS;
        let score =
            self.ballot.monitor.sensitivity.scale(distance / (calm + self.restlessness * (restless - calm)));
        let score = if is_echo {
            // This curve starts like the score, and stays calm.
            0.99 * CALM_SCORE * score / (1.0 + score.powi(4)).powf(0.25)
        } else {
            // A distance over many readings varies less than one reading does, so the same excess is rarer.
            (score * score.max(1.0)).min(MAX_SCORE)
        };
        let find = || {
            let mismatch = shape.mismatch(resolution);
            let finding = Finding::new(
                View::Shape,
                self.column,
                mismatch.distance,
                (0.0, mismatch.usual),
                Domain::LINE,
            );
            Some(Finding { over: mismatch.readings, precedent: Precedent::Readings(mismatch.lag), ..finding })
        };
        self.ballot
            .count(Vote { rank: View::Shape, score, bar: 1.0, fatigue_weight: 1.0, kept: self.kept }, find)
            .damped
    }
}
