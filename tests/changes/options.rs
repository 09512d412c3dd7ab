//! One operator, restarted with other options.

use std::fs;

use super::{last_lines, readings, run_without_effect, two_files};
use crate::support::{Folder, Outcome, assert_close, free_hosts};

/// Runs `first` on `a.csv` and then `second` on `b.csv`, with one state folder.
fn restart(folder: &Folder, first: &str, second: &str) -> Outcome {
    folder.run(&format!("{first} a.csv --state state")).output();
    folder.run(&format!("{second} b.csv --state state"))
}

/// The key, event and episode of each row that has an event.
fn events(outcome: &Outcome) -> Vec<String> {
    let [keys, events, episodes] = ["key", "event", "episode"].map(|name| outcome.column(name));
    let rows = (0..keys.len()).filter(|&row| !events[row].is_empty());
    rows.map(|row| format!("{} {} {}", keys[row], events[row], episodes[row])).collect()
}

#[test]
fn equal_settings_resume_however_they_are_typed() {
    for (first, second) in [
        ("forecast --value x --window 6h --level 0.9", "forecast --level 0.90 --window 360m --value 3"),
        (
            "forecast --value x",
            "forecast --value X --window 4096 --emit each --key sensor --time 1 --timezone UTC",
        ),
        (
            "density --value x,y --missing -1,-2",
            "density --value x --value y --missing -2,-1 --kernel Gaussian",
        ),
        ("monitor --value x,y --key sensor --lateness 0", "monitor --false-alarms 1e-4"),
        ("smooth --value x --by y --bandwidth 0.5", "smooth --value x --by 4 --bandwidth .50"),
    ] {
        let folder = two_files();
        let resumed = restart(&folder, first, second);
        assert!(!resumed.stderr.contains("(was "), "{second}: {}", resumed.stderr);
        let whole = folder.run(&format!("{first} a.csv b.csv"));
        assert_eq!(last_lines(resumed.output(), 400), last_lines(whole.output(), 400), "{second}");
    }
}

#[test]
fn a_forecast_takes_a_new_level_horizon_and_explanation_without_warming_up() {
    let folder = two_files();
    let changed =
        restart(&folder, "forecast --value y", "forecast --value y --level 0.5 --horizon 3 --explain");
    changed.says("--level 0.5 (was 0.9)").says("--horizon 3 (was 1)").says("--explain");
    assert_eq!(changed.column("step")[..4], ["1", "2", "3", "1"]);
    assert!(
        !changed.output().contains("warming_up")
            && changed.numbers("lower").iter().all(|lower| lower.is_finite())
    );

    // Half of a standard normal lies within 0.67 of its mean, and nine tenths within 1.64.
    let width = changed.numbers("upper")[0] - changed.numbers("lower")[0];
    assert!((0.9..2.0).contains(&width), "{width}");
}

#[test]
fn a_rebuilt_density_is_that_of_a_job_that_always_had_the_new_settings() {
    for second in
        ["--window 40", "--window 30m", "--window 100 --kernel tricube", "--window 100 --bandwidth 0.3"]
    {
        let folder = two_files();
        let rebuilt =
            restart(&folder, "density --value y --window 100", &format!("density --value y {second}"));
        rebuilt.says("(was ");
        let fresh = folder.run(&format!("density --value y {second} a.csv b.csv"));
        assert_close(&rebuilt.numbers("log_density"), &fresh.numbers("log_density")[800..], 1e-9);
    }
}

#[test]
fn a_rebuilt_monitor_keeps_its_open_alert_and_sends_no_old_one_again() {
    for second in [
        "--window 350",
        "--window 5h",
        "--window 8000",
        "--false-alarms 1e-5",
        "--bounds x=0:",
        "--events-only",
    ] {
        let folder = two_files();
        let first = folder.run("monitor --value x a.csv --state state");
        assert_eq!(events(&first), ["a open 1", "a close 1", "a open 2"]);
        let changed = folder.run(&format!("monitor --value x {second} b.csv --state state"));
        assert_eq!(events(changed.says("(was ")), ["a close 2", "a open 3", "a close 3"], "{second}");
        assert!(!changed.output().contains("warming_up"), "{second}");
    }
}

