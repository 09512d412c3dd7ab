//! Finds a job's place among the generations in a folder, and says what is to be read next and what is missing.
//!
//! Text decides which file a generation is, and names decide which comes after it. The lineage's previous generation
//! is a floor: the current one is the oldest file above it that has the right text.

use std::io;
use std::time::SystemTime;

use super::contents::{Contents, Likeness};
use super::generations::Generations;
use super::lineage::{FileId, Fingerprint, Lineage, SECOND};
use super::listing::ListedFile;
use super::loss::Loss;
use super::names::Scheme;
use super::tail::{OVERLAP_BYTES, WATCH_GAP};

/// A follower's lineage, and what it has seen besides in this run.
pub(super) struct Cursor {
    pub(super) lineage: Lineage,
    /// Whether the current generation was seen to be renamed or truncated.
    pub(super) is_rotated: bool,
    /// Whether the current generation has been read to its end, or reported as lost.
    pub(super) is_finished: bool,
    /// When the follower last saw that nothing was left to read.
    pub(super) watched: Option<SystemTime>,
    /// The files that have been given up, each with its length then.
    pub(super) skipped: Vec<(FileId, u64)>,
}

/// What a search found.
#[derive(Default)]
pub(super) struct Finding {
    /// The file that has the current generation.
    pub(super) holder: Option<ListedFile>,
    /// The file to read now, unless there is none with rows.
    pub(super) next: Option<ListedFile>,
    /// Whether `next` goes on from the follower's position, and not from its start.
    pub(super) continues: bool,
    /// The lineage's previous generation while `next` is read.
    pub(super) previous: Option<Fingerprint>,
    /// The stored size of the generations after `next`.
    pub(super) later_bytes: u64,
    /// Whether the active file has been copied, and may be about to be truncated.
    pub(super) has_early_copy: bool,
    pub(super) losses: Vec<Loss>,
    /// The files that those losses give up.
    pub(super) skipped: Vec<(FileId, u64)>,
}

pub(super) fn search(cursor: &Cursor, contents: Contents<'_>) -> io::Result<Finding> {
    let mut search = Search::new(cursor, contents, None)?;
    if let Some(scheme) = search.reversed_scheme() {
        search = Search::new(cursor, contents, Some(scheme))?;
    }
    search.run()
}

struct Search<'a> {
    cursor: &'a Cursor,
    contents: Contents<'a>,
    /// The generations, oldest first.
    files: Vec<&'a ListedFile>,
    /// For each file, how it compares with the current generation, or `None` if the active file has all its text.
    likeness: Vec<Option<Likeness>>,
    /// The index of the previous generation, and how it compares with its fingerprint.
    floor: Option<(usize, Likeness)>,
}

impl<'a> Search<'a> {
    fn new(cursor: &'a Cursor, contents: Contents<'a>, reversed: Option<Scheme>) -> io::Result<Self> {
        let Generations { files, early_copies } = Generations::of(contents, reversed)?;
        let mut likeness = Vec::new();
        for file in &files {
            let (like, is_same_file) = match &cursor.lineage.current {
                Some(current) => (contents.compare(file, current)?, file.id == current.file),
                None => (Likeness::Different, false),
            };
            // The active file may only happen to begin with the same rows as the one before.
            let is_known = like.holds_text() && !file.is_compressed() && (cursor.is_rotated || is_same_file);
            likeness.push((is_known || !early_copies.contains(file)).then_some(like));
        }
        let mut search = Self { cursor, contents, files, likeness, floor: None };
        search.floor = search.find_floor()?;
        Ok(search)
    }

    fn find_floor(&self) -> io::Result<Option<(usize, Likeness)>> {
        let Some(previous) = &self.cursor.lineage.previous else { return Ok(None) };
        let mut matches = Vec::new();
        for (index, file) in self.files.iter().enumerate().filter(|(_, file)| !file.is_active) {
            let like = self.contents.compare(file, previous)?;
            // A later generation may begin with all of a short one. It cannot be that if the current one follows it.
            let is_certain = like == Likeness::Same
                || file.id == previous.file
                || previous.text.length >= OVERLAP_BYTES
                || self.holders().any(|holder| holder > index);
            if like.holds_text() && is_certain {
                matches.push((index, like));
            }
        }
        Ok(matches.into_iter().min_by_key(|&(index, like)| {
            let file = self.files[index];
            (file.id != previous.file, like != Likeness::Same, file.modified < previous.modified)
        }))
    }

