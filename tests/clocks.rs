//! A key returns to its old clock once that outvotes a jump.

use std::ops::Range;

use crate::support::{Folder, Outcome, run};

const FUTURE: i64 = 5_000_000;

/// A row at each of these times. A row's value depends on its time alone.
fn table(runs: &[Range<i64>]) -> String {
    let rows = runs.iter().cloned().flatten().map(|time| format!("{time},{}\n", time * time % 7));
    "time,x\n".to_owned() + &String::from_iter(rows)
}

fn count(outcome: &Outcome, status: &str) -> usize {
    outcome.column("status").iter().filter(|other| *other == status).count()
}

#[test]
fn rows_from_the_future_leave_no_trace_once_the_old_clock_has_gone_on() {
    for job in ["density", "density --lateness 1", "forecast --order 2", "monitor", "density --window 20"] {
        for wrong in [2, 3, 10] {
            let outcome = run(job, table(&[0..60, FUTURE..FUTURE + wrong, 60..160]));
            outcome.says(&format!("{wrong} wrong_clock"));
            assert_eq!(count(&outcome, "late") as i64, wrong, "{job}");
            let clean = run(job, table(&[0..60, 60..160]));
            if job.starts_with("density") {
                let [last, expected] =
                    [&outcome, &clean].map(|of| *of.numbers("log_density").last().unwrap());
                assert!((last - expected).abs() < 1e-9, "{job}: {last} is not {expected}");
            }
            assert_eq!(outcome.column("status").last(), clean.column("status").last(), "{job}");
        }
    }
}

#[test]
fn a_key_returns_even_if_the_jump_emptied_its_window_or_closed_its_interval() {
    for job in
        ["density --window 30s", "density --resample 2", "density --expire-after 100", "density --window 2"]
    {
        let outcome = run(&format!("{job} --bandwidth 1"), table(&[0..60, FUTURE..FUTURE + 4, 60..160]));
        let times = outcome.numbers("time");
        assert!(
            *times.last().unwrap() < 160.0
                && times.iter().filter(|&&time| (70.0..160.0).contains(&time)).count() >= 45
        );
        assert_eq!(outcome.column("status").last().unwrap(), "ok", "{job}");
    }
}

#[test]
fn stragglers_from_before_a_real_outage_do_not_undo_it() {
    let outcome =
        run("density", table(&[0..60, FUTURE..FUTURE + 10, 60..70, FUTURE + 10..FUTURE + 12, 70..80]));
    outcome.says(" 0 rejected");
    assert_eq!(count(&outcome, "late"), 20);
}

#[test]
fn a_key_that_began_on_a_wrong_clock_follows_the_one_that_goes_on() {
    let outcome = run("density --max-jump 1000", table(&[FUTURE..FUTURE + 2, 0..50]));
    outcome.says("4 wrong_clock");
    let clean = run("density", table(&[2..20, 20..50]));
    assert_eq!(outcome.column("log_density").last(), clean.column("log_density").last());
}

#[test]
fn a_restart_at_any_row_changes_nothing() {
    let all = table(&[0..30, FUTURE..FUTURE + 3, 30..40]);
    let expected = run("density --time time", &all);
    let lines = Vec::from_iter(all.lines());
    for split in 33..39 {
        let folder = Folder::new()
            .with("a.csv", lines[..split].join("\n"))
            .with("b.csv", [&lines[..1], &lines[split..]].concat().join("\n"));
        folder.run("density --time time a.csv --state state -o out.csv").output();
        folder.run("density --time time b.csv --state state -o out.csv").output();
        assert_eq!(folder.read("out.csv"), expected.output(), "at {split}");
    }
}
