//! The errors of estimates for records that the fit had not seen: by key, and over all.

use kernelflow_operators::evaluation::Errors;
use serde::{Deserialize, Serialize};

use super::Report;
use super::by_key::{ByKey, get_or_insert};
use super::table::{ReportLine, ReportSection, ReportTable, score};
use crate::{Cell, ColumnKind, Operator, RowView, codec};

const METHODS: [&str; 3] = ["estimate", "mean", "last_value"];

/// The errors of each of the [`METHODS`].
type RegressionErrors = [Errors; METHODS.len()];

pub(crate) struct RegressionReport {
    estimate_column: usize,
    keys: ByKey<KeyEstimates>,
}

#[derive(Default, Serialize, Deserialize)]
struct KeyEstimates {
    last_time: i64,
    /// The number of records so far, with or without an estimate.
    records: i64,
    /// The baselines: the mean and the last of the values so far.
    mean: f64,
    last_value: f64,
    errors: RegressionErrors,
}

impl From<&Operator> for RegressionReport {
    fn from(operator: &Operator) -> Self {
        let estimate_column = operator.column("estimate").expect("a regression has this column");
        Self { estimate_column, keys: ByKey::default() }
    }
}

/// A line for each method.
fn lines(key: &str, time: i64, records: i64, errors: RegressionErrors) -> impl Iterator<Item = ReportLine> {
    METHODS.into_iter().zip(errors).map(move |(method, errors)| {
        let scored = errors.count() as i64;
        let mut cells =
            vec![Cell::Text(method.into()), Cell::Integer(scored), Cell::Integer(records - scored)];
        cells.extend([errors.mae(), errors.rmse()].map(score));
        ReportLine { key: key.to_owned(), time, cells }
    })
}

impl Report for RegressionReport {
    fn save(&self) -> Vec<u8> {
        codec::to_bytes(&self.keys)
    }

    fn load(&mut self, mut bytes: &[u8]) -> Result<(), codec::Error> {
        self.keys = codec::decode(&mut bytes)?;
        Ok(())
    }

    fn observe(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let series = get_or_insert(&mut self.keys, key, KeyEstimates::default);
        let actual = row.values[0];
        if let Some(estimate) = row.cells[self.estimate_column].number() {
            let [of_estimate, of_mean, of_last_value] = &mut series.errors;
            of_estimate.add(actual, estimate, None);
            // Under cross-validation a key's first record has an estimate, but no baselines.
            if series.records > 0 {
                of_mean.add(actual, series.mean, None);
                of_last_value.add(actual, series.last_value, None);
            }
        }
        series.last_time = time;
        series.last_value = actual;
        series.records += 1;
        series.mean += (actual - series.mean) / series.records as f64;
    }

    fn table(&self) -> Result<ReportTable, String> {
        let mut time = i64::MIN;
        let mut records = 0;
        let mut all = RegressionErrors::default();
        for series in self.keys.values() {
            time = time.max(series.last_time);
            records += series.records;
            for (total, errors) in all.iter_mut().zip(&series.errors) {
                // The scale serves only MASE, which this table does not show.
                total.pool(errors, 0.0);
            }
        }
        if all[0].count() == 0 {
            return Err(
                "no record had an estimate; each key needs more records, or see --key and --bandwidth".into(),
            );
        }
        let by_key = self
            .keys
            .iter()
            .flat_map(|(key, series)| lines(key, series.last_time, series.records, series.errors));
        let mut columns = vec![("method", ColumnKind::Text)];
        columns.extend(["records", "unscored"].map(|name| (name, ColumnKind::Integer)));
        columns.extend(["mae", "rmse"].map(|name| (name, ColumnKind::Number)));
        let sections = vec![
            ReportSection { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            ReportSection { by: "all", redundant: false, lines: lines("", time, records, all).collect() },
        ];
        Ok(ReportTable::new(&columns, sections))
    }
}
