//! Keeps a follower's place: waits for the next file to read, and warns of what is missing before it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::contents::Contents;
use super::lag::Lag;
use super::lineage::Lineage;
use super::listing::Listing;
use super::loss::Loss;
use super::search::{Cursor, Finding, search};
use super::tail::pause;
use crate::input::InputOptions;
use crate::remote::{RemoteError, RetryPolicy};

/// A rotation takes several steps, so a missing file or a hole among the names is believed only after this long.
const SETTLE_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Locator {
    /// The path that is followed.
    pub(super) name: PathBuf,
    pub(super) options: InputOptions,
    pub(super) cursor: Cursor,
    pub(super) retry: RetryPolicy,
    pub(super) lag: Lag,
    /// Whether losses are left for a later follower to warn of.
    pub(super) is_quiet: bool,
    pub(super) last_loss: Option<Loss>,
    /// When a file last had the followed name.
    last_present: Option<Instant>,
}

impl Locator {
    pub(super) fn new(name: PathBuf, options: InputOptions, lineage: Lineage, retry: RetryPolicy) -> Self {
        let began = UNIX_EPOCH + Duration::from_nanos(lineage.began as u64);
        let cursor = Cursor {
            lineage,
            is_rotated: false,
            is_finished: false,
            watched: lineage.current.is_none().then_some(began),
            skipped: Vec::new(),
        };
        let lag = Lag::new();
        Self { name, options, cursor, retry, lag, is_quiet: false, last_loss: None, last_present: None }
    }

    pub(super) fn search(&self, listing: &Listing) -> io::Result<Finding> {
        search(&self.cursor, Contents { listing, options: &self.options })
    }

    /// Waits until some file has rows to read. The finding's `next` is that file.
    pub(super) fn await_next(&mut self) -> Result<(Listing, Finding), String> {
        let mut idle = None::<Listing>;
        loop {
            let began = Instant::now();
            let looked = SystemTime::now();
            let is_unchanged = |idle: &Listing| {
                Listing::read(&self.name)
                    .is_ok_and(|now| now.active() == idle.active() && now.rotations().eq(idle.rotations()))
            };
            if !idle.as_ref().is_some_and(is_unchanged) {
                let (listing, finding) = match self.settled_search() {
                    Ok(found) => found,
                    Err(error) => {
                        self.back_off(&error)?;
                        idle = None;
                        continue;
                    }
                };
                self.accept(&listing, &finding);
                if finding.next.is_some() {
                    self.retry.on_success();
                    return Ok((listing, finding));
                }
                idle = Some(listing);
            }
            // A search judges what is missing before some file, so without one it has not vouched for anything.
            if idle.as_ref().is_some_and(|idle| idle.active().is_some()) {
                self.cursor.watched = Some(looked);
            }
            self.report_presence()?;
            self.lag.report(0, &self.retry);
            pause(began).map_err(|cause| cause.to_string())?;
        }
    }

    /// Searches until a finding has no losses, or has the same ones twice and they are not the work of a rotation
    /// that is under way.
    fn settled_search(&self) -> io::Result<(Listing, Finding)> {
        let began = Instant::now();
        let mut earlier = Vec::new();
        loop {
            let listing = Listing::read(&self.name)?;
            let finding = match self.search(&listing) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                finding => finding?,
            };
            if finding.losses.is_empty() {
                return Ok((listing, finding));
            }
            if finding.losses == earlier {
                // If the job has lost its place and rotations await it, they are being deleted, and waiting loses more.
                let is_urgent =
                    finding.holder.is_none() && finding.next.as_ref().is_some_and(|next| !next.is_active);
                let delay = if is_urgent { SETTLE_DELAY / 10 } else { SETTLE_DELAY };
                if began.elapsed() >= delay {
                    return Ok((listing, finding));
                }
                crate::supervisor::sleep(SETTLE_DELAY / 50)?;
            }
            earlier = finding.losses;
        }
    }

    /// Warns of a finding's losses, and moves the cursor past them, so that they are not found again.
    fn accept(&mut self, listing: &Listing, finding: &Finding) {
        for loss in &finding.losses {
            self.warn(loss.clone());
        }
        self.cursor.skipped.extend(&finding.skipped);
        self.cursor.skipped.retain(|(id, _)| listing.files.iter().any(|file| file.id == *id));
        let stays = finding.holder.is_some() && finding.holder == finding.next;
        self.cursor.is_finished = !stays;
        if !stays && let Some(next) = finding.next.as_ref().or(listing.active()) {
            self.cursor.lineage.successor = Some(next.id);
        }
    }

    /// Takes the `lineage` after a delivery.
    pub(super) fn advance(&mut self, lineage: Lineage) {
        let skipped = std::mem::take(&mut self.cursor.skipped);
        self.cursor = Cursor { lineage, is_rotated: false, is_finished: false, watched: None, skipped };
        self.last_loss = None;
    }

    pub(super) fn warn(&mut self, loss: Loss) {
        if let (Loss::Grown { .. }, Some(previous)) = (&loss, &mut self.cursor.lineage.previous) {
            previous.lines = None;
        }
        if !self.is_quiet && self.last_loss.as_ref() != Some(&loss) {
            self.retry.warn(&loss);
        }
        self.last_loss = Some(loss);
    }

    /// Shows in the link whether a file has the followed name.
    pub(super) fn report_presence(&mut self) -> Result<(), String> {
        if self.name.is_file() {
            self.last_present = Some(Instant::now());
            self.retry.on_success();
        } else if self.last_present.is_none_or(|time| time.elapsed() >= SETTLE_DELAY) {
            self.retry.on_failure(RemoteError::Outage("there is no such file".into()))?;
        }
        Ok(())
    }

    /// Waits after an error of the machine, which may pass. A file that could never be read fails the job.
    pub(super) fn back_off(&mut self, error: &io::Error) -> Result<(), String> {
        let fault = match error.kind() {
            ErrorKind::PermissionDenied => RemoteError::Refusal(error.to_string()),
            _ if error.raw_os_error().is_some() => RemoteError::Outage(error.to_string()),
            _ => return Err(error.to_string()),
        };
        crate::supervisor::sleep(self.retry.on_failure(fault)?).map_err(|cause| cause.to_string())
    }
}
