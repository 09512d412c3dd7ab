//! Ways to run kernelflow, and data to run it on.

mod browser;
mod command;
mod programs;
mod relay;
mod remote_write;
mod running;
mod series;
mod server;
mod stored;

use kernelflow::{Clock, Operator, Record, Registry, Row, Runner, Schema};

pub use browser::Browser;
pub use command::{Folder, Live, Outcome, run};
pub use programs::program;
pub use relay::{Relay, Weather};
pub use remote_write::WriteRequest;
pub use running::{Running, free_hosts, wait_until};
pub use series::{Noise, OFFSET, SECOND, Shape, csv, fleet, labelled, records};
pub use server::{Changes, Server};
pub use stored::Stored;

/// Unweighted records with dates and the columns `x0`, `x1` and so on.
pub fn schema(dimensions: usize) -> Schema {
    Schema::new((0..dimensions).map(|column| format!("x{column}")), Clock::Dates)
}

/// An operator from its flags, such as `density --window 20`.
pub fn operator(arguments: &str, schema: Schema) -> Operator {
    let operator = Registry::default().operator(arguments.split_whitespace(), schema);
    operator.unwrap_or_else(|error| panic!("{arguments}: {error}"))
}

/// All the rows for `records`, none of which may be refused.
pub fn rows(operator: &Operator, records: &[Record]) -> Vec<Row> {
    let mut runner = Runner::new(operator);
    let (mut rows, mut rejects) = runner.push(records.iter().cloned());
    let last = runner.finish();
    rows.extend(last.0);
    rejects.extend(last.1);
    assert_eq!(rejects, []);
    rows
}

/// One column of `rows`, with NaN for an empty cell.
pub fn numbers(operator: &Operator, rows: &[Row], column: &str) -> Vec<f64> {
    let column = operator.column(column).unwrap_or_else(|| panic!("there is no column {column}"));
    rows.iter().map(|row| row.cells[column].number().unwrap_or(f64::NAN)).collect()
}

/// Numbers must differ by at most `tolerance`, and be NaN in the same places.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance || (actual.is_nan() && expected.is_nan()),
            "at {index}: {actual} is not within {tolerance:e} of {expected}"
        );
    }
}
