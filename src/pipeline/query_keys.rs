//! The keys of a `[query.NAME]` table: the fields of a query in JSON, and `output`.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::{Arg, Command, value_parser};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::query::Spec;

pub(super) const OUTPUT: &str = "output";

/// The JSON Schema of one table. A field's name may have dashes, like every other key in the file.
pub(super) static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<Spec>().to_value();
    let fields = schema["properties"].as_object_mut().expect("a query is an object");
    for (name, field) in fields.clone() {
        fields.insert(name.replace('_', "-"), field);
    }
    let about = "Keep the current answer in this CSV or JSON Lines file; - prints the last one";
    fields.insert(OUTPUT.into(), json!({ "type": "string", "description": about }));
    schema
});

/// A command that only lists the keys. Their values are not flat, and so are not parsed as flags.
pub(super) fn command() -> Command {
    let names = SCHEMA["properties"].as_object().into_iter().flat_map(Map::keys);
    Command::new("query")
        .args(names.map(|name| Arg::new(name.as_str()).long(name.as_str())))
        .mut_arg(OUTPUT, |arg| arg.value_parser(value_parser!(PathBuf)))
}

/// The values that `kind` may have.
pub(super) fn kinds() -> Vec<&'static str> {
    let kinds = SCHEMA["properties"]["kind"]["oneOf"].as_array().into_iter().flatten();
    kinds.filter_map(|kind| kind["const"].as_str()).collect()
}
