//! The files in a followed file's folder that may be its generations, as they were at one moment.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::lineage::{FileId, SECOND, nanos};
use super::names::{RotatedName, Scheme};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ListedFile {
    pub(super) path: PathBuf,
    pub(super) id: FileId,
    pub(super) len: u64,
    /// The time of the last write, in nanoseconds since 1970.
    pub(super) modified: i64,
    /// Whether the file has the followed name.
    pub(super) is_active: bool,
    pub(super) rotation: Option<RotatedName>,
}

impl ListedFile {
    fn new(path: PathBuf, metadata: &Metadata, is_active: bool, rotation: Option<RotatedName>) -> Self {
        let modified = metadata.modified().map_or(0, nanos);
        Self { path, id: FileId::of(metadata), len: metadata.len(), modified, is_active, rotation }
    }

    pub(super) fn scheme(&self) -> Option<Scheme> {
        self.rotation.as_ref().map(|name| name.scheme)
    }

    pub(super) fn counter(&self) -> Option<u64> {
        self.rotation.as_ref()?.counter()
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.rotation.as_ref().is_some_and(|name| name.is_compressed)
    }
}

pub(super) struct Listing {
    /// The path that is followed.
    name: PathBuf,
    /// The files whose names begin like the followed one, and that file itself, in the order of their paths.
    pub(super) files: Vec<ListedFile>,
}

impl Listing {
    /// Reading a folder may miss a file that is being renamed, so it is repeated until two readings agree.
    pub(super) fn read(name: &Path) -> io::Result<Self> {
        let mut listing = Self::read_once(name)?;
        loop {
            let again = Self::read_once(name)?;
            if again.has_same_files(&listing) {
                return Ok(again);
            }
            listing = again;
        }
    }

    fn read_once(name: &Path) -> io::Result<Self> {
        let followed = name.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.file_stem().unwrap_or_default().as_encoded_bytes();
        let mut files = Vec::new();
        match fs::read_dir(folder_of(name)) {
            Ok(entries) => {
                for entry in entries {
                    let other = entry?.file_name();
                    if !other.as_encoded_bytes().starts_with(stem) || Some(&*other) == name.file_name() {
                        continue;
                    }
                    let path = name.with_file_name(&other);
                    if let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) {
                        let rotation = RotatedName::parse(&followed, &other.to_string_lossy());
                        files.push(ListedFile::new(path, &metadata, false, rotation));
                    }
                }
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
            Err(error) => return Err(error),
        }
        if let Some(metadata) = name.metadata().ok().filter(Metadata::is_file) {
            let active = ListedFile::new(name.to_owned(), &metadata, true, None);
            // The followed name may be a link to the newest of the dated files.
            files.retain(|file| file.id != active.id);
            files.push(active);
        }
        files.sort_by(|first, second| first.path.cmp(&second.path));
        Ok(Self { name: name.to_owned(), files })
    }

    /// Whether both have the same rotations and the same active file, each under the same name.
    pub(super) fn has_same_files(&self, other: &Self) -> bool {
        let names = self.generations().map(|file| (&file.path, file.id));
        names.eq(other.generations().map(|file| (&file.path, file.id)))
    }

    fn generations(&self) -> impl Iterator<Item = &ListedFile> {
        self.files.iter().filter(|file| file.is_active || file.rotation.is_some())
    }

    pub(super) fn active(&self) -> Option<&ListedFile> {
        self.files.iter().find(|file| file.is_active)
    }

    pub(super) fn rotations(&self) -> impl Iterator<Item = &ListedFile> {
        self.files.iter().filter(|file| file.rotation.is_some())
    }

    /// The files with names such as `a.csv.old`, which say nothing of their order.
    pub(super) fn strays(&self) -> impl Iterator<Item = &ListedFile> {
        self.files.iter().filter(|file| !file.is_active && file.rotation.is_none())
    }

    /// The rotations of each scheme, oldest first. Those of the `reversed` scheme count the other way than it seems.
    pub(super) fn series(&self, reversed: Option<Scheme>) -> Vec<Vec<&ListedFile>> {
        let mut by_scheme = BTreeMap::<_, Vec<_>>::new();
        for file in self.rotations() {
            by_scheme.entry(file.scheme()).or_default().push(file);
        }
        let mut all = Vec::new();
        for (scheme, mut files) in by_scheme {
            sort_oldest_first(&mut files);
            if scheme == reversed {
                files.reverse();
            }
            all.push(files);
        }
        all
    }

    /// Opens a listed file under whatever name it has by now. Fails with `NotFound` if it is gone.
    pub(super) fn open(&self, listed: &ListedFile) -> io::Result<File> {
        let mut path = listed.path.clone();
        loop {
            match File::open(&path) {
                Ok(file) if FileId::of(&file.metadata()?) == listed.id => return Ok(file),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            let moved = Self::read(&self.name)?.files.into_iter().find(|file| file.id == listed.id);
            path = moved.filter(|file| file.path != path).ok_or(ErrorKind::NotFound)?.path;
        }
    }
}

pub(super) fn folder_of(name: &Path) -> &Path {
    name.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Sorts the files of one scheme. Names decide wherever they can, as copying and compressing may change the times.
fn sort_oldest_first(files: &mut [&ListedFile]) {
    let date_key = |file: &ListedFile| file.rotation.as_ref().map(RotatedName::date_key);
    if files.iter().all(|file| file.counter().is_some()) {
        files.sort_by_key(|file| (file.counter(), file.modified));
        if !counts_upwards(files) {
            files.sort_by_key(|file| (Reverse(file.counter()), file.modified));
        }
    } else if files.iter().flat_map(|file| &file.rotation).all(RotatedName::sorts_by_date) {
        files.sort_by_cached_key(|file| (date_key(file), file.modified));
    } else {
        files.sort_by_cached_key(|file| (file.modified, date_key(file)));
    }
}

/// Whether each higher counter was clearly written later, as with Log4j. Most programs give the newest file the lowest.
fn counts_upwards(by_counter: &[&ListedFile]) -> bool {
    let mut pairs =
        by_counter.windows(2).filter(|pair| pair[0].is_compressed() == pair[1].is_compressed()).peekable();
    pairs.peek().is_some() && pairs.all(|pair| pair[1].modified - pair[0].modified >= 2 * SECOND)
}

/// Merges the `series` by their times of modification, and keeps the order within each.
pub(super) fn merge(series: Vec<Vec<&ListedFile>>) -> Vec<&ListedFile> {
    let mut queues = Vec::from_iter(series.into_iter().map(VecDeque::from));
    let mut merged = Vec::new();
    while let Some(queue) =
        queues.iter_mut().filter(|queue| !queue.is_empty()).min_by_key(|queue| queue[0].modified)
    {
        merged.extend(queue.pop_front());
    }
    merged
}
