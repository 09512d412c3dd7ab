//! Typed columns in and out: a [`FrameRunner`] gives what a [`Runner`] does.

use std::ops::ControlFlow;
use std::sync::Arc;

use kernelflow::arrow_array::cast::AsArray;
use kernelflow::arrow_array::types::Float64Type;
use kernelflow::arrow_array::{ArrayRef, Float64Array, Int16Array, RecordBatch, TimestampSecondArray};
use kernelflow::{Field, FrameRunner, Record, Registry};

use crate::support::{Folder, Noise, SECOND, csv, numbers, operator, rows, schema};

/// So many readings of each of seven keys, in turn.
fn fleet(steps: i64) -> Vec<Record> {
    let mut noise = Noise::new(3);
    let time = |index: i64| (1_767_571_200 + 60 * (index / 7)) * SECOND;
    Vec::from_iter(
        (0..7 * steps).map(|index| Record::new((index % 7).to_string(), time(index), [noise.normal()])),
    )
}

fn frame(records: &[Record]) -> RecordBatch {
    let keys = Int16Array::from_iter_values(records.iter().map(|record| record.key.parse().unwrap()));
    let times = TimestampSecondArray::from_iter_values(records.iter().map(|record| record.time / SECOND));
    let values = Float64Array::from_iter_values(records.iter().map(|record| record.values[0]));
    let columns: [(_, ArrayRef); 3] =
        [("key", Arc::new(keys)), ("time", Arc::new(times)), ("x0", Arc::new(values))];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn runner(flags: &str) -> FrameRunner {
    Registry::default().frame_runner(flags.split(' ')).unwrap()
}

fn bits(numbers: impl IntoIterator<Item = f64>) -> Vec<Option<u64>> {
    numbers.into_iter().map(|number| (!number.is_nan()).then(|| number.to_bits())).collect()
}

fn scores(frame: &RecordBatch) -> Vec<Option<u64>> {
    bits(frame["log_density"].as_primitive::<Float64Type>().iter().map(|score| score.unwrap_or(f64::NAN)))
}

fn expected_scores(records: &[Record]) -> Vec<Option<u64>> {
    let density = operator(DENSITY, schema(1));
    bits(numbers(&density, &rows(&density, records), "log_density"))
}

const DENSITY: &str = "density --window 32";

#[test]
fn any_workers_and_batches_give_the_same_bits_and_keep_the_types() {
    let records = fleet(700);
    let whole = frame(&records);
    for workers in [1, 2, 3] {
        let mut runner = runner(&format!("{DENSITY} --workers {workers}"));
        runner.push(&[whole.slice(0, 5), whole.slice(5, 0), whole.slice(5, 995)]).unwrap();
        runner.push(&[whole.slice(1000, 3900)]).unwrap();
        let results = runner.take_results();
        assert_eq!(scores(&results.rows), expected_scores(&records));
        assert_eq!(results.rows.columns()[..3], *whole.columns());
        assert_eq!(results.rejects.num_rows(), 0);
    }
}

#[test]
fn saved_bytes_single_records_and_a_state_folder_all_go_on_with_the_same_bits() {
    let records = fleet(60);
    let expected = expected_scores(&records);
    let mut first = runner(DENSITY);
    first.push(&[frame(&records[..200])]).unwrap();

    let mut second = runner(DENSITY);
    second.restore(&first.save()).unwrap();
    for (record, expected) in records.iter().zip(&expected).take(300).skip(200) {
        let fields = [
            ("x0", Field::Number(record.values[0])),
            ("key", Field::Text(&record.key)),
            ("time", Field::Local(record.time.into())),
        ];
        let (rows, _) = second.push_record(&fields).unwrap();
        assert_eq!(rows[0].cells[0].number().map(f64::to_bits), *expected);
    }

    let folder = Folder::new().with("rest.csv", csv(&records[300..400]));
    second.write_state(&folder.path("state")).unwrap();
    assert!(second.write_state(&folder.path("state")).unwrap_err().to_string().contains("already holds"));
    let outcome = folder.run(&format!("{DENSITY} rest.csv --state state"));
    assert_eq!(bits(outcome.numbers("log_density")), expected[300..400]);

    let mut third = runner(DENSITY);
    Registry::default().read_state(&mut third, &folder.path("state"), None).unwrap();
    third.push(&[frame(&records[400..])]).unwrap();
    assert_eq!(scores(&third.take_results().rows), expected[400..]);
}

#[test]
fn damage_to_saved_keys_is_refused() {
    let mut first = runner(DENSITY);
    first.push(&[frame(&fleet(5))]).unwrap();
    let saved = first.save();
    for len in (1..saved.len()).step_by(7) {
        assert!(runner(DENSITY).restore(&saved[..len]).is_err());
    }
    assert!(runner("density --window 33").restore(&saved).unwrap_err().to_string().contains("--window 32"));
}

#[test]
fn a_run_that_is_broken_off_keeps_the_rows_that_it_has_read() {
    let records = fleet(4000);
    for workers in [1, 2] {
        let mut runner = runner(&format!("density --window 4000 --workers {workers}"));
        runner.push_while(&[frame(&records)], |_| ControlFlow::Break(())).unwrap();
        let taken = runner.take_results().rows.num_rows();
        runner.push(&[frame(&records[taken..])]).unwrap();
        let rest = runner.take_results();
        assert_eq!((taken + rest.rows.num_rows(), rest.warnings), (records.len(), Vec::new()));
    }
}

#[test]
fn options_about_files_and_bad_settings_are_refused_at_once() {
    for (flags, why) in [
        ("density -o x.csv", "--output is for a job"),
        ("forecast --horizon 0", "--horizon"),
        ("density --nope", "--nope"),
    ] {
        let error = Registry::default().frame_runner(flags.split(' ')).err().unwrap();
        assert!(error.to_string().contains(why), "{error}");
    }
}
