//! Our checkout: a working tree outside the repository, where agents and checks work.
//!
//! Two repositories look at it. Agents find one of their own in its `.git` (see
//! `own_repository.rs`). We never trust that one: our commands name the user's repository, with an
//! index that is kept beside the tree, and use only those that touch no ref.

pub(super) mod filters;
mod smudging;
pub(super) mod sparse;
pub(super) mod strays;

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use self::filters::Drivers;
use self::smudging::Smudging;
use self::sparse::Skipped;
use super::changes::{Differences, bytes};
use super::program::{Git, fields, os_string};
use super::repo::Repo;
use crate::base::{CommitId, Error, FileFilter, Result, Stage};

/// Overrides for the user's settings that would change which files are there, their bytes, or
/// whether a change to them is noticed.
pub(super) const PLAIN: [&str; 11] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustctime=true",
    "core.autocrlf=false",
    "core.safecrlf=false",
    "core.eol=lf",
    "submodule.recurse=false",
];

pub struct Checkout {
    pub(super) repo: Repo,
    /// Holds the working tree and our notes about it.
    pub(super) home: PathBuf,
    path: PathBuf,
    /// The files that differ from this commit are there even if the checkout is sparse.
    base: Option<CommitId>,
    /// Says which files agents do not get.
    screen: FileFilter,
}

/// Whom the checkout is set up for.
#[derive(Clone, Copy)]
enum Audience {
    /// They get no file that is withheld.
    Agents,
    Checks,
}

pub(super) fn plain(git: Git) -> Git {
    PLAIN.iter().fold(git, |git, setting| git.setting(setting))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Some tools, such as Go, make their caches read-only.
            strays::unlock_all(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.map_err(|cause| Error::io(Stage::State, "remove", path, &cause))
}

/// Gives the file at `path` these bytes, unless it has them: writing costs far more than reading.
pub(super) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    match fs::read(path) {
        Ok(old) if old == bytes.as_ref() => Ok(()),
        _ => fs::write(path, bytes).map_err(|cause| unwritable(path, &cause)),
    }
}

pub(super) fn make_dirs(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| unwritable(path, &cause))
}

pub(super) fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::io(Stage::State, "write", path, cause)
}

/// Whether `path` under `top` is a symbolic link, or leads through one.
fn has_link(top: &Path, path: &Path) -> bool {
    let mut steps = path.ancestors().filter(|step| *step != Path::new(""));
    steps.any(|step| top.join(step).is_symlink())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
}

impl Checkout {
    /// The checkout that is kept in `home`, or would be.
    pub fn at(repo: &Repo, home: &Path) -> Self {
        Self {
            repo: repo.clone(),
            home: home.to_owned(),
            path: home.join("tree"),
            base: None,
            screen: FileFilter::default(),
        }
    }

    /// The same checkout, for work on a change that starts at `base`.
    pub fn for_change_from(self, base: &CommitId) -> Self {
        Self { base: Some(base.clone()), ..self }
    }

    /// The same checkout, where agents get the files that `screen` calls no secret.
    pub fn screened_by(self, screen: FileFilter) -> Self {
        Self { screen, ..self }
    }

    /// The user's worktree that the checkout at `tree` last served.
    pub fn worktree_of(tree: &Path) -> Option<PathBuf> {
        Some(os_string(&fs::read(tree.with_file_name("worktree")).ok()?).into())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    /// Lists the files as we last left them.
    pub(super) fn index(&self) -> PathBuf {
        self.home.join("index")
    }

    pub fn has_index(&self) -> bool {
        self.index().exists()
    }

    /// The settings file that switches filters on or off, for both repositories.
    pub(super) fn filter_settings(&self) -> PathBuf {
        self.home.join("filters")
    }

    /// Holds the digest of the filters that the user had when the checkout was built.
    fn drivers_note(&self) -> PathBuf {
        self.home.join("built-with")
    }

    /// Exists while files may be left out, and holds the patterns of those that are not.
    pub(super) fn sparse_note(&self) -> PathBuf {
        self.home.join("sparse")
    }

    /// Holds the user's patterns as they were when checks needed every file. Once the files have been
    /// fetched and written, leaving them out again would save nothing.
    fn widened_note(&self) -> PathBuf {
        self.home.join("widened")
    }

    /// An empty file that we have made executable, to see whether the disk remembers that.
    fn mode_probe(&self) -> PathBuf {
        self.home.join("executable")
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.sparse_note().exists()
    }

    /// The user's settings are about their disk. Where they are untrue of ours, git overlooks a file
    /// that differs from another in case, or a change of mode.
    pub(super) fn disk_settings(&self) -> Vec<&'static str> {
        let mut settings = vec![match self.home.join("TREE").exists() {
            true => "core.ignoreCase=true",
            false => "core.ignoreCase=false",
        }];
        if is_executable(&self.mode_probe()) && !is_executable(&self.filter_settings()) {
            settings.extend(["core.fileMode=true", "core.symlinks=true"]);
        }
        settings
    }

