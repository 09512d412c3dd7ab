//! What becomes of the queries in a state folder when the job restarts, perhaps with other operators.
//!
//! A query stays with the operator that it has been asking, whatever the default is now, and follows it to a new name.
//! [`check_stored`] only reads, and refuses a job that would leave a query without its operator or its columns.
//! [`StoredQueryChanges::apply`] then writes.

use std::path::{Path, PathBuf};

use super::descriptor::QueryDescriptor;
use super::manager::QueryManager;
use super::plan::QueryPlan;
use super::spec::{Candidate, Spec};
use crate::console::Console;
use crate::engine::Stage;
use crate::error::Error;
use crate::state::{QueryFiles, StoredQuery};

/// An operator of the job that wrote the checkpoint, and what becomes of it.
pub(crate) struct OperatorFate {
    pub(crate) name: String,
    /// The name of the operator's estimator.
    pub(crate) estimator: String,
    /// The operator's name in the new job, or `None` if the user has allowed it to be dropped.
    pub(crate) new_name: Option<String>,
    /// Whether the operator's columns, tags or options differ in the new job.
    pub(crate) is_changed: bool,
    /// Whether the operator's state is dropped, so that a query which does not fit its successor goes too.
    pub(crate) is_dropped: bool,
}

/// What must be written to a state folder for its queries to suit the new job.
#[must_use]
pub(crate) struct StoredQueryChanges {
    state_folder: PathBuf,
    /// The queries whose files do not yet have their operators' present names.
    rewritten: Vec<QueryDescriptor>,
    /// The name of each query to remove, and that of its dropped operator.
    removed: Vec<(String, String)>,
}

enum Decision {
    Keep,
    Rewrite(QueryDescriptor),
    Remove { operator: String },
    Refuse { cause: String },
}

/// Checks the queries in a state folder against all the `stages` of a job. It creates, changes and locks nothing.
///
/// `saved` has the checkpoint's operators in their order, and is empty if there is no checkpoint. The error has a
/// line for each query that cannot go on.
pub(crate) fn check_stored(
    state_folder: &Path,
    saved: &[OperatorFate],
    stages: &[Stage],
) -> Result<StoredQueryChanges, Error> {
    let files = QueryFiles::new(state_folder);
    let mut changes = StoredQueryChanges {
        state_folder: state_folder.to_owned(),
        rewritten: Vec::new(),
        removed: Vec::new(),
    };
    let mut refusals = Vec::new();
    for stored in files.load::<Spec>().map_err(Error::io(state_folder.display()))? {
        match decide(&stored, saved, stages) {
            Decision::Keep => {}
            Decision::Rewrite(descriptor) => changes.rewritten.push(descriptor),
            Decision::Remove { operator } => changes.removed.push((stored.name, operator)),
            Decision::Refuse { cause } => refusals.push(format!(
                "the stored query {} {} {cause}; undo that change, or remove the query by deleting {}",
                stored.name,
                stored.query.to_json(),
                files.path(&stored.name).display()
            )),
        }
    }
    if refusals.is_empty() { Ok(changes) } else { Err(Error::Refused(refusals.join("\n"))) }
}

fn decide(stored: &StoredQuery<Spec>, saved: &[OperatorFate], stages: &[Stage]) -> Decision {
    let Some(old_name) = operator_so_far(stored, saved, stages) else {
        // No operator has ever suited the query. It stays, and reports its own error.
        return Decision::Keep;
    };
    // The checkpoint does not know the operator if the query was added or rewritten after it.
    let saved_operator = saved.iter().find(|operator| operator.name == old_name);
    let name = match saved_operator {
        Some(OperatorFate { new_name: Some(new_name), .. }) => new_name.as_str(),
        Some(_) => return Decision::Remove { operator: old_name.to_owned() },
        None => old_name,
    };
    if !stages.iter().any(|stage| stage.name == name) {
        return Decision::Refuse { cause: format!("asks the operator {name}, which the job no longer has") };
    }

    let mut spec = stored.query.clone();
    spec.operator = Some(name.to_owned());
    // A query that an unchanged operator does not suit was added before the columns were known, and stops nothing.
    if saved_operator.is_some_and(|operator| operator.is_changed)
        && !spec.awaits_stage(stages)
        && let Err(fault) = QueryPlan::new(&spec, stages)
    {
        if saved_operator.is_some_and(|operator| operator.is_dropped) {
            return Decision::Remove { operator: old_name.to_owned() };
        }
        return Decision::Refuse { cause: format!("does not fit the changed operator {name} ({fault})") };
    }
    if stored.query.operator.as_deref().or(stored.operator.as_deref()) == Some(name) {
        return Decision::Keep;
    }
    // The service lists a query with the fields that its user gave.
    let listed = if stored.query.operator.is_some() { &spec } else { &stored.query };
    Decision::Rewrite(QueryDescriptor::new(&stored.name, listed, Some(name.to_owned())))
}

/// The name of the operator that a query has been asking.
fn operator_so_far<'a>(
    stored: &'a StoredQuery<Spec>,
    saved: &'a [OperatorFate],
    stages: &'a [Stage],
) -> Option<&'a str> {
    if let Some(name) = stored.query.operator.as_deref().or(stored.operator.as_deref()) {
        return Some(name);
    }
    // The file does not say, so the query has been asking the saved job's default.
    let mut candidates = Vec::new();
    for operator in saved {
        let successor = stages.iter().find(|stage| operator.new_name.as_ref() == Some(&stage.name));
        candidates.push(match successor {
            Some(stage) => Candidate::built(stage),
            None => Candidate::unbuilt(&operator.name, &operator.estimator),
        });
    }
    if let Ok(index) = stored.query.choose(&candidates) {
        return Some(&saved[index].name);
    }
    let index = stored.query.choose_stage(stages).ok()?;
    Some(&stages[index].name)
}

impl StoredQueryChanges {
    /// A line for the user about each query that goes.
    pub(crate) fn notes(&self) -> Vec<String> {
        let note = |(name, operator): &(String, String)| {
            format!("the stored query {name} is removed with its operator {operator}")
        };
        self.removed.iter().map(note).collect()
    }

    /// Rewrites and removes the queries' files, and tells the `manager` if the process has one.
    ///
    /// Process 0 calls this once nothing else can refuse the job, and before the dataflow starts.
    pub(crate) fn apply(self, manager: Option<&QueryManager>, console: &Console) -> Result<(), Error> {
        for note in self.notes() {
            console.note(note);
        }
        let files = QueryFiles::new(&self.state_folder);
        for query in self.rewritten {
            files
                .save(&query.name, &query.json, query.operator.as_deref())
                .map_err(Error::io(self.state_folder.display()))?;
            if let Some(manager) = manager {
                manager.replace_waiting(query);
            }
        }
        for (name, _) in &self.removed {
            files.remove(name).map_err(Error::io(self.state_folder.display()))?;
            if let Some(manager) = manager {
                manager.send_remove(name);
            }
        }
        Ok(())
    }
}
