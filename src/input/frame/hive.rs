//! Folders of Parquet files as Hive and Spark write them, in which a folder such as `site=north` stands for a column.

use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

/// The value that stands for null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// Partitions that cut a series into stretches of time, and so tell no series apart.
const CALENDAR_NAMES: [&str; 9] = ["year", "quarter", "month", "week", "day", "hour", "date", "dt", "ds"];

/// The name and the value of each partition that a file lies in.
pub(super) fn partitions(file: &Path) -> Vec<(String, String)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut partitions = Vec::new();
    for folder in file.parent().into_iter().flatten() {
        if let Some((name, value)) = folder.to_str().and_then(|folder| folder.split_once('=')) {
            partitions
                .push((decode(name), if value == NULL_PARTITION { String::new() } else { decode(value) }));
        }
    }
    partitions
}

pub(in crate::input) fn is_calendar_partition(name: &str) -> bool {
    CALENDAR_NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// The Parquet files in and below a folder, by name, except that `month=2` comes before `month=10`. Names that start with
/// `_` or `.` are their writers' own.
pub(in crate::input) fn parquet_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let number = name.split_once('=').and_then(|(_, value)| value.parse::<i64>().ok());
        if !name.starts_with(['_', '.']) {
            entries.push((number, name, entry.file_type()?.is_dir(), entry.path()));
        }
    }
    entries.sort();
    let mut files = Vec::new();
    for (_, name, is_folder, path) in entries {
        if is_folder {
            files.extend(parquet_files(&path)?);
        } else if name.ends_with(".parquet") {
            files.push(path);
        }
    }
    Ok(files)
}
