//! A query's rows for one key.

use kernelflow_operators::views::{self, BatchMixture, DensityFitter};

use super::json_row::{JsonRow, JsonRowWriter};
use super::plan::{Computation, DistributionQuestion, QueryPlan};
use crate::engine::KeyView;
use crate::{Cell, Distribution, Question, Status};

/// A key whose window is empty has no rows.
pub(super) fn key_rows(plan: &QueryPlan, key: &mut KeyView<'_>) -> Vec<JsonRow> {
    if key.window.is_empty() {
        return Vec::new();
    }
    let operator = key.operator;
    let group = plan.group(key.name, key.tags());
    let prefix = [("group", group.as_deref()), ("key", Some(key.name))];
    let mut writer = JsonRowWriter::new(key.name, &prefix, operator.schema().clock, key.places());
    match &plan.computation {
        Computation::Distribution(smoother, question) => {
            write_key_distribution(plan, smoother, question, key, &mut writer)
        }
        Computation::Mixture(mixture) => write_mixture(plan, mixture, key, &mut writer),
        Computation::Forecast { horizon } => {
            writer.estimator_rows(operator.columns(), &key.forecast(*horizon))
        }
        Computation::Points(points) => write_points(points, key, &mut writer),
        Computation::Alerts => write_open_alert(key, &mut writer),
        // These have rows only for whole groups.
        Computation::Anomalies { .. } | Computation::Outliers { .. } | Computation::Totals { .. } => {}
    }
    writer.finish()
}

fn write_key_distribution(
    plan: &QueryPlan,
    smoother: &DensityFitter,
    question: &DistributionQuestion,
    key: &KeyView<'_>,
    writer: &mut JsonRowWriter,
) {
    let dimensions = plan.columns.len();
    let own = if plan.uses_operator_state { key.distribution() } else { None };
    let Some(own) = own else {
        let fitted = smoother.fit(key.window);
        write_distribution(&smoother.curve(&fitted), dimensions, question, writer);
        return;
    };
    if let DistributionQuestion::Grid(grid) = question {
        let points =
            own.grid_points(grid).unwrap_or_else(|| smoother.curve(&smoother.fit(key.window)).grid(grid));
        write_densities(&*own, dimensions, &points, writer);
    } else {
        write_distribution(&*own, dimensions, question, writer);
    }
}

/// Answers a `question` about a distribution over `dimensions` columns.
pub(super) fn write_distribution(
    distribution: &dyn Distribution,
    dimensions: usize,
    question: &DistributionQuestion,
    writer: &mut JsonRowWriter,
) {
    match question {
        DistributionQuestion::Points(points) => write_densities(distribution, dimensions, points, writer),
        DistributionQuestion::Grid(grid) => {
            let points = distribution.grid_points(grid).unwrap_or_default();
            write_densities(distribution, dimensions, &points, writer);
        }
        &DistributionQuestion::Probability { low, high } => {
            let probability =
                distribution.probability(low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY));
            writer.number("low", low);
            writer.number("high", high);
            writer.number("probability", probability);
            writer.end_row(&status_of(probability));
        }
        DistributionQuestion::Quantiles(levels) => {
            for (&level, quantile) in levels.iter().zip(distribution.quantiles(levels)) {
                writer.number("level", Some(level));
                writer.number("quantile", quantile);
                writer.end_row(&status_of(quantile));
            }
        }
    }
}

fn status_of(answer: Option<f64>) -> Status {
    if answer.is_some() { Status::OK } else { Status::WARMING_UP }
}

/// A grid has no `points` while its key warms up, and one row says so.
fn write_densities(
    distribution: &dyn Distribution,
    dimensions: usize,
    points: &[f64],
    writer: &mut JsonRowWriter,
) {
    if points.is_empty() {
        for name in ["at", "density", "log_density"] {
            writer.number(name, None);
        }
        writer.end_row(&Status::WARMING_UP);
        return;
    }
    for row in distribution.log_densities(points, dimensions).iter() {
        let log_density = row.cells[0].number();
        let density = match log_density {
            Some(log_density) => Some(log_density.exp()),
            // Beyond every kernel's reach the density is known, and has no logarithm.
            None if *row.status == Status::NO_SUPPORT => Some(0.0),
            None => None,
        };
        writer.point(None, row.values);
        writer.number("density", density);
        writer.number("log_density", log_density);
        writer.end_row(row.status);
    }
}

fn write_mixture(
    plan: &QueryPlan,
    mixture: &BatchMixture,
    key: &mut KeyView<'_>,
    writer: &mut JsonRowWriter,
) {
    if plan.uses_operator_state
        && let Some((columns, rows)) = key.mixture_parameters()
    {
        writer.estimator_rows(&columns, &rows);
    } else {
        let rows = mixture.fit(&views::complete(key.window, &plan.columns));
        writer.estimator_rows(&mixture.columns(), &rows);
    }
}

fn write_points(points: &[f64], key: &mut KeyView<'_>, writer: &mut JsonRowWriter) {
    let mut rows = key.answer(Question::Points(points));
    let dates = rows.take_dates();
    let point_columns = key.operator.points().map_or(0..0, |shape| shape.columns.clone());
    for (index, row) in rows.iter().enumerate() {
        // A date holds from its first row until the next date.
        let begun = dates.partition_point(|&(first_row, _)| first_row <= index);
        let time = dates[..begun].last().map(|&(_, time)| time);
        writer.point(time, &row.values[point_columns.clone()]);
        writer.end_row_with(key.operator.columns(), row);
    }
}

fn write_open_alert(key: &KeyView<'_>, writer: &mut JsonRowWriter) {
    if let Some(alert) = key.open_alert() {
        writer.cell("episode", &Cell::Integer(alert.episode));
        writer.cell("opened", &Cell::Time(alert.opened));
        writer.text("reason", &alert.reason);
        writer.end_row(&Status::OK);
    }
}
