//! The checkout on disk: its directory, the notes that we keep beside it, and the git commands that
//! work on it.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::{CommitId, Error, FileFilter, Result, Stage, text};
use crate::git::{Git, Repo, nul_fields, path_of_bytes};

/// Overrides for the user's settings that would change which files are there, their bytes, or
/// whether a change to them is noticed.
pub(super) const NEUTRAL_SETTINGS: [&str; 11] = [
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

/// The mode bits that let its owner list a directory, enter it and write in it.
const OWNER_ACCESS: u32 = 0o700;

/// The files that we keep beside the working tree. Later releases read them, so their names are fixed.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum StateFile {
    /// Our index, which lists the files as we last left them.
    Index,
    /// A copy of our index in which a tree is built.
    ScratchIndex,
    /// The path of the user's worktree.
    Worktree,
    /// The git settings that switch filters on or off, for both repositories.
    Filters,
    /// The digest of the filters that the user had when the checkout was built.
    BuiltWith,
    /// Exists from when checks get clear text until all that they made is gone.
    Exposed,
    /// Exists while files may be left out, and holds the patterns of those that are not.
    Sparse,
    /// The user's sparse patterns as they were when checks needed every file. Once the files have
    /// been fetched and written, leaving them out again would save nothing.
    Widened,
    /// An empty file that we have made executable, to see whether the disk remembers that.
    Executable,
    /// The ignored files that were there when the checkout was set up.
    Ignored,
    /// The state of each ignored file when the last checks ended.
    LeftByChecks,
    /// The commit that checks last ran on.
    LastChecked,
    /// What agents get in place of the user's global git settings.
    GlobalConfig,
    /// The git settings under which every push fails.
    NoPushing,
}

pub struct Checkout {
    pub(super) repo: Repo,
    /// Holds the working tree and each [`StateFile`].
    home: PathBuf,
    path: PathBuf,
    /// The files that differ from this commit are there even if the checkout is sparse.
    pub(super) base: Option<CommitId>,
    /// Says which files agents do not get.
    file_filter: FileFilter,
}

/// A submodule of the commit. It stays empty except for checks, since it is another repository and
/// the change under review only moves its pointer.
struct Submodule {
    path: PathBuf,
    commit: String,
}

impl Checkout {
    /// The checkout that is kept in `home`, or would be.
    pub fn at(repo: &Repo, home: &Path) -> Self {
        Self {
            repo: repo.clone(),
            home: home.to_owned(),
            path: home.join("tree"),
            base: None,
            file_filter: FileFilter::default(),
        }
    }

    /// The same checkout, for work on a change that starts at `base`.
    pub fn for_change_from(self, base: &CommitId) -> Self {
        Self { base: Some(base.clone()), ..self }
    }

    /// The same checkout, where agents get only the files that `file_filter` does not withhold.
    pub fn with_file_filter(self, file_filter: FileFilter) -> Self {
        Self { file_filter, ..self }
    }

    /// The user's worktree that the checkout at `tree` last served.
    pub fn worktree_of(tree: &Path) -> Option<PathBuf> {
        let name: &str = StateFile::Worktree.into();
        Some(path_of_bytes(&fs::read(tree.with_file_name(name)).ok()?))
    }

