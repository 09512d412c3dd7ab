//! One column of one key, as the dashboard draws it. Each operator adds what it knows.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

mod distributions;
mod thinning;

use std::ops::Range;

use indexmap::IndexSet;
use kernelflow_operators::labels::MetricKey;
use kernelflow_operators::views;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AlertId;
use crate::engine::KeyView;
use crate::query::plan::find_column;
use crate::query::ranking::anomaly_score;
use crate::{Alert, Capability, Cell, Clock};
use distributions::{DensityCurves, Regimes, density_curves, regimes};

/// How many of the newest records are drawn, unless the request says.
const DRAWN_RECORDS: usize = 512;
/// More records than this are thinned.
const DRAWN_POINTS: usize = 1500;
const DRAWN_OUTAGES: usize = 100;
/// How many of the newest records stand for the present in the density chart.
const RECENT_RECORDS: usize = 48;
const MIN_FORECAST_STEPS: usize = 24;
/// The records that are drawn before an alert, and after it.
const RECORDS_AROUND_ALERT: usize = 48;

/// What is to be drawn. Without a `column`, that of the alert is, or else the key's first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ChartRequest {
    pub(crate) key: String,
    pub(crate) column: Option<String>,
    /// The records between two times of the chart; or else those around an alert; or else the newest so many.
    pub(crate) span: Option<[f64; 2]>,
    pub(crate) alert: Option<AlertId>,
    pub(crate) records: Option<usize>,
}

