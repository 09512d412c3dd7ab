//! The estimators that the command line offers.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::options::JobOptions;
use crate::error::Error;
use crate::input::InputOptions;
use crate::{
    Density, Estimator, Forecast, Inputs, Mixture, Monitor, Operator, Schema, SettingError, Settings,
};

/// Estimators by name. The default one holds the built-in ones.
///
/// A program whose `main` is `Registry::default().with::<Mine>().main()` is kernelflow with one
/// more subcommand.
pub struct Registry {
    entries: Vec<Entry>,
}

struct Entry {
    name: &'static str,
    /// Adds the estimator's own flags and description.
    augment: fn(Command) -> Command,
    inputs: fn(&ArgMatches) -> Inputs,
    build: fn(&ArgMatches, Schema) -> Result<Operator, SettingError>,
}

impl Default for Registry {
    fn default() -> Self {
        Self { entries: Vec::new() }.with::<Forecast>().with::<Density>().with::<Mixture>().with::<Monitor>()
    }
}

impl Registry {
    /// Adds an estimator, in place of any of the same name.
    #[must_use]
    pub fn with<E: Estimator<Params: Args>>(mut self) -> Self {
        self.entries.retain(|entry| entry.name != E::NAME);
        let build =
            |matches: &ArgMatches, schema| Operator::new::<E>(&parsed(matches), schema, &parsed(matches));
        let inputs = |matches: &ArgMatches| E::inputs(&parsed(matches));
        self.entries.push(Entry { name: E::NAME, augment: E::Params::augment_args, inputs, build });
        self
    }

    /// The names of the estimators.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.entries.iter().map(|entry| entry.name)
    }

    /// An operator from an estimator's name followed by its flags and those of [`Settings`],
    /// such as `["density", "--window", "6h"]`.
    pub fn operator(
        &self,
        arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
        schema: Schema,
    ) -> Result<Operator, clap::Error> {
        let matches = self.command(|command| command).no_binary_name(true).try_get_matches_from(arguments)?;
        let (entry, matches) = self.chosen(&matches);
        (entry.build)(matches, schema).map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))
    }

    /// Runs the command line of this process. The caller should exit with the code returned.
    pub fn main(&self) -> ExitCode {
        let matches = self
            .command(|command| JobOptions::augment_args(InputOptions::augment_args(command)))
            .get_matches();
        let (entry, matches) = self.chosen(&matches);
        let mut input: InputOptions = parsed(matches);
        input.wanted = (entry.inputs)(matches);
        match super::run::run(&parsed(matches), input, |schema| (entry.build)(matches, schema)) {
            Ok(()) => ExitCode::SUCCESS,
            // Whoever reads the results has seen enough.
            Err(Error::Io { error, .. }) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
            Err(error) => {
                _ = writeln!(io::stderr(), "error: {error}");
                ExitCode::from(if matches!(error, Error::Setting(_) | Error::Input { .. }) { 2 } else { 1 })
            }
        }
    }

    fn command(&self, augment: impl Fn(Command) -> Command) -> Command {
        let subcommand = |entry: &Entry| {
            let own = (entry.augment)(Command::new(entry.name));
            let about = own.get_about().cloned().unwrap_or_default();
            let command = augment(Settings::augment_args(own)).about(about).long_about(None);
            // So that a negative number gets the option's own message.
            command.mut_args(|arg| {
                if arg.get_action().takes_values() && !arg.is_positional() {
                    arg.allow_negative_numbers(true)
                } else {
                    arg
                }
            })
        };
        Command::new("kernelflow")
            .version(env!("CARGO_PKG_VERSION"))
            .about("Kernel methods over keyed sliding windows, updated as records arrive")
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands(self.entries.iter().map(subcommand))
    }

    fn chosen<'a>(&self, matches: &'a ArgMatches) -> (&Entry, &'a ArgMatches) {
        let (name, matches) = matches.subcommand().expect("a subcommand is required");
        (self.entries.iter().find(|entry| entry.name == name).expect("every subcommand is an entry"), matches)
    }
}

fn parsed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).expect("the matches come from these same arguments")
}
