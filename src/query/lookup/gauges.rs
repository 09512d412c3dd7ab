//! The present numbers of the job's first keys, for Prometheus.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::engine::{KeyView, Shard, Stage};
use crate::{Capability, Cell};

/// One key in one stage.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeyGauges {
    pub(crate) operator: String,
    pub(crate) key: String,
    /// The newest record's values, each after its column.
    pub(crate) values: Vec<(String, f64)>,
    pub(crate) score: Option<f64>,
    pub(crate) is_in_alert: Option<bool>,
    /// The next step's forecast, lower bound and upper bound.
    pub(crate) forecast: [Option<f64>; 3],
}

/// One worker's share of one stage, or all of it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StageGauges {
    /// The number of keys, shown or not.
    pub(crate) keys: usize,
    pub(crate) shown: Vec<KeyGauges>,
}

/// The first `limit` keys by name, so that the same ones are shown at every scrape.
pub(super) fn stage_gauges(stage: &Stage, shard: &mut Shard, limit: usize) -> StageGauges {
    let mut gauges = StageGauges::default();
    let mut first = BTreeSet::new();
    for name in shard.key_names() {
        gauges.keys += 1;
        first.insert(name);
        if first.len() > limit {
            first.pop_last();
        }
    }
    for name in Vec::from_iter(first.into_iter().map(str::to_owned)) {
        gauges.shown.extend(shard.view(&name).map(|key| key_gauges(stage, key)));
    }
    gauges
}

fn key_gauges(stage: &Stage, mut key: KeyView<'_>) -> KeyGauges {
    let operator = key.operator;
    let mut values = Vec::new();
    for (column, name) in operator.schema().values.iter().enumerate() {
        let newest = key.window.column(column).last().filter(|value| !value.is_nan());
        values.extend(newest.map(|&value| (name.clone(), value)));
    }
    let rows = key.forecast(1);
    let number = |name| rows.iter().next()?.cells.get(operator.column(name)?).and_then(Cell::number);
    KeyGauges {
        operator: stage.name.clone(),
        key: key.name.to_owned(),
        values,
        score: key.anomaly_score(),
        is_in_alert: operator.has(Capability::Alerts).then(|| key.open_alert().is_some()),
        forecast: ["forecast", "lower", "upper"].map(number),
    }
}
