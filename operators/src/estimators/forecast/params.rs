//! The settings of a forecast, and their checks.

use std::collections::BTreeSet;

use super::Forecast;
use super::conformal::CoverageLevel;
use super::single::{SingleFit, WidthRule};
use crate::regression::Criterion;
use crate::setting::comma_list;
use crate::{Bandwidth, Clock, Interval, Kernel, Schema, SettingError, Span, Width, WindowSize, limits};

/// The records after which a forecast that chooses its own lags first answers.
const WARM_UP_RECORDS: usize = 24;
/// The smallest window in which a forecast can choose its own lags.
const SMALLEST_WINDOW: usize = 8;
/// The value of `--shrink` for a single fit that does not give one.
const DEFAULT_SHRINK: f64 = 20.0;

/// Forecast each series by local autoregressions that tune themselves
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct ForecastParams {
    /// Use the lags 1 to P [default: chosen for each key]
    #[arg(long, value_name = "P")]
    pub order: Option<usize>,
    /// Use these lags, in steps of the sampling interval
    #[arg(long, value_name = "1,2,24", value_delimiter = ',')]
    pub lags: Vec<usize>,
    /// How many steps ahead to forecast
    #[arg(long, value_name = "H", default_value_t = Self::default().horizon)]
    pub horizon: usize,
    /// The share of outcomes that should fall between lower and upper
    #[arg(long, value_name = "SHARE", default_value_t = Self::default().level)]
    pub level: f64,
    /// No forecast or interval goes below this
    #[arg(long, value_name = "NUMBER")]
    pub floor: Option<f64>,
    /// No forecast or interval goes above this
    #[arg(long, value_name = "NUMBER")]
    pub ceiling: Option<f64>,
    /// Use the lags of these columns too
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    pub with: Vec<String>,
    /// Add a column with each value less the forecast that was made for it one step before
    #[arg(long)]
    pub residuals: bool,
    /// Add columns for the period, lags, width, coefficients, neighbours and most similar times
    #[arg(long)]
    pub explain: bool,
    /// The kernel that weighs earlier lag vectors by their distance from the present one
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub kernel: Kernel,
    /// Make a single fit of this width: in the data's units, cv, gcv, scott or silverman [default: a blend of widths]
    #[arg(long, value_name = "NUMBER|RULE")]
    pub bandwidth: Option<Width>,
    /// Make a single fit whose width is the distance to the K-th nearest lag vector
    #[arg(long, value_name = "K", alias = "neighbours")]
    pub neighbors: Option<usize>,
    /// Like --neighbors, as a share of the window's lag vectors
    #[arg(long, value_name = "SHARE")]
    pub span: Option<f64>,
    /// Make a single fit that weighs all lag vectors alike: the ordinary autoregression
    #[arg(long)]
    pub global: bool,
    /// Make a single fit, pulled toward the ordinary autoregression with the weight of this many rows [default: 20]
    #[arg(long, value_name = "ROWS")]
    pub shrink: Option<f64>,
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
            level: 0.9,
            floor: None,
            ceiling: None,
            with: Vec::new(),
            residuals: false,
            explain: false,
            kernel: Kernel::default(),
            bandwidth: None,
            neighbors: None,
            span: None,
            global: false,
            shrink: None,
            interval: None,
            max_gap: 5,
        }
    }
}

impl ForecastParams {
    pub(super) fn checked(&self, schema: &Schema) -> Result<Forecast, SettingError> {
        let (targets, covariates) =
            schema.values.split_at(schema.values.len().saturating_sub(self.with.len()));
        if targets.len() != 1 {
            return Err(SettingError::new(
                "value",
                targets.join(","),
                "a forecast takes one column; --with adds others as inputs, and --wide makes each its own series",
            ));
        }
        let interval = self.checked_interval(schema)?;
        let lags = self.checked_lags()?;
        let single = self.checked_single()?;
        let warm_up = match (&lags, schema.window) {
            (Some(lags), _) => {
                let terms = lags.len() * schema.values.len();
                let pairs = single.as_ref().map_or(2 * terms + 2, |single| single.fewest_pairs(terms));
                lags[lags.len() - 1] + pairs
            }
            (None, Some(WindowSize::Count(count))) => count.clamp(SMALLEST_WINDOW, WARM_UP_RECORDS),
            (None, _) => WARM_UP_RECORDS,
        };
        let horizon = SettingError::within("horizon", self.horizon, 1..=limits::HORIZON)?;
        // A single fit pays in full for each step of a path, and a blend very little.
        let paths: f64 = if single.is_some() { 1.5 } else { 24.0 };
        let forecast = Forecast {
            lags,
            single,
            warm_up,
            level: CoverageLevel::new(self.checked_level()?, (paths / horizon as f64).min(1.0)),
            bounds: self.checked_bounds()?,
            name: targets[0].clone(),
            covariates: covariates.to_vec(),
            residuals: self.residuals,
            explain: self.explain,
            horizon,
            paths,
            kernel: self.kernel,
            clock: schema.clock,
            interval,
            max_gap: SettingError::within("max-gap", self.max_gap, 0..=limits::FILLED_GAP)?,
        };
        schema.check_window(warm_up, "a forecast with these settings")?;
        Ok(forecast)
    }

