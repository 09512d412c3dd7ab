//! The first restart on a folder of format 1.

use std::fs;
use std::time::Duration;

use super::run_without_effect;
use crate::support::{Noise, Stored, wait_until};

#[test]
fn no_stored_job_finds_a_change_in_its_own_settings() {
    for name in Stored::names("jobs").into_iter().filter(|name| name.starts_with("0.1.0")) {
        let mut job = Stored::copy(&name);
        for command in &mut job.commands {
            *command = command.replace(" -q", "");
        }
        for outcome in job.resume() {
            outcome.says("upgraded from format 1 to format 2");
            assert!(!outcome.stderr.contains("(was "), "{name}: {}", outcome.stderr);
        }
        assert!(job.folder.run("state state").output().contains("format      2"), "{name}");
    }
}

/// Format 1 has only the options that were typed. If this fails, `job/restart/upgrade.rs` must supply the old default.
#[test]
fn the_defaults_of_format_1_are_still_known() {
    let mut resolved = String::new();
    for estimator in ["forecast", "density", "mixture", "monitor", "smooth", "rbf", "classify", "backtest"] {
        let described = Stored::copy(&format!("0.1.0/jobs/{estimator}")).folder.run("state state");
        let options = described.output().lines().find_map(|line| line.strip_prefix("resolved")).unwrap();
        resolved += &format!("{estimator} {}\n", options.trim());
    }
    assert_eq!(resolved, include_str!("../fixtures/releases/0.1.0/resolved.txt"));
}

#[test]
fn kills_during_the_upgrade_lose_nothing() {
    let mut noise = Noise::new(7);
    let mut interrupted = 0;
    for name in ["pipeline", "monitor", "undo", "held-lateness"] {
        for round in 0..4 {
            let job = Stored::copy(&format!("0.1.0/jobs/{name}"));
            let mut process = job.folder.start(&job.commands[0]);
            if round % 2 == 0 {
                wait_until(|| process.has_exited() || !job.folder.state_entries("partial").is_empty());
            } else {
                std::thread::sleep(Duration::from_secs_f64(0.05 * noise.uniform()));
            }
            process.kill();
            interrupted += usize::from(job.folder.run("state state").output().contains("format      1"));
            job.resume();
            assert!(job.assert_outputs() > 0);
        }
    }
    assert!(interrupted > 0, "every kill came after the upgrade");
}

#[test]
fn damage_to_the_first_checkpoint_of_format_2_falls_back_to_format_1() {
    let job = Stored::copy("0.1.0/jobs/monitor");
    // With its input open and empty, the job takes only the checkpoint that upgrades.
    let running = job.folder.start("monitor --state state -");
    job.folder.await_checkpoint("format      2");
    running.kill();
    let newest = job.folder.state_entries("checkpoint").pop().unwrap();
    let oldest = job.folder.state_entries("checkpoint").remove(0);
    assert!(job.folder.read(&format!("{oldest}/manifest.json")).starts_with("{\"format\":1"));
    fs::write(job.folder.path(&format!("{newest}/keys-0-0")), "").unwrap();
    job.resume()[0].says("falling back");
    assert!(job.assert_outputs() > 0);
}

#[test]
fn settings_can_change_in_the_restart_that_upgrades() {
    let job = Stored::copy("0.1.0/jobs/monitor");
    run_without_effect(&job.folder, "monitor --state state further.csv --resample 1h")
        .fails_with("no --resample");
    let changed = job.folder.run("monitor --state state further.csv --window 2000");
    changed.says("--window 2000 (was 4096)");
    // The alert that the release had opened goes on under its number.
    assert_eq!(["state", "event", "episode"].map(|name| changed.column(name).remove(0)), ["alert", "", "3"]);
}
