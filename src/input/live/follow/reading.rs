//! One generation while it is read: its lines become deliveries, each with the position after it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use super::Follower;
use super::contents::Contents;
use super::lineage::{Digest, Fingerprint, Lineage};
use super::listing::{ListedFile, Listing, folder_of};
use super::locator::Locator;
use super::loss::Loss;
use super::search::Finding;
use super::tail::{OVERLAP_BYTES, TRUNCATED, Tail, TailProgress};
use crate::error::Error;
use crate::input::content::Content;
use crate::input::layout::reject_row;
use crate::input::live::delivery::{Delivery, FeederEvent};
use crate::input::open_input::{OpenInput, reject_torn_line};
use crate::input::source::unpack;
use crate::input::text::{Cut, Text, too_long};
use crate::input::{InputLocation, PlannedInput, Position, Progress};
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Reason, Reject};

/// How often a follower looks for room in a full inbox.
const FULL_INBOX_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The folder is looked at again after this long at the latest.
const REVIEW_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Reading {
    pub(super) input: OpenInput,
    listed: ListedFile,
    /// A second handle on the file, for its length.
    file: File,
    progress: Arc<TailProgress>,
    /// What led to this file.
    finding: Finding,
    /// Whether the locator's current generation is this one, which it is from the first delivery on.
    is_current: bool,
    /// The folder as it was last seen, for as long as the file may be copied and truncated.
    review: Option<Review>,
}

struct Review {
    listing: Listing,
    time: Instant,
    folder_modified: Option<SystemTime>,
}

impl Reading {
    /// Opens the finding's next file. `last` is the position after the latest delivery. The result is `None`
    /// for a file that turns out to have no rows.
    pub(super) fn open(
        follower: &Follower,
        listing: Listing,
        mut finding: Finding,
        last: Option<&Position>,
    ) -> Result<Option<Self>, Error> {
        let Follower { name, id, options, console, .. } = follower;
        let listed = finding.next.take().expect("only a finding with a file is opened");
        let contents = Contents { listing: &listing, options };
        let source = InputLocation::Followed { path: listed.path.clone(), beginning: Default::default() };
        let open_text = || -> io::Result<_> {
            let (file, start) = contents.open(&listed)?;
            let progress = Arc::new(TailProgress { offset: start.into(), ..TailProgress::default() });
            let shared = Arc::clone(&progress);
            let tail = Tail::new(file.try_clone()?, listed.clone(), name.clone(), options.clone(), shared);
            let text = unpack(Box::new(console.count(tail)), options.encoding)?;
            let text = text.ok_or_else(|| io::Error::other("Parquet cannot be followed"))?;
            Ok((Text::new(text, Arc::clone(&options.halt))?, file, progress))
        };

        let (text, mut file, mut progress) = open_text().map_err(Error::io(&source))?;
        let planned = [PlannedInput::unread(source.clone(), *id)];
        let opened = match last {
            Some(last) if finding.continues => {
                OpenInput::resume_content(text, &source, *id, last, options, console).map(Some)
            }
            _ => OpenInput::infer_text(text, &planned, 0, options, true, console),
        };
        let input = match (opened, last) {
            // A writer whose file is truncated under it does not write its header again.
            (Err(Error::Input { .. }), Some(last))
                if !finding.continues
                    && contents.lacks_header(&listed, last.layout.width()).map_err(Error::io(&source))? =>
            {
                let text;
                (text, file, progress) = open_text().map_err(Error::io(&source))?;
                Some(OpenInput::resume_content(text, &source, *id, &last.rewound(), options, console)?)
            }
            (opened, _) => opened?,
        };
        let review =
            listed.is_active.then(|| Review { listing, time: Instant::now(), folder_modified: None });
        let is_current = finding.continues;
        Ok(input.map(|input| Self { input, listed, file, progress, finding, is_current, review }))
    }

    /// Delivers about so many `bytes` at a time, until the generation has ended or the inbox closes. Fails with
    /// [`TRUNCATED`] if the generation has gone to another file. `last` is kept at the position after the latest delivery.
    pub(super) fn run(
        &mut self,
        follower: &Follower,
        locator: &mut Locator,
        bytes: usize,
        last: &mut Option<Position>,
    ) -> io::Result<()> {
        // An earlier run, or an earlier reading, may have ended within a line.
        let mut is_torn = self.input.content.resume_torn_line();
        locator.report_presence().map_err(io::Error::other)?;
        while !follower.inbox.is_closed() {
            let OpenInput { content: text, layout, .. } = &mut self.input;
            let start = text.cursor();
            // The first row comes by itself, as the generation is known by it.
            let size = if is_torn || !self.is_current { 1 } else { bytes };
            let deadline = Instant::now() + REVIEW_INTERVAL;
            let batch = match text.cut(layout.syntax.delimiter(), size, true, Some(deadline)) {
                Ok(Cut::Chunk(chunk)) if is_torn => {
                    is_torn = false;
                    Some(reject_torn_line(&chunk, follower.id))
                }
                Ok(Cut::Chunk(chunk)) => Some(layout.parse(&chunk.bytes, chunk.line)),
                Ok(Cut::Idle) => None,
                Ok(Cut::End) => {
                    self.check_place(locator, start.offset)?;
                    self.finish(locator);
                    return Ok(());
                }
                Err(_) if text.is_at_long_line() => {
                    let origin = Origin { source: follower.id, line: start.line };
                    Some(reject_long_line(origin, text.pass_line()?))
                }
                Err(error) => {
                    let is_truncated = error.kind() == TRUNCATED && self.listed.is_active;
                    locator.cursor.is_rotated |= is_truncated && self.is_current;
                    return Err(error);
                }
            };
            self.check_place(locator, start.offset)?;
            match batch {
                Some(batch) => *last = Some(self.deliver(batch, start.offset, follower, locator)),
                None => locator.report_presence().map_err(io::Error::other)?,
            }
            locator.lag.report(self.unread_bytes(), &locator.retry);
        }
        Ok(())
    }

