//! Glitches and past faults leave the monitor as watchful as it was, and reasons say what is so.

use std::f64::consts::TAU;

use super::{assert_opens, noisy, opens};
use crate::support::{Noise, csv, records, run};

#[test]
fn spikes_score_after_a_glitch_as_they_do_without_it() {
    let spikes = [600, 2000, 3100, 3900];
    let scores = |glitch: Option<usize>| {
        let signal =
            |step| if Some(step) == glitch { 9999.0 } else { 50.0 * f64::from(spikes.contains(&step)) };
        let outcome = run("monitor", csv(&noisy(4000, signal)));
        assert!(
            spikes.iter().all(|&spike| outcome.column("reason")[spike].starts_with("value")),
            "{glitch:?}"
        );
        outcome.numbers("score")[spikes[0]]
    };
    let clean = scores(None);
    assert!((scores(Some(300)) / clean - 1.0).abs() < 0.1);
    // A glitch in the warm-up raises no alert.
    assert!((scores(Some(50)) / clean - 1.0).abs() < 0.1);
}

#[test]
fn junk_at_the_start_and_a_wild_reading_leave_the_expected_range_true() {
    let signal = |step| match step {
        0..10 => -1270.0,
        600 => 3.4e38,
        900 => 15.0,
        _ => 0.0,
    };
    let outcome = run("monitor --events-only --explain", csv(&noisy(901, signal)));
    for row in [0, 2] {
        let [low, high] = ["expected_low", "expected_high"].map(|name| outcome.numbers(name)[row]);
        assert!((-4.0..-2.0).contains(&low) && (2.0..4.0).contains(&high), "{}", outcome.output());
    }
}

#[test]
fn an_unplugged_probe_hides_no_later_ramp_and_no_ramp_hides_the_next() {
    let starts = Vec::from_iter((0..12).map(|ramp| 4700 + 300 * ramp + ramp * ramp % 7 * 13));
    let signal = |step: usize| {
        let ramp = starts.iter().find(|&&start| (start..start + 36).contains(&step));
        let unplugged = if (4400..4520).contains(&step) { -1470.0 } else { 0.0 };
        20.0 * (TAU * step as f64 / 144.0).sin() + ramp.map_or(0.0, |start| (step - start) as f64) + unplugged
    };
    let found = opens("", &noisy(8500, signal));
    for start in starts {
        assert!(found.iter().any(|(at, _)| (start..start + 37).contains(at)), "{start}: {found:?}");
    }
}

#[test]
fn a_fault_that_has_lasted_is_a_precedent() {
    let data = noisy(4000, |step| 12.0 * f64::from((1000..2000).contains(&step) || step >= 3000));
    let found = opens("", &data);
    let by_value =
        Vec::from_iter(found.iter().filter(|(_, reason)| reason.starts_with("value")).map(|(at, _)| *at));
    assert_eq!(by_value, [1000], "{found:?}");
}

#[test]
fn a_dry_reading_after_one_tip_of_a_rain_gauge_is_no_surprise() {
    for tip in [100, 120, 127] {
        assert_opens("", &records((0..400).map(|step| [if step == tip { 0.01 } else { 0.0 }])), &[]);
    }
}

#[test]
fn a_corrected_first_reading_leaves_the_usual_warm_up() {
    let mut data = noisy(200, |_| 0.0);
    data.insert(0, data[0].clone());
    let statuses = run("monitor --duplicates last", csv(&data)).column("status");
    assert!(statuses[..129].iter().all(|status| status == "warming_up") && statuses[129] == "ok");
}

#[test]
fn a_reason_names_its_quantity_a_true_range_and_the_last_time() {
    let signal = |step| match step {
        1000 | 1600 => 60.0,
        2500.. => 22.0,
        _ => 20.0,
    };
    let outcome = run("monitor --events-only --explain", csv(&noisy(2600, signal)));
    let reasons = outcome.column("reason");
    assert!(reasons[0].ends_with("unlike any of its last 984 readings"), "{reasons:?}");
    assert!(reasons[2].ends_with("last like this 10h earlier"), "{reasons:?}");
    assert!(
        reasons[4].starts_with("level: x0 averaged 2")
            && reasons[4].contains(" over 16 readings, expected 19")
    );

    let [values, observed, low, high] =
        ["x0", "observed", "expected_low", "expected_high"].map(|name| outcome.numbers(name));
    assert_eq!((&*outcome.column("column")[2], observed[2]), ("x0", values[2]));
    assert!((17.0..18.0).contains(&low[2]) && (22.0..23.0).contains(&high[2]), "{low:?} {high:?}");
}

#[test]
fn many_columns_of_noise_keep_to_one_budget() {
    let mut noise = Noise::new(8);
    let data = records((0..12_000).map(|_| [0; 12].map(|_| noise.normal())));
    let found = opens("", &data);
    assert!(found.len() <= 1, "{found:?}");
}
