//! What the comment, the SARIF log and the page all say about a run, in the same words.

use std::collections::BTreeSet;

use crate::base::{RunnerKind, Severity, text};
use crate::run::{
    Agent, Cause, Coverage, Defect, Finding, FindingStatus, FindingView, Resolution, Reviewer,
    Round, Run, RunView, Status, Subject,
};

/// The status in a word or two. Only a pass that the user's commit holds is plain `Passed`.
pub fn headline(run: &Run) -> &'static str {
    match run.status {
        Status::Passed if run.landed => "Passed",
        Status::Passed => "Passed, not landed",
        Status::Unfinished if run.cause() == Some(Cause::CannotLand) => "Passed, not landed",
        Status::Failed => "Failed",
        Status::Overridden => "Overridden",
        Status::Running => "Running",
        Status::Awaiting => "Awaiting returns",
        Status::Unfinished => "Unfinished",
        Status::Abandoned => "Abandoned",
    }
}

/// What was reviewed, by name.
pub fn subject(run: &Run) -> &str {
    match run.subject {
        Subject::Staged => "staged changes",
        Subject::Uncommitted => "uncommitted changes",
        Subject::Branch | Subject::Head => run.branch.as_deref().unwrap_or(run.start_head.short()),
    }
}

/// The heading that a finding is listed and counted under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Standing,
    Applied,
    Unknown,
    Rejected,
    Struck,
    Dismissed,
    Noted,
}

impl Group {
    pub const ALL: [Self; 7] = [
        Self::Standing,
        Self::Applied,
        Self::Unknown,
        Self::Rejected,
        Self::Struck,
        Self::Dismissed,
        Self::Noted,
    ];

    pub fn of(raised: &FindingView) -> Self {
        match raised.status {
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

    pub fn name(self) -> &'static str {
        match self {
            Self::Standing => "standing",
            Self::Applied => "applied",
            Self::Unknown => "unknown",
            Self::Rejected => "rejected",
            Self::Struck => "struck",
            Self::Dismissed => "dismissed",
            Self::Noted => "noted",
        }
    }

    pub fn counts(findings: &[FindingView]) -> [(&'static str, usize); 7] {
        Self::ALL.map(|group| (group.name(), group.count(findings)))
    }

    pub fn count(self, findings: &[FindingView]) -> usize {
        findings.iter().filter(|raised| Self::of(raised) == self).count()
    }
}

/// What an override has set aside.
pub fn overridden(run: &Run) -> &'static str {
    match run.rounds.last().map(|round| round.passed) {
        Some(Some(true)) => "the review fell short of what `verify` demands",
        Some(Some(false)) => "the review failed",
        _ => "the change had nothing that a reviewer could read",
    }
}

/// Everything that makes the outcome mean less than it seems to, a sentence each.
pub fn caveats(run: &Run) -> Vec<String> {
    let overruled = run.overruled.as_ref().map(|it| {
        let (by, commit, reason) = (&it.by, it.commit.short(), &it.reason);
        format!("T{}, and {by} overrode it for {commit}: {reason}", &overridden(run)[1..])
    });
    let unlanded = run.has_unlanded_commits().then(|| {
        let (fixes, users) = (run.fix_branch(), run.start_head.short());
        format!("The fixes are on the branch {fixes}. Commit {users} does not have them.")
    });
    let unread = run.unread().into_iter();
    let unread = unread.map(|file| format!("{} ({})", file.path, coverage(file.coverage)));
    let seats = run.rounds.last().into_iter().flat_map(|it| &it.reviewers);
    let heard = seats.filter(|seat| seat.passed.is_some());
    let caveats = [
        overruled,
        unlanded,
        run.carried_from.as_ref().map(|paid| {
            format!(
                "The first round's verdicts are those of run {paid}, which judged the same change."
            )
        }),
        run.since.as_ref().map(|earlier| {
            format!("Reviewers read only what is new since the pass of run {earlier}.")
        }),
        listed("Reviewed against", run.context.clone()),
        listed(
            "Files that fixes changed",
            Vec::from_iter(BTreeSet::from_iter(run.fixes().flat_map(|it| it.files.clone()))),
        ),
        listed("Changed files that were not read", unread.collect()),
        listed("Withheld because they are named like secrets", run.withheld.clone()),
        (run.review.block_on.value != Severity::default()).then(|| {
            format!(
                "Findings block from {} severity up (review.block_on).",
                run.review.block_on.value
            )
        }),
        run.checks_skipped.then(|| "The repository's checks were not run.".into()),
        unconfirmed(heard.map(|seat| &seat.agent)),
        run.migrated_from
            .map(|_| "This run began in an older format, which recorded no models.".into()),
    ];
    caveats.into_iter().flatten().collect()
}

/// For a report that is passed on, where a verdict on an older commit could be taken for one on the
/// branch.
pub fn headline_now(run: &Run, now: &RunView) -> String {
    match (&now.doubt, &now.moved_to) {
        (Some(_), _) => "Overturned".into(),
        (_, Some(_)) => format!("Stale ({})", headline(run).to_lowercase()),
        _ => headline(run).into(),
    }
}

/// [`caveats`], after the news that the pass was overturned or the branch has moved.
pub fn caveats_now(run: &Run, now: &RunView) -> Vec<String> {
    let moved = now.moved_to.iter().map(|commit| {
        let commit = commit.short();
        format!("The branch has since moved to {commit}, which this run does not cover.")
    });
    let doubt = now.doubt.iter().map(|why| format!("This pass no longer holds: {why}."));
    doubt.chain(moved).chain(caveats(run)).collect()
}

pub fn unconfirmed<'a>(heard: impl Iterator<Item = &'a Agent>) -> Option<String> {
    let doubted =
        |agent: &Agent| Some(format!("{} ({})", agent.model_asked.as_ref()?, doubt(agent)?));
    let doubts: BTreeSet<String> = heard.filter_map(doubted).collect();
    listed("Models asked for but not confirmed", doubts.into_iter().collect())
}