/// Times are milliseconds since 1970 if `dated`, and otherwise in their column's own unit.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Portrait")]
pub(crate) struct KeyChart {
    key: String,
    /// The columns that the key has, and the one that is drawn.
    values: Vec<String>,
    value: String,
    /// What the column is called for a person: the field or the metric, if each is a series. Its unit follows if that is known.
    label: String,
    unit: Option<String>,
    dated: bool,
    times: Vec<f64>,
    series: Vec<f64>,
    /// The number of records that those stand for. If it is larger, they have been thinned to their extremes.
    records: usize,
    /// The indices of the points that follow an outage.
    outages: Vec<usize>,
    /// Whether the points are those that were kept with the alert, since its readings have left the window.
    kept: bool,
    /// Null if the window has no reading of the column.
    window: Option<WindowExtent>,
    /// The newest record's score and status, as in the list of keys.
    score: Option<f64>,
    status: String,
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

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Extent")]
struct WindowExtent {
    records: usize,
    /// The times of its oldest and its newest reading, and the newest itself.
    first: f64,
    last: f64,
    latest: f64,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Fan")]
struct ForecastFan {
    times: Vec<f64>,
    forecast: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
    /// The share of outcomes that should fall between those.
    level: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Episode")]
struct AlertSpan {
    /// Its id in `/v1/alerts`.
    id: String,
    start: f64,
    end: Option<f64>,
    reason: String,
    /// The column at fault when it opened, and the ends of the range that was expected of its readings. An open end is null.
    column: Option<String>,
    expected: Option<[Option<f64>; 2]>,
}

/// The key in an operator that has the drawn column.
struct ChartSource<'a> {
    stage: &'a str,
    key: KeyView<'a>,
    /// The drawn column's index among that operator's values.
    column: usize,
}

/// The alert that a chart is about.
struct ChosenAlert<'a> {
    alert: Alert<'a>,
    /// The column that its stretch is of.
    column: &'a str,
    stretch: &'a [(i64, f64)],
}

impl<'a> ChosenAlert<'a> {
    fn find(id: &AlertId, keys: &[(&str, KeyView<'a>)]) -> Option<Self> {
        let (_, key) = keys.iter().find(|(stage, _)| *stage == id.operator)?;
        let alert = key
            .alerts()
            .into_iter()
            .find(|alert| (alert.episode, alert.opened) == (id.episode, id.opened()))?;
        let details = key.alert_details(alert.episode);
        let column =
            key.operator.schema().values.get(details.and_then(|details| details.column).unwrap_or(0))?;
        Some(Self { alert, column, stretch: details.map_or(&[], |details| details.stretch) })
    }
}

impl ChartRequest {
    /// The indices of the `times` that it asks for. A span gains a record at each end, so that its line reaches the edges.
    fn range(&self, times: &[i64], clock: Clock, alert: Option<&Alert<'_>>) -> Range<usize> {
        let (start, end, margin) = match (self.span, alert) {
            (Some([from, until]), _) => {
                let start = times.partition_point(|&time| chart_time(time, clock) < from);
                (start, times.partition_point(|&time| chart_time(time, clock) <= until).max(start), 1)
            }
            (None, Some(alert)) => {
                let end = times.partition_point(|&time| alert.closed.is_none_or(|closed| time <= closed));
                (times.partition_point(|&time| time < alert.opened), end, RECORDS_AROUND_ALERT)
            }
            (None, None) => {
                (times.len().saturating_sub(self.records.unwrap_or(DRAWN_RECORDS)), times.len(), 0)
            }
        };
        start.saturating_sub(margin)..times.len().min(end + margin)
    }
}

impl KeyChart {
    /// `keys` is the key in each operator that has it, after that operator's name.
    pub(super) fn new<'a>(keys: Vec<(&'a str, KeyView<'a>)>, request: &ChartRequest) -> Result<Self, String> {
        let names: IndexSet<&String> =
            keys.iter().flat_map(|(_, key)| &key.operator.schema().values).collect();
        let values = Vec::from_iter(names.into_iter().cloned());
        let first = values.first().ok_or("the key has no numbers to draw")?;
        let chosen = request.alert.as_ref().and_then(|id| ChosenAlert::find(id, &keys));
        let wanted =
            request.column.as_deref().or(chosen.as_ref().map(|chosen| chosen.column)).unwrap_or(first);
        let value = values[find_column("value", wanted, &values).map_err(|fault| fault.to_string())?].clone();

        let mut sources = Vec::new();
        for (stage, key) in keys {
            if let Some(column) = key.operator.schema().values.iter().position(|name| *name == value) {
                sources.push(ChartSource { stage, key, column });
            }
        }
        let longest =
            sources.iter().max_by_key(|source| source.key.window.len()).expect("an operator has the column");
        let window = views::complete(longest.key.window, &[longest.column]);
        let schema = longest.key.operator.schema();
        let clock = schema.clock;
        let (all_times, all_readings) = (window.times(), window.column(0));

        let has_left = |chosen: &&ChosenAlert<'_>| {
            request.span.is_none()
                && chosen.column == value
                && all_times.first().is_none_or(|&oldest| oldest > chosen.alert.opened)
        };
        let stretch = chosen.as_ref().filter(has_left).map_or(&[][..], |chosen| chosen.stretch);
        let (kept_times, kept_readings): (Vec<_>, Vec<_>) =
            stretch.iter().copied().filter(|(_, reading)| !reading.is_nan()).unzip();
        let kept = !kept_times.is_empty();
        let (times, readings, range) = if kept {
            (&kept_times[..], &kept_readings[..], 0..kept_times.len())
        } else {
            (
                all_times,
                all_readings,
                request.range(all_times, clock, chosen.as_ref().map(|chosen| &chosen.alert)),
            )
        };
        let outages = thinning::outages(times, range.clone(), DRAWN_OUTAGES);
        let mut drawn = thinning::thinned(readings, range.clone(), DRAWN_POINTS);
        drawn.extend(outages.iter().flat_map(|&index| [index - 1, index]));
        drawn.sort_unstable();
        drawn.dedup();
        let series = Vec::from_iter(drawn.iter().map(|&index| readings[index]));

        let monitors = || sources.iter().filter(|source| source.key.operator.has(Capability::Alerts));
        let alerts =
            monitors().next().map(|_| monitors().flat_map(|source| alert_spans(source, clock)).collect());
        let unlearned = monitors().next().map_or_else(Vec::new, |source| source.key.unlearned());
        let reference = monitors().next().and_then(|source| source.key.reference_values(source.column));
        let recent = &all_readings[all_readings.len().saturating_sub(RECENT_RECORDS)..];
        let label = if schema.has_labels && value == "value" {
            MetricKey::new(&request.key).get("_field").into_owned()
        } else {
            value.clone()
        };
        let judge =
            sources.iter().position(|source| source.key.operator.has(Capability::AnomalyScore)).unwrap_or(0);
        Ok(Self {
            key: request.key.clone(),
            unit: schema.units.iter().find(|(name, _)| *name == label).map(|(_, unit)| unit.clone()),
            label,
            dated: clock == Clock::Dates,
            times: drawn.iter().map(|&index| chart_time(times[index], clock)).collect(),
            records: range.len(),
            outages: (0..drawn.len()).filter(|&place| outages.contains(&drawn[place])).collect(),
            kept,
            window: all_times.last().map(|&last| WindowExtent {
                records: all_times.len(),
                first: chart_time(all_times[0], clock),
                last: chart_time(last, clock),
                latest: all_readings[all_times.len() - 1],
            }),
            held: sources
                .iter()
                .find_map(|source| source.key.held_time())
                .map(|time| chart_time(time, clock)),
            unlearned,
            alerts,
            density: density_curves(&sources, recent, reference.unwrap_or(all_readings)),
            score: anomaly_score(&sources[judge].key, &mut Vec::new()),
            status: sources[judge].key.status().to_string(),
            forecast: sources.iter_mut().find_map(|source| forecast_fan(source, clock)),
            regimes: regimes(&mut sources, &window, &value, &series),
            series,
            value,
            values,
        })
    }
}

/// A date in milliseconds, and any other time in its column's own unit.
pub(super) fn chart_time(time: i64, clock: Clock) -> f64 {
    if clock == Clock::Dates { clock.number(time) * 1e3 } else { clock.number(time) }
}

fn alert_spans(ChartSource { stage, key, .. }: &ChartSource<'_>, clock: Clock) -> Vec<AlertSpan> {
    let mut spans = Vec::new();
    for alert in key.alerts() {
        let details = key.alert_details(alert.episode);
        let column = details.and_then(|details| key.operator.schema().values.get(details.column?));
        let expected = details
            .and_then(|details| details.expected)
            .filter(|ends| ends.iter().any(|end| end.is_finite()));
        spans.push(AlertSpan {
            id: AlertId::new(stage, key.name, &alert).to_string(),
            start: chart_time(alert.opened, clock),
            end: alert.closed.map(|time| chart_time(time, clock)),
            reason: alert.reason.into_owned(),
            column: column.cloned(),
            expected: expected.map(|ends| ends.map(|end| end.is_finite().then_some(end))),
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
    let level = operator
        .options
        .iter()
        .find(|(name, ..)| *name == "level")
        .and_then(|(_, level, _)| level?.parse().ok());
    let mut fan = ForecastFan { level, ..ForecastFan::default() };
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
