//! Where the logs lie in a state folder, which process takes each, and their pruning.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::durable::{lock, sync_folder};
use crate::input::{Bookmark, Input, Source};

/// It holds the log's identity, and its process holds its lock.
const IDENTITY: &str = "identity";

#[derive(Clone, Debug)]
pub(crate) struct LogPlace {
    pub(super) path: PathBuf,
    /// This process appends to it, and does not only replay it.
    pub(super) own: bool,
}

/// The logs of the source with this index that one of so many processes is to replay, and last
/// the one that it writes if its `inputs` need that. Logs outlive the processes that wrote them.
pub(crate) fn logs(
    state: &Path,
    source: usize,
    inputs: &[Source],
    process: usize,
    processes: usize,
) -> io::Result<Vec<Source>> {
    let prefix = format!("log-{source}-");
    let writes = inputs.iter().any(Source::is_logged);
    let mut indices = numbered(state, &prefix)?;
    indices.retain(|&index| index as usize % processes == process && !(writes && index as usize == process));
    let place = |index: u64, own| Source::Log(LogPlace { path: state.join(format!("{prefix}{index}")), own });
    let own = writes.then(|| place(process as u64, true));
    Ok(indices.into_iter().map(|index| place(index, false)).chain(own).collect())
}

/// If `input` is a log, removes the segments that lie wholly before its bookmark. What cannot be
/// removed now is removed after a later checkpoint.
pub(crate) fn prune_log(state: &Path, input: &Input) {
    let Some(Bookmark::Log(next)) = input.bookmark else { return };
    let place = LogPlace { path: state.join(&input.place.name), own: false };
    let firsts = place.segments().unwrap_or_default();
    for pair in firsts.windows(2).take_while(|pair| pair[1] <= next) {
        _ = fs::remove_file(place.segment(pair[0]));
    }
}

/// The numbers that follow the prefix in the names of a folder's entries, in order.
fn numbered(folder: &Path, prefix: &str) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        numbers.extend(
            entry?.file_name().to_str().and_then(|name| name.strip_prefix(prefix)?.parse::<u64>().ok()),
        );
    }
    numbers.sort_unstable();
    Ok(numbers)
}

impl LogPlace {
    /// The number of each one's first entry, in order.
    pub(super) fn segments(&self) -> io::Result<Vec<u64>> {
        numbered(&self.path, "")
    }

    pub(super) fn segment(&self, first: u64) -> PathBuf {
        self.path.join(format!("{first:020}"))
    }

    /// Creates the log if need be. It is this process's while the file returned is open.
    pub(super) fn claim(&self) -> io::Result<(u64, File)> {
        fs::create_dir_all(&self.path)?;
        let mut file = File::options().create(true).read(true).append(true).open(self.path.join(IDENTITY))?;
        lock(&file)?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        if let Ok(identity) = u64::from_str_radix(&text, 16) {
            return Ok((identity, file));
        }
        let identity = getrandom::u64()?;
        file.set_len(0)?;
        file.write_all(format!("{identity:016x}").as_bytes())?;
        file.sync_all()?;
        sync_folder(&self.path)?;
        sync_folder(&self.path.join("..")).map(|()| (identity, file))
    }
}

impl fmt::Display for LogPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.file_name().unwrap_or_default().display().fmt(f)
    }
}
