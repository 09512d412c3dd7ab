//! The processes agree on a checkpoint, and bring the outputs back to it.

use std::path::Path;

use super::options::JobOptions;
use super::run::Invocation;
use crate::checkpoint::{Checkpoint, Folder, Manifest};
use crate::cluster::Cluster;
use crate::dataflow::Storage;
use crate::error::Error;
use crate::flags::Flags;
use crate::input::{Choice, Console, Input};
use crate::output::{Account, Claim, Format, OutputFile, OutputMark, Recovery};

/// Options that may change once the input has ended, because they leave no mark on a key's state.
const BETWEEN_RUNS: &[&str] = &["at", "emit", "sort"];
/// Options that may always change, because each file keeps the layout with which it was begun.
const FOR_NEW_FILES: &[&str] = &["decimal", "delimiter", "encoding", "header", "time-format"];

pub(super) struct Outputs {
    pub(super) results: Option<OutputFile>,
    pub(super) rejects: Option<OutputFile>,
    /// Of the rows before this run.
    pub(super) account: Account,
}

impl Outputs {
    /// New files. There is one for results only if they are `rows`.
    pub(super) fn create(job: &JobOptions, rows: bool) -> Result<Self, Error> {
        let rejects = job.rejects.as_deref().map(|path| OutputFile::create(Some(path))).transpose()?;
        let results = rows.then(|| OutputFile::create(job.output())).transpose()?;
        Ok(Self { results, rejects, account: Account::default() })
    }
}

/// A state folder, before the job has changed anything.
pub(super) struct Resumption {
    folder: Folder,
    checkpoint: Option<Checkpoint>,
    /// Rows may have been written after that checkpoint.
    interrupted: bool,
    operator: (String, u32),
    flags: Flags,
}

impl Resumption {
    /// `None` for a job without a state folder.
    pub(super) fn find(
        invocation: &Invocation,
        cluster: &Cluster,
        console: &Console,
    ) -> Result<Option<Self>, Error> {
        let Some(folder) = invocation.job.state.as_deref().map(Folder::new) else { return Ok(None) };
        let choose = || {
            folder.discard_partial();
            folder.set_generation(cluster.generation)?;
            let (checkpoint, damage) = folder.newest()?;
            Ok::<_, Error>((checkpoint.map(|checkpoint| checkpoint.number), folder.is_running(), damage))
        };
        let chosen = cluster.gather(&(cluster.process == 0).then(choose).transpose()?)?;
        let (number, running, damage) = chosen.into_iter().flatten().next().unwrap_or_default();
        if !folder.has_generation(cluster.generation) {
            return Err(folder.refusal("it is not the one that process 0 uses; all must share one folder"));
        }
        damage
            .iter()
            .for_each(|damage| console.warn(format_args!("{damage}; falling back to the checkpoint before")));
        let checkpoint = number.map(|number| folder.open(number)).transpose().map_err(folder.failed())?;
        let (operator, flags) = (invocation.operator.clone(), invocation.flags.clone());
        let resumption =
            Self { folder, checkpoint, interrupted: running || !damage.is_empty(), operator, flags };
        resumption.check()?;
        if let Some(Checkpoint { path, manifest, .. }) = &resumption.checkpoint {
            console.note(format_args!("resuming from {}, written at {}", path.display(), manifest.written));
        }
        Ok(Some(resumption))
    }

    pub(super) fn saved(&self) -> Option<&Manifest> {
        self.checkpoint.as_ref().map(|checkpoint| &checkpoint.manifest)
    }

    fn check(&self) -> Result<(), Error> {
        let Some(saved) = self.saved() else { return Ok(()) };
        let free = [FOR_NEW_FILES, if saved.finished { BETWEEN_RUNS } else { &[] }].concat();
        let versions =
            [&saved.operator, &self.operator].map(|(name, version)| format!("version {version} of {name}"));
        let difference = match saved.operator == self.operator {
            true => saved.flags.difference(&self.flags, &free),
            false if saved.operator.0 == self.operator.0 => Some(versions),
            false => Some([saved.operator.0.clone(), self.operator.0.clone()]),
        };
        difference.map_or(Ok(()), |[then, now]| {
            Err(self.folder.refusal(format!(
                "it was saved with {then}, and this run has {now}; use the same, or another folder"
            )))
        })
    }

