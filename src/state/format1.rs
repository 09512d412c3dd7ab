//! Reads a manifest of format 1. These layouts are frozen.
//!
//! Format 1 has no resolved options, only the flags that were typed. So each operator's description has just
//! its estimator and version, and each source no request or options, until the job has parsed those flags again.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{KeyFile, Manifest, SavedOperator, SavedSource};
use crate::engine::Description;
use crate::flags::Flags;
use crate::input::{ResolvedColumns, SavedInput};
use crate::output::{OutputMark, RunSummary};

#[derive(Deserialize)]
struct ManifestV1 {
    written: String,
    version: String,
    operators: Vec<OperatorV1>,
    /// The sources, in the order of their names.
    sources: Vec<SourceV1>,
    epoch: u64,
    finished: bool,
    processes: usize,
    accounts: Vec<RunSummary>,
    outputs: Vec<OutputMark>,
    key_files: Vec<KeyFile>,
}

#[derive(Deserialize)]
struct OperatorV1 {
    name: String,
    /// The estimator's name, and the version of its state.
    estimator: (String, u32),
    /// The options that were not at their defaults. They include those of a source that the operator reads
    /// directly, with `source-` before a name that both have. Among several operators, `from` names what it reads.
    flags: Flags,
}

#[derive(Deserialize)]
struct SourceV1 {
    choice: ResolvedColumns,
    inputs: Vec<SavedInput>,
}

pub(super) fn read_manifest(json: &str) -> serde_json::Result<Manifest> {
    let ManifestV1 {
        written,
        version,
        operators,
        sources,
        epoch,
        finished,
        processes,
        accounts,
        outputs,
        key_files,
    } = serde_json::from_str(json)?;
    let origin = |operator: &OperatorV1| match operator.flags.0.get("from") {
        Some(names) if operators.len() > 1 => names.first().cloned(),
        _ => None,
    };
    let index_of = |name: &String| operators.iter().position(|operator| operator.name == *name);

    // Every source has an operator that reads it. The source of a lone operator has no saved name.
    let source_names: BTreeSet<_> =
        operators.iter().filter_map(origin).filter(|name| index_of(name).is_none()).collect();
    let source_names = Vec::from_iter(source_names);

    let mut saved_operators = Vec::<SavedOperator>::new();
    for operator in &operators {
        let origin = origin(operator);
        let upstream = origin.as_ref().and_then(index_of);
        let source = match upstream {
            Some(upstream) => saved_operators[upstream].source,
            None => source_names.iter().position(|name| Some(name) == origin.as_ref()).unwrap_or(0),
        };
        let (estimator, version) = operator.estimator.clone();
        saved_operators.push(SavedOperator {
            name: operator.name.clone(),
            source,
            upstream,
            flags: operator.flags.clone(),
            description: Description { estimator, version, ..Description::default() },
        });
    }

    let mut saved_sources = Vec::new();
    for (number, SourceV1 { choice, inputs }) in sources.into_iter().enumerate() {
        saved_sources.push(SavedSource {
            name: source_names.get(number).cloned().unwrap_or_default(),
            number,
            request: Default::default(),
            format_1_columns: Some(choice.column_names()),
            columns: choice,
            options: Default::default(),
            inputs,
        });
    }
    Ok(Manifest {
        written,
        version,
        operators: saved_operators,
        next_source: saved_sources.len(),
        sources: saved_sources,
        epoch,
        finished,
        processes,
        summaries: accounts,
        outputs,
        key_files,
    })
}
