//! The fault campaign, which `docs/faults.md` describes. It drives the command, and does not use the library.
//!
//! A seed gives a [`plan`] of [`action`]s. A [`round`] carries them out on a real [`job`], and notes each record
//! that it sends in a [`ledger`]. The [`checker`] then compares the [`outputs`] with that.

#![cfg(unix)]

mod action;
mod broker;
mod checker;
mod endpoint;
mod followed;
mod job;
mod ledger;
mod outputs;
mod pipeline;
mod plan;
mod poster;
mod process;
#[path = "../support/programs.rs"]
mod programs;
mod round;
mod tears;

use std::collections::BTreeMap;
use std::env;
use std::io::{self, Write};
use std::time::Instant;

use checker::Tally;
use job::Binary;
use plan::Plan;
use round::Round;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Enough for a round in each of the three layouts.
const DEFAULT_FAULTS: u64 = 80;

#[test]
fn no_record_is_lost_or_repeated() {
    let Some(mosquitto) = programs::program("mosquitto") else { return };
    let Some(subscriber) = programs::program("mosquitto_sub") else { return };
    let programs = broker::Programs { mosquitto, subscriber };
    let binary = Binary::chosen().unwrap();
    let first_seed = number_from("KERNELFLOW_CAMPAIGN_SEED", 0);
    let wanted_faults = number_from("KERNELFLOW_CAMPAIGN_FAULTS", DEFAULT_FAULTS);

    let started = Instant::now();
    let mut totals = Totals::default();
    let mut failed_seeds = Vec::new();
    let mut seed = first_seed;
    while totals.fault_count() < wanted_faults {
        if !run_round(seed, &binary, &programs, &mut totals) {
            failed_seeds.push(seed);
        }
        seed += 1;
        assert!(totals.fault_count() > 0, "the first round failed before its first fault");
    }
    say(&format!("\nSeeds {first_seed} to {}, in {:.0?}\n{}", seed - 1, started.elapsed(), totals.report()));
    assert!(failed_seeds.is_empty(), "these seeds failed: {failed_seeds:?}");
}

/// Runs and checks the round of one seed, and tells whether it passed. A round that fails keeps its folder.
fn run_round(seed: u64, binary: &Binary, programs: &broker::Programs, totals: &mut Totals) -> bool {
    let plan = Plan::new(seed);
    let folder = tempfile::Builder::new().prefix(&format!("campaign-{seed}-")).tempdir().unwrap();
    let outcome = Round::prepare(&plan, folder.path(), binary, programs)
        .and_then(|round| round.run(&plan.actions, &mut totals.faults));
    match outcome {
        Ok(tally) => {
            totals.checked += tally;
            true
        }
        Err(failure) => {
            say(&format!(
                "\nSeed {seed} had this sequence:\n{plan}\nSeed {seed} failed: {failure}\n\
                 Its files and job.log are in {}. To replay it, set KERNELFLOW_CAMPAIGN_SEED={seed} \
                 KERNELFLOW_CAMPAIGN_FAULTS=1.",
                folder.keep().display()
            ));
            false
        }
    }
}

#[derive(Default)]
struct Totals {
    /// How many faults of each kind have been injected.
    faults: BTreeMap<&'static str, u64>,
    /// What was checked in the rounds that passed.
    checked: Tally,
}

impl Totals {
    fn fault_count(&self) -> u64 {
        self.faults.values().sum()
    }

    fn report(&self) -> String {
        let mut text = String::new();
        for (kind, count) in &self.faults {
            text += &format!("{count:>9}  {kind}\n");
        }
        let Tally { records, rows, reported_lost, repeated } = self.checked;
        text + &format!(
            "{:>9}  faults in all\n\
             {records:>9}  records checked, in the rounds that passed\n\
             {rows:>9}  rows of theirs in the sinks and windows\n\
             {reported_lost:>9}  records that a fault destroyed, and whose loss the job reported\n\
             {repeated:>9}  records that came again, from a source that may repeat them",
            self.fault_count()
        )
    }
}

fn number_from(variable: &str, default: u64) -> u64 {
    match env::var(variable) {
        Ok(text) => text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number")),
        Err(_) => default,
    }
}

/// The harness hides what a passing test prints with `eprintln!`, but not this.
fn say(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}
