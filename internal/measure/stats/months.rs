//! What a team asks after a month: how many changes were reviewed, how they fared, and what they cost.
//!
//! A change here is a piece of work with all its runs: a pull request, or a branch through its fixes and
//! rebases. Only the records say which runs belong together, so this works on saved ones too.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};

use disjoint::DisjointSet;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::defects::{FindingIndex, Partition, RunFindings};
use super::escapes::Escapes;
use super::records::{CountedRound, CountedRun};
use crate::measure::formulas::{Rate, ratio};
use crate::run::Spent;

/// The figures of one month, or of all.
#[derive(Debug, Serialize)]
pub struct PeriodStats {
    /// `2026-10`, in local time; null for the total. A change counts in the month of its first run.
    pub month: Option<String>,
    pub changes: usize,
    /// The changes whose first round passed, with no dismissal.
    pub passed_at_once: Rate,
    /// Rounds that reviewers were paid for.
    pub rounds: usize,
    pub rounds_per_change: Option<f64>,
    /// Of every call, the fixer's too. It leaves out `unpriced_calls`, and is null if no call had a price.
    pub cost_usd: Option<f64>,
    pub cost_per_change_usd: Option<f64>,
    pub unpriced_calls: u32,
    pub defects_mended: usize,
    /// Null if they could not be looked for, or no passed change has been merged.
    pub escapes: Option<usize>,
}

/// A review, by its position among those that were counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunIndex(usize);

struct RunFigures {
    started: Option<Timestamp>,
    /// `None` if none of its rounds has been decided.
    passed_at_once: Option<bool>,
    paid_rounds: usize,
    spent: Spent,
    /// The findings that its pass has closed, each with whether it blocked.
    closed: Vec<(FindingIndex, bool)>,
    /// Those that were closed by a person's word or withdrawn, and so not by a fix.
    set_aside: Vec<FindingIndex>,
}

/// Takes runs newest first.
#[derive(Default)]
pub struct MonthCounter {
    runs: Vec<RunFigures>,
    /// The runs that are of one change.
    changes: DisjointSet,
    hasher: RandomState,
    /// A run for the hash of each thing that ties runs together.
    ties: HashMap<u64, RunIndex>,
}

impl MonthCounter {
    pub fn add(&mut self, run: &CountedRun, findings: &RunFindings) -> RunIndex {
        let index = RunIndex(self.changes.add_singleton());
        self.tie(index, ("run", &run.run));
        if let Some(Some(previous)) = &run.previous_run {
            self.tie(index, ("run", previous));
        }
        if let Some(pull) = &run.pull {
            self.tie(index, ("pull", &pull.repo, pull.number));
        }
        // Uncommitted work is in no branch's history, and old records name no previous run.
        let is_snapshot = matches!(run.subject.as_deref(), Some("staged" | "uncommitted"));
        if let (Some(branch), Some(base)) = (&run.branch, &run.base)
            && (is_snapshot || run.previous_run.is_none())
        {
            self.tie(index, ("branch", branch, base));
        }
        for origin in run.inherited.iter().filter_map(|round| round.inherited_from.as_ref()) {
            self.tie(index, ("run", origin));
        }
        for round in &run.rounds {
            if let Some(original) = &round.carried_from {
                self.tie(index, ("run", original.run.as_str()));
            }
            if let Some(change) = round.change() {
                self.tie(index, ("change", change));
            }
        }
        self.runs.push(RunFigures::of(run, findings));
        index
    }

    fn tie(&mut self, run: RunIndex, by: impl Hash) {
        let other = *self.ties.entry(self.hasher.hash_one(by)).or_insert(run);
        self.changes.join(run.0, other.0);
    }

    /// The run that stands for the change which `run` is of.
    pub fn change_of(&self, run: RunIndex) -> RunIndex {
        RunIndex(self.changes.root_of(run.0))
    }

    /// A finding of each defect that was fixed before a pass.
    pub fn fixed_findings(&self, defects: &Partition) -> Vec<FindingIndex> {
        self.runs.iter().flat_map(|run| run.mended(defects)).collect()
    }

    /// The total, and each month from the oldest.
    pub fn finish(
        &self,
        defects: &Partition,
        escapes: Option<&Escapes>,
    ) -> (PeriodStats, Vec<PeriodStats>) {
        let mut escapes_by_change: HashMap<RunIndex, usize> = HashMap::new();
        for lead in escapes.iter().flat_map(|escapes| &escapes.leads) {
            *escapes_by_change.entry(lead.change).or_default() += 1;
        }
        let mut changes = Vec::new();
        for members in self.changes.sets() {
            let escapes = escapes_by_change.get(&self.change_of(RunIndex(members[0])));
            let oldest_first: Vec<&RunFigures> =
                members.iter().rev().map(|at| &self.runs[*at]).collect();
            changes.push(ChangeFigures::of(&oldest_first, defects, escapes.copied().unwrap_or(0)));
        }
        let mut by_month: BTreeMap<&String, Vec<&ChangeFigures>> = BTreeMap::new();
        for change in &changes {
            if let Some(month) = &change.month {
                by_month.entry(month).or_default().push(change);
            }
        }
        let has_escapes = escapes.is_some_and(|escapes| escapes.landed_changes > 0);
        let months = by_month
            .into_iter()
            .map(|(month, changes)| PeriodStats::of(Some(month.clone()), &changes, has_escapes));
        (PeriodStats::of(None, &changes.iter().collect::<Vec<_>>(), has_escapes), months.collect())
    }
}