    fn checked_interval(&self, schema: &Schema) -> Result<Option<Interval>, SettingError> {
        if let Some(span) = &self.interval {
            return span.positive_on(schema.clock, "interval").map(Some);
        }
        if schema.step.is_none() && schema.clock == Clock::Positions {
            return Ok(Some(Interval::Fixed(1)));
        }
        Ok(schema.step)
    }

    fn checked_lags(&self) -> Result<Option<Vec<usize>>, SettingError> {
        let refuse = |allowed: &str| Err(SettingError::new("lags", comma_list(&self.lags), allowed));
        if let Some(order) = self.order {
            if !self.lags.is_empty() {
                return refuse("give --order or --lags, not both");
            }
            let order = SettingError::within("order", order, 1..=limits::LAGS)?;
            return Ok(Some((1..=order).collect()));
        }
        if self.lags.is_empty() {
            return Ok(None);
        }
        if self.lags.len() > limits::LAGS {
            return refuse(&format!("there may be at most {} lags", limits::LAGS));
        }
        let mut lags = BTreeSet::new();
        for &lag in &self.lags {
            lags.insert(SettingError::within("lags", lag, 1..=limits::LONGEST_LAG)?);
        }
        Ok(Some(lags.into_iter().collect()))
    }

    fn checked_level(&self) -> Result<f64, SettingError> {
        if self.level > 0.0 && self.level < 1.0 {
            return Ok(self.level);
        }
        Err(SettingError::new("level", self.level, "it must be above 0 and below 1, as in 0.9"))
    }

    fn checked_bounds(&self) -> Result<(f64, f64), SettingError> {
        let checked = |option, bound: Option<f64>, open: f64| match bound {
            Some(bound) if !bound.is_finite() => {
                Err(SettingError::new(option, bound, "it must be a finite number"))
            }
            _ => Ok(bound.unwrap_or(open)),
        };
        let floor = checked("floor", self.floor, f64::NEG_INFINITY)?;
        let ceiling = checked("ceiling", self.ceiling, f64::INFINITY)?;
        if floor > ceiling {
            return Err(SettingError::new(
                "ceiling",
                ceiling,
                format!("it must be at least --floor, {floor}"),
            ));
        }
        Ok((floor, ceiling))
    }

    /// Any setting of the width or the penalty asks for a single fit in place of the blend.
    fn checked_single(&self) -> Result<Option<SingleFit>, SettingError> {
        let local = self.bandwidth.is_some() || self.neighbors.is_some() || self.span.is_some();
        if self.global && local {
            return Err(SettingError::new(
                "global",
                true,
                "it cannot go with --bandwidth, --neighbors or --span",
            ));
        }
        if !self.global && !local && self.shrink.is_none() {
            return Ok(None);
        }
        let width_rule = if self.global { WidthRule::Global } else { self.checked_width_rule()? };
        let shrink = SettingError::within("shrink", self.shrink.unwrap_or(DEFAULT_SHRINK), 0.0..=1e15)?;
        Ok(Some(SingleFit { kernel: self.kernel, width_rule, shrink }))
    }

    fn checked_width_rule(&self) -> Result<WidthRule, SettingError> {
        const ONLY_ONE: &str = "give only one of --bandwidth, --neighbors and --span";
        match (&self.bandwidth, self.neighbors, self.span) {
            (None, None, None) => Ok(WidthRule::Bandwidth(Bandwidth::default())),
            (Some(Width::Bandwidth(bandwidth)), None, None) => {
                Ok(WidthRule::Bandwidth(Width::plain(bandwidth, 1)?))
            }
            (Some(Width::LeaveOneOut), None, None) => Ok(WidthRule::Search(Criterion::LeaveOneOut)),
            (Some(Width::Generalized), None, None) => Ok(WidthRule::Search(Criterion::Generalized)),
            (Some(time @ Width::Time(_)), None, None) => Err(SettingError::new(
                "bandwidth",
                time,
                "a forecast's is a distance between values, not times",
            )),
            (None, Some(count), None) => {
                Ok(WidthRule::Neighbors(SettingError::within("neighbors", count, 1..=limits::WINDOW)?))
            }
            (None, None, Some(share)) if share > 0.0 && share <= 1.0 => Ok(WidthRule::Share(share)),
            (None, None, Some(share)) => {
                Err(SettingError::new("span", share, "it must be above 0 and at most 1"))
            }
            (_, Some(count), _) => Err(SettingError::new("neighbors", count, ONLY_ONE)),
            (_, _, Some(share)) => Err(SettingError::new("span", share, ONLY_ONE)),
        }
    }
}
