//! The monitor's settings, and their checks.

use super::MIN_READINGS;
use super::precedent::Sensitivity;
use crate::setting::comma_list;
use crate::{Domains, Schema, SettingError, Span, limits};

/// Watch every column, and raise an alert with a reason when the present has no precedent
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct MonitorParams {
    /// Learn each key's first N records, then freeze the reference [default: the reference is the sliding window]
    #[arg(long, value_name = "N")]
    pub baseline: Option<usize>,
    /// The budget of false alarms: alerts for each record of a key that shows only steady noise
    #[arg(long, value_name = "RATE", default_value_t = Sensitivity::USUAL_BUDGET)]
    pub false_alarms: f64,
    /// Ignore what lies less than this far outside the expected range, in the data's units (or one number for each column)
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    pub min_deviation: Vec<f64>,
    /// The side of the expected range that matters
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub direction: Direction,
    /// Write only the rows that open or close an alert
    #[arg(long)]
    pub events_only: bool,
    /// Alert when a key, or one of its columns, has had no reading for this long
    #[arg(long, value_name = "SPAN")]
    pub silent_after: Option<Span>,
    /// Alert when a column has had the same value for N readings, or for a span of time such as 2h
    #[arg(long, value_name = "N|SPAN")]
    pub stuck_after: Option<Span>,
    /// Alert outside these values, even during warm-up, such as temp=5:90, or temp=:90 for one limit
    #[arg(long, value_name = "[COLUMN=]LOW:HIGH", value_delimiter = ',', allow_hyphen_values = true)]
    pub limits: Vec<String>,
    /// Other settings for some keys, such as 'key=boiler-* limits=5:90' or 'tag=site=north direction=above'; may be repeated
    #[arg(long, value_name = "SETTINGS")]
    pub sensor: Vec<String>,
    /// Add the columns column, observed, expected_low and expected_high
    #[arg(long)]
    pub explain: bool,
    /// The bounded and circular columns.
    #[command(flatten)]
    pub domains: Domains,
}

impl Default for MonitorParams {
    fn default() -> Self {
        Self {
            baseline: None,
            false_alarms: Sensitivity::USUAL_BUDGET,
            min_deviation: Vec::new(),
            direction: Direction::default(),
            events_only: false,
            silent_after: None,
            stuck_after: None,
            limits: Vec::new(),
            sensor: Vec::new(),
            explain: false,
            domains: Domains::default(),
        }
    }
}

/// The side of the expected range on which the monitor alerts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Direction {
    /// Too high or too low
    #[default]
    Both,
    /// Too high
    #[value(alias = "up")]
    Above,
    /// Too low
    #[value(alias = "down")]
    Below,
}

impl Direction {
    /// The value of `--direction`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Both => "both",
            Self::Above => "above",
            Self::Below => "below",
        }
    }
}

/// How long a column may keep one value.
#[derive(Clone, Copy, Debug)]
pub(super) enum StuckLimit {
    Readings(u64),
    Ticks(i64),
}

impl MonitorParams {
    pub(super) fn checked_baseline(&self) -> Result<Option<usize>, SettingError> {
        self.baseline
            .map(|records| SettingError::within("baseline", records, MIN_READINGS..=limits::WINDOW))
            .transpose()
    }

    /// The minimum deviation of each column.
    pub(super) fn min_deviations(&self, columns: usize) -> Result<Vec<f64>, SettingError> {
        let given = &self.min_deviation;
        let refuse = |allowed: String| Err(SettingError::new("min-deviation", comma_list(given), allowed));
        if !given.iter().all(|deviation| (0.0..=limits::MAGNITUDE).contains(deviation)) {
            return refuse("it must be a number from 0 to 1e100".into());
        }
        match given[..] {
            [] => Ok(vec![0.0; columns]),
            [deviation] => Ok(vec![deviation; columns]),
            _ if given.len() == columns => Ok(given.clone()),
            _ => refuse(format!("give one number, or one for each value column ({columns})")),
        }
    }

    /// `--silent-after` in ticks.
    pub(super) fn silence(&self, schema: &Schema) -> Result<Option<i64>, SettingError> {
        let Some(span) = &self.silent_after else { return Ok(None) };
        Ok(Some(span.positive_on(schema.clock, "silent-after")?.ticks()))
    }

    /// `--stuck-after`. As with `--window`, a bare number counts readings.
    pub(super) fn stuck_limit(&self, schema: &Schema) -> Result<Option<StuckLimit>, SettingError> {
        let Some(span) = &self.stuck_after else { return Ok(None) };
        let text = span.to_string();
        match text.parse() {
            Ok(readings @ 2..) => Ok(Some(StuckLimit::Readings(readings))),
            _ if text.parse::<f64>().is_ok() => {
                Err(SettingError::new("stuck-after", span, "give 2 or more readings, or a span such as 2h"))
            }
            _ => Ok(Some(StuckLimit::Ticks(span.positive_on(schema.clock, "stuck-after")?.ticks()))),
        }
    }
}
