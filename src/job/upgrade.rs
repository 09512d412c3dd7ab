//! Completes a manifest of format 1, which has only the flags that were typed, by parsing those again.
//!
//! An option that was left out takes today's default, which `tests/stored` holds to be format 1's. If a default
//! changes, its old value must be added to the flags here.

use clap::{ArgMatches, Args, Command};

use super::{EstimatorEntry, SourcePlan, StagePlan, parsed};
use crate::Operator;
use crate::engine::{Description, KeyFormat, SavedOptions};
use crate::flags::Flags;
use crate::input::InputOptions;
use crate::state::{Checkpoint, FORMAT, Manifest};

/// Brings a checkpoint's manifest up to date in memory, and returns how each operator's keys are read. That is
/// `None` for an operator of format 1 whose estimator is not among the `entries`.
pub(crate) fn upgrade(checkpoint: &mut Checkpoint, entries: &[EstimatorEntry]) -> Vec<Option<KeyFormat>> {
    let manifest = &mut checkpoint.manifest;
    let mut formats = vec![None; manifest.operators.len()];
    if checkpoint.format == FORMAT {
        formats.fill(Some(KeyFormat::Two));
        return formats;
    }
    for source in 0..manifest.sources.len() {
        let reconstruct = |values| Reconstruction::of(manifest, source, values, entries);
        let mut candidates = Vec::from_iter(source_values(manifest, source).into_iter().map(reconstruct));
        let best = candidates.iter().position(|candidate| candidate.is_sound).unwrap_or(0);
        let Reconstruction { options, operators, .. } = candidates.swap_remove(best);

        manifest.sources[source].request = options.request();
        manifest.sources[source].options = SavedOptions::of(&options.resolved());
        for (index, operator) in operators.into_iter().enumerate() {
            let Some(operator) = operator else { continue };
            let saved = &mut manifest.operators[index].description;
            *saved = Description { version: saved.version, ..Description::of(&operator) };
            formats[index] = Some(KeyFormat::One { estimator: Box::new(operator), version: saved.version });
        }
    }
    formats
}

/// The flags of the operators that read a source directly.
fn readers(manifest: &Manifest, source: usize) -> impl Iterator<Item = &Flags> {
    let operators = manifest.operators.iter();
    operators
        .filter(move |operator| operator.source == source && operator.upstream.is_none())
        .map(|operator| &operator.flags)
}

/// What the source's own `--value` may have been, the likelier first. Where every reader has the same `value`
/// and none has a `source-value`, format 1 does not say whose that was.
fn source_values(manifest: &Manifest, source: usize) -> Vec<Vec<String>> {
    if let Some(values) = readers(manifest, source).find_map(|flags| flags.0.get("source-value")) {
        return vec![values.clone()];
    }
    let shared = readers(manifest, source).next().and_then(|flags| flags.0.get("value"));
    [Vec::new()].into_iter().chain(shared.cloned()).collect()
}

/// One source of the saved job, and the operators on it.
struct Reconstruction {
    options: InputOptions,
    /// For each operator in the manifest, the operator if it is on this source and could be made.
    operators: Vec<Option<Operator>>,
    /// Whether every operator whose estimator is known fits the saved columns.
    is_sound: bool,
}

impl Reconstruction {
    /// `values` is the source's own `--value`.
    fn of(manifest: &Manifest, source: usize, values: Vec<String>, entries: &[EstimatorEntry]) -> Self {
        let command = InputOptions::augment_args(Command::new("source"));
        let matches = readers(manifest, source).next().and_then(|flags| parse(command, flags));
        let mut options: InputOptions = matches.as_ref().map(parsed).unwrap_or_default();
        options.value.clone_from(&values);

        let mut plans = Vec::new();
        for (index, saved) in
            manifest.operators.iter().enumerate().filter(|(_, saved)| saved.source == source)
        {
            let Some(mut plan) = plan_of(&saved.description.estimator, &saved.flags, entries) else {
                continue;
            };
            let has_own_values =
                saved.upstream.is_some() || values.is_empty() || saved.flags.0.contains_key("source-value");
            let own_values = if has_own_values { saved.flags.0.get("value") } else { None };
            plan.values = Some(own_values.cloned().unwrap_or_default());
            plan.upstream = saved.upstream;
            plans.push((index, plan));
        }
        let mut source_plan = SourcePlan { name: String::new(), inputs: Vec::new(), options };
        let mut direct =
            Vec::from_iter(plans.iter_mut().map(|(_, plan)| plan).filter(|plan| plan.upstream.is_none()));
        if direct.len() == readers(manifest, source).count() {
            source_plan.serve(&mut direct);
        }

        let mut operators = vec![None; manifest.operators.len()];
        let mut is_sound = true;
        for (index, plan) in &plans {
            let upstream = plan.upstream.and_then(|upstream| Option::as_ref(&operators[upstream]));
            if plan.upstream.is_some() && upstream.is_none() {
                continue;
            }
            let schema = plan.schema(manifest.sources[source].columns.schema(), upstream);
            let mut operator = schema
                .ok()
                .and_then(|(schema, _)| (plan.build)(schema, &source_plan.options).ok())
                .map(|built| built.0);
            if plan.options.at.is_some() {
                // The points were not saved, and leave no mark on the state.
                operator = operator.map(|operator| operator.with_points(&[]));
            }
            is_sound &= operator.as_ref().is_some_and(has_distinct_values);
            operators[*index] = operator;
        }
        Self { options: source_plan.options, operators, is_sound }
    }
}

fn has_distinct_values(operator: &Operator) -> bool {
    let values = &operator.schema().values;
    (0..values.len()).all(|index| !values[..index].contains(&values[index]))
}

/// The plan of the first entry of this `estimator` that has all of the operator's own flags.
fn plan_of(estimator: &str, flags: &Flags, entries: &[EstimatorEntry]) -> Option<StagePlan> {
    let children = entries.iter().flat_map(|entry| &entry.children).map(|(child, _)| child);
    let input = InputOptions::augment_args(Command::new("source"));
    for entry in entries.iter().chain(children).filter(|entry| entry.estimator == estimator) {
        let command = entry.stage_command();
        let is_known = |name: &String| {
            let mut arguments = command.get_arguments().chain(input.get_arguments());
            name == "from"
                || name.starts_with("source-")
                || arguments.any(|argument| argument.get_long() == Some(name))
        };
        if !flags.0.keys().all(is_known) {
            continue;
        }
        // A backtest had a state folder only if it wrote its rows.
        let mut flags = flags.clone();
        if (entry.report_flags)(Command::new("report"))
            .get_arguments()
            .any(|argument| argument.get_long() == Some("rows"))
        {
            flags.0.insert("rows".into(), Vec::new());
        }
        if let Some(matches) = parse(command, &flags) {
            return Some((entry.plan)(&matches));
        }
    }
    None
}

/// Parses those of the `flags` that the `command` has.
fn parse(command: Command, flags: &Flags) -> Option<ArgMatches> {
    let mut words = Vec::new();
    for argument in command.get_arguments() {
        let Some((name, values)) = argument.get_long().and_then(|name| flags.0.get_key_value(name)) else {
            continue;
        };
        match argument.get_value_delimiter() {
            _ if values.is_empty() => words.push(format!("--{name}")),
            Some(delimiter) => words.push(format!("--{name}={}", values.join(&delimiter.to_string()))),
            None => words.extend(values.iter().map(|value| format!("--{name}={value}"))),
        }
    }
    command.no_binary_name(true).try_get_matches_from(words).ok()
}
