//! Answers that come from an estimator's state, against a replay of all the records so far.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::naive::number;
use crate::support::{Folder, Outcome, Server, fleet};

/// Posts a fleet in pieces. After each, `check` gets the answers and a replay with `more` options.
fn replay(job: &str, more: &str, queries: &[Value], mut check: impl FnMut(&[Vec<Value>], &Outcome)) {
    let (folder, job) =
        (Folder::new().with("at.csv", "x\n19\n22.5\n"), format!("{job} --duplicates last --window 200"));
    let server: Server = folder.serve(&format!("{job} --workers 2"));
    let mut standing =
        Vec::from_iter(queries.iter().map(|query| server.add(query)).map(|id| (server.follow(&id), id)));
    for steps in [0..150, 150..151, 151..290, 290..330, 330..420] {
        // A last record in good order leaves nothing that only the end of the input would release.
        let piece = |steps: std::ops::Range<usize>| {
            let last = (0..5).map(|key| {
                format!(
                    "{},sensor{key},{}\n",
                    1_767_571_200 + steps.end,
                    20 + 30 * ((key + steps.end / 10) % 2)
                )
            });
            fleet(0..5, steps.clone()) + &String::from_iter(last)
        };
        let (text, name) = (piece(steps.clone()), format!("in-{:03}.csv", steps.end));
        std::fs::write(folder.path(&name), &text).unwrap();
        server.post(&text);
        let names = [150, 151, 290, 330, 420]
            .into_iter()
            .filter(|end| *end <= steps.end)
            .map(|end| format!(" in-{end:03}.csv"));
        let answers = Vec::from_iter(standing.iter_mut().map(|(changes, id)| {
            changes.assert_sum_to(&server.answer(id));
            server.rows(id)
        }));
        check(&answers, &folder.run(&format!("{job} {more} {}", String::from_iter(names))));
    }
}

#[track_caller]
fn assert_same(rows: &[Value], replay: &Outcome, columns: &[&str]) {
    assert!(!rows.is_empty());
    let mut order = Vec::from_iter(replay.column("key").into_iter().zip(0..));
    order.sort();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["key"])),
        Vec::from_iter(order.iter().map(|pair| &pair.0))
    );
    for column in columns {
        let expected = replay.numbers(column);
        let expected = Vec::from_iter(order.iter().map(|pair| expected[pair.1]));
        assert_eq!(Vec::from_iter(rows.iter().map(|row| number(&row[column]))), expected, "{column}");
    }
}

#[test]
fn forecasts_are_those_of_a_replay() {
    let queries = [json!({"kind": "forecast"}), json!({"kind": "forecast", "key": "sensor0", "horizon": 9})];
    replay("forecast --horizon 3", "--emit last", &queries, |answers, replay| {
        assert_same(&answers[0], replay, &["step", "forecast", "lower", "upper"]);
        assert_eq!(answers[1].len(), 9);
        assert_eq!(answers[1][..3], answers[0][..3]);
        assert!(answers[1].iter().all(|row| row["forecast"].is_number()));
    });
}

#[test]
fn mixtures_and_points_are_those_of_a_replay() {
    replay("mixture", "--parameters", &[json!({"kind": "mixture"})], |answers, replay| {
        assert_same(&answers[0], replay, &["component", "weight", "mean_x", "variance_x"]);
    });
    replay("mixture", "--at at.csv", &[json!({"kind": "points", "at": [19, 22.5]})], |answers, replay| {
        assert_same(&answers[0], replay, &["component", "probability", "log_density"]);
    });
}

#[test]
fn alerts_and_anomalies_are_those_of_a_replay() {
    let queries = [json!({"kind": "alerts"}), json!({"kind": "anomalies", "limit": 2})];
    let mut counts = Vec::new();
    replay("monitor", "", &queries, |answers, replay| {
        let (states, episodes, scores) =
            (replay.column("state"), replay.numbers("episode"), replay.numbers("score"));
        let judged =
            replay.column("key").into_iter().zip(0..).filter(|(_, row): &(_, usize)| !scores[*row].is_nan());
        let latest = BTreeMap::from_iter(judged);
        let open = latest
            .iter()
            .filter(|(_, row)| states[**row] == "alert")
            .map(|(key, row)| (json!(key), episodes[*row]));
        let alerts = answers[0].iter().map(|row| (row["key"].clone(), number(&row["episode"])));
        assert_eq!(Vec::from_iter(alerts), Vec::from_iter(open));
        counts.push(answers[0].len());

        let mut ranked = Vec::from_iter(latest.iter().map(|(key, row)| (json!(key), scores[*row])));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        assert_eq!(
            Vec::from_iter(answers[1].iter().map(|row| (row["key"].clone(), number(&row["score"])))),
            ranked[..2]
        );
    });
    assert!(counts.iter().any(|count| (1..5).contains(count)), "{counts:?}");
}
