//! The `[query.NAME]` tables. Their keys are the fields of a query in JSON, and `output`.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::{Arg, Command, value_parser};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::arguments::Parser;
use super::mistake::{Mistake, suggestion};
use super::table::{Key, Table};
use crate::query::{Declared, Fault, Spec};

const OUTPUT: &str = "output";

/// That of one table. A field's name may have dashes, like every other key in the file.
pub(super) static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let mut schema = settings.into_generator().into_root_schema_for::<Spec>().to_value();
    let fields = schema["properties"].as_object_mut().expect("a query is an object");
    fields.extend(fields.clone().into_iter().map(|(name, field)| (name.replace('_', "-"), field)));
    let about = "Keep the current answer in this CSV or JSON Lines file; - prints the last one";
    fields.insert(OUTPUT.into(), json!({ "type": "string", "description": about }));
    schema
});

/// It names the keys. Their values are not flat, and so are not parsed as flags.
pub(super) fn command() -> Command {
    let names = SCHEMA["properties"].as_object().into_iter().flat_map(Map::keys);
    Command::new("query")
        .args(names.map(|name| Arg::new(name.as_str()).long(name.as_str())))
        .mut_arg(OUTPUT, |arg| arg.value_parser(value_parser!(PathBuf)))
}

fn field(key: &Key) -> String {
    key.name.replace('-', "_")
}

fn is_binary(path: &str) -> bool {
    [".parquet", ".gz", ".zst", ".xlsx"].iter().any(|extension| path.to_lowercase().ends_with(extension))
}

fn spec(fields: impl IntoIterator<Item = (String, Value)>) -> Result<Spec, serde_json::Error> {
    serde_json::from_value(Value::from_iter(fields))
}

impl Parser<'_> {
    /// It fails with a mistake for each key that is unknown or has the wrong type.
    pub(super) fn query(&self, table: &Table) -> Result<Declared, Vec<Mistake>> {
        let (command, mut output) = (&self.grammar.query, None);
        let (mut fields, mut mistakes) = (Map::new(), Vec::new());
        for key in &table.keys {
            let Some(arg) = command.get_arguments().find(|arg| arg.get_id() == key.name.as_str()) else {
                mistakes.push(self.grammar.stranger(table, command, &key.name));
                continue;
            };
            let problem = match (key.name.as_str(), &key.value) {
                ("kind", _) => None,
                (OUTPUT, Value::String(path)) if is_binary(path) => {
                    Some("an answer is written as plain csv or jsonl".to_owned())
                }
                (OUTPUT, Value::String(path)) if !path.is_empty() => {
                    output = Some(self.value(key, arg, path).into());
                    continue;
                }
                (OUTPUT, _) => Some("it must be the name of a file".to_owned()),
                _ if fields.contains_key(&field(key)) => Some("it is given twice".to_owned()),
                _ => spec([("kind".into(), "density".into()), (field(key), key.value.clone())])
                    .err()
                    .map(|error| error.to_string()),
            };
            fields.insert(field(key), key.value.clone());
            mistakes.extend(
                problem.map(|why| table.mistake(&key.name, format!("invalid `{}`: {why}", key.name))),
            );
        }
        mistakes.extend(check_kind(table));
        match spec(fields) {
            Ok(spec) if mistakes.is_empty() => Ok(Declared { name: table.name.clone(), spec, output }),
            _ => Err(mistakes),
        }
    }
}

fn check_kind(table: &Table) -> Option<Mistake> {
    let given = table.key("kind").map(|key| &key.value);
    spec(given.map(|kind| ("kind".into(), kind.clone()))).err()?;
    let kinds = SCHEMA["properties"]["kind"]["oneOf"].as_array().into_iter().flatten();
    let names = Vec::from_iter(kinds.filter_map(|kind| kind["const"].as_str()));
    let problem = match given.and_then(Value::as_str) {
        Some(name) => format!("there is no kind {name:?}; {}", suggestion(name, &names)),
        None => format!("`kind` must be one of {}", names.join(", ")),
    };
    Some(table.mistake("kind", problem))
}

/// A fault at its key's line. One that speaks of a withdrawn key is no mistake of its own.
pub(super) fn blame(table: &Table, Fault { field: name, problem }: &Fault) -> Mistake {
    let key = table.keys.iter().find(|key| field(key) == *name).map_or(*name, |key| &key.name);
    let mistake = match table.key(key) {
        Some(_) => table.mistake(key, format!("invalid `{key}`: {problem}")),
        None => table.mistake(key, format!("it needs `{key}`: {problem}")),
    };
    let lacks = problem.split([' ', ',']).any(|word| table.has_withdrawn(word));
    Mistake { follows: mistake.follows || (*name == "kind" && lacks), ..mistake }
}
