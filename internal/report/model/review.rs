//! The body of the report on a review: its rounds, its defects and its objections.
//!
//! The fields that are serialised are what `templates/review.html` reads.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use strum::VariantArray;

use super::wording::{
    AgentReport, Badge, Remark, coverage_name, finding_body, replies, rulings, seat_name, utc_time,
};
use crate::agents::UNREADABLE_FILE;
use crate::base::{CommitId, FileFilter, FindingId, Location, Role, Route, Severity, text};
use crate::report::terminal::Tone;
use crate::run::{
    self, Agent, Awaiting, Check, Defect, Finding, FindingStatus, FindingView, Resolution,
    Reviewer, Round, Run, Subject, Turn,
};
use crate::verdicts::{RunState, RunView};

#[derive(Serialize)]
pub struct ReviewReport {
    /// What was reviewed, by name.
    pub subject: String,
    /// `BASE..HEAD`.
    pub range: String,
    pub started: Option<String>,
    pub task: Option<String>,
    pub implementer: Option<TurnReport>,
    pub rounds: Vec<RoundReport>,
    /// Every group, with the number of its findings.
    pub groups: Vec<GroupCount>,
    /// Each seat of the run once, as it last sat.
    pub seats: Vec<SeatCount>,
    /// The latest round's objections that a person can name in a command.
    pub objections: Vec<ObjectionReport>,
    /// The changed files of the latest round.
    pub files: Vec<FileReport>,
    /// What stands comes first, and within a status the gravest.
    #[serde(skip)]
    pub defects: Vec<DefectReport>,
    /// What the latest round's reviewers noted that is no defect.
    #[serde(skip)]
    pub reviewer_notes: Vec<Remark>,
    /// One finding for each defect that stands, and then the objections that stand.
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
        let findings = run.findings();
        let defects = run::defects(run);
        let seats = distinct_seats(run);
        let commits = ReviewCommits::of(run, view);
        let context = DefectContext {
            permissions: Permissions::of(run, view),
            seats: &seats,
            repeated: findings.iter().filter_map(|raised| raised.finding.repeat_of).collect(),
            lacks_fixes: commits.users != *run.tip(),
        };
        let mut report = Self {
            subject: subject(run).to_owned(),
            range: format!("{}..{}", run.base.short(), run.head.short()),
            started: run.started.map(utc_time),
            task: run.task.clone(),
            implementer: run.implementer.as_ref().map(TurnReport::of),
            rounds: run.rounds.iter().map(RoundReport::of).collect(),
            groups: count_by_group(&findings),
            seats: count_by_seat(&findings, &seats),
            objections: Vec::new(),
            files: Vec::new(),
            defects: defects.iter().filter_map(|one| DefectReport::of(one, &context)).collect(),
            reviewer_notes: Vec::new(),
            standing: standing(run, &defects),
            awaited: run.awaiting.iter().map(AwaitedReport::of).collect(),
            roles: run.review.roles.value.iter().cloned().collect(),
            commits,
        };
        if let Some(round) = run.rounds.last() {
            report.objections = numbered_objections(round, &context.permissions);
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
    /// its objections still count against the change.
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

fn subject(run: &Run) -> &str {
    match run.subject {
        Subject::Staged => "staged changes",
        Subject::Uncommitted => "uncommitted changes",
        Subject::Branch | Subject::Head => run.branch.as_deref().unwrap_or(run.start_head.short()),
    }
}

fn was_answered(round: &Round) -> bool {
    round.fix.as_ref().is_some_and(|fix| fix.commit.is_some())
}

fn unanswered_round(run: &Run) -> Option<&Round> {
    run.rounds.last().filter(|round| !was_answered(round))
}

fn standing(run: &Run, defects: &[Defect]) -> Vec<Finding> {
    let mut standing = Vec::new();
    for defect in defects {
        if defect.first.status.stands() {
            standing.push(defect.first.finding.clone());
        }
    }
    for finding in unanswered_round(run).into_iter().flat_map(Round::all_findings) {
        if finding.is_objection() && finding.stands() {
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
    /// Its brief, its return and its worktree, each with that name.
    pub paths: Vec<(&'static str, PathBuf)>,
}

impl AwaitedReport {
    fn of(work: &Awaiting) -> Self {
        let agent = Agent {
            class: work.class.clone(),
            model_asked: work.model.clone(),
            ..Agent::default()
        };
        let mut paths = vec![("brief", work.brief.clone()), ("return", work.return_path.clone())];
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

/// Our own objection to a secret in a commit.
#[derive(Serialize)]
pub struct SecretReport {
    pub text: String,
    /// The text with its id, and with what a person has said of it.
    pub entry: String,
    pub is_dismissed: bool,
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
    fn of(round: &Round) -> Self {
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
        let mut secrets = Vec::new();
        for secret in &round.secrets {
            secrets.push(SecretReport {
                text: secret.text.clone(),
                entry: objection_entry(secret),
                is_dismissed: secret.dismissed.is_some(),
            });
        }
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
            was_answered: was_answered(round),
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
    /// Whether it counts against its round, after dismissals.
    pub is_failing: bool,
    /// Whether its findings are questions.
    pub asks: bool,
    /// The number of its findings that have a place, and their ids once the round has closed.
    pub findings: usize,
    pub ids: Vec<FindingId>,
    /// Its blocking findings that have no place, each with what a person has said of it.
    pub objections: Vec<String>,
    pub notes: Option<String>,
    /// Its return, if it has no verdict because we could not read what it wrote.
    #[serde(skip)]
    pub unreadable_return: Option<PathBuf>,
}

impl ReviewerReport {
    fn of(seat: &Reviewer) -> Self {
        let blocking = seat.objections().filter(|objection| objection.blocking);
        let was_unreadable =
            seat.agent.error.is_some() && seat.return_path.with_file_name(UNREADABLE_FILE).exists();
        Self {
            role: seat.role.to_string(),
            name: seat_name(seat),
            agent: AgentReport::of(&seat.agent),
            verdict: seat.verdict.clone(),
            tone: Tone::of(seat.passed),
            is_failing: seat.vote() == Some(false),
            asks: seat.asks(),
            findings: seat.placed_findings().count(),
            ids: seat.placed_findings().filter_map(|finding| finding.id).collect(),
            objections: blocking.map(objection_entry).collect(),
            notes: seat.notes.clone(),
            unreadable_return: if was_unreadable { Some(seat.return_path.clone()) } else { None },
        }
    }
}

/// An objection with its id, and with what a person has said of it.
fn objection_entry(objection: &Finding) -> String {
    let mut entry = match objection.id {
        Some(id) => format!("{id}: {}", objection.wording()),
        None => objection.wording(),
    };
    for Remark { who, words } in rulings(objection) {
        entry += &format!("\n{who}: {words}");
    }
    entry
}

/// A turn of the fixer or of the implementer.
#[derive(Serialize)]
pub struct TurnReport {
    pub agent: AgentReport,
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
            agent: AgentReport::of(&turn.agent),
            commit: turn.commit.as_ref().map(|commit| commit.short().to_owned()),
            notes: turn.notes.clone(),
            report: turn.report.clone(),
        }
    }
}

/// The heading that a finding is listed and counted under, in the order of the headings.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingGroup {
    Standing,
    Applied,
    Unknown,
    Rejected,
    Struck,
    Dismissed,
    Noted,
}

impl FindingGroup {
    fn of(status: FindingStatus) -> Self {
        match status {
            FindingStatus::NeedsHuman | FindingStatus::Stands | FindingStatus::Question => {
                Self::Standing
            }
            FindingStatus::Applied => Self::Applied,
            FindingStatus::Unknown => Self::Unknown,
            FindingStatus::Rejected => Self::Rejected,
            FindingStatus::Struck => Self::Struck,
            FindingStatus::Dismissed => Self::Dismissed,
            FindingStatus::Noted | FindingStatus::Answered | FindingStatus::Unsent => Self::Noted,
        }
    }

    fn tone(self) -> Tone {
        match self {
            Self::Standing => Tone::Bad,
            Self::Applied => Tone::Good,
            Self::Unknown => Tone::Warning,
            Self::Rejected | Self::Noted => Tone::Plain,
            Self::Struck | Self::Dismissed => Tone::Overruled,
        }
    }
}

#[derive(Serialize)]
pub struct GroupCount {
    #[serde(rename = "name")]
    pub group: FindingGroup,
    pub tone: Tone,
    pub count: usize,
}

fn count_by_group(findings: &[FindingView]) -> Vec<GroupCount> {
    let mut counts = Vec::new();
    for &group in FindingGroup::VARIANTS {
        let members = findings.iter().filter(|raised| FindingGroup::of(raised.status) == group);
        counts.push(GroupCount { group, tone: group.tone(), count: members.count() });
    }
    counts
}

/// A seat, and the number of findings that it raised over all rounds.
#[derive(Serialize)]
pub struct SeatCount {
    pub name: String,
    pub count: usize,
}

fn count_by_seat(findings: &[FindingView], seats: &[&Reviewer]) -> Vec<SeatCount> {
    let mut counts = Vec::new();
    for seat in seats {
        let count = findings.iter().filter(|raised| is_same_seat(raised.by, seat)).count();
        counts.push(SeatCount { name: seat_name(seat), count });
    }
    counts
}

fn distinct_seats(run: &Run) -> Vec<&Reviewer> {
    let mut seats: Vec<&Reviewer> = Vec::new();
    for seat in run.rounds.iter().rev().flat_map(|round| &round.reviewers) {
        if !seats.iter().any(|known| is_same_seat(known, seat)) {
            seats.push(seat);
        }
    }
    seats
}

fn is_same_seat(one: &Reviewer, other: &Reviewer) -> bool {
    one.role == other.role && one.index == other.index
}

/// One complaint at one place, with every reviewer of its round who made it.
#[derive(Serialize)]
pub struct DefectReport {
    /// The id, the words and the severity are those of its gravest finding.
    pub id: Option<FindingId>,
    pub title: Option<String>,
    /// The text without the title or the citation that it starts with.
    pub body: String,
    pub severity: Option<Severity>,
    /// Its place in `head`, the commit that its round reviewed.
    pub at: Location,
    pub end_line: Option<u32>,
    pub head: CommitId,
    pub round: u32,
    /// Why that place cannot be shown.
    pub misplaced: Option<&'static str>,
    pub is_past_end: bool,
    /// The reviewer of its gravest finding comes first.
    pub raisers: Vec<Raiser>,
    pub repeat_of: Option<FindingId>,
    /// Whether a finding of a later round raises it again.
    pub is_repeated: bool,
    #[serde(skip)]
    pub status: FindingStatus,
    pub status_name: &'static str,
    pub group: FindingGroup,
    pub tone: Tone,
    /// Whether it was fixed in a commit that the user's branch does not have.
    pub is_unlanded: bool,
    /// Why it is not held against the change, if the fixer, the judge or a person set it aside.
    pub set_aside: Option<String>,
    pub replies: Vec<Remark>,
    /// The commit that may have fixed it.
    pub fix_commit: Option<CommitId>,
    /// Whether it is in a changed file that the reviewers read.
    pub is_in_the_change: bool,
    /// `None` until its round has closed and it has an id.
    pub choices: Option<FindingChoices>,
    /// The gravest finding's text, title and all.
    #[serde(skip)]
    pub whole_text: String,
}

/// A reviewer who raised a defect.
#[derive(Serialize)]
pub struct Raiser {
    /// The id of its finding.
    pub id: Option<FindingId>,
    /// The role, the class and the model.
    pub name: String,
    pub role: Role,
    pub label: String,
    pub model: Option<Route>,
    /// Its position in [`ReviewReport::seats`].
    pub seat: Option<usize>,
}

/// What describing a defect takes from the rest of its run.
struct DefectContext<'a> {
    permissions: Permissions,
    seats: &'a [&'a Reviewer],
    /// The findings that a later one raises again.
    repeated: BTreeSet<FindingId>,
    /// Whether the run made commits that the user's branch does not have.
    lacks_fixes: bool,
}

impl DefectReport {
    /// `None` for a finding with no place, which is an objection and no defect.
    fn of(defect: &Defect, context: &DefectContext) -> Option<Self> {
        let FindingView { finding, round, by, status, .. } = defect.first;
        let at = finding.at.clone()?;
        let mut raisers = Vec::new();
        for raised in defect.all() {
            raisers.push(Raiser {
                id: raised.finding.id,
                name: seat_name(raised.by),
                role: raised.by.role.clone(),
                label: raised.by.agent.label(),
                model: raised.by.agent.model_asked.clone(),
                seat: context.seats.iter().position(|seat| is_same_seat(seat, raised.by)),
            });
        }
        let is_repeated =
            raisers.iter().filter_map(|raiser| raiser.id).any(|id| context.repeated.contains(&id));
        let is_in_the_change =
            round.files.iter().any(|file| file.path == at.file && file.coverage.is_read());
        let group = FindingGroup::of(status);
        Some(Self {
            id: finding.id,
            title: finding.title.clone(),
            body: finding_body(finding).to_owned(),
            severity: finding.severity,
            at,
            end_line: finding.end_line,
            head: round.head.clone(),
            round: round.round,
            misplaced: misplaced(finding),
            is_past_end: finding.past_end,
            raisers,
            repeat_of: finding.repeat_of,
            is_repeated,
            status,
            status_name: status.name(),
            group,
            tone: group.tone(),
            is_unlanded: status == FindingStatus::Applied && context.lacks_fixes,
            set_aside: set_aside(finding, status),
            replies: replies(&defect.first),
            fix_commit: fix_commit(round, finding).cloned(),
            is_in_the_change,
            choices: context.permissions.choices(round, Some(by), finding),
            whole_text: finding.text.clone(),
        })
    }
}

/// Why a finding's place cannot be shown.
fn misplaced(finding: &Finding) -> Option<&'static str> {
    if !finding.in_tree {
        Some("no such file")
    } else if finding.past_end {
        Some("no such line")
    } else {
        None
    }
}

fn set_aside(finding: &Finding, status: FindingStatus) -> Option<String> {
    use FindingStatus::{Answered, Dismissed, Rejected, Struck};
    if !matches!(status, Rejected | Struck | Dismissed | Answered) {
        return None;
    }
    let reason = match &finding.dismissed {
        Some(dismissal) => &dismissal.reason,
        None => finding.reason.as_deref().unwrap_or("no reason given"),
    };
    Some(format!("{}: {reason}", status.name()))
}

/// The commit of the round's fixer, if the fixer applied the finding or did not say.
pub fn fix_commit<'a>(round: &'a Round, finding: &Finding) -> Option<&'a CommitId> {
    if !matches!(finding.resolution, Some(Resolution::Applied | Resolution::Unknown)) {
        return None;
    }
    round.fix.as_ref()?.commit.as_ref()
}

