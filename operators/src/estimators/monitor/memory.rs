//! What one column remembers beyond its reference: its [`Shape`], its [`Schedule`], its [`Habit`]s and its [`Excursions`].

use serde::{Deserialize, Serialize};

use super::assessment::HABITS;
use super::channel::Channel;
use super::excursion::Excursions;
use super::habit::Habit;
use super::quantile::{gather, quantile};
use super::reference::{Feature, Features};
use super::schedule::Schedule;
use super::shape::{ECHO_READINGS, Shape};
use super::{MIN_READINGS, Monitor};
use crate::time::DAY;

/// With more columns than this, shapes cost much and add nothing that is reliable.
const MAX_SHAPED_COLUMNS: usize = 4;

/// The readings that a reference needs before its burstiness counts for the long run, and those that the long run remembers.
const SETTLED_READINGS: usize = 512;
const RESTLESS_MEMORY: f64 = 8192.0;
/// A shape that has fallen to this share of its peak is fading, until its distance is a usual one.
const FADED_SHARE: f64 = 0.3;
const USUAL_SHAPE: f64 = 0.7;
/// A column that has bursts for this share of the time is wholly restless.
const RESTLESS_SHARE: f64 = 0.25;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) shape: Option<Shape>,
    pub(super) schedule: Option<Schedule>,
    pub(super) excursions: Excursions,
    /// The readings for which the shape still echoes an outage.
    echo: usize,
    /// The greatest distance of the shape since that was last a usual one.
    shape_peak: f64,
    pub(super) habits: [Habit; HABITS],
    /// The long-run mean of the residuals' burstiness, and the readings that it is made from.
    burstiness: f64,
    readings: f64,
    /// Whether it has begun, which takes a column that has moved.
    has_begun: bool,
}

/// The distances of a reading from its column's shapes and from its schedule, each over a usual one.
#[derive(Clone, Copy, Default)]
pub(super) struct Distances {
    pub(super) shape: f64,
    /// Whether the shape only echoes an outage, or a fault that has passed.
    pub(super) is_echo: bool,
    pub(super) schedule: f64,
}

/// A schedule that the latest reading keeps to, so that it may excuse a finding.
#[derive(Clone, Copy)]
pub(super) struct Kept<'a> {
    pub(super) schedule: &'a Schedule,
    /// Whether the column's cycle, if it has one, is of whole days.
    pub(super) is_daily: bool,
}

impl<'a> Kept<'a> {
    pub(super) fn of(schedule: Option<&'a Schedule>, channel: &Channel) -> Option<Self> {
        let schedule = schedule.filter(|schedule| schedule.is_kept(channel.widths.scales()))?;
        Some(Self { schedule, is_daily: channel.cycle.is_none_or(|cycle| cycle.period % DAY == 0) })
    }
}

impl Memory {
    /// Judges and learns the reading that `channel` has just observed, and has yet to learn.
    pub(super) fn observe(
        &mut self,
        monitor: &Monitor,
        column: usize,
        channel: &Channel,
        (time, present): (i64, Features),
        buffer: &mut Vec<f64>,
    ) -> Distances {
        if !self.has_begun {
            self.begin(monitor, column, channel, buffer);
        } else if channel.is_just_fitted()
            && self.schedule.as_ref().is_none_or(|own| !own.suits(channel.step))
        {
            self.begin_schedule(monitor, column, channel, buffer);
        }
        if self.has_begun && channel.reference.len() >= SETTLED_READINGS && self.excursions.current.is_none()
        {
            self.readings = RESTLESS_MEMORY.min(self.readings + 1.0);
            self.burstiness += (channel.widths.burstiness - self.burstiness) / self.readings;
        }
        let value = present[Feature::Value];
        let mut distances = Distances::default();
        self.echo = self.echo.saturating_sub(1);
        if let Some(shape) = &mut self.shape {
            if channel.follows_outage() {
                shape.restart_at(value);
                self.echo = ECHO_READINGS;
            }
            let resolution = channel.widths.resolution();
            distances.shape = shape.observe(value, monitor.domains[column], resolution, monitor.lags, buffer);
            self.shape_peak =
                if distances.shape < USUAL_SHAPE { 0.0 } else { self.shape_peak.max(distances.shape) };
            distances.is_echo = self.echo > 0 || distances.shape < FADED_SHARE * self.shape_peak;
        }
        if let Some(schedule) = &mut self.schedule {
            distances.schedule =
                schedule.observe(time, value, channel.widths.scales(), &monitor.calendar, buffer);
        }
        distances
    }

    /// From 0 for a column whose noise has been Gaussian, to 1 for one that has bursts now or often.
    pub(super) fn restlessness(&self, channel: &Channel) -> f64 {
        (self.burstiness / RESTLESS_SHARE).min(1.0).max(channel.widths.burstiness)
    }

    /// Learns the reference, once that shows how much the readings differ.
    fn begin(&mut self, monitor: &Monitor, column: usize, channel: &Channel, buffer: &mut Vec<f64>) {
        let unit = channel.widths.scales().width;
        if monitor.baseline.is_some() || channel.reference.len() < MIN_READINGS || unit == 0.0 {
            return;
        }
        self.has_begun = true;
        if monitor.names.len() <= MAX_SHAPED_COLUMNS {
            let values = channel.reference.values();
            let shape = self.shape.insert(Shape::new(values[0], unit));
            for &value in values {
                shape.observe(value, monitor.domains[column], 0.0, monitor.lags, buffer);
            }
        }
        self.begin_schedule(monitor, column, channel, buffer);
    }

    fn begin_schedule(&mut self, monitor: &Monitor, column: usize, channel: &Channel, buffer: &mut Vec<f64>) {
        let (times, values) = (channel.reference.times(), channel.reference.values());
        let scales = channel.widths.scales();
        if !monitor.is_dated()
            || monitor.domains[column].turn().is_some()
            || values.is_empty()
            || scales.width == 0.0
        {
            return;
        }
        let origin = quantile(gather(buffer, values.iter().copied()), 0.5);
        self.schedule =
            Schedule::new(monitor.calendar.wall(times.get(0)), channel.step, origin, scales.width);
        let Some(schedule) = &mut self.schedule else { return };
        for (time, &value) in times.iter().zip(values) {
            schedule.observe(time, value, scales, &monitor.calendar, buffer);
        }
    }

    /// Forgets the readings from one time up to another. Shapes have no times, so they are learned again from the reference.
    pub(super) fn forget(
        &mut self,
        monitor: &Monitor,
        column: usize,
        channel: &Channel,
        (from, until): (i64, i64),
    ) {
        let schedule = self.schedule.take();
        *self = Self::default();
        self.begin(monitor, column, channel, &mut Vec::new());
        if let Some(mut schedule) = schedule {
            schedule.forget(from, until, &monitor.calendar);
            self.schedule = Some(schedule);
        }
    }

    /// What it cannot judge yet, in words.
    pub(super) fn unlearned(&self, monitor: &Monitor) -> Vec<String> {
        if !self.has_begun && monitor.baseline.is_none() {
            return vec![format!(
                "shape and schedule: they need {MIN_READINGS} readings that are not all alike"
            )];
        }
        let lacking = self.shape.as_ref().map(Shape::lacking_readings).filter(|&readings| readings > 0);
        let shape = lacking.map(|readings| format!("shape: it needs {readings} more readings"));
        shape.into_iter().chain(self.schedule.as_ref().and_then(Schedule::unlearned)).collect()
    }
}
