//! One estimator as a subcommand.

use std::ffi::OsStr;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::backtest::Reporting;
use super::options::JobOptions;
use super::run::Invocation;
use super::supervise::supervise;
use crate::error::Error;
use crate::flags::Flags;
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
    let (operator, flags, matches) = ((E::NAME.to_owned(), E::VERSION), flags::<E>(matches), matches.clone());
    let build = Box::new(move |schema, input: &InputOptions| {
        let operator = build::<E>(&matches, schema)?;
        let report = reporting.report(&operator, input)?;
        Ok((operator, report))
    });
    supervise(Invocation { operator, flags, job, input, build })
}

/// The options that decide the results: the estimator's, the settings, the input's, and `--at`.
fn flags<E: Estimator<Params: Args>>(matches: &ArgMatches) -> Flags {
    let command =
        InputOptions::augment_args(Settings::augment_args(E::Params::augment_args(Command::new(E::NAME))));
    let command = command.arg(Arg::new("at").long("at"));
    let flag = |arg: &Arg| {
        let (id, name) = (arg.get_id().as_str(), arg.get_long().filter(|&name| name != "max-keys")?);
        let values =
            matches.get_raw(id).filter(|_| matches.value_source(id) == Some(ValueSource::CommandLine))?;
        let text = |value: &OsStr| match arg.is_ignore_case_set() {
            true => value.to_string_lossy().to_lowercase(),
            false => value.to_string_lossy().into_owned(),
        };
        let values = Vec::from_iter(values.map(text));
        let is_default = arg.get_default_values().iter().map(|value| text(value)).eq(values.iter().cloned());
        (!is_default)
            .then(|| (name.to_owned(), if arg.get_action().takes_values() { values } else { Vec::new() }))
    };
    Flags(command.get_arguments().filter_map(flag).collect())
}

pub(super) fn parsed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).expect("the matches come from these same arguments")
}
