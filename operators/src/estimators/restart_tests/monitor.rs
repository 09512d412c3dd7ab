use super::{HOUR, Job, Row, assert_lists_every_flag, assert_stays_warm, options, reading, unsuited};
use crate::{Cell, Estimator, Monitor, Status, WindowSize};

const EVENT: usize = 2;
const EPISODE: usize = 4;
const WINDOW: WindowSize = WindowSize::Count(400);

const SETTINGS: [&str; 9] = [
    "",
    "--baseline 60",
    "--baseline 60 --circular x=360",
    "--baseline 120 --bounds x=0:100",
    "--false-alarms 0.001 --min-deviation 1,2 --direction above --events-only",
    "--silent-after 3h --stuck-after 5",
    "--bounds x=18:100",
    "--circular y=360",
    "--explain --limits x=0:1000 --sensor key=*",
];

/// Changes that keep the reference, shrink it, or learn it again.
const CHANGES: [(&str, WindowSize); 8] = [
    ("--false-alarms 0.0002", WINDOW),
    ("", WindowSize::Count(4096)),
    ("", WindowSize::Count(100)),
    ("", WindowSize::Span(90 * HOUR)),
    ("--bounds x=0:1000", WINDOW),
    ("--bounds x=0:30", WINDOW),
    ("--circular y=360", WINDOW),
    ("--baseline 1000", WINDOW),
];

/// The `open` and `close` events, with their episodes.
fn events(rows: &[Row]) -> Vec<String> {
    let describe = |row: &Row| match &row.cells[EVENT] {
        Cell::Text(event) => Some(format!("{event} {}", row.number(EPISODE))),
        _ => None,
    };
    rows.iter().filter_map(describe).collect()
}

fn history(job: &Job<Monitor>) -> Vec<(i64, i64, Option<i64>)> {
    job.estimator.alerts(&job.state).iter().map(|alert| (alert.episode, alert.opened, alert.closed)).collect()
}

/// The readings that the first column is judged against.
fn reference(job: &Job<Monitor>) -> &[f64] {
    job.estimator.reference_values(&job.state, 0).unwrap()
}

fn spike(job: &mut Job<Monitor>, hour: i64, height: f64) -> Vec<Row> {
    job.push(hour, [height, reading(hour)[1]])
}

/// A key after 500 hours, whose first alert has closed and whose second is open.
fn alerting() -> Job<Monitor> {
    let mut job = Job::new("", 2, WINDOW).after(300);
    spike(&mut job, 300, 40.0);
    job.run(301..499);
    assert_eq!(events(&spike(&mut job, 499, 90.0)), ["open 2"]);
    job
}

#[test]
fn options_are_the_flags() {
    assert_lists_every_flag::<Monitor>();
}

#[test]
fn equal_settings_have_equal_options() {
    for (one, other) in [
        ("", "--false-alarms 1e-4 --direction both --min-deviation 0,0"),
        ("--min-deviation 2 --direction up", "--direction above --min-deviation 2.0,2"),
        ("--silent-after 6h --stuck-after 120m", "--silent-after 360m --stuck-after 2h"),
        ("--stuck-after 5", "--stuck-after 05"),
        ("--bounds 0:100", "--bounds y=0:1e2,x=0.0:100"),
    ] {
        assert_eq!(options::<Monitor>(one, 2), options::<Monitor>(other, 2), "{one}");
    }
}

#[test]
fn no_change_brings_a_new_warm_up() {
    assert_stays_warm::<Monitor>(&SETTINGS, 2, &["holidays"]);
}

#[test]
fn a_state_that_suits_can_be_run() {
    assert!(unsuited::<Monitor>(&SETTINGS, 2).contains(&("", "--circular y=360")));
    let narrow = Job::<Monitor>::new("", 1, WINDOW);
    assert!(!alerting().estimator.suits(&narrow.state, &narrow.window));
}

#[test]
fn an_open_alert_goes_on_and_the_next_has_the_next_number() {
    for (flags, size) in CHANGES {
        let job = alerting();
        let before = history(&job);
        let mut job = job.restart_with_window(flags, size);
        assert_eq!(history(&job), before, "{flags} {size:?}");

        let rows = job.run(500..510);
        assert!(events(&rows).is_empty(), "{flags} {size:?}");
        assert!(rows.iter().all(|row| row.status == Status::OK && row.number(EPISODE) == 2.0));
        assert_eq!(events(&job.run(510..560)), ["close 2"], "{flags} {size:?}");
        assert_eq!(events(&spike(&mut job, 560, 900.0)), ["open 3"], "{flags} {size:?}");
    }
}

