//! Backtests: an operator's rows, summed up into a table.

mod alerts;
mod by_key;
mod forecasts;
mod labels;
mod likelihood;
mod regression;
mod table;

use std::ops::Range;

use crate::error::Error;
use crate::output::{Consumer, RenderedResults};
use crate::record::Figure;
use crate::{RowView, codec};
pub(crate) use alerts::AlertReport;
pub(crate) use forecasts::ForecastReport;
pub(crate) use labels::LabelReport;
pub(crate) use likelihood::LikelihoodReport;
pub(crate) use regression::RegressionReport;
pub(crate) use table::ReportTable;

/// Scores an operator's rows as they pass, and gives a table at the end.
pub(crate) trait Report: Send {
    /// The sums so far. They are part of what a frame runner saves, so a change to them needs a migration.
    fn save(&self) -> Vec<u8>;

    fn load(&mut self, bytes: &[u8]) -> Result<(), codec::Error>;

    /// Takes the operator's next row.
    fn observe(&mut self, key: &str, time: i64, row: RowView<'_>);

    /// The scores of the rows so far. Fails with the reason if there was nothing to score.
    fn table(&self) -> Result<ReportTable, String>;

    /// A warning of anything that may make the table misleading.
    fn warning(&self) -> Option<String> {
        None
    }

    /// Adds the report's own panels or marks, if it has any, to the keys' figures.
    fn illustrate(&self, _figures: &mut Vec<Figure>) {}
}

impl Consumer for Box<dyn Report> {
    fn write(
        &mut self,
        RenderedResults { results, .. }: &RenderedResults,
        rows: Range<usize>,
    ) -> Result<(), Error> {
        for head in &results.heads[rows] {
            self.observe(results.keys.get(head.key), head.time, results.row(head));
        }
        Ok(())
    }
}
