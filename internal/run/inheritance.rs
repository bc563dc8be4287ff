//! What a new run takes over from the earlier runs of its branch: the defects that they left open.

use std::collections::{HashMap, HashSet};

use super::defects::{defects, ids_of_defects};
use super::finding::{Finding, Resolution};
use super::numbering::IdCounter;
use super::record::Run;
use super::round::{Reviewer, Round};
use super::sameness::Sameness;
use super::standing::{FindingView, findings};
use crate::base::{CommitId, FindingId, Location, Role};
use crate::git::Objects;

/// Tells a finding in any run that has a copy of it, where its id may be another.
#[derive(PartialEq, Eq, Hash)]
pub struct FindingKey(Role, u32, Option<Location>, String);

impl FindingKey {
    pub fn new(by: &Reviewer, finding: &Finding) -> Self {
        Self(by.role.clone(), by.index, finding.at.clone(), finding.text.clone())
    }

    pub fn of(view: &FindingView) -> Self {
        Self::new(view.by, view.finding)
    }

    /// Of every finding that `run` has, inherited ones too.
    pub fn all_in(run: &Run) -> HashSet<Self> {
        findings(run).iter().map(Self::of).collect()
    }
}

/// The rounds that a run of `head` inherits from `runs`, which are newest first. `commits` are those
/// that the branch has or has had; a fix that never reached it has closed nothing. Nor does a
/// run withdraw anything for good unless it `was_full`: no narrower or weaker than the branch needs.
pub fn inherit(
    runs: Vec<Run>,
    commits: &HashSet<CommitId>,
    head: &CommitId,
    objects: &Objects,
    was_full: impl Fn(&Run) -> bool,
) -> Vec<Round> {
    let mut inherited: Vec<Round> = Vec::new();
    // A newer run that has a finding knows best what became of it.
    let mut seen = HashSet::new();
    for mut run in runs {
        number_open_round(&mut run);
        let review = last_review_on_branch(&run, commits);
        let ruled_on = ids_of_defects(&run, |defect| defect.lead.finding.is_ruled_on());
        let mut is_open_by_id = HashMap::new();
        for defect in defects(&run, Sameness::Stated) {
            let members = defect.findings.iter().map(|view| {
                let is_closed =
                    !view.is_open_after(review) || (is_withdrawn(view, review) && was_full(&run));
                let is_open = !seen.contains(&FindingKey::of(view))
                    && !ruled_on.contains(&view.finding.id)
                    && (!is_closed || has_come_back(view, review, head, objects));
                (view.finding.id, is_open)
            });
            let members: Vec<_> = members.collect();
            if members.iter().any(|(_, is_open)| *is_open) {
                is_open_by_id.extend(members);
            }
        }
        seen.extend(FindingKey::all_in(&run));

        let mut rounds: Vec<Round> =
            run.all_rounds().filter_map(|round| trimmed(&run, round, &is_open_by_id)).collect();
        renumber(&mut rounds, &inherited);
        inherited.splice(0..0, rounds);
    }
    inherited
}

/// The rounds of `snapshots` with only their blocking findings that have a proof, and that nobody has
/// ruled on. Both lists are newest first. A finding that one of `branch_runs` has is left to [`inherit`].
pub fn proved_on_snapshots(snapshots: &[Run], branch_runs: &[Run]) -> Vec<Round> {
    let mut seen: HashSet<FindingKey> = branch_runs.iter().flat_map(FindingKey::all_in).collect();
    let mut proved = Vec::new();
    for run in snapshots {
        let mut is_open_by_id = HashMap::new();
        for view in findings(run) {
            let finding = view.finding;
            let holds = finding.blocking && finding.is_proved() && !finding.is_ruled_on();
            if seen.insert(FindingKey::of(&view)) && holds && !finding.is_disputed() {
                is_open_by_id.insert(finding.id, true);
            }
        }
        let mut rounds: Vec<Round> =
            run.all_rounds().filter_map(|round| trimmed(run, round, &is_open_by_id)).collect();
        renumber(&mut rounds, &proved);
        proved.splice(0..0, rounds);
    }
    proved
}

