//! The errors of a forecast and its baselines: by step, by key, and over all.

use indexmap::IndexMap;
use kernelflow_operators::evaluation::Errors;

use super::table::{Line, Section, score};
use super::{Report, Table};
use crate::record::Figure;
use crate::{Cell, ColumnKind, Mark, Operator, Panel, RowView, Tone};

const METHODS: [&str; 4] = ["forecast", "autoregression", "seasonal_naive", "last_value"];

/// The errors of each method.
type Scores = [Errors; METHODS.len()];

pub(crate) struct ForecastReport {
    /// The indices of the operator's columns.
    methods: [usize; METHODS.len()],
    others: [usize; 4],
    keys: IndexMap<String, Series, foldhash::fast::RandomState>,
}

#[derive(Default)]
struct Series {
    time: i64,
    /// MASE's denominator, as it stood at the last record.
    scale: f64,
    steps: Vec<Scores>,
}

fn pool(total: &mut Scores, part: &Scores, scale: f64) {
    total.iter_mut().zip(part).for_each(|(total, part)| total.pool(part, scale));
}

impl Series {
    fn pool_into(&self, mut total: Scores) -> Scores {
        self.steps.iter().for_each(|step| pool(&mut total, step, self.scale));
        total
    }
}

impl ForecastReport {
    /// For the rows of a `backtest` operator.
    pub(crate) fn new(operator: &Operator) -> Self {
        let column = |name| operator.column(name).expect("a backtest has this column");
        let others = ["step", "lower", "upper", "scale"].map(column);
        Self { methods: METHODS.map(column), others, keys: IndexMap::default() }
    }

    /// The scores of each step that has any, with its number.
    fn by_step(&self) -> Vec<(i64, Scores)> {
        let mut steps = Vec::new();
        for series in self.keys.values() {
            steps.resize(steps.len().max(series.steps.len()), Scores::default());
            steps.iter_mut().zip(&series.steps).for_each(|(total, step)| pool(total, step, series.scale));
        }
        (1..).zip(steps).filter(|(_, scores)| scores[0].count() > 0).collect()
    }
}

fn lines(key: &str, time: i64, step: Cell, scores: Scores) -> impl Iterator<Item = Line> {
    METHODS.into_iter().zip(scores).map(move |(method, errors)| {
        let mut cells = vec![step.clone(), Cell::Text(method.into()), Cell::Integer(errors.count() as i64)];
        cells.extend(
            [Errors::mae, Errors::rmse, Errors::smape, Errors::mase, Errors::coverage, Errors::width]
                .map(|of| score(of(&errors))),
        );
        Line { key: key.to_owned(), time, cells }
    })
}

impl Report for ForecastReport {
    fn see(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let [Some(step), lower, upper, scale] = self.others.map(|column| row.cells[column].number()) else {
            return;
        };
        let index = self.keys.get_index_of(key);
        let index = index.unwrap_or_else(|| self.keys.insert_full(key.to_owned(), Series::default()).0);
        let (series, step) = (&mut self.keys[index], step as usize);
        (series.time, series.scale) = (time, scale.unwrap_or(series.scale));
        series.steps.resize(series.steps.len().max(step), Scores::default());
        let mut interval = lower.zip(upper);
        for (errors, column) in series.steps[step - 1].iter_mut().zip(self.methods) {
            let forecast = row.cells[column].number().expect("a method with no answer gives the last value");
            errors.add(row.values[0], forecast, interval.take());
        }
    }

    fn table(&self) -> Result<Table, String> {
        let time = self.keys.values().map(|series| series.time).max();
        let time =
            time.ok_or("no forecast met its outcome; each key needs more records, or see --skip and --key")?;
        let steps = self.by_step();
        let by_key = self.keys.iter().flat_map(|(key, series)| {
            lines(key, series.time, Cell::Empty, series.pool_into(Scores::default()))
        });
        let by_step = steps.iter().flat_map(|&(step, scores)| lines("", time, Cell::Integer(step), scores));
        let all = self.keys.values().fold(Scores::default(), |total, series| series.pool_into(total));
        let mut columns = vec![
            ("step", ColumnKind::Integer),
            ("method", ColumnKind::Text),
            ("forecasts", ColumnKind::Integer),
        ];
        columns.extend(
            ["mae", "rmse", "smape", "mase", "coverage", "width"].map(|name| (name, ColumnKind::Number)),
        );
        let sections = vec![
            Section { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            Section { by: "step", redundant: steps.len() == 1, lines: by_step.collect() },
            Section { by: "all", redundant: false, lines: lines("", time, Cell::Empty, all).collect() },
        ];
        Ok(Table::new(&columns, sections))
    }

    fn illustrate(&self, figures: &mut Vec<Figure>) {
        let steps = self.by_step();
        if steps.len() < 2 {
            return;
        }
        let mut panel = Panel::new("step", "MASE");
        for (index, method) in METHODS.into_iter().enumerate() {
            let point =
                |(step, scores): &(i64, Scores)| [*step as f64, scores[index].mase().unwrap_or(f64::NAN)];
            panel = panel.with(method, Tone::Series(index), Mark::Line(steps.iter().map(point).collect()));
        }
        let key = if self.keys.len() > 1 { "All keys" } else { "" };
        figures.insert(0, Figure { order: 0, key: key.to_owned(), panels: vec![panel] });
    }
}
