//! Forecasts on the local calendar: daylight saving, closed times, month ends and holidays.

use jiff::ZonedDateTime;
use jiff::civil::{Date, Weekday};

use super::{assert_near, days, hours, mean, table};
use crate::support::{Folder, Noise, run};

const BERLIN: &str = "forecast --timezone Europe/Berlin --local-times --emit last";

fn is_weekend(date: Date) -> bool {
    matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday)
}

/// 100 from 08:00 to 16:00 on the clock that `hour` reads, and otherwise 20.
fn shift(times: &[ZonedDateTime], hour: fn(&ZonedDateTime) -> i8) -> Vec<(jiff::Timestamp, f64)> {
    let mut noise = Noise::new(1);
    let level = |time| if (8..17).contains(&hour(time)) { 100.0 } else { 20.0 };
    times.iter().map(|time| (time.timestamp(), level(time) + noise.normal())).collect()
}

fn values(rows: &[(jiff::Timestamp, f64)]) -> Vec<f64> {
    rows.iter().map(|row| row.1).collect()
}

#[test]
fn a_working_day_keeps_its_hours_through_both_changes_of_the_clocks() {
    for start in ["2024-02-20T00:00[Europe/Berlin]", "2024-09-17T00:00[Europe/Berlin]"] {
        let times = hours(start, 43 * 24);
        let rows = shift(&times, ZonedDateTime::hour);
        // The clocks change in the first hours of the 41st day.
        for cut in [39 * 24 + 12, 40 * 24 + 3, 40 * 24 + 23] {
            let outcome = run(&format!("{BERLIN} --horizon 36"), table(rows[..cut].iter().copied()));
            let targets = times[cut..cut + 36].iter().map(|time| time.strftime("%FT%T%:z").to_string());
            assert_eq!(outcome.column("target_time"), Vec::from_iter(targets));
            assert_near(&outcome.numbers("forecast"), &values(&rows[cut..cut + 36]), 6.0);
        }
    }
}

#[test]
fn epochs_with_a_zone_have_the_calendar_of_dates() {
    let rows = shift(&hours("2024-02-20T00:00[Europe/Berlin]", 41 * 24), ZonedDateTime::hour);
    let epochs = String::from_iter(rows.iter().map(|(time, y)| format!("{},{y}\n", time.as_millisecond())));
    let dates = String::from_iter(rows.iter().map(|(time, y)| format!("{time},{y}\n")));
    let [by_epochs, by_dates] =
        [epochs, dates].map(|rows| run(&format!("{BERLIN} --horizon 24"), format!("time,y\n{rows}")));
    assert_eq!(by_epochs.numbers("forecast"), by_dates.numbers("forecast"));
}

#[test]
fn quarter_hours_go_on_through_the_hour_that_comes_twice() {
    let start: ZonedDateTime = "2024-10-10T00:00[Europe/Berlin]".parse().unwrap();
    let times = Vec::from_iter((0..19 * 96).map(|step| &start + jiff::SignedDuration::from_mins(15 * step)));
    let rows = shift(&times, ZonedDateTime::hour);
    let outcome = run("forecast --timezone Europe/Berlin", table(rows.iter().copied()));
    let (from, last) = (16 * 96, rows.len() - 1);
    assert_eq!(outcome.column("target_time")[from..last], outcome.column("time")[from + 1..]);
    assert_near(&outcome.numbers("forecast")[from..last], &values(&rows[from + 1..]), 8.0);
}

#[test]
fn a_key_that_follows_utc_finds_that_out_and_remembers_it() {
    let times = hours("2024-03-01T00:00[Europe/Berlin]", 242 * 24);
    let rows = shift(&times, |time| time.timestamp().in_tz("UTC").unwrap().hour());
    for cut in [32 * 24, 239 * 24 + 12] {
        let outcome = run(&format!("{BERLIN} --horizon 36 --window 800"), table(rows[..cut].iter().copied()));
        assert_near(&outcome.numbers("forecast"), &values(&rows[cut..cut + 36]), 10.0);
    }
}

