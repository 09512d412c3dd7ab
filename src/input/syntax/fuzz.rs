//! Lines and cells against the `csv` crate and serde_json, and line protocol against a writer of its own.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;

use super::*;
use crate::fuzzing::{damaged_text, fuzz, within_memory};

const TOKENS: &[&[u8]] = &[
    b"\"",
    b"\"\"",
    b",",
    b";",
    b"\t",
    b" ",
    b"\n",
    b"\r",
    b"\\",
    b"=",
    b"#",
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b"\0",
    b"\\u",
    b"\\ud800",
    b"\xc3\xa9",
    b"1e999",
    b"i",
];

type Fields = Vec<(String, String)>;

fn fields(syntax: Syntax, line: &str) -> Result<Fields, String> {
    within_memory(line.len(), || {
        let mut fields = Vec::new();
        syntax.fields(line, &mut |name, cell| fields.push((name.to_owned(), cell.into_owned())))?;
        Ok(fields)
    })
}

/// Each line's cells, or why it has none.
fn split_table(text: &str, delimiter: Delimiter) -> Vec<Result<Vec<String>, String>> {
    let mut rows = Vec::new();
    for line in Lines::new(text.as_bytes(), Some(delimiter), 1, true) {
        let mut cells = Cells::new();
        let split = delimiter.split(str::from_utf8(line.bytes).unwrap(), &mut cells);
        rows.push(split.map(|()| cells.into_iter().map(Cow::into_owned).collect()));
    }
    rows
}

/// A table as the `csv` crate writes it, and its delimiter.
fn written_table() -> impl Strategy<Value = (String, u8)> {
    let rows = vec(vec("[ab1é!,;|\t\" \r\n]{0,4}|[a-z0-9.]{0,20}", 2..6), 1..6);
    let line_end =
        select(&[csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')][..]);
    let quoting = select(&[csv::QuoteStyle::Necessary, csv::QuoteStyle::Always][..]);
    (rows, select(&b",;|\t!"[..]), line_end, quoting).prop_map(|(rows, delimiter, line_end, quoting)| {
        let mut builder = csv::WriterBuilder::new();
        builder.delimiter(delimiter).terminator(line_end).quote_style(quoting).flexible(true);
        let mut writer = builder.from_writer(Vec::new());
        for row in rows {
            writer.write_record(row).unwrap();
        }
        (String::from_utf8(writer.into_inner().unwrap()).unwrap(), delimiter)
    })
}

/// The rows that the `csv` crate reads, without the padding around their cells.
fn reference_table(text: &str, delimiter: u8) -> Vec<Vec<String>> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().map(|record| unpadded(&record.unwrap())).collect()
}

fn unpadded(cells: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    cells.into_iter().map(|cell| cell.as_ref().trim_matches([' ', '\t']).to_owned()).collect()
}

#[test]
fn a_table_has_the_cells_that_the_csv_crate_reads() {
    fuzz(written_table(), |(text, delimiter)| {
        let rows =
            split_table(&text, Delimiter::Byte(delimiter)).into_iter().map(|row| unpadded(row.unwrap()));
        assert_eq!(Vec::from_iter(rows), reference_table(&text, delimiter));
    });
}

#[test]
fn aligned_columns_split_at_any_run_of_spaces() {
    fuzz(
        (vec(("[ \t]{1,3}", "[a-z0-9é,.]{1,9}|\"[a-z]{1,3} [a-z]\""), 1..6), "[ \t]{0,2}"),
        |(cells, end)| {
            let line = String::from_iter(cells.iter().map(|(gap, cell)| format!("{gap}{cell}"))) + &end;
            let expected = Vec::from_iter(cells.iter().map(|(_, cell)| cell.trim_matches('"').to_owned()));
            assert_eq!(split_table(&line, Delimiter::Spaces), [Ok(expected)]);
        },
    );
}

#[test]
fn every_byte_of_a_damaged_table_is_in_one_line() {
    let delimiter =
        select(&[Delimiter::Byte(b','), Delimiter::Byte(b'\t'), Delimiter::Spaces, Delimiter::None][..]);
    let text = damaged_text(written_table().prop_map(|(text, _)| text), TOKENS);
    fuzz((text, delimiter), |(text, delimiter)| {
        within_memory(text.len(), || split_table(&text, delimiter));
        let mut rest = text.as_str();
        for line in Lines::new(text.as_bytes(), Some(delimiter), 1, true) {
            let before = text[..text.len() - rest.len()].replace("\r\n", "\n");
            assert_eq!(line.number, 1 + before.matches(['\r', '\n']).count() as u64);
            rest = rest.strip_prefix(str::from_utf8(line.bytes).unwrap()).unwrap();
            let end = ["\r\n", "\r", "\n"].iter().find_map(|end| rest.strip_prefix(end));
            assert!(end.is_some() || rest.is_empty());
            rest = end.unwrap_or_default();
        }
        assert_eq!(rest, "");
    });
}

/// Objects with strings and names that hold JSON's own punctuation.
pub(in crate::input) fn json_object() -> impl Strategy<Value = Value> {
    const TEXT: &str = "[a-cé😀\"\\\\{}\\[\\],:\n ]{1,5}";
    let object =
        |values| btree_map(TEXT, values, 0..4).prop_map(|fields| Value::Object(fields.into_iter().collect()));
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        TEXT.prop_map(Value::from),
    ];
    let value = leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

fn reference_leaves(path: &str, value: &Value, leaves: &mut Fields) {
    let child = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                reference_leaves(&child(name), field, leaves);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                reference_leaves(&child(&index.to_string()), item, leaves);
            }
        }
        Value::Null => leaves.push((path.to_owned(), String::new())),
        Value::String(text) => leaves.push((path.to_owned(), text.trim_matches(' ').to_owned())),
        other => leaves.push((path.to_owned(), other.to_string())),
    }
}

