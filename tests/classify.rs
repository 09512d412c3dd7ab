//! The classifiers: agreement with others, abstention, and labels that come late or are new.

mod reference;
mod reports;

use std::fmt::Write;

use crate::support::{Folder, Noise, Outcome, assert_close, run};

const METHODS: [&str; 5] = ["kde", "naive-bayes", "knn", "mixture", "logistic"];

/// So many records of each class in turn, around its level, with the columns `x` and `mode`.
fn machine(each: usize, classes: &[(&str, f64)]) -> String {
    let (mut text, mut noise) = ("x,mode\n".to_owned(), Noise::new(3));
    for (label, level) in classes.iter().cycle().take(each * classes.len()) {
        _ = writeln!(text, "{:.3},{label}", level + 0.2 * noise.normal());
    }
    text
}

fn idle_and_run() -> String {
    machine(30, &[("idle", 1.0), ("run", 5.0)])
}

fn at(flags: &str, input: &str, points: &str) -> Outcome {
    let folder = Folder::new().with("in.csv", input).with("at.csv", points);
    folder.run(&format!("classify in.csv --label mode --at at.csv {flags}"))
}

#[test]
fn a_compact_kernel_abstains_where_it_reaches_no_record() {
    for method in METHODS {
        let flags = format!("--method {method} --kernel epanechnikov --bandwidth 1");
        let outcome = at(&flags, &idle_and_run(), "x\n40\n1.1\n4.9\n3\n");
        assert_eq!(outcome.column("predicted"), ["", "idle", "run", ""], "{method}");
        assert_eq!(outcome.column("status"), ["no_support", "ok", "ok", "no_support"], "{method}");
        assert_eq!(outcome.column("probability")[0], "");
    }
}

#[test]
fn far_from_all_records_a_gaussian_takes_the_nearer_class() {
    for method in ["kde", "naive-bayes", "knn", "logistic"] {
        let outcome = at(&format!("--method {method} --bandwidth 0.1"), &idle_and_run(), "x\n4e4\n-4e4\n");
        assert_eq!(outcome.column("predicted"), ["run", "idle"], "{method}");
    }
}

#[test]
fn a_doubtful_prediction_is_withheld_on_request() {
    let outcome = at("--bandwidth 1 --min-probability 0.9", "x,mode\n0,a\n2,b\n", "x\n0.5\n-1\n");
    assert_eq!(
        (outcome.column("predicted"), outcome.column("status")),
        (vec!["".into(), "a".into()], vec!["uncertain".into(), "ok".into()])
    );
    assert_close(
        &outcome.numbers("probability"),
        &[1.0, 4.0].map(|odds: f64| 1.0 / (1.0 + (-odds).exp())),
        1e-12,
    );
}

#[test]
fn ties_share_the_vote_and_go_to_the_class_seen_last() {
    let flags = "--method knn --neighbors 2 --classes a,b";
    // In binary, 0.3 - 0.2 is less than 0.2 - 0.1.
    let outcome = at(flags, "x,mode\n0.1,a\n0.3,b\n0.2,b\n0.1,a\n", "x\n0.2\n");
    assert_close(&outcome.numbers("probability_a"), &[1.0 / 3.0], 1e-12);
    for (input, last) in [("0.1,a\n0.3,b\n", "b"), ("0.3,b\n0.1,a\n", "a")] {
        assert_eq!(at(flags, &format!("x,mode\n{input}"), "x\n0.2\n").column("predicted"), [last]);
    }
}

#[test]
fn a_record_is_predicted_before_it_is_learned() {
    let mut noise = Noise::new(1);
    let rows = (0..600).map(|_| format!("{},{}\n", noise.normal(), noise.uniform() < 0.5));
    let input = format!("x,mode\n{}", String::from_iter(rows));
    for flags in ["--bandwidth 1e-6", "--method knn --neighbors 1"] {
        let outcome = run(&format!("classify --label mode {flags}"), &input);
        let pairs = outcome.column("mode").into_iter().zip(outcome.column("predicted"));
        let right = pairs.filter(|(label, predicted)| label == predicted).count();
        assert!((240..360).contains(&right), "{flags}: {right}");
    }
}

#[test]
fn a_new_class_is_known_from_its_first_record_and_forgotten_with_its_last() {
    let input = idle_and_run() + "9,jam\n9.1,\n" + &idle_and_run()["x,mode\n".len()..] + "9.1,\n";
    for method in ["kde", "naive-bayes", "knn --neighbors 1", "mixture", "logistic --bandwidth 1"] {
        let outcome =
            run(&format!("classify --label mode --window 60 --classes jam --method {method}"), &input);
        let (predicted, jam) = (outcome.column("predicted"), outcome.numbers("probability_jam"));
        assert!(predicted[60] != "jam" && predicted[61] == "jam", "{method}");
        assert!(jam[60] == 0.0 && jam[61] > 0.5 && jam[122] == 0.0, "{method}");
    }
}

#[test]
fn a_label_that_comes_later_counts_as_if_it_had_come_with_its_record() {
    let rows = Vec::from_iter(idle_and_run().lines().skip(1).map(str::to_owned));
    let (mut prompt, mut delayed) = ("time,x,mode\n".to_owned(), "time,x,mode\n".to_owned());
    for (time, row) in rows.iter().enumerate() {
        _ = writeln!(prompt, "{time},{row}");
        _ = writeln!(delayed, "{time},{},", row.split_once(',').unwrap().0);
    }
    // Every other label comes alone, and the rest with their values.
    for (time, row) in rows.iter().enumerate() {
        _ = writeln!(delayed, "{time},{}", if time % 2 == 0 { row } else { &row[row.find(',').unwrap()..] });
    }
    for method in METHODS {
        let flags = format!("--method {method} --probabilities");
        let [expected, actual] = [&prompt, &delayed].map(|input| at(&flags, input, "x\n2.9\n3.1\n"));
        assert_close(
            &actual.numbers("candidate_probability"),
            &expected.numbers("candidate_probability"),
            1e-9,
        );
        assert_eq!(actual.column("candidate"), ["idle", "run", "idle", "run"]);
    }
    assert_eq!(run("classify --label mode", &delayed).column("status")[..60], ["warming_up"; 60]);
}

