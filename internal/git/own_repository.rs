//! The repository that agents and checks find in our checkout.
//!
//! It borrows the user's objects and reads their settings, and starts with a copy of their branches
//! and tags. Whatever is then done to its refs, stash or settings stays in it. It is a few small
//! files, so it is written afresh for each piece of work, which is faster than `git init`.

use std::collections::HashSet;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use super::checkout::{Checkout, PLAIN, make_dirs, remove, unwritable, write};
use super::program::{Git, fields, named_hooks, os_string};
use super::snapshot::copy_with_time;
use crate::shared::{CommitId, Result};

/// Hooks are repository code, which we never run. The reflog shows us what an agent has committed.
const SETTINGS: [&str; 6] = [
    "core.bare=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.logAllRefUpdates=true",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// An address that cannot exist, so that a push to it fails.
const NO_PUSH: &str = "/dev/null/no-push-from-this-checkout/";

/// Lines of a git settings file that set `section.key` to `value`.
fn setting(name: &str, value: impl AsRef<Path>) -> Vec<u8> {
    let (section, key) = name.rsplit_once('.').unwrap_or_default();
    let section = section
        .split_once('.')
        .map_or(section.to_owned(), |(section, inner)| {
            format!(
                "{section} \"{}\"",
                inner.replace('\\', "\\\\").replace('"', "\\\"")
            )
        });
    let mut lines = format!("[{section}]\n{key} = \"").into_bytes();
    for byte in value.as_ref().as_os_str().as_encoded_bytes() {
        lines.extend(b"\"\\".contains(byte).then_some(b'\\'));
        lines.push(*byte);
    }
    [&lines, &b"\"\n"[..]].concat()
}

/// The user's global settings files. `~` is left for git to expand.
fn global_settings() -> Vec<PathBuf> {
    let xdg = env::var_os("XDG_CONFIG_HOME").map_or("~/.config".into(), PathBuf::from);
    env::var_os("GIT_CONFIG_GLOBAL").map_or_else(
        || vec![xdg.join("git/config"), "~/.gitconfig".into()],
        |file| vec![file.into()],
    )
}

impl Checkout {
    pub(super) fn own_git_dir(&self) -> PathBuf {
        self.path().join(".git")
    }

    /// For asking what an agent has done with git.
    pub(super) fn own_git(&self) -> Git {
        Git::at(self.path()).env("GIT_DIR", self.own_git_dir())
    }

    /// Replaces the repository with a new one whose HEAD is detached at `commit`.
    pub(super) fn make_own_repository(&self, commit: &CommitId) -> Result<()> {
        let (ours, theirs) = (self.own_git_dir(), &self.repo.common_dir);
        remove(&ours)?;
        for dir in ["objects/info", "refs", "info"] {
            make_dirs(&ours.join(dir))?;
        }
        let objects = theirs.join("objects").into_os_string();
        write(
            &ours.join("objects/info/alternates"),
            objects.as_encoded_bytes(),
        )?;
        for name in ["shallow", "info/exclude", "info/attributes"] {
            if let Ok(bytes) = fs::read(theirs.join(name)) {
                write(&ours.join(name), bytes)?;
            }
        }
        write(&ours.join("config"), self.own_settings()?)?;
        self.copy_refs()?;
        write(&ours.join("HEAD"), format!("{commit}\n"))
    }

    fn own_settings(&self) -> Result<Vec<u8>> {
        let format: &[&str] = if self.repo.sha256 {
            &[
                "core.repositoryFormatVersion=1",
                "extensions.objectFormat=sha256",
            ]
        } else {
            &["core.repositoryFormatVersion=0"]
        };
        let theirs = self
            .conditional_settings()?
            .into_iter()
            .chain([self.repo.common_dir.join("config")]);
        let mut file = self.no_pushing();
        file.extend(theirs.flat_map(|file| setting("include.path", file)));
        file.extend(setting("core.worktree", self.path()));
        for line in format
            .iter()
            .chain(&PLAIN)
            .chain(&SETTINGS)
            .chain([&self.case_setting()])
        {
            let (name, value) = line.split_once('=').unwrap_or_default();
            file.extend(setting(name, value));
        }
        for hook in named_hooks([]) {
            file.extend(setting(&format!("{hook}.enabled"), "false"));
        }
        Ok(file)
    }

    /// Settings under which a push fails. They must come before the user's: git tries a remote's
    /// addresses for pushing in order, and gives up at the first that it cannot reach.
    fn no_pushing(&self) -> Vec<u8> {
        let remotes = self.repo.wiring.remotes().into_iter();
        remotes
            .flat_map(|remote| setting(&format!("remote.{remote}.pushurl"), NO_PUSH))
            .chain(setting(&format!("url.{NO_PUSH}.pushInsteadOf"), ""))
            .collect()
    }

    /// Reviewers compare with `main`, and builds take their version from a tag.
    fn copy_refs(&self) -> Result<()> {
        let format = "--format=%(objectname) %(refname) %(symref)";
        let git = self.repo.git().args(["for-each-ref", format]);
        let listing = git
            .args(["refs/heads/", "refs/remotes/", "refs/tags/"])
            .text()?;
        let mut packed = String::new();
        for line in listing.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                [id, name] | [id, name, ""] => packed.extend([id, " ", name, "\n"]),
                [_, name, target] => {
                    let link = self.own_git_dir().join(name);
                    make_dirs(link.parent().unwrap_or(&link))?;
                    write(&link, format!("ref: {target}\n"))?;
                }
                _ => {}
            }
        }
        write(&self.own_git_dir().join("packed-refs"), packed)
    }

    /// Gives the repository a copy of our index, so that `git status` there reads no file.
    pub(super) fn lend_index(&self) -> Result<()> {
        let copy = self.own_git_dir().join("index");
        copy_with_time(&self.index(), &copy).map_err(|cause| unwritable(&copy, &cause))
    }

    /// Where the repository's HEAD is, if that can be told.
    pub(super) fn own_head(&self) -> Result<Option<CommitId>> {
        let detached = fs::read_to_string(self.own_git_dir().join("HEAD")).unwrap_or_default();
        if let Ok(commit) = detached.parse() {
            return Ok(Some(commit));
        }
        let git = self.own_git().args(["rev-parse", "--verify", "-q", "HEAD"]);
        Ok(git.answer()?.and_then(|head| head.parse().ok()))
    }

    /// The files that are missing only because an agent has made its checkout sparse.
    pub(super) fn hidden_by_sparse_checkout(&self) -> Result<HashSet<PathBuf>> {
        if !self.own_git_dir().join("info/sparse-checkout").exists() {
            return Ok(HashSet::new());
        }
        let listing = self.own_git().args(["ls-files", "-t", "-z"]).bytes()?;
        let hidden = fields(&listing).filter_map(|entry| entry.strip_prefix(b"S "));
        Ok(hidden.map(|path| os_string(path).into()).collect())
    }

    /// The files that the user's global settings include for their repository. Conditions on its
    /// place or its branch would not hold for ours.
    fn conditional_settings(&self) -> Result<Vec<PathBuf>> {
        let home = env::home_dir().unwrap_or_default();
        let whole = |file: PathBuf| {
            file.strip_prefix("~")
                .map_or(file.clone(), |rest| home.join(rest))
        };
        let global: Vec<PathBuf> = global_settings().into_iter().map(whole).collect();
        let mut texts = global.iter().flat_map(fs::read_to_string);
        if !texts.any(|text| text.to_lowercase().contains("[includeif")) {
            return Ok(Vec::new());
        }
        let git = self
            .repo
            .git()
            .args(["config", "--global", "--includes", "--list", "-z"]);
        let listing = git.args(["--show-origin", "--name-only"]).bytes()?;
        let origins = fields(&listing).filter_map(|field| field.strip_prefix(b"file:"));
        let mut files: Vec<PathBuf> = origins.map(|file| os_string(file).into()).collect();
        files.retain(|file| !global.contains(file));
        files.dedup();
        Ok(files)
    }

    /// Variables for an agent, under which `git config --global` writes to a file of ours that
    /// includes the user's.
    pub fn agent_env(&self) -> Result<Vec<(String, String)>> {
        let theirs = global_settings();
        let includes = theirs.iter().flat_map(|file| setting("include.path", file));
        let ours = self.home.join("global-config");
        write(&ours, includes.collect::<Vec<u8>>())?;
        let ours = ours.to_string_lossy().into_owned();
        Ok(vec![("GIT_CONFIG_GLOBAL".into(), ours)])
    }
}