    /// Opens this process's outputs, once every process has found its own in order.
    pub(super) fn start(
        self,
        job: &JobOptions,
        format: &Format,
        inputs: Vec<Input>,
        choice: Choice,
        cluster: &Cluster,
        console: &Console,
    ) -> Result<(Outputs, Option<Storage>), Error> {
        let (marks, finished) =
            self.saved().map_or((&[][..], false), |saved| (&saved.outputs, saved.finished));
        let notes = self.checkpoint.as_ref().map(|checkpoint| checkpoint.path.as_path());
        let recovery =
            Recovery { marks, notes, interrupted: self.interrupted, finished, process: cluster.process };
        let claim =
            |path: Option<&Path>, contents| path.map_or(Ok(None), |path| recovery.claim(path, contents));
        let (results, rejects) =
            (claim(job.output(), format.contents())?, claim(job.rejects.as_deref(), "rejects".into())?);
        let claims = Vec::from_iter(results.iter().chain(&rejects).map(|claim| (claim.saved, claim.is_new)));
        let claims = cluster.gather(&claims)?.concat();
        let is_unclaimed = |index: &usize| claims.iter().all(|(saved, _)| *saved != Some(*index));
        let unclaimed = Vec::from_iter((0..marks.len()).filter(is_unclaimed).map(|index| &marks[index]));
        self.roll_back(&unclaimed, cluster, console)?;

        let open = |claim: Option<Claim>, path: Option<&Path>| match claim {
            Some(claim) if claim.continues() || self.checkpoint.is_none() => claim.open(),
            Some(claim) => {
                path.iter().for_each(|path| {
                    console.note(format_args!("{} gets the rows after that checkpoint", path.display()))
                });
                claim.open()
            }
            None => OutputFile::create(path),
        };
        let outputs = Outputs {
            results: Some(open(results, job.output())?),
            rejects: job.rejects.as_deref().map(|path| open(rejects, Some(path))).transpose()?,
            account: self
                .saved()
                .filter(|_| cluster.process == 0 && !finished)
                .map(|saved| saved.account.clone())
                .unwrap_or_default(),
        };
        let was_unread = |id: usize| {
            self.saved().is_some_and(|saved| saved.inputs.get(id).is_some_and(|input| input.unread))
        };
        let at_start = self.checkpoint.is_none()
            || (0..inputs.len()).any(|id| inputs[id].unread && !was_unread(id))
            || claims.iter().any(|(_, is_new)| *is_new)
            || unclaimed.iter().any(|mark| mark.open);
        let base = Manifest {
            written: String::new(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            epoch: self.saved().map_or(0, |saved| saved.epoch),
            outputs: unclaimed.into_iter().map(|mark| mark.clone().closed()).collect(),
            operator: self.operator,
            flags: self.flags,
            processes: 0,
            account: Account::default(),
            key_files: Vec::new(),
            choice,
            finished,
            inputs,
        };
        let (folder, every) = (self.folder, job.checkpoint_every()?);
        Ok((
            outputs,
            Some(Storage {
                folder,
                generation: cluster.generation,
                every,
                resumed: self.checkpoint,
                base,
                at_start,
            }),
        ))
    }

    /// Rows after the checkpoint will be written again, so they must leave the files that no
    /// process goes on with. The processes take turns, as several may see one file.
    fn roll_back(
        &self,
        unclaimed: &[&OutputMark],
        cluster: &Cluster,
        console: &Console,
    ) -> Result<(), Error> {
        let mut left =
            Vec::from_iter((0..unclaimed.len()).filter(|&index| self.interrupted && unclaimed[index].open));
        for turn in 0..cluster.processes() {
            if turn == cluster.process {
                left.retain(|&index| !unclaimed[index].roll_back());
            }
            if turn == cluster.process && turn == 0 {
                self.folder.set_running(true)?;
            }
            left = cluster.gather(&left)?.swap_remove(turn);
        }
        for OutputMark { place, length, .. } in left.into_iter().map(|index| unclaimed[index]) {
            let (path, host) = (&place.path, &place.host);
            console.warn(format_args!(
                "{path} on {host} cannot be reached; its rows after byte {length} will be written again"
            ));
        }
        Ok(())
    }
}
