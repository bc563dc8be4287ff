//! What comes before a run's first call: its refusals, its warnings, and the preview that `--dry-run`
//! prints. A refusal writes nothing and starts nobody.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::check_safety::ensure_commands_may_run;
use super::draft::{DraftRun, ReviewTarget};
use super::inputs::BriefInputs;
use super::request::Request;
use super::reuse::plan_reuse;
use super::session::ReviewSession;
use crate::agents::Call;
use crate::base::{
    CommitId, Content, Error, FileChange, Patterns, Result, Role, RunId, Stage, text,
};
use crate::config::{Pace, ReviewSet};
use crate::git::{self, Destination, Objects, Repo, secret_warnings};
use crate::run::{Agent, ChangedFile, Reporter, Run, Subject, Work};
use crate::verdicts::{self, History, Policy, Shortfall, Terms};

/// Admits a draft's agents and reads its change. Refuses what no review could decide, and warns of
/// what the user may not expect.
pub fn examine(
    repo: &Repo,
    draft: &DraftRun,
    reporter: &Reporter,
) -> Result<(ReviewSession, Preview)> {
    let DraftRun { run, plan, .. } = draft;
    let mut warnings = settings_warnings(repo, draft);
    // If `verify` cannot find its base, it is for `verify` to say so.
    warnings.extend(base_warning(repo, draft).unwrap_or_default());
    warnings.extend(stacked_branch_warning(repo, draft));
    if run.context.is_empty()
        && let Some(failed) = verdicts::failure_with_context(repo, run)?
    {
        warnings.push(format!(
            "run {failed} failed this change against its --context, so a pass without one will not count"
        ));
    }
    for warning in warnings {
        reporter.warn(warning);
    }

    let session = ReviewSession::new(repo, run, plan.clone())?;
    session.agents.ensure_can_pass(run, plan)?;
    let inputs = BriefInputs::of_newest_commit(&session, run)?;
    let needs_checkout =
        !run.no_fix || session.agents.all().any(|agent| agent.runner().has_tools());
    if needs_checkout && plan.carried.is_none() {
        inputs.objects.files(&run.head).ensure_no_case_collision()?;
    }

    for warning in file_warnings(run, &inputs)? {
        reporter.warn(warning);
    }
    ensure_something_to_review(run, &inputs)?;
    if let Some(warning) = own_settings_warning(draft, &inputs)? {
        reporter.warn(warning);
    }
    let preview = Preview::new(&session, run, &inputs)?;
    Ok((session, preview))
}

fn ensure_something_to_review(run: &Run, inputs: &BriefInputs) -> Result<()> {
    if run.task.is_some() {
        return Ok(());
    }
    let Some(why) = inputs.why_unreadable() else {
        return Ok(());
    };
    let message =
        format!("nothing to review between {} and {}: {why}", run.base.short(), run.head.short());
    let hint = match run.subject {
        _ if !inputs.files.is_empty() => {
            "narrow review.exclude, or look at these files and accept them with `implement override --reason TEXT`"
        }
        Subject::Staged => "stage the work with `git add`, or review it with --uncommitted",
        Subject::Uncommitted => "run `implement` to review the branch's commits",
        Subject::Branch | Subject::Head => {
            "commit the work, review it with --uncommitted, or name an earlier --base"
        }
    };
    Err(Error::refused(Stage::Repository, message, hint))
}

/// Refuses a run that would have to stop for lack of a program, a key, an identity or consent.
/// Consent comes last, so that it is only written down for a run that then starts.
pub fn ensure_ready(
    session: &ReviewSession,
    run: &Run,
    request: &Request,
    reporter: &Reporter,
) -> Result<()> {
    let carries_everything =
        session.plan.carried.as_ref().is_some_and(|carried| !carried.calls_the_fixer);
    if !carries_everything || run.rounds.len() > 1 || run.extended_at.is_some() {
        for agent in session.agents.all() {
            agent.ready()?;
        }
    }
    session.sandbox.ensure_as_asked()?;
    let may_commit = run.task.is_some() || (!run.no_fix && run.pace.fix_rounds.value > 0);
    if may_commit {
        session.repo.identity()?;
    }
    ensure_commands_may_run(&session.repo, run, request, reporter)
}

// The dry run.

