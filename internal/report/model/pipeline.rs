//! The body of the report on a pipeline: its phases, its findings, its text and its tables.
//!
//! The fields that are serialised are what `templates/pipeline.html` reads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::wording::{AgentReport, Badge, Costs, Moment, Remark, marks};
use crate::base::{FindingId, Location, Role, Route, Severity};
use crate::pipeline;
use crate::report::terminal::Tone;
use crate::run::{
    Contribution, Finding, Phase, PhaseKind, PhaseRound, PipelineRun, Score, Spent, Status, Verdict,
};
use crate::verdicts::RunView;

#[derive(Serialize)]
pub struct PipelineReport {
    /// The `id` in the pipeline's file.
    pub id: String,
    /// Its name, or else its id.
    pub name: String,
    pub source: String,
    pub started: Moment,
    /// What it was asked, each input with its name.
    pub request: Vec<(String, String)>,
    pub phases: Vec<PhaseReport>,
    /// What only a person can do now, a sentence each.
    pub for_a_person: Vec<String>,
    pub tables: Vec<TitledTable>,
    pub deliverable: Option<Deliverable>,
    /// The findings on the latest draft of each phase, the gravest first.
    pub standing: Vec<DraftFinding>,
    /// The findings on earlier drafts.
    pub earlier: Vec<DraftFinding>,
    /// The changed files that no reviewer was shown.
    pub unread: Vec<String>,
}

impl PipelineReport {
    pub fn of(run: &PipelineRun, view: &RunView) -> Self {
        let mut standing = Vec::new();
        let mut earlier = Vec::new();
        for raised in run.findings() {
            let list = if raised.status.stands() { &mut standing } else { &mut earlier };
            list.push(DraftFinding {
                finding: Finding { at: raised.place().cloned(), ..raised.finding.clone() },
                source: raised.source(),
                role: raised.by.role.clone(),
                model: raised.by.agent.model_asked.clone(),
            });
        }
        let mut tables = vec![score_table(run), cost_table(run)];
        tables.retain(|table| !table.rows.is_empty());
        Self {
            id: run.pipeline.clone(),
            name: run.name.as_ref().unwrap_or(&run.pipeline).clone(),
            source: run.source.clone(),
            started: Moment::of(run.started),
            request: view.request.clone(),
            phases: run.phases.iter().map(PhaseReport::of).collect(),
            for_a_person: for_a_person(run),
            tables,
            deliverable: Deliverable::of(run),
            standing,
            earlier,
            unread: run.phases.iter().flat_map(|phase| phase.unread.clone()).collect(),
        }
    }

    /// The last phase that has begun.
    pub fn reached(&self) -> Option<&PhaseReport> {
        self.phases.iter().rfind(|phase| !phase.rounds.is_empty())
    }

    /// The round that the run has stopped in, or is in now, if its phase has not ended.
    pub fn open_round(&self) -> Option<&PhaseRoundReport> {
        self.reached().filter(|phase| !phase.has_ended)?.rounds.last()
    }

    /// The last round, if its reviewers turned the draft down.
    pub fn rejecting_round(&self) -> Option<&PhaseRoundReport> {
        self.reached()?.rounds.last().filter(|round| round.has_failed)
    }
}

/// The text that a run hands over.
#[derive(Serialize)]
pub struct Deliverable {
    pub text: String,
    pub markdown: String,
    /// A file that holds the text.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Deliverable {
    fn of(run: &PipelineRun) -> Option<Self> {
        let phase = run.reached()?;
        Some(Self {
            text: run.deliverable()?.to_owned(),
            markdown: output_as_markdown(phase)?,
            file: phase.output_file.clone(),
        })
    }
}

/// A phase's text as Markdown. What was only reviewed may be code, so it becomes a code block.
fn output_as_markdown(phase: &Phase) -> Option<String> {
    let output = phase.output.as_ref()?;
    if phase.kind != PhaseKind::ReviewOnly {
        return Some(output.clone());
    }
    Some(output.lines().flat_map(|line| ["    ", line, "\n"]).collect())
}

