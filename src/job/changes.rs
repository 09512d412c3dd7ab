//! Compares a job with its checkpoint, and decides what becomes of the saved state. Nothing is written here.
//!
//! An operator whose counterpart is in the checkpoint resumes, or rebuilds its model if an option asks for that.
//! One that is new starts from a sibling's records. Saved state that no operator can take up refuses the job,
//! unless `--drop-operator` names it.

use super::JobPlan;
use super::matching::Matching;
use super::upgrade::upgrade;
use super::wiring::BuiltStage;
use crate::engine::{Description, KeyFormat, OptionChange, Restoration, Reuse, Shard};
use crate::error::Error;
use crate::input::{ColumnRevision, SavedColumns};
use crate::query::OperatorFate;
use crate::state::{Checkpoint, FORMAT, Folder, Inheritance, Manifest, SavedSource};
use crate::{Capability, OnChange, Operator, WindowSize};

/// What a job takes from its checkpoint.
pub(super) struct RestartPlan {
    /// For each of the job's sources, what was saved of it, with the columns that it is to read now.
    pub(super) sources: Vec<Option<SavedSource>>,
    /// For each of the job's sources, its number in the state folder.
    pub(super) source_numbers: Vec<usize>,
    /// The job's stages, where the checkpoint settles their columns.
    pub(super) stages: Vec<Option<BuiltStage>>,
    /// For each stage, the index of its counterpart in the manifest.
    pub(super) counterparts: Vec<Option<usize>>,
    /// For each stage, the saved keys that it starts with.
    pub(super) inheritances: Vec<Option<Inheritance>>,
    /// What becomes of each saved operator, for the sake of the stored queries that ask it.
    pub(super) fates: Vec<OperatorFate>,
    /// A line for the user about each change, and what is done about it.
    pub(super) notes: Vec<String>,
}

impl RestartPlan {
    /// For a job without a checkpoint.
    pub(super) fn none(plan: &JobPlan) -> Self {
        Self {
            sources: vec![None; plan.sources.len()],
            source_numbers: (0..plan.sources.len()).collect(),
            stages: plan.stages.iter().map(|_| None).collect(),
            counterparts: vec![None; plan.stages.len()],
            inheritances: plan.stages.iter().map(|_| None).collect(),
            fates: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Fails with all that cannot work. Through `agree`, the processes of a cluster settle on one revision of a
    /// source's columns.
    pub(super) fn find(
        plan: &JobPlan,
        folder: &Folder,
        checkpoint: &mut Checkpoint,
        agree: &dyn Fn(ColumnRevision) -> Result<ColumnRevision, Error>,
    ) -> Result<Self, Error> {
        let formats = upgrade(checkpoint, &plan.estimators);
        let saved = &checkpoint.manifest;
        let mut comparison = CheckpointComparison {
            plan,
            checkpoint,
            saved,
            formats,
            matching: Matching::new(plan, saved),
            notes: Vec::new(),
            refusals: Vec::new(),
        };
        let mut changes = Self { counterparts: comparison.matching.operators.clone(), ..Self::none(plan) };
        if checkpoint.format != FORMAT {
            let format = checkpoint.format;
            comparison.notes.push(format!("the state is upgraded from format {format} to format {FORMAT}, which earlier versions cannot read"));
        }

        let mut next_number = saved.next_source;
        for source in 0..plan.sources.len() {
            changes.sources[source] = comparison.revise_source(source, agree)?;
            changes.source_numbers[source] =
                changes.sources[source].as_ref().map_or(next_number, |saved| saved.number);
            next_number = next_number.max(changes.source_numbers[source] + 1);
        }
        if comparison.refusals.is_empty() {
            for stage in 0..plan.stages.len() {
                changes.stages[stage] = changes.build(plan, stage)?;
                let operator = changes.stages[stage].as_ref().map(|built| &built.stage.operator);
                changes.inheritances[stage] = comparison.inherit(stage, operator);
            }
            comparison.drop_removed();
        }
        if !comparison.refusals.is_empty() {
            return Err(folder.refusal(comparison.refusals.join("\n  also, ")));
        }
        Ok(Self { fates: changes.fates(plan, saved), notes: comparison.notes, ..changes })
    }

    fn fates(&self, plan: &JobPlan, saved: &Manifest) -> Vec<OperatorFate> {
        let mut fates = Vec::new();
        for (index, operator) in saved.operators.iter().enumerate() {
            let stage = self.counterparts.iter().position(|&counterpart| counterpart == Some(index));
            // An operator that now has another estimator, for which its state was dropped, is another operator.
            let stage = stage
                .filter(|&stage| plan.stages[stage].identity.estimator.0 == operator.description.estimator);
            let built = stage.and_then(|stage| self.stages[stage].as_ref());
            fates.push(OperatorFate {
                name: operator.name.clone(),
                estimator: operator.description.estimator.clone(),
                new_name: stage.map(|stage| plan.stages[stage].identity.name.clone()),
                is_changed: built
                    .is_none_or(|built| Description::of(&built.stage.operator) != operator.description),
            });
        }
        fates
    }

    /// Builds a stage, if the checkpoint settles the columns of its source.
    fn build(&self, plan: &JobPlan, stage: usize) -> Result<Option<BuiltStage>, Error> {
        let stage = &plan.stages[stage];
        let columns = match &self.sources[stage.source] {
            Some(source) if !source.columns.provisional => &source.columns,
            _ => return Ok(None),
        };
        let mut options = plan.sources[stage.source].options.clone();
        options.adopt(columns);
        plan.build_stage(stage, columns.schema(), &self.stages, &options).map(Some)
    }
}

/// A job and its checkpoint side by side, and what has been found so far.
struct CheckpointComparison<'a> {
    plan: &'a JobPlan,
    checkpoint: &'a Checkpoint,
    saved: &'a Manifest,
    /// For each saved operator, how its keys are read, if they can be.
    formats: Vec<Option<KeyFormat>>,
    matching: Matching,
    notes: Vec<String>,
    refusals: Vec<String>,
}

impl CheckpointComparison<'_> {
    /// What was saved of one of the job's sources, with the columns that it is to read now.
    fn revise_source(
        &mut self,
        source: usize,
        agree: &dyn Fn(ColumnRevision) -> Result<ColumnRevision, Error>,
    ) -> Result<Option<SavedSource>, Error> {
        let Some(index) = self.matching.sources[source] else { return Ok(None) };
        let (plan, saved) = (&self.plan.sources[source], &self.saved.sources[index]);
        if saved.columns.provisional {
            return Ok(Some(saved.clone()));
        }
        let is_one_of_several = self.plan.sources.len() > 1;
        let subject =
            if is_one_of_several { format!("the source {}", plan.name) } else { "the source".to_owned() };

        let mut conflicts = Vec::new();
        for change in saved.options.changes(&plan.options.resolved()) {
            if change.on_change == OnChange::Refuse {
                conflicts.push(change.typed());
            } else if change.name == "sort" && !self.saved.finished {
                self.refusals.push(format!(
                    "{subject} was stopped with {}, which can change only once its input has ended",
                    change.typed()[0]
                ));
            } else {
                self.notes
                    .push(format!("{subject} now has {change}, which applies to the records from now on"));
            }
        }
        let mut columns = saved.columns.clone();
        if conflicts.is_empty() {
            let known =
                SavedColumns { request: &saved.request, columns: &saved.columns, inputs: &saved.inputs };
            ColumnRevision { columns, conflicts, .. } = agree(known.revise(&plan.inputs, &plan.options)?)?;
        }
        for [then, now] in conflicts {
            let subject = if is_one_of_several { &subject } else { "it" };
            self.refusals.push(format!(
                "{subject} was saved with {then}, and this run has {now}, under which the saved records would mean \
                 something else; use the same, or another folder"
            ));
        }
        let [then, now] = [&saved.columns, &columns].map(|columns| columns.describe(plan.options.wide));
        if then != now {
            self.notes.push(format!("{subject} now reads {now} (was {then})"));
        }
        Ok(Some(SavedSource { columns, ..saved.clone() }))
    }

