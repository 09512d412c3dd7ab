//! What happens on schedule is quiet, and its absence alerts.

use jiff::civil::{Date, Weekday, date};
use jiff::{ToSpan, ZonedDateTime};

use crate::support::{Folder, Noise};

/// The local time of each alert's opening from the day `from` on, with its reason, for a `signal` in noise of deviation 1.
/// The readings are so many `minutes` apart for so many `days`, from Monday 5 January 2026 in Berlin.
fn alerts(
    (days, minutes): (i64, i64),
    from: Date,
    signal: impl Fn(&ZonedDateTime) -> f64,
) -> Vec<(String, String)> {
    let start: ZonedDateTime = "2026-01-05T00:00[Europe/Berlin]".parse().unwrap();
    let (mut noise, mut text) = (Noise::new(5), "time,kw\n".to_owned());
    for step in 0..days * 1440 / minutes {
        let time = &start + (step * minutes).minutes();
        text += &format!("{},{}\n", time.timestamp(), signal(&time) + noise.normal());
    }
    let folder = Folder::new().with("in.csv", text).with("holidays.txt", "2026-02-12\n");
    let outcome = folder
        .run("monitor in.csv --events-only --timezone Europe/Berlin --local-times --holidays holidays.txt");
    let events =
        outcome.column("time").into_iter().zip(outcome.column("reason")).zip(outcome.column("event"));
    let opens = events.filter(|((time, _), event)| event == "open" && *time >= from.to_string());
    opens.map(|((time, reason), _)| (time[..13].to_owned(), reason)).collect()
}

fn is_working(time: &ZonedDateTime) -> bool {
    !matches!(time.weekday(), Weekday::Saturday | Weekday::Sunday) && time.date() != date(2026, 2, 12)
}

fn load(is_on: bool) -> f64 {
    if is_on { 100.0 } else { 20.0 }
}

#[test]
fn a_working_week_with_a_holiday_is_quiet_but_for_the_day_that_never_starts() {
    for minutes in [5, 60] {
        let is_on = |time: &ZonedDateTime| {
            is_working(time) && (8..18).contains(&time.hour()) && time.date() != date(2026, 2, 18)
        };
        let found = alerts((49, minutes), date(2026, 1, 26), |time| load(is_on(time)));
        let [(time, _)] = &found[..] else { panic!("{minutes}: {found:?}") };
        assert!(("2026-02-18T08"..="2026-02-18T10").contains(&time.as_str()), "{found:?}");
    }
}

#[test]
fn at_one_minute_a_sunday_run_a_missed_start_and_a_night_left_on_all_alert() {
    let is_on = |time: &ZonedDateTime| match (time.month(), time.day()) {
        (2, 1) => (6..18).contains(&time.hour()),
        (2, 4) => false,
        (2, 10) => time.hour() >= 6,
        (2, 11) => time.hour() < 18,
        _ => is_working(time) && (6..18).contains(&time.hour()),
    };
    let found = alerts((42, 1), date(2026, 1, 26), |time| load(is_on(time)));
    let times = Vec::from_iter(found.iter().map(|(time, _)| time.as_str()));
    assert_eq!(times, ["2026-02-01T06", "2026-02-04T06", "2026-02-10T18"], "{found:?}");
}

#[test]
fn a_daily_job_becomes_quiet_and_its_absence_alerts() {
    for minutes in [1, 5] {
        let runs = |time: &ZonedDateTime| time.hour() == 6 && time.minute() < 10 && time.day() != 18;
        let found = alerts((14, minutes), date(2026, 1, 8), |time| load(runs(time)));
        let [(time, reason)] = &found[..] else { panic!("{minutes}: {found:?}") };
        assert_eq!(time, "2026-01-18T06");
        assert!(reason.starts_with("schedule: kw peaked at 2"), "{reason}");
    }
}

#[test]
fn a_change_of_the_clocks_is_quiet_for_people_and_for_the_sun() {
    let people = |time: &ZonedDateTime| load((8..18).contains(&time.hour()));
    let sun = |time: &ZonedDateTime| {
        let share_of_day = time.timestamp().as_second() as f64 / 86_400.0;
        (-60.0 * (std::f64::consts::TAU * share_of_day).cos()).max(0.0)
    };
    for minutes in [15, 60] {
        assert_eq!(alerts((100, minutes), date(2026, 3, 25), people), [], "{minutes}");
        assert_eq!(alerts((100, minutes), date(2026, 3, 25), sun), [], "{minutes}");
    }
}
