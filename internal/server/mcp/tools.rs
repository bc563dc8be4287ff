//! The tools. Each is the type of its arguments, whose comments become its schema's descriptions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{JsonObject, ProgressNotificationParam, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::session::Session;
use crate::base::{Error, Result, RunId, Stage, text};
use crate::commands::{
    Engine, Place, Remote, ReviewWish, RunFilter, Verification, VerifyOptions, VerifyRequest,
    pipeline_job,
};
use crate::report::{self, Digest};
use crate::run::{RunView, Status, Stored};

const LONGEST_WAIT: f64 = 40.0;
const POLL: Duration = Duration::from_millis(100);
const MOST_WARNINGS: usize = 10;

/// The argument that every tool takes.
const DIRECTORY: &str = "directory";
const ABOUT_DIRECTORY: &str = "The absolute path of the directory that you work in. Always give it: without it, the worktree \
    in which your session began is meant.";

type Context = RequestContext<RoleServer>;

/// What a tool is called with, besides its own arguments.
struct Caller<'a> {
    session: &'a Session,
    context: &'a Context,
    directory: Option<PathBuf>,
}

/// A result, with the work that it is about.
#[derive(Serialize, JsonSchema)]
struct Located<T> {
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    answer: T,
    /// What the user should hear about a run that has just started.
    warnings: Vec<String>,
}

impl<T> Located<T> {
    fn new(place: Place, answer: T) -> Self {
        Self { place, answer, warnings: Vec::new() }
    }
}

trait Call: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const ABOUT: &str;
    const ONLY_READS: bool = true;
    /// Whether it sets a run going, which `wait_run` then means.
    const STARTS: bool = false;
    type Answer: Serialize + JsonSchema + 'static;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Self::Answer>>;
}

macro_rules! tools {
    ($($tool:ty),*) => {
        pub(super) fn described() -> Vec<Tool> {
            vec![$(describe::<$tool>()),*]
        }

        /// `None` if there is no such tool.
        pub(super) async fn call(name: &str, arguments: JsonObject, session: &Session, context: &Context) -> Option<Result<Value>> {
            $(if name == <$tool>::NAME {
                return Some(call_tool::<$tool>(arguments, session, context).await);
            })*
            None
        }
    };
}
tools!(
    StartReview,
    WaitRun,
    GetRun,
    GetRunLogs,
    ListRuns,
    ResumeRun,
    CancelRun,
    Verify,
    ListPipelines,
    RunPipeline
);

fn describe<T: Call>() -> Tool {
    let mut tool = Tool::new(T::NAME, T::ABOUT, JsonObject::new())
        .with_input_schema::<T>()
        .with_output_schema::<Located<T::Answer>>();
    let schema = Arc::make_mut(&mut tool.input_schema);
    let properties = schema.entry("properties").or_insert(json!({}));
    properties[DIRECTORY] = json!({ "type": "string", "description": ABOUT_DIRECTORY });
    tool.with_annotations(ToolAnnotations::new().read_only(T::ONLY_READS).destructive(false))
}

async fn call_tool<T: Call>(
    mut arguments: JsonObject,
    session: &Session,
    context: &Context,
) -> Result<Value> {
    if T::STARTS {
        session.note_start();
    }
    let caller = Caller {
        session,
        context,
        directory: parse(arguments.remove(DIRECTORY).unwrap_or_default())?,
    };
    let tool: T = parse(arguments.into())?;
    Ok(json!(tool.call(caller).await?))
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).map_err(|cause| {
        Error::refused(Stage::Usage, format!("wrong arguments: {cause}"), "see the tool's schema")
    })
}

/// A run as it stands. A pass that a later review has failed is refused, and never given as one.
fn digest(engine: &Engine, run: &RunId) -> Result<Located<Digest>> {
    let view = engine.standing(Some(run))?;
    Ok(Located::new(engine.place_of(&view)?, report::digest(&view)))
}

