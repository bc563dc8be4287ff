//! What the reader can do next: the commands to type.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::{FindingId, text};
use crate::config::Pace;
use crate::run::{
    self, Cause, Defect, FindingStatus, PipelineRun, Round, Run, Sameness, Spent, Stored, Subject,
};
use crate::verdicts::{RunState, RunView};

pub struct NextStep {
    pub command: String,
    /// What it does; `None` where the command says it all.
    pub purpose: Option<String>,
    /// Whether the coding agent that drives a run is refused this command.
    pub needs_a_person: bool,
}

impl NextStep {
    fn new(command: impl Into<String>, purpose: impl Into<String>) -> Self {
        Self { purpose: Some(purpose.into()), ..Self::bare(command) }
    }

    fn bare(command: impl Into<String>) -> Self {
        Self { command: command.into(), purpose: None, needs_a_person: false }
    }

    fn for_a_person(command: impl Into<String>, purpose: &str) -> Self {
        Self { needs_a_person: true, ..Self::new(command, purpose) }
    }
}

pub fn next_steps(view: &RunView) -> Vec<NextStep> {
    match &view.record {
        Stored::Validate(run) => review_steps(run, view),
        Stored::Pipeline(run) => pipeline_steps(run, view.state),
    }
}

/// What the verifier says to do, if a pass or an override is worth less than the record says.
pub fn advice(view: &RunView) -> Option<String> {
    view.next.as_ref().map(|next| format!("Next: {next}"))
}

fn review_steps(run: &Run, view: &RunView) -> Vec<NextStep> {
    let mut steps = Vec::new();
    let was_reset = view.state == RunState::NotLanded && run.landed;
    if view.moved_to.is_some() && !run.subject.is_snapshot() && !was_reset {
        steps
            .extend(run.recovery_command().map(|command| NextStep::new(command, "take its fixes")));
        steps.push(review_the_branch());
        return steps;
    }
    match view.state {
        RunState::Passed => {
            steps = steps_for_what_is_left(run);
            steps.push(NextStep::new(
                "implement record --format markdown",
                "write it up for a pull request",
            ));
        }
        RunState::SnapshotPassed => {
            steps.push(NextStep::new("implement", "review the branch, once you have committed"));
        }
        RunState::NotLanded if run.has_unlanded_commits() => steps = landing_steps(run),
        RunState::NotLanded
        | RunState::Partial
        | RunState::Unverifiable
        | RunState::Overturned
        | RunState::Moved => {
            steps.push(view.next.as_ref().map_or_else(review_the_branch, NextStep::bare));
        }
        RunState::Failed => steps = failure_steps(run),
        RunState::Overridden => {
            steps.push(NextStep::new("implement verify", "check that the override is accepted"));
            steps.extend(view.next.as_ref().map(NextStep::bare));
        }
        RunState::Abandoned => {
            steps.extend(recover_fixes(run));
            steps.push(NextStep::new("implement", "start a new run"));
        }
        RunState::Awaiting => {
            for work in &run.awaiting {
                let path = shell_path(&work.return_path);
                steps.push(NextStep::bare(format!("implement receipt {path}")));
            }
            steps.push(NextStep::new(run.resume_command(), "then go on"));
        }
        RunState::Unfinished if run.cause() == Some(Cause::ReviewAgain) => {
            steps = finding_steps(run);
            steps.push(NextStep::new(run.resume_command(), "have it reviewed again"));
        }
        RunState::Running | RunState::ProcessGone | RunState::Unfinished => {
            steps = resume_steps(run);
        }
    }
    steps
}

fn review_the_branch() -> NextStep {
    NextStep::new("implement", "review what the branch holds now")
}

fn see_fixes() -> NextStep {
    NextStep::new("implement diff", "see what the fixer changed")
}

fn recover_fixes(run: &Run) -> Option<NextStep> {
    Some(NextStep::new(run.recovery_command()?, "take its fixes onto a branch that has moved"))
}

