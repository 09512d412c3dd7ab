//! A JSON object's leaves, named by their paths: `data.temp`, `axes.0`.
//!
//! Numbers keep their own digits, so that a time loses none on its way through an `f64`.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserializer as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::limits;

/// Calls `field` with the path and the text of each leaf.
pub(super) fn fields<'a>(line: &'a str, field: &mut dyn FnMut(&str, Cow<'a, str>)) -> Result<(), String> {
    // Lines cut out of an array keep their commas.
    let mut parser =
        serde_json::Deserializer::from_str(line.trim_ascii_end().strip_suffix(',').unwrap_or(line));
    let visited =
        parser.deserialize_map(LeafVisitor { path: "", depth: 1, field }).and_then(|()| parser.end());
    visited.map_err(|error| {
        format!("it is not one JSON object: {}", error.to_string().replace(" at line 1 column", " at column"))
    })
}

/// Visits the leaves of the object or array at `path`.
struct LeafVisitor<'a, 'b> {
    path: &'b str,
    depth: usize,
    field: &'b mut dyn FnMut(&str, Cow<'a, str>),
}

/// A JSON string, borrowed unless it has escapes.
#[derive(serde::Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> LeafVisitor<'a, '_> {
    fn visit_child<E: de::Error>(&mut self, name: &str, value: &'a RawValue) -> Result<(), E> {
        let path =
            if self.path.is_empty() { Cow::Borrowed(name) } else { Cow::Owned([self.path, name].join(".")) };
        let text = value.get();
        match text.as_bytes()[0] {
            b'{' | b'[' if self.depth == limits::JSON_DEPTH => {
                return Err(E::custom(format!("it nests deeper than {}", limits::JSON_DEPTH)));
            }
            b'{' | b'[' if path.len() > limits::JSON_PATH_BYTES => {
                return Err(E::custom(format!("a path is longer than {} bytes", limits::JSON_PATH_BYTES)));
            }
            b'{' | b'[' => {
                let visitor = LeafVisitor { path: &path, depth: self.depth + 1, field: self.field };
                serde_json::Deserializer::from_str(text).deserialize_any(visitor).map_err(E::custom)?;
            }
            b'"' => {
                let cell = match serde_json::from_str::<JsonString<'a>>(text).map_err(E::custom)?.0 {
                    Cow::Borrowed(cell) => cell.trim_matches(' ').into(),
                    Cow::Owned(cell) => cell.trim_matches(' ').to_owned().into(),
                };
                (self.field)(&path, cell);
            }
            b'n' => (self.field)(&path, "".into()),
            _ => (self.field)(&path, text.into()),
        }
        Ok(())
    }
}

impl<'a> Visitor<'a> for LeafVisitor<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some((JsonString(name), value)) = map.next_entry()? {
            self.visit_child(&name, value)?;
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'a>>(mut self, mut items: S) -> Result<(), S::Error> {
        let mut index = 0usize;
        while let Some(value) = items.next_element()? {
            self.visit_child(itoa::Buffer::new().format(index), value)?;
            index += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without the limit, the work on a line is the product of a name's length and the leaves below it.
    #[test]
    fn a_long_name_may_have_a_value_but_no_leaves() {
        let leaves = |bytes, value| {
            let mut count = 0;
            fields(&format!("{{\"{}\":{value}}}", "a".repeat(bytes)), &mut |_, _| count += 1).map(|()| count)
        };
        assert_eq!(leaves(1024, "[1,2]"), Ok(2));
        assert_eq!(leaves(1025, "1"), Ok(1));
        assert!(leaves(1025, "[1,2]").unwrap_err().contains("longer than 1024 bytes"));
    }
}
