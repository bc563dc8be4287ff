//! The repository that agents and checks find in our checkout.
//!
//! It borrows the user's objects and reads their settings, and starts with a copy of their branches
//! and tags. Whatever is then done to its refs, stash or settings stays in it. It is only a few
//! small files, which we write anew for each piece of work.

use std::collections::BTreeSet;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use super::tree::{
    Checkout, NEUTRAL_SETTINGS, StateFile, make_dirs, remove, skipped_files, unwritable, write,
};
use crate::base::{CommitId, Result};
use crate::git::{self, Git, Repo, bytes_of_path, config_entry, nul_fields, path_of_bytes};

/// Hooks are repository code, which we never run. The reflog shows us what an agent has committed.
const SETTINGS: [&str; 6] = [
    "core.bare=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.logAllRefUpdates=true",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// Under these, the repository leaves out what our checkout does. The patterns name single files,
/// so they are no cone. The last keeps a file marked as left out until git itself has checked it out.
const SPARSE_SETTINGS: [&str; 3] = [
    "core.sparseCheckout=true",
    "core.sparseCheckoutCone=false",
    "sparse.expectFilesOutsideOfPatterns=true",
];

fn git_dir(checkout: &Checkout) -> PathBuf {
    checkout.path().join(".git")
}

/// For asking what an agent has done with git.
fn agents_git(checkout: &Checkout) -> Git {
    Git::at(checkout.path()).env("GIT_DIR", git_dir(checkout))
}

/// Replaces the repository with a new one, whose HEAD is detached at `commit`.
pub(super) fn create(checkout: &Checkout, commit: &CommitId) -> Result<()> {
    let users_dir = &checkout.repo.common_dir;
    let refs = git::branches_and_tags(&checkout.repo)?;
    let settings = settings_file(checkout)?;

    let dir = git_dir(checkout);
    remove(&dir)?;
    for name in ["objects/info", "refs", "info"] {
        make_dirs(&dir.join(name))?;
    }
    // Reviewers compare with `main`, and builds take their version from a tag.
    let mut packed = String::new();
    for found in refs {
        match found.target {
            None => packed += &format!("{} {}\n", found.id, found.name),
            Some(target) => {
                let file = dir.join(found.name);
                make_dirs(file.parent().unwrap_or(&dir))?;
                write(&file, format!("ref: {target}\n"))?;
            }
        }
    }
    write(&dir.join("packed-refs"), packed)?;
    write(&dir.join("objects/info/alternates"), bytes_of_path(&users_dir.join("objects")))?;
    for name in ["shallow", "info/exclude", "info/attributes"] {
        if let Ok(bytes) = fs::read(users_dir.join(name)) {
            write(&dir.join(name), bytes)?;
        }
    }
    if let Some(patterns) = checkout.read_state(StateFile::Sparse) {
        write(&dir.join("info/sparse-checkout"), patterns)?;
    }
    write(&dir.join("config"), settings)?;
    // Git sees no repository here until there is a HEAD, so that comes last.
    write(&dir.join("HEAD"), format!("{commit}\n"))
}

/// Gives the repository a copy of our index, so that `git status` there reads no file.
pub(super) fn share_index(checkout: &Checkout) -> Result<()> {
    let copy = git_dir(checkout).join("index");
    git::copy_index(&checkout.state_file(StateFile::Index), &copy)
        .map_err(|cause| unwritable(&copy, &cause))
}

fn settings_file(checkout: &Checkout) -> Result<Vec<u8>> {
    let mut file = no_pushing();
    let mut includes = conditional_includes(&checkout.repo)?;
    includes.push(checkout.repo.common_dir.join("config"));
    includes.push(checkout.state_file(StateFile::Filters));
    for include in includes {
        file.extend(config_entry("include.path", include));
    }
    file.extend(config_entry("core.worktree", checkout.path()));

    let mut settings = if checkout.repo.is_sha256 {
        vec!["core.repositoryFormatVersion=1", "extensions.objectFormat=sha256"]
    } else {
        vec!["core.repositoryFormatVersion=0"]
    };
    settings.extend(NEUTRAL_SETTINGS);
    settings.extend(SETTINGS);
    settings.extend(checkout.disk_settings());
    if checkout.is_sparse() {
        settings.extend(SPARSE_SETTINGS);
    }
    for setting in settings {
        let (name, value) = setting.split_once('=').unwrap_or_default();
        file.extend(config_entry(name, value));
    }
    for hook in git::named_hooks() {
        file.extend(config_entry(&format!("{hook}.enabled"), "false"));
    }
    Ok(file)
}

/// Settings under which every push fails. Only `git push` reads this key, and it gives up at a value
/// that it does not know, before it looks at any remote, flag or later setting. It prints the value.
fn no_pushing() -> Vec<u8> {
    let why = "nothing may be pushed from this checkout; your edits are committed for you";
    config_entry("push.recurseSubmodules", why)
}

/// The user's global settings files. `~` is left for git to expand.
fn global_settings_files() -> Vec<PathBuf> {
    if let Some(file) = env::var_os("GIT_CONFIG_GLOBAL") {
        return vec![file.into()];
    }
    let xdg = env::var_os("XDG_CONFIG_HOME").map_or("~/.config".into(), PathBuf::from);
    vec![xdg.join("git/config"), "~/.gitconfig".into()]
}

/// The files that the user's global settings include for their repository with `includeIf`.
/// Conditions on its place or its branch would not hold for ours.
fn conditional_includes(repo: &Repo) -> Result<Vec<PathBuf>> {
    let home = env::home_dir().unwrap_or_default();
    let mut global = global_settings_files();
    for file in &mut global {
        if let Ok(rest) = file.strip_prefix("~") {
            *file = home.join(rest);
        }
    }
    let mut texts = global.iter().flat_map(fs::read_to_string);
    if !texts.any(|text| text.to_lowercase().contains("[includeif")) {
        return Ok(Vec::new());
    }
    let listing = repo
        .git()
        .args(["config", "--global", "--includes", "--list", "-z", "--show-origin", "--name-only"])
        .bytes()?;
    let origins = nul_fields(&listing).filter_map(|field| field.strip_prefix(b"file:"));
    let mut files: Vec<PathBuf> = origins.map(path_of_bytes).collect();
    files.retain(|file| !global.contains(file));
    files.dedup();
    Ok(files)
}

/// Variables for an agent, under which `git config --global` writes to a file of ours that includes
/// the user's, and no repository inside the checkout, such as a submodule, can push.
pub fn agent_env(checkout: &Checkout) -> Result<Vec<(String, String)>> {
    let mut settings = Vec::new();
    for file in global_settings_files() {
        settings.extend(config_entry("include.path", file));
    }
    checkout.write_state(StateFile::NoPushing, no_pushing())?;
    let top =
        checkout.path().canonicalize().map_err(|cause| unwritable(checkout.path(), &cause))?;
    let if_inside = format!("includeIf.gitdir:{}/.path", glob_matching(&top));
    settings.extend(config_entry(&if_inside, checkout.state_file(StateFile::NoPushing)));
    checkout.write_state(StateFile::GlobalConfig, settings)?;
    let file = checkout.state_file(StateFile::GlobalConfig);
    Ok(vec![("GIT_CONFIG_GLOBAL".into(), file.to_string_lossy().into_owned())])
}

/// A pattern that matches `path`. A byte that could mean anything else is left to a wildcard.
fn glob_matching(path: &Path) -> String {
    let mut glob = String::new();
    for byte in bytes_of_path(path) {
        match byte {
            b'*' | b'[' | b'\\' => glob.push('?'),
            b' '..=b'~' => glob.push(char::from(*byte)),
            _ => glob.push('?'),
        }
    }
    glob
}

// What an agent has done in the repository.

/// Where HEAD is, if git can tell.
pub(super) fn head(checkout: &Checkout) -> Result<Option<CommitId>> {
    let answer = agents_git(checkout).args(["rev-parse", "--verify", "-q", "HEAD"]).answer()?;
    Ok(answer.and_then(|head| head.parse().ok()))
}

pub(super) fn is_ancestor(checkout: &Checkout, commit: &CommitId, of: &CommitId) -> Result<bool> {
    let git = agents_git(checkout).args(["merge-base", "--is-ancestor"]);
    git.args([commit.as_str(), of.as_str()]).succeeds()
}

/// The files that git has not checked out for the agent, whether we made its checkout sparse or it did.
pub(super) fn hidden_files(checkout: &Checkout) -> Result<BTreeSet<PathBuf>> {
    if !git_dir(checkout).join("info/sparse-checkout").exists() {
        return Ok(BTreeSet::new());
    }
    skipped_files(agents_git(checkout))
}

/// A patch of what is staged, if that has content which the user's repository lacks.
pub(super) fn staged_patch(checkout: &Checkout) -> Result<Vec<u8>> {
    // `objects` holds only `info` until something is stored, and the repository may be gone.
    let entries = git_dir(checkout).join("objects").read_dir();
    if entries.into_iter().flatten().count() <= 1 {
        return Ok(Vec::new());
    }
    let listing = agents_git(checkout)
        .args(["diff-index", "--cached", "--raw", "--diff-filter=d", "HEAD", "--"])
        .text()?;
    let objects = checkout.repo.objects()?;
    let mut blobs = listing.lines().filter_map(|line| line.split(' ').nth(3));
    if blobs.all(|id| objects.has_id(id)) {
        return Ok(Vec::new());
    }
    agents_git(checkout)
        .args(["diff-index", "--cached", "--patch", "--binary", "HEAD", "--"])
        .bytes()
}

/// Patches of the commits and stashes that HEAD does not reach and the user's repository lacks.
pub(super) fn unreachable_commits(checkout: &Checkout) -> Result<Vec<u8>> {
    // There is no reflog until something is committed, and the repository may be gone.
    if !git_dir(checkout).join("logs").exists() {
        return Ok(Vec::new());
    }
    let listing = agents_git(checkout)
        .args(["rev-list", "--reverse", "--all", "--reflog"])
        .args(["--not", "--alternate-refs", "HEAD", "--"])
        .text()?;
    let objects = checkout.repo.objects()?;
    let mut commits = String::new();
    for id in listing.lines() {
        if !objects.has_id(id) {
            commits += &format!("{id}\n");
        }
    }
    agents_git(checkout)
        .args(["diff-tree", "--stdin", "--root", "--pretty"])
        .args(["-r", "--patch", "--binary", "--diff-merges=first-parent"])
        .input(commits)
        .bytes()
}
