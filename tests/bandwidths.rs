//! Bandwidths that are selected from the records: agreement with R and statsmodels, and the schedule.

use crate::support::{Folder, Noise, Outcome, assert_close, numbers, operator, records, rows, run, schema};

const RULES: [&str; 2] = ["likelihood", "sheather-jones"];
const DATA: &str = include_str!("fixtures/bandwidths/data.csv");

fn at_a_point(command: &str, input: &str) -> Outcome {
    let folder = Folder::new().with("in.csv", input).with("at.csv", "twin,skewed,normal,x\n1,150,5,0\n");
    folder.run(&format!("{command} in.csv --at at.csv --window all"))
}

/// The width that the `rule` selects on all these values.
fn width(rule: &str, values: impl IntoIterator<Item = f64>) -> f64 {
    let input = String::from_iter(values.into_iter().map(|value| format!("{value:?}\n")));
    at_a_point(&format!("density --explain --bandwidth {rule}"), &format!("x\n{input}"))
        .numbers("bandwidth_x")[0]
}

fn normals(count: usize) -> impl Iterator<Item = f64> {
    let mut noise = Noise::new(4);
    (0..count).map(move |_| noise.normal())
}

#[test]
fn widths_agree_with_statsmodels_and_r_to_1e_6() {
    let tables = [
        include_str!("fixtures/bandwidths/likelihood.txt"),
        include_str!("fixtures/bandwidths/sheather-jones.txt"),
    ];
    for (rule, table) in RULES.into_iter().zip(tables) {
        for (names, widths) in table.lines().map(|line| line.split_once(' ').unwrap()) {
            let outcome = at_a_point(&format!("density --explain --bandwidth {rule} --value {names}"), DATA);
            for (name, width) in names.split(',').zip(widths.split(' ')) {
                let ratio = outcome.numbers(&format!("bandwidth_{name}"))[0] / width.parse::<f64>().unwrap();
                assert!((ratio - 1.0).abs() < 1e-6, "{rule} of {name} among {names}: {ratio}");
            }
        }
    }
}

#[test]
fn records_get_a_width_that_is_refreshed_twice_a_window() {
    let values = Vec::from_iter(normals(1000));
    for rule in RULES {
        let density = operator(&format!("density --explain --window 200 --bandwidth {rule}"), schema(1));
        let widths =
            numbers(&density, &rows(&density, &records(values.iter().map(|&x| [x]))), "bandwidth_x0");
        let refreshed = Vec::from_iter((400..1000).filter(|&index| widths[index] != widths[index - 1]));
        assert_eq!(refreshed.len(), 6, "{rule}");
        for index in refreshed {
            let exact = width(rule, values[index - 200..index].iter().copied());
            assert_close(&[widths[index] / exact], &[1.0], 0.02);
        }
    }
}

#[test]
fn a_spread_that_never_settles_gets_a_few_selections_and_then_scotts_rule() {
    let values = records(normals(500).zip(0..).map(|(x, index)| [x * 1.3f64.powi(index)]));
    let [selected, scott] = ["likelihood", "scott"].map(|rule| {
        let density = operator(&format!("density --explain --window 200 --bandwidth {rule}"), schema(1));
        numbers(&density, &rows(&density, &values), "bandwidth_x0")
    });
    // Each half of a window has five selections, and each is soon out of date.
    let differing = (300..500).filter(|&index| selected[index] != scott[index]).count();
    assert!((10..50).contains(&differing), "{differing}");
}

#[test]
fn an_outlier_that_has_left_leaves_no_trace_in_a_selected_width() {
    for rule in RULES {
        let clean = String::from_iter(normals(41).map(|value| format!("{value}\n")));
        let outcome =
            run(&format!("density --explain --window 40 --bandwidth {rule}"), format!("x\n3.4e38\n{clean}"));
        assert!(outcome.column("status")[2..].iter().all(|status| status == "ok"));
        assert_close(&[outcome.numbers("bandwidth_x")[41] / width(rule, normals(40))], &[1.0], 0.1);
    }
}

#[test]
fn ties_and_flat_columns_keep_a_positive_width() {
    for rule in RULES {
        assert_close(
            &[width(rule, (0..600).map(|index| f64::from(index % 20 / 19 * 3 + index % 7)))],
            &[0.5],
            1e-9,
        );
        assert_eq!(width(rule, [21.5; 40]), width("scott", [21.5; 40]));
    }
}

#[test]
fn a_sample_of_a_long_periodic_window_sees_every_phase() {
    // Every other record lies far away, so a sample with an even stride would see one clump.
    let values = |count| {
        normals(count).zip([0.0, 50.0].into_iter().cycle()).map(|(x, level)| level + x * (1.0 - level / 55.0))
    };
    let ratio = width("sheather-jones", values(8192)) / width("sheather-jones", values(2048));
    assert_close(&[ratio], &[4f64.powf(-0.2)], 0.05);
}

#[test]
fn a_circle_has_no_seam_and_weights_no_unit() {
    for rule in RULES {
        let rows = String::from_iter(normals(200).map(|x| format!("{},7\n", 10.0 * x)));
        let command = format!("density --explain --bandwidth {rule} --circular 360 --value x --weight w");
        let circular = at_a_point(&command, &format!("x,w\n{rows}170,0\n")).numbers("bandwidth_x");
        assert_close(&circular, &[10.0 * width(rule, normals(200))], 1e-6);
    }
}

#[test]
fn each_class_selects_as_its_own_density_would() {
    for rule in RULES {
        let alone = |names: &str| {
            at_a_point(&format!("density --key half --bandwidth {rule} --value {names}"), DATA)
                .numbers("log_density")
        };
        let classes = |method: &str| {
            let flags = format!("--label half --value twin,skewed --bandwidth {rule} --method {method}");
            at_a_point(&format!("classify --probabilities {flags}"), DATA).numbers("log_density")
        };
        assert_close(&classes("kde"), &alone("twin,skewed"), 1e-9);
        let product = alone("twin").into_iter().zip(alone("skewed")).map(|(a, b)| a + b);
        assert_close(&classes("naive-bayes"), &Vec::from_iter(product), 1e-9);
    }
}

#[test]
fn a_forecast_refuses_a_densitys_rule() {
    run("forecast --bandwidth sj", "x\n1\n").fails_with("--bandwidth sheather-jones");
}
