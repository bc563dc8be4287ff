//! `--output`: writing a run's text to the user's file, without losing what is in it.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::LockedRun;
use crate::base::{Error, Result, Stage};
use crate::run::Reporter;
use crate::run::store;

/// Where a run's text goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Output {
    /// To whoever asked, in the record.
    Caller,
    File(PathBuf),
}

impl Output {
    /// The file's whole path, which means the same to a later command.
    pub(super) fn file(&self) -> Option<PathBuf> {
        match self {
            Self::Caller => None,
            Self::File(path) => Some(std::path::absolute(path).unwrap_or(path.clone())),
        }
    }

    /// A place that cannot take the text is better found before the calls are paid for.
    pub(super) fn check(&self) -> Result<()> {
        let Self::File(path) = self else {
            return Ok(());
        };
        let nearest = path.ancestors().skip(1).find(|dir| dir.exists());
        if path.is_dir() || nearest.is_some_and(|dir| !dir.is_dir()) {
            let message = format!("--output {} cannot be a file", path.display());
            return Err(Error::refused(Stage::Usage, message, "name a file in a directory"));
        }
        Ok(())
    }
}

/// Writes the run's text, if it has one to hand over. A file that was edited after the run began is
/// left alone. An older one is replaced, and a copy of it is kept with the run.
pub fn deliver(held: &LockedRun, reporter: &Reporter) -> Result<()> {
    let Some((path, text)) = held.run.output.as_deref().zip(held.run.deliverable()) else {
        return Ok(());
    };
    let (text, shown) = (format!("{}\n", text.trim_end()), path.display());
    let failed = |cause| Error::io(Stage::State, "read", path, &cause);
    match path.metadata() {
        // Such as /dev/stdout.
        Ok(found) if !found.is_file() => store::write(path, text)?,
        Ok(found) => {
            let old = fs::read(path).map_err(failed)?;
            if !old.is_empty() && old != text.as_bytes() {
                if Timestamp::try_from(found.modified().map_err(failed)?)
                    .is_ok_and(|at| at > held.run.started)
                {
                    return Err(edited_since(held, path));
                }
                let name = Path::new("replaced").join(path.file_name().unwrap_or_default());
                let copy = store::keep(&held.dir.place(name)?, &old)?;
                reporter.warn(format!("what {shown} held before is kept in {}", copy.display()));
            }
            store::write_atomic(&path.canonicalize().map_err(failed)?, text)?;
        }
        Err(_) => store::write_atomic(path, text)?,
    }
    reporter.note(format!("wrote {shown}"));
    Ok(())
}

fn edited_since(held: &LockedRun, path: &Path) -> Error {
    let id = &held.dir.id;
    let message =
        format!("{} has been edited since run {id} began, so it is left as it is", path.display());
    let hint = format!(
        "get the run's text with `implement pipeline resume --run {id} --output FILE`, or `--output -` to print it"
    );
    Error::refused(Stage::Usage, message, hint)
}
