//! The turns that change code: the implementer's and the fixer's. The agent edits; the loop commits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::edits::Edits;
use super::evidence::{BriefInputs, task_message};
use super::next::has_come_back;
use super::session::{Session, TASK_DIR, current, fix_dir};
use crate::agents::answers::{
    Answer, FixStatus, cites_beyond_findings, commit_message_in, read_report, stray_ids,
    without_thinking,
};
use crate::agents::prompts::{PromptLimits, Task, Work};
use crate::agents::runners::{Access, Admitted};
use crate::agents::{Call, Done, RawAnswer, State, StopReason};
use crate::base::{Error, FindingId, Location, Result, Role, RunnerKind, Stage, secrets, text};
use crate::run::{Cause, FindingView, Resolution, Round, Run, Turn};

/// An implementer without tools is shown at most this many files.
const MOST_SOURCES: usize = 300;

fn needed(agent: Option<&Admitted>) -> Result<Admitted> {
    let hint = "name a class for review.fixer, then run `implement --again`";
    agent.cloned().ok_or_else(|| Error::refused(Stage::Review, "this run has no fixer", hint))
}

impl Session<'_> {
    pub(super) async fn implement(&mut self) -> Result<(), StopReason> {
        let (agent, evidence) = (needed(self.crew.implementer.as_ref())?, self.evidence()?);
        let brief = task_brief(&evidence, Call::limits(&agent))?;
        let task = evidence.about.task.as_deref().unwrap_or_default();
        let message =
            |report: &str| commit_message_in(report).unwrap_or_else(|| task_message(task));
        let call = Call { round: 0, ..Call::new(TASK_DIR, &agent, &Role::implementer(), brief) };
        let (turn, _) = self.take_turn(call, &message).await?;
        self.held.run.implementer = Some(turn);
        Ok(self.save()?)
    }

    pub(super) async fn fix(&mut self) -> Result<(), StopReason> {
        self.forget_idle_turn()?;
        let escalated = self.crew.escalated.as_ref().filter(|_| has_come_back(&self.held.run));
        let (agent, evidence) = (needed(escalated.or(self.crew.fixer.as_ref()))?, self.evidence()?);
        let round = current(&mut self.held.run)?.clone();
        let findings = findings_to_fix(&self.held.run, &round);
        let brief = fix_brief(
            &evidence,
            &self.held.run,
            &round,
            &findings,
            self.whole_returns(&round, &evidence)?,
            Call::limits(&agent),
        )?;
        let places: Vec<(FindingId, Location)> = findings
            .into_iter()
            .filter_map(|view| Some((view.finding.id?, view.finding.at.clone()?)))
            .collect();
        let call = Call {
            round: round.round,
            ..Call::new(fix_dir(round.round), &agent, &Role::fixer(), brief)
        };
        let subject = self.held.run.review.commit_subject.value.clone();
        let message = |report: &str| {
            commit_message(subject.as_deref(), &round, &places, &read_report(report, &places))
        };
        let (mut turn, report) = self.take_turn(call, &message).await?;
        if let Some(commit) = &turn.commit {
            let tree = evidence.objects.tree_id(commit)?;
            let is_same =
                |old: &&Round| evidence.objects.tree_id(&old.head).is_ok_and(|old| old == tree);
            turn.restores = self.held.run.rounds.iter().rfind(is_same).map(|old| old.round);
        }
        for id in stray_ids(&report, &places) {
            turn.notes.push(format!(
                "it answered {id}, but there is no such finding among those it was given"
            ));
        }
        // A pardon is for one turn, or a fixer that stays idle would be asked without end.
        let is_pardoned = self.held.run.extended_at == Some(round.round);
        if is_pardoned && turn.commit.is_none() {
            self.held.run.extended_at = None;
        }
        join(&mut self.held.run, turn, read_report(&report, &places))?;
        Ok(self.save()?)
    }

    /// Makes room for another turn in a round whose fixer did nothing.
    fn forget_idle_turn(&mut self) -> Result<()> {
        let round = current(&mut self.held.run)?;
        if round.fix.take().is_none() {
            return Ok(());
        }
        round.placed_findings_mut().for_each(|it| (it.resolution, it.reason) = (None, None));
        self.desk.void(&fix_dir(round.round))?;
        self.save()
    }

    /// The failing returns that cite places beyond their findings. One with a finding that the fixer is not
    /// given is left out, since it would bring that back.
    fn whole_returns(&self, round: &Round, evidence: &BriefInputs) -> Result<Vec<String>> {
        let given: BTreeSet<_> = round.to_fix().iter().map(|(_, finding)| finding.id).collect();
        let seats = round.failing().filter(|seat| {
            seat.findings
                .iter()
                .filter(|finding| finding.blocking)
                .all(|finding| given.contains(&finding.id))
        });
        let (tree, mut returns) = (evidence.tree(), Vec::new());
        for seat in seats {
            let found = seat.findings.iter().filter_map(|finding| finding.at.as_ref()).collect();
            for text in self.desk.answers_of(seat)? {
                if cites_beyond_findings(&text, &found, &tree) {
                    returns.push(without_thinking(&text));
                }
            }
        }
        Ok(returns)
    }

    /// Has an agent edit the run's newest commit, and commits what it changed. Returns the turn's
    /// record and its report.
    async fn take_turn(
        &mut self,
        call: Call,
        message: &dyn Fn(&str) -> String,
    ) -> Result<(Turn, String), StopReason> {
        let parent = self.held.run.tip().clone();
        let has_tools = call.agent.runner().has_tools();
        let checkout = &self.workspace.checkout;
        self.ready_checkout(&call)?;
        let access =
            if has_tools { Access::Edit(checkout.path().to_owned()) } else { Access::Text };
        let call = Call { access, answer_file: "report.md", retry: self.retry, ..call };
        self.desk.set_env(checkout.agent_env()?);
        let (screen, masks) = (self.held.run.review.screen()?, secrets::masks());
        let read = |RawAnswer { text, .. }: RawAnswer| {
            if has_tools {
                return Ok(Done);
            }
            let edits = Edits::read(text, checkout.path())?;
            if let Some(path) = checkout.first_ignored(edits.paths()) {
                return Err(format!("git ignores `{path}`, so it cannot be committed").into());
            }
            // The runner has put the variable's name in place of its value, and so changed the code.
            match masks.iter().find(|mask| edits.writes(mask)) {
                Some(mask) => Err(format!(
                    "an edit holds the value of {mask}, which is taken for a key and never stored"
                )
                .into()),
                None => Ok(Done),
            }
        };
        let mut outcome =
            self.desk.ask(std::slice::from_ref(&call), &read, &mut |_, _| Ok(())).await?;
        StopReason::unless_settled(&outcome)?;
        let slot = outcome.slots.swap_remove(0);
        let State::Answered { text: mut report, .. } = slot.state else {
            let kept = self.workspace.give_up_turn(&self.held.run, &call.key)?;
            let (error, kept) =
                (slot.agent.error.unwrap_or_default(), kept.clause("its edits so far"));
            let why = format!("the {} did not finish: {error}{kept}", call.role);
            return Err(StopReason::unfinished(Cause::NoEdit, why));
        };
        if !has_tools {
            report = Edits::apply(&report, checkout.path())?;
        }
        let objection = |path: &str, exists: bool| {
            if call.role == Role::fixer() && Path::new(path).starts_with(".abcd") {
                return Some("a fix may not change the rules of its own review".to_owned());
            }
            (exists && screen.withholds(path)).then(|| "it is named like a secret".to_owned())
        };
        let edited = checkout.edited(&parent, objection)?;
        let commit = self.commit(&call, &edited, &message(&report))?;
        let (objects, now) = (self.repo.objects()?, commit.as_ref().unwrap_or(&parent));
        let files = objects.changed_paths(&parent, now)?;
        let undone = &files - &objects.changed_paths(&self.held.run.base, now)?;
        for note in &edited.notes {
            self.held.reporter.warn(format!("{}: {note}", call.role));
        }
        let turn = Turn {
            agent: slot.agent,
            brief: call.brief_path(),
            report: call.answer_path(),
            commit,
            restores: None,
            files: Vec::from_iter(files),
            undone: Vec::from_iter(undone),
            notes: edited.notes,
        };
        Ok((turn, report))
    }

    /// Leaves the checkout as the turn left it if those edits are whole, or still being made by the
    /// host. Otherwise it is put back, so that half a fix is never built on.
    fn ready_checkout(&mut self, call: &Call) -> Result<()> {
        let runner = call.agent.runner();
        let is_standing = match runner {
            RunnerKind::Http => false,
            RunnerKind::Host => self.desk.has_begun(&call.key),
            _ => self.desk.last_answer(&call.key).is_some(),
        };
        if is_standing && self.workspace.is_set_up_for(&self.label(&call.key))? {
            return Ok(());
        }
        // A report is worth nothing without the edits that it speaks of.
        if runner.has_tools() {
            self.desk.void(&call.key)?;
        }
        self.set_up(&call.key, self.held.run.tip())
    }
}

