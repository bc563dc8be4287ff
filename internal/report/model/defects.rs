//! The defects of a review as reports give them: each once, under its first id, with everyone who raised it.

use std::collections::HashSet;

use serde::Serialize;
use strum::VariantArray;

use super::wording::{Remark, finding_body, replies, rulings, seat_name};
use crate::base::{CommitId, FindingId, Location, Role, Route, RunId, Severity};
use crate::report::terminal::Tone;
use crate::run::{
    AfterFix, Defect, Finding, FindingStatus, FindingView, Proof, Resolution, Reviewer, Run,
    Subject,
};
use crate::verdicts::RunView;

/// The heading that a defect is listed and counted under, in the order of the headings.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingGroup {
    Standing,
    Open,
    Withdrawn,
    Noted,
    Applied,
    Unknown,
    Rejected,
    Struck,
    Dismissed,
    Closed,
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
            FindingStatus::Open => Self::Open,
            FindingStatus::Withdrawn => Self::Withdrawn,
            FindingStatus::Noted => Self::Noted,
            FindingStatus::Answered | FindingStatus::Closed => Self::Closed,
        }
    }

    /// The word that people read.
    fn label(self) -> &'static str {
        match self {
            Self::Standing => FindingStatus::Stands.plain_name(),
            Self::Noted => FindingStatus::Noted.plain_name(),
            other => other.into(),
        }
    }

    fn tone(self) -> Tone {
        match self {
            Self::Standing => Tone::Bad,
            Self::Applied => Tone::Good,
            Self::Open | Self::Withdrawn | Self::Unknown => Tone::Warning,
            Self::Rejected | Self::Noted | Self::Closed => Tone::Plain,
            Self::Struck | Self::Dismissed => Tone::Overruled,
        }
    }
}

#[derive(Serialize)]
pub struct GroupCount {
    #[serde(rename = "name")]
    pub group: FindingGroup,
    pub label: &'static str,
    pub count: usize,
}

pub(super) fn count_by_group(defects: &[Defect]) -> Vec<GroupCount> {
    let mut counts = Vec::new();
    for &group in FindingGroup::VARIANTS {
        let members = defects.iter().filter(|defect| FindingGroup::of(defect.lead.status) == group);
        counts.push(GroupCount { group, label: group.label(), count: members.count() });
    }
    counts
}

/// One defect. Its words, its severity and its place are those of the gravest of its newest findings.
#[derive(Serialize)]
pub struct DefectReport {
    /// Its first id; `None` until its round has closed.
    pub id: Option<FindingId>,
    /// The other ids that name it.
    pub other_ids: Vec<FindingId>,
    pub title: Option<String>,
    /// The text without the title or the citation that it starts with.
    pub body: String,
    pub severity: Option<Severity>,
    pub is_blocking: bool,
    pub proof: Option<ProofReport>,
    /// Its place in `head`, the commit that its round reviewed. An objection has none.
    pub at: Option<Location>,
    pub end_line: Option<u32>,
    pub head: CommitId,
    pub round: u32,
    /// The earlier run that this round belongs to, if it is inherited.
    pub run: Option<RunId>,
    /// Why that place cannot be shown.
    pub misplaced: Option<&'static str>,
    pub is_past_end: bool,
    /// Each seat once, starting with the one whose words these are.
    pub raisers: Vec<Raiser>,
    /// What the others who raised it said, where that differs.
    pub other_words: Vec<Remark>,
    /// Whether an earlier round has raised it too.
    pub is_repeat: bool,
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
    /// Whether the fixer has it in hand now.
    pub is_being_fixed: bool,
    /// `None` until its round has closed and it has an id.
    pub choices: Option<FindingChoices>,
    /// The text, title and all.
    #[serde(skip)]
    pub whole_text: String,
}

/// A proof, and what it printed wherever we ran it.
#[derive(Serialize)]
pub struct ProofReport {
    pub summary: String,
    pub tone: Tone,
    /// Whether we have seen it fail as its reviewer said.
    pub holds: bool,
    pub script: String,
    pub expect: String,
    /// Each under the name of the code that it ran on.
    pub outputs: Vec<Remark>,
}