#[test]
fn alerts_that_relearning_raises_leave_no_trace() {
    // Under these bounds every day's peak would have been an alert, the last of them still open.
    let mut job = Job::<Monitor>::new("", 2, WINDOW).after(300).restart("--bounds x=0:22.5");
    assert_eq!(history(&job), []);
    assert!(reference(&job).iter().all(|&value| value <= 22.5));
    assert_eq!(events(&spike(&mut job, 300, 22.9)), ["open 1"]);
}

#[test]
fn a_window_that_grows_before_it_is_full_changes_nothing() {
    let start = || Job::<Monitor>::new("", 2, WINDOW).after(200);
    let restarted = start().restart_with_window("", WindowSize::Count(1000)).run(200..390);
    assert_eq!(restarted, start().run(200..390));
}

#[test]
fn a_key_is_warm_after_a_change_of_window_only_if_it_was_before() {
    let status = |before: usize, hours: i64, after: WindowSize| {
        let job = Job::<Monitor>::new("", 2, WindowSize::Count(before)).after(hours);
        let mut job = job.restart_with_window("", after);
        assert_eq!(reference(&job), job.window.column(0));
        job.run(hours..hours + 1).remove(0).status
    };
    assert_eq!(status(50, 100, WindowSize::Count(4096)), Status::OK);
    assert_eq!(status(50, 100, WindowSize::Span(1000 * HOUR)), Status::OK);
    assert_eq!(status(400, 200, WindowSize::Count(40)), Status::OK);
    assert_eq!(status(400, 100, WindowSize::Count(4096)), Status::WARMING_UP);
    assert_eq!(status(20, 100, WindowSize::Count(4096)), Status::WARMING_UP);
    assert_eq!(status(400, 200, WindowSize::Count(20)).as_str(), "window_too_short");
}

#[test]
fn a_baseline_outlives_the_window() {
    let baseline: Vec<f64> = (0..150).map(|hour| reading(hour)[0]).collect();
    // After 100 hours the baseline is still being learned.
    for hours in [100, 300] {
        for flags in ["", "--bounds x=0:100", "--circular y=360"] {
            let job = Job::<Monitor>::new("--baseline 150", 2, WindowSize::Count(50)).after(hours);
            let mut job = job.restart_with_window(&format!("--baseline 150 {flags}"), WindowSize::Count(40));
            let expected = if hours < 150 { Status::WARMING_UP } else { Status::OK };
            assert_eq!(job.run(hours..320)[0].status, expected);
            assert_eq!(reference(&job), baseline, "{flags}");
        }
    }
    let job = Job::<Monitor>::new("--baseline 150", 2, WindowSize::Count(50)).after(300);
    let job = job.restart("--baseline 40");
    assert_eq!(reference(&job), &job.window.column(0)[..40]);
}

#[test]
fn a_stuck_sensor_is_judged_by_the_new_rule_at_once() {
    let stuck = |before: &str, after: &str| {
        let mut job = Job::<Monitor>::new(before, 1, WINDOW);
        for hour in 0..60 {
            job.push(hour, [20.0; 2]);
        }
        // The window is too short to show how long the value has stood.
        let after = format!("{after} --circular 360");
        events(&job.restart_with_window(&after, WindowSize::Count(40)).push(60, [20.0; 2]))
    };
    assert_eq!(stuck("", "--stuck-after 50"), ["open 1"]);
    assert!(stuck("--stuck-after 10", "--stuck-after 50").is_empty());
    assert_eq!(stuck("--stuck-after 10", "--stuck-after 100"), ["close 1"]);
}

#[test]
fn a_silence_is_closed_by_the_next_record() {
    let mut job = Job::<Monitor>::new("--silent-after 3h", 2, WINDOW).after(200);
    job.estimator.fall_silent(&mut job.state, 202 * HOUR);
    let mut job = job.restart("--silent-after 3h --circular y=360");
    assert_eq!(events(&job.run(200..201)), ["close 1"]);
}

#[test]
fn a_warm_start_announces_its_first_alert() {
    let mut job = alerting();
    job.state = job.estimator.warm_start(&job.window, &mut job.scratch);
    assert_eq!(history(&job), []);
    let rows = spike(&mut job, 500, 900.0);
    assert_eq!(rows[0].status, Status::OK);
    assert_eq!(events(&rows), ["open 1"]);
}
