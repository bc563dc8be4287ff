//! What a fixer is given, each defect once, and what is recorded of its answers.

use std::collections::{BTreeMap, BTreeSet};

use super::inputs::BriefInputs;
use super::session::{current_round, current_round_mut};
use crate::agents::Dispatcher;
use crate::agents::answers::{
    FixAnswer, FixStatus, cites_beyond_findings, read_report, stray_ids, without_thinking,
};
use crate::agents::prompts::{FixItem, FixPrompt, PromptLimits};
use crate::base::{FindingId, Location, Result, text};
use crate::run::{
    self, Defect, Finding, FindingStatus, FindingView, Resolution, Round, Run, Sameness, Turn,
};

/// The work of one fix round.
#[derive(Default)]
pub struct FixWork {
    required: Vec<FixItem>,
    /// Minor findings, and open ones that this round has not raised, which go along with the rest.
    optional: Vec<FixItem>,
    objections: Vec<String>,
    /// One for each of `required` and `optional`.
    given: Vec<GivenDefect>,
}

struct GivenDefect {
    place: Location,
    /// All its ids, the one in the brief first. The fixer may answer by any of them.
    ids: Vec<FindingId>,
    /// The findings that the answer settles.
    open: Vec<FindingId>,
    is_optional: bool,
}

impl FixWork {
    pub fn of(run: &Run) -> Result<Self> {
        let round = current_round(run)?;
        let required: BTreeSet<FindingId> = round.to_fix().into_iter().collect();
        let has_work = !required.is_empty() || round.checks.iter().any(|check| !check.passed);
        let takes_minor_findings = has_work && round.chosen().is_none();

        let mut defects = run::defects(run, Sameness::Stated);
        defects.sort_by_key(|defect| defect.id);
        let mut work = Self::default();
        for defect in &defects {
            if defect.ids().any(|id| required.contains(&id)) {
                work.add(defect, round, false);
            } else if takes_minor_findings
                && matches!(defect.lead.status, FindingStatus::Noted | FindingStatus::Open)
                && defect.lead.finding.is_placed()
                && !defect.lead.by.asks()
            {
                work.add(defect, round, true);
            }
        }
        Ok(work)
    }

    fn add(&mut self, defect: &Defect, round: &Round, is_optional: bool) {
        let lead = defect.lead;
        let Some(place) = lead.finding.at.clone() else {
            self.objections.push(format!("{}: {}", lead.by.role, lead.finding.wording()));
            return;
        };
        let mut open: Vec<&FindingView> = defect.current().collect();
        open.extend(
            defect
                .findings
                .iter()
                .filter(|view| !view.is_in(lead.round) && view.status == FindingStatus::Stands),
        );
        // What was struck or dismissed stays so, unless it is the very finding that a person chose.
        open.retain(|view| {
            std::ptr::eq(view.finding, lead.finding)
                || !(view.finding.is_struck() || view.finding.is_ruled_on())
        });

        let mut finding = Finding { id: defect.id, ..lead.finding.clone() };
        let mut wordings = BTreeSet::from([text::plain_words(&finding.text)]);
        let mut scripts: BTreeSet<&String> =
            lead.finding.proof.iter().map(|proof| &proof.script).collect();
        for view in &open {
            if wordings.insert(text::plain_words(&view.finding.text)) {
                finding.text += &format!("\nAlso raised as: {}", view.finding.text);
            }
            // Each of these must pass before a reviewer sees the fix.
            if let Some(proof) = view.finding.proof.as_ref().filter(|proof| proof.holds())
                && scripts.insert(&proof.script)
            {
                finding.text += &format!("\nA further proof of it:\n{}", proof.script);
            }
        }
        let item = FixItem { finding, history: history(defect, round) };
        if is_optional {
            self.optional.push(item);
        } else {
            self.required.push(item);
        }
        self.given.push(GivenDefect {
            place,
            ids: defect.ids().collect(),
            open: open.iter().filter_map(|view| view.finding.id).collect(),
            is_optional,
        });
    }

    pub fn brief(
        &self,
        run: &Run,
        inputs: &BriefInputs,
        dispatcher: &Dispatcher,
        limits: PromptLimits,
    ) -> Result<String> {
        let round = current_round(run)?;
        let mut checks = Vec::new();
        for check in &round.checks {
            if let Some(output) = &check.output {
                checks.push(format!(
                    "$ {}\n{}",
                    check.command,
                    text::tail(output, limits.limit / 8)
                ));
            }
        }
        let prompt = FixPrompt {
            findings: &self.required,
            optional: &self.optional,
            returns: whole_returns(round, inputs, dispatcher)?,
            objections: self.objections.clone(),
            tested: run.tested.as_deref(),
            test: run.test(),
            test_files: &run.review.test_files.value,
            note: round.steering.as_ref().and_then(|steering| steering.note.as_deref()),
            checks,
        };
        let cited =
            self.required.iter().chain(&self.optional).filter_map(|item| item.finding.file());
        let changed =
            inputs.files.iter().filter(|file| file.hunks().is_some() && !file.is_lock_file());
        let sources = inputs.sources(cited.chain(changed.map(|file| file.path.as_str())), limits);
        prompt.brief(&inputs.about, &inputs.files, &sources, limits)
    }

