//! A key's state as earlier versions saved it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::State;
use super::cadence::Cadence;
use super::scoring::Scoring;
use super::series::RegularSeries;
use super::single::AdaptiveWidth;
use super::tuned::Tuner;
use crate::Status;

/// A migrated key keeps its old schedule of tunings for the length of a default window, so that an upgrade does
/// not move the forecasts from the records that it had.
const UNSTAGGERED_RECORDS: usize = 4096;

/// Version 1 tuned all keys on the same schedule.
#[derive(Deserialize)]
pub(in crate::estimators) struct StateV1 {
    cadence: Cadence,
    series: RegularSeries,
    adaptive_width: Option<Box<AdaptiveWidth>>,
    tuner: Option<Box<Tuner>>,
    scoring: Scoring,
    first_step: Option<(f64, Status)>,
}

impl From<StateV1> for State {
    fn from(StateV1 { cadence, series, adaptive_width, tuner, scoring, first_step }: StateV1) -> Self {
        let staggered_from =
            tuner.as_ref().map_or(0, |tuner| tuner.age()).saturating_add(UNSTAGGERED_RECORDS);
        Self { cadence, series, adaptive_width, tuner, scoring, first_step, staggered_from }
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
