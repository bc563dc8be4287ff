//! The phases with a gate: a jury votes on a doer's drafts, or on an artifact.

use super::brief::{SeatJob, SeatTask};
use super::executor::{Citable, PhaseOutput, PipelineExecutor};
use super::plan::{ArtifactSource, Jury, NamedText, PlannedSeat};
use super::stand_ins::write_document;
use crate::agents::{Decision, SeatVote, StopReason};
use crate::base::Lineage;
use crate::run::{Agent, Cause, Contribution, Verdict};

/// What a jury is given.
struct Submission {
    /// The last is the one to judge.
    texts: Vec<NamedText>,
    author: Option<Lineage>,
    citable: Citable,
}

enum JuryOutcome {
    Passed,
    /// What the failing reviewers said must change.
    Objections(Vec<NamedText>),
    /// Nobody objected, yet too few approvals count. No new draft could change that.
    NoQuorum,
}

/// How some seats voted.
#[derive(Default)]
struct Ballots {
    votes: Vec<SeatVote>,
    /// The seats that gave no verdict.
    failed: Vec<Agent>,
    /// Whether a seat asked a question of a person.
    has_question: bool,
}

impl Ballots {
    fn has_approval(&self) -> bool {
        self.votes.iter().any(|vote| vote.passed == Some(true))
    }

    fn is_unanimous_approval(&self) -> bool {
        self.votes.iter().all(|vote| vote.passed == Some(true))
    }
}

/// A `plan` or `review` phase: `doer` writes, and redrafts until the jury passes the text.
pub async fn write(
    executor: &mut PipelineExecutor<'_>,
    doer: &PlannedSeat,
    jury: Option<&Jury>,
    rounds: u32,
) -> Result<PhaseOutput, StopReason> {
    let background = executor.background(None);
    let mut job = SeatJob::Write;
    let mut texts = background.clone();
    loop {
        executor.open_round(None);
        let task = SeatTask::new(doer, 0, texts).writing(&executor.phase().id);
        let draft = write_document(executor, job, task).await?;
        let mut outcome = JuryOutcome::Passed;
        if let Some(jury) = jury {
            let mut shown = background.clone();
            shown.push(draft.content.clone());
            let submission = Submission {
                texts: shown,
                author: draft.family.clone(),
                citable: Citable::default(),
            };
            outcome = vote(executor, jury, &submission).await?;
        }
        let objections = match outcome {
            JuryOutcome::Passed => {
                return Ok(PhaseOutput::single(draft, executor.with_task(Vec::new())));
            }
            JuryOutcome::Objections(objections) if executor.round().round < rounds => objections,
            outcome => return Err(turn_down(executor, &draft.content.text, &outcome, rounds)),
        };
        // The run goes on, so no outcome will show the gate's notes. Show them now.
        for note in std::mem::take(&mut executor.round().notes) {
            executor.note(note);
        }
        job = SeatJob::Redraft;
        texts = background.clone();
        texts.push(NamedText::new("your last draft", draft.content.text));
        texts.extend(objections);
    }
}

/// A `review_only` phase. If it passes, its output is the text that it judged.
pub async fn judge(
    executor: &mut PipelineExecutor<'_>,
    source: &ArtifactSource,
    jury: &Jury,
) -> Result<PhaseOutput, StopReason> {
    executor.open_round(None);
    let mut citable = Citable::default();
    let mut texts;
    let output;
    match source {
        ArtifactSource::Phase { position, name } => {
            output = executor.output(*position).clone();
            texts = executor.background(Some(*position));
            texts.push(NamedText::new(name, &output.text));
        }
        ArtifactSource::Fixed(artifact) => {
            executor.phase_record().unread = artifact.unread.clone();
            output = PhaseOutput {
                text: artifact.text.clone(),
                question: vec![NamedText::new(&artifact.name, &artifact.text)],
                ..PhaseOutput::default()
            };
            texts = executor.background(None);
            texts.push(NamedText::new(&artifact.name, artifact.shown_text()));
            citable.files = artifact.files.iter().cloned().collect();
            citable.lines = artifact.numbered.as_ref().map(|text| text.lines().count());
        }
    }
    // An input that is itself the artifact would otherwise stand there twice.
    texts.dedup_by(|later, earlier| later.text == earlier.text);
    let submission = Submission { texts, author: output.author.clone(), citable };
    match vote(executor, jury, &submission).await? {
        JuryOutcome::Passed => Ok(output),
        outcome => Err(turn_down(executor, &output.text, &outcome, 1)),
    }
}

fn turn_down(
    executor: &mut PipelineExecutor<'_>,
    text: &str,
    outcome: &JuryOutcome,
    rounds: u32,
) -> StopReason {
    if matches!(outcome, JuryOutcome::NoQuorum) {
        executor.fail_phase(text, Cause::Quorum, "got too few approvals that count")
    } else if rounds == 1 {
        executor.fail_phase(text, Cause::NoFix, "was not approved")
    } else {
        executor.fail_phase(text, Cause::FixRounds, &format!("was not approved in {rounds} rounds"))
    }
}

