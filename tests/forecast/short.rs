//! Series that are too short for an autoregression.

use super::{assert_near, mean, table};
use crate::support::{Noise, run};

fn monthly(values: &[f64]) -> String {
    table(
        values
            .iter()
            .enumerate()
            .map(|(month, &value)| (format!("{}-{:02}", 2020 + month / 12, month % 12 + 1), value)),
    )
}

#[test]
fn fifteen_years_of_growth_go_on() {
    let mut noise = Noise::new(1);
    let input = table(
        (2005..2020)
            .map(|year| (format!("{year}-01-01"), 10.0 * f64::from(year - 2000) + 2.0 * noise.normal())),
    );
    let outcome = run("forecast --horizon 3 --emit last", input);
    assert_eq!(outcome.column("status"), ["ok"; 3]);
    assert_near(&outcome.numbers("forecast"), &[200.0, 210.0, 220.0], 6.0);
}

#[test]
fn eighteen_months_get_a_level_and_an_interval_that_holds() {
    let mut noise = Noise::new(2);
    let mut held = Vec::new();
    for _ in 0..20 {
        let values = Vec::from_iter((0..24).map(|_| 100.0 + 5.0 * noise.normal()));
        let outcome = run("forecast --horizon 6 --emit last", monthly(&values[..18]));
        assert_near(&outcome.numbers("forecast"), &[100.0; 6], 10.0);
        let intervals = outcome.numbers("lower").into_iter().zip(outcome.numbers("upper"));
        held.extend(
            intervals
                .zip(&values[18..])
                .map(|((lower, upper), value)| f64::from((lower..upper).contains(value))),
        );
    }
    assert!(mean(held) > 0.85);
}

#[test]
fn thirty_months_beat_the_seasonal_naive_forecast() {
    const SEASON: [f64; 12] = [-20.0, -15.0, 0.0, 5.0, 10.0, 20.0, 25.0, 10.0, -5.0, -20.0, -30.0, 20.0];
    let mut noise = Noise::new(3);
    let (mut own, mut naive) = (0.0, 0.0);
    for _ in 0..10 {
        let values = Vec::from_iter(
            (0..42).map(|month| 100.0 + month as f64 + SEASON[month % 12] + 3.0 * noise.normal()),
        );
        let forecasts = run("forecast --horizon 12 --emit last", monthly(&values[..30])).numbers("forecast");
        own += mean((30..42).map(|month| (forecasts[month - 30] - values[month]).abs()));
        naive += mean((30..42).map(|month| (values[month - 12] - values[month]).abs()));
    }
    assert!(own < 0.6 * naive, "{own} and {naive}");
}
