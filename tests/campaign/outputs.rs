//! Reads the rows back from every sink. Anything in a sink that is not a row fails the round.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;

use crate::Result;
use crate::checker::{Guarantee, Observed, Row, Sink};
use crate::job::Job;

/// All that a stopped job has left in its `folder`, which also has what its broker and its endpoint were sent.
pub fn observe(job: &mut Job, folder: &Path) -> Result<Observed> {
    let sink = |name, guarantee, parts| Sink { name, guarantee, parts, feeds: None };
    let out = folder.join("out");
    let csv = read_files(&out, "csv", |path| csv_rows(&fs::read(path)?))?;
    let json = read_files(&out, "jsonl", |path| fs::read_to_string(path)?.lines().map(json_row).collect())?;
    let mut piped = Vec::new();
    for bytes in job.take_piped() {
        // A kill may cut the last line short.
        piped.push(csv_rows(&bytes[..memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1)])?);
    }
    let first_source = job.settings.layout.sources().swap_remove(0);
    let mut others = vec![
        sink("JSON Lines", Guarantee::ExactlyOnce, json),
        sink("Parquet", Guarantee::ExactlyOnce, read_files(&out, "parquet", parquet_rows)?),
        sink("MQTT output", Guarantee::AtLeastOnce, vec![message_rows(&folder.join("published.txt"))?]),
        sink("HTTP output", Guarantee::AtLeastOnce, vec![message_rows(&folder.join("posted.txt"))?]),
        Sink { feeds: Some(first_source), ..sink("standard output", Guarantee::AtLeastOnce, piped) },
    ];
    if !job.binary.is_first_release {
        let mut windows = Vec::new();
        for operator in job.settings.layout.operators() {
            windows.push(csv_rows(&job.export(&operator)?)?);
        }
        others.push(sink("saved windows", Guarantee::ExactlyOnce, windows));
    }
    Ok(Observed {
        csv: sink("CSV", Guarantee::ExactlyOnce, csv),
        others,
        duplicates: read_files(&folder.join("rejects"), "csv", duplicates)?.concat(),
        drops_duplicates: job.settings.drops_duplicates,
        log: job.log()?,
    })
}

/// The bytes in a running job's output files.
pub fn written_bytes(folder: &Path) -> Result<u64> {
    // The job may set a file aside at this moment.
    let sizes = files_in(&folder.join("out"))?.into_iter().flat_map(|path| path.metadata());
    Ok(sizes.map(|metadata| metadata.len()).sum())
}

/// Whether the CSV files in a running job's `folder` have a row for each of these records.
pub fn has_rows(folder: &Path, numbers: &[usize]) -> Result<bool> {
    let mut text = Vec::new();
    for path in files_in(&folder.join("out"))? {
        if path.extension().is_some_and(|extension| extension == "csv") {
            text.extend(fs::read(path).unwrap_or_default());
        }
    }
    let has_row =
        |number| memchr::memmem::rfind(&text, format!(",{number},{number}.0,").as_bytes()).is_some();
    Ok(numbers.iter().all(has_row))
}

/// The entries of a folder, in the order of their names.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

fn read_files(folder: &Path, extension: &str, read: fn(&Path) -> Result<Vec<Row>>) -> Result<Vec<Vec<Row>>> {
    let mut parts = Vec::new();
    for path in files_in(folder)? {
        if path.extension().is_some_and(|own| own == extension) {
            parts.push(read(&path).map_err(|error| format!("{}: {error}", path.display()))?);
        }
    }
    Ok(parts)
}

fn row(key: &str, value: f64) -> Result<Row> {
    if value < 0.0 || value.fract() != 0.0 {
        return Err(format!("{key} has the value {value}, which is no record's number").into());
    }
    Ok(Row { key: key.to_owned(), number: value as usize })
}

/// Results and exports both begin with the key, the time and the value.
fn csv_rows(bytes: &[u8]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for record in csv::Reader::from_reader(bytes).into_records() {
        let record = record?;
        rows.push(row(&record[0], record.get(2).ok_or("a row has no value")?.parse()?)?);
    }
    Ok(rows)
}

fn json_row(line: &str) -> Result<Row> {
    let object: serde_json::Value = serde_json::from_str(line)?;
    match (object["key"].as_str(), object["n"].as_f64()) {
        (Some(key), Some(value)) => row(key, value),
        _ => Err(format!("{line} is not a row").into()),
    }
}

fn line_protocol_row(line: &str) -> Result<Row> {
    let part = |prefix| line.split([',', ' ']).find_map(|part| part.strip_prefix(prefix));
    match (part("key="), part("n=")) {
        (Some(key), Some(value)) => row(key, value.parse()?),
        _ => Err(format!("{line} is not a row").into()),
    }
}

fn message_rows(path: &Path) -> Result<Vec<Row>> {
    let read = |line: &str| if line.starts_with('{') { json_row(line) } else { line_protocol_row(line) };
    fs::read_to_string(path)?.lines().map(read).collect()
}

fn parquet_rows(path: &Path) -> Result<Vec<Row>> {
    // A process that was killed before its first checkpoint, and never came back, leaves a file with no rows.
    if path.metadata()?.len() <= b"PAR1".len() as u64 {
        return Ok(Vec::new());
    }
    let mut rows = Vec::new();
    for record in SerializedFileReader::new(File::open(path)?)?.get_row_iter(None)? {
        let record = record?;
        rows.push(row(record.get_string(0)?, record.get_double(2)?)?);
    }
    Ok(rows)
}

/// The records in a file of rejects, all of which must be duplicates.
fn duplicates(path: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for record in csv::Reader::from_path(path)?.into_records() {
        let record = record?;
        match (&record[2], &Vec::from_iter(record[4].split(','))[..]) {
            ("duplicate", [key, _time, value]) => rows.push(row(key, value.parse()?)?),
            _ => return Err(format!("a sound record was rejected: {:.300}", format!("{record:?}")).into()),
        }
    }
    Ok(rows)
}
