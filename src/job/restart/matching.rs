//! Which of a checkpoint's operators and sources are the job's own, whatever has changed about them.

use crate::job::JobPlan;
use crate::state::Manifest;

/// For each of the job's stages and sources, the index of its counterpart in the manifest.
pub(super) struct Matching {
    pub(super) operators: Vec<Option<usize>>,
    pub(super) sources: Vec<Option<usize>>,
}

impl Matching {
    /// Operators are matched by name, and sources by name or else by their operators. If the job has only one of
    /// either, and the manifest too, the name does not matter.
    pub(super) fn new(plan: &JobPlan, saved: &Manifest) -> Self {
        let stage_names = Vec::from_iter(plan.stages.iter().map(|stage| &stage.identity.name));
        let operators =
            by_name(&stage_names, &Vec::from_iter(saved.operators.iter().map(|operator| &operator.name)));
        let source_names = Vec::from_iter(plan.sources.iter().map(|source| &source.name));
        let mut sources =
            by_name(&source_names, &Vec::from_iter(saved.sources.iter().map(|source| &source.name)));

        for (stage, operator) in plan.stages.iter().zip(&operators) {
            let saved_source = operator.map(|operator| saved.operators[operator].source);
            if sources[stage.source].is_none() && !sources.contains(&saved_source) {
                sources[stage.source] = saved_source;
            }
        }
        Self { operators, sources }
    }
}

fn by_name(names: &[&String], saved: &[&String]) -> Vec<Option<usize>> {
    if names.len() == 1 && saved.len() == 1 {
        return vec![Some(0)];
    }
    names.iter().map(|name| saved.iter().position(|other| other == name)).collect()
}