/// A reviewer's finding, apart from its seat.
#[derive(Serialize)]
pub struct DraftFinding {
    /// It has a place only if it is about files of the repository.
    #[serde(skip)]
    pub finding: Finding,
    /// `design, round 1: top (anthropic/opus)`.
    pub source: String,
    pub role: Role,
    pub model: Option<Route>,
}

fn for_a_person(run: &PipelineRun) -> Vec<String> {
    let mut tasks = Vec::new();
    for section in run.phases.iter().flat_map(|phase| &phase.needs_human_review) {
        tasks.push(format!("Settle the section marked NEEDS HUMAN REVIEW: {section}"));
    }
    if let Some((_, is_vote)) = run.for_a_person() {
        tasks.push(if is_vote { "Cast your vote." } else { "Write your text." }.to_owned());
    }
    if run.status == Status::Failed && !run.needs_human_review() {
        tasks.push("Read the objections to the last text, which was not approved.".to_owned());
    }
    tasks
}

#[derive(Serialize)]
pub struct PhaseReport {
    pub id: String,
    /// Its title, or else its id.
    pub name: String,
    pub kind: &'static str,
    pub result: Badge,
    pub has_ended: bool,
    pub rounds: Vec<PhaseRoundReport>,
    /// Its text, as Markdown.
    pub output: Option<String>,
    /// The sections that an arbiter left for a person to settle.
    pub marked_sections: Vec<String>,
}

impl PhaseReport {
    fn of(phase: &Phase) -> Self {
        let result = match phase.passed {
            Some(false) if !phase.needs_human_review.is_empty() => {
                Badge::new("needs human review", Tone::Bad)
            }
            None if phase.rounds.is_empty() => Badge::new("not reached", Tone::Warning),
            passed => Badge::of_result(passed),
        };
        Self {
            id: phase.id.clone(),
            name: phase.title.as_ref().unwrap_or(&phase.id).clone(),
            kind: phase.kind.name(),
            result,
            has_ended: phase.passed.is_some(),
            rounds: phase.rounds.iter().map(PhaseRoundReport::of).collect(),
            output: output_as_markdown(phase),
            marked_sections: phase.needs_human_review.clone(),
        }
    }
}

#[derive(Serialize)]
pub struct PhaseRoundReport {
    pub number: u32,
    /// What a panel does in it, such as `critique`.
    pub step: Option<String>,
    /// Its step, or else `round 2`.
    pub name: String,
    pub has_failed: bool,
    pub doers: Vec<ContributionReport>,
    pub reviewers: Vec<ContributionReport>,
    pub notes: Vec<String>,
}

impl PhaseRoundReport {
    fn of(round: &PhaseRound) -> Self {
        Self {
            number: round.round,
            step: round.step.clone(),
            name: round.name(),
            has_failed: round.passed == Some(false),
            doers: round.doers.iter().map(ContributionReport::of).collect(),
            reviewers: round.reviewers.iter().map(ContributionReport::of).collect(),
            notes: round.notes.clone(),
        }
    }

    pub fn seats(&self) -> impl Iterator<Item = &ContributionReport> {
        self.doers.iter().chain(&self.reviewers)
    }
}

/// One seat's part in a round.
#[derive(Serialize)]
pub struct ContributionReport {
    pub role: String,
    pub agent: AgentReport,
    /// Whether the runner said which model answered.
    pub has_reported_model: bool,
    /// Its verdict, or the name of what it wrote or scored; `None` if it has not answered.
    pub answer: Option<String>,
    pub tone: Tone,
    pub has_rejected: bool,
    pub score: Option<String>,
    /// The name of the document that `score` is about.
    pub scored: String,
    pub findings: Vec<SeatFinding>,
    pub notes: Option<String>,
    /// What it wrote.
    text: Option<String>,
    /// Where its brief and its answer are.
    dir: PathBuf,
}

/// A finding, as its seat gave it.
#[derive(Serialize)]
pub struct SeatFinding {
    pub id: Option<FindingId>,
    pub severity: Option<Severity>,
    pub place: Option<String>,
    /// Whether the first line of `text` is a title.
    pub has_title: bool,
    pub text: String,
    replies: Vec<Remark>,
}

