//! An estimator as a subcommand, which describes a whole job in one line.

use std::io::{self, IsTerminal};

use clap::{ArgMatches, Args, Command};

use crate::Settings;
use crate::error::Error;
use crate::input::{InputLocation, InputOptions};
use crate::job::{
    EstimatorEntry, InputList, JobOptions, JobPlan, SinkOptions, SourcePlan, StageOptions, input_flags,
    parsed, yield_taken_flags,
};

impl EstimatorEntry {
    /// The subcommand, with the flags of an operator and perhaps those of the `job` around it.
    pub(crate) fn command(&self, job: bool) -> Command {
        let own = (self.own_flags)(Command::new(self.name));
        let about = own.get_about().cloned().unwrap_or_default();
        let mut command = Settings::augment_args(own);
        if job {
            command = (self.report_flags)(command);
            command = InputOptions::augment_args(command);
            command = InputList::augment_args(command);
            command = SinkOptions::augment_args(command);
            command = StageOptions::augment_args(command);
            command = JobOptions::augment_args(command);
        }
        yield_taken_flags(command)
            .about(about)
            .long_about(None)
            // So that a negative number gets the option's own message.
            .mut_args(|arg| {
                let takes_numbers = arg.get_action().takes_values() && !arg.is_positional();
                if takes_numbers { arg.allow_negative_numbers(true) } else { arg }
            })
            .subcommands(self.children.iter().map(|(child, about)| child.command(job).about(about)))
            .args_conflicts_with_subcommands(true)
            .disable_help_subcommand(true)
    }

    /// The job of a one-line command, in a program that has these `estimators`.
    pub(crate) fn job(&self, matches: &ArgMatches, estimators: &[Self]) -> Result<JobPlan, Error> {
        let job: JobOptions = parsed(matches);
        let mut inputs = parsed::<InputList>(matches).sources();
        if inputs.is_empty() && job.hosts.is_empty() && job.serve.is_none() {
            if io::stdin().is_terminal() {
                let problem = "name a file, or - to read standard input".into();
                return Err(Error::Input { name: "no input".into(), problem });
            }
            inputs.push(InputLocation::Stdin);
        }
        let mut stage = (self.plan)(matches);
        stage.identity.flags.0.extend(input_flags(matches).0);
        stage.sinks.push(parsed(matches));
        let mut options: InputOptions = parsed(matches);
        options.wanted = stage.wanted.clone();
        let source = SourcePlan { name: "input".into(), inputs, options };
        Ok(JobPlan { estimators: estimators.to_vec(), ..JobPlan::new(vec![source], vec![stage], job) })
    }

    /// The innermost subcommand that was given, and its arguments.
    pub(crate) fn chosen<'a>(&self, matches: &'a ArgMatches) -> (&Self, &'a ArgMatches) {
        for (child, _) in &self.children {
            if let Some(matches) = matches.subcommand_matches(child.name) {
                return child.chosen(matches);
            }
        }
        (self, matches)
    }
}
