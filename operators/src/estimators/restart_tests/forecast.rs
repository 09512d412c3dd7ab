use super::{HOUR, Job, Row, assert_lists_every_flag, assert_stays_warm, options, unsuited};
use crate::{Estimator, Forecast, OnChange, Status, WindowSize};

const FORECAST: usize = 2;
const LOWER: usize = 3;
const UPPER: usize = 4;

const SETTINGS: [&str; 13] = [
    "",
    "--horizon 6 --level 0.5",
    "--floor 18 --ceiling 22 --residuals --explain",
    "--quantiles 0.1 --point mean --emit-every 2h --emit-at 01:00",
    "--order 2",
    "--lags 1,24 --horizon 3 --max-gap 0",
    "--kernel tricube --interval 1h",
    "--order 2 --bandwidth 1",
    "--order 3 --bandwidth cv --shrink 5",
    "--bandwidth scott",
    "--neighbors 30 --explain",
    "--order 2 --span 0.5",
    "--global",
];

fn warm(flags: &str) -> Job<Forecast> {
    Job::new(flags, 1, WindowSize::Count(300)).after(400)
}

fn width(row: &Row) -> f64 {
    row.number(UPPER) - row.number(LOWER)
}

#[test]
fn options_are_the_flags() {
    assert_lists_every_flag::<Forecast>();
}

#[test]
fn equal_settings_have_equal_options() {
    for (one, other) in [
        ("", "--level 0.90 --horizon 1 --kernel GAUSSIAN --max-gap 5"),
        ("--order 3", "--lags 3,1,2,2"),
        ("--lags 1,24", "--lags 24,1"),
        ("--interval 6h", "--interval 360m"),
        ("--shrink 20", "--bandwidth scott"),
        ("--bandwidth loo", "--bandwidth cv --shrink 2e1"),
        ("--bandwidth 1 --floor 0", "--floor=-0.0 --bandwidth 1.0"),
    ] {
        assert_eq!(options::<Forecast>(one, 1), options::<Forecast>(other, 1), "{one}");
    }
}

#[test]
fn a_global_fit_is_not_rebuilt_for_its_kernel() {
    let on_change = |flags| {
        let options = options::<Forecast>(flags, 1);
        options.iter().find(|(name, ..)| *name == "kernel").unwrap().2
    };
    assert_eq!([on_change("--global"), on_change("")], [OnChange::Keep, OnChange::Rebuild]);
}

#[test]
fn no_change_brings_a_new_warm_up() {
    assert_stays_warm::<Forecast>(&SETTINGS, 1, &["with", "known", "holidays"]);
}

#[test]
fn a_state_that_suits_can_be_run() {
    assert!(unsuited::<Forecast>(&SETTINGS, 1).contains(&("--order 2 --bandwidth 1", "")));
    let with_covariate = Job::<Forecast>::new("--with y", 2, WindowSize::All).after(50);
    assert!(with_covariate.estimator.suits(&with_covariate.state, &with_covariate.window));
    assert!(!warm("").estimator.suits(&with_covariate.state, &with_covariate.window));
}

#[test]
fn a_new_level_takes_its_intervals_from_the_calibration() {
    let unbroken = warm("--horizon 3 --level 0.5").run(400..401);
    let restarted = warm("--horizon 3").restart("--horizon 3 --level 0.5").run(400..401);
    assert_eq!(restarted, unbroken);

    let unbroken = warm("--global --horizon 3").run(400..401);
    let restarted = warm("--global --horizon 3").restart("--global --horizon 3 --level 0.5").run(400..401);
    assert_eq!(restarted.len(), 3);
    for (old, new) in unbroken.iter().zip(&restarted) {
        assert_eq!(old.cells[FORECAST], new.cells[FORECAST]);
        let ratio = width(new) / width(old) / (0.5f64.atanh() / 0.9f64.atanh());
        assert!((ratio - 1.0).abs() < 0.05, "{ratio}");
    }
}

/// The first step is the same, and so is every forecast. An outcome of a later step weighs more or less under another
/// horizon, which moves its interval a little.
#[track_caller]
fn assert_same_steps(restarted: &[Row], unbroken: &[Row]) {
    assert_eq!((restarted.len(), &restarted[0]), (unbroken.len(), &unbroken[0]));
    for (row, wanted) in restarted.iter().zip(unbroken) {
        assert_eq!(row.cells[..3], wanted.cells[..3]);
        assert!((width(row) / width(wanted) - 1.0).abs() < 0.02, "{row:?} {wanted:?}");
    }
}

#[test]
fn a_longer_horizon_keeps_the_old_steps_and_calibrates_the_new() {
    let unbroken = warm("--horizon 3").run(400..430);
    let restarted = warm("--horizon 3").restart("--horizon 24").run(400..430);
    assert_same_steps(&restarted[..3], &unbroken[..3]);
    assert!(restarted.iter().step_by(24).eq(unbroken.iter().step_by(3)));
    assert!(restarted.iter().all(|row| row.status == Status::OK));
    // A random walk's interval would be nearly three times as wide as the third step's.
    let ratio = width(&restarted[23]) / width(&restarted[2]);
    assert!((0.6..1.6).contains(&ratio), "{ratio}");
}

#[test]
fn a_shorter_horizon_keeps_its_steps() {
    let unbroken = warm("--horizon 24").run(400..401);
    // The blend pools the errors of steps 4 to 7, so a horizon within them would change their shares.
    assert_same_steps(&warm("--horizon 24").restart("--horizon 7").run(400..401), &unbroken[..7]);
}

#[test]
fn another_model_or_window_is_learned_from_the_window() {
    for (flags, size, first) in [
        ("--order 2 --bandwidth 1", WindowSize::Count(300), 100),
        ("", WindowSize::Count(1000), 100),
        ("", WindowSize::Count(60), 340),
        ("", WindowSize::Span(80 * HOUR), 320),
    ] {
        let mut fresh = Job::<Forecast>::new(flags, 1, size);
        fresh.run(first..400);
        assert_eq!(warm("").restart_with_window(flags, size).run(400..420), fresh.run(400..420));
    }
}
