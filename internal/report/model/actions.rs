//! The ways on from each stop, as the buttons of the served page. `steps` has them as commands.
//!
//! No button moves the user's branch, except the one that lands the fixes.

use serde::Serialize;
use serde_json::{Value, json};

use super::steps::{higher_budget, higher_ceiling};
use crate::base::text;
use crate::config::ReviewSet;
use crate::run::{Cause, Run, Stored, Subject};
use crate::verdicts::{RunState, RunView};

/// A button that acts on the whole run.
#[derive(Serialize)]
pub struct PageAction {
    label: String,
    /// What it does, in a sentence.
    purpose: &'static str,
    route: String,
    /// What it posts there, as JSON.
    body: String,
    effect: Effect,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Effect {
    GoesOn,
    Stops,
    /// The page asks once more before it does this.
    CannotBeUndone,
}

/// What the buttons depend on, beside the run.
pub struct Surroundings {
    pub branch: BranchPlace,
    /// What has changed so that resuming the run would be of no use, a sentence each.
    pub corrections: Vec<String>,
}

/// Where a run's branch is now.
#[derive(Clone, Copy, PartialEq)]
pub enum BranchPlace {
    CheckedOut,
    /// No worktree has it, or the run is of no branch.
    Elsewhere,
    Deleted,
}

/// A sentence for each agent that has failed, and whose class now names another model.
pub fn corrected_models(record: &Stored, settings: Option<&ReviewSet>) -> Vec<String> {
    let mut corrections = Vec::new();
    for (_, agent) in record.failed_agents() {
        if let (Some(class), Some(old), Some(settings)) =
            (&agent.class, &agent.model_asked, settings)
            && let Ok(new) = settings.model(class)
            && new != old
        {
            corrections
                .push(format!("The class {class} is now {new}, and this run began with {old}."));
        }
    }
    corrections.dedup();
    corrections
}

/// The likeliest comes first.
pub fn page_actions(view: &RunView, now: &Surroundings) -> Vec<PageAction> {
    let buttons = Buttons { view, now };
    if view.is_driven {
        let purpose = "The answers so far are kept, and you can resume.";
        let action = buttons.on_run("cancel", "Stop", purpose, &json!({}));
        return vec![PageAction { effect: Effect::Stops, ..action }];
    }
    match &view.record {
        Stored::Validate(run) => buttons.of_review(run),
        Stored::Pipeline(_) if view.record.status().is_open() => buttons.of_open_run(),
        Stored::Pipeline(_) if view.state == RunState::Passed => Vec::new(),
        Stored::Pipeline(_) => vec![buttons.ask_afresh()],
    }
}

struct Buttons<'a> {
    view: &'a RunView,
    now: &'a Surroundings,
}

