//! The processes agree on the job's list of inputs, and on its columns.

use crate::checkpoint::Manifest;
use crate::cluster::Cluster;
use crate::error::Error;
use crate::input::{Choice, Console, Input, InputOptions, Planned, Reader, Recognised, Source, recognise};

/// A reader of what is unread in this process's `sources`, and every input that the job knows.
pub(super) fn open_inputs(
    sources: Vec<Source>,
    options: InputOptions,
    saved: Option<&Manifest>,
    cluster: &Cluster,
    console: &Console,
) -> Result<(Reader, Vec<Input>, Choice), Error> {
    let mut inputs = saved.map_or(Vec::new(), |saved| saved.inputs.clone());
    let everyone = cluster.gather(&recognise(&sources, &inputs, &options, cluster.process)?)?;
    let (mut named, mut planned, mut sources) = (Vec::<usize>::new(), Vec::new(), sources.into_iter());
    for (process, given) in everyone.iter().enumerate() {
        let others = named.len();
        for Recognised { place, known, exhausted } in given {
            if let Some(&twin) =
                named[..others].iter().find(|&&id| Some(id) == *known || inputs[id].place.is_file(place))
            {
                let (name, first) = (&place.name, inputs[twin].place.process);
                return Err(Error::Refused(format!(
                    "{name} is given to the processes {first} and {process}; each reads its own"
                )));
            }
            let id = known.unwrap_or(inputs.len());
            inputs.extend(known.is_none().then(|| Input { place: place.clone(), position: None }));
            inputs[id].place = place.clone();
            named.push(id);
            match (process == cluster.process).then(|| sources.next()).flatten() {
                Some(source) if *exhausted => console.skip(&source),
                Some(source) => {
                    planned.push(Planned { source, id: id as u32, position: inputs[id].position.clone() })
                }
                None => {}
            }
        }
    }
    for (id, Input { place, position }) in inputs.iter().enumerate().filter(|_| cluster.process == 0) {
        if let Some(position) = position.as_ref().filter(|position| !position.ended && !named.contains(&id)) {
            console.warn(format_args!(
                "{} is unread from line {} on, and is not named",
                place.name, position.done.line
            ));
        }
    }

    let mut reader = Reader::new(planned, options, console.clone());
    let choice = match saved {
        Some(saved) => saved.choice.clone(),
        None => {
            // A pipe may keep everyone waiting for its first row, so a file is asked if there is one.
            let starts_with_pipe = |process: &usize| everyone[*process][0].place.path.is_empty();
            let chooser = (0..everyone.len())
                .filter(|&process| !everyone[process].is_empty())
                .min_by_key(starts_with_pipe);
            let own = (chooser == Some(cluster.process)).then(|| reader.choose()).transpose()?;
            let choice = cluster.gather(&own)?.into_iter().flatten().next();
            choice.ok_or_else(|| {
                Error::Refused("no process has an input; name a file, or - for standard input".into())
            })?
        }
    };
    reader.adopt(&choice);
    Ok((reader, inputs, choice))
}
