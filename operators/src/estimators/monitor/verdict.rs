//! Judges a key's newest record by every view, and weighs what they find.

use super::episode::{CALM, Episodes};
use super::finding::Finding;
use super::reference::{Features, LONG};
use super::views::{Comparison, View};
use super::{Direction, Monitor, Scratch, State};
use crate::Sample;

/// The ranks that follow those of one column's views.
const JOINT: usize = View::ALL.len();
const DRIFT: usize = JOINT + 1;

/// The highest score so far, and the first finding that reached the threshold.
pub(super) struct Verdict<'a> {
    monitor: &'a Monitor,
    episodes: &'a Episodes,
    /// It is `None` until a column is warm.
    pub(super) score: Option<f64>,
    pub(super) finding: Option<Finding>,
    /// The view of that finding, by its place in the order of simplicity.
    rank: usize,
}

impl<'a> Verdict<'a> {
    /// Judges `sample`, and leaves each column's features in `scratch` for the reference to learn.
    pub(super) fn reach(
        monitor: &'a Monitor,
        state: &'a mut State,
        sample: Sample<'_>,
        scratch: &mut Scratch,
    ) -> Self {
        let (frozen, warm) = (state.is_frozen(monitor), state.warm_from(monitor));
        let mut verdict =
            Self { monitor, episodes: &state.episodes, score: None, finding: None, rank: usize::MAX };

        // What has only just happened is no precedent, or a fault would excuse itself at once.
        let counted = |len: usize| if frozen { len } else { len - LONG.min(len / 4) };
        let Scratch { features, buffer, point, .. } = scratch;
        features.clear();
        let mut ordinary = true;
        for (column, (channel, &domain)) in state.channels.iter_mut().zip(&monitor.domains).enumerate() {
            let Some(value) = domain.admit(sample.values[column]) else {
                features.push(Features::LACKING);
                continue;
            };
            let present = channel.observe(sample.time, value, domain);
            features.push(present);
            let mut scores = [0.0; View::ALL.len()];
            if channel.reference.len() >= warm {
                let comparison =
                    Comparison { channel, column, domain, present, rows: counted(channel.reference.len()) };
                for view in View::ALL {
                    scores[view as usize] = comparison.score(view, monitor.sensitivity);
                    // Where the noise is Gaussian, a jump is beyond doubt however many came before.
                    let tires = if view == View::Residual { channel.widths.burstiness } else { 1.0 };
                    verdict.weigh(view as usize, scores[view as usize], tires, || {
                        Some(comparison.finding(view, buffer))
                    });
                }
            }
            ordinary &= scores[View::Value as usize] == 0.0;
            channel.follow(present, scores[View::Residual as usize] >= Monitor::THRESHOLD);

            let drift =
                monitor.sensitivity.scale(channel.drift.observe(value, &channel.widths, domain, buffer));
            if !frozen && scores.iter().any(|&score| score >= Monitor::THRESHOLD) {
                channel.drift.excuse();
            }
            let excused = channel.drift.is_excused();
            if drift > 0.0 && !excused {
                verdict.weigh(DRIFT, drift, 1.0, || channel.drift.finding(column, domain));
            }
            if !frozen
                && drift >= if excused { 1.0 } else { verdict.episodes.damping(1.0) } * Monitor::THRESHOLD
            {
                channel.drift.settle();
            }
        }
        // A value that is rare by itself is rare in any company, and is left to its own views.
        if let Some(joint) =
            state.joint.as_ref().filter(|joint| ordinary && joint.len() >= warm && !point.is_empty())
        {
            let rows = counted(joint.len());
            let score = joint.score(point, rows, monitor.sensitivity);
            verdict.weigh(JOINT, score, 1.0, || {
                Some(joint.finding(sample.values, point, rows, &monitor.domains))
            });
        }
        verdict
    }

    /// Counts a view's score. `find` is costly, so it is only called when it can change something.
    fn weigh(&mut self, rank: usize, score: f64, tires: f64, find: impl FnOnce() -> Option<Finding>) {
        let Monitor { direction, min_deviations, .. } = self.monitor;
        let mut score = score / self.episodes.damping(tires);
        let names = score >= Monitor::THRESHOLD && rank < self.rank;
        let filtered = *direction != Direction::Both || min_deviations.iter().any(|&least| least > 0.0);
        if names || (filtered && score >= CALM) {
            match find().filter(|finding| finding.matters(*direction, min_deviations[finding.column])) {
                Some(finding) if names => (self.finding, self.rank) = (Some(finding), rank),
                Some(_) => {}
                None => score = 0.0,
            }
        }
        self.score = Some(self.score.map_or(score, |highest| highest.max(score)));
    }
}