    /// For storing files. The user's filters run, whatever form the checkout holds its files in.
    pub(super) fn git_with_filters(&self) -> Git {
        let settings = self.disk_settings().into_iter();
        settings
            .fold(plain(Git::at(&self.path)), Git::setting)
            .env("GIT_DIR", &self.repo.git_dir)
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", self.index())
    }

    pub(super) fn git(&self) -> Git {
        let include = format!("include.path={}", self.filter_settings().display());
        self.git_with_filters().setting(&include)
    }

    /// For a command that writes the index.
    pub(super) fn git_for_index(&self) -> Result<Git> {
        // Only a process that was killed leaves this behind.
        remove(&self.index().with_extension("lock"))?;
        Ok(self.git())
    }

    /// What `git ls-files` lists with `flags`.
    pub(super) fn listed(&self, flags: &[&str]) -> Result<Vec<PathBuf>> {
        let listing = self.git().args(["ls-files", "-z"]).args(flags).bytes()?;
        let paths = fields(&listing).map(|path| os_string(path).into());
        Ok(paths.collect())
    }

    fn read_tree(&self, flags: &[&str], commit: &CommitId) -> Result<()> {
        let git = self.git_for_index()?.arg("read-tree").args(flags);
        git.arg(commit.as_str()).run()
    }

    /// Makes the working tree `commit` as agents may see it, discarding what was `found` there.
    /// Ignored files stay, since they are the checks' caches, unless those checks had clear text.
    pub fn move_to(&self, commit: &CommitId, found: &Differences) -> Result<()> {
        self.move_for(Audience::Agents, commit, found)
    }

    fn move_for(&self, audience: Audience, commit: &CommitId, found: &Differences) -> Result<()> {
        if !found.strays.locked.is_empty() {
            return self.move_for(audience, commit, &self.unlocked_differences()?);
        }
        make_dirs(&self.path)?;
        for path in &found.strays.foreign {
            remove(&self.path.join(path))?;
        }
        // Git would not remove a directory that stands where a left-out file belongs.
        for path in &found.deleted {
            if !has_link(&self.path, path) {
                remove(&self.path.join(path))?;
            }
        }
        Smudging::of(self).undo(|_| true)?;
        self.note_circumstances()?;
        self.write_files(commit, found)?;
        if let Audience::Agents = audience {
            self.withhold_secrets()?;
        }
        self.make_own_repository(commit)?;
        self.lend_index()?;
        // A file that the last commit ignored may not be ignored by this one.
        let extras = [&found.untracked, &found.ignored, &found.strays.foreign];
        if extras.iter().any(|paths| !paths.is_empty()) {
            self.git().args(["clean", "--quiet", "-ffd"]).run()?;
        }
        self.note_ignored(found)?;
        self.empty_submodules()
    }

    /// Writes down what our commands need to know of the user's worktree, their filters and our disk.
    fn note_circumstances(&self) -> Result<()> {
        write(&self.home.join("worktree"), bytes(&self.repo.root))?;
        let drivers = Drivers::read(&self.repo)?;
        write(&self.filter_settings(), drivers.switched_off())?;
        if !self.has_index() {
            write(&self.drivers_note(), drivers.digest())?;
        }
        write(&self.mode_probe(), "")?;
        // A disk without modes may refuse, which answers the question too.
        let _ = fs::set_permissions(self.mode_probe(), Permissions::from_mode(0o700));
        Ok(())
    }

