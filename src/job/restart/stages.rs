//! Which saved keys each stage starts with.
//!
//! A stage whose counterpart is in the checkpoint resumes, or rebuilds its model if an option asks for that. One that is
//! new starts from the records of a *donor*: a saved operator with the same input. Saved state that no stage can take
//! up refuses the job, unless `--drop-operator` names it.

use super::{Comparison, Findings};
use crate::engine::{Description, Restoration, Reuse, Shard};
use crate::error::Error;
use crate::state::Inheritance;
use crate::{Capability, OnChange, Operator, WindowSize, codec};

/// How a stage starts.
#[derive(Default)]
pub(super) struct Start {
    /// The index of the saved operator that the stage continues.
    pub(super) continues: Option<usize>,
    /// The keys of that operator, or of a donor.
    pub(super) keys: Option<Inheritance>,
}

/// Whether a stage can take up its counterpart's state.
enum Verdict {
    Continues(Box<Inheritance>),
    /// The rest of a sentence about the operator, which says what stands in the way: "was saved with …".
    Obstacle(String),
}

/// Decides how a stage starts, given which saved operators the earlier stages have `continued`. There is no
/// `operator` yet if the stage's source has had no record.
pub(super) fn start(
    comparison: &Comparison<'_>,
    stage: usize,
    operator: Option<&Operator>,
    continued: &[Option<usize>],
    findings: &mut Findings,
) -> Result<Start, Error> {
    let name = &comparison.plan.stages[stage].identity.name;
    let has_same_input = |saved: usize| has_same_input(comparison, stage, saved, continued);
    let mut why_afresh = format!("{name} is new");
    if let Some(own) = comparison.matching.operators[stage] {
        let verdict = match operator {
            _ if !has_same_input(own) => {
                Verdict::Obstacle("has learned from a source or operator that it no longer reads".into())
            }
            Some(operator) => resume(comparison, name, own, operator, findings)?,
            None => return Ok(Start { continues: Some(own), keys: None }),
        };
        let obstacle = match verdict {
            Verdict::Continues(keys) => return Ok(Start { continues: Some(own), keys: Some(*keys) }),
            Verdict::Obstacle(obstacle) => obstacle,
        };
        let saved_name = &comparison.saved.operators[own].name;
        let droppable = &comparison.plan.job.drop_operator;
        if !droppable.contains(name) && !droppable.contains(saved_name) {
            let subject = if comparison.plan.stages.len() > 1 { name } else { "it" };
            findings.refusals.push(format!(
                "{subject} {obstacle}; undo that change, or discard the operator's state with --drop-operator {saved_name}"
            ));
            return Ok(Start::default());
        }
        why_afresh = format!("the state of {saved_name} is dropped, since it {obstacle}");
    }

    let keys = match operator {
        Some(operator) => choose_donor(comparison, operator, has_same_input)?,
        None => None,
    };
    findings.differences.push(match &keys {
        Some(keys) => format!(
            "{why_afresh}; it starts from the windows that {} saved",
            comparison.saved.operators[keys.operator].name
        ),
        None => format!("{why_afresh}; it starts empty, as no saved window has the records that it needs"),
    });
    Ok(Start { continues: None, keys })
}

/// Deals with the saved operators that the job no longer has.
pub(super) fn drop_removed(comparison: &Comparison<'_>, findings: &mut Findings) {
    for (index, operator) in comparison.saved.operators.iter().enumerate() {
        let name = &operator.name;
        if comparison.matching.operators.contains(&Some(index)) {
            continue;
        }
        if comparison.plan.job.drop_operator.contains(name) {
            findings.differences.push(format!("{name} has been removed; its state is dropped"));
        } else {
            findings.refusals.push(format!(
                "it holds the operator {name}, which this job lacks; put that back, or discard its state with \
                 --drop-operator {name}"
            ));
        }
    }
}

/// Whether a stage reads what a `saved` operator did: the same source, or the rows of the operator that its upstream
/// stage continues.
fn has_same_input(
    comparison: &Comparison<'_>,
    stage: usize,
    saved: usize,
    continued: &[Option<usize>],
) -> bool {
    let stage = &comparison.plan.stages[stage];
    let saved = &comparison.saved.operators[saved];
    match stage.upstream {
        Some(upstream) => saved.upstream.is_some() && continued[upstream] == saved.upstream,
        None => saved.upstream.is_none() && comparison.matching.sources[stage.source] == Some(saved.source),
    }
}

