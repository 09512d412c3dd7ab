//! The processes agree on a source's list of inputs, and on its columns.

use std::path::Path;
use std::time::Duration;

use super::brokers::check_sharing;
use super::plan::JobPlan;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::error::Error;
use crate::input::{Check, Input, InputOptions, Planned, Reader, Recognised, ResolvedColumns, recognise};
use crate::place::Place;
use crate::state::{SavedSource, logs};

/// How long the processes of a cluster wait for a first message before they ask each other.
const ROUND: Duration = Duration::from_millis(50);

/// For one of the pipeline's sources: a reader of what is unread in this process's inputs, and
/// every input that the job knows. It calls `waiting` before it waits for a first record.
pub(super) fn open_inputs(
    pipeline: &JobPlan,
    source: usize,
    saved: Option<&SavedSource>,
    cluster: &Cluster,
    console: &Console,
    waiting: &dyn Fn(),
) -> Result<(Reader, SavedSource), Error> {
    let (mut sources, mut options) =
        (pipeline.sources[source].inputs.clone(), pipeline.sources[source].options.clone());
    if let Some(state) = &pipeline.job.state {
        let logs = logs(state, source, &sources, cluster.process, cluster.processes());
        sources.extend(logs.map_err(Error::io(state.display()))?);
    }
    let mut inputs = saved.map_or(Vec::new(), |saved| saved.inputs.clone());
    let everyone = cluster.gather(&recognise(&sources, &inputs, &options, cluster.process)?)?;
    check_sharing(&everyone)?;
    options.recall(&inputs);
    let ids = enlist(&mut inputs, &everyone)?;
    check_targets(pipeline, &inputs, cluster)?;
    for (id, Input { place, position, unread, .. }) in inputs.iter().enumerate() {
        if *unread && cluster.process == 0 && ids.iter().all(|named| !named.contains(&id)) {
            let (name, line) = (&place.name, position.as_ref().map_or(1, |position| position.done.line));
            console.warn(format_args!("an earlier run was stopped before it had taken {name} from line {line} on, and this one does not name it"));
        }
    }

    let (mut planned, named) = (Vec::new(), ids.concat());
    for ((source, given), &id) in
        sources.into_iter().zip(&everyone[cluster.process]).zip(&ids[cluster.process])
    {
        if given.exhausted {
            console.note(format_args!("{source}: it has been read, and has not grown"));
            console.advance(source.len().unwrap_or(0));
        } else {
            planned.push(Planned::new(source, id, &inputs, &named));
        }
    }
    let mut reader = Reader::new(planned, options, console.clone());
    let choice = match saved.map(|saved| &saved.choice).filter(|choice| !choice.provisional) {
        Some(choice) => choice.clone(),
        None => choose(&mut reader, &everyone, cluster, waiting, &|choice, options| {
            check(pipeline, source, choice, options)
        })?,
    };
    reader.adopt(&choice);
    Ok((reader, SavedSource { choice, inputs }))
}

/// Adds the new inputs to the list, and returns the indices of each process's own.
fn enlist(inputs: &mut Vec<Input>, everyone: &[Vec<Recognised>]) -> Result<Vec<Vec<usize>>, Error> {
    let mut ids = Vec::<Vec<usize>>::new();
    for (process, given) in everyone.iter().enumerate() {
        let mut own = Vec::new();
        for Recognised { place, known, exhausted, .. } in given {
            let is_twin = |&&id: &&usize| Some(id) == *known || inputs[id].place.is_file(place);
            if let Some(&twin) = ids.iter().flatten().find(is_twin) {
                let (name, first) = (&place.name, inputs[twin].place.process);
                return Err(Error::Refused(format!(
                    "{name} is given to the processes {first} and {process}; each reads its own"
                )));
            }
            let (id, place, unread) =
                (known.unwrap_or(inputs.len()), place.clone(), !exhausted && !place.is_pipe());
            match inputs.get_mut(id) {
                Some(input) => (input.place, input.unread) = (place, unread),
                None => inputs.push(Input { place, position: None, unread, bookmark: None }),
            }
            own.push(id);
        }
        ids.push(own);
    }
    Ok(ids)
}

/// Refuses to write over what a peer reads or writes, or over an input of an earlier run.
fn check_targets(pipeline: &JobPlan, inputs: &[Input], cluster: &Cluster) -> Result<(), Error> {
    let is_file = |path: &&Path| path.metadata().map_or(true, |metadata| metadata.is_file());
    let own = pipeline
        .targets()
        .filter_map(|(_, path)| Some(path).filter(is_file))
        .map(|path| Place::of_file(path, cluster.process));
    let targets = cluster.gather(&Vec::from_iter(own))?.concat();
    for (index, target) in targets.iter().enumerate() {
        if inputs.iter().any(|input| input.place.is_file(target)) {
            return Err(Error::Refused(format!(
                "{} is one of the job's inputs, and would be overwritten",
                target.name
            )));
        } else if let Some(first) = targets[..index].iter().find(|other| other.is_file(target)) {
            let (name, first, second) = (&target.name, first.process, target.process);
            return Err(Error::Refused(format!(
                "the processes {first} and {second} would both write {name}; give each its own"
            )));
        }
    }
    Ok(())
}

/// Fails if one of a source's stages cannot run on these columns.
fn check(
    pipeline: &JobPlan,
    source: usize,
    choice: &ResolvedColumns,
    options: &InputOptions,
) -> Result<(), Error> {
    let mut stages = Vec::new();
    for plan in &pipeline.stages {
        let upstream = plan.upstream.and_then(|stage| Option::as_ref(&stages[stage]));
        let built =
            (plan.source == source).then(|| plan.stage(choice.schema(), upstream, options, &pipeline.job));
        stages.push(built.transpose()?.map(|(stage, _)| stage));
    }
    Ok(())
}

/// The columns of the first process whose files or pipes have a row, or else of the first message.
fn choose(
    reader: &mut Reader,
    everyone: &[Vec<Recognised>],
    cluster: &Cluster,
    waiting: &dyn Fn(),
    check: Check<'_>,
) -> Result<ResolvedColumns, Error> {
    let is_live = everyone.iter().flatten().any(|input| input.live);
    let first_text = |process: usize| Some((everyone[process].iter().find(|input| input.text)?, process));
    let mut choosers = Vec::from_iter((0..everyone.len()).filter_map(first_text));
    // A pipe may keep everyone waiting for its first row, so files are asked first.
    choosers.sort_by_key(|(input, _)| input.place.is_pipe());
    for (turn, &(input, process)) in choosers.iter().enumerate() {
        if input.place.is_pipe() {
            waiting();
        }
        let optional = is_live || turn + 1 < choosers.len();
        let own = if process == cluster.process { reader.choose(optional)? } else { None };
        if let Some(choice) = cluster.gather(&own)?.swap_remove(process) {
            return Ok(choice);
        }
    }
    if !is_live {
        return Err(Error::Refused("no process has an input; name a file, or - for standard input".into()));
    }
    waiting();
    let patience = if cluster.processes() > 1 { ROUND } else { Duration::from_secs(3600) };
    loop {
        if let Some(choice) =
            cluster.gather(&reader.await_choice(check, patience)?)?.into_iter().flatten().next()
        {
            return Ok(choice);
        }
    }
}