#[test]
fn records_that_were_held_are_released_when_the_lateness_goes() {
    let folder = two_files();
    let job = "density --value y --state state -o out.csv";
    let first = folder.start(&format!("{job} a.csv - --lateness 10m --checkpoint-every 1ms"));
    folder.await_checkpoint("a.csv: read to its end");
    first.signal("TERM");
    first.exit().output();
    assert_eq!(folder.read("out.csv").lines().count(), 1 + 2 * 390);

    folder.run(&format!("{job} b.csv")).says("no --lateness (was 10m)").output();
    let sorted = |text: &str| {
        let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
        lines.sort();
        lines
    };
    assert_eq!(sorted(&folder.read("out.csv")), sorted(folder.run("density --value y a.csv b.csv").output()));
}

#[test]
fn a_score_that_was_written_is_not_written_again_as_a_last_row() {
    let folder = two_files().with("only-b.csv", "time,sensor,x,y\n2026-01-05T09:00:00Z,b,1,5\n");
    let first = folder.start("density --value y --state state a.csv - --checkpoint-every 1ms");
    folder.await_checkpoint("a.csv: read to its end");
    first.signal("TERM");
    first.exit().output();
    assert_eq!(folder.run("density --value y --state state only-b.csv --emit last").column("key"), ["b"]);
}

#[test]
fn what_the_saved_records_cannot_follow_is_refused_before_anything_is_touched() {
    let folder = two_files();
    folder.run("density --value x --state state a.csv -o out.csv").output();
    for (job, message) in [
        ("density --value x --resample 5m", "saved with no --resample, and this run has --resample 5m"),
        ("density --value x --key none", "saved with --key sensor, and this run has --key none"),
        ("density --value x --time none", "saved with --time time, and this run has --time none"),
        ("density --value x --timezone europe/berlin", "this run has --timezone Europe/Berlin"),
        ("density --value x --weight y", "this run has --weight y"),
        ("density --value x --wide", "this run has --wide"),
        ("density --value y", "saved with the columns x, and this run has y"),
        ("density --value x,y", "saved with the columns x, and this run has x, y"),
        ("density", "several columns hold numbers"),
        ("density --value z", "\"z\" is not a column"),
        ("mixture --value x", "--drop-operator density"),
        ("density --value x --window 9 --format jsonl", "it holds csv, and cannot go on as jsonl"),
        ("density --value x --window 0", "invalid --window 0"),
    ] {
        let refused = run_without_effect(
            &folder,
            &format!("{job} --state state b.csv -o out.csv --rejects bad.csv --plot plot.svg"),
        );
        assert_eq!(refused.fails_with(message).code, Some(2));
    }
}

#[test]
fn a_file_that_would_stop_the_run_does_so_before_a_change_is_made() {
    let folder = two_files().with("bad.csv", readings(400..600).replacen("sensor", "device", 1));
    folder.run("density --value x --state state a.csv -o out.csv").output();
    let job = "density --value x --window 9 --explain --state state b.csv bad.csv -o out.csv";
    assert_eq!(run_without_effect(&folder, job).fails_with("bad.csv: --key").code, Some(2));
    fs::create_dir(folder.path("elsewhere")).unwrap();
    run_without_effect(&folder, "density --value x --state state b.csv -o elsewhere/../a.csv")
        .fails_with("one of the job's inputs");
}

#[test]
fn a_columns_number_counts_in_the_file_that_is_to_be_read() {
    let folder = two_files().with("swapped.csv", "time,sensor,y,x\n2026-01-05T06:40:00Z,b,5,20\n");
    folder.run("density --value x --state state a.csv").output();
    run_without_effect(&folder, "density --value 3 --state state swapped.csv")
        .fails_with("columns x, and this run has y");
    assert_eq!(folder.run("density --value 4 --state state swapped.csv").numbers("x"), [20.0]);
}

