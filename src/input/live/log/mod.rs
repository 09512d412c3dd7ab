//! The log of what cannot be read again: a folder of [`segment`]s for each source and process.
//!
//! An entry is one epoch, already parsed, so that a replay cannot read it otherwise. To the job a
//! log is an input like any other, whose bookmark is the number of its next entry.

mod memory;
mod place;
mod segment;

use std::fs::{self, File};
use std::io;

use serde::{Deserialize, Serialize};

use super::Bookmark;
use super::Receipt;
use crate::codec::{self, FORMAT};
use crate::console::Console;
use crate::input::reader::{Stop, failed};
use crate::input::{Moves, Past, Position, Progress};
use crate::record::{Batch, Signal};
pub(super) use memory::Memory;
pub(crate) use place::{LogPlace, logs, prune_log};
use segment::{Frames, Segment};

/// A segment takes no more entries once they have this many bytes.
const SEGMENT_BYTES: u64 = 32 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) batch: Batch,
    /// For its posts that had idempotency keys.
    pub(super) receipts: Vec<(u128, Receipt)>,
    /// If it came from a followed file: that input's index, and its position afterwards as JSON.
    pub(super) followed: Option<(u32, String)>,
}

pub(super) struct Log {
    place: LogPlace,
    /// Its index among the job's inputs, and their number.
    pub(super) id: u32,
    inputs: u32,
    /// The number of the next entry.
    next: u64,
    /// Its identity, and the lock on it.
    claim: Option<(u64, File)>,
    /// The segment that takes the entries.
    open: Option<Segment>,
    buffer: Vec<u8>,
    segment_bytes: u64,
}

impl Log {
    pub(super) fn new(place: LogPlace, id: u32, past: &Past) -> Self {
        let next = if let Some(Bookmark::Log(next)) = past.own { next } else { 0 };
        Self {
            place,
            id,
            inputs: past.inputs,
            next,
            claim: None,
            open: None,
            buffer: Vec::new(),
            segment_bytes: SEGMENT_BYTES,
        }
    }

    pub(super) fn is_own(&self) -> bool {
        self.place.own
    }

    /// A random number that is this log's for good.
    pub(super) fn identity(&mut self) -> io::Result<u64> {
        if self.claim.is_none() {
            self.claim = Some(self.place.claim()?);
        }
        Ok(self.claim.as_ref().map_or(0, |claim| claim.0))
    }

    fn failed(&self) -> impl Fn(io::Error) -> Stop + use<> {
        let name = self.place.path.display().to_string();
        move |error| failed(format!("{name}: {error}"))
    }

    fn damaged(&self, problem: impl std::fmt::Display) -> Stop {
        self.failed()(io::Error::other(format!(
            "{problem}; restore this log, or delete its numbered files to go on without their records"
        )))
    }

    /// Gives every entry after the checkpoint's, and remembers the idempotency keys. The lines of a file
    /// are left to be read again, unless it is still among the `followed`, which are moved past them.
    pub(super) fn replay(
        &mut self,
        memory: &mut Memory,
        followed: &mut [(u32, &mut Option<Position>)],
        console: &Console,
        give: &mut dyn FnMut(Batch, Moves) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let identity = self.identity().map_err(self.failed())?;
        let firsts = self.place.segments().map_err(self.failed())?;
        let Some(start) = firsts.iter().rposition(|&first| first <= self.next).or(firsts.first().map(|_| 0))
        else {
            if self.next > 0 {
                console.warn(format_args!(
                    "{} is empty; any records that it took after the checkpoint are lost",
                    self.place
                ));
            }
            return Ok(());
        };
        let mut rows = 0;
        for (index, &first) in firsts.iter().enumerate().skip(start) {
            if first > self.next {
                return Err(self.damaged(format_args!(
                    "the entries {} to {} are missing",
                    self.next,
                    first - 1
                )));
            }
            let path = self.place.segment(first);
            let bytes = fs::read(&path).map_err(self.failed())?;
            let (mut frames, mut number) = (Frames::new(&bytes, identity), first);
            let unreadable = |error| self.damaged(format_args!("segment {first} cannot be decoded: {error}"));
            let mut opening =
                frames.next().ok_or_else(|| self.damaged(format_args!("segment {first} is damaged")))?;
            match codec::decode(&mut opening).map_err(unreadable)? {
                FORMAT => memory.extend(codec::decode::<Vec<_>>(&mut opening).map_err(unreadable)?),
                other => return Err(self.damaged(format_args!("it has format {other}, and not {FORMAT}"))),
            }
            let opened = frames.offset();
            for mut frame in frames.by_ref() {
                let Entry { mut batch, receipts, followed: file } =
                    codec::decode(&mut frame).map_err(unreadable)?;
                memory.extend(receipts);
                number += 1;
                if number > self.next {
                    let mut moves = vec![(self.id, Progress::Live(Bookmark::Log(number)))];
                    if let Some((id, json)) = file {
                        match followed.iter_mut().find(|(own, _)| *own == id) {
                            Some((_, position)) => {
                                let after =
                                    serde_json::from_str(&json).map_err(|error| self.damaged(error))?;
                                moves.push((id, Progress::Text(position.insert(after).clone())));
                            }
                            None => batch = Batch::default(),
                        }
                    }
                    rows += batch.counters.rows;
                    self.adopt(&mut batch);
                    give(batch, moves)?;
                }
            }
            let is_last = index + 1 == firsts.len();
            if frames.is_damaged() || (is_last && number < self.next) {
                return Err(
                    self.damaged(format_args!("entry {number}, in segment {first}, is damaged or missing"))
                );
            }
            self.next = self.next.max(number);
            if is_last && self.is_own() {
                self.open =
                    Some(Segment::reopen(&path, identity, opened, frames.offset()).map_err(self.failed())?);
            }
        }
        if rows > 0 {
            console.note(format_args!(
                "{}: {rows} rows that came after the checkpoint have been taken again",
                self.place
            ));
        }
        Ok(())
    }

    /// Makes the log itself the origin of what came from an input that the checkpoint did not know.
    fn adopt(&self, batch: &mut Batch) {
        let origins = batch.readings.heads.iter_mut().map(|head| &mut head.origin);
        let sources = origins
            .chain(batch.rejects.iter_mut().map(|reject| &mut reject.origin))
            .map(|origin| &mut origin.source);
        let ticking = batch.signal.iter_mut().filter_map(|signal| match signal {
            Signal::Tick { source, .. } => Some(source),
            _ => None,
        });
        sources.chain(ticking).filter(|source| **source >= self.inputs).for_each(|source| *source = self.id);
    }

    /// Returns the number of the next entry, once this one is on disk.
    pub(super) fn append(&mut self, entry: &Entry, memory: &Memory) -> Result<u64, Stop> {
        self.write(entry, memory).map_err(self.failed())?;
        self.next += 1;
        Ok(self.next)
    }

    fn write(&mut self, entry: &Entry, memory: &Memory) -> io::Result<()> {
        let segment = match self.open.take().filter(|segment| segment.entry_bytes() < self.segment_bytes) {
            Some(segment) => segment,
            // Each segment begins with the keys, so that they outlast the entries that brought them.
            None => {
                let opening = codec::to_bytes(&(FORMAT, memory.receipts()));
                Segment::create(&self.place.segment(self.next), self.identity()?, &opening)?
            }
        };
        self.buffer.clear();
        codec::encode(entry, &mut self.buffer);
        self.open.insert(segment).append(&self.buffer)
    }
}