impl ProofReport {
    pub fn of(proof: &Proof) -> Self {
        let mut outputs = Vec::new();
        for (place, output) in [
            ("On the base", &proof.base_output),
            ("On the change", &proof.head_output),
            ("Afterwards", &proof.after_fix_output),
        ] {
            outputs.extend(output.as_ref().map(|output| Remark::new(place, output)));
        }
        let tone = match proof.after_fix {
            Some(AfterFix::Passes) => Tone::Good,
            Some(AfterFix::Broken) => Tone::Warning,
            _ if proof.holds() => Tone::Bad,
            _ => Tone::Plain,
        };
        Self {
            summary: proof.summary(),
            tone,
            holds: proof.holds(),
            script: proof.script.clone(),
            expect: proof.expect.clone(),
            outputs,
        }
    }
}

/// A reviewer who raised a defect.
#[derive(Serialize)]
pub struct Raiser {
    /// The role, the class and the model.
    pub name: String,
    pub role: Role,
    /// Its class, or else its model.
    pub class: String,
    pub label: String,
    pub model: Option<Route>,
    /// Its position among the run's seats.
    pub seat: Option<usize>,
}

/// What describing a defect takes from the rest of its run.
pub(super) struct DefectContext<'a> {
    pub run: &'a Run,
    pub permissions: Permissions,
    pub seats: &'a [&'a Reviewer],
    /// Whether the run made commits that the user's branch does not have.
    pub lacks_fixes: bool,
    pub being_fixed: HashSet<FindingId>,
}

impl DefectReport {
    pub(super) fn of(defect: &Defect, context: &DefectContext) -> Self {
        let FindingView { finding, round, status, .. } = defect.lead;
        let is_in_the_change = round
            .files
            .iter()
            .any(|file| Some(file.path.as_str()) == finding.file() && file.coverage.is_read());
        let group = FindingGroup::of(status);
        Self {
            id: defect.id,
            other_ids: defect.ids().skip(1).collect(),
            title: finding.title.clone(),
            body: finding_body(finding).to_owned(),
            severity: finding.severity,
            is_blocking: finding.blocking,
            proof: defect.proof().map(ProofReport::of),
            at: finding.at.clone(),
            end_line: finding.end_line,
            head: round.head.clone(),
            round: round.round,
            run: round.inherited_from.clone(),
            misplaced: if finding.is_placed() { misplaced(finding) } else { None },
            is_past_end: finding.past_end,
            raisers: raisers(defect, context.seats),
            other_words: other_words(defect),
            is_repeat: round.carried_from.is_none()
                && defect.findings.first().is_some_and(|first| !first.is_in(round)),
            status,
            status_name: status.plain_name(),
            group,
            tone: group.tone(),
            is_unlanded: status == FindingStatus::Applied && context.lacks_fixes,
            set_aside: set_aside(finding, status),
            replies: replies(&defect.lead),
            fix_commit: fix_commit(context.run, &defect.lead).cloned(),
            is_in_the_change,
            is_being_fixed: defect.ids().any(|id| context.being_fixed.contains(&id)),
            choices: context.permissions.choices(context.run, &defect.lead),
            whole_text: finding.text.clone(),
        }
    }

    /// `ruthless-reviewer (middle, below) and security-reviewer (middle)`.
    pub fn raised_by(&self) -> String {
        let mut classes_by_role: Vec<(&Role, Vec<&str>)> = Vec::new();
        for raiser in &self.raisers {
            match classes_by_role.iter_mut().find(|(role, _)| **role == raiser.role) {
                Some((_, classes)) => classes.push(&raiser.class),
                None => classes_by_role.push((&raiser.role, vec![&raiser.class])),
            }
        }
        let roles = classes_by_role
            .iter()
            .map(|(role, classes)| format!("{role} ({})", classes.join(", ")));
        roles.collect::<Vec<_>>().join(" and ")
    }

    /// `round 2`, or `run 20260301-101500-3fa2`.
    pub fn when(&self) -> String {
        match &self.run {
            Some(run) => format!("run {run}"),
            None => format!("round {}", self.round),
        }
    }

