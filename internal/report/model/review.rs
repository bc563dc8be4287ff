//! The body of the report on a review: its rounds and its defects.
//!
//! The fields that are serialised are what `templates/review.html` reads.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use super::defects::{
    DefectContext, DefectReport, GroupCount, Permissions, SecretReport, count_by_group,
};
use super::tally::Tally;
use super::wording::{AgentReport, Badge, Moment, Remark, coverage_name, seat_name};
use crate::agents::UNREADABLE_FILE;
use crate::base::{CommitId, FileFilter, FindingId, Role, text};
use crate::report::terminal::Tone;
use crate::review::{self, Move};
use crate::run::{
    self, Agent, Awaiting, Check, Defect, Finding, Reviewer, Round, Run, Sameness, Subject, Turn,
    Verdict,
};
use crate::verdicts::{RunState, RunView};

#[derive(Serialize)]
pub struct ReviewReport {
    /// What was reviewed, by name.
    pub subject: String,
    /// `BASE..HEAD`.
    pub range: String,
    pub started: Option<Moment>,
    pub task: Option<String>,
    pub implementer: Option<TurnReport>,
    pub rounds: Vec<RoundReport>,
    pub tally: Tally,
    /// Every group, with the number of its defects.
    pub groups: Vec<GroupCount>,
    /// Each seat of the run once, as it last sat.
    pub seats: Vec<SeatCount>,
    /// The changed files of the latest round.
    pub files: Vec<FileReport>,
    /// What stands comes first, and within a status the gravest.
    #[serde(skip)]
    pub defects: Vec<DefectReport>,
    /// What the latest round's reviewers noted that is no defect.
    #[serde(skip)]
    pub reviewer_notes: Vec<Remark>,
    /// One finding for each defect that stands, under its first id, and then the secrets that stand.
    #[serde(skip)]
    pub standing: Vec<Finding>,
    #[serde(skip)]
    pub awaited: Vec<AwaitedReport>,
    #[serde(skip)]
    pub roles: BTreeSet<Role>,
    #[serde(skip)]
    pub commits: ReviewCommits,
}

/// Where the code of a review is.
pub struct ReviewCommits {
    pub base: CommitId,
    /// The commit that the user has from this run: its last one if the fixes have landed.
    pub users: CommitId,
    pub has_landed: bool,
    pub fix_branch: String,
    /// Which files may be shown. `None` if the run's patterns no longer parse, and then none is.
    pub filter: Option<FileFilter>,
}

impl ReviewReport {
    pub fn of(run: &Run, view: &RunView) -> Self {
        let defects = run::defects(run, Sameness::Likely);
        let seats = distinct_seats(run);
        let commits = ReviewCommits::of(run, view);
        let context = DefectContext {
            permissions: Permissions::of(run, view),
            seats: &seats,
            run,
            lacks_fixes: commits.users != *run.tip(),
            being_fixed: being_fixed(run, view),
        };
        let mut report = Self {
            subject: subject(run).to_owned(),
            range: format!("{}..{}", run.base.short(), run.head.short()),
            started: run.started.map(Moment::of),
            task: run.task.clone(),
            implementer: run.implementer.as_ref().map(TurnReport::of),
            rounds: run.rounds.iter().map(|round| RoundReport::of(round, &context)).collect(),
            tally: Tally::of(run, view),
            groups: count_by_group(&defects),
            seats: count_by_seat(&defects, &seats),
            files: Vec::new(),
            defects: defects.iter().map(|one| DefectReport::of(one, &context)).collect(),
            reviewer_notes: Vec::new(),
            standing: standing(run, &defects),
            awaited: run.awaiting.iter().map(AwaitedReport::of).collect(),
            roles: run.review.roles.value.iter().cloned().collect(),
            commits,
        };
        if let Some(round) = run.rounds.last() {
            for file in &round.files {
                report.files.push(FileReport {
                    path: file.path.clone(),
                    coverage: coverage_name(file.coverage),
                    was_read: file.coverage.is_read(),
                });
            }
            for seat in &round.reviewers {
                if let Some(notes) = &seat.notes {
                    report.reviewer_notes.push(Remark::new(seat_name(seat), notes));
                }
            }
        }
        report
    }