    /// Writes the files of `commit`: all of them, or those of the user's sparse patterns and of the change.
    fn write_files(&self, commit: &CommitId, found: &Differences) -> Result<()> {
        let widened = fs::read(self.widened_note()).ok();
        let patterns = self.repo.sparse_patterns()?;
        let Some(patterns) = patterns.filter(|now| widened.as_ref() != Some(now)) else {
            self.switch_files(commit, found, "core.sparseCheckout=false")?;
            self.bring_in(commit, |_| true)?;
            return remove(&self.sparse_note());
        };
        let mut changed = BTreeSet::new();
        if let Some(base) = &self.base {
            let paths = self.repo.objects()?.differing(base, commit)?.into_keys();
            changed.extend(paths.map(|path| PathBuf::from(os_string(&path))));
        }
        write(&self.sparse_note(), sparse::patterns_with(patterns, &changed))?;
        self.switch_files(commit, found, "core.sparseCheckout=true")?;
        self.bring_in(commit, |path| changed.contains(path))
    }

    fn withholds(&self, path: &Path) -> bool {
        self.screen.withholds(&path.to_string_lossy())
    }

    /// Leaves out the files that are named like secrets, as a sparse checkout would.
    fn withhold_secrets(&self) -> Result<()> {
        let mut files = self.listed(&[])?;
        files.retain(|path| self.withholds(path));
        if files.is_empty() {
            return Ok(());
        }
        let patterns = fs::read(self.sparse_note()).unwrap_or_else(|_| sparse::EVERYTHING.into());
        write(&self.sparse_note(), sparse::patterns_without(patterns, &files))?;
        self.skip(&files)?;
        for file in &files {
            let dir = file.parent().unwrap_or(Path::new(""));
            if !has_link(&self.path, dir) && self.path.join(dir).is_dir() {
                remove(&self.path.join(file))?;
            }
        }
        Ok(())
    }

    /// Marks `files` as left out.
    fn skip(&self, files: &[PathBuf]) -> Result<()> {
        let paths: Vec<&[u8]> = files.iter().map(|path| bytes(path)).collect();
        let skip = ["update-index", "--skip-worktree", "-z", "--stdin"];
        self.git_for_index()?.args(skip).input(paths.join(&0)).run()
    }

    fn switch_files(&self, commit: &CommitId, found: &Differences, sparsity: &str) -> Result<()> {
        let read_tree = |how: &str| {
            let git = self.git_for_index()?.setting(sparsity);
            git.args(["read-tree", how, "-u", commit.as_str()]).run()
        };
        // A merge looks only at the files that differ between the commits, but refuses to overwrite.
        if found.is_clean() && read_tree("-m").is_ok() {
            return Ok(());
        }
        read_tree("--reset")
    }

    /// The files that a sparse checkout leaves out.
    pub(super) fn skipped(&self) -> Result<Skipped> {
        if !self.is_sparse() {
            return Ok(Skipped::default());
        }
        Skipped::read(self.git())
    }

    /// Has git look at the left-out files that are `wanted`. Says whether there were any.
    pub(super) fn stop_skipping(&self, wanted: impl Fn(&Path) -> bool) -> Result<bool> {
        let skipped = self.skipped()?;
        let paths = skipped.0.iter().filter(|path| wanted(path));
        let paths: Vec<&[u8]> = paths.map(|path| bytes(path)).collect();
        if paths.is_empty() {
            return Ok(false);
        }
        let unskip = ["update-index", "--no-skip-worktree", "-z", "--stdin"];
        let git = self.git_for_index()?.args(unskip);
        git.input(paths.join(&0)).run()?;
        Ok(true)
    }

