//! What a run can take from earlier ones, and whether its own outcome still holds.

use super::backing::{NotVerified, PassFinder};
use super::cover::{Link, PassChain};
use super::history::History;
use super::policy::Policy;
use super::verdict::{Outcome, Verdict};
use crate::base::{Carry, CommitId, Fingerprint, Result, RunId};
use crate::git::Repo;
use crate::run::{RoundOf, Run};

/// The review that a new run is about to ask for.
pub struct Question<'a> {
    pub repo: &'a Repo,
    pub run: &'a Run,
    /// Whether a stored run had the same settings.
    pub is_alike: &'a dyn Fn(&RunId) -> bool,
    /// The run's settings as a policy, unless a particular review was typed.
    pub or_stronger: Option<&'a Policy>,
}

/// An answer that has been paid for already.
pub struct Precedent {
    pub round: RoundOf,
    /// The changes that make up the range, if that round judged only the last of them.
    pub rests_on: Vec<Fingerprint>,
    /// The newest run on the change, which knows what a fixer has tried.
    pub latest: RunId,
    pub is_failure: bool,
    pub is_overridden: bool,
}

pub struct LastWord {
    pub run: RunId,
    pub is_failure: bool,
}

/// A pass that an incremental review can build on.
pub struct Passed {
    pub round: RoundOf,
    pub base: CommitId,
    pub head: CommitId,
    pub fingerprint: Fingerprint,
}

impl Verdict {
    fn round_of(&self) -> RoundOf {
        RoundOf { run: self.run.clone(), round: self.round }
    }
}

impl Question<'_> {
    fn demand(&self, pass: &Verdict) -> Option<NotVerified> {
        let serves = !pass.is_override() && (self.is_alike)(&pass.run);
        (!serves).then(|| NotVerified::partial("was reviewed with other settings"))
    }
}

impl History {
    /// The newest verdict on the run's change, if the same settings gave it.
    pub fn precedent(&self, asked: &Question) -> Result<Option<Precedent>> {
        let (run, demand) = (asked.run, |pass: &Verdict| asked.demand(pass));
        let backer = PassFinder::new(self, run.review.carry.value, &demand);
        let cover = PassChain::new(asked.repo, &backer, &run.base, &run.head, true)?;
        let whole = &cover.whole;
        let on_change = || self.on_change(whole, backer.carry);
        let precedent = |paid: &Verdict, rests_on| Precedent {
            round: paid.round_of(),
            is_failure: paid.is_failure(),
            rests_on,
            latest: on_change().map(|it| &it.run).max().unwrap_or(&paid.run).clone(),
            is_overridden: PassFinder::lenient(self, backer.carry)
                .back(whole)
                .is_ok_and(Verdict::is_override),
        };
        let mut since_a_pass = on_change().take_while(|it| it.outcome != Outcome::Passed);
        let failure =
            since_a_pass.find(|it| it.outcome == Outcome::Failed && (asked.is_alike)(&it.run));
        if let Some(paid) = failure.or_else(|| backer.back(whole).ok()) {
            return Ok(Some(precedent(paid, Vec::new())));
        }
        let mut since_a_failure = on_change().take_while(|verdict| !verdict.is_failure());
        if let Some(paid) = since_a_failure
            .find(|verdict| verdict.outcome == Outcome::HasSecret && (asked.is_alike)(&verdict.run))
        {
            return Ok(Some(precedent(paid, Vec::new())));
        }
        let of_chain = |chain: Vec<Link>| {
            let parts = chain.iter().map(|link| link.fingerprint.clone()).filter(|it| it != whole);
            Some(precedent(chain.last()?.pass, parts.collect()))
        };
        // Uncommitted work was reviewed on top of what had passed, and has now been committed.
        if self.own().any(|it| it.terms.is_snapshot && it.accepts())
            && let Ok(chain) = cover.find()?
            && chain.last().is_some_and(|it| it.pass.terms.is_snapshot)
        {
            return Ok(of_chain(chain));
        }
        // Only the checks are lacking: passes at least as strong as this run's would be cover it.
        let is_unrun = |check| self.last_result(&whole.tree, check, Some(run.setup())).is_none();
        let Some(own) = asked.or_stronger.filter(|_| run.checks().iter().any(is_unrun)) else {
            return Ok(None);
        };
        let demand = |pass: &Verdict| {
            let is_as_strong =
                !pass.is_override() && own.shortfalls(&pass.terms, &run.path_rules).is_empty();
            (!is_as_strong).then(|| NotVerified::partial("had a weaker review"))
        };
        let backer = PassFinder::new(self, backer.carry, &demand);
        let chain = PassChain::new(asked.repo, &backer, &run.base, &run.head, true)?.find()?;
        Ok(chain.ok().and_then(of_chain))
    }