/// Adds `rounds` to what `run` has inherited.
pub fn inherit_also(run: &mut Run, mut rounds: Vec<Round>) {
    let taken: Vec<Round> = run.all_rounds().cloned().collect();
    renumber(&mut rounds, &taken);
    run.inherited.extend(rounds);
}

/// The run's last review of a commit that the branch has had. Where git has forgotten them all, that
/// is taken to be the commit which the run left the user with.
fn last_review_on_branch<'a>(run: &'a Run, commits: &HashSet<CommitId>) -> Option<&'a Round> {
    let reviews = || run.rounds.iter().rev().filter(|round| round.is_reviewed());
    let known = reviews().find(|round| commits.contains(&round.head));
    known.or_else(|| reviews().find(|round| round.head == *run.users_commit()))
}

/// A run that was given up may have failures in a round that never closed.
fn number_open_round(run: &mut Run) {
    let mut ids = IdCounter::above(run.all_rounds());
    if let Some(round) = run.rounds.last_mut() {
        ids.number(round);
    }
}

/// A pass closes what it withdraws, since its outcome has named that.
fn is_withdrawn(view: &FindingView, review: Option<&Round>) -> bool {
    review.is_some_and(|review| {
        let is_unraised = view.finding.id.is_some_and(|id| review.unraised.contains(&id));
        is_unraised && view.finding.blocking && review.passed == Some(true)
    })
}

/// Whether a finding was closed after its file had changed, and that file is as it was again.
fn has_come_back(
    view: &FindingView,
    review: Option<&Round>,
    head: &CommitId,
    objects: &Objects,
) -> bool {
    let (Some(review), Some(file)) = (review, view.finding.file()) else {
        return false;
    };
    view.finding.stands()
        && !view.finding.is_disputed()
        && objects.is_same_file(&view.round.head, head, file) == Some(true)
        && objects.is_same_file(&view.round.head, &review.head, file) == Some(false)
}

/// `round` with only the findings that are keys of `is_open_by_id`, or `None` if it has none of them.
fn trimmed(
    run: &Run,
    round: &Round,
    is_open_by_id: &HashMap<Option<FindingId>, bool>,
) -> Option<Round> {
    let mut kept = Round {
        inherited_from: Some(round.inherited_from.clone().unwrap_or_else(|| run.run.clone())),
        fingerprint: round.fingerprint.clone(),
        passed: Some(round.passed.unwrap_or(false)),
        ..Round::open(round.round, round.head.clone())
    };
    for seat in &round.reviewers {
        let mut seat = Reviewer { notes: None, ..seat.borrowed_from(&run.run) };
        seat.findings.retain(|finding| is_open_by_id.contains_key(&finding.id));
        for finding in &mut seat.findings {
            // No review has confirmed the fix on this branch, which may not even have it.
            let is_open = is_open_by_id.get(&finding.id) == Some(&true);
            if is_open
                && matches!(finding.resolution, Some(Resolution::Applied | Resolution::Unknown))
            {
                finding.resolution = None;
                finding.reason = None;
            }
            if finding.reproduced.is_none() {
                finding.test = None;
            }
        }
        if !seat.findings.is_empty() {
            kept.reviewers.push(seat);
        }
    }
    // An objection cites no file, so it is about all those that were changed.
    if kept.all_findings().any(Finding::is_objection) {
        kept.files.clone_from(&round.files);
    }
    if kept.reviewers.is_empty() { None } else { Some(kept) }
}

/// Ids stay as they are, unless `taken` has some of them, as when two branches have been merged.
/// Links to findings that were left behind are dropped.
fn renumber(rounds: &mut [Round], taken: &[Round]) {
    let ids_in = |rounds: &[Round]| -> HashSet<FindingId> {
        rounds.iter().flat_map(Round::all_findings).filter_map(|finding| finding.id).collect()
    };
    let own = ids_in(rounds);
    let mut offset = IdCounter::default();
    if !own.is_disjoint(&ids_in(taken)) {
        offset = IdCounter::above(taken.iter());
    }
    for finding in rounds.iter_mut().flat_map(Round::all_findings_mut) {
        for id in [&mut finding.id, &mut finding.repeat_of, &mut finding.duplicate_of] {
            *id = id.filter(|id| own.contains(id)).map(|id| offset.shifted(id));
        }
    }
}
