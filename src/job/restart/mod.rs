//! Compares a job with its checkpoint, and decides what becomes of the saved state. Nothing is written here.
//!
//! After a manifest of format 1 has had its [`upgrade`](mod@upgrade), [`matching`] pairs the job's sources and stages with the
//! saved ones. Then [`sources`] settles each source's columns, and [`stages`] which keys each stage starts with.

mod matching;
mod sources;
mod stages;
mod upgrade;

use super::JobPlan;
use super::wiring::BuiltStage;
use crate::engine::{Description, KeyFormat, Reuse};
use crate::error::Error;
use crate::input::ColumnRevision;
use crate::query::OperatorFate;
use crate::state::{Checkpoint, FORMAT, Folder, Inheritance, Manifest, SavedSource};
use matching::Matching;
pub(crate) use upgrade::upgrade;

/// Lets the processes of a cluster settle on one revision of a source's columns.
pub(super) type Agreement<'a> = &'a dyn Fn(ColumnRevision) -> Result<ColumnRevision, Error>;

/// What a job takes from its checkpoint.
pub(super) struct RestartPlan {
    /// For each of the job's sources, what was saved of it, with the columns that it is to read now.
    pub(super) sources: Vec<Option<SavedSource>>,
    /// For each of the job's sources, its number in the state folder.
    pub(super) source_numbers: Vec<usize>,
    /// The job's stages, where the checkpoint settles their columns.
    pub(super) stages: Vec<Option<BuiltStage>>,
    /// For each stage, the index of the saved operator that it continues.
    pub(super) continued: Vec<Option<usize>>,
    /// For each stage, the saved keys that it starts with.
    pub(super) inheritances: Vec<Option<Inheritance>>,
    /// What becomes of each saved operator, for the sake of the stored queries that ask it.
    pub(super) fates: Vec<OperatorFate>,
    /// Every difference from the checkpoint, as a line that tells the user what is done about it. If there is
    /// any, the job takes a checkpoint before it reads a record.
    pub(super) differences: Vec<String>,
}

/// A job and its checkpoint side by side.
struct Comparison<'a> {
    plan: &'a JobPlan,
    checkpoint: &'a Checkpoint,
    saved: &'a Manifest,
    /// For each saved operator, how its keys are read, if they can be.
    formats: Vec<Option<KeyFormat>>,
    matching: Matching,
}

/// What a comparison has found so far.
#[derive(Default)]
struct Findings {
    differences: Vec<String>,
    refusals: Vec<String>,
}

impl RestartPlan {
    /// The plan for a job without a checkpoint.
    pub(super) fn none(plan: &JobPlan) -> Self {
        Self {
            sources: vec![None; plan.sources.len()],
            source_numbers: (0..plan.sources.len()).collect(),
            stages: plan.stages.iter().map(|_| None).collect(),
            continued: vec![None; plan.stages.len()],
            inheritances: plan.stages.iter().map(|_| None).collect(),
            fates: Vec::new(),
            differences: Vec::new(),
        }
    }

    /// The plan for going on from a `checkpoint`, or a refusal that lists all that cannot work.
    pub(super) fn find(
        plan: &JobPlan,
        folder: &Folder,
        checkpoint: &mut Checkpoint,
        agree: Agreement<'_>,
    ) -> Result<Self, Error> {
        let formats = upgrade(checkpoint, &plan.estimators);
        let saved = &checkpoint.manifest;
        let comparison =
            Comparison { plan, checkpoint, saved, formats, matching: Matching::new(plan, saved) };
        let mut restart = Self::none(plan);
        let mut findings = Findings::default();
        if checkpoint.format != FORMAT {
            findings.differences.push(format!(
                "the state is upgraded from format {} to format {FORMAT}, which earlier versions cannot read",
                checkpoint.format
            ));
        }

        let mut next_number = saved.next_source;
        for source in 0..plan.sources.len() {
            let revised = sources::revise(&comparison, source, agree, &mut findings)?;
            let number = revised.as_ref().map_or(next_number, |saved| saved.number);
            next_number = next_number.max(number + 1);
            restart.sources[source] = revised;
            restart.source_numbers[source] = number;
        }
        sources::note_removed(&comparison, &mut findings);
        if findings.refusals.is_empty() {
            for stage in 0..plan.stages.len() {
                restart.stages[stage] = restart.build(plan, stage)?;
                let operator = restart.stages[stage].as_ref().map(|built| &built.stage.operator);
                let start = stages::start(&comparison, stage, operator, &restart.continued, &mut findings)?;
                restart.continued[stage] = start.continues;
                restart.inheritances[stage] = start.keys;
            }
            stages::drop_removed(&comparison, &mut findings);
        }
        if !findings.refusals.is_empty() {
            return Err(folder.refusal(findings.refusals.join("\n  also, ")));
        }
        Ok(Self { fates: restart.fates(&comparison), differences: findings.differences, ..restart })
    }

    /// Whether a stage starts from another's records, of which it may hold some back.
    pub(super) fn has_warm_start(&self) -> bool {
        self.inheritances.iter().flatten().any(|keys| matches!(keys.restoration.reuse, Reuse::Records(_)))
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

    fn fates(&self, Comparison { plan, saved, matching, .. }: &Comparison<'_>) -> Vec<OperatorFate> {
        let mut fates = Vec::new();
        for (index, operator) in saved.operators.iter().enumerate() {
            let stage = matching.operators.iter().position(|&counterpart| counterpart == Some(index));
            let built = stage.and_then(|stage| self.stages[stage].as_ref());
            fates.push(OperatorFate {
                name: operator.name.clone(),
                estimator: operator.description.estimator.clone(),
                new_name: stage.map(|stage| plan.stages[stage].identity.name.clone()),
                is_dropped: !self.continued.contains(&Some(index)),
                is_changed: built
                    .is_none_or(|built| Description::of(&built.stage.operator) != operator.description),
            });
        }
        fates
    }
}
