//! Damaged requests of remote write and OTLP, which must give samples or a refusal.

use std::sync::RwLock;

use super::otlp::{self, Encoding};
use super::remote_write;
use crate::fuzzing::{edited, edits, fuzz, within_memory};

/// Tags of each wire type, long lengths, and JSON's punctuation.
const TOKENS: &[&[u8]] = &[
    b"\0",
    b"\x08",
    b"\x09",
    b"\x0a",
    b"\x0b",
    b"\x0d",
    b"\x12",
    b"\x7f",
    b"\xff\xff\xff\xff\x0f",
    b"{",
    b"[",
    b"\"",
    b"-",
];
const JSON: &str = r#"{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"up","sum":{"aggregationTemporality":1,
    "dataPoints":[{"startTimeUnixNano":"1","timeUnixNano":"9","asInt":"2","attributes":[{"key":"a","value":{"intValue":3}}]}]}}]}]}]}"#;

/// A string or a message of under 128 bytes, made of these `parts`.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&[number << 3 | 2, content.len() as u8], &content[..]].concat()
}

#[test]
fn a_damaged_remote_write_is_read_or_refused() {
    let label = field(1, &[&field(1, &[b"__name__"]), &field(2, &[b"up"])]);
    let sample = field(2, &[b"\x09", &1.5_f64.to_le_bytes(), b"\x10\x07"]);
    let valid = [field(1, &[&label, &sample]), field(3, &[b"\x08\x01", &field(2, &[b"up"])])].concat();
    let decode = |body: &[u8]| remote_write::decode(body, &RwLock::default());
    assert_eq!(decode(&valid).unwrap().len(), 1);
    fuzz(edits(TOKENS), |edits| {
        let body = edited(&valid, &edits);
        _ = within_memory(body.len(), || decode(&body));
    });
}

#[test]
fn a_damaged_export_is_read_or_refused() {
    let point = field(1, &[b"\x19", &9_u64.to_le_bytes(), b"\x21", &1.5_f64.to_le_bytes()]);
    let metric = field(2, &[&field(1, &[b"up"]), &field(5, &[&point])]);
    let binary = field(1, &[&field(2, &[&metric])]);
    for (valid, encoding) in [(&binary[..], Encoding::Protobuf), (JSON.as_bytes(), Encoding::Json)] {
        assert_eq!(otlp::decode(valid, encoding).unwrap().len(), 1);
        fuzz(edits(TOKENS), |edits| {
            let body = edited(valid, &edits);
            _ = within_memory(body.len(), || otlp::decode(&body, encoding));
        });
    }
}
