//! A pipeline that gains, loses and reorders operators and sources.

use std::fs;

use serde_json::json;

use super::{last_lines, readings, run_without_effect, two_files};
use crate::support::{Folder, Outcome, assert_close};

const WATCH: (&str, &str) = ("watch", "kind = 'monitor'");
const SPREAD: (&str, &str) = ("spread", "kind = 'density'\nvalue = 'y'\nwindow = 60");
const LEVEL: (&str, &str) = ("level", "kind = 'density'\nvalue = 'x'\nwindow = 60");

/// Writes `job.toml`, with one source on `input` and a file `NAME.csv` for each of the `operators`.
fn write_job(folder: &Folder, input: &str, operators: &[(&str, &str)]) {
    let mut text = format!("state = 'state'\n[source.plant]\ninput = '{input}'\n");
    for (name, keys) in operators {
        text += &format!(
            "[operator.{name}]\n{keys}\n[sink.{name}-rows]\nfrom = '{name}'\noutput = '{name}.csv'\n"
        );
    }
    fs::write(folder.path("job.toml"), text).unwrap();
}

fn run(folder: &Folder, input: &str, operators: &[(&str, &str)]) -> Outcome {
    write_job(folder, input, operators);
    folder.run("run job.toml")
}

/// The densities in the last `count` lines of a density's results.
fn densities(text: &str, count: usize) -> Vec<f64> {
    last_lines(text, count)
        .iter()
        .map(|line| line.split(',').nth(3).unwrap().parse().unwrap_or(f64::NAN))
        .collect()
}

#[test]
fn operators_in_another_order_resume() {
    let folder = two_files();
    run(&folder, "a.csv", &[WATCH, SPREAD, LEVEL]).output();
    let resumed = run(&folder, "b.csv", &[LEVEL, WATCH, SPREAD]);
    assert!(!resumed.stderr.contains("(was "), "{}", resumed.stderr);
    assert_eq!(folder.read("watch.csv"), folder.run("monitor a.csv b.csv").output());
    assert_eq!(folder.read("level.csv"), folder.run("density --value x --window 60 a.csv b.csv").output());
}

#[test]
fn an_added_operator_starts_from_the_longest_window_that_has_its_columns() {
    let folder = two_files();
    let short = ("short", "kind = 'density'\nvalue = 'y'\nwindow = 10");
    run(&folder, "a.csv", &[short, LEVEL, WATCH]).output();
    run(&folder, "b.csv", &[short, LEVEL, WATCH, SPREAD])
        .says("spread is new; it starts from the windows that watch saved")
        .output();
    let fresh = folder.run("density --value y --window 60 a.csv b.csv");
    assert_eq!(folder.read("spread.csv").lines().count(), 401);
    assert_close(&densities(&folder.read("spread.csv"), 400), &densities(fresh.output(), 400), 1e-9);
    assert_eq!(folder.read("watch.csv"), folder.run("monitor a.csv b.csv").output());
}

#[test]
fn an_added_operator_resamples_a_siblings_records() {
    let folder = Folder::new().with("a.csv", readings(0..403)).with("b.csv", readings(403..600));
    let coarse = ("coarse", "kind = 'density'\nvalue = 'y'\nresample = '10m'");
    run(&folder, "a.csv", &[WATCH]).output();
    run(&folder, "b.csv", &[WATCH, coarse]).output();
    let fresh = folder.run("density --value y --resample 10m a.csv b.csv");
    assert_eq!(folder.read("coarse.csv").lines().count(), 41);
    assert_close(&densities(&folder.read("coarse.csv"), 40), &densities(fresh.output(), 40), 1e-9);
}

#[test]
fn an_added_monitor_is_warm_and_numbers_its_own_alerts() {
    let folder = Folder::new().with("a.csv", readings(0..480)).with("b.csv", readings(480..600));
    let long = ("long", "kind = 'density'\nvalue = 'x'");
    run(&folder, "a.csv", &[long]).output();
    run(&folder, "b.csv", &[long, ("watch", "kind = 'monitor'\nvalue = 'x'")]).output();
    let rows = folder.read("watch.csv");
    let opened = Vec::from_iter(rows.lines().filter(|line| line.contains(",open,")));
    assert!(!rows.contains("warming_up"));
    assert!(opened.len() == 1 && opened[0].contains("T08:40") && opened[0].ends_with(",1,ok"), "{opened:?}");
}

