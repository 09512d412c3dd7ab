//! Parses a table as the flags that its keys stand for.

use std::any::TypeId;
use std::error::Error as _;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;

use super::document::Document;
use super::grammar::{Grammar, name};
use super::mistake::Mistake;
use super::table::{TomlKey, TomlTable};

pub(super) struct TableParser<'a> {
    pub(super) document: &'a Document,
    pub(super) grammar: &'a Grammar<'a>,
}

/// A key whose value its argument accepts.
struct AcceptedKey<'a> {
    key: &'a TomlKey,
    arg: &'a Arg,
    words: Vec<OsString>,
    /// The error that names the required arguments which are missing if this key is given alone.
    missing_when_alone: Option<clap::Error>,
}

impl TableParser<'_> {
    /// Parses a table as the arguments of `command`. Fails with a mistake for each key that is wrong
    /// in itself, or else with the first conflict or missing key.
    pub(super) fn parse(&self, table: &TomlTable, command: &Command) -> Result<ArgMatches, Vec<Mistake>> {
        let mut accepted = Vec::new();
        let mut mistakes = Vec::new();
        for key in &table.keys {
            let Some(arg) = command.get_arguments().find(|arg| is_called(arg, &key.name)) else {
                mistakes.push(self.grammar.unknown_key(table, command, &key.name));
                continue;
            };
            match self.parse_alone(command, key, arg) {
                Ok(key) => accepted.push(key),
                Err(problem) => mistakes.push(table.mistake(&key.name, problem)),
            }
        }
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        // Positional arguments follow `--`, so they must come last.
        accepted.sort_by_key(|key| key.arg.is_positional());
        let words: Vec<_> = accepted.iter().flat_map(|key| key.words.clone()).collect();
        parse_words(command, &words)
            .map_err(|error| vec![combination_mistake(table, command, &accepted, &error)])
    }

    fn parse_alone<'k>(
        &self,
        command: &Command,
        key: &'k TomlKey,
        arg: &'k Arg,
    ) -> Result<AcceptedKey<'k>, String> {
        let words = self.words(key, arg)?;
        match parse_words(command, &words).err() {
            Some(error) if error.kind() != ErrorKind::MissingRequiredArgument => Err(describe(key, &error)),
            missing_when_alone => Ok(AcceptedKey { key, arg, words, missing_when_alone }),
        }
    }

    /// The words that would be typed on a command line for a key.
    fn words(&self, key: &TomlKey, arg: &Arg) -> Result<Vec<OsString>, String> {
        let mut words = Vec::new();
        if let Value::Bool(is_on) = key.value
            && is_switch(arg)
        {
            if is_on {
                words.push(format!("--{}", name(arg)).into());
            }
            return Ok(words);
        }
        check_type(&key.value, arg).map_err(|expected| format!("`{}` must be {expected}", key.name))?;
        if arg.is_positional() {
            words.push("--".into());
        }
        for text in key.texts() {
            let mut word = OsString::new();
            if !arg.is_positional() {
                word.push(format!("--{}=", name(arg)));
            }
            word.push(self.resolve(key, arg, &text));
            words.push(word);
        }
        Ok(words)
    }

    /// One of a key's values as its argument is to get it. Only a path changes: it has this process's
    /// number for `{process}`, and if the file gave it, it starts from the file's folder.
    pub(super) fn resolve(&self, key: &TomlKey, arg: &Arg, text: &str) -> OsString {
        if !is_path(arg) {
            return text.into();
        }
        let process = self.document.job().texts("process").pop().unwrap_or_else(|| "0".into());
        let text = text.replace("{process}", &process);
        let is_from_file = key.line.is_some();
        let names_a_file = !matches!(&*text, "" | "-") && !text.contains("://");
        match self.document.path.parent() {
            Some(folder) if is_from_file && names_a_file => folder.join(text).into(),
            _ => text.into(),
        }
    }
}

