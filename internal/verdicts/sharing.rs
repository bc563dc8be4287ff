//! Summaries of verdicts, which are signed on one machine and counted on another.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::backing::PassFinder;
use super::base::Start;
use super::cover::PassChain;
use super::history::History;
use super::policy::Policy;
use super::sent::Sent;
use super::signers::{Admission, SignatureCheck, Signers};
use super::verdict::{Outcome, Verdict, VerdictFile};
use super::verify::{Verification, VerifyStatus};
use crate::base::{Carry, ChangeId, CommitId, Error, Result, Stage, text};
use crate::git::{Head, PARCEL_BYTES, Repo};

/// A later version must go on reading this one: remotes keep what was shared.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Summary {
    version: u32,
    #[serde(flatten)]
    book: VerdictFile,
}

/// What `share` has sent.
#[derive(Serialize)]
pub struct Shared {
    pub remote: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub commit: CommitId,
    pub change: ChangeId,
    pub passes: usize,
    pub failures: usize,
    pub overrides: usize,
}

/// What a remote had under our refs.
pub(super) struct Fetched {
    remote: String,
    vouchers: Vec<Rc<SignatureCheck>>,
    malformed: usize,
}

impl History {
    /// Signs and pushes every verdict that bears on the branch, so that no failure can be taken out alone.
    /// With them goes whatever has overturned a pass that was shared before, of any branch.
    pub fn share(&self, repo: &Repo, remote: &str, head: &Head, base: &CommitId) -> Result<Shared> {
        let start = self.start(repo, &head.commit, base)?;
        let backer = PassFinder::lenient(self, Carry::Change);
        let cover = PassChain::new(
            repo,
            &backer,
            start.as_ref().map_or(base, Start::commit),
            &head.commit,
            true,
        )?;
        let sent = Sent::by_remote(repo)?.remove(remote).unwrap_or_default();
        let mut verdicts = self.bearing_on(&cover, head, &sent.overturned(self))?;
        verdicts.extend(sent.retractions(self));
        let count = |test: fn(&Verdict) -> bool| verdicts.iter().filter(|it| test(it)).count();
        let (passes, overrides) =
            (count(|it| it.outcome == Outcome::Passed), count(Verdict::is_override));
        let failures = count(|it| {
            it.is_failure() || matches!(it.outcome, Outcome::ChecksFailed | Outcome::HasSecret)
        });
        if passes + failures + overrides == 0 {
            return Err(Error::refused(
                Stage::State,
                "this branch has no verdict to share",
                "`implement` reviews it",
            ));
        }
        let summary = Summary { version: VERSION, book: VerdictFile::of(verdicts) };
        let data = serde_json::to_vec(&summary)
            .ok()
            .filter(|it| it.len() <= PARCEL_BYTES)
            .ok_or_else(|| {
                Error::over_limit(
                    "this branch has too many verdicts for one summary",
                    "share them from a branch with a new name",
                )
            })?;
        let reference = repo.send_parcel(remote, &data, &repo.sign(&data)?)?;
        Sent::record(repo, remote, summary.book)?;
        Ok(Shared {
            remote: remote.to_owned(),
            reference,
            commit: head.commit.clone(),
            change: cover.whole.change.clone(),
            passes,
            failures,
            overrides,
        })
    }

    /// The branch's verdicts, and all others on the changes that those or `overturned` are of or rest on.
    fn bearing_on(
        &self,
        cover: &PassChain,
        head: &Head,
        overturned: &[Verdict],
    ) -> Result<Vec<Verdict>> {
        let range: HashSet<&CommitId> = cover.range()?.iter().collect();
        let own = self.own().filter(|it| {
            range.contains(&it.commit) || it.branch.is_some() && it.branch == head.branch
        });
        let chain = cover.find()?.unwrap_or_default();
        let mut open = vec![&cover.whole];
        open.extend(own.map(|it| &it.fingerprint).chain(chain.iter().map(|it| &it.fingerprint)));
        open.extend(overturned.iter().map(|pass| &pass.fingerprint));
        let (mut found, mut seen) = (BTreeMap::new(), HashSet::new());
        while let Some(print) = open.pop() {
            if !seen.insert(print) {
                continue;
            }
            let wider =
                self.failures_of(print, Carry::Change).chain(self.failure_through(&print.tree));
            for verdict in
                self.on_change(print, Carry::Change).chain(self.on_tree(&print.tree)).chain(wider)
            {
                found.insert(verdict.rank, verdict);
                open.extend(verdict.rests_on.iter().chain([&verdict.fingerprint]));
            }
        }
        Ok(found.into_values().map(|it| Verdict { branch: None, ..it.clone() }).collect())
    }

    /// Adds the verdicts that `remote` has. Those count whose signer the policy's revision lists.
    pub fn fetch(
        &mut self,
        repo: &Repo,
        remote: &str,
        policy: &Policy,
        head: &CommitId,
    ) -> Result<()> {
        let (signers, parcels) =
            (Rc::new(Signers::read(repo, policy, head)?), repo.fetch_parcels(remote)?);
        let (all, mut vouchers, mut verdicts) = (parcels.len(), Vec::new(), Vec::new());
        for parcel in parcels.into_iter().flatten() {
            let summary = serde_json::from_slice::<Summary>(&parcel.data).ok();
            let Some(found) =
                summary.filter(|it| it.version == VERSION).and_then(|it| it.book.open())
            else {
                continue;
            };
            let voucher =
                &*vouchers.push_mut(Rc::new(SignatureCheck::new(parcel, Rc::clone(&signers))));
            verdicts.extend(
                found.into_iter().map(|it| Verdict { voucher: Some(Rc::clone(voucher)), ..it }),
            );
        }
        self.add(verdicts);
        self.fetched =
            Some(Fetched { remote: remote.to_owned(), malformed: all - vouchers.len(), vouchers });
        Ok(())
    }
}

impl Fetched {
    /// Says what was not counted. If a signature could not be checked at all, a failure may have been
    /// missed, so there is no answer.
    pub fn explain(&self, result: &mut Verification) -> Result<()> {
        let (remote, mut refusals) = (&self.remote, BTreeSet::new());
        for admission in self.vouchers.iter().filter_map(|it| it.admission()) {
            if let Admission::Refused(why) = admission.as_ref().map_err(Error::clone)? {
                refusals.insert(format!("a shared summary {why}"));
            }
        }
        if matches!(result.status, VerifyStatus::Missing | VerifyStatus::Stale) {
            let reason = refusals.pop_first().unwrap_or_else(|| match self.vouchers.len() {
                0 => format!("{remote} has no shared summary"),
                _ => format!("each summary that {remote} has is of another change"),
            });
            result.message += &format!(", and {reason}");
            if result.next.as_deref() == Some("implement") {
                result.next = Some("`implement`, then `implement share`".into());
            }
        }
        result.notes.extend(refusals);
        if self.malformed > 0 {
            let refs = text::count(self.malformed, "ref");
            result.notes.push(format!("ignored {refs} of {remote} whose summary is malformed, altered or from a newer implement"));
        }
        Ok(())
    }
}
