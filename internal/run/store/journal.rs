//! A file of JSON lines to which entries are added.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Error, Result, Stage};

pub struct Journal {
    path: PathBuf,
    /// Kept open, so that entries still reach the file after its directory has been moved.
    file: OnceCell<File>,
}

impl Journal {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), file: OnceCell::new() }
    }

    /// Hands `visit` the entries, parsed as it asks for them. A line that a crash cut short is skipped.
    pub fn read<T: DeserializeOwned, R>(
        &self,
        visit: impl FnOnce(&mut dyn DoubleEndedIterator<Item = T>) -> R,
    ) -> Result<R> {
        let bytes = match fs::read(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes.map_err(|cause| Error::io(Stage::State, "read", &self.path, &cause))?,
        };
        let lines = bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        Ok(visit(&mut lines.filter_map(|line| serde_json::from_slice(line).ok())))
    }

    /// Its length in bytes, which shows whether it has grown.
    pub fn size(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// Adds an entry in one write. It survives the death of this process at once, and a loss of
    /// power after [`Self::sync`].
    pub fn append(&self, entry: &impl Serialize) -> Result<()> {
        self.write(|mut file| {
            // Starting with the line break keeps this entry apart from a torn one before it.
            file.write_all(&[b"\n", &serde_json::to_vec(entry)?[..]].concat())
        })
    }

    /// Replaces all its entries at once.
    pub fn rewrite(self, entries: &[impl Serialize]) -> Result<()> {
        let lines: serde_json::Result<Vec<_>> = entries.iter().map(serde_json::to_vec).collect();
        let lines =
            lines.map_err(|cause| Error::io(Stage::State, "write", &self.path, &cause.into()))?;
        super::files::write_atomic(&self.path, lines.join(&b'\n'))
    }

    pub fn sync(&self) -> Result<()> {
        self.write(File::sync_data)
    }

    fn write<T>(&self, write: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let written = match self.file.get() {
            Some(file) => write(file),
            None => (File::options().create(true).append(true).open(&self.path))
                .and_then(|file| write(self.file.get_or_init(|| file))),
        };
        written.map_err(|cause| Error::io(Stage::State, "write", &self.path, &cause))
    }
}
