//! Forecasts with no settings: what they find in a series, their intervals and their explanations.

use std::f64::consts::TAU;

use kernelflow::{Record, Runner, Status};

use crate::support::{Noise, Outcome, SECOND, Shape, csv, numbers, operator, records, rows, run, schema};

/// The mean absolute value of a standard normal.
const NORMAL_ERROR: f64 = 0.797_885;

fn series(len: usize, seed: u64, mut value: impl FnMut(f64, &mut Noise) -> f64) -> Vec<f64> {
    let mut noise = Noise::new(seed);
    (0..len).map(|step| value(step as f64, &mut noise)).collect()
}

fn walk(len: usize, seed: u64) -> Vec<f64> {
    let mut level = 0.0;
    series(len, seed, |_, noise| {
        level += noise.normal();
        level
    })
}

/// A file with no times, so that no calendar suggests a period.
fn forecast(flags: &str, values: &[f64]) -> Outcome {
    run(&format!("forecast {flags}"), String::from_iter(values.iter().map(|value| format!("{value:?}\n"))))
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean absolute error at `step` over the second half, of forecasts of that many steps.
fn error(forecasts: &[f64], values: &[f64], step: usize) -> f64 {
    let origins = values.len() / 2..values.len() - step;
    mean(origins.map(|origin| (forecasts[(origin + 1) * step - 1] - values[origin + step]).abs()))
}

#[test]
fn it_answers_from_the_third_record() {
    let statuses = forecast("", &walk(30, 1)).column("status");
    assert_eq!(statuses.iter().rposition(|status| status == "warming_up"), Some(1));
}

#[test]
fn it_finds_two_periods_and_follows_them_on_a_trend() {
    let signal = |step: f64| {
        let weekend = if step as usize / 20 % 7 >= 5 { 0.3 } else { 1.0 };
        0.005 * step + 4.0 * weekend * (1.0 - (TAU * step / 20.0).cos())
    };
    let outcome = forecast(
        "--horizon 140 --emit last --explain",
        &series(1500, 2, |t, noise| signal(t) + 0.2 * noise.normal()),
    );
    assert_eq!([outcome.numbers("period")[0], outcome.numbers("long_period")[0]], [20.0, 140.0]);
    let missed =
        mean(outcome.numbers("forecast").iter().zip(1500..).map(|(made, t)| (made - signal(t.into())).abs()));
    assert!(missed < 0.2, "{missed}");
}

#[test]
fn it_follows_a_trend_beyond_the_values_seen() {
    let outcome = forecast("--horizon 50 --emit last", &series(300, 3, |t, noise| t + noise.normal()));
    assert!((outcome.numbers("forecast")[49] - 349.0).abs() < 3.0, "{}", outcome.stdout);
}

#[test]
fn noise_and_random_walks_get_the_obvious_answer_and_no_period() {
    for seed in 0..4 {
        let noise = series(1500, seed, |_, noise| noise.normal());
        let walk = walk(1500, seed);
        for (values, obvious) in [(&noise, &vec![0.0; 1500]), (&walk, &walk)] {
            for (step, allowed) in [(1, 1.02), (8, 1.05)] {
                let made = forecast(&format!("--horizon {step}"), values).numbers("forecast");
                let obvious = Vec::from_iter(obvious.iter().flat_map(|&value| vec![value; step]));
                let ratio = error(&made, values, step) / error(&obvious, values, step);
                assert!(ratio < allowed, "seed {seed}, step {step}: {ratio}");
            }
            assert_eq!(forecast("--emit last --explain", values).column("period"), [""]);
        }
    }
}

#[test]
fn it_turns_local_on_a_chaotic_map() {
    let mut state = 0.3;
    let values = series(1200, 0, |_, _| {
        state *= 3.9 * (1.0 - state);
        state
    });
    let [tuned, global] =
        ["", "--global"].map(|flags| error(&forecast(flags, &values).numbers("forecast"), &values, 1));
    assert!(tuned < 0.1 * global, "{tuned} against {global}");
}

#[test]
fn it_takes_logarithms_where_noise_grows_with_the_level() {
    let wave = |step: f64| 1.5 * (TAU * step / 30.0).sin();
    let transform =
        |values: Vec<f64>| forecast("--emit last --explain", &values).column("transform").remove(0);
    assert!(transform(series(900, 4, |t, noise| (wave(t) + 0.1 * noise.normal()).exp())).contains("log"));
    assert!(!transform(series(900, 4, |t, noise| wave(t) + 0.1 * noise.normal())).contains("log"));
}

#[test]
fn it_tunes_again_after_a_change() {
    let values = series(2400, 5, |t, noise| {
        let (level, period) = if t < 600.0 { (0.0, 17.0) } else { (500.0, 29.0) };
        level + 10.0 * (TAU * t / period).sin() + noise.normal()
    });
    let outcome = forecast("--window 400 --explain", &values);
    assert_eq!([599, 2399].map(|row| outcome.numbers("period")[row]), [17.0, 29.0]);
    assert!(error(&outcome.numbers("forecast"), &values, 1) < 1.2 * NORMAL_ERROR);
}

#[test]
fn intervals_cover_their_level_at_near_and_far_steps() {
    // Heavy tails, and a spread that triples half way.
    let values = series(4000, 6, |t, noise| {
        let spread = if t < 2000.0 { 0.3 } else { 0.9 };
        5.0 * (TAU * t / 24.0).sin() + spread * noise.normal() * (0.5 * noise.normal()).exp()
    });
    let data = records(values.iter().map(|&value| [value]));
    for level in [0.5, 0.9, 0.98] {
        let operator = operator(&format!("forecast --horizon 40 --window 500 --level {level}"), schema(1));
        let rows = rows(&operator, &data);
        let (lower, upper) = (numbers(&operator, &rows, "lower"), numbers(&operator, &rows, "upper"));
        for step in [1, 40] {
            let covered = mean((200..4000 - step).map(|origin| {
                let row = origin * 40 + step - 1;
                f64::from((lower[row]..=upper[row]).contains(&values[origin + step]))
            }));
            assert!((covered - level).abs() < 0.025, "step {step}: {covered} for {level}");
        }
    }
}

#[test]
fn a_glitch_in_the_window_spoils_no_later_forecast_or_interval() {
    let clean = series(900, 14, |t, noise| 5.0 * (TAU * t / 24.0).sin() + noise.normal());
    for glitch in [1e3, 3.4e38] {
        let mut values = clean.clone();
        values[448] = glitch;
        let outcome = forecast("", &values);
        assert!(error(&outcome.numbers("forecast"), &values, 1) < 1.15 * NORMAL_ERROR, "{glitch}");
        let (lower, upper) = (outcome.numbers("lower"), outcome.numbers("upper"));
        assert!((520..900).all(|row| (2.0..6.0).contains(&(upper[row] - lower[row]))), "{glitch}");
    }
}

#[test]
fn bounds_hold_for_forecasts_and_intervals() {
    let values =
        series(400, 7, |t, noise| (2.0 * (TAU * t / 24.0).sin() + 0.3 * noise.normal()).clamp(0.0, 1.0));
    let outcome = forecast("--floor 0 --ceiling 1 --horizon 3", &values);
    let [lower, made, upper] = ["lower", "forecast", "upper"].map(|name| outcome.numbers(name));
    assert!((100..1200).all(|row| [0.0, lower[row], made[row], upper[row], 1.0].is_sorted()));
    forecast("--floor 2 --ceiling 1", &values).fails_with("at least --floor");
    forecast("--level 90", &values).fails_with("below 1");
}

#[test]
fn another_column_helps_at_whatever_lag_it_leads() {
    let (cause, mut noise) = (series(1213, 8, |_, noise| noise.normal()), Noise::new(9));
    let values = Vec::from_iter(cause[..1200].iter().map(|cause| 3.0 * cause + 0.3 * noise.normal()));
    let file = csv(&records(values.iter().zip(&cause[13..]).map(|(&value, &cause)| [value, cause])));
    let outcome = run("forecast --value x0 --with x1 --horizon 5", &file);
    assert!(error(&outcome.numbers("forecast"), &values, 5) < 0.4 * NORMAL_ERROR);

    let explained = run("forecast --value x0 --with x1 --emit last --explain", &file).column("coefficients");
    let coefficient = explained[0].split(' ').find_map(|term| term.strip_prefix("x1.lag13=")).unwrap();
    assert!((coefficient.parse::<f64>().unwrap() - 3.0).abs() < 0.2, "{explained:?}");
}

#[test]
fn an_explanation_names_the_moment_that_the_present_repeats() {
    let mut values = series(600, 10, |_, noise| noise.normal());
    values.extend_from_within(200..300);
    for flags in ["", "--order 3 --neighbors 30"] {
        let outcome = forecast(&format!("{flags} --emit last --explain"), &values);
        assert_eq!(outcome.column("similar_1"), ["299"], "{flags}");
        assert!((2.0..700.0).contains(&outcome.numbers("neighbors")[0]) && outcome.numbers("width")[0] > 0.0);
        assert_eq!(
            outcome.numbers("forecast"),
            forecast(&format!("{flags} --emit last"), &values).numbers("forecast")
        );
    }
}

#[test]
fn the_status_tells_a_new_pattern_of_familiar_values() {
    let mut values = series(606, 11, |t, noise| (TAU * t / 24.0).sin() + 0.02 * noise.normal());
    values.push(-1.0);
    let statuses = forecast("", &values).column("status");
    assert!(statuses[100..606].iter().all(|status| status == "ok"));
    assert_eq!(statuses[606], "unfamiliar");
}

#[test]
fn lost_records_and_an_outage_keep_the_phase() {
    let signal = |step: f64| if step % 24.0 < 6.0 { 10.0 } else { 0.0 };
    let mut lost = Noise::new(13);
    let all = records(
        series(1200, 12, |t, noise| signal(t) + 0.2 * noise.normal()).into_iter().map(|value| [value]),
    );
    let kept =
        all.into_iter().enumerate().filter(|(step, _)| lost.uniform() > 0.02 && !(1080..1185).contains(step));
    let outcome =
        run("forecast --horizon 24 --emit last", csv(&Vec::from_iter(kept.map(|(_, record)| record))));
    let made = outcome.numbers("forecast");
    assert!(made.iter().zip(1200..).all(|(made, step)| (made - signal(step.into())).abs() < 1.0), "{made:?}");
}

#[test]
fn disorder_gaps_and_extremes_leave_every_answer_finite_and_ordered() {
    let settings = [
        "--window 8",
        "--window 2h --horizon 9 --explain",
        "--window 90 --duplicates last --with x1 --horizon 30 --kernel tricube",
        "--window 1h --lags 1,30 --max-gap 0 --explain",
        "--window 70 --global --with x1 --explain --horizon 2",
    ];
    for (flags, seed) in settings.into_iter().flat_map(|flags| (0..7).map(move |seed| (flags, seed))) {
        let columns = 1 + usize::from(flags.contains("--with"));
        let (mut noise, mut shift) = (Noise::new(seed as u64), 0);
        let mut runner = Runner::new(&operator(&format!("forecast {flags}"), schema(columns)));
        let mut answered = 0;
        for Record { key, time, mut values, .. } in Shape::ALL[seed].records(900, columns, 1) {
            let mut late = 0;
            match (noise.uniform() * 400.0) as i64 {
                0 => shift += 500,
                missing @ 1..10 => shift += missing,
                10..16 => shift -= 1,
                draw @ 16..24 => late = (draw - 15).pow(2),
                24 => values[0] = -1e100,
                25 => values[columns - 1] = 1e30,
                26 => values[0] = 1e-300,
                _ => {}
            }
            for row in runner.push([Record::new(key, time + (shift - late) * 60 * SECOND, values.to_vec())]).0
            {
                assert_ne!(row.status, Status::OVERFLOW, "{flags}, seed {seed}");
                if let [Some(lower), Some(made), Some(upper)] = [3, 2, 4].map(|at| row.cells[at].number()) {
                    assert!(lower <= made && made <= upper, "{flags}, seed {seed}: {row:?}");
                    answered += 1;
                }
            }
        }
        assert!(answered > 0, "{flags}, seed {seed}");
    }
}
