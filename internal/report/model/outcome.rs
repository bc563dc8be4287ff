//! A run's headline, its outcome in one line, and the caveats that qualify it.
//!
//! All of it follows [`RunView::state`], never the stored status. A run is plainly "Passed" only
//! while `verify` accepts its commit and the branch holds that commit.

use std::collections::BTreeSet;

use serde::Serialize;

use super::tally::Tally;
use super::wording::{coverage_name, listed, seat_name, unconfirmed_models};
use crate::base::{Severity, text};
use crate::pipeline::LOST_INDEPENDENCE;
use crate::report::terminal::Tone;
use crate::review::REVIEW_FAILED;
use crate::run::{
    self, AfterFix, Agent, Awaiting, Cause, Coverage, FindingStatus, PhaseRound, PipelineRun,
    Round, Run, Sameness, Status, Stored, dismissed_by,
};
use crate::verdicts::{RunState, RunView};

const PROCESS_GONE: &str = "its process ended before the run did";

#[derive(Serialize)]
pub struct RunOutcome {
    /// The state in a word or two.
    pub headline: String,
    /// The headline of a report that is passed on, and of a list. There, a verdict on an older commit could
    /// be taken for one on the branch, so even a failure is headed as stale.
    pub heading: String,
    pub tone: Tone,
    /// `Failed: 2 blocking findings after 3 fix rounds; 1 changed file not read.`
    pub line: String,
}

impl RunOutcome {
    pub fn of(view: &RunView) -> Self {
        let (headline, tone) = match &view.record {
            Stored::Pipeline(run) if run.needs_human_review() => {
                ("Needs human review", Tone::Warning)
            }
            // Its review has passed, and only the landing is unfinished.
            Stored::Validate(run)
                if view.state == RunState::Unfinished && run.cause() == Some(Cause::CannotLand) =>
            {
                headline(RunState::NotLanded, view.verified)
            }
            _ => headline(view.state, view.verified),
        };
        let clauses = match &view.record {
            Stored::Validate(run) => review_clauses(run, view),
            Stored::Pipeline(run) => pipeline_clauses(run, view.state),
        };
        let separator = if view.state == RunState::Awaiting { " for" } else { ":" };
        let line = format!("{headline}{separator} {}.", clauses.join("; "));
        let heading = match (&view.moved_to, view.state) {
            (None, _) | (_, RunState::Moved | RunState::Overturned) => headline.to_owned(),
            _ => format!("Stale ({})", headline.to_lowercase()),
        };
        Self { headline: headline.to_owned(), heading, tone, line }
    }
}

/// `is_verified` says whether `verify` accepts the run's last commit.
fn headline(state: RunState, is_verified: bool) -> (&'static str, Tone) {
    match state {
        RunState::Passed => ("Passed", Tone::Good),
        RunState::NotLanded if is_verified => ("Passed, not landed", Tone::Warning),
        RunState::NotLanded => ("Approved, not landed", Tone::Warning),
        RunState::SnapshotPassed => ("Approved, not committed", Tone::Warning),
        RunState::Partial | RunState::Unverifiable => ("Not verified", Tone::Warning),
        RunState::Moved => ("Stale", Tone::Warning),
        RunState::Overturned => ("Overturned", Tone::Warning),
        RunState::Failed => ("Failed", Tone::Bad),
        RunState::Overridden => ("Overridden", Tone::Overruled),
        RunState::Running => ("Running", Tone::Warning),
        RunState::ProcessGone => ("Interrupted", Tone::Warning),
        RunState::Awaiting => ("Waiting", Tone::Warning),
        RunState::Unfinished => ("Unfinished", Tone::Warning),
        RunState::Abandoned => ("Abandoned", Tone::Warning),
    }
}

