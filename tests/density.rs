//! The density's behaviour on awkward windows, its curves, and its tolerance.

use kernelflow::{Runner, Status};

use crate::support::{
    Folder, Noise, Shape, assert_close, csv, numbers, operator, records, rows, run, schema,
};

#[test]
fn an_outlier_that_has_left_leaves_no_trace() {
    for flags in ["density --window 4", "density --window 4 --bandwidth silverman", "mixture --window 4"] {
        let last = |input: &str| *run(flags, input).numbers("log_density").last().unwrap();
        let clean = "20.1\n20.3\n20.2\n20.4\n20.25\n";
        assert!((last(&format!("3.4e38\n{clean}")) - last(clean)).abs() < 1e-9, "{flags}");
    }
}

#[test]
fn nearly_and_wholly_flat_windows_have_a_positive_bandwidth() {
    let at_its_level =
        |window: &str| *run("density", format!("{window}21.5\n")).numbers("log_density").last().unwrap();
    let peak = |bandwidth: f64| -(bandwidth * std::f64::consts::TAU.sqrt()).ln();
    // A flat column has a thousandth of its level as its deviation.
    assert!((at_its_level(&"21.5\n".repeat(40)) - peak(0.0215 * 40f64.powf(-0.2))).abs() < 1e-9);
    let deviation = ((0.75 - 0.25 / 43.0) / 42.0f64).sqrt();
    let expected = peak(deviation * 43f64.powf(-0.2)) + (40.0 / 43.0f64).ln();
    assert!((at_its_level(&("21.5\n".repeat(40) + "22.0\n22.0\n21.0\n")) - expected).abs() < 1e-6);
}

#[test]
fn far_points_have_finite_log_densities() {
    let folder = Folder::new().with("in.csv", "x\n20\n20.5\n21\n").with("at.csv", "x\n60\n90\n");
    for tolerance in ["0", "1e-3"] {
        let outcome =
            folder.run(&format!("density in.csv --bandwidth 0.5 --at at.csv --tolerance {tolerance}"));
        assert_close(&outcome.numbers("log_density"), &[-3043.3244, -9523.3244], 1e-4);
    }
    let compact = folder.run("density in.csv --bandwidth 0.5 --at at.csv --kernel tricube");
    assert_eq!(compact.column("status"), ["no_support"; 2]);
}

#[test]
fn collinear_and_stuck_columns_get_finite_scores() {
    let mut noise = Noise::new(2);
    let data =
        records((0..200).map(|_| 20.0 + noise.normal()).map(|celsius| [celsius, 1.8 * celsius + 32.0, 0.0]));
    for flags in ["density", "mixture", "mixture --components 2"] {
        let operator = operator(flags, schema(3));
        let scores = numbers(&operator, &rows(&operator, &data), "log_density");
        assert!(scores[20..].iter().all(|score| score.is_finite()), "{flags}");
    }
}

#[test]
fn a_grid_holds_all_the_mass() {
    let input = csv(&Shape::Cycle.records(60, 2, 4));
    for kernel in ["gaussian", "epanechnikov", "tricube"] {
        let outcome = run(&format!("density --value x0,x1 --grid 10:30:201 --kernel {kernel}"), &input);
        let cells = outcome.numbers("log_density").into_iter().filter(|log| !log.is_nan());
        assert!((cells.map(|log| 0.01 * log.exp()).sum::<f64>() - 1.0).abs() < 1e-3, "{kernel}");
    }
    let own = run("density --value x0 --grid 5 --bandwidth 1", "x0\n3\n5\n");
    assert_eq!(own.numbers("x0"), [0.0, 2.0, 4.0, 6.0, 8.0]);
}

#[test]
fn points_are_answered_for_each_key_in_the_files_order() {
    let folder = Folder::new().with("in.csv", "key,x,y\nb,1,5\na,2,6\n").with("at.csv", "y,x\n5,1\n6,2\n");
    let outcome = folder.run("density in.csv --value x,y --bandwidth 1 --at at.csv");
    let peak = -std::f64::consts::TAU.ln();
    assert_eq!(outcome.column("key"), ["b", "b", "a", "a"]);
    assert_close(&outcome.numbers("log_density"), &[peak, peak - 1.0, peak - 1.0, peak], 1e-12);
}

#[test]
fn the_uniform_kernel_counts_a_neighbourhood_with_its_edge() {
    let folder =
        Folder::new().with("in.csv", "x\n0.1\n0.2\n0.3\n0.4\n0.9\n").with("at.csv", "x\n0.3\n0.95\n0.6\n");
    let outcome = folder.run("density in.csv --kernel uniform --bandwidth 0.1 --at at.csv");
    assert_close(&outcome.numbers("log_density"), &[3f64.ln(), 0.0, f64::NAN], 1e-12);
}

#[test]
fn a_weight_counts_like_repeats() {
    let last = |flags: &str, input| *run(flags, input).numbers("log_density").last().unwrap();
    let weighted = last("density --value x --weight w --bandwidth 1", "x,w\n1,3\n9,0\n2,1\n1.5,1\n");
    assert!((weighted - last("density --bandwidth 1", "x\n1\n1\n1\n2\n1.5\n")).abs() < 1e-12);
}

#[test]
fn the_tolerance_holds_through_drift_spikes_and_restores() {
    for (dimensions, bandwidth, tolerance) in [(1, "silverman", 1e-3), (1, "0.2", 1e-7), (2, "scott", 1e-2)] {
        for shape in [Shape::Cycle, Shape::Spiky, Shape::Quantised, Shape::Offset] {
            let mut data = shape.records(5000, dimensions, 5);
            for (index, record) in data.iter_mut().enumerate().skip(2500) {
                record.values[0] += (index - 2500) as f64 / 50.0;
            }
            let flags = format!("density --window 1200 --bandwidth {bandwidth}");
            let exact = operator(&flags, schema(dimensions));
            let quick = operator(&format!("{flags} --tolerance {tolerance}"), schema(dimensions));
            let (expected, actual) = (rows(&exact, &data), rows(&quick, &data));
            let scores = |rows| numbers(&exact, rows, "log_density");
            assert_close(&scores(&actual), &scores(&expected), tolerance);
            assert!(actual != expected, "the lattice was never used on {shape:?}");

            let mut runner = Runner::new(&quick);
            runner.push(data[..3000].to_vec());
            let resumed = Runner::restore(&quick, &runner.save()).unwrap().push(data[3000..].to_vec()).0;
            assert!(resumed == actual[3000..] && resumed.iter().all(|row| row.status == Status::OK));
        }
    }
}
