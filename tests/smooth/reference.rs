//! Agreement with R, statsmodels and scikit-learn. The scripts in `fixtures/regression` made the values.

use crate::support::Folder;

pub fn folder() -> Folder {
    Folder::new()
        .with("train.csv", include_str!("../fixtures/regression/train.csv"))
        .with("points.csv", include_str!("../fixtures/regression/points.csv"))
        .with("map.csv", include_str!("../fixtures/regression/map.csv"))
}

/// Compares the last rows of each of an operator's commands with the table, and counts them.
fn compare(table: &str, operator: &str) -> usize {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(table.as_bytes());
    let lines = Vec::from_iter(reader.records().flatten().filter(|line| line[0].starts_with(operator)));
    let (folder, mut faults) = (folder(), Vec::new());
    for line in &lines {
        let (command, column) = (&line[0], &line[1]);
        let expected = Vec::from_iter(line.iter().skip(2).map(|cell| cell.parse::<f64>().unwrap()));
        let input = if command.contains("map.csv") { "" } else { "train.csv" };
        let ours = folder.run(&format!("{command} {input}")).numbers(column);
        let ours = &ours[ours.len() - expected.len()..];
        // A search for a width stops at a stated precision.
        let tolerance = |expected: f64| match column {
            "width" => 0.13 * expected,
            _ if column.starts_with("bandwidth_") => 0.005 * expected,
            _ => 1e-6,
        };
        if !ours.iter().zip(&expected).all(|(ours, &theirs)| (ours - theirs).abs() <= tolerance(theirs)) {
            faults.push(format!("{command}: {column} is {ours:?}, not {expected:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    lines.len()
}

const R: &str = include_str!("../fixtures/regression/r.csv");

#[test]
fn smoothers_agree_with_loess_lm_and_glm() {
    assert!(compare(R, "smooth") > 60);
}

#[test]
fn smoothers_agree_with_statsmodels_and_scikit_learn() {
    assert!(compare(include_str!("../fixtures/regression/python.csv"), "smooth") > 20);
}

#[test]
fn networks_agree_with_lm_and_nls() {
    assert_eq!(compare(R, "rbf"), 6);
}

#[test]
fn a_forecasts_cross_validated_width_agrees_with_a_search_in_r() {
    assert_eq!(compare(R, "forecast"), 2);
}
