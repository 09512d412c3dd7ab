//! An input by name, opened as a stream of UTF-8.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::json_array::{ArrayLines, starts_array};
use super::live::{Inbox, LogLocation, check_url};
use super::parquet::ParquetText;
use super::tail::Tail;
use crate::console::Console;
use crate::remote::{Scheme, Url};

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Stdin,
    File(PathBuf),
    /// A file that grows. After a rotation, the part at `path` no longer has the file's `name`.
    Followed {
        path: PathBuf,
        name: PathBuf,
    },
    /// A broker's topic.
    Url(Url),
    /// What is posted to the job.
    Inbox(Inbox),
    /// What was taken from inputs that cannot give it again.
    Log(Arc<dyn LogLocation>),
}

impl Source {
    pub(crate) fn new(path: &Path) -> Self {
        match Url::of(path) {
            Some(url) => Self::Url(url),
            None if path == Path::new("-") => Self::Stdin,
            None => Self::File(path.to_owned()),
        }
    }

    /// A file is to be read as it grows, even if it is not there yet. Anything else stays as it is.
    pub(crate) fn followed(self) -> Self {
        match self {
            Self::File(path) if path.is_file() || !path.exists() => {
                Self::Followed { name: path.clone(), path }
            }
            other => other,
        }
    }

    /// The size of a regular file. Anything else can be read once, and may pause.
    pub(crate) fn len(&self) -> Option<u64> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.is_text() && self.len().is_none() && self.check().is_ok()
    }

    /// Whether it is a file or a pipe, which is read to its end before any live input is.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Stdin | Self::File(_))
    }

    /// Whether only a signal ends it.
    pub(crate) fn is_live(&self) -> bool {
        !self.is_text() && !matches!(self, Self::Log(_))
    }

    /// Whether a job with a state folder must keep its records before it acknowledges them.
    pub(crate) fn is_logged(&self) -> bool {
        match self {
            Self::Url(url) => url.scheme() == Ok(Scheme::Mqtt),
            _ => matches!(self, Self::Inbox(_)),
        }
    }

    /// Fails for a name that cannot be read, before any result has been written.
    pub(crate) fn check(&self) -> io::Result<()> {
        match self {
            Self::File(path) if path.metadata()?.is_dir() => {
                Err(io::Error::other("it is a folder; name the files in it"))
            }
            Self::Url(url) => check_url(url).map_err(io::Error::other),
            _ => Ok(()),
        }
    }

    /// Decompresses and decodes. Also tells whether the text is a Parquet file's rows as CSV.
    pub(super) fn open(
        &self,
        encoding: Option<&'static Encoding>,
        console: &Console,
    ) -> io::Result<(Box<dyn Read + Send>, bool)> {
        let raw: Box<dyn Read + Send> = match self {
            Self::Stdin => Box::new(io::stdin()),
            Self::File(path) => Box::new(File::open(path)?),
            Self::Followed { path, name } => Box::new(Tail::open(path, name)?),
            _ => unreachable!("live inputs go to the intake"),
        };
        let (mut raw, mut magic) = (console.count(raw), Vec::new());
        raw.by_ref().take(4).read_to_end(&mut magic)?;
        let raw = io::Cursor::new(magic.clone()).chain(raw);
        let bytes: Box<dyn Read + Send> = match (&magic[..], self, self.len()) {
            ([0x1f, 0x8b, ..], ..) => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::new(raw))),
            // A frame, or the skippable one that parallel compressors put first.
            ([0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18], ..) => {
                Box::new(zstd::Decoder::new(raw)?)
            }
            (b"PAR1", Self::File(path), Some(len)) => {
                return Ok((Box::new(ParquetText::open(path, len, console.clone())?), true));
            }
            (b"PAR1", Self::Followed { .. }, _) => {
                return Err(io::Error::other("Parquet cannot be followed"));
            }
            (b"PAR1", ..) => {
                return Err(io::Error::other("Parquet cannot be read from a pipe; name the file"));
            }
            (b"PK\x03\x04", ..) => {
                return Err(io::Error::other(
                    "it is a zip archive or a workbook; unpack it, or save it as CSV",
                ));
            }
            _ => Box::new(raw),
        };
        // UTF-8 passes through unchanged, so that a bad byte rejects its line instead of hiding in it.
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        let mut text = BufReader::new(text);
        let mut start = Vec::new();
        while start.len() < 1024 && matches!(start.trim_ascii(), b"" | b"[") {
            if text.by_ref().take(1).read_to_end(&mut start)? == 0 {
                break;
            }
        }
        let (is_array, text) = (starts_array(&start), io::Cursor::new(start).chain(text));
        Ok((if is_array { Box::new(ArrayLines::new(text)) } else { Box::new(text) }, false))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("standard input"),
            Self::File(path) | Self::Followed { path, .. } => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Inbox(inbox) => inbox.fmt(f),
            Self::Log(log) => log.fmt(f),
        }
    }
}