    /// The saved keys that a stage starts with. There is no `operator` yet if the stage's source has had no record.
    fn inherit(&mut self, stage: usize, operator: Option<&Operator>) -> Option<Inheritance> {
        let name = &self.plan.stages[stage].identity.name;
        let mut beginning = format!("{name} is new");
        if let Some(own) = self.matching.operators[stage] {
            let resumed = match operator {
                _ if !self.matching.has_same_input(self.plan, stage, self.saved, own) => {
                    Err("was saved with the records of another source or operator than it reads now"
                        .to_owned())
                }
                Some(operator) => self.resume(name, own, operator),
                None => return None,
            };
            let obstacle = match resumed {
                Ok(inheritance) => return Some(inheritance),
                Err(obstacle) => obstacle,
            };
            let saved_name = &self.saved.operators[own].name;
            if !self.may_drop(name) && !self.may_drop(saved_name) {
                let subject = if self.plan.stages.len() > 1 { name } else { "it" };
                self.refusals.push(format!(
                    "{subject} {obstacle}; use the same, or another folder, or discard the operator's state with \
                     --drop-operator {saved_name}"
                ));
                return None;
            }
            beginning = format!("{saved_name} {obstacle}, so its state is dropped");
        }

        let sibling = operator.and_then(|operator| self.warm_start(stage, operator));
        self.notes.push(match &sibling {
            Some(sibling) => format!(
                "{beginning}; it starts from the windows that {} saved",
                self.saved.operators[sibling.operator].name
            ),
            None => format!("{beginning}; it starts empty, as no saved window has the records that it needs"),
        });
        sibling
    }

