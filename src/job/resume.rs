//! The processes agree on a checkpoint, and bring the outputs back to it.

use super::options::JobOptions;
use super::outputs::Target;
use super::plan::JobPlan;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::error::Error;
use crate::input::{Input, Source};
use crate::output::{Claim, OutputFile, OutputMark, Recovery, RunSummary};
use crate::state::Storage;
use crate::state::{Checkpoint, Folder, Identity, Manifest, SavedSource};

/// Options that may change once the input has ended, because they leave no mark on a key's state.
const BETWEEN_RUNS: &[&str] = &["at", "emit", "sort"];
/// Options that may always change, because each file keeps the layout with which it was begun.
const FOR_NEW_FILES: &[&str] = &["decimal", "delimiter", "encoding", "header", "time-format"];

/// A state folder, before the job has changed anything.
pub(super) struct Resumption {
    folder: Folder,
    checkpoint: Option<Checkpoint>,
    /// Rows may have been written after that checkpoint.
    interrupted: bool,
    operators: Vec<Identity>,
}

impl Resumption {
    /// `None` for a job without a state folder.
    pub(super) fn find(
        pipeline: &JobPlan,
        cluster: &Cluster,
        console: &Console,
    ) -> Result<Option<Self>, Error> {
        let Some(folder) = pipeline.job.state.as_deref().map(Folder::new) else { return Ok(None) };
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
        let operators = pipeline.identities();
        let resumption = Self { folder, checkpoint, interrupted: running || !damage.is_empty(), operators };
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
        let differ = |(then, now): (&Identity, &Identity)| {
            let versions = [then, now]
                .map(|Identity { estimator: (name, version), .. }| format!("version {version} of {name}"));
            let difference = match then.estimator == now.estimator {
                true => then.flags.difference(&now.flags, &free),
                false if then.estimator.0 == now.estimator.0 => Some(versions),
                false => Some([then, now].map(|operator| operator.estimator.0.clone())),
            };
            let place = if self.operators.len() > 1 { format!(" in {}", now.name) } else { String::new() };
            difference.map(|[then, now]| [then + &place, now])
        };
        let names = [&saved.operators, &self.operators].map(|operators| {
            Vec::from_iter(operators.iter().map(|operator| operator.name.as_str())).join(", ")
        });
        let difference = match saved.operators.len().max(self.operators.len()) == 1 || names[0] == names[1] {
            true => saved.operators.iter().zip(&self.operators).find_map(differ),
            false => Some(names.map(|names| format!("the operators {names}"))),
        };
        difference.map_or(Ok(()), |[then, now]| {
            Err(self.folder.refusal(format!(
                "it was saved with {then}, and this run has {now}; use the same, or another folder"
            )))
        })
    }

    /// For each operator, the account of the rows before this run.
    pub(super) fn summaries(&self, cluster: &Cluster) -> Vec<RunSummary> {
        let saved = self.saved().filter(|saved| cluster.process == 0 && !saved.finished);
        saved.map_or(vec![RunSummary::default(); self.operators.len()], |saved| saved.summaries.clone())
    }

    /// Opens this process's outputs, once every process has found its own in order.
    pub(super) fn start(
        self,
        job: &JobOptions,
        targets: &[Target<'_>],
        sources: Vec<SavedSource>,
        cluster: &Cluster,
        console: &Console,
    ) -> Result<(Vec<OutputFile>, Storage), Error> {
        let (marks, finished) =
            self.saved().map_or((&[][..], false), |saved| (&saved.outputs, saved.finished));
        let notes = self.checkpoint.as_ref().map(|checkpoint| checkpoint.path.as_path());
        let recovery =
            Recovery { marks, notes, interrupted: self.interrupted, finished, process: cluster.process };
        let claim = |Target { path, contents }: &Target<'_>| {
            path.map_or(Ok(None), |path| recovery.claim(path, contents.clone()))
        };
        let own = targets.iter().map(claim).collect::<Result<Vec<_>, _>>()?;
        let claims = Vec::from_iter(own.iter().flatten().map(|claim| (claim.saved, claim.is_new)));
        let claims = cluster.gather(&claims)?.concat();
        let is_unclaimed = |index: &usize| claims.iter().all(|(saved, _)| *saved != Some(*index));
        let unclaimed = Vec::from_iter((0..marks.len()).filter(is_unclaimed).map(|index| &marks[index]));
        self.roll_back(&unclaimed, cluster, console)?;

        let open = |(claim, &Target { path, .. }): (Option<Claim>, &Target<'_>)| match claim {
            Some(claim) if claim.continues() || self.checkpoint.is_none() => claim.open(),
            Some(claim) => {
                path.iter().for_each(|path| {
                    console.note(format_args!("{} gets the rows after that checkpoint", path.display()))
                });
                claim.open()
            }
            None => OutputFile::create(path),
        };
        let files = own.into_iter().zip(targets).map(open).collect::<Result<_, _>>()?;
        let has_news = |(index, SavedSource { inputs, .. }): (usize, &SavedSource)| {
            let Some(saved) = self.saved().map(|saved| &saved.sources[index]) else { return true };
            let is_news = |(id, input): (usize, &Input)| match saved.inputs.get(id) {
                Some(saved) => input.unread && !saved.unread,
                // A log is replayed with the list of inputs that it was written with. No log holds standard input.
                None => input.place.name != Source::Stdin.to_string(),
            };
            saved.choice.provisional || inputs.iter().enumerate().any(is_news)
        };
        let at_start = self.checkpoint.is_none()
            || sources.iter().enumerate().any(has_news)
            || claims.iter().any(|(_, is_new)| *is_new)
            || unclaimed.iter().any(|mark| mark.open);
        let base = Manifest {
            written: String::new(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            epoch: self.saved().map_or(0, |saved| saved.epoch),
            outputs: unclaimed.into_iter().map(|mark| mark.clone().closed()).collect(),
            summaries: vec![RunSummary::default(); self.operators.len()],
            operators: self.operators,
            processes: 0,
            key_files: Vec::new(),
            finished,
            sources,
        };
        let (folder, every, generation) = (self.folder, job.checkpoint_every()?, cluster.generation);
        Ok((files, Storage { folder, generation, every, resumed: self.checkpoint, base, at_start }))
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
