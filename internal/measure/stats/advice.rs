//! What the counts suggest, in plain words, once there are enough of them: whether a role needs all
//! its reviewers, and whether a role earns its cost beside the others.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::defects::{CountedDefects, DoubtfulPair, Finder, Partition};
use super::records::{CountedRound, CountedSeat, by_role};
use super::sets::{DistinctRounds, RoundIdentity, SetStats, Subset, is_evidence};
use crate::base::text::{count, dollars, shell_word};
use crate::measure::formulas::ratio;

/// With fewer rounds than this, a reviewer that caught nothing may only have had no chance to.
const ROUNDS_NEEDED: usize = 30;

#[derive(Debug, Serialize)]
pub struct Advice {
    pub role: String,
    pub kind: AdviceKind,
    pub rounds_missing: usize,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AdviceKind {
    /// Too few rounds, no catch to compare them by, or an answer that hangs on findings in doubt.
    Wait,
    /// A smaller set would have kept every catch.
    Drop,
    /// Each reviewer made a catch that the others missed.
    Keep,
}

/// Whether a role needs all the reviewers of `set`. A smaller set that keeps every catch still does
/// if findings in doubt turn out to be one defect, so only the advice to keep them all has to be tried both ways.
pub fn advise(set: &SetStats) -> Advice {
    let rounds_missing = ROUNDS_NEEDED.saturating_sub(set.evidence_rounds);
    let (kind, mut text) = if rounds_missing > 0 {
        (AdviceKind::Wait, too_few(set, rounds_missing))
    } else if set.catches == 0 {
        (AdviceKind::Wait, nothing_caught(set))
    } else if let Some(enough) = smallest_enough(set) {
        (AdviceKind::Drop, drop_the_rest(set, enough))
    } else if set.subsets.iter().any(|subset| subset.catches_kept_if_merged.is_all()) {
        let text =
            format!("The counts cannot tell yet whether {} are all needed.", list(&set.names));
        (AdviceKind::Wait, text + &how_to_settle(&set.doubtful_pairs))
    } else {
        (AdviceKind::Keep, keep_all(set))
    };
    let unexamined = set.rounds - set.evidence_rounds - set.repeated_rounds;
    if unexamined > 0 {
        text += &format!(
            " Not counted: {} whose findings cited no line, or were neither given to a fixer nor marked.",
            count(unexamined, "round")
        );
    }
    if set.repeated_rounds > 0 {
        text += &format!(
            " Counted with an earlier review of the same change: {}.",
            count(set.repeated_rounds, "round")
        );
    }
    Advice { role: set.role.clone(), kind, rounds_missing, text }
}

/// Of the sets that keep every catch: the smallest, then the one that leaves the least in doubt,
/// then the cheapest.
fn smallest_enough(set: &SetStats) -> Option<&Subset> {
    let enough = set.subsets.iter().filter(|subset| subset.catches_kept.count == set.catches);
    enough.min_by(|a, b| {
        let by_size = (a.models.len(), a.unsettled_lost).cmp(&(b.models.len(), b.unsettled_lost));
        by_size.then_with(|| cost_or_infinity(a).total_cmp(&cost_or_infinity(b)))
    })
}

fn cost_or_infinity(subset: &Subset) -> f64 {
    subset.cost_usd.unwrap_or(f64::INFINITY)
}

/// Why the counts cannot tell, and what would settle the first of `pairs`.
fn how_to_settle(pairs: &[DoubtfulPair]) -> String {
    let mut text =
        " That depends on whether findings which are close together are the same defect."
            .to_owned();
    let Some(DoubtfulPair { run, id, other_run, other_id }) = pairs.first() else {
        return text;
    };
    let mark = format!("implement mark --run {} {id}", shell_word(run));
    text += &format!(
        " Nobody has said so for {}, such as {id} and {other_id}",
        count(pairs.len(), "pair")
    );
    if run == other_run {
        return text
            + &format!(
                ". Settle that one with `{mark} distinct` or `{mark} duplicate --of {other_id}`."
            );
    }
    text + &format!(" of run {other_run}. If they differ, say so with `{mark} distinct`.")
}

fn too_few(set: &SetStats, missing: usize) -> String {
    format!(
        "No advice on {} yet: {} needed ({} of {ROUNDS_NEEDED} so far).",
        list(&set.names),
        count(missing, "more round"),
        set.evidence_rounds,
    )
}

fn nothing_caught(set: &SetStats) -> String {
    format!(
        "No finding was applied or marked true in {}, so nothing tells {} apart. \
         `implement calibrate --reviewers` tries them on known defects.",
        count(set.evidence_rounds, "round"),
        list(&set.names),
    )
}

fn drop_the_rest(set: &SetStats, enough: &Subset) -> String {
    let mut text = format!(
        "{} found nothing that {} missed in {}",
        list(&left_out(set, enough)),
        list(&enough.names),
        count(set.evidence_rounds, "round"),
    );
    if let Some(share) = enough.cost_share {
        text += &format!(" and cost {} of the total", remainder(share));
    }
    text += &format!(
        ". {} alone would have kept {} of {}.",
        list(&enough.names),
        enough.catches_kept.count,
        catches(set.catches),
    );
    if enough.unsettled_lost > 0 {
        text += &format!(
            " First mark the {} that would be lost and that nobody has ruled on.",
            count(enough.unsettled_lost, "finding")
        );
    }
    text
}

fn keep_all(set: &SetStats) -> String {
    let mut each = Vec::new();
    for others in set.subsets.iter().rev() {
        if others.models.len() + 1 != set.models.len() {
            continue;
        }
        let most = set.catches - others.catches_kept.count;
        let least = others.catches_kept_if_merged.of - others.catches_kept_if_merged.count;
        let mut text = format!("{} made {}", list(&left_out(set, others)), range(least, most));
        if let Some(share) = others.cost_share {
            text += &format!(" for {} of the cost", remainder(share));
        }
        each.push(text);
    }
    format!(
        "In {}, each made catches that the rest missed: {}.",
        count(set.evidence_rounds, "round"),
        each.join("; ")
    )
}

/// `3`, or `2 to 3`.
pub fn range(least: usize, most: usize) -> String {
    if least < most { format!("{least} to {most}") } else { most.to_string() }
}

/// What `share` leaves of the whole, as a percentage.
fn remainder(share: f64) -> String {
    format!("{:.0}%", (1.0 - share) * 100.0)
}

fn left_out(set: &SetStats, subset: &Subset) -> Vec<String> {
    let names = set.names.iter().filter(|name| !subset.names.contains(name));
    names.cloned().collect()
}

fn catches(number: usize) -> String {
    format!("{number} catch{}", if number == 1 { "" } else { "es" })
}

/// `a`, `a and b`, `a, b and c`.
fn list(names: &[String]) -> String {
    match names.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// One role beside the others.
#[derive(Debug, Serialize)]
pub struct RoleStats {
    pub role: String,
    /// The rounds that it reviewed beside another role and that count as evidence.
    pub evidence_rounds: usize,
    pub catches: usize,
    /// Those among them that no other role raised.
    pub sole_catches: usize,
    /// Those that are left if each pair of nearby findings that nobody has ruled on is one defect.
    pub sole_catches_if_merged: usize,
    /// Over `evidence_rounds`; null if any part of it is unknown.
    pub cost_usd: Option<f64>,
    /// Of what all roles cost in those rounds.
    pub cost_share: Option<f64>,
    pub kind: AdviceKind,
    pub text: String,
}

/// The counts of each role.
#[derive(Default)]
pub struct RoleCounter(BTreeMap<String, RoleCounts>);

#[derive(Default)]
struct RoleCounts {
    distinct: DistinctRounds,
    /// For each round of evidence, what the role cost.
    own_costs: Vec<Option<f64>>,
    /// For the same rounds, what all roles cost.
    all_costs: Vec<Option<f64>>,
}

impl RoleCounter {
    pub fn add(&mut self, round: &CountedRound, identity: RoundIdentity, seats: &[CountedSeat]) {
        if by_role(seats).count() < 2 {
            return;
        }
        for role in by_role(seats) {
            let counts = self.0.entry(role[0].reviewer.role.clone()).or_default();
            let has_verdict = role.iter().any(|seat| seat.reviewer.passed.is_some());
            if has_verdict && is_evidence(round, role) && counts.distinct.insert(identity) {
                counts.own_costs.push(role.iter().map(|seat| seat.reviewer.cost_usd).sum());
                counts.all_costs.push(seats.iter().map(|seat| seat.reviewer.cost_usd).sum());
            }
        }
    }

    /// Two roles that only repeat each other can each be done without, but not both. So the roles are
    /// weighed in turn, the one with the fewest catches first, each as if those dropped before it were gone.
    pub fn finish(self, defects: &CountedDefects) -> Vec<RoleStats> {
        let mut roles: Vec<(String, RoleCounts)> = self.0.into_iter().collect();
        roles.reverse();
        roles.sort_by_cached_key(|(role, _)| {
            RoleCatches::of(role, &[], defects, &defects.apart).needed
        });
        let mut dropped = Vec::new();
        let mut all = Vec::new();
        for (role, counts) in roles {
            let stats = counts.finish(role, &dropped, defects);
            if stats.kind == AdviceKind::Drop {
                dropped.push(stats.role.clone());
            }
            all.push(stats);
        }
        all.sort_by(|one, other| one.role.cmp(&other.role));
        all
    }
}

/// The real defects that several roles could have found.
#[derive(Default)]
struct RoleCatches {
    all: usize,
    own: usize,
    sole: usize,
    /// Those that would be lost without the role, and without those that are dropped already.
    needed: usize,
}

impl RoleCatches {
    fn of(role: &str, dropped: &[String], defects: &CountedDefects, partition: &Partition) -> Self {
        let mut catches = Self::default();
        for defect in partition.catches().filter(|defect| defect.has_several_roles) {
            let finders: Vec<&Finder> = defects.finders_of(defect);
            catches.all += 1;
            let mut keepers = defects.roles_keeping(defect);
            keepers.retain(|keeper| dropped.iter().all(|gone| gone != keeper));
            catches.needed += usize::from(keepers == BTreeSet::from([role]));
            if finders.iter().any(|finder| finder.role == role) {
                catches.own += 1;
                catches.sole += usize::from(finders.iter().all(|finder| finder.role == role));
            }
        }
        catches
    }
}

impl RoleCounts {
    fn finish(self, role: String, dropped: &[String], defects: &CountedDefects) -> RoleStats {
        let apart = RoleCatches::of(&role, dropped, defects, &defects.apart);
        let merged = RoleCatches::of(&role, dropped, defects, &defects.merged);
        let evidence_rounds = self.own_costs.len();
        let cost_usd = total_cost(&self.own_costs);
        let cost_share =
            cost_usd.zip(total_cost(&self.all_costs)).and_then(|(part, whole)| ratio(part, whole));
        let (mut kind, mut text) =
            advise_on_role(evidence_rounds, apart.needed, apart.all, cost_usd.zip(cost_share));
        if kind == AdviceKind::Keep && merged.needed == 0 {
            let pairs = defects.doubts(|pair| {
                let is_own = |index| {
                    defects
                        .finders_of(defects.apart.defect_of(index).1)
                        .iter()
                        .any(|finder| finder.role == role)
                };
                is_own(pair[0]) != is_own(pair[1])
            });
            kind = AdviceKind::Wait;
            text = "The counts cannot tell yet whether this role earns its cost.".to_owned()
                + &how_to_settle(&pairs);
        }
        RoleStats {
            role,
            evidence_rounds,
            catches: apart.own,
            sole_catches: apart.sole,
            sole_catches_if_merged: merged.sole,
            cost_usd,
            cost_share,
            kind,
            text,
        }
    }
}

/// `None` if there is no round, or if any cost is unknown.
fn total_cost(costs: &[Option<f64>]) -> Option<f64> {
    if costs.is_empty() {
        return None;
    }
    costs.iter().copied().sum()
}

/// `needed_for` are the catches that would be lost without the role, and `all_catches` those of every role. `cost` is the role's, in dollars and as a share.
fn advise_on_role(
    evidence_rounds: usize,
    needed_for: usize,
    all_catches: usize,
    cost: Option<(f64, f64)>,
) -> (AdviceKind, String) {
    if evidence_rounds < ROUNDS_NEEDED {
        let text = format!(
            "It is too early to say whether this role earns its cost ({evidence_rounds} of \
             {ROUNDS_NEEDED} rounds so far)."
        );
        return (AdviceKind::Wait, text);
    }
    let rounds = count(evidence_rounds, "round");
    if all_catches == 0 {
        let text = format!(
            "No role has caught anything in {rounds}, so nothing shows whether this one earns its \
             cost."
        );
        return (AdviceKind::Wait, text);
    }
    let cost = match cost {
        Some((usd, share)) => {
            format!(", for {} ({:.0}% of the reviews' cost)", dollars(usd), share * 100.0)
        }
        None => String::new(),
    };
    if needed_for == 0 {
        let text = format!(
            "This role has not earned its cost: in {rounds} it caught nothing that the other roles \
             missed{cost}."
        );
        return (AdviceKind::Drop, text);
    }
    let text = format!(
        "This role earns its cost: in {rounds} it made {} that would be lost without it{cost}.",
        catches(needed_for)
    );
    (AdviceKind::Keep, text)
}
