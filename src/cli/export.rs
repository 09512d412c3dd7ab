//! `kernelflow state --export`: an operator's saved records, as a file that can be read as an input.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::console::Console;
use crate::engine::{Description, saved_records};
use crate::error::Error;
use crate::job::{EstimatorEntry, upgrade};
use crate::output::{is_formula, write_csv, write_json};
use crate::record::{OwnedRecord, write_number, write_time};
use crate::state::{Checkpoint, SavedSource};
use crate::{Clock, SettingError, Texts};

/// The names of the columns that every record has, whatever its input called them.
const OWN_NAMES: [&str; 3] = ["key", "time", "weight"];

#[derive(clap::Args)]
pub(super) struct ExportOptions {
    /// Write the saved windows to this CSV or JSON Lines file, or - for standard output: key, time, then the values
    #[arg(long, value_name = "FILE")]
    pub(super) export: Option<PathBuf>,
    /// The operator whose windows are exported [default: the only one]
    #[arg(long, value_name = "NAME", requires = "export")]
    operator: Option<String>,
    /// Name the key, time and weight columns as the job's input does, so that the file can be read along with that
    #[arg(long, requires = "export")]
    input_names: bool,
    /// In CSV, do not put a ' before text that a spreadsheet would run as a formula
    #[arg(long, requires = "export")]
    raw_text: bool,
}

impl ExportOptions {
    pub(super) fn write(
        &self,
        path: &Path,
        mut checkpoint: Checkpoint,
        entries: &[EstimatorEntry],
        is_running: bool,
    ) -> Result<(), Error> {
        let index = checkpoint.manifest.choose_operator(self.operator.as_deref())?;
        let key_format = upgrade(&mut checkpoint, entries).swap_remove(index);
        let operator = &checkpoint.manifest.operators[index];
        let Some(key_format) = key_format else {
            let estimator = &operator.description.estimator;
            return Err(Error::Refused(format!(
                "only a program that has the estimator {estimator} can read its keys in format 1"
            )));
        };
        let source = &checkpoint.manifest.sources[operator.source];
        let own_names = if self.input_names { input_names(source)? } else { OWN_NAMES.map(str::to_owned) };
        let mut lines = RecordWriter::new(
            &operator.description,
            own_names,
            source.columns.schema().clock,
            is_json(path)?,
            self.raw_text,
        );
        check_destination(path, &checkpoint)?;

        let is_stdout = path == Path::new("-");
        let name = if is_stdout { "standard output".to_owned() } else { path.display().to_string() };
        let file: Box<dyn Write> = if is_stdout {
            Box::new(io::stdout())
        } else {
            Box::new(File::create(path).map_err(Error::io(&name))?)
        };
        let mut file = BufWriter::new(file);
        let mut written = file.write_all(&lines.header());
        let (mut keys, mut count) = (0, 0);
        checkpoint.read_slots(
            index,
            |_| true,
            |slot| {
                saved_records(slot, &key_format, &operator.description, |key, records| {
                    keys += 1;
                    count += records.len();
                    for record in records {
                        if written.is_ok() {
                            written = file.write_all(lines.line(key, record));
                        }
                    }
                })
            },
        )?;
        written.and_then(|()| file.flush()).map_err(Error::io(&name))?;

        let console = Console::new(None, false);
        console.note(format_args!("{count} records of {keys} keys written to {name}"));
        if is_running && source.has_log() {
            console.warn("records that came after the checkpoint are only in the log; to include them, let the job take a checkpoint");
        }
        if lines.has_escaped {
            console.warn("text that a spreadsheet would run has gained a leading '; see --raw-text");
        }
        Ok(())
    }
}

/// What a source's inputs call the columns in [`OWN_NAMES`].
fn input_names(source: &SavedSource) -> Result<[String; 3], SettingError> {
    let columns = source.saved_columns().key_time_and_weight();
    if source.options.get("wide").is_some() || columns.iter().any(|parts| parts.len() > 1) {
        let allowed =
            "the job joins several columns into its key or its time, or has --wide; leave this option out";
        return Err(SettingError::new("input-names", "here", allowed));
    }
    Ok(std::array::from_fn(|index| {
        columns[index].first().cloned().unwrap_or_else(|| OWN_NAMES[index].to_owned())
    }))
}

