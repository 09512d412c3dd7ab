//! The mean log density of records that the estimate had not seen: by key, and over all.

use serde::{Deserialize, Serialize};

use super::Report;
use super::by_key::ByKey;
use super::table::{ReportLine, ReportSection, ReportTable, score};
use crate::{Cell, ColumnKind, Operator, RowView, Status, codec};

pub(crate) struct LikelihoodReport {
    log_density_column: usize,
    keys: ByKey<LikelihoodSums>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct LikelihoodSums {
    last_time: i64,
    /// The number of records that have a log density.
    scored: i64,
    /// The number of records whose density was 0.
    unsupported: i64,
    log_likelihood: f64,
}

impl LikelihoodSums {
    fn pool(self, other: Self) -> Self {
        Self {
            last_time: self.last_time.max(other.last_time),
            scored: self.scored + other.scored,
            unsupported: self.unsupported + other.unsupported,
            log_likelihood: self.log_likelihood + other.log_likelihood,
        }
    }

    fn line(&self, key: &str) -> ReportLine {
        let mean = (self.scored > 0).then(|| self.log_likelihood / self.scored as f64);
        let cells = vec![Cell::Integer(self.scored), Cell::Integer(self.unsupported), score(mean)];
        ReportLine { key: key.to_owned(), time: self.last_time, cells }
    }
}

impl From<&Operator> for LikelihoodReport {
    fn from(operator: &Operator) -> Self {
        let log_density_column = operator.column("log_density").expect("a density has this column");
        Self { log_density_column, keys: ByKey::default() }
    }
}

impl Report for LikelihoodReport {
    fn save(&self) -> Vec<u8> {
        codec::to_bytes(&self.keys)
    }

    fn load(&mut self, mut bytes: &[u8]) -> Result<(), codec::Error> {
        self.keys = codec::decode(&mut bytes)?;
        Ok(())
    }

    fn observe(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let log_density = row.cells[self.log_density_column].number();
        let record = LikelihoodSums {
            last_time: time,
            scored: log_density.is_some().into(),
            unsupported: (*row.status == Status::NO_SUPPORT).into(),
            log_likelihood: log_density.unwrap_or_default(),
        };
        if let Some(sums) = self.keys.get_mut(key) {
            *sums = sums.pool(record);
        } else {
            self.keys.insert(key.to_owned(), record);
        }
    }

    fn table(&self) -> Result<ReportTable, String> {
        let all = self
            .keys
            .values()
            .copied()
            .reduce(LikelihoodSums::pool)
            .filter(|all| all.scored + all.unsupported > 0);
        let all = all.ok_or("no record had a density; each key needs more records, or see --key")?;
        let by_key = self.keys.iter().map(|(key, sums)| sums.line(key));
        let columns = [
            ("records", ColumnKind::Integer),
            ("unsupported", ColumnKind::Integer),
            ("mean_log_density", ColumnKind::Number),
        ];
        let sections = vec![
            ReportSection { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            ReportSection { by: "all", redundant: false, lines: vec![all.line("")] },
        ];
        Ok(ReportTable::new(&columns, sections))
    }

    fn warning(&self) -> Option<String> {
        let unsupported: i64 = self.keys.values().map(|sums| sums.unsupported).sum();
        (unsupported > 0).then(|| format!("the mean leaves out {unsupported} records whose density was 0"))
    }
}