    /// The indices of the files that begin with the text of the current generation.
    fn holders(&self) -> impl Iterator<Item = usize> {
        (0..self.files.len()).filter(|&index| self.likeness[index].is_some_and(Likeness::holds_text))
    }

    /// Whether a file is the previous generation or an older one.
    fn is_behind(&self, index: usize) -> bool {
        let file = self.files[index];
        match (self.floor, &self.cursor.lineage.previous) {
            (Some((floor, _)), _) => index <= floor,
            (None, Some(previous)) => !file.is_active && file.modified < previous.modified,
            (None, None) => false,
        }
    }

    /// The index of the current generation.
    fn holder(&self) -> Option<usize> {
        let modified = self.cursor.lineage.current?.modified;
        let is_misplaced = |&index: &usize| match self.floor {
            Some((floor, _)) => index != floor && self.files[index].modified >= modified,
            None => true,
        };
        let above_floor = self.holders().find(|&index| !self.is_behind(index));
        above_floor.or_else(|| self.holders().filter(is_misplaced).last())
    }

    /// The scheme whose counters put the current generation before the previous one.
    fn reversed_scheme(&self) -> Option<Scheme> {
        let (holder, (floor, _)) = (self.holder()?, self.floor?);
        let scheme = self.files[holder].scheme()?;
        (holder < floor && scheme.is_counted && self.files[floor].scheme() == Some(scheme)).then_some(scheme)
    }

    fn is_skipped(&self, file: &ListedFile) -> bool {
        self.cursor.skipped.contains(&(file.id, file.len))
    }

    /// Whether a file counts as a generation of its own. A name like `a.1.csv` may belong to an unrelated file, so it
    /// needs the evidence of the current generation's `holder`, or the lack of any other candidate.
    fn is_generation(&self, index: usize, holder: Option<&ListedFile>) -> bool {
        let file = self.files[index];
        let is_named_right = match (file.scheme(), holder) {
            (Some(scheme), Some(holder)) if scheme.is_infix => holder.scheme() == Some(scheme),
            (Some(scheme), None) if scheme.is_infix => {
                !scheme.is_unlikely()
                    && self.files.iter().flat_map(|file| file.scheme()).all(|scheme| scheme.is_infix)
            }
            _ => true,
        };
        let is_seen = self.cursor.lineage.successor == Some(file.id);
        (is_named_right || is_seen) && self.likeness[index].is_some() && !self.is_skipped(file)
    }

    fn run(&self) -> io::Result<Finding> {
        let Lineage { previous, current, .. } = self.cursor.lineage;
        let mut finding = Finding { previous, ..Finding::default() };
        for (file, likeness) in self.files.iter().zip(&self.likeness) {
            finding.has_early_copy |= likeness.is_none() && self.contents.may_have_rows(file)?;
        }
        if let (Some((floor, Likeness::Longer)), Some(lines)) = (self.floor, previous.and_then(|it| it.lines))
        {
            finding.losses.push(Loss::Grown { path: self.files[floor].path.clone(), lines });
        }
        let Some(current) = current else {
            self.choose_next(self.floor.map(|(floor, _)| floor), None, &mut finding)?;
            return Ok(finding);
        };

        if let Some(index) = self.holder() {
            let holder = self.files[index];
            self.report_passed_over(index, &mut finding)?;
            if self.may_be_lookalike(index, &current)? {
                finding.losses.push(Loss::Gap { next: holder.path.clone() });
            }
            let like = self.likeness[index].unwrap_or(Likeness::Longer);
            if self.leaves(holder, like, current, index + 1, &mut finding) {
                self.choose_next(Some(index), Some(holder), &mut finding)?;
            }
        } else if let Some((stray, like)) = self.find_stray(&current, &mut finding)? {
            if self.leaves(stray, like, current, self.files.len(), &mut finding) {
                // A name that is no rotation's cannot be the floor, and does not show what came after it.
                finding.previous = previous;
                self.choose_next(None, Some(stray), &mut finding)?;
                finding.losses.retain(|loss| !matches!(loss, Loss::Gap { .. }));
            }
        } else if let (Some(index), Some(lines)) = (self.find_short_copy()?, current.lines) {
            let copy = self.files[index];
            if !self.is_skipped(copy) {
                finding.losses.push(Loss::ShortCopy { copy: copy.path.clone(), lines });
                finding.skipped.push((copy.id, copy.len));
            }
            finding.previous = self.contents.fingerprint(copy)?.or(previous);
            self.choose_next(Some(index), Some(copy), &mut finding)?;
        } else {
            self.choose_next(None, None, &mut finding)?;
            if !self.cursor.is_finished {
                let next = finding.next.as_ref().map(|next| next.path.clone());
                finding.losses.retain(|loss| !matches!(loss, Loss::Gap { .. }));
                finding.losses.push(Loss::Vanished { lines: current.lines, next });
            }
        }
        Ok(finding)
    }

