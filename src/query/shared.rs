//! A parsed query as a value that differential can exchange and sort.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use serde::{Deserialize, Serialize};

use super::descriptor::QueryDescriptor;
use super::plan::QueryPlan;
use crate::engine::StageTable;

/// A query with its plan. Clones share both, and values compare by their descriptors alone.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SharedQuery(Arc<Parsed>);

#[derive(Serialize, Deserialize)]
struct Parsed {
    descriptor: QueryDescriptor,
    /// A plan does not cross to another process. There, a [`PlanCache`] supplies it.
    #[serde(skip)]
    plan: OnceLock<Arc<QueryPlan>>,
}

impl SharedQuery {
    pub(super) fn new(descriptor: QueryDescriptor, plan: Arc<QueryPlan>) -> Self {
        Self(Arc::new(Parsed { descriptor, plan: OnceLock::from(plan) }))
    }
}

impl Ord for SharedQuery {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.0.descriptor.cmp(&other.0.descriptor)
    }
}

impl PartialOrd for SharedQuery {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SharedQuery {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for SharedQuery {}

impl fmt::Debug for SharedQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.descriptor.fmt(f)
    }
}

/// One worker's plans for the queries that have come from other processes.
pub(crate) struct PlanCache {
    stages: StageTable,
    /// A plan lives for as long as differential holds a copy of its query.
    plans: BTreeMap<QueryDescriptor, Weak<QueryPlan>>,
}

impl PlanCache {
    pub(crate) fn new(stages: StageTable) -> Self {
        Self { stages, plans: BTreeMap::new() }
    }

    pub(super) fn plan<'a>(&mut self, query: &'a SharedQuery) -> &'a QueryPlan {
        query.0.plan.get_or_init(|| self.find_or_parse(&query.0.descriptor))
    }

    fn find_or_parse(&mut self, descriptor: &QueryDescriptor) -> Arc<QueryPlan> {
        if let Some(plan) = self.plans.get(descriptor).and_then(Weak::upgrade) {
            return plan;
        }
        self.plans.retain(|_, plan| plan.strong_count() > 0);
        let plan = Arc::new(
            descriptor
                .plan(&self.stages.get())
                .ok()
                .flatten()
                .expect("only a query that fits the job is shared"),
        );
        self.plans.insert(descriptor.clone(), Arc::downgrade(&plan));
        plan
    }
}
