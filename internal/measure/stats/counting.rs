//! Finding the runs to count, in a repository's store or in saved files, and counting each of their
//! rounds once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::advice::{Advice, RoleCounter, RoleStats, advise};
use super::defects::{ChangeIndex, DefectCounter, RunFindings};
use super::escapes::{Escapes, Pass, find_escapes};
use super::months::{MonthCounter, PeriodStats};
use super::records::{self, CountedRound, CountedRun, by_role};
use super::reviewers::{
    JudgeCounter, JudgeStats, PairCounter, PairStats, ReviewerCounter, ReviewerStats,
};
use super::sets::{RoundIdentity, SetCounter, SetStats};
use crate::base::{Error, Result, Stage, limits, text};
use crate::git::Repo;
use crate::run::store::RunDir;
use crate::run::{Finding, Mark};

/// The public JSON of `implement stats`.
#[derive(Debug, Serialize)]
pub struct Stats {
    pub runs: usize,
    pub migrated_runs: usize,
    /// Rounds that reached the reviewers.
    pub rounds: usize,
    pub since: Option<Timestamp>,
    pub totals: PeriodStats,
    /// Oldest first.
    pub months: Vec<PeriodStats>,
    /// Null if they could not be looked for.
    pub escapes: Option<Escapes>,
    /// Why not.
    #[serde(skip)]
    pub escapes_error: Option<Error>,
    pub reviewers: Vec<ReviewerStats>,
    pub pairs: Vec<PairStats>,
    pub sets: Vec<SetStats>,
    /// The roles that have reviewed beside another.
    pub roles: Vec<RoleStats>,
    pub judges: Vec<JudgeStats>,
    /// One entry for each of `sets`.
    pub advice: Vec<Advice>,
    pub skipped: Vec<SkippedRun>,
}

/// A run that could not be counted.
#[derive(Debug, Serialize)]
pub struct SkippedRun {
    pub file: String,
    /// The cause, naming the file.
    pub message: String,
}

/// The earliest start of a run that counts.
#[derive(Clone, Copy, Debug)]
pub struct Since(Timestamp);

impl FromStr for Since {
    type Err = String;

    /// A date or time with no offset is local.
    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        if let Ok(timestamp) = typed.parse() {
            return Ok(Self(timestamp));
        }
        match typed.parse::<DateTime>().and_then(|local| TimeZone::system().to_timestamp(local)) {
            Ok(timestamp) => Ok(Self(timestamp)),
            Err(_) => Err("write a date as 2026-10-01, or a time as 2026-10-01T09:00Z".to_owned()),
        }
    }
}

impl Stats {
    /// `dirs` must come newest first.
    pub fn of_runs(repo: &Repo, dirs: &[RunDir], since: Option<Since>) -> Self {
        let mut counter = StatsCounter::new(since);
        for dir in dirs {
            let path = dir.state_file();
            match fs::read_to_string(&path) {
                Ok(json) => {
                    if let Some(run) = counter.parse_or_skip(&json, &path) {
                        counter.add(run);
                    }
                }
                // The run died before its first state, or is about to write it.
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(cause) => counter.skip_unreadable(&path, &cause),
            }
        }
        counter.finish(Ok(repo))
    }

    /// A file that cannot be opened is a slip in the command, and is refused; one that opens but
    /// holds no run is skipped, unless none holds any. Of several copies of a run, the one that got
    /// furthest counts. Escapes are looked for in `repo`, if there is one.
    pub fn of_files(repo: Result<&Repo>, files: &[PathBuf], since: Option<Since>) -> Result<Self> {
        let mut counter = StatsCounter::new(since);
        let mut runs: BTreeMap<String, CountedRun> = BTreeMap::new();
        for path in files {
            let json = match text::read_file(path, limits::RECORD_BYTES) {
                Ok(json) => json,
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::FileTooLarge) =>
                {
                    counter.skip_unreadable(path, &cause);
                    continue;
                }
                Err(cause) => return Err(Error::io(Stage::Usage, "read", path, &cause)),
            };
            if let Some(run) = counter.parse_or_skip(&json, path)
                && runs.get(&run.run).is_none_or(|kept| kept.progress() < run.progress())
            {
                runs.insert(run.run.clone(), run);
            }
        }
        if runs.is_empty()
            && let Some(first) = counter.skipped.first()
        {
            let hint = "give files that were saved with `implement record --json`";
            return Err(Error::refused(Stage::Usage, &first.message, hint));
        }
        for run in runs.into_values().rev() {
            counter.add(run);
        }
        Ok(counter.finish(repo))
    }
}

/// The run and the number of the round whose calls were paid for. A carried round is a copy of one.
type PaidRound = (String, u32);

fn paid_round(run: &str, round: &CountedRound) -> PaidRound {
    match &round.carried_from {
        Some(original) => (original.run.to_string(), original.round),
        None => (run.to_owned(), round.round),
    }
}

/// Takes runs one at a time, newest first, so that memory does not grow with their size.
#[derive(Default)]
pub struct StatsCounter {
    since: Option<Timestamp>,
    runs: usize,
    migrated_runs: usize,
    rounds: usize,
    /// The rounds that have been counted through a carried copy.
    counted_copies: HashSet<PaidRound>,
    /// The newest mark on each finding, by its round and its position there.
    marks: HashMap<(PaidRound, usize), Mark>,
    changes: HashMap<String, ChangeIndex>,
    defects: DefectCounter,
    roles: RoleCounter,
    reviewers: ReviewerCounter,
    pairs: PairCounter,
    sets: SetCounter,
    judges: JudgeCounter,
    months: MonthCounter,
    passes: Vec<Pass>,
    skipped: Vec<SkippedRun>,
}

