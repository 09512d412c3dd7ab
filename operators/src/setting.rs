//! Errors in settings, found before a run starts.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// A setting that cannot be used. It names the option, its value and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid --{option} {value}: {allowed}")]
pub struct SettingError {
    option: &'static str,
    value: String,
    allowed: String,
}

impl SettingError {
    /// `option` is the flag's name without dashes; `allowed` tells the user what would work.
    pub fn new(option: &'static str, value: impl Display, allowed: impl Display) -> Self {
        Self { option, value: value.to_string(), allowed: allowed.to_string() }
    }

    /// The option's name, and what is allowed.
    #[doc(hidden)]
    pub fn parts(&self) -> (&'static str, &str) {
        (self.option, &self.allowed)
    }

    /// Returns `value` if it lies in `range`, which NaN never does.
    pub fn within<T: PartialOrd + Display>(
        option: &'static str,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<T, Self> {
        if range.contains(&value) {
            return Ok(value);
        }
        Err(Self::new(option, value, format!("it must be from {} to {}", range.start(), range.end())))
    }
}

/// A list as it is typed on the command line.
pub(crate) fn comma_list<T: Display>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(",")
}

/// A list option's value for [`Options`](crate::Options), which is `None` if the list is empty.
pub(crate) fn listed<T: Display>(items: &[T]) -> Option<String> {
    (!items.is_empty()).then(|| comma_list(items))
}

/// Like [`listed`], with -0 written as 0.
pub(crate) fn listed_numbers(numbers: &[f64]) -> Option<String> {
    listed(&Vec::from_iter(numbers.iter().map(|number| number + 0.0)))
}

/// The word by which the command line names a choice.
pub(crate) fn choice_name(choice: &impl clap::ValueEnum) -> String {
    choice.to_possible_value().expect("no choice is hidden").get_name().to_owned()
}
