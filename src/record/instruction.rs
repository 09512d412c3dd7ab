//! What a person tells one of a job's monitors to do. It travels with a source's records, and is logged as they are.
//!
//! Logs and checkpoints hold these types as JSON, so their names must not change.

use kernelflow_operators::steering::{Selector, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Instruction {
    /// The name of the stage that it is for.
    pub(crate) operator: String,
    pub(crate) action: Action,
}

/// Times are on the stage's clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Action {
    Judge { key: String, episode: i64, verdict: Verdict },
    Silence(Silence),
    EndSilence(u64),
    StartAfresh(Selector),
    Forget { keys: Selector, from: i64, until: i64 },
}

/// A span in which the records of some keys are neither judged nor learned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Silence {
    pub(crate) id: u64,
    pub(crate) keys: Selector,
    pub(crate) from: i64,
    /// The first time after the span.
    pub(crate) until: i64,
    pub(crate) note: String,
}
