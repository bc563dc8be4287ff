//! The tools. Each is the type of its arguments, whose comments become its schema's descriptions.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{ProgressNotificationParam, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::{
    Engine, Inquiry, Remote, ReviewWish, Rigour, RunFilter, Verification, pipeline_job,
};
use crate::record::{RunView, Status, Stored};
use crate::report::{self, Digest};
use crate::shared::{Error, Result, RunId, Stage, text};

const LONGEST_WAIT: f64 = 40.0;
const POLL: Duration = Duration::from_millis(100);

type Context = RequestContext<RoleServer>;

trait Call: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const ABOUT: &str;
    const ONLY_READS: bool = true;
    type Answer: Serialize + JsonSchema + 'static;
    async fn call(self, remote: &Remote, context: &Context) -> Result<Self::Answer>;
}

macro_rules! tools {
    ($($tool:ty),*) => {
        pub(super) fn described() -> Vec<Tool> {
            vec![$(describe::<$tool>()),*]
        }

        /// `None` if there is no such tool.
        pub(super) async fn call(name: &str, arguments: Value, remote: &Remote, context: &Context) -> Option<Result<Value>> {
            let wrong = |cause| Error::refused(Stage::Usage, format!("wrong arguments: {cause}"), "see the tool's schema");
            $(if name == <$tool>::NAME {
                return Some(match serde_json::from_value::<$tool>(arguments) {
                    Ok(tool) => tool.call(remote, context).await.map(|answer| json!(answer)),
                    Err(cause) => Err(wrong(cause)),
                });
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
    let tool = Tool::new(T::NAME, T::ABOUT, serde_json::Map::new())
        .with_input_schema::<T>()
        .with_output_schema::<T::Answer>();
    tool.with_annotations(
        ToolAnnotations::new()
            .read_only(T::ONLY_READS)
            .destructive(false),
    )
}

/// A run as it stands. A pass that a later review has failed is refused, and never given as one.
fn digest(engine: &Engine, run: Option<&RunId>) -> Result<Digest> {
    engine.standing(run).map(|view| report::digest(&view))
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
    const ABOUT: &str = "Start a paid review of this repository's current branch, in the background. Follow it with wait_run.";
    const ONLY_READS: bool = false;
    type Answer = Digest;
    async fn call(self, remote: &Remote, _: &Context) -> Result<Digest> {
        let Self {
            base,
            head,
            staged,
            uncommitted,
            context,
            no_fix,
            no_land,
            incremental,
        } = self;
        let request = ReviewWish {
            base,
            head,
            staged,
            uncommitted,
            context,
            no_fix,
            no_land,
            incremental,
            ..ReviewWish::default()
        }
        .request()?;
        remote
            .ask(async move |engine| digest(engine, Some(&engine.start_for_an_agent(request)?)))
            .await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitRun {
    /// Without it, this branch's latest run.
    run_id: Option<RunId>,
    /// At most 40, which is also the default.
    timeout_seconds: Option<f64>,
}

impl Call for WaitRun {
    const NAME: &str = "wait_run";
    const ABOUT: &str = "Wait for a run, up to 40 seconds. Call it again while `running` is true.";
    type Answer = Digest;
    async fn call(self, remote: &Remote, context: &Context) -> Result<Digest> {
        let (started, limit) = (
            Instant::now(),
            self.timeout_seconds
                .unwrap_or(LONGEST_WAIT)
                .min(LONGEST_WAIT),
        );
        let run = remote
            .ask(async move |engine| digest(engine, self.run_id.as_ref()))
            .await?
            .run_id;
        let mut tail = remote.tail(&run, 0);
        loop {
            let (events, goes_on) = tail.advance()?;
            if let Some((token, (number, logged))) =
                context.meta.get_progress_token().zip(events.last())
            {
                let progress = ProgressNotificationParam::new(token, *number as f64)
                    .with_message(report::event_line(&logged.event));
                // A client that does not listen loses nothing.
                let _ = context.peer.notify_progress(progress).await;
            }
            // Cancelling ends the wait, and not the run.
            if !goes_on || context.ct.is_cancelled() || started.elapsed().as_secs_f64() >= limit {
                return remote
                    .ask(async move |engine| digest(engine, Some(&run)))
                    .await;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetRun {
    /// Without it, this branch's latest run.
    run_id: Option<RunId>,
}

impl Call for GetRun {
    const NAME: &str = "get_run";
    const ABOUT: &str = "Get a run's outcome, the findings that stand, and a pipeline's text.";
    type Answer = Digest;
    async fn call(self, remote: &Remote, _: &Context) -> Result<Digest> {
        remote
            .ask(async move |engine| digest(engine, self.run_id.as_ref()))
            .await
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
    async fn call(self, remote: &Remote, _: &Context) -> Result<Logs> {
        let view = remote
            .ask(async move |engine| engine.view(Some(&self.run_id)))
            .await?;
        let (events, _) = remote.tail(view.record.id(), 0).advance()?;
        let earlier_lines = events.len().saturating_sub(50);
        Ok(Logs {
            lines: events[earlier_lines..]
                .iter()
                .map(|(_, it)| report::event_line(&it.event))
                .collect(),
            earlier_lines,
        })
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
        Self {
            run_id: view.record.id().clone(),
            status: view.record.status(),
            branch,
            pipeline_id,
        }
    }
}

impl Call for ListRuns {
    const NAME: &str = "list_runs";
    const ABOUT: &str = "List this repository's runs, newest first.";
    type Answer = Runs;
    async fn call(self, remote: &Remote, _: &Context) -> Result<Runs> {
        let Self {
            pipeline_id,
            status,
            limit,
        } = self;
        let wanted = move |view: &RunView| {
            status.is_none_or(|it| it == view.record.status())
                && (pipeline_id.is_none() || pipeline_id == Listed::of(view).pipeline_id)
        };
        let page = remote
            .runs(RunFilter {
                before: None,
                limit: limit.unwrap_or(20).min(50),
                wanted,
            })
            .await?;
        Ok(Runs {
            runs: page.iter().map(Listed::of).collect(),
        })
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
    type Answer = Digest;
    async fn call(self, remote: &Remote, _: &Context) -> Result<Digest> {
        remote
            .ask(async move |engine| {
                if engine.view(Some(&self.run_id))?.record.status().is_open() {
                    engine.retry(&self.run_id, false)?;
                }
                digest(engine, Some(&self.run_id))
            })
            .await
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
    async fn call(self, remote: &Remote, _: &Context) -> Result<Digest> {
        remote
            .ask(async move |engine| {
                engine
                    .cancel(Some(&self.run_id))
                    .map(|view| report::digest(&view))
            })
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

impl Call for Verify {
    const NAME: &str = "verify";
    const ABOUT: &str =
        "Check whether a commit has passed the review that its target asks for. It calls no model.";
    type Answer = Verification;
    async fn call(self, remote: &Remote, _: &Context) -> Result<Verification> {
        let (revision, rigour) = (
            self.revision.unwrap_or("HEAD".into()),
            Rigour {
                carry: self.carry,
                strict: self.strict,
                no_checks: false,
            },
        );
        let inquiry = Inquiry {
            revision,
            base: self.base,
            config_ref: None,
            rigour,
            shared: false,
            remote: None,
        };
        let mut verification = remote
            .ask(async move |engine| engine.verify(&inquiry))
            .await?;
        // The next step may be one that only a person may take.
        verification.next = None;
        verification.runs.truncate(20);
        verification.notes.truncate(20);
        Ok(verification)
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
    async fn call(self, remote: &Remote, _: &Context) -> Result<Pipelines> {
        let all = remote
            .ask(async |engine| engine.pipelines(None))
            .await?
            .into_iter();
        let described = all.map(|it| Pipeline {
            id: it.id.unwrap_or(it.name),
            description: it
                .error
                .or(it.description)
                .map(|it| text::one_line(&it, 300)),
            inputs: it.inputs,
        });
        Ok(Pipelines {
            pipelines: described.collect(),
        })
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
    type Answer = Digest;
    async fn call(self, remote: &Remote, _: &Context) -> Result<Digest> {
        remote
            .ask(async move |engine| {
                digest(
                    engine,
                    Some(&engine.start(&pipeline_job(
                        engine,
                        &self.pipeline_id,
                        self.inputs,
                        false,
                    )?)?),
                )
            })
            .await
    }
}
