//! Whether a saved source can go on under its present options, and with which columns.

use super::{Agreement, Comparison, Findings};
use crate::OnChange;
use crate::error::Error;
use crate::input::SavedInput;
use crate::state::SavedSource;

/// What was saved of one of the job's sources, with the columns that it is to read now. A new source has nothing.
pub(super) fn revise(
    comparison: &Comparison<'_>,
    source: usize,
    agree: Agreement<'_>,
    findings: &mut Findings,
) -> Result<Option<SavedSource>, Error> {
    let plan = &comparison.plan.sources[source];
    let Some(index) = comparison.matching.sources[source] else {
        findings.differences.push(format!("the source {} is new", plan.name));
        return Ok(None);
    };
    let saved = &comparison.saved.sources[index];
    if saved.columns.provisional {
        return Ok(Some(saved.clone()));
    }
    let is_one_of_several = comparison.plan.sources.len() > 1;
    let subject =
        if is_one_of_several { format!("the source {}", plan.name) } else { "the source".to_owned() };
    let earlier_differences = findings.differences.len();

    let mut conflicts = Vec::new();
    for change in saved.options.changes(&plan.options.resolved()) {
        if change.on_change == OnChange::Refuse {
            conflicts.push(change.typed());
        } else if change.name == "sort" && !comparison.saved.finished {
            let [then, _] = change.typed();
            findings.refusals.push(format!(
                "{subject} was stopped with {then}, which can change only once its input has ended"
            ));
        } else {
            findings
                .differences
                .push(format!("{subject} now has {change}, which applies to the records from now on"));
        }
    }

    let mut columns = saved.columns.clone();
    if conflicts.is_empty() {
        let revision = agree(saved.saved_columns().revise(&plan.inputs, &plan.options)?)?;
        let [then, now] =
            [&saved.columns, &revision.columns].map(|columns| columns.describe(plan.options.wide));
        if then != now {
            findings.differences.push(format!("{subject} now reads {now} (was {then})"));
        }
        for assumption in revision.assumptions {
            findings.differences.push(format!("{subject} has no file to look at, so {assumption}"));
        }
        columns = revision.columns;
        conflicts = revision.conflicts;
    }
    for [then, now] in conflicts {
        let subject = if is_one_of_several { &subject } else { "it" };
        findings.refusals.push(format!(
            "{subject} was saved with {then}, and this run has {now}, under which the saved records would mean \
             something else; use the same, or another folder"
        ));
    }

    // A sort goes on after so many records, so the same rows must give records as before.
    let keeps_other_rows = findings.differences.len() > earlier_differences
        || plan.options.request().partial != saved.request.partial;
    if keeps_other_rows && saved.inputs.iter().any(SavedInput::is_being_sorted) {
        findings.refusals.push(format!(
            "{subject} was stopped in the middle of sorting a file; let it finish with the same columns and --missing first"
        ));
    }
    Ok(Some(SavedSource { columns, ..saved.clone() }))
}

/// Notes the saved sources that the job no longer has. Their operators decide whether that is allowed.
pub(super) fn note_removed(comparison: &Comparison<'_>, findings: &mut Findings) {
    for (index, saved) in comparison.saved.sources.iter().enumerate() {
        if !comparison.matching.sources.contains(&Some(index)) {
            let log = if saved.has_log() {
                ", and so is its log, with any records that came after the checkpoint"
            } else {
                ""
            };
            findings.differences.push(format!("the source {} has been removed{log}", saved.name));
        }
    }
}
