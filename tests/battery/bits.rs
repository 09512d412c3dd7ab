//! What must change no bit of a key's rows: later records, queries, other keys, workers, batches and restarts.

use std::sync::{Arc, Mutex};

use kernelflow::timely::dataflow::operators::{Input, Inspect};
use kernelflow::{Estimate, Operator, Record, Row, Runner, timely};

use super::comparison::{count_numbers, identical};
use super::fresh::point_of;
use super::trial::{Compared, TRIALS, Trial, check_each};
use crate::support::{Shape, operator, rows};

/// The records between two queries or restarts. At a default window, each costs as much as hundreds of records.
fn stride(trial: &Trial) -> usize {
    if trial.is_at_default_window() { trial.window / 4 + 1 } else { 1 }
}

#[test]
fn later_records_and_queries_change_no_earlier_result() {
    let quota = |trial: &Trial| trial.quota() / 4;
    check_each(&*TRIALS, quota, |trial| {
        let operator = trial.operator();
        let mut runner = Runner::new(&operator);
        let mut earlier = Vec::new();
        for records in trial.records[..trial.records.len() / 2].chunks(stride(trial)) {
            earlier.extend(runner.push(records.iter().cloned()).0);
            let record = &records[0];
            match point_of(&operator, record) {
                Some(point) => assert!(!runner.ask(&record.key, &point).unwrap().is_empty()),
                // A refusal must change nothing either.
                None => assert!(runner.ask(&record.key, &record.values).is_err()),
            }
        }
        identical(&earlier, &trial.rows()[..earlier.len()])
    });
}

#[test]
fn the_last_rows_are_the_same_when_only_they_are_written() {
    let trials = TRIALS.iter().filter(|trial| !trial.is_at_default_window());
    check_each(trials, |_| 1, compare_last_rows);
}

fn compare_last_rows(trial: &Trial) -> Compared {
    // The run ends at a record that has an answer, so that there is a number to compare.
    let end = trial.rows().iter().rfind(|row| count_numbers(row) > 0).unwrap().time;
    let last_record = trial.records.iter().rposition(|record| record.time == end).unwrap();
    let last_row = trial.rows().iter().rposition(|row| row.time == end).unwrap();

    let flags = trial.flags(1.0).replace(" --emit each", "") + " --emit last";
    let last = rows(&operator(&flags, trial.schema()), &trial.records[..=last_record]);
    identical(&last, &trial.rows()[last_row + 1 - last.len()..=last_row])
}

#[test]
fn other_keys_workers_and_batch_sizes_change_no_bit() {
    // Each shape is a key, so one run serves all the trials of a case at a window.
    for keys in TRIALS.chunks(Shape::ALL.len()) {
        let mut mixed = Vec::new();
        for index in 0..keys[0].records.len() {
            mixed.extend(keys.iter().map(|key| key.records[index].clone()));
        }
        let layouts = [(3, 100), (1, 1), (2, mixed.len())];
        let layouts = if keys[0].is_at_default_window() { &layouts[..1] } else { &layouts };
        for &(workers, batch) in layouts {
            println!("{workers} workers, and batches of {batch}");
            let together = on_workers(&keys[0].operator(), &mixed, workers, batch);
            check_each(keys, Trial::quota, |trial| {
                let own = together.iter().filter(|row| row.key == trial.records[0].key);
                identical(&Vec::from_iter(own.cloned()), trial.rows())
            });
        }
    }
}

fn on_workers(operator: &Operator, records: &[Record], workers: usize, batch: usize) -> Vec<Row> {
    let collected = Arc::new(Mutex::new(Vec::new()));
    let (operator, records, sink) = (operator.clone(), records.to_vec(), Arc::clone(&collected));
    let work = move |worker: &mut timely::worker::Worker| {
        let sink = Arc::clone(&sink);
        let mut input = worker.dataflow(|scope| {
            let (input, records) = scope.new_input::<Vec<Record>>();
            records.estimate(&operator).0.inspect(move |row| sink.lock().unwrap().push(row.clone()));
            input
        });
        for (epoch, records) in records.chunks(batch).enumerate().skip(worker.index()).step_by(workers) {
            input.advance_to(epoch as u64);
            for record in records {
                input.send(record.clone());
            }
        }
    };
    drop(timely::execute(timely::Config::process(workers), work).unwrap());
    std::mem::take(&mut collected.lock().unwrap())
}

#[test]
fn saving_and_restoring_at_any_record_changes_no_bit() {
    check_each(&*TRIALS, Trial::quota, |trial| {
        let operator = trial.operator();
        let mut runner = Runner::new(&operator);
        let mut restored = Vec::new();
        for records in trial.records.chunks(stride(trial)) {
            restored.extend(runner.push(records.iter().cloned()).0);
            runner = Runner::restore(&operator, &runner.save()).unwrap();
        }
        restored.extend(runner.finish().0);
        identical(&restored, trial.rows())
    });
}