pub fn listed(heading: &str, names: Vec<String>) -> Option<String> {
    const MOST: usize = 5;
    let first = names.get(..MOST).unwrap_or(&names).join(", ");
    match names.len() {
        0 => None,
        1..=MOST => Some(format!("{heading}: {first}.")),
        all => Some(format!("{heading}: {first} and {} more.", all - MOST)),
    }
}

pub fn coverage(coverage: Coverage) -> &'static str {
    match coverage {
        Coverage::Shown => "read",
        Coverage::Offered => "offered as a file",
        Coverage::Earlier => "read by an earlier pass",
        Coverage::Excluded => "excluded",
        Coverage::Binary => "binary",
        Coverage::Withheld => "withheld, because named like a secret",
        Coverage::Pointer => "only its pointer",
        Coverage::Undecoded => "not valid UTF-8",
        Coverage::Dropped => "dropped for size",
    }
}

/// Why the model that answered may not be the one asked for.
pub fn doubt(agent: &Agent) -> Option<String> {
    match &agent.model_reported {
        _ if agent.model_confirmed || agent.model_asked.is_none() => None,
        _ if agent.runner == Some(RunnerKind::Host) => Some("host-reported".into()),
        Some(other) => Some(format!("answered as {other}")),
        None => Some("model not reported".into()),
    }
}

/// `41s, $0.12`, or as much of that as is known.
pub fn usage(agent: &Agent) -> String {
    let known = [agent.seconds.map(text::duration), agent.cost_usd.map(text::dollars)];
    known.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn cost(run: &Run) -> String {
    cost_of(&run.spent)
}

/// A sum that leaves calls out is marked as a lower bound.
pub fn cost_of(spent: &crate::run::Spent) -> String {
    match spent.cost_usd.map(text::dollars) {
        None => "unknown".into(),
        Some(sum) if spent.unpriced_calls > 0 => format!("≥ {sum}"),
        Some(sum) => sum,
    }
}

pub fn seat_name(seat: &Reviewer) -> String {
    format!("{}, {}", seat.role, seat.agent.label())
}

/// Who raised a defect, each with the id of its finding: `F1 from ruthless-reviewer, top (a/b)`.
pub fn raisers(defect: &Defect) -> Vec<String> {
    let raiser = |raised: &FindingView| {
        let id = raised.finding.id.map(|id| format!("{id} ")).unwrap_or_default();
        format!("{id}from {}", seat_name(raised.by))
    };
    defect.all().map(raiser).collect()
}

/// A finding's words, for a report that gives its place and its title beside them.
pub fn said(finding: &Finding) -> &str {
    let after_title = finding.title.as_ref().and_then(|title| finding.text.strip_prefix(title));
    after_title
        .map_or_else(|| without_citation(&finding.text, &finding.citation()), str::trim_start)
}

/// A finding's words less the citation that they start with, which is already in the line above.
fn without_citation<'t>(words: &'t str, at: &str) -> &'t str {
    let rest = words
        .trim_start_matches(['`', '*'])
        .strip_prefix(at)
        .map(|rest| rest.trim_start_matches(['`', '*']));
    match rest.filter(|rest| {
        rest.starts_with([' ', ':']) && !rest.trim_start_matches(':').starts_with(char::is_numeric)
    }) {
        Some(rest) => rest.trim_start_matches([' ', ':', '-', '—', '–']),
        None => words,
    }
}

