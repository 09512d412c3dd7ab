//! A key's latest alerts, what people have said of them, and the likes of those that were false.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::episode::Episodes;
use super::finding::{Finding, View};
use super::state::Evidence;
use crate::steering::{AlertDetails, Verdict};
use crate::{Alert, Window, limits};

/// The records of an alert in which its symptoms are noted.
const SYMPTOM_RECORDS: usize = 128;
/// The readings before an alert's opening, and those after it, that are kept to show it once they have left the window.
const STRETCH_READINGS: usize = 32;
/// A finding is like a symptom of a false alert up to so many times its score.
pub(super) const LIKE_RATIO: f64 = 1.5;

/// What one view found in one column, on one side of its range, at its highest undamped score.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Symptom {
    column: usize,
    view: View,
    is_above: bool,
    score: f64,
}

impl Symptom {
    pub(super) fn new(finding: &Finding, score: f64) -> Self {
        let view = if let View::Drift(_) = finding.view { View::Drift(0) } else { finding.view };
        Self { column: finding.column, view, is_above: finding.is_above(), score }
    }

    fn is_same_kind(&self, other: &Self) -> bool {
        (self.column, self.view, self.is_above) == (other.column, other.view, other.is_above)
    }
}

/// Adds `symptoms` to a list that has each kind once.
fn merge(list: &mut Vec<Symptom>, symptoms: &[Symptom]) {
    for symptom in symptoms {
        match list.iter_mut().find(|known| known.is_same_kind(symptom)) {
            Some(known) => known.score = known.score.max(symptom.score),
            None => list.push(*symptom),
        }
    }
}

/// One episode.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedAlert {
    /// The episode's number among the key's, from 1.
    pub(super) episode: i64,
    /// The times of the `open` event and, if there has been one, of the `close` event.
    pub(super) opened: i64,
    pub(super) closed: Option<i64>,
    /// Why the alert opened, and why its latest record to reach the threshold did.
    pub(super) reason: String,
    pub(super) latest_reason: String,
    pub(super) peak: Option<f64>,
    pub(super) records: usize,
    pub(super) symptoms: Vec<Symptom>,
    pub(super) has_crossed_limit: bool,
    /// What lay behind its first reason.
    pub(super) evidence: Option<Evidence>,
    /// The times and readings around its opening, and the number that are still to come.
    pub(super) stretch: Vec<(i64, f64)>,
    pub(super) awaited: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The latest alerts, oldest first. Only the last may be open.
    pub(super) alerts: VecDeque<SavedAlert>,
    /// The verdicts by episode. One may be for an alert that a replay has yet to open again.
    verdicts: Vec<(i64, Verdict)>,
    /// The symptoms of all the alerts that were false.
    harmless: Vec<Symptom>,
}

impl History {
    /// Notes what the record at `time` did to the alert, with its `score` and its `symptoms`.
    #[inline]
    pub(super) fn follow(&mut self, episodes: &Episodes, time: i64, score: f64, symptoms: &[Symptom]) {
        if episodes.has_just_opened() {
            self.open(episodes, time);
        }
        let Some(alert) = self.alerts.back_mut().filter(|alert| alert.closed.is_none()) else { return };
        if !episodes.is_open() {
            alert.closed = Some(time);
            return;
        }
        alert.records += 1;
        alert.peak = Some(alert.peak.map_or(score, |peak| peak.max(score)));
        alert.latest_reason.clone_from(&episodes.reason);
        merge(&mut alert.symptoms, symptoms);
        if self.verdicts.iter().any(|(episode, verdict)| *episode == alert.episode && verdict.is_false) {
            merge(&mut self.harmless, symptoms);
        }
    }

