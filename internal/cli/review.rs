//! `implement` itself, and the commands that take its run along: `step`, `receipt`, `wait` and `cancel`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::exit::Exit;
use super::invocation::{ForgeArgs, Invocation, PaceArgs, current_dir};
use super::measure::{self, ScoreArgs};
use super::outcome::{run_job, show_outcome, show_pipeline};
use crate::agents::HandedBack;
use crate::agents::runners::Via;
use crate::base::limits::{RETURN_BYTES, SETTINGS_BYTES};
use crate::base::{Error, Result, Role, Severity, Stage, Tokens, text};
use crate::commands::{self, Job, Receipt, RecordJson, ReviewRequest};
use crate::config::{SandboxMode, Timeout};
use crate::process;
use crate::report::{self, Page, Tone};
use crate::review::ContextFile;
use crate::run::{Stored, Verdict};

#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct ReviewArgs {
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

    /// A ticket or specification that the change must meet; repeatable, and remembered for the branch
    #[arg(long, value_name = "FILE", help_heading = "What to review")]
    context: Vec<PathBuf>,
    /// Drop the context that the branch remembers
    #[arg(long, conflicts_with = "context", help_heading = "What to review")]
    no_context: bool,

    /// Classes that review: A,B for every role, or ROLE=A,B; repeatable
    #[arg(long, value_name = "CLASSES", help_heading = "Who does it")]
    reviewers: Vec<String>,
    /// The model that may rule out a disputed finding, or none
    #[arg(long, value_name = "CLASS", help_heading = "Who does it")]
    judge: Option<String>,
    /// Class that fixes, and implements a task
    #[arg(long, value_name = "CLASS", help_heading = "Who does it")]
    fixer: Option<String>,
    /// Send a role to a runner; repeatable
    #[arg(long, value_name = "ROLE=RUNNER[@PROVIDER/MODEL]", value_parser = parse_route, help_heading = "Who does it")]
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
    /// Where models' commands run: auto, required, off or unconfined
    #[arg(long, value_name = "MODE", help_heading = "How")]
    sandbox: Option<SandboxMode>,
    /// Agree to run the repository's checks, without being asked
    #[arg(long, help_heading = "How")]
    trust_checks: bool,
    /// Skip the checks
    #[arg(long, help_heading = "How")]
    no_checks: bool,
    /// Show who would be asked, how many calls it can take and how large the prompts are; call no model
    #[arg(long, help_heading = "How")]
    dry_run: bool,
    /// Ask afresh, abandoning an unfinished run
    #[arg(long, help_heading = "How")]
    again: bool,
    /// Call no model: give a verdict that has been paid for, or refuse
    #[arg(long, conflicts_with = "again", help_heading = "How")]
    reuse_only: bool,
    /// Start it in the background, and return at once
    #[arg(long, conflicts_with = "dry_run", help_heading = "How")]
    detach: bool,

    /// How many rounds of fixes to try before the run fails
    #[arg(long, value_name = "N", help_heading = "Pace")]
    fix_rounds: Option<u32>,
    #[command(flatten)]
    pace: PaceArgs,
    #[command(flatten)]
    forge: ForgeArgs,
}

fn parse_route(typed: &str) -> Result<(Role, Via), String> {
    let (role, via) =
        typed.split_once('=').ok_or("write it as ROLE=RUNNER or ROLE=RUNNER@PROVIDER/MODEL")?;
    Ok((role.parse()?, via.parse()?))
}

impl ReviewArgs {
    /// Reads the files that the flags name.
    fn to_request(&self) -> Result<ReviewRequest> {
        let routes = self.routes()?;
        let task = self.task()?;
        let mut context_files = Vec::new();
        for path in &self.context {
            context_files.push(ContextFile::read(path)?);
        }
        Ok(ReviewRequest {
            task,
            context_files,
            no_context: self.no_context,
            routes,
            pull: self.pr.map(|number| self.forge.address(number)),
            base: self.base.clone(),
            head: self.head.clone(),
            reviewers: self.reviewers.clone(),
            judge: self.judge.clone(),
            fixer: self.fixer.clone(),
            config_ref: self.config_ref.clone(),
            sandbox: self.sandbox,
            staged: self.staged,
            uncommitted: self.uncommitted,
            block_on: self.block_on,
            fix_rounds: self.fix_rounds,
            no_fix: self.no_fix,
            no_checks: self.no_checks,
            no_land: self.no_land,
            incremental: self.incremental,
            again: self.again,
            reuse_only: self.reuse_only,
            trust_checks: self.trust_checks,
            sub_agents: self.pace.sub_agents,
            timeout: self.pace.timeout,
            budget_usd: self.pace.budget_usd,
            max_calls: self.pace.max_calls,
            ..ReviewRequest::default()
        })
    }

