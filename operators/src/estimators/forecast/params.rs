//! The settings of a forecast, and their checks.

use std::collections::BTreeSet;

use super::Forecast;
use super::conformal::CoverageLevel;
use super::issuing::Issuing;
use super::single::{SingleFit, WidthRule};
use crate::regression::Criterion;
use crate::setting::comma_list;
use crate::{
    Bandwidth, Calendar, Clock, Interval, Kernel, Schema, SettingError, Span, Width, WindowSize, limits,
};

/// The records after which a forecast that chooses its own lags first answers.
const WARM_UP_RECORDS: usize = 24;
/// The smallest window in which a forecast can choose its own lags.
const SMALLEST_WINDOW: usize = 8;
/// The value of `--shrink` for a single fit that does not give one.
const DEFAULT_SHRINK: f64 = 20.0;

/// Which number of an outcome's distribution is the forecast.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Point {
    /// As likely too high as too low; it has the least absolute error
    #[default]
    Median,
    /// Right on average, so that forecasts can be added up
    Mean,
}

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
    /// Add a column such as q0.1 for each of these quantiles
    #[arg(long, value_name = "0.1,0.5,0.9", value_delimiter = ',')]
    pub quantiles: Vec<f64>,
    /// What the column forecast holds
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub point: Point,
    /// No forecast or interval goes below this
    #[arg(long, value_name = "NUMBER")]
    pub floor: Option<f64>,
    /// No forecast or interval goes above this
    #[arg(long, value_name = "NUMBER")]
    pub ceiling: Option<f64>,
    /// Use the lags of these columns too
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    pub with: Vec<String>,
    /// Use these columns at the target's own time; their future comes in rows whose value is empty
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    pub known: Vec<String>,
    /// Issue a forecast only from the first record of each such interval, such as 1d [default: from every record]
    #[arg(long, value_name = "SPAN")]
    pub emit_every: Option<Span>,
    /// The local time of day at which those intervals begin [default: 00:00]
    #[arg(long, value_name = "HH:MM")]
    pub emit_at: Option<String>,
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
            known: Vec::new(),
            quantiles: Vec::new(),
            point: Point::default(),
            emit_every: None,
            emit_at: None,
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
        let extra = self.with.len() + self.known.len();
        let (targets, extra) = schema.values.split_at(schema.values.len().saturating_sub(extra));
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
        let (covariates, known) = extra.split_at(self.with.len());
        self.check_known(
            &schema.values[..targets.len() + covariates.len()],
            known,
            single.is_some(),
            schema.clock,
        )?;
        let warm_up = match (&lags, schema.window) {
            (Some(lags), _) => {
                let terms = lags.len() * (1 + covariates.len());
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
            known: known.to_vec(),
            quantiles: self.checked_quantiles()?,
            point: self.point,
            issuing: Issuing::of(self, schema)?,
            residuals: self.residuals,
            explain: self.explain,
            horizon,
            paths,
            kernel: self.kernel,
            clock: schema.clock,
            has_dates: schema.has_dates(),
            calendar: if schema.has_dates() { schema.calendar.clone() } else { Calendar::default() },
            is_resampled: schema.step.is_some(),
            interval,
            max_gap: SettingError::within("max-gap", self.max_gap, 0..=limits::FILLED_GAP)?,
        };
        schema.check_window(warm_up, "a forecast with these settings")?;
        Ok(forecast)
    }

    fn check_known(
        &self,
        others: &[String],
        known: &[String],
        is_single: bool,
        clock: Clock,
    ) -> Result<(), SettingError> {
        let allowed = if known.is_empty() {
            return Ok(());
        } else if known.len() > limits::KNOWN_COLUMNS {
            format!("there may be at most {} such columns", limits::KNOWN_COLUMNS)
        } else if known
            .iter()
            .enumerate()
            .any(|(index, name)| others.contains(name) || known[..index].contains(name))
        {
            "a column may be named once among --value, --with and --known".to_owned()
        } else if is_single {
            "a single fit uses only lags; leave out --bandwidth, --neighbors, --span, --global and --shrink"
                .to_owned()
        } else if clock == Clock::Positions {
            "the future needs a time column; name one with --time".to_owned()
        } else {
            return Ok(());
        };
        Err(SettingError::new("known", comma_list(known), allowed))
    }

    fn checked_quantiles(&self) -> Result<Vec<f64>, SettingError> {
        let refuse =
            |allowed: String| Err(SettingError::new("quantiles", comma_list(&self.quantiles), allowed));
        if !self.quantiles.iter().all(|&level| level > 0.0 && level < 1.0) {
            return refuse("each must be above 0 and below 1, as in 0.1,0.5,0.9".to_owned());
        }
        if self.quantiles.len() > limits::QUANTILES {
            return refuse(format!("there may be at most {}", limits::QUANTILES));
        }
        let mut levels = self.quantiles.clone();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        Ok(levels)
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
