//! JSON arrays against serde_json, and whole damaged files through the inference of their layout.

use std::io::Read;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use super::json_array::{ArrayLines, starts_array};
use super::syntax::fuzz::json_object;
use super::{InputLocation, InputOptions, preview};
use crate::fuzzing::{edited, edits, fuzz, within_memory};

/// Small files in each format, with the features that inference looks for.
const FILES: &[&str] = &[
    "time,sensor,temp\n2024-03-12T06:00:00Z,a,1.5\n2024-03-12T07:00:00Z,b,\n2024-03-12T08:00:00Z,a,-2e3\n",
    "\u{feff}Plant 7\r\n# export\r\nDate;Time;T (degC)\r\n;;°C\r\n12.03.2024;06:00;1.234,5\r\n13.03.2024;07:00;2,5\r\n",
    "#YY  MM DD hh mm WSPD\n#yr  mo dy hr mn m/s\n2024 03 12 06 00  4.0\n2024 03 12 06 10  MM\n",
    "\"id\"\t\"Time, GMT+01:00\"\t\"x\"\n1\t\"3/12/24 6:00 PM\"\t7\n2\t\"3/13/24 6:00 AM\"\t8\n",
    "1710223200000|a|1\n1710223201000|\"b\nc\"|2\n1710223199000|a|3\n",
    "#datatype,string,long,dateTime:RFC3339,double\n,result,table,_time,_value\n,,0,2024-03-12T06:00:00Z,1\n",
    "{\"ts\":1710223200.5,\"device_id\":\"a\",\"data\":{\"t\":[1,2]}}\n{\"ts\":1710223201,\"data\":{\"t\":[null]}}\n",
    "[\n {\"time\": \"2024-03\", \"x\": 1},\n {\"time\": \"2024-02\", \"x\": \"2\"}\n]\n",
    "air,site=a\\ b temp=21.5,n=3i 1767607200000000000\nair,site=c temp=22,s=\"x y\" 1767607260000000000\n",
    "# TYPE sent counter\nsent{to=\"a\\\"b\",at=\"x\"} 3 1767607200000\n{\"up.é\"} NaN 1767607200000\n",
    r#"{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"a":"b"},"values":[[1,"2"]]}]}}"#,
    "Time,Power,On\n1.3.2024 06:00 - 1.3.2024 07:00,850 W,on\n13.3.2024 07:00 - 08:00,1.2 kW,off\n",
    "21.5\n22\n\n23\n",
];
const TOKENS: &[&[u8]] = &[
    b"\n",
    b"\r",
    b"\"",
    b",",
    b";",
    b"\t",
    b" ",
    b"#",
    b"{",
    b"}",
    b"[",
    b"]",
    b"(",
    b")",
    b"=",
    b"\\",
    b"-",
    b".",
    b":",
    b"\0",
    b"\xff\xfe",
    b"\x1f\x8b",
    b"\xc3\xa9",
    b"time",
    b"99999999999999999999",
    b"0",
];

/// The lines that an array's `text` becomes, when it is read so many bytes at a time.
fn array_lines(text: &str, read_bytes: usize) -> Vec<String> {
    let mut reader = ArrayLines::new(text.as_bytes());
    let mut buffer = vec![0; read_bytes];
    let mut bytes = Vec::new();
    while let length @ 1.. = reader.read(&mut buffer).unwrap() {
        bytes.extend(&buffer[..length]);
    }
    let text = String::from_utf8(bytes).unwrap();
    text.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect()
}

#[test]
fn an_array_has_a_line_for_each_item() {
    fuzz((vec(json_object(), 1..5), any::<bool>(), 1..40usize), |(items, is_pretty, read_bytes)| {
        let array = Value::from(items.clone());
        let text = if is_pretty { format!("{array:#}\r\n") } else { array.to_string() };
        assert!(starts_array(text.as_bytes()));
        let lines = array_lines(&text, read_bytes);
        assert_eq!(Vec::from_iter(lines.iter().map(|line| line.parse::<Value>().unwrap())), items);
    });
}

#[test]
fn junk_after_an_item_costs_no_other() {
    fuzz((vec(json_object(), 2..5), any::<Index>(), "[}a:\\\\ ]{1,3}"), |(items, bad, junk)| {
        let mut items = Vec::from_iter(items.iter().map(Value::to_string));
        bad.get_mut(&mut items).push_str(&junk);
        let lines = array_lines(&format!("[{}]", items.join(",")), 64);
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| line.trim())),
            Vec::from_iter(items.iter().map(|item| item.trim()))
        );
    });
}

#[test]
fn a_damaged_file_gets_a_layout_or_a_refusal() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let infer = |bytes: &[u8], wide| {
        std::fs::write(file.path(), bytes).unwrap();
        let options = InputOptions { wide, ..InputOptions::default() };
        within_memory(bytes.len(), || preview(&[InputLocation::File(file.path().into())], &options))
    };
    for text in FILES {
        if let Err(error) = infer(text.as_bytes(), true) {
            panic!("{text}: {error}");
        }
    }
    fuzz((select(FILES), edits(TOKENS), any::<bool>()), |(text, edits, wide)| {
        if let Ok(Some(found)) = infer(&edited(text.as_bytes(), &edits), wide) {
            assert!(!found.schema.values.is_empty());
        }
    });
}
