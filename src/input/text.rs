//! A source's text, read ahead on a thread of its own and cut into chunks of whole lines.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use xxhash_rust::xxh3::Xxh3;

use super::layout::excerpt;
use super::position::TextOffset;
use super::syntax::{Delimiter, Lines};
use crate::limits;
use crate::supervisor::{self, Supervisor};

/// The size of a read, and of the largest ordinary chunk.
pub(super) const BLOCK: usize = 1 << 18;

/// The blocks that may be read before they are wanted.
const READ_AHEAD_BLOCKS: usize = 4;

/// A source's text, from the first line that has not been cut yet.
pub(super) struct Text {
    /// The blocks from the thread that reads ahead. An empty block is the end.
    blocks: Receiver<io::Result<Vec<u8>>>,
    buffer: Vec<u8>,
    /// Where in `buffer` the text that is still to be cut begins.
    start: usize,
    /// The number of the line at `start`.
    pub(super) line: u64,
    /// The length of all the text before `start`.
    offset: u64,
    /// The checksum of all the text before `start`.
    checksum: Xxh3,
    /// The text before `start` ends within a line.
    mid_line: bool,
    /// The stream has ended, though some of its text may still be pending.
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
pub(super) enum Cut<T = Chunk> {
    Chunk(T),
    /// The deadline passed.
    Idle,
    End,
}

impl Text {
    /// Once `halt` is set, no more is taken from the stream.
    pub(super) fn new(stream: Box<dyn Read + Send>, halt: Arc<AtomicBool>) -> io::Result<Self> {
        let (sender, blocks) = bounded(READ_AHEAD_BLOCKS);
        supervisor::spawn_child("source", move || read_ahead(stream, &sender, &halt))?;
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

    /// Passes over the first `bytes` of the pending text, to the given line.
    pub(super) fn skip(&mut self, bytes: usize, line: u64) {
        let passed = &self.buffer[self.start..][..bytes];
        self.checksum.update(passed);
        if let Some(last) = passed.last() {
            self.mid_line = !matches!(last, b'\n' | b'\r');
        }
        self.start += bytes;
        self.offset += bytes as u64;
        self.line = line;
    }

    pub(super) fn cursor(&self) -> TextOffset {
        TextOffset { offset: self.offset, line: self.line, xxh3: self.checksum.digest() }
    }

    pub(super) fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    /// Moves on to where `cursor` was taken, and tells whether the text before it is the same.
    pub(super) fn seek(&mut self, cursor: TextOffset) -> io::Result<bool> {
        while self.offset < cursor.offset && self.has_more()? {
            let bytes = (cursor.offset - self.offset).min(self.pending().len() as u64);
            self.skip(bytes as usize, self.line);
        }
        self.line = cursor.line;
        Ok(self.cursor() == cursor)
    }

    /// Waits until some text is pending, and returns `false` if the stream ends first.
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
                self.buffer.drain(..self.start);
                self.start = 0;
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
        self.fill_to(size, live);
        loop {
            let (len, next_line) = self.whole_lines(delimiter, size);
            if len > 0 {
                let chunk = Chunk { bytes: self.pending()[..len].to_vec(), line: self.line };
                self.skip(len, next_line);
                return Ok(Cut::Chunk(chunk));
            }
            if self.is_at_long_line() {
                return Err(io::Error::other(too_long()));
            }
            if let Some(error) = self.failure.take() {
                return Err(error);
            }
            if self.ended {
                return Ok(Cut::End);
            }
            if !self.fill(deadline)? {
                return Ok(Cut::Idle);
            }
        }
    }

    /// Takes blocks until `size` bytes are pending. For a `live` source, it takes only those that have come.
    fn fill_to(&mut self, size: usize, live: bool) {
        while !self.ended && self.failure.is_none() && self.pending().len() < size {
            match self.fill(live.then(Instant::now)) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.failure = Some(error),
            }
        }
    }

    /// The length of the first whole lines that make about `size` bytes, and the number of the next line.
    fn whole_lines(&self, delimiter: Option<Delimiter>, size: usize) -> (usize, u64) {
        let mut lines = Lines::new(self.pending(), delimiter, self.line, self.ended);
        lines.skip_plain(size.min(limits::LINE_BYTES));
        let (mut len, mut next_line) = lines.position();
        while len < size && lines.next().is_some_and(|line| line.bytes.len() <= limits::LINE_BYTES) {
            (len, next_line) = lines.position();
        }
        (len, next_line)
    }
}

/// Sends the stream's blocks until it ends or fails, the [`Text`] is dropped, or `halt` is set.
fn read_ahead(mut stream: Box<dyn Read + Send>, blocks: &Sender<io::Result<Vec<u8>>>, halt: &AtomicBool) {
    let mut block = vec![0; BLOCK];
    while !halt.load(Relaxed) {
        let read = match stream.read(&mut block) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read,
        };
        let is_last = !matches!(read, Ok(1..));
        if blocks.send(read.map(|len| block[..len].to_vec())).is_err() || is_last {
            return;
        }
    }
    // Hanging up before the job has its outcome would pass for a failure of the decoder.
    if let Some(supervisor) = Supervisor::current() {
        supervisor.await_shutdown();
    }
}

pub(super) fn too_long() -> String {
    format!("a line is longer than the limit of {} bytes", limits::LINE_BYTES)
}
