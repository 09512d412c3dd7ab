//! The monitor's own options.

use super::{assert_opens, noisy, opens};
use crate::support::{Folder, Noise, csv, records, run};

#[test]
fn a_frozen_baseline_never_gets_used_to_a_fault() {
    let outcome = run(
        "monitor --baseline 400",
        csv(&noisy(7000, |step| if (600..6000).contains(&step) { 9.0 } else { 0.0 })),
    );
    let (statuses, states) = (outcome.column("status"), outcome.column("state"));
    assert_eq!(statuses[399..401], ["warming_up", "ok"]);
    assert!(states[600..6000].iter().all(|state| state == "alert"));
    assert!(states[..600].iter().chain(&states[6100..]).all(|state| state == "normal"));
}

#[test]
fn a_column_that_trends_through_its_baseline_may_go_on_but_not_jump() {
    let data = noisy(1200, |step| 0.05 * step as f64 + if step == 1000 { 15.0 } else { 0.0 });
    assert_opens("--baseline 400", &data, &[(1000..1001, "residual")]);
}

#[test]
fn a_larger_budget_gives_more_alerts_and_is_kept_to() {
    let data = noisy(20_000, |_| 0.0);
    let [strict, loose, looser] =
        ["1e-6", "1e-3", "1e-2"].map(|budget| opens(&format!("--false-alarms {budget}"), &data).len());
    assert!(
        strict == 0 && (1..=20).contains(&loose) && (loose + 1..=200).contains(&looser),
        "{strict} {loose} {looser}"
    );
}

#[test]
fn direction_and_minimum_deviation_choose_the_alerts() {
    let data = noisy(1500, |step| match step {
        500 => 15.0,
        1000 => -40.0,
        _ => 0.0,
    });
    let (up, down) = ((500..501, "value"), (1000..1001, "value"));
    assert_opens("", &data, &[up.clone(), down.clone()]);
    assert_opens("--direction above", &data, &[up]);
    for flags in ["--direction below", "--min-deviation 20"] {
        assert_opens(flags, &data, std::slice::from_ref(&down));
    }
}

#[test]
fn only_the_events_can_be_written() {
    let input = csv(&noisy(900, |step| if step == 500 { 15.0 } else { 0.0 }));
    let (all, events) = (run("monitor", &input), run("monitor --events-only", &input));
    let chosen = all
        .output()
        .lines()
        .filter(|line| [",event,", ",open,", ",close,"].iter().any(|word| line.contains(word)));
    assert!(chosen.eq(events.output().lines()) && events.column("event") == ["open", "close"]);
}

#[test]
fn a_stuck_column_alerts_until_it_moves() {
    let data = records(
        (0..60).map(|step| [f64::from(step), if (20..40).contains(&step) { 7.5 } else { f64::from(step) }]),
    );
    assert_opens("--stuck-after 10", &data, &[(29..30, "stuck: x1 has been 7.5 for 10 readings")]);
    assert_opens("--stuck-after 15m", &data, &[(35..36, "stuck: x1")]);
    assert_eq!(run("monitor --stuck-after 10", csv(&data)).column("event")[40], "close");
}

#[test]
fn one_column_can_fall_silent_while_the_others_go_on() {
    let mut noise = Noise::new(1);
    let data =
        records((0..60).map(|step| [noise.normal(), if step < 30 { noise.normal() } else { f64::NAN }]));
    assert_opens("--silent-after 5m", &data, &[(35..36, "silent: x1 has had no reading for 5m")]);
}

#[test]
fn bad_settings_say_what_is_allowed() {
    let folder = Folder::new().with("in.csv", "a,b\n1,2\n3,4\n");
    for (flags, message) in [
        ("--baseline 5", "from 32"),
        ("--false-alarms 0.5", "to 0.01"),
        ("--min-deviation -1", "from 0"),
        ("--min-deviation 1,2,3", "one for each value column (2)"),
        ("--silent-after 5m", "needs a time column"),
        ("--stuck-after 1", "2 or more readings"),
        ("--value a --weight b", "counts each record once"),
    ] {
        folder.run(&format!("monitor in.csv {flags}")).fails_with(message);
    }
}
