//! The ways in which lines of a followed file can be missed, as the user is told of them.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Loss {
    /// No file has the generation that was being read, of which so many `lines` were taken.
    Vanished { lines: Option<u64>, next: Option<PathBuf> },
    /// A copy seems to have been made before the last lines that were read had been written.
    ShortCopy { copy: PathBuf, lines: u64 },
    /// Whole generations may have been deleted before the `next` one.
    Gap { next: PathBuf },
    /// A rotation has grown since the job went on to a newer one.
    Grown { path: PathBuf, lines: u64 },
    /// A file has rows that were not read, and no certain place among the generations.
    OutOfOrder { path: PathBuf },
    /// A rotation cannot be read after so many `lines`.
    Unreadable { path: PathBuf, lines: u64, cause: String },
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vanished { lines, next } => {
                f.write_str("it has been truncated or replaced, and no copy is beside it; ")?;
                match lines {
                    Some(lines) => write!(f, "any lines that followed line {lines} are lost")?,
                    None => f.write_str("the lines that it had when the job began are lost")?,
                }
                match next {
                    Some(next) => write!(f, ", up to the first that {} has now", next.display()),
                    None => Ok(()),
                }
            }
            Self::ShortCopy { copy, lines } => write!(
                f,
                "{} has the same first row and fewer lines, so it is taken for a copy and is not read; \
                 any lines that followed line {lines} are lost, up to the file after that one",
                copy.display()
            ),
            Self::Gap { next } => write!(
                f,
                "rotations that the job has not seen may have been deleted or moved away; \
                 any lines in them, which came just before those now in {}, are lost",
                next.display()
            ),
            Self::Grown { path, lines } => write!(
                f,
                "{} has grown since the job went on to a newer file; its lines after line {lines} are lost to the job",
                path.display()
            ),
            Self::OutOfOrder { path } => write!(
                f,
                "{} has no certain place among the rotations, and is not read; its lines may be lost",
                path.display()
            ),
            Self::Unreadable { path, lines, cause } => write!(
                f,
                "{} cannot be read: {cause}; any lines that followed its line {lines} are lost",
                path.display()
            ),
        }
    }
}
