//! A whole job as the user described it. A one-line command has one source, operator and sink.

use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::brokers::check_brokers;
use super::entry::EstimatorEntry;
use super::options::{JobOptions, StageOptions};
use super::sink::SinkOptions;
use crate::error::Error;
use crate::flags::Flags;
use crate::input::{InputLocation, InputOptions};
use crate::place::Place;
use crate::query::DeclaredQuery;
use crate::report::Report;
use crate::state::Store;
use crate::{Inputs, Operator, Schema, SettingError, limits};

/// Files of this size have enough chunks to share among workers.
const LARGE_INPUT_BYTES: u64 = 1 << 20;

/// An operator, and the report that takes the place of its rows if there is one.
pub(crate) type Task = (Operator, Option<Box<dyn Report>>);
pub(crate) type Build = Arc<dyn Fn(Schema, &InputOptions) -> Result<Task, Error> + Send + Sync>;

pub(crate) struct JobPlan {
    pub(crate) sources: Vec<SourcePlan>,
    /// Each stage comes after the one that it reads.
    pub(crate) stages: Vec<StagePlan>,
    pub(crate) queries: Vec<DeclaredQuery>,
    pub(crate) job: JobOptions,
    /// The answer of [`Self::workers`], which must not change as files grow.
    pub(crate) workers: OnceLock<usize>,
    /// The job's state, if that is in an object store, once the job has claimed it.
    pub(crate) store: Option<Arc<Store>>,
    /// The estimators whose saved state the job can read, even if it no longer runs them.
    pub(crate) estimators: Vec<EstimatorEntry>,
    /// The address of this process's dashboard, once it has taken its port.
    pub(crate) dashboard_url: Option<String>,
    /// What the dashboard is to tell its viewers, once it is set.
    pub(crate) notice: Arc<OnceLock<String>>,
    /// A flag that is set when reading is to stop. All the sources share it.
    pub(crate) halt: Arc<AtomicBool>,
}

/// Inputs that have the same columns.
pub(crate) struct SourcePlan {
    pub(crate) name: String,
    pub(crate) inputs: Vec<InputLocation>,
    pub(crate) options: InputOptions,
}

/// A stage's name and settings, as the processes of a cluster compare them.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub(crate) name: String,
    /// The estimator's name, and the version of its state.
    pub(crate) estimator: (String, u32),
    /// The stage's own options and those of the source that it reads, as they were typed.
    pub(crate) flags: Flags,
}

/// One operator, with what it reads and where it writes.
pub(crate) struct StagePlan {
    pub(crate) identity: Identity,
    pub(crate) source: usize,
    pub(crate) upstream: Option<usize>,
    /// The value columns that the stage names among those of a shared source or of the stage upstream.
    /// This is `None` if the source is read for this stage alone.
    pub(crate) values: Option<Vec<String>>,
    pub(crate) wanted: Inputs,
    pub(crate) build: Build,
    pub(crate) options: StageOptions,
    pub(crate) sinks: Vec<SinkOptions>,
}

impl JobPlan {
    pub(crate) fn new(mut sources: Vec<SourcePlan>, stages: Vec<StagePlan>, job: JobOptions) -> Self {
        let halt = Arc::default();
        for source in &mut sources {
            source.options.halt = Arc::clone(&halt);
        }
        Self {
            sources,
            stages,
            queries: Vec::new(),
            job,
            workers: OnceLock::new(),
            store: None,
            estimators: Vec::new(),
            dashboard_url: None,
            notice: Arc::default(),
            halt,
        }
    }

    /// Checks all that can be checked before anything is opened.
    pub(crate) fn check(&self) -> Result<(), SettingError> {
        self.job.check()?;
        for sink in self.sinks() {
            sink.destination()?;
        }
        check_brokers(self)?;
        for stage in &self.stages {
            stage.options.plotted()?;
        }
        self.check_targets()?;
        let is_followed = |input: &InputLocation| matches!(input, InputLocation::Followed { .. });
        if self.sources.iter().any(|source| source.options.sort && source.inputs.iter().any(is_followed)) {
            return Err(SettingError::new("sort", "with --follow", "sorting needs an end; see --lateness"));
        }
        let sorts_a_pipe =
            |source: &SourcePlan| source.options.sort && source.inputs.iter().any(InputLocation::is_pipe);
        if self.job.state.is_some() && self.sources.iter().any(sorts_a_pipe) {
            return Err(SettingError::new(
                "sort",
                "with --state",
                "a pipe cannot be sorted again after a crash",
            ));
        }
        Ok(())
    }

