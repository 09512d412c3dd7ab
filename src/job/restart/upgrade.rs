//! Completes a manifest of format 1, which has only the flags that were typed, by parsing those again.
//!
//! An option that was left out takes today's default, which `tests/changes/upgrade.rs` holds to be format 1's. If a default
//! changes, its old value must be added to the flags here.

use clap::{ArgMatches, Args, Command};

use crate::engine::{Description, KeyFormat, SavedOptions};
use crate::flags::Flags;
use crate::input::InputOptions;
use crate::job::{EstimatorEntry, SourcePlan, StagePlan, parsed};
use crate::state::{Checkpoint, FORMAT, Manifest};
use crate::{Operator, Schema};

/// Brings a checkpoint's manifest up to date in memory, and returns how each operator's keys are read. That is
/// `None` for an operator of format 1 that cannot be built again, or that reads one that cannot: its estimator is not
/// among the `entries`, or no longer takes its flags.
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
fn direct_stage_flags(manifest: &Manifest, source: usize) -> impl Iterator<Item = &Flags> {
    let operators = manifest.operators.iter();
    operators
        .filter(move |operator| operator.source == source && operator.upstream.is_none())
        .map(|operator| &operator.flags)
}

/// What the source's own `--value` may have been, the likelier first.
///
/// Where every stage has the same `value` and none has a `source-value`, format 1 does not say whose that was. A
/// forecast with `value = ["x", "y"]` and `with = "y"` shows that it was the source's, since as the forecast's own
/// it would have `y` twice.
fn source_values(manifest: &Manifest, source: usize) -> Vec<Vec<String>> {
    if let Some(values) = direct_stage_flags(manifest, source).find_map(|flags| flags.0.get("source-value")) {
        return vec![values.clone()];
    }
    let shared = direct_stage_flags(manifest, source).next().and_then(|flags| flags.0.get("value"));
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
        let mut plans = stage_plans(manifest, source, !values.is_empty(), entries);
        let mut source_plan = SourcePlan {
            name: String::new(),
            inputs: Vec::new(),
            options: source_options(manifest, source, values),
        };
        let mut direct =
            Vec::from_iter(plans.iter_mut().map(|(_, plan)| plan).filter(|plan| plan.upstream.is_none()));
        if direct.len() == direct_stage_flags(manifest, source).count() {
            source_plan.request_columns_for(&mut direct);
        }

        let mut operators = vec![None; manifest.operators.len()];
        let mut is_sound = true;
        for (index, plan) in &plans {
            let upstream = plan.upstream.and_then(|upstream| Option::as_ref(&operators[upstream]));
            if plan.upstream.is_none() || upstream.is_some() {
                let operator =
                    build(plan, manifest.sources[source].columns.schema(), upstream, &source_plan.options);
                is_sound &= operator.as_ref().is_some_and(has_distinct_values);
                operators[*index] = operator;
            }
        }
        Self { options: source_plan.options, operators, is_sound }
    }
}

/// A source's options, which are among the flags of each stage that reads it directly.
fn source_options(manifest: &Manifest, source: usize, values: Vec<String>) -> InputOptions {
    let command = InputOptions::augment_args(Command::new("source"));
    let matches = direct_stage_flags(manifest, source).next().and_then(|flags| parse(command, flags));
    let mut options: InputOptions = matches.as_ref().map(parsed).unwrap_or_default();
    options.value = values;
    options
}

/// The plans of the stages on a source whose flags can be parsed, each with its index in the manifest.
fn stage_plans(
    manifest: &Manifest,
    source: usize,
    source_has_values: bool,
    entries: &[EstimatorEntry],
) -> Vec<(usize, StagePlan)> {
    let mut plans = Vec::new();
    for (index, saved) in manifest.operators.iter().enumerate().filter(|(_, saved)| saved.source == source) {
        let Some(mut plan) = plan_of(&saved.description.estimator, &saved.flags, entries) else { continue };
        let has_own_values =
            saved.upstream.is_some() || !source_has_values || saved.flags.0.contains_key("source-value");
        let own_values = if has_own_values { saved.flags.0.get("value") } else { None };
        plan.values = Some(own_values.cloned().unwrap_or_default());
        plan.upstream = saved.upstream;
        plans.push((index, plan));
    }
    plans
}

fn build(
    plan: &StagePlan,
    source: Schema,
    upstream: Option<&Operator>,
    input: &InputOptions,
) -> Option<Operator> {
    let (schema, _) = plan.schema(source, upstream).ok()?;
    let (operator, _) = (plan.build)(schema, input).ok()?;
    // The points of `--at` were not saved, and leave no mark on the state.
    Some(if plan.options.at.is_some() { operator.with_points(&[]) } else { operator })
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
