//! All that a process does before the first record: it finds the checkpoint, opens the inputs, builds the
//! operators and claims the output files.

use std::io::{self, IsTerminal};

use super::brokers::check_peers_client_ids;
use super::inputs::open_source;
use super::outputs::PendingOutputs;
use super::plan::{Identity, JobPlan};
use super::restart::RestartPlan;
use super::resume::Resumption;
use super::wiring::BuiltStage;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::Reader;
use crate::output::{OutputFile, RunSummary};
use crate::query::{QueryManager, check_stored};
use crate::state::{SavedSource, Storage};

/// A job that is ready to run.
pub(super) struct Prepared<'a> {
    /// One reader for each source.
    pub(super) readers: Vec<Reader>,
    pub(super) stages: Vec<Stage>,
    /// For each stage, its outputs.
    pub(super) outputs: Vec<PendingOutputs<'a>>,
    /// One file for each of the outputs' targets, in their order.
    pub(super) files: Vec<OutputFile>,
    /// For each stage, the names of its source's inputs.
    pub(super) input_names: Vec<Vec<String>>,
    /// For each stage, the summary of the rows before this run.
    pub(super) summaries: Vec<RunSummary>,
    pub(super) storage: Option<Storage>,
}

pub(super) fn prepare<'a>(
    plan: &'a JobPlan,
    cluster: &Cluster,
    manager: Option<&QueryManager>,
    console: &Console,
) -> Result<Prepared<'a>, Error> {
    check_peers_client_ids(plan, cluster)?;
    // Finding a checkpoint reads all of it.
    let restoring = plan.job.state.as_ref().map(|_| console.health().restore_guard());
    let mut resumption = Resumption::find(plan, cluster, console)?;
    let mut restart = match &mut resumption {
        Some(resumption) => resumption.plan_restart(plan, cluster)?,
        None => RestartPlan::none(plan),
    };
    drop(restoring);
    let (readers, sources) = open_sources(plan, &restart, cluster, manager, console)?;
    let (stages, mut outputs) = build_stages(plan, &mut restart, &sources, &readers)?;

    let stored_queries = match &plan.job.state_folder() {
        Some(state) if cluster.process == 0 => Some(check_stored(state, &restart.fates, &stages)?),
        _ => None,
    };
    if let Some(manager) = manager {
        manager.check(&stages)?;
    }

    let targets = Vec::from_iter(outputs.iter().flat_map(PendingOutputs::targets));
    let inspections = match &resumption {
        Some(resumption) => resumption.inspect_outputs(&targets, cluster)?,
        None => Vec::new(),
    };
    for stage_outputs in &mut outputs {
        stage_outputs.create_plot()?;
    }
    // A bar between rows on the same terminal would garble both.
    if targets.iter().all(|target| target.path.is_some()) || !io::stdout().is_terminal() {
        console.show_bar();
    }
    let input_names = stages.iter().map(|stage| names_of_inputs(&sources[stage.source])).collect();
    let Some(resumption) = resumption else {
        let files = targets.iter().map(|target| OutputFile::create(target.path)).collect::<Result<_, _>>()?;
        let summaries = vec![RunSummary::default(); stages.len()];
        return Ok(Prepared { readers, stages, outputs, files, input_names, summaries, storage: None });
    };
    let summaries = resumption.summaries(&restart, cluster);
    let base = resumption.next_manifest(plan, &restart, &stages, sources);
    let inspected = targets.into_iter().zip(inspections).collect();
    let (files, storage) = resumption.start(plan, restart, base, inspected, cluster, console)?;
    if let Some(stored_queries) = stored_queries {
        stored_queries.apply(manager, console)?;
    }
    Ok(Prepared { readers, stages, outputs, files, input_names, summaries, storage: Some(storage) })
}

/// A reader for each source, and the sources as the next checkpoint will have them.
fn open_sources(
    plan: &JobPlan,
    restart: &RestartPlan,
    cluster: &Cluster,
    manager: Option<&QueryManager>,
    console: &Console,
) -> Result<(Vec<Reader>, Vec<SavedSource>), Error> {
    let before_waiting = || {
        if let Some(manager) = manager {
            manager.mark_new_job();
        }
    };
    let mut readers = Vec::new();
    let mut sources = Vec::new();
    for index in 0..plan.sources.len() {
        let (reader, source) = open_source(plan, index, restart, cluster, console, &before_waiting)?;
        readers.push(reader);
        sources.push(source);
    }
    Ok((readers, sources))
}

/// All the stages, with their outputs. Those that the checkpoint settled are taken from the `restart`. Those
/// of a source that has no columns yet are stand-ins.
fn build_stages<'a>(
    plan: &'a JobPlan,
    restart: &mut RestartPlan,
    sources: &[SavedSource],
    readers: &[Reader],
) -> Result<(Vec<Stage>, Vec<PendingOutputs<'a>>), Error> {
    let mut built = std::mem::take(&mut restart.stages);
    for (index, stage) in plan.stages.iter().enumerate() {
        if built[index].is_none() && !readers[stage.source].has_columns() {
            let Identity { name, estimator, .. } = stage.identity.clone();
            let stand_in = Stage::stand_in(name, estimator, stage.source, stage.upstream);
            built[index] = Some(BuiltStage { stage: stand_in, report: None });
        } else if built[index].is_none() {
            let schema = sources[stage.source].columns.schema();
            built[index] = Some(plan.build_stage(stage, schema, &built, readers[stage.source].options())?);
        }
    }
    let mut stages = Vec::new();
    let mut outputs = Vec::new();
    for (stage_plan, built) in plan.stages.iter().zip(built.into_iter().flatten()) {
        outputs.push(PendingOutputs::new(stage_plan, &built.stage, built.report)?);
        stages.push(built.stage);
    }
    Ok((stages, outputs))
}

fn names_of_inputs(source: &SavedSource) -> Vec<String> {
    source.inputs.iter().map(|input| input.place.name.clone()).collect()
}