    /// The top of the working tree.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    pub(super) fn state_file(&self, file: StateFile) -> PathBuf {
        let name: &str = file.into();
        self.home.join(name)
    }

    pub(super) fn read_state(&self, file: StateFile) -> Option<Vec<u8>> {
        fs::read(self.state_file(file)).ok()
    }

    pub(super) fn write_state(&self, file: StateFile, bytes: impl AsRef<[u8]>) -> Result<()> {
        write(&self.state_file(file), bytes)
    }

    pub fn has_index(&self) -> bool {
        self.state_file(StateFile::Index).exists()
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.state_file(StateFile::Sparse).exists()
    }

    pub(super) fn withholds(&self, path: &Path) -> bool {
        self.file_filter.withholds(&path.to_string_lossy())
    }

    /// The bytes of a plain file in the checkout, and none for anything else.
    pub(super) fn bytes_of(&self, path: &Path) -> Vec<u8> {
        let file = self.path.join(path);
        if !is_plain_file(&file) {
            return Vec::new();
        }
        fs::read(file).unwrap_or_default()
    }

    pub(super) fn text_of(&self, path: &Path) -> String {
        text::decode(&self.bytes_of(path))
    }

    /// Removes the file or directory at `path` in the checkout, if there is one.
    pub(super) fn remove(&self, path: &Path) -> Result<()> {
        remove(&self.path.join(path))
    }

    // Running git.

    /// Makes the file that [`Self::disk_settings`] looks at.
    pub(super) fn probe_disk(&self) -> Result<()> {
        let probe = self.state_file(StateFile::Executable);
        write(&probe, "")?;
        // A disk without modes may refuse, which answers the question too.
        let _ = fs::set_permissions(probe, Permissions::from_mode(0o700));
        Ok(())
    }

    /// The user's settings are about their disk. Where they are untrue of ours, git overlooks a file
    /// that differs from another in case, or a change of mode.
    pub(super) fn disk_settings(&self) -> Vec<&'static str> {
        let ignores_case = self.home.join("TREE").exists();
        let mut settings =
            vec![if ignores_case { "core.ignoreCase=true" } else { "core.ignoreCase=false" }];
        let keeps_modes = is_executable(&self.state_file(StateFile::Executable))
            && !is_executable(&self.state_file(StateFile::Filters));
        if keeps_modes {
            settings.extend(["core.fileMode=true", "core.symlinks=true"]);
        }
        settings
    }

    /// For storing files. The user's filters run, whatever form the checkout holds its files in.
    pub(super) fn git_with_filters(&self) -> Git {
        Git::at(&self.path)
            .settings(&NEUTRAL_SETTINGS)
            .settings(&self.disk_settings())
            .env("GIT_DIR", &self.repo.git_dir)
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", self.state_file(StateFile::Index))
    }

    /// A command with filters switched on or off as the checkout has them.
    pub(super) fn git(&self) -> Git {
        let include = format!("include.path={}", self.state_file(StateFile::Filters).display());
        self.git_with_filters().setting(&include)
    }

    /// Like [`Self::git`], for a command that writes the index.
    pub(super) fn git_for_index(&self) -> Result<Git> {
        // Only a process that was killed leaves the lock behind.
        remove(&self.state_file(StateFile::Index).with_extension("lock"))?;
        Ok(self.git())
    }

    // The index.

    /// Every path in the index. That is every file of the commit, even where the checkout is
    /// sparse, so a commit that is made from the index still has them all.
    pub(super) fn indexed_files(&self) -> Result<Vec<PathBuf>> {
        self.git().args(["ls-files", "-z"]).paths()
    }

    /// Notes that `commit` has the files as they are now, so that only later edits count as changes.
    pub fn note_committed(&self, commit: &CommitId) -> Result<()> {
        self.git_for_index()?.args(["read-tree", "--reset", commit.as_str()]).run()
    }

    /// The files that a sparse checkout leaves out.
    pub(super) fn skipped(&self) -> Result<BTreeSet<PathBuf>> {
        if !self.is_sparse() {
            return Ok(BTreeSet::new());
        }
        skipped_files(self.git())
    }

    /// Marks `files` as left out.
    pub(super) fn skip(&self, files: &[PathBuf]) -> Result<()> {
        self.git_for_index()?.args(["update-index", "--skip-worktree"]).paths_on_stdin(files).run()
    }

    /// Has git look at the left-out files that are `wanted`, and says whether there were any.
    pub(super) fn stop_skipping(&self, wanted: impl Fn(&Path) -> bool) -> Result<bool> {
        let mut files = self.skipped()?;
        files.retain(|path| wanted(path));
        if files.is_empty() {
            return Ok(false);
        }
        let git = self.git_for_index()?.args(["update-index", "--no-skip-worktree"]);
        git.paths_on_stdin(files).run()?;
        Ok(true)
    }

    /// The first of `paths` that git would leave out of a commit.
    pub fn first_ignored<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Option<String> {
        let ignored = self.git().arg("check-ignore").paths_on_stdin(paths).answer().ok()??;
        ignored.split('\0').next().map(str::to_owned)
    }

    // Submodules.

    fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.path.join(".gitmodules").exists() && !self.is_sparse() {
            return Ok(Vec::new());
        }
        let listing = self.git().args(["ls-files", "-t", "--stage", "-z"]).bytes()?;
        Ok(nul_fields(&listing).filter_map(parse_submodule).collect())
    }

    /// The paths of the submodules that have files in them, which `git status` overlooks.
    pub(super) fn filled_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut filled = Vec::new();
        for submodule in self.submodules()? {
            if let Ok(mut entries) = self.path.join(&submodule.path).read_dir()
                && entries.next().is_some()
            {
                filled.push(submodule.path);
            }
        }
        Ok(filled)
    }

    pub(super) fn empty_submodules(&self) -> Result<()> {
        for submodule in self.submodules()? {
            self.remove(&submodule.path)?;
            make_dirs(&self.path.join(&submodule.path))?;
        }
        Ok(())
    }

    /// Writes out each submodule's files for checks to build with, from the user's own clone of it.
    /// Nothing is fetched: one that the user has not initialised stays empty.
    pub fn fill_submodules(&self) -> Result<()> {
        for submodule in self.submodules()? {
            let users_clone = self.repo.root.join(&submodule.path).join(".git");
            if !users_clone.exists() {
                continue;
            }
            let dir = self.path.join(&submodule.path);
            let scratch = tempfile::tempdir().map_err(|cause| unwritable(&dir, &cause))?;
            Git::at(&dir)
                .settings(&NEUTRAL_SETTINGS)
                .env("GIT_DIR", users_clone)
                .env("GIT_WORK_TREE", &dir)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .args(["read-tree", "--reset", "-u", &submodule.commit])
                .output()?;
        }
        Ok(())
    }

    // Getting rid of it.

    /// Removes every file, caches included. The directory stays, since a host's shell may be in it.
    pub fn empty(&self) -> Result<()> {
        for entry in self.path.read_dir().map_err(|cause| unwritable(&self.path, &cause))? {
            let entry = entry.map_err(|cause| unwritable(&self.path, &cause))?;
            remove(&entry.path())?;
        }
        remove(&self.state_file(StateFile::Index))
    }

    /// Moves the whole working tree into `dir`, for when git cannot tell what has changed in it.
    pub fn move_all_out(&self, dir: &Path) -> Result<()> {
        self.unregister()?;
        fs::rename(&self.path, dir).map_err(|cause| unwritable(dir, &cause))?;
        remove(&self.state_file(StateFile::Index))
    }

    /// Removes the checkout and our notes about it.
    pub fn discard(&self) -> Result<()> {
        self.unregister()?;
        remove(&self.home)
    }

    /// Removes the repository's entry for the checkout as a linked worktree, which the first release made.
    pub(super) fn unregister(&self) -> Result<()> {
        let Ok(top) = self.path.canonicalize() else {
            return Ok(());
        };
        let entries = self.repo.common_dir.join("worktrees").read_dir();
        for entry in entries.into_iter().flatten().flatten() {
            let gitdir = fs::read(entry.path().join("gitdir")).unwrap_or_default();
            let link = entry.path().join(path_of_bytes(gitdir.trim_ascii_end()));
            if link.canonicalize().is_ok_and(|link| link == top.join(".git")) {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }
}

/// Reads `H 160000 COMMIT 0<tab>PATH`. One that a sparse checkout leaves out has another tag than `H`.
fn parse_submodule(entry: &[u8]) -> Option<Submodule> {
    let mut parts = entry.strip_prefix(b"H 160000 ")?.splitn(2, |byte| *byte == b'\t');
    let commit = String::from_utf8_lossy(parts.next()?.strip_suffix(b" 0")?).into_owned();
    Some(Submodule { commit, path: path_of_bytes(parts.next()?) })
}

/// The files that the index of `git` marks as left out.
pub(super) fn skipped_files(git: Git) -> Result<BTreeSet<PathBuf>> {
    let listing = git.args(["ls-files", "-t", "-z"]).bytes()?;
    let paths = nul_fields(&listing).filter_map(|entry| entry.strip_prefix(b"S "));
    Ok(paths.map(path_of_bytes).collect())
}

/// Removes the file or the whole directory at `path`, if there is one. No link is followed.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Some tools, such as Go, make their caches read-only.
            unlock_all(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.map_err(|cause| Error::io(Stage::State, "remove", path, &cause))
}

pub(super) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, bytes).map_err(|cause| unwritable(path, &cause))
}

pub(super) fn make_dirs(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| unwritable(path, &cause))
}

pub(super) fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::io(Stage::State, "write", path, cause)
}

pub(super) fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
}

/// Whether a directory has lost one of its owner's permissions.
pub(super) fn is_locked(dir: &Path) -> bool {
    dir.metadata().is_ok_and(|found| found.permissions().mode() & OWNER_ACCESS != OWNER_ACCESS)
}

/// Gives a directory its permissions back.
pub(super) fn unlock(dir: &Path) -> io::Result<()> {
    let mode = dir.metadata()?.permissions().mode();
    fs::set_permissions(dir, Permissions::from_mode(mode | OWNER_ACCESS))?;
    if is_locked(dir) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

/// Unlocks `dir` and every directory below it, as far as it can. No link is followed.
fn unlock_all(dir: &Path) {
    let _ = unlock(dir);
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            unlock_all(&entry.path());
        }
    }
}
