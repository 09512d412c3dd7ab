//! The processes agree on a checkpoint, and bring the outputs back to it.

use std::time::Duration;

use super::claim::enrol;
use super::following::begin_following;
use super::outputs::Target;
use super::plan::JobPlan;
use super::restart::RestartPlan;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::{ColumnRevision, InputLocation, SavedInput};
use crate::output::{Claim, InspectedOutput, OutputFile, OutputMark, Recovery, RunSummary};
use crate::state::{Checkpoint, Folder, LogLosses, Manifest, SavedOperator, SavedSource, Storage};

/// The time between checkpoints, unless another is given.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(10);

/// A job's state folder, before the job has changed anything in it.
pub(super) struct Resumption {
    pub(super) folder: Folder,
    pub(super) checkpoint: Option<Checkpoint>,
    /// Whether rows may have been written after that checkpoint.
    pub(super) interrupted: bool,
}

/// The checkpoint that process 0 has chosen for all.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct ChosenCheckpoint {
    number: Option<u64>,
    was_running: bool,
    /// What is wrong with each newer checkpoint.
    damage: Vec<String>,
}

impl Resumption {
    /// `None` for a job without a state folder.
    pub(super) fn find(plan: &JobPlan, cluster: &Cluster, console: &Console) -> Result<Option<Self>, Error> {
        let Some(folder) = plan.job.state_folder().as_deref().map(Folder::new) else {
            return begin_following(plan, None).map(|()| None);
        };
        if let Some(store) = &plan.store {
            store.fetch()?;
        }
        let is_shared = cluster.processes() > 1 && plan.store.is_none();
        let mut choice = ChosenCheckpoint::default();
        if cluster.process == 0 {
            if is_shared {
                folder.set_generation(cluster.generation)?;
            }
            let (checkpoint, damage) = folder.newest()?;
            if let Some(checkpoint) = &checkpoint {
                audit_logs(&folder, checkpoint, console)?;
            }
            choice = ChosenCheckpoint {
                number: checkpoint.map(|newest| newest.number),
                was_running: folder.is_running(),
                damage,
            };
        }
        let ChosenCheckpoint { number, was_running, damage } = cluster.gather(&choice)?.swap_remove(0);
        if is_shared && !folder.has_generation(cluster.generation) {
            return Err(folder.refusal("it is not the one that process 0 uses; all must share one folder"));
        }
        warn_of_damage(&damage, console);
        let checkpoint = number.map(|number| folder.open(number)).transpose().map_err(folder.failed())?;
        if let Some(checkpoint) = checkpoint.as_ref().filter(|_| cluster.process > 0 && !is_shared) {
            audit_logs(&folder, checkpoint, console)?;
        }
        let resumption = Self { folder, checkpoint, interrupted: was_running || !damage.is_empty() };
        begin_following(plan, Some(&resumption))?;
        Ok(Some(resumption))
    }

    pub(super) fn saved(&self) -> Option<&Manifest> {
        self.checkpoint.as_ref().map(|checkpoint| &checkpoint.manifest)
    }

    /// What the job takes from the checkpoint, or why it cannot go on from there.
    pub(super) fn plan_restart(&mut self, plan: &JobPlan, cluster: &Cluster) -> Result<RestartPlan, Error> {
        let Some(checkpoint) = &mut self.checkpoint else { return Ok(RestartPlan::none(plan)) };
        // A process that has files to look at knows more about the columns than one that has not.
        let agree = |own: ColumnRevision| {
            let mut all = cluster.gather(&own)?;
            let best = all.iter().position(|revision| revision.is_previewed).unwrap_or(0);
            Ok(all.swap_remove(best))
        };
        RestartPlan::find(plan, &self.folder, checkpoint, &agree)
    }

    /// For each stage, the summary of the rows before this run. Process 0 carries it for the cluster.
    pub(super) fn summaries(&self, restart: &RestartPlan, cluster: &Cluster) -> Vec<RunSummary> {
        let unfinished = self.saved().filter(|saved| cluster.process == 0 && !saved.finished);
        let summary = |counterpart: &Option<usize>| Some(unfinished?.summaries[(*counterpart)?].clone());
        restart.continued.iter().map(|counterpart| summary(counterpart).unwrap_or_default()).collect()
    }