    /// Returns whether the `holder` of the current generation has no more to give. Otherwise it is read next, before
    /// the files from the index `later` on.
    fn leaves(
        &self,
        holder: &ListedFile,
        like: Likeness,
        current: Fingerprint,
        later: usize,
        finding: &mut Finding,
    ) -> bool {
        finding.holder = Some(holder.clone());
        let is_read = current.lines.is_some() && like == Likeness::Same;
        if holder.is_active || !(is_read || self.is_skipped(holder)) {
            finding.next = Some(holder.clone());
            finding.continues = current.lines.is_some();
            finding.later_bytes = self.files[later..].iter().map(|file| file.len).sum();
            return false;
        }
        let lines = if is_read { current.lines } else { None };
        finding.previous = Some(Fingerprint { lines, file: holder.id, modified: holder.modified, ..current });
        true
    }

    /// Chooses the first generation with rows after the file with the index `after` or, without one, above the floor.
    fn choose_next(
        &self,
        after: Option<usize>,
        holder: Option<&ListedFile>,
        finding: &mut Finding,
    ) -> io::Result<()> {
        for (index, &file) in self.files.iter().enumerate() {
            let is_ahead = after.map_or_else(|| !self.is_behind(index), |after| index > after);
            if !is_ahead || !self.is_generation(index, holder) || !self.contents.may_have_rows(file)? {
                continue;
            }
            // An earlier way of rotating may have left files whose names are in line and whose text is old.
            let is_leftover = !file.is_active
                && file.modified < self.cursor.lineage.began
                && after.is_some_and(|after| file.modified + 2 * SECOND < self.files[after].modified);
            if is_leftover {
                give_up(file, finding);
                continue;
            }
            finding.next = Some(file.clone());
            finding.later_bytes = self.files[index + 1..].iter().map(|file| file.len).sum();
            break;
        }
        if let Some(next) = finding.next.as_ref().or(self.contents.listing.active())
            && !self.follows_directly(after, next)
        {
            finding.losses.push(Loss::Gap { next: next.path.clone() });
        }
        Ok(())
    }

