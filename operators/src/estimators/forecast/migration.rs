//! A key's state as earlier versions saved it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::cadence::Cadence;
use super::scoring::Scoring;
use super::series::RegularSeries;
use super::single::AdaptiveWidth;
use super::tuned::Tuner;
use super::{Forecast, State};
use crate::{Estimator, Status, Window};

/// A migrated key keeps its old schedule of tunings for the length of a default window, so that an upgrade does
/// not move the forecasts from the records that it had.
const UNSTAGGERED_RECORDS: usize = 4096;
/// The most records for which it goes on answering from its blend alone, while its ensemble learns.
const UPGRADE_RECORDS: usize = 256;

/// Version 1 tuned all keys on the same schedule, and had neither a timetable nor an ensemble.
#[derive(Deserialize)]
pub(in crate::estimators) struct StateV1 {
    cadence: Cadence,
    series: RegularSeries,
    adaptive_width: Option<Box<AdaptiveWidth>>,
    tuner: Option<Box<Tuner>>,
    scoring: Scoring,
    first_step: Option<(f64, Status)>,
}

impl Forecast {
    pub(in crate::estimators) fn upgraded(&self, saved: StateV1, window: &Window) -> State {
        let StateV1 { cadence, series, adaptive_width, tuner, scoring, first_step } = saved;
        let age = tuner.as_ref().map_or(0, |tuner| tuner.age());
        State {
            cadence,
            series,
            adaptive_width,
            tuner,
            scoring,
            first_step,
            staggered_from: age.saturating_add(UNSTAGGERED_RECORDS),
            plain: self.new_plain(age),
            was_negative: window.dimensions() > 0 && window.column(0).iter().any(|&value| value < 0.0),
            upgrade_wait: if self.needs_tuner() { window.len().min(UPGRADE_RECORDS) } else { 0 },
            ..self.start()
        }
    }
}

/// Reads a state whose only earlier `version` is 1.
pub(in crate::estimators) fn read_version_1<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    version: u32,
    saved: D,
) -> Result<T, D::Error> {
    if version != 1 {
        return Err(D::Error::custom(format_args!("there is no version {version} of its state")));
    }
    T::deserialize(saved)
}
