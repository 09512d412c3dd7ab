//! The alerts of all the job's keys, and a survey of the keys that an instruction is for.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;
use kernelflow_operators::steering::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::reply::{json_time, tags_of};
use crate::engine::{KeyView, Shard, Stage};
use crate::{Alert, Capability, Clock};

/// What tells an alert from all others. The derived order is that of a list: the newest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct AlertId {
    opened: Reverse<i64>,
    pub(crate) operator: String,
    pub(crate) key: String,
    pub(crate) episode: i64,
}

impl AlertId {
    pub(super) fn new(operator: &str, key: &str, alert: &Alert<'_>) -> Self {
        Self {
            opened: Reverse(alert.opened),
            operator: operator.to_owned(),
            key: key.to_owned(),
            episode: alert.episode,
        }
    }

    pub(crate) fn opened(&self) -> i64 {
        self.opened.0
    }
}

/// The id is safe in a path, whatever the key holds.
impl fmt::Display for AlertId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}_{}_{}_{}",
            self.episode,
            self.opened.0,
            hex::encode(&self.operator),
            hex::encode(&self.key)
        )
    }
}

impl FromStr for AlertId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [episode, opened, operator, key] = Vec::from_iter(text.split('_'))[..] else { return Err(()) };
        let number = |digits: &str| digits.parse().map_err(|_| ());
        let name = |digits| String::from_utf8(hex::decode(digits).map_err(|_| ())?).map_err(|_| ());
        Ok(Self {
            opened: Reverse(number(opened)?),
            operator: name(operator)?,
            key: name(key)?,
            episode: number(episode)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AlertState {
    Open,
    Closed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AlertSearch {
    /// The stages to look at, by their indices, each with the span that an alert must touch.
    pub(crate) stages: Vec<(usize, i64, i64)>,
    pub(crate) keys: Selector,
    pub(crate) state: Option<AlertState>,
    pub(crate) acknowledged: Option<bool>,
    pub(crate) is_false: Option<bool>,
    /// Only alerts that sort after this one are listed.
    pub(crate) after: Option<AlertId>,
    pub(crate) limit: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Alert")]
pub(crate) struct ListedAlert {
    pub(crate) id: String,
    operator: String,
    key: String,
    tags: IndexMap<String, String>,
    /// Its number among those of its key.
    episode: i64,
    state: AlertState,
    opened: Option<Box<RawValue>>,
    closed: Option<Box<RawValue>>,
    /// How long it lasted, or has lasted up to its key's newest record. Null if the records have no times.
    seconds: Option<f64>,
    /// Its highest score.
    peak: Option<f64>,
    /// Why it opened.
    reason: String,
    /// Why its latest record to reach the threshold did.
    latest_reason: String,
    /// Whether somebody has acknowledged it, or marked it false.
    acknowledged: bool,
    #[serde(rename = "false")]
    is_false: bool,
    note: Option<String>,
}

/// One worker's first alerts, or all the workers'.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FoundAlerts {
    /// The number that match the search, on all pages.
    pub(crate) matching: usize,
    pub(crate) alerts: Vec<(AlertId, ListedAlert)>,
}

impl FoundAlerts {
    pub(crate) fn keep_first(&mut self, limit: usize) {
        self.alerts.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.alerts.truncate(limit);
    }
}

pub(super) fn find_alerts(search: &AlertSearch, stages: &[Stage], shards: &mut [Shard]) -> FoundAlerts {
    let mut found = FoundAlerts::default();
    // No alert that opened before this time can be among the first.
    let mut oldest = i64::MIN;
    for &(stage, from, until) in &search.stages {
        let operator = &stages[stage].name;
        shards[stage].view_chosen(&search.keys, |key| {
            for alert in key.alerts() {
                let is_in_span = alert.opened < until && alert.closed.is_none_or(|closed| closed >= from);
                if !is_in_span || !search.admits(&alert, &key) {
                    continue;
                }
                found.matching += 1;
                if alert.opened < oldest
                    || search.after.as_ref().is_some_and(|after| alert.opened > after.opened.0)
                {
                    continue;
                }
                let id = AlertId::new(operator, key.name, &alert);
                if search.after.as_ref().is_none_or(|after| id > *after) {
                    let listed = ListedAlert::new(&id, &alert, &key);
                    found.alerts.push((id, listed));
                }
                // This bounds the memory by the limit, and not by the number of keys.
                if found.alerts.len() > 2 * search.limit {
                    found.keep_first(search.limit);
                    oldest = found.alerts.last().map_or(oldest, |(id, _)| id.opened.0);
                }
            }
        });
    }
    found.keep_first(search.limit);
    found
}

fn state_of(alert: &Alert<'_>) -> AlertState {
    if alert.closed.is_none() { AlertState::Open } else { AlertState::Closed }
}

impl AlertSearch {
    fn admits(&self, alert: &Alert<'_>, key: &KeyView<'_>) -> bool {
        let verdict = || key.alert_details(alert.episode).and_then(|details| details.verdict);
        self.state.is_none_or(|state| state == state_of(alert))
            && self.acknowledged.is_none_or(|wanted| wanted == verdict().is_some())
            && self.is_false.is_none_or(|wanted| wanted == verdict().is_some_and(|verdict| verdict.is_false))
    }
}

impl ListedAlert {
    fn new(id: &AlertId, alert: &Alert<'_>, key: &KeyView<'_>) -> Self {
        let details = key.alert_details(alert.episode);
        let verdict = details.and_then(|details| details.verdict);
        let end = alert.closed.or(key.newest()).unwrap_or(alert.opened);
        Self {
            id: id.to_string(),
            operator: id.operator.clone(),
            key: id.key.clone(),
            tags: tags_of(key),
            episode: alert.episode,
            state: state_of(alert),
            opened: json_time(key, alert.opened),
            closed: alert.closed.and_then(|closed| json_time(key, closed)),
            seconds: (key.operator.schema().clock != Clock::Positions)
                .then(|| end.saturating_sub(alert.opened).max(0) as f64 / 1e9),
            peak: details.and_then(|details| details.peak),
            reason: alert.reason.to_string(),
            latest_reason: details.map_or(&*alert.reason, |details| details.latest_reason).to_owned(),
            acknowledged: verdict.is_some(),
            is_false: verdict.is_some_and(|verdict| verdict.is_false),
            note: verdict.map(|verdict| verdict.note.clone()).filter(|note| !note.is_empty()),
        }
    }
}

/// The keys of one stage that a selector chooses.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub(crate) keys: usize,
    /// The earliest and the latest of the times of their newest records.
    pub(crate) newest: Option<(i64, i64)>,
    /// The time of the newest record of any key, chosen or not.
    pub(crate) latest: Option<i64>,
}

impl Survey {
    pub(super) fn of(selector: &Selector, shard: &mut Shard) -> Self {
        let mut survey = Self::default();
        shard.view_each(|key| {
            let is_chosen = selector.matches(key.name, key.operator.schema(), key.tags());
            let newest = key.newest().filter(|_| is_chosen).map(|time| (time, time));
            survey.add(Self { keys: usize::from(is_chosen), newest, latest: key.newest() });
        });
        survey
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.keys += other.keys;
        self.newest = self.newest.into_iter().chain(other.newest).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.latest = self.latest.max(other.latest);
    }
}

/// The indices of the stages that have this `capability`, or of the one among them with this `name`.
pub(crate) fn stages_with(stages: &[Stage], capability: Capability, name: Option<&str>) -> Vec<usize> {
    let is_wanted =
        |stage: &Stage| stage.operator.has(capability) && name.is_none_or(|name| name == stage.name);
    (0..stages.len()).filter(|&index| is_wanted(&stages[index])).collect()
}