/// Why a finding's place cannot be shown.
pub fn misplaced(finding: &Finding) -> Option<&'static str> {
    match (finding.in_tree, finding.past_end) {
        (false, _) => Some("no such file"),
        (_, true) => Some("no such line"),
        _ => None,
    }
}

/// What the latest round's reviewers noted that is no defect, each with its seat's name.
pub fn notes(run: &Run) -> Vec<(String, &str)> {
    let seats = run.rounds.last().into_iter().flat_map(|it| &it.reviewers);
    seats.filter_map(|seat| Some((seat_name(seat), seat.notes.as_deref()?))).collect()
}

/// What others have said about a finding: who, and their words.
pub fn replies<'a>(raised: &FindingView<'a>) -> Vec<(String, &'a str)> {
    let finding = raised.finding;
    let earlier =
        raised.earlier.filter(|_| raised.status == FindingStatus::NeedsHuman).and_then(|old| {
            Some((format!("The fixer rejected it as {}", old.id?), old.reason.as_deref()?))
        });
    let who = match raised.status {
        _ if finding.resolution == Some(Resolution::Struck) => "The judge struck it",
        _ if finding.resolution == Some(Resolution::Rejected) => "The fixer rejected it",
        FindingStatus::Applied => "The fixer applied it",
        _ => "The fix round left it open",
    };
    let answer = finding.reason.as_deref().map(|reason| (who.to_owned(), reason));
    let mark = finding.mark.as_ref().map(|mark| {
        let reason = mark.reason.as_deref().unwrap_or("no reason given");
        (format!("A person marked it {}", mark.value), reason)
    });
    let proof = finding.proof().map(str::to_owned).zip(finding.test.as_deref());
    let duplicate = finding.duplicate_of.map(|id| {
        (format!("It is a duplicate of {id}"), "the statistics count them as one defect")
    });
    let replies =
        [earlier, answer, proof, duplicate, mark].into_iter().flatten().chain(rulings(finding));
    replies.filter(|(_, words)| !words.trim().is_empty()).collect()
}

/// A person's dismissal or answer: who, and their words.
pub fn rulings(finding: &Finding) -> impl Iterator<Item = (String, &str)> {
    let dismissal = finding
        .dismissed
        .iter()
        .map(|it| (format!("{} dismissed it ({})", it.by, it.id), &*it.reason));
    dismissal.chain(finding.answer.iter().map(|it| (format!("{} answered", it.by), &*it.text)))
}

/// An objection with its id, and what a person has said of it.
fn objection(finding: &Finding) -> String {
    let id = finding.id.map(|id| format!("{id}: ")).unwrap_or_default();
    let mut text = format!("{id}{}", finding.wording());
    for (who, words) in rulings(finding) {
        text += &format!("\n{who}: {words}");
    }
    text
}

/// The objections of a seat that failed, as [`objection`] gives them.
pub fn objections(seat: &Reviewer) -> Vec<String> {
    seat.objections().filter(|finding| finding.blocking).map(objection).collect()
}

/// Our own objections to committed secrets, as [`objection`] gives them.
pub fn secrets(round: &Round) -> Vec<String> {
    round.secrets.iter().map(objection).collect()
}

/// The latest round, unless a fixer has since answered it with an edit.
pub fn unanswered(run: &Run) -> Option<&Round> {
    run.rounds.last().filter(|round| round.fix.as_ref().is_none_or(|fix| fix.commit.is_none()))
}
