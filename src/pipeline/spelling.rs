//! Suggestions for misspelled names.

/// The name that was probably meant: the one with the least edit distance from `typed`, if that is
/// at most a quarter of its length, rounded up.
pub(super) fn nearest<'a>(typed: &str, names: &[&'a str]) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace('_', "-");
    let distances = names.iter().map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), *name));
    let (distance, name) = distances.min()?;
    (distance <= name.len().div_ceil(4)).then_some(name)
}

/// Advice that offers the [`nearest`] name, or else lists all the names.
pub(super) fn suggestion(typed: &str, names: &[&str]) -> String {
    match nearest(typed, names) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("choose among {}", names.join(", ")),
    }
}
