//! The pass that holds for one change today.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::history::History;
use super::verdict::Verdict;
use super::verify::VerifyStatus;
use crate::base::{Carry, Fingerprint};

/// Why something is not covered.
#[derive(Clone)]
pub(super) struct NotVerified {
    pub standing: VerifyStatus,
    /// It follows the name of a commit: "failed its newest review".
    pub why: String,
    /// What to type; `None` if a review of the whole range would do.
    pub cure: Option<String>,
}

impl NotVerified {
    pub fn partial(why: impl Into<String>) -> Self {
        Self { standing: VerifyStatus::Partial, why: why.into(), cure: None }
    }

    pub fn failed(failure: &Verdict) -> Self {
        let (what, run) =
            (if failure.is_failure() { "newest review" } else { "checks" }, &failure.run);
        let (whose, cure) = match failure.voucher.as_ref().and_then(|it| it.signer()) {
            Some(signer) => (
                format!(", which {signer} shared"),
                "mend it, then `implement` and `implement share`".into(),
            ),
            None => (String::new(), format!("implement status --run {run}")),
        };
        Self {
            standing: VerifyStatus::Failed,
            why: format!("failed its {what}, in run {run}{whose}"),
            cure: Some(cure),
        }
    }
}

pub(super) type Backing<'a> = Result<&'a Verdict, NotVerified>;

/// What a pass lacks, for whoever is asking.
pub(super) type Demand<'a> = &'a dyn Fn(&Verdict) -> Option<NotVerified>;

pub(super) struct PassFinder<'a> {
    pub history: &'a History,
    pub carry: Carry,
    demand: Demand<'a>,
    known: RefCell<HashMap<Fingerprint, Backing<'a>>>,
}

impl<'a> PassFinder<'a> {
    pub fn new(history: &'a History, carry: Carry, demand: Demand<'a>) -> Self {
        Self { history, carry, demand, known: RefCell::default() }
    }

    /// One that takes any pass or override which no failure has followed.
    pub fn lenient(history: &'a History, carry: Carry) -> Self {
        Self::new(history, carry, &|_| None)
    }

    /// The newest pass or override of the change that meets the demand, and that no failure has followed.
    pub fn back(&self, print: &Fingerprint) -> Backing<'a> {
        if let Some(known) = self.known.borrow().get(print) {
            return known.clone();
        }
        let unbacked = NotVerified::partial(
            "rests on a pass that does not hold for it, or on a dismissal that was taken back",
        );
        // This is also the answer meanwhile, so passes that rest on each other hold nothing up.
        self.known.borrow_mut().insert(print.clone(), Err(unbacked.clone()));
        let mut gap = None;
        let mut passes = self.history.on_change(print, self.carry).filter(|it| it.accepts());
        let found =
            passes.find(|pass| self.vet(pass, print).map_err(|it| gap.get_or_insert(it)).is_ok());
        let backing = found.ok_or_else(|| gap.unwrap_or(unbacked));
        self.known.borrow_mut().insert(print.clone(), backing.clone());
        backing
    }

    fn vet(&self, pass: &Verdict, print: &Fingerprint) -> Result<(), NotVerified> {
        if let Some(failure) = self.failures_of(pass, print).find(|it| pass.is_overtaken_by(it)) {
            return Err(NotVerified::failed(failure));
        }
        if let Some(error) = self.history.unreadable_after(pass) {
            return Err(NotVerified {
                standing: VerifyStatus::Missing,
                why: format!("may have been failed by a newer run, which cannot be read: {error}"),
                cure: Some("implement --again".into()),
            });
        }
        (self.demand)(pass).map_or(Ok(()), Err)?;
        let lapsed = pass.rests_on.iter().find_map(|earlier| self.back(earlier).err());
        lapsed.map_or(Ok(()), |gap| {
            const BUILDS: &str = "builds on a change that ";
            Err(NotVerified::partial(format!("{BUILDS}{}", gap.why.trim_start_matches(BUILDS))))
        })
    }

    /// The failures that bear on `pass`, as a pass of `print`.
    pub fn failures_of<'b>(
        &'b self,
        pass: &'b Verdict,
        print: &'b Fingerprint,
    ) -> impl Iterator<Item = &'b Verdict> {
        [print, &pass.fingerprint]
            .into_iter()
            .flat_map(|it| self.history.failures_of(it, self.carry))
    }

    /// A later review of more than `pass` may have failed on any line of it, so nothing builds on it.
    pub fn ensure_unblamed(&self, pass: &Verdict, print: &Fingerprint) -> Result<(), NotVerified> {
        let mut wider = [print, &pass.fingerprint]
            .into_iter()
            .filter_map(|it| self.history.failure_through(&it.tree));
        wider.find(|it| it.rank > pass.rank).map_or(Ok(()), |failure| {
            Err(NotVerified::partial(format!(
                "is part of a range that failed later, in run {}",
                failure.run
            )))
        })
    }

    /// `passes`, and then all that they rest on.
    pub fn with_foundations(&self, mut passes: Vec<&'a Verdict>) -> Vec<&'a Verdict> {
        let (mut seen, mut next) =
            (HashSet::<usize>::from_iter(passes.iter().map(|it| it.rank)), 0);
        while let Some(&pass) = passes.get(next) {
            let below = pass.rests_on.iter().filter_map(|earlier| self.back(earlier).ok());
            passes.extend(below.filter(|it| seen.insert(it.rank)));
            next += 1;
        }
        passes
    }
}