    /// The latest round, unless a fixer has since answered it with an edit. Its failed checks and
    /// its secrets still count against the change.
    pub fn unanswered_round(&self) -> Option<&RoundReport> {
        self.rounds.last().filter(|round| !round.was_answered)
    }
}

impl ReviewCommits {
    fn of(run: &Run, view: &RunView) -> Self {
        // Since the run ended, the user may have reset the branch, or merged the fixes by hand.
        let has_landed = match view.state {
            RunState::NotLanded => false,
            state => run.landed || state.review_passed(),
        };
        Self {
            base: run.base.clone(),
            users: if has_landed { run.head.clone() } else { run.start_head.clone() },
            has_landed,
            fix_branch: run.fix_branch(),
            filter: run.review.file_filter().ok(),
        }
    }
}

pub fn subject(run: &Run) -> &str {
    match run.subject {
        Subject::Staged => "staged changes",
        Subject::Uncommitted => "uncommitted changes",
        Subject::Branch | Subject::Head => run.branch.as_deref().unwrap_or(run.start_head.short()),
    }
}

fn being_fixed(run: &Run, view: &RunView) -> HashSet<FindingId> {
    match run.rounds.last() {
        Some(round) if view.is_driven && matches!(review::next(run), Move::Fix) => {
            round.to_fix().into_iter().collect()
        }
        _ => HashSet::new(),
    }
}

fn unanswered_round(run: &Run) -> Option<&Round> {
    run.rounds.last().filter(|round| !round.has_fix_commit())
}

fn standing(run: &Run, defects: &[Defect]) -> Vec<Finding> {
    let mut standing = Vec::new();
    for defect in defects {
        if defect.lead.status.stands() {
            standing.push(Finding { id: defect.id, ..defect.lead.finding.clone() });
        }
    }
    for finding in unanswered_round(run).into_iter().flat_map(|round| &round.secrets) {
        if finding.stands() {
            standing.push(finding.clone());
        }
    }
    standing
}

#[derive(Serialize)]
pub struct FileReport {
    pub path: String,
    pub coverage: &'static str,
    pub was_read: bool,
}

/// Work that is with the host.
pub struct AwaitedReport {
    /// `ruthless-reviewer 0, on top (anthropic/opus)`.
    pub seat: String,
    /// Its prompt, its answer and its worktree, each with that name.
    pub paths: Vec<(&'static str, PathBuf)>,
}

impl AwaitedReport {
    fn of(work: &Awaiting) -> Self {
        let agent = Agent {
            class: work.class.clone(),
            model_asked: work.model.clone(),
            ..Agent::default()
        };
        let mut paths = vec![("prompt", work.brief.clone()), ("answer", work.return_path.clone())];
        if let Some(worktree) = &work.worktree {
            paths.push(("worktree", worktree.clone()));
        }
        Self { seat: format!("{} {}, on {}", work.role, work.index, agent.label()), paths }
    }
}

#[derive(Serialize)]
pub struct RoundReport {
    pub number: u32,
    /// The short id of the commit that it reviewed.
    pub head: String,
    pub result: Badge,
    /// The roles whose reviewers disagreed.
    pub disagreements: Vec<String>,
    pub notes: Vec<String>,
    pub checks: Vec<Check>,
    pub secrets: Vec<SecretReport>,
    pub reviewers: Vec<ReviewerReport>,
    pub hearings: Vec<HearingReport>,
    pub fix: Option<TurnReport>,
    /// Whether its fixer made an edit.
    was_answered: bool,
}

/// What a judge made of the findings of one role.
#[derive(Serialize)]
pub struct HearingReport {
    pub agent: AgentReport,
    /// `3 findings`.
    pub heard: String,
    pub struck: Vec<FindingId>,
}

impl RoundReport {
    fn of(round: &Round, context: &DefectContext) -> Self {
        let mut hearings = Vec::new();
        if let Some(judge) = &round.judge {
            for hearing in &judge.hearings {
                let struck = hearing.heard.iter().filter(|id| judge.struck.contains(id));
                hearings.push(HearingReport {
                    agent: AgentReport::of(&hearing.agent),
                    heard: text::count(hearing.heard.len(), "finding"),
                    struck: struck.copied().collect(),
                });
            }
        }
        let is_last = context.run.rounds.last().is_some_and(|last| last.round == round.round);
        let can_rule = context.permissions.is_stopped && is_last && round.passed.is_some();
        let secrets =
            round.secrets.iter().map(|secret| SecretReport::of(secret, can_rule)).collect();
        Self {
            number: round.round,
            head: round.head.short().to_owned(),
            result: Badge::of_result(round.passed),
            disagreements: round.disagreements.iter().map(Role::to_string).collect(),
            notes: round.notes.clone(),
            checks: round.checks.clone(),
            secrets,
            reviewers: round.reviewers.iter().map(ReviewerReport::of).collect(),
            hearings,
            fix: round.fix.as_ref().map(TurnReport::of),
            was_answered: round.has_fix_commit(),
        }
    }

