//! What a run does next, from its record alone.

use super::reproducing::untried;
use crate::agents::answers::is_same_complaint;
use crate::base::{Role, text};
use crate::run::{Cause, Finding, Resolution, Round, Run, Stop};

#[derive(Debug, PartialEq)]
pub(super) enum Move {
    Implement,
    OpenRound,
    Check,
    Review,
    Judge,
    Fix,
    Reproduce,
    Land,
    Fail(Stop),
}

pub(super) fn next(run: &Run) -> Move {
    let Some(round) = run.rounds.last() else {
        return match &run.implementer {
            None if run.task.is_some() => Move::Implement,
            Some(turn) if turn.commit.is_none() => {
                fail(Cause::NothingToRead, "the implementer changed nothing")
            }
            _ => Move::OpenRound,
        };
    };
    match round.passed {
        _ if untried(round).next().is_some() => Move::Reproduce,
        None if round.checks.iter().filter(|check| check.passed).count() < run.checks().len() => {
            Move::Check
        }
        None => Move::Review,
        Some(true) => match &round.fix {
            // A person may have a finding fixed that does not block.
            None if round.steering.is_some() => Move::Fix,
            Some(fix) if fix.commit.is_some() => Move::OpenRound,
            Some(_) if run.extended_at == Some(round.round) => Move::Fix,
            _ => Move::Land,
        },
        Some(false) => after_failure(run, round),
    }
}

fn fail(cause: Cause, message: impl Into<String>) -> Move {
    Move::Fail(Stop { cause, message: message.into() })
}

fn after_failure(run: &Run, round: &Round) -> Move {
    // A person who grants more rounds has seen why the run stopped.
    let is_pardoned = run.extended_at == Some(round.round);
    if round.review_again {
        return Move::OpenRound;
    }
    if let Some(fix) = &round.fix {
        return match fix.restores.filter(|_| !is_pardoned) {
            Some(earlier) => fail(
                Cause::Cycle,
                format!("the last fix restored the files that failed round {earlier}"),
            ),
            None if is_idle(round) && is_pardoned => Move::Fix,
            None if is_idle(round) => fail(
                Cause::Idle,
                "the fixer changed nothing and rejected nothing, so there is nothing new to review",
            ),
            None => Move::OpenRound,
        };
    }
    if round.has_open_question() && !is_pardoned {
        return fail(Cause::NeedsInput, "a reviewer has a question for a person");
    }
    // The history has to be rewritten, which would throw a fixer's work away.
    if let Some(secret) = round.blocking_secret()
        && (!is_pardoned || round.to_fix().is_empty())
    {
        return fail(Cause::Secret, format!("commit {} holds a secret", secret.commit.short()));
    }
    let failed_check = round.checks.iter().find(|check| !check.passed);
    if failed_check.is_none() && round.failing().next().is_none() {
        return fail(Cause::Quorum, "nobody objected, but too few of the approvals count");
    }
    if run.review.judge.value.is_some() && round.judge.is_none() && disputed(round).next().is_some()
    {
        return Move::Judge;
    }
    let used = run.fix_rounds_used();
    let failure = failed_check.map_or("the review failed".to_owned(), |check| {
        format!("the check `{}` failed", text::one_line(&check.command, 80))
    });
    if run.no_fix {
        fail(Cause::NoFix, failure)
    } else if !is_pardoned && is_deadlocked(run) {
        fail(Cause::Deadlock, "the fixer rejects what the reviewers keep raising")
    } else if used >= run.pace.fix_rounds.value {
        fail(
            Cause::FixRounds,
            format!("{failure} after {}", text::count(used as usize, "fix round")),
        )
    } else {
        Move::Fix
    }
}

/// Whether the round's fixer has left reviewers nothing to weigh: no edit, no rejection and no strike.
fn is_idle(round: &Round) -> bool {
    let is_disputed =
        |it: &Finding| matches!(it.resolution, Some(Resolution::Rejected | Resolution::Struck));
    round.fix.as_ref().is_some_and(|fix| fix.commit.is_none())
        && !round.placed_findings().any(|(_, it)| is_disputed(it))
}

/// Whether a failure has come back after a fix, in any round so far.
pub(super) fn has_come_back(run: &Run) -> bool {
    run.rounds.array_windows().any(|[before, round]| {
        let has_failed_before =
            |command| before.checks.iter().any(|it| !it.passed && it.command == command);
        let asked_before = before.to_fix();
        let is_repeated = |finding: &Finding| {
            if finding.is_placed() {
                return finding.repeat_of.is_some();
            }
            let wording = finding.wording();
            asked_before.iter().any(|(_, old)| is_same_complaint(&old.wording(), &wording))
        };
        before.fix.is_some()
            && (round.to_fix().iter().any(|(_, finding)| is_repeated(finding))
                || round.checks.iter().any(|it| !it.passed && has_failed_before(&*it.command)))
    })
}

/// The roles whose disagreement gives a judge something to strike.
pub(super) fn disputed(round: &Round) -> impl Iterator<Item = &Role> {
    let has_findings = |role: &&Role| {
        round
            .failing()
            .any(|by| by.role == **role && !by.asks() && by.placed_findings().any(Finding::stands))
    };
    round.disagreements.iter().filter(has_findings)
}

/// The fixer changed nothing, and every failing reviewer only repeats what it rejected.
fn is_deadlocked(run: &Run) -> bool {
    let [.., before, round] = &run.rounds[..] else {
        return false;
    };
    let raised = run.findings();
    let mut standing = raised
        .iter()
        .filter(|raised| {
            raised.round.round == round.round
                && raised.by.passed == Some(false)
                && raised.status.stands()
        })
        .peekable();
    before.fix.as_ref().is_some_and(|fix| fix.commit.is_none())
        && round.failing().all(|by| by.placed_findings().any(|finding| finding.blocking))
        && standing.peek().is_some()
        && standing.all(|raised| {
            raised.earlier.is_some_and(|old| old.resolution == Some(Resolution::Rejected))
        })
}
