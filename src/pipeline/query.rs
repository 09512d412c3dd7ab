//! Parses a `[query.NAME]` table, and places a query's faults at its keys.

use serde_json::{Map, Value};

use super::arguments::TableParser;
use super::mistake::Mistake;
use super::query_keys::{self, OUTPUT};
use super::spelling::suggestion;
use super::table::{TomlKey, TomlTable};
use crate::query::{DeclaredQuery, FieldError, Spec};

impl TableParser<'_> {
    /// Parses a query's table. Fails with a mistake for each key that is unknown or has the wrong type.
    pub(super) fn query(&self, table: &TomlTable) -> Result<DeclaredQuery, Vec<Mistake>> {
        let command = &self.grammar.query;
        let mut output = None;
        let mut fields = Map::new();
        let mut mistakes = Vec::new();
        for key in &table.keys {
            let Some(arg) = command.get_arguments().find(|arg| arg.get_id() == key.name.as_str()) else {
                mistakes.push(self.grammar.unknown_key(table, command, &key.name));
                continue;
            };
            let invalid =
                |problem: &str| table.mistake(&key.name, format!("invalid `{}`: {problem}", key.name));
            if key.name == OUTPUT {
                match output_path(&key.value) {
                    Ok(path) => output = Some(self.resolve(key, arg, path).into()),
                    Err(problem) => mistakes.push(invalid(problem)),
                }
                continue;
            }
            if let Err(problem) = check_field(key, &fields) {
                mistakes.push(invalid(&problem));
            }
            fields.insert(field_name(key), key.value.clone());
        }
        if let Err(mistake) = check_kind(table) {
            mistakes.push(mistake);
        }
        match parse_spec(fields) {
            Ok(spec) if mistakes.is_empty() => Ok(DeclaredQuery { name: table.name.clone(), spec, output }),
            _ => Err(mistakes),
        }
    }
}

/// The name of the query's field that a key stands for.
fn field_name(key: &TomlKey) -> String {
    key.name.replace('-', "_")
}

fn parse_spec(fields: impl IntoIterator<Item = (String, Value)>) -> Result<Spec, serde_json::Error> {
    serde_json::from_value(Value::from_iter(fields))
}

fn output_path(value: &Value) -> Result<&str, &'static str> {
    match value {
        Value::String(path) if is_binary(path) => Err("an answer is written as plain csv or jsonl"),
        Value::String(path) if !path.is_empty() => Ok(path),
        _ => Err("it must be the name of a file"),
    }
}

fn is_binary(path: &str) -> bool {
    [".parquet", ".gz", ".zst", ".xlsx"].iter().any(|extension| path.to_lowercase().ends_with(extension))
}

/// Checks that a key's field is not among the `earlier` ones, and that its value has the right type.
/// `kind` is left to [`check_kind`].
fn check_field(key: &TomlKey, earlier: &Map<String, Value>) -> Result<(), String> {
    if key.name == "kind" {
        return Ok(());
    }
    if earlier.contains_key(&field_name(key)) {
        return Err("it is given twice".to_owned());
    }
    // The field is parsed alone, in a query of an arbitrary kind, so that any error is its own.
    match parse_spec([("kind".into(), "density".into()), (field_name(key), key.value.clone())]) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.to_string()),
    }
}

fn check_kind(table: &TomlTable) -> Result<(), Mistake> {
    let given = table.key("kind").map(|key| &key.value);
    if parse_spec(given.map(|kind| ("kind".into(), kind.clone()))).is_ok() {
        return Ok(());
    }
    let names = query_keys::kinds();
    let problem = match given.and_then(Value::as_str) {
        Some(name) => format!("there is no kind {name:?}; {}", suggestion(name, &names)),
        None => format!("`kind` must be one of {}", names.join(", ")),
    };
    Err(table.mistake("kind", problem))
}

/// Places a fault at its key's line. A fault of `kind` that speaks of a withdrawn key only follows
/// from that key's mistake.
pub(super) fn blame(table: &TomlTable, FieldError { field, problem }: &FieldError) -> Mistake {
    let key = table.keys.iter().find(|key| field_name(key) == *field).or_else(|| table.key(field));
    let mut mistake = match key {
        Some(TomlKey { name, .. }) => table.mistake(name, format!("invalid `{name}`: {problem}")),
        None => table.mistake(field, format!("it needs `{field}`: {problem}")),
    };
    if *field == "kind" && problem.split([' ', ',']).any(|word| table.has_withdrawn(word)) {
        mistake.follows = true;
    }
    mistake
}
