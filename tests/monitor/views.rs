//! Each view catches a fault that the simpler ones cannot, and none minds noise.

use std::f64::consts::TAU;

use super::{assert_opens, noisy, opens};
use crate::support::{Noise, SECOND, records};

fn cycle(step: usize, period: f64) -> f64 {
    10.0 * (TAU * step as f64 / period).sin()
}

#[test]
fn noise_and_noisy_cycles_keep_to_the_budget() {
    for (amplitude, period) in [(0.0, 1.0), (1.0, 1440.0), (1.0, 24.0)] {
        let opens = opens("", &noisy(32_000, |step| amplitude * cycle(step, period)));
        assert!(opens.iter().filter(|(at, _)| *at >= 2000).count() <= 3, "{opens:?}");
    }
}

#[test]
fn spikes_inside_the_range_of_a_cycle_are_caught() {
    for period in [24.0, 288.0] {
        let spiked = |step: usize| step > 1000 && step.is_multiple_of(211);
        let spike = |step| if spiked(step) { -8.0 * cycle(step, period).signum() } else { 0.0 };
        let opens = opens("", &noisy(11_500, |step| cycle(step, period) + spike(step)));
        assert!(opens.iter().filter(|(at, _)| spiked(*at)).count() >= 45, "of 50: {opens:?}");
    }
}

#[test]
fn a_small_lasting_step_shows_in_the_level() {
    assert_opens("", &noisy(3000, |step| if step < 2500 { 0.0 } else { 2.0 }), &[(2500..2520, "level: x0")]);
}

#[test]
fn a_column_that_goes_quiet_shows_in_the_variability() {
    let mut data = noisy(3000, |_| 0.0);
    data[2500..].iter_mut().for_each(|record| record.values[0] *= 0.01);
    assert_opens("", &data, &[(2500..2520, "variability: x0")]);
}

#[test]
fn a_usual_value_at_an_unusual_point_of_the_cycle_is_caught() {
    // One peak does not come. The noise hides each step of the gap, and every cycle has that level.
    let peak = |step: usize| if step < 3600 { cycle(step, 400.0).max(0.0) } else { 0.0 };
    let opens = opens("", &noisy(3900, peak));
    assert!(
        matches!(opens.last(), Some((3600..3750, reason)) if reason.starts_with("cycle: x0")),
        "{opens:?}"
    );
}

#[test]
fn a_jump_across_an_outage_is_no_fault() {
    let wave = |step: usize| 3.0 * cycle(step + if step < 2000 { 0 } else { 31 }, 100.0);
    let mut data = noisy(2100, wave);
    assert!(opens("", &data).iter().any(|(at, _)| *at == 2000));
    data[2000..].iter_mut().for_each(|record| record.time += 31 * 60 * SECOND);
    assert!(opens("", &data).iter().all(|(at, _)| *at < 2000));
}

#[test]
fn a_broken_relation_between_normal_values_is_caught() {
    let mut noise = Noise::new(4);
    let mut line = records((0..2000).map(|_| {
        let (load, other) = (noise.normal(), noise.normal());
        [other, load, 3.0 * load + 0.2 * noise.normal()]
    }));
    line[1500].values[1..].copy_from_slice(&[0.5, -1.5]);
    let found = opens("", &line);
    assert!(
        matches!(&found[..], [(1500, reason)] if reason.starts_with("joint") && !reason.contains("x0")),
        "{found:?}"
    );

    let mut ring = records((0..2000).map(|_| {
        let (sin, cos) = (TAU * noise.uniform()).sin_cos();
        [sin + 0.02 * noise.normal(), cos + 0.02 * noise.normal()]
    }));
    ring[1500].values.fill(0.0);
    assert_opens("", &ring, &[(1500..1501, "joint")]);
}

#[test]
fn a_shift_that_no_reading_shows_is_drift() {
    let found = opens("", &noisy(6000, |step| step.saturating_sub(4000) as f64 / 1500.0));
    assert!(
        matches!(found.first(), Some((4300..5500, reason)) if reason.starts_with("drift: x0")),
        "{found:?}"
    );
}

#[test]
fn a_beat_of_another_form_shows_in_the_shape_each_time() {
    // Beats of uneven lengths have no period. Two of them run backward, with the usual values and slopes.
    let (mut noise, mut values, mut faults) = (Noise::new(6), Vec::new(), Vec::new());
    for beat in 0..120 {
        let length = 50 + (20.0 * noise.uniform()) as usize;
        let mut form = Vec::from_iter((0..length).map(|step| {
            let angle = TAU * (step as f64 / 48.0).min(1.0);
            10.0 * angle.sin() + 6.0 * (3.0 * angle).sin() * (1.0 - angle / TAU) + noise.normal()
        }));
        if beat == 80 || beat == 105 {
            form[..48].reverse();
            faults.push(values.len());
        }
        values.extend(form);
    }
    let found = opens("", &records(values.into_iter().map(|value| [value])));
    let late = Vec::from_iter(found.iter().filter(|(at, _)| *at > 2500));
    let is_at = |fault: usize, at: usize| (fault..fault + 80).contains(&at);
    for &fault in &faults {
        assert!(
            late.iter().any(|(at, reason)| is_at(fault, *at) && reason.starts_with("shape: x0")),
            "{found:?}"
        );
    }
    assert!(late.iter().all(|(at, _)| faults.iter().any(|&fault| is_at(fault, *at))), "{found:?}");
}