/// Whether a file's extension asks for JSON Lines, and not for CSV.
fn is_json(path: &Path) -> Result<bool, SettingError> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl" | "ndjson" | "json") => Ok(true),
        Some("parquet" | "lp" | "gz" | "zst" | "xlsx") => {
            Err(SettingError::new("export", path.display(), "windows are written as plain csv or jsonl"))
        }
        _ => Ok(false),
    }
}

/// Refuses to write over a file that the job needs.
fn check_destination(path: &Path, checkpoint: &Checkpoint) -> Result<(), SettingError> {
    let Ok(existing) = path.canonicalize() else { return Ok(()) };
    let manifest = &checkpoint.manifest;
    let mut places =
        manifest.inputs().map(|input| &input.place).chain(manifest.outputs.iter().map(|mark| &mark.place));
    let is_known = places.any(|place| same_file::is_same_file(&place.path, path).unwrap_or(false));
    let state_folder = checkpoint.path.join("..").canonicalize();
    if is_known || state_folder.is_ok_and(|folder| existing.starts_with(folder)) {
        return Err(SettingError::new(
            "export",
            path.display(),
            "it is one of the job's own files, and would be overwritten",
        ));
    }
    Ok(())
}

/// Writes records as lines of CSV or JSON.
struct RecordWriter {
    /// `key`, `time`, the values, the text, the tags, and perhaps `weight`.
    names: Vec<String>,
    text_cells: usize,
    weighted: bool,
    clock: Clock,
    is_json: bool,
    raw_text: bool,
    /// Whether any cell of CSV has been changed to keep a spreadsheet from running it.
    has_escaped: bool,
    line: Vec<u8>,
}

impl RecordWriter {
    fn new(
        operator: &Description,
        [key, time, weight]: [String; 3],
        clock: Clock,
        is_json: bool,
        raw_text: bool,
    ) -> Self {
        let mut names = vec![key, time];
        let mut taken = HashSet::<String>::from_iter(names.iter().map(|name| name.to_lowercase()));
        let weight = operator.weighted.then_some(weight);
        for name in operator.values.iter().chain(&operator.texts).chain(&operator.tags).chain(&weight) {
            let mut name = name.clone();
            while !taken.insert(name.to_lowercase()) {
                name.insert_str(0, "value_");
            }
            names.push(name);
        }
        let text_cells = operator.texts.len() + operator.tags.len();
        Self {
            names,
            text_cells,
            weighted: operator.weighted,
            clock,
            is_json,
            raw_text,
            has_escaped: false,
            line: Vec::new(),
        }
    }

    fn header(&mut self) -> Vec<u8> {
        if !self.is_json {
            for (column, name) in self.names.clone().iter().enumerate() {
                self.text(column, name);
            }
            self.line.push(b'\n');
        }
        std::mem::take(&mut self.line)
    }

    fn line(&mut self, key: &str, record: &OwnedRecord) -> &[u8] {
        self.line.clear();
        self.text(0, key);
        self.begin(1);
        let quote: &[u8] = if self.is_json && self.clock == Clock::Dates { b"\"" } else { b"" };
        self.line.extend(quote);
        write_time(&mut self.line, record.head.time, self.clock, record.head.places);
        self.line.extend(quote);
        let mut column = 2;
        for &value in &record.values {
            self.number(column, value);
            column += 1;
        }
        for cell in 0..self.text_cells {
            self.text(column, Texts::new(&record.texts).get(cell));
            column += 1;
        }
        if self.weighted {
            self.number(column, record.head.weight);
        }
        self.line.extend(if self.is_json { &b"}\n"[..] } else { b"\n" });
        &self.line
    }

    /// Writes what comes before a column's cell.
    fn begin(&mut self, column: usize) {
        if self.is_json {
            self.line.push(if column == 0 { b'{' } else { b',' });
            write_json(&mut self.line, &self.names[column]);
            self.line.push(b':');
        } else if column > 0 {
            self.line.push(b',');
        }
    }

    fn number(&mut self, column: usize, number: f64) {
        self.begin(column);
        if !number.is_nan() {
            write_number(&mut self.line, number);
        } else if self.is_json {
            self.line.extend(b"null");
        }
    }

    fn text(&mut self, column: usize, text: &str) {
        self.begin(column);
        if self.is_json {
            write_json(&mut self.line, text);
        } else {
            self.has_escaped |= !self.raw_text && is_formula(text);
            write_csv(&mut self.line, text, self.raw_text);
        }
    }
}
