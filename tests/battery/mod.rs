//! The checks that every registered estimator passes, on every shape of series.

mod cases;

use std::sync::{Arc, Mutex};

use kernelflow::timely::dataflow::operators::{Input, Inspect};
use kernelflow::{Cell, Estimate, Operator, Record, Registry, Row, Runner, Status, timely};

use crate::support::{SECOND, Shape, assert_close, numbers, operator, rows};
use cases::{Case, WINDOW, answers, cases};

const LEN: usize = 300;

impl Case {
    fn flags(&self, unit: f64) -> String {
        self.arguments.replace("UNIT", &unit.to_string())
    }

    fn operator(&self, unit: f64) -> Operator {
        operator(&format!("{} --window {WINDOW}", self.flags(unit)), self.schema())
    }
}

/// Runs `check` on each case and shape. The last line printed names the pair that failed.
fn for_all(len: usize, check: impl Fn(&Case, &Operator, &[Record])) {
    for case in cases() {
        for shape in Shape::ALL {
            println!("{} on {shape:?}", case.arguments);
            check(&case, &case.operator(1.0), &case.records(shape, len));
        }
    }
}

#[test]
fn every_registered_estimator_has_a_case() {
    for name in Registry::default().names() {
        assert!(cases().iter().any(|case| case.arguments.split(' ').next() == Some(name)), "{name}");
    }
}

#[test]
fn a_window_estimator_equals_a_fresh_fit() {
    for_all(LEN, |case, operator, records| {
        let all = rows(operator, records);
        for last in (WINDOW..LEN).step_by(13) {
            // A score needs the window before its record; a forecast drops the oldest again.
            let answer = |rows: &[Row]| {
                Vec::from_iter(rows.iter().filter(|row| row.time == records[last].time).cloned())
            };
            let (running, fresh) = (answer(&all), answer(&rows(operator, &records[last - WINDOW..=last])));
            for column in case.windowed {
                let expected = numbers(operator, &fresh, column);
                let tolerance = 1e-8 * expected[0].abs().max(1.0);
                assert_close(&numbers(operator, &running, column), &expected, tolerance);
            }
        }
    });
}

#[test]
fn the_engine_equals_a_plain_loop() {
    for_all(LEN, |case, operator, records| {
        assert_eq!(answers(rows(operator, records)), (case.twin)(&case.flags(1.0), case.dimensions, records));
    });
}

#[test]
fn units_and_the_origin_of_time_change_no_decision() {
    for_all(LEN, |case, operator, records| {
        let decisions = |rows: Vec<Row>| -> Vec<(Vec<Cell>, Status)> {
            let columns = || case.decisions.iter().map(|name| operator.column(name).unwrap());
            rows.into_iter()
                .map(|row| (columns().map(|at| row.cells[at].clone()).collect(), row.status))
                .collect()
        };
        let expected = decisions(rows(operator, records));
        // Only a power of two is sure to keep the exact ties of a degenerate series.
        let decimal = ["Cycle", "Gappy"].contains(&records[0].key.as_str()).then_some([1e-6, 1e-9]);
        for unit in [2f64.powi(-30), 2f64.powi(20)].into_iter().chain(decimal.into_iter().flatten()) {
            let convert = |record: &Record| {
                let values = Vec::from_iter(record.values.iter().map(|value| value * unit));
                Record::new(&*record.key, record.time - 5000 * 7 * 86_400 * SECOND, values)
                    .with_texts(&record.texts)
            };
            let converted = Vec::from_iter(records.iter().map(convert));
            assert!(decisions(rows(&case.operator(unit), &converted)) == expected, "unit {unit:e}");
        }
    });
}

#[test]
fn later_records_and_queries_change_no_earlier_result() {
    for_all(LEN, |_, operator, records| {
        let (all, mut runner, mut asked) = (rows(operator, records), Runner::new(operator), Vec::new());
        for record in &records[..LEN / 2] {
            asked.extend(runner.push([record.clone()]).0);
            // An estimator that takes no points refuses, which must change nothing either.
            _ = runner.ask(&record.key, &record.values);
        }
        assert!(!asked.is_empty() && all.starts_with(&asked));
    });
}

#[test]
fn the_last_rows_are_the_same_when_only_they_are_written() {
    for_all(LEN, |case, each, records| {
        let flags = format!("{} --window {WINDOW} --emit last", case.flags(1.0));
        let last = rows(&operator(&flags, case.schema()), records);
        assert!(!last.is_empty() && rows(each, records).ends_with(&last));
    });
}

#[test]
fn other_keys_workers_and_batch_sizes_change_no_bit() {
    for case in cases() {
        let (operator, keys) = (case.operator(1.0), Shape::ALL.map(|shape| case.records(shape, LEN)));
        let mixed = Vec::from_iter((0..LEN).flat_map(|index| keys.iter().map(move |key| key[index].clone())));
        for (workers, batch) in [(1, 1), (3, 100), (2, mixed.len())] {
            let together = on_workers(&operator, &mixed, workers, batch);
            for records in &keys {
                let own = together.iter().filter(|row| row.key == records[0].key);
                assert!(own.eq(&rows(&operator, records)), "{} on {}", case.arguments, records[0].key);
            }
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
            records.iter().for_each(|record| input.send(record.clone()));
        }
    };
    drop(timely::execute(timely::Config::process(workers), work).unwrap());
    std::mem::take(&mut collected.lock().unwrap())
}

#[test]
fn saving_and_restoring_at_any_record_changes_no_bit() {
    for_all(LEN, |_, operator, records| {
        let (mut runner, mut restored) = (Runner::new(operator), Vec::new());
        for record in records {
            restored.extend(runner.push([record.clone()]).0);
            runner = Runner::restore(operator, &runner.save()).unwrap();
        }
        restored.extend(runner.finish().0);
        assert!(restored == rows(operator, records));
    });
}

#[test]
fn state_stays_bounded_and_every_gap_in_a_row_has_a_status() {
    for_all(100 * WINDOW, |_, operator, records| {
        let (mut runner, mut sizes, mut answered) = (Runner::new(operator), Vec::new(), 0);
        for records in records.chunks(5 * WINDOW) {
            for row in runner.push(records.iter().cloned()).0 {
                let numbers = Vec::from_iter(row.cells.iter().filter(|cell| matches!(cell, Cell::Number(_))));
                assert!(numbers.iter().all(|cell| cell.number().is_some_and(f64::is_finite)));
                assert!(!numbers.is_empty() || row.status != Status::OK, "{row:?}");
                assert_ne!(row.status, Status::OVERFLOW);
                answered += usize::from(!numbers.is_empty());
            }
            sizes.push(runner.save().len());
        }
        let (early, late) = sizes.split_at(sizes.len() / 2);
        assert!(late.iter().max().unwrap() * 10 <= early.iter().max().unwrap() * 11, "{sizes:?}");
        assert!(answered > records.len() / 2);
    });
}
