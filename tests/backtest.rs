//! `backtest` against the rows of the operators that it replays.

use std::collections::HashMap;
use std::fmt::Write;

use crate::support::{Folder, Noise, Outcome, assert_close, run};

const SEASON: usize = 12;

/// Two keys in different units, at the times 0, 1, 2 and so on.
fn series() -> [(&'static str, Vec<f64>); 2] {
    let mut noise = Noise::new(4);
    [("a", 1.0, 200), ("b", 50.0, 150)].map(|(key, unit, len)| {
        let cycle = |step: usize| (step as f64 * std::f64::consts::TAU / SEASON as f64).sin();
        (key, Vec::from_iter((0..len).map(|step| unit * (5.0 + cycle(step) + 0.1 * noise.normal()))))
    })
}

fn input() -> String {
    let mut text = "time,key,x\n".to_owned();
    for (key, values) in series() {
        values.iter().enumerate().for_each(|(time, value)| _ = writeln!(text, "{time},{key},{value}"));
    }
    text
}

/// The forecast, lower and upper by key, origin and step.
fn forecasts(flags: &str) -> HashMap<(String, usize, usize), [f64; 3]> {
    let outcome = run(&format!("forecast --horizon 3 {flags}"), input());
    let [time, step, forecast, lower, upper] =
        ["time", "step", "forecast", "lower", "upper"].map(|name| outcome.numbers(name));
    let entry =
        |(row, key)| ((key, time[row] as usize, step[row] as usize), [forecast[row], lower[row], upper[row]]);
    outcome
        .column("key")
        .into_iter()
        .enumerate()
        .map(|(row, key): (usize, String)| entry((row, key)))
        .collect()
}

/// The numbers of the one line that starts with these cells.
fn line(table: &Outcome, wanted: [&str; 4], names: &[&str]) -> Vec<f64> {
    let columns = ["by", "key", "step", "method"].map(|name| table.column(name));
    let row = (0..columns[0].len()).find(|&row| columns.iter().map(|column| &column[row]).eq(wanted));
    names.iter().map(|name| table.numbers(name)[row.unwrap()]).collect()
}

#[test]
fn the_table_holds_the_errors_of_what_forecast_writes() {
    let table = run(&format!("backtest --horizon 3 --season {SEASON} --skip 5 --format csv"), input());
    let (tested, plain) = (forecasts(""), forecasts("--global"));
    for (by, only_key, only_step) in [("all", "", ""), ("key", "b", ""), ("step", "", "2")] {
        for method in ["forecast", "autoregression", "seasonal_naive", "last_value"] {
            let (mut errors, mut intervals) = (Vec::new(), Vec::new());
            for (key, x) in series().into_iter().filter(|(key, _)| ["", key].contains(&only_key)) {
                // The scale is known before the last record.
                let differences =
                    Vec::from_iter((SEASON..x.len() - 1).map(|at| (x[at] - x[at - SEASON]).abs()));
                let scale = mean(differences);
                let steps = (1..=3).filter(|step: &usize| ["", &step.to_string()].contains(&only_step));
                for (step, origin) in
                    steps.flat_map(|step| (4..x.len() - step).map(move |origin| (step, origin)))
                {
                    let (at, actual) = ((key.to_owned(), origin, step), x[origin + step]);
                    let answer = match method {
                        "forecast" => tested[&at][0],
                        "autoregression" => plain[&at][0],
                        "seasonal_naive" if origin + step >= SEASON => x[origin + step - SEASON],
                        _ => f64::NAN,
                    };
                    let forecast = if answer.is_nan() { x[origin] } else { answer };
                    let error = (actual - forecast).abs();
                    errors.push([error, error * error, 200.0 * error / (actual + forecast), error / scale]);
                    let [_, lower, upper] = tested[&at];
                    if method == "forecast" && !lower.is_nan() {
                        intervals.push([f64::from((lower..=upper).contains(&actual)), upper - lower]);
                    }
                }
            }
            let [mae, mse, smape, mase] =
                [0, 1, 2, 3].map(|at| mean(errors.iter().map(|error| error[at]).collect()));
            let [coverage, width] =
                [0, 1].map(|at| mean(intervals.iter().map(|interval| interval[at]).collect()));
            let names = ["forecasts", "mae", "rmse", "smape", "mase", "coverage", "width"];
            let expected = [errors.len() as f64, mae, mse.sqrt(), smape, mase, coverage, width];
            assert_close(&line(&table, [by, only_key, only_step, method], &names), &expected, 1e-9);
        }
    }
}

fn mean(numbers: Vec<f64>) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}

