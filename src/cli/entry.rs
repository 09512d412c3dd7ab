//! One estimator as a subcommand.

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::backtest::Reporting;
use super::options::JobOptions;
use crate::error::Error;
use crate::input::InputOptions;
use crate::{Estimator, Operator, Schema, SettingError, Settings};

pub(super) struct Entry {
    pub(super) name: &'static str,
    /// Add the estimator's own flags and description, and the flags of a whole job.
    own_flags: fn(Command) -> Command,
    job_flags: fn(Command) -> Command,
    pub(super) build: fn(&ArgMatches, Schema) -> Result<Operator, SettingError>,
    pub(super) run: fn(&ArgMatches) -> Result<(), Error>,
    /// Subcommands of its own, and what each is for.
    pub(super) children: Vec<(Entry, &'static str)>,
}

impl Entry {
    pub(super) fn new<E: Estimator<Params: Args>, R: Reporting>() -> Self {
        Self {
            name: E::NAME,
            own_flags: E::Params::augment_args,
            job_flags: |command| {
                JobOptions::augment_args(InputOptions::augment_args(R::augment_args(command)))
            },
            build: build::<E>,
            run: run::<E, R>,
            children: Vec::new(),
        }
    }

    /// With the flags of an operator, and perhaps those of the `job` around it.
    pub(super) fn command(&self, job: bool) -> Command {
        let own = (self.own_flags)(Command::new(self.name));
        let about = own.get_about().cloned().unwrap_or_default();
        let command = Settings::augment_args(own);
        let command = if job { (self.job_flags)(command) } else { command };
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

    /// The innermost subcommand that was given, and its arguments.
    pub(super) fn chosen<'a>(&self, matches: &'a ArgMatches) -> (&Self, &'a ArgMatches) {
        let child = |(child, _): &'_ (Self, _)| matches.subcommand_matches(child.name);
        match self.children.iter().find_map(|entry| Some((&entry.0, child(entry)?))) {
            Some((child, matches)) => child.chosen(matches),
            None => (self, matches),
        }
    }
}

fn build<E: Estimator<Params: Args>>(matches: &ArgMatches, schema: Schema) -> Result<Operator, SettingError> {
    Operator::new::<E>(&parsed(matches), schema, &parsed(matches))
}

fn run<E: Estimator<Params: Args>, R: Reporting>(matches: &ArgMatches) -> Result<(), Error> {
    let (mut job, mut input, reporting): (JobOptions, InputOptions, R) =
        (parsed(matches), parsed(matches), parsed(matches));
    (input.wanted, job.also_read) = (E::inputs(&parsed(matches)), reporting.reads());
    super::run::run(&job, input, &|schema, input| {
        let operator = build::<E>(matches, schema)?;
        let report = reporting.report(&operator, input)?;
        Ok((operator, report))
    })
}

fn parsed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).expect("the matches come from these same arguments")
}