    pub(super) fn recovery(&self, process: usize) -> Recovery<'_> {
        Recovery {
            marks: self.saved().map_or(&[], |saved| &saved.outputs),
            checkpoint: self
                .checkpoint
                .as_ref()
                .map(|checkpoint| (checkpoint.number, checkpoint.path.as_path())),
            interrupted: self.interrupted,
            finished: self.saved().is_some_and(|saved| saved.finished),
            process,
        }
    }

    /// The manifest of this run's checkpoints, without outputs or the processes' parts.
    pub(super) fn next_manifest(
        &self,
        plan: &JobPlan,
        restart: &RestartPlan,
        stages: &[Stage],
        sources: Vec<SavedSource>,
    ) -> Manifest {
        let saved = self.saved();
        let next_source =
            sources.iter().map(|source| source.number + 1).chain(saved.map(|saved| saved.next_source)).max();
        Manifest {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            operators: saved_operators(plan, stages),
            sources,
            next_source: next_source.unwrap_or(0),
            epoch: saved.map_or(0, |saved| saved.epoch),
            // A new stage may hold records back, which the end of the input has yet to release.
            finished: saved.is_some_and(|saved| saved.finished) && !restart.has_warm_start(),
            summaries: vec![RunSummary::default(); stages.len()],
            ..Manifest::default()
        }
    }

    /// Looks at each of this process's outputs, and returns once every process has found its own in order. This is
    /// the last step that can refuse the job.
    pub(super) fn inspect_outputs(
        &self,
        targets: &[Target<'_>],
        cluster: &Cluster,
    ) -> Result<Vec<Option<InspectedOutput>>, Error> {
        let recovery = self.recovery(cluster.process);
        let mut inspections = Vec::new();
        for target in targets {
            inspections.push(match target.path {
                Some(path) => recovery.inspect(path, target.format.as_deref())?,
                None => None,
            });
        }
        // A process that was refused never gets here, so that no other goes further.
        cluster.gather(&())?;
        Ok(inspections)
    }

    /// Says what the job takes from the checkpoint, and brings the inspected outputs back to it. This is the first
    /// step that changes rows which have been written.
    pub(super) fn start(
        self,
        plan: &JobPlan,
        restart: RestartPlan,
        mut base: Manifest,
        outputs: Vec<(Target<'_>, Option<InspectedOutput>)>,
        cluster: &Cluster,
        console: &Console,
    ) -> Result<(Vec<OutputFile>, Storage), Error> {
        let recovery = self.recovery(cluster.process);
        let (targets, inspections): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        if let Some(Checkpoint { number, path, manifest, .. }) = &self.checkpoint {
            let name = match plan.job.store_address()? {
                Some(address) => format!("checkpoint {number} of {address}"),
                None => path.display().to_string(),
            };
            console.note(format_args!("resuming from {name}, written at {}", manifest.written));
        }
        for note in &restart.differences {
            console.note(note);
        }
        if cluster.process == 0 {
            self.folder.discard_partial();
        }
        if cluster.processes() == 1 {
            // A cluster has written its generation already, since its processes needed that to go on.
            self.folder.set_generation(cluster.generation)?;
        }

        let mut claims = Vec::new();
        for inspected in inspections {
            if let Some(note) = inspected.as_ref().and_then(|inspected| inspected.note()) {
                console.note(note);
            }
            claims.push(inspected.map(|inspected| inspected.claim()).transpose()?);
        }
        let own = Vec::from_iter(claims.iter().flatten().map(|claim| (claim.saved, claim.is_new)));
        let everyones = cluster.gather(&own)?.concat();
        let mut unclaimed = Vec::new();
        for (index, mark) in recovery.marks.iter().enumerate() {
            if everyones.iter().all(|(saved, _)| *saved != Some(index)) {
                unclaimed.push(mark);
            }
        }
        if let Some(store) = plan.store.as_ref().filter(|_| cluster.process == 0) {
            store.set_running()?;
        }
        self.roll_back(&unclaimed, cluster, console)?;
        let mut files = Vec::new();
        for (claim, target) in claims.into_iter().zip(&targets) {
            files.push(self.open(claim, target, console)?);
        }
        if let Some(store) = &plan.store {
            enrol(store, cluster)?;
        }

        let has_new_outputs =
            everyones.iter().any(|(_, is_new)| *is_new) || unclaimed.iter().any(|mark| mark.open);
        let has_new_inputs = restart
            .sources
            .iter()
            .zip(&base.sources)
            .any(|(saved, source)| has_new_inputs(saved.as_ref(), source));
        let at_start =
            self.checkpoint.is_none() || !restart.differences.is_empty() || has_new_inputs || has_new_outputs;
        let at_start = at_start || (self.interrupted && !self.older_knows_outputs());
        let twice_at_start = self.checkpoint.is_some() && has_new_outputs;
        base.outputs = unclaimed.into_iter().map(|mark| mark.clone().closed()).collect();
        let every = plan.job.checkpoint_every()?;
        let storage = Storage {
            folder: self.folder,
            store: plan.store.clone(),
            generation: cluster.generation,
            every: every.unwrap_or(CHECKPOINT_INTERVAL),
            may_defer: every.is_none() && cluster.processes() == 1 && !needs_frequent_checkpoints(plan),
            resumed: self.checkpoint,
            inheritances: restart.inheritances,
            base,
            at_start,
            twice_at_start,
        };
        Ok((files, storage))
    }

    /// Whether a restart that falls back from the checkpoint could cut back every output that is open in it. It
    /// could not if a run was killed between its two checkpoints at the start.
    fn older_knows_outputs(&self) -> bool {
        let Some(newest) = &self.checkpoint else { return true };
        let older =
            self.folder.numbers().unwrap_or_default().into_iter().find(|&number| number < newest.number);
        let Some(Ok(older)) = older.map(|number| self.folder.open(number)) else { return true };
        let is_known = |mark: &OutputMark| {
            let mut earlier = older.manifest.outputs.iter();
            earlier.any(|earlier| {
                earlier.open && earlier.place.is_file(&mark.place) && earlier.length <= mark.length
            })
        };
        newest.manifest.outputs.iter().filter(|mark| mark.open).all(is_known)
    }

    fn open(
        &self,
        claim: Option<Claim>,
        target: &Target<'_>,
        console: &Console,
    ) -> Result<OutputFile, Error> {
        let (Some(claim), Some(path)) = (claim, target.path) else { return OutputFile::create(target.path) };
        if self.checkpoint.is_some() && !claim.continues() {
            console
                .note(format_args!("{} is begun with the rows that follow the checkpoint", path.display()));
        }
        claim.open(console)
    }

    /// Rows after the checkpoint will be written again, so they must leave the files that no
    /// process goes on with. The processes take turns, as several may see one file.
    fn roll_back(
        &self,
        unclaimed: &[&OutputMark],
        cluster: &Cluster,
        console: &Console,
    ) -> Result<(), Error> {
        let is_unfinished = |mark: &OutputMark| self.interrupted && (mark.open || mark.lacks_trailer());
        let mut left = Vec::from_iter((0..unclaimed.len()).filter(|&index| is_unfinished(unclaimed[index])));
        for turn in 0..cluster.processes() {
            if turn == cluster.process {
                left.retain(|&index| !unclaimed[index].roll_back());
                if turn == 0 {
                    self.folder.set_running(true)?;
                }
            }
            left = cluster.gather(&left)?.swap_remove(turn);
        }
        for index in left {
            let OutputMark { place, length, .. } = unclaimed[index];
            let (path, host) = (&place.path, &place.host);
            console.warn(format_args!(
                "{path} on {host} cannot be reached; its rows after byte {length} will be written again"
            ));
        }
        Ok(())
    }
}

/// Whether a crash costs more than time, the longer ago the last checkpoint was: records from a pipe are lost, a
/// followed file may have been rotated away, a remote sink gets its rows again, or a log is on one machine alone.
fn needs_frequent_checkpoints(plan: &JobPlan) -> bool {
    let is_passing =
        |input: &InputLocation| input.is_pipe() || matches!(input, InputLocation::Followed { .. });
    plan.store.is_some()
        || plan.inputs().iter().any(is_passing)
        || plan.sinks().any(|sink| sink.url().is_some())
}

/// Refuses a folder whose logs have lost records. If they only may have, it keeps the rows that would show that.
fn audit_logs(folder: &Folder, checkpoint: &Checkpoint, console: &Console) -> Result<(), Error> {
    let losses = LogLosses::find(folder, checkpoint)?;
    losses.check()?;
    if let Some(suspicion) = losses.suspicion() {
        console.warn(format_args!("{suspicion}; those rows are kept in {}", losses.keep_rows()?.display()));
    }
    Ok(())
}

pub(super) fn warn_of_damage(damage: &[String], console: &Console) {
    for damage in damage {
        console.warn(format_args!("{damage}; falling back to the checkpoint before"));
    }
}

/// Whether a source has inputs, or columns, that a restart from the `saved` checkpoint would not know of.
fn has_new_inputs(saved: Option<&SavedSource>, source: &SavedSource) -> bool {
    let Some(saved) = saved else { return true };
    let is_new = |(id, input): (usize, &SavedInput)| match saved.inputs.get(id) {
        Some(saved) => input.unread && !saved.unread,
        // A log is replayed with the list of inputs that it was written with. No log holds standard input.
        None => input.place.name != InputLocation::Stdin.to_string(),
    };
    saved.columns.provisional || source.inputs.iter().enumerate().any(is_new)
}

fn saved_operators(plan: &JobPlan, stages: &[Stage]) -> Vec<SavedOperator> {
    let mut operators = Vec::new();
    for (plan, stage) in plan.stages.iter().zip(stages) {
        operators.push(SavedOperator {
            name: stage.name.clone(),
            source: stage.source,
            upstream: stage.upstream,
            flags: plan.identity.flags.clone(),
            description: stage.description(),
        });
    }
    operators
}
