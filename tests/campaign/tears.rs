//! What a power cut could leave in the files of a job that has just been killed.
//!
//! None of it touches a byte that the job had synced, but for the damage to the newest checkpoint, for which the
//! folder keeps an older one.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Result;
use crate::action::Tear;
use crate::outputs::files_in;

/// The bytes in the head of a log's frame.
const FRAME_HEAD_BYTES: usize = 16;

/// Tears the `target` by about so many `bytes`. Tells whether the job in this `folder` had any such thing to tear.
pub fn tear(folder: &Path, target: Tear, bytes: usize) -> Result<bool> {
    let state = folder.join("state");
    match target {
        Tear::Outputs => tear_outputs(folder, bytes),
        Tear::Logs => tear_logs(&state, bytes),
        Tear::PartialCheckpoint => leave_partial_checkpoint(&state),
        Tear::NewestCheckpoint => tear_newest_checkpoint(&state, bytes),
    }
}

/// Only the files of process 0 are sure to be open in every run.
fn tear_outputs(folder: &Path, bytes: usize) -> Result<bool> {
    // A job that has not made this file has not begun to write.
    if !folder.join("state/running").exists() {
        return Ok(false);
    }
    let garbage = Vec::from_iter(b"north0,1,1.0,\0\xff\n{\"key\":".iter().copied().cycle().take(bytes));
    for path in [files_in(&folder.join("out"))?, files_in(&folder.join("rejects"))?].concat() {
        if path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-0")) {
            File::options().append(true).open(path)?.write_all(&garbage)?;
        }
    }
    Ok(true)
}

/// Writes the start of a copy of each log's last frame after that frame.
fn tear_logs(state: &Path, bytes: usize) -> Result<bool> {
    let mut has_torn = false;
    for log in named(state, "log-")? {
        let Some(segment) = named(&log, "0")?.pop() else { continue };
        let identity = u64::from_str_radix(&fs::read_to_string(log.join("identity"))?, 16)?;
        let content = fs::read(&segment)?;
        let mut end = 0;
        let mut last: &[u8] = &[];
        while let Some(frame) = whole_frame(&content[end..], identity) {
            end += frame.len();
            last = frame;
        }
        if last.is_empty() {
            return Err(format!("{} does not begin with a frame", segment.display()).into());
        }
        // Zeros follow the last frame, and would make a copy whole that lacks only zeros.
        let last_nonzero = last.iter().rposition(|&byte| byte != 0).unwrap_or(0);
        File::options()
            .write(true)
            .open(segment)?
            .write_all_at(&last[..bytes.min(last_nonzero)], end as u64)?;
        has_torn = true;
    }
    Ok(has_torn)
}

/// The frame at the start of `bytes`, with its head, if it has the right checksum.
fn whole_frame(bytes: &[u8], identity: u64) -> Option<&[u8]> {
    let length = u32::from_le_bytes(*bytes.first_chunk()?) as usize;
    let frame = bytes.get(..FRAME_HEAD_BYTES + length)?;
    let (head, body) = frame.split_at(FRAME_HEAD_BYTES);
    head.ends_with(&xxh3_64_with_seed(body, identity).to_le_bytes()).then_some(frame)
}

/// Leaves the first half of each of the newest checkpoint's files where the next would be put together.
fn leave_partial_checkpoint(state: &Path) -> Result<bool> {
    let Some(newest) = named(state, "checkpoint-")?.pop() else { return Ok(false) };
    let number: u64 = newest.to_string_lossy().rsplit('-').next().unwrap_or_default().parse()?;
    let partial = state.join(format!("partial-{:08}-{:016x}", number + 1, 0));
    fs::create_dir_all(&partial)?;
    for path in files_in(&newest)? {
        let content = fs::read(&path)?;
        fs::write(partial.join(path.strip_prefix(&newest)?), &content[..content.len() / 2])?;
    }
    Ok(true)
}

fn tear_newest_checkpoint(state: &Path, bytes: usize) -> Result<bool> {
    let checkpoints = named(state, "checkpoint-")?;
    let [.., _, newest] = &checkpoints[..] else { return Ok(false) };
    let mut files = files_in(newest)?;
    files.retain(|path| path.metadata().is_ok_and(|metadata| metadata.len() > 1));
    let file = File::options().write(true).open(&files[bytes % files.len()])?;
    file.set_len(file.metadata()?.len() / 2)?;
    Ok(true)
}

/// The entries of a folder whose names have this prefix, in order.
fn named(folder: &Path, prefix: &str) -> Result<Vec<PathBuf>> {
    let mut paths = files_in(folder)?;
    paths.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix)));
    Ok(paths)
}
