//! Each kind of answer by its definition, from the raw windows.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use serde_json::Value;

use super::fleet::Fleet;

/// The operator's own.
pub const BANDWIDTH: f64 = 0.5;

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn moments(values: &[f64]) -> (f64, f64) {
    let (n, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (n - 1.0)).sqrt())
}

fn scott(values: &[f64]) -> f64 {
    moments(values).1 * (values.len() as f64).powf(-0.2)
}

fn normal(x: f64, mean: f64, sd: f64) -> f64 {
    (-0.5 * ((x - mean) / sd).powi(2)).exp() / (sd * TAU.sqrt())
}

fn density(query: &Value, values: &[f64], x: f64) -> f64 {
    let width = if query["bandwidth"] == "scott" {
        scott(values)
    } else {
        query["bandwidth"].as_f64().unwrap_or(BANDWIDTH)
    };
    let kernel = |value: &f64| match query["kernel"] == "epanechnikov" {
        true => 0.75 / width * (1.0 - ((x - value) / width).powi(2)).max(0.0),
        false => normal(x, *value, width),
    };
    values.iter().map(kernel).sum::<f64>() / values.len() as f64
}

/// By Simpson's rule.
fn mass(query: &Value, values: &[f64], low: f64, high: f64) -> f64 {
    let (steps, step) = (600, (high - low) / 600.0);
    let weight = |at| if at == 0 || at == steps { 1.0 } else { f64::from(2 + 2 * (at % 2)) };
    (0..=steps).map(|at| weight(at) * density(query, values, low + f64::from(at) * step)).sum::<f64>() * step
        / 3.0
}

/// Weights, means and standard deviations by plain EM, from near the truth.
fn two_normals(values: &[f64]) -> [[f64; 3]; 2] {
    let mut fit = [[0.5, 10.0, 1.0], [0.5, 20.0, 1.0]];
    for _ in 0..30 {
        let term = |[weight, mean, sd]: [f64; 3], x| weight * normal(x, mean, sd);
        fit = fit.map(|own| {
            let share = |x| term(own, x) / (term(fit[0], x) + term(fit[1], x));
            let sum = |f: &dyn Fn(f64) -> f64| values.iter().map(|&x| share(x) * f(x)).sum::<f64>();
            let (total, mean) = (sum(&|_| 1.0), sum(&|x| x) / sum(&|_| 1.0));
            [total / values.len() as f64, mean, (sum(&|x| (x - mean).powi(2)) / total).sqrt()]
        });
    }
    fit
}

