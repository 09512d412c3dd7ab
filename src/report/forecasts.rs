//! The errors of a forecast and its baselines: by step, by key, and over all.

use kernelflow_operators::evaluation::Errors;

use super::Report;
use super::by_key::{ByKey, get_or_insert};
use super::table::{ReportLine, ReportSection, ReportTable, score};
use crate::record::Figure;
use crate::{Cell, ColumnKind, Mark, Operator, Panel, RowView, Tone};

const METHODS: [&str; 4] = ["forecast", "autoregression", "seasonal_naive", "last_value"];

/// The errors of each of the [`METHODS`].
type ForecastErrors = [Errors; METHODS.len()];

pub(crate) struct ForecastReport {
    method_columns: [usize; METHODS.len()],
    step_column: usize,
    lower_column: usize,
    upper_column: usize,
    scale_column: usize,
    keys: ByKey<KeyForecasts>,
}

#[derive(Default)]
struct KeyForecasts {
    last_time: i64,
    /// MASE's denominator, as it stood at the last record.
    scale: f64,
    /// The errors at each step ahead, from step 1.
    steps: Vec<ForecastErrors>,
}

impl KeyForecasts {
    /// Adds the errors of every step to `total`.
    fn pool_into(&self, total: &mut ForecastErrors) {
        for step in &self.steps {
            pool(total, step, self.scale);
        }
    }
}

fn pool(total: &mut ForecastErrors, part: &ForecastErrors, scale: f64) {
    for (total, part) in total.iter_mut().zip(part) {
        total.pool(part, scale);
    }
}

impl ForecastReport {
    /// A report on the rows of a `backtest` operator.
    pub(crate) fn new(operator: &Operator) -> Self {
        let column = |name| operator.column(name).expect("a backtest has this column");
        Self {
            method_columns: METHODS.map(column),
            step_column: column("step"),
            lower_column: column("lower"),
            upper_column: column("upper"),
            scale_column: column("scale"),
            keys: ByKey::default(),
        }
    }

    /// The number of each step that has any forecasts, with its errors over all keys.
    fn by_step(&self) -> Vec<(i64, ForecastErrors)> {
        let mut totals = Vec::new();
        for forecasts in self.keys.values() {
            totals.resize(totals.len().max(forecasts.steps.len()), ForecastErrors::default());
            for (total, step) in totals.iter_mut().zip(&forecasts.steps) {
                pool(total, step, forecasts.scale);
            }
        }
        (1..).zip(totals).filter(|(_, errors)| errors[0].count() > 0).collect()
    }
}

/// A line for each method.
fn lines(key: &str, time: i64, step: Cell, errors: ForecastErrors) -> impl Iterator<Item = ReportLine> {
    METHODS.into_iter().zip(errors).map(move |(method, errors)| {
        let mut cells = vec![step.clone(), Cell::Text(method.into()), Cell::Integer(errors.count() as i64)];
        let scores =
            [errors.mae(), errors.rmse(), errors.smape(), errors.mase(), errors.coverage(), errors.width()];
        cells.extend(scores.map(score));
        ReportLine { key: key.to_owned(), time, cells }
    })
}

impl Report for ForecastReport {
    fn observe(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let number = |column: usize| row.cells[column].number();
        let Some(step) = number(self.step_column) else { return };
        let step = step as usize;
        let forecasts = get_or_insert(&mut self.keys, key, KeyForecasts::default);
        forecasts.last_time = time;
        if let Some(scale) = number(self.scale_column) {
            forecasts.scale = scale;
        }
        forecasts.steps.resize(forecasts.steps.len().max(step), ForecastErrors::default());
        // The interval belongs to the first method alone: the baselines have none.
        let mut interval = number(self.lower_column).zip(number(self.upper_column));
        for (errors, column) in forecasts.steps[step - 1].iter_mut().zip(self.method_columns) {
            let forecast = number(column).expect("a method with no answer gives the last value");
            errors.add(row.values[0], forecast, interval.take());
        }
    }

    fn table(&self) -> Result<ReportTable, String> {
        let time = self.keys.values().map(|forecasts| forecasts.last_time).max();
        let time =
            time.ok_or("no forecast met its outcome; each key needs more records, or see --skip and --key")?;
        let mut by_key = Vec::new();
        let mut all = ForecastErrors::default();
        for (key, forecasts) in &self.keys {
            let mut errors = ForecastErrors::default();
            forecasts.pool_into(&mut errors);
            by_key.extend(lines(key, forecasts.last_time, Cell::Empty, errors));
            forecasts.pool_into(&mut all);
        }
        let steps = self.by_step();
        let by_step = steps.iter().flat_map(|&(step, errors)| lines("", time, Cell::Integer(step), errors));
        let mut columns = vec![
            ("step", ColumnKind::Integer),
            ("method", ColumnKind::Text),
            ("forecasts", ColumnKind::Integer),
        ];
        columns.extend(
            ["mae", "rmse", "smape", "mase", "coverage", "width"].map(|name| (name, ColumnKind::Number)),
        );
        let sections = vec![
            ReportSection { by: "key", redundant: self.keys.len() == 1, lines: by_key },
            ReportSection { by: "step", redundant: steps.len() == 1, lines: by_step.collect() },
            ReportSection { by: "all", redundant: false, lines: lines("", time, Cell::Empty, all).collect() },
        ];
        Ok(ReportTable::new(&columns, sections))
    }

    fn illustrate(&self, figures: &mut Vec<Figure>) {
        let steps = self.by_step();
        if steps.len() < 2 {
            return;
        }
        let mut panel = Panel::new("step", "MASE");
        for (index, method) in METHODS.into_iter().enumerate() {
            let points =
                steps.iter().map(|(step, errors)| [*step as f64, errors[index].mase().unwrap_or(f64::NAN)]);
            panel = panel.with(method, Tone::Series(index), Mark::Line(points.collect()));
        }
        let key = if self.keys.len() > 1 { "All keys" } else { "" };
        figures.insert(0, Figure { order: 0, key: key.to_owned(), panels: vec![panel] });
    }
}