#[test]
fn the_table_is_text_by_default_and_the_same_for_any_workers() {
    let text = run("backtest --horizon 2", input());
    assert_eq!(text.output(), run("backtest --horizon 2 --workers 3", input()).output());
    let sections =
        Vec::from_iter(text.output().split("\n\n").map(|section| section.lines().collect::<Vec<_>>()));
    assert_eq!(Vec::from_iter(sections.iter().map(Vec::len)), [9, 9, 5]);
    assert!(sections[0][0].starts_with("key  method") && sections[1][0].starts_with("step  method"));
}

#[test]
fn forecasts_meet_their_outcomes_by_time() {
    let mut text = "time,x\n".to_owned();
    for minute in (0..40).filter(|minute| *minute != 36) {
        _ = writeln!(text, "2026-01-05 10:{minute:02}:{:02},{minute}", minute % 3);
    }
    let rows = run("backtest --horizon 2 --skip 35 --season 10 --rows", text);
    assert_eq!(rows.numbers("x"), [35.0, 37.0, 38.0, 39.0, 39.0]);
    assert_eq!(rows.numbers("step"), [1.0, 2.0, 1.0, 1.0, 2.0]);
    assert_eq!(rows.numbers("last_value"), [34.0, 35.0, 37.0, 38.0, 37.0]);
    assert_eq!(rows.numbers("seasonal_naive"), [25.0, 27.0, 28.0, 29.0, 29.0]);
}

#[test]
fn the_season_is_the_calendars_or_the_one_found() {
    assert_eq!(run("backtest --rows", input()).numbers("season").last(), Some(&(SEASON as f64)));
    let hourly = (0..30).fold("time,x\n".to_owned(), |text, hour| {
        text + &format!("2026-01-{:02}T{:02}:00Z,{}\n", 5 + hour / 24, hour % 24, hour % 7)
    });
    assert_eq!(run("backtest --rows", hourly).numbers("season").last(), Some(&24.0));
}

#[test]
fn what_cannot_be_scored_is_refused() {
    run("backtest --emit last", input()).fails_with("a backtest scores every record");
    run("backtest --skip 999", input()).fails_with("no forecast met its outcome");
    run("backtest --horizon 5000 --every 1", input()).fails_with("--every 1: it must be from 25");
}

/// Two quiet keys, of which `a` has a spike in the minutes 700 and 900, and `b` none.
fn sensors(labels: &str) -> Folder {
    let (mut text, mut noise) = ("time,pump,x\n".to_owned(), Noise::new(9));
    for (minute, key) in (0..1000).flat_map(|minute| [(minute, "a"), (minute, "b")]) {
        let spike = if key == "a" && [700, 900].contains(&minute) { 60.0 } else { 0.0 };
        _ = writeln!(
            text,
            "2026-01-05 {:02}:{:02},{key},{}",
            minute / 60,
            minute % 60,
            noise.normal() + spike
        );
    }
    Folder::new().with("in.csv", text).with("labels.csv", labels)
}

const ALERTS: &str = "backtest monitor in.csv --labels labels.csv --format csv";

