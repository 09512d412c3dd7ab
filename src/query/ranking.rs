//! The `anomalies` and `outliers` queries: each key's entry in a ranking, and the top entries of many.

use std::sync::Arc;

use kernelflow_operators::views;
use serde::{Deserialize, Serialize};

use super::descriptor::QueryId;
use super::plan::{Computation, QueryPlan};
use crate::Capability;
use crate::engine::KeyView;
use crate::record::slot_of_key;

/// Anomalies are first ranked within this many partitions, so that a change revisits only a share of the keys.
const PARTITIONS: usize = 32;

/// The keys that are ranked together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TopKPartition {
    pub(crate) query: QueryId,
    pub(crate) group: Arc<str>,
    /// The partition's index within its group. An outlier is compared with its whole group, in partition 0.
    index: usize,
    /// The number of entries to keep.
    limit: usize,
}

/// A key's entry in a ranking. The highest score sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RankEntry {
    /// The complement of the score's bits. Scores are not negative.
    sort_key: u64,
    pub(super) key: Arc<str>,
    /// The bits of the window's quantiles, for an outlier that has not yet been compared with its group.
    sketch: Vec<u64>,
}

impl RankEntry {
    pub(super) fn score(&self) -> f64 {
        f64::from_bits(!self.sort_key)
    }
}

fn sort_key(score: f64) -> u64 {
    // Adding zero turns -0 into 0.
    !(score.clamp(0.0, f64::MAX) + 0.0).to_bits()
}

/// How anomalous a key's newest record is: the estimator's own score, or else the record's surprise.
pub(super) fn anomaly_score(key: &KeyView<'_>, buffer: &mut Vec<f64>) -> Option<f64> {
    if key.operator.has(Capability::AnomalyScore) {
        key.anomaly_score()
    } else {
        views::surprise(key.window, buffer)
    }
}

/// A key's entry in a query's ranking, or `None` if the key cannot be ranked yet.
pub(super) fn rank_entry(
    query: QueryId,
    plan: &QueryPlan,
    key: &KeyView<'_>,
    buffer: &mut Vec<f64>,
) -> Option<(TopKPartition, RankEntry)> {
    let group = &*plan.group_or_all(key.name, key.tags());
    match plan.computation {
        Computation::Anomalies { limit } => {
            let sort_key = sort_key(anomaly_score(key, buffer)?);
            let index = slot_of_key(key.name) % PARTITIONS;
            let partition = TopKPartition { query, group: group.into(), index, limit };
            Some((partition, RankEntry { sort_key, key: key.name.into(), sketch: Vec::new() }))
        }
        Computation::Outliers { limit } => {
            let sketch =
                views::sketch(key.window, &plan.columns, buffer)?.into_iter().map(f64::to_bits).collect();
            let partition = TopKPartition { query, group: group.into(), index: 0, limit };
            Some((partition, RankEntry { sort_key: 0, key: key.name.into(), sketch }))
        }
        _ => None,
    }
}

/// The top of a partition's `entries`, which are in order.
pub(crate) fn top_entries(partition: &TopKPartition, entries: &[(&RankEntry, isize)]) -> Vec<RankEntry> {
    let sketch_len = entries.first().map_or(0, |(entry, _)| entry.sketch.len());
    if sketch_len == 0 {
        return entries.iter().take(partition.limit).map(|&(entry, _)| entry.clone()).collect();
    }
    let quantiles =
        Vec::from_iter(entries.iter().flat_map(|(entry, _)| &entry.sketch).copied().map(f64::from_bits));
    let sketches = Vec::from_iter(quantiles.chunks(sketch_len));
    let mut ranked = Vec::with_capacity(entries.len());
    for (distance, (entry, _)) in views::distances(&sketches).into_iter().zip(entries) {
        ranked.push((sort_key(distance), &entry.key));
    }
    ranked.sort_unstable();
    ranked.truncate(partition.limit);
    ranked
        .into_iter()
        .map(|(sort_key, key)| RankEntry { sort_key, key: Arc::clone(key), sketch: Vec::new() })
        .collect()
}
