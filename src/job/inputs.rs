//! The processes agree on a source's list of inputs, and on its columns.

use std::time::Duration;

use super::brokers::check_sharing;
use super::plan::{JobPlan, SourcePlan};
use super::restart::RestartPlan;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::engine::{SavedOptions, Stage};
use crate::error::Error;
use crate::input::{
    ColumnCheck, InputLocation, InputOptions, PlannedInput, Preview, Reader, Recognised, ResolvedColumns,
    SavedInput, preview, recognise,
};
use crate::place::Place;
use crate::state::{SavedSource, logs};

/// How long the processes of a cluster wait for a first message before they ask each other.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long the start of a job waits for the first row of a followed file that is not empty, so that a mistake in its
/// columns is refused before any output is touched.
const FOLLOWED_FILE_TIMEOUT: Duration = Duration::from_secs(1);

/// Opens one of the plan's sources. It returns a reader of what is
/// unread in this process's inputs, and the source as the next checkpoint will have it. `before_waiting` is
/// called before the job waits for a first record. A job of several sources does not wait, and the reader then has no columns.
pub(super) fn open_source(
    plan: &JobPlan,
    source: usize,
    restart: &RestartPlan,
    cluster: &Cluster,
    console: &Console,
    before_waiting: &dyn Fn(),
) -> Result<(Reader, SavedSource), Error> {
    let source_plan = &plan.sources[source];
    let saved = restart.sources[source].as_ref();
    let number = restart.source_numbers[source];
    let format_1_columns = saved.and_then(|saved| saved.format_1_columns.clone());
    let mut named = source_plan.inputs.clone();
    let state = plan.job.state_folder();
    if let Some(state) = &state {
        let logs =
            logs(state, number, &named, format_1_columns.as_ref(), cluster.process, cluster.processes());
        named.extend(logs.map_err(Error::io(state.display()))?);
    }

    let mut options = source_plan.options.clone();
    let mut inputs = saved.map_or(Vec::new(), |saved| saved.inputs.clone());
    let everyones = cluster.gather(&recognise(&named, &inputs, &options, cluster.process)?)?;
    check_sharing(&everyones)?;
    options.recall(&inputs);
    let ids = enlist(&mut inputs, &everyones)?;
    let all_ids = ids.concat();
    check_targets(plan, &inputs, cluster)?;
    if cluster.process == 0 {
        warn_of_unread(&inputs, &all_ids, console);
    }

    let mut unread = Vec::new();
    for ((input, recognised), &id) in
        named.into_iter().zip(&everyones[cluster.process]).zip(&ids[cluster.process])
    {
        if recognised.exhausted {
            console.note(format_args!("{input}: it has been read, and has not grown"));
            console.advance(input.len().unwrap_or(0));
        } else {
            let mut planned = PlannedInput::new(input, id, &inputs, &all_ids);
            planned.past.start_folder = state.as_ref().map(|state| state.join(format!("start-{number}")));
            unread.push(planned);
        }
    }
    let mut reader = Reader::new(unread, options, console.clone());
    let columns = match saved {
        Some(saved) if !saved.columns.provisional => Some(saved.columns.clone()),
        _ => {
            let check = |columns: &ResolvedColumns, options: &InputOptions| {
                check_stages(plan, source, columns, options)
            };
            choose_columns(plan, source, &mut reader, &everyones, cluster, before_waiting, &check)?
        }
    };
    match &columns {
        Some(columns) => reader.adopt(columns),
        None => console.note(format_args!("the source {} waits for its first record", source_plan.name)),
    }
    if let Some(saved) = saved
        && !restart.differences.is_empty()
    {
        // Changes cannot be undone, so a file that would stop the run must do so before they are made.
        check_files(&source_plan.inputs, &everyones[cluster.process], saved, reader.options())?;
    }
    let source = SavedSource {
        name: source_plan.name.clone(),
        number,
        request: source_plan.options.request(),
        columns: columns.unwrap_or_else(ResolvedColumns::unknown),
        options: SavedOptions::of(&source_plan.options.resolved()),
        format_1_columns,
        inputs,
    };
    Ok((reader, source))
}

/// Fails if a file that is still to be read lacks a column that the `options` name. Returns what the new files settle.
pub(super) fn check_files(
    inputs: &[InputLocation],
    recognised: &[Recognised],
    saved: &SavedSource,
    options: &InputOptions,
) -> Result<Option<Preview>, Error> {
    let mut new_files = Vec::new();
    for (input, recognised) in inputs.iter().zip(recognised).filter(|(_, recognised)| !recognised.exhausted) {
        match recognised.known.map(|id| &saved.inputs[id]) {
            Some(known) if known.position.is_some() => known.check_columns(options)?,
            _ if input.len().is_some() => new_files.push(input.clone()),
            _ => {}
        }
    }
    preview(&new_files, options)
}