    /// Whether no generation can be missing between the file with the index `after`, if that is known, and `next`.
    fn follows_directly(&self, after: Option<usize>, next: &ListedFile) -> bool {
        let Cursor { lineage, watched, is_finished, .. } = self.cursor;
        if watched.is_some_and(|time| time.elapsed().is_ok_and(|age| age < WATCH_GAP)) {
            return true;
        }
        // A file that has been renamed may have been copied and truncated first. Such copies are deleted after the floor.
        let has_lost_floor = lineage.previous.is_some() && self.floor.is_none();
        let is_seen = |file: &&ListedFile| !file.is_active && lineage.successor == Some(file.id);
        let seen = if has_lost_floor { None } else { self.files.iter().position(is_seen) };
        if seen.is_some_and(|seen| self.files[seen].id == next.id) {
            return true;
        }
        let Some(after) = after.or(seen) else {
            // The active file stays the same file when it is truncated, so it proves nothing once there are signs
            // of a rotation: a new one, even without rows, or the deletion of the previous one.
            let is_new_rotation = |index: usize| {
                self.files[index].scheme().is_some_and(|scheme| !scheme.is_unlikely())
                    && !self.is_behind(index)
            };
            let was_missing = lineage.current.is_none() && lineage.successor.is_none();
            return (lineage.successor == Some(next.id) || was_missing)
                && (*is_finished || !has_lost_floor)
                && !(0..self.files.len()).any(is_new_rotation);
        };
        // Rotations are deleted oldest first, so only a hole in the counters shows a gap after one that is still there.
        let scheme = self.files[after].scheme();
        let Some(from) = self.files[after].counter() else { return true };
        let counters = |files: &[&ListedFile]| {
            Vec::from_iter(
                files.iter().filter(|file| file.scheme() == scheme).flat_map(|file| file.counter()),
            )
        };
        let to = match next.counter() {
            Some(to) if next.scheme() == scheme => to,
            _ if next.is_active && counters(&self.files[..after]).iter().all(|&older| older >= from) => 0,
            _ => return true,
        };
        let present = counters(&Vec::from_iter(self.contents.listing.rotations()));
        (from.min(to) + 1..from.max(to)).all(|counter| present.contains(&counter))
    }

    /// Whether the `current` generation may have been deleted, and its `holder` be a later one that begins alike.
    fn may_be_lookalike(&self, holder: usize, current: &Fingerprint) -> io::Result<bool> {
        if self.floor.is_some() || self.files[holder].id == current.file || self.cursor.is_finished {
            return Ok(false);
        }
        for (index, file) in self.files.iter().enumerate().skip(holder + 1) {
            if self.contents.may_have_rows(file)? {
                return Ok(self.likeness[index].is_none_or(Likeness::holds_text));
            }
        }
        Ok(self.cursor.lineage.previous.is_some_and(|previous| previous.opening == current.opening))
    }

    /// Reports the files with rows that are newer than the job, and lie between the floor and the current generation.
    fn report_passed_over(&self, holder: usize, finding: &mut Finding) -> io::Result<()> {
        for (index, &file) in self.files[..holder].iter().enumerate() {
            if !self.is_behind(index)
                && file.modified >= self.cursor.lineage.began
                && self.is_generation(index, Some(self.files[holder]))
                && self.contents.fingerprint(file)?.is_some()
            {
                give_up(file, finding);
            }
        }
        Ok(())
    }

    /// The current generation, if it is in a file with a name such as `a.csv.old`.
    fn find_stray(
        &self,
        current: &Fingerprint,
        finding: &mut Finding,
    ) -> io::Result<Option<(&'a ListedFile, Likeness)>> {
        let mut strays = Vec::from_iter(self.contents.listing.strays());
        strays.sort_by_key(|file| (file.id == current.file, file.len));
        for &stray in strays.iter().rev() {
            let like = self.contents.compare(stray, current)?;
            if !like.holds_text() {
                continue;
            }
            for &other in &strays {
                if other.modified >= stray.modified
                    && !self.is_skipped(other)
                    && self.contents.has_same_first_line(other, stray)?
                    && !self.contents.is_copy(other, stray, true)?
                {
                    give_up(other, finding);
                }
            }
            return Ok(Some((stray, like)));
        }
        Ok(None)
    }

    /// The index of the first rotation with rows above the floor, if it has only the start of the current generation.
    fn find_short_copy(&self) -> io::Result<Option<usize>> {
        for (index, file) in self.files.iter().enumerate() {
            if self.is_behind(index) || file.is_active {
                continue;
            }
            if self.likeness[index] == Some(Likeness::Shorter) {
                return Ok(Some(index));
            }
            if self.is_generation(index, None) && self.contents.may_have_rows(file)? {
                break;
            }
        }
        Ok(None)
    }
}

fn give_up(file: &ListedFile, finding: &mut Finding) {
    finding.losses.push(Loss::OutOfOrder { path: file.path.clone() });
    finding.skipped.push((file.id, file.len));
}