    pub(crate) fn inputs(&self) -> Vec<InputLocation> {
        self.sources.iter().flat_map(|source| source.inputs.clone()).collect()
    }

    /// The stored size of the inputs, if all are files.
    pub(crate) fn input_bytes(&self) -> Option<u64> {
        self.inputs().iter().map(InputLocation::len).sum()
    }

    /// The number of workers in each process. Unless it is given, a single process takes every core for large files.
    pub(crate) fn workers(&self) -> usize {
        *self.workers.get_or_init(|| {
            let bytes: u64 = self.inputs().iter().filter_map(InputLocation::len).sum();
            let takes_cores = self.job.hosts.len() <= 1 && bytes >= LARGE_INPUT_BYTES;
            self.job.workers.unwrap_or(if takes_cores { cores() } else { 1 })
        })
    }

    /// Whether only a signal ends the job.
    pub(crate) fn is_long_running(&self) -> bool {
        self.job.serve.is_some() || self.inputs().iter().any(InputLocation::is_live)
    }

    /// Whether a signal ends the job in good order, and not at once.
    pub(crate) fn catches_signals(&self) -> bool {
        self.job.state.is_some() || self.is_long_running()
    }

    pub(crate) fn sinks(&self) -> impl Iterator<Item = &SinkOptions> {
        self.stages.iter().flat_map(|stage| &stage.sinks)
    }

    /// A message about a stage, after its name unless it is the only one.
    pub(crate) fn about(&self, stage: &StagePlan, text: impl Display) -> String {
        if self.stages.len() > 1 { format!("{}: {text}", stage.identity.name) } else { text.to_string() }
    }

    pub(crate) fn identities(&self) -> Vec<Identity> {
        self.stages.iter().map(|stage| stage.identity.clone()).collect()
    }

    /// The files that the job writes, each after its option.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let mut targets = Vec::from_iter(self.sinks().map(|sink| ("output", sink.file())));
        for StagePlan { options, .. } in &self.stages {
            targets.push(("rejects", options.rejects.as_deref()));
            targets.push(("plot", options.plot.as_deref()));
        }
        if self.job.process == 0 {
            targets.extend(self.queries.iter().map(|query| ("output", query.file())));
        }
        targets.into_iter().filter_map(|(option, path)| Some((option, path?)))
    }

    /// The places of the regular files among the [`targets`](Self::targets).
    pub(super) fn target_places(&self) -> Vec<Place> {
        let is_file = |path: &&Path| path.metadata().map_or(true, |metadata| metadata.is_file());
        let paths = self.targets().map(|(_, path)| path).filter(is_file);
        paths.map(|path| Place::of_file(path, self.job.process)).collect()
    }

    /// Refuses to write over a file that the job reads, or to write two things to one file.
    fn check_targets(&self) -> Result<(), SettingError> {
        let handle = |path: &Path| path.is_file().then(|| same_file::Handle::from_path(path).ok()).flatten();
        let also_read = self.stages.iter().flat_map(|stage| {
            stage.options.at.iter().chain(&stage.options.holidays).chain(&stage.options.also_read)
        });
        let read =
            Vec::from_iter(self.inputs().into_iter().chain(also_read.map(|path| InputLocation::new(path))));
        let mut taken = Vec::new();
        for (option, target) in self.targets().filter(|&(_, target)| target != Path::new("/dev/null")) {
            let refuse = |allowed| Err(SettingError::new(option, target.display(), allowed));
            let written = handle(target);
            let is_written = |source: &InputLocation| match source {
                InputLocation::Stdin => same_file::Handle::stdin().ok() == written,
                InputLocation::File(path) | InputLocation::Followed { path, .. } => handle(path) == written,
                _ => false,
            };
            if written.is_some() && read.iter().any(is_written) {
                return refuse("it is also an input, and would be overwritten");
            }
            let path = std::path::absolute(target).ok();
            if taken.contains(&path) {
                return refuse("the outputs, the rejects and the plot must differ from each other");
            }
            taken.push(path);
        }
        Ok(())
    }
}

/// The workers that use the whole machine.
pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(limits::WORKERS)
}
