//! InfluxDB line protocol: `measurement[,tag=value...] field=value[,field=value...] [timestamp]`.

use std::borrow::Cow;

/// The measurement with its tags, in the order of their names.
pub(crate) const SERIES: &str = "_series";
pub(crate) const TIME: &str = "_time";
const MEASUREMENT: &str = "_measurement";

pub(super) fn fields<'a>(line: &'a str, field: &mut dyn FnMut(&str, Cow<'a, str>)) -> Result<(), String> {
    read(line.trim_ascii(), field)
        .ok_or_else(|| "it is not of the form measurement,tag=value field=value timestamp".to_owned())
}

fn read<'a>(line: &'a str, field: &mut dyn FnMut(&str, Cow<'a, str>)) -> Option<()> {
    let (series, rest) = line.split_at(find(line, b" ").filter(|_| !line.starts_with('#'))?);
    let measurement = parts(series).next().filter(|name| !name.is_empty())?;
    field(MEASUREMENT, unescape(measurement));
    let tags = || parts(series).skip(1);
    for tag in tags() {
        let equals = find(tag, b"=")?;
        field(&unescape(&tag[..equals]), unescape(&tag[equals + 1..]));
    }
    if tags().is_sorted() {
        field(SERIES, series.into());
    } else {
        let mut sorted: Vec<_> = parts(series).collect();
        sorted[1..].sort_unstable();
        field(SERIES, sorted.join(",").into());
    }

    let mut rest = rest.trim_ascii_start();
    loop {
        let equals = find(rest, b"=, ").filter(|&at| at > 0 && rest.as_bytes()[at] == b'=')?;
        let (name, value) = (unescape(&rest[..equals]), &rest[equals + 1..]);
        if let Some(quoted) = value.strip_prefix('"') {
            let close = find(quoted, b"\"")?;
            field(&name, unescape(&quoted[..close]));
            rest = &quoted[close + 1..];
        } else {
            let bare;
            (bare, rest) = value.split_at(find(value, b", ").unwrap_or(value.len()));
            let integer = bare.strip_suffix(['i', 'u']).filter(|digits| digits.parse::<i128>().is_ok());
            field(&name, integer.unwrap_or(bare).into());
        }
        match rest.strip_prefix(',') {
            Some(more) => rest = more,
            None => break,
        }
    }
    let time = rest.trim_ascii_start();
    (time.is_empty() || time.parse::<i64>().is_ok()).then(|| field(TIME, time.into()))
}

/// The first of `wanted` that no backslash escapes.
fn find(text: &str, wanted: &[u8]) -> Option<usize> {
    let mut escaped = false;
    text.bytes().position(|byte| {
        let found = !escaped && wanted.contains(&byte);
        escaped = !escaped && byte == b'\\';
        found
    })
}

fn parts(series: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(series);
    std::iter::from_fn(move || {
        let text = rest?;
        let comma = find(text, b",");
        rest = comma.map(|comma| &text[comma + 1..]);
        Some(&text[..comma.unwrap_or(text.len())])
    })
}

/// A backslash before any other character is itself.
fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut chars = text.chars().peekable();
    let next = || {
        let first = chars.next()?;
        Some(chars.next_if(|second| first == '\\' && ",= \"\\".contains(*second)).unwrap_or(first))
    };
    std::iter::from_fn(next).collect::<String>().into()
}
