//! The errors of a forecast and its baselines: by step, by key, and over all. With quantiles, also by the local hour.

use kernelflow_operators::evaluation::Errors;
use serde::{Deserialize, Serialize};

use super::Report;
use super::by_key::{ByKey, get_or_insert};
use super::table::{ReportLine, ReportSection, ReportTable, score};
use crate::record::Figure;
use crate::{Calendar, Cell, ColumnKind, Mark, Operator, Panel, RowView, Tone, codec};

const METHODS: [&str; 4] = ["forecast", "autoregression", "seasonal_naive", "last_value"];

/// The errors of each of the [`METHODS`].
type ForecastErrors = [Errors; METHODS.len()];

pub(crate) struct ForecastReport {
    method_columns: [usize; METHODS.len()],
    step_column: usize,
    lower_column: usize,
    upper_column: usize,
    scale_column: usize,
    /// The level and the column of each quantile.
    quantiles: Vec<(f64, usize)>,
    /// The calendar by whose hours errors are told apart, if they are.
    calendar: Option<Calendar>,
    keys: ByKey<KeyForecasts>,
}

#[derive(Default, Serialize, Deserialize)]
struct KeyForecasts {
    last_time: i64,
    /// MASE's denominator, as it stood at the last record.
    scale: f64,
    /// The errors at each step ahead, from step 1.
    steps: Vec<ForecastErrors>,
    /// The errors at each hour of the day, from 0.
    hours: Vec<ForecastErrors>,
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
        let level = |name: &str| name.strip_prefix('q')?.parse::<f64>().ok();
        let columns = operator.columns().iter().enumerate();
        let quantiles =
            Vec::from_iter(columns.filter_map(|(index, column)| Some((level(&column.name)?, index))));
        let schema = operator.schema();
        Self {
            calendar: (!quantiles.is_empty() && schema.has_dates()).then(|| schema.calendar.clone()),
            quantiles,
            method_columns: METHODS.map(column),
            step_column: column("step"),
            lower_column: column("lower"),
            upper_column: column("upper"),
            scale_column: column("scale"),
            keys: ByKey::default(),
        }
    }

    /// The errors over all keys of each step or hour that has any forecasts, after its number. Those count from `first`.
    fn over_keys(
        &self,
        first: i64,
        parts: fn(&KeyForecasts) -> &[ForecastErrors],
    ) -> Vec<(i64, ForecastErrors)> {
        let mut totals = Vec::new();
        for forecasts in self.keys.values() {
            totals.resize(totals.len().max(parts(forecasts).len()), ForecastErrors::default());
            for (total, part) in totals.iter_mut().zip(parts(forecasts)) {
                pool(total, part, forecasts.scale);
            }
        }
        (first..).zip(totals).filter(|(_, errors)| errors[0].count() > 0).collect()
    }

    fn by_step(&self) -> Vec<(i64, ForecastErrors)> {
        self.over_keys(1, |forecasts| &forecasts.steps)
    }

    /// A line for each method.
    fn lines(
        &self,
        key: &str,
        time: i64,
        [step, hour]: [Option<i64>; 2],
        errors: ForecastErrors,
    ) -> Vec<ReportLine> {
        let number = |number: Option<i64>| number.map_or(Cell::Empty, Cell::Integer);
        let has_quantiles = !self.quantiles.is_empty();
        let mut lines = Vec::new();
        for (method, errors) in METHODS.into_iter().zip(errors) {
            let mut cells = vec![number(step)];
            cells.extend(has_quantiles.then(|| number(hour)));
            cells.extend([Cell::Text(method.into()), Cell::Integer(errors.count() as i64)]);
            let scores = [
                errors.mae(),
                errors.rmse(),
                errors.smape(),
                errors.mase(),
                errors.coverage(),
                errors.width(),
            ];
            cells.extend(scores.map(score));
            cells.extend(has_quantiles.then(|| score(errors.pinball())));
            lines.push(ReportLine { key: key.to_owned(), time, cells });
        }
        lines
    }
}

impl Report for ForecastReport {
    fn save(&self) -> Vec<u8> {
        codec::to_bytes(&self.keys)
    }

    fn load(&mut self, mut bytes: &[u8]) -> Result<(), codec::Error> {
        self.keys = codec::decode(&mut bytes)?;
        Ok(())
    }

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
        let hour = self.calendar.as_ref().map(|calendar| calendar.hour(time));
        forecasts
            .hours
            .resize(forecasts.hours.len().max(hour.map_or(0, |hour| hour + 1)), ForecastErrors::default());
        let actual = row.values[0];
        for part in
            [&mut forecasts.steps[step - 1]].into_iter().chain(hour.map(|hour| &mut forecasts.hours[hour]))
        {
            for (method, (errors, column)) in part.iter_mut().zip(self.method_columns).enumerate() {
                let forecast = number(column).expect("a method with no answer gives the last value");
                // The distribution belongs to the first method alone: a baseline's quantiles are all its forecast.
                let own = |column: usize| number(column).filter(|_| method == 0);
                errors.add(actual, forecast, own(self.lower_column).zip(own(self.upper_column)));
                let quantiles =
                    self.quantiles.iter().map(|&(level, column)| (level, own(column).unwrap_or(forecast)));
                errors.add_quantiles(actual, quantiles);
            }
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
            by_key.extend(self.lines(key, forecasts.last_time, [None; 2], errors));
            forecasts.pool_into(&mut all);
        }
        let steps = self.by_step();
        let by_step =
            steps.iter().flat_map(|&(step, errors)| self.lines("", time, [Some(step), None], errors));
        let hours = self.over_keys(0, |forecasts| &forecasts.hours);
        let by_hour =
            hours.iter().flat_map(|&(hour, errors)| self.lines("", time, [None, Some(hour)], errors));
        let mut columns = vec![
            ("step", ColumnKind::Integer),
            ("method", ColumnKind::Text),
            ("forecasts", ColumnKind::Integer),
        ];
        columns.extend(
            ["mae", "rmse", "smape", "mase", "coverage", "width"].map(|name| (name, ColumnKind::Number)),
        );
        if !self.quantiles.is_empty() {
            columns.insert(1, ("hour", ColumnKind::Integer));
            columns.push(("pinball", ColumnKind::Number));
        }
        let sections = vec![
            ReportSection { by: "key", redundant: self.keys.len() == 1, lines: by_key },
            ReportSection { by: "step", redundant: steps.len() == 1, lines: by_step.collect() },
            ReportSection { by: "hour", redundant: hours.len() <= 1, lines: by_hour.collect() },
            ReportSection { by: "all", redundant: false, lines: self.lines("", time, [None; 2], all) },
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
