//! `implement` and `implement step`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::exit::Exit;
use super::flags::PaceArgs;
use super::jobs;
use super::publish::ForgeArgs;
use crate::agents::prompts::Source;
use crate::agents::runners::Via;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Role, Severity, Stage, is_named_like_a_secret, text};
use crate::commands::Job;
use crate::commands::ReviewRequest;
use crate::report;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[group(id = "review")]
pub struct Args {
    /// Review from the merge base with REV [default: the default branch]
    #[arg(long, value_name = "REV", help_heading = "What to review")]
    base: Option<String>,
    /// Review a commit that is not checked out; implies --no-fix
    #[arg(long, value_name = "REV", group = "scope", help_heading = "What to review")]
    head: Option<String>,
    /// Review a pull request by its target's settings; implies --no-fix [default: from CI]
    #[arg(
        long,
        value_name = "N",
        group = "scope",
        conflicts_with = "base",
        help_heading = "What to review"
    )]
    pr: Option<Option<u64>>,
    /// Review what is staged; implies --no-fix
    #[arg(long, group = "scope", help_heading = "What to review")]
    staged: bool,
    /// Review all uncommitted work, new files too; implies --no-fix
    #[arg(long, group = "scope", help_heading = "What to review")]
    uncommitted: bool,
    /// Have this change written first
    #[arg(
        long,
        value_name = "TEXT",
        conflicts_with = "task_file",
        allow_hyphen_values = true,
        help_heading = "What to review"
    )]
    task: Option<String>,
    /// Read the task from FILE, or from stdin with -
    #[arg(long, value_name = "FILE", help_heading = "What to review")]
    task_file: Option<PathBuf>,

    /// A ticket or specification that the change must meet; repeatable
    #[arg(long, value_name = "FILE", help_heading = "What to review")]
    context: Vec<PathBuf>,

    /// Classes that review: A,B for every role, or ROLE=A,B; repeatable
    #[arg(long, value_name = "CLASSES", help_heading = "Who does it")]
    reviewers: Vec<String>,
    /// Class that may strike disputed findings, or none
    #[arg(long, value_name = "CLASS", help_heading = "Who does it")]
    judge: Option<String>,
    /// Class that fixes, and implements a task
    #[arg(long, value_name = "CLASS", help_heading = "Who does it")]
    fixer: Option<String>,
    /// Send a role to a runner; repeatable
    #[arg(long, value_name = "ROLE=RUNNER[@PROVIDER/MODEL]", value_parser = route, help_heading = "Who does it")]
    route: Vec<(Role, Via)>,
    /// Read .abcd/ at REV, not from the working tree
    #[arg(long, value_name = "REV", help_heading = "Who does it")]
    config_ref: Option<String>,

    /// One review round: no fixer, and no checks
    #[arg(long, help_heading = "How")]
    no_fix: bool,
    /// Leave fixes that pass on their own branch, for `implement diff` and `implement land`
    #[arg(long, help_heading = "How")]
    no_land: bool,
    /// The least severity that fails a reviewer: high, medium or low
    #[arg(long, value_name = "SEVERITY", help_heading = "How")]
    block_on: Option<Severity>,
    /// After a pass, show reviewers only what has changed since
    #[arg(long, help_heading = "How")]
    incremental: bool,
    /// Agree to run the repository's checks, without being asked
    #[arg(long, help_heading = "How")]
    trust_checks: bool,
    /// Skip the checks
    #[arg(long, help_heading = "How")]
    no_checks: bool,
    /// Show the review set, the calls and the brief sizes; call nobody
    #[arg(long, help_heading = "How")]
    dry_run: bool,
    /// Ask afresh, abandoning an unfinished run
    #[arg(long, help_heading = "How")]
    again: bool,
    /// Start it in the background, and return at once
    #[arg(long, conflicts_with = "dry_run", help_heading = "How")]
    detach: bool,

    /// Fix rounds before the run fails
    #[arg(long, value_name = "N", help_heading = "Pace")]
    fix_rounds: Option<u32>,
    #[command(flatten)]
    pace: PaceArgs,
    #[command(flatten)]
    forge: ForgeArgs,
}

