//! Queries across keys: what differential has gathered about a group, and the rows that follow from it.

use std::sync::Arc;

use kernelflow_operators::views::{Lattice, Pool};
use serde::{Deserialize, Serialize};

use super::answers::write_distribution;
use super::json_row::JsonRowWriter;
use super::messages::{RebinRequest, ResultItem};
use super::plan::{Computation, QueryPlan};
use super::pooling::review_lattice;
use super::ranking::RankEntry;
use super::shared::{PlanCache, SharedQuery};
use super::totals::{Total, write_totals};
use crate::{Cell, Clock, Status};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum GroupSummary {
    /// All the group's records, binned on a lattice.
    Pool(Arc<(Lattice, Pool)>),
    /// A key that is near the top of one of the group's partitions.
    Ranked(RankEntry),
    Totals(Arc<[Total]>),
}

/// One group's answer to a `query`, from the group's `summaries` in order.
pub(crate) fn group_answer<'a>(
    query: &SharedQuery,
    plans: &mut PlanCache,
    group: &Arc<str>,
    summaries: impl Iterator<Item = &'a GroupSummary>,
) -> Vec<ResultItem> {
    let plan = plans.plan(query);
    let shown_group = if plan.group_tag.is_some() { Some(&**group) } else { None };
    let clock =
        if let Computation::Totals { clock, .. } = plan.computation { clock } else { Clock::Positions };
    let mut writer = JsonRowWriter::new(group, &[("group", shown_group)], clock, 0);
    let mut rebin = None;
    for (index, summary) in summaries.enumerate() {
        match summary {
            GroupSummary::Ranked(entry) => {
                let score_field = match plan.computation {
                    Computation::Anomalies { limit } if index < limit => "score",
                    Computation::Outliers { limit } if index < limit => "distance",
                    _ => break,
                };
                writer.cell("rank", &Cell::Integer(index as i64 + 1));
                writer.text("key", &entry.key);
                writer.number(score_field, Some(entry.score()));
                writer.end_row(&Status::OK);
            }
            GroupSummary::Totals(totals) => write_totals(totals, &mut writer),
            GroupSummary::Pool(binned) => {
                let (lattice, pool) = &**binned;
                let (is_fine_enough, better) = review_lattice(plan, lattice, pool);
                rebin = better.map(|lattice| RebinRequest {
                    group: Arc::clone(group),
                    lattice,
                    is_urgent: !is_fine_enough,
                });
                if is_fine_enough {
                    write_pool(plan, pool, &mut writer);
                }
            }
        }
    }
    let mut items = Vec::from_iter(writer.finish().into_iter().map(ResultItem::Row));
    if let Some(request) = rebin {
        items.push(ResultItem::Rebin(request));
    }
    items
}

fn write_pool(plan: &QueryPlan, pool: &Pool, writer: &mut JsonRowWriter) {
    match &plan.computation {
        Computation::Distribution(smoother, question) => {
            let fitted = smoother.fit_pool(pool);
            write_distribution(&smoother.curve(&fitted), plan.columns.len(), question, writer);
        }
        Computation::Mixture(mixture) => writer.estimator_rows(&mixture.columns(), &mixture.fit_pool(pool)),
        _ => {}
    }
}
