//! The mean log density of records that the estimate had not seen: by key, and over all.

use indexmap::IndexMap;

use super::table::{Line, Section, score};
use super::{Report, Table};
use crate::record::Figure;
use crate::{Cell, ColumnKind, Operator, RowView, Status};

pub(crate) struct LikelihoodReport {
    /// The index of this column.
    log_density: usize,
    keys: IndexMap<String, Sums, foldhash::fast::RandomState>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    time: i64,
    scored: i64,
    unsupported: i64,
    log_likelihood: f64,
}

impl Sums {
    fn pool(self, other: Self) -> Self {
        Self {
            time: self.time.max(other.time),
            scored: self.scored + other.scored,
            unsupported: self.unsupported + other.unsupported,
            log_likelihood: self.log_likelihood + other.log_likelihood,
        }
    }

    fn line(&self, key: &str) -> Line {
        let mean = (self.scored > 0).then(|| self.log_likelihood / self.scored as f64);
        let cells = vec![Cell::Integer(self.scored), Cell::Integer(self.unsupported), score(mean)];
        Line { key: key.to_owned(), time: self.time, cells }
    }
}

impl From<&Operator> for LikelihoodReport {
    fn from(operator: &Operator) -> Self {
        let log_density = operator.column("log_density").expect("a density has this column");
        Self { log_density, keys: IndexMap::default() }
    }
}

impl Report for LikelihoodReport {
    fn see(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let log_density = row.cells[self.log_density].number();
        let own = Sums {
            time,
            scored: log_density.is_some().into(),
            unsupported: (*row.status == Status::NO_SUPPORT).into(),
            log_likelihood: log_density.unwrap_or_default(),
        };
        match self.keys.get_mut(key) {
            Some(sums) => *sums = sums.pool(own),
            None => _ = self.keys.insert(key.to_owned(), own),
        }
    }

    fn table(&self) -> Result<Table, String> {
        let all =
            self.keys.values().copied().reduce(Sums::pool).filter(|all| all.scored + all.unsupported > 0);
        let all = all.ok_or("no record had a density; each key needs more records, or see --key")?;
        let by_key = self.keys.iter().map(|(key, sums)| sums.line(key));
        let columns = [
            ("records", ColumnKind::Integer),
            ("unsupported", ColumnKind::Integer),
            ("mean_log_density", ColumnKind::Number),
        ];
        let sections = vec![
            Section { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            Section { by: "all", redundant: false, lines: vec![all.line("")] },
        ];
        Ok(Table::new(&columns, sections))
    }

    fn warning(&self) -> Option<String> {
        let unsupported: i64 = self.keys.values().map(|sums| sums.unsupported).sum();
        (unsupported > 0).then(|| format!("the mean leaves out {unsupported} records whose density was 0"))
    }

    fn illustrate(&self, _: &mut Vec<Figure>) {}
}
