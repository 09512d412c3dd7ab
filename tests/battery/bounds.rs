//! State stays bounded, and every output is finite or has a status.

use kernelflow::{Cell, Row, Runner, Status};

use super::comparison::count_numbers;
use super::trial::{Compared, TRIALS, Trial, check_each};
use crate::support::Shape;

/// The state is measured this many times in a long run.
const LOOKS: usize = 20;

#[test]
fn every_output_is_finite_or_has_a_status() {
    check_each(&*TRIALS, Trial::quota, |trial| count_answers(trial.rows()));
}

#[test]
fn state_stays_bounded() {
    // Turning a default window over takes so many records that one shape must do.
    let trials = TRIALS.iter().filter(|trial| !trial.is_at_default_window() || trial.shape == Shape::Gappy);
    check_each(trials, |trial| long_run(trial) / 2, measure_state);
}

fn long_run(trial: &Trial) -> usize {
    if trial.case.estimator() == "monitor" {
        // Its shapes remember four windows, and its list of alerts needs room for 32.
        (8 * trial.window).max(10_000)
    } else if trial.is_at_default_window() {
        4 * trial.window
    } else if trial.case.estimator() == "backtest" {
        // Whatever its window, a backtest keeps two days of records for its seasonal baseline.
        100 * trial.window
    } else {
        50 * trial.window
    }
}

/// The state in the second half of a long run may be at most a twentieth larger than in the first.
fn measure_state(trial: &Trial) -> Compared {
    let mut runner = Runner::new(&trial.operator());
    let mut sizes = Vec::new();
    let mut answered = 0;
    let mut series = trial.series(long_run(trial));
    if trial.case.estimator() == "monitor" {
        // Its schedule fills in four weeks, so minutes become hours.
        let start = series[0].time;
        for record in &mut series {
            record.time = start + (record.time - start) * 60;
        }
        // Spikes fill its list of alerts early, which chance alone would take very long to do.
        for record in series.iter_mut().step_by(125).skip(2).take(36) {
            record.values[0] += 1000.0;
        }
    }
    for records in series.chunks(long_run(trial) / LOOKS) {
        answered += count_answers(&runner.push(records.iter().cloned()).0)?;
        sizes.push(runner.save().len());
    }
    let (early, late) = sizes.split_at(LOOKS / 2);
    if late.iter().max().unwrap() * 20 > early.iter().max().unwrap() * 21 {
        return Err(format!("its state grew, through {sizes:?} bytes"));
    }
    Ok(answered)
}

/// The rows that hold a number. Every number must be finite, and a row without one must say why.
fn count_answers(rows: &[Row]) -> Compared {
    let mut answered = 0;
    for row in rows {
        let is_finite = row.cells.iter().filter_map(Cell::number).all(f64::is_finite);
        if !is_finite || row.status == Status::OVERFLOW {
            return Err(format!("{row:?} is not finite"));
        }
        if count_numbers(row) > 0 {
            answered += 1;
        } else if row.status == Status::OK {
            return Err(format!("{row:?} has no number, and no status to say why"));
        }
    }
    Ok(answered)
}
