//! Where the logs lie in a state folder, which process takes each, and their pruning.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::durable::{open_locked, sync_folder};
use crate::input::{Bookmark, ColumnNames, InputLocation, SavedInput};
use crate::state::LOG_PREFIX;

/// The file that holds a log's identity. The log's process holds the lock on it.
const IDENTITY_FILE: &str = "identity";
/// A log's count lies beside its folder, with this in its name in place of the log's prefix.
pub(in crate::state) const COUNT_PREFIX: &str = "count-";

/// The folder of one log, `log-SOURCE-PROCESS`.
#[derive(Clone, Debug)]
pub(super) struct LogFolder {
    pub(super) path: PathBuf,
    /// The file that says how many entries the log has taken.
    pub(super) count_path: PathBuf,
    /// Whether this process appends to the log, and does not only replay it.
    pub(super) writable: bool,
    /// The columns of the records in any segments of format 1.
    pub(super) format_1_columns: Option<ColumnNames>,
}

/// The logs of the source with the number `source` that one of so many processes is to replay.
/// Last comes the one that the process writes, if its `inputs` need one.
///
/// Logs outlive the processes that wrote them, so a smaller cluster shares out those of a larger one.
pub(crate) fn logs(
    state: &Path,
    source: usize,
    inputs: &[InputLocation],
    format_1_columns: Option<&ColumnNames>,
    process: usize,
    processes: usize,
) -> io::Result<Vec<InputLocation>> {
    let prefix = format!("{LOG_PREFIX}{source}-");
    let log = |writer: usize, writable| {
        InputLocation::Log(Arc::new(LogFolder {
            writable,
            format_1_columns: format_1_columns.cloned(),
            ..LogFolder::named(state, &format!("{prefix}{writer}"))
        }))
    };
    let writes = inputs.iter().any(InputLocation::is_logged);
    let mut logs = Vec::new();
    for writer in numbers_after(&prefix, state)? {
        let writer = writer as usize;
        if writer % processes == process && !(writes && writer == process) {
            logs.push(log(writer, false));
        }
    }
    if writes {
        logs.push(log(process, true));
    }
    Ok(logs)
}

/// If `input` is a log, removes the segments that lie wholly before its bookmark. What cannot be
/// removed now is removed after a later checkpoint.
pub(crate) fn prune_log(state: &Path, input: &SavedInput) {
    let Some(Bookmark::Log(next)) = input.bookmark else { return };
    let folder = LogFolder::named(state, &input.place.name);
    let firsts = folder.segments().unwrap_or_default();
    for pair in firsts.windows(2).take_while(|pair| pair[1] <= next) {
        _ = fs::remove_file(folder.segment_path(pair[0]));
    }
}

/// Removes a log that no checkpoint needs. If that fails, it is tried again after a later checkpoint.
pub(crate) fn remove_log(state: &Path, name: &str) {
    let folder = LogFolder::named(state, name);
    _ = fs::remove_file(folder.count_path);
    _ = fs::remove_dir_all(folder.path);
}

/// The numbers that follow the prefix in the names of a folder's entries, in order.
fn numbers_after(prefix: &str, folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if let Some(digits) = name.to_str().and_then(|name| name.strip_prefix(prefix))
            && let Ok(number) = digits.parse()
        {
            numbers.push(number);
        }
    }
    numbers.sort_unstable();
    Ok(numbers)
}

impl LogFolder {
    /// The log with this `name` in a `state` folder, only to be read.
    pub(super) fn named(state: &Path, name: &str) -> Self {
        let count_path = state.join(name.replacen(LOG_PREFIX, COUNT_PREFIX, 1));
        Self { path: state.join(name), count_path, writable: false, format_1_columns: None }
    }

    /// The log's identity, if it has one, without claiming the log.
    pub(super) fn read_identity(&self) -> io::Result<Option<u64>> {
        match fs::read(self.path.join(IDENTITY_FILE)) {
            Ok(text) => Ok(u64::from_str_radix(&String::from_utf8_lossy(&text), 16).ok()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The number of each segment's first entry, in order.
    pub(super) fn segments(&self) -> io::Result<Vec<u64>> {
        numbers_after("", &self.path)
    }

    pub(super) fn segment_path(&self, first: u64) -> PathBuf {
        self.path.join(format!("{first:020}"))
    }

    /// Creates the log if need be, and returns its identity and a locked file. The log is this
    /// process's while that file is open.
    pub(super) fn claim(&self) -> io::Result<(u64, File)> {
        fs::create_dir_all(&self.path)?;
        let mut file = open_locked(&self.path.join(IDENTITY_FILE), true)?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        if let Ok(identity) = u64::from_str_radix(&text, 16) {
            return Ok((identity, file));
        }
        let identity = getrandom::u64()?;
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(format!("{identity:016x}").as_bytes())?;
        file.sync_all()?;
        sync_folder(&self.path)?;
        sync_folder(&self.path.join(".."))?;
        Ok((identity, file))
    }
}

impl fmt::Display for LogFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.file_name().unwrap_or_default().display().fmt(f)
    }
}
