//! What a job would do with its state folder, found without locking or changing anything.

use super::changes::RestartPlan;
use super::inputs::check_overwriting;
use super::outputs::{formats, targets};
use super::plan::JobPlan;
use super::resume::{Resumption, warn_of_damage};
use crate::console::Console;
use crate::error::Error;
use crate::input::{InputOptions, Source, preview, recognise};
use crate::query::check_stored;
use crate::state::{Folder, SavedSource};

/// The lines that the job would print about its changes, or its refusal. There are none without a checkpoint.
pub(crate) fn check_state(plan: &JobPlan) -> Result<Vec<String>, Error> {
    let Some(state) = plan.job.state.as_deref().filter(|state| state.exists()) else { return Ok(Vec::new()) };
    let folder = Folder::new(state);
    let (checkpoint, damage) = folder.newest()?;
    warn_of_damage(&damage, &Console::silent());
    let Some(mut checkpoint) = checkpoint else { return Ok(Vec::new()) };
    let RestartPlan { sources, stages: mut built, fates, mut notes, .. } =
        RestartPlan::find(plan, &folder, &mut checkpoint, &Ok)?;
    notes.insert(0, format!("it would resume from {}", checkpoint.path.display()));

    for (index, (source, saved)) in plan.sources.iter().zip(&sources).enumerate() {
        let mut options = source.options.clone();
        let mut new_inputs = source.inputs.clone();
        if let Some(saved) = saved {
            new_inputs = check_inputs(plan, &source.inputs, saved, &mut options)?;
        }
        let Some((schema, options)) = preview(&new_inputs, &options)? else { continue };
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

/// Checks those of a source's `inputs` that have been read before, and returns the others. The `options` take on
/// what the checkpoint has settled.
fn check_inputs(
    plan: &JobPlan,
    inputs: &[Source],
    saved: &SavedSource,
    options: &mut InputOptions,
) -> Result<Vec<Source>, Error> {
    let recognised = recognise(inputs, &saved.inputs, options, plan.job.process)?;
    check_overwriting(&plan.target_places(), &saved.inputs)?;
    options.recall(&saved.inputs);
    if !saved.columns.provisional {
        options.adopt(&saved.columns);
    }
    let mut new_inputs = Vec::new();
    for (input, recognised) in inputs.iter().zip(recognised) {
        match recognised.known.map(|id| &saved.inputs[id]) {
            _ if recognised.exhausted => {}
            Some(known) if known.position.is_some() => known.check_columns(options)?,
            _ => new_inputs.push(input.clone()),
        }
    }
    Ok(new_inputs)
}
