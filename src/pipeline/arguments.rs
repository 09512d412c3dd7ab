//! Parses a table as the flags that its keys stand for.

use std::any::TypeId;
use std::error::Error as _;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;

use super::document::Document;
use super::grammar::{Grammar, name};
use super::mistake::Mistake;
use super::table::{Key, Table};

pub(super) struct Parser<'a> {
    pub(super) document: &'a Document,
    pub(super) grammar: &'a Grammar<'a>,
}

impl Parser<'_> {
    /// It fails with a mistake for each key that is wrong in itself, or else with the first clash.
    pub(super) fn parse(&self, table: &Table, command: &Command) -> Result<ArgMatches, Vec<Mistake>> {
        let parse = |words: &[OsString]| command.clone().try_get_matches_from(words);
        let (mut given, mut mistakes) = (Vec::new(), Vec::new());
        for key in &table.keys {
            let is_named = |arg: &&Arg| {
                name(arg) == key.name || arg.get_all_aliases().is_some_and(|all| all.contains(&&*key.name))
            };
            let Some(arg) = command.get_arguments().find(is_named) else {
                mistakes.push(self.grammar.stranger(table, command, &key.name));
                continue;
            };
            match self.words(key, arg).map(|words| (parse(&words).err(), words)) {
                Ok((Some(error), _)) if error.kind() != ErrorKind::MissingRequiredArgument => {
                    mistakes.push(table.mistake(&key.name, describe(key, &error)));
                }
                Ok((alone, words)) => given.push((key, arg, words, alone)),
                Err(problem) => mistakes.push(table.mistake(&key.name, problem)),
            }
        }
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        given.sort_by_key(|(_, arg, ..)| arg.is_positional());
        let words = Vec::from_iter(given.iter().flat_map(|(_, _, words, _)| words.clone()));
        parse(&words).map_err(|error| {
            let named = |error: &clap::Error, context| named(command, error, context);
            let first = named(&error, ContextKind::InvalidArg).first().copied().unwrap_or_default();
            let lacks = |error: &clap::Error| named(error, ContextKind::InvalidArg).contains(&first);
            let needy = given.iter().find(|(.., alone)| alone.as_ref().is_some_and(lacks));
            vec![match (error.kind(), needy) {
                (ErrorKind::MissingRequiredArgument, Some((key, ..)))
                    if !parse(&[]).is_err_and(|error| lacks(&error)) =>
                {
                    let mistake = table.mistake(&key.name, format!("`{}` needs `{first}`", key.name));
                    Mistake { follows: table.has_withdrawn(first), ..mistake }
                }
                (ErrorKind::MissingRequiredArgument, _) => {
                    table.mistake(first, format!("it needs `{first}`"))
                }
                _ => {
                    let others = named(&error, ContextKind::PriorArg).join("`, `");
                    table.mistake(first, format!("`{first}` cannot be used with `{others}`"))
                }
            }]
        })
    }

    /// What would be typed for a key.
    fn words(&self, key: &Key, arg: &Arg) -> Result<Vec<OsString>, String> {
        let is_single = |value: &Value| value.is_string() || value.is_number();
        let wanted = match &key.value {
            Value::Bool(on) if is_switch(arg) => {
                return Ok(Vec::from_iter(on.then(|| format!("--{}", name(arg)).into())));
            }
            _ if !arg.get_action().takes_values() => "true or false",
            value if is_single(value) => "",
            Value::Array(items) if is_list(arg) && items.iter().all(is_single) => "",
            _ if is_list(arg) => "a string, a number or a list of them",
            _ => "one string or number",
        };
        if !wanted.is_empty() {
            return Err(format!("`{}` must be {wanted}", key.name));
        }
        let values = key.texts().into_iter().map(|text| self.value(key, arg, &text));
        let flagged = |value| OsString::from_iter([format!("--{}=", name(arg)).into(), value]);
        Ok(match arg.is_positional() {
            true => ["--".into()].into_iter().chain(values).collect(),
            false => values.map(flagged).collect(),
        })
    }

    /// A path starts from the file's folder, and has this process's number for `{process}`.
    pub(super) fn value(&self, key: &Key, arg: &Arg, text: &str) -> OsString {
        if !is_path(arg) {
            return text.into();
        }
        let process = self.document.job().texts("process").pop().unwrap_or_else(|| "0".into());
        let text = text.replace("{process}", &process);
        let stays = key.line.is_none() || matches!(&*text, "" | "-") || text.contains("://");
        let folder = self.document.path.parent().filter(|_| !stays).unwrap_or(Path::new(""));
        folder.join(text).into()
    }
}

pub(super) fn is_switch(arg: &Arg) -> bool {
    arg.get_num_args().is_some_and(|count| count.min_values() == 0)
}

pub(super) fn is_list(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

pub(super) fn is_path(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<PathBuf>()
}

/// The keys of the arguments that an error names.
fn named<'a>(command: &'a Command, error: &clap::Error, context: ContextKind) -> Vec<&'a str> {
    let shown = match error.get(context) {
        Some(ContextValue::String(one)) => std::slice::from_ref(one),
        Some(ContextValue::Strings(all)) => all,
        _ => &[],
    };
    let is_shown = |arg: &&Arg| shown.iter().any(|shown| shown.contains(&arg.to_string()));
    command.get_arguments().filter(is_shown).map(name).collect()
}

/// Why a key's value was refused.
fn describe(key: &Key, error: &clap::Error) -> String {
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
