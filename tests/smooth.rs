//! Local regression: agreement with others, degenerate windows, and what its parts are for.

mod queries;
mod reference;
mod reports;
mod settings;

use std::fmt::Write;

use kernelflow::{Record, Runner};

use crate::support::{Folder, Noise, Outcome, Shape, assert_close, numbers, operator, rows, run, schema};

/// A file with the columns `x` and `y`.
pub fn table(pairs: impl IntoIterator<Item = (f64, f64)>) -> String {
    pairs.into_iter().fold("x,y\n".to_owned(), |mut text, (x, y)| {
        _ = writeln!(text, "{x:?},{y:?}");
        text
    })
}

/// The answers of `command` for `y` at these values of `x`.
pub fn at(command: &str, input: &str, points: &[f64]) -> Outcome {
    let folder = Folder::new().with("in.csv", input).with("at.csv", table(points.iter().map(|&x| (x, 0.0))));
    folder.run(&format!("{command} in.csv --value y --by x --at at.csv"))
}

/// The root mean square of the differences.
pub fn error(estimates: &[f64], truths: impl IntoIterator<Item = f64>) -> f64 {
    let squares = estimates.iter().zip(truths).map(|(estimate, truth)| (estimate - truth).powi(2));
    (squares.sum::<f64>() / estimates.len() as f64).sqrt()
}

fn steps(count: u32) -> impl Iterator<Item = f64> + Clone {
    (0..count).map(f64::from)
}

#[test]
fn a_parabola_in_unix_time_is_the_same_as_from_time_0() {
    let curve = Vec::from_iter(steps(30).map(|i| 5.0 + 0.5 * i + 0.1 * i * i));
    for flags in ["--bandwidth 3", "--span 0.5 --fitted", "", "--bandwidth scott --inclusive"] {
        let from = |origin: f64, columns: &str| {
            let input = table(steps(30).map(|i| origin + i).zip(curve.iter().copied()));
            run(&format!("smooth --value y {columns} --degree 2 {flags}"), input).numbers("estimate")
        };
        for columns in ["--time x", "--by x"] {
            let (late, early) = (from(1_790_000_000.0, columns), from(0.0, columns));
            assert_close(&late[3..], &curve[3..], 1e-9);
            assert_close(&late, &early, 1e-11);
        }
    }
}

#[test]
fn readings_at_one_place_give_their_weighted_mean_with_a_status() {
    let input = (1..=8).fold("x,y,w\n".to_owned(), |text, i| text + &format!("3.7,{i},{i}\n"));
    for flags in ["", "--bandwidth 1", "--span 0.5", "--degree 3 --bandwidth scott", "--neighbors 3"] {
        let outcome = at(&format!("smooth --weight w {flags}"), &input, &[3.7, 4.0]);
        assert_close(&outcome.numbers("estimate"), &[204.0 / 36.0; 2], 1e-12);
        assert_eq!(outcome.column("status"), ["reduced"; 2], "{flags}");
    }
}

#[test]
fn robust_passes_stop_at_a_perfect_fit() {
    let line = table(steps(20).map(|i| (i / 10.0, 0.3 * i + 0.1)));
    let fit =
        |passes| at(&format!("smooth --span 0.4 --robust {passes} --equivalent-kernel"), &line, &[0.72]);
    assert_close(&fit(20).numbers("estimate")[..1], &[2.26], 1e-12);
    assert_close(&fit(20).numbers("equivalent_kernel"), &fit(0).numbers("equivalent_kernel"), 1e-12);
    assert_eq!(fit(20).column("status")[0], "ok");
}

#[test]
fn an_outlier_that_has_left_leaves_no_trace() {
    let ordinary = [20.1, 20.3, 20.2, 20.4, 20.3];
    for command in ["smooth --bandwidth 2", "smooth", "smooth --robust 2", "rbf"] {
        let input = table(steps(6).zip([3.4e38].into_iter().chain(ordinary)));
        let estimate = run(&format!("{command} --value y --by x --window 4"), input).numbers("estimate")[5];
        assert!((estimate - 20.4).abs() < 0.25, "{command}: {estimate}");
    }
}

