//! The flags of a [`FrameRunner`]: those of the command, less the ones about files and running a job.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Args, Command};

use super::Registry;
use crate::error::Error;
use crate::input::InputOptions;
use crate::job::{InputList, JobOptions, SinkOptions, input_flags, parsed, saved_flags};
use crate::{FrameRunner, JobError, SettingError};

/// The options of a job that a runner has too, and the other options that it lacks.
const KEPT_JOB_OPTIONS: [&str; 2] = ["strict", "workers"];
const FILE_OPTIONS: [&str; 7] = ["delimiter", "header", "encoding", "at", "plot", "plot_key", "rejects"];

/// Hides the options that a runner lacks, in a `command` and in those below it.
fn hide_job_options(command: Command) -> Command {
    let job =
        InputList::augment_args(SinkOptions::augment_args(JobOptions::augment_args(Command::new("job"))));
    let command = command.mut_args(|arg| {
        let id = arg.get_id().as_str();
        let is_of_job = job.get_arguments().any(|own| own.get_id() == id) && !KEPT_JOB_OPTIONS.contains(&id);
        if is_of_job || FILE_OPTIONS.contains(&id) { arg.hide(true) } else { arg }
    });
    command.mut_subcommands(hide_job_options)
}

impl Registry {
    /// A subcommand for each estimator. Its options that are not hidden are those of [`frame_runner`](Self::frame_runner).
    pub fn frame_options(&self) -> Command {
        hide_job_options(self.command(true))
    }

    /// A runner from an estimator's name followed by its flags, such as `["forecast", "--key", "store", "--horizon", "7"]`.
    /// Without `--workers`, a large input uses all the cores.
    pub fn frame_runner(
        &self,
        arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
    ) -> Result<FrameRunner, JobError> {
        let mut command = self.frame_options().no_binary_name(true);
        let matches = command.try_get_matches_from_mut(arguments).map_err(|error| {
            let text = error.to_string();
            let problem = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            Error::Refused(problem.split_whitespace().collect::<Vec<_>>().join(" "))
        })?;
        let (mut own, mut own_matches) = (&command, &matches);
        while let Some((name, inner)) = own_matches.subcommand() {
            (own, own_matches) = (own.find_subcommand(name).expect("it was matched"), inner);
        }
        let (entry, matches) = self.chosen(&matches);
        let is_given = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        if let Some(arg) =
            own.get_arguments().find(|arg| arg.is_hide_set() && is_given(arg.get_id().as_str()))
        {
            let name = arg.get_long().map_or("a file".to_owned(), |long| format!("--{long}"));
            return Err(Error::Refused(format!("{name} is for a job, and not for frames")).into());
        }
        let mut plan = (entry.plan)(matches);
        plan.identity.flags.0.extend(input_flags(matches).0);
        let mut input: InputOptions = parsed(matches);
        input.wanted = plan.wanted.clone();
        Ok(FrameRunner::new(plan, input, parsed(matches))?)
    }

    /// The estimator of an `operator` in a state `folder`, or of the only one, and the values of each of its
    /// [frame options](Self::frame_options) that the job was given. A switch has none.
    pub fn saved_options(
        &self,
        folder: &Path,
        operator: Option<&str>,
    ) -> Result<(String, BTreeMap<String, Vec<String>>), JobError> {
        let (estimator, mut flags) = saved_flags(folder, operator)?;
        let commands = self.frame_options();
        let unknown =
            || SettingError::new("state", folder.display(), format!("its estimator {estimator} is unknown"));
        let command = commands.find_subcommand(&estimator).ok_or_else(unknown).map_err(Error::from)?;
        flags.0.retain(|name, _| {
            command.get_arguments().any(|arg| !arg.is_hide_set() && arg.get_long() == Some(name))
        });
        Ok((estimator, flags.0))
    }

    /// Gives a `runner` the keys that an `operator`, or the only one, has in the newest checkpoint of a state `folder`.
    /// The folder is not changed, and its job may be running.
    pub fn read_state(
        &self,
        runner: &mut FrameRunner,
        folder: &Path,
        operator: Option<&str>,
    ) -> Result<(), JobError> {
        Ok(runner.read_state(folder, operator, &self.entries)?)
    }
}
