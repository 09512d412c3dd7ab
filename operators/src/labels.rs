//! The labels in the key of a metric, which count as its tags.
//!
//! A key is written as Prometheus writes a series, `name{label="value"}`, or as line protocol's series and then a field,
//! `measurement,label=value/field`. The labels are read from the key when they are wanted, so they take no memory.

use std::borrow::Cow;
use std::iter;

use crate::{Schema, Texts};

/// A label's name and value.
pub type Label<'a> = (Cow<'a, str>, Cow<'a, str>);

/// The names under which a key's other parts can be looked up.
pub const METRIC_NAME: &str = "__name__";
const MEASUREMENT: &str = "_measurement";
const FIELD: &str = "_field";

/// Appends the key of a metric with this `name`. The `labels` are in the order of their names, and an empty one counts as absent.
pub fn write_metric_key<'a>(key: &mut String, name: &str, labels: impl Iterator<Item = (&'a str, &'a str)>) {
    write_escaped(key, name, b'{');
    let mut separator = '{';
    for (label, value) in labels.filter(|(_, value)| !value.is_empty()) {
        key.push(separator);
        separator = ',';
        write_escaped(key, label, b'=');
        key.push_str("=\"");
        write_escaped(key, value, b'"');
        key.push('"');
    }
    if separator == ',' {
        key.push('}');
    }
}

/// Appends a `text` with a backslash before each backslash, line break and `mark`.
#[inline(always)]
fn write_escaped(key: &mut String, text: &str, mark: u8) {
    let is_special = |byte: u8| (byte == b'\\') | (byte == b'\n') | (byte == mark);
    // Without an early exit, the search runs on vectors.
    if !text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        key.push_str(text);
        return;
    }
    for letter in text.chars() {
        if u8::try_from(letter).is_ok_and(is_special) {
            key.push('\\');
        }
        key.push(if letter == '\n' { 'n' } else { letter });
    }
}

/// The text before and after the first `mark` that no backslash escapes.
pub fn split_unescaped(text: &str, mark: u8) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate() {
        if byte == mark && !is_escaped {
            return Some((&text[..index], &text[index + 1..]));
        }
        is_escaped = !is_escaped && byte == b'\\';
    }
    None
}

/// A text without the backslashes that escape its punctuation, and with a line break for `\n`.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letters.next_if(|&next| letter == '\\' && "\\\"{=,/ n".contains(next)) {
            Some('n') => plain.push('\n'),
            escaped => plain.push(escaped.unwrap_or(letter)),
        }
    }
    plain.into()
}

/// A key in its parts, which are still escaped.
pub struct MetricKey<'a> {
    /// The metric or the measurement.
    name: &'a str,
    labels: &'a str,
    /// Whether the labels' values are in quotes.
    is_quoted: bool,
    field: Option<&'a str>,
}

impl<'a> MetricKey<'a> {
    /// Any key has these parts, though they may be empty.
    pub fn new(key: &'a str) -> Self {
        if key.ends_with("\"}")
            && let Some((name, labels)) = split_unescaped(key, b'{')
        {
            return Self { name, labels, is_quoted: true, field: None };
        }
        // A field's own slashes are escaped, and those of a label are not.
        let slash = key.rmatch_indices('/').map(|(at, _)| at).find(|&at| !key[..at].ends_with('\\'));
        let series = &key[..slash.unwrap_or(key.len())];
        let (name, labels) = split_unescaped(series, b',').unwrap_or((series, ""));
        Self { name, labels, is_quoted: false, field: slash.map(|at| &key[at + 1..]) }
    }

    /// The labels, in the key's order.
    pub fn labels(&self) -> impl Iterator<Item = Label<'a>> + use<'a> {
        let (mut rest, is_quoted) = (self.labels, self.is_quoted);
        iter::from_fn(move || {
            let (name, after) = split_unescaped(rest, b'=')?;
            let value;
            if is_quoted {
                (value, rest) = split_unescaped(after.strip_prefix('"')?, b'"')?;
                rest = rest.get(1..)?;
            } else {
                (value, rest) = split_unescaped(after, b',').unwrap_or((after, ""));
            }
            Some((unescape(name), unescape(value)))
        })
    }

    /// The value of a label, or of `__name__`, `_measurement` or `_field`. It is empty if the key lacks that.
    pub fn get(&self, label: &str) -> Cow<'a, str> {
        match label {
            METRIC_NAME | MEASUREMENT => unescape(self.name),
            FIELD => unescape(self.field.unwrap_or(self.name)),
            _ => self.labels().find(|(name, _)| name == label).map(|(_, value)| value).unwrap_or_default(),
        }
    }
}

impl Schema {
    /// Whether any key could have a tag with this `name`.
    #[doc(hidden)]
    pub fn may_have_tag(&self, name: &str) -> bool {
        self.has_labels || self.tags.iter().any(|tag| tag == name)
    }

    /// A `key`'s value for the tag with this `name`, given its `values` for the schema's own tags.
    #[doc(hidden)]
    pub fn tag<'a>(&self, name: &str, key: &'a str, values: Texts<'a>) -> Cow<'a, str> {
        match self.tags.iter().position(|tag| tag == name) {
            Some(index) => values.get(index).into(),
            None if self.has_labels => MetricKey::new(key).get(name),
            None => "".into(),
        }
    }

    /// Each tag for which a `key` has a value, with that value.
    #[doc(hidden)]
    pub fn tags_of(&self, key: &str, values: Texts<'_>) -> Vec<(String, String)> {
        let own = self.tags.iter().zip(values.iter()).filter(|(_, value)| !value.is_empty());
        let mut tags = Vec::from_iter(own.map(|(name, value)| (name.clone(), value.to_owned())));
        if self.has_labels {
            let labels =
                MetricKey::new(key).labels().filter(|(name, _)| self.tags.iter().all(|tag| tag != name));
            tags.extend(labels.map(|(name, value)| (name.into_owned(), value.into_owned())));
        }
        tags
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_field_follows_the_last_slash_that_is_not_its_own() {
        let key = MetricKey::new(r"disk,host=a\,b,path=/var/log/reads\/s");
        let parts = ["_measurement", "host", "path", "_field", "site"].map(|name| key.get(name));
        assert_eq!(parts, ["disk", "a,b", "/var/log", "reads/s", ""]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]
        #[test]
        fn labels_are_read_back_as_they_were_written(
            name in r#"[an{}",=/\\\n ]{0,4}"#,
            labels in prop::collection::vec((r#"[an{}",=/\\\n]{1,4}"#, r#"[an{}",=/\\\né]{1,5}"#), 1..4),
        ) {
            let mut key = String::new();
            write_metric_key(&mut key, &name, labels.iter().map(|(name, value)| (&**name, &**value)));
            let parsed = MetricKey::new(&key);
            prop_assert_eq!(parsed.get(METRIC_NAME), name);
            let read = Vec::from_iter(parsed.labels().map(|(name, value)| (name.into_owned(), value.into_owned())));
            prop_assert_eq!(read, labels);
        }
    }
}