#[test]
fn days_and_months_stay_at_their_own_midnight() {
    let daily =
        |suffix: &str| table(days("2024-09-01", 56).iter().map(|day| (format!("{day}T00:00{suffix}"), 1.0)));
    for flags in ["", "--order 1 --bandwidth 1 --shrink 0"] {
        let targets =
            |input: String| run(&format!("{BERLIN} --horizon 2 {flags}"), input).column("target_time");
        assert_eq!(targets(daily("")), ["2024-10-27T00:00:00+02:00", "2024-10-28T00:00:00+01:00"]);
        assert_eq!(targets(daily("Z")), ["2024-10-27T02:00:00+02:00", "2024-10-28T01:00:00+01:00"]);
        let monthly = table((1..=9).map(|month| (format!("2024-{month:02}-01"), 1.0)));
        assert_eq!(targets(monthly), ["2024-10-01T00:00:00+02:00", "2024-11-01T00:00:00+01:00"]);
    }
}

#[test]
fn weekends_and_holidays_without_records_are_stepped_over() {
    let mut noise = Noise::new(2);
    let holidays = ["2024-01-01", "2024-02-14", "2024-04-02"];
    let open = days("2023-11-06", 145)
        .into_iter()
        .filter(|&day| !is_weekend(day) && !holidays.contains(&&*day.to_string()));
    let rows = open
        .map(|day| (day, 140.0 - 20.0 * f64::from(day.weekday().to_monday_zero_offset()) + noise.normal()));
    let folder = Folder::new().with("in.csv", table(rows)).with("holidays.txt", holidays.join("\n"));
    let outcome = folder.run("forecast in.csv --holidays holidays.txt --horizon 5 --emit last");
    assert_eq!(
        outcome.column("target_time"),
        [1, 3, 4, 5, 8].map(|day| format!("2024-04-{day:02}T00:00:00Z"))
    );
    assert_near(&outcome.numbers("forecast"), &[140.0, 100.0, 80.0, 60.0, 140.0], 4.0);
}

#[test]
fn closed_hours_are_stepped_over_by_the_wall_clock() {
    let mut noise = Noise::new(3);
    let times = hours("2024-02-19T00:00[Europe/Berlin]", 47 * 24);
    let open = times.iter().filter(|time| (7..17).contains(&time.hour()) && !is_weekend(time.date()));
    let input = table(open.map(|time| (time.timestamp(), 10.0 * f64::from(time.hour()) + noise.normal())));
    let outcome = run(&format!("{BERLIN} --horizon 11"), &input);
    let targets = outcome.column("target_time");
    assert_eq!([&targets[0], &targets[10]], ["2024-04-08T07:00:00+02:00", "2024-04-09T07:00:00+02:00"]);
    assert_near(&outcome.numbers("forecast")[8..], &[150.0, 160.0, 70.0], 3.0);

    let scores = run("backtest --timezone Europe/Berlin --horizon 3 --skip 250 --rows", &input);
    assert!(scores.numbers("y").len() > 280);
    assert_near(&scores.numbers("forecast"), &scores.numbers("y"), 6.0);
}

#[test]
fn months_keep_their_day() {
    let months = days("2021-01-01", 3 * 365 + 1).into_iter().filter(|day| day.day() == 1).take(36);
    let targets = |day_of: fn(Date) -> Date| {
        let input = table(months.clone().map(|first| (day_of(first), 1.0)));
        let targets = run("forecast --horizon 3 --emit last", input).column("target_time");
        Vec::from_iter(targets.iter().map(|target| target[5..10].to_owned()))
    };
    let last_working_day = |first: Date| {
        let mut day = first.last_of_month();
        while is_weekend(day) {
            day = day.yesterday().unwrap();
        }
        day
    };
    assert_eq!(targets(Date::last_of_month), ["01-31", "02-29", "03-31"]);
    assert_eq!(targets(last_working_day), ["01-31", "02-29", "03-29"]);
    assert_eq!(
        targets(|first| first.with().day(first.days_in_month().min(30)).build().unwrap()),
        ["01-30", "02-29", "03-30"]
    );
}