    /// The branch's newest verdict if that is a pass to build on, or else why it is not. `None` if
    /// the branch has had no review.
    pub fn last_pass(
        &self,
        asked: &Question,
    ) -> Result<Option<std::result::Result<Passed, String>>> {
        let (run, demand) = (asked.run, |pass: &Verdict| asked.demand(pass));
        let (objects, carry) = (asked.repo.objects()?, run.review.carry.value);
        let range = asked.repo.commits_between(&run.base, &run.head)?;
        let is_ours = |it: &&Verdict| {
            it.branch.is_some() && it.branch == run.branch || range.contains(&it.commit)
        };
        let is_review =
            |it: &&Verdict| !matches!(it.outcome, Outcome::Open | Outcome::ChecksFailed);
        let Some(last) = self.own().filter(is_review).find(is_ours) else {
            return Ok(None);
        };
        let backer = PassFinder::new(self, carry, &demand);
        let holds = backer
            .back(&last.fingerprint)
            .and_then(|pass| backer.ensure_unblamed(pass, &last.fingerprint));
        let why_not = match holds {
            _ if !last.claims_a_pass() || last.is_override() => Some("did not pass".to_owned()),
            Err(gap) => Some(gap.why),
            Ok(()) if !objects.has_commit(&last.commit) || !objects.has_commit(&last.base) => {
                Some("is of commits that are gone".into())
            }
            Ok(())
                if carry == Carry::Tree
                    && last.fingerprint.base_tree != objects.tree_id(&run.base)? =>
            {
                Some("had another base, and review.carry is `tree`".into())
            }
            Ok(()) => None,
        };
        Ok(Some(match why_not {
            Some(why) => Err(format!("the last one, run {}, {why}", last.run)),
            None => Ok(Passed {
                round: last.round_of(),
                base: last.base.clone(),
                head: last.commit.clone(),
                fingerprint: last.fingerprint.clone(),
            }),
        }))
    }

    /// The run that has last judged the change, or failed any range that ends in its files, under whatever settings.
    pub fn last_word(&self, print: &Fingerprint) -> Option<LastWord> {
        let all = self.on_change(print, Carry::Change).chain(self.on_tree(&print.tree));
        let speaks = |it: &&Verdict| {
            it.is_failure() || it.claims_a_pass() && it.fingerprint.change == print.change
        };
        all.filter(speaks)
            .max_by_key(|it| it.rank)
            .map(|it| LastWord { run: it.run.clone(), is_failure: it.is_failure() })
    }

    /// The last thing that `run` said of `commit`, and what holds for that change now.
    fn revisit(
        &self,
        run: &Run,
        commit: &CommitId,
    ) -> Option<(&Verdict, std::result::Result<bool, NotVerified>)> {
        let own = self
            .own()
            .filter(|it| it.run == run.run && it.commit == *commit && it.outcome != Outcome::Open);
        let own = own.max_by_key(|it| it.round)?;
        let now = match self.failed_checks(&own.fingerprint.tree) {
            Some(failure) => Err(NotVerified::failed(failure)),
            None => PassFinder::lenient(self, run.review.carry.value)
                .back(&own.fingerprint)
                .map(Verdict::is_override),
        };
        Some((own, now))
    }

    /// Why the pass of `run` no longer holds, if that is so.
    pub fn doubt(&self, run: &Run) -> Option<String> {
        let gap = self.revisit(run, &run.head)?.1.err()?;
        Some(format!("{} {}", run.head.short(), gap.why))
    }

    /// Whether later reviews have said the opposite of one of `run`'s last words on its commits.
    pub fn contradicts(&self, run: &Run) -> bool {
        let mut words =
            [run.users_commit(), &run.head].into_iter().filter_map(|it| self.revisit(run, it));
        words.any(|(own, now)| {
            let has_passed = own.claims_a_pass() || own.lifted.is_some();
            now.map_or(has_passed, |is_override| !has_passed && !is_override)
        })
    }
}