#[test]
fn another_estimator_starts_from_the_windows_of_the_one_that_it_replaces() {
    let folder = two_files();
    let second = "density --value y --window 80 --drop-operator monitor";
    let replaced = restart(&folder, "monitor", second);
    replaced.says("the state of monitor is dropped").says("it starts from the windows that monitor saved");
    let fresh = folder.run("density --value y --window 80 a.csv b.csv");
    assert_close(&replaced.numbers("log_density"), &fresh.numbers("log_density")[800..], 1e-9);

    // The option does no harm if it is left in.
    let later = folder.with("c.csv", readings(600..601)).run(&format!("{second} c.csv --state state"));
    assert_eq!(later.column("status"), ["ok", "ok"]);
    assert!(!later.stderr.contains("dropped"), "{}", later.stderr);
}

#[test]
fn a_file_whose_columns_change_is_set_aside_whole() {
    for extension in ["csv", "parquet"] {
        let folder = two_files();
        let (out, aside) = (format!("out.{extension}"), format!("out.until-2.{extension}"));
        folder.run(&format!("forecast --value y --order 2 --state state a.csv -o {out}")).output();
        let old_rows = folder.rows(&out);
        let job = format!("forecast --value y --order 2 --explain --state state b.csv -o {out}");

        // This run ends after it has set the file aside, and before its first checkpoint.
        folder.run(&format!("{job} --rejects nowhere/bad.csv")).fails_with("nowhere/bad.csv").says(&aside);
        folder.run(&job).output();
        assert_eq!(folder.rows(&aside), old_rows);
        let new_rows = folder.rows(&out);
        assert_eq!(new_rows.lines().count(), 400 + usize::from(extension == "csv"));
        assert!(new_rows.contains("coefficients"));
    }
}

#[test]
fn a_cluster_rebuilds_as_one_process_does() {
    let folder = two_files().with("empty.csv", "time,sensor,x,y\n");
    folder.run("density --value y --window 100 a.csv --state state --workers 3").output();
    let job = format!("density --value y --window 40 --state state --hosts {}", free_hosts(2));
    let first = folder.start(&format!("{job} --process 0 empty.csv -o out-0.csv"));
    folder.run(&format!("{job} --process 1 b.csv -o out-1.csv")).output();
    first.exit().says("--window 40 (was 100)").output();

    let densities = |text: &str| {
        let mut rows = Vec::from_iter(
            text.lines().filter(|line| line.contains("T07:")).map(|line| Vec::from_iter(line.split(','))),
        );
        rows.sort();
        Vec::from_iter(rows.iter().map(|row| row[3].parse::<f64>().unwrap()))
    };
    let alone = densities(folder.run("density --value y --window 40 a.csv b.csv").output());
    assert_eq!(alone.len(), 120);
    assert_close(&densities(&(folder.read("out-0.csv") + &folder.read("out-1.csv"))), &alone, 1e-9);
}

#[test]
fn a_checkpoint_that_cannot_be_read_for_now_is_not_given_up() {
    for file in ["manifest.json", "keys-0-0"] {
        let folder = two_files();
        folder.run("density --value y --state state a.csv -o out.csv").output();
        let path = folder.path(&format!("{}/{file}", folder.state_entries("checkpoint")[1]));
        fs::rename(&path, folder.path("kept")).unwrap();
        // A link to itself fails to open as a sick disk would, whoever runs the test.
        std::os::unix::fs::symlink(&path, &path).unwrap();
        let failed = folder.run("density --value y --state state b.csv -o out.csv");
        assert!(!failed.fails_with(file).stderr.contains("falling back"), "{}", failed.stderr);

        fs::rename(folder.path("kept"), &path).unwrap();
        folder.run("density --value y --state state b.csv -o out.csv").output();
        assert_eq!(folder.read("out.csv"), folder.run("density --value y a.csv b.csv").output());
    }
}