    /// Fails with [`TRUNCATED`] if the text from `offset` on, which has been read already, is a later generation's.
    ///
    /// A file that is copied, truncated and written again between two reads looks unchanged if the generations begin
    /// alike. The copy is complete before the truncation, so a look at the folder after the read shows it.
    fn check_place(&mut self, locator: &mut Locator, offset: u64) -> io::Result<()> {
        let Some(review) = &mut self.review else { return Ok(()) };
        let is_young = offset < OVERLAP_BYTES || !self.is_current;
        let folder_modified = folder_of(&locator.name).metadata().and_then(|folder| folder.modified()).ok();
        if !is_young && folder_modified == review.folder_modified && review.time.elapsed() < REVIEW_INTERVAL {
            return Ok(());
        }
        let (listing, finding) = loop {
            let listing = Listing::read(&locator.name)?;
            let left = locator.cursor.lineage.previous.filter(|previous| previous.lines.is_some());
            let matters = |file: &&ListedFile| is_young || left.is_some_and(|left| left.file == file.id);
            if listing.has_same_files(&review.listing)
                && listing.rotations().filter(matters).eq(review.listing.rotations().filter(matters))
                && !(is_young && self.finding.has_early_copy)
            {
                break (listing, None);
            }
            match locator.search(&listing) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                finding => break (listing, Some(finding?)),
            }
        };

        if let Some(finding) = finding {
            let place = if self.is_current { &finding.holder } else { &finding.next };
            if place.as_ref().is_some_and(|place| !place.is_active && place.id != self.listed.id) {
                return Err(TRUNCATED.into());
            }
            self.finding.has_early_copy = finding.has_early_copy;
            for loss in finding.losses {
                if matches!(loss, Loss::Grown { .. }) {
                    locator.warn(loss);
                }
            }
        }
        let is_active = listing.active().is_some_and(|active| active.id == self.listed.id);
        self.review = is_active.then(|| Review { listing, time: Instant::now(), folder_modified });
        Ok(())
    }

    /// Hands over the lines that were cut from `offset` on, and returns the position after them.
    fn deliver(&mut self, batch: Batch, offset: u64, follower: &Follower, locator: &mut Locator) -> Position {
        let done = self.input.content.cursor();
        let known = locator.cursor.lineage;
        let (opening, previous) = match known.current {
            Some(current) if self.is_current => (current.opening, known.previous),
            _ => (Digest::from(done), self.previous(&known)),
        };
        let ListedFile { id: file, modified, .. } = self.listed;
        let current = Fingerprint { opening, text: opening, lines: None, file, modified }.read_to(done);
        let lineage = Lineage { previous, current: Some(current), successor: None, ..known };
        locator.advance(lineage);
        self.is_current = true;
        if self.input.content.is_mid_line() {
            let (path, line) = (self.listed.path.display(), done.line - 1);
            locator
                .retry
                .warn(format_args!("line {line}, the last of {path}, has no end; it is taken as complete"));
        }

        let position = &mut self.input.position;
        *position = Position {
            done,
            counted: done,
            ended: false,
            lineage: Some(Arc::new(lineage)),
            ..position.clone()
        };
        let length = done.offset - offset;
        let mut delivery = Delivery::from(FeederEvent::Batch(batch.into(), length as usize));
        delivery.progress = Some(Progress::Text(position.clone()));
        delivery.reply = Some(locator.lag.deliver(length));
        while !follower.inbox.has_room() {
            locator.lag.report(self.unread_bytes(), &locator.retry);
            std::thread::sleep(FULL_INBOX_POLL_INTERVAL);
        }
        follower.inbox.deliver(delivery);
        self.input.position.clone()
    }

    /// The generation before this one. If it is the one that is `known`, its growth may have been reported since.
    fn previous(&self, known: &Lineage) -> Option<Fingerprint> {
        let found = self.finding.previous?;
        let is_same = |known: &Fingerprint| known.file == found.file && known.text == found.text;
        known.previous.filter(is_same).or(Some(found))
    }

    fn finish(&self, locator: &mut Locator) {
        let cursor = &mut locator.cursor;
        if self.is_current {
            cursor.is_rotated = true;
            cursor.is_finished = true;
            cursor.lineage.successor = self.progress.successor.get().copied();
        } else {
            cursor.skipped.push((self.listed.id, self.listed.len));
        }
    }

    /// The stored bytes that wait in this file and the later ones.
    fn unread_bytes(&self) -> u64 {
        let len = self.file.metadata().map_or(0, |metadata| metadata.len());
        match len.saturating_sub(self.progress.offset.load(Relaxed)) {
            0 => 0,
            unread => unread + self.finding.later_bytes,
        }
    }
}

fn reject_long_line(origin: Origin, excerpt: String) -> Batch {
    let mut builder = BatchBuilder::default();
    reject_row(&mut builder, Reject::new(Reason::Malformed, too_long(), excerpt, origin));
    builder.batch
}
