//! An input by name, opened as a stream of UTF-8.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::frame::parquet_files;
use super::live::{Beginning, Inbox, LogLocation, check_url};
use super::parquet_text::ParquetText;
use super::unwrapping::as_lines;
use crate::console::Console;
use crate::remote::{Scheme, Url};

const PARQUET_MAGIC: &[u8] = b"PAR1";

#[derive(Clone, Debug)]
pub(crate) enum InputLocation {
    Stdin,
    File(PathBuf),
    /// A file that grows. It is read from its `beginning` until it has a position.
    Followed {
        path: PathBuf,
        beginning: Beginning,
    },
    /// A broker's topic.
    Url(Url),
    /// What is posted to the job.
    Inbox(Inbox),
    /// A write-ahead log of what was taken from inputs that cannot give it again.
    Log(Arc<dyn LogLocation>),
}

/// A source's bytes, decompressed and decoded.
pub(super) struct TextStream {
    pub(super) text: Box<dyn Read + Send>,
    /// Whether the text is a Parquet file's rows as CSV.
    pub(super) is_parquet: bool,
}

impl InputLocation {
    pub(crate) fn new(path: &Path) -> Self {
        match Url::of(path) {
            Some(url) => Self::Url(url),
            None if path == Path::new("-") => Self::Stdin,
            None => Self::File(path.to_owned()),
        }
    }

    /// The same location or, for a folder that holds Parquet files, each of those.
    pub(crate) fn expanded(self) -> Vec<Self> {
        let Self::File(path) = &self else { return vec![self] };
        match parquet_files(path) {
            Ok(files) if !files.is_empty() => files.into_iter().map(Self::File).collect(),
            _ => vec![self],
        }
    }

    /// The path of a regular file that starts as Parquet does.
    pub(super) fn parquet_path(&self) -> io::Result<Option<&Path>> {
        let (Self::File(path), Some(_)) = (self, self.len()) else { return Ok(None) };
        let mut magic = Vec::new();
        File::open(path)?.take(PARQUET_MAGIC.len() as u64).read_to_end(&mut magic)?;
        Ok((magic == PARQUET_MAGIC).then_some(path))
    }

    /// Makes a file one that is read as it grows, even if it is not there yet. Any other source stays as it is.
    pub(crate) fn followed(self) -> Self {
        match self {
            Self::File(path) if path.metadata().map_or(true, |metadata| metadata.is_file()) => {
                Self::Followed { path, beginning: Beginning::default() }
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

    /// Whether the source is a file or a pipe, which is read to its end before any live input is.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Stdin | Self::File(_))
    }

    /// Whether only a signal ends the source.
    pub(crate) fn is_live(&self) -> bool {
        !self.is_text() && !matches!(self, Self::Log(_))
    }

    /// Whether a job with a state folder must log the source's records before it acknowledges them.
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

    /// Opens a file or a pipe, whose first bytes show how it is packed.
    pub(super) fn open(
        &self,
        encoding: Option<&'static Encoding>,
        console: &Console,
    ) -> io::Result<TextStream> {
        let raw: Box<dyn Read + Send> = match self {
            Self::Stdin => Box::new(io::stdin()),
            Self::File(path) => Box::new(File::open(path)?),
            _ => unreachable!("live inputs go to the intake"),
        };
        Ok(match unpack(Box::new(console.count(raw)), encoding)? {
            Some(text) => TextStream { text, is_parquet: false },
            None => TextStream { text: Box::new(self.open_parquet(console)?), is_parquet: true },
        })
    }

    fn open_parquet(&self, console: &Console) -> io::Result<ParquetText> {
        match (self, self.len()) {
            (Self::File(path), Some(len)) => ParquetText::open(path, len, console.clone()),
            _ => Err(io::Error::other("Parquet cannot be read from a pipe; name the file")),
        }
    }
}

/// Decompresses and decodes `raw` bytes, as their first few show. The result is `None` for Parquet, which is no stream.
pub(super) fn unpack(
    mut raw: Box<dyn Read + Send>,
    encoding: Option<&'static Encoding>,
) -> io::Result<Option<Box<dyn Read + Send>>> {
    let mut magic = Vec::new();
    raw.by_ref().take(4).read_to_end(&mut magic)?;
    let raw = io::Cursor::new(magic.clone()).chain(raw);
    let bytes: Box<dyn Read + Send> = match &magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::new(raw))),
        // A zstd frame, or the skippable one that parallel compressors put first.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(raw)?),
        PARQUET_MAGIC => return Ok(None),
        b"PK\x03\x04" => {
            return Err(io::Error::other("it is a zip archive or a workbook; unpack it, or save it as CSV"));
        }
        _ => Box::new(raw),
    };
    // UTF-8 passes through unchanged, so that a bad byte rejects its line instead of hiding in it.
    let text = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    as_lines(text).map(Some)
}

impl fmt::Display for InputLocation {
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