#[test]
fn an_operator_on_a_column_that_was_not_read_starts_empty_even_in_a_file_that_has_grown() {
    let folder = two_files();
    run(&folder, "a.csv", &[LEVEL]).output();
    fs::write(folder.path("a.csv"), readings(0..600)).unwrap();
    run(&folder, "a.csv", &[SPREAD, LEVEL]).says("reads y, x (was x)").says("it starts empty").output();
    assert_eq!(folder.read("spread.csv"), folder.run("density --value y --window 60 b.csv").output());
    assert_eq!(folder.read("level.csv"), folder.run("density --value x --window 60 a.csv").output());
}

#[test]
fn a_removed_operator_is_dropped_only_when_that_is_asked_for() {
    let folder = two_files().with("no-y.csv", "time,sensor,x\n2026-01-05T06:40:00Z,b,20\n");
    run(&folder, "a.csv", &[SPREAD, LEVEL]).output();
    let rows = folder.read("spread.csv");
    write_job(&folder, "no-y.csv", &[LEVEL]);
    let refused = run_without_effect(&folder, "run job.toml");
    refused.fails_with("it holds the operator spread").says("--drop-operator spread");
    assert_eq!(run_without_effect(&folder, "check job.toml").stderr, refused.stderr);

    folder.run("run job.toml --drop-operator spread").says("spread has been removed").output();
    assert!(folder.read("level.csv").ends_with(",ok\n") && folder.read("level.csv").lines().count() == 802);
    assert_eq!(folder.read("spread.csv"), rows);
    assert!(!folder.run("state state").output().contains("spread:"));
    folder.run("run job.toml").output();
}

#[test]
fn check_says_what_a_run_would_do_and_changes_nothing() {
    let folder = two_files();
    run(&folder, "a.csv", &[WATCH, ("ahead", "kind = 'forecast'\nvalue = 'y'\norder = 2")]).output();
    let ahead = ("ahead", "kind = 'forecast'\nvalue = 'y'\norder = 3\nexplain = true");
    write_job(&folder, "b.csv", &[("watch", "kind = 'monitor'\nwindow = 300"), ahead, SPREAD]);
    let checked = run_without_effect(&folder, "check job.toml");
    let said = Vec::from_iter(checked.output().lines().skip(2));
    for part in ["--window 300 (was 4096)", "--order 3", "spread is new", "ahead.until-2.csv"] {
        assert!(said.iter().any(|line| line.contains(part)), "{part} is not in {said:?}");
    }
    let ran = folder.run("run job.toml");
    for line in said {
        ran.says(line);
    }

    fs::write(folder.path("b.csv"), readings(401..600)).unwrap();
    run_without_effect(&folder, "check job.toml")
        .fails_with("b.csv: it has been replaced, changed or truncated");
}

#[test]
fn a_one_line_job_grows_into_a_pipeline() {
    let folder = two_files();
    folder.run("monitor a.csv --state state -o monitor.csv").output();
    let residuals = ("ahead", "kind = 'forecast'\nvalue = 'y'\norder = 2\nresiduals = true");
    let chained = ("errors", "kind = 'density'\nfrom = 'ahead'\nvalue = 'residual'");
    let grown = run(&folder, "b.csv", &[("monitor", "kind = 'monitor'"), residuals, chained]);
    grown.says("ahead is new; it starts from the windows").says("errors is new; it starts empty").output();
    assert_eq!(folder.read("monitor.csv"), folder.run("monitor a.csv b.csv").output());
    assert!(!folder.read("ahead.csv").contains("warming_up"));
}

#[test]
fn posts_that_only_the_log_holds_survive_new_columns_and_a_new_source() {
    let folder = Folder::new().with("first.csv", readings(0..1));
    let job = |tables: &str| {
        fs::write(
            folder.path("job.toml"),
            format!("state = 'state'\ncheckpoint-every = '1h'\nserve = 0\n{tables}"),
        )
        .unwrap()
    };
    let level = "[source.plant]\n[operator.level]\nkind = 'density'\nfrom = 'plant'\nvalue = 'x'\n";
    job(level);
    let server = folder.serve("run job.toml");
    server.post(&readings(0..20));
    server.post(&readings(20..50));
    server.process.kill();
    folder.run("state state --export -").says("only in the log").output();

    // The new source comes first in the order of names, and the new column before the old.
    let spread = "[operator.spread]\nkind = 'density'\nfrom = 'plant'\nvalue = 'y'\n";
    let annex = "[source.annex]\ninput = 'first.csv'\n[operator.other]\nkind = 'monitor'\nfrom = 'annex'\n";
    job(&format!("{annex}{spread}{level}"));
    let server = folder.serve("run job.toml");
    server.send("POST", "/v1/records?source=plant", &[], readings(50..60)).json(200);
    server.process.kill();
    folder.serve("run job.toml").stop().output();

    let exported = |operator: &str, column: &str| {
        let outcome = folder.run(&format!("state state --export - --operator {operator}"));
        let mut values = outcome.numbers(column);
        values.sort_by(f64::total_cmp);
        values
    };
    let posted = |steps, column: usize| {
        let mut values = Vec::from_iter(
            readings(steps).lines().skip(1).map(|line| line.split(',').nth(column).unwrap().parse().unwrap()),
        );
        values.sort_by(f64::total_cmp);
        values
    };
    assert_eq!(exported("level", "x"), posted(0..60, 2));
    assert_eq!(exported("spread", "y"), posted(50..60, 3));
}

