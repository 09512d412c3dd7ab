//! Quantiles, the mean and the floor at zero.

use std::f64::consts::PI;

use super::{days, hours, mean, table};
use crate::support::{Noise, run};

#[test]
fn quantiles_are_ordered_skewed_and_calibrated() {
    let mut noise = Noise::new(1);
    let input = table((0..3000).map(|step| (step, 50.0 - 10.0 * noise.uniform().ln())));
    let outcome = run("forecast --quantiles 0.9,0.1,0.50 --level 0.8", &input);
    assert!(
        outcome
            .output()
            .starts_with("key,time,y,step,target_time,forecast,lower,upper,q0.1,q0.5,q0.9,status\n")
    );
    let [values, low, middle, high] = ["y", "q0.1", "q0.5", "q0.9"].map(|name| outcome.numbers(name));
    let later = || 500..2999;
    assert!((3..3000).all(|at| low[at] <= middle[at] && middle[at] <= high[at]));
    assert_eq!(middle[3..], outcome.numbers("forecast")[3..]);
    assert!(
        mean(later().map(|at| high[at] - middle[at])) > 1.8 * mean(later().map(|at| middle[at] - low[at]))
    );
    for (level, quantiles) in [(0.1, &low), (0.9, &high)] {
        let share = mean(later().map(|at| f64::from(values[at + 1] < quantiles[at])));
        assert!((share - level).abs() < 0.02, "{share} lie below q{level}");
    }
    let means = run("forecast --point mean", &input).numbers("forecast");
    assert!((mean(later().map(|at| means[at] - values[at + 1]))).abs() < 0.4);
    run("forecast --quantiles 0.5,1", &input).fails_with("above 0 and below 1");
}

#[test]
fn the_sun_is_zero_and_narrow_at_night_and_covered_at_every_hour() {
    let (mut noise, mut cloud) = (Noise::new(2), 1.0);
    let times = hours("2024-04-01T00:00[UTC]", 150 * 24);
    let input = table(times.iter().map(|time| {
        if time.hour() == 0 {
            cloud = 0.3 + 0.7 * noise.uniform();
        }
        let height =
            if (7..18).contains(&time.hour()) { (PI * f64::from(time.hour() - 6) / 12.0).sin() } else { 0.0 };
        (time.timestamp(), 5000.0 * height * cloud * (1.0 + 0.05 * noise.normal()))
    }));
    let last = run("forecast --horizon 24 --emit last", &input);
    assert!(last.numbers("lower").iter().all(|&lower| lower >= 0.0));
    assert_eq!(last.numbers("forecast")[..6], [0.0; 6]);
    assert!(last.numbers("upper")[..6].iter().all(|&upper| upper < 10.0));

    let scores = run("backtest --horizon 24 --quantiles 0.1,0.9 --skip 700 --format csv", &input);
    let (hours, coverage) = (scores.numbers("hour"), scores.numbers("coverage"));
    let daytime = Vec::from_iter(
        (0..hours.len()).filter(|&at| (7.0..18.0).contains(&hours[at]) && !coverage[at].is_nan()),
    );
    assert_eq!(daytime.len(), 11);
    for at in daytime {
        assert!((0.84..0.96).contains(&coverage[at]), "{} at {}", coverage[at], hours[at]);
    }
}

#[test]
fn intermittent_demand_has_a_median_of_zero_and_means_that_add_up() {
    let mut noise = Noise::new(3);
    let demand = |day| (day, if noise.uniform() < 0.2 { (1.0 + 9.0 * noise.uniform()).floor() } else { 0.0 });
    let input = table(days("2020-01-01", 1500).into_iter().map(demand));
    let (medians, means) = (run("forecast", &input), run("forecast --point mean", &input));
    let total = |numbers: Vec<f64>| numbers[365..].iter().sum::<f64>();
    let actual = total(means.numbers("y"));
    assert!(total(medians.numbers("forecast")) < 0.02 * actual);
    assert!((total(means.numbers("forecast")) / actual - 1.0).abs() < 0.08);
}

#[test]
fn rare_sales_keep_their_mean_and_their_high_quantile() {
    let mut noise = Noise::new(5);
    let input =
        table(days("2020-01-01", 3000).into_iter().map(|day| (day, 5.0 * f64::from(noise.uniform() < 0.04))));
    let outcome = run("forecast --point mean --quantiles 0.99", &input);
    let [sales, means, high] =
        ["y", "forecast", "q0.99"].map(|name| mean(outcome.numbers(name)[500..].to_vec()));
    assert!((means / sales - 1.0).abs() < 0.1 && (3.5..7.0).contains(&high), "{sales} {means} {high}");
}

#[test]
fn only_a_series_that_has_been_negative_is_forecast_to_be() {
    let falling =
        |first: f64| table((0..40).map(|step| (step, if step == 0 { first } else { f64::from(41 - step) })));
    let last = |flags: &str, first| {
        run(&format!("forecast --horizon 9 --emit last --window 30 {flags}"), falling(first))
            .numbers("forecast")[8]
    };
    assert_eq!(last("", 41.0), 0.0);
    assert!(last("", -1.0) < -3.0 && last("--floor -100", 41.0) < -3.0);
}

#[test]
fn a_backtests_pinball_loss_is_that_of_its_rows() {
    let mut noise = Noise::new(4);
    let input = table((0..200).map(|step| (step, noise.normal())));
    let job = "backtest --quantiles 0.2,0.7 --skip 10";
    let rows = run(&format!("{job} --rows"), &input);
    let loss = |level: f64| {
        let errors =
            rows.numbers("y").into_iter().zip(rows.numbers(&format!("q{level}"))).map(|(y, q)| y - q);
        mean(errors.map(|error| if error > 0.0 { level * error } else { (level - 1.0) * error }))
    };
    let reported = run(&format!("{job} --format csv"), &input).numbers("pinball")[0];
    assert!((reported - (loss(0.2) + loss(0.7)) / 2.0).abs() < 1e-12);
}