    pub fn failed_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| !check.passed)
    }
}

#[derive(Serialize)]
pub struct ReviewerReport {
    pub role: String,
    /// The role, the class and the model.
    pub name: String,
    pub agent: AgentReport,
    pub verdict: Option<String>,
    pub tone: Tone,
    /// The number of its findings, and their ids once the round has closed.
    pub findings: usize,
    pub ids: Vec<FindingId>,
    pub notes: Option<String>,
    /// Where its brief and its answer are.
    dir: PathBuf,
    /// Its return, if it has no verdict because we could not read what it wrote.
    #[serde(skip)]
    pub unreadable_return: Option<PathBuf>,
}

impl ReviewerReport {
    fn of(seat: &Reviewer) -> Self {
        let was_unreadable =
            seat.agent.error.is_some() && seat.return_path.with_file_name(UNREADABLE_FILE).exists();
        Self {
            role: seat.role.to_string(),
            name: seat_name(seat),
            agent: AgentReport::of(&seat.agent),
            verdict: seat.verdict.as_deref().map(|word| Verdict::plainly(word).to_owned()),
            tone: Tone::of(seat.passed),
            findings: seat.findings.len(),
            ids: seat.findings.iter().filter_map(|finding| finding.id).collect(),
            notes: seat.notes.clone(),
            dir: seat.return_path.parent().map(PathBuf::from).unwrap_or_default(),
            unreadable_return: if was_unreadable { Some(seat.return_path.clone()) } else { None },
        }
    }
}

/// A turn of the fixer or of the implementer.
#[derive(Serialize)]
pub struct TurnReport {
    /// `None` for the formatters.
    pub agent: Option<AgentReport>,
    /// The short id of its commit; `None` if it changed nothing.
    pub commit: Option<String>,
    pub notes: Vec<String>,
    /// The file with what it wrote.
    #[serde(skip)]
    pub report: PathBuf,
}

impl TurnReport {
    fn of(turn: &Turn) -> Self {
        Self {
            agent: if turn.by_formatter { None } else { Some(AgentReport::of(&turn.agent)) },
            commit: turn.commit.as_ref().map(|commit| commit.short().to_owned()),
            notes: turn.notes.clone(),
            report: turn.report.clone(),
        }
    }
}

/// A seat, and the number of defects that it raised.
#[derive(Serialize)]
pub struct SeatCount {
    pub name: String,
    pub count: usize,
}

fn count_by_seat(defects: &[Defect], seats: &[&Reviewer]) -> Vec<SeatCount> {
    let mut counts = Vec::new();
    for seat in seats {
        let count = defects
            .iter()
            .filter(|defect| defect.findings.iter().any(|view| view.by.is_same_seat(seat)))
            .count();
        counts.push(SeatCount { name: seat_name(seat), count });
    }
    counts
}

fn distinct_seats(run: &Run) -> Vec<&Reviewer> {
    let mut seats: Vec<&Reviewer> = Vec::new();
    for seat in run.rounds.iter().rev().flat_map(|round| &round.reviewers) {
        if !seats.iter().any(|known| known.is_same_seat(seat)) {
            seats.push(seat);
        }
    }
    seats
}
