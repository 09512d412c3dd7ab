//! What the user is told about an input, and what its first readings show.

use std::collections::HashMap;

use super::RowSample;
use super::names::{fold, list};
use crate::input::cells::{DecimalMark, Spelling};
use crate::input::layout::Layout;
use crate::input::metrics;
use crate::input::syntax::{Delimiter, Syntax};
use crate::record::Batch;

/// Numbers that loggers write for a missing value.
const SENTINELS: [f64; 12] =
    [-99.0, -99.9, -127.0, -200.0, -999.0, -999.9, -9999.0, -99999.0, -32768.0, 999.9, 9999.0, 99999.0];

/// What was inferred, in one line.
pub(crate) fn describe(sample: &RowSample, layout: &Layout) -> String {
    if sample.syntax == Syntax::Metrics {
        let times = if layout.times.is_some() { "" } else { "; no times" };
        return format!("{}{times}", metrics::DESCRIPTION);
    }
    let mut parts = describe_roles(layout);
    match sample.syntax {
        Syntax::Metrics => {}
        Syntax::Json => parts.push("JSON Lines".into()),
        Syntax::LineProtocol => parts.push("line protocol".into()),
        Syntax::Delimited { delimiter, .. } => {
            if !matches!(delimiter, Delimiter::Byte(b',') | Delimiter::None) {
                parts.push(format!("cells parted by {delimiter}"));
            }
            match sample.header {
                None => parts.push("no header".into()),
                Some(line @ 2..) => parts.push(format!("header on line {line}")),
                Some(_) => {}
            }
        }
    }
    if layout.numbers.mark == Some(DecimalMark::Comma) {
        parts.push("decimal commas".into());
    }
    for &column in &layout.roles.values {
        if let Some(Spelling::Unit(unit)) = layout.numbers.spelling(column) {
            parts.push(format!("{:?} in {unit}", layout.names[column]));
        }
    }
    if !sample.skipped.is_empty() {
        let lines: Vec<_> = sample.skipped.iter().map(u64::to_string).collect();
        parts.push(format!("not data: line {}", lines.join(", ")));
    }
    parts.join("; ")
}

fn describe_roles(layout: &Layout) -> Vec<String> {
    let names = |columns: &[usize]| list(&layout.names, columns.to_vec());
    let roles = &layout.roles;
    let time = match &layout.times {
        Some(times) => format!("time {} ({})", names(&roles.time), times.format),
        None => "no time column".to_owned(),
    };
    let key =
        if roles.key.is_empty() { "no key column".to_owned() } else { format!("key {}", names(&roles.key)) };
    let values = if roles.values.is_empty() {
        "no numbers".to_owned()
    } else if layout.wide {
        format!("a series for each of {}", names(&roles.values))
    } else {
        format!("value {}", names(&roles.values))
    };
    let mut parts = vec![time, key, values];
    let (label, texts) = roles.texts.split_at(usize::from(layout.wanted.label.is_some()));
    for (role, columns) in [
        ("with", &roles.extra[..]),
        ("label", label),
        ("text", texts),
        ("tag", &roles.tags),
        ("weight", roles.weight.as_slice()),
    ] {
        if !columns.is_empty() {
            parts.push(format!("{role} {}", names(columns)));
        }
    }
    parts
}

/// Whether four in five steps within keys go back in time, in an input's `first` readings.
pub(crate) fn is_newest_first(first: &Batch) -> bool {
    let mut previous_times = vec![None; first.keys.len()];
    let mut forward = 0;
    let mut back = 0;
    for (&owner, head) in first.owners.iter().zip(&first.readings.heads) {
        if let Some(previous) = previous_times[owner as usize].replace(head.time) {
            forward += usize::from(head.time > previous);
            back += usize::from(head.time < previous);
        }
    }
    back >= 2 && back >= 4 * forward
}

/// What in an input's `first` readings is read as it stands, but may well be a mistake.
pub(crate) fn notes(first: &Batch) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some((one, other)) = similar_keys(first) {
        warnings.push(format!("the keys {one:?} and {other:?} differ only in case, width or punctuation, and are separate series"));
    }
    if let Some(sentinel) = likely_sentinel(first) {
        warnings.push(format!(
            "{sentinel} is read as a value; if it marks a missing one, add --missing {sentinel}"
        ));
    }
    warnings
}

/// The first two keys that may be spellings of one.
fn similar_keys(batch: &Batch) -> Option<(&str, &str)> {
    let mut spellings = HashMap::new();
    for key in batch.keys.iter() {
        // Between digits, punctuation matters: 1.12 is not 11.2.
        let has_digits = key.contains(|c: char| c.is_ascii_digit());
        let plain = if has_digits { key.trim_end_matches('.').to_lowercase() } else { fold(key) };
        if let Some(earlier) = spellings.insert(plain, key) {
            return Some((earlier, key));
        }
    }
    None
}

/// A sentinel among the values, with no ordinary value even half as far out.
fn likely_sentinel(batch: &Batch) -> Option<f64> {
    let values: Vec<f64> =
        (0..batch.readings.len()).flat_map(|index| batch.readings.get(index).values).copied().collect();
    SENTINELS.into_iter().find(|sentinel| {
        values.contains(sentinel)
            && values.iter().all(|value| value / sentinel < 0.5 || SENTINELS.contains(value))
    })
}
