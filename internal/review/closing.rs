//! Closing a round: the gate's decision, then ids, shared citations and repeats for its findings.

use std::collections::{BTreeSet, HashMap};

use super::crew::Crew;
use crate::agents::{Decision, Vote};
use crate::base::{FindingId, Location, Result, Role};
use crate::git::Objects;
use crate::run::{Finding, Resolution, Round, Run, Seat};

/// One line may have had thousands of findings, and comparing them all would take their square.
const COMPARED: usize = 64;

fn roles(round: &Round) -> Vec<&Role> {
    let mut seen = BTreeSet::new();
    round.reviewers.iter().map(|seat| &seat.role).filter(|role| seen.insert(*role)).collect()
}

/// What the gate makes of the latest round: every role must pass. `None` while that depends on a seat with no verdict.
pub(super) fn decide(run: &Run, crew: &Crew) -> Option<Decision> {
    let round = run.rounds.last().filter(|round| !round.reviewers.is_empty())?;
    let mut all = Decision {
        // No quorum answers a question, or takes a secret out of the history.
        passed: !round.has_open_question() && round.blocking_secret().is_none(),
        notes: Vec::new(),
    };
    let (mut is_open, mut has_lost_a_quorum) = (false, false);
    for role in roles(round) {
        let seats = round.reviewers.iter().filter(|seat| seat.role == *role);
        let votes = seats.map(|seat| Vote {
            who: seat.agent.label(),
            passed: seat.vote(),
            lineage: seat.agent.lineage.clone(),
        });
        let gate = crew.gate(run, role);
        let Some(decision) = gate.decide(&Vec::from_iter(votes)) else {
            is_open = true;
            continue;
        };
        has_lost_a_quorum |= !decision.passed && gate.require.is_some();
        all.passed &= decision.passed;
        all.notes.extend(decision.notes.iter().map(|note| format!("{role}: {note}")));
    }
    (!is_open || has_lost_a_quorum).then_some(all)
}

pub(super) fn close(run: &mut Run, crew: &Crew, objects: &Objects) -> Result<()> {
    let Some(decision) = decide(run, crew) else {
        return Ok(());
    };
    let Some((round, earlier)) = run.rounds.split_last_mut() else {
        return Ok(());
    };
    let has = |role: &Role, passed| {
        round.reviewers.iter().any(|seat| seat.role == *role && seat.passed == Some(passed))
    };
    round.disagreements = roles(round)
        .into_iter()
        .filter(|role| has(role, true) && has(role, false))
        .cloned()
        .collect();
    number(round, earlier);
    link_repeats(round, earlier, objects)?;
    round.notes.extend(decision.notes);
    (round.passed, round.closed) = (Some(decision.passed), Some(jiff::Timestamp::now()));
    run.number_objections();
    Ok(())
}

/// Gives a round's findings their ids, and says of each who else cited its line.
pub(super) fn number(round: &mut Round, earlier: &[Round]) {
    let mut citers: HashMap<Location, Vec<Seat>> = HashMap::new();
    for (by, finding) in round.placed_findings() {
        let Some(at) = &finding.at else { continue };
        let seat = Seat { role: by.role.clone(), index: by.index };
        let seats = citers.entry(at.clone()).or_default();
        seats.extend(Some(seat).filter(|seat| seats.last() != Some(seat)));
    }
    let taken = earlier.iter().flat_map(Round::placed_findings).count() as u32;
    for (id, finding) in (taken + 1..).zip(round.placed_findings_mut()) {
        finding.id = Some(FindingId::F(id));
        if let Some(at) = &finding.at {
            finding.cited_by = citers.get(at).cloned().unwrap_or_default();
        }
    }
}

/// An earlier finding, at the line that it has moved to.
struct Earlier<'a> {
    role: &'a Role,
    index: u32,
    finding: &'a Finding,
}

fn link_repeats(round: &mut Round, earlier: &[Round], objects: &Objects) -> Result<()> {
    if round.placed_findings().next().is_none() {
        return Ok(());
    }
    let known = earlier.iter().flat_map(Round::placed_findings).count() as u32;
    let mut by_place: HashMap<Location, Vec<Earlier>> = HashMap::new();
    for old in earlier {
        let places: Vec<Location> = old.places().cloned().collect();
        for ((by, finding), now) in
            old.placed_findings().zip(objects.follow_lines(&old.head, &round.head, &places)?)
        {
            if let Some(now) = now {
                by_place.entry(now).or_default().push(Earlier {
                    role: &by.role,
                    index: by.index,
                    finding,
                });
            }
        }
    }
    for seat in &mut round.reviewers {
        for finding in &mut seat.findings {
            let Some(at) = &finding.at else { continue };
            let lines = at.line.saturating_sub(3)..=at.line.saturating_add(3);
            let nearby = lines
                .filter_map(|line| Some((line, by_place.get(&Location { line, ..at.clone() })?)));
            let candidates = nearby.flat_map(|(line, olds)| {
                olds.iter().rev().take(COMPARED).map(move |old| (line, old))
            });
            // Another complaint about the same line is a new finding. So is the same complaint about a
            // neighbouring line, once the first has been mended.
            let repeats = candidates.filter(|(line, old)| {
                (*line == at.line || old.finding.resolution != Some(Resolution::Applied))
                    && old.finding.is_worded_like(finding)
            });
            let best = repeats.max_by_key(|(line, old)| {
                let is_same_role = *old.role == seat.role;
                (
                    *line == at.line,
                    is_same_role,
                    is_same_role && old.index == seat.index,
                    old.finding.id,
                )
            });
            // The reviewer's own word counts, if it names a finding that exists.
            let named = finding.repeat_of.filter(|id| (1..=known).contains(&id.number()));
            finding.repeat_of = named.or(best.and_then(|(_, old)| old.finding.id));
        }
    }
    Ok(())
}
