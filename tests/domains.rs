//! Bounded and circular columns, in `density` and `monitor`.

use std::f64::consts::TAU;

use kernelflow::Record;

use crate::support::{Folder, Noise, assert_close, csv, numbers, operator, records, rows, run, schema};

/// A humidity that often reaches 100, and a wind from about north.
fn weather(len: usize) -> Vec<Record> {
    let mut noise = Noise::new(5);
    records(
        (0..len)
            .map(|_| [(95.0 + 6.0 * noise.normal()).min(100.0), (15.0 * noise.normal()).rem_euclid(360.0)]),
    )
}

const BOTH: &str = "--bounds x0=0:100 --circular x1=360";

#[test]
fn all_the_mass_lies_within_the_domain() {
    let input = csv(&weather(40));
    for kernel in ["gaussian", "epanechnikov", "tricube"] {
        for bandwidth in ["scott", "100,360"] {
            let flags = format!("density --value x0,x1 {BOTH} --kernel {kernel} --bandwidth {bandwidth}");
            let logs = run(&format!("{flags} --grid 0:100:101,121"), &input).numbers("log_density");
            let trapezoid = |index: usize, last: usize| if index == 0 || index == last { 0.5 } else { 1.0 };
            let cells = logs.iter().enumerate().filter(|(_, log)| !log.is_nan());
            let mass: f64 = cells
                .map(|(at, log)| 3.0 * trapezoid(at / 121, 100) * trapezoid(at % 121, 120) * log.exp())
                .sum();
            assert!((mass - 1.0).abs() < 2e-3, "{flags}: {mass}");
        }
    }
}

#[test]
fn a_folded_density_is_the_sum_over_images() {
    let data = weather(60);
    let operator = operator(&format!("density {BOTH} --bandwidth 30,100 --window 20"), schema(2));
    let bell = |offset: f64, width: f64| (-0.5 * (offset / width).powi(2)).exp() / (width * TAU.sqrt());
    let term = |at: &[f64], past: &[f64]| {
        let turns = || (-9..=9).map(f64::from);
        let mirrored: f64 = turns()
            .map(|k| bell(at[0] - past[0] + 200.0 * k, 30.0) + bell(at[0] + past[0] + 200.0 * k, 30.0))
            .sum();
        mirrored * turns().map(|k| bell(at[1] - past[1] + 360.0 * k, 100.0)).sum::<f64>()
    };
    let plain = data.windows(21).map(|all| {
        (all[..20].iter().map(|past| term(&all[20].values, &past.values)).sum::<f64>() / 20.0).ln()
    });
    assert_close(
        &numbers(&operator, &rows(&operator, &data), "log_density")[20..],
        &Vec::from_iter(plain),
        1e-9,
    );
}

#[test]
fn turning_the_compass_changes_no_density() {
    let operator = operator("density --circular 360 --window 50", schema(1));
    let scores = |turn: f64| {
        let data = records(weather(200).iter().map(|record| [record.values[1] + turn]));
        numbers(&operator, &rows(&operator, &data), "log_density")
    };
    for turn in [180.0, -725.0] {
        assert_close(&scores(turn), &scores(0.0), 1e-8);
    }
}

#[test]
fn the_tolerance_holds_across_bounds_and_turns() {
    let data = weather(1500);
    let scores = |tolerance: f64| {
        let operator = operator(&format!("density {BOTH} --window 1100 --tolerance {tolerance}"), schema(2));
        numbers(&operator, &rows(&operator, &data), "log_density")
    };
    let (exact, quick) = (scores(0.0), scores(1e-3));
    assert_close(&quick, &exact, 1e-3);
    assert!((1100..1500).filter(|&at| quick[at] != exact[at]).count() > 390);
}

#[test]
fn a_record_out_of_bounds_is_marked_and_not_learned() {
    let outcome = run("density --bounds 0: --window 3", "x\n1\n2\n-5\n3\n2\n1\n4\n");
    assert_eq!(outcome.column("status")[2], "out_of_bounds");
    let (with, without) = (
        outcome.numbers("log_density"),
        run("density --bounds 0: --window 3", "x\n1\n2\n3\n2\n1\n4\n").numbers("log_density"),
    );
    assert_close(&[with[3], with[6]], &[without[2], without[5]], 1e-12);
}

#[test]
fn a_wind_that_crosses_north_is_quiet_and_one_that_turns_is_not() {
    let mut data = weather(1200);
    data[1000].values[1] = 170.0;
    data[1150].values[0] = 104.0;
    let outcome = run(&format!("monitor {BOTH} --events-only"), csv(&data));
    assert_eq!(outcome.column("event"), ["open", "close", "open", "close"]);
    let reasons = outcome.column("reason");
    assert!(reasons[0].starts_with("value: x1 170, expected 3"), "{reasons:?}");
    assert_eq!(reasons[2], "bounds: x0 104, expected 0 to 100");
}

#[test]
fn a_wind_that_keeps_turning_is_quiet() {
    let mut noise = Noise::new(8);
    let data =
        records((0..3000).map(|step| [(f64::from(step) * 3.7 + 4.0 * noise.normal()).rem_euclid(360.0)]));
    assert!(!run("monitor --circular 360", csv(&data)).column("state")[300..].contains(&"alert".to_owned()));
}

#[test]
fn bad_domains_are_refused_by_name() {
    let folder = Folder::new().with("in.csv", "a,b\n1,2\n3,4\n");
    for (flags, message) in [
        ("monitor --bounds 5:1", "LOW below HIGH"),
        ("monitor --bounds c=0:1", "the value columns are a, b"),
        ("monitor --circular a", "wind_dir=360"),
        ("monitor --bounds -1:9 --circular b=360", "b is already bounded or circular"),
        ("density --value a --bounds 0:5 --bandwidth 6", "must not exceed"),
    ] {
        folder.run(&format!("{flags} in.csv")).fails_with(message);
    }
}
