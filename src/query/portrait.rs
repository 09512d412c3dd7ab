//! One column of one key, as the dashboard draws it. Each operator adds what it knows.

use kernelflow_operators::views::{self, BatchMixture, Smoother};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::find;
use crate::engine::KeyView;
use crate::{Alert, Bandwidth, Capability, Cell, Clock, Sample, Schema, Window};

/// The newest records that are drawn, and of those the ones that stand for the present.
const DRAWN: usize = 512;
const RECENT: usize = 48;
/// The fewest steps in a fan, and the points of a curve.
const STEPS: usize = 24;
const POINTS: usize = 128;

/// Times are milliseconds since 1970 if `dated`, and otherwise in their column's own unit.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Portrait {
    key: String,
    /// The columns that the key has, and the one that is drawn.
    values: Vec<String>,
    value: String,
    dated: bool,
    times: Vec<f64>,
    series: Vec<f64>,
    forecast: Option<Fan>,
    /// Null unless a monitor watches the column.
    alerts: Option<Vec<Episode>>,
    density: Option<Curves>,
    regimes: Option<Regimes>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Fan {
    times: Vec<f64>,
    forecast: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Episode {
    start: f64,
    end: Option<f64>,
    reason: String,
}

/// The density of the newest records, and that of a monitor's reference or else of the window.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Curves {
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

/// `keys` is the key in each operator that has it.
pub(super) fn portrait(mut keys: Vec<KeyView<'_>>, value: Option<&str>) -> Result<Portrait, String> {
    let names = keys.iter().flat_map(|key| &key.operator.schema().values).cloned();
    let values = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(names));
    let first = values.first().ok_or("the key has no numbers to draw")?;
    let value =
        values[find("value", value.unwrap_or(first), &values).map_err(|fault| fault.to_string())?].clone();
    let column = |key: &KeyView<'_>| key.operator.schema().values.iter().position(|name| *name == value);
    keys.retain(|key| column(key).is_some());
    let column = |key: &KeyView<'_>| column(key).unwrap_or_default();

    let longest = keys.iter().max_by_key(|key| key.window.len()).expect("one of them has the column");
    let (window, clock) =
        (views::complete(longest.window, &[column(longest)]), longest.operator.schema().clock);
    let number = |time: i64| clock.number(time) * if clock == Clock::Dates { 1e3 } else { 1.0 };
    let start = window.len().saturating_sub(DRAWN);
    let series = window.column(0)[start..].to_vec();
    let monitor = keys.iter().find(|key| key.operator.has(Capability::Alerts));
    let episode = |alert: Alert<'_>| Episode {
        start: number(alert.opened),
        end: alert.closed.map(number),
        reason: alert.reason.into_owned(),
    };
    let reference = monitor.and_then(|key| key.reference_values(column(key))).unwrap_or(window.column(0));
    Ok(Portrait {
        key: longest.name.to_owned(),
        dated: clock == Clock::Dates,
        times: window.times()[start..].iter().copied().map(number).collect(),
        alerts: monitor.map(|key| key.alerts().into_iter().map(episode).collect()),
        density: curves(&series[series.len().saturating_sub(RECENT)..], reference),
        forecast: keys.iter_mut().filter(|key| column(key) == 0).find_map(|key| fan(key, number)),
        regimes: regimes(&mut keys, &window, &value, &series),
        value: value.clone(),
        series,
        values,
    })
}

fn fan(key: &mut KeyView<'_>, number: impl Fn(i64) -> f64) -> Option<Fan> {
    let steps = key.operator.plan.rows_per_answer.clamp(STEPS, DRAWN);
    let [time, forecast, lower, upper] =
        ["target_time", "forecast", "lower", "upper"].map(|name| key.operator.column(name));
    let cells = [time?, forecast?, lower?, upper?];
    let mut fan = Fan::default();
    for row in key.forecast(steps).iter() {
        if let [&Cell::Time(time), &Cell::Number(forecast), &Cell::Number(lower), &Cell::Number(upper)] =
            cells.map(|cell| &row.cells[cell])
        {
            fan.times.push(number(time));
            fan.forecast.push(forecast);
            fan.lower.push(lower);
            fan.upper.push(upper);
        }
    }
    (!fan.times.is_empty()).then_some(fan)
}

/// Both have the reference's bandwidth, so that they compare.
fn curves(recent: &[f64], reference: &[f64]) -> Option<Curves> {
    let fit = |bandwidth, values: &mut dyn Iterator<Item = &f64>| {
        let smoother =
            Smoother::new(None, None, bandwidth, &Schema::new([""], Clock::Positions), vec![0]).ok()?;
        let mut window = Window::new(1, false);
        values.for_each(|value| _ = window.insert(Sample::new(0, &[*value], 1.0)));
        Some((smoother.fit(&window), smoother))
    };
    let (usual, smoother) = fit(None, &mut reference.iter())?;
    let widths = Some(smoother.curve(&usual).widths()).filter(|widths| !widths.is_empty())?;
    let (both, fixed) = fit(Some(Bandwidth::Fixed(widths.clone())), &mut reference.iter().chain(recent))?;
    let at = fixed.curve(&both).grid(&fixed.check(&POINTS.to_string().parse().ok()?).ok()?.0);
    let (now, _) = fit(Some(Bandwidth::Fixed(widths)), &mut recent.iter())?;
    let heights = |curve: views::Curve<'_>| {
        curve.densities(&at).iter().map(|row| row.cells[0].number().map_or(0.0, f64::exp)).collect()
    };
    Some(Curves { now: heights(fixed.curve(&now)), reference: heights(smoother.curve(&usual)), at })
}

/// From a mixture operator, or else from a fit to the `window`.
fn regimes(keys: &mut [KeyView<'_>], window: &Window, value: &str, series: &[f64]) -> Option<Regimes> {
    let own = keys.iter_mut().find_map(KeyView::mixture_parameters);
    let (columns, rows) = own.or_else(|| {
        let batch = BatchMixture::new(None, None, &Schema::new([value], Clock::Positions)).ok()?;
        Some((batch.columns(), batch.fit(window)))
    })?;
    let regime = |row: crate::RowView<'_>| {
        let cell = |name: &str| row.cells[columns.iter().position(|column| column.name == name)?].number();
        let (mean, variance) = (cell(&format!("mean_{value}"))?, cell(&format!("variance_{value}"))?);
        Some(Regime {
            component: cell("component")? as i64,
            weight: cell("weight")?,
            mean,
            sd: variance.sqrt(),
        })
    };
    let components = rows.iter().map(regime).collect::<Option<Vec<_>>>()?;
    let normals = Vec::from_iter(components.iter().map(|regime| [regime.weight, regime.mean, regime.sd]));
    let of =
        series.iter().map(|&value| Some(components[views::likeliest(&normals, value)?].component)).collect();
    Some(Regimes { components, of })
}
