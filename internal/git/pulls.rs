//! What a pull request needs from git: its commits, and which lines its diff shows.

use std::collections::HashMap;

use super::hunks::{Context, patch};
use super::objects::{Objects, unreadable};
use super::repo::Repo;
use crate::base::{CommitId, Location, Result};

/// A line that a diff shows, as it was before the change.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Before {
    pub old_path: String,
    /// `None` for a line that was added.
    pub old_line: Option<u32>,
}

impl Repo {
    /// Fetches `refspecs` with their whole history. If the user's own credentials do not do, `header` is
    /// sent to the remote, and to nobody else.
    pub fn fetch_refs(
        &self,
        remote: &str,
        refspecs: &[String],
        header: Option<&str>,
    ) -> Result<()> {
        let fetch = |git: super::Git| {
            let git = git.args([
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--recurse-submodules=no",
            ]);
            git.args(self.shallow.then_some("--unshallow"))
                .args(["--", remote])
                .args(refspecs)
                .run()
        };
        fetch(self.git()).or_else(|error| match header.zip(self.wiring.url(remote)) {
            Some((header, url)) => {
                let git = self.git().setting("http.followRedirects=false");
                fetch(git.hidden_setting(
                    &format!("http.{url}.extraHeader"),
                    "IMPLEMENT_HEADER",
                    header,
                ))
            }
            None => Err(error),
        })
    }

    /// The names of the remote's refs that match `pattern` and hold `commit`.
    pub fn remote_refs_at(
        &self,
        remote: &str,
        pattern: &str,
        commit: &CommitId,
    ) -> Result<Vec<String>> {
        let listing = self.git().args(["ls-remote", "--", remote, pattern]).text()?;
        let names = listing.lines().filter_map(|line| line.strip_prefix(commit.as_str()));
        Ok(names.map(|name| name.trim().to_owned()).collect())
    }
}

impl Objects {
    /// Those of `places` in `head` that the diff from `base` shows, as a forge draws it.
    pub fn on_the_diff(
        &self,
        base: &CommitId,
        head: &CommitId,
        places: &[&Location],
    ) -> Result<HashMap<Location, Before>> {
        let mut shown = HashMap::new();
        for delta in self.deltas(base, head)? {
            if !delta.new.exists() || places.iter().all(|it| it.file != delta.new.path) {
                continue;
            }
            let (old, new) = (self.bytes(&delta.old)?, self.bytes(&delta.new)?);
            let mut note = |_: git2::DiffDelta, _: Option<git2::DiffHunk>, line: git2::DiffLine| {
                if let ('+' | ' ', Some(number)) = (line.origin(), line.new_lineno()) {
                    let before =
                        Before { old_path: delta.old.path.clone(), old_line: line.old_lineno() };
                    shown.insert(Location { file: delta.new.path.clone(), line: number }, before);
                }
                true
            };
            patch(&old, &new, Context::Narrow as u32)?.print(&mut note).map_err(unreadable)?;
        }
        Ok(shown)
    }
}
