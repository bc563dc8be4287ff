//! What a run does next, from its record alone.

use crate::record::{Cause, Resolution, Round, Run, Stop};
use crate::shared::{Role, text};

#[derive(Debug, PartialEq)]
pub(super) enum Move {
    Implement,
    OpenRound,
    Check,
    Review,
    Judge,
    Fix,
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
        None if round.checks.iter().filter(|check| check.passed).count() < run.checks().len() => {
            Move::Check
        }
        None => Move::Review,
        Some(true) => Move::Land,
        Some(false) => after_failure(run, round),
    }
}

fn fail(cause: Cause, message: impl Into<String>) -> Move {
    Move::Fail(Stop {
        cause,
        message: message.into(),
    })
}

fn after_failure(run: &Run, round: &Round) -> Move {
    // A person who grants more rounds has seen why the run stopped.
    let is_pardoned = run.extended_at == Some(round.round);
    if let Some(fix) = &round.fix {
        return match fix.restores.filter(|_| !is_pardoned) {
            Some(earlier) => fail(
                Cause::Cycle,
                format!("the last fix restored the files that failed round {earlier}"),
            ),
            None => Move::OpenRound,
        };
    }
    let failed_check = round.checks.iter().find(|check| !check.passed);
    if failed_check.is_none() && round.failing().next().is_none() {
        return fail(
            Cause::Quorum,
            "nobody objected, but too few of the approvals count",
        );
    }
    if run.review.judge.value.is_some() && round.judge.is_none() && disputed(round).next().is_some()
    {
        return Move::Judge;
    }
    let used = round.round.saturating_sub(1);
    let failure = failed_check.map_or("the review failed".to_owned(), |check| {
        format!("the check `{}` failed", text::one_line(&check.command, 80))
    });
    if run.no_fix {
        fail(Cause::NoFix, failure)
    } else if !is_pardoned && is_deadlocked(run) {
        fail(
            Cause::Deadlock,
            "the fixer rejects what the reviewers keep raising",
        )
    } else if used >= run.pace.fix_rounds.value {
        fail(
            Cause::FixRounds,
            format!(
                "{failure} after {}",
                text::count(used as usize, "fix round")
            ),
        )
    } else {
        Move::Fix
    }
}

/// The roles whose disagreement gives a judge something to strike.
pub(super) fn disputed(round: &Round) -> impl Iterator<Item = &Role> {
    let has_findings = |role: &&Role| {
        round
            .failing()
            .any(|by| by.role == **role && by.findings.iter().any(|it| it.blocking))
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
                && raised.fate.stands()
        })
        .peekable();
    before.fix.as_ref().is_some_and(|fix| fix.commit.is_none())
        && round
            .failing()
            .all(|by| by.findings.iter().any(|it| it.blocking))
        && standing.peek().is_some()
        && standing.all(|raised| {
            raised
                .earlier
                .is_some_and(|old| old.resolution == Some(Resolution::Rejected))
        })
}
