//! The loop as a [`Flow`]: making a run's moves and writing its record.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::LockedRun;
use super::crew::{Crew, rules_for};
use super::evidence::BriefInputs;
use super::locks::repo_of_run;
use super::manage;
use super::next::{Move, next};
use super::plan::Plan;
use crate::agents::{Dispatcher, Flow, Mode, StopReason};
use crate::base::{CommitId, Error, Result, Stage};
use crate::git::Repo;
use crate::process;
use crate::run::store::Home;
use crate::run::{CheckoutOwner, Event, ForgeKind, Round, Run, SavedEdits, Status, Workspace};
use crate::verdicts;

/// What the review of a branch needs in order to advance.
pub struct Review {
    pub(super) repo: Repo,
    pub(super) plan: Plan,
    pub(super) crew: Crew,
    pub(super) workspace: Workspace,
    /// Whether the run had already been reported as unfinished.
    pub(super) was_unfinished: bool,
    pub(super) evidence: Option<Rc<BriefInputs>>,
}

impl Review {
    pub(super) fn new(repo: &Repo, run: &Run, plan: Plan) -> Result<Self> {
        if run.pull.is_some() {
            process::withhold(&ForgeKind::ALL_TOKENS);
        }
        Ok(Self {
            repo: repo.clone(),
            crew: Crew::admit(run, &plan)?,
            workspace: Workspace::of(repo, run, plan.checkout.as_deref())?,
            was_unfinished: run.status == Status::Unfinished,
            evidence: None,
            plan,
        })
    }
}

impl Flow for Review {
    type Record = Run;

    fn open(repo: &Repo, held: &LockedRun) -> Result<Self> {
        // A return is about to be stored, and may quote a secret.
        repo.objects()?.learn_secrets(held.run.tip(), &held.run.review.screen()?);
        Self::new(&repo_of_run(repo, &held.run), &held.run, held.dir.read_plan()?)
    }

    async fn advance(
        &mut self,
        held: &mut LockedRun,
        desk: &mut Dispatcher,
    ) -> Result<(), StopReason> {
        // From here on, minutes may pass between one move and the next.
        self.repo.forget_refs();
        let mut session = Session {
            repo: &self.repo,
            plan: &self.plan,
            crew: &mut self.crew,
            workspace: &self.workspace,
            retry: desk.mode() == Mode::Drive || self.was_unfinished,
            evidence: self.evidence.take(),
            held,
            desk,
        };
        let advanced = session.advance().await;
        for warning in verdicts::outdated_shares(&self.repo) {
            held.reporter.warn(warning);
        }
        advanced
    }
}

pub(super) struct Session<'a> {
    pub repo: &'a Repo,
    pub held: &'a mut LockedRun,
    pub plan: &'a Plan,
    pub crew: &'a mut Crew,
    pub desk: &'a mut Dispatcher,
    pub workspace: &'a Workspace,
    /// Whether seats that failed before are asked again. A host is first told that the run is
    /// unfinished; asking again is then its own choice.
    pub retry: bool,
    pub evidence: Option<Rc<BriefInputs>>,
}

