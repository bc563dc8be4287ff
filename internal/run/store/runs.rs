//! The runs of one repository, under `<git common dir>/abcd/`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files;
use super::journal::Journal;
use super::lock::Lock;
use crate::base::{Error, Result, RunId, Stage, did_you_mean};

const PLAN_FILE: &str = "plan.json";

pub struct Store {
    root: PathBuf,
}

/// A run's directory.
#[derive(Clone, Debug)]
pub struct RunDir {
    pub id: RunId,
    pub path: PathBuf,
}

impl Store {
    pub fn new(common_dir: &Path) -> Self {
        Self { root: common_dir.join("abcd") }
    }

    /// Git's own name for a worktree, which outlasts moving it; empty for the main one.
    pub fn worktree_name(&self, git_dir: &Path) -> String {
        if self.root.parent() == Some(git_dir) {
            return String::new();
        }
        git_dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn dir(&self, id: &RunId) -> RunDir {
        RunDir { id: id.clone(), path: self.root.join("runs").join(id.as_str()) }
    }

    /// The directory of a run that the user named.
    pub fn named(&self, id: &RunId) -> Result<RunDir> {
        let dir = self.dir(id);
        if dir.has_state() {
            return Ok(dir);
        }
        let known = self.all()?;
        let hint = match &known[..] {
            [] => "this repository has no runs yet; `implement` starts one".to_owned(),
            known => did_you_mean(id.as_str(), known.iter().take(5).map(|dir| dir.id.as_str())),
        };
        Err(Error::refused(Stage::State, format!("there is no run {id}"), hint))
    }

    /// The run whose directory holds `path`.
    pub fn containing(&self, path: &Path) -> Option<RunDir> {
        let inside = path.strip_prefix(self.root.join("runs").canonicalize().ok()?).ok()?;
        let id = inside.iter().next()?.to_str()?.parse().ok()?;
        Some(self.dir(&id)).filter(RunDir::has_state)
    }

    /// Every run directory, newest first. One that a crash left without a state is among them.
    pub fn all(&self) -> Result<Vec<RunDir>> {
        let runs = self.root.join("runs");
        let entries = match runs.read_dir() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|cause| Error::io(Stage::State, "read", &runs, &cause))?,
        };
        let dir = |entry: std::fs::DirEntry| {
            Some(RunDir { id: entry.file_name().to_str()?.parse().ok()?, path: entry.path() })
        };
        let mut dirs: Vec<RunDir> = entries.flatten().filter_map(dir).collect();
        dirs.sort_unstable_by(|a, b| b.id.cmp(&a.id));
        Ok(dirs)
    }

    /// The ids of [`Self::all`]. A server asks again and again, so the list is kept while the directory is unchanged.
    pub fn ids(&self) -> Result<Arc<[RunId]>> {
        /// A change within the same tick of the clock would go unseen.
        const SETTLED: Duration = Duration::from_secs(1);
        static KEPT: Mutex<Option<(SystemTime, Arc<[RunId]>)>> = Mutex::new(None);
        let changed = self.root.join("runs").metadata().and_then(|dir| dir.modified()).ok();
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, ids)) = kept.as_ref().filter(|(at, _)| Some(*at) == changed) {
            return Ok(Arc::clone(ids));
        }
        let settled = changed.filter(|at| at.elapsed().is_ok_and(|age| age > SETTLED));
        let ids: Arc<[RunId]> = self.all()?.into_iter().map(|dir| dir.id).collect();
        *kept = settled.map(|at| (at, Arc::clone(&ids)));
        Ok(ids)
    }

    /// The list of runs in the order that they were started or resumed.
    pub fn index(&self) -> Journal {
        Journal::at(&self.root.join("index.jsonl"))
    }

    /// What `share` has sent, and to which remote.
    pub fn shares(&self) -> Journal {
        Journal::at(&self.root.join("shares.jsonl"))
    }

    /// Where the verdicts of the runs are gathered. It can always be made again.
    pub fn verdict_cache(&self) -> PathBuf {
        self.root.join("verdicts.json")
    }

    /// Where dismissals and answers are kept.
    pub fn rulings(&self) -> PathBuf {
        self.root.join("rulings.json")
    }

    /// A file that is there from `hook install` until `hook uninstall`, whatever becomes of the hook itself.
    pub fn hook_marker(&self) -> PathBuf {
        self.root.join("hook-installed")
    }

    pub fn lock_rulings(&self) -> Result<Lock> {
        make_dir(&self.root)?;
        Lock::take(&self.root, "the dismissals and answers", Duration::ZERO)
    }

    /// Makes the directory of runs, but never the git directory above it.
    fn make_runs_dir(&self) -> Result<PathBuf> {
        let runs = self.root.join("runs");
        make_dir(&self.root)?;
        make_dir(&runs)?;
        Ok(runs)
    }

    /// Closes every run to other users.
    pub fn make_private(&self) -> Result<()> {
        files::make_private(&self.root)
    }

    /// Held from looking for a run to starting it, so that one command typed twice starts one run.
    pub fn lock_starts(&self) -> Result<Lock> {
        Lock::take(&self.make_runs_dir()?, "the list of runs", Duration::ZERO)
    }

    /// Makes the directory for a run that starts now, under an id that no other run has.
    pub fn create(&self) -> Result<RunDir> {
        self.make_runs_dir()?;
        loop {
            let dir = self.dir(&RunId::at(jiff::Timestamp::now()));
            if make_dir(&dir.path)? {
                return Ok(dir);
            }
        }
    }

    /// Makes the directory for a run that another machine has made.
    pub fn create_as(&self, id: &RunId) -> Result<RunDir> {
        self.make_runs_dir()?;
        self.make_private()?;
        let dir = self.dir(id);
        make_dir(&dir.path)?;
        Ok(dir)
    }
}

