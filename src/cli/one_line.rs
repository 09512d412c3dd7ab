//! An estimator as a subcommand, which describes a whole job in one line.

use std::io::{self, IsTerminal};

use clap::{ArgMatches, Args, Command};

use crate::Settings;
use crate::error::Error;
use crate::input::{InputOptions, Source};
use crate::job::{
    EstimatorEntry, InputList, JobOptions, JobPlan, SinkOptions, SourcePlan, StageOptions, input_flags,
    parsed,
};

impl EstimatorEntry {
    /// With the flags of an operator, and perhaps those of the `job` around it.
    pub(crate) fn command(&self, job: bool) -> Command {
        let own = (self.own_flags)(Command::new(self.name));
        let about = own.get_about().cloned().unwrap_or_default();
        let command = Settings::augment_args(own);
        let around = [
            self.report_flags,
            InputOptions::augment_args,
            InputList::augment_args,
            SinkOptions::augment_args,
            StageOptions::augment_args,
            JobOptions::augment_args,
        ];
        let command = around.iter().filter(|_| job).fold(command, |command, flags| flags(command));
        command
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

    /// The job of a one-line command.
    pub(crate) fn pipeline(&self, matches: &ArgMatches) -> Result<JobPlan, Error> {
        let (mut inputs, job): (_, JobOptions) = (parsed::<InputList>(matches).sources(), parsed(matches));
        if inputs.is_empty() && job.hosts.is_empty() && job.serve.is_none() {
            if io::stdin().is_terminal() {
                let problem = "name a file, or - to read standard input".into();
                return Err(Error::Input { name: "no input".into(), problem });
            }
            inputs.push(Source::Stdin);
        }
        let (mut stage, mut options): (_, InputOptions) = ((self.plan)(matches), parsed(matches));
        options.wanted = stage.wanted.clone();
        stage.identity.flags.0.extend(input_flags(matches).0);
        stage.sinks.push(parsed(matches));
        Ok(JobPlan::new(vec![SourcePlan { name: "input".into(), inputs, options }], vec![stage], job))
    }

    /// The innermost subcommand that was given, and its arguments.
    pub(crate) fn chosen<'a>(&self, matches: &'a ArgMatches) -> (&Self, &'a ArgMatches) {
        let child = |(child, _): &'_ (Self, _)| matches.subcommand_matches(child.name);
        match self.children.iter().find_map(|entry| Some((&entry.0, child(entry)?))) {
            Some((child, matches)) => child.chosen(matches),
            None => (self, matches),
        }
    }
}
