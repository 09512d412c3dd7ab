//! The options of each operator as JSON, from which Python makes its keywords.

use std::any::TypeId;
use std::path::PathBuf;

use kernelflow::Registry;
use kernelflow::clap::{Arg, ArgAction, Command};
use pyo3::prelude::*;
use serde_json::{Map, Value, json};

/// An object with each command's description and options, under a name such as `density` or `backtest density`.
#[pyfunction]
pub(crate) fn describe_commands() -> String {
    let mut commands = Map::new();
    for command in Registry::default().frame_options().get_subcommands() {
        commands.insert(command.get_name().to_owned(), describe(command));
        for child in command.get_subcommands() {
            commands.insert(format!("{} {}", command.get_name(), child.get_name()), describe(child));
        }
    }
    Value::from(commands).to_string()
}

fn describe(command: &Command) -> Value {
    let options = command.get_arguments().filter(|arg| !arg.is_hide_set()).map(describe_option);
    json!({"about": command.get_about().map(ToString::to_string), "options": Vec::from_iter(options)})
}

fn describe_option(arg: &Arg) -> Value {
    let takes_values = arg.get_action().takes_values();
    let parsed = arg.get_value_parser().type_id();
    let kind = if !takes_values {
        "switch"
    } else if [TypeId::of::<usize>(), TypeId::of::<u64>(), TypeId::of::<u32>()].iter().any(|id| parsed == *id)
    {
        "integer"
    } else if parsed == TypeId::of::<f64>() {
        "number"
    } else if parsed == TypeId::of::<PathBuf>() {
        "file"
    } else {
        "text"
    };
    let choices = if takes_values { arg.get_possible_values() } else { Vec::new() };
    json!({
        "flag": arg.get_long(),
        "help": arg.get_help().map(ToString::to_string),
        "kind": kind,
        "form": arg.get_value_names().and_then(|names| names.first()).map_or("", |name| name.as_str()),
        "choices": Vec::from_iter(choices.iter().map(|choice| choice.get_name())),
        "is_list": matches!(arg.get_action(), ArgAction::Append),
        "may_be_bare": !takes_values || arg.get_num_args().is_some_and(|count| count.min_values() == 0),
        "default": arg.get_default_values().first().filter(|_| takes_values).map(|text| text.to_string_lossy()),
    })
}