#[test]
fn a_robust_stream_ignores_spikes_between_refits() {
    let mut noise = Noise::new(4);
    let xs = Vec::from_iter((0..900).map(|_| 6.0 * noise.uniform()));
    let spike = |index: usize| if index % 20 == 7 { 30.0 } else { 0.0 };
    let input = table(xs.iter().enumerate().map(|(i, &x)| (x, x.sin() + 0.1 * noise.normal() + spike(i))));
    let missed = |passes| {
        let flags = format!("smooth --value y --by x --window 300 --span 0.15 --robust {passes}");
        error(&run(&flags, &input).numbers("estimate")[300..], xs[300..].iter().map(|x| x.sin()))
    };
    assert!(missed(3) < 0.05 && missed(0) > 1.0, "{} and {}", missed(3), missed(0));
}

#[test]
fn an_additive_stream_stays_near_a_backfit_at_every_record() {
    let records = Shape::Cycle.records(260, 3, 5);
    let estimates = |flags: &str| {
        let operator =
            operator(&format!("smooth --by x1,x2 --additive --span 0.5 --window 100 {flags}"), schema(3));
        numbers(&operator, &rows(&operator, &records), "estimate").split_off(100)
    };
    let exact = estimates("--refit 1");
    let missed = error(&exact, records[100..].iter().map(|record| record.values[0]));
    assert!(error(&estimates(""), exact) < 0.2 * missed);
}

#[test]
fn backfitting_copes_with_few_records_of_correlated_predictors() {
    let folder = Folder::new().with("in.csv", include_str!("../examples/data/weather.csv"));
    let flags = "smooth in.csv --value humidity --by temp,dewp --additive --span 0.5";
    let short = folder.run(&format!("{flags} --window 14 --refit 4"));
    let known = |outcome: &Outcome| outcome.numbers("estimate").into_iter().filter(|x| x.is_finite());
    assert!(known(&short).all(|humidity| humidity.abs() < 1000.0));
    let statuses = folder.run(&format!("{flags} --window 200")).column("status");
    assert!(statuses[600..].iter().filter(|status| *status == "unconverged").count() < statuses.len() / 20);
}

#[test]
fn late_records_take_their_place_in_the_fit() {
    let sorted = Shape::Cycle.records(200, 3, 5);
    let mut shuffled = sorted.clone();
    shuffled[20..190].chunks_mut(5).for_each(<[Record]>::reverse);
    for flags in ["--robust 2", "--additive", "--bandwidth gcv"] {
        let operator = operator(&format!("smooth --by x1,x2 --window 150 {flags}"), schema(3));
        let answer = |records: &[Record]| {
            let mut runner = Runner::new(&operator);
            assert_eq!(runner.push(records.iter().cloned()).1, []);
            numbers(&operator, &runner.ask("Cycle", &[21.0, 19.0]).unwrap(), "estimate")
        };
        assert!(answer(&sorted)[0].is_finite());
        assert_eq!(answer(&shuffled), answer(&sorted));
    }
}

#[test]
fn two_standard_errors_cover_a_true_line_95_times_in_100() {
    let mut noise = Noise::new(8);
    let mut input = "key,x,y\n".to_owned();
    for (key, x) in (0..400).flat_map(|key| steps(80).map(move |x| (key, x))) {
        _ = writeln!(input, "k{key},{x},{}", 0.1 * x + noise.normal());
    }
    for variance in ["pooled", "local"] {
        let outcome = at(&format!("smooth --bandwidth 12 --variance {variance}"), &input, &[70.0]);
        let pairs = outcome.numbers("estimate").into_iter().zip(outcome.numbers("std_error"));
        let covered = pairs.filter(|(estimate, error)| (estimate - 7.0).abs() < 2.0 * error).count();
        assert!((368..=392).contains(&covered), "{variance}: {covered}");
    }
}

