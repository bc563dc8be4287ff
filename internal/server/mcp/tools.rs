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

use super::session::McpSession;
use crate::base::{Error, Result, RunId, Stage, text};
use crate::commands::{self, Context, Resumption, ReviewRequest, RunFilter, Workplace};
use crate::report::{self, Digest, RunReport};
use crate::run::store::RunDir;
use crate::run::{Status, Stored};
use crate::server::pool::CommandPool;
use crate::verdicts::{RunState, RunView, RunViewer, Verification, VerifyOptions, VerifyRequest};

const LONGEST_WAIT_SECONDS: f64 = 40.0;
const POLL: Duration = Duration::from_millis(100);

// A model's context is small, so each list is cut short.
const MOST_WARNINGS: usize = 10;
const MOST_LOG_LINES: usize = 50;
const MOST_RUNS: usize = 50;
const DEFAULT_RUNS: usize = 20;
const MOST_OF_A_VERIFICATION: usize = 20;

/// The argument that every tool takes.
const DIRECTORY: &str = "directory";
const ABOUT_DIRECTORY: &str = "The absolute path of the directory that you work in. Always give it: without it, the worktree \
    in which your session began is meant.";

/// What a tool is called with, besides its own arguments.
struct Caller<'a> {
    session: &'a McpSession,
    request: &'a RequestContext<RoleServer>,
    directory: Option<PathBuf>,
}

/// A result, with the work that it is about.
#[derive(Serialize, JsonSchema)]
struct Located<T> {
    #[serde(flatten)]
    place: Workplace,
    #[serde(flatten)]
    answer: T,
    /// What the user should hear about a run that has just started.
    warnings: Vec<String>,
}

impl<T> Located<T> {
    fn new(place: Workplace, answer: T) -> Self {
        Self { place, answer, warnings: Vec::new() }
    }
}

trait McpTool: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const ABOUT: &str;
    const ONLY_READS: bool = true;
    /// Whether it sets a run going, which `wait_run` then means.
    const STARTS: bool = false;
    type Answer: Serialize + JsonSchema + 'static;
    async fn call(self, caller: Caller<'_>) -> Result<Located<Self::Answer>>;
}

pub(super) fn describe_all() -> Vec<Tool> {
    vec![
        describe::<StartReview>(),
        describe::<WaitRun>(),
        describe::<GetRun>(),
        describe::<GetRunLogs>(),
        describe::<ListRuns>(),
        describe::<ResumeRun>(),
        describe::<CancelRun>(),
        describe::<Verify>(),
        describe::<ListPipelines>(),
        describe::<RunPipeline>(),
    ]
}

/// `None` if there is no such tool.
pub(super) async fn call_by_name(
    name: &str,
    arguments: JsonObject,
    session: &McpSession,
    request: &RequestContext<RoleServer>,
) -> Option<Result<Value>> {
    Some(match name {
        StartReview::NAME => call_tool::<StartReview>(arguments, session, request).await,
        WaitRun::NAME => call_tool::<WaitRun>(arguments, session, request).await,
        GetRun::NAME => call_tool::<GetRun>(arguments, session, request).await,
        GetRunLogs::NAME => call_tool::<GetRunLogs>(arguments, session, request).await,
        ListRuns::NAME => call_tool::<ListRuns>(arguments, session, request).await,
        ResumeRun::NAME => call_tool::<ResumeRun>(arguments, session, request).await,
        CancelRun::NAME => call_tool::<CancelRun>(arguments, session, request).await,
        Verify::NAME => call_tool::<Verify>(arguments, session, request).await,
        ListPipelines::NAME => call_tool::<ListPipelines>(arguments, session, request).await,
        RunPipeline::NAME => call_tool::<RunPipeline>(arguments, session, request).await,
        _ => return None,
    })
}

fn describe<T: McpTool>() -> Tool {
    let mut tool = Tool::new(T::NAME, T::ABOUT, JsonObject::new())
        .with_input_schema::<T>()
        .with_output_schema::<Located<T::Answer>>();
    let schema = Arc::make_mut(&mut tool.input_schema);
    let properties = schema.entry("properties").or_insert(json!({}));
    properties[DIRECTORY] = json!({ "type": "string", "description": ABOUT_DIRECTORY });
    tool.with_annotations(ToolAnnotations::new().read_only(T::ONLY_READS).destructive(false))
}

async fn call_tool<T: McpTool>(
    mut arguments: JsonObject,
    session: &McpSession,
    request: &RequestContext<RoleServer>,
) -> Result<Value> {
    if T::STARTS {
        session.note_start();
    }
    let directory = parse(arguments.remove(DIRECTORY).unwrap_or_default())?;
    let caller = Caller { session, request, directory };
    let tool: T = parse(arguments.into())?;
    Ok(json!(tool.call(caller).await?))
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).map_err(|cause| {
        Error::refused(Stage::Usage, format!("wrong arguments: {cause}"), "see the tool's schema")
    })
}

/// A run as it stands. A pass that a later review has failed is refused, and never given as one.
fn digest(context: &Context, run: &RunId) -> Result<Located<Digest>> {
    located_digest(context, &commands::current_view(context, Some(run))?)
}

