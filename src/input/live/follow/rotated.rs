//! Where rotation has put the earlier parts of a followed file.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::console::Console;
use crate::input::opened::start;
use crate::input::{InputOptions, Position, Source};

/// Whether a file starts with the text that was read up to `position`.
pub(super) fn holds(path: &Path, position: &Position, options: &InputOptions) -> bool {
    let opened = path.is_file().then(|| start(&Source::File(path.into()), options, &Console::silent()).ok());
    opened.flatten().is_some_and(|(mut text, _)| text.seek(position.done).unwrap_or(false))
}

/// The files beside `name` whose names begin like its own, with the newest first.
fn relatives(name: &Path) -> Vec<(SystemTime, PathBuf)> {
    let folder = name.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let stem = name.file_stem().unwrap_or_default().as_encoded_bytes();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let related =
        entries.filter(|own| own.as_encoded_bytes().starts_with(stem) && Some(&**own) != name.file_name());
    let dated = |path: PathBuf| Some((path.metadata().ok()?.modified().ok()?, path));
    let mut found = Vec::from_iter(related.map(|own| name.with_file_name(own)).filter_map(dated));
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

/// Such as `a.csv.2`, `a.csv.2.gz` or `a.csv-20260131`. Any other relative may be something else.
fn is_numbered(path: &Path, name: &Path) -> bool {
    let [path, name] = [path, name].map(|path| path.file_name().unwrap_or_default().as_encoded_bytes());
    matches!(path.strip_prefix(name), Some([b'.' | b'-', b'0'..=b'9', ..]))
}
