//! The files given with `--context`: a ticket or a specification that the change must meet.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::prompts::SourceFile;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, is_named_like_a_secret, secrets, text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContextFile {
    #[serde(rename = "path")]
    pub name: String,
    pub text: String,
    /// Where it can be read again: from the root of the worktree, if it is in there. `None` for a pipe.
    #[serde(default)]
    source: Option<PathBuf>,
}

impl ContextFile {
    pub fn from_text(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: secrets::mask(text), source: None }
    }

    /// Reads a file, or stdin for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_stdin = path.as_os_str() == "-";
        let text = if is_stdin {
            text::read_text(io::stdin(), SETTINGS_BYTES)
        } else {
            text::read_file(path, SETTINGS_BYTES)
        };
        let text = text.map_err(|cause| Error::io(Stage::Usage, "read", path, &cause))?;
        let text = text.trim().replace("\r\n", "\n");
        let problem = if text.is_empty() {
            "is empty"
        } else if text.contains('\0') {
            "is not text"
        } else if is_named_like_a_secret(&name) {
            "is named like a secret"
        } else {
            // JSON cannot hold a path that is not UTF-8.
            let real = path.canonicalize().ok();
            let source = real.filter(|real| !is_stdin && real.is_file() && real.to_str().is_some());
            return Ok(Self { source, ..Self::from_text(&name, &text) });
        };
        let hint = "give a text file that says what the change must do";
        Err(Error::refused(Stage::Usage, format!("--context {} {problem}", path.display()), hint))
    }

    /// The form in which a run keeps it, which still holds in another worktree or after a move.
    pub fn kept_under(mut self, root: &Path) -> Self {
        if let Some(inside) = self.source.as_ref().and_then(|source| source.strip_prefix(root).ok())
        {
            self.source = Some(inside.to_owned());
        }
        self
    }

    /// Reads the file afresh, and says whether that could be done. If not, the stored text stays.
    pub fn refresh(&mut self, root: &Path) -> bool {
        let Some(source) = &self.source else {
            return true;
        };
        let path = root.join(source);
        // A link in its place, which a commit may have put there, could lead to any file of the user's.
        if path.canonicalize().ok().as_ref() != Some(&path) || !path.is_file() {
            return false;
        }
        let Ok(fresh) = Self::read(&path) else {
            return false;
        };
        self.text = fresh.text;
        true
    }

    pub fn has_changed(&self, root: &Path) -> bool {
        let mut fresh = self.clone();
        fresh.refresh(root) && fresh.text != self.text
    }

    pub fn for_brief(&self) -> SourceFile {
        SourceFile { path: self.name.clone(), text: self.text.clone() }
    }
}
