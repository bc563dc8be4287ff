//! Calibrating reviewers: each reads every case as it would read a branch.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::flow::{
    CalibrationProgress, Candidate, Exam, ExamAnswers, PreparedCase, Summary, run_exam,
};
use super::reviewer_score::{Accuracy, ByFinding, CaseOutcome, SetScore, match_findings};
use super::setup::CalibrationSetup;
use crate::agents::answers::{Return, Words};
use crate::agents::prompts::{ReviewPrompt, RoleBrief};
use crate::agents::runners::Admitted;
use crate::agents::{
    BatchOutcome, Call, CallResult, CallState, Dispatcher, PartKeys, ReviewerSet, SeatCalls,
    SeatSpec,
};
use crate::base::{Class, Error, Result, Role, Severity, Stage};
use crate::git::DiffContext;
use crate::measure::corpus::{Case, Label};
use crate::run::Finding;

#[derive(Debug, Serialize)]
pub struct ReviewersResult {
    pub role: Role,
    pub reviewers: Vec<ReviewerScore>,
    pub set: CombinedScore,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Debug, Serialize)]
pub struct ReviewerScore {
    #[serde(flatten)]
    pub reviewer: Candidate,
    #[serde(flatten)]
    pub accuracy: Accuracy,
    #[serde(flatten)]
    pub by_finding: ByFinding,
}

/// The reviewers taken together.
#[derive(Debug, Serialize)]
pub struct CombinedScore {
    #[serde(flatten)]
    pub by_case: SetScore,
    #[serde(flatten)]
    pub by_finding: ByFinding,
}

/// Scores `classes` as reviewers in `role`, one by one and as a set.
pub async fn reviewers(
    mut setup: CalibrationSetup<'_>,
    role: &Role,
    classes: &[Class],
) -> Result<CalibrationProgress<ReviewersResult>> {
    let mut agents = Vec::new();
    for class in classes {
        agents.push(setup.admit(class)?);
    }
    select_cases(&mut setup)?;
    let exam = ReviewerExam {
        agents,
        role,
        role_text: setup.resolved.role_texts.get(role).map(String::as_str),
        block_on: setup.resolved.settings.review.block_on.value,
    };
    let progress = run_exam(&setup, &exam).await?;
    progress.try_map(|answers| exam.score(classes, answers))
}

/// Keeps each change once, with the defects of all its cases.
fn select_cases(setup: &mut CalibrationSetup) -> Result<()> {
    // Failing such a change may be right.
    setup.leave_out(|case| case.claim_only, "marked `claim_only`, which can only score a judge");
    setup.merge_duplicates(|_| Value::Null, merge_defects)?;
    setup.take_sample();
    if setup.corpus.cases.is_empty() {
        let message = "every case is `claim_only`, which can score a judge but not a reviewer";
        let hint = "use another corpus, or leave --corpus out";
        return Err(Error::refused(Stage::Corpus, message, hint));
    }
    Ok(())
}

fn merge_defects(kept: &mut Case, duplicate: &Case) -> Result<()> {
    let mut defects = kept.expected_defects().to_vec();
    for defect in duplicate.expected_defects() {
        if kept.expected_defects().iter().all(|known| known.at() != defect.at()) {
            defects.push(defect.clone());
        }
    }
    kept.label = if defects.is_empty() { Label::Good } else { Label::Bad };
    kept.defects = defects;
    Ok(())
}

struct ReviewerExam<'a> {
    agents: Vec<Admitted>,
    role: &'a Role,
    /// The repository's own text for the role.
    role_text: Option<&'a str>,
    block_on: Severity,
}

