//! The tables of `backtest classify` and `backtest density`, and the classifier's pictures.

use super::{METHODS, idle_and_run};
use crate::support::{Folder, assert_close, run};

const NAN: f64 = f64::NAN;

#[test]
fn a_backtest_counts_hits_by_class_and_over_all() {
    // The nearest record gives: nothing, a (wrong), a, b, nothing to score, a (wrong).
    let input = "x,mode\n0,a\n5,b\n1,a\n6,b\n2.5,\n2,b\n";
    let flags = "backtest classify --label mode --method knn --neighbors 1 --bandwidth 1";
    let outcome = run(&format!("{flags} --format csv"), input);
    outcome.says("1 rows are not scored");
    assert_eq!(outcome.column("class"), ["", "", "a", "a", "b", "b", "", ""]);
    assert_close(&outcome.numbers("accuracy")[6..], &[0.4, 0.2], 1e-12);
    assert_close(&outcome.numbers("abstained")[2..], &[1.0, 1.0, 0.0, 0.0, 1.0, 1.0], 0.0);
    assert_close(&outcome.numbers("precision")[2..], &[1.0 / 3.0, 0.0, 1.0, 0.5, NAN, NAN], 1e-12);
    assert_close(&outcome.numbers("recall")[2..6], &[0.5, 0.0, 1.0 / 3.0, 1.0 / 3.0], 1e-12);
    assert_close(&outcome.numbers("f1")[2..6], &[0.4, 0.0, 0.5, 0.4], 1e-12);

    assert_eq!(run(&format!("{flags} --rows"), input).column("predicted"), ["", "a", "a", "b", "a", "a"]);
    run(&format!("{flags} --probabilities"), input).fails_with("one row for each record");
    run(flags, "x,mode\n1,\n2,\n").fails_with("no record came in time with a label");
}

#[test]
fn folds_predict_each_record_from_later_ones_too() {
    let flags = "backtest classify --label mode --method knn --neighbors 1 --folds 2 --format csv";
    // The record at 4 is nearest to the one at 1, of the other fold and class.
    let outcome = run(flags, "x,mode\n0,a\n1,a\n4,b\n9,b\n10,b\n");
    assert_eq!((outcome.numbers("accuracy")[6], outcome.numbers("abstained")[6]), (0.8, 0.0));
}

#[test]
fn a_densitys_backtest_is_its_mean_log_density_on_unseen_records() {
    let peak = -0.5 * std::f64::consts::TAU.ln();
    let held_out = run("backtest density --bandwidth 1 --folds 2 --format csv", "x\n0\n2\n");
    assert_eq!(held_out.numbers("records"), [2.0; 2]);
    assert_close(&held_out.numbers("mean_log_density"), &[peak - 2.0; 2], 1e-12);
    let replayed = run("backtest density --kernel uniform --bandwidth 1 --format csv", "x\n0\n0.5\n7\n");
    assert_eq!(replayed.says("leaves out 1 records").numbers("unsupported"), [1.0; 2]);
    assert_close(&replayed.numbers("mean_log_density"), &[0.5f64.ln(); 2], 1e-12);
}

#[test]
fn a_plot_names_the_classes_and_changes_no_result() {
    let train = include_str!("../fixtures/classify/train.csv").replace(",a,", ",<a&>,");
    let folder = Folder::new().with("train.csv", train).with("in.csv", idle_and_run());
    let texts = |flags: &str| {
        let plotted = folder.run(&format!("classify {flags} --plot plot.svg"));
        assert_eq!(plotted.output(), folder.run(&format!("classify {flags}")).output());
        let svg = folder.read("plot.svg");
        let document = roxmltree::Document::parse(&svg).unwrap();
        Vec::from_iter(
            document
                .descendants()
                .filter(|node| node.has_tag_name("text"))
                .filter_map(|node| Some(node.text()?.trim().to_owned())),
        )
    };
    let count = |texts: &[String], word: &str| texts.iter().filter(|text| *text == word).count();
    for method in METHODS {
        let texts = texts(&format!("in.csv --label mode --method {method}"));
        assert_eq!(["idle", "run", "density", "probability"].map(|word| count(&texts, word)), [2, 2, 1, 1]);
    }
    for (columns, panels) in [("x0,x1", 1), ("x0,x1,twin,shift", 3)] {
        assert_eq!(
            count(&texts(&format!("train.csv --label class --method naive-bayes --value {columns}")), "<a&>"),
            panels
        );
    }
}
