//! Agreement with numpy, SciPy and scikit-learn. `fixtures/make.py` made the expected values.

use serde_json::Value;

use crate::support::{assert_close, run};

const SERIES: &str = include_str!("fixtures/series.csv");

fn expected() -> Value {
    serde_json::from_str(include_str!("fixtures/expected.json")).unwrap()
}

fn list(values: &Value) -> Vec<f64> {
    values.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

#[test]
fn textbook_forecasts_and_exact_densities_agree_to_1e_8() {
    let expected = expected();
    for case in expected["cases"].as_array().unwrap() {
        let (flags, values) = (case["flags"].as_str().unwrap(), list(&case["values"]));
        println!("{flags}");
        let outcome = run(&format!("{flags} --window {}", expected["window"]), SERIES);
        let ours = outcome.numbers(case["column"].as_str().unwrap());
        assert_close(&ours[ours.len() - values.len()..], &values, 1e-8);
    }
}

#[test]
fn a_mixture_converges_to_the_same_fit_from_the_same_start() {
    for (form, fit) in expected()["mixtures"].as_object().unwrap() {
        let start = "--components 2 --start-means 8,-1,12,1 --start-variances 1,1,1,1";
        let outcome = run(
            &format!("mixture --value x0,x1 {start} --covariance {form} --converge --parameters"),
            SERIES,
        );
        for (column, values) in fit.as_object().unwrap() {
            assert_close(&outcome.numbers(column), &list(values), 1e-4);
        }
    }
}
