//! A view's rows for one key.

use kernelflow_operators::views;

use super::sheet::{Row, Sheet};
use super::view::{Ask, OfCurve, View};
use crate::engine::KeyView;
use crate::{Cell, Distribution, Grid, Question, Status};

impl View {
    pub(super) fn group<'a>(&self, tags: crate::Texts<'a>) -> Option<&'a str> {
        self.tag.map(|tag| tags.get(tag))
    }

    /// A key whose window is empty has none.
    pub(super) fn rows(&self, key: &mut KeyView<'_>) -> Vec<Row> {
        let (operator, window) = (key.operator, key.window);
        if window.is_empty() {
            return Vec::new();
        }
        let shared = [("group", self.group(key.tags())), ("key", Some(key.name))];
        let mut sheet = Sheet::new(key.name, &shared, operator.schema().clock, key.places());
        match &self.ask {
            Ask::Curve(smoother, question) => {
                let own = if self.is_own { key.distribution() } else { None };
                let dimensions = self.columns.len();
                match own {
                    Some(own) => {
                        let fitted_grid = |grid: &Grid| smoother.curve(&smoother.fit(window)).grid(grid);
                        question.write(&*own, dimensions, fitted_grid, &mut sheet);
                    }
                    None => question.write(
                        &smoother.curve(&smoother.fit(window)),
                        dimensions,
                        |_| Vec::new(),
                        &mut sheet,
                    ),
                }
            }
            Ask::Mixture(batch) => {
                let own = if self.is_own { key.mixture_parameters() } else { None };
                let (columns, rows) = own
                    .unwrap_or_else(|| (batch.columns(), batch.fit(&views::complete(window, &self.columns))));
                rows.iter().for_each(|row| sheet.end_with(&columns, row));
            }
            Ask::Forecast(horizon) => {
                key.forecast(*horizon).iter().for_each(|row| sheet.end_with(operator.columns(), row));
            }
            Ask::Points(points) => {
                let mut rows = key.answer(Question::Points(points));
                let (dates, columns) =
                    (rows.take_dates(), operator.points().map_or(0..0, |shape| shape.columns.clone()));
                for (index, row) in rows.iter().enumerate() {
                    let time =
                        dates[..dates.partition_point(|date| date.0 <= index)].last().map(|date| date.1);
                    sheet.point(time, &row.values[columns.clone()]).end_with(operator.columns(), row);
                }
            }
            Ask::Alerts => {
                if let Some(alert) = key.open_alert() {
                    sheet
                        .cell("episode", &Cell::Integer(alert.episode))
                        .cell("opened", &Cell::Time(alert.opened));
                    sheet.text("reason", &alert.reason).end(&Status::OK);
                }
            }
            Ask::Anomalies(_) | Ask::Outliers(_) => {}
        }
        sheet.rows
    }
}

impl OfCurve {
    pub(super) fn write(
        &self,
        curve: &dyn Distribution,
        dimensions: usize,
        fitted_grid: impl Fn(&Grid) -> Vec<f64>,
        sheet: &mut Sheet,
    ) {
        let status = |answer: Option<f64>| answer.map_or(Status::WARMING_UP, |_| Status::OK);
        let densities = |points: &[f64], sheet: &mut Sheet| {
            for row in curve.log_densities(points, dimensions).iter() {
                let log = row.cells[0].number();
                // Beyond every kernel's reach the density is known, and has no logarithm.
                let density = log.map(f64::exp).or((*row.status == Status::NO_SUPPORT).then_some(0.0));
                sheet
                    .point(None, row.values)
                    .number("density", density)
                    .number("log_density", log)
                    .end(row.status);
            }
        };
        match self {
            Self::Points(points) => densities(points, sheet),
            Self::Grid(grid) => match &curve.grid_points(grid).unwrap_or_else(|| fitted_grid(grid))[..] {
                [] => sheet
                    .number("at", None)
                    .number("density", None)
                    .number("log_density", None)
                    .end(&status(None)),
                points => densities(points, sheet),
            },
            &Self::Range(low, high) => {
                let answer =
                    curve.probability(low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY));
                sheet
                    .number("low", low)
                    .number("high", high)
                    .number("probability", answer)
                    .end(&status(answer));
            }
            Self::Quantiles(levels) => {
                for (&level, answer) in levels.iter().map(|level| (level, curve.quantile(*level))) {
                    sheet.number("level", Some(level)).number("quantile", answer).end(&status(answer));
                }
            }
        }
    }
}