impl Exam for ReviewerExam<'_> {
    /// One seat for each model.
    type Calls = Vec<SeatCalls>;
    type Parsed = Return;

    fn agents(&self) -> &[Admitted] {
        &self.agents
    }

    fn identity(&self) -> Value {
        json!([self.role, self.role_text])
    }

    fn prepare(&self, case: &PreparedCase, answers_dir: &Path) -> Result<Vec<SeatCalls>> {
        let role_brief = RoleBrief::new(self.role, self.role_text);
        let about = case.repo.about()?;
        let patch_file = answers_dir.join(&case.id).join("attached/change.patch");
        let mut seats = Vec::new();
        for (index, agent) in (0..).zip(&self.agents) {
            let limits = Call::limits(agent);
            let context = if limits.tools { DiffContext::Narrow } else { DiffContext::Wide };
            let prompt = ReviewPrompt {
                role: &role_brief,
                about: &about,
                base: &case.repo.base,
                asked: &[],
                earlier: &[],
                since: None,
                has_fixes: false,
                files: &case.repo.changes(context)?,
                patch_file: &patch_file,
            };
            let spec = SeatSpec {
                dir: case.id.clone().into(),
                keys: PartKeys::ByDigest,
                agent,
                role: self.role,
                index,
                round: 1,
                title: case.title(),
                retry: true,
                checkout: Some(case.repo.path().to_owned()),
                words: Words::of(self.role),
            };
            let mut seat = SeatCalls::new(spec, prompt.briefs(limits)?);
            if let [call] = &mut seat.calls[..]
                && let Some(key) = only_key_so_far(answers_dir, &case.id, index)
            {
                call.key = key;
            }
            seats.push(seat);
        }
        Ok(seats)
    }

    fn each_call(seats: &mut Vec<SeatCalls>) -> Vec<&mut Call> {
        seats.iter_mut().flat_map(|seat| &mut seat.calls).collect()
    }

    async fn ask(
        &self,
        batch: &[(PreparedCase<'_>, Vec<SeatCalls>)],
        dispatcher: &mut Dispatcher,
    ) -> Result<BatchOutcome<Return>> {
        let mut trees = Vec::new();
        for (case, _) in batch {
            trees.push(case.repo.paths()?);
        }
        let mut all = ReviewerSet::new(self.block_on);
        for ((case, seats), tree) in batch.iter().zip(&trees) {
            let mut of_this_case = ReviewerSet::new(self.block_on);
            for seat in seats {
                of_this_case.add(seat, tree);
                all.add(seat, tree);
            }
            if of_this_case.needs_checkout(dispatcher) {
                case.repo.check_out()?;
            }
        }
        Ok(all.ask(dispatcher, &mut |_, _| Ok(())).await?.calls)
    }
}

/// The key under which the model at `index` has been asked about a case, if there is exactly one.
///
/// A key ends in the digest of the brief, whose wording changes from release to release. Going on
/// under the old key keeps an upgrade from making an unfinished calibration pay again. A judge gets
/// no such allowance, since its record vouches for one brief.
fn only_key_so_far(answers_dir: &Path, case_id: &str, index: u32) -> Option<PathBuf> {
    let prefix = format!("{index}-");
    let mut keys = Vec::new();
    for entry in answers_dir.join(case_id).read_dir().ok()?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            keys.push(Path::new(case_id).join(entry.file_name()));
        }
    }
    if keys.len() == 1 { keys.pop() } else { None }
}

impl ReviewerExam<'_> {
    fn score(&self, classes: &[Class], answers: ExamAnswers<Return>) -> Result<ReviewersResult> {
        if let Some(why) = answers.all_calls_failed() {
            let hint = "fix that, and run the same command again";
            return Err(Error::refused(Stage::Review, why, hint).mid_run());
        }
        let cases = answers.labelled_cases();
        let mut reviewers = Vec::new();
        let mut all_outcomes = Vec::new();
        let mut all_findings = Vec::new();
        for (index, (class, agent)) in classes.iter().zip(&self.agents).enumerate() {
            let mut outcomes = Vec::new();
            let mut findings = Vec::new();
            for answered in &answers.cases {
                let parts = &answered.by_model[index];
                // As in a run, the strictest part decides.
                let strictest = parts.iter().map(|part| self.outcome(answered.case, part)).max();
                outcomes.push(strictest.unwrap_or(CaseOutcome::NoVerdict));
                findings.push(parts.iter().flat_map(scored_findings).collect::<Vec<_>>());
            }
            reviewers.push(ReviewerScore {
                reviewer: answers.candidate(index, class, agent),
                accuracy: Accuracy::new(&cases, &outcomes),
                by_finding: ByFinding::new(&cases, std::slice::from_ref(&findings)),
            });
            all_outcomes.push(outcomes);
            all_findings.push(findings);
        }
        let set = CombinedScore {
            by_case: SetScore::new(&cases, &all_outcomes),
            by_finding: ByFinding::new(&cases, &all_findings),
        };
        Ok(ReviewersResult { role: self.role.clone(), reviewers, set, summary: answers.summary })
    }

    fn outcome(&self, case: &Case, part: &CallResult<Return>) -> CaseOutcome {
        let CallState::Answered { value, .. } = &part.state else {
            return CaseOutcome::NoVerdict;
        };
        if value.verdict.passed() {
            return CaseOutcome::Passed;
        }
        let counts = match_findings(case.expected_defects(), &[&value.findings], self.block_on);
        if counts.matched > 0 { CaseOutcome::Located } else { CaseOutcome::Failed }
    }
}

/// What prose says without a place is a remark on its verdict, and is not scored as a finding.
fn scored_findings(part: &CallResult<Return>) -> Vec<Finding> {
    let CallState::Answered { value, .. } = &part.state else {
        return Vec::new();
    };
    let mut findings = value.findings.clone();
    findings.retain(|finding| finding.is_placed() || finding.severity.is_some());
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seat_goes_on_under_its_old_key_unless_it_had_several() {
        let answers = tempfile::tempdir().unwrap();
        for key in ["a/1-old", "a/10-old", "a/2-first", "a/2-second", "a/attached", "b/0-old"] {
            std::fs::create_dir_all(answers.path().join(key)).unwrap();
        }
        let cases = [("a", 0, None), ("a", 1, Some("a/1-old")), ("a", 2, None), ("c", 0, None)];
        for (case_id, index, expected) in cases {
            let key = only_key_so_far(answers.path(), case_id, index);
            assert_eq!(key, expected.map(PathBuf::from), "{case_id} {index}");
        }
    }
}
