//! What a job would do with its state folder, found without locking or changing anything.

use super::inputs::{check_files, check_overwriting};
use super::outputs::{formats, targets};
use super::plan::{JobPlan, SourcePlan};
use super::restart::RestartPlan;
use super::resume::{Resumption, warn_of_damage};
use crate::console::Console;
use crate::error::Error;
use crate::input::{Preview, preview, recognise};
use crate::query::check_stored;
use crate::state::{Folder, LogLosses, SavedSource, StateView};

/// The lines that the job would print about its changes, or its refusal. There are none without a checkpoint.
pub(crate) fn check_state(plan: &JobPlan) -> Result<Vec<String>, Error> {
    let Some(state) = plan.job.state.as_deref() else { return Ok(Vec::new()) };
    let view = StateView::of(state)?;
    let state = view.path();
    if !state.exists() {
        return Ok(Vec::new());
    }
    let folder = Folder::new(state);
    let (checkpoint, damage) = folder.newest()?;
    warn_of_damage(&damage, &Console::warnings_only());
    let Some(mut checkpoint) = checkpoint else { return Ok(Vec::new()) };
    LogLosses::report(&folder, &checkpoint, &Console::warnings_only())?;
    let RestartPlan { sources, stages: mut built, fates, differences: mut notes, .. } =
        RestartPlan::find(plan, &folder, &mut checkpoint, &Ok)?;
    notes.insert(0, format!("it would resume from {}", view.name_of(&checkpoint)));

    for (index, (source, saved)) in plan.sources.iter().zip(&sources).enumerate() {
        let previewed = match saved {
            Some(saved) => check_inputs(plan, source, saved)?,
            None => preview(&source.inputs, &source.options)?,
        };
        let Some(Preview { schema, options, .. }) = previewed else { continue };
        for (stage, stage_plan) in plan.stages.iter().enumerate() {
            if stage_plan.source == index && built[stage].is_none() {
                built[stage] = Some(plan.build_stage(stage_plan, schema.clone(), &built, &options)?);
            }
        }
    }

    let interrupted = folder.is_running() || !damage.is_empty();
    let resumption = Resumption { folder, checkpoint: Some(checkpoint), interrupted };
    let recovery = resumption.recovery(plan.job.process);
    for (stage_plan, built) in plan.stages.iter().zip(&built) {
        let Some(built) = built else { continue };
        for target in targets(stage_plan, &formats(stage_plan, &built.stage)?) {
            let Some(path) = target.path else { continue };
            notes.extend(
                recovery.inspect(path, target.format.as_deref())?.and_then(|inspected| inspected.note()),
            );
        }
    }

    // The columns of a new live source are unknown until its first record, and so is whether queries fit them.
    if let Some(stages) = built.into_iter().map(|built| Some(built?.stage)).collect::<Option<Vec<_>>>() {
        notes.extend(check_stored(state, &fates, &stages)?.notes());
    }
    Ok(notes)
}

/// Checks a source's inputs against what was `saved` of it, and returns what its new files settle.
fn check_inputs(plan: &JobPlan, source: &SourcePlan, saved: &SavedSource) -> Result<Option<Preview>, Error> {
    let mut options = source.options.clone();
    let recognised = recognise(&source.inputs, &saved.inputs, &options, plan.job.process)?;
    check_overwriting(&plan.target_places(), &saved.inputs)?;
    options.recall(&saved.inputs);
    if !saved.columns.provisional {
        options.adopt(&saved.columns);
    }
    check_files(&source.inputs, &recognised, saved, &options)
}