/// What happened, then what is left open, then how the review was less than what was meant.
fn review_clauses(run: &Run, view: &RunView) -> Vec<String> {
    let happened = what_happened(run, view);
    let tally = Tally::of(run, view);
    let mut clauses = match (happened.strip_prefix(REVIEW_FAILED), tally.remaining()) {
        // The findings say that the review failed.
        (Some(rest), Some(remaining)) if view.state == RunState::Failed && tally.has_blocking() => {
            vec![remaining + rest]
        }
        (_, remaining) => std::iter::once(happened).chain(remaining).collect(),
    };
    clauses.extend(tally.other_clauses());
    clauses.extend(what_was_run(run));
    clauses.extend(withdrawals(run, view));
    clauses.extend(dismissed_by(tally.dismissed.iter().map(|(id, by)| (*id, by))));
    let last_round = run.rounds.last();
    if let Some(paid) = &run.carried_from
        && run.rounds.len() == 1
    {
        clauses.push(format!("carried from run {paid}, {}", why_carried(run)));
    }
    if let Some(earlier) = &run.since {
        clauses.push(format!("only what is new since run {earlier} was read"));
    }
    if let Some(round) = last_round.filter(|round| round.passed.is_some()) {
        for seat in round.reviewers.iter().filter(|seat| seat.passed.is_none()) {
            clauses.push(format!("no verdict from {}", seat_name(seat)));
        }
    }
    clauses.extend(gaps_in_coverage(run));
    if let Some(round) = last_round {
        let substitutes: BTreeSet<&str> =
            round.reviewers.iter().filter_map(|seat| seat.agent.substitute()).collect();
        clauses.extend(naming("answered in place of the model asked for", substitutes));
    }
    clauses.extend(naming("a fix undid the change to", undone_files(run)));
    clauses
}

fn what_happened(run: &Run, view: &RunView) -> String {
    let rounds = text::count(run.rounds.len(), "round");
    let head = run.head.short();
    let approval = format!("the reviewers approved {head} after {rounds}");
    let reason = view.reason.as_deref().unwrap_or("it does not accept the commit");
    match (view.state, &run.stop) {
        (RunState::Passed, _) if run.head == run.start_head => format!("{head}, after {rounds}"),
        (RunState::Passed, _) => {
            let branch = run.branch.as_deref().unwrap_or("HEAD");
            format!("{branch} is now at {head}, after {rounds}")
        }
        (RunState::SnapshotPassed, _) => format!("{approval}, but `verify` accepts only commits"),
        (RunState::Partial, _) => format!("{approval}, but `verify` says that {reason}"),
        (RunState::Unverifiable, _) => format!("{approval}, but `verify` cannot tell ({reason})"),
        (RunState::Overturned, _) if run.status == Status::Overridden => {
            format!("the override no longer holds, because {reason}")
        }
        (RunState::Overturned, _) => format!("the pass no longer holds, because {reason}"),
        (RunState::Moved, _) => format!("{approval}, but the work has changed since"),
        (RunState::NotLanded, None) => format!("{approval}, but {reason}"),
        (RunState::Overridden, _) => {
            let by = run.overruled.as_ref().map_or("a person", |overruled| &overruled.by);
            format!("the {}, but {by} has accepted it", overridden_fault(run))
        }
        (RunState::ProcessGone, _) => format!("{PROCESS_GONE}, with {rounds} so far"),
        (RunState::Awaiting, _) => awaited(&run.awaiting),
        (_, Some(stop)) => stop.message.trim_end_matches('.').to_owned(),
        (_, None) => format!("{rounds} so far"),
    }
}

/// `the fixer's answer`.
fn awaited(work: &[Awaiting]) -> String {
    match work {
        _ if work.iter().any(Awaiting::is_for_a_person) => "your answer".to_owned(),
        [only] => format!("the {}'s answer", only.role),
        _ => format!("{} answers", work.len()),
    }
}

/// What an override has set aside. The caller puts "the" or "The" before it.
fn overridden_fault(run: &Run) -> &'static str {
    match run.rounds.last().and_then(|round| round.passed) {
        Some(true) => "review fell short of what `verify` demands",
        Some(false) => "review failed",
        None => "change had nothing that a reviewer could read",
    }
}

fn why_carried(run: &Run) -> &'static str {
    match run.rounds.first() {
        Some(first) if !first.replayed.is_empty() => {
            "which judged this change before a clean rebase"
        }
        _ => "which judged the same change",
    }
}

/// What became of the proofs of defects that no longer stand, and the tests that the fixer named.
fn what_was_run(run: &Run) -> Vec<String> {
    let mut passing = 0;
    let mut others = Vec::new();
    for defect in run::defects(run, Sameness::Likely) {
        let (Some(id), Some(proof)) = (defect.id, defect.proof().filter(|proof| proof.holds()))
        else {
            continue;
        };
        match (defect.lead.status, proof.after_fix) {
            (_, Some(AfterFix::Passes)) => passing += 1,
            (status, _) if status < FindingStatus::Withdrawn => {}
            (FindingStatus::Noted | FindingStatus::Dismissed, _) => {}
            (_, Some(AfterFix::Fails)) => {
                others.push(format!("the proof of {id} failed when last run"))
            }
            (_, Some(AfterFix::Broken)) => {
                others.push(format!("the proof of {id} now fails in another way"))
            }
            (_, None) => others.push(format!("the proof of {id} has not been seen to pass")),
        }
    }
    let mut clauses = Vec::new();
    if passing > 0 {
        clauses.push(format!("{} now passing", text::count(passing, "proof")));
    }
    clauses.extend(others);
    if let (Some(command), Some(round)) = (&run.tested, run.rounds.last())
        && round.checks.iter().any(|check| check.passed)
    {
        clauses.push(format!("tested with `{}`", text::one_line(command, 120)));
    }
    clauses
}

