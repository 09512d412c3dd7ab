//! One column of one key, as the dashboard draws it. Each operator adds what it knows.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use indexmap::IndexSet;
use kernelflow_operators::views::{self, BatchMixture, Curve, DensityFitter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::KeyView;
use crate::query::plan::find_column;
use crate::{Bandwidth, Capability, Cell, Clock, Column, RowView, Sample, Schema, Window};

/// How many of the newest records are drawn.
const DRAWN_RECORDS: usize = 512;
/// How many of the newest records stand for the present in the density chart.
const RECENT_RECORDS: usize = 48;
const MIN_FORECAST_STEPS: usize = 24;
const CURVE_POINTS: usize = 128;

/// Times are milliseconds since 1970 if `dated`, and otherwise in their column's own unit.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Portrait")]
pub(crate) struct KeyChart {
    key: String,
    /// The columns that the key has, and the one that is drawn.
    values: Vec<String>,
    value: String,
    dated: bool,
    times: Vec<f64>,
    series: Vec<f64>,
    forecast: Option<ForecastFan>,
    /// Null unless a monitor watches the column.
    alerts: Option<Vec<AlertSpan>>,
    density: Option<DensityCurves>,
    regimes: Option<Regimes>,
    /// The time of a record that has jumped far ahead, and waits for the key's next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    held: Option<f64>,
    /// What a monitor cannot judge yet, in words. Left out if there is nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unlearned: Vec<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Fan")]
struct ForecastFan {
    times: Vec<f64>,
    forecast: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Episode")]
struct AlertSpan {
    start: f64,
    end: Option<f64>,
    reason: String,
}

/// The density of the newest records, and that of a monitor's reference or else of the window.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Curves")]
struct DensityCurves {
    at: Vec<f64>,
    now: Vec<f64>,
    reference: Vec<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Regimes {
    components: Vec<Regime>,
    /// The likeliest component for each point of the series.
    of: Vec<Option<i64>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Regime {
    component: i64,
    weight: f64,
    mean: f64,
    sd: f64,
}

/// The key in an operator that has the drawn column.
struct ChartSource<'a> {
    key: KeyView<'a>,
    /// The drawn column's index among that operator's values.
    column: usize,
}

impl KeyChart {
    /// `keys` is the key in each operator that has it. Without a `requested` column, the first is drawn.
    pub(super) fn new(keys: Vec<KeyView<'_>>, requested: Option<&str>) -> Result<Self, String> {
        let names: IndexSet<&String> = keys.iter().flat_map(|key| &key.operator.schema().values).collect();
        let values = Vec::from_iter(names.into_iter().cloned());
        let first = values.first().ok_or("the key has no numbers to draw")?;
        let chosen =
            find_column("value", requested.unwrap_or(first), &values).map_err(|fault| fault.to_string())?;
        let value = values[chosen].clone();

        let mut sources = Vec::new();
        for key in keys {
            if let Some(column) = key.operator.schema().values.iter().position(|name| *name == value) {
                sources.push(ChartSource { key, column });
            }
        }
        let longest =
            sources.iter().max_by_key(|source| source.key.window.len()).expect("an operator has the column");
        let window = views::complete(longest.key.window, &[longest.column]);
        let clock = longest.key.operator.schema().clock;
        let first_drawn = window.len().saturating_sub(DRAWN_RECORDS);
        let series = window.column(0)[first_drawn..].to_vec();
        let recent = &series[series.len().saturating_sub(RECENT_RECORDS)..];

        let alerting = sources.iter().find(|source| source.key.operator.has(Capability::Alerts));
        let reference = alerting.and_then(|source| source.key.reference_values(source.column));
        Ok(Self {
            key: longest.key.name.to_owned(),
            dated: clock == Clock::Dates,
            times: window.times()[first_drawn..].iter().map(|&time| chart_time(time, clock)).collect(),
            held: sources
                .iter()
                .find_map(|source| source.key.held_time())
                .map(|time| chart_time(time, clock)),
            unlearned: alerting.map_or_else(Vec::new, |source| source.key.unlearned()),
            alerts: alerting.map(|source| alert_spans(&source.key, clock)),
            density: density_curves(recent, reference.unwrap_or(window.column(0))),
            forecast: sources.iter_mut().find_map(|source| forecast_fan(source, clock)),
            regimes: regimes(&mut sources, &window, &value, &series),
            series,
            value,
            values,
        })
    }
}

/// A date in milliseconds, and any other time in its column's own unit.
fn chart_time(time: i64, clock: Clock) -> f64 {
    if clock == Clock::Dates { clock.number(time) * 1e3 } else { clock.number(time) }
}

fn alert_spans(key: &KeyView<'_>, clock: Clock) -> Vec<AlertSpan> {
    let mut spans = Vec::new();
    for alert in key.alerts() {
        spans.push(AlertSpan {
            start: chart_time(alert.opened, clock),
            end: alert.closed.map(|time| chart_time(time, clock)),
            reason: alert.reason.into_owned(),
        });
    }
    spans
}

fn forecast_fan(source: &mut ChartSource<'_>, clock: Clock) -> Option<ForecastFan> {
    // An operator forecasts only its first column.
    if source.column != 0 {
        return None;
    }
    let operator = source.key.operator;
    let time_cell = operator.column("target_time")?;
    let number_cells = [operator.column("forecast")?, operator.column("lower")?, operator.column("upper")?];
    let steps = operator.plan.rows_per_answer.clamp(MIN_FORECAST_STEPS, DRAWN_RECORDS);
    let mut fan = ForecastFan::default();
    for row in source.key.forecast(steps).iter() {
        if let Cell::Time(time) = row.cells[time_cell]
            && let [Some(forecast), Some(lower), Some(upper)] =
                number_cells.map(|cell| row.cells[cell].number())
        {
            fan.times.push(chart_time(time, clock));
            fan.forecast.push(forecast);
            fan.lower.push(lower);
            fan.upper.push(upper);
        }
    }
    if fan.times.is_empty() { None } else { Some(fan) }
}

/// Both curves have the reference's bandwidth, so that they can be compared.
fn density_curves(recent: &[f64], reference: &[f64]) -> Option<DensityCurves> {
    let by_rule = smoother(None)?;
    let reference_fit = by_rule.fit(&window_of(reference));
    let reference_curve = by_rule.curve(&reference_fit);
    let widths = reference_curve.widths();
    if widths.is_empty() {
        return None;
    }
    let fixed = smoother(Some(Bandwidth::Fixed(widths)))?;
    // The grid spans both sets of values.
    let (grid, _) = fixed.check(&CURVE_POINTS.to_string().parse().ok()?).ok()?;
    let combined_fit = fixed.fit(&window_of(&[reference, recent].concat()));
    let at = fixed.curve(&combined_fit).grid(&grid);
    let recent_fit = fixed.fit(&window_of(recent));
    Some(DensityCurves {
        now: heights(&fixed.curve(&recent_fit), &at),
        reference: heights(&reference_curve, &at),
        at,
    })
}

/// A Gaussian smoother for one column.
fn smoother(bandwidth: Option<Bandwidth>) -> Option<DensityFitter> {
    DensityFitter::new(None, None, bandwidth, &Schema::new([""], Clock::Positions), vec![0]).ok()
}

fn window_of(values: &[f64]) -> Window {
    let mut window = Window::new(1, false);
    for &value in values {
        window.insert(Sample::new(0, &[value], 1.0));
    }
    window
}

fn heights(curve: &Curve<'_>, points: &[f64]) -> Vec<f64> {
    curve.densities(points).iter().map(|row| row.cells[0].number().map_or(0.0, f64::exp)).collect()
}

/// The components of a mixture operator, or else of a fit to the `window` of the column called `value`.
fn regimes(sources: &mut [ChartSource<'_>], window: &Window, value: &str, series: &[f64]) -> Option<Regimes> {
    let (columns, rows) = match sources.iter_mut().find_map(|source| source.key.mixture_parameters()) {
        Some(parameters) => parameters,
        None => {
            let mixture = BatchMixture::new(None, None, &Schema::new([value], Clock::Positions)).ok()?;
            (mixture.columns(), mixture.fit(window))
        }
    };
    let mut components = Vec::new();
    for row in rows.iter() {
        components.push(regime(&columns, row, value)?);
    }
    let normals = Vec::from_iter(components.iter().map(|regime| [regime.weight, regime.mean, regime.sd]));
    let mut likeliest = Vec::with_capacity(series.len());
    for &point in series {
        likeliest.push(views::likeliest(&normals, point).map(|index| components[index].component));
    }
    Some(Regimes { components, of: likeliest })
}

/// The marginal, in the column called `value`, of the component that a row of parameters describes.
fn regime(columns: &[Column], row: RowView<'_>, value: &str) -> Option<Regime> {
    let number = |name: &str| {
        let cell = columns.iter().position(|column| column.name == name)?;
        row.cells[cell].number()
    };
    Some(Regime {
        component: number("component")? as i64,
        weight: number("weight")?,
        mean: number(&format!("mean_{value}"))?,
        sd: number(&format!("variance_{value}"))?.sqrt(),
    })
}
