//! An output that only grows, so that a checkpoint needs no more of it than its length.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use same_file::Handle;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::named_pipe::NamedPipe;
use super::parquet::whole_footer;
use crate::console::Console;
use crate::durable::{open_locked, sync_parent};
use crate::error::Error;
use crate::place::Place;

/// The bytes at the end of a marked length by which a file is known again.
pub(super) const TAIL_BYTES: u64 = 4096;
const BUFFER_BYTES: usize = 1 << 16;

/// How far an output had been written at a checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutputMark {
    pub(crate) place: Place,
    /// What the file holds, such as `csv` or `rejects`.
    pub(super) contents: String,
    pub(crate) length: u64,
    /// The checksum of the last bytes before that length.
    pub(super) tail_xxh3: u64,
    /// For Parquet, where the chain of the file's row groups ends, or 0 if there is none.
    #[serde(default)]
    pub(super) chain_end: u64,
    /// For Parquet, a footer with the file's columns and any row groups that are not in the chain. Only earlier
    /// versions left such groups.
    #[serde(with = "hex")]
    pub(super) trailer: Vec<u8>,
    /// Whether the run that took the checkpoint was writing to the file.
    pub(crate) open: bool,
}

impl OutputMark {
    /// What must follow the marked length to make the `file` whole. This moves the file's position.
    pub(super) fn ending(&self, file: &File) -> io::Result<Vec<u8>> {
        ending(file, self.chain_end, &self.trailer)
    }
}

fn ending(file: &File, chain_end: u64, trailer: &[u8]) -> io::Result<Vec<u8>> {
    if chain_end == 0 { Ok(trailer.to_vec()) } else { whole_footer(file, chain_end, trailer) }
}

pub(crate) struct OutputFile {
    pub(super) name: String,
    writer: BufWriter<Box<dyn Write + Send>>,
    pub(super) length: u64,
    /// As in [`OutputMark`].
    pub(super) chain_end: u64,
    /// The trailer that an earlier run left.
    pub(super) trailer: Vec<u8>,
    /// What the file begins with again if it is rotated. Without this it cannot be.
    header: Option<Vec<u8>>,
    followed: Option<Followed>,
}

/// What is kept of a file that checkpoints follow.
struct Followed {
    /// A second handle, which shares its position with the first.
    handle: Handle,
    last_mark: OutputMark,
    console: Console,
    /// Whether the file has been rotated, and could not begin again.
    is_astray: bool,
}

impl OutputFile {
    /// A new file or, without a path, standard output. Checkpoints do not follow it.
    pub(crate) fn create(path: Option<&Path>) -> Result<Self, Error> {
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let file: Box<dyn Write + Send> = match path {
            Some(path) => match NamedPipe::at(path) {
                Some(pipe) => Box::new(pipe),
                None => Box::new(File::create(path).map_err(Error::io(&name))?),
            },
            None => Box::new(io::stdout()),
        };
        Ok(Self::new(name, file))
    }

    fn new(name: String, file: Box<dyn Write + Send>) -> Self {
        Self {
            name,
            writer: BufWriter::with_capacity(BUFFER_BYTES, file),
            length: 0,
            chain_end: 0,
            trailer: Vec::new(),
            header: None,
            followed: None,
        }
    }

    /// Cuts `file` back to `mark`, and writes on from there.
    pub(super) fn resume(mut file: File, mark: OutputMark, console: Console) -> io::Result<Self> {
        file.set_len(mark.length)?;
        file.seek(SeekFrom::End(0))?;
        let output = Self::new(mark.place.name.clone(), Box::new(file.try_clone()?));
        Ok(Self {
            length: mark.length,
            chain_end: mark.chain_end,
            trailer: mark.trailer.clone(),
            followed: Some(Followed {
                handle: Handle::from_file(file)?,
                last_mark: mark,
                console,
                is_astray: false,
            }),
            ..output
        })
    }

