//! A job that is restarted on its state folder with other settings, operators or sources.

mod export;
mod migrations;
mod options;
mod pipelines;
mod upgrade;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::support::{Folder, Noise, Outcome};

/// The steps at which `x` of the key `a` is far too high.
const FAULTS: [Range<usize>; 3] = [300..304, 396..406, 520..524];

/// Two keys' readings of `x` and `y` at these steps, a minute apart. A step's readings do not depend on the range.
fn readings(steps: Range<usize>) -> String {
    let mut text = "time,sensor,x,y\n".to_owned();
    for step in steps {
        let mut noise = Noise::new(step as u64);
        for sensor in ["a", "b"] {
            let is_faulty = sensor == "a" && FAULTS.iter().any(|fault| fault.contains(&step));
            let x = 20.0
                + (step as f64 / 4.0).sin()
                + 0.1 * noise.normal()
                + if is_faulty { step as f64 } else { 0.0 };
            let y = 5.0 + noise.normal();
            writeln!(text, "2026-01-05T{:02}:{:02}:00Z,{sensor},{x:.3},{y:.3}", step / 60, step % 60)
                .unwrap();
        }
    }
    text
}

/// A folder with `a.csv`, which ends in the middle of the second fault, and `b.csv`, which goes on from there.
fn two_files() -> Folder {
    Folder::new().with("a.csv", readings(0..400)).with("b.csv", readings(400..600))
}

/// The last lines of the results, without their header.
fn last_lines(text: &str, count: usize) -> Vec<&str> {
    let lines = Vec::from_iter(text.lines().skip(1));
    assert!(lines.len() >= count, "{text}");
    lines[lines.len() - count..].to_vec()
}

/// Every file under a folder, with its bytes.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    found
}

/// Runs a command that must leave every file as it is.
#[track_caller]
fn run_without_effect(folder: &Folder, command: &str) -> Outcome {
    let before = files(&folder.path(""));
    let outcome = folder.run(command);
    assert!(files(&folder.path("")) == before, "{command} changed a file: {}", outcome.stderr);
    outcome
}
