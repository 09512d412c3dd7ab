//! The estimators that the command line offers.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command};

use super::completions::Completions;
use super::demo::DemoOptions;
use super::signals::{STANDARD_OUTPUT, exit_code, run_job};
use super::state::StateOptions;
use crate::console::Console;
use crate::job::{AlertReporting, ForecastReporting, NoReport, RecordReporting};
use crate::job::{EstimatorEntry, JobOptions, parsed};
use crate::pipeline;
use crate::report::{LabelReport, LikelihoodReport, RegressionReport};
use crate::{
    Backtest, Classify, Density, Estimator, Folds, Forecast, Mixture, Monitor, Operator, Rbf, Schema, Smooth,
};

/// Estimators by name. The default one holds the built-in ones.
///
/// A program whose `main` is `Registry::default().with::<Mine>().main()` is kernelflow with one
/// more subcommand.
pub struct Registry {
    pub(super) entries: Vec<EstimatorEntry>,
}

impl Default for Registry {
    fn default() -> Self {
        let mut registry = Self { entries: Vec::new() }
            .with::<Forecast>()
            .with::<Density>()
            .with::<Mixture>()
            .with::<Monitor>()
            .with::<Smooth>()
            .with::<Rbf>()
            .with::<Classify>();
        let mut backtest = EstimatorEntry::new::<Backtest, ForecastReporting>();
        let forecast = EstimatorEntry::new::<Backtest, ForecastReporting>().named(Forecast::NAME);
        backtest.children.push((forecast, "Replay a file through forecast, as backtest does by itself"));
        let about = "Replay a file through monitor, and score its alerts against labelled intervals";
        backtest.children.push((EstimatorEntry::new::<Monitor, AlertReporting>(), about));
        let about = "Replay a file through classify, or cross-validate it, and count how often it is right";
        backtest
            .children
            .push((EstimatorEntry::new::<Folds<Classify>, RecordReporting<LabelReport>>(), about));
        let about = "Replay a file through density, or cross-validate it, and give the mean log density";
        backtest
            .children
            .push((EstimatorEntry::new::<Folds<Density>, RecordReporting<LikelihoodReport>>(), about));
        let about = "Replay a file through smooth, or cross-validate it, and give its errors";
        backtest
            .children
            .push((EstimatorEntry::new::<Folds<Smooth>, RecordReporting<RegressionReport>>(), about));
        let about = "Replay a file through rbf, or cross-validate it, and give its errors";
        backtest
            .children
            .push((EstimatorEntry::new::<Folds<Rbf>, RecordReporting<RegressionReport>>(), about));
        registry.entries.push(backtest);
        registry
    }
}

impl Registry {
    /// Adds an estimator, in place of any of the same name.
    #[must_use]
    pub fn with<E: Estimator<Params: Args>>(mut self) -> Self {
        self.entries.retain(|entry| entry.name != E::NAME);
        self.entries.push(EstimatorEntry::new::<E, NoReport>());
        self
    }

    /// The names of the estimators.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.entries.iter().map(|entry| entry.name)
    }

    /// An operator from an estimator's name followed by its flags and those of [`Settings`](crate::Settings),
    /// such as `["density", "--window", "6h"]`.
    pub fn operator(
        &self,
        arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
        schema: Schema,
    ) -> Result<Operator, clap::Error> {
        let matches = self.command(false).no_binary_name(true).try_get_matches_from(arguments)?;
        let (entry, matches) = self.chosen(&matches);
        (entry.build)(matches, schema).map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))
    }

    /// Runs the command line of this process. The caller must then exit, with the code returned.
    pub fn main(&self) -> ExitCode {
        self.main_with(std::env::args_os())
    }

    /// Does the same for these `arguments`, of which the first is the program's name.
    pub fn main_with(&self, arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> ExitCode {
        // glibc hands each epoch's buffers back to the kernel, which costs a tenth of a quick job, until it
        // has seen a larger block freed. See the dynamic thresholds in mallopt(3).
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        let command = self.command(true).subcommands(pipeline::commands());
        let command = command.subcommand(DemoOptions::augment_args(Command::new("demo")));
        let command = command.subcommand(StateOptions::augment_args(Command::new("state")));
        let command = command.subcommand(Completions::augment_args(Command::new("completions")));
        let matches = command.clone().get_matches_from(arguments);
        let report = |outcome| exit_code(outcome, Some(STANDARD_OUTPUT), &Console::warnings_only());
        let (plan, matches) = match matches.subcommand() {
            Some(("check", matches)) => return report(pipeline::check(&self.entries, matches)),
            Some(("schema", _)) => return report(pipeline::schema(&self.entries)),
            Some(("completions", matches)) => return report(parsed::<Completions>(matches).print(command)),
            Some(("state", matches)) => return report(parsed::<StateOptions>(matches).run(&self.entries)),
            Some(("demo", matches)) => (parsed::<DemoOptions>(matches).start(&self.entries), matches),
            Some(("run", matches)) => (pipeline::plan(&self.entries, matches), matches),
            _ => {
                let (entry, matches) = self.chosen(&matches);
                (entry.job(matches, &self.entries), matches)
            }
        };
        match plan {
            Ok(plan) => run_job(plan),
            Err(error) => exit_code(
                Err(error),
                None,
                &Console::warnings_only().with_format(JobOptions::log_format_in(matches)),
            ),
        }
    }

    pub(super) fn command(&self, job: bool) -> Command {
        Command::new("kernelflow")
            .version(env!("CARGO_PKG_VERSION"))
            .about("Kernel methods over keyed sliding windows, updated as records arrive")
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands(self.entries.iter().map(|entry| entry.command(job)))
    }

    pub(super) fn chosen<'a>(&self, matches: &'a ArgMatches) -> (&EstimatorEntry, &'a ArgMatches) {
        let (name, matches) = matches.subcommand().expect("a subcommand is required");
        let entry = self.entries.iter().find(|entry| entry.name == name);
        entry.expect("every subcommand is an entry").chosen(matches)
    }
}
