//! Issuing once a day, aggregates of resampled readings, and totals over keys.

use serde_json::{Value, json};

use super::{assert_near, hours, table};
use crate::support::{Folder, Noise, run};

#[test]
fn a_daily_issue_has_the_rows_of_its_local_time_of_day() {
    let mut noise = Noise::new(1);
    let times = hours("2024-03-27T00:00[Europe/Berlin]", 8 * 24);
    let input = table(times.iter().map(|time| (time.timestamp(), f64::from(time.hour()) + noise.normal())));
    let job = "--timezone Europe/Berlin --local-times --horizon 24";
    let every = run(&format!("forecast {job}"), &input);
    let daily = run(&format!("forecast {job} --emit-every 1d --emit-at 06:00"), &input);
    let at_six = every.output().lines().filter(|row| row.split(',').nth(1).unwrap().contains("T06:00"));
    assert_eq!(daily.column("step").len(), 8 * 24);
    assert_eq!(Vec::from_iter(daily.output().lines().skip(1)), Vec::from_iter(at_six));

    let scored = run(&format!("backtest {job} --emit-every 1d --emit-at 06:00 --rows"), &input);
    let firsts =
        scored.column("time").into_iter().zip(scored.numbers("step")).filter(|(_, step)| *step == 1.0);
    assert_eq!(Vec::from_iter(firsts.map(|(time, _)| time[11..16].to_owned())), ["07:00"; 8]);
    run("forecast --emit-at 06:00", &input).fails_with("needs --emit-every");
    run("forecast --emit-every 1d --emit-at noon", &input).fails_with("such as 06:00");
}

#[test]
fn each_aggregate_combines_an_intervals_readings() {
    let input = table([(0, 4.0), (1, 10.0), (7, 1.0), (35, 3.0)]);
    for (how, times, values) in [
        ("mean", &[0.0, 30.0][..], &[5.0, 3.0][..]),
        ("sum", &[0.0, 30.0], &[15.0, 3.0]),
        ("min", &[0.0, 30.0], &[1.0, 3.0]),
        ("max", &[0.0, 30.0], &[10.0, 3.0]),
        ("last", &[0.0, 30.0], &[1.0, 3.0]),
        ("hold", &[0.0, 10.0, 20.0, 30.0], &[6.7, 1.0, 1.0, 2.0]),
    ] {
        let outcome = run(&format!("forecast --resample 10 --aggregate {how}"), &input);
        assert_eq!(outcome.numbers("time"), times, "{how}");
        assert_near(&outcome.numbers("y"), values, 1e-12);
    }
    run("forecast --aggregate sum", &input).fails_with("it needs --resample");
    let outage = table([(0, 1.0), (200_000, 2.0), (200_001, 2.0)]);
    assert_eq!(run("forecast --resample 10 --aggregate hold", outage).numbers("y"), [1.0, 2.0]);
}

#[test]
fn another_aggregate_cannot_take_over_saved_windows() {
    let folder = Folder::new().with("in.csv", table([(0, 4.0), (1, 10.0)]));
    folder.run("forecast in.csv --resample 10 --state state").output();
    folder.run("forecast in.csv --resample 10 --aggregate mean --state state").output();
    folder.run("forecast in.csv --resample 10 --aggregate sum --state state").fails_with("--aggregate sum");
}

#[test]
fn resampled_days_are_local_days_of_23_to_25_hours() {
    let input =
        table(hours("2024-10-26T00:00[Europe/Berlin]", 73).iter().map(|time| (time.timestamp(), 1.0)));
    let outcome = run(
        "forecast --timezone Europe/Berlin --resample 1d --aggregate sum --format jsonl --local-times",
        &input,
    );
    let rows =
        Vec::from_iter(outcome.output().lines().map(|row| serde_json::from_str::<Value>(row).unwrap()));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["y"])), [24.0, 25.0, 24.0]);
    assert_eq!(rows[2]["time"], "2024-10-28T00:00:00+01:00");
}

#[test]
fn a_pooled_forecast_is_the_total_of_the_keys_means() {
    let mut noise = Noise::new(2);
    let mut rows = |times: std::ops::Range<usize>, keys: std::ops::Range<usize>| {
        let mut text = "time,key,site,y\n".to_owned();
        for (time, key) in times.flat_map(|time| keys.clone().map(move |key| (time, key))) {
            text += &format!(
                "{time},k{key},s{},{}\n",
                key % 2,
                -noise.uniform().ln() * 1e3f64.powi(key as i32 % 3)
            );
        }
        text
    };
    let folder = Folder::new();
    let job = "forecast --time time --key key --value y --tag site --point mean --horizon 3 --workers 2 -o /dev/null";
    let server = folder.serve(job);
    server.post(&rows(0..40, 0..6));
    let each = server.add(&json!({"kind": "forecast"}));
    let pooled = server.add(&json!({"kind": "forecast", "pool": true}));
    let by_site = server.add(&json!({"kind": "forecast", "group_by": "site"}));
    server.post(&rows(40..41, 0..5));

    let own = server.rows(&each);
    let site = |row: &Value| format!("s{}", row["key"].as_str().unwrap()[1..].parse::<usize>().unwrap() % 2);
    let totals = [server.rows(&pooled), server.rows(&by_site)].concat();
    assert_eq!(totals.len(), 4 + 3 + 4);
    for total in &totals {
        let is_part = |row: &&Value| {
            row["target_time"] == total["target_time"]
                && (total["group"].is_null() || total["group"] == site(row))
        };
        let parts = Vec::from_iter(own.iter().filter(is_part).map(|row| row["forecast"].as_f64().unwrap()));
        assert_eq!(total["keys"], parts.len());
        assert_near(&[total["forecast"].as_f64().unwrap()], &[parts.iter().sum()], 1e-6);
    }
    assert_eq!(
        Vec::from_iter(totals[..4].iter().map(|row| &row["status"])),
        ["partial", "ok", "ok", "partial"]
    );
    assert_eq!(server.rows(&server.add(&json!({"kind": "forecast", "pool": true}))), server.rows(&pooled));
    server.remove(&pooled);
}

#[test]
fn a_sum_that_one_run_cuts_short_is_completed_by_the_next() {
    let mut noise = Noise::new(9);
    let rows = Vec::from_iter(
        hours("2024-01-01T00:00[UTC]", 40 * 24).iter().map(|time| (time.timestamp(), 100.0 + noise.normal())),
    );
    let (first, second) = rows.split_at(30 * 24 + 11);
    let folder = Folder::new().with("a.csv", table(first.to_vec())).with("b.csv", table(second.to_vec()));
    let job = "--resample 1d --aggregate sum --emit last";
    folder.run(&format!("forecast a.csv {job} --state state")).output();
    let resumed = folder.run(&format!("forecast b.csv {job} --state state"));
    assert_eq!(resumed.output(), folder.run(&format!("forecast a.csv b.csv {job}")).output());
}
