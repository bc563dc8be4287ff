//! Runs that began in schema 1, which stored neither findings nor settings.

use super::inputs::CommitTree;
use super::plan::ReviewPlan;
use super::request::Options;
use crate::agents::answers::{findings_of, notes_of};
use crate::base::limits::RETURN_BYTES;
use crate::base::{Error, Result, Stage, text};
use crate::config::{Pace, Resolved, Sourced};
use crate::git::Repo;
use crate::run::store::RunDir;
use crate::run::{Finding, Reviewer, Run};

/// Parses the findings of a run that is still in schema 1 from its returns, in memory. The stored
/// verdicts stand, whatever those files say now.
pub fn recall_findings(repo: &Repo, dir: &RunDir, run: &mut Run) -> Result<()> {
    if !run.is_in_schema_1() {
        return Ok(());
    }
    let objects = repo.objects()?;
    for round in &mut run.rounds {
        let tree = CommitTree(objects.files(&round.head));
        for seat in round.reviewers.iter_mut().filter(|seat| seat.passed.is_some()) {
            if let Ok(text) = text::read_file(&dir.path.join(&seat.return_path), RETURN_BYTES) {
                recall_seat(seat, &text, &tree);
            }
        }
    }
    run.number_findings();
    Ok(())
}

/// Schema 1 has one finding for each line, however many items cite it. Their ids depend on that.
fn recall_seat(seat: &mut Reviewer, text: &str, tree: &CommitTree) {
    let blocking = seat.passed == Some(false);
    let mut objections = Vec::new();
    for finding in findings_of(text, tree) {
        if finding.is_objection() {
            if blocking {
                objections.push(Finding::new(finding.text));
            }
            continue;
        }
        match seat.findings.iter_mut().find(|known| known.at == finding.at) {
            Some(same_line) => same_line.text.extend(["\n\n", &finding.text]),
            None => seat.findings.push(Finding { blocking, ..finding }),
        }
    }
    seat.findings.extend(objections);
    if blocking && seat.findings.is_empty() {
        seat.findings.push(Finding::new(text.trim().to_owned()));
    }
    seat.notes = notes_of(text);
}

/// Gives a schema 1 run the settings for the work that it has left: its own roles and pace, and one
/// reviewer for each role, at the first class that today's settings give.
pub fn upgrade(repo: &Repo, run: &mut Run, options: &Options) -> Result<ReviewPlan> {
    let Resolved { settings, role_texts, .. } = options.settings(repo)?;
    let mut review = settings.review;
    if !run.review.roles.value.is_empty() {
        review.roles = run.review.roles.clone();
    }
    let mut configured = std::mem::take(&mut review.reviewers);
    for role in &review.roles.value {
        let Some(mut classes) = configured.remove(role) else {
            return Err(Error::refused(
                Stage::Review,
                format!("run {} has the role {role}, which the settings lack", run.run),
                format!("add {role} to review.roles, or start afresh with `implement --again`"),
            ));
        };
        classes.value.truncate(1);
        review.reviewers.insert(role.clone(), classes);
    }
    review.require = Sourced::default();
    review.cross_lineage = Sourced::default();

    run.checks_skipped = !review.checks.value.is_empty();
    run.review = review;
    run.pace = Pace {
        sub_agents: run.pace.sub_agents.clone(),
        fix_rounds: run.pace.fix_rounds.clone(),
        ..settings.pace
    };
    run.no_fix = options.no_fix;
    run.worktree = Some(repo.root.clone());
    if repo.head()?.commit == run.head {
        run.start_head = run.head.clone();
    }
    Ok(ReviewPlan {
        options: options.clone(),
        machine: settings.machine,
        role_texts,
        fix_rounds: Some(run.pace.fix_rounds.value),
        checkout: None,
        carried: None,
        since: None,
        unfinished: None,
        recalled: None,
        snapshot_proofs: Vec::new(),
    })
}