#[test]
fn alerts_are_scored_against_labelled_intervals() {
    let labels = "Pump;Start;End;note\nb;2026-01-05 12:00;2026-01-05 12:10;worn\na;2026-01-05 11:38;2026-01-05 12:00;jam\n";
    let folder = sensors(labels);
    let table = folder.run(ALERTS);
    assert_eq!(table.column("key"), ["a", "b", ""]);
    assert_eq!(table.numbers("intervals"), [1.0, 1.0, 2.0]);
    assert_eq!(table.numbers("caught"), [1.0, 0.0, 1.0]);
    assert_eq!(table.numbers("episodes"), [2.0, 0.0, 2.0]);
    assert_eq!(table.numbers("false_alarms"), [1.0, 0.0, 1.0]);
    assert_eq!(table.column("delay"), ["120.0", "", "120.0"]);

    let rows = folder.run("monitor in.csv");
    let alerts =
        rows.column("time").into_iter().zip(rows.column("state")).filter(|(_, state)| state == "alert");
    let labelled = Vec::from_iter(alerts.map(|(time, _)| f64::from(time.as_str() <= "2026-01-05T12:00:00Z")));
    let hits = labelled.iter().sum::<f64>();
    assert_close(&table.numbers("f1")[2..], &[2.0 * hits / (labelled.len() + 23 + 11) as f64], 1e-12);
}

#[test]
fn labels_without_a_key_hold_for_every_key() {
    let table = sensors("start,end,note\n2026-01-05 15:00,2026-01-05 15:00,jam\n").run(ALERTS);
    assert_eq!(table.numbers("intervals"), [1.0, 1.0, 2.0]);
    assert_eq!(table.numbers("caught"), [1.0, 0.0, 1.0]);
}

#[test]
fn a_label_for_an_unknown_key_gets_a_warning() {
    let labels = "start,end,key\n2026-01-05,2026-01-06,a\n2026-01-05,2026-01-06,B\n";
    sensors(labels).run(&format!("{ALERTS} -q")).says("the data lacks 1 of the labels' keys, such as \"B\"");
}

#[test]
fn labels_that_do_not_fit_are_refused() {
    for (labels, message) in [
        ("from,to\n2026-01-05,2026-01-06\n", "labels need the columns start and end"),
        ("start,end\n2026-01-06,2026-01-05\n", "line 2: the interval ends before it starts"),
        ("start,end\n2026-01-05,2026-01-06\n2026-01-07,soon\n", "line 3"),
        ("start,end\n700,710\n", "one has dates for times and the other numbers"),
        ("start,end\n2025-01-05,2025-01-06\n", "no labelled interval holds a record"),
    ] {
        sensors(labels).run(ALERTS).fails_with(message);
    }
    sensors("start,end\n").run(&format!("{ALERTS} -o labels.csv")).fails_with("it is also an input");
}

#[test]
fn each_fold_is_scored_by_a_fit_to_the_others() {
    use kernelflow::{Density, Folds, FoldsParams, Operator, Runner, Settings};

    let records = crate::support::Shape::Cycle.records(23, 2, 1);
    let (mut params, schema) = (FoldsParams::default(), crate::support::schema(2));
    params.folds = Some(4);
    let folded = Operator::new::<Folds<Density>>(&params, schema.clone(), &Settings::default()).unwrap();
    let rows = crate::support::rows(&folded, &records);
    assert_eq!(rows.len(), records.len());
    for (index, (row, record)) in rows.iter().zip(&records).enumerate() {
        let mut others = Runner::new(&crate::support::operator("density", schema.clone()));
        others.push((0..23).filter(|other| other % 4 != index % 4).map(|other| records[other].clone()));
        let expected = others.ask(&record.key, &record.values).unwrap();
        assert_eq!((row.time, &row.values), (record.time, &record.values));
        assert_eq!(
            row.cells,
            [expected[0].cells[0].clone(), kernelflow::Cell::Integer(index as i64 % 4 + 1)]
        );
    }
}
