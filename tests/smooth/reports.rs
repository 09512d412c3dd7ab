//! The tables of `backtest smooth` and `backtest rbf`, and the regressions' pictures.

use super::reference::folder;
use crate::support::{assert_close, run};

#[test]
fn a_backtest_sets_the_estimate_beside_the_mean_and_the_last_value() {
    // The nearest earlier record gives 1, 1, 5; the mean 1, 3, 3; the last value 1, 5, 3.
    let (flags, input) = ("backtest smooth --value y --by x --degree 0", "x,y\n0,1\n9,5\n1,3\n8,9\n");
    let outcome = run(&format!("{flags} --neighbors 1 --format csv"), input);
    assert_eq!(outcome.column("method")[3..], ["estimate", "mean", "last_value"]);
    assert_close(&outcome.numbers("mae")[3..], &[10.0 / 3.0, 10.0 / 3.0, 4.0], 1e-12);
    assert_close(&outcome.numbers("rmse")[3..4], &[12f64.sqrt()], 1e-12);
    assert_eq!(outcome.numbers("unscored")[3], 1.0);
    run(&format!("{flags} --kernel uniform --bandwidth 0.1"), input).fails_with("no record had an estimate");
}

#[test]
fn a_fold_is_predicted_from_the_others() {
    let (folder, flags) = (folder(), "--value y --by x0 --span 0.3");
    let train = folder.read("train.csv");
    let part = |held: bool| {
        let lines = train.split_inclusive('\n').enumerate();
        String::from_iter(lines.filter(|(at, _)| *at == 0 || (at % 4 == 1) == held).map(|(_, line)| line))
    };
    let folder = folder.with("held.csv", part(true)).with("rest.csv", part(false));
    let folded = folder.run(&format!("backtest smooth train.csv {flags} --folds 4 --rows"));
    let first = Vec::from_iter(folded.numbers("estimate").into_iter().step_by(4));
    let expected = folder.run(&format!("smooth rest.csv {flags} --at held.csv")).numbers("estimate");
    assert_close(&first, &expected, 1e-12);
}

#[test]
fn with_defaults_both_regressions_come_near_the_noise_on_held_out_records() {
    // The noise is 0.3, and the response's deviation about 0.8.
    for flags in ["smooth", "smooth --additive", "rbf", "rbf --renormalize"] {
        let command = format!("backtest {flags} train.csv --value y --by x0,x1 --folds 10 --format csv");
        let errors = folder().run(&command).numbers("rmse");
        assert!(errors[0] > 0.28 && errors[0] < 0.5 && errors[1] > 0.7, "{flags}: {errors:?}");
    }
}
