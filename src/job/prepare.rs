//! All that a process does before the first record: it finds the checkpoint, opens the inputs, builds the
//! operators and claims the output files.

use std::io::{self, IsTerminal};

use super::inputs::open_inputs;
use super::outputs::Unopened;
use super::plan::JobPlan;
use super::resume::Resumption;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::Reader;
use crate::output::{OutputFile, RunSummary};
use crate::query::QueryManager;
use crate::state::{SavedSource, Storage};

/// A job that is ready to run.
pub(super) struct Prepared<'a> {
    /// One reader for each source.
    pub(super) readers: Vec<Reader>,
    pub(super) stages: Vec<Stage>,
    /// For each stage, its outputs.
    pub(super) outputs: Vec<Unopened<'a>>,
    /// One file for each of the outputs' targets, in their order.
    pub(super) files: Vec<OutputFile>,
    /// For each stage, the names of its source's inputs.
    pub(super) input_names: Vec<Vec<String>>,
    /// For each stage, the summary of the rows before this run.
    pub(super) summaries: Vec<RunSummary>,
    pub(super) storage: Option<Storage>,
}

pub(super) fn prepare<'a>(
    pipeline: &'a JobPlan,
    cluster: &Cluster,
    manager: Option<&QueryManager>,
    console: &Console,
) -> Result<Prepared<'a>, Error> {
    let job = &pipeline.job;
    let resumption = Resumption::find(pipeline, cluster, console)?;
    let saved = resumption.as_ref().and_then(Resumption::saved);
    let waiting = || manager.iter().for_each(|manager| manager.start_afresh());
    let open = |source| {
        open_inputs(pipeline, source, saved.map(|saved| &saved.sources[source]), cluster, console, &waiting)
    };
    let (mut readers, sources): (Vec<_>, Vec<_>) =
        (0..pipeline.sources.len()).map(open).collect::<Result<_, _>>()?;
    let (stages, stage_outputs) = build(pipeline, &sources, &mut readers)?;
    manager.iter().try_for_each(|manager| manager.check(&stages))?;
    // A bar between rows on the same terminal would garble both.
    let mut targets = stage_outputs.iter().flat_map(Unopened::targets);
    if targets.all(|target| target.path.is_some()) || !io::stdout().is_terminal() {
        console.show_bar();
    }
    drop(targets);

    let names =
        |stage: &Stage| sources[stage.source].inputs.iter().map(|input| input.place.name.clone()).collect();
    let names: Vec<Vec<_>> = stages.iter().map(names).collect();
    let targets = Vec::from_iter(stage_outputs.iter().flat_map(Unopened::targets));
    let (files, summaries, storage) = match resumption {
        Some(resumption) => {
            let summaries = resumption.summaries(cluster);
            let (files, storage) = resumption.start(job, &targets, sources, cluster, console)?;
            (files, summaries, Some(storage))
        }
        None => {
            let files = targets.iter().map(|target| OutputFile::create(target.path));
            (files.collect::<Result<_, _>>()?, vec![RunSummary::default(); stages.len()], None)
        }
    };
    Ok(Prepared { readers, stages, outputs: stage_outputs, files, input_names: names, summaries, storage })
}

/// The stages with their outputs. It also tells the readers how to pace themselves for them.
fn build<'a>(
    pipeline: &'a JobPlan,
    sources: &[SavedSource],
    readers: &mut [Reader],
) -> Result<(Vec<Stage>, Vec<Unopened<'a>>), Error> {
    let (job, mut stages, mut stage_outputs) = (&pipeline.job, Vec::<Stage>::new(), Vec::new());
    for plan in &pipeline.stages {
        let (schema, upstream) =
            (sources[plan.source].choice.schema(), plan.upstream.map(|stage| &stages[stage]));
        let (stage, report) = plan.stage(schema, upstream, readers[plan.source].options(), job).map_err(
            |error| match error {
                Error::Setting(error) => Error::Refused(pipeline.about(plan, error)),
                error => error,
            },
        )?;
        stage_outputs.push(Unopened::new(plan, &stage, report)?);
        stages.push(stage);
    }
    for (source, reader) in readers.iter_mut().enumerate() {
        let operators = || stages.iter().filter(|stage| stage.source == source).map(|stage| &stage.operator);
        let rows = operators().map(|operator| operator.rows_per_record()).sum::<usize>().max(1);
        reader.pace(rows, job.state.is_some(), operators().filter_map(|operator| operator.patience()).min());
    }
    Ok((stages, stage_outputs))
}
