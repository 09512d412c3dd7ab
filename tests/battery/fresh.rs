//! A window estimator equals a fresh fit on the same window.

use kernelflow::{Cell, Operator, Record, Row, Runner, Texts};

use super::cases::Memory;
use super::comparison::{alike, is_close_cell};
use super::trial::{Compared, TRIALS, Trial, check_each};

const TOLERANCE: f64 = 1e-8;
/// A forecast's interval is calibrated on all its past errors.
const CALIBRATED: [&str; 2] = ["lower", "upper"];

#[test]
fn a_window_estimator_equals_a_fresh_fit() {
    let trials = TRIALS.iter().filter(|trial| trial.case.memory != Memory::Recursive);
    check_each(trials, |trial| probes(trial).len().div_ceil(2), compare_with_fresh_fits);
}

/// The indices of the records at which a fresh fit is made. Each is preceded by more than a window.
fn probes(trial: &Trial) -> Vec<usize> {
    let step = if trial.is_at_default_window() { 115 } else { 13 };
    (trial.window + 1..trial.records.len()).step_by(step).collect()
}

fn compare_with_fresh_fits(trial: &Trial) -> Compared {
    let operator = trial.operator();
    let mut running = Runner::new(&operator);
    let mut pushed = 0;
    let mut compared = 0;
    for probe in probes(trial) {
        running.push(trial.records[pushed..probe].iter().cloned());
        let mut fresh = Runner::new(&operator);
        fresh.push(window_of(&trial.records[..probe], trial.window));

        let record = &trial.records[probe];
        let [actual, expected] =
            [&mut running, &mut fresh].map(|runner| answers(trial, &operator, runner, record));
        let same = |_, cell: &Cell, wanted: &Cell| is_close_cell(cell, wanted, TOLERANCE);
        compared += alike(&actual, &expected, operator.columns(), same)
            .map_err(|difference| format!("at record {probe}, {difference}"))?;
        pushed = probe + 1;
    }
    Ok(compared)
}

/// The latest `len` records in the order of time, which late ones had not arrived in.
fn window_of(records: &[Record], len: usize) -> Vec<Record> {
    let mut sorted = records.to_vec();
    sorted.sort_by_key(|record| record.time);
    sorted.split_off(sorted.len() - len)
}

/// Pushes the `record`, and gives those of the answers that depend on the window alone.
fn answers(trial: &Trial, operator: &Operator, runner: &mut Runner, record: &Record) -> Vec<Row> {
    let mut rows = Vec::new();
    if let Some(point) = point_of(operator, record) {
        rows = runner.ask(&record.key, &point).unwrap();
    }
    let (own, _) = runner.push([record.clone()]);
    if trial.case.memory == Memory::Window {
        rows.extend(own);
    }
    for row in &mut rows {
        for column in CALIBRATED.iter().filter_map(|name| operator.column(name)) {
            row.cells[column] = Cell::Empty;
        }
    }
    rows
}

/// The point at which a record lies, if the operator answers at points.
pub fn point_of(operator: &Operator, record: &Record) -> Option<Vec<f64>> {
    let layout = operator.points().ok()?;
    let mut point = Vec::from_iter(layout.clock.map(|clock| clock.number(record.time)));
    point.extend(&record.values[layout.columns.clone()]);
    point.extend(record.texts[layout.texts.clone()].iter().map(|text| Texts::code(text)));
    Some(point)
}
