//! Getting texts and scores from seats, with another seat standing in for each one that fails.

use super::answers::WorkerAnswer;
use super::brief::{SeatJob, SeatTask};
use super::executor::{Document, PipelineExecutor};
use super::plan::NamedText;
use crate::agents::{CallState, StopReason};

/// Has one seat write one text.
pub async fn write_document(
    executor: &mut PipelineExecutor<'_>,
    job: SeatJob,
    task: SeatTask,
) -> Result<Document, StopReason> {
    let mut documents = run_tasks(executor, job, vec![task], 1).await?;
    documents.pop().flatten().ok_or(StopReason::Awaiting(Vec::new()))
}

/// Has `tasks` done side by side. A seat that fails is replaced or else dropped, with a note either
/// way, and the run stops if fewer than `needed` answer.
///
/// Returns what was written for each task. A score is no document, and goes only into the record.
pub async fn run_tasks(
    executor: &mut PipelineExecutor<'_>,
    job: SeatJob,
    mut tasks: Vec<SeatTask>,
    needed: usize,
) -> Result<Vec<Option<Document>>, StopReason> {
    let mut documents = vec![None; tasks.len()];
    let mut answers = 0;
    let mut failed_agents = Vec::new();
    let mut notes_on_dropped = Vec::new();
    // A stand-in gets an index that no seat of the round has had, and so a key of its own.
    let mut next_index = tasks.iter().map(|task| task.index + 1).max().unwrap_or(0);
    // The models that cannot stand in: those that have failed here, and those with a merge to make.
    let mut unavailable = Vec::new();
    if job == SeatJob::Merge {
        unavailable.extend(tasks.iter().map(|task| task.seat.route.clone()));
    }

    let mut pending: Vec<usize> = (0..tasks.len()).collect();
    while !pending.is_empty() {
        let batch: Vec<SeatTask> = pending.iter().map(|&slot| tasks[slot].clone()).collect();
        let results = executor.ask_workers(job, &batch, needed).await?;

        let mut failures = Vec::new();
        for (slot, result) in std::mem::take(&mut pending).into_iter().zip(results) {
            let task = &tasks[slot];
            let CallState::Answered { value, .. } = result.state else {
                executor.record_failure(&task.seat);
                unavailable.push(task.seat.route.clone());
                failures.push((slot, result.agent));
                continue;
            };
            answers += 1;
            let family = result.agent.lineage.or(task.seat.lineage.clone());
            executor.record_success(job, &task.seat, family.as_ref());
            if let WorkerAnswer::Text(text) = value
                && let Some(name) = &task.output_name
            {
                let content = NamedText::new(name, text);
                documents[slot] = Some(Document { content, author: task.seat.clone(), family });
            }
        }

        // Stand-ins are chosen only now, so that none is a model that failed in the same batch.
        for (slot, agent) in failures {
            let task = &mut tasks[slot];
            let who = agent.label();
            let why = format!("{}: {}", job.name(), agent.error.as_deref().unwrap_or_default());
            failed_agents.push(agent);
            let stand_in = task.stand_ins.iter().find(|seat| !unavailable.contains(&seat.route));
            let Some(stand_in) = stand_in.cloned() else {
                notes_on_dropped.push(format!("{who} is dropped at {why}"));
                continue;
            };
            executor.note(format!("{who} is replaced by {} at {why}", stand_in.label()));
            if job == SeatJob::Merge {
                unavailable.push(stand_in.route.clone());
            }
            task.seat = stand_in;
            task.index = next_index;
            next_index += 1;
            pending.push(slot);
        }
    }

    if answers < needed {
        return Err(executor.missing_answers(job, &failed_agents));
    }
    for note in notes_on_dropped {
        executor.note(note);
    }
    Ok(documents)
}