fn task_brief(evidence: &BriefInputs, reader: PromptLimits) -> Result<String> {
    let mut listing =
        if reader.tools { Vec::new() } else { evidence.objects.files(&evidence.head).all() };
    let task = evidence.about.task.as_deref().unwrap_or_default();
    listing.sort_by_cached_key(|path| {
        (!task.contains(path.rsplit('/').next().unwrap_or(path)), path.clone())
    });
    let mut sources =
        evidence.sources(listing.iter().take(MOST_SOURCES).map(String::as_str), reader);
    sources.retain(|source| !source.text.contains('\0'));
    Task { about: &evidence.about, listing: &listing, sources: &sources }.brief(reader)
}

/// The findings with a place that the fixer of `round` is to answer.
fn findings_to_fix<'a>(run: &'a Run, round: &Round) -> Vec<FindingView<'a>> {
    let given: BTreeSet<FindingId> =
        round.to_fix().iter().filter_map(|(_, finding)| finding.id).collect();
    let mut views = run.findings();
    views.retain(|view| view.finding.id.is_some_and(|id| given.contains(&id)));
    views
}

fn fix_brief(
    evidence: &BriefInputs,
    run: &Run,
    round: &Round,
    findings: &[FindingView],
    returns: Vec<String>,
    reader: PromptLimits,
) -> Result<String> {
    let failed =
        round.checks.iter().filter_map(|check| Some((&check.command, check.output.as_ref()?)));
    let work = Work {
        findings,
        returns,
        objections: round
            .to_fix()
            .iter()
            .filter(|(_, finding)| finding.is_objection())
            .map(|(by, objection)| format!("{}: {}", by.role, objection.wording()))
            .collect(),
        test: run.test(),
        test_files: &run.review.test_files.value,
        note: round.steering.as_ref().and_then(|it| it.note.as_deref()),
        checks: failed
            .map(|(command, output)| {
                format!("$ {command}\n{}", text::tail(output, reader.limit / 8))
            })
            .collect(),
    };
    let changed =
        evidence.files.iter().filter(|file| file.hunks().is_some() && !file.is_lock_file());
    let paths = findings
        .iter()
        .filter_map(|view| view.finding.file())
        .chain(changed.map(|file| file.path.as_str()));
    work.brief(&evidence.about, &evidence.files, &evidence.sources(paths, reader), reader)
}

