//! A named pipe as an output.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Opening a named pipe waits for its reader. That is left to the first write, so that it shows as a stalled output.
pub(super) struct NamedPipe {
    path: PathBuf,
    file: Option<File>,
}

impl NamedPipe {
    /// The pipe at `path`, if there is one.
    pub(super) fn at(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        let is_pipe =
            path.metadata().is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_fifo(&it.file_type()));
        #[cfg(not(unix))]
        let is_pipe = false;
        is_pipe.then(|| Self { path: path.to_owned(), file: None })
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => File::options().write(true).open(&self.path)?,
        };
        Ok(self.file.insert(file))
    }
}

impl Write for NamedPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file()?.flush()
    }
}
