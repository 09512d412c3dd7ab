//! The settings of a forecast, and their checks.

use super::{Forecast, Reach};
use crate::setting::comma_list;
use crate::{Bandwidth, Clock, Interval, Kernel, Schema, SettingError, Span, WindowSize, limits};

/// Forecast each series by a local autoregression on its window
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct ForecastParams {
    /// Use the lags 1 to P [default: 8]
    #[arg(long, value_name = "P")]
    pub order: Option<usize>,
    /// Use these lags, in steps of the sampling interval
    #[arg(long, value_name = "1,2,24", value_delimiter = ',')]
    pub lags: Vec<usize>,
    /// How many steps ahead to forecast
    #[arg(long, value_name = "H", default_value_t = Self::default().horizon)]
    pub horizon: usize,
    /// The kernel that weighs earlier lag vectors by their distance from the present one
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub kernel: Kernel,
    /// The kernel's width in the data's units, scott or silverman [default: scott]
    #[arg(long, value_name = "NUMBER|RULE")]
    pub bandwidth: Option<Bandwidth>,
    /// Take the distance to the K-th nearest lag vector as the width
    #[arg(long, value_name = "K", alias = "neighbours")]
    pub neighbors: Option<usize>,
    /// Like --neighbors, as a share of the window's lag vectors
    #[arg(long, value_name = "SHARE")]
    pub span: Option<f64>,
    /// Pull the local fit toward the window's ordinary autoregression with the weight of this many rows
    #[arg(long, value_name = "ROWS", default_value_t = Self::default().shrink)]
    pub shrink: f64,
    /// The sampling interval, such as 15m or 1mo [default: inferred for each key]
    #[arg(long, value_name = "SPAN")]
    pub interval: Option<Span>,
    /// Fill in up to this many missing steps in a row; a longer gap breaks the lags
    #[arg(long, value_name = "STEPS", default_value_t = Self::default().max_gap)]
    pub max_gap: usize,
}

impl Default for ForecastParams {
    fn default() -> Self {
        Self {
            order: None,
            lags: Vec::new(),
            horizon: 1,
            kernel: Kernel::default(),
            bandwidth: None,
            neighbors: None,
            span: None,
            shrink: 20.0,
            interval: None,
            max_gap: 5,
        }
    }
}

impl ForecastParams {
    pub(super) fn checked(&self, schema: &Schema) -> Result<Forecast, SettingError> {
        if schema.values.len() != 1 {
            return Err(SettingError::new(
                "value",
                schema.values.join(","),
                "a forecast takes one column; --wide makes each column its own series",
            ));
        }
        let interval = match &self.interval {
            Some(span) => Some(span.positive_on(schema.clock, "interval")?),
            None => schema.step.or((schema.clock == Clock::Positions).then_some(Interval::Fixed(1))),
        };
        let forecast = Forecast {
            lags: self.checked_lags()?,
            horizon: SettingError::within("horizon", self.horizon, 1..=limits::HORIZON)?,
            kernel: self.kernel,
            reach: self.checked_reach()?,
            shrink: SettingError::within("shrink", self.shrink, 0.0..=1e15)?,
            clock: schema.clock,
            interval,
            max_gap: SettingError::within("max-gap", self.max_gap, 0..=limits::FILLED_GAP)?,
        };
        let needed = forecast.longest_lag() + forecast.fewest_pairs();
        match schema.window {
            Some(WindowSize::Count(count)) if count < needed => Err(SettingError::new(
                "window",
                count,
                format!("a forecast with these lags needs at least {needed} records"),
            )),
            _ => Ok(forecast),
        }
    }

    fn checked_lags(&self) -> Result<Vec<usize>, SettingError> {
        let refuse = |allowed: String| Err(SettingError::new("lags", comma_list(&self.lags), allowed));
        match (self.order, self.lags.len()) {
            (order, 0) => {
                return Ok(
                    (1..=SettingError::within("order", order.unwrap_or(8), 1..=limits::LAGS)?).collect()
                );
            }
            (Some(_), _) => return refuse("give --order or --lags, not both".into()),
            (None, count) if count > limits::LAGS => {
                return refuse(format!("there may be at most {} lags", limits::LAGS));
            }
            _ => {}
        }
        let lags = self.lags.iter().map(|&lag| SettingError::within("lags", lag, 1..=limits::LONGEST_LAG));
        Ok(lags.collect::<Result<std::collections::BTreeSet<_>, _>>()?.into_iter().collect())
    }

    fn checked_reach(&self) -> Result<Reach, SettingError> {
        const ONE: &str = "give only one of --bandwidth, --neighbors and --span";
        match (&self.bandwidth, self.neighbors, self.span) {
            (bandwidth, None, None) => {
                Ok(Reach::Bandwidth(bandwidth.clone().unwrap_or_default().checked(1)?))
            }
            (None, Some(count), None) => {
                Ok(Reach::Neighbors(SettingError::within("neighbors", count, 1..=limits::WINDOW)?))
            }
            (None, None, Some(share)) if share > 0.0 && share <= 1.0 => Ok(Reach::Share(share)),
            (None, None, Some(share)) => {
                Err(SettingError::new("span", share, "it must be above 0 and at most 1"))
            }
            (_, Some(count), _) => Err(SettingError::new("neighbors", count, ONE)),
            (_, _, Some(share)) => Err(SettingError::new("span", share, ONE)),
        }
    }
}
