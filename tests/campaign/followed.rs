//! A file that a logger appends to and that logrotate rotates.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::write::GzEncoder;
use jiff::ToSpan;

use crate::Result;
use crate::action::Compression;
use crate::ledger::{Feed, HEADER};

pub const FILES: [&str; 2] = ["north.csv", "south.csv"];

/// How long a logger takes to notice a rename. The job looks at its files every 50 ms.
const LATE_WRITE_DELAY: Duration = Duration::from_millis(60);

/// How rotated files are named.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Naming {
    /// `a.csv-20260131`, which keeps its name, and not `a.csv.1`, which becomes `a.csv.2`.
    pub is_dated: bool,
    /// `.zst`, and not `.gz`.
    pub uses_zstd: bool,
}

pub struct FollowedFile {
    path: PathBuf,
    feed: Feed,
    naming: Naming,
    /// For each rotated generation, oldest first, whether it is compressed.
    rotated: Vec<bool>,
    /// The rest of a line that is half written.
    unwritten: String,
    /// The number of the first record in the present generation, if it has any.
    first_number: Option<usize>,
}

impl FollowedFile {
    pub fn new(folder: &Path, index: usize, naming: Naming) -> Self {
        Self {
            path: folder.join(FILES[index]),
            feed: Feed::Followed(index),
            naming,
            rotated: Vec::new(),
            unwritten: String::new(),
            first_number: None,
        }
    }

    pub fn append(&mut self, numbers: Range<usize>, padding: &str) -> Result {
        if !numbers.is_empty() {
            self.first_number.get_or_insert(numbers.start);
        }
        self.finish_line()?;
        write_lines(&self.path, &self.lines(numbers, padding))
    }

    /// Writes a line up to the middle of its value, where it would pass for another record.
    pub fn append_half(&mut self, number: usize) -> Result {
        self.append(number..number, "")?;
        self.first_number.get_or_insert(number);
        let mut line = self.feed.line(number, "");
        self.unwritten = line.split_off(line.len() - 2);
        write_lines(&self.path, &line)
    }

    /// Renames the file and, if `creates`, makes an empty one. The `late` records still go to the old one.
    pub fn rename(&mut self, creates: bool, late: Range<usize>) -> Result {
        let rotated = self.begin_rotation()?;
        fs::rename(&self.path, &rotated)?;
        if creates {
            File::create(&self.path)?;
        }
        if !late.is_empty() {
            std::thread::sleep(LATE_WRITE_DELAY);
            write_lines(&rotated, &self.lines(late, ""))?;
        }
        Ok(())
    }

    pub fn copy_and_truncate(&mut self) -> Result {
        let rotated = self.begin_rotation()?;
        fs::copy(&self.path, rotated)?;
        File::create(&self.path)?;
        Ok(())
    }

    /// Truncates the file, and returns the number of the first record that it held.
    pub fn discard(&mut self) -> Result<Option<usize>> {
        self.finish_line()?;
        File::create(&self.path)?;
        Ok(self.first_number.take())
    }

    /// Like gzip, this writes each compressed file in place, gives it the original's time, and then removes that.
    pub fn compress(&mut self, compression: Compression) -> Result {
        let count = match compression {
            Compression::None => 0,
            Compression::Delayed => self.rotated.len() - 1,
            Compression::All => self.rotated.len(),
        };
        for generation in 0..count {
            if self.rotated[generation] {
                continue;
            }
            let plain_path = self.rotated_path(generation, self.rotated.len());
            self.rotated[generation] = true;
            let mut plain = File::open(&plain_path)?;
            let compressed = File::create(self.rotated_path(generation, self.rotated.len()))?;
            if self.naming.uses_zstd {
                zstd::stream::copy_encode(&plain, &compressed, 1)?;
            } else {
                let mut encoder = GzEncoder::new(&compressed, flate2::Compression::fast());
                io::copy(&mut plain, &mut encoder)?;
                encoder.finish()?;
            }
            compressed.set_modified(plain.metadata()?.modified()?)?;
            fs::remove_file(plain_path)?;
        }
        Ok(())
    }

    /// Moves the numbered files up by one, and returns the path for the present generation.
    fn begin_rotation(&mut self) -> Result<PathBuf> {
        self.finish_line()?;
        File::options().create(true).append(true).open(&self.path)?;
        let count = self.rotated.len();
        if !self.naming.is_dated {
            for generation in 0..count {
                fs::rename(self.rotated_path(generation, count), self.rotated_path(generation, count + 1))?;
            }
        }
        self.rotated.push(false);
        self.first_number = None;
        Ok(self.rotated_path(count, count + 1))
    }

    /// The path of a generation once `count` have been rotated.
    fn rotated_path(&self, generation: usize, count: usize) -> PathBuf {
        let suffix = if self.naming.is_dated {
            let date = jiff::civil::date(2026, 1, 25) + (generation as i64).days();
            date.strftime("-%Y%m%d").to_string()
        } else {
            format!(".{}", count - generation)
        };
        let extension = match (self.rotated[generation], self.naming.uses_zstd) {
            (false, _) => "",
            (true, false) => ".gz",
            (true, true) => ".zst",
        };
        format!("{}{suffix}{extension}", self.path.display()).into()
    }

    fn lines(&self, numbers: Range<usize>, padding: &str) -> String {
        numbers.map(|number| self.feed.line(number, padding)).collect()
    }

    fn finish_line(&mut self) -> Result {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        write_lines(&self.path, &std::mem::take(&mut self.unwritten))
    }
}

/// Appends to a file, after a header if it is new or empty.
pub fn write_lines(path: &Path, text: &str) -> Result {
    let mut file = File::options().create(true).append(true).open(path)?;
    if file.metadata()?.len() == 0 {
        file.write_all(HEADER.as_bytes())?;
    }
    Ok(file.write_all(text.as_bytes())?)
}
