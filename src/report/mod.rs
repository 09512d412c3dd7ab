//! Backtests: an operator's rows, summed up into a table.

mod alerts;
mod forecasts;
mod labels;
mod likelihood;
mod regression;
mod table;

use std::ops::Range;

use crate::RowView;
use crate::error::Error;
use crate::output::{Consumer, Piece};
use crate::record::Figure;
pub(crate) use alerts::AlertReport;
pub(crate) use forecasts::ForecastReport;
pub(crate) use labels::LabelReport;
pub(crate) use likelihood::LikelihoodReport;
pub(crate) use regression::RegressionReport;
pub(crate) use table::Table;

pub(crate) trait Report {
    /// Takes the operator's next row.
    fn see(&mut self, key: &str, time: i64, row: RowView<'_>);

    /// Fails with the reason if there was nothing to score.
    fn table(&self) -> Result<Table, String>;

    /// What may make the table misleading.
    fn warning(&self) -> Option<String> {
        None
    }

    /// Adds what it knows to the keys' figures.
    fn illustrate(&self, figures: &mut Vec<Figure>);
}

impl Consumer for Box<dyn Report> {
    fn write(&mut self, Piece { results, .. }: &Piece, rows: Range<usize>) -> Result<(), Error> {
        for head in &results.heads[rows] {
            self.see(results.keys.get(head.key), head.time, results.row(head));
        }
        Ok(())
    }
}