/// What a run would do: the answer to `--dry-run`.
#[derive(Serialize)]
pub struct Preview {
    pub branch: Option<String>,
    pub base: CommitId,
    pub head: CommitId,
    /// The run whose verdicts the first round would take over.
    pub carried_from: Option<RunId>,
    /// The run whose pass an incremental review would build on.
    pub since: Option<RunId>,
    /// The names of the files that say what the change must meet, given now or remembered.
    pub context: Vec<String>,
    pub files: Vec<ChangedFile>,
    /// The files of conventions that were read, and the rules of `review.paths` that give instructions.
    pub conventions: Vec<String>,
    pub seats: Vec<PreviewSeat>,
    pub calls_per_round: u32,
    /// With every fix round used. An unreadable answer adds one, and `max_calls` caps them all.
    pub most_calls: u32,
    pub checks: Vec<String>,
    pub pace: Pace,
    pub review: ReviewSet,
}

#[derive(Serialize)]
pub struct PreviewSeat {
    pub role: Role,
    pub index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    /// One size for each call that a reviewer's brief takes; empty for other seats.
    pub brief_bytes: Vec<usize>,
}

/// `implement --dry-run`.
pub fn preview(repo: &Repo, request: &Request, reporter: &Reporter) -> Result<Preview> {
    let target = ReviewTarget::find(repo, &request.options)?;
    let mut draft = DraftRun::new(repo, &request.options, &target, request.step)?;
    if !request.again {
        plan_reuse(repo, &mut draft, reporter)?;
    }
    let (session, preview) = examine(repo, &draft, reporter)?;
    for agent in session.agents.all() {
        if let Err(error) = agent.ready() {
            reporter.warn(format!("{}; {}", error.message, error.hint));
        }
    }
    Ok(preview)
}

impl Preview {
    /// It writes every reviewer's brief, and so also refuses a change that is too large for one.
    fn new(session: &ReviewSession, run: &Run, inputs: &BriefInputs) -> Result<Self> {
        let agents = &session.agents;
        let mut seats = Vec::new();
        let mut calls_per_round = 0;
        let mut dropped_files = BTreeSet::new();
        let mut uses_patch_file = false;
        for seat in &agents.reviewers {
            let briefs = inputs.reviewer_briefs(session, run, seat)?;
            calls_per_round += briefs.parts.len() as u32;
            uses_patch_file |= briefs.patch.is_some();
            dropped_files.extend(briefs.dropped);
            seats.push(PreviewSeat {
                role: seat.role.clone(),
                index: seat.index,
                agent: Call::unanswered(&seat.agent),
                brief_bytes: briefs.parts.iter().map(|part| part.len()).collect(),
            });
        }
        let others = [
            (Role::implementer(), &agents.implementer),
            (Role::judge(), &agents.judge),
            (Role::fixer(), &agents.fixer),
        ];
        for (role, agent) in others {
            if let Some(agent) = agent {
                let agent = Call::unanswered(agent);
                seats.push(PreviewSeat { role, index: 0, agent, brief_bytes: Vec::new() });
            }
        }
        Ok(Self {
            branch: run.branch.clone(),
            base: run.base.clone(),
            head: run.head.clone(),
            carried_from: session.plan.carried.as_ref().map(|carried| carried.from.run.clone()),
            since: run.since.clone(),
            context: run.context.clone(),
            files: inputs.coverage(&dropped_files, uses_patch_file),
            conventions: inputs.about.guidance.iter().map(|file| file.path.clone()).collect(),
            seats,
            calls_per_round,
            most_calls: most_calls(session, run, calls_per_round).min(run.pace.max_calls.value),
            checks: run.checks().to_vec(),
            pace: run.pace.clone(),
            review: run.review.clone(),
        })
    }

    /// The summary for the event that starts the run.
    pub fn work(&self) -> Work {
        Work::Review {
            branch: self.branch.clone(),
            base: self.base.clone(),
            head: self.head.clone(),
            files: self.files.len(),
            most_calls: self.most_calls as usize,
            context: self.context.clone(),
        }
    }
}

fn most_calls(session: &ReviewSession, run: &Run, calls_per_round: u32) -> u32 {
    let fixes = if run.no_fix { 0 } else { run.pace.fix_rounds.value };
    let mut hearings_per_round = 0;
    if session.agents.judge.is_some() {
        let roles = run.review.seats(&run.path_rules);
        hearings_per_round = roles.iter().filter(|(_, classes)| classes.len() > 1).count() as u32;
    }
    let rounds = fixes + 1;
    let most =
        (calls_per_round + hearings_per_round) * rounds + fixes + u32::from(run.task.is_some());
    match &session.plan.carried {
        Some(carried) if !carried.calls_the_fixer && run.checks().is_empty() => 0,
        Some(_) => most - calls_per_round,
        None => most,
    }
}

