//! What a reader needs of an open file or pipe, be it text or Parquet.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::EpochInput;
use super::layout::Layout;
use super::position::TextOffset;
use super::text::{Cut, Text};

pub(super) trait Content: Send {
    /// The place after all that has been cut.
    fn cursor(&self) -> TextOffset;

    /// Moves on to where `cursor` was taken, and tells whether all before it is the same.
    fn seek(&mut self, cursor: TextOffset) -> io::Result<bool>;

    /// Waits until there is something to cut, and returns `false` if the input ends first.
    fn has_more(&mut self) -> io::Result<bool>;

    /// The next piece of work, of about `size` bytes. An input that `is_live` gives what it has at once.
    fn cut_work(
        &mut self,
        layout: &Arc<Layout>,
        size: usize,
        is_live: bool,
        deadline: Option<Instant>,
    ) -> io::Result<Cut<EpochInput>>;

    /// Returns whether an earlier run ended within a line. If so, the rest of that line gets the same number.
    fn resume_torn_line(&mut self) -> bool {
        false
    }
}

impl Content for Text {
    fn cursor(&self) -> TextOffset {
        self.cursor()
    }

    fn seek(&mut self, cursor: TextOffset) -> io::Result<bool> {
        self.seek(cursor)
    }

    fn has_more(&mut self) -> io::Result<bool> {
        self.has_more()
    }

    fn cut_work(
        &mut self,
        layout: &Arc<Layout>,
        size: usize,
        is_live: bool,
        deadline: Option<Instant>,
    ) -> io::Result<Cut<EpochInput>> {
        Ok(match self.cut(layout.syntax.delimiter(), size, is_live, deadline)? {
            Cut::Chunk(chunk) => Cut::Chunk(EpochInput::Lines(chunk, Arc::clone(layout))),
            Cut::Idle => Cut::Idle,
            Cut::End => Cut::End,
        })
    }

    fn resume_torn_line(&mut self) -> bool {
        let is_torn = self.is_mid_line();
        if is_torn {
            self.line -= 1;
        }
        is_torn
    }
}