impl RunFigures {
    fn of(run: &CountedRun, findings: &RunFindings) -> Self {
        let first = run.rounds.iter().find(|round| round.passed.is_some());
        let is_paid =
            |round: &&CountedRound| round.carried_from.is_none() && !round.reviewers.is_empty();
        let mut figures = Self {
            started: run.started(),
            passed_at_once: first.map(|round| round.passed == Some(true) && round.regated == 0),
            paid_rounds: run.rounds.iter().filter(is_paid).count(),
            spent: run.spent.unwrap_or_default(),
            closed: Vec::new(),
            set_aside: Vec::new(),
        };
        let last_pass = run.rounds.iter().rposition(|round| round.passed == Some(true));
        let Some(last_pass) = last_pass.filter(|_| run.landed != Some(false)) else {
            return figures;
        };
        let (before, from_pass) = run.rounds.split_at(last_pass);
        let pass = &from_pass[0];
        for finding in run.inherited.iter().chain(before).flat_map(CountedRound::findings) {
            if finding.is_ruled_on() || finding.id.is_some_and(|id| pass.unraised.contains(&id)) {
                figures.set_aside.push(findings.index_of(finding));
            } else {
                figures.closed.push((findings.index_of(finding), finding.blocking));
            }
        }
        // What the passing round raises again is still there.
        figures.set_aside.extend(
            pass.findings()
                .filter(|finding| !finding.met_a_fixer())
                .map(|finding| findings.index_of(finding)),
        );
        figures
    }

    /// The defects that a fixer applied, or that blocked and whose code the author then changed.
    fn mended<'a>(&'a self, defects: &'a Partition) -> impl Iterator<Item = FindingIndex> + 'a {
        let set_aside: BTreeSet<FindingIndex> =
            self.set_aside.iter().map(|index| defects.defect_of(*index).0).collect();
        self.closed.iter().filter_map(move |(index, has_blocked)| {
            let (root, defect) = defects.defect_of(*index);
            let is_mended = defect.marked != Some(false) && defect.applied.unwrap_or(*has_blocked);
            Some(root).filter(|_| is_mended && !set_aside.contains(&root))
        })
    }
}

struct ChangeFigures {
    month: Option<String>,
    /// `None` if no round has been decided. Only its cost counts then.
    passed_at_once: Option<bool>,
    rounds: usize,
    spent: Spent,
    mended: usize,
    escapes: usize,
}

impl ChangeFigures {
    /// `runs` are oldest first.
    fn of(runs: &[&RunFigures], defects: &Partition, escapes: usize) -> Self {
        let started = runs.iter().find_map(|run| run.started);
        let mended: BTreeSet<FindingIndex> =
            runs.iter().flat_map(|run| run.mended(defects)).collect();
        Self {
            month: started
                .map(|at| TimeZone::system().to_datetime(at).strftime("%Y-%m").to_string()),
            passed_at_once: runs.iter().find_map(|run| run.passed_at_once),
            rounds: runs.iter().map(|run| run.paid_rounds).sum(),
            spent: runs.iter().fold(Spent::default(), |sum, run| sum + run.spent),
            mended: mended.len(),
            escapes,
        }
    }
}

impl PeriodStats {
    fn of(month: Option<String>, changes: &[&ChangeFigures], has_escapes: bool) -> Self {
        let rounds = changes.iter().map(|change| change.rounds).sum();
        let spent = changes.iter().fold(Spent::default(), |sum, change| sum + change.spent);
        let passed_at_once: Rate =
            changes.iter().filter_map(|change| change.passed_at_once).collect();
        let per_change = |total: f64| ratio(total, passed_at_once.of as f64);
        Self {
            month,
            changes: passed_at_once.of,
            passed_at_once,
            rounds,
            rounds_per_change: per_change(rounds as f64),
            cost_usd: spent.cost_usd,
            cost_per_change_usd: spent.cost_usd.and_then(per_change),
            unpriced_calls: spent.unpriced_calls,
            defects_mended: changes.iter().map(|change| change.mended).sum(),
            escapes: has_escapes.then(|| changes.iter().map(|change| change.escapes).sum()),
        }
    }
}
