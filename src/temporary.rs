//! Temporary files, which have no name of their own for an error to give.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

/// A file whose errors name its folder.
pub struct TemporaryFile(pub File);

impl TemporaryFile {
    pub fn new() -> io::Result<Self> {
        naming_folder(tempfile::tempfile()).map(Self)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a temporary file in {folder} (TMPDIR): {0}", folder = std::env::temp_dir().display())]
pub struct Error(io::Error);

pub fn naming_folder<T>(result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| io::Error::new(error.kind(), Error(error)))
}

impl Read for TemporaryFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        naming_folder(self.0.read(out))
    }
}

impl Write for TemporaryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        naming_folder(self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        naming_folder(self.0.flush())
    }
}

impl Seek for TemporaryFile {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        naming_folder(self.0.seek(position))
    }
}
