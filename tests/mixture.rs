//! Online EM finds the components, keeps their ids, and follows changes.

use kernelflow::{Operator, Record, Runner};

use crate::support::{Noise, assert_close, numbers, operator, records, rows, schema};

/// Three overlapping, correlated components as (weight, mean, slope of y on x).
type Regime = [(f64, [f64; 2], f64); 3];
const BEFORE: Regime = [(0.5, [0.0, 0.0], 0.9), (0.3, [2.0, 0.0], -0.9), (0.2, [0.0, 3.0], 0.0)];
const AFTER: Regime = [(0.2, [6.0, 1.0], -1.2), (0.4, [8.0, 3.0], 1.0), (0.4, [5.0, -2.0], 0.4)];

fn draw(regime: Regime, noise: &mut Noise) -> [f64; 2] {
    let mut pick = noise.uniform();
    let chosen = regime.into_iter().find(|component| {
        pick -= component.0;
        pick < 0.0
    });
    let (_, mean, slope) = chosen.unwrap_or(regime[2]);
    let x = noise.normal();
    [mean[0] + x, mean[1] + slope * x + 0.5 * noise.normal()]
}

fn true_log_density(regime: Regime, point: [f64; 2]) -> f64 {
    let density = |(weight, mean, slope): (f64, [f64; 2], f64)| {
        let x = point[0] - mean[0];
        let y = (point[1] - mean[1] - slope * x) / 0.5;
        weight * (-0.5 * (x * x + y * y)).exp() / (0.5 * std::f64::consts::TAU)
    };
    regime.into_iter().map(density).sum::<f64>().ln()
}

/// How far the fit's mean log density on unseen records falls short of the truth's.
fn shortfall(operator: &Operator, runner: &mut Runner, regime: Regime, noise: &mut Noise) -> f64 {
    let unseen = Vec::from_iter((0..2000).map(|_| draw(regime, noise)));
    let scores = numbers(operator, &runner.ask("a", unseen.as_flattened()).unwrap(), "log_density");
    unseen.iter().zip(scores).map(|(point, score)| true_log_density(regime, *point) - score).sum::<f64>()
        / 2000.0
}

#[test]
fn the_fit_is_near_the_truth_and_is_again_two_windows_after_a_change() {
    for flags in ["--components 3 --window 1000", "--window 1000", "--components 3 --forgetting 0.998"] {
        let operator = operator(&format!("mixture {flags}"), schema(2));
        for seed in 0..20 {
            let (mut noise, mut runner) = (Noise::new(seed), Runner::new(&operator));
            // Forgetting keeps records until they weigh a thousandth, which takes 3,450 of them.
            let after = if flags.contains("forgetting") { 3500 } else { 2000 };
            let regimes = (0..2000 + after).map(|index| if index < 2000 { BEFORE } else { AFTER });
            let data = records(regimes.map(|regime| draw(regime, &mut noise)));
            for (part, regime) in [(&data[..2000], BEFORE), (&data[2000..], AFTER)] {
                runner.push(part.to_vec());
                let shortfall = shortfall(&operator, &mut runner, regime, &mut noise);
                assert!(shortfall < 0.05, "{flags}, seed {seed}: {shortfall}");
            }
        }
    }
}

#[test]
fn one_component_is_the_weighted_mean_and_variance_of_the_window() {
    let (mut noise, mut schema) = (Noise::new(1), schema(1));
    schema.weighted = true;
    let mut data = records((0..500).map(|index| [f64::from(index) / 100.0 + noise.normal()]));
    data.iter_mut().for_each(|record| record.weight = 0.5 + noise.uniform());
    for forgetting in [1.0f64, 0.97] {
        let flags =
            format!("mixture --components 1 --window 100 --forgetting {forgetting} --parameters --emit each");
        let operator = operator(&flags, schema.clone());
        let fits = rows(&operator, &data);
        for end in 100..=500 {
            let ages = data[end - 100..end].iter().rev().zip(0..);
            let terms = Vec::from_iter(
                ages.map(|(record, age)| (record.weight * forgetting.powi(age), record.values[0])),
            );
            let total: f64 = terms.iter().map(|term| term.0).sum();
            let mean = terms.iter().map(|(weight, x)| weight * x).sum::<f64>() / total;
            let variance = terms.iter().map(|(weight, x)| weight * (x - mean).powi(2)).sum::<f64>() / total;
            let fit =
                ["mean_x0", "variance_x0"].map(|column| numbers(&operator, &fits[end - 1..end], column)[0]);
            assert_close(&fit, &[mean, variance], 1e-9);
        }
    }
}

fn pump(levels: impl Iterator<Item = f64>) -> Vec<Record> {
    let mut noise = Noise::new(7);
    records(levels.map(|level| [level + noise.normal()]))
}

#[test]
fn a_regime_that_returns_gets_its_old_id_and_leaves_no_phantom() {
    let alternating = |index: usize| if (index / 10).is_multiple_of(2) { 10.0 } else { 50.0 };
    let data = pump((0..600).map(alternating).chain([10.0; 20 * 200]).chain((0..600).map(alternating)));
    for components in ["2", "auto"] {
        let flags = format!("mixture --components {components} --window 200");
        let scores = operator(&flags, schema(1));
        let ids = numbers(&scores, &rows(&scores, &data), "component");
        let (low, high) = (ids[585], ids[595]);
        assert_ne!(low, high);
        for index in (400..600).chain(5000..5200) {
            assert_eq!(
                ids[index],
                if data[index].values[0] < 30.0 { low } else { high },
                "{flags} at {index}"
            );
        }
        let parameters = operator(&format!("{flags} --parameters"), schema(1));
        let quiet = numbers(&parameters, &rows(&parameters, &data[..4600]), "mean_x0");
        assert!(quiet.iter().all(|mean| (mean - 10.0).abs() < 3.0), "{flags}: {quiet:?}");
    }
}

#[test]
fn auto_finds_the_number_of_components() {
    let operator = operator("mixture --parameters", schema(1));
    for count in 1..=5 {
        let fit = rows(&operator, &pump((0..2000).map(|index| f64::from(index % count) * 8.0)));
        assert_close(
            &numbers(&operator, &fit, "weight"),
            &vec![1.0 / f64::from(count); count as usize],
            0.02,
        );
    }
}
