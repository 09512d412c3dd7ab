//! Inputs that are known in advance, and other columns that do not help.

use std::f64::consts::TAU;
use std::ops::Range;

use serde_json::json;

use super::{assert_near, mean};
use crate::support::{Folder, Noise, run};

const JOB: &str = "forecast --time time --key none --value y --known temp --horizon 24";
const HEADER: &str = "time,y,temp\n";
/// The hours that have been observed.
const PAST: usize = 900;

/// A load that rises in the cold and in the heat.
struct Load(Vec<(f64, f64)>);

fn time(hour: usize) -> jiff::Timestamp {
    jiff::Timestamp::from_second(1_704_067_200 + 3600 * hour as i64).unwrap()
}

impl Load {
    fn new() -> Self {
        let (mut noise, mut front) = (Noise::new(1), 0.0);
        let hours = (0..PAST + 48).map(|hour| {
            front = 0.9 * front + 2.5 * noise.normal();
            let daytime = (TAU * hour as f64 / 24.0).sin();
            let temp = 18.0 + 3.0 * daytime + front;
            (100.0 + 10.0 * daytime + 0.3 * (temp - 18.0).powi(2) + noise.normal(), temp)
        });
        Self(hours.collect())
    }

    fn rows(&self, hours: Range<usize>, row: impl Fn(f64, f64) -> String) -> String {
        hours.map(|hour| format!("{},{}\n", time(hour), row(self.0[hour].0, self.0[hour].1))).collect()
    }

    fn observed(&self, hours: Range<usize>) -> String {
        self.rows(hours, |load, temp| format!("{load},{temp}"))
    }

    fn future(&self, hours: Range<usize>, warming: f64) -> String {
        self.rows(hours, |_, temp| format!(",{}", temp + warming))
    }

    fn error(&self, forecasts: &[f64]) -> f64 {
        mean(forecasts.iter().zip(&self.0[PAST..]).map(|(forecast, (load, _))| (forecast - load).abs()))
    }
}

#[test]
fn a_curved_effect_is_forecast_from_the_newest_rows_of_the_future() {
    let load = Load::new();
    let history = HEADER.to_owned() + &load.observed(0..PAST);
    let last = |future: String| run(&format!("{JOB} --emit last"), history.clone() + &future);
    let (informed, blind) = (last(load.future(PAST..PAST + 24, 0.0)), last(String::new()));
    informed.says("924 accepted").says("24 results");
    assert_eq!(informed.column("time")[0], time(PAST - 1).to_string());
    assert!(load.error(&informed.numbers("forecast")) < 2.0, "{}", informed.output());
    assert!(load.error(&blind.numbers("forecast")) > 5.0);
    assert!(informed.column("status").iter().all(|status| status != "no_future"));
    assert_eq!(blind.column("status"), ["no_future"; 24]);
    let unaided = run("forecast --value y --horizon 24 --emit last", &history);
    assert_eq!(blind.numbers("forecast"), unaided.numbers("forecast"));

    let revised = last(load.future(PAST..PAST + 24, 9.0) + &load.future(PAST..PAST + 24, 0.0));
    assert_eq!(revised.output(), informed.output());
    let half = last(load.future(PAST..PAST + 12, 0.0));
    assert_eq!(half.numbers("forecast")[..12], informed.numbers("forecast")[..12]);
    assert_eq!(half.numbers("upper")[12..], blind.numbers("upper")[12..]);
    assert_eq!(half.column("status")[11..13].iter().filter(|status| *status == "no_future").count(), 1);
}

#[test]
fn rows_of_the_future_make_no_record_late_and_complete_those_that_lack_them() {
    let load = Load::new();
    let interleaved = |row: fn(f64, f64) -> String| {
        let days = (0..10)
            .map(|day| load.future(24 * day..24 * day + 48, 0.0) + &load.rows(24 * day..24 * day + 24, row));
        HEADER.to_owned() + &String::from_iter(days)
    };
    let whole = run(JOB, interleaved(|load, temp| format!("{load},{temp}")));
    assert_eq!(whole.column("status").len(), 240 * 24);
    assert!(whole.column("status")[72..].iter().all(|status| status != "late" && status != "no_future"));
    let bare = interleaved(|load, _| format!("{load},"));
    assert!(run(&format!("{JOB} --workers 2"), bare).output() == whole.output());

    let stale = HEADER.to_owned() + &load.observed(0..30) + &load.future(10..12, 0.0);
    run(JOB, stale).says("30 accepted, 2 missing");
}

