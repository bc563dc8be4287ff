//! Schema 1, the state with one reviewer per role. It names no class or model, and none is invented.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::header::{Agent, Kind, SCHEMA_VERSION, Spent, Status};
use super::record::{Run, Subject};
use super::round::{Reviewer, Round};
use super::verdict::Verdict;
use crate::base::{CommitId, Role, RunId};
use crate::config::{Pace, ReviewSet, Sourced, Timeout};

#[derive(Deserialize)]
struct OldState {
    run: RunId,
    branch: Option<String>,
    base: CommitId,
    head: CommitId,
    status: Status,
    pace: OldPace,
    rounds: Vec<OldRound>,
}

#[derive(Deserialize)]
struct OldPace {
    sub_agents: u32,
    fix_rounds: u32,
}

#[derive(Deserialize)]
struct OldRound {
    round: u32,
    head: CommitId,
    validators: Vec<Validator>,
}

#[derive(Deserialize)]
struct Validator {
    role: Role,
    #[serde(rename = "return")]
    return_path: PathBuf,
    verdict: Option<String>,
}

fn unsourced<T>(value: T) -> Sourced<T> {
    Sourced { value, layer: Default::default(), origin: None }
}

pub(super) fn migrate(bytes: &[u8]) -> serde_json::Result<Run> {
    let state: OldState = serde_json::from_slice(bytes)?;
    let last_seats = state.rounds.last().into_iter().flat_map(|round| &round.validators);
    let roles = last_seats.map(|seat| seat.role.clone()).collect();
    Ok(Run {
        schema_version: SCHEMA_VERSION,
        kind: Kind::Validate,
        run: state.run,
        branch: state.branch,
        base: state.base,
        start_head: state.rounds.first().map_or(&state.head, |round| &round.head).clone(),
        head: state.head,
        change: None,
        carried_from: None,
        since: None,
        status: state.status,
        stop: None,
        landed: state.status == Status::Passed,
        overruled: None,
        subject: Subject::Branch,
        worktree: None,
        started: None,
        updated: None,
        task: None,
        pull: None,
        recalled_from: None,
        previous_run: None,
        earlier_ids: Vec::new(),
        host_run: false,
        no_fix: false,
        no_land: false,
        context: Vec::new(),
        path_rules: Default::default(),
        checks_skipped: false,
        extended_at: None,
        other_fix_branch: None,
        migrated_from: Some(1),
        // Schema 1 has no timeout or ceilings; a run that goes on takes them from the settings.
        pace: Pace {
            sub_agents: unsourced(state.pace.sub_agents),
            fix_rounds: unsourced(state.pace.fix_rounds),
            timeout: unsourced(Timeout(Duration::from_mins(15))),
            max_calls: unsourced(40),
            budget_usd: unsourced(None),
        },
        review: ReviewSet {
            roles: unsourced(roles),
            max_reviewers: unsourced(1),
            ..ReviewSet::default()
        },
        spent: Spent::default(),
        withheld: Vec::new(),
        awaiting: Vec::new(),
        afresh: false,
        snapshot_proofs_due: false,
        tested: None,
        no_sandbox: None,
        formatted: None,
        not_recalled: Vec::new(),
        inherited: Vec::new(),
        implementer: None,
        rounds: state.rounds.into_iter().map(round).collect(),
    })
}

fn round(old: OldRound) -> Round {
    let reviewers: Vec<Reviewer> = old.validators.into_iter().map(reviewer).collect();
    let verdicts: Option<Vec<bool>> = reviewers.iter().map(|seat| seat.passed).collect();
    let passed = verdicts.filter(|all| !all.is_empty()).map(|all| all.iter().all(|passed| *passed));
    Round { passed, reviewers, ..Round::open(old.round, old.head) }
}

fn reviewer(old: Validator) -> Reviewer {
    let mut reviewer = Reviewer::unheard(old.role, 0, Agent::default(), old.return_path);
    let Some(word) = old.verdict else {
        return reviewer;
    };
    match Verdict::from_word(&word) {
        Some(verdict) => {
            reviewer.passed = Some(verdict.passed());
            reviewer.verdict = Some(word);
        }
        None => {
            reviewer.agent.error =
                Some(format!("the stored verdict `{word}` is neither a pass nor a fail"));
        }
    }
    reviewer
}
