//! The processes agree on a source's list of inputs, and on its columns.

use std::path::Path;

use super::pipeline::Pipeline;
use crate::checkpoint::SavedSource;
use crate::cluster::Cluster;
use crate::error::Error;
use crate::input::{Choice, Console, Input, Planned, Reader, Recognised, recognise};
use crate::place::Place;

/// For one of the pipeline's sources: a reader of what is unread in this process's inputs, and
/// every input that the job knows.
pub(super) fn open_inputs(
    pipeline: &Pipeline,
    source: usize,
    saved: Option<&SavedSource>,
    cluster: &Cluster,
    console: &Console,
) -> Result<(Reader, SavedSource), Error> {
    let (sources, mut options) =
        (pipeline.sources[source].inputs.clone(), pipeline.sources[source].options.clone());
    let mut inputs = saved.map_or(Vec::new(), |saved| saved.inputs.clone());
    let everyone = cluster.gather(&recognise(&sources, &inputs, &options, cluster.process)?)?;
    options.recall(&inputs);
    let ids = enlist(&mut inputs, &everyone)?;
    check_targets(pipeline, &inputs, cluster)?;
    for (id, Input { place, position, unread }) in inputs.iter().enumerate() {
        if *unread && cluster.process == 0 && ids.iter().all(|named| !named.contains(&id)) {
            let (name, line) = (&place.name, position.as_ref().map_or(1, |position| position.done.line));
            console.warn(format_args!("an earlier run was stopped before it had taken {name} from line {line} on, and this one does not name it"));
        }
    }

    let mut planned = Vec::new();
    for ((source, given), &id) in
        sources.into_iter().zip(&everyone[cluster.process]).zip(&ids[cluster.process])
    {
        match given.exhausted {
            true => console.skip(&source),
            false => planned.push(Planned { source, id: id as u32, position: inputs[id].position.clone() }),
        }
    }
    let mut reader = Reader::new(planned, options, console.clone());
    let choice = match saved.map(|saved| &saved.choice).filter(|choice| !choice.provisional) {
        Some(choice) => choice.clone(),
        None => choose(&mut reader, &everyone, cluster)?,
    };
    reader.adopt(&choice);
    Ok((reader, SavedSource { choice, inputs }))
}

/// Adds the new inputs to the list, and returns the indices of each process's own.
fn enlist(inputs: &mut Vec<Input>, everyone: &[Vec<Recognised>]) -> Result<Vec<Vec<usize>>, Error> {
    let mut ids = Vec::<Vec<usize>>::new();
    for (process, given) in everyone.iter().enumerate() {
        let mut own = Vec::new();
        for Recognised { place, known, exhausted } in given {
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
                None => inputs.push(Input { place, position: None, unread }),
            }
            own.push(id);
        }
        ids.push(own);
    }
    Ok(ids)
}

/// Refuses to write over what a peer reads or writes, or over an input of an earlier run.
fn check_targets(pipeline: &Pipeline, inputs: &[Input], cluster: &Cluster) -> Result<(), Error> {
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

/// The columns of the first process whose inputs have a row.
fn choose(reader: &mut Reader, everyone: &[Vec<Recognised>], cluster: &Cluster) -> Result<Choice, Error> {
    let mut choosers = Vec::from_iter((0..everyone.len()).filter(|&process| !everyone[process].is_empty()));
    // A pipe may keep everyone waiting for its first row, so files are asked first.
    choosers.sort_by_key(|&process| everyone[process][0].place.is_pipe());
    for (turn, &process) in choosers.iter().enumerate() {
        let own = if process == cluster.process { reader.choose(turn + 1 < choosers.len())? } else { None };
        if let Some(choice) = cluster.gather(&own)?.swap_remove(process) {
            return Ok(choice);
        }
    }
    Err(Error::Refused("no process has an input; name a file, or - for standard input".into()))
}