impl Buttons<'_> {
    fn of_review(&self, run: &Run) -> Vec<PageAction> {
        if self.now.branch == BranchPlace::Deleted {
            return self.give_up().into_iter().collect();
        }
        if can_land(run, self.view) {
            let purpose = "Moves your branch forward to the fixes that passed.";
            return vec![self.on_run("land", "Land the fixes", purpose, &json!({}))];
        }
        if self.view.moved_to.is_some() {
            let mut actions = vec![self.review_again()];
            actions.extend(self.give_up());
            return actions;
        }
        match self.view.state {
            _ if run.status.is_open() => self.of_open_run(),
            RunState::Passed | RunState::SnapshotPassed | RunState::Overridden => Vec::new(),
            RunState::Failed => self.of_failure(run).into_iter().collect(),
            _ => vec![self.review_again()],
        }
    }

    fn of_failure(&self, run: &Run) -> Option<PageAction> {
        match run.subject {
            Subject::Branch if run.can_be_fixed() => {
                let purpose = "You see the fixes before they reach your branch.";
                Some(self.on_run("fix", "Fix all that blocks", purpose, &json!({"no_land": true})))
            }
            // The way on is beside the question or the secret.
            _ if matches!(run.cause(), Some(Cause::NeedsInput | Cause::Secret)) => None,
            Subject::Branch => Some(self.ask_afresh()),
            Subject::Head if self.now.branch != BranchPlace::CheckedOut => None,
            Subject::Head | Subject::Staged | Subject::Uncommitted => Some(self.review_again()),
        }
    }

    fn of_open_run(&self) -> Vec<PageAction> {
        let record = &self.view.record;
        let mut actions = Vec::new();
        // Resuming would only call the wrong model again, or wait for the same answer.
        if self.now.corrections.is_empty() && record.awaiting().is_empty() {
            actions.extend(self.ways_to_resume());
        }
        let has_failed = !record.failed_agents().is_empty() || self.has_cause(Cause::NoEdit);
        if has_failed || !self.now.corrections.is_empty() {
            actions.push(self.ask_afresh());
        }
        actions.extend(self.give_up());
        actions
    }

    fn has_cause(&self, cause: Cause) -> bool {
        self.view.record.stop().is_some_and(|stop| stop.cause == cause)
    }

    fn ways_to_resume(&self) -> Vec<PageAction> {
        let record = &self.view.record;
        let resume = |label: &str, mut changes: Value| {
            let purpose =
                "Asks only what has not been answered, of the models that the run began with.";
            changes["no_land"] = true.into();
            self.on_run("retry", label, purpose, &changes)
        };
        match record.stop().map(|stop| stop.cause) {
            Some(Cause::Budget) => {
                let budget = higher_budget(record.pace(), record.spent());
                let label = format!("Resume with a budget of {}", text::dollars(budget));
                vec![resume(&label, json!({ "budget_usd": budget }))]
            }
            Some(Cause::MaxCalls) => {
                let calls = higher_ceiling(record.pace());
                vec![resume(
                    &format!("Resume with up to {calls} calls"),
                    json!({ "max_calls": calls }),
                )]
            }
            Some(Cause::Checks) => vec![
                resume("Resume", json!({})),
                resume("Resume without the checks", json!({ "no_checks": true })),
            ],
            Some(Cause::ReviewAgain) => vec![resume("Have it reviewed again", json!({}))],
            _ => vec![resume("Resume", json!({}))],
        }
    }

    fn ask_afresh(&self) -> PageAction {
        let purpose = "Starts a new run with today's settings, and pays for every call again.";
        let body = json!({ "strategy": "from-start", "no_land": true });
        self.on_run("retry", "Ask afresh", purpose, &body)
    }

    fn give_up(&self) -> Option<PageAction> {
        let purpose = "Ends this run for good. Any edits that it has made are saved.";
        let action = self.on_run("abort", "Give it up", purpose, &json!({}));
        self.view
            .record
            .status()
            .is_open()
            .then_some(PageAction { effect: Effect::CannotBeUndone, ..action })
    }

    fn review_again(&self) -> PageAction {
        let label = match self.view.state {
            RunState::Partial => "Review it as the policy demands",
            _ => "Review it as it is now",
        };
        let purpose = "No reviewer is paid again for a change that it has judged.";
        self.on_run("review", label, purpose, &json!({ "no_land": true }))
    }

    fn on_run(&self, verb: &str, label: &str, purpose: &'static str, body: &Value) -> PageAction {
        let route = format!("/runs/{}/{verb}", self.view.record.id());
        PageAction {
            label: label.to_owned(),
            purpose,
            route,
            body: body.to_string(),
            effect: Effect::GoesOn,
        }
    }
}

/// Whether the run has passed, and its branch is where the fixes start from.
fn can_land(run: &Run, view: &RunView) -> bool {
    view.state == RunState::NotLanded
        && run.subject == Subject::Branch
        && view.moved_to.as_ref().is_none_or(|tip| *tip == run.start_head)
}

/// What the reader has to do outside the page, where no button can take the run on.
pub fn instruction(view: &RunView, now: &Surroundings) -> Option<String> {
    let Stored::Validate(run) = &view.record else {
        return None;
    };
    let words = match view.state {
        RunState::Passed | RunState::Running => return None,
        _ if now.branch == BranchPlace::Deleted => {
            "Its branch has been deleted or renamed, so this run is only history."
        }
        RunState::NotLanded if !can_land(run, view) => &format!(
            "Your branch has moved, so these fixes cannot land, and a new review would pay for them again. \
             To keep them, first run: {}",
            run.recovery_command()?
        ),
        RunState::SnapshotPassed => "Commit the work, and then start a review of the branch.",
        RunState::Awaiting | RunState::Unfinished if run.host_run => {
            "A coding agent drives this run, and makes its calls."
        }
        RunState::Failed
            if run.subject == Subject::Head && now.branch == BranchPlace::Elsewhere =>
        {
            "To have the findings fixed, check the branch out."
        }
        _ => return None,
    };
    Some(words.to_owned())
}

/// What a run waits for from the reader, in words that follow "Waits for".
pub fn waits_for(view: &RunView) -> Option<&'static str> {
    let cause = view.record.stop().map(|stop| stop.cause);
    let run = match &view.record {
        _ if view.is_driven => return None,
        Stored::Validate(run) => run,
        Stored::Pipeline(run) => {
            return match (run.for_a_person(), view.state) {
                (Some((_, true)), _) => Some("your vote"),
                (Some((_, false)), _) => Some("your text"),
                (_, RunState::Unfinished | RunState::ProcessGone) => Some("you to resume it"),
                _ => None,
            };
        }
    };
    match (view.state, cause) {
        _ if can_land(run, view) => Some("you to land the fixes"),
        _ if view.moved_to.is_some() => Some("a new review"),
        (RunState::Failed, Some(Cause::NeedsInput)) => Some("your answer to a question"),
        (RunState::Failed, Some(Cause::Secret)) => Some("you to take a secret out"),
        (RunState::Failed, _) => Some("a fix or a dismissal"),
        (RunState::Unfinished, None) if run.host_run => None,
        (RunState::Unfinished | RunState::ProcessGone, _) => Some("you to resume it"),
        (RunState::Partial | RunState::Overturned | RunState::Abandoned, _) => Some("a new review"),
        _ => None,
    }
}