    pub fn read_report(&self, report: &str) -> FixReport {
        let mut places = Vec::new();
        for defect in &self.given {
            places.extend(defect.ids.iter().map(|id| (*id, defect.place.clone())));
        }
        let said = read_report(report, &places);
        let mut read = FixReport { stray: stray_ids(report, &places), ..FixReport::default() };
        for defect in &self.given {
            let answers = || defect.ids.iter().filter_map(|id| said.get(id));
            let Some(shared) = answers().find(|answer| answer.is_clear()).or(answers().next())
            else {
                continue;
            };
            if defect.is_optional && !shared.is_clear() {
                continue;
            }
            for id in &defect.open {
                let answer = said.get(id).filter(|own| own.is_clear()).unwrap_or(shared);
                read.answers.insert(*id, answer.clone());
            }
            if shared.status == FixStatus::Applied {
                read.applied.extend(defect.ids.first().map(|id| (*id, defect.place.clone())));
            }
        }
        read
    }
}

/// What became of a defect when it was last raised, and whether its lines may have moved.
fn history(defect: &Defect, round: &Round) -> Option<String> {
    let lead = defect.lead;
    if let Some(proof) = &lead.finding.proof
        && lead.finding.id.is_some_and(|id| round.failed_proofs.contains(&id))
    {
        let output = proof.after_fix_output.as_deref().unwrap_or_default();
        return Some(format!(
            "its proof still fails on the code as it is now, and prints:\n{output}"
        ));
    }
    if !lead.is_in(round) {
        return Some("raised on an earlier commit, so its line numbers may have moved".to_owned());
    }
    let before = defect.findings.iter().rfind(|view| !view.is_in(round));
    let old = lead.earlier.or(before.map(|view| view.finding))?;
    Some(format!("raised in an earlier round too, where it was {}", old.outcome()))
}

/// The failing returns that cite more places than their findings do, so that the fixer misses nothing.
fn whole_returns(
    round: &Round,
    inputs: &BriefInputs,
    dispatcher: &Dispatcher,
) -> Result<Vec<String>> {
    let given: BTreeSet<_> = round.to_fix().into_iter().map(Some).collect();
    let tree = inputs.tree();
    let mut returns = Vec::new();
    for seat in round.failing() {
        // Its return would bring back a finding that was struck, dismissed or not chosen.
        if seat.findings.iter().any(|finding| finding.blocking && !given.contains(&finding.id)) {
            continue;
        }
        let places = seat.findings.iter().filter_map(|finding| finding.at.as_ref()).collect();
        for answer in dispatcher.answers_of(seat)? {
            if cites_beyond_findings(&answer, &places, &tree) {
                returns.push(without_thinking(&answer));
            }
        }
    }
    Ok(returns)
}

/// What a fixer has said of its work.
#[derive(Default)]
pub struct FixReport {
    answers: BTreeMap<FindingId, FixAnswer>,
    /// The first id and the place of each defect that it says it has mended.
    applied: Vec<(FindingId, Location)>,
    /// The ids that it answered and was not given.
    stray: Vec<FindingId>,
}

impl FixReport {
    /// Names what was applied. The fixer's own words stay out, since later reviewers read commit messages.
    pub fn commit_message(&self, run: &Run) -> Result<String> {
        let round = current_round(run)?;
        let what = if round.to_fix().is_empty() && round.reviewers.is_empty() {
            "the failed checks"
        } else {
            "the findings"
        };
        let mut message = match &run.review.commit_subject.value {
            Some(subject) => format!("{subject}\n"),
            None => format!("Fix {what} of review round {}\n", round.round),
        };
        for (id, place) in &self.applied {
            message += &format!("\n{id} {}", text::one_line(&place.to_string(), 200));
        }
        Ok(message.trim_end().to_owned())
    }

    /// Puts the turn in the round, and each of its answers on its finding.
    pub fn record(mut self, run: &mut Run, mut turn: Turn) -> Result<()> {
        let resolutions: BTreeMap<FindingId, Option<Resolution>> = run
            .all_rounds()
            .flat_map(Round::placed_findings)
            .filter_map(|(_, finding)| Some((finding.id?, finding.resolution)))
            .collect();
        let runs_tests = run.test().is_some();
        let mut has_false_claim = false;
        turn.answered = self.answers.keys().copied().collect();

        for finding in run.all_findings_mut() {
            let Some(answer) = finding.id.and_then(|id| self.answers.remove(&id)) else {
                continue;
            };
            if finding.duplicate_of.is_none() && !finding.is_distinct {
                finding.duplicate_of = answer
                    .duplicate_of
                    .filter(|id| resolutions.contains_key(id) && Some(*id) != finding.id);
            }
            let of_original = finding.duplicate_of.and_then(|id| *resolutions.get(&id)?);
            let mut resolution = match (answer.status, of_original) {
                (FixStatus::Applied, _) => Resolution::Applied,
                (FixStatus::Rejected, _) => Resolution::Rejected,
                (FixStatus::Unknown, None | Some(Resolution::Struck)) => Resolution::Unknown,
                (FixStatus::Unknown, Some(inherited)) => inherited,
            };
            finding.reason = answer.reason;
            // The files have the last word on whether anything was applied.
            if resolution == Resolution::Applied && turn.commit.is_none() {
                let said =
                    finding.reason.take().map(|reason| format!(": {reason}")).unwrap_or_default();
                finding.reason = Some(format!("the fixer said applied, but changed nothing{said}"));
                resolution = Resolution::Unknown;
                has_false_claim = true;
            }
            finding.resolution = Some(resolution);
            finding.test =
                if runs_tests && resolution == Resolution::Applied { answer.test } else { None };
        }
        for id in self.stray {
            let note =
                format!("it answered {id}, but there is no such finding among those it was given");
            turn.notes.push(note);
        }
        if has_false_claim {
            turn.notes.push("it said applied, but changed nothing".to_owned());
        }
        current_round_mut(run)?.fix = Some(turn);
        Ok(())
    }
}
