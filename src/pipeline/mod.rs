//! Pipeline files: `run`, `check` and `schema`.
//!
//! A [`document`] is a list of [`table`]s. Each becomes the [`arguments`] of the same options that
//! the one-line commands parse, as the [`grammar`] lists them. The [`assembly`] joins those into a
//! pipeline, which a [`trial`] builds on the inputs' columns.
//!
//! Every step stops at a table's first mistake. To find them all, the keys at fault are withdrawn
//! and the steps are taken again.

mod arguments;
mod assembly;
mod document;
mod grammar;
mod guess;
mod links;
mod mistake;
mod paths;
mod query;
mod query_keys;
mod schema;
mod spelling;
mod table;
mod trial;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::builder::Resettable;
use clap::{ArgMatches, Args, Command};

use crate::error::Error;
use crate::job::{EstimatorEntry, JobOptions, JobPlan, check_state, parsed};
use crate::limits;
use document::Document;
use grammar::Grammar;

#[derive(clap::Args)]
struct FileOptions {
    /// The pipeline, in TOML; the options given here override its own
    #[arg(value_name = "FILE", help_heading = "Arguments")]
    pipeline: PathBuf,
}

pub(crate) fn commands() -> [Command; 3] {
    let with_file = |name| {
        // What an option requires may be in the file.
        let job =
            JobOptions::augment_args(Command::new(name)).mut_args(|arg| arg.requires(Resettable::Reset));
        FileOptions::augment_args(job)
    };
    [
        with_file("run").about("Run the sources, operators, queries and sinks of a pipeline file"),
        with_file("check").about("Report every mistake in a pipeline file, and what it would do with its saved state; write nothing"),
        Command::new("schema").about("Print the JSON Schema of pipeline files"),
    ]
}

/// The job that `run` is to run.
pub(crate) fn plan(entries: &[EstimatorEntry], matches: &ArgMatches) -> Result<JobPlan, Error> {
    pipeline(open(matches)?, entries)
}

pub(crate) fn check(entries: &[EstimatorEntry], matches: &ArgMatches) -> Result<(), Error> {
    let mut document = open(matches)?;
    document.check_only();
    let mut lines = vec![format!("{}: no mistakes in {}", document.name(), document.contents())];
    let plan = pipeline(document, entries)?;
    lines.extend(check_state(&plan)?);
    if plan.job.quiet {
        Ok(())
    } else {
        print(lines.join(
            "
",
        ))
    }
}

pub(crate) fn schema(entries: &[EstimatorEntry]) -> Result<(), Error> {
    print(format!("{:#}", schema::schema(&Grammar::new(entries))))
}

/// A pipeline that is part of the program.
pub(crate) fn built_in(text: &str, entries: &[EstimatorEntry]) -> Result<JobPlan, Error> {
    pipeline(Document::parse(Path::new("built-in"), text), entries)
}

fn print(text: String) -> Result<(), Error> {
    writeln!(io::stdout(), "{text}").map_err(Error::io("standard output"))
}

fn open(matches: &ArgMatches) -> Result<Document, Error> {
    let mut document = Document::read(&parsed::<FileOptions>(matches).pipeline)?;
    document.tables[0].override_with(&Grammar::job(), matches);
    Ok(document)
}

/// The job that a document describes, or all its mistakes.
fn pipeline(mut document: Document, entries: &[EstimatorEntry]) -> Result<JobPlan, Error> {
    let grammar = Grammar::new(entries);
    while document.is_legible && document.mistakes.len() < limits::MISTAKES {
        let mut found = Vec::new();
        let plan = assembly::assemble(&document, &grammar, &mut found);
        if let Some(plan) = plan
            && found.is_empty()
            && document.mistakes.is_empty()
        {
            return Ok(JobPlan { estimators: entries.to_vec(), ..plan });
        }
        if !document.withdraw(found) {
            break;
        }
    }
    Err(Error::Refused(document.report()))
}
