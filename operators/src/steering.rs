//! What an operator of a plant can tell a key's estimator, and how keys are chosen for that.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{Schema, Texts};

/// The keys that meet all of these conditions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    /// The key's whole name.
    pub key: Option<String>,
    /// A pattern for it, in which `*` stands for any text and `?` for one character.
    pub pattern: Option<String>,
    /// The names of tags, each with its value.
    pub tags: Vec<(String, String)>,
}

impl Selector {
    /// Whether it sets no condition.
    pub fn is_empty(&self) -> bool {
        self.key.is_none() && self.pattern.is_none() && self.tags.is_empty()
    }

    /// Whether it chooses a `key` that has these `values` for the `schema`'s tags.
    pub fn matches(&self, key: &str, schema: &Schema, values: Texts<'_>) -> bool {
        let has_tag = |(name, value): &(String, String)| {
            schema.may_have_tag(name) && schema.tag(name, key, values) == **value
        };
        self.key.as_deref().is_none_or(|own| own == key)
            && self.tags.iter().all(has_tag)
            && self.pattern.as_deref().is_none_or(|pattern| WildMatch::new(pattern).matches(key))
    }

    /// The first of its tags that no key of this `schema` has.
    pub fn unknown_tag(&self, schema: &Schema) -> Option<&str> {
        self.tags.iter().map(|(name, _)| name).find(|name| !schema.may_have_tag(name)).map(String::as_str)
    }
}

/// What a person has said of one alert.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// Whether the alert was false. Otherwise it is only acknowledged.
    pub is_false: bool,
    /// The person's note, which may be empty.
    pub note: String,
}

/// A change to a key's state that no record brings. Times are on the key's clock.
#[derive(Clone, Copy, Debug)]
pub enum Steering<'a> {
    /// Attaches a verdict to the alert with this number.
    Judge(i64, &'a Verdict),
    /// Closes the open alert at this time, because the key is silenced.
    Silence(i64),
    /// Closes the open alert at this time, because the key has been idle and is about to be forgotten.
    Expire(i64),
    /// Closes the open alert at this time, and forgets all but the key's alerts. The window has been emptied.
    StartAfresh(i64),
    /// Forgets the readings from the first time up to the second, which the window has lost already.
    Forget(i64, i64),
}

/// What is known of an alert beyond [`Alert`](crate::Alert).
#[derive(Clone, Copy, Debug)]
pub struct AlertDetails<'a> {
    /// Its highest score, unless an earlier version closed it.
    pub peak: Option<f64>,
    /// Why its latest record to reach the threshold did.
    pub latest_reason: &'a str,
    /// What a person has said of it.
    pub verdict: Option<&'a Verdict>,
    /// The value column at fault when it opened, if one was.
    pub column: Option<usize>,
    /// The range that was expected of that column's readings then. One of changes or of distances is left out.
    pub expected: Option<[f64; 2]>,
    /// The times and readings of that column, or else of the first, around the opening.
    pub stretch: &'a [(i64, f64)],
}
