//! InfluxDB line protocol: `measurement[,tag=value...] field=value[,field=value...] [timestamp]`.

use std::borrow::Cow;

use smallvec::SmallVec;

// The names under which the unnamed parts of a line become columns.
/// The measurement with its tags, in the order of their names.
pub(crate) const SERIES_FIELD: &str = "_series";
pub(crate) const TIME_FIELD: &str = "_time";
const MEASUREMENT_FIELD: &str = "_measurement";

/// Calls `field` with the name and the text of each part of a line.
pub(super) fn fields<'a>(line: &'a str, field: &mut dyn FnMut(&str, Cow<'a, str>)) -> Result<(), String> {
    parse(line.trim_ascii(), field)
        .ok_or_else(|| "it is not of the form measurement,tag=value field=value timestamp".to_owned())
}

fn parse<'a>(line: &'a str, field: &mut dyn FnMut(&str, Cow<'a, str>)) -> Option<()> {
    if line.starts_with('#') {
        return None;
    }
    let (series, rest) = line.split_at(find_unescaped(line, b" ")?);
    let tags = parse_series(series, field)?;
    let mut field_apart_from_tags = |name: &str, cell: Cow<'a, str>| {
        // A tag's column is never a series, so a field of the same name comes under a second one too.
        if tags.binary_search_by(|tag| (**tag).cmp(name)).is_ok() {
            field(&format!("{name}_field"), cell.clone());
        }
        field(name, cell);
    };
    let time = parse_field_set(rest.trim_ascii_start(), &mut field_apart_from_tags)?.trim_ascii_start();
    if !time.is_empty() && time.parse::<i64>().is_err() {
        return None;
    }
    field(TIME_FIELD, time.into());
    Some(())
}

/// Parses `measurement[,tag=value...]`, and returns the tags' names in order.
fn parse_series<'a>(
    series: &'a str,
    field: &mut dyn FnMut(&str, Cow<'a, str>),
) -> Option<SmallVec<[Cow<'a, str>; 8]>> {
    let measurement = split_series(series).next().filter(|name| !name.is_empty())?;
    field(MEASUREMENT_FIELD, unescape(measurement));
    let tags = || split_series(series).skip(1);
    let mut names = SmallVec::new();
    for tag in tags() {
        let equals = find_unescaped(tag, b"=")?;
        let name = unescape(&tag[..equals]);
        field(&name, unescape(&tag[equals + 1..]));
        names.push(name);
    }
    names.sort_unstable();
    if tags().is_sorted() {
        field(SERIES_FIELD, series.into());
    } else {
        let mut sorted: Vec<_> = split_series(series).collect();
        sorted[1..].sort_unstable();
        field(SERIES_FIELD, sorted.join(",").into());
    }
    Some(names)
}

/// Parses `field=value[,field=value...]`, and returns what follows.
fn parse_field_set<'a>(mut rest: &'a str, field: &mut dyn FnMut(&str, Cow<'a, str>)) -> Option<&'a str> {
    loop {
        let equals = find_unescaped(rest, b"=, ").filter(|&at| at > 0 && rest.as_bytes()[at] == b'=')?;
        let name = unescape(&rest[..equals]);
        let value = &rest[equals + 1..];
        if let Some(quoted) = value.strip_prefix('"') {
            let close = find_unescaped(quoted, b"\"")?;
            field(&name, unescape(&quoted[..close]));
            rest = &quoted[close + 1..];
        } else {
            let (bare, after) = value.split_at(find_unescaped(value, b", ").unwrap_or(value.len()));
            let integer = bare.strip_suffix(['i', 'u']).filter(|digits| digits.parse::<i128>().is_ok());
            field(&name, integer.unwrap_or(bare).into());
            rest = after;
        }
        match rest.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Some(rest),
        }
    }
}

/// The index of the first of the `wanted` bytes that no backslash escapes.
fn find_unescaped(text: &str, wanted: &[u8]) -> Option<usize> {
    let mut escaped = false;
    for (index, byte) in text.bytes().enumerate() {
        if !escaped && wanted.contains(&byte) {
            return Some(index);
        }
        escaped = !escaped && byte == b'\\';
    }
    None
}

/// The measurement, and then each tag.
fn split_series(series: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(series);
    std::iter::from_fn(move || {
        let text = rest?;
        let comma = find_unescaped(text, b",");
        rest = comma.map(|comma| &text[comma + 1..]);
        Some(&text[..comma.unwrap_or(text.len())])
    })
}

/// A backslash before any other character is itself.
fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(first) = chars.next() {
        let escaped = chars.next_if(|&second| first == '\\' && ",= \"\\".contains(second));
        plain.push(escaped.unwrap_or(first));
    }
    plain.into()
}
