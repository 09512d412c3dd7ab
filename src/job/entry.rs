//! An estimator that a command or a pipeline file can name, with the flags that configure it.

use std::sync::Arc;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::options::{StageOptions, yield_taken_flags};
use super::plan::{Identity, StagePlan};
use super::reporting::Reporting;
use crate::flags::Flags;
use crate::input::InputOptions;
use crate::{Clock, Estimator, OnChange, Operator, Options, Schema, SettingError, Settings, Span};

/// The options of an operator that leave no mark on its results.
const INDIFFERENT_OPTIONS: &[&str] = &["max-keys", "plot", "plot-key", "rejects"];

#[derive(Clone)]
pub(crate) struct EstimatorEntry {
    /// The subcommand.
    pub(crate) name: &'static str,
    /// The name under which the estimator's state is saved.
    pub(crate) estimator: &'static str,
    /// Adds the estimator's own flags and description to a command.
    pub(crate) own_flags: fn(Command) -> Command,
    /// Adds the flags of the estimator's report.
    pub(crate) report_flags: fn(Command) -> Command,
    pub(crate) build: fn(&ArgMatches, Schema) -> Result<Operator, SettingError>,
    pub(crate) plan: fn(&ArgMatches) -> StagePlan,
    /// The entry's own subcommands, each with what it is for.
    pub(crate) children: Vec<(EstimatorEntry, &'static str)>,
}

impl EstimatorEntry {
    pub(crate) fn new<E: Estimator<Params: Args>, R: Reporting>() -> Self {
        Self {
            name: E::NAME,
            estimator: E::NAME,
            own_flags: E::Params::augment_args,
            report_flags: R::augment_args,
            build: build::<E>,
            plan: plan::<E, R>,
            children: Vec::new(),
        }
    }

    pub(crate) fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// A command with the flags that [`plan`](Self::plan) reads, and no others.
    pub(crate) fn stage_command(&self) -> Command {
        let own = (self.own_flags)(Command::new(self.name));
        let about = own.get_about().cloned().unwrap_or_default();
        yield_taken_flags(StageOptions::augment_args((self.report_flags)(Settings::augment_args(own))))
            .about(about)
    }
}

fn build<E: Estimator<Params: Args>>(matches: &ArgMatches, schema: Schema) -> Result<Operator, SettingError> {
    Operator::new::<E>(&parsed(matches), schema, &parsed(matches))
}

/// The estimator as a stage that has the job's first source to itself, and no sink yet.
fn plan<E: Estimator<Params: Args>, R: Reporting>(matches: &ArgMatches) -> StagePlan {
    let own_command = || E::Params::augment_args(Command::new(E::NAME));
    let mut options: StageOptions = parsed(matches);
    options.also_read = parsed::<R>(matches).reads();
    let flags = given_flags(
        yield_taken_flags(StageOptions::augment_args(Settings::augment_args(own_command()))),
        matches,
    );
    let wanted = E::inputs(&parsed(matches));

    let matches = matches.clone();
    let build = Arc::new(move |schema, input: &InputOptions| {
        let mut operator = build::<E>(&matches, schema)?;
        if !operator.lists_own_options {
            list_flags(&own_command(), &matches, &mut operator.options);
        }
        let report = parsed::<R>(&matches).report(&operator, input)?;
        Ok((operator, report))
    });
    StagePlan {
        identity: Identity { name: E::NAME.to_owned(), estimator: (E::NAME.to_owned(), E::VERSION), flags },
        source: 0,
        upstream: None,
        values: None,
        wanted,
        build,
        options,
        sinks: Vec::new(),
    }
}

/// Lists the flags of an estimator that does not list its own options. Any of them may shape its state.
fn list_flags(command: &Command, matches: &ArgMatches, options: &mut Options) {
    let canonical = |text: &String| {
        if let Ok(whole) = text.parse::<i128>() {
            return whole.to_string();
        }
        if let Ok(number) = text.parse::<f64>() {
            return number.to_string();
        }
        let interval = text.parse::<Span>().ok().and_then(|span| span.on(Clock::Dates, "").ok());
        interval.map_or(text.clone(), |interval| interval.to_string())
    };
    for argument in command.get_arguments() {
        let name = argument.get_long().unwrap_or(argument.get_id().as_str());
        let texts = texts(argument, matches);
        if argument.get_action().takes_values() {
            let value = (!texts.is_empty()).then(|| Vec::from_iter(texts.iter().map(canonical)).join(","));
            options.set(name, value, OnChange::Rebuild);
        } else {
            options.switch(name, is_given(argument, matches), OnChange::Rebuild);
        }
    }
}

/// The options of a source that were given.
pub(crate) fn input_flags(matches: &ArgMatches) -> Flags {
    given_flags(InputOptions::augment_args(Command::new("input")), matches)
}

/// The `command`'s options that decide the results, and that were given other than their defaults.
fn given_flags(command: Command, matches: &ArgMatches) -> Flags {
    let mut flags = Flags::default();
    for argument in command.get_arguments() {
        let Some(name) = argument.get_long() else { continue };
        if INDIFFERENT_OPTIONS.contains(&name) || !is_given(argument, matches) {
            continue;
        }
        let values = texts(argument, matches);
        let defaults =
            argument.get_default_values().iter().map(|value| fold_case(argument, &value.to_string_lossy()));
        if !defaults.eq(values.iter().cloned()) {
            let takes_values = argument.get_action().takes_values();
            flags.0.insert(name.to_owned(), if takes_values { values } else { Vec::new() });
        }
    }
    flags
}

fn is_given(argument: &Arg, matches: &ArgMatches) -> bool {
    matches.value_source(argument.get_id().as_str()) == Some(ValueSource::CommandLine)
}

/// An argument's values as text, whether they were given or are its defaults.
fn texts(argument: &Arg, matches: &ArgMatches) -> Vec<String> {
    let values = matches.get_raw(argument.get_id().as_str()).into_iter().flatten();
    values.map(|value| fold_case(argument, &value.to_string_lossy())).collect()
}

fn fold_case(argument: &Arg, text: &str) -> String {
    if argument.is_ignore_case_set() { text.to_lowercase() } else { text.to_owned() }
}

pub(crate) fn parsed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).expect("the matches come from these same arguments")
}