/// Adds the new inputs to the list, and returns the indices of each process's own.
fn enlist(inputs: &mut Vec<SavedInput>, everyones: &[Vec<Recognised>]) -> Result<Vec<Vec<usize>>, Error> {
    let mut ids = Vec::<Vec<usize>>::new();
    for (process, given) in everyones.iter().enumerate() {
        let mut own = Vec::new();
        for Recognised { place, known, exhausted, .. } in given {
            let is_same = |&&id: &&usize| Some(id) == *known || inputs[id].place.is_file(place);
            if let Some(&taken) = ids.iter().flatten().find(is_same) {
                let (name, first) = (&place.name, inputs[taken].place.process);
                return Err(Error::Refused(format!(
                    "{name} is given to the processes {first} and {process}; each reads its own"
                )));
            }
            let unread = !exhausted && !place.is_pipe();
            own.push(known.unwrap_or(inputs.len()));
            match known {
                Some(id) => {
                    inputs[*id].place = place.clone();
                    inputs[*id].unread = unread;
                }
                None => {
                    inputs.push(SavedInput { place: place.clone(), position: None, unread, bookmark: None })
                }
            }
        }
        ids.push(own);
    }
    Ok(ids)
}

/// Warns of each input that an earlier run left unread, and that is not among the `named`.
fn warn_of_unread(inputs: &[SavedInput], named: &[usize], console: &Console) {
    for (id, input) in inputs.iter().enumerate() {
        if input.unread && !named.contains(&id) {
            let name = &input.place.name;
            let line = input.position.as_ref().map_or(1, |position| position.done.line);
            console.warn(format_args!(
                "an earlier run was stopped before it had taken {name} from line {line} on, and this one does not name it"
            ));
        }
    }
}

/// Refuses to write over what a peer reads or writes, or over an input of an earlier run.
fn check_targets(plan: &JobPlan, inputs: &[SavedInput], cluster: &Cluster) -> Result<(), Error> {
    let targets = cluster.gather(&plan.target_places())?.concat();
    check_overwriting(&targets, inputs)
}

/// Refuses `targets` of which one is among the `inputs`, or two are one file.
pub(super) fn check_overwriting(targets: &[Place], inputs: &[SavedInput]) -> Result<(), Error> {
    for (index, target) in targets.iter().enumerate() {
        let name = &target.name;
        if inputs.iter().any(|input| input.place.is_file(target) || input.place.leads_to(target)) {
            return Err(Error::Refused(format!(
                "{name} is one of the job's inputs, and would be overwritten"
            )));
        }
        if let Some(first) = targets[..index].iter().find(|other| other.is_file(target)) {
            let (first, second) = (first.process, target.process);
            return Err(Error::Refused(format!(
                "the processes {first} and {second} would both write {name}; give each its own"
            )));
        }
    }
    Ok(())
}

/// Fails if one of a source's stages cannot run on these columns.
pub(super) fn check_stages(
    plan: &JobPlan,
    source: usize,
    columns: &ResolvedColumns,
    options: &InputOptions,
) -> Result<(), Error> {
    let mut stages = Vec::<Option<Stage>>::new();
    for stage in &plan.stages {
        if stage.source != source {
            stages.push(None);
            continue;
        }
        let upstream = stage.upstream.and_then(|upstream| stages[upstream].as_ref());
        let built = stage.stage(columns.schema(), upstream, options, &plan.job)?;
        stages.push(Some(built.stage));
    }
    Ok(())
}

/// The columns of the first process whose files or pipes have a row, or else those of the first message.
///
/// The result is `None` if the job is to start without them, since it has other sources that must not wait.
fn choose_columns(
    plan: &JobPlan,
    source: usize,
    reader: &mut Reader,
    everyones: &[Vec<Recognised>],
    cluster: &Cluster,
    before_waiting: &dyn Fn(),
    check: ColumnCheck<'_>,
) -> Result<Option<ResolvedColumns>, Error> {
    let is_live = everyones.iter().flatten().any(|input| input.live);
    let mut choosers = Vec::new();
    for (process, given) in everyones.iter().enumerate() {
        if let Some(first) = given.iter().find(|input| input.text) {
            choosers.push((first.place.is_pipe(), process));
        }
    }
    // A pipe may keep everyone waiting for its first row, so files are asked first.
    choosers.sort_unstable();
    for (turn, &(is_pipe, process)) in choosers.iter().enumerate() {
        let is_endless =
            |other: &SourcePlan| other.inputs.iter().any(|input| input.is_live() || input.is_pipe());
        if is_pipe
            && cluster.processes() == 1
            && plan.sources.iter().filter(|other| is_endless(other)).count() > 1
        {
            return Ok(None);
        }
        if is_pipe {
            before_waiting();
        }
        let is_optional = is_live || turn + 1 < choosers.len();
        let own = if process == cluster.process { reader.resolve_columns(is_optional)? } else { None };
        if let Some(columns) = cluster.gather(&own)?.swap_remove(process) {
            return Ok(Some(columns));
        }
    }
    if !is_live {
        return Err(Error::Refused("no process has an input; name a file, or - for standard input".into()));
    }
    if plan.sources.len() > 1 {
        let has_text = |input: &InputLocation| matches!(input, InputLocation::Followed { path, .. } if path.metadata().is_ok_and(|file| file.len() > 0));
        let mut own = None;
        if plan.sources[source].inputs.iter().any(has_text) {
            own = reader.await_columns(check, FOLLOWED_FILE_TIMEOUT)?;
        }
        return Ok(cluster.gather(&own)?.into_iter().flatten().next());
    }
    before_waiting();
    let timeout = if cluster.processes() > 1 { POLL_INTERVAL } else { Duration::from_secs(3600) };
    loop {
        let own = reader.await_columns(check, timeout)?;
        if let Some(columns) = cluster.gather(&own)?.into_iter().flatten().next() {
            return Ok(Some(columns));
        }
    }
}
