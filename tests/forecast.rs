//! Forecasts from given settings: hard cases, and lags that stay aligned with time.

mod calendar;
mod daily_use;
mod distributions;
mod known;
mod short;

use kernelflow::Record;

use crate::support::{
    Noise, SECOND, Shape, assert_close, csv, numbers, operator, records, rows, run, schema,
};

const TEXTBOOK: &str = "forecast --order 2 --bandwidth 100 --shrink 0";

/// A file with a row for each of these times and values.
fn table(rows: impl IntoIterator<Item = (impl std::fmt::Display, f64)>) -> String {
    "time,y\n".to_owned()
        + &String::from_iter(rows.into_iter().map(|(time, value)| format!("{time},{value}\n")))
}

/// So many hours from a time such as `2024-01-01T00:00[Europe/Berlin]` on.
fn hours(start: &str, count: i64) -> Vec<jiff::ZonedDateTime> {
    let start: jiff::ZonedDateTime = start.parse().unwrap();
    (0..count).map(|hour| &start + jiff::SignedDuration::from_hours(hour)).collect()
}

/// So many dates from `start` on.
fn days(start: &str, count: usize) -> Vec<jiff::civil::Date> {
    start.parse::<jiff::civil::Date>().unwrap().series(jiff::Span::new().days(1)).take(count).collect()
}

