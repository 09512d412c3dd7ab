//! The JSON Schema of pipeline files, made from the options' own definitions.

use std::any::TypeId;

use clap::{Arg, Command};
use serde_json::{Map, Value, json};

use super::arguments::{is_list, is_path, is_switch, takes_tables};
use super::grammar::{Grammar, name};
use super::mistake::flags_to_keys;
use super::query_keys;

pub(super) fn schema(grammar: &Grammar<'_>) -> Value {
    let mut definitions = Map::new();
    let mut cases = Vec::new();
    for kind in &grammar.kinds {
        let id = kind.name.replace(' ', "-");
        let condition = json!({ "properties": { "kind": { "const": kind.name } }, "required": ["kind"] });
        cases.push(json!({ "if": condition, "then": { "$ref": format!("#/$defs/{id}") } }));
        definitions.insert(id, table_schema(&kind.command));
    }
    let kinds: Vec<_> = grammar.kinds.iter().map(|kind| &kind.name).collect();
    let operator = json!({
        "type": "object",
        "properties": { "kind": { "enum": kinds } },
        "required": ["kind"],
        "allOf": cases,
    });

    let mut schema = table_schema(&grammar.job);
    for (section, description, table) in [
        ("source", "Inputs that have the same columns, by name", table_schema(&grammar.source)),
        ("operator", "Methods over a source or over another operator's rows, by name", operator),
        ("query", "Standing queries, by name", query_keys::SCHEMA.clone()),
        ("sink", "Where operators' rows go, by name", table_schema(&grammar.sink)),
    ] {
        schema["properties"][section] =
            json!({ "type": "object", "description": description, "additionalProperties": table });
    }
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "kernelflow pipeline".into();
    schema["required"] = json!(["source", "operator"]);
    schema["$defs"] = definitions.into();
    schema
}

/// The schema of a table whose keys are the arguments of `command`.
fn table_schema(command: &Command) -> Value {
    let mut keys = Map::new();
    let mut required = Vec::new();
    for arg in command.get_arguments() {
        keys.insert(name(arg).to_owned(), key_schema(arg));
        for alias in arg.get_all_aliases().unwrap_or_default() {
            keys.insert(alias.to_owned(), key_schema(arg));
        }
        if arg.is_required_set() {
            required.push(name(arg));
        }
    }
    let mut table =
        json!({ "type": "object", "properties": keys, "required": required, "additionalProperties": false });
    let is_operator = keys.contains_key("kind");
    if is_operator && let Some(about) = command.get_about() {
        table["description"] = about.to_string().into();
    }
    table
}

/// The schema of a key: the forms that its value may take, its help and its default.
fn key_schema(arg: &Arg) -> Value {
    let mut forms = Vec::new();
    if is_switch(arg) {
        forms.push(json!({ "type": "boolean" }));
    }
    if arg.get_action().takes_values() {
        forms.push(scalar_schema(arg));
    }
    if is_list(arg) {
        forms.push(json!({ "type": "array", "items": scalar_schema(arg) }));
    }
    let mut key = if forms.len() == 1 { forms.remove(0) } else { json!({ "anyOf": forms }) };
    if let Some(help) = arg.get_help() {
        let (description, _) = flags_to_keys(&help.to_string());
        key["description"] = description.into();
    }
    if let [default] = arg.get_default_values() {
        let text = default.to_string_lossy();
        key["default"] = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
    }
    key
}

/// The schema of one value of an argument.
fn scalar_schema(arg: &Arg) -> Value {
    let parsed = arg.get_value_parser().type_id();
    let unsigned = [TypeId::of::<usize>(), TypeId::of::<u64>(), TypeId::of::<u32>()];
    let choices = arg.get_possible_values();
    if !choices.is_empty() {
        let names: Vec<_> = choices.iter().flat_map(|choice| choice.get_name_and_aliases()).collect();
        json!({ "enum": names })
    } else if unsigned.iter().any(|id| parsed == *id) {
        json!({ "type": "integer", "minimum": 0 })
    } else if parsed == TypeId::of::<f64>() {
        json!({ "type": "number" })
    } else if takes_tables(arg) {
        json!({ "type": ["string", "object"] })
    } else if is_path(arg) {
        json!({ "type": "string" })
    } else {
        json!({ "type": ["string", "number"] })
    }
}
