//! One estimator as a subcommand.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::backtest::Reporting;
use super::options::{InputList, JobOptions, StageOptions};
use super::pipeline::{Pipeline, SourcePlan, StagePlan};
use super::sink::SinkOptions;
use crate::checkpoint::Identity;
use crate::error::Error;
use crate::flags::Flags;
use crate::input::{InputOptions, Source};
use crate::{Estimator, Operator, Schema, SettingError, Settings};

/// Options of an operator that leave no mark on its results.
const INDIFFERENT: &[&str] = &["max-keys", "plot", "plot-key", "rejects"];

pub(super) struct Entry {
    pub(super) name: &'static str,
    /// Add the estimator's own flags and description, and those of its report.
    own_flags: fn(Command) -> Command,
    report_flags: fn(Command) -> Command,
    pub(super) build: fn(&ArgMatches, Schema) -> Result<Operator, SettingError>,
    pub(super) plan: fn(&ArgMatches) -> StagePlan,
    /// Subcommands of its own, and what each is for.
    pub(super) children: Vec<(Entry, &'static str)>,
}

impl Entry {
    pub(super) fn new<E: Estimator<Params: Args>, R: Reporting>() -> Self {
        Self {
            name: E::NAME,
            own_flags: E::Params::augment_args,
            report_flags: R::augment_args,
            build: build::<E>,
            plan: plan::<E, R>,
            children: Vec::new(),
        }
    }

    pub(super) fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// With the flags of an operator, and perhaps those of the `job` around it.
    pub(super) fn command(&self, job: bool) -> Command {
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

    /// With the flags that [`plan`](Self::plan) reads, and no others.
    pub(super) fn stage_command(&self) -> Command {
        let own = (self.own_flags)(Command::new(self.name));
        let about = own.get_about().cloned().unwrap_or_default();
        StageOptions::augment_args((self.report_flags)(Settings::augment_args(own))).about(about)
    }

    /// The job of a one-line command.
    pub(super) fn pipeline(&self, matches: &ArgMatches) -> Result<Pipeline, Error> {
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
        Ok(Pipeline::new(vec![SourcePlan { name: "input".into(), inputs, options }], vec![stage], job))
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

/// The estimator as a stage that has the job's first source to itself, and no sink yet.
fn plan<E: Estimator<Params: Args>, R: Reporting>(matches: &ArgMatches) -> StagePlan {
    let (mut options, reporting): (StageOptions, R) = (parsed(matches), parsed(matches));
    options.also_read = reporting.reads();
    let (name, own) = (E::NAME.to_owned(), matches.clone());
    let build = Arc::new(move |schema, input: &InputOptions| {
        let operator = build::<E>(&own, schema)?;
        let report = parsed::<R>(&own).report(&operator, input)?;
        Ok((operator, report))
    });
    let flags = given(
        StageOptions::augment_args(Settings::augment_args(E::Params::augment_args(Command::new(E::NAME)))),
        matches,
    );
    StagePlan {
        identity: Identity { estimator: (name.clone(), E::VERSION), name, flags },
        source: 0,
        upstream: None,
        values: None,
        wanted: E::inputs(&parsed(matches)),
        build,
        options,
        sinks: Vec::new(),
    }
}

/// The options of a source that were given.
pub(super) fn input_flags(matches: &ArgMatches) -> Flags {
    given(InputOptions::augment_args(Command::new("input")), matches)
}

/// Those of the `command`'s options that were given and that decide the results.
pub(super) fn given(command: Command, matches: &ArgMatches) -> Flags {
    let flag = |arg: &Arg| {
        let (id, name) =
            (arg.get_id().as_str(), arg.get_long().filter(|&name| !INDIFFERENT.contains(&name))?);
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