fn surprise(values: &[f64]) -> Option<f64> {
    let (newest, earlier) = values.split_last().filter(|(_, earlier)| earlier.len() >= 2)?;
    let logs = Vec::from_iter(earlier.iter().map(|value| -0.5 * ((value - newest) / scott(earlier)).powi(2)));
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    Some(-top - (logs.iter().map(|log| (log - top).exp()).sum::<f64>() / logs.len() as f64).ln())
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

fn distances(windows: &[(&str, Vec<f64>)]) -> Vec<f64> {
    let quantile = |values: &[f64], step: usize| sorted(values.to_vec())[(2 * step + 1) * values.len() / 32];
    let typical = Vec::from_iter((0..16).map(|step| {
        let all = sorted(windows.iter().map(|(_, values)| quantile(values, step)));
        all[all.len() / 2].midpoint(all[(all.len() - 1) / 2])
    }));
    let spread: f64 = typical.iter().map(|quantile| (quantile - typical[8]).abs()).sum();
    let moved =
        |values: &[f64]| (0..16).map(|step| (quantile(values, step) - typical[step]).abs()).sum::<f64>();
    windows.iter().map(|(_, values)| moved(values) / spread).collect()
}

#[track_caller]
fn assert_near(row: &Value, field: &str, expected: f64, tolerance: f64) {
    assert!((number(&row[field]) - expected).abs() <= tolerance, "{field} of {row} is not {expected}");
}

/// Compares an answer with its recomputation, and returns the number of rows that could be compared.
pub fn compare(query: &Value, rows: &[Value], fleet: &Fleet) -> usize {
    let kind = query["kind"].as_str().unwrap();
    let is_across = query["pool"] == true || matches!(kind, "anomalies" | "outliers");
    let field = if query["group_by"].is_string() {
        "group"
    } else if is_across {
        "none"
    } else {
        "key"
    };
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for (key, sensor) in
        fleet.sensors.iter().filter(|(key, _)| query["key"].as_str().is_none_or(|own| own == *key))
    {
        let owner = [("group", &*sensor.site), ("key", key)].into_iter().find(|pair| pair.0 == field);
        owners.entry(owner.map(|pair| pair.1)).or_default().push((key.as_str(), sensor.values()));
    }
    assert!(rows.iter().all(|row| owners.contains_key(&row[field].as_str())), "{query}: {rows:?}");
    let of_owner = |(owner, windows): (Option<&str>, Vec<_>)| {
        let rows = Vec::from_iter(rows.iter().filter(|row| row[field].as_str() == owner));
        match kind {
            "anomalies" | "outliers" => compare_ranking(query, &rows, &windows),
            _ => {
                let values = Vec::from_iter(windows.into_iter().flat_map(|window| window.1));
                compare_fit(query, &rows, &values, if field == "key" { 1e-6 } else { 1e-3 })
            }
        }
    };
    owners.into_iter().map(of_owner).sum()
}

fn compare_ranking(query: &Value, rows: &[&Value], windows: &[(&str, Vec<f64>)]) -> usize {
    let (field, scores) = match query["kind"] == "outliers" {
        true => ("distance", Vec::from_iter(distances(windows).into_iter().map(Some))),
        false => ("score", windows.iter().map(|(_, values)| surprise(values)).collect()),
    };
    let best = Vec::from_iter(
        sorted(scores.iter().flatten().copied()).into_iter().rev().take(number(&query["limit"]) as usize),
    );
    assert_eq!(rows.len(), best.len(), "{query}: {rows:?}");
    // Where the typical window is one value, the spread has a floor.
    let mut compared = 0;
    for (place, (row, best)) in rows.iter().zip(best).enumerate().filter(|(_, (_, best))| best.is_finite()) {
        assert_eq!(row["rank"], place + 1);
        assert_near(row, field, best, 1e-9 * (1.0 + best));
        let own = scores[windows.iter().position(|(key, _)| row["key"] == *key).unwrap()].unwrap();
        assert_near(row, field, own, 1e-9 * (1.0 + own));
        compared += 1;
    }
    compared
}

fn compare_fit(query: &Value, rows: &[&Value], values: &[f64], tolerance: f64) -> usize {
    let count = |field: &str| query[field].as_array().map(Vec::len);
    let upper = values.iter().filter(|value| **value > 15.5).count();
    if query["kind"] == "mixture" {
        // With fewer records, a component borrows its variance.
        if upper.min(values.len() - upper) < 8 {
            return 0;
        }
        assert_eq!(rows.len(), 2, "{rows:?}");
        for (row, [weight, mean, sd]) in rows.iter().zip(two_normals(values)) {
            assert_near(row, "weight", weight, 1e-3);
            assert_near(row, "mean_x", mean, 1e-3 * sd);
            assert_near(row, "variance_x", sd * sd, 2e-3 * sd * sd);
        }
        return 2;
    } else if query["bandwidth"] == "scott" && values.len() < 2 {
        return 0;
    }
    let expected = count("at").or(count("levels")).or(query["grid"].as_u64().map(|count| count as usize));
    assert_eq!(rows.len(), expected.unwrap_or(1), "{query}: {rows:?}");
    let peak = values.iter().map(|&x| density(query, values, x)).fold(0.0, f64::max);
    let tail = peak * if query["kernel"] == "epanechnikov" { 0.05 } else { 1e-3 };
    for (index, row) in rows.iter().enumerate() {
        match query["kind"].as_str().unwrap() {
            "density" => {
                assert!(query["at"].is_null() || number(&query["at"][index]) == number(&row["at"]));
                let exact = density(query, values, number(&row["at"]));
                assert_near(row, "density", exact, tolerance * exact.max(tail));
            }
            "probability" => {
                assert_near(
                    row,
                    "probability",
                    mass(query, values, number(&query["low"]), number(&query["high"])),
                    tolerance,
                );
            }
            _ => {
                assert_eq!(row["level"], query["levels"][index]);
                assert_near(row, "level", mass(query, values, -10.0, number(&row["quantile"])), tolerance);
            }
        }
    }
    rows.len()
}
