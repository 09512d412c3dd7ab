//! An estimator's resolved options, and what a change to each does to saved state.

use std::collections::BTreeMap;
use std::fmt::Display;

/// What becomes of a key's saved state when a job is restarted with another value for an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum OnChange {
    /// The state is kept as it is, because only answers depend on the option.
    Keep,
    /// The state goes through [`Estimator::rebuild`](crate::Estimator::rebuild).
    Rebuild,
    /// The saved records mean something else under the new value, so the restart is refused.
    Refuse,
}

/// The options that decide an estimator's results, by their long names. See
/// [`Estimator::options`](crate::Estimator::options).
///
/// ```
/// use kernelflow_operators::{OnChange, Options};
///
/// let (threshold, half_life) = (3.5, None::<f64>);
/// let mut options = Options::default();
/// options.set("threshold", Some(threshold), OnChange::Keep);
/// options.set("half-life", half_life, OnChange::Rebuild);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(BTreeMap<String, (Option<String>, OnChange)>);

impl Options {
    /// Lists an option, with `None` if it is off or left to the data.
    ///
    /// Values are saved and compared as text, so equal settings must display alike in every version.
    /// An option that saved state does not list counts as `None` there.
    pub fn set(&mut self, name: &str, value: Option<impl Display>, on_change: OnChange) {
        self.0.insert(name.to_owned(), (value.map(|value| value.to_string()), on_change));
    }

    /// Lists an option that takes no value.
    pub fn switch(&mut self, name: &str, is_on: bool, on_change: OnChange) {
        self.set(name, is_on.then_some(""), on_change);
    }

    /// Each option's name, its value and what a change does, in the order of the names.
    #[doc(hidden)]
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>, OnChange)> {
        self.0.iter().map(|(name, (value, on_change))| (name.as_str(), value.as_deref(), *on_change))
    }
}
