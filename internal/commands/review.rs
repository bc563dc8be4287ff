//! The review of a branch: the request that every front end makes for one, running it, and `--dry-run`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::ineffective::warn_of_ineffective;
use crate::agents::runners::Via;
use crate::base::{ChangeId, Error, Result, Role, RunId, Severity, Stage};
use crate::config::{Flags, SandboxMode, Timeout};
use crate::forge::{self, Address};
use crate::git::Repo;
use crate::review::{self, ContextFile, Options, Preview, Request, Scope};
use crate::run::RunResult;
use crate::verdicts::{self, ChangeStatus, History};

// This is also the body of `POST /reviews`, so its doc comments are published in the OpenAPI description.
// Only the command line can set the fields that serde skips.
/// A review, as a caller asks for it. The fields mean what the flags of `implement` do.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "ReviewWish")]
pub struct ReviewRequest {
    pub base: Option<String>,
    pub head: Option<String>,
    pub staged: bool,
    pub uncommitted: bool,
    pub task: Option<String>,
    /// The text of a ticket or a specification.
    pub context: Option<String>,
    /// Drops the context that the branch remembers.
    pub no_context: bool,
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

    #[serde(skip)]
    pub pull: Option<Address>,
    #[serde(skip)]
    pub reuse_only: bool,
    #[serde(skip)]
    pub context_files: Vec<ContextFile>,
    #[serde(skip)]
    pub judge: Option<String>,
    #[serde(skip)]
    pub fixer: Option<String>,
    #[serde(skip)]
    pub routes: BTreeMap<Role, Via>,
    #[serde(skip)]
    pub config_ref: Option<String>,
    #[serde(skip)]
    pub sandbox: Option<SandboxMode>,
    #[serde(skip)]
    pub sub_agents: Option<u32>,
    #[serde(skip)]
    pub timeout: Option<Timeout>,
    #[serde(skip)]
    pub max_calls: Option<u32>,
    /// The run to go on with, in place of this branch's.
    #[serde(skip)]
    pub run: Option<RunId>,
    /// Whether this is `implement step`.
    #[serde(skip)]
    pub step: bool,
    /// Whether that is to print only what its caller needs.
    #[serde(skip)]
    pub brief: bool,
}

/// A request that has been checked, in the form in which another process can be given it.
#[derive(Serialize, Deserialize)]
pub struct ReviewJob {
    pub request: Request,
    /// The pull request that gives the range and the settings.
    pub pull: Option<Address>,
}

impl ReviewRequest {
    /// Takes a blank text for one that was not given, as a form sends a box that nobody filled in.
    pub fn without_blanks(self) -> Self {
        Self {
            base: filled_in(self.base),
            head: filled_in(self.head),
            task: filled_in(self.task),
            context: filled_in(self.context),
            ..self
        }
    }

    pub fn into_job(self) -> Result<ReviewJob> {
        let scope = match (self.head, self.staged, self.uncommitted) {
            (None, false, false) => Scope::Branch,
            (Some(revision), false, false) => Scope::Head(revision),
            (None, true, false) => Scope::Staged,
            (None, false, true) => Scope::Uncommitted,
            _ => {
                let message = "head, staged and uncommitted exclude each other";
                return Err(Error::refused(Stage::Usage, message, "give one of them"));
            }
        };
        let mut context = self.context_files;
        if let Some(text) = self.context {
            context.push(ContextFile::from_text("context", &text));
        }
        if self.no_context && !context.is_empty() {
            let message = "context and no_context exclude each other";
            return Err(Error::refused(Stage::Usage, message, "give one of them"));
        }
        let flags = Flags {
            reviewers: self.reviewers,
            judge: self.judge,
            fixer: self.fixer,
            block_on: self.block_on,
            incremental: self.incremental,
            fix_rounds: self.fix_rounds,
            sub_agents: self.sub_agents,
            timeout: self.timeout,
            budget_usd: self.budget_usd,
            max_calls: self.max_calls,
        };
        let options = Options {
            scope,
            base: self.base,
            flags,
            routes: self.routes,
            task: self.task,
            no_fix: self.no_fix,
            no_checks: self.no_checks,
            no_land: self.no_land,
            pull: None,
            description: None,
            context,
            no_context: self.no_context,
            config_ref: self.config_ref,
            sandbox: self.sandbox,
        };
        let request = Request {
            options,
            run: self.run,
            step: self.step,
            brief: self.brief,
            again: self.again,
            reuse_only: self.reuse_only,
            trust_checks: self.trust_checks,
            ..Request::default()
        };
        Ok(ReviewJob { request, pull: self.pull })
    }
}