    /// Begins a file of text with its `header`, unless it has rows already.
    pub(super) fn begin_text(&mut self, header: &[u8]) -> Result<(), Error> {
        if self.length == 0 {
            self.append(header)?;
        }
        self.header = Some(header.to_vec());
        Ok(())
    }

    /// Goes on under the file's own name, if another program has moved, deleted or truncated it. Nothing may be
    /// in the buffer.
    fn follow_rotation(&mut self) -> io::Result<()> {
        let Some(followed) = self.followed.as_mut().filter(|followed| !followed.is_astray) else {
            return Ok(());
        };
        let path = Path::new(&followed.last_mark.place.path);
        let is_in_place = match Handle::from_path(path) {
            Ok(named) => named == followed.handle,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        if is_in_place && followed.handle.as_file().metadata()?.len() >= self.length {
            return Ok(());
        }
        let event = format!("{} has been moved, deleted or truncated under the job", self.name);
        if self.header.is_none() && self.length > 0 {
            followed.is_astray = true;
            followed.console.warn(format_args!("{event}, and cannot begin again; its results may be lost"));
            return Ok(());
        }
        followed
            .console
            .warn(format_args!("{event}; the results so far are lost to it, and it begins again"));
        if !is_in_place {
            followed.handle = Handle::from_file(open_locked(path, true)?)?;
            sync_parent(path)?;
        }
        let mut file = followed.handle.as_file().try_clone()?;
        if file.seek(SeekFrom::End(0))? == 0 {
            file.write_all(self.header.as_deref().unwrap_or_default())?;
        }
        self.length = file.stream_position()?;
        self.writer = BufWriter::with_capacity(BUFFER_BYTES, Box::new(file));
        Ok(())
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.writer.buffer().is_empty() {
            self.follow_rotation().map_err(Error::io(&self.name))?;
        }
        self.length += bytes.len() as u64;
        self.writer.write_all(bytes).map_err(Error::io(&self.name))
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.writer.flush().map_err(Error::io(&self.name))
    }

    /// Whether checkpoints follow the file.
    pub(super) fn is_followed(&self) -> bool {
        self.followed.is_some()
    }

    /// Makes the file whole, with a `trailer` such as a mark has.
    pub(super) fn finish(mut self, mut trailer: Vec<u8>) -> Result<(), Error> {
        self.flush()?;
        if let Some(followed) = &self.followed {
            let mut file = followed.handle.as_file();
            trailer = ending(file, self.chain_end, &trailer).map_err(Error::io(&self.name))?;
            file.seek(SeekFrom::End(0)).map_err(Error::io(&self.name))?;
        }
        self.append(&trailer)?;
        self.flush()
    }

    /// The mark as of now, and a handle through which to sync the file.
    pub(super) fn mark(&mut self, trailer: Vec<u8>) -> Result<Option<(OutputMark, File)>, Error> {
        self.flush()?;
        self.follow_rotation().map_err(Error::io(&self.name))?;
        let mark = |Followed { handle, last_mark, .. }: &Followed| {
            let file = handle.as_file();
            // Reading the tail leaves the position at the end again.
            let tail_xxh3 = tail_checksum(file, self.length)?;
            let mark = OutputMark {
                length: self.length,
                tail_xxh3,
                chain_end: self.chain_end,
                trailer,
                ..last_mark.clone()
            };
            Ok((mark, file.try_clone()?))
        };
        self.followed.as_ref().map(mark).transpose().map_err(Error::io(&self.name))
    }
}

/// The checksum of the last bytes before `length`.
pub(super) fn tail_checksum(mut file: &File, length: u64) -> io::Result<u64> {
    let mut bytes = vec![0; length.min(TAIL_BYTES) as usize];
    file.seek(SeekFrom::Start(length - bytes.len() as u64))?;
    file.read_exact(&mut bytes).map(|()| xxh3_64(&bytes))
}
