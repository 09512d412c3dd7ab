//! Checkpoints that were written once, by `fixtures/checkpoints.py`, and must open for ever.

use std::fs;
use std::path::{Path, PathBuf};

use kernelflow::Registry;

use crate::support::Folder;

/// The lines of the sample that each job had read, and those that it goes on with.
const LINES: usize = 601;
const MORE: usize = 24;

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        fs::copy(from, to).unwrap();
        return;
    }
    fs::create_dir_all(to).unwrap();
    fs::read_dir(from).unwrap().flatten().for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
}

/// The folders of the jobs that `served`, or of the others.
fn stored(served: bool) -> Vec<PathBuf> {
    let all =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/checkpoints")).unwrap().flatten();
    let chosen = all.filter(|entry| entry.file_name().to_string_lossy().starts_with("served") == served);
    let folders = Vec::from_iter(chosen.map(|entry| entry.path()));
    assert!(!folders.is_empty());
    folders
}

#[test]
fn a_stored_log_and_query_open() {
    for stored in stored(true) {
        let folder = Folder::new();
        copy(&stored, &folder.path(""));
        let server = folder.serve(&folder.read("command"));
        let again =
            server.send("POST", "/v1/records", &[("idempotency-key", "first")], "time,key,x\n3,a,9\n");
        assert_eq!(again.json(200)["duplicate"], true);
        let id = server.get("/v1/queries").json(200)["queries"][0]["id"].as_str().unwrap().to_owned();
        assert!((server.rows(&id)[0]["quantile"].as_f64().unwrap() - 21.0).abs() < 1e-6);
    }
}

#[test]
fn a_stored_checkpoint_of_every_estimator_opens_and_goes_on() {
    let sample = include_str!("../examples/data/weather.csv").split_inclusive('\n');
    let mut operators = Vec::new();
    for stored in stored(false) {
        let folder = Folder::new().with("in.csv", String::from_iter(sample.clone().take(LINES + MORE)));
        copy(&stored, &folder.path(""));
        let command = folder.read("command");
        operators.extend(command.split(' ').next().map(str::to_owned));
        assert!(folder.run("state state").output().contains("keys        3, in"), "{command}");

        let output = command.split(' ').find(|word| word.starts_with("out.")).unwrap();
        let resumed = folder.run(&command);
        resumed
            .says(&format!("going on from line {}", LINES + 1))
            .says(&format!("{} rows read", LINES + MORE - 1));
        assert_eq!(resumed.code, Some(0), "{}", resumed.stderr);
        let rows = folder.rows(output);
        if output.ends_with("parquet") {
            // A density depends on its window alone, so no later method may differ from this.
            folder.run(&command.replace("--state state", "").replace("out.", "whole.")).output();
            assert_eq!(rounded(&rows), rounded(&folder.rows("whole.parquet")));
        } else {
            // So few new records would warm nothing up.
            assert!(rows.contains("JFK") && rows.contains("ok") && !rows.contains("warming_up"), "{rows}");
        }
    }
    for name in Registry::default().names() {
        assert!(operators.iter().any(|operator| operator == name), "{name} has no stored checkpoint");
    }
}

/// The last digits may depend on the CPU that wrote them.
fn rounded(rows: &str) -> Vec<String> {
    let round = |word: &str| word.parse::<f64>().map_or(word.to_owned(), |number| format!("{number:.6}"));
    rows.split([' ', ',']).map(round).collect()
}
