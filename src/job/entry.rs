//! One estimator as a subcommand.

use std::ffi::OsStr;
use std::sync::Arc;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::options::StageOptions;
use super::plan::StagePlan;
use super::reporting::Reporting;
use crate::flags::Flags;
use crate::input::InputOptions;
use crate::state::Identity;
use crate::{Estimator, Operator, Schema, SettingError, Settings};

/// Options of an operator that leave no mark on its results.
const INDIFFERENT: &[&str] = &["max-keys", "plot", "plot-key", "rejects"];

pub(crate) struct EstimatorEntry {
    pub(crate) name: &'static str,
    /// Add the estimator's own flags and description, and those of its report.
    pub(crate) own_flags: fn(Command) -> Command,
    pub(crate) report_flags: fn(Command) -> Command,
    pub(crate) build: fn(&ArgMatches, Schema) -> Result<Operator, SettingError>,
    pub(crate) plan: fn(&ArgMatches) -> StagePlan,
    /// Subcommands of its own, and what each is for.
    pub(crate) children: Vec<(EstimatorEntry, &'static str)>,
}

impl EstimatorEntry {
    pub(crate) fn new<E: Estimator<Params: Args>, R: Reporting>() -> Self {
        Self {
            name: E::NAME,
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

    /// With the flags that [`plan`](Self::plan) reads, and no others.
    pub(crate) fn stage_command(&self) -> Command {
        let own = (self.own_flags)(Command::new(self.name));
        let about = own.get_about().cloned().unwrap_or_default();
        StageOptions::augment_args((self.report_flags)(Settings::augment_args(own))).about(about)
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
pub(crate) fn input_flags(matches: &ArgMatches) -> Flags {
    given(InputOptions::augment_args(Command::new("input")), matches)
}

/// Those of the `command`'s options that were given and that decide the results.
pub(crate) fn given(command: Command, matches: &ArgMatches) -> Flags {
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

pub(crate) fn parsed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).expect("the matches come from these same arguments")
}