/// Names what was applied. The fixer's own words stay out: later reviewers read commit messages.
fn commit_message(
    subject: Option<&str>,
    round: &Round,
    places: &[(FindingId, Location)],
    answers: &BTreeMap<FindingId, Answer>,
) -> String {
    let what = if round.reviewers.is_empty() { "the failed checks" } else { "the findings" };
    let applied = places.iter().filter(|(id, _)| {
        answers.get(id).is_some_and(|answer| answer.status == FixStatus::Applied)
    });
    let lines: String = applied
        .map(|(id, at)| format!("\n{id} {}", text::one_line(&at.to_string(), 200)))
        .collect();
    let ours = format!("Fix {what} of review round {}", round.round);
    format!("{}\n{lines}", subject.unwrap_or(&ours)).trim_end().to_owned()
}

/// Joins a report to the findings that the fixer was given.
/// The tree has the last word on whether anything was applied.
fn join(run: &mut Run, mut turn: Turn, mut answers: BTreeMap<FindingId, Answer>) -> Result<()> {
    let all = run.rounds.iter().flat_map(Round::placed_findings);
    let known: BTreeMap<_, _> = all.filter_map(|(_, it)| Some((it.id?, it.resolution))).collect();
    let (runs_tests, mut claimed) = (run.test().is_some(), false);
    let round = current(run)?;
    for finding in round.placed_findings_mut() {
        let Some(Answer { status, mut reason, duplicate_of, test }) =
            finding.id.and_then(|id| answers.remove(&id))
        else {
            continue;
        };
        finding.duplicate_of =
            finding.duplicate_of.or(duplicate_of.filter(|it| known.contains_key(it)));
        let earlier = finding
            .duplicate_of
            .and_then(|it| *known.get(&it)?)
            .filter(|it| *it != Resolution::Struck);
        let mut resolution = match status {
            FixStatus::Applied => Resolution::Applied,
            FixStatus::Rejected => Resolution::Rejected,
            FixStatus::Unknown => earlier.unwrap_or(Resolution::Unknown),
        };
        if resolution == Resolution::Applied && turn.commit.is_none() {
            let said = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            reason = Some(format!("the fixer changed nothing, yet said applied{said}"));
            (resolution, claimed) = (Resolution::Unknown, true);
        }
        (finding.resolution, finding.reason) = (Some(resolution), reason);
        finding.test = test.filter(|_| runs_tests && resolution == Resolution::Applied);
    }
    turn.notes.extend(claimed.then(|| "it said applied, but changed nothing".to_owned()));
    round.fix = Some(turn);
    Ok(())
}
