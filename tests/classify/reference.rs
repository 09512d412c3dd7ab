//! Agreement with scikit-learn, SciPy and R. The scripts in `fixtures/classify` made the values.

use crate::support::{Folder, assert_close};

fn folder() -> Folder {
    Folder::new()
        .with("train.csv", include_str!("../fixtures/classify/train.csv"))
        .with("points.csv", include_str!("../fixtures/classify/points.csv"))
}

/// Each line's flags and numbers.
fn cases(table: &str) -> Vec<(String, Vec<f64>)> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(table.as_bytes());
    let case = |line: csv::StringRecord| {
        (line[0].to_owned(), line.iter().skip(1).map(|cell| cell.parse().unwrap()).collect())
    };
    reader.records().map(Result::unwrap).map(case).collect()
}

#[test]
fn probabilities_at_points_agree_to_1e_6() {
    let sklearn = cases(include_str!("../fixtures/classify/sklearn.csv"));
    let sklearn = sklearn.into_iter().map(|(flags, values)| (flags + " --label class", values));
    for (flags, expected) in sklearn.chain(cases(include_str!("../fixtures/classify/r.csv"))) {
        println!("{flags}");
        let outcome = folder().run(&format!("classify train.csv --at points.csv --probabilities {flags}"));
        assert_close(&outcome.numbers("candidate_probability"), &expected, 1e-6);
        assert!(outcome.column("status").iter().all(|status| status == "ok"));
    }
}

#[test]
fn votes_over_a_sliding_window_agree_with_a_refit_at_each_record() {
    let (flags, expected) = &cases(include_str!("../fixtures/classify/sliding.csv"))[0];
    let outcome = folder().run(&format!("classify train.csv --label class --classes a,b,c {flags}"));
    for (index, class) in ["a", "b", "c"].into_iter().enumerate() {
        let expected = Vec::from_iter(expected.iter().copied().skip(index).step_by(3));
        let ours = outcome.numbers(&format!("probability_{class}"));
        assert_close(&ours[ours.len() - expected.len()..], &expected, 1e-12);
    }
}

#[test]
fn a_classes_density_is_that_of_its_records_alone() {
    let flags = "train.csv --value x0,x1 --weight w --kernel tricube --at points.csv";
    let classes = folder().run(&format!("classify {flags} --label class --probabilities"));
    let alone = folder().run(&format!("density {flags} --key class"));
    let of = |labels: Vec<String>, logs: Vec<f64>| {
        Vec::from_iter(labels.into_iter().zip(logs).filter(|(label, _)| label == "b").map(|(_, log)| log))
    };
    let expected = of(alone.column("key"), alone.numbers("log_density"));
    assert_eq!(expected.len(), 12);
    assert_close(&of(classes.column("candidate"), classes.numbers("log_density")), &expected, 1e-10);
}