    /// Takes up an operator's `own` saved state, or says what stands in the way, as a predicate.
    fn resume(&mut self, name: &str, own: usize, operator: &Operator) -> Result<Inheritance, String> {
        let (saved, wanted) = (&self.saved.operators[own].description, Description::of(operator));
        let differs = |then: &str, now: &str| Err(format!("was saved with {then}, and this run has {now}"));
        let version = |of: &Description| format!("version {} of {}", of.version, of.estimator);
        if saved.estimator != wanted.estimator {
            return differs(&saved.estimator, &wanted.estimator);
        }
        if saved.version > wanted.version {
            return differs(&version(saved), &version(&wanted));
        }
        let Some(format) = self.formats[own].clone() else {
            return Err(format!(
                "was saved with{}, which this version cannot run",
                self.saved.operators[own].flags
            ));
        };
        if !saved.has_columns_of(&wanted) {
            return differs(&format!("the columns {}", saved.column_list()), &wanted.column_list());
        }
        let changes = saved.options.changes(&operator.options);
        if let Some(change) = changes.iter().find(|change| change.on_change == OnChange::Refuse) {
            let [then, now] = change.typed();
            return differs(&then, &now);
        }

        let (rebuilding, free): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| change.on_change == OnChange::Rebuild);
        let reuse = if rebuilding.is_empty() {
            Reuse::Resume
        } else {
            Reuse::Rebuild(rebuilding.iter().map(|change| change.name.clone()).collect())
        };
        let inheritance =
            Inheritance { operator: own, restoration: Restoration { format, saved: saved.clone(), reuse } };
        if saved.version < wanted.version {
            if let Err(error) = self.rehearse(&inheritance, operator) {
                return differs(
                    &version(saved),
                    &format!("{}, which cannot read it ({error})", version(&wanted)),
                );
            }
            self.notes.push(format!(
                "{name} migrates its state from version {} to {}",
                saved.version, wanted.version
            ));
        }
        if !free.is_empty() {
            self.notes.push(format!("{name} now has {}; it keeps all that it has learned", listed(&free)));
        }
        if !rebuilding.is_empty() {
            let alerts = if operator.has(Capability::Alerts) { ", and keeps its alerts" } else { "" };
            self.notes.push(format!(
                "{name} now has {}; it rebuilds its model from the saved windows{alerts}",
                listed(&rebuilding)
            ));
        }
        Ok(inheritance)
    }

    /// The records of the saved operator that has the stage's input and columns, and most of its window.
    fn warm_start(&self, stage: usize, operator: &Operator) -> Option<Inheritance> {
        let wanted = Description::of(operator);
        let mut candidates = Vec::new();
        for (index, sibling) in self.saved.operators.iter().enumerate() {
            let saved = &sibling.description;
            if self.matching.has_same_input(self.plan, stage, self.saved, index)
                && let Some(format) = self.formats[index].clone()
                && let Some(projection) = saved.projection_for(&wanted)
            {
                let restoration =
                    Restoration { format, saved: saved.clone(), reuse: Reuse::Records(projection) };
                candidates.push(Inheritance { operator: index, restoration });
            }
        }
        // Of windows that are long enough, one with fewer columns has lost fewer records to missing values.
        candidates.sort_by_key(|Inheritance { restoration: Restoration { saved, .. }, .. }| {
            (shortfall(saved.window(), operator.window()), saved.values.len())
        });
        // Format 1 is read through the state, which the sibling's estimator may be unable to migrate.
        candidates.into_iter().find(|candidate| self.rehearse(candidate, operator).is_ok())
    }

    /// Restores the keys of one slot, to see that they can be.
    fn rehearse(&self, inheritance: &Inheritance, operator: &Operator) -> Result<(), Error> {
        let mut shard = Shard::new(operator.clone());
        let mut first = None;
        let is_first = |slot| *first.get_or_insert(slot) == slot;
        self.checkpoint
            .read_slots(inheritance.operator, is_first, |slot| shard.load(slot, &inheritance.restoration))
    }

    /// Deals with the saved operators that the job no longer has.
    fn drop_removed(&mut self) {
        for (index, operator) in self.saved.operators.iter().enumerate() {
            let name = &operator.name;
            if self.matching.operators.contains(&Some(index)) {
                continue;
            }
            if self.may_drop(name) {
                self.notes.push(format!("{name} has been removed; its state is dropped"));
            } else {
                self.refusals.push(format!(
                    "it holds the operator {name}, which this job lacks; put that back, or discard its state with \
                     --drop-operator {name}"
                ));
            }
        }
    }

    fn may_drop(&self, name: &String) -> bool {
        self.plan.job.drop_operator.contains(name)
    }
}

fn listed(changes: &[&OptionChange]) -> String {
    Vec::from_iter(changes.iter().map(ToString::to_string)).join(", ")
}

/// Orders `saved` windows from the best start for a `wanted` one: first those that cover it, then the longer of
/// those of its own kind, and last the longer of those that cannot be compared with it.
fn shortfall(saved: Option<WindowSize>, wanted: WindowSize) -> (u8, i64) {
    match (saved, wanted) {
        (Some(WindowSize::All), _) => (0, 0),
        (Some(WindowSize::Count(saved)), WindowSize::Count(wanted)) => {
            (0, wanted.saturating_sub(saved) as i64)
        }
        (Some(WindowSize::Span(saved)), WindowSize::Span(wanted)) => (0, (wanted - saved).max(0)),
        (Some(WindowSize::Count(saved)), _) => (1, -(saved as i64)),
        (Some(WindowSize::Span(saved)), _) => (2, -saved),
        _ => (3, 0),
    }
}
