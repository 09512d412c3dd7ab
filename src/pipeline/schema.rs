//! The JSON Schema of pipeline files, made from the options' own definitions.

use std::any::TypeId;

use clap::{Arg, Command};
use serde_json::{Map, Value, json};

use super::arguments::{is_list, is_path, is_switch};
use super::grammar::{Grammar, name};
use super::mistake::with_keys;
use super::query;

pub(super) fn schema(grammar: &Grammar<'_>) -> Value {
    let mut definitions = Map::new();
    let mut cases = Vec::new();
    for kind in &grammar.kinds {
        let id = kind.name.replace(' ', "-");
        let condition = json!({ "properties": { "kind": { "const": kind.name } }, "required": ["kind"] });
        cases.push(json!({ "if": condition, "then": { "$ref": format!("#/$defs/{id}") } }));
        definitions.insert(id, table(&kind.command));
    }
    let kinds = Vec::from_iter(grammar.kinds.iter().map(|kind| &kind.name));
    let operator = json!({ "type": "object", "properties": { "kind": { "enum": kinds } }, "required": ["kind"], "allOf": cases });

    let mut schema = table(&grammar.job);
    for (section, description, each) in [
        ("source", "Inputs that have the same columns, by name", table(&grammar.source)),
        ("operator", "Methods over a source or over another operator's rows, by name", operator),
        ("query", "Standing queries, by name", query::SCHEMA.clone()),
        ("sink", "Where operators' rows go, by name", table(&grammar.sink)),
    ] {
        schema["properties"][section] =
            json!({ "type": "object", "description": description, "additionalProperties": each });
    }
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "kernelflow pipeline".into();
    schema["required"] = json!(["source", "operator"]);
    schema["$defs"] = definitions.into();
    schema
}

fn table(command: &Command) -> Value {
    let (mut keys, mut required) = (Map::new(), Vec::new());
    for arg in command.get_arguments() {
        let names = [name(arg)].into_iter().chain(arg.get_all_aliases().into_iter().flatten());
        keys.extend(names.map(|name| (name.to_owned(), key(arg))));
        required.extend(arg.is_required_set().then(|| name(arg)));
    }
    let mut table =
        json!({ "type": "object", "properties": keys, "required": required, "additionalProperties": false });
    if let Some(about) = command.get_about().filter(|_| keys.contains_key("kind")) {
        table["description"] = about.to_string().into();
    }
    table
}

fn key(arg: &Arg) -> Value {
    let mut forms = Vec::from_iter(is_switch(arg).then(|| json!({ "type": "boolean" })));
    forms.extend(arg.get_action().takes_values().then(|| value(arg)));
    forms.extend(is_list(arg).then(|| json!({ "type": "array", "items": value(arg) })));
    let mut key = if forms.len() == 1 { forms.remove(0) } else { json!({ "anyOf": forms }) };
    if let Some(help) = arg.get_help() {
        key["description"] = with_keys(&help.to_string()).0.into();
    }
    if let [default] = arg.get_default_values() {
        let text = default.to_string_lossy();
        key["default"] = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
    }
    key
}

fn value(arg: &Arg) -> Value {
    let (parsed, choices) = (arg.get_value_parser().type_id(), arg.get_possible_values());
    if !choices.is_empty() {
        json!({ "enum": Vec::from_iter(choices.iter().flat_map(|choice| choice.get_name_and_aliases())) })
    } else if [TypeId::of::<usize>(), TypeId::of::<u64>(), TypeId::of::<u32>()].iter().any(|id| parsed == *id)
    {
        json!({ "type": "integer", "minimum": 0 })
    } else if parsed == TypeId::of::<f64>() {
        json!({ "type": "number" })
    } else if is_path(arg) {
        json!({ "type": "string" })
    } else {
        json!({ "type": ["string", "number"] })
    }
}
