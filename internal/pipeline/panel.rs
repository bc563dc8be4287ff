//! The phases of a research panel. Only text passes between its models, and never who wrote it.

use super::brief::{SeatJob, SeatTask};
use super::executor::{Document, PhaseOutput, PipelineExecutor};
use super::marks;
use super::plan::{MERGES, NamedText, PlannedSeat};
use super::stand_ins::{run_tasks, write_document};
use crate::agents::StopReason;
use crate::base::text;
use crate::run::Cause;

/// A panel goes on without a seat that fails, as long as this many have answered.
const QUORUM: usize = 2;

/// Three seats in turn improve the question, challenge it and freeze it.
pub async fn refine(
    executor: &mut PipelineExecutor<'_>,
    seats: &[PlannedSeat],
) -> Result<PhaseOutput, StopReason> {
    let steps = [
        (SeatJob::Improve, "improved question"),
        (SeatJob::Challenge, "critique and merged question"),
        (SeatJob::Freeze, &executor.phase().id),
    ];
    let mut texts = executor.background(None);
    let mut output = PhaseOutput::default();
    for (turn, (job, name)) in steps.into_iter().enumerate() {
        executor.open_round(Some(job));
        let seats = working_seats_first(executor, rotated(seats, turn));
        let task = SeatTask::new(seats[0], 0, texts.clone()).writing(name).with_stand_ins(&seats);
        let document = write_document(executor, job, task).await?;
        texts.push(document.content.clone());
        output = PhaseOutput {
            text: document.content.text.clone(),
            author: document.family,
            question: vec![document.content],
            documents: Vec::new(),
        };
    }
    Ok(output)
}

/// Each seat answers the question by itself.
pub async fn fan_out(
    executor: &mut PipelineExecutor<'_>,
    seats: &[PlannedSeat],
) -> Result<PhaseOutput, StopReason> {
    executor.open_round(Some(SeatJob::Answer));
    let question = executor.background(None);
    let mut tasks = Vec::new();
    for (position, seat) in seats.iter().enumerate() {
        let name = document_name(executor, position);
        tasks.push(SeatTask::new(seat, position, question.clone()).writing(name));
    }
    let answers = run_tasks(executor, SeatJob::Answer, tasks, QUORUM).await?;
    Ok(joined_output(answers.into_iter().flatten().collect(), executor.with_task(question)))
}

/// The authors critique each other's answers and revise their own, which outsiders then score.
pub async fn cross_review(
    executor: &mut PipelineExecutor<'_>,
    scorers: &[PlannedSeat],
) -> Result<PhaseOutput, StopReason> {
    let (question, answers) = question_and_documents(executor);
    let critiques = critique(executor, &question, &answers).await?;
    let revised = revise(executor, &question, &answers, &critiques).await?;

    executor.open_round(Some(SeatJob::Score));
    let mut tasks = Vec::new();
    for (position, document) in revised.iter().enumerate() {
        let mut involved = vec![&answers[position], document];
        involved.extend(&critiques[critic(position, answers.len())]);
        // Starting further on for each document spreads the work.
        let outsiders = rotated(scorers, position + 2).filter(|seat| is_outsider(seat, &involved));
        let outsiders = working_seats_first(executor, outsiders);
        let Some((scorer, stand_ins)) = outsiders.split_first() else {
            executor.note(format!(
                "{} has no score: no scorer is from outside its author's and its critic's families",
                document.content.name
            ));
            continue;
        };
        let texts = with_documents(&question, [document]);
        tasks.push(SeatTask::new(scorer, position, texts).with_stand_ins(stand_ins));
    }
    // Scores decide nothing, so none is needed.
    run_tasks(executor, SeatJob::Score, tasks, 0).await?;
    Ok(joined_output(revised, question))
}

/// Each author's critique of its partner's answer. Any other author can stand in.
async fn critique(
    executor: &mut PipelineExecutor<'_>,
    question: &[NamedText],
    answers: &[Document],
) -> Result<Vec<Option<Document>>, StopReason> {
    executor.open_round(Some(SeatJob::Critique));
    let mut tasks = Vec::new();
    for (position, own) in answers.iter().enumerate() {
        let theirs = &answers[partner(position, answers.len())];
        let others = answers.iter().filter(|answer| answer.family != theirs.family);
        let stand_ins: Vec<&PlannedSeat> = others.map(|answer| &answer.author).collect();
        let task = SeatTask::new(&own.author, position, with_documents(question, [theirs]))
            .writing(format!("critique of {}", theirs.content.name))
            .with_stand_ins(&stand_ins);
        tasks.push(task);
    }
    run_tasks(executor, SeatJob::Critique, tasks, 1).await
}

/// Each answer as its author has revised it, or else as it was.
async fn revise(
    executor: &mut PipelineExecutor<'_>,
    question: &[NamedText],
    answers: &[Document],
    critiques: &[Option<Document>],
) -> Result<Vec<Document>, StopReason> {
    executor.open_round(Some(SeatJob::Revise));
    let mut tasks = Vec::new();
    for (position, own) in answers.iter().enumerate() {
        let own_critique = match &critiques[position] {
            Some(critique) if critique.author.route == own.author.route => critique,
            // An author that failed to write its critique has been dropped.
            _ => continue,
        };
        let mut texts = question.to_vec();
        texts.push(attributed("your own", own));
        texts.push(attributed("your", own_critique));
        if let Some(received) = &critiques[critic(position, answers.len())] {
            texts.push(attributed("a partner's", received));
        }
        let name = document_name(executor, position);
        tasks.push(SeatTask::new(&own.author, position, texts).writing(name));
    }
    let revisions = run_tasks(executor, SeatJob::Revise, tasks, 1).await?;

    let mut documents = answers.to_vec();
    for (position, document) in documents.iter_mut().enumerate() {
        let name = document_name(executor, position);
        match revisions.iter().flatten().find(|revision| revision.content.name == name) {
            Some(revision) => *document = revision.clone(),
            None => {
                executor.note(format!("{} goes on unrevised, as {name}", document.content.name));
                document.content.name = name;
            }
        }
    }
    Ok(documents)
}

