//! What the servers need beyond the command line. They answer many callers from one thread, keep no state,
//! and run every job in a process of its own. Nothing that a caller sends leads out of this repository.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::stored_runs::{no_run, own};
use super::{
    Driving, Engine, Event, HandedBack, Input, Job, Options, PipelineCommand, Request, Scope,
    Spawned, Ui,
};
use crate::agents::answers::ballot;
use crate::agents::prompts::Source;
use crate::base::{ChangeId, Error, Result, RunId, Severity, Stage, secrets};
use crate::config::Flags;
use crate::git::Repo;
use crate::pipeline;
use crate::report::{self, Fragment};
use crate::review;
use crate::run::store::{RunDir, Store};
use crate::run::{self, Choice, Feed, RunView, Status, Stored, Tail};
use crate::verdicts::{History, LastWord};

/// How many callers are served at once. The others wait, which bounds the threads and the memory.
const AT_ONCE: usize = 6;

/// The engine of one repository, for use from an asynchronous server.
#[derive(Clone)]
pub struct Remote {
    repo: Arc<Repo>,
    turns: Arc<Semaphore>,
}

/// The work that an answer is about.
#[derive(Serialize, JsonSchema)]
pub struct Place {
    /// The top of the worktree that this is about.
    directory: String,
    /// The branch that this is about; null for a commit that no branch was named for.
    branch: Option<String>,
}

impl Place {
    fn new(directory: &Path, branch: Option<String>) -> Self {
        Self { directory: directory.display().to_string(), branch }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.branch {
            Some(branch) => write!(f, "the branch {branch} in {}", self.directory),
            None => f.write_str(&self.directory),
        }
    }
}

fn worktree_of(record: &Stored) -> Option<&Path> {
    match record {
        Stored::Validate(run) => run.worktree.as_deref(),
        Stored::Pipeline(run) => Some(&run.worktree),
    }
}

/// Nobody is there to be told or asked.
struct Unattended;

impl Ui for Unattended {
    fn event(&self, _: &Event) {}
}

/// A review, as a caller asks for it. The fields mean what the flags of `implement` do.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewWish {
    pub base: Option<String>,
    pub head: Option<String>,
    pub staged: bool,
    pub uncommitted: bool,
    pub task: Option<String>,
    /// The text of a ticket or a specification.
    pub context: Option<String>,
    pub reviewers: Vec<String>,
    pub block_on: Option<Severity>,
    pub fix_rounds: Option<u32>,
    pub budget_usd: Option<f64>,
    pub no_fix: bool,
    pub no_checks: bool,
    pub no_land: bool,
    pub incremental: bool,
    pub again: bool,
    pub trust_checks: bool,
}

impl ReviewWish {
    pub fn request(self) -> Result<Request> {
        let filled = |text: Option<String>| {
            text.map(|it| it.trim().replace("\r\n", "\n")).filter(|it| !it.is_empty())
        };
        let scope = match (filled(self.head), self.staged, self.uncommitted) {
            (None, false, false) => Scope::Branch,
            (Some(revision), false, false) => Scope::Head(revision),
            (None, true, false) => Scope::Staged,
            (None, false, true) => Scope::Uncommitted,
            _ => {
                return Err(Error::refused(
                    Stage::Usage,
                    "head, staged and uncommitted exclude each other",
                    "give one of them",
                ));
            }
        };
        let Self {
            reviewers,
            block_on,
            fix_rounds,
            budget_usd,
            incremental,
            no_fix,
            no_checks,
            no_land,
            again,
            trust_checks,
            ..
        } = self;
        let context = filled(self.context)
            .map(|text| Source { path: "context".into(), text: secrets::mask(&text) });
        let options = Options {
            scope,
            base: filled(self.base),
            task: filled(self.task),
            context: Vec::from_iter(context),
            flags: Flags {
                reviewers,
                block_on,
                fix_rounds,
                budget_usd,
                incremental,
                ..Flags::default()
            },
            no_fix,
            no_checks,
            no_land,
            ..Options::default()
        };
        Ok(Request { options, again, trust_checks, ..Request::default() })
    }
}