#[test]
fn cross_validation_finds_no_signal_in_noise_and_follows_one_that_appears() {
    let mut noise = Noise::new(2);
    let input = table((0..1600).map(|index| {
        let x = 10.0 * noise.uniform();
        (x, 0.2 * noise.normal() + if index < 800 { 0.0 } else { (3.0 * x).sin() })
    }));
    for rule in ["cv", "gcv"] {
        let flags = format!("smooth --value y --by x --window 300 --explain --bandwidth {rule}");
        let widths = run(&flags, &input).numbers("bandwidth_x");
        assert!(widths[790] > 0.6 && widths[1590] < 0.2, "{rule}: {} and {}", widths[790], widths[1590]);
    }
}

#[test]
fn separated_records_give_finite_estimates_on_the_right_side() {
    let input = table(steps(20).map(|x| (x, f64::from(x >= 10.0))));
    let outcome = at("smooth --family binomial --bandwidth 4", &input, &[2.0, 9.5, 17.0]);
    let chances = outcome.numbers("estimate");
    assert!(chances[0] > 0.0 && chances[0] < 0.1 && chances[2] > 0.9 && chances[2] < 1.0, "{chances:?}");
    assert_close(&chances[1..2], &[0.5], 1e-9);
    assert_eq!(outcome.column("status"), ["separated"; 3]);
    assert!(outcome.numbers("std_error").iter().all(|error| (0.0..1.0).contains(error)));

    let none = at("smooth --family poisson", &table(steps(50).map(|x| (x, 0.0))), &[20.0]);
    assert!((0.0..0.02).contains(&none.numbers("estimate")[0]));
    assert_eq!(none.column("status"), ["separated"]);
}

#[test]
fn a_response_outside_its_family_is_flagged_and_weighs_nothing() {
    let clean = table(steps(20).map(|x| (x, x % 3.0)));
    let fit = |input: &str| at("smooth --family poisson --bandwidth 4", input, &[5.0]);
    let strayed = fit(&(clean.clone() + "5,-2\n"));
    assert_close(&strayed.numbers("estimate"), &fit(&clean).numbers("estimate"), 1e-12);
    assert_eq!(strayed.column("status"), ["out_of_range"]);
}

#[test]
fn a_point_far_from_every_record_has_a_status() {
    let input = table(steps(20).map(|x| (x, x % 3.0)));
    let compact = at("smooth --kernel tricube --bandwidth 3", &input, &[5.0, 40.0]);
    assert_eq!(compact.column("status"), ["ok", "no_support"]);
    let gaussian = at("smooth --degree 0 --bandwidth 1", &input, &[1e6]);
    assert_eq!((gaussian.numbers("estimate")[0], &*gaussian.column("status")[0]), (1.0, "extrapolated"));
}

#[test]
fn dates_take_a_length_of_time_and_give_slopes_per_second() {
    let input = (0..24).fold("time,y\n".to_owned(), |text, hour| {
        text + &format!("2026-01-05T{hour:02}:00:00Z,{}\n", 36 * hour + hour % 2)
    });
    let folder = Folder::new().with("in.csv", input).with("at.csv", "time\n2026-01-05T11:30:00Z\n");
    let fit = |width| folder.run(&format!("smooth in.csv --at at.csv --slopes --bandwidth {width}"));
    folder.run("smooth in.csv --by time").fails_with("leave it out of --by");
    assert_eq!(fit("2h").output(), fit("7200").output());
    assert_eq!(fit("2h").column("time"), ["2026-01-05T11:30:00Z"]);
    assert_close(&fit("2h").numbers("estimate"), &[414.5], 1e-6);
    assert_close(&fit("2h").numbers("slope_time"), &[0.01], 1e-7);
}
