//! Follows a molecular dynamics run with an estimator of its own: how novel each atom's
//! environment is, and each frame's energy as the frames before it predict it.
//!
//!     cargo run --release --example soap [TRAJECTORY.xyz]

mod descriptor;
mod estimator;
mod harmonics;
mod potential;
#[cfg(test)]
mod tests;
mod trajectory;

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use estimator::{Soap, SoapParams, VALUES};
use kernelflow::{Clock, Operator, Row, Runner, Schema, SettingError, Settings, WindowSetting};
use trajectory::Trajectory;

/// Score the novelty of atomic environments, and predict each frame's energy from those before it
#[derive(Parser)]
struct Options {
    /// Frames in extended XYZ, each with its energy [default: a simulated cluster]
    file: Option<PathBuf>,
    /// The frames to remember
    #[arg(long, default_value_t = 200)]
    frames: usize,
    #[command(flatten)]
    soap: SoapParams,
}

impl Options {
    fn operator(&self, trajectory: &Trajectory) -> Result<Operator, SettingError> {
        let frames = SettingError::within("frames", self.frames, 1..=2000)?;
        let mut settings = Settings::default();
        // The window holds the frame that is being judged as well.
        let span = (frames + 1).to_string().parse().expect("a number is a span");
        settings.window = Some(WindowSetting::Span(span));
        let params = SoapParams { elements: trajectory.elements.len(), ..self.soap.clone() };
        Operator::new::<Soap>(&params, Schema::new(VALUES, Clock::Numbers { decimals: 0 }), &settings)
    }

    /// A row for each atom of each frame.
    fn analyse(&self, trajectory: &Trajectory) -> Result<Vec<Row>, Box<dyn Error>> {
        let mut runner = Runner::new(&self.operator(trajectory)?);
        let (early, late) = (runner.push(trajectory.records()), runner.finish());
        match early.1.iter().chain(&late.1).next() {
            Some(reject) => Err(format!("an atom was refused: {reject:?}").into()),
            None => Ok([early.0, late.0].concat()),
        }
    }
}

/// One frame's rows in brief.
struct Summary {
    frame: usize,
    energy: f64,
    predicted: f64,
    /// The most novel atom, and its novelty.
    atom: usize,
    novelty: f64,
}

/// For each frame that has a prediction.
fn summarise(rows: &[Row]) -> Vec<Summary> {
    let summary = |atoms: &[Row]| {
        // The first atom of an element is like no other, which is a kernel of 0.
        let novelties = atoms.iter().map(|row| row.cells[0].number().unwrap_or(std::f64::consts::SQRT_2));
        let (atom, novelty) = novelties.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let Row { time, values, cells, .. } = &atoms[0];
        Some(Summary {
            frame: *time as usize,
            energy: *values.last()?,
            predicted: cells[1].number()?,
            atom,
            novelty,
        })
    };
    rows.chunk_by(|a, b| a.time == b.time).filter_map(summary).collect()
}

/// The root mean squared error of the predictions, and the standard deviation of the energies.
fn errors(frames: &[Summary]) -> (f64, f64) {
    let mean = |of: &dyn Fn(&Summary) -> f64| frames.iter().map(of).sum::<f64>() / frames.len() as f64;
    let level = mean(&|frame| frame.energy);
    let squared = mean(&|frame| (frame.predicted - frame.energy).powi(2));
    (squared.sqrt(), mean(&|frame| (frame.energy - level).powi(2)).sqrt())
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let trajectory = match &options.file {
        None => Trajectory::simulate(160, 60),
        Some(path) => (std::fs::read_to_string(path).map_err(|error| error.to_string()))
            .and_then(|text| Trajectory::parse(&text))
            .map_err(|error| format!("{}: {error}", path.display()))?,
    };
    let (frames, mut out) = (summarise(&options.analyse(&trajectory)?), std::io::stdout().lock());
    writeln!(out, "frame,energy,predicted,most_novel_atom,novelty")?;
    for Summary { frame, energy, predicted, atom, novelty } in &frames {
        writeln!(out, "{frame},{energy:.6},{predicted:.6},{atom},{novelty:.6}")?;
    }
    if let late @ [_, _, ..] = &frames[frames.len() / 2..] {
        let ((error, spread), count) = (errors(late), late.len());
        eprintln!("last {count} frames: root mean squared error {error:.4}, standard deviation {spread:.4}");
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
