//! Questions about the text of listed files, which may be compressed, half written or damaged.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek};

use xxhash_rust::xxh3::Xxh3;

use super::lineage::{Digest, Fingerprint};
use super::listing::{ListedFile, Listing};
use crate::input::InputOptions;
use crate::input::infer::{InferError, RowSample};
use crate::input::source::unpack;

/// The bytes in which a file's first row is sought.
const SAMPLE_BYTES: usize = 1 << 16;
/// The bytes by which a file that the job has not read is known.
const FINGERPRINT_BYTES: usize = 1 << 20;

/// How a file's text compares with a fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Likeness {
    Different,
    /// The file has the same first row, and ends before the fingerprint does.
    Shorter,
    Same,
    /// The file begins with the fingerprint's text, and has more or may have.
    Longer,
}

impl Likeness {
    pub(super) fn holds_text(self) -> bool {
        matches!(self, Self::Same | Self::Longer)
    }
}

/// Reads the files of a listing. Every method fails with `NotFound` if its file has been deleted since.
#[derive(Clone, Copy)]
pub(super) struct Contents<'a> {
    pub(super) listing: &'a Listing,
    pub(super) options: &'a InputOptions,
}

impl Contents<'_> {
    /// The file's bytes as they are stored, and the offset at which they begin.
    pub(super) fn open(self, listed: &ListedFile) -> io::Result<(File, u64)> {
        let mut file = self.listing.open(listed)?;
        let start = hole_length(&file)?;
        file.seek(io::SeekFrom::Start(start))?;
        if listed.is_compressed() {
            let mut magic = Vec::new();
            (&file).take(2).read_to_end(&mut magic)?;
            if !matches!(magic[..], [0x1f, 0x8b] | [0x28, 0xb5] | [0x50..=0x5f, 0x2a]) {
                return Err(io::Error::other("it is neither gzip nor zstd"));
            }
            file.seek(io::SeekFrom::Start(start))?;
        }
        Ok((file, start))
    }

    fn text(self, listed: &ListedFile) -> io::Result<ReadableText> {
        match self.open(listed).and_then(|(file, _)| unpack(Box::new(file), self.options.encoding)) {
            Ok(Some(text)) => Ok(ReadableText { text, is_broken: false }),
            Err(error) if !is_unreadable(&error, listed) => Err(error),
            _ => Ok(ReadableText { text: Box::new(io::empty()), is_broken: true }),
        }
    }

    /// The file's first `bytes`, and whether its text broke off within them.
    fn prefix(self, listed: &ListedFile, bytes: usize) -> io::Result<(Vec<u8>, bool)> {
        let mut text = self.text(listed)?;
        let mut prefix = Vec::new();
        text.by_ref().take(bytes as u64).read_to_end(&mut prefix)?;
        Ok((prefix, text.is_broken))
    }

    fn sample(self, listed: &ListedFile, prefix: &[u8]) -> Result<RowSample, InferError> {
        let is_complete = !listed.is_active && prefix.len() < SAMPLE_BYTES;
        RowSample::of_prefix(&prefix[..prefix.len().min(SAMPLE_BYTES)], is_complete, self.options)
    }

    /// The offset after the first row in a file's `prefix`. Text that is not understood counts as a row, so
    /// that it is opened and reported.
    fn first_row_end(self, listed: &ListedFile, prefix: &[u8]) -> Option<usize> {
        match self.sample(listed, prefix) {
            Ok(sample) if !sample.rows.is_empty() => {
                let end = memchr::memchr2(b'\n', b'\r', &prefix[sample.data_offset..]);
                Some(end.map_or(prefix.len(), |end| sample.data_offset + end + 1))
            }
            Ok(_) | Err(InferError::NoRows) if prefix.len() < SAMPLE_BYTES => None,
            // The active file may have only part of its first line so far.
            Err(_) if listed.is_active && prefix.len() < SAMPLE_BYTES && !prefix.contains(&b'\n') => None,
            _ => Some(prefix.len()),
        }
    }

    /// Whether the file has more than a header, or cannot be read far enough to tell.
    pub(super) fn may_have_rows(self, listed: &ListedFile) -> io::Result<bool> {
        let (prefix, is_broken) = self.prefix(listed, SAMPLE_BYTES)?;
        Ok(is_broken || self.first_row_end(listed, &prefix).is_some())
    }

    /// Whether the file begins with rows of so many `columns`, under no header.
    pub(super) fn lacks_header(self, listed: &ListedFile, columns: usize) -> io::Result<bool> {
        let (prefix, _) = self.prefix(listed, SAMPLE_BYTES)?;
        Ok(self.sample(listed, &prefix).is_ok_and(|sample| {
            sample.syntax.delimiter().is_some() && sample.header.is_none() && sample.names.len() == columns
        }))
    }

    /// `None` if no row of the file can be read.
    pub(super) fn fingerprint(self, listed: &ListedFile) -> io::Result<Option<Fingerprint>> {
        let (prefix, _) = self.prefix(listed, FINGERPRINT_BYTES)?;
        Ok(self.first_row_end(listed, &prefix).map(|end| Fingerprint {
            opening: Digest::of(&prefix[..end]),
            text: Digest::of(&prefix),
            lines: None,
            file: listed.id,
            modified: listed.modified,
        }))
    }

    pub(super) fn compare(self, listed: &ListedFile, known: &Fingerprint) -> io::Result<Likeness> {
        let mut text = self.text(listed)?;
        let mut checksum = Xxh3::new();
        let opening = hash(&mut text, known.opening.length, &mut checksum)?;
        if (Digest { length: opening, xxh3: checksum.digest() }) != known.opening {
            return Ok(Likeness::Different);
        }
        let length = opening + hash(&mut text, known.text.length - opening, &mut checksum)?;
        Ok(if length < known.text.length {
            Likeness::Shorter
        } else if checksum.digest() != known.text.xxh3 {
            Likeness::Different
        } else if text.read(&mut [0])? > 0 || text.is_broken {
            Likeness::Longer
        } else {
            Likeness::Same
        })
    }

    /// Whether `original` begins with all the text of `copy`. A copy that breaks off counts only if it `may_be_broken`.
    pub(super) fn is_copy(
        self,
        copy: &ListedFile,
        original: &ListedFile,
        may_be_broken: bool,
    ) -> io::Result<bool> {
        let mut copied = self.text(copy)?;
        let mut original = self.text(original)?;
        let mut block = vec![0; SAMPLE_BYTES];
        let mut expected = Vec::new();
        loop {
            let count = copied.read(&mut block)?;
            if count == 0 {
                return Ok(may_be_broken || !copied.is_broken);
            }
            expected.clear();
            original.by_ref().take(count as u64).read_to_end(&mut expected)?;
            if expected != block[..count] {
                return Ok(false);
            }
        }
    }

    pub(super) fn has_same_first_line(self, first: &ListedFile, second: &ListedFile) -> io::Result<bool> {
        let first_line = |listed| -> io::Result<Vec<u8>> {
            let (mut prefix, _) = self.prefix(listed, SAMPLE_BYTES)?;
            prefix.truncate(memchr::memchr(b'\n', &prefix).unwrap_or(prefix.len()));
            Ok(prefix)
        };
        Ok(first_line(first)? == first_line(second)?)
    }
}

