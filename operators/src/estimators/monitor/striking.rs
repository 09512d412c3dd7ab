//! Ends the [excursions](super::excursion) of a key that has come back to normal, and strikes them from its memory.

use super::episode::CALM_SCORE;
use super::excursion::{Ended, Excursion};
use super::reference::{Feature, LEVEL_READINGS};
use super::state::State;
use super::views::Comparison;
use super::{MIN_READINGS, Monitor, Scratch};
use crate::numerics::lanes::extent;

/// An excursion is looked at once in so many readings.
const REVIEW_READINGS: usize = 4;
/// A column above this restlessness widens its own range now and then. Only an excursion that goes so many times that
/// range beyond it is surely junk.
const RESTLESS: f64 = 0.5;
const GROSS_RANGES: f64 = 3.0;

impl State {
    /// Reviews the excursions after the newest record, whose features are in `scratch`, has been learned.
    #[inline]
    pub(super) fn review_excursions(&mut self, monitor: &Monitor, time: i64, scratch: &mut Scratch) {
        let is_calm = !self.episodes.is_open();
        let is_due = |excursion: &Excursion| is_calm && excursion.readings.is_multiple_of(REVIEW_READINGS);
        let mut first_struck = None;
        for column in 0..self.channels.len() {
            if scratch.features[column][Feature::Value].is_nan() {
                continue;
            }
            let excursions = &mut self.memories[column].excursions;
            excursions.advance(monitor.lags);
            if let Some(excursion) = excursions.current.filter(is_due)
                && self.end_excursion(monitor, column, excursion, scratch)
            {
                first_struck = Some(excursion.began.min(first_struck.unwrap_or(i64::MAX)));
            }
        }
        let Some(joint) = &mut self.joint else { return };
        self.joint_excursions.advance(monitor.lags);
        if let Some(Excursion { began, .. }) = self.joint_excursions.current.filter(is_due) {
            let rows = joint.times().partition_point(|&past| past < began);
            let is_back = !scratch.point.is_empty()
                && rows >= MIN_READINGS
                && joint.score(&scratch.point, rows, monitor.sensitivity) < CALM_SCORE;
            if is_back
                && !self.joint_excursions.end(Ended { began, extreme: f64::NAN, at: time }, joint.times()[0])
            {
                first_struck = Some(began.min(first_struck.unwrap_or(i64::MAX)));
            }
        }
        if let Some(from) = first_struck {
            joint.remove_span(from, time);
            self.fit_joint(monitor, scratch);
        }
    }

    /// Ends a column's `excursion` if it has come back, and tells whether that was struck.
    fn end_excursion(
        &mut self,
        monitor: &Monitor,
        column: usize,
        excursion: Excursion,
        scratch: &mut Scratch,
    ) -> bool {
        let (channel, memory) = (&mut self.channels[column], &mut self.memories[column]);
        let first = channel.reference.rows_before(excursion.began);
        if first < MIN_READINGS || first == channel.reference.len() {
            memory.excursions.current = None;
            return false;
        }
        let present = scratch.features[column];
        let before = Comparison { channel, column, domain: monitor.domains[column], present, rows: first };
        if !before.is_familiar(monitor.sensitivity) {
            return false;
        }
        let ended = Ended::of(excursion.began, &channel.reference, first, present[Feature::Value]);
        let recurs = memory.excursions.end(ended, channel.reference.times().get(0));
        let (low, high) = extent(&channel.reference.values()[..first]);
        let is_gross = (ended.extreme - high).max(low - ended.extreme) >= GROSS_RANGES * (high - low);
        if recurs || (excursion.restlessness > RESTLESS && !is_gross) {
            return false;
        }
        if let Some(shape) = &mut memory.shape {
            shape.strike(channel.reference.len() - first, LEVEL_READINGS);
        }
        channel.strike(first, monitor.context(column, false), scratch);
        true
    }
}