    fn open(&mut self, episodes: &Episodes, time: i64) {
        // The oldest alert's buffers are reused, so that a full history allocates nothing.
        let oldest = if self.alerts.len() >= limits::ALERTS_PER_KEY { self.alerts.pop_front() } else { None };
        let SavedAlert { episode: dropped, mut reason, latest_reason, mut symptoms, mut stretch, .. } =
            oldest.unwrap_or_default();
        self.verdicts.retain(|(episode, _)| *episode > dropped);
        reason.clone_from(&episodes.reason);
        symptoms.clear();
        stretch.clear();
        let alert = SavedAlert {
            episode: episodes.id,
            opened: time,
            reason,
            latest_reason,
            symptoms,
            stretch,
            awaited: STRETCH_READINGS + 1,
            ..SavedAlert::default()
        };
        self.alerts.push_back(alert);
    }

    /// Adds the `window`'s newest reading to the latest alert's stretch, with those before it if it is the first.
    #[inline]
    pub(super) fn extend_stretch(&mut self, window: &Window, evidence: Option<Evidence>) {
        let Some(alert) = self.alerts.back_mut().filter(|alert| alert.awaited > 0) else { return };
        let mut first = window.len() - 1;
        if alert.stretch.is_empty() {
            // An alert that silence opened has had no evidence.
            alert.evidence = evidence.filter(|_| window.times()[first] == alert.opened);
            alert.stretch.reserve_exact(2 * STRETCH_READINGS + 1);
            first = first.saturating_sub(STRETCH_READINGS);
        }
        let readings = window.column(alert.evidence.map_or(0, |evidence| evidence.column));
        alert.stretch.extend(window.times()[first..].iter().copied().zip(readings[first..].iter().copied()));
        alert.awaited -= 1;
    }

    /// Notes that a limit has been crossed in the open alert, and tells whether that is the first time.
    pub(super) fn note_limit(&mut self) -> bool {
        self.alerts.back_mut().is_some_and(|alert| !std::mem::replace(&mut alert.has_crossed_limit, true))
    }

    /// Whether an alert is open whose symptoms are still noted.
    pub(super) fn notes_symptoms(&self) -> bool {
        self.alerts.back().is_some_and(|alert| alert.closed.is_none() && alert.records < SYMPTOM_RECORDS)
    }

    /// Attaches a `verdict` to the alert with this number. One that was false stays so, and keeps its note unless there is a new one.
    pub(super) fn judge(&mut self, episode: i64, verdict: &Verdict) {
        match self.verdicts.iter_mut().find(|(own, _)| *own == episode) {
            Some((_, earlier)) => {
                earlier.is_false |= verdict.is_false;
                if !verdict.note.is_empty() {
                    earlier.note.clone_from(&verdict.note);
                }
            }
            None => self.verdicts.push((episode, verdict.clone())),
        }
        if verdict.is_false
            && let Some(alert) = self.alerts.iter().find(|alert| alert.episode == episode)
        {
            merge(&mut self.harmless, &alert.symptoms);
        }
    }

    pub(super) fn has_harmless(&self) -> bool {
        !self.harmless.is_empty()
    }

    /// Whether a false alert has had the like of this `symptom`.
    pub(super) fn is_harmless(&self, symptom: &Symptom) -> bool {
        self.harmless
            .iter()
            .any(|known| known.is_same_kind(symptom) && symptom.score <= LIKE_RATIO * known.score)
    }

    pub(super) fn forget_harmless(&mut self) {
        self.harmless.clear();
    }

    pub(super) fn alerts(&self) -> impl Iterator<Item = Alert<'_>> {
        self.alerts.iter().map(|alert| Alert::new(alert.episode, alert.opened, alert.closed, &alert.reason))
    }

    pub(super) fn details(&self, episode: i64) -> Option<AlertDetails<'_>> {
        let alert = self.alerts.iter().find(|alert| alert.episode == episode)?;
        let verdict = self.verdicts.iter().find(|(own, _)| *own == episode).map(|(_, verdict)| verdict);
        let about_readings = alert.evidence.filter(|evidence| evidence.is_about_readings);
        Some(AlertDetails {
            peak: alert.peak,
            latest_reason: &alert.latest_reason,
            verdict,
            column: alert.evidence.map(|evidence| evidence.column),
            expected: about_readings.map(|Evidence { numbers: [_, low, high], .. }| [low, high]),
            stretch: &alert.stretch,
        })
    }
}
