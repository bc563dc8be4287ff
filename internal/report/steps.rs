//! What to type next, after the review of a branch.

use crate::base::text;
use crate::run::{Cause, Round, Run, Status, Subject};

pub struct Step {
    pub command: String,
    /// What it does; empty where the command says it all.
    pub why: &'static str,
}

fn step(command: impl Into<String>, why: &'static str) -> Step {
    let command = command.into();
    Step { command, why }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Person,
    /// The coding agent that drives the run.
    Agent,
}

pub fn next_steps(run: &Run, reader: Reader) -> Vec<Step> {
    match run.status {
        Status::Passed => after_pass(run),
        Status::Failed => after_failure(run, reader),
        Status::Unfinished if run.cause() == Some(Cause::ReviewAgain) => {
            let again = step(run.resume_command(), "have it reviewed again");
            on_findings(run, reader).into_iter().chain([again]).collect()
        }
        Status::Overridden => vec![step("implement verify", "see what the gate accepts")],
        Status::Abandoned => recovery(run).chain([step("implement", "start a new run")]).collect(),
        Status::Awaiting => to_hand_back(run),
        Status::Running | Status::Unfinished => to_resume(run),
    }
}

/// The steps once the branch has moved to a commit that the run does not cover.
pub fn after_moving(run: &Run) -> Vec<Step> {
    let recover = run.recovery_command().map(|it| step(it, "take its fixes"));
    recover.into_iter().chain([review_again()]).collect()
}

fn review_again() -> Step {
    step("implement", "review what the branch holds now")
}

fn recovery(run: &Run) -> impl Iterator<Item = Step> {
    let command = run.recovery_command().into_iter();
    command.map(|it| step(it, "take its fixes onto a branch that has moved"))
}

fn after_pass(run: &Run) -> Vec<Step> {
    if run.landed {
        return vec![step("implement record --format markdown", "write it up for a pull request")];
    }
    if !run.has_unlanded_commits() {
        return vec![review_again()];
    }
    let diff = step("implement diff", "see what the fixer changed");
    if run.no_land {
        return vec![diff, step("implement land", "take it")];
    }
    [diff, step("implement land", "once nothing is in the way")]
        .into_iter()
        .chain(recovery(run))
        .collect()
}

/// What can be done about the last round's findings one at a time.
fn on_findings(run: &Run, reader: Reader) -> Vec<Step> {
    let Some(round) = run.rounds.last() else {
        return Vec::new();
    };
    let question = round.open_questions().find_map(|finding| finding.id);
    let fixable = round.fixable().find_map(|(_, finding)| finding.id);
    let secret = round
        .secrets
        .iter()
        .filter(|objection| objection.stands())
        .find_map(|objection| objection.id);
    let first = fixable.or(secret);
    let is_person = reader == Reader::Person;
    let may_choose = run.subject == Subject::Branch && run.can_be_fixed() && *run.tip() == run.head;
    let steps = [
        question.or(first).map(|id| step(format!("implement show {id}"), "see it with its code")),
        question
            .filter(|_| is_person)
            .map(|id| step(format!("implement answer {id} TEXT"), "answer the question")),
        first.filter(|_| is_person).map(|id| {
            step(format!("implement dismiss {id} --reason TEXT"), "rule that it does not block")
        }),
        fixable
            .filter(|_| may_choose)
            .map(|id| step(format!("implement fix {id} --note TEXT"), "have only this one fixed")),
    ];
    steps.into_iter().flatten().collect()
}

fn after_failure(run: &Run, reader: Reader) -> Vec<Step> {
    let (mut steps, is_branch) = (on_findings(run, reader), run.subject == Subject::Branch);
    if let Some(secret) = run.rounds.last().and_then(Round::blocking_secret)
        && is_branch
    {
        let rebase = format!("git rebase -i {}~1", secret.commit.short());
        steps.insert(0, step(rebase, "take the secret out of the history"));
    }
    if is_branch && run.can_be_fixed() {
        let why = if run.no_fix { "have the findings fixed" } else { "allow more fix rounds" };
        steps.push(step("implement fix", why));
    }
    if run.has_unlanded_commits() {
        let merge = format!("git merge --ff-only {}", run.fix_branch());
        steps.push(step("implement diff", "see what the fixer changed"));
        steps.push(step(merge, "take the fixes so far"));
    }
    if is_branch {
        steps.push(step("implement", "after you have committed a change of your own"));
    }
    if reader == Reader::Person {
        steps.push(step("implement override --reason TEXT", "accept it, on the record"));
    }
    steps
}

fn to_hand_back(run: &Run) -> Vec<Step> {
    let paths = run.awaiting.iter().map(|entry| entry.return_path.to_string_lossy());
    let receipts =
        paths.map(|path| step(format!("implement receipt {}", text::shell_word(&path)), ""));
    receipts.chain([step(run.resume_command(), "then go on")]).collect()
}

fn to_resume(run: &Run) -> Vec<Step> {
    let resume = run.resume_command();
    match run.cause() {
        Some(Cause::Budget) => {
            let known = [run.spent.cost_usd, run.pace.budget_usd.value].into_iter().flatten();
            let higher = (known.fold(0.5, f64::max) * 2.0).ceil();
            vec![step(format!("{resume} --budget-usd {higher}"), "resume with a higher budget")]
        }
        Some(Cause::MaxCalls) => {
            let higher = run.pace.max_calls.value.saturating_mul(2).max(10);
            vec![step(format!("{resume} --max-calls {higher}"), "resume with a higher ceiling")]
        }
        Some(Cause::Checks) => vec![
            step(&resume, "resume once the check is corrected (--timeout gives it longer)"),
            step(resume + " --no-checks", "resume without the checks"),
        ],
        _ => vec![step(resume, "resume; what has been answered is not asked again")],
    }
}