/// Whether the argument may be given without a value.
pub(super) fn is_switch(arg: &Arg) -> bool {
    arg.get_num_args().is_some_and(|count| count.min_values() == 0)
}

pub(super) fn is_list(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

/// Whether the argument's value is words of the form `name=value`, which the file may give as a table.
pub(super) fn takes_tables(arg: &Arg) -> bool {
    is_list(arg) && arg.get_value_names().is_some_and(|names| names == ["SETTINGS"])
}

pub(super) fn is_path(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<PathBuf>()
}

fn is_called(arg: &Arg, key: &str) -> bool {
    name(arg) == key || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&key))
}

fn parse_words(command: &Command, words: &[OsString]) -> Result<ArgMatches, clap::Error> {
    command.clone().try_get_matches_from(words)
}

/// Checks that `value` can be written after the argument's flag. Fails with what was expected.
fn check_type(value: &Value, arg: &Arg) -> Result<(), &'static str> {
    if !arg.get_action().takes_values() {
        return Err("true or false");
    }
    let is_scalar =
        |value: &Value| value.is_string() || value.is_number() || (value.is_object() && takes_tables(arg));
    match value {
        value if is_scalar(value) => Ok(()),
        Value::Array(items) if is_list(arg) && items.iter().all(is_scalar) => Ok(()),
        _ if is_list(arg) => Err("a string, a number or a list of them"),
        _ => Err("one string or number"),
    }
}

/// The mistake behind an `error` from keys that were each accepted alone: two conflict, or one is missing.
fn combination_mistake(
    table: &TomlTable,
    command: &Command,
    accepted: &[AcceptedKey<'_>],
    error: &clap::Error,
) -> Mistake {
    let first = keys_named(command, error, ContextKind::InvalidArg).first().copied().unwrap_or_default();
    if error.kind() != ErrorKind::MissingRequiredArgument {
        let others = keys_named(command, error, ContextKind::PriorArg).join("`, `");
        return table.mistake(first, format!("`{first}` cannot be used with `{others}`"));
    }
    let asks_for_first =
        |error: &clap::Error| keys_named(command, error, ContextKind::InvalidArg).contains(&first);
    let is_always_required = parse_words(command, &[]).is_err_and(|error| asks_for_first(&error));
    let dependent = accepted.iter().find(|key| key.missing_when_alone.as_ref().is_some_and(asks_for_first));
    match dependent {
        Some(AcceptedKey { key, .. }) if !is_always_required => {
            let mistake = table.mistake(&key.name, format!("`{}` needs `{first}`", key.name));
            Mistake { follows: table.has_withdrawn(first), ..mistake }
        }
        _ => table.mistake(first, format!("it needs `{first}`")),
    }
}

/// The keys of the arguments that an error names in this part of its context.
fn keys_named<'a>(command: &'a Command, error: &clap::Error, context: ContextKind) -> Vec<&'a str> {
    let shown = match error.get(context) {
        Some(ContextValue::String(one)) => std::slice::from_ref(one),
        Some(ContextValue::Strings(all)) => all,
        _ => &[],
    };
    let is_shown = |arg: &&Arg| shown.iter().any(|shown| shown.contains(&arg.to_string()));
    command.get_arguments().filter(is_shown).map(name).collect()
}

/// Why a key's value was refused.
fn describe(key: &TomlKey, error: &clap::Error) -> String {
    let value = error.get(ContextKind::InvalidValue).map_or(key.texts().join(","), ToString::to_string);
    let allowed = match (error.source(), error.get(ContextKind::ValidValue)) {
        (Some(cause), _) => cause.to_string(),
        (None, Some(ContextValue::Strings(all))) if !all.is_empty() => {
            format!("choose among {}", all.join(", "))
        }
        _ if value.is_empty() => "it must not be empty".to_owned(),
        _ => error.kind().to_string(),
    };
    format!("invalid `{}` {value:?}: {allowed}", key.name)
}
