//! Radial basis function networks. `smooth/reference.rs` compares them with R.

use crate::smooth::{at, error, table};
use crate::support::{Noise, assert_close, run};

/// A noisy `curve` at random places from `from` to 10 more.
fn draws(count: usize, from: f64, curve: fn(f64) -> f64) -> Vec<(f64, f64)> {
    let mut noise = Noise::new(count as u64);
    let draw = |_| {
        let x = from + 10.0 * noise.uniform();
        (x, curve(x) + 0.05 * noise.normal())
    };
    (0..count).map(draw).collect()
}

#[test]
fn centres_follow_records_that_move_away() {
    let records = [draws(700, 0.0, f64::sin), draws(800, 100.0, f64::sin)].concat();
    for flags in ["", "--renormalize", "--refine", "--kernel tricube", "--bandwidth cv"] {
        let command = format!("rbf --value y --by x --centers 10 --window 300 {flags}");
        let estimates = run(&command, table(records.clone())).numbers("estimate");
        for settled in [400..700, 1200..1500] {
            let missed = error(&estimates[settled.clone()], records[settled].iter().map(|(x, _)| x.sin()));
            assert!(missed < 0.06, "{flags}: {missed}");
        }
        let centres = run(&format!("{command} --parameters"), table(records.clone())).numbers("center_x");
        assert!(centres.len() == 10 && centres.iter().all(|x| (90.0..120.0).contains(x)), "{centres:?}");
    }
}

#[test]
fn refining_finds_bumps_that_clustering_cannot() {
    let bumps = |x: f64| 2.0 * (-0.5 * ((x - 3.2) / 0.5).powi(2)).exp() - (-0.5 * (x - 7.0).powi(2)).exp();
    let input = table(draws(1000, 0.0, bumps));
    let network = run("rbf --value y --by x --centers 2 --refine --parameters", &input);
    let mut order = [0, 1];
    order.sort_by_key(|&row| network.numbers("center_x")[row] > 5.0);
    for (column, expected) in
        [("center_x", [3.2, 7.0]), ("bandwidth_x", [0.5, 1.0]), ("coefficient", [2.0, -1.0])]
    {
        assert_close(&order.map(|row| network.numbers(column)[row]), &expected, 0.03);
    }
    assert!(at("rbf --centers 2", &input, &[3.2]).numbers("estimate")[0] < 1.5);
}

#[test]
fn the_listed_parameters_give_the_estimates() {
    let input = table(draws(500, 0.0, f64::sin));
    let listed = run("rbf --value y --by x --parameters", &input);
    let [centres, widths, coefficients, intercepts] =
        ["center_x", "bandwidth_x", "coefficient", "intercept"].map(|column| listed.numbers(column));
    let term = |j: usize| coefficients[j] * (-0.5 * ((4.4 - centres[j]) / widths[j]).powi(2)).exp();
    let expected = intercepts[0] + (0..16).map(term).sum::<f64>();
    assert_close(&at("rbf", &input, &[4.4]).numbers("estimate"), &[expected], 1e-9);
}

#[test]
fn renormalising_fills_the_holes_between_narrow_functions() {
    let input = table([0.0, 10.0, 20.0].repeat(9).into_iter().map(|x| (x, x * x)));
    let fit = |flags| at(&format!("rbf --centers 3 --bandwidth 1 {flags}"), &input, &[10.0, 15.0]);
    assert_close(&fit("--renormalize").numbers("estimate"), &[100.0, 250.0], 0.1);
    // A plain network falls back to its intercept, which the ridge makes the mean.
    assert_close(&fit("").numbers("estimate"), &[100.0, 500.0 / 3.0], 0.1);
    assert_eq!(fit("").column("status"), ["ok", "extrapolated"]);
    assert_eq!(fit("--kernel epanechnikov").column("status"), ["ok", "no_support"]);
}

#[test]
fn over_time_the_centres_keep_up_with_the_window() {
    let mut noise = Noise::new(1);
    let curve = |step: u32| (f64::from(step) / 60.0).sin();
    let input = table((0..2000).map(|step| (1.79e9 + f64::from(step), curve(step) + 0.05 * noise.normal())));
    let estimates = run("rbf --time x --value y --window 400", input).numbers("estimate");
    let missed = error(&estimates[400..], (400..2000).map(curve));
    assert!(missed < 0.05, "{missed}");
}