fn filled_in(text: Option<String>) -> Option<String> {
    let text = text?.trim().replace("\r\n", "\n");
    if text.is_empty() { None } else { Some(text) }
}

impl ReviewJob {
    /// A review that is of no pull request.
    pub(super) fn local(request: Request) -> Self {
        Self { request, pull: None }
    }
}

/// Reviews anew, resumes the branch's open run, or repeats the outcome of a finished one.
pub(super) async fn run_review(
    context: &Context,
    repo: &Repo,
    job: &ReviewJob,
) -> Result<RunResult> {
    let request = prepare(context, repo, job, false).await?;
    review::start::run(repo, &request, &context.reporter).await
}

/// What a review would do. It writes no run and calls no model.
pub async fn preview(context: &Context, job: &ReviewJob) -> Result<Preview> {
    let repo = context.repo()?;
    let request = prepare(context, &repo, job, true).await?;
    review::preview(&repo, &request, &context.reporter)
}

/// Fills in what a pull request decides, and warns of what is set up and has no effect.
async fn prepare(
    context: &Context,
    repo: &Repo,
    job: &ReviewJob,
    is_dry_run: bool,
) -> Result<Request> {
    let mut request = job.request.clone();
    if let Some(address) = &job.pull {
        let head = repo.head().ok().map(|head| &head.commit);
        let pull = address.clone().resolve(repo, head)?;
        forge::prepare(repo, &pull, &mut request, is_dry_run, &context.reporter).await?;
    }
    warn_of_ineffective(context, Some(repo), request.options.config_ref.as_deref());
    Ok(request)
}

/// The change that `options` name, and where it stands under any settings.
pub(super) fn status_of_change(
    context: &Context,
    options: &Options,
) -> Result<(ChangeId, ChangeStatus)> {
    let repo = context.repo()?;
    let (base, head) = review::range(&repo, options)?;
    let fingerprint = repo.objects()?.fingerprint(&base, &head)?;
    let status = verdicts::change_status(&History::load(&repo)?, &fingerprint);
    Ok((fingerprint.change, status))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn scope_of(body: Value) -> Option<Scope> {
        let request: ReviewRequest = serde_json::from_value(body).unwrap();
        let job = request.without_blanks().into_job().ok()?;
        Some(job.request.options.scope)
    }

    #[test]
    fn a_request_has_one_scope() {
        let cases = [
            (json!({}), Some(Scope::Branch)),
            (json!({ "head": " " }), Some(Scope::Branch)),
            (json!({ "head": " topic " }), Some(Scope::Head("topic".into()))),
            (json!({ "head": "", "staged": true }), Some(Scope::Staged)),
            (json!({ "uncommitted": true }), Some(Scope::Uncommitted)),
            (json!({ "staged": true, "uncommitted": true }), None),
            (json!({ "head": "topic", "staged": true }), None),
        ];
        for (body, scope) in cases {
            assert_eq!(scope_of(body.clone()), scope, "{body}");
        }
    }

    #[test]
    fn a_body_cannot_set_what_is_only_for_the_command_line() {
        for field in ["pull", "context_files", "judge", "routes", "config_ref", "run", "step"] {
            let body = json!({ field: null });
            assert!(serde_json::from_value::<ReviewRequest>(body).is_err(), "{field}");
        }
    }
}