/// Judges whether the `operator` called `name` can take up its `own` saved state, and notes what that involves.
fn resume(
    comparison: &Comparison<'_>,
    name: &str,
    own: usize,
    operator: &Operator,
    findings: &mut Findings,
) -> Result<Verdict, Error> {
    let saved = &comparison.saved.operators[own].description;
    let wanted = Description::of(operator);
    let differs = |then: &str, now: &str| {
        Ok(Verdict::Obstacle(format!("was saved with {then}, and this run has {now}")))
    };
    let version = |of: &Description| format!("version {} of {}", of.version, of.estimator);
    if saved.estimator != wanted.estimator {
        return differs(&saved.estimator, &wanted.estimator);
    }
    if saved.version > wanted.version {
        return differs(&version(saved), &version(&wanted));
    }
    let Some(format) = comparison.formats[own].clone() else {
        let flags = &comparison.saved.operators[own].flags;
        return Ok(Verdict::Obstacle(format!(
            "was saved as {}{flags}, which this program cannot run",
            saved.estimator
        )));
    };
    if !saved.has_columns_of(&wanted) {
        return differs(&format!("the columns {}", saved.column_list()), &wanted.column_list());
    }
    let changes = saved.options.changes(&operator.options);
    if let Some(change) = changes.iter().find(|change| change.on_change == OnChange::Refuse) {
        let [then, now] = change.typed();
        return differs(&then, &now);
    }

    let rebuilding = changes.iter().filter(|change| change.on_change == OnChange::Rebuild);
    let names = Vec::from_iter(rebuilding.map(|change| change.name.clone()));
    let reuse = if names.is_empty() { Reuse::Resume } else { Reuse::Rebuild(names) };
    let keys =
        Inheritance { operator: own, restoration: Restoration { format, saved: saved.clone(), reuse } };
    if saved.version < wanted.version {
        if let Err(error) = try_first_slot(comparison, &keys, operator)? {
            return differs(
                &version(saved),
                &format!("{}, which cannot read it ({error})", version(&wanted)),
            );
        }
        findings
            .differences
            .push(format!("{name} migrates its state from version {} to {}", saved.version, wanted.version));
    }
    if !changes.is_empty() {
        let outcome = match &keys.restoration.reuse {
            Reuse::Resume => "keeps all that it has learned",
            _ if operator.has(Capability::Alerts) => {
                "rebuilds its model from the saved windows, and keeps its alerts"
            }
            _ => "rebuilds its model from the saved windows",
        };
        let changes = Vec::from_iter(changes.iter().map(ToString::to_string)).join(", ");
        findings.differences.push(format!("{name} now has {changes}; it {outcome}"));
    }
    Ok(Verdict::Continues(Box::new(keys)))
}

/// The records of the saved operator that has this `operator`'s input and columns, and most of its window.
fn choose_donor(
    comparison: &Comparison<'_>,
    operator: &Operator,
    has_same_input: impl Fn(usize) -> bool,
) -> Result<Option<Inheritance>, Error> {
    let wanted = Description::of(operator);
    let mut candidates = Vec::new();
    for (index, donor) in comparison.saved.operators.iter().enumerate() {
        let saved = &donor.description;
        if has_same_input(index)
            && let Some(format) = comparison.formats[index].clone()
            && let Some(projection) = saved.projection_for(&wanted)
        {
            let restoration = Restoration { format, saved: saved.clone(), reuse: Reuse::Records(projection) };
            candidates.push(Inheritance { operator: index, restoration });
        }
    }
    // Of windows that are long enough, one with fewer columns has lost fewer records to missing values.
    candidates.sort_by_key(|candidate| {
        let saved = &candidate.restoration.saved;
        (shortfall(saved.window(), operator.window()), saved.values.len())
    });
    for candidate in candidates {
        // Format 1 is read through the state, which the donor's estimator may be unable to migrate.
        if try_first_slot(comparison, &candidate, operator)?.is_ok() {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

/// Orders `saved` windows from the best start for a `wanted` one: first those that cover it, then the longer of
/// those of its own kind, and last the longer of those that cannot be compared with it.
fn shortfall(saved: Option<WindowSize>, wanted: WindowSize) -> (u8, i64) {
    match (saved, wanted) {
        (Some(WindowSize::All), _) => (0, 0),
        (Some(WindowSize::Count(saved)), WindowSize::Count(wanted)) => {
            (0, wanted.saturating_sub(saved) as i64)
        }
        (Some(WindowSize::Span(saved)), WindowSize::Span(wanted)) => (0, (wanted - saved).max(0)),
        (Some(WindowSize::Count(saved)), _) => (1, -(saved as i64)),
        (Some(WindowSize::Span(saved)), _) => (2, -saved),
        _ => (3, 0),
    }
}

/// Restores the keys of one slot, to see whether they can be. The outer error is one of reading the file, which
/// says nothing about the keys.
fn try_first_slot(
    comparison: &Comparison<'_>,
    keys: &Inheritance,
    operator: &Operator,
) -> Result<Result<(), codec::Error>, Error> {
    let mut shard = Shard::new(operator.clone());
    let mut first = None;
    let mut loaded = Ok(());
    let is_first = |slot| *first.get_or_insert(slot) == slot;
    comparison.checkpoint.read_slots(keys.operator, is_first, |slot| {
        loaded = shard.load(slot, &keys.restoration);
        Ok(())
    })?;
    Ok(loaded)
}
