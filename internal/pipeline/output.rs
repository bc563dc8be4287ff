//! `--output`: writing a run's text to the user's file, without losing what is in it.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Result, Stage};
use crate::run::store;
use crate::run::{LockedRun, PipelineRun, Reporter};

/// Where a run's text goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum OutputTarget {
    /// To whoever asked, in the record.
    Caller,
    File(PathBuf),
}

impl OutputTarget {
    /// The file's absolute path, which means the same to a later command.
    pub(super) fn file(&self) -> Option<PathBuf> {
        match self {
            Self::Caller => None,
            Self::File(path) => Some(std::path::absolute(path).unwrap_or(path.clone())),
        }
    }

    /// Refuses a path that cannot take the text, before any call is paid for.
    pub(super) fn check(&self) -> Result<()> {
        let Self::File(path) = self else {
            return Ok(());
        };
        let existing_ancestor = path.ancestors().skip(1).find(|dir| dir.exists());
        if path.is_dir() || existing_ancestor.is_some_and(|dir| !dir.is_dir()) {
            let message = format!("--output {} cannot be a file", path.display());
            return Err(Error::refused(Stage::Usage, message, "name a file in a directory"));
        }
        Ok(())
    }
}

/// Writes the run's text, if it has one to hand over and a file to put it in.
pub fn deliver(held: &LockedRun<PipelineRun>, reporter: &Reporter) -> Result<()> {
    let Some(path) = &held.run.output else {
        return Ok(());
    };
    let Some(text) = held.run.deliverable() else {
        return Ok(());
    };
    let text = format!("{}\n", text.trim_end());
    match path.metadata() {
        // Such as /dev/stdout, which cannot be replaced.
        Ok(metadata) if !metadata.is_file() => store::write(path, text)?,
        Ok(metadata) => {
            protect_old_content(held, path, &metadata, &text, reporter)?;
            let real = path.canonicalize().map_err(|cause| unreadable(path, &cause))?;
            store::write_atomic(&real, text)?;
        }
        Err(_) => store::write_atomic(path, text)?,
    }
    reporter.note(format!("wrote {}", path.display()));
    Ok(())
}

/// Refuses to replace a file that was edited after the run began. Of an older one, a copy is kept
/// with the run.
fn protect_old_content(
    held: &LockedRun<PipelineRun>,
    path: &Path,
    metadata: &Metadata,
    new_text: &str,
    reporter: &Reporter,
) -> Result<()> {
    let old = fs::read(path).map_err(|cause| unreadable(path, &cause))?;
    if old.is_empty() || old == new_text.as_bytes() {
        return Ok(());
    }
    let shown = path.display();
    let modified = metadata.modified().map_err(|cause| unreadable(path, &cause))?;
    if Timestamp::try_from(modified).is_ok_and(|modified| modified > held.run.started) {
        let id = &held.dir.id;
        let message =
            format!("{shown} has been edited since run {id} began, so it is left as it is");
        let hint = format!(
            "get the run's text with `implement pipeline resume --run {id} --output FILE`, or \
             `--output -` to print it"
        );
        return Err(Error::refused(Stage::Usage, message, hint));
    }
    let name = Path::new("replaced").join(path.file_name().unwrap_or_default());
    let copy = store::keep(&held.dir.place(name)?, &old)?;
    reporter.warn(format!("what {shown} held before is kept in {}", copy.display()));
    Ok(())
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::io(Stage::State, "read", path, cause)
}
