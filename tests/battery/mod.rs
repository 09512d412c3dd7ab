//! The checks that every registered estimator passes, on every shape of series.
//!
//! Each check counts the numbers that it compares, and a trial with too few fails. `--nocapture` shows the totals.

mod bits;
mod bounds;
mod cases;
mod comparison;
mod fresh;
mod trial;
mod twin;
mod units;

use kernelflow::Registry;

use cases::CASES;

#[test]
fn every_registered_estimator_has_a_case_at_its_default_window() {
    for name in Registry::default().names() {
        assert!(CASES.iter().any(|case| case.estimator() == name && case.default_window.is_some()), "{name}");
    }
}
