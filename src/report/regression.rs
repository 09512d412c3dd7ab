//! The errors of estimates for records that the fit had not seen: by key, and over all.

use indexmap::IndexMap;
use kernelflow_operators::evaluation::Errors;

use super::table::{Line, Section, score};
use super::{Report, Table};
use crate::record::Figure;
use crate::{Cell, ColumnKind, Operator, RowView};

const METHODS: [&str; 3] = ["estimate", "mean", "last_value"];

/// The errors of each method.
type Scores = [Errors; METHODS.len()];

pub(crate) struct RegressionReport {
    /// The index of this column.
    estimate: usize,
    keys: IndexMap<String, Series, foldhash::fast::RandomState>,
}

#[derive(Default)]
struct Series {
    time: i64,
    /// The count, mean and last of the values so far.
    seen: i64,
    mean: f64,
    last: f64,
    scores: Scores,
}

impl From<&Operator> for RegressionReport {
    fn from(operator: &Operator) -> Self {
        let estimate = operator.column("estimate").expect("a regression has this column");
        Self { estimate, keys: IndexMap::default() }
    }
}

fn lines(key: &str, time: i64, seen: i64, scores: Scores) -> impl Iterator<Item = Line> {
    METHODS.into_iter().zip(scores).map(move |(method, errors)| {
        let count = errors.count() as i64;
        let mut cells = vec![Cell::Text(method.into()), Cell::Integer(count), Cell::Integer(seen - count)];
        cells.extend([errors.mae(), errors.rmse()].map(score));
        Line { key: key.to_owned(), time, cells }
    })
}

impl Report for RegressionReport {
    fn see(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let index = self.keys.get_index_of(key);
        let index = index.unwrap_or_else(|| self.keys.insert_full(key.to_owned(), Series::default()).0);
        let (series, actual) = (&mut self.keys[index], row.values[0]);
        if let Some(estimate) = row.cells[self.estimate].number() {
            // Under cross-validation a key's first record has an estimate, but no baselines.
            let guesses =
                [estimate, series.mean, series.last].into_iter().take(if series.seen > 0 { 3 } else { 1 });
            series.scores.iter_mut().zip(guesses).for_each(|(errors, guess)| errors.add(actual, guess, None));
        }
        (series.time, series.seen, series.last) = (time, series.seen + 1, actual);
        series.mean += (actual - series.mean) / series.seen as f64;
    }

    fn table(&self) -> Result<Table, String> {
        let (mut time, mut seen, mut all) = (i64::MIN, 0, Scores::default());
        for series in self.keys.values() {
            (time, seen) = (time.max(series.time), seen + series.seen);
            all.iter_mut().zip(&series.scores).for_each(|(all, own)| all.pool(own, 0.0));
        }
        if all[0].count() == 0 {
            return Err(
                "no record had an estimate; each key needs more records, or see --key and --bandwidth".into(),
            );
        }
        let by_key =
            self.keys.iter().flat_map(|(key, series)| lines(key, series.time, series.seen, series.scores));
        let mut columns = vec![("method", ColumnKind::Text)];
        columns.extend(["records", "unscored"].map(|name| (name, ColumnKind::Integer)));
        columns.extend(["mae", "rmse"].map(|name| (name, ColumnKind::Number)));
        let sections = vec![
            Section { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            Section { by: "all", redundant: false, lines: lines("", time, seen, all).collect() },
        ];
        Ok(Table::new(&columns, sections))
    }

    fn illustrate(&self, _: &mut Vec<Figure>) {}
}