/// Three seats each merge all the documents. Models favour what they read first, so each merge
/// starts one document further on.
pub async fn merge(
    executor: &mut PipelineExecutor<'_>,
    seats: &[PlannedSeat],
) -> Result<PhaseOutput, StopReason> {
    executor.open_round(Some(SeatJob::Merge));
    let (question, documents) = question_and_documents(executor);
    if documents.len() < MERGES {
        let note = "two documents have only two orders, so the third merge repeats the first's";
        executor.note(note.into());
    }
    let seats = working_seats_first(executor, seats);
    let mut tasks = Vec::new();
    for (position, seat) in seats.iter().take(MERGES).enumerate() {
        let texts = with_documents(&question, rotated(&documents, position));
        let mut task = SeatTask::new(seat, position, texts)
            .writing(document_name(executor, position))
            .with_stand_ins(&seats);
        task.documents = documents.len();
        tasks.push(task);
    }
    let merges = run_tasks(executor, SeatJob::Merge, tasks, QUORUM).await?;
    Ok(joined_output(merges.into_iter().flatten().collect(), question))
}

/// One seat makes one text of the documents. The phase fails if it marks a section for a person.
pub async fn arbitrate(
    executor: &mut PipelineExecutor<'_>,
    seats: &[PlannedSeat],
) -> Result<PhaseOutput, StopReason> {
    executor.open_round(Some(SeatJob::Arbitrate));
    let (question, documents) = question_and_documents(executor);
    let seats = working_seats_first(executor, seats);
    let task = SeatTask::new(seats[0], 0, with_documents(&question, &documents))
        .writing(&executor.phase().id)
        .with_stand_ins(&seats);
    let document = write_document(executor, SeatJob::Arbitrate, task).await?;
    let marked = marks::marked_sections(&document.content.text);
    if marked.is_empty() {
        return Ok(PhaseOutput::single(document, question));
    }
    let why = format!("marked {} {}", text::count(marked.len(), "section"), marks::MARK);
    executor.phase_record().needs_human_review = marked;
    Err(executor.fail_phase(&document.content.text, Cause::NeedsHuman, &why))
}

/// Whose document the author at `position` critiques: in pairs, or round a ring when odd.
fn partner(position: usize, authors: usize) -> usize {
    if authors.is_multiple_of(2) { position ^ 1 } else { (position + 1) % authors }
}

/// Who critiques the document at `position`.
fn critic(position: usize, authors: usize) -> usize {
    (0..authors).find(|other| partner(*other, authors) == position).unwrap_or(position)
}

/// Whether none of `documents` was asked of, or written by, the family of `seat`.
fn is_outsider(seat: &PlannedSeat, documents: &[&Document]) -> bool {
    documents
        .iter()
        .all(|document| document.family != seat.lineage && document.author.lineage != seat.lineage)
}

/// All of `items`, starting `start` places on and wrapping round.
fn rotated<T>(items: &[T], start: usize) -> impl Iterator<Item = &T> {
    items.iter().cycle().skip(start).take(items.len())
}

/// `seats`, with those that have failed earlier in the run moved to the end.
fn working_seats_first<'s>(
    executor: &PipelineExecutor,
    seats: impl IntoIterator<Item = &'s PlannedSeat>,
) -> Vec<&'s PlannedSeat> {
    let mut seats: Vec<&PlannedSeat> = seats.into_iter().collect();
    seats.sort_by_key(|seat| executor.has_failed(seat));
    seats
}

/// The documents of the phases that this one sees, after the question that they answer.
fn question_and_documents(executor: &PipelineExecutor) -> (Vec<NamedText>, Vec<Document>) {
    let mut question = executor.inputs();
    let mut documents = Vec::new();
    for &position in &executor.phase().sees {
        let output = executor.output(position);
        for part in &output.question {
            if question.iter().all(|known| known.text != part.text) {
                question.push(part.clone());
            }
        }
        documents.extend_from_slice(&output.documents);
    }
    (question, documents)
}

fn with_documents<'d>(
    question: &[NamedText],
    documents: impl IntoIterator<Item = &'d Document>,
) -> Vec<NamedText> {
    let mut texts = question.to_vec();
    texts.extend(documents.into_iter().map(|document| document.content.clone()));
    texts
}

fn document_name(executor: &PipelineExecutor, position: usize) -> String {
    format!("{}-{}", executor.phase().id, position + 1)
}

fn attributed(whose: &str, document: &Document) -> NamedText {
    NamedText::new(format!("{whose} {}", document.content.name), &document.content.text)
}

/// The output of a phase with several writers.
fn joined_output(documents: Vec<Document>, question: Vec<NamedText>) -> PhaseOutput {
    let mut sections = Vec::new();
    for Document { content, .. } in &documents {
        sections.push(format!("# {}\n\n{}", content.name, content.text));
    }
    PhaseOutput { text: sections.join("\n\n"), author: None, question, documents }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn authors_critique_in_pairs_or_round_a_ring() {
        let cases: [&[usize]; 4] = [&[1, 0], &[1, 2, 0], &[1, 0, 3, 2], &[1, 2, 3, 4, 0]];
        for partners in cases {
            for (position, &expected) in partners.iter().enumerate() {
                assert_eq!(partner(position, partners.len()), expected);
                assert_eq!(critic(expected, partners.len()), position);
            }
        }
    }
}