// Warnings that a pass would not be the one that the user wants.

/// The draft's own warnings, and one if `verify` will ask for more than this run does.
fn settings_warnings(repo: &Repo, draft: &DraftRun) -> Vec<String> {
    let run = &draft.run;
    let mut warnings = draft.warnings.clone();
    let Some(policy) = &draft.policy else {
        return warnings;
    };
    let rules = repo.objects().and_then(|objects| policy.rules_for(&objects, &run.base, &run.head));
    let terms = Terms::at_best(run, &draft.plan.role_texts);
    let mut shortfalls = policy.shortfalls(&terms, &rules.unwrap_or_default());

    // The warning that the machine has clamped the reviewers already explains missing seats.
    if draft.is_clamped
        && shortfalls.iter().any(|shortfall| matches!(shortfall, Shortfall::Seat(..)))
        && let Some(clamp_warning) = warnings.last_mut()
    {
        *clamp_warning += "; until then `verify` will not accept a pass";
        shortfalls.retain(|shortfall| !matches!(shortfall, Shortfall::Seat(..)));
    }

    let mut lacking: Vec<String> = shortfalls.iter().map(ToString::to_string).collect();
    // Work that is not committed yet has its checks run once it is, and a pull request's are CI's to run.
    if !run.subject.is_snapshot() && run.pull.is_none() {
        let has_same_setup = policy.setup().is_none_or(|setup| setup == run.setup());
        for check in policy.checks() {
            if !has_same_setup || !run.checks().contains(check) {
                lacking.push(format!("the check `{}`", text::one_line(check, 80)));
            }
        }
    }
    if !lacking.is_empty() {
        warnings.push(format!(
            "`verify` will not accept a pass of this run, because {} asks for: {}",
            policy.name(),
            text::one_line(&lacking.join("; "), 500)
        ));
    }
    warnings
}

/// Says so if the base is a guess, or leaves out commits that `verify` will ask about.
fn base_warning(repo: &Repo, draft: &DraftRun) -> Result<Option<String>> {
    let run = &draft.run;
    // Uncommitted work is meant to be only a part, and a pull request names its own target.
    if run.subject.is_snapshot() || run.pull.is_some() {
        return Ok(None);
    }
    let is_named = draft.plan.options.base.is_some();
    let from = run.base.short();
    let Destination { branch, base } = git::destination(repo, None, &run.head)?;
    let target = branch.revision();
    if let Some(guess) = &branch.guess {
        if is_named {
            return Ok(None);
        }
        return Ok(Some(format!(
            "{target} is only a guess at the default branch, and `verify` does not accept a guess: {}; {}, or give --base REV",
            guess.reason(),
            guess.cure()
        )));
    }

    let history = History::load(repo)?;
    let Some(start) = verdicts::verification_start(&history, repo, &run.head, &base)? else {
        if is_named || run.base == run.head {
            return Ok(None);
        }
        return Ok(Some(format!(
            "the base {from} is a guess, so only the last commit is reviewed: {target} has it already, and there is no earlier run; `--base REV` reviews more"
        )));
    };
    if repo.is_ancestor(&run.base, start.commit())? {
        return Ok(None);
    }
    let policy = Policy::of(repo, &branch, None)?;
    if verdicts::passes_lead_to(&history, repo, &policy, &start, &run.base, &run.head)? {
        return Ok(None);
    }
    let first = start.commit().short();
    Ok(Some(format!(
        "this review starts at {from}, but for {target} `verify` starts at {first}, and passes do not cover the commits between; `--base {first}` reviews them too"
    )))
}

fn stacked_branch_warning(repo: &Repo, draft: &DraftRun) -> Option<String> {
    let run = &draft.run;
    if draft.plan.options.base.is_some() || run.subject.is_snapshot() {
        return None;
    }
    let parent = repo.config.local_parent(run.branch.as_ref()?)?;
    let parent_tip = repo.branch_tip(parent).ok()??;
    let fork_point = repo.merge_base(&parent_tip, &run.head, parent).ok()?;
    if repo.is_ancestor(&fork_point, &run.base).ok()? {
        return None;
    }
    Some(format!(
        "this branch tracks {parent}, whose change is reviewed too; `--base {}` reviews only this branch's",
        text::shell_word(parent)
    ))
}