impl StatsCounter {
    fn new(since: Option<Since>) -> Self {
        Self { since: since.map(|since| since.0), ..Self::default() }
    }

    /// The run in `json`, if there is one that can be counted. Trouble is noted against `path`.
    fn parse_or_skip(&mut self, json: &str, path: &Path) -> Option<CountedRun> {
        let file = path.display();
        let message = match records::parse(json, path) {
            Ok(Some(run)) if self.since.is_some() && run.started().is_none() => {
                format!("{file} does not say when its run started, which --since needs")
            }
            Ok(Some(run)) if run.rounds.iter().any(CountedRound::has_too_many_seats) => {
                format!("{file} is damaged: it has more reviewers in a round than a run can have")
            }
            Ok(run) => return run,
            Err(message) => message,
        };
        self.skip(path, &message);
        None
    }

    fn skip_unreadable(&mut self, path: &Path, cause: &io::Error) {
        self.skip(path, &format!("cannot read {}: {cause}", path.display()));
    }

    fn skip(&mut self, path: &Path, message: &str) {
        let file = path.display().to_string();
        self.skipped.push(SkippedRun { file, message: text::one_line(message, 1000) });
    }

    pub fn add(&mut self, mut run: CountedRun) {
        if self.since.is_some() && run.started() < self.since {
            return;
        }
        let is_migrated = run.migrated_from.is_some();
        self.runs += 1;
        self.migrated_runs += usize::from(is_migrated);
        self.share_marks_between_copies(&mut run);
        let mut changes = Vec::new();
        for (position, round) in run.rounds.iter().enumerate() {
            changes.push(self.change_index(match round.change() {
                Some(change) => change.to_owned(),
                None => format!("{} {position}", run.run),
            }));
        }
        let findings = self.defects.add_run(&run, &changes);
        for (position, round) in run.rounds.iter().enumerate() {
            if !round.reviewers.is_empty() && self.is_the_copy_to_count(&run.run, round) {
                let identity =
                    RoundIdentity { change: changes[position], first_change: changes[0], position };
                self.add_round(round, identity, &findings, is_migrated);
            }
        }
        if !run.is_pipeline() {
            let index = self.months.add(&run, &findings);
            self.passes.extend(Pass::all_of(&run, index));
        }
    }

    fn add_round(
        &mut self,
        round: &CountedRound,
        identity: RoundIdentity,
        findings: &RunFindings,
        is_migrated: bool,
    ) {
        self.rounds += 1;
        let seats = round.seats();
        let findings_by_seat = self.defects.credit(findings, identity.change, &seats);
        self.reviewers.add(&seats, is_migrated);
        self.roles.add(round, identity, &seats);
        self.judges.add(round);
        let mut first_seat = 0;
        for role in by_role(&seats) {
            let findings = &findings_by_seat[first_seat..first_seat + role.len()];
            self.pairs.add(role);
            self.sets.add(round, identity, role, findings);
            first_seat += role.len();
        }
    }

    fn change_index(&mut self, change: String) -> ChangeIndex {
        let next = ChangeIndex(self.changes.len());
        *self.changes.entry(change).or_insert(next)
    }

    /// What a person has marked in a carried round holds for the older copy of it that is counted.
    fn share_marks_between_copies(&mut self, run: &mut CountedRun) {
        for round in &mut run.rounds {
            let paid = paid_round(&run.run, round);
            let findings = round.reviewers.iter_mut().flat_map(|reviewer| &mut reviewer.findings);
            for (position, finding) in findings.enumerate() {
                let key = (paid.clone(), position);
                if let Some(newer) = self.marks.get(&key) {
                    finding.mark = Some(newer.clone());
                } else if let Some(mark) = &finding.mark {
                    self.marks.insert(key, mark.clone());
                }
            }
        }
    }

    /// A carried verdict counts once: in the newest run where a fixer has looked at its findings, or
    /// else in the run that was paid for.
    fn is_the_copy_to_count(&mut self, run: &str, round: &CountedRound) -> bool {
        let paid = paid_round(run, round);
        if round.carried_from.is_none() {
            return !self.counted_copies.contains(&paid);
        }
        round.findings().any(Finding::met_a_fixer) && self.counted_copies.insert(paid)
    }

    pub fn finish(mut self, repo: Result<&Repo>) -> Stats {
        let fixed = self.months.fixed_findings(&self.defects.known_defects());
        self.defects.note_fixed(&fixed);
        let defects = self.defects.finish();
        let escapes = repo.and_then(|repo| find_escapes(repo, &self.passes, &self.months));
        let (totals, months) = self.months.finish(&defects.apart, escapes.as_ref().ok());
        let sets = self.sets.finish(&defects);
        Stats {
            runs: self.runs,
            migrated_runs: self.migrated_runs,
            rounds: self.rounds,
            since: self.since,
            totals,
            months,
            escapes_error: escapes.as_ref().err().cloned(),
            escapes: escapes.ok(),
            reviewers: self.reviewers.finish(&defects),
            roles: self.roles.finish(&defects),
            pairs: self.pairs.finish(),
            advice: sets.iter().map(advise).collect(),
            sets,
            judges: self.judges.finish(),
            skipped: self.skipped,
        }
    }
}
