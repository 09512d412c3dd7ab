//! What a query costs on the keys that there are, by which a new one is admitted or refused.

use foldhash::HashSet;
use indicatif::HumanBytes;
use serde::{Deserialize, Serialize};

use super::plan::{Computation, DistributionQuestion, QueryPlan};
use crate::engine::Shard;
use crate::limits;
use crate::memory::MemoryBudget;

/// The memory that a typical row takes on its worker, in the result store, and in a reply.
pub(super) const ROW_BYTES: u64 = 400;
/// The memory that a pool's cell takes for each column, with the copies that differential holds until it compacts them.
const CELL_BYTES: u64 = 1000;
/// What sorting or binning a record costs, in evaluations of a kernel.
const PREPARATION_WORK: u64 = 20;
/// What one quantile costs after that.
const QUANTILE_WORK: u64 = 2000;
/// What fitting a mixture costs for each record.
const MIXTURE_WORK: u64 = 200;
/// The rows of a typical mixture.
const MIXTURE_ROWS: usize = 8;

/// The cost of answering from scratch.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    rows: u64,
    /// The work, in evaluations of a kernel.
    work: u64,
}

/// One worker's costs, or their sums over all.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Estimate {
    pub(super) new: Cost,
    /// The cost of the queries that stand already and name no key.
    pub(super) standing: Cost,
}

/// How much a shard holds.
#[derive(Clone, Copy)]
pub(super) struct Population {
    keys: u64,
    records: u64,
}

impl Population {
    pub(super) fn of(shard: &mut Shard) -> Self {
        let mut population = Self { keys: 0, records: 0 };
        shard.view_each(|key| {
            population.keys += 1;
            population.records += key.window.len() as u64;
        });
        population
    }
}

impl Cost {
    /// The cost of a query that names no key, on a `shard` with this `population`.
    pub(super) fn of(plan: &QueryPlan, shard: &mut Shard, Population { keys, records }: Population) -> Self {
        let rows_each = rows_each(plan);
        if plan.is_pooled {
            return Self { rows: rows_each * count_groups(plan, shard), work: records * PREPARATION_WORK };
        }
        let work = match &plan.computation {
            Computation::Distribution(_, DistributionQuestion::Quantiles(_)) => {
                records * PREPARATION_WORK + keys * rows_each * QUANTILE_WORK
            }
            Computation::Distribution(..)
            | Computation::Forecast { .. }
            | Computation::Totals { .. }
            | Computation::Points(_) => records * rows_each,
            Computation::Mixture(_) if !plan.uses_operator_state => records * MIXTURE_WORK,
            Computation::Outliers { .. } => records * PREPARATION_WORK,
            Computation::Mixture(_) | Computation::Anomalies { .. } | Computation::Alerts => keys,
        };
        Self { rows: keys * rows_each, work }
    }

    /// The cost of a query about one key. Its work is small beside the limit.
    pub(super) fn of_one_key(plan: &QueryPlan) -> Self {
        Self { rows: rows_each(plan), work: 0 }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.work += other.work;
    }
}

/// The rows that a query keeps for each key or pool.
fn rows_each(plan: &QueryPlan) -> u64 {
    let rows = match &plan.computation {
        Computation::Distribution(smoother, question) => match question {
            DistributionQuestion::Points(points) => points.len() / plan.columns.len(),
            DistributionQuestion::Grid(grid) => smoother.check(grid).map_or(0, |(_, size)| size),
            DistributionQuestion::Probability { .. } => 1,
            DistributionQuestion::Quantiles(levels) => levels.len(),
        },
        Computation::Forecast { horizon } | Computation::Totals { horizon, .. } => *horizon,
        Computation::Mixture(_) => MIXTURE_ROWS,
        Computation::Points(_) => plan.point_count,
        Computation::Anomalies { .. } | Computation::Outliers { .. } => 1,
        Computation::Alerts => 0,
    };
    rows as u64
}

/// The memory that a pooled query takes with so many `groups`, which have so many `cells` in all.
pub(super) fn pool_bytes(plan: &QueryPlan, groups: usize, cells: usize) -> u64 {
    groups as u64 * rows_each(plan) * ROW_BYTES + (cells * plan.columns.len()) as u64 * CELL_BYTES
}

fn count_groups(plan: &QueryPlan, shard: &mut Shard) -> u64 {
    if plan.group_tag.is_none() {
        return 1;
    }
    let mut groups = HashSet::<String>::default();
    shard.view_each(|key| {
        let group = &*plan.group_or_all(key.name, key.tags());
        if !groups.contains(group) {
            groups.insert(group.to_owned());
        }
    });
    groups.len() as u64
}

impl Estimate {
    /// Says why the new query is refused, if it is.
    pub(super) fn check(&self, budget: &MemoryBudget) -> Result<(), String> {
        let Self { new, standing } = self;
        let advice = "name a key, ask for fewer rows, or remove a query";
        if new.rows + standing.rows > limits::QUERY_ROWS {
            return Err(format!(
                "the query would have {} rows beside the others' {}, and the limit is {} in all; {advice}",
                new.rows,
                standing.rows,
                limits::QUERY_ROWS
            ));
        }
        if new.work + standing.work > limits::QUERY_WORK {
            return Err(format!(
                "the query would cost {:.1e} kernel evaluations beside the others' {:.1e}, and the limit is {:.0e} in all; {advice}",
                new.work as f64,
                standing.work as f64,
                limits::QUERY_WORK as f64
            ));
        }
        let bytes = new.rows * ROW_BYTES;
        if !budget.has_room_for_query(bytes) {
            return Err(format!(
                "the job has no memory for the query's {} rows, which take about {}; {advice}, or see --memory",
                new.rows,
                HumanBytes(bytes)
            ));
        }
        Ok(())
    }
}
