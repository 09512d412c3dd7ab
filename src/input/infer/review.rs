//! What the user is told about an input, and what its first readings show.

use std::collections::HashMap;

use super::Sample;
use super::names::{fold, list};
use crate::input::cells::DecimalMark;
use crate::input::layout::Layout;
use crate::input::syntax::{Delimiter, Syntax};
use crate::record::Batch;

/// Numbers that loggers write for a missing value.
const SENTINELS: [f64; 12] =
    [-99.0, -99.9, -127.0, -200.0, -999.0, -999.9, -9999.0, -99999.0, -32768.0, 999.9, 9999.0, 99999.0];

/// The choices, in one line.
pub(crate) fn describe(sample: &Sample, layout: &Layout) -> String {
    let names = |columns: &[usize]| list(&layout.names, columns.to_vec());
    let roles = &layout.roles;
    let mut parts = vec![
        match &layout.times {
            Some(times) => format!("time {} ({})", names(&roles.time), times.format),
            None => "no time column".to_owned(),
        },
        if roles.key.is_empty() { "no key column".to_owned() } else { format!("key {}", names(&roles.key)) },
        match (layout.wide, &roles.values[..]) {
            (_, []) => "no numbers".to_owned(),
            (true, values) => format!("a series for each of {}", names(values)),
            (false, values) => format!("value {}", names(values)),
        },
    ];
    parts.extend((!roles.extra.is_empty()).then(|| format!("with {}", names(&roles.extra))));
    let (label, texts) = roles.texts.split_at(usize::from(layout.wanted.label.is_some()));
    for (role, columns) in [("label", label), ("text", texts), ("tag", &roles.tags)] {
        parts.extend((!columns.is_empty()).then(|| format!("{role} {}", names(columns))));
    }
    parts.extend(roles.weight.map(|column| format!("weight {}", names(&[column]))));
    match sample.syntax {
        Syntax::Json => parts.push("JSON Lines".into()),
        Syntax::LineProtocol => parts.push("line protocol".into()),
        Syntax::Delimited { delimiter, .. } => {
            parts.extend(
                (!matches!(delimiter, Delimiter::Byte(b',') | Delimiter::None))
                    .then(|| format!("cells parted by {delimiter}")),
            );
            parts.extend(sample.header.map_or(Some("no header".into()), |line| {
                (line > 1).then(|| format!("header on line {line}"))
            }));
        }
    }
    parts.extend((layout.numbers.mark == Some(DecimalMark::Comma)).then(|| "decimal commas".into()));
    let skipped: Vec<_> = sample.skipped.iter().map(u64::to_string).collect();
    parts.extend((!skipped.is_empty()).then(|| format!("not data: line {}", skipped.join(", "))));
    parts.join("; ")
}

/// Whether four in five steps within keys go back in time.
pub(crate) fn is_newest_first(first: &Batch) -> bool {
    let (mut previous, mut forward, mut back) = (vec![None; first.keys.len()], 0, 0);
    for (&owner, head) in first.owners.iter().zip(&first.readings.heads) {
        let before = previous[owner as usize].replace(head.time).unwrap_or(head.time);
        (forward, back) = (forward + usize::from(head.time > before), back + usize::from(head.time < before));
    }
    back >= 2 && back >= 4 * forward
}

/// What is read as it stands, but may well be a mistake.
pub(crate) fn warnings(first: &Batch) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut spellings = HashMap::new();
    let spelling = |key: &str| {
        if key.contains(|c: char| c.is_ascii_digit()) {
            key.trim_end_matches('.').to_lowercase()
        } else {
            fold(key)
        }
    };
    if let Some((one, other)) =
        first.keys.iter().find_map(|key| Some((spellings.insert(spelling(key), key)?, key)))
    {
        warnings.push(format!("the keys {one:?} and {other:?} differ only in case, width or punctuation, and are separate series"));
    }
    let values: Vec<_> =
        (0..first.readings.len()).flat_map(|index| first.readings.get(index).values).collect();
    let stands_apart = |sentinel: &&f64| {
        values.contains(sentinel)
            && values
                .iter()
                .all(|&value| value == *sentinel || value / *sentinel < 0.5 || SENTINELS.contains(value))
    };
    if let Some(sentinel) = SENTINELS.iter().find(stands_apart) {
        warnings.push(format!(
            "{sentinel} is read as a value; if it marks a missing one, add --missing {sentinel}"
        ));
    }
    warnings
}