    /// Writes the left-out files that are `wanted`. The checkout must hold `commit`, without edits.
    fn bring_in(&self, commit: &CommitId, wanted: impl Fn(&Path) -> bool) -> Result<()> {
        if self.stop_skipping(wanted)? {
            self.read_tree(&["--reset", "-u"], commit)?;
        }
        Ok(())
    }

    /// Adds `files` of `commit` to a sparse checkout that has just been moved there, unless they are withheld.
    pub fn add_files(&self, commit: &CommitId, files: &BTreeSet<PathBuf>) -> Result<()> {
        let Ok(patterns) = fs::read(self.sparse_note()) else {
            return Ok(());
        };
        let mut files = files.clone();
        files.retain(|path| !self.withholds(path));
        write(&self.sparse_note(), sparse::patterns_with(patterns, &files))?;
        self.bring_in(commit, |path| files.contains(path))?;
        self.make_own_repository(commit)?;
        self.lend_index()
    }

    /// Gives checks every file of `commit`, in the form that the user's filters give it.
    /// The next [`Self::move_to`] puts the filtered files back as they are stored, and withholds secrets.
    pub fn open_to_checks(&self, commit: &CommitId) -> Result<()> {
        while self.is_sparse() {
            let patterns = self.repo.sparse_patterns()?;
            write(&self.widened_note(), patterns.unwrap_or_default())?;
            self.move_for(Audience::Checks, commit, &self.differences()?)?;
        }
        Smudging::of(self).smudge(commit)?;
        self.lend_index()
    }

    /// Takes out the clear text that a killed process or an earlier release has left. Without its
    /// filter, git would take it for somebody's work. A file that was written after our index stays.
    pub fn remove_clear_text(&self) -> Result<()> {
        let written = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        let listed = written(&self.index());
        Smudging::of(self).undo(|path| written(path) <= listed)
    }

    /// Whether the user's filters have changed since the checkout was built, as after `git-crypt lock`.
    pub fn has_outdated_filters(&self) -> Result<bool> {
        if !self.exists() {
            return Ok(false);
        }
        let built_with = fs::read_to_string(self.drivers_note()).ok();
        Ok(built_with != Some(Drivers::read(&self.repo)?.digest()))
    }

    /// Removes every file, caches included. The directory stays, since a host's shell may be in it.
    pub fn empty(&self) -> Result<()> {
        let failed = |cause| unwritable(&self.path, &cause);
        for entry in self.path.read_dir().map_err(failed)? {
            remove(&entry.map_err(failed)?.path())?;
        }
        remove(&self.index())
    }

    /// Notes that `commit` has the files as they are now, so that only later edits count as changes.
    pub fn note_committed(&self, commit: &CommitId) -> Result<()> {
        self.read_tree(&["--reset"], commit)
    }

    /// Takes over files that came from `commit` and have no index, leaving every edit in place. The
    /// first release kept its checkout as a linked worktree, and left it so.
    pub fn take_over(&self, commit: &CommitId) -> Result<()> {
        self.unregister()?;
        let drivers = Drivers::read(&self.repo)?;
        write(&self.filter_settings(), drivers.switched_off())?;
        self.make_own_repository(commit)?;
        self.read_tree(&["--reset"], commit)?;
        if self.is_sparse() {
            self.skip(&self.listed(&["--deleted"])?)?;
        }
        let refresh = ["update-index", "-q", "--ignore-submodules", "--refresh"];
        self.git().args(refresh).answer()?;
        self.lend_index()
    }

    /// Removes the repository's entry for the checkout as a linked worktree, if it has one.
    pub(super) fn unregister(&self) -> Result<()> {
        let entries = self.repo.common_dir.join("worktrees").read_dir();
        let link = self.path.canonicalize().map(|path| path.join(".git"));
        for entry in entries.into_iter().flatten().flatten() {
            let named = fs::read(entry.path().join("gitdir")).unwrap_or_default();
            let named = entry.path().join(os_string(named.trim_ascii_end()));
            if matches!((named.canonicalize(), &link), (Ok(named), Ok(link)) if named == *link) {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// Removes the checkout and our notes about it.
    pub fn discard(&self) -> Result<()> {
        self.unregister()?;
        remove(&self.home)
    }
}