fn located_digest(context: &Context, view: &RunView) -> Result<Located<Digest>> {
    let place = commands::workplace_of(context, &view.record)?;
    Ok(Located::new(place, report::to_digest(&RunReport::of(view))))
}

/// Has `begin` set a run going, and gives that run with the warnings of its start.
async fn start(
    session: &McpSession,
    worktree: &CommandPool,
    begin: impl FnOnce(&Context) -> Result<RunId> + Send + 'static,
) -> Result<Located<Digest>> {
    let root = worktree.root().to_owned();
    let started = worktree.run(move |context| {
        let (context, warnings) = context.logging_warnings_in(root);
        let place = commands::workplace(&context)?;
        let run = begin(&context).map_err(|error| Error {
            message: format!("no run was started for {place}: {}", error.message),
            ..error
        })?;
        let mut result = digest(&context, &run)?;
        result.warnings = warnings.take();
        result.warnings.truncate(MOST_WARNINGS);
        Ok(result)
    });
    let result = started.await?;
    session.note_run(worktree, &result.answer.run_id).await;
    Ok(result)
}

// The part of a `ReviewRequest` that an agent may set. It cannot choose its reviewers, skip or trust the
// checks, or ask again.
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
    /// The text of the ticket that the change must meet. The branch remembers it.
    context: Option<String>,
    /// Drop the ticket that the branch remembers.
    no_context: bool,
    /// Only review. Without this, another model fixes the findings and the branch takes its commits.
    no_fix: bool,
    /// Leave those commits on a branch of their own.
    no_land: bool,
    /// After a pass, show reviewers only what is new.
    incremental: bool,
}