    fn routes(&self) -> Result<BTreeMap<Role, Via>> {
        let mut routes = BTreeMap::new();
        for (role, via) in &self.route {
            if routes.insert(role.clone(), via.clone()).is_some_and(|other| other != *via) {
                let message = format!("--route names {role} twice");
                return Err(Error::refused(Stage::Usage, message, "keep one of them"));
            }
        }
        Ok(routes)
    }

    fn task(&self) -> Result<Option<String>> {
        let task = match (&self.task_file, &self.task) {
            (Some(path), _) => read_file_or_stdin(path)?,
            (None, Some(task)) => task.clone(),
            (None, None) => return Ok(None),
        };
        let task = task.trim().replace("\r\n", "\n");
        if task.is_empty() {
            return Err(Error::refused(
                Stage::Usage,
                "the task is empty",
                "describe the change that you want written",
            ));
        }
        Ok(Some(task))
    }
}

fn read_file_or_stdin(path: &Path) -> Result<String> {
    let text = if path.as_os_str() == "-" {
        text::read_text(io::stdin(), SETTINGS_BYTES)
    } else {
        text::read_file(path, SETTINGS_BYTES)
    };
    text.map_err(|cause| Error::io(Stage::Usage, "read", path, &cause))
}

pub async fn review(cli: &Invocation, args: ReviewArgs) -> Result<Exit> {
    start_review(cli, &args, args.to_request()?).await
}

async fn start_review(cli: &Invocation, args: &ReviewArgs, request: ReviewRequest) -> Result<Exit> {
    if args.pr.is_none() && args.forge != ForgeArgs::default() {
        let message = "--forge, --api and --repo are for a pull request";
        return Err(Error::refused(Stage::Usage, message, "name it with --pr N"));
    }
    let job = ReviewRequest { run: cli.run().cloned(), ..request }.into_job()?;
    if !args.dry_run {
        return run_job(cli, &Job::Review(job), args.detach).await;
    }
    if cli.run().is_some() {
        let message = "--dry-run shows a new run, so it cannot go with --run";
        let hint = "`implement status --run ID` shows a stored one";
        return Err(Error::refused(Stage::Usage, message, hint));
    }
    let preview = commands::preview(&cli.context, &job).await?;
    cli.terminal.show(&preview, |page| report::preview_text(page, &preview));
    Ok(Exit::Done)
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct StepArgs {
    #[command(subcommand)]
    of: Option<StepOf>,
    /// Print JSON with only what the calling agent needs
    #[arg(long, conflicts_with = "dry_run")]
    brief: bool,
    #[command(flatten)]
    review: ReviewArgs,
}

#[derive(clap::Subcommand)]
enum StepOf {
    /// Hand out the next call of a calibration, for a model that only you can reach
    Calibrate(ScoreArgs),
}

pub async fn step(cli: &Invocation, args: StepArgs) -> Result<Exit> {
    if let Some(StepOf::Calibrate(score)) = args.of {
        return measure::score(cli, score, true).await;
    }
    let request = ReviewRequest { step: true, brief: args.brief, ..args.review.to_request()? };
    if args.review.detach {
        let message = "`step` hands work to its caller, so it cannot go with --detach";
        return Err(Error::refused(Stage::Usage, message, "leave --detach away"));
    }
    start_review(cli, &args.review, request).await
}

#[derive(clap::Args)]
pub struct ReceiptArgs {
    /// Where the answer is expected: the `return` path that the run has printed
    path: PathBuf,
    /// Take the answer from FILE, or from stdin with -
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// What the work cost, in US dollars
    #[arg(long, value_name = "X", value_parser = parse_dollars)]
    cost_usd: Option<f64>,
    /// The tokens that it read
    #[arg(long, value_name = "N", requires = "output_tokens")]
    input_tokens: Option<u32>,
    /// The tokens that it wrote
    #[arg(long, value_name = "N", requires = "input_tokens")]
    output_tokens: Option<u32>,
}

fn parse_dollars(typed: &str) -> Result<f64, &'static str> {
    match typed.trim().trim_start_matches('$').parse() {
        Ok(amount) if (0.0..1e9).contains(&amount) => Ok(amount),
        _ => Err("give a number of dollars, such as 0.25"),
    }
}

