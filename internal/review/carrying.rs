//! Taking over the verdicts on a change that has been judged before, in place of paying for them again.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::closing;
use super::evidence::secrets_in;
use super::plan::Plan;
use super::preflight::Draft;
use super::session::{Session, current};
use crate::agents::StopReason;
use crate::base::{Fingerprint, Result, RunId};
use crate::git::Repo;
use crate::run::store::Store;
use crate::run::{self, Cause, Judgement, Reporter, Resolution, Round, RoundOf, Run, Status, Stop};
use crate::verdicts::{Policy, Precedent, Question};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Carried {
    pub from: RoundOf,
    rests_on: Vec<Fingerprint>,
    /// Why a failure is not put to the fixer.
    settled: Option<String>,
    /// Whether the run will call a model even if its checks pass.
    pub calls_the_fixer: bool,
}

fn stored(repo: &Repo, id: &RunId) -> Result<Run> {
    run::load_validate(&Store::new(&repo.common_dir).dir(id))
}

/// A stored round, unless its run has been deleted.
pub(super) fn round_of(repo: &Repo, of: &RoundOf) -> Option<Round> {
    let run = stored(repo, &of.run).ok()?;
    run.rounds.into_iter().find(|it| it.round == of.round)
}

impl Draft {
    /// Plans to use what earlier runs have paid for: all of a verdict, or the part that still holds.
    pub fn reuse(&mut self, repo: &Repo, reporter: &Reporter) -> Result<()> {
        let (run, history, meaning) =
            (&self.run, self.history(repo)?, self.plan.meaning(&self.run));
        let is_alike = |id: &RunId| {
            let dir = Store::new(&repo.common_dir).dir(id);
            let same = |old: Run| Some(Plan::load(&dir, &old).ok()??.meaning(&old) == meaning);
            stored(repo, id).ok().and_then(same) == Some(true)
        };
        let own = (!self.plan.options.names_a_review() && !run.host_run)
            .then(|| Policy::of_run(run, &self.plan.role_texts));
        let question = Question { or_stronger: own.as_ref(), repo, run, is_alike: &is_alike };
        let precedent = run.task.is_none().then(|| history.precedent(&question));
        if let Some(precedent) = precedent.transpose()?.flatten() {
            self.plan.carried = Carried::of(repo, run, precedent)?;
        } else if run.review.incremental.value
            && let Some(last) = history.last_pass(&question)?
        {
            self.build_on(repo, last, reporter)?;
        }
        Ok(())
    }
}

impl Carried {
    /// `None` if a person has had the change put to reviewers again.
    fn of(repo: &Repo, run: &Run, precedent: Precedent) -> Result<Option<Self>> {
        let latest = stored(repo, &precedent.latest)?;
        let Some(paid) = round_of(repo, &precedent.round) else {
            return Ok(None);
        };
        if precedent.is_failure
            && latest.rounds.last().into_iter().chain([&paid]).any(|it| it.review_again)
        {
            return Ok(None);
        }
        let has_had_its_fixes = matches!(latest.status, Status::Failed | Status::Passed)
            && !latest.no_fix
            && latest.cause() != Some(Cause::Secret)
            && latest.pace.fix_rounds.value >= run.pace.fix_rounds.value;
        let settled = match () {
            () if precedent.is_overridden => {
                Some("an override of this change holds, which `verify --carry` accepts".to_owned())
            }
            () => has_had_its_fixes
                .then(|| format!("run {} has had its fix rounds for this change", latest.run)),
        };
        Ok(Some(Self {
            calls_the_fixer: precedent.is_failure
                && !paid.has_open_question()
                && settled.is_none()
                && !run.no_fix,
            from: precedent.round,
            rests_on: precedent.rests_on,
            settled,
        }))
    }
}

impl Session<'_> {
    /// Closes the first round with the verdicts that the plan carries. `None` if it carries none.
    pub(super) fn carry(&mut self) -> Option<Result<(), StopReason>> {
        let is_first = matches!(&self.held.run.rounds[..], [round] if round.reviewers.is_empty());
        let carried = self.plan.carried.as_ref().filter(|_| is_first)?;
        Some(self.take_over(carried, round_of(self.repo, &carried.from)?))
    }

    fn take_over(&mut self, carried: &Carried, mut paid: Round) -> Result<(), StopReason> {
        let evidence = self.evidence()?;
        let files = evidence.coverage_as_in(&paid.files);
        let was_lifted = paid.dismissals().next().is_some();
        // The same change may have come by other commits.
        let secrets = secrets_in(self.repo, &self.held.run, self.plan, &evidence.head)?;
        let involves_secrets = !secrets.is_empty() || !paid.secrets.is_empty();
        let elsewhere = |path: &mut PathBuf| {
            *path = Path::new("..").join(carried.from.run.as_str()).join(&path)
        };
        for seat in &mut paid.reviewers {
            seat.brief.iter_mut().chain([&mut seat.return_path]).for_each(elsewhere);
        }
        // A dismissal that still holds is found again, and it may have lapsed.
        for finding in paid.all_findings_mut() {
            finding.dismissed = None;
        }
        // What a fixer made of a finding belongs to the commits of that run.
        for finding in paid.placed_findings_mut() {
            (finding.repeat_of, finding.duplicate_of, finding.own_resolution) = (None, None, None);
            (finding.test, finding.reproduced) = (None, None);
            if finding.resolution != Some(Resolution::Struck) {
                (finding.resolution, finding.reason) = (None, None);
            }
        }
        closing::number(&mut paid, &[]);
        let struck =
            paid.placed_findings().filter_map(|(_, it)| it.resolution.and(it.id)).collect();
        let origin = paid.carried_from.unwrap_or_else(|| carried.from.clone());
        let run = &mut self.held.run;
        run.carried_from = Some(origin.run.clone());
        let round = current(run)?;
        *round = Round {
            carried_from: Some(origin),
            stands_alone: !carried.rests_on.is_empty(),
            rests_on: [paid.rests_on, carried.rests_on.clone()].concat(),
            passed: paid.passed,
            closed: paid.closed,
            disagreements: paid.disagreements,
            reviewers: paid.reviewers,
            secrets,
            notes: paid.notes,
            judge: paid.judge.map(|_| Judgement { struck, hearings: Vec::new() }),
            files,
            tainted: paid.tainted,
            ..round.clone()
        };
        evidence.lift(run);
        run.number_objections();
        // Dismissals may have been made or taken back since.
        let is_passed = closing::decide(run, self.crew).is_some_and(|it| it.passed);
        let round = current(run)?;
        if was_lifted || involves_secrets || round.dismissals().next().is_some() {
            round.regated = paid.regated.saturating_add(1);
            round.review_again = is_passed && round.tainted;
            (round.passed, round.stands_alone) = (Some(is_passed && !round.tainted), true);
        }
        let is_for_the_fixer = round.passed == Some(false)
            && !round.review_again
            && !round.has_open_question()
            && round.blocking_secret().is_none();
        let settled = carried.settled.as_ref().filter(|_| is_for_the_fixer);
        self.announce_closing()?;
        match settled.filter(|_| !self.held.run.no_fix) {
            Some(why) => Err(StopReason::Failed(Stop::new(
                Cause::FixRounds,
                format!("the review failed, and {why}"),
            ))),
            None => Ok(()),
        }
    }
}