#[derive(clap::Subcommand)]
pub enum StepOf {
    /// Hand out the next call of a calibration, for a model that only you can reach
    Calibrate(super::calibrate::Scoring),
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct StepCommand {
    #[command(subcommand)]
    pub of: Option<StepOf>,
    #[command(flatten)]
    pub step: Step,
    #[command(flatten)]
    pub review: Args,
}

#[derive(clap::Args)]
pub struct Step {
    /// Print JSON with only what the calling agent needs
    #[arg(long, conflicts_with = "dry_run")]
    brief: bool,
}

/// A file that a person names, or stdin for `-`.
fn read(path: &Path) -> Result<String> {
    let text = match path.as_os_str() == "-" {
        true => text::read_text(std::io::stdin(), SETTINGS_BYTES),
        false => text::read_file(path, SETTINGS_BYTES),
    };
    text.map_err(|cause| Error::io(Stage::Usage, "read", path, &cause))
}

fn context_file(path: &Path) -> Result<Source> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let text = read(path)?.trim().replace("\r\n", "\n");
    let why = match () {
        () if text.is_empty() => "is empty",
        () if text.contains('\0') => "is not text",
        () if is_named_like_a_secret(&name) => "is named like a secret",
        () => {
            return Ok(Source { path: name, text });
        }
    };
    let hint = "give a text file that says what the change must do";
    Err(Error::refused(Stage::Usage, format!("--context {} {why}", path.display()), hint))
}

fn route(typed: &str) -> std::result::Result<(Role, Via), String> {
    let (role, via) =
        typed.split_once('=').ok_or("write it as ROLE=RUNNER or ROLE=RUNNER@PROVIDER/MODEL")?;
    Ok((role.parse()?, via.parse()?))
}

impl Args {
    fn task(&self) -> Result<Option<String>> {
        let task = self.task_file.as_deref().map(read).transpose()?;
        match task.or_else(|| self.task.clone()).map(|task| task.trim().replace("\r\n", "\n")) {
            Some(task) if task.is_empty() => {
                Err(Error::refused(Stage::Usage, "the task is empty", "say what is to be written"))
            }
            task => Ok(task),
        }
    }

    fn request(self) -> Result<ReviewRequest> {
        let mut routes = BTreeMap::new();
        for (role, via) in &self.route {
            if routes.insert(role.clone(), via.clone()).is_some_and(|other| other != *via) {
                return Err(Error::refused(
                    Stage::Usage,
                    format!("--route names {role} twice"),
                    "keep one of them",
                ));
            }
        }
        Ok(ReviewRequest {
            task: self.task()?,
            context_files: self
                .context
                .iter()
                .map(|path| context_file(path))
                .collect::<Result<_>>()?,
            pull: self.pr.map(|number| self.forge.address(number)),
            routes,
            base: self.base,
            head: self.head,
            staged: self.staged,
            uncommitted: self.uncommitted,
            reviewers: self.reviewers,
            judge: self.judge,
            fixer: self.fixer,
            config_ref: self.config_ref,
            block_on: self.block_on,
            fix_rounds: self.fix_rounds,
            no_fix: self.no_fix,
            no_checks: self.no_checks,
            no_land: self.no_land,
            incremental: self.incremental,
            again: self.again,
            trust_checks: self.trust_checks,
            sub_agents: self.pace.sub_agents,
            timeout: self.pace.timeout,
            budget_usd: self.pace.budget_usd,
            max_calls: self.pace.max_calls,
            ..ReviewRequest::default()
        })
    }
}

pub async fn run(context: &Context, args: Args, step: Option<Step>) -> Result<Exit> {
    let (step, brief) = (step.is_some(), step.is_some_and(|it| it.brief));
    let job = ReviewRequest { run: context.run().cloned(), step, brief, ..args.clone().request()? }
        .into_job()?;
    if step && args.detach {
        let message = "`step` hands work to its caller, so it cannot go with --detach";
        return Err(Error::refused(Stage::Usage, message, "leave --detach away"));
    }
    if job.pull.is_none() && args.forge != ForgeArgs::default() {
        return Err(Error::refused(
            Stage::Usage,
            "--forge, --api and --repo are for a pull request",
            "name it with --pr N",
        ));
    }
    if !args.dry_run {
        return jobs::run(context, &Job::Review(job), args.detach).await;
    }
    if job.request.run.is_some() {
        let message = "--dry-run shows a new run, so it cannot go with --run";
        let hint = "`implement status --run ID` shows a stored one";
        return Err(Error::refused(Stage::Usage, message, hint));
    }
    let preview = crate::commands::preview(&context.engine, &job).await?;
    (context.terminal).show(&preview, |page| report::preview_text(page, &preview));
    Ok(Exit::Done)
}
