//! A key's state as earlier versions saved it.

use serde::Deserialize;

use super::channel::Channel;
use super::episode::Episodes;
use super::history::SavedAlert;
use super::joint::Joint;
use super::liveness::Liveness;
use super::{Monitor, State};

/// The records for which an upgraded key is judged as it was, while its long memory settles.
const UPGRADE_RECORDS: usize = 1024;

/// Version 1 had no memory beyond its reference, and knew less of its alerts.
#[derive(Deserialize)]
pub(super) struct StateV1 {
    channels: Vec<Channel>,
    joint: Option<Joint>,
    liveness: Vec<Liveness>,
    episodes: Episodes,
    history: Vec<AlertV1>,
    score: Option<f64>,
    learned: usize,
    short_warm_up: bool,
    longest: usize,
}

#[derive(Deserialize)]
struct AlertV1 {
    episode: i64,
    opened: i64,
    closed: Option<i64>,
    reason: String,
}

impl StateV1 {
    pub(super) fn upgrade(self, monitor: &Monitor) -> State {
        let Self { channels, joint, liveness, episodes, history, score, learned, short_warm_up, longest } =
            self;
        let mut state = State {
            memories: channels.iter().map(|_| Default::default()).collect(),
            channels,
            joint,
            liveness,
            episodes,
            score,
            learned,
            short_warm_up,
            longest,
            upgrade_wait: UPGRADE_RECORDS,
            ..State::new(monitor)
        };
        for AlertV1 { episode, opened, closed, reason } in history {
            let latest_reason = reason.clone();
            state.history.alerts.push_back(SavedAlert {
                episode,
                opened,
                closed,
                reason,
                latest_reason,
                ..SavedAlert::default()
            });
        }
        state
    }
}