#[track_caller]
fn assert_near(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    assert!(
        actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{actual:?} is not {expected:?}"
    );
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

/// A sine wave, which two lags forecast exactly as long as they stay aligned.
fn wave(step: i64) -> f64 {
    (step as f64 / 7.0).sin()
}

fn wave_file(steps: impl IntoIterator<Item = i64>, time: impl Fn(i64) -> String) -> String {
    let lines = steps.into_iter().map(|step| format!("{},{}\n", time(step), wave(step)));
    "time,x\n".to_owned() + &lines.collect::<String>()
}

fn minutes(step: i64) -> String {
    (1_767_571_200 + 60 * step).to_string()
}

#[test]
fn an_explosive_start_or_a_glitch_gives_no_wild_forecast() {
    for flags in ["forecast", "forecast --order 1 --bandwidth 100 --shrink 0"] {
        let doubling = run(&format!("{flags} --horizon 50 --emit last"), "1\n2\n4\n8\n16\n");
        assert!(
            doubling.numbers("forecast").iter().all(|forecast| forecast.is_nan() || forecast.abs() < 100.0)
        );
        assert_ne!(doubling.column("status")[49], "ok");

        let mut noise = Noise::new(1);
        let glitch = csv(&records((0..300).map(|_| [0.1 * noise.normal()]).chain([[50.0]])));
        let outcome = run(&format!("{flags} --horizon 50 --emit last"), glitch);
        assert!(outcome.numbers("forecast").iter().all(|forecast| forecast.abs() < 110.0));
        assert_ne!(outcome.column("status")[0], "ok");
    }
}

#[test]
fn short_and_constant_keys_leave_a_long_one_alone() {
    let long = Shape::Cycle.records(1000, 1, 1);
    let all = [long.clone(), Shape::Spiky.records(2, 1, 1), Shape::Flat.records(100, 1, 1)].concat();
    for flags in ["forecast", TEXTBOOK] {
        let outcome = run(&format!("{flags} --emit last"), csv(&all));
        let alone = run(&format!("{flags} --emit last"), csv(&long)).numbers("forecast")[0];
        assert_close(&outcome.numbers("forecast"), &[alone, f64::NAN, 42.0], 0.0);
        assert_eq!(outcome.column("status"), ["ok", "warming_up", "ok"]);
    }
}

#[test]
fn white_noise_shows_no_skill() {
    let mut noise = Noise::new(3);
    let data = records((0..3000).map(|_| [noise.normal()]));
    // With gaps too: a value that was filled in must not give its successor away.
    let gappy = Vec::from_iter(data.iter().filter(|_| noise.uniform() > 0.1).cloned());
    for flags in ["forecast", "forecast --order 2 --neighbors 5 --shrink 1", TEXTBOOK] {
        for data in [&data, &gappy] {
            let operator = operator(flags, schema(1));
            let forecasts = numbers(&operator, &rows(&operator, data), "forecast");
            let (mut error, mut variance) = (0.0, 0.0);
            for (forecast, next) in
                forecasts.iter().zip(&data[1..]).filter(|(forecast, _)| !forecast.is_nan())
            {
                error += (forecast - next.values[0]).powi(2);
                variance += next.values[0].powi(2);
            }
            assert!(variance > 2000.0 && error > 0.99 * variance, "{flags}: {error} of {variance}");
        }
    }
}

#[test]
fn no_lag_vector_spans_a_long_gap() {
    let outcome = run(TEXTBOOK, wave_file((0..90).chain(240..300), minutes));
    let (forecasts, statuses) = (outcome.numbers("forecast"), outcome.column("status"));
    assert_eq!(statuses[89..92], ["ok", "warming_up", "ok"]);
    assert_close(&forecasts[91..], &Vec::from_iter((242..=300).map(wave)), 1e-9);
}

#[test]
fn a_short_gap_is_filled_and_marked() {
    let outcome = run(TEXTBOOK, wave_file((0..200).filter(|step| step % 50 != 30), minutes));
    let statuses = outcome.column("status");
    for ((time, forecast), status) in
        outcome.numbers("time").iter().zip(outcome.numbers("forecast")).zip(&statuses).skip(10)
    {
        let step = (*time as i64 - 1_767_571_200) / 60;
        assert_eq!(status == "filled", step % 50 == 31, "step {step}");
        assert!((forecast - wave(step + 1)).abs() < 0.02, "step {step}");
    }
}

#[test]
fn jitter_is_absorbed() {
    let jittered = |step: i64| (1_767_571_200 + 60 * step + step * 7919 % 9 - 4).to_string();
    let outcome = run(TEXTBOOK, wave_file(0..200, jittered));
    assert_close(&outcome.numbers("forecast")[20..], &Vec::from_iter((21..=200).map(wave)), 1e-9);
    assert_eq!(outcome.numbers("target_time")[199] - outcome.numbers("time")[199], 60.0);
}

#[test]
fn the_interval_follows_the_calendar_and_a_lasting_change() {
    let month = |step: i64| format!("{}-{:02}-01", 2000 + step / 12, step % 12 + 1);
    let monthly = run(&format!("{TEXTBOOK} --horizon 2 --emit last"), wave_file(0..61, month));
    assert_eq!(monthly.column("target_time"), ["2005-02-01T00:00:00Z", "2005-03-01T00:00:00Z"]);
    assert_close(&monthly.numbers("forecast"), &[wave(61), wave(62)], 1e-9);

    let slower = wave_file((0..100).chain((100..400).step_by(5)), minutes);
    let outcome = run(&format!("{TEXTBOOK} --emit last --window 50"), &slower);
    assert_eq!(outcome.column("target_time"), [minutes(400)]);
    assert_close(&outcome.numbers("forecast"), &[wave(400)], 1e-9);
    let given = run(&format!("{TEXTBOOK} --emit last --interval 1m"), &slower);
    assert_eq!(given.column("target_time"), [minutes(396)]);
}

#[test]
fn a_late_record_fills_its_own_gap() {
    let operator = operator("forecast --order 3 --bandwidth 2 --shrink 1", schema(1));
    let ordered = Shape::Cycle.records(200, 1, 2);
    let mut late: Vec<Record> = ordered.clone();
    late[150..154].rotate_left(1);
    let last = |records| numbers(&operator, &rows(&operator, records), "forecast")[154..].to_vec();
    assert_close(&last(&late), &last(&ordered), 1e-9);
    assert_eq!(late[153].time + 60 * SECOND, late[150].time);
}

#[test]
fn of_equal_times_the_last_counts() {
    let clean = wave_file(0..50, minutes);
    let doubled = clean.replace(&format!("\n{},", minutes(40)), &format!("\n{0},0.5\n{0},", minutes(40)));
    let last = |input| run(&format!("{TEXTBOOK} --emit last"), input).numbers("forecast");
    assert_close(&last(&doubled), &last(&clean), 1e-12);
}