#[test]
fn an_object_has_the_leaves_that_serde_json_wrote() {
    fuzz(json_object(), |object| {
        let mut leaves = Vec::new();
        reference_leaves("", &object, &mut leaves);
        assert_eq!(fields(Syntax::Json, &object.to_string()), Ok(leaves.clone()));
        assert_eq!(fields(Syntax::Json, &format!("{object:#} ,")), Ok(leaves));
    });
}

#[test]
fn a_damaged_object_is_refused_exactly_if_serde_json_refuses_it() {
    fuzz(damaged_text(json_object().prop_map(|object| object.to_string()), TOKENS), |line| {
        let is_read = fields(Syntax::Json, &line).is_ok();
        let object = line.trim_ascii_end().strip_suffix(',').unwrap_or(&line);
        match serde_json::from_str::<serde_json::Map<_, _>>(object) {
            Ok(_) => assert!(is_read),
            // A number stays text here, and is judged with its cell.
            Err(error) => assert!(!is_read || error.to_string().contains("out of range"), "{error}"),
        }
    });
}

/// A line as InfluxDB's clients write it, with the fields that it stands for but the series.
fn point() -> impl Strategy<Value = (String, Fields)> {
    const NAME: &str = "[a-cé][a-c1,= ]{0,4}";
    let value = prop_oneof![
        any::<i64>().prop_map(|integer| (format!("{integer}i"), integer.to_string())),
        any::<u64>().prop_map(|integer| (format!("{integer}u"), integer.to_string())),
        "-?[0-9]{1,4}(\\.[0-9]{1,3})?(e[+-][0-9])?|t|false".prop_map(|bare| (bare.clone(), bare)),
        "[aé,= \"\\\\]{0,6}".prop_map(|text| (format!("\"{}\"", escaped(&text, "\"\\")), text)),
    ];
    let tags = btree_map(NAME, NAME, 0..4).prop_map(Vec::from_iter).prop_shuffle();
    let parts = (NAME, tags, vec((NAME, value), 1..4), proptest::option::of(any::<i64>()));
    parts.prop_map(|(measurement, tags, values, time)| {
        let mut line = escaped(&measurement, ", ");
        let mut fields = vec![("_measurement".to_owned(), measurement)];
        for (name, value) in tags {
            line += &format!(",{}={}", escaped(&name, ",= "), escaped(&value, ",= "));
            fields.push((name, value));
        }
        let tag_columns = 1..fields.len();
        for (index, (name, (written, meant))) in values.into_iter().enumerate() {
            if fields[tag_columns.clone()].iter().any(|(tag, _)| *tag == name) {
                fields.push((format!("{name}_field"), meant.clone()));
            }
            line += &format!("{}{}={written}", if index == 0 { ' ' } else { ',' }, escaped(&name, ",= "));
            fields.push((name, meant));
        }
        let time = time.map_or(String::new(), |time| time.to_string());
        line += &format!(" {time}");
        fields.push((TIME_FIELD.to_owned(), time));
        (line, fields)
    })
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().map(|c| if special.contains(c) { format!("\\{c}") } else { c.to_string() }).collect()
}

#[test]
fn a_point_reads_back_as_it_was_written() {
    fuzz(point(), |(line, expected)| {
        let mut read = fields(Syntax::LineProtocol, &line).unwrap();
        read.retain(|(name, _)| name != SERIES_FIELD);
        assert_eq!(read, expected);
    });
}

#[test]
fn a_series_does_not_depend_on_the_order_of_its_tags() {
    let tags = vec("[a-c]{1,2}(\\\\[,= ])?=[a-c](\\\\[,= ])?", 1..5);
    fuzz(tags.prop_flat_map(|tags| (Just(tags.clone()), Just(tags).prop_shuffle())), |(first, second)| {
        let [first, second] = [first, second].map(|tags| {
            let fields = fields(Syntax::LineProtocol, &format!("m,{} x=1", tags.join(","))).unwrap();
            BTreeMap::from_iter(fields).remove(SERIES_FIELD).unwrap()
        });
        assert_eq!(first, second);
    });
}

#[test]
fn a_damaged_point_is_refused_or_has_a_series_a_field_and_a_time() {
    fuzz(damaged_text(point().prop_map(|(line, _)| line), TOKENS), |line| {
        let Ok(fields) = fields(Syntax::LineProtocol, &line) else { return };
        let series = fields.iter().position(|(name, _)| name == SERIES_FIELD).unwrap();
        let [_, _, .., (name, time)] = &fields[series..] else { panic!("{fields:?}") };
        assert!(name == TIME_FIELD && (time.is_empty() || time.parse::<i64>().is_ok()));
    });
}