/// A run of the pipeline with this name or id. An input that is no string is given as JSON.
pub fn pipeline_job(
    engine: &Engine,
    id: &str,
    inputs: BTreeMap<String, Value>,
    again: bool,
) -> Result<Job> {
    let input = |(key, value): (String, Value)| {
        Input::text(key, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    Ok(Job::Pipeline(PipelineCommand {
        pipeline: engine.pipeline(id)?.name,
        inputs: inputs.into_iter().map(input).collect::<Result<_>>()?,
        config_ref: None,
        again,
        driving: Driving::default(),
    }))
}

/// Which runs to list.
pub struct RunFilter<F> {
    /// Only those older than this one.
    pub before: Option<RunId>,
    pub limit: usize,
    pub wanted: F,
}

impl Remote {
    pub fn open(engine: &Engine) -> Result<Self> {
        Ok(Self { repo: Arc::new(engine.repo()?), turns: Arc::new(Semaphore::new(AT_ONCE)) })
    }

    pub fn root(&self) -> &Path {
        &self.repo.root
    }

    /// The same engine in the worktree that holds `directory`, which must be one of this repository's.
    pub async fn in_worktree(&self, directory: PathBuf) -> Result<Self> {
        let directory = self.root().join(directory);
        let refusal = Error::refused(
            Stage::Repository,
            format!(
                "{} is in no worktree of the repository at {}",
                directory.display(),
                self.root().display()
            ),
            "give the absolute path of one; for another repository, run `implement` there",
        );
        match self.ask(async move |_| Repo::discover(&directory)).await {
            Ok(repo) if repo.common_dir == self.repo.common_dir => {
                Ok(Self { repo: Arc::new(repo), turns: Arc::clone(&self.turns) })
            }
            _ => Err(refusal),
        }
    }

    /// The same engine in the worktree that `run` began in, or in this one if that is gone.
    pub async fn in_worktree_of(&self, run: &RunId) -> Result<Self> {
        let run = run.clone();
        let view = self.ask(async move |engine| engine.view(Some(&run))).await?;
        let directory = worktree_of(&view.record).unwrap_or(self.root());
        let there = self.in_worktree(directory.to_owned()).await;
        Ok(there.unwrap_or_else(|_| self.clone()))
    }

    /// Does `work` on a thread of its own.
    pub async fn ask<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let broken = |cause: String| {
            Error::refused(Stage::State, format!("the work broke off: {cause}"), "try again")
                .mid_run()
        };
        let (turn, dir): (_, PathBuf) =
            (Arc::clone(&self.turns).acquire_owned().await, self.repo.root.clone());
        let done = tokio::task::spawn_blocking(move || {
            let (_turn, runtime) =
                (turn, tokio::runtime::Builder::new_current_thread().enable_all().build());
            runtime
                .map_err(|it| broken(it.to_string()))?
                .block_on(work(&Engine::open(dir, Rc::new(Unattended))))
        });
        done.await.map_err(|it| broken(it.to_string()))?
    }

    fn store(&self) -> Store {
        Store::new(&self.repo.common_dir)
    }

    pub fn has_run(&self, run: &RunId) -> bool {
        self.store().dir(run).has_state()
    }

    pub fn tail(&self, run: &RunId, seen: u64) -> Tail {
        Tail::after(self.store().dir(run), seen)
    }

    pub fn feed(&self, since: Timestamp) -> Feed {
        Feed::new(self.store(), since)
    }

    /// A page of runs, newest first. One that cannot be read is left out.
    pub async fn runs(
        &self,
        filter: RunFilter<impl Fn(&RunView) -> bool + Send + 'static>,
    ) -> Result<Vec<RunView>> {
        let store = self.store();
        self.ask(async move |_| {
            let view = |dir: RunDir| {
                let record = run::load(&dir).ok()?;
                let is_driven = record.status().is_open() && run::is_driven(&dir);
                Some(RunView {
                    record,
                    is_driven,
                    moved_to: None,
                    doubt: None,
                    request: Vec::new(),
                    handed: None,
                })
            };
            let ids = store.ids()?;
            let older = &ids[ids
                .partition_point(|id| filter.before.as_ref().is_some_and(|before| id >= before))..];
            Ok(older
                .iter()
                .filter_map(|id| view(store.dir(id)))
                .filter(filter.wanted)
                .take(filter.limit)
                .collect())
        })
        .await
    }
}

impl Engine {
    /// This worktree, and the branch that is checked out.
    pub fn place(&self) -> Result<Place> {
        let repo = self.repo()?;
        let branch = repo.head().ok().and_then(|head| head.branch.clone());
        Ok(Place::new(&repo.root, branch))
    }

    /// This worktree, and the branch that `revision` names.
    pub fn place_at(&self, revision: &str) -> Result<Place> {
        let repo = self.repo()?;
        Ok(Place::new(&repo.root, repo.branch_named(revision)?))
    }

    /// The worktree and the branch of a run. A pipeline records no branch, and gets the present one.
    pub fn place_of(&self, view: &RunView) -> Result<Place> {
        let mut place = self.place()?;
        if let Some(worktree) = worktree_of(&view.record) {
            place.directory = worktree.display().to_string();
        }
        if let Stored::Validate(run) = &view.record {
            place.branch.clone_from(&run.branch);
        }
        Ok(place)
    }

    /// The latest run of the branch that is checked out.
    pub fn latest_run(&self) -> Result<RunId> {
        Ok(own(&self.repo()?, None, Choice::Any)?.id)
    }

    /// Starts the job in the background, and gives its run, which may be one that had done it already.
    pub fn start(&self, job: &Job) -> Result<RunId> {
        self.spawn(job).map(|(Spawned::Begun(run) | Spawned::Ended(run))| run)
    }

    /// The change that `options` name, and the run that has last judged it.
    pub(super) fn last_word(&self, options: &Options) -> Result<(ChangeId, Option<LastWord>)> {
        let repo = self.repo()?;
        let (base, head) = review::range(&repo, options)?;
        let print = repo.objects()?.fingerprint(&base, &head)?;
        let run = History::load(&repo)?.last_word(&print);
        Ok((print.change, run))
    }

    /// [`Self::start`] for a coding agent, which gets no second opinion: files that have failed are
    /// reviewed only on the terms that they failed on, whose verdict is then carried.
    pub fn start_for_an_agent(&self, mut request: Request) -> Result<RunId> {
        if let (_, Some(LastWord { run, is_failure: true })) = self.last_word(&request.options)? {
            let failed =
                review::options_of(&self.select(&self.repo()?, Some(&run), Choice::Any)?)?;
            let Options { scope, no_fix, no_land, .. } = request.options;
            request.options = Options { scope, no_fix, no_land, task: None, ..failed };
        }
        self.start(&Job::Review(request))
    }

    /// Takes a run further in the background, or with `afresh` asks the same again as a new one.
    pub fn retry(&self, run: &RunId, afresh: bool) -> Result<RunId> {
        let repo = self.repo()?;
        let dir = self.select(&repo, Some(run), Choice::Any)?;
        let record = run::load(&dir)?;
        if record.status() == Status::Abandoned && !afresh {
            let message = format!("run {run} was given up, so it cannot be resumed");
            return Err(Error::refused(
                Stage::State,
                message,
                "ask afresh with the strategy from-start",
            ));
        }
        let job = match (&record, afresh) {
            (Stored::Pipeline(_), false) => {
                Job::ResumePipeline { run: Some(dir.id), driving: Driving::default() }
            }
            (Stored::Pipeline(_), true) => Job::Pipeline(PipelineCommand::again(&repo, &dir)?),
            (Stored::Validate(_), false) => {
                Job::Review(Request { run: Some(dir.id), ..Request::default() })
            }
            (Stored::Validate(old), true) => {
                let options = review::options_of(&dir)?;
                if !matches!(options.scope, Scope::Head(_)) && old.branch != repo.head()?.branch {
                    return Err(Error::refused(
                        Stage::State,
                        format!("run {run} is of another branch"),
                        "check that branch out first",
                    ));
                }
                Job::Review(Request { options, again: true, ..Request::default() })
            }
        };
        self.start(&job)
    }

    /// The inputs of a pipeline's run; none for a review.
    pub fn inputs(&self, run: &RunId) -> Result<BTreeMap<String, String>> {
        Ok(pipeline::inputs_of(&self.select(&self.repo()?, Some(run), Choice::Any)?)
            .unwrap_or_default())
    }

    /// Hands in the vote or the text of the person whom a pipeline waits for, and lets the run go on.
    /// `seat` is the name of the awaited return, so that a late answer cannot count for a later draft.
    pub async fn vote(
        &self,
        run: &RunId,
        seat: Option<&str>,
        approves: Option<bool>,
        text: &str,
    ) -> Result<RunId> {
        let Stored::Pipeline(record) = self.view(Some(run))?.record else {
            return Err(no_run(Choice::Pipeline));
        };
        let awaited = record
            .for_a_person()
            .filter(|(entry, _)| seat.is_none_or(|seat| entry.return_path.ends_with(seat)));
        let (entry, is_vote) = awaited.ok_or_else(|| {
            Error::refused(
                Stage::State,
                format!("run {run} does not wait for that answer"),
                "look at the run again",
            )
        })?;
        let text = match (is_vote, approves) {
            (true, Some(approves)) => ballot(approves, text),
            (false, _) if !text.trim().is_empty() => text.to_owned(),
            _ => {
                return Err(Error::refused(
                    Stage::Usage,
                    "the answer is empty",
                    "give `approve` for a vote, and `text` for a text",
                ));
            }
        };
        self.receive(Some(run), &entry.return_path, |_| {
            Ok(HandedBack { text, ..HandedBack::default() })
        })
        .await?;
        self.retry(run, false)
    }

    /// The run's report, with the forms by which a person acts on it.
    pub fn live_page(&self, run: &RunId) -> Result<Fragment> {
        let mut view = self.view(Some(run))?;
        view.doubt = super::stored_runs::doubt(&self.repo()?, &view)?;
        let edits = self.edits(Some(run)).map(|it| it.patch).unwrap_or_default();
        report::live_html(&view, &self.repo()?.objects()?, &edits)
    }
}
