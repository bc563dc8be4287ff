//! The gate: whether a set of verdicts passes the work, and whether it ever could.

use std::collections::BTreeSet;

use crate::base::Lineage;
use crate::base::text::count;

/// What a set of reviewers must agree on.
///
/// By default every seat must approve. The stricter verdict wins because a missed defect costs
/// more than a needless fix round.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// How many approvals are needed; unset, one from every seat.
    pub require: Option<u32>,
    /// Count only approvals from known families other than the doer's, and want two such families.
    pub cross_lineage: bool,
    /// The families of those who did the work, where known.
    pub doers: Vec<Lineage>,
}

/// One seat's verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeatVote {
    /// The seat, as the notes should name it.
    pub who: String,
    /// `None` if it gave no verdict.
    pub passed: Option<bool>,
    pub lineage: Option<Lineage>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub passed: bool,
    /// Each dropped approval and the arithmetic of a miss. Empty for a plain all-must-pass vote.
    pub notes: Vec<String>,
}

const FAMILIES_NEEDED: usize = 2;

/// What is left of some approvals once the dropped ones are gone.
#[derive(Default)]
struct ApprovalTally<'a> {
    approvals: usize,
    families: BTreeSet<&'a str>,
}

impl Gate {
    /// Decides on the votes of all the seats. No votes never pass. A missing verdict leaves it open, unless
    /// there is a quorum which is met without that seat, or which its approval could not meet.
    pub fn decide(&self, votes: &[SeatVote]) -> Option<Decision> {
        let mut decision = self.count(votes);
        let mut missing = Vec::new();
        for vote in votes.iter().filter(|vote| vote.passed.is_none()) {
            missing.push(vote.who.as_str());
        }
        if missing.is_empty() {
            return Some(decision);
        }
        let quorum = self.require? as usize;
        let possible_approvals = votes.iter().filter(|vote| vote.passed != Some(false));
        let at_best = self.tally(possible_approvals.map(|vote| vote.lineage.as_ref()));
        let could_pass = at_best.approvals >= quorum && self.has_enough_families(&at_best);
        if !decision.passed && could_pass {
            return None;
        }
        decision.notes.push(format!(
            "there is no verdict from {}, and none could have changed the outcome",
            missing.join(" or ")
        ));
        Some(decision)
    }

    /// The decision if every seat without a verdict is taken not to approve.
    fn count(&self, votes: &[SeatVote]) -> Decision {
        let approvals: Vec<&SeatVote> =
            votes.iter().filter(|vote| vote.passed == Some(true)).collect();
        let mut notes = Vec::new();
        for vote in &approvals {
            if let Some(why) = self.why_dropped(vote.lineage.as_ref()) {
                notes.push(format!("the approval of {} does not count, because {why}", vote.who));
            }
        }
        if self.cross_lineage && self.doers.is_empty() {
            notes.push(
                "the author's model family is not known, so an approval from it would count".into(),
            );
        }
        let tally = self.tally(approvals.iter().map(|vote| vote.lineage.as_ref()));
        let needed = self.needed(votes.len());
        let enough_approvals = tally.approvals >= needed;
        let enough_families = self.has_enough_families(&tally);
        if !enough_approvals && (self.require.is_some() || self.cross_lineage) {
            notes.push(format!(
                "{} counted from {}, and the gate needs {needed}",
                count(tally.approvals, "approval"),
                count(votes.len(), "reviewer"),
            ));
        }
        if !enough_families {
            notes.push(format!(
                "the approvals that count come from {}, and cross-lineage review needs \
                 {FAMILIES_NEEDED} families",
                tally.named_families()
            ));
        }
        Decision { passed: enough_approvals && enough_families, notes }
    }

    /// Refuses, with the arithmetic, seats that would miss the gate even if all of them approved.
    pub fn can_pass(&self, candidates: &[Option<Lineage>]) -> Result<(), String> {
        let needed = self.needed(candidates.len());
        let wanted = count(needed, "approval");
        let seats = count(candidates.len(), "reviewer");
        if candidates.len() < needed {
            return Err(format!("it needs {wanted} and has {seats}"));
        }
        let tally = self.tally(candidates.iter().map(Option::as_ref));
        let outside = match &self.doers[..] {
            [doer, ..] => format!("a known family other than the author's ({doer})"),
            [] => "a known family".to_owned(),
        };
        if tally.approvals < needed {
            return Err(format!(
                "it needs {wanted}, cross-lineage review counts only those from {outside}, \
                 and that leaves {} of its {seats}",
                tally.approvals
            ));
        }
        if !self.has_enough_families(&tally) {
            return Err(format!(
                "cross-lineage review needs approvals from {FAMILIES_NEEDED} families, \
                 each {outside}, and its {seats} can give {}",
                tally.named_families()
            ));
        }
        Ok(())
    }

    fn needed(&self, seats: usize) -> usize {
        self.require.map_or(seats, |quorum| quorum as usize).max(1)
    }

