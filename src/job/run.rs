//! One process of a job, from the checks to the closing summary.

use std::sync::Arc;

use super::outputs::StageOutputs;
use super::plan::JobPlan;
use super::prepare::{Prepared, prepare};
use crate::cluster::Cluster;
use crate::console::Console;
use crate::dataflow::Job;
use crate::error::Error;
use crate::output::Dispatch;
use crate::query::QueryManager;
use crate::supervisor::Supervisor;

/// Tells whether the input ended; otherwise a signal stopped it. `starting` is called once
/// nothing more is to be waited for.
pub(super) fn run(
    pipeline: &JobPlan,
    cluster: &Arc<Cluster>,
    manager: Option<Arc<QueryManager>>,
    console: &Console,
    supervisor: &Supervisor,
    starting: impl FnOnce(),
) -> Result<bool, Error> {
    let job = &pipeline.job;
    let Prepared { readers, stages, outputs: stage_outputs, files, input_names: names, summaries, storage } =
        prepare(pipeline, cluster, manager.as_deref(), console)?;
    let (formats, mut files) =
        (stage_outputs.iter().map(|outputs| outputs.formats.clone()).collect(), files.into_iter());
    let endless = pipeline.inputs().iter().any(|input| input.is_live() || input.is_pipe());
    let dispatch = Dispatch {
        console,
        supervisor,
        halt: &pipeline.halt,
        endless: cluster.gather(&endless)?.contains(&true),
    };
    let mut stage_outputs = (stage_outputs.into_iter().zip(names).zip(summaries))
        .map(|((outputs, names), summary)| outputs.open(&mut files, names, summary, job.strict, &dispatch))
        .collect::<Result<Vec<_>, _>>()?;
    let folder = storage.as_ref().map(|storage| storage.folder.clone());
    starting();

    let dataflow = Job {
        readers,
        stages: stages.into(),
        formats,
        workers: job.workers,
        cluster: Arc::clone(cluster),
        storage,
        manager: manager.clone(),
        halt: Arc::clone(&pipeline.halt),
        supervisor: supervisor.clone(),
    };
    let run = || dataflow.run(&mut Vec::from_iter(stage_outputs.iter_mut().map(StageOutputs::writer)));
    let outcome = match manager {
        Some(manager) => manager.publishing(supervisor, run),
        None => run(),
    };
    console.finish();
    let closed = stage_outputs.iter_mut().map(StageOutputs::close).fold(Ok(()), Result::and);
    let finished = outcome.and_then(|finished| closed.map(|()| finished))?;

    let settled = stage_outputs
        .iter_mut()
        .map(|outputs| outputs.settle(cluster, console))
        .collect::<Result<Vec<_>, _>>()?;
    folder.filter(|_| cluster.process == 0).map_or(Ok(()), |folder| folder.set_running(false))?;
    cluster.leave();
    console.health().await_drained();
    for (plan, (summary, _)) in pipeline.stages.iter().zip(&settled) {
        console.note(pipeline.about(plan, summary.describe(plan.options.rejects.is_some())));
    }
    let concluded = stage_outputs.into_iter().zip(settled).zip(&pipeline.stages).map(
        |((outputs, (summary, drawn)), plan)| {
            outputs.conclude(&summary, &drawn, finished).map_err(|error| match error {
                Error::Stopped(why) => Error::Stopped(pipeline.about(plan, why)),
                error => error,
            })
        },
    );
    concluded.fold(Ok(()), Result::and).map(|()| finished)
}