#[derive(Serialize)]
pub struct ObjectionReport {
    pub id: Option<FindingId>,
    pub text: String,
    pub choices: FindingChoices,
}

fn numbered_objections(round: &Round, permissions: &Permissions) -> Vec<ObjectionReport> {
    let mut objections = Vec::new();
    for finding in round.all_findings().filter(|finding| finding.is_objection()) {
        if let Some(choices) = permissions.choices(round, round.raiser(finding), finding) {
            objections.push(ObjectionReport { id: finding.id, text: finding.wording(), choices });
        }
    }
    objections
}

/// What a person can do about a finding or an objection now.
#[derive(Serialize)]
pub struct FindingChoices {
    dismiss: bool,
    answer: bool,
    fix: bool,
    undo: bool,
    mark: bool,
}

/// What the state of a run allows a person to do with its findings.
struct Permissions {
    is_stopped: bool,
    /// The number of the round whose findings can still be ruled on.
    open_round: Option<u32>,
    /// Whether a fix would have a branch to land on.
    can_fix: bool,
}

impl Permissions {
    fn of(run: &Run, view: &RunView) -> Self {
        Self {
            is_stopped: !view.is_driven && !run.holds_checkout(),
            open_round: unanswered_round(run).map(|round| round.round),
            can_fix: run.subject == Subject::Branch && view.moved_to.is_none(),
        }
    }

    /// `by` is `None` for an objection of our own. A finding with no id yet has no choices.
    fn choices(
        &self,
        round: &Round,
        by: Option<&Reviewer>,
        finding: &Finding,
    ) -> Option<FindingChoices> {
        finding.id?;
        let is_dismissed = finding.dismissed.is_some();
        let is_open = self.is_stopped && self.open_round == Some(round.round) && !is_dismissed;
        Some(FindingChoices {
            dismiss: is_open && finding.blocking,
            answer: is_open && by.is_some_and(Reviewer::asks),
            fix: is_open && self.can_fix && by.is_some_and(|seat| !seat.asks()),
            undo: self.is_stopped && is_dismissed,
            mark: self.is_stopped && finding.is_placed(),
        })
    }
}