impl ReceiptArgs {
    /// Reads the return from `--from`, or else from where it is awaited.
    fn read_return(&self, awaited: &Path) -> Result<HandedBack> {
        let source = self.from.as_deref().unwrap_or(awaited);
        let bytes = if source.as_os_str() == "-" {
            text::read_limited(io::stdin(), RETURN_BYTES)
        } else {
            File::open(source).and_then(|file| text::read_limited(file, RETURN_BYTES))
        };
        let bytes = bytes.map_err(|cause| Error {
            hint: "write the answer there, or give its text with --from FILE or --from -".into(),
            ..Error::io(Stage::Receipt, "read", source, &cause)
        })?;
        let tokens = match (self.input_tokens, self.output_tokens) {
            (Some(input), Some(output)) => {
                Some(Tokens { input: input.into(), output: output.into(), cached: 0 })
            }
            _ => None,
        };
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        Ok(HandedBack { text: text.into_owned(), cost_usd: self.cost_usd, tokens })
    }
}

pub async fn receipt(cli: &Invocation, args: &ReceiptArgs) -> Result<Exit> {
    let context = &cli.context;
    if commands::receive_for_a_calibration(context, &args.path, |path| args.read_return(path))? {
        let message = "Recorded. Next: repeat the calibration's command.";
        cli.terminal.show_message(&json!({ "status": "running" }), message);
        return Ok(Exit::Done);
    }
    let receipt =
        commands::receive(context, cli.run(), &args.path, |path| args.read_return(path)).await?;
    cli.terminal.show(&RecordJson::of(&receipt.view), |page| describe_receipt(page, &receipt));
    Ok(if receipt.problem.is_some() { Exit::Unfinished } else { Exit::Done })
}

fn describe_receipt(page: &mut Page, receipt: &Receipt) {
    let record = &receipt.view.record;
    let (tone, words) = match (&receipt.verdict, &receipt.problem, record) {
        (Some(verdict), ..) => (Tone::Plain, format!("Recorded: {}.", Verdict::plainly(verdict))),
        (None, Some(problem), Stored::Pipeline(_)) => {
            (Tone::Warning, format!("Not taken: {problem}"))
        }
        (None, Some(problem), Stored::Validate(_)) => {
            (Tone::Warning, format!("No verdict: {problem}"))
        }
        (None, None, _) => (Tone::Plain, "Recorded.".to_owned()),
    };
    page.prose(0, tone, &words);
    let again = if receipt.is_awaited { " The answer is asked for once more." } else { "" };
    page.prose(0, Tone::Plain, &format!("Next: `{}`.{again}", record.resume_command()));
}

#[derive(clap::Args)]
pub struct WaitArgs {
    /// Stop waiting after this long, such as 10m, and exit 4; the run goes on
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
}

pub async fn wait(cli: &Invocation, args: &WaitArgs) -> Result<Exit> {
    let limit = args.timeout.map(|timeout| timeout.0);
    let view = commands::wait(&cli.context, cli.run(), limit).await?;
    Ok(match &view.record {
        Stored::Pipeline(run) if !view.is_driven => show_pipeline(cli, run, &view),
        _ => show_outcome(cli, &view),
    })
}

pub fn cancel(cli: &Invocation) -> Result<Exit> {
    show_outcome(cli, &commands::cancel(&cli.context, cli.run())?);
    Ok(Exit::Done)
}

/// The process that `--detach` starts.
pub async fn work_detached() -> Result<Exit> {
    process::listen_for_interrupts();
    commands::work_detached(current_dir()).await?;
    Ok(Exit::Done)
}