impl ContributionReport {
    pub fn of(seat: &Contribution) -> Self {
        let scored = scored_document(seat);
        let (answer, tone) = match (&seat.verdict, &seat.wrote) {
            (Some(verdict), _) => {
                (Some(Verdict::plainly(verdict).to_owned()), Tone::of(seat.passed))
            }
            _ if !seat.answered => (None, Tone::Warning),
            (None, Some(name)) => (Some(name.clone()), Tone::Plain),
            (None, None) => (Some(format!("scored {scored}")), Tone::Plain),
        };
        let mut findings = Vec::new();
        for finding in &seat.findings {
            findings.push(SeatFinding {
                id: finding.id,
                severity: finding.severity,
                place: finding.at.as_ref().map(Location::to_string),
                has_title: finding.title.is_some(),
                text: finding.text.clone(),
                replies: marks(finding),
            });
        }
        Self {
            role: seat.role.to_string(),
            agent: AgentReport::of(&seat.agent),
            has_reported_model: seat.agent.model_reported.is_some(),
            answer,
            tone,
            has_rejected: seat.passed == Some(false),
            score: seat.score.as_ref().map(Score::to_string),
            scored: scored.to_owned(),
            findings,
            notes: seat.notes.clone(),
            text: pipeline::written_text(seat),
            dir: seat.return_path.parent().map(PathBuf::from).unwrap_or_default(),
        }
    }
}

/// A scorer is shown the document last.
fn scored_document(seat: &Contribution) -> &str {
    seat.saw.last().map_or("", String::as_str)
}

#[derive(Serialize)]
pub struct TitledTable {
    pub title: &'static str,
    pub headings: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

fn all_seats(run: &PipelineRun) -> impl Iterator<Item = &Contribution> {
    run.phases.iter().flat_map(|phase| &phase.rounds).flat_map(PhaseRound::seats)
}

fn score_table(run: &PipelineRun) -> TitledTable {
    let mut rows = Vec::new();
    for phase in &run.phases {
        for seat in phase.rounds.iter().flat_map(PhaseRound::seats) {
            let Some(score) = seat.score else {
                continue;
            };
            let document = scored_document(seat);
            rows.push(vec![
                document.to_owned(),
                author_of(document, phase).map(|author| author.agent.label()).unwrap_or_default(),
                seat.agent.label(),
                score.completeness.to_string(),
                score.accuracy.to_string(),
                score.balance.to_string(),
                score.actionability.to_string(),
            ]);
        }
    }
    let headings =
        &["Document", "Author", "Scorer", "Completeness", "Accuracy", "Balance", "Actionability"];
    TitledTable { title: "Scores", headings, rows }
}

/// The author of a cross-review's document `PHASE-N`. That is whoever was first asked for the Nth
/// critique, even if the document then went on unrevised.
fn author_of<'a>(document: &str, phase: &'a Phase) -> Option<&'a Contribution> {
    let (_, number) = document.rsplit_once('-')?;
    let number: u32 = number.parse().ok()?;
    phase.rounds.first()?.seats().find(|seat| seat.index + 1 == number)
}

fn cost_table(run: &PipelineRun) -> TitledTable {
    let mut by_agent: BTreeMap<String, Spent> = BTreeMap::new();
    for seat in all_seats(run) {
        let Some(seconds) = seat.agent.seconds else {
            continue;
        };
        let spent = by_agent.entry(seat.agent.label()).or_default();
        spent.calls += 1;
        spent.seconds += seconds;
        match seat.agent.cost_usd {
            Some(cost) => *spent.cost_usd.get_or_insert(0.0) += cost,
            None => spent.unpriced_calls += 1,
        }
    }
    let mut rows = Vec::new();
    for (label, spent) in by_agent {
        let costs = Costs::of(&spent, &[]);
        rows.push(vec![label, spent.calls.to_string(), costs.time, costs.cost]);
    }
    TitledTable { title: "Cost by model", headings: &["Model", "Calls", "Time", "Cost"], rows }
}