// Warnings about the changed files.

fn file_warnings(run: &Run, inputs: &BriefInputs) -> Result<Vec<String>> {
    let mut warnings = inputs.warnings.clone();
    warnings.extend(secret_warnings(&inputs.objects, &run.base, &run.head, &inputs.filter)?);
    warnings.extend(generated_files_warning(run, inputs));

    let withheld = inputs.files.iter().filter(|file| matches!(file.content, Content::Withheld));
    let mut names: Vec<&str> = withheld.map(|file| file.path.as_str()).collect();
    names.extend(run.withheld.iter().map(String::as_str));
    if !names.is_empty() {
        let names = text::one_line(&names.join(", "), 500);
        warnings.push(format!("withheld, because named like secrets: {names}"));
    }
    Ok(warnings)
}

fn own_settings_warning(draft: &DraftRun, inputs: &BriefInputs) -> Result<Option<String>> {
    let changed = inputs.objects.changed_paths(&draft.run.base, &draft.run.head)?;
    if !changed.iter().any(|path| path.starts_with(".abcd/")) {
        return Ok(None);
    }
    Ok(Some(match &draft.plan.options.config_ref {
        Some(reference) => {
            format!(
                "this change touches .abcd/; by --config-ref it is held to the settings of {reference}"
            )
        }
        None => format!(
            "this change touches .abcd/, so it is reviewed by its own settings; to use those of the base, add `--config-ref {}`",
            draft.run.base.short()
        ),
    }))
}

/// Says what reviewers are paid to read although `.gitattributes` marks it as generated. The marks
/// are read at the base, so a change cannot ask to have its own files skipped.
fn generated_files_warning(run: &Run, inputs: &BriefInputs) -> Option<String> {
    let mut files: Vec<&FileChange> =
        inputs.files.iter().filter(|file| file.hunks().is_some()).collect();
    let mut patterns = generated_patterns(&inputs.objects, &run.base, &files);
    patterns.retain(|pattern| {
        let pattern = Patterns::new([pattern.trim_start_matches('!')]).unwrap_or_default();
        files.iter().any(|file| pattern.is_match(&file.path))
    });
    let generated = Patterns::new(patterns.iter().map(String::as_str)).ok()?;
    files.retain(|file| generated.is_match(&file.path));
    if files.is_empty() {
        return None;
    }
    let bytes: usize = files.iter().map(|file| file.hunks().map_or(0, str::len)).sum();
    let exclude = toml::Value::from([run.review.exclude.value.clone(), patterns].concat());
    Some(format!(
        "each reviewer is sent {} ({} KB) that .gitattributes marks as generated; \
         to leave that out, put this under [review] in .abcd/config.toml: exclude = {exclude}",
        text::count(files.len(), "file"),
        bytes.div_ceil(1000),
    ))
}

/// What the `.gitattributes` above `files` say of `linguist-generated`, as patterns from the root.
fn generated_patterns(objects: &Objects, commit: &CommitId, files: &[&FileChange]) -> Vec<String> {
    let directories: BTreeSet<&Path> =
        files.iter().flat_map(|file| Path::new(&file.path).ancestors().skip(1)).collect();
    let mut patterns = Vec::new();
    for directory in directories {
        let path = directory.join(".gitattributes");
        let Ok(Some(bytes)) = objects.file(commit, &path.to_string_lossy()) else {
            continue;
        };
        for line in text::decode(&bytes).lines() {
            patterns.extend(generated_pattern(&directory.to_string_lossy(), line));
        }
    }
    patterns
}

fn generated_pattern(directory: &str, line: &str) -> Option<String> {
    let mut words = line.split_whitespace();
    let pattern = words.next().filter(|pattern| !pattern.starts_with('#'))?;
    let sign = words.find_map(|attribute| match attribute {
        "linguist-generated" | "linguist-generated=true" => Some(""),
        "-linguist-generated" | "!linguist-generated" | "linguist-generated=false" => Some("!"),
        _ => None,
    })?;
    if directory.is_empty() {
        Some(format!("{sign}{pattern}"))
    } else if pattern.contains('/') {
        Some(format!("{sign}{directory}/{}", pattern.trim_start_matches('/')))
    } else {
        // A pattern without a slash matches at any depth below its file.
        Some(format!("{sign}{directory}/**/{pattern}"))
    }
}
