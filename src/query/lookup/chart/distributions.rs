//! The density and the regimes of a chart's column.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use kernelflow_operators::views::{self, BatchMixture, Curve, DensityFitter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ChartSource;
use crate::{Bandwidth, Clock, Column, RowView, Sample, Schema, Window};

const CURVE_POINTS: usize = 128;

/// The density of the newest records, and that of a monitor's reference or else of the window.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Curves")]
pub(super) struct DensityCurves {
    at: Vec<f64>,
    now: Vec<f64>,
    reference: Vec<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Regimes {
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

/// Both curves have the reference's bandwidth, so that they can be compared. If one of the `sources` is a density, they
/// have its kernel, bandwidth and bounds.
pub(super) fn density_curves(
    sources: &[ChartSource<'_>],
    recent: &[f64],
    reference: &[f64],
) -> Option<DensityCurves> {
    let own =
        sources.iter().find_map(|source| Some((source.key.operator.density_settings()?, source.column)));
    let (settings, column) = own.map_or((None, 0), |(settings, column)| (Some(settings), column));
    let schema = Schema::new(vec![""; column + 1], Clock::Positions);
    let smoother =
        |bandwidth| DensityFitter::new(settings.as_ref(), None, bandwidth, &schema, vec![column]).ok();
    let window_of = |values: &[f64]| {
        let mut window = Window::new(column + 1, false);
        for &value in values {
            window.insert(Sample::new(0, &vec![value; column + 1], 1.0));
        }
        window
    };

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

fn heights(curve: &Curve<'_>, points: &[f64]) -> Vec<f64> {
    curve.densities(points).iter().map(|row| row.cells[0].number().map_or(0.0, f64::exp)).collect()
}

/// The components of a mixture operator, or else of a fit to the `window` of the column called `value`.
pub(super) fn regimes(
    sources: &mut [ChartSource<'_>],
    window: &Window,
    value: &str,
    series: &[f64],
) -> Option<Regimes> {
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