/// Whether an error is the fault of the file, and not of the machine or of a deletion.
pub(super) fn is_unreadable(error: &io::Error, listed: &ListedFile) -> bool {
    match error.kind() {
        ErrorKind::NotFound => false,
        ErrorKind::PermissionDenied => !listed.is_active,
        _ => error.raw_os_error().is_none(),
    }
}

/// A file's text, which ends where it can no longer be decompressed.
struct ReadableText {
    text: Box<dyn Read + Send>,
    is_broken: bool,
}

impl Read for ReadableText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_broken {
            return Ok(0);
        }
        match self.text.read(buffer) {
            Err(error) if error.raw_os_error().is_none() => {
                self.is_broken = true;
                Ok(0)
            }
            read => read,
        }
    }
}

/// Adds the next `length` bytes of `text` to a checksum, and returns how many there were.
fn hash(text: &mut impl Read, length: u64, checksum: &mut Xxh3) -> io::Result<u64> {
    let mut text = BufReader::with_capacity(SAMPLE_BYTES, text.take(length));
    let mut hashed = 0;
    loop {
        let block = text.fill_buf()?;
        let count = block.len();
        if count == 0 {
            return Ok(hashed);
        }
        checksum.update(block);
        text.consume(count);
        hashed += count as u64;
    }
}

/// The number of zeros before a file's text. A writer that does not append leaves them after a truncation.
fn hole_length(file: &File) -> io::Result<u64> {
    let mut bytes = BufReader::new(file);
    let mut length = 0;
    loop {
        let block = bytes.fill_buf()?;
        let zeros = block.iter().take_while(|&&byte| byte == 0).count();
        length += zeros as u64;
        if zeros == 0 || zeros < block.len() {
            // A single zero may be half of a character in UTF-16.
            return Ok(if length > 1 { length } else { 0 });
        }
        bytes.consume(zeros);
    }
}
