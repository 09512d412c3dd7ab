//! One process of a job, from the checks to the closing summary.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use super::inputs::open_inputs;
use super::outlet::{Outlet, Unopened};
use super::pipeline::Pipeline;
use super::resume::Resumption;
use crate::alarm::Alarm;
use crate::checkpoint::SavedSource;
use crate::cluster::Cluster;
use crate::dataflow::Job;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::{Console, Reader};
use crate::output::{Account, Dispatch, OutputFile};
use crate::query::Desk;

/// Tells whether the input ended; otherwise a signal stopped it. `starting` is called once
/// nothing more is to be waited for.
pub(super) fn run(
    pipeline: &Pipeline,
    cluster: &Arc<Cluster>,
    desk: Option<Arc<Desk>>,
    console: &Console,
    alarm: &Alarm,
    starting: impl FnOnce(),
) -> Result<bool, Error> {
    let job = &pipeline.job;
    let resumption = Resumption::find(pipeline, cluster, console)?;
    let saved = resumption.as_ref().and_then(Resumption::saved);
    let waiting = || desk.iter().for_each(|desk| desk.start_afresh());
    let open = |source| {
        open_inputs(pipeline, source, saved.map(|saved| &saved.sources[source]), cluster, console, &waiting)
    };
    let (mut readers, sources): (Vec<_>, Vec<_>) =
        (0..pipeline.sources.len()).map(open).collect::<Result<_, _>>()?;
    let (stages, outlets) = build(pipeline, &sources, &mut readers)?;
    desk.iter().try_for_each(|desk| desk.check(&stages))?;
    // A bar between rows on the same terminal would garble both.
    let mut targets = outlets.iter().flat_map(Unopened::targets);
    if targets.all(|target| target.path.is_some()) || !io::stdout().is_terminal() {
        console.show_bar();
    }
    drop(targets);

    let names =
        |stage: &Stage| sources[stage.source].inputs.iter().map(|input| input.place.name.clone()).collect();
    let names: Vec<Vec<_>> = stages.iter().map(names).collect();
    let targets = Vec::from_iter(outlets.iter().flat_map(Unopened::targets));
    let (files, accounts, storage) = match resumption {
        Some(resumption) => {
            let accounts = resumption.accounts(cluster);
            let (files, storage) = resumption.start(job, &targets, sources, cluster, console)?;
            (files, accounts, Some(storage))
        }
        None => {
            let files = targets.iter().map(|target| OutputFile::create(target.path));
            (files.collect::<Result<_, _>>()?, vec![Account::default(); stages.len()], None)
        }
    };
    let (formats, mut files) =
        (outlets.iter().map(|outlet| outlet.formats.clone()).collect(), files.into_iter());
    let endless = pipeline.inputs().iter().any(|input| input.is_live() || input.is_pipe());
    let dispatch =
        Dispatch { console, alarm, halt: &pipeline.halt, endless: cluster.gather(&endless)?.contains(&true) };
    let mut outlets = (outlets.into_iter().zip(names).zip(accounts))
        .map(|((outlet, names), account)| outlet.open(&mut files, names, account, job.strict, &dispatch))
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
        desk: desk.clone(),
        halt: Arc::clone(&pipeline.halt),
        alarm: alarm.clone(),
    };
    let run = || dataflow.run(&mut Vec::from_iter(outlets.iter_mut().map(Outlet::writer)));
    let outcome = match desk {
        Some(desk) => desk.publishing(alarm, run),
        None => run(),
    };
    console.finish();
    let closed = outlets.iter_mut().map(Outlet::close).fold(Ok(()), Result::and);
    let finished = outcome.and_then(|finished| closed.map(|()| finished))?;

    let settled =
        outlets.iter_mut().map(|outlet| outlet.settle(cluster, console)).collect::<Result<Vec<_>, _>>()?;
    folder.filter(|_| cluster.process == 0).map_or(Ok(()), |folder| folder.set_running(false))?;
    cluster.leave();
    console.health().await_farewells();
    for (plan, (account, _)) in pipeline.stages.iter().zip(&settled) {
        console.note(pipeline.about(plan, account.summary(plan.options.rejects.is_some())));
    }
    let concluded =
        outlets.into_iter().zip(settled).zip(&pipeline.stages).map(|((outlet, (account, drawn)), plan)| {
            outlet.conclude(&account, &drawn, finished).map_err(|error| match error {
                Error::Stopped(why) => Error::Stopped(pipeline.about(plan, why)),
                error => error,
            })
        });
    concluded.fold(Ok(()), Result::and).map(|()| finished)
}

/// The stages with their outputs. It also tells the readers how to pace themselves for them.
fn build<'a>(
    pipeline: &'a Pipeline,
    sources: &[SavedSource],
    readers: &mut [Reader],
) -> Result<(Vec<Stage>, Vec<Unopened<'a>>), Error> {
    let (job, mut stages, mut outlets) = (&pipeline.job, Vec::<Stage>::new(), Vec::new());
    for plan in &pipeline.stages {
        let (schema, upstream) =
            (sources[plan.source].choice.schema(), plan.upstream.map(|stage| &stages[stage]));
        let (stage, report) = plan.stage(schema, upstream, readers[plan.source].options(), job).map_err(
            |error| match error {
                Error::Setting(error) => Error::Refused(pipeline.about(plan, error)),
                error => error,
            },
        )?;
        outlets.push(Unopened::new(plan, &stage, report)?);
        stages.push(stage);
    }
    for (source, reader) in readers.iter_mut().enumerate() {
        let operators = || stages.iter().filter(|stage| stage.source == source).map(|stage| &stage.operator);
        let rows = operators().map(|operator| operator.rows_per_record()).sum::<usize>().max(1);
        reader.pace(rows, job.state.is_some(), operators().filter_map(|operator| operator.patience()).min());
    }
    Ok((stages, outlets))
}
