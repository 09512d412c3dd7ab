//! A source's text, read ahead on a thread of its own and cut into chunks of whole lines.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use xxhash_rust::xxh3::Xxh3;

use super::layout::excerpt;
use super::position::Cursor;
use super::syntax::{Delimiter, Lines};
use crate::limits;
use crate::supervisor::rest;

/// The size of a read, and of the largest ordinary chunk.
pub(super) const BLOCK: usize = 1 << 18;

pub(super) struct Text {
    /// An empty block is the end.
    blocks: Receiver<io::Result<Vec<u8>>>,
    buffer: Vec<u8>,
    /// The start of what is still to be cut, and its line.
    start: usize,
    pub(super) line: u64,
    /// Of all the text before that: its length, its checksum, and whether it ends within a line.
    offset: u64,
    checksum: Xxh3,
    mid_line: bool,
    pub(super) ended: bool,
    /// An error to report once the lines before it have been cut.
    failure: Option<io::Error>,
}

/// Whole lines, and the number of the first.
pub(crate) struct Chunk {
    pub(super) bytes: Vec<u8>,
    pub(super) line: u64,
}

/// What [`Text::cut`] found.
pub(super) enum Cut {
    Chunk(Chunk),
    /// The deadline passed.
    Idle,
    End,
}

impl Text {
    /// Once `halt` is set, it takes no more from the stream.
    pub(super) fn new(mut stream: Box<dyn Read + Send>, halt: Arc<AtomicBool>) -> io::Result<Self> {
        let (sender, blocks) = bounded(4);
        let pump = move || {
            let mut block = vec![0; BLOCK];
            while !halt.load(Relaxed) {
                let read = match stream.read(&mut block) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read,
                };
                let last = !matches!(read, Ok(1..));
                if sender.send(read.map(|len| block[..len].to_vec())).is_err() || last {
                    return;
                }
            }
            // Hanging up would pass for a failure.
            rest();
        };
        std::thread::Builder::new().name("source".into()).spawn(pump)?;
        Ok(Self {
            blocks,
            buffer: Vec::new(),
            start: 0,
            line: 1,
            offset: 0,
            checksum: Xxh3::new(),
            mid_line: false,
            ended: false,
            failure: None,
        })
    }

    /// What has been read and not yet cut.
    pub(super) fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Passes over the first `bytes` of that, to the given line.
    pub(super) fn skip(&mut self, bytes: usize, line: u64) {
        let passed = &self.buffer[self.start..][..bytes];
        self.checksum.update(passed);
        self.mid_line = passed.last().map_or(self.mid_line, |byte| !matches!(byte, b'\n' | b'\r'));
        (self.start, self.offset, self.line) = (self.start + bytes, self.offset + bytes as u64, line);
    }

    pub(super) fn cursor(&self) -> Cursor {
        Cursor { offset: self.offset, line: self.line, xxh3: self.checksum.digest() }
    }

    pub(super) fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    /// Moves on to where `cursor` was taken, and tells whether the text before it is the same.
    pub(super) fn seek(&mut self, cursor: Cursor) -> io::Result<bool> {
        while self.offset < cursor.offset && self.has_more()? {
            self.skip((cursor.offset - self.offset).min(self.pending().len() as u64) as usize, self.line);
        }
        self.line = cursor.line;
        Ok(self.cursor() == cursor)
    }

    pub(super) fn has_more(&mut self) -> io::Result<bool> {
        while self.pending().is_empty() && !self.ended {
            self.fill(None)?;
        }
        Ok(!self.pending().is_empty())
    }

    /// Waits for another block or the end, and returns `false` if the deadline comes first.
    pub(super) fn fill(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        let block = match deadline {
            Some(deadline) => self.blocks.recv_deadline(deadline),
            None => self.blocks.recv().map_err(Into::into),
        };
        match block {
            Ok(block) => {
                let block = block?;
                self.ended = block.is_empty();
                self.buffer.drain(..std::mem::take(&mut self.start));
                self.buffer.extend_from_slice(&block);
                Ok(true)
            }
            Err(RecvTimeoutError::Timeout) => Ok(false),
            Err(RecvTimeoutError::Disconnected) => {
                Err(io::Error::other("its decoder failed; the file may be damaged"))
            }
        }
    }

    /// Whether [`cut`](Self::cut) has failed at a line that is too long.
    pub(super) fn is_at_long_line(&self) -> bool {
        self.pending().len() > limits::LINE_BYTES
    }

    /// Passes over a line of any length, and returns its start.
    pub(super) fn pass_line(&mut self) -> io::Result<String> {
        let start = excerpt(&String::from_utf8_lossy(self.pending())).to_string();
        while self.has_more()? {
            match memchr::memchr(b'\n', self.pending()) {
                Some(end) => {
                    self.skip(end + 1, self.line + 1);
                    break;
                }
                None => self.skip(self.pending().len(), self.line),
            }
        }
        Ok(start)
    }

    /// The next chunk of about `size` bytes. A live source gives what it has at once.
    pub(super) fn cut(
        &mut self,
        delimiter: Option<Delimiter>,
        size: usize,
        live: bool,
        deadline: Option<Instant>,
    ) -> io::Result<Cut> {
        while !self.ended && self.failure.is_none() && self.pending().len() < size {
            match self.fill(live.then(Instant::now)) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.failure = Some(error),
            }
        }
        loop {
            let mut lines = Lines::new(self.pending(), delimiter, self.line, self.ended);
            lines.skip_plain(size.min(limits::LINE_BYTES));
            let (mut len, mut next) = lines.position();
            while len < size && lines.next().is_some_and(|line| line.bytes.len() <= limits::LINE_BYTES) {
                (len, next) = lines.position();
            }
            if len > 0 {
                let chunk = Chunk { bytes: self.pending()[..len].to_vec(), line: self.line };
                self.skip(len, next);
                return Ok(Cut::Chunk(chunk));
            } else if self.is_at_long_line() {
                return Err(io::Error::other(too_long()));
            } else if let Some(error) = self.failure.take() {
                return Err(error);
            } else if self.ended {
                return Ok(Cut::End);
            } else if !self.fill(deadline)? {
                return Ok(Cut::Idle);
            }
        }
    }
}

pub(super) fn too_long() -> String {
    format!("a line is longer than the limit of {} bytes", limits::LINE_BYTES)
}
