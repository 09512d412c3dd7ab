//! The same records in every container give the same results, and results read back whole.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Folder, Shape, csv, run};

fn clean() -> String {
    csv(&[Shape::Cycle.records(40, 1, 1), Shape::Offset.records(40, 1, 2)].concat())
}

fn objects(make: impl Fn(&str, &str, f64) -> Value) -> Vec<Value> {
    let cells = |line: &str| {
        let cells = Vec::from_iter(line.split(','));
        make(cells[0], cells[1], cells[2].parse().unwrap())
    };
    clean().lines().skip(1).map(cells).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compressed_and_json_inputs_give_the_same_results() {
    let (clean, flat) = (clean(), objects(|time, key, x| json!({"time": time, "key": key, "x0": x})));
    let lines: String = flat.iter().map(|object| format!("{object}\n")).collect();
    let (first, second) = clean.split_at(1000);
    for input in [
        [gzip(first), gzip(second)].concat(),
        zstd::encode_all(clean.as_bytes(), 3).unwrap(),
        gzip(&lines),
        lines.into_bytes(),
        serde_json::to_vec(&flat).unwrap(),
        serde_json::to_vec_pretty(&flat).unwrap(),
    ] {
        assert_eq!(run("density", input).output(), run("density", &clean).output());
    }
}

#[test]
fn brackets_in_a_string_do_not_end_an_arrays_item() {
    let input = json!([{"key": "a\"},{]\\", "x": 1}, {"key": "b", "x": 2}]).to_string();
    assert_eq!(run("density", input).column("key"), ["a\"},{]\\", "b"]);
}

#[test]
fn nested_fields_are_named_by_path() {
    let nested = objects(|time, key, x| json!({"meta": {"at": time, "who": key}, "axes": [0, {"x": x}]}));
    let input: String = nested.iter().map(|object| format!("{object}\n")).collect();
    let outcome = run("density --time meta.at --key meta.who --value axes.1.x", input);
    assert_eq!(outcome.column("log_density"), run("density", clean()).column("log_density"));
}

#[test]
fn a_file_that_breaks_off_fails_after_its_good_rows() {
    let whole = gzip(&csv(&Shape::Cycle.records(60_000, 1, 1)));
    let outcome = run("density --window 4", &whole[..whole.len() - 100]);
    assert!(outcome.fails_with("in.csv").stdout.lines().count() > 50_000);
}

#[test]
fn json_lines_hold_the_same_bits_as_csv() {
    let (table, lines) = (run("density", clean()), run("density --format jsonl", clean()));
    let objects =
        Vec::from_iter(lines.output().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let scores = objects.iter().map(|object| object["log_density"].as_f64().unwrap_or(f64::NAN).to_bits());
    assert!(scores.eq(table.numbers("log_density").into_iter().map(f64::to_bits)));
    assert_eq!(objects[0]["time"], table.column("time")[0]);
    assert_eq!((&objects[0]["log_density"], &objects[0]["status"]), (&Value::Null, &json!("warming_up")));
}

#[test]
fn parquet_results_read_back_as_the_same_records() {
    let folder = Folder::new().with("in.csv", clean());
    folder.run("density in.csv -o out.parquet").output();
    assert_eq!(folder.run("density out.parquet --value x0").output(), folder.run("density in.csv").output());
}

#[test]
fn parquet_from_pyarrow_is_read() {
    let outcome = run("density", include_bytes!("fixtures/pyarrow.parquet"));
    assert_eq!(outcome.says("2 accepted, 1 missing").column("key"), ["a", "b,\"c\""]);
    assert_eq!(outcome.column("time"), ["2026-01-05T00:00:00.123456Z", "2026-01-05T00:01:00.123456Z"]);
    assert_eq!(outcome.numbers("reading.temp"), [20.25, 0.1]);
}

#[test]
fn a_value_named_like_a_result_gains_a_prefix() {
    let outcome = run("density --value log_density,status", "log_density,status\n1.5,2.5\n");
    assert!(outcome.output().starts_with("key,time,value_log_density,value_status,log_density,status\n"));
}

#[test]
fn keys_stay_text_in_every_output() {
    let keys = ["=cmd()", "+x", "-2+3", "@a", "say \"hi\",\r\nthen", "a;=1", "-5"];
    let lines = keys.map(|key| format!("{}\n", json!({"key": key, "=x": 1})));
    let folder = Folder::new().with("in", lines.concat() + "=oops()\n");
    let guarded = folder.run("density in --rejects bad.csv");
    assert_eq!(guarded.column("key"), ["'=cmd()", "'+x", "'-2+3", "'@a", keys[4], keys[5], keys[6]]);
    assert!(guarded.output().starts_with("key,time,'=x,") && guarded.output().contains("\"a;=1\""));
    assert!(folder.read("bad.csv").ends_with(",'=oops()\n"));
    assert_eq!(folder.run("density in --raw-text").column("key"), keys);

    let json = folder.run("density in --format jsonl");
    let key = |line| serde_json::from_str::<Value>(line).unwrap()["key"].clone();
    assert_eq!(Vec::from_iter(json.output().lines().map(key)), keys);
    folder.run("density in -o out.parquet").output();
    assert_eq!(folder.run("density out.parquet --value 3 --raw-text").column("key"), keys);
}
