//! The keys of each kind of table, which are the long flags of the one-line commands.

use clap::{Arg, Args, Command};

use super::mistake::Mistake;
use super::query_keys;
use super::spelling::{nearest, suggestion};
use super::table::{Section, TomlTable};
use crate::input::InputOptions;
use crate::job::{EstimatorEntry, InputList, JobOptions, SinkOptions};

#[derive(clap::Args)]
pub(super) struct SourceKeys {
    /// In a cluster, the one process that reads these inputs [default: each reads them]
    #[arg(long, value_name = "I")]
    pub(super) process: Option<usize>,
}

/// For each kind of table, a command whose arguments are the table's keys.
pub(super) struct Grammar<'a> {
    pub(super) job: Command,
    pub(super) source: Command,
    pub(super) query: Command,
    pub(super) sink: Command,
    pub(super) kinds: Vec<OperatorKind<'a>>,
}

/// A value of an operator's `kind`.
pub(super) struct OperatorKind<'a> {
    pub(super) name: String,
    pub(super) entry: &'a EstimatorEntry,
    pub(super) command: Command,
}

impl<'a> Grammar<'a> {
    pub(super) fn new(entries: &'a [EstimatorEntry]) -> Self {
        let source = InputList::augment_args(Command::new("source"));
        let source = InputOptions::augment_args(source);
        let source = SourceKeys::augment_args(source);
        let from = key("from", "The operator whose rows it writes [default: the only one]");
        let sink = SinkOptions::augment_args(Command::new("sink").arg(from));
        let mut kinds = Vec::new();
        for entry in entries {
            kinds.push(OperatorKind::new(entry.name.to_owned(), entry));
            for (child, _) in &entry.children {
                kinds.push(OperatorKind::new(format!("{} {}", entry.name, child.name), child));
            }
        }
        Self {
            job: Self::job(),
            source: built(source),
            query: query_keys::command(),
            sink: built(sink),
            kinds,
        }
    }

    pub(super) fn job() -> Command {
        built(JobOptions::augment_args(Command::new("job")))
    }

    pub(super) fn command(&self, table: &TomlTable) -> Result<&Command, Mistake> {
        Ok(match table.section {
            Section::Job => &self.job,
            Section::Source => &self.source,
            Section::Operator => &self.kind(table)?.command,
            Section::Query => &self.query,
            Section::Sink => &self.sink,
        })
    }

    pub(super) fn kind(&self, operator: &TomlTable) -> Result<&OperatorKind<'a>, Mistake> {
        let names: Vec<_> = self.kinds.iter().map(|kind| kind.name.as_str()).collect();
        let problem = match &operator.texts("kind")[..] {
            [name] => match self.kinds.iter().find(|kind| kind.name == *name) {
                Some(kind) => return Ok(kind),
                None => format!("there is no kind {name:?}; {}", suggestion(name, &names)),
            },
            _ => format!("`kind` must be one of {}", names.join(", ")),
        };
        Err(operator.mistake("kind", problem))
    }

    /// The mistake of a key that is not among its table's keys, which are the arguments of `command`.
    pub(super) fn unknown_key(&self, table: &TomlTable, command: &Command, key: &str) -> Mistake {
        let mut known: Vec<_> = command.get_arguments().map(name).collect();
        if table.section == Section::Job {
            known.extend(Section::NAMED.map(|(word, _)| word));
        }
        let advice = if table.section == Section::Query {
            // A field is listed both with underscores and with dashes. Only the latter is offered.
            known.retain(|name| !name.contains('_'));
            suggestion(if key == "from" { "operator" } else { key }, &known)
        } else {
            self.advice(key, &known)
        };
        let meant = nearest(key, &known).filter(|meant| !table.mentions(meant)).map(str::to_owned);
        Mistake { meant, ..table.mistake(key, format!("unknown key `{key}`; {advice}")) }
    }

    /// Says which other table `key` belongs in, or else suggests one of the `known` keys.
    fn advice(&self, key: &str, known: &[&str]) -> String {
        let has_key = |command: &Command| command.get_arguments().any(|arg| name(arg) == key);
        let kinds: Vec<_> =
            self.kinds.iter().filter(|kind| has_key(&kind.command)).map(|kind| kind.name.as_str()).collect();
        if has_key(&self.job) {
            "it belongs above the first table".to_owned()
        } else if has_key(&self.source) {
            "it belongs to a source".to_owned()
        } else if has_key(&self.sink) {
            "it belongs to a sink".to_owned()
        } else if kinds.len() == self.kinds.len() {
            "it belongs to an operator".to_owned()
        } else if !kinds.is_empty() {
            format!("it belongs to an operator of the kind {}", kinds.join(" or "))
        } else if has_key(&self.query) && nearest(key, known).is_none() {
            "it belongs to a query".to_owned()
        } else {
            suggestion(key, known)
        }
    }
}

impl<'a> OperatorKind<'a> {
    fn new(name: String, entry: &'a EstimatorEntry) -> Self {
        let command = entry.stage_command().args([
            key("kind", "The method"),
            key("from", "The source or operator that it reads [default: the only source]"),
            key("value", "Its value columns, among those of its source or in the rows that it reads")
                .action(clap::ArgAction::Append),
        ]);
        Self { name, entry, command: built(command) }
    }
}

fn key(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).help(help)
}

/// Makes a command ready to parse a table's words, and to have its arguments inspected.
fn built(command: Command) -> Command {
    let mut command = command.no_binary_name(true).disable_help_flag(true).disable_version_flag(true);
    command.build();
    command
}

/// The key that stands for an argument.
pub(super) fn name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or(arg.get_id().as_str())
}