/// Has `begin` set a run going, and gives that run with the warnings of its start.
async fn start(
    session: &Session,
    worktree: &Remote,
    begin: impl FnOnce(&Engine) -> Result<RunId> + Send + 'static,
) -> Result<Located<Digest>> {
    let root = worktree.root().to_owned();
    let work = async move |engine: &Engine| {
        let (engine, warnings) = engine.keeping_warnings_in(root);
        let place = engine.place()?;
        let run = begin(&engine).map_err(|error| Error {
            message: format!("no run was started for {place}: {}", error.message),
            ..error
        })?;
        let mut result = digest(&engine, &run)?;
        result.warnings = warnings.take();
        result.warnings.truncate(MOST_WARNINGS);
        Ok(result)
    };
    let result = worktree.ask(work).await?;
    session.note_run(worktree, &result.answer.run_id).await;
    Ok(result)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct StartReview {
    /// Review from the merge base with this revision, and not with the default branch.
    base: Option<String>,
    /// Review this commit, and not the branch that is checked out.
    head: Option<String>,
    /// Review what is staged.
    staged: bool,
    /// Review the uncommitted work.
    uncommitted: bool,
    /// The text of the ticket that the change must meet.
    context: Option<String>,
    /// Only review. Without this, another model fixes the findings and the branch takes its commits.
    no_fix: bool,
    /// Leave those commits on a branch of their own.
    no_land: bool,
    /// After a pass, show reviewers only what is new.
    incremental: bool,
}

impl Call for StartReview {
    const NAME: &str = "start_review";
    const ABOUT: &str = "Start a paid review of the branch that is checked out in `directory`, in the background. Follow it with wait_run.";
    const ONLY_READS: bool = false;
    const STARTS: bool = true;
    type Answer = Digest;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let wish = ReviewWish {
            base: self.base,
            head: self.head,
            staged: self.staged,
            uncommitted: self.uncommitted,
            context: self.context,
            no_fix: self.no_fix,
            no_land: self.no_land,
            incremental: self.incremental,
            ..ReviewWish::default()
        };
        let request = wish.request()?;
        start(caller.session, &worktree, |engine| engine.start_for_an_agent(request)).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitRun {
    /// Without it, the run that you last started, or else the branch's latest.
    run_id: Option<RunId>,
    /// At most 40, which is also the default.
    timeout_seconds: Option<f64>,
}

impl Call for WaitRun {
    const NAME: &str = "wait_run";
    const ABOUT: &str = "Wait for a run, up to 40 seconds. Call it again while `running` is true.";
    type Answer = Digest;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let started = Instant::now();
        let limit = self.timeout_seconds.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT);
        let context = caller.context;
        let (worktree, run) = caller.session.run(self.run_id, caller.directory).await?;
        let mut tail = worktree.tail(&run, 0);
        loop {
            let (events, goes_on) = tail.advance()?;
            if let Some(token) = context.meta.get_progress_token()
                && let Some((number, logged)) = events.last()
            {
                let progress = ProgressNotificationParam::new(token, *number as f64)
                    .with_message(report::event_line(&logged.event));
                // A client that does not listen loses nothing.
                let _ = context.peer.notify_progress(progress).await;
            }
            // Cancelling ends the wait, and not the run.
            if !goes_on || context.ct.is_cancelled() || started.elapsed().as_secs_f64() >= limit {
                return worktree.ask(async move |engine| digest(engine, &run)).await;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetRun {
    /// Without it, the run that you last started, or else the branch's latest.
    run_id: Option<RunId>,
}

impl Call for GetRun {
    const NAME: &str = "get_run";
    const ABOUT: &str = "Get a run's outcome, the findings that stand, and a pipeline's text.";
    type Answer = Digest;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let (worktree, run) = caller.session.run(self.run_id, caller.directory).await?;
        worktree.ask(async move |engine| digest(engine, &run)).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetRunLogs {
    run_id: RunId,
}

#[derive(Serialize, JsonSchema)]
struct Logs {
    lines: Vec<String>,
    earlier_lines: usize,
}

impl Call for GetRunLogs {
    const NAME: &str = "get_run_logs";
    const ABOUT: &str = "Get the last 50 lines of a run's log.";
    type Answer = Logs;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Logs>> {
        let (worktree, run) = caller.session.run(Some(self.run_id), caller.directory).await?;
        let (events, _) = worktree.tail(&run, 0).advance()?;
        let earlier_lines = events.len().saturating_sub(50);
        let lines = events[earlier_lines..]
            .iter()
            .map(|(_, logged)| report::event_line(&logged.event))
            .collect();
        let place =
            worktree.ask(async move |engine| engine.place_of(&engine.view(Some(&run))?)).await?;
        Ok(Located::new(place, Logs { lines, earlier_lines }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListRuns {
    pipeline_id: Option<String>,
    status: Option<Status>,
    /// 20 unless it is given, and at most 50.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Runs {
    runs: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    run_id: RunId,
    status: Status,
    branch: Option<String>,
    pipeline_id: Option<String>,
}

impl Listed {
    fn of(view: &RunView) -> Self {
        let (branch, pipeline_id) = match &view.record {
            Stored::Validate(run) => (run.branch.clone(), None),
            Stored::Pipeline(run) => (None, Some(run.pipeline.clone())),
        };
        Self { run_id: view.record.id().clone(), status: view.record.status(), branch, pipeline_id }
    }
}

impl Call for ListRuns {
    const NAME: &str = "list_runs";
    const ABOUT: &str = "List this repository's runs, newest first.";
    type Answer = Runs;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Runs>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let wanted = move |view: &RunView| {
            self.status.is_none_or(|status| status == view.record.status())
                && (self.pipeline_id.is_none() || self.pipeline_id == Listed::of(view).pipeline_id)
        };
        let filter = RunFilter { before: None, limit: self.limit.unwrap_or(20).min(50), wanted };
        let runs = worktree.runs(filter).await?.iter().map(Listed::of).collect();
        let place = worktree.ask(async |engine| engine.place()).await?;
        Ok(Located::new(place, Runs { runs }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResumeRun {
    run_id: RunId,
}

impl Call for ResumeRun {
    const NAME: &str = "resume_run";
    const ABOUT: &str = "Resume an unfinished run in the background. No answer is paid for twice.";
    const ONLY_READS: bool = false;
    const STARTS: bool = true;
    type Answer = Digest;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let (worktree, run) = caller.session.run(Some(self.run_id), caller.directory).await?;
        let resume = move |engine: &Engine| {
            if engine.view(Some(&run))?.record.status().is_open() {
                engine.retry(&run, false)?;
            }
            Ok(run)
        };
        start(caller.session, &worktree, resume).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CancelRun {
    run_id: RunId,
}

impl Call for CancelRun {
    const NAME: &str = "cancel_run";
    const ABOUT: &str = "Stop a run that is under way. It can be resumed.";
    const ONLY_READS: bool = false;
    type Answer = Digest;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let (worktree, run) = caller.session.run(Some(self.run_id), caller.directory).await?;
        let cancel = async move |engine: &Engine| {
            let view = engine.cancel(Some(&run))?;
            Ok(Located::new(engine.place_of(&view)?, report::digest(&view)))
        };
        worktree.ask(cancel).await
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Verify {
    /// Without it, HEAD.
    revision: Option<String>,
    /// The target, if it is not the default branch.
    base: Option<String>,
    /// Also accept a verdict on other commits with the same change.
    carry: bool,
    /// Refuse all but a plain pass at the first asking.
    strict: bool,
}

impl Call for Verify {
    const NAME: &str = "verify";
    const ABOUT: &str =
        "Check whether a commit has passed the review that its target asks for. It calls no model.";
    type Answer = Verification;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Verification>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let inquiry = VerifyRequest {
            revision: self.revision.unwrap_or("HEAD".into()),
            base: self.base,
            config_ref: None,
            rigour: VerifyOptions { carry: self.carry, strict: self.strict, no_checks: false },
            shared: false,
            remote: None,
        };
        let verify = async move |engine: &Engine| {
            let mut verification = engine.verify(&inquiry)?;
            // The next step may be one that only a person may take.
            verification.next = None;
            verification.runs.truncate(20);
            verification.notes.truncate(20);
            Ok(Located::new(engine.place_at(&inquiry.revision)?, verification))
        };
        worktree.ask(verify).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListPipelines {}

#[derive(Serialize, JsonSchema)]
struct Pipelines {
    pipelines: Vec<Pipeline>,
}

#[derive(Serialize, JsonSchema)]
struct Pipeline {
    id: String,
    description: Option<String>,
    inputs: Vec<String>,
}

impl Call for ListPipelines {
    const NAME: &str = "list_pipelines";
    const ABOUT: &str = "List the pipelines that put a design, a document or a question to several models, with their inputs.";
    type Answer = Pipelines;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Pipelines>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let mut pipelines = Vec::new();
        for entry in worktree.ask(async |engine| engine.pipelines(None)).await? {
            let description = entry.error.or(entry.description);
            pipelines.push(Pipeline {
                id: entry.id.unwrap_or(entry.name),
                description: description.map(|words| text::one_line(&words, 300)),
                inputs: entry.inputs,
            });
        }
        let place = worktree.ask(async |engine| engine.place()).await?;
        Ok(Located::new(place, Pipelines { pipelines }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RunPipeline {
    pipeline_id: String,
    /// Each is text, and never names a file.
    #[serde(default)]
    inputs: BTreeMap<String, Value>,
}

impl Call for RunPipeline {
    const NAME: &str = "run_pipeline";
    const ABOUT: &str =
        "Start a paid run of a pipeline, in the background. Follow it with wait_run.";
    const ONLY_READS: bool = false;
    const STARTS: bool = true;
    type Answer = Digest;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let begin = move |engine: &Engine| {
            let job = pipeline_job(engine, &self.pipeline_id, self.inputs, false)?;
            engine.start(&job)
        };
        start(caller.session, &worktree, begin).await
    }
}
