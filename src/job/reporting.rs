//! The options that turn an operator's rows into a report.

use std::marker::PhantomData;
use std::path::PathBuf;

use crate::error::Error;
use crate::input::{InputOptions, read_labels};
use crate::report::{AlertReport, ForecastReport, Report};
use crate::{Emit, Operator, SettingError};

/// Flags that may ask for a report in place of the rows.
pub(crate) trait Reporting: clap::Args + Send + 'static {
    /// The report on `operator` that the flags ask for, or `None` if its rows are to be written.
    fn report(&self, operator: &Operator, input: &InputOptions) -> Result<Option<Box<dyn Report>>, Error>;

    /// The file that the report reads, if any.
    fn reads(&self) -> Option<PathBuf> {
        None
    }
}

#[derive(clap::Args)]
pub(crate) struct NoReport {}

impl Reporting for NoReport {
    fn report(&self, _: &Operator, _: &InputOptions) -> Result<Option<Box<dyn Report>>, Error> {
        Ok(None)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(crate) struct ForecastReporting {
    /// In place of the table, write every forecast beside its outcome
    #[arg(long)]
    rows: bool,
}

impl Reporting for ForecastReporting {
    fn report(&self, operator: &Operator, _: &InputOptions) -> Result<Option<Box<dyn Report>>, Error> {
        if self.rows {
            return Ok(None);
        }
        check_emits_every_row(operator)?;
        Ok(Some(Box::new(ForecastReport::new(operator))))
    }
}

/// For a report `R` of one row for each record.
#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(crate) struct RecordReporting<R> {
    /// In place of the table, write every record's row
    #[arg(long)]
    rows: bool,
    #[arg(skip)]
    report: PhantomData<fn() -> R>,
}

impl<R: Report + for<'a> From<&'a Operator> + 'static> Reporting for RecordReporting<R> {
    fn report(&self, operator: &Operator, _: &InputOptions) -> Result<Option<Box<dyn Report>>, Error> {
        if self.rows {
            return Ok(None);
        }
        if operator.rows_per_record() > 1 || operator.column("candidate").is_some() {
            let allowed = "the table needs one row for each record, which --probabilities, --grid and --equivalent-kernel do not give";
            return Err(SettingError::new("rows", false, allowed).into());
        }
        if !operator.predicts() && operator.column("fold").is_none() {
            let allowed = "the table needs each record's row from before it is learned, which these settings do not give";
            return Err(SettingError::new("rows", false, allowed).into());
        }
        check_emits_every_row(operator)?;
        Ok(Some(Box::new(R::from(operator))))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(crate) struct AlertReporting {
    /// The intervals in which something was wrong: a table with the columns start, end and perhaps key
    #[arg(long, value_name = "FILE", conflicts_with = "events_only")]
    labels: PathBuf,
}

impl Reporting for AlertReporting {
    fn report(&self, operator: &Operator, input: &InputOptions) -> Result<Option<Box<dyn Report>>, Error> {
        check_emits_every_row(operator)?;
        let labels = read_labels(&self.labels, input, operator.schema().clock)?;
        Ok(Some(Box::new(AlertReport::new(operator, labels))))
    }

    fn reads(&self) -> Option<PathBuf> {
        Some(self.labels.clone())
    }
}

fn check_emits_every_row(operator: &Operator) -> Result<(), SettingError> {
    // Cross-validation writes every record's row after the last.
    match (operator.emit(), operator.column("fold").is_some()) {
        (Emit::Each, false) | (Emit::Last, true) => Ok(()),
        (Emit::Each, true) => Err(SettingError::new("emit", "each", "--folds needs all the records first")),
        _ => Err(SettingError::new("emit", "last", "a backtest scores every record")),
    }
}