/// The findings that were withdrawn, in the run and in those that its verdict rests on.
fn withdrawals(run: &Run, view: &RunView) -> Option<String> {
    let mut withdrawn = Vec::new();
    for one in std::iter::once(run).chain(&view.foundations) {
        for defect in run::defects(one, Sameness::Likely) {
            let (FindingStatus::Withdrawn, Some(id)) = (defect.lead.status, defect.id) else {
                continue;
            };
            if one.run == run.run {
                withdrawn.push(id.to_string());
            } else {
                withdrawn.push(format!("{id} of run {}", one.run));
            }
        }
    }
    naming("withdrawn without a fix", withdrawn.iter().map(String::as_str))
}

/// The changed files that the latest round did not read, or read with some bytes replaced.
fn gaps_in_coverage(run: &Run) -> Vec<String> {
    let mut unread = run.withheld.len();
    let mut withheld = Vec::new();
    let mut undecoded = Vec::new();
    for file in run.unread() {
        if file.coverage == Coverage::Undecoded {
            undecoded.push(file.path.as_str());
            continue;
        }
        unread += 1;
        if file.coverage == Coverage::Withheld {
            withheld.push(file.path.as_str());
        }
    }
    withheld.extend(run.withheld.iter().map(String::as_str));

    let mut clauses = Vec::new();
    clauses.extend(not_read(unread));
    clauses.extend(naming("withheld", withheld));
    clauses.extend(naming("not decoded, being invalid UTF-8", undecoded));
    clauses
}

/// The files that a fix put back as they are at the base, unless a later fix changed them again.
fn undone_files(run: &Run) -> BTreeSet<&str> {
    let mut undone: BTreeSet<&str> =
        run.fixes().flat_map(|fix| &fix.undone).map(String::as_str).collect();
    if let Some(Round { files, fix: None, .. }) = run.rounds.last() {
        for file in files {
            undone.remove(file.path.as_str());
        }
    }
    undone
}

fn not_read(files: usize) -> Option<String> {
    if files == 0 {
        return None;
    }
    Some(format!("{} not read", text::count(files, "changed file")))
}

/// `label: a, b`, or nothing without names.
fn naming<'a>(label: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let names: Vec<&str> = names.into_iter().collect();
    if names.is_empty() {
        return None;
    }
    Some(format!("{label}: {}", text::one_line(&names.join(", "), 200)))
}

fn pipeline_clauses(run: &PipelineRun, state: RunState) -> Vec<String> {
    let passed = run.phases.iter().filter(|phase| phase.passed == Some(true)).count();
    let phases = text::count(run.phases.len(), "phase");
    let progress = format!("{passed} of {phases} passed so far");
    let mut clauses = vec![match (state, &run.stop) {
        (RunState::ProcessGone, _) => format!("{PROCESS_GONE}, with {progress}"),
        (_, Some(stop)) => stop.message.clone(),
        (RunState::Passed, None) => format!("{}, {phases}", run.pipeline),
        (RunState::Awaiting, None) => format!("{}; {progress}", awaited(&run.awaiting)),
        (_, None) => progress,
    }];
    clauses.extend(not_read(run.phases.iter().map(|phase| phase.unread.len()).sum()));
    clauses
}

