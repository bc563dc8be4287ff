//! The machine's own state, under `$XDG_STATE_HOME/abcd`. No repository can write here.

use std::env;
use std::path::{Path, PathBuf};

use super::files::{make_private, new_dir, write_atomic};
use crate::base::{Error, Result, RunId, Stage, text};

pub struct Home(PathBuf);

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(dir) = env::var_os("XDG_STATE_HOME").map(PathBuf::from)
            && dir.is_absolute()
        {
            return Ok(Self(dir.join("abcd")));
        }
        let Some(home) = env::home_dir() else {
            let hint = "set XDG_STATE_HOME or HOME";
            return Err(Error::refused(Stage::State, "there is no home directory", hint));
        };
        Ok(Self(home.join(".local/state/abcd")))
    }

    /// Comes before anything is written here.
    pub fn make_private(&self) -> Result<()> {
        make_private(&self.0)
    }

    /// The place for our checkout of a user's worktree.
    pub fn checkout(&self, worktree: &Path) -> PathBuf {
        let name = worktree.file_name().unwrap_or_default().to_string_lossy();
        // Agents' permission rules are globs and JSON, so the path gets no special characters.
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let key = text::digest(worktree.as_os_str().as_encoded_bytes());
        self.0.join("checkouts").join(format!("{name}-{}", &key[..12]))
    }

    /// The place for a checkout that one run has to itself.
    pub fn checkout_of_run(&self, run: &RunId) -> PathBuf {
        self.0.join("checkouts").join(run.as_str())
    }

    /// The home that [`Self::checkout`] gave `place` in.
    pub fn of_checkout(place: &Path) -> Self {
        Self(place.ancestors().nth(2).unwrap_or(place).to_owned())
    }

    /// The places of all our checkouts, of any repository.
    pub fn checkouts(&self) -> Vec<PathBuf> {
        let entries = self.0.join("checkouts").read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    }

    /// Whether `dir` is inside one of our checkouts.
    pub fn is_checkout(&self, dir: &Path) -> bool {
        self.0.join("checkouts").canonicalize().is_ok_and(|checkouts| dir.starts_with(checkouts))
    }

    /// A new directory for work that has to be moved out of a checkout. Nothing ever removes it.
    pub fn make_keep(&self, name: &str) -> Result<PathBuf> {
        new_dir(&self.0.join("kept").join(name))
    }

    /// A directory for one kind of state, such as `calibration`.
    pub fn dir(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Whether a person on this machine has agreed to run exactly these checks for this repository.
    pub fn trusts(&self, common_dir: &Path, checks: &[String]) -> bool {
        self.trust_file(common_dir, checks).exists()
    }

    pub fn trust(&self, common_dir: &Path, checks: &[String]) -> Result<()> {
        self.make_private()?;
        let note = format!("{}\n{}\n", common_dir.display(), checks.join("\n"));
        write_atomic(&self.trust_file(common_dir, checks), note)
    }

    fn trust_file(&self, common_dir: &Path, checks: &[String]) -> PathBuf {
        let key = serde_json::json!([common_dir.to_string_lossy(), checks]);
        self.0.join("trusted-checks").join(text::digest(key.to_string()))
    }
}