impl McpTool for StartReview {
    const NAME: &str = "start_review";
    const ABOUT: &str = "Start a paid review of the branch that is checked out in `directory`, in the background. Follow it with wait_run.";
    const ONLY_READS: bool = false;
    const STARTS: bool = true;
    type Answer = Digest;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let request = ReviewRequest {
            base: self.base,
            head: self.head,
            staged: self.staged,
            uncommitted: self.uncommitted,
            context: self.context,
            no_context: self.no_context,
            no_fix: self.no_fix,
            no_land: self.no_land,
            incremental: self.incremental,
            ..ReviewRequest::default()
        };
        let job = request.without_blanks().into_job()?;
        start(caller.session, &worktree, |context| commands::start_for_an_agent(context, job)).await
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

impl McpTool for WaitRun {
    const NAME: &str = "wait_run";
    const ABOUT: &str = "Wait for a run, up to 40 seconds. Call it again while `running` is true.";
    type Answer = Digest;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let started = Instant::now();
        let limit = self.timeout_seconds.unwrap_or(LONGEST_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS);
        let request = caller.request;
        let (worktree, run) = caller.session.find_run(self.run_id, caller.directory).await?;
        let id = run.clone();
        let mut tail =
            worktree.run(move |context| commands::events_of_run(context, &id, 0)).await?;
        loop {
            let (events, goes_on) = tail.advance()?;
            if let Some(token) = request.meta.get_progress_token()
                && let Some((number, logged)) = events.last()
            {
                let progress = ProgressNotificationParam::new(token, *number as f64)
                    .with_message(report::event_line(&logged.event));
                // A client that does not listen loses nothing.
                let _ = request.peer.notify_progress(progress).await;
            }
            // Cancelling ends the wait, and not the run.
            if !goes_on || request.ct.is_cancelled() || started.elapsed().as_secs_f64() >= limit {
                return worktree.run(move |context| digest(context, &run)).await;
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

impl McpTool for GetRun {
    const NAME: &str = "get_run";
    const ABOUT: &str = "Get a run's outcome, the findings that block, and a pipeline's text.";
    type Answer = Digest;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let (worktree, run) = caller.session.find_run(self.run_id, caller.directory).await?;
        worktree.run(move |context| digest(context, &run)).await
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

impl McpTool for GetRunLogs {
    const NAME: &str = "get_run_logs";
    const ABOUT: &str = "Get the last 50 lines of a run's log.";
    type Answer = Logs;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Logs>> {
        let (worktree, run) = caller.session.find_run(Some(self.run_id), caller.directory).await?;
        worktree.run(move |context| last_log_lines(context, &run)).await
    }
}

fn last_log_lines(context: &Context, run: &RunId) -> Result<Located<Logs>> {
    let (events, _) = commands::events_of_run(context, run, 0)?.advance()?;
    let earlier_lines = events.len().saturating_sub(MOST_LOG_LINES);
    let mut lines = Vec::new();
    for (_, logged) in &events[earlier_lines..] {
        lines.push(report::event_line(&logged.event));
    }
    let view = commands::view(context, Some(run))?;
    let place = commands::workplace_of(context, &view.record)?;
    Ok(Located::new(place, Logs { lines, earlier_lines }))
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
    runs: Vec<ListedRun>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Listed")]
struct ListedRun {
    run_id: RunId,
    status: Status,
    branch: Option<String>,
    pipeline_id: Option<String>,
    state: RunState,
    /// Whether `verify` accepts the run's commit now.
    verified: bool,
}

impl ListedRun {
    fn of(view: &RunView) -> Self {
        let record = &view.record;
        Self {
            run_id: record.id().clone(),
            status: record.status(),
            branch: match record {
                Stored::Validate(run) => run.branch.clone(),
                Stored::Pipeline(_) => None,
            },
            pipeline_id: pipeline_id(record).cloned(),
            state: view.state,
            verified: view.verified,
        }
    }
}

fn pipeline_id(record: &Stored) -> Option<&String> {
    match record {
        Stored::Validate(_) => None,
        Stored::Pipeline(run) => Some(&run.pipeline),
    }
}

impl McpTool for ListRuns {
    const NAME: &str = "list_runs";
    const ABOUT: &str = "List this repository's runs, newest first.";
    type Answer = Runs;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Runs>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let limit = self.limit.unwrap_or(DEFAULT_RUNS).min(MOST_RUNS);
        let is_wanted = move |_: &RunDir, record: &Stored, _: &mut RunViewer| {
            self.status.is_none_or(|status| status == record.status())
                && self.pipeline_id.as_ref().is_none_or(|id| pipeline_id(record) == Some(id))
        };
        let filter = RunFilter { before: None, limit, branch: None, is_wanted };
        let page = worktree.run(move |context| commands::page_of_runs(context, filter)).await?;
        let runs = page.iter().map(ListedRun::of).collect();
        let place = worktree.run(commands::workplace).await?;
        Ok(Located::new(place, Runs { runs }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResumeRun {
    run_id: RunId,
}

impl McpTool for ResumeRun {
    const NAME: &str = "resume_run";
    const ABOUT: &str = "Resume an unfinished run in the background. No answer is paid for twice.";
    const ONLY_READS: bool = false;
    const STARTS: bool = true;
    type Answer = Digest;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let (worktree, run) = caller.session.find_run(Some(self.run_id), caller.directory).await?;
        let resume = move |context: &Context| {
            if commands::view(context, Some(&run))?.record.status().is_open() {
                commands::resume(context, &run, &Resumption::default())?;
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

impl McpTool for CancelRun {
    const NAME: &str = "cancel_run";
    const ABOUT: &str = "Stop a run that is under way. It can be resumed.";
    const ONLY_READS: bool = false;
    type Answer = Digest;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let (worktree, run) = caller.session.find_run(Some(self.run_id), caller.directory).await?;
        worktree
            .run(move |context| located_digest(context, &commands::cancel(context, Some(&run))?))
            .await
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

impl McpTool for Verify {
    const NAME: &str = "verify";
    const ABOUT: &str =
        "Check whether a commit has passed the review that its target asks for. It calls no model.";
    type Answer = Verification;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Verification>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let request = VerifyRequest {
            revision: self.revision.unwrap_or("HEAD".into()),
            base: self.base,
            options: VerifyOptions { carry: self.carry, strict: self.strict, no_checks: false },
            ..VerifyRequest::default()
        };
        let verify = move |context: &Context| {
            let mut verification = commands::verify(context, &request)?;
            // The next step may be one that only a person may take.
            verification.next = None;
            verification.runs.truncate(MOST_OF_A_VERIFICATION);
            verification.notes.truncate(MOST_OF_A_VERIFICATION);
            Ok(Located::new(commands::workplace_at(context, &request.revision)?, verification))
        };
        worktree.run(verify).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListPipelines {}

#[derive(Serialize, JsonSchema)]
struct Pipelines {
    pipelines: Vec<ListedPipeline>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Pipeline")]
struct ListedPipeline {
    id: String,
    description: Option<String>,
    inputs: Vec<String>,
}

impl McpTool for ListPipelines {
    const NAME: &str = "list_pipelines";
    const ABOUT: &str = "List the pipelines that put a design, a document or a question to several models, with their inputs.";
    type Answer = Pipelines;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Pipelines>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let mut pipelines = Vec::new();
        for entry in worktree.run(|context| commands::pipelines(context, None)).await? {
            let description = entry.error.or(entry.description);
            pipelines.push(ListedPipeline {
                id: entry.id.unwrap_or(entry.name),
                description: description.map(|words| text::one_line(&words, 300)),
                inputs: entry.inputs,
            });
        }
        let place = worktree.run(commands::workplace).await?;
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

impl McpTool for RunPipeline {
    const NAME: &str = "run_pipeline";
    const ABOUT: &str =
        "Start a paid run of a pipeline, in the background. Follow it with wait_run.";
    const ONLY_READS: bool = false;
    const STARTS: bool = true;
    type Answer = Digest;

    async fn call(self, caller: Caller<'_>) -> Result<Located<Digest>> {
        let worktree = caller.session.worktree(caller.directory).await?;
        let begin = move |context: &Context| {
            let job = commands::pipeline_job(context, &self.pipeline_id, self.inputs, false)?;
            commands::start(context, &job)
        };
        start(caller.session, &worktree, begin).await
    }
}