#[test]
fn months_and_quarters_are_read_as_they_are_written() {
    for (flags, times, next) in [
        ("", ["202310", "202311", "202312", "202401"], "2024-02-01"),
        ("--time-format %b-%y", ["Sep-15", "Oct-15", "Nov-15", "Dec-15"], "2016-01-01"),
        ("", ["2010Q1", "2010Q2", "2010-Q3", "2010 Q4"], "2011-01-01"),
    ] {
        let input = table(times.into_iter().zip([1.0, 3.0, 2.0, 4.0])).replace("time,", "month,");
        assert_eq!(
            run(&format!("forecast --emit last {flags}"), input).column("target_time"),
            [format!("{next}T00:00:00Z")]
        );
    }
    let steps = table((201_901..201_905).zip([1.0, 3.0, 2.0, 4.0]));
    assert_eq!(run("forecast --emit last", steps).column("target_time"), ["201905"]);
}

#[test]
fn a_holiday_is_forecast_as_a_day_off_and_the_next_day_as_usual() {
    let mut noise = Noise::new(4);
    let holidays = ["2024-05-09", "2024-06-12"];
    let times = hours("2024-04-15T00:00[Europe/Berlin]", 60 * 24);
    let rows = Vec::from_iter(times.iter().map(|time| {
        let is_off = is_weekend(time.date()) || holidays.contains(&&*time.date().to_string());
        let is_busy = !is_off && (8..17).contains(&time.hour());
        (time.timestamp(), if is_busy { 100.0 } else { 20.0 } + noise.normal())
    }));
    for (list, cut) in [
        ("2024-05-09\n2024-06-12\n", 58 * 24),
        ("\u{feff}Datum;Name\r\n09.05.2024;A\r\n12.06.2024;B\r\n25.12.2024;C\r\n", 59 * 24),
    ] {
        let folder = Folder::new().with("in.csv", table(rows[..cut].iter().copied())).with("days.csv", list);
        let forecasts =
            folder.run(&format!("{BERLIN} in.csv --horizon 24 --holidays days.csv")).numbers("forecast");
        let error = mean(forecasts.iter().zip(&rows[cut..]).map(|(forecast, row)| (forecast - row.1).abs()));
        assert!(error < 3.0, "{forecasts:?}");
    }
}

#[test]
fn holidays_that_cannot_be_used_are_refused() {
    let folder = Folder::new()
        .with("in.csv", table([("2024-01-01", 1.0), ("2024-01-02", 2.0)]))
        .with("one.txt", "2024-12-25")
        .with("bad.txt", "2024-12-24\n2024-12-25\n2024-13-45\n2024-12-26\n")
        .with("names.txt", "Christmas\nEaster\n");
    folder.run("forecast in.csv --holidays one.txt").output();
    let typed = b"Feiertage 2025\r\n03.10.2025;Tag der Einheit;;\r\n25.12.2025\r\n\r\n# sp\xe4ter\r\n26.12.2025 Zweiter Feiertag";
    let folder =
        folder.with("typed.txt", typed).with("typo.txt", "2025-10-03\n2025-02-30\n2025-03-01\n2025-04-01\n");
    folder.run("forecast in.csv --holidays typed.txt").output();
    folder.run("forecast in.csv --holidays typo.txt").fails_with("typo.txt: line 2");
    folder.run("forecast in.csv --holidays bad.txt").fails_with("bad.txt: line 3");
    folder.run("forecast in.csv --holidays names.txt").fails_with("one on each line");
    folder.run("forecast in.csv --holidays none.txt").fails_with("none.txt");
    folder.run("density in.csv --holidays one.txt").fails_with("density makes no use of holidays");
    folder
        .run("forecast in.csv --time none --value y --holidays one.txt")
        .fails_with("need times that are dates");
}
