//! The repository that agents and checks find in our checkout.
//!
//! It borrows the user's objects and reads their settings, and starts with a copy of their branches
//! and tags. Whatever is then done to its refs, stash or settings stays in it. It is a few small
//! files, so for each piece of work we put them right ourselves, which is faster than `git init`.

use std::env;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::changes::bytes;
use super::checkout::sparse::Skipped;
use super::checkout::{Checkout, PLAIN, make_dirs, remove, unwritable, write};
use super::program::{Git, fields, named_hooks, os_string};
use super::refs::{Ref, Wanted};
use super::snapshot::copy_with_time;
use crate::base::{CommitId, Result};

/// Hooks are repository code, which we never run. The reflog shows us what an agent has committed.
const SETTINGS: [&str; 6] = [
    "core.bare=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.logAllRefUpdates=true",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// Under these, the repository leaves out what our checkout does. The patterns name single files, so they
/// are no cone. The last keeps a file marked as left out until git itself has checked it out.
const SPARSE: [&str; 3] = [
    "core.sparseCheckout=true",
    "core.sparseCheckoutCone=false",
    "sparse.expectFilesOutsideOfPatterns=true",
];

/// Settings under which every push fails. Only `git push` reads this key, and it gives up at a value
/// that it does not know, before it looks at any remote, flag or later setting. It prints the value.
fn no_pushing() -> Vec<u8> {
    let why = "nothing may be pushed from this checkout; your edits are committed for you";
    setting("push.recurseSubmodules", why)
}

/// The directories that the repository has even when they are empty.
const DIRECTORIES: [&str; 3] = ["objects/info", "refs", "info"];

/// A file's path in the repository, and its bytes.
type File = (PathBuf, Vec<u8>);

/// Whether its owner may read it, write it and, if it is a directory, enter it.
fn is_usable(found: &fs::Metadata) -> bool {
    let needed = if found.is_dir() { 0o700 } else { 0o600 };
    found.mode() & needed == needed
}

/// Leaves at `name` in `root` only what a new repository of `files` would have. No link is followed.
fn remove_all_but(root: &Path, name: &Path, files: &[File]) -> Result<()> {
    let path = PathBuf::from_iter(root.iter().chain(name));
    let is_above = |dir: &&str| Path::new(dir).starts_with(name);
    let is_same = |found: &fs::Metadata, (wanted, bytes): &File| {
        wanted == name
            && found.nlink() == 1
            && found.len() == bytes.len() as u64
            && fs::read(&path).is_ok_and(|it| it == *bytes)
    };
    match path.symlink_metadata() {
        Ok(found) if !is_usable(&found) => remove(&path),
        Ok(found) if found.is_file() && files.iter().any(|it| is_same(&found, it)) => Ok(()),
        Ok(found) if found.is_dir() && DIRECTORIES.iter().any(is_above) => {
            let entries = path.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
            let entries = entries.map_err(|cause| unwritable(&path, &cause))?;
            (entries.iter())
                .try_for_each(|it| remove_all_but(root, &name.join(it.file_name()), files))
        }
        _ => remove(&path),
    }
}

/// Lines of a git settings file that set `section.key` to `value`.
pub(super) fn setting(name: &str, value: impl AsRef<Path>) -> Vec<u8> {
    let (section, key) = name.rsplit_once('.').unwrap_or_default();
    let section = section.split_once('.').map_or(section.to_owned(), |(section, inner)| {
        format!("{section} \"{}\"", inner.replace('\\', "\\\\").replace('"', "\\\""))
    });
    let mut lines = format!("[{section}]\n{key} = \"").into_bytes();
    for byte in value.as_ref().as_os_str().as_encoded_bytes() {
        match byte {
            b'\n' => lines.extend(b"\\n"),
            b'"' | b'\\' => lines.extend([b'\\', *byte]),
            _ => lines.push(*byte),
        }
    }
    [&lines, &b"\"\n"[..]].concat()
}

/// A pattern that matches `path`. A byte that could mean anything else is left to a wildcard.
fn literal_glob(path: &Path) -> String {
    let spell = |byte: &u8| match byte {
        b'*' | b'[' | b'\\' => '?',
        b' '..=b'~' => char::from(*byte),
        _ => '?',
    };
    bytes(path).iter().map(spell).collect()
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

    /// Makes the repository as good as new, with its HEAD detached at `commit`.
    pub(super) fn make_own_repository(&self, commit: &CommitId) -> Result<()> {
        let theirs = &self.repo.common_dir;
        let objects = theirs.join("objects").into_os_string().into_encoded_bytes();
        let mut files = self.copied_refs()?;
        files.push(("objects/info/alternates".into(), objects));
        for name in ["shallow", "info/exclude", "info/attributes"] {
            files.extend(fs::read(theirs.join(name)).map(|bytes| (name.into(), bytes)));
        }
        if let Ok(patterns) = fs::read(self.sparse_note()) {
            files.push(("info/sparse-checkout".into(), patterns));
        }
        files.push(("config".into(), self.own_settings()?));
        files.push(("HEAD".into(), format!("{commit}\n").into()));
        let ours = self.own_git_dir();
        remove_all_but(&ours, Path::new(""), &files)?;
        DIRECTORIES.iter().try_for_each(|dir| make_dirs(&ours.join(dir)))?;
        for (name, bytes) in &files {
            let path = ours.join(name);
            make_dirs(path.parent().unwrap_or(&ours))?;
            write(&path, bytes)?;
        }
        Ok(())
    }

    fn own_settings(&self) -> Result<Vec<u8>> {
        let format: &[&str] = if self.repo.sha256 {
            &["core.repositoryFormatVersion=1", "extensions.objectFormat=sha256"]
        } else {
            &["core.repositoryFormatVersion=0"]
        };
        let theirs = self
            .conditional_settings()?
            .into_iter()
            .chain([self.repo.common_dir.join("config"), self.filter_settings()]);
        let mut file = no_pushing();
        file.extend(theirs.flat_map(|file| setting("include.path", file)));
        file.extend(setting("core.worktree", self.path()));
        let mut lines = [format, &PLAIN, &SETTINGS, &self.disk_settings()].concat();
        if self.is_sparse() {
            lines.extend(SPARSE);
        }
        for line in lines {
            let (name, value) = line.split_once('=').unwrap_or_default();
            file.extend(setting(name, value));
        }
        for hook in named_hooks([]) {
            file.extend(setting(&format!("{hook}.enabled"), "false"));
        }
        Ok(file)
    }

    /// Reviewers compare with `main`, and builds take their version from a tag.
    fn copied_refs(&self) -> Result<Vec<File>> {
        let (mut packed, mut files) = (String::new(), Vec::new());
        for Ref { name, id, target } in &*self.repo.refs(Wanted::BranchesAndTags)? {
            match target {
                None => packed.extend([id, " ", name, "\n"]),
                Some(target) => files.push((name.into(), format!("ref: {target}\n").into())),
            }
        }
        files.push(("packed-refs".into(), packed.into()));
        Ok(files)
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

    /// The files that git has not checked out for the agent, whether we made its checkout sparse or it did.
    pub(super) fn hidden_by_sparse_checkout(&self) -> Result<Skipped> {
        if !self.own_git_dir().join("info/sparse-checkout").exists() {
            return Ok(Skipped::default());
        }
        Skipped::read(self.own_git())
    }

    /// The files that the user's global settings include for their repository. Conditions on its
    /// place or its branch would not hold for ours.
    fn conditional_settings(&self) -> Result<Vec<PathBuf>> {
        let home = env::home_dir().unwrap_or_default();
        let whole =
            |file: PathBuf| file.strip_prefix("~").map_or(file.clone(), |rest| home.join(rest));
        let global: Vec<PathBuf> = global_settings().into_iter().map(whole).collect();
        let mut texts = global.iter().flat_map(fs::read_to_string);
        if !texts.any(|text| text.to_lowercase().contains("[includeif")) {
            return Ok(Vec::new());
        }
        let git = self.repo.git().args(["config", "--global", "--includes", "--list", "-z"]);
        let listing = git.args(["--show-origin", "--name-only"]).bytes()?;
        let origins = fields(&listing).filter_map(|field| field.strip_prefix(b"file:"));
        let mut files: Vec<PathBuf> = origins.map(|file| os_string(file).into()).collect();
        files.retain(|file| !global.contains(file));
        files.dedup();
        Ok(files)
    }

    /// Variables for an agent, under which `git config --global` writes to a file of ours that
    /// includes the user's, and no repository inside the checkout, such as a submodule, can push.
    pub fn agent_env(&self) -> Result<Vec<(String, String)>> {
        let mut settings = Vec::new();
        for file in global_settings() {
            settings.extend(setting("include.path", file));
        }
        let guard = self.home.join("no-pushing");
        write(&guard, no_pushing())?;
        let top = self.path().canonicalize();
        let top = top.map_err(|cause| unwritable(self.path(), &cause))?;
        let inside = format!("includeIf.gitdir:{}/.path", literal_glob(&top));
        settings.extend(setting(&inside, guard));
        let ours = self.home.join("global-config");
        write(&ours, settings)?;
        let ours = ours.to_string_lossy().into_owned();
        Ok(vec![("GIT_CONFIG_GLOBAL".into(), ours)])
    }
}