    fn has_enough_families(&self, tally: &ApprovalTally) -> bool {
        !self.cross_lineage || tally.families.len() >= FAMILIES_NEEDED
    }

    fn why_dropped(&self, lineage: Option<&Lineage>) -> Option<String> {
        if !self.cross_lineage {
            return None;
        }
        match lineage.filter(|family| !matches!(family.as_str(), "any" | "unknown")) {
            None => Some("its family is not known".to_owned()),
            Some(family) if self.doers.contains(family) => {
                Some(format!("it shares the author's family ({family})"))
            }
            Some(_) => None,
        }
    }

    fn tally<'a>(&self, approvals: impl Iterator<Item = Option<&'a Lineage>>) -> ApprovalTally<'a> {
        let mut tally = ApprovalTally::default();
        for lineage in approvals.filter(|lineage| self.why_dropped(*lineage).is_none()) {
            tally.approvals += 1;
            tally.families.extend(lineage.map(Lineage::as_str));
        }
        tally
    }
}

impl ApprovalTally<'_> {
    /// For a tally with too few families, which is one at most.
    fn named_families(&self) -> String {
        match self.families.first() {
            Some(family) => format!("only one family ({family})"),
            None => "no family".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::agents::seeded;

    fn family(name: &str) -> Option<Lineage> {
        name.parse().ok()
    }

    fn gate(require: Option<u32>, cross_lineage: bool, doer: &str) -> Gate {
        Gate { require, cross_lineage, doers: family(doer).into_iter().collect() }
    }

    fn votes(seats: &[(&str, bool)]) -> Vec<SeatVote> {
        let mut votes = Vec::new();
        for &(name, passed) in seats {
            let who = format!("seat-{name}");
            votes.push(SeatVote { who, passed: Some(passed), lineage: family(name) });
        }
        votes
    }

    /// The rules as the manual words them.
    fn naive(require: Option<u32>, cross: bool, doer: &str, seats: &[(&str, bool)]) -> bool {
        if seats.is_empty() || (require.is_none() && seats.iter().any(|seat| !seat.1)) {
            return false;
        }
        let mut left: Vec<&str> = seats.iter().filter(|seat| seat.1).map(|seat| seat.0).collect();
        if cross {
            left.retain(|name| ![doer, "", "any"].contains(name));
            if left.iter().all(|name| *name == left[0]) {
                return false;
            }
        }
        left.len() >= require.map_or(seats.len(), |n| n as usize)
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn agrees_with_a_naive_restatement(
            require in prop::option::of(1..5u32),
            cross in any::<bool>(),
            doer in prop::sample::select(&["", "a", "b"][..]),
            seats in prop::collection::vec(
                (prop::sample::select(&["", "any", "a", "b", "c", "d"][..]), prop::bool::weighted(0.8)),
                0..6,
            ),
        ) {
            let gate = gate(require, cross, doer);
            let decision = gate.decide(&votes(&seats)).unwrap();
            // Whatever is decided without the first seat holds however that seat votes.
            let mut partial = votes(&seats);
            if let Some(first) = partial.first_mut() {
                first.passed = None;
            }
            prop_assert!(gate.decide(&partial).is_none_or(|early| early.passed == decision.passed));
            prop_assert_eq!(decision.passed, naive(require, cross, doer, &seats));
            if require.is_none() && !cross {
                prop_assert!(decision.notes.is_empty());
            } else if !decision.passed {
                prop_assert!(!decision.notes.is_empty());
            }

            let unanimous: Vec<_> = seats.iter().map(|seat| (seat.0, true)).collect();
            let candidates: Vec<_> = seats.iter().map(|seat| family(seat.0)).collect();
            prop_assert_eq!(gate.can_pass(&candidates).is_ok(), naive(require, cross, doer, &unanimous));
        }
    }

    #[test]
    fn a_unanimous_vote_fails_when_an_approver_shares_the_doers_family() {
        let unanimous = votes(&[("anthropic", true), ("google", true)]);
        let decision = gate(Some(2), true, "anthropic").count(&unanimous);
        assert!(!decision.passed);
        assert_eq!(
            decision.notes,
            [
                "the approval of seat-anthropic does not count, because it shares the author's \
                 family (anthropic)",
                "1 approval counted from 2 reviewers, and the gate needs 2",
                "the approvals that count come from only one family (google), and cross-lineage \
                 review needs 2 families",
            ]
        );
    }

    #[test]
    fn a_gate_that_cannot_pass_shows_its_arithmetic() {
        let pair = [family("google"), family("openai")];
        assert_eq!(
            gate(Some(3), false, "").can_pass(&pair).unwrap_err(),
            "it needs 3 approvals and has 2 reviewers"
        );
        let refusal = gate(None, true, "google").can_pass(&pair).unwrap_err();
        assert!(refusal.ends_with("(google), and that leaves 1 of its 2 reviewers"));
    }
}