impl Session<'_> {
    async fn advance(&mut self) -> Result<(), StopReason> {
        loop {
            if process::is_interrupted() {
                return Err(Error::interrupted().into());
            }
            let next = next(&self.held.run);
            tracing::debug!(?next);
            let made = match next {
                Move::Implement => self.implement().await,
                Move::OpenRound => self.open_round(),
                Move::Check => self.check().await,
                Move::Review => match self.carry() {
                    Some(carried) => carried,
                    None => self.review().await,
                },
                Move::Judge => self.judge().await,
                Move::Fix => self.fix().await,
                Move::Reproduce => self.reproduce().await,
                Move::Land => {
                    return manage::conclude(self.repo, self.held)?
                        .map_or(Ok(()), |stop| Err(StopReason::Failed(stop)));
                }
                Move::Fail(stop) => Err(StopReason::Failed(stop)),
            };
            match made {
                // A receipt records what it was given, and leaves the next move to the next step.
                Ok(()) | Err(StopReason::Unfinished(_)) if self.desk.mode() == Mode::Collect => {
                    return Err(StopReason::Awaiting(Vec::new()));
                }
                Ok(()) => self.held.run.awaiting.clear(),
                halt => return halt,
            }
        }
    }

    pub fn save(&mut self) -> Result<()> {
        self.desk.settle()?;
        self.held.run.spent = self.desk.spent();
        self.held.save()
    }

    fn open_round(&mut self) -> Result<(), StopReason> {
        let run = &mut self.held.run;
        run.head = run.tip().clone();
        let last = run.rounds.last().map_or(0, |round| round.round);
        let round = last.saturating_add(1);
        let fingerprint = match self.evidence.as_ref().filter(|it| it.head == run.head) {
            Some(evidence) => evidence.fingerprint.clone(),
            None => self.repo.objects()?.fingerprint(&run.base, &run.head)?,
        };
        let is_part = self.plan.options.base.is_some() || run.subject.is_snapshot();
        let fork = is_part.then(|| self.repo.destination(None, &run.head).ok()).flatten();
        let whole = fork.map(|it| self.repo.objects()?.fingerprint(&it.base, &run.head));
        let part_of = whole.transpose()?.map(|it| it.change);
        // A fix may have touched a file that a rule is for.
        let rules = rules_for(self.repo, run)?;
        if rules != run.path_rules {
            run.path_rules = rules;
            (*self.crew, self.evidence) = (Crew::admit(run, self.plan)?, None);
            self.crew.vet(run, self.plan, &Home::locate()?)?;
        }
        run.change = Some(fingerprint.change.clone());
        run.rounds.push(Round {
            fingerprint: Some(fingerprint),
            path_rules: run.path_rules.clone(),
            part_of,
            rests_on: Vec::from_iter(self.plan.since.as_ref().map(|it| it.fingerprint.clone())),
            ..Round::open(round, run.head.clone())
        });
        self.held.reporter.emit(Event::RoundOpened { phase: None, round });
        Ok(())
    }

    pub fn announce_closing(&mut self) -> Result<()> {
        let Round { round, passed, .. } = *current(&mut self.held.run)?;
        let passed = passed == Some(true);
        self.held.reporter.emit(Event::RoundClosed { phase: None, round, passed });
        Ok(())
    }

    pub fn label(&self, work: &Path) -> CheckoutOwner {
        CheckoutOwner::new(&self.held.run, work)
    }

    /// Gives the checkout exactly the files of `commit`, for `work`.
    pub fn set_up(&self, work: &Path, commit: &CommitId) -> Result<()> {
        let mut kept = SavedEdits::default();
        let result = self.workspace.set_up(&self.label(work), commit, &mut kept);
        kept.announce(&self.held.reporter);
        result?;
        // Most agents cannot run git, so a sparse checkout must have the files that findings cite.
        let places = self.held.run.rounds.iter().flat_map(Round::places);
        let cited = places.map(|at| PathBuf::from(&at.file));
        self.workspace.checkout.add_files(commit, &cited.collect())
    }

    /// Readies the checkout for agents that read `commit`. Some may be at work in it already.
    pub fn open_to_readers(&mut self, work: &Path, commit: &CommitId) -> Result<()> {
        if !self.workspace.is_set_up_for(&self.label(work))? {
            self.set_up(work, commit)?;
        }
        self.desk.set_env(self.workspace.checkout.agent_env()?);
        Ok(())
    }

    /// The evidence for the run's newest commit.
    pub fn evidence(&mut self) -> Result<Rc<BriefInputs>> {
        let head = self.held.run.tip();
        let evidence =
            match self.evidence.take().filter(|evidence| evidence.is_for(&self.held.run, head)) {
                Some(evidence) => evidence,
                None => Rc::new(BriefInputs::gather(self.repo, &self.held.run, self.plan, head)?),
            };
        Ok(Rc::clone(self.evidence.insert(evidence)))
    }
}

/// The round that a move acts on. [`next`] names such a move only when there is one.
pub(super) fn current(run: &mut Run) -> Result<&mut Round> {
    let hint = "start afresh with `implement --again`";
    run.rounds.last_mut().ok_or_else(|| Error::refused(Stage::State, "the run has no round", hint))
}

/// A round's directory inside the run's.
pub(super) fn round_dir(round: u32) -> PathBuf {
    format!("round-{round}").into()
}

/// The implementer's directory inside the run's.
pub(super) const TASK_DIR: &str = "implement";

/// A fixer's directory inside the run's.
pub(super) fn fix_dir(round: u32) -> PathBuf {
    round_dir(round).join("fix")
}
