//! Where rotation has put the earlier parts of a followed file.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::console::Console;
use crate::input::open_input::open_text;
use crate::input::{InputLocation, InputOptions, Position};

/// Whether a file starts with the text that was read up to `position`.
pub(super) fn holds(path: &Path, position: &Position, options: &InputOptions) -> bool {
    if !path.is_file() {
        return false;
    }
    let Ok((mut text, _)) = open_text(&InputLocation::File(path.into()), options, &Console::warnings_only())
    else {
        return false;
    };
    text.seek(position.done).unwrap_or(false)
}

/// The files beside `name` whose names begin like its own, each after its time of modification, newest first.
fn relatives(name: &Path) -> Vec<(SystemTime, PathBuf)> {
    let folder = name.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let stem = name.file_stem().unwrap_or_default().as_encoded_bytes();
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let mut found = Vec::new();
    for entry in entries.flatten() {
        let other = entry.file_name();
        if other.as_encoded_bytes().starts_with(stem) && Some(&*other) != name.file_name() {
            let path = name.with_file_name(other);
            if let Ok(modified) = path.metadata().and_then(|metadata| metadata.modified()) {
                found.push((modified, path));
            }
        }
    }
    found.sort_unstable_by(|first, second| second.cmp(first));
    found
}

/// The file that was called `name` when it was read up to `position`, and the one that was begun
/// after it if that has been rotated too.
pub(super) fn find(
    name: &Path,
    position: &Position,
    options: &InputOptions,
) -> Option<(PathBuf, Option<PathBuf>)> {
    let mut relatives = relatives(name);
    let index = relatives.iter().position(|(_, path)| holds(path, position, options))?;
    let (written, own) = relatives.remove(index);
    relatives.truncate(index);
    let next = relatives.into_iter().rfind(|(later, path)| *later > written && is_numbered(path, name));
    Some((own, next.map(|(_, path)| path)))
}

/// Whether `path` is named like `a.csv.2`, `a.csv.2.gz` or `a.csv-20260131`. Any other relative may be something else.
fn is_numbered(path: &Path, name: &Path) -> bool {
    let [path, name] = [path, name].map(|path| path.file_name().unwrap_or_default().as_encoded_bytes());
    matches!(path.strip_prefix(name), Some([b'.' | b'-', b'0'..=b'9', ..]))
}