pub fn review_caveats(run: &Run, view: &RunView) -> Vec<String> {
    let mut caveats = Vec::new();
    if matches!(view.state, RunState::Passed | RunState::Overridden)
        && let Some(reason) = &view.reason
    {
        caveats.push(format!("`verify` says that {reason}."));
    }
    if let Some(overruled) = &run.overruled {
        caveats.push(format!(
            "The {}, and {} overrode it for {}: {}",
            overridden_fault(run),
            overruled.by,
            overruled.commit.short(),
            overruled.reason
        ));
    }
    // The user may have merged the fixes by hand.
    if run.has_unlanded_commits() && !view.state.review_passed() {
        caveats.push(format!(
            "The fixes are on the branch {}. Commit {} does not have them.",
            run.fix_branch(),
            run.start_head.short()
        ));
    }
    if let Some(paid) = run.carried_from.as_ref().filter(|_| run.rounds.len() > 1) {
        caveats.push(format!(
            "The first round's verdicts are those of run {paid}, {}.",
            why_carried(run)
        ));
    }
    if let Some(earlier) = &run.since {
        caveats.push(format!("Reviewers read only what is new since the pass of run {earlier}."));
    }
    caveats.extend(listed("Reviewed against", &run.context));
    caveats.extend(run.not_recalled.iter().map(|gap| format!("Not recalled: {gap}.")));

    let fixed: BTreeSet<&String> = run.fixes().flat_map(|fix| &fix.files).collect();
    caveats.extend(listed("Files that fixes changed", fixed));
    let mut unread = Vec::new();
    for file in run.unread() {
        unread.push(format!("{} ({})", file.path, coverage_name(file.coverage)));
    }
    caveats.extend(listed("Changed files that were not read", &unread));
    caveats.extend(listed("Withheld because they are named like secrets", &run.withheld));

    let block_on = run.review.block_on.value;
    if block_on != Severity::default() {
        caveats.push(format!("Findings block from {block_on} severity up (review.block_on)."));
    }
    if let Some(why) = &run.no_sandbox {
        caveats.push(format!("Agents could only read, and no proof was run, because {why}."));
    }
    let reviewers = run.rounds.iter().flat_map(|round| &round.reviewers).map(|seat| &seat.agent);
    let agents = reviewers.chain(run.implementer.iter().chain(run.fixes()).map(|turn| &turn.agent));
    let without_tool: BTreeSet<String> = agents
        .filter(|agent| agent.run_tool.is_some_and(|tool| !tool.offered) && agent.error.is_none())
        .map(Agent::label)
        .collect();
    caveats.extend(listed("Agents that did not get the tool for running code", &without_tool));
    if run.checks_skipped {
        caveats.push("The repository's checks were not run.".to_owned());
    }
    if let Some(round) = run.rounds.last() {
        let answered = round.reviewers.iter().filter(|seat| seat.passed.is_some());
        caveats.extend(unconfirmed_models(answered.map(|seat| &seat.agent)));
    }
    if run.migrated_from.is_some() {
        caveats.push("This run began in an older format, which recorded no models.".to_owned());
    }
    caveats
}

pub fn pipeline_caveats(run: &PipelineRun) -> Vec<String> {
    let mut caveats = Vec::new();
    let unread = run.phases.iter().flat_map(|phase| &phase.unread);
    caveats.extend(listed("Changed files that were not read", unread));
    let seats = run.phases.iter().flat_map(|phase| &phase.rounds).flat_map(PhaseRound::seats);
    caveats.extend(unconfirmed_models(seats.filter(|seat| seat.answered).map(|seat| &seat.agent)));
    let mut dependent = BTreeSet::new();
    for phase in &run.phases {
        // The notes on earlier drafts no longer matter.
        let drafts = phase.rounds.iter().filter(|round| round.step.is_none()).count();
        let rounds = phase.rounds.iter().skip(drafts.saturating_sub(1));
        for note in rounds.flat_map(|round| &round.notes) {
            if note.starts_with(LOST_INDEPENDENCE) {
                dependent.insert(&phase.id);
            } else {
                caveats.push(format!("{}: {note}", phase.id));
            }
        }
    }
    caveats.extend(listed(
        "Phases in which a family that wrote an answer also assesses the answers",
        dependent,
    ));
    caveats
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_verify_accepts_is_called_passed_and_only_on_the_branch_is_it_green() {
        let cases = [
            (RunState::Passed, true, "Passed", Tone::Good),
            (RunState::NotLanded, true, "Passed, not landed", Tone::Warning),
            (RunState::NotLanded, false, "Approved, not landed", Tone::Warning),
            (RunState::SnapshotPassed, false, "Approved, not committed", Tone::Warning),
            (RunState::Partial, false, "Not verified", Tone::Warning),
            (RunState::Unverifiable, false, "Not verified", Tone::Warning),
            (RunState::Moved, true, "Stale", Tone::Warning),
            (RunState::Overturned, false, "Overturned", Tone::Warning),
            (RunState::Overridden, true, "Overridden", Tone::Overruled),
            (RunState::Failed, true, "Failed", Tone::Bad),
            (RunState::ProcessGone, false, "Interrupted", Tone::Warning),
        ];
        for (state, is_verified, words, tone) in cases {
            assert_eq!(headline(state, is_verified), (words, tone), "{state}");
        }
    }
}