fn landing_steps(run: &Run) -> Vec<NextStep> {
    let mut steps = vec![see_fixes()];
    if run.no_land || run.has_blind_fix() {
        steps.push(NextStep::new("implement land", "put the fixes on your branch"));
    } else {
        steps.push(NextStep::new("implement land", "land the fixes, once nothing is in the way"));
        steps.extend(recover_fixes(run));
    }
    steps
}

/// What can be done about the last round's findings one at a time, with one of them as the example.
fn finding_steps(run: &Run) -> Vec<NextStep> {
    let mut steps = Vec::new();
    let Some(round) = run.rounds.last() else {
        return steps;
    };
    let defects = run::defects(run, Sameness::Likely);
    let first_with = |wanted: fn(FindingStatus) -> bool| {
        defects.iter().find(|defect| defect.lead.is_current_in(run) && wanted(defect.lead.status))
    };
    let question =
        first_with(|status| status == FindingStatus::Question).and_then(|defect| defect.id);
    let gravest = first_with(|status| {
        use FindingStatus::{NeedsHuman, Rejected, Stands, Struck, Unknown};
        matches!(status, NeedsHuman | Stands | Unknown | Rejected | Struck)
    });
    let fixable = gravest.and_then(|defect| defect.id);
    let secret = round.secrets.iter().filter(|secret| secret.stands()).find_map(|secret| secret.id);
    let blocking = fixable.or(secret);
    if let Some(id) = question.or(blocking) {
        steps.push(NextStep::new(format!("implement show {id}"), "see it with its code"));
    }
    if let Some(id) = question {
        let command = format!("implement answer {id} TEXT");
        steps.push(NextStep::for_a_person(command, "answer the question"));
    }
    if let Some(id) = blocking {
        let ids =
            gravest.map_or(id.to_string(), |defect| ids_of_parts(run, defect, Sameness::Certain));
        let command = format!("implement dismiss {ids} --reason TEXT");
        steps.push(NextStep::for_a_person(command, "decide that it does not block"));
    }
    if let Some(defect) = gravest
        && run.subject == Subject::Branch
        && run.can_be_fixed()
        && *run.tip() == run.head
    {
        let command =
            format!("implement fix {} --note TEXT", ids_of_parts(run, defect, Sameness::Stated));
        steps.push(NextStep::new(command, "have only this one fixed"));
    }
    steps
}

/// An entry may hold findings that only look alike. A command that goes by `sameness` must name each.
fn ids_of_parts(run: &Run, entry: &Defect, sameness: Sameness) -> String {
    let mut parts = run::defects(run, sameness);
    parts.retain(|part| {
        part.lead.is_in(entry.lead.round)
            && part.lead.finding.blocking == entry.lead.finding.blocking
            && part.id.is_some_and(|id| entry.has(id))
    });
    spaced(parts.iter().filter_map(|part| part.id))
}