/// Has the jury vote, and closes the round with its decision.
async fn vote(
    executor: &mut PipelineExecutor<'_>,
    jury: &Jury,
    submission: &Submission,
) -> Result<JuryOutcome, StopReason> {
    let Decision { passed, notes } = decide(executor, jury, submission).await?;
    if passed {
        for note in notes {
            executor.note(note);
        }
        executor.close_round(true);
        return Ok(JuryOutcome::Passed);
    }
    // These are not shown now, since a vote that ends the run is explained with the outcome.
    executor.round().notes.extend(notes);
    executor.close_round(false);
    let failing = executor.round().reviewers.iter().filter(|seat| seat.passed == Some(false));
    let objections: Vec<NamedText> = failing.map(objections_of).collect();
    if objections.is_empty() {
        return Ok(JuryOutcome::NoQuorum);
    }
    Ok(JuryOutcome::Objections(objections))
}

async fn decide(
    executor: &mut PipelineExecutor<'_>,
    jury: &Jury,
    submission: &Submission,
) -> Result<Decision, StopReason> {
    let ballots = poll(executor, &jury.voters, submission).await?;
    let Some(mut decision) = jury.gate(submission.author.as_ref()).decide(&ballots.votes) else {
        return Err(executor.missing_answers(SeatJob::Vote, &ballots.failed));
    };
    if jury.tiebreak.is_some() && !ballots.is_unanimous_approval() {
        if ballots.has_approval() {
            return break_tie(executor, jury, submission, ballots).await;
        }
        // A seat with no verdict might have split the vote.
        if !ballots.failed.is_empty() {
            return Err(executor.missing_answers(SeatJob::Vote, &ballots.failed));
        }
    }
    // No quorum answers a question.
    if ballots.has_question {
        decision.passed = false;
    }
    Ok(decision)
}

/// Asks the person who decides when the voters have split.
async fn break_tie(
    executor: &mut PipelineExecutor<'_>,
    jury: &Jury,
    submission: &Submission,
    split: Ballots,
) -> Result<Decision, StopReason> {
    let person = poll(executor, jury.tiebreak.as_slice(), submission).await?;
    if !person.failed.is_empty() {
        return Err(executor.missing_answers(SeatJob::Vote, &person.failed));
    }
    if !person.is_unanimous_approval() {
        let note = "the reviewers split, and a person decided against the text";
        return Ok(Decision { passed: false, notes: vec![note.into()] });
    }
    // The person answers for the dissenters, or a gate that wants every vote could never pass.
    let mut votes = split.votes;
    votes.retain(|vote| vote.passed != Some(false));
    votes.extend(person.votes);
    let Some(mut decision) = jury.gate(submission.author.as_ref()).decide(&votes) else {
        return Err(executor.missing_answers(SeatJob::Vote, &split.failed));
    };
    decision.notes.insert(0, "the reviewers split, and a person decided for the text".into());
    Ok(decision)
}

async fn poll(
    executor: &mut PipelineExecutor<'_>,
    seats: &[(u32, PlannedSeat)],
    submission: &Submission,
) -> Result<Ballots, StopReason> {
    let mut tasks = Vec::new();
    for (index, seat) in seats {
        tasks.push(SeatTask::new(seat, *index as usize, submission.texts.clone()));
    }
    let reviews = executor.ask_voters(&tasks, &submission.citable).await?;
    let mut ballots = Ballots::default();
    for (task, review) in tasks.iter().zip(reviews) {
        ballots.votes.push(SeatVote {
            who: review.agent.label(),
            passed: review.verdict.map(Verdict::passed),
            lineage: if task.seat.is_any { None } else { review.agent.lineage.clone() },
        });
        match review.verdict {
            None => ballots.failed.push(review.agent),
            Some(Verdict::NeedsInput) => ballots.has_question = true,
            Some(_) => {}
        }
    }
    Ok(ballots)
}

/// A reviewer's blocking findings, as a list for the doer.
fn objections_of(reviewer: &Contribution) -> NamedText {
    let mut list = String::new();
    for finding in reviewer.findings.iter().filter(|finding| finding.blocking) {
        // A finding from prose has no title, and has its place among its words already.
        let place = match &finding.at {
            Some(at) if finding.title.is_some() => format!("{at} "),
            _ => String::new(),
        };
        let id = finding.id.map(|id| format!("{id}: ")).unwrap_or_default();
        list += &format!("- {id}{place}{}\n", finding.text.replace('\n', "\n  "));
    }
    NamedText::new(format!("objections of reviewer {}", reviewer.index), list)
}