/// Makes one directory, and says whether it is new.
fn make_dir(path: &Path) -> Result<bool> {
    match std::fs::create_dir(path) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(cause) => Err(Error::io(Stage::State, "write", path, &cause)),
    }
}

impl RunDir {
    pub fn state_file(&self) -> PathBuf {
        self.path.join("state.json")
    }

    pub fn has_state(&self) -> bool {
        self.state_file().exists()
    }

    /// The place of a file that is about to be written. The run's own directory is never made
    /// again: if the repository has moved, that would leave a false git directory behind.
    pub fn place(&self, file: impl AsRef<Path>) -> Result<PathBuf> {
        if self.path.is_dir() {
            return Ok(self.path.join(file));
        }
        let message = format!("{} has been moved or deleted", self.path.display());
        let hint = "run the same command where the repository is now; the answers so far are kept";
        Err(Error::refused(Stage::State, message, hint))
    }

    /// Writes a file that can be made again, such as a brief.
    pub fn write(&self, file: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        files::write(&self.place(file)?, bytes)
    }

    /// Saves what the run froze when it started.
    pub fn write_plan(&self, plan: &impl Serialize) -> Result<()> {
        files::write_json(&self.place(PLAN_FILE)?, plan)
    }

    pub fn read_plan<T: DeserializeOwned>(&self) -> Result<T> {
        let path = self.path.join(PLAN_FILE);
        let plan = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        plan.map_err(|cause| Error {
            hint: "restore that file, or start afresh with --again".into(),
            ..Error::io(Stage::State, "read", &path, &cause)
        })
    }

    /// Refuses if this process is one of the run's own agents or checks. They may never change the
    /// run, not even by outliving the process that started them.
    pub fn ensure_outsider(&self) -> Result<()> {
        if std::env::var("IMPLEMENT_RUN").is_ok_and(|run| run == self.id.as_str()) {
            let message =
                format!("run {} started this process, as one of its agents or checks", self.id);
            return Err(Error::busy(
                message,
                "an agent or check cannot change the run that started it",
            ));
        }
        Ok(())
    }

    /// Takes the right to write this run.
    pub fn lock(&self, patience: Duration) -> Result<Lock> {
        self.ensure_outsider()?;
        Lock::take(&self.path, &format!("run {}", self.id), patience)
    }
}
