//! How a query is identified and described between threads and processes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::plan::QueryPlan;
use super::spec::Spec;
use crate::engine::Stage;

/// The hash of a query's name, or the random number of a lookup.
pub(crate) type QueryId = u64;

pub(super) fn query_id(name: &str) -> QueryId {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes())
}

/// A query as every worker and every result store knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct QueryDescriptor {
    pub(crate) name: Arc<str>,
    /// The query's [`Spec`] as JSON, without the fields that the user left out.
    pub(crate) json: Arc<str>,
    /// The operator that the query was found to ask. It takes the place of the default, which may have changed since.
    pub(super) operator: Option<String>,
    /// Whether the query names no key, and so has work to do for every key.
    pub(super) is_keyless: bool,
    /// Why the query does not fit the job's columns, which were not known when it was added.
    pub(crate) error: Option<Arc<str>>,
}

impl QueryDescriptor {
    pub(super) fn new(name: &str, spec: &Spec, operator: Option<String>) -> Self {
        Self {
            name: name.into(),
            json: spec.to_json().into(),
            operator,
            is_keyless: spec.key.is_none(),
            error: None,
        }
    }

    pub(super) fn id(&self) -> QueryId {
        query_id(&self.name)
    }

    /// Parses the query and binds it to the job's columns. The result is `None` while those are not known.
    pub(super) fn plan(&self, stages: &[Stage]) -> Result<Option<QueryPlan>, String> {
        let mut spec: Spec = serde_json::from_str(&self.json).map_err(|error| error.to_string())?;
        if spec.operator.is_none() {
            spec.operator.clone_from(&self.operator);
        }
        if spec.awaits_stage(stages) {
            return Ok(None);
        }
        QueryPlan::new(&spec, stages).map(Some).map_err(|fault| fault.to_string())
    }
}