#[test]
fn the_future_is_saved_and_a_new_one_brings_a_new_last_forecast() {
    let load = Load::new();
    let files = [
        HEADER.to_owned() + &load.observed(0..200) + &load.future(200..240, 0.0),
        HEADER.to_owned() + &load.observed(200..205),
        HEADER.to_owned() + &load.future(205..229, 5.0),
    ];
    let folder = Folder::new().with("0.csv", &files[0]).with("1.csv", &files[1]).with("2.csv", &files[2]);
    let job = format!("{JOB} --emit last");
    for (file, so_far) in [("0.csv", "0.csv"), ("1.csv", "0.csv 1.csv"), ("2.csv", "0.csv 1.csv 2.csv")] {
        let resumed = folder.run(&format!("{job} --state state {file}"));
        assert_eq!(resumed.output(), folder.run(&format!("{job} {so_far}")).output());
    }
}

#[test]
fn a_standing_forecast_is_revised_when_the_weather_forecast_is_posted() {
    let load = Load::new();
    let folder = Folder::new();
    let job = format!("{JOB} --state state --emit last");
    let server = folder.serve(&job);
    server.post(&(HEADER.to_owned() + &load.observed(0..PAST)));
    let id = server.add(&json!({"kind": "forecast", "horizon": 2}));
    assert_eq!(server.rows(&id)[0]["status"], "no_future");
    let mut forecasts = Vec::new();
    for temp in [18.0, 28.0] {
        let weather = json!([{"time": time(PAST).to_string(), "temp": temp}]).to_string();
        assert_eq!(server.send("POST", "/v1/records", &[], weather).json(200)["accepted"], 1);
        forecasts.push(server.rows(&id)[0]["forecast"].as_f64().unwrap());
    }
    assert_near(&[forecasts[1] - forecasts[0]], &[30.0], 5.0);
    let rows = server.rows(&id);
    server.process.kill();
    assert_eq!(folder.serve(&job).rows(&id), rows);
}

#[test]
fn a_backtest_knows_the_inputs_of_later_records() {
    let load = Load::new();
    let all = HEADER.to_owned() + &load.observed(0..PAST + 24);
    let scored = run(&format!("backtest {JOB} --skip {PAST} --every 100 --rows"), all);
    let given = HEADER.to_owned() + &load.observed(0..PAST) + &load.future(PAST..PAST + 24, 0.0);
    assert_near(
        &scored.numbers("forecast"),
        &run(&format!("{JOB} --emit last"), given).numbers("forecast"),
        0.5,
    );
}

#[test]
fn a_column_that_does_not_help_costs_under_a_hundredth() {
    let (mut noise, mut level, mut other) = (Noise::new(5), 0.0, 0.0);
    let mut input = "time,y,x\n".to_owned();
    for hour in 0..1500 {
        level = 0.95 * level + noise.normal();
        other += noise.normal();
        input +=
            &format!("{},{},{other}\n", time(hour), 50.0 + 8.0 * (TAU * hour as f64 / 24.0).sin() + level);
    }
    let error = |flags: &str| {
        let scores = run(
            &format!("backtest --value y --horizon 24 --skip 300 --every 5 --format csv {flags}"),
            &input,
        );
        scores.numbers("mae")[0]
    };
    for flags in ["--with x", "--known x"] {
        assert!(error(flags) < 1.01 * error(""), "{flags}: {} and {}", error(flags), error(""));
    }
}

#[test]
fn settings_that_cannot_know_the_future_are_refused() {
    let input = HEADER.to_owned() + &Load::new().observed(0..5);
    run("forecast --value y --known temp --global", &input).fails_with("a single fit uses only lags");
    run("forecast --value y --known temp --time none --key none", &input).fails_with("needs a time column");
    run("forecast --value y --known wind", &input).fails_with("wind");
}