fn spaced(ids: impl Iterator<Item = FindingId>) -> String {
    let ids: BTreeSet<FindingId> = ids.collect();
    ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

/// What a pass has withdrawn, and the minor findings that it leaves.
fn steps_for_what_is_left(run: &Run) -> Vec<NextStep> {
    /// More would make a command that nobody reads.
    const MOST_IDS: usize = 30;

    let mut steps = Vec::new();
    let defects = run::defects(run, Sameness::Stated);
    let with_status = |status| {
        let found = defects.iter().filter(move |defect| defect.lead.status == status);
        found.filter_map(|defect| defect.id)
    };
    if let Some(id) = with_status(FindingStatus::Withdrawn).next() {
        steps.push(NextStep::new(format!("implement show {id}"), "see what was withdrawn"));
    }
    let minor = spaced(with_status(FindingStatus::Noted).take(MOST_IDS));
    if !minor.is_empty() && run.subject == Subject::Branch {
        steps
            .push(NextStep::new(format!("implement fix {minor}"), "have the minor findings fixed"));
    }
    steps
}

fn failure_steps(run: &Run) -> Vec<NextStep> {
    let is_branch = run.subject == Subject::Branch;
    let mut steps = Vec::new();
    if is_branch && let Some(secret) = run.rounds.last().and_then(Round::blocking_secret) {
        let rebase = format!("git rebase -i {}~1", secret.commit.short());
        steps.push(NextStep::new(rebase, "take the secret out of the history"));
    }
    if run.cause() == Some(Cause::Outdated) {
        steps.push(NextStep::new("implement --again", "ask the reviewers afresh"));
    }
    steps.extend(finding_steps(run));
    if is_branch && run.can_be_fixed() {
        let purpose = if run.no_fix { "have the findings fixed" } else { "allow more fix rounds" };
        steps.push(NextStep::new("implement fix", purpose));
    }
    if run.has_unlanded_commits() {
        steps.push(see_fixes());
        let merge = format!("git merge --ff-only {}", run.fix_branch());
        steps.push(NextStep::new(merge, "take the fixes so far"));
    }
    if is_branch {
        steps.push(NextStep::new("implement", "review again, after committing a fix of your own"));
    }
    let overrule = "implement override --reason TEXT";
    steps.push(NextStep::for_a_person(
        overrule,
        "accept the change anyway, with your reason recorded",
    ));
    steps
}

fn resume_steps(run: &Run) -> Vec<NextStep> {
    let resume = run.resume_command();
    match run.cause() {
        Some(Cause::Budget) => {
            let command = format!("{resume} --budget-usd {}", higher_budget(&run.pace, run.spent));
            vec![NextStep::new(command, "resume with a higher budget")]
        }
        Some(Cause::MaxCalls) => {
            let command = format!("{resume} --max-calls {}", higher_ceiling(&run.pace));
            vec![NextStep::new(command, "resume with a higher limit on calls")]
        }
        Some(Cause::Checks) => vec![
            NextStep::new(
                &resume,
                "resume once the check is corrected (--timeout gives it longer)",
            ),
            NextStep::new(format!("{resume} --no-checks"), "resume without the checks"),
        ],
        _ => vec![NextStep::new(resume, "resume; what has been answered is not asked again")],
    }
}

/// The budget to suggest for a run that has reached its own.
pub fn higher_budget(pace: &Pace, spent: Spent) -> f64 {
    let spent = spent.cost_usd.unwrap_or_default();
    let budget = pace.budget_usd.value.unwrap_or_default();
    (spent.max(budget).max(0.5) * 2.0).ceil()
}

pub fn higher_ceiling(pace: &Pace) -> u32 {
    pace.max_calls.value.saturating_mul(2).max(10)
}

fn pipeline_steps(run: &PipelineRun, state: RunState) -> Vec<NextStep> {
    let mut steps = Vec::new();
    for work in &run.awaiting {
        let model = work.model.as_ref().map(ToString::to_string).unwrap_or_default();
        let read = format!("cat {}", shell_path(&work.brief));
        steps.push(NextStep::new(read, format!("Read the prompt for {model}")));
        let receipt = format!("implement receipt {} --from FILE", shell_path(&work.return_path));
        steps.push(NextStep::new(receipt, "Hand back the answer"));
    }
    steps.extend(last_pipeline_step(run, state));
    steps
}

fn last_pipeline_step(run: &PipelineRun, state: RunState) -> Option<NextStep> {
    let resume = format!("implement pipeline resume --run {}", run.run);
    if state == RunState::Abandoned {
        return None;
    }
    if run.deliverable().is_some() {
        return Some(NextStep::new(resume, "Print its text"));
    }
    if state == RunState::Failed {
        let read = format!("cat {}", shell_path(run.reached()?.output_file.as_ref()?));
        return Some(NextStep::new(read, "Read the text that was turned down"));
    }
    Some(match run.stop.as_ref().map(|stop| stop.cause) {
        Some(Cause::Budget) => {
            NextStep::new(format!("{resume} --budget-usd X"), "Resume with a higher budget")
        }
        Some(Cause::MaxCalls) => {
            NextStep::new(format!("{resume} --max-calls N"), "Resume with a higher limit on calls")
        }
        _ => NextStep::new(resume, "Resume, asking only what has not been answered"),
    })
}

fn shell_path(path: &Path) -> String {
    text::shell_word(&path.to_string_lossy())
}
