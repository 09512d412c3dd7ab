//! Follows the peaks of a series of spectra with an estimator of its own: an intensity-weighted
//! mixture for each spectrum, started from the one before.
//!
//!     cargo run --release --example spectra [--peaks K] [SPECTRUM.txt...]

mod estimator;
mod fit;
mod spectrum;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use estimator::{Peaks, VALUES};
use kernelflow::{Cell, Clock, Operator, Reject, Row, Runner, Schema, SettingError, Settings};
use spectrum::{Spectrum, heated};

/// Report the position, width and share of each peak in a series of spectra
#[derive(Parser)]
struct Options {
    /// The spectra in order, each with a shift and an intensity on every line [default: 20 generated ones]
    files: Vec<PathBuf>,
    /// The number of peaks
    #[arg(long, default_value_t = 3)]
    peaks: usize,
}

fn operator(peaks: usize) -> Result<Operator, SettingError> {
    let mut schema = Schema::new(VALUES, Clock::Numbers { decimals: 0 });
    schema.weighted = true;
    Operator::new::<Peaks>(&peaks, schema, &Settings::default())
}

fn read(path: &Path) -> Result<Spectrum, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string());
    let spectrum = bytes.and_then(|bytes| Spectrum::parse(&String::from_utf8_lossy(&bytes)));
    spectrum.map_err(|error| format!("{}: {error}", path.display()))
}

fn write((rows, rejects): (Vec<Row>, Vec<Reject>)) -> Result<(), Box<dyn Error>> {
    if let Some(reject) = rejects.first() {
        return Err(format!("a channel was refused: {reject:?}").into());
    }
    let text = |cell: &Cell| match cell {
        Cell::Number(number) => format!("{number:.4}"),
        Cell::Integer(integer) => integer.to_string(),
        _ => String::new(),
    };
    for Row { time, cells, status, .. } in rows {
        writeln!(std::io::stdout(), "{time},{},{status}", Vec::from_iter(cells.iter().map(text)).join(","))?;
    }
    Ok(())
}

fn run(Options { files, peaks }: Options) -> Result<(), Box<dyn Error>> {
    let mut runner = Runner::new(&operator(peaks)?);
    let generated =
        (0..if files.is_empty() { 20 } else { 0 }).map(|step| Spectrum::generate(&heated(step), step));
    writeln!(std::io::stdout(), "spectrum,peak,position,width,share,misfit,steps,status")?;
    for (spectrum, time) in files.iter().map(|path| read(path)).chain(generated.map(Ok)).zip(0..) {
        write(runner.push(spectrum?.records(time)))?;
    }
    write(runner.finish())
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