#[test]
fn a_stored_query_stays_with_its_operator_and_goes_with_it() {
    let folder = two_files();
    write_job(&folder, "a.csv", &[SPREAD]);
    let server = folder.serve("run job.toml");
    let query = server.add(&json!({"kind": "quantiles", "key": "b", "levels": [0.5]}));
    let answer = server.rows(&query);
    assert_eq!(answer.len(), 1);
    server.stop().output();

    write_job(&folder, "a.csv", &[LEVEL, SPREAD]);
    let server = folder.serve("run job.toml");
    assert_eq!(server.rows(&query), answer);
    server.stop().output();

    write_job(&folder, "a.csv", &[LEVEL, ("spread", "kind = 'mixture'\nvalue = 'y'\nwindow = 60")]);
    let server = folder.serve("run job.toml --drop-operator spread");
    assert_eq!(server.rows(&query).len(), 1);
    server.stop().output();

    write_job(&folder, "a.csv", &[LEVEL]);
    let server = folder.serve("run job.toml --drop-operator spread");
    assert_eq!(server.get("/v1/queries").json(200)["queries"], json!([]));
    server.stop().says(&query);
}

#[test]
fn an_operator_is_not_left_with_the_windows_of_an_upstream_that_was_dropped() {
    let folder = two_files();
    let errors = ("errors", "kind = 'density'\nfrom = 'ahead'\nvalue = 'forecast'");
    run(&folder, "a.csv", &[("ahead", "kind = 'forecast'\nvalue = 'x'\norder = 2"), errors]).output();
    write_job(&folder, "b.csv", &[("ahead", "kind = 'forecast'\nvalue = 'y'\norder = 2"), errors]);
    run_without_effect(&folder, "run job.toml --drop-operator ahead").fails_with("--drop-operator errors");
    let dropped = folder.run("run job.toml --drop-operator ahead --drop-operator errors");
    assert_eq!(dropped.stderr.matches("it starts empty").count(), 2, "{}", dropped.stderr);
    dropped.output();
}

#[test]
fn a_finished_file_need_not_have_a_column_that_is_added() {
    let folder =
        two_files().with("old.csv", "time,sensor,x\n2026-01-05T00:00:00Z,a,20\n2026-01-05T00:00:00Z,b,21\n");
    run(&folder, "old.csv", &[LEVEL]).output();
    write_job(&folder, "b.csv", &[LEVEL, SPREAD]);
    fs::write(folder.path("job.toml"), folder.read("job.toml").replace("'b.csv'", "['old.csv', 'b.csv']"))
        .unwrap();
    folder.run("run job.toml").output();
    assert_eq!(folder.read("spread.csv"), folder.run("density --value y --window 60 b.csv").output());
}

#[test]
fn a_classifier_of_words_loses_no_record_to_the_operators_that_join_it() {
    let rows = |steps: std::ops::Range<usize>| {
        let row = |step: usize| {
            format!(
                "{step},{},{},{}\n",
                ["up", "down"][step % 2],
                ["red", "blue", "green"][step % 3],
                ["", "1", "2", "4"][step % 4]
            )
        };
        "time,class,colour,x\n".to_owned() + &String::from_iter(steps.map(row))
    };
    let folder = Folder::new().with("a.csv", rows(0..40)).with("b.csv", rows(40..80));
    let words = ("words", "kind = 'classify'\nlabel = 'class'\nvalue = 'colour'\nmethod = 'naive-bayes'");
    let second = ("second", "kind = 'classify'\nlabel = 'class'\nvalue = 'x'");
    let job = |input, operators: &[_]| {
        write_job(&folder, input, operators);
        fs::write(
            folder.path("job.toml"),
            folder.read("job.toml").replace("[source.plant]", "[source.plant]\nkey = 'none'"),
        )
        .unwrap();
        folder.run("run job.toml").output();
    };
    job("a.csv", &[words]);
    job("b.csv", &[words, second, LEVEL]);
    assert_eq!(
        folder.read("words.csv"),
        folder
            .run("classify --method naive-bayes --label class --value colour --key none a.csv b.csv")
            .output()
    );
    assert_eq!(folder.read("second.csv").lines().count(), 31);
}
