//! The metadata of a Parquet file's row groups, kept in the file itself while it has no footer.
//!
//! A footer lists every row group, so it grows with each checkpoint and cannot go into the manifest. Instead, a
//! checkpoint appends a *segment* with the metadata of the groups since the last one, and the manifest has only where
//! that segment ends. Readers of Parquet go by the offsets in the footer, so they never see the segments.
//!
//! A segment is Parquet's `FileMetaData`, and then three little-endian `u64`s: its length, where the previous segment
//! ends or else 0, and the XXH3 of all that.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use xxhash_rust::xxh3::xxh3_64;

const WORD_BYTES: usize = size_of::<u64>();
const TAIL_BYTES: usize = 3 * WORD_BYTES;

/// The segment that holds some `metadata`, and follows the one that ends at `previous_end`.
pub(super) fn segment(metadata: &[u8], previous_end: u64) -> Vec<u8> {
    let mut segment = metadata.to_vec();
    segment.extend((metadata.len() as u64).to_le_bytes());
    segment.extend(previous_end.to_le_bytes());
    segment.extend(xxh3_64(&segment).to_le_bytes());
    segment
}

/// The metadata in each segment, from the first up to the one that ends at `end`. This moves the file's position.
pub(super) fn read(file: &File, mut end: u64) -> io::Result<Vec<Vec<u8>>> {
    let mut segments = Vec::new();
    while end > 0 {
        let damaged = || io::Error::other(format!("the list of its row groups is damaged before byte {end}"));
        let tail_start = end.checked_sub(TAIL_BYTES as u64).ok_or_else(damaged)?;
        let tail = read_at(file, tail_start, TAIL_BYTES)?;
        let (words, _) = tail.as_chunks::<WORD_BYTES>();
        let length = u64::from_le_bytes(words[0]);
        let previous_end = u64::from_le_bytes(words[1]);
        let start =
            tail_start.checked_sub(length).filter(|&start| start >= previous_end).ok_or_else(damaged)?;
        let metadata = read_at(file, start, length as usize)?;
        if !segment(&metadata, previous_end).ends_with(&tail) {
            return Err(damaged());
        }
        segments.push(metadata);
        end = previous_end;
    }
    segments.reverse();
    Ok(segments)
}

pub(super) fn read_at(mut file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
