//! A key's state as earlier versions saved it.

use serde::Deserialize;

use super::channel::Channel;
use super::episode::Episodes;
use super::history::SavedAlert;
use super::joint::Joint;
use super::liveness::Liveness;
use super::reference::{Features, Reference};
use super::{Monitor, State};
use crate::window::SlidingColumns;

/// The records for which an upgraded key is judged as it was, while its long memory settles.
const UPGRADE_RECORDS: usize = 1024;

/// Version 1 had no memory beyond its reference, and knew less of its alerts.
#[derive(Deserialize)]
pub(super) struct StateV1 {
    channels: Vec<Channel<ReferenceV1>>,
    joint: Option<Joint>,
    liveness: Vec<Liveness>,
    episodes: Episodes,
    history: Vec<AlertV1>,
    score: Option<f64>,
    learned: usize,
    short_warm_up: bool,
    longest: usize,
}

/// It kept every feature of every reading in double precision.
#[derive(Deserialize)]
struct ReferenceV1 {
    times: SlidingColumns<i64>,
    features: SlidingColumns<f64>,
}

fn upgrade_channel(channel: Channel<ReferenceV1>) -> Channel {
    let ReferenceV1 { times, features } = &channel.reference;
    let mut reference = Reference::new();
    for (row, &time) in times.column(0).iter().enumerate() {
        let mut own = Features::MISSING;
        for (feature, cell) in own.0.iter_mut().zip(features.row(row)) {
            *feature = cell;
        }
        reference.insert(time, own);
    }
    channel.with_reference(reference)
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
            channels: channels.into_iter().map(upgrade_channel).collect(),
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