    /// Whether a person should look at it before merging.
    pub fn needs_attention(&self) -> bool {
        self.group <= FindingGroup::Withdrawn
    }
}

fn raisers(defect: &Defect, seats: &[&Reviewer]) -> Vec<Raiser> {
    let mut raisers: Vec<Raiser> = Vec::new();
    let mut seen = Vec::new();
    for FindingView { by, .. } in defect.current().chain(&defect.findings) {
        let name = seat_name(by);
        if seen.contains(&(name.clone(), by.index)) {
            continue;
        }
        seen.push((name.clone(), by.index));
        raisers.push(Raiser {
            name,
            role: by.role.clone(),
            class: by.agent.class.as_ref().map_or_else(|| by.agent.label(), ToString::to_string),
            label: by.agent.label(),
            model: by.agent.model_asked.clone(),
            seat: seats.iter().position(|seat| seat.is_same_seat(by)),
        });
    }
    raisers
}

fn other_words(defect: &Defect) -> Vec<Remark> {
    let mut wordings = HashSet::from([&defect.lead.finding.text]);
    let mut remarks = Vec::new();
    for FindingView { finding, by, .. } in &defect.findings {
        if wordings.insert(&finding.text) {
            let id = finding.id.map(|id| format!("{id} from ")).unwrap_or_default();
            remarks.push(Remark::new(id + &seat_name(by), &finding.text));
        }
    }
    remarks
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

/// The commit of the fixer that was given a finding, if it applied the finding or did not say.
pub fn fix_commit<'a>(run: &'a Run, view: &FindingView<'a>) -> Option<&'a CommitId> {
    if !matches!(view.finding.resolution, Some(Resolution::Applied | Resolution::Unknown)) {
        return None;
    }
    let id = view.finding.id?;
    let turn = run.fixes().filter(|turn| turn.answered.contains(&id)).last();
    turn.or(view.round.fix.as_ref())?.commit.as_ref()
}

/// Our own objection to a secret in a commit.
#[derive(Serialize)]
pub struct SecretReport {
    pub id: Option<FindingId>,
    pub text: String,
    /// The text with its id, and with what a person has said of it.
    pub entry: String,
    pub is_dismissed: bool,
    pub choices: FindingChoices,
}

impl SecretReport {
    pub(super) fn of(secret: &Finding, can_rule: bool) -> Self {
        let mut entry = match secret.id {
            Some(id) => format!("{id}: {}", secret.text),
            None => secret.text.clone(),
        };
        for Remark { who, words } in rulings(secret) {
            entry += &format!("\n{who}: {words}");
        }
        let is_dismissed = secret.dismissed.is_some();
        let choices = FindingChoices {
            dismiss: can_rule && !is_dismissed,
            undo: can_rule && is_dismissed,
            ..FindingChoices::default()
        };
        Self { id: secret.id, text: secret.text.clone(), entry, is_dismissed, choices }
    }
}

/// What a person can do about a finding or an objection now.
#[derive(Default, Serialize)]
pub struct FindingChoices {
    dismiss: bool,
    answer: bool,
    fix: bool,
    undo: bool,
    mark: bool,
}

/// What the state of a run allows a person to do with its findings.
pub(super) struct Permissions {
    pub is_stopped: bool,
    /// Whether a fix would have a branch to land on.
    can_fix: bool,
}

impl Permissions {
    pub fn of(run: &Run, view: &RunView) -> Self {
        Self {
            is_stopped: !view.is_driven && !run.holds_checkout(),
            can_fix: run.subject == Subject::Branch && view.moved_to.is_none(),
        }
    }

    /// A finding with no id yet has no choices.
    fn choices(&self, run: &Run, view: &FindingView) -> Option<FindingChoices> {
        let FindingView { finding, by, .. } = *view;
        finding.id?;
        let is_dismissed = finding.dismissed.is_some();
        let is_open = self.is_stopped && view.is_current_in(run) && !is_dismissed;
        Some(FindingChoices {
            dismiss: is_open && finding.blocking,
            answer: is_open && by.asks(),
            fix: is_open && self.can_fix && !by.asks(),
            undo: self.is_stopped && is_dismissed,
            mark: self.is_stopped && finding.is_placed(),
        })
    }
}