#[test]
fn a_weight_counts_like_repeats_and_none_like_absence() {
    let weighted = "x,shift,mode,w\n0,day,a,2\n1,night,b,1\n2,day,a,1\n3,night,b,3\n1.4,late,c,0\n";
    let repeated = "x,shift,mode\n0,day,a\n0,day,a\n1,night,b\n2,day,a\n3,night,b\n3,night,b\n3,night,b\n";
    for method in
        ["kde --value x", "naive-bayes --value x,shift", "logistic --value x", "knn --value x --span 1"]
    {
        let (flags, points) =
            (format!("--method {method} --bandwidth 1.5 --probabilities"), "x,shift\n1.4,day\n");
        let ours = at(&format!("{flags} --weight w"), weighted, points).numbers("candidate_probability");
        assert_close(&ours, &at(&flags, repeated, points).numbers("candidate_probability"), 1e-9);
    }
}

#[test]
fn a_missing_or_unknown_level_is_no_evidence() {
    let input = "x,floor,mode\n0,1,a\n0,1,a\n0,,a\n0,2,b\n";
    let outcome = at("--method naive-bayes --discrete floor --classes a", input, "x,floor\n0,1\n0,\n0,7\n");
    // Floor 1 has the smoothed shares 3/4 and 1/3.
    let with_floor = 0.75 * 0.75 / (0.75 * 0.75 + 0.25 / 3.0);
    assert_close(&outcome.numbers("probability_a"), &[with_floor, 0.75, 0.75], 1e-12);
    assert_eq!(outcome.column("floor"), ["1", "", ""]);
}

#[test]
fn stuck_and_collinear_columns_change_no_prediction() {
    let widen = |line: &str| match line.split_once(',').unwrap() {
        ("x", _) => "x,fahrenheit,valve,mode\n".to_owned(),
        (x, mode) => format!("{x},{},0,{mode}\n", 1.8 * x.parse::<f64>().unwrap() + 32.0),
    };
    let input = String::from_iter(idle_and_run().lines().map(widen));
    for method in METHODS {
        let outcome = at(&format!("--method {method}"), &input, "x,fahrenheit,valve\n1,33.8,0\n5,41,1e9\n");
        assert_eq!(outcome.column("predicted"), ["idle", "run"], "{method}");
    }
}

#[test]
fn separated_classes_get_a_penalised_fit_and_a_status() {
    let third = idle_and_run() + &machine(30, &[("warm", 1.1)])["x,mode\n".len()..];
    for input in [idle_and_run(), third] {
        let [plain, penalised] = ["", "--shrink 1"]
            .map(|shrink| at(&format!("--method logistic --bandwidth 2 {shrink}"), &input, "x\n3.5\n"));
        assert_eq!([plain.column("status"), penalised.column("status")], [["separated"], ["ok"]]);
        assert_eq!(plain.numbers("probability"), penalised.numbers("probability"));
        assert!(plain.column("predicted") == ["run"] && plain.numbers("probability")[0] < 0.99);
    }
}

#[test]
fn classes_without_a_given_prior_divide_the_rest() {
    let outcome = at("--priors a=0.4 --probabilities", "x,mode\n0,a\n0,b\n0,b\n0,c\n", "x\n0\n");
    assert_close(&outcome.numbers("candidate_probability"), &[0.4, 0.4, 0.2], 1e-12);
}

#[test]
fn labels_stay_text_and_never_take_a_results_name() {
    let outcome = run("classify --label predicted --bandwidth 1", "x,predicted\n1,=A1\n1,-1\n");
    assert_eq!(
        (outcome.column("value_predicted"), outcome.column("predicted")),
        (vec!["'=A1".into(), "-1".into()], vec!["".into(), "'=A1".into()])
    );
}

#[test]
fn a_label_with_too_many_values_gets_a_status() {
    let input = format!("x,mode\n{}", String::from_iter((0..300).map(|row| format!("{},{row}\n", row % 7))));
    let statuses = run("classify --label mode", &input).column("status");
    assert_eq!(statuses[256..258], ["ok", "too_many_classes"]);
}

#[test]
fn bad_settings_are_refused() {
    for (flags, message) in [
        ("", "--label"),
        ("--label kind", "\"kind\" is not a column"),
        ("--label mode --value x,mode", "cannot also predict it"),
        ("--label mode --value x,shift", "\"shift\" needs naive-bayes"),
        ("--label mode --neighbors 3", "--neighbors needs knn or logistic"),
        ("--label mode --method knn --neighbors 9 --window 8", "from 1 to the window, 8"),
        ("--label mode --method knn --span 0", "above 0 and at most 1"),
        ("--label mode --method logistic --shrink -1", "invalid --shrink -1"),
        ("--label mode --priors a=0.7,b=0.7", "sum at most 1"),
        ("--label mode --priors a=NaN", "at least 0"),
        ("--label mode --classes a,a", "each class once"),
        ("--label mode --min-probability 2", "from 0 to 1"),
    ] {
        run(&format!("classify {flags}"), "x,shift,mode\n1,day,a\n").fails_with(message);
    }
}
