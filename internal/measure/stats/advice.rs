//! What the counts suggest, in plain words, once there are enough of them.

use serde::Serialize;

use super::roles::RoleStats;
use super::sets::{SetStats, Subset};
use crate::base::text::{count, dollars};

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
    /// Too few rounds, or no catch to compare them by.
    Wait,
    /// A smaller set would have kept every catch.
    Drop,
    /// Each reviewer made a catch that the others missed.
    Keep,
}

pub fn advise(set: &SetStats) -> Advice {
    let rounds_missing = ROUNDS_NEEDED.saturating_sub(set.evidence_rounds);
    let (kind, mut text) = if rounds_missing > 0 {
        (AdviceKind::Wait, too_few(set, rounds_missing))
    } else if set.catches == 0 {
        (AdviceKind::Wait, nothing_caught(set))
    } else if let Some(enough) = smallest_enough(set) {
        (AdviceKind::Drop, drop_the_rest(set, enough))
    } else {
        (AdviceKind::Keep, keep_all(set))
    };
    let unexamined = set.rounds - set.evidence_rounds - set.repeated_rounds;
    if unexamined > 0 {
        text += &format!(
            " Not counted: {} whose findings met neither a fixer nor `implement mark`, or cited no line.",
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

/// `all_catches` are those of every role.
pub fn advise_on_role(role: &RoleStats, all_catches: usize) -> (AdviceKind, String) {
    let (so_far, rounds) = (role.evidence_rounds, count(role.evidence_rounds, "round"));
    let cost = role.cost_usd.zip(role.cost_share).map(|(cost, share)| {
        format!(", for {} ({:.0}% of the reviews' cost)", dollars(cost), share * 100.0)
    });
    let cost = cost.unwrap_or_default();
    match role.sole_catches {
        _ if so_far < ROUNDS_NEEDED => (
            AdviceKind::Wait,
            format!(
                "It is too early to say whether this role earns its cost ({so_far} of {ROUNDS_NEEDED} rounds so far)."
            ),
        ),
        _ if all_catches == 0 => (
            AdviceKind::Wait,
            format!(
                "No role has caught anything in {rounds}, so nothing shows whether this one earns its cost."
            ),
        ),
        0 => (
            AdviceKind::Drop,
            format!(
                "This role has not earned its cost: in {rounds} it caught nothing that the other roles missed{cost}."
            ),
        ),
        sole => (
            AdviceKind::Keep,
            format!(
                "This role earns its cost: in {rounds} it made {} that no other role made{cost}.",
                catches(sole)
            ),
        ),
    }
}

/// Of the sets that keep every catch: the smallest, then the one that leaves the least in doubt,
/// then the cheapest.
fn smallest_enough(set: &SetStats) -> Option<&Subset> {
    let size = |subset: &Subset| (subset.models.len(), subset.unsettled_lost);
    let cost = |subset: &Subset| subset.cost_usd.unwrap_or(f64::INFINITY);
    (set.subsets.iter())
        .filter(|subset| subset.catches_kept.count == set.catches)
        .min_by(|a, b| size(a).cmp(&size(b)).then(cost(a).total_cmp(&cost(b))))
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
        "{} found nothing that {} missed in {}{}.",
        list(&left_out(set, enough)),
        list(&enough.names),
        count(set.evidence_rounds, "round"),
        (enough.cost_share).map_or_else(String::new, |share| format!(
            " and cost {} of the total",
            remainder(share)
        )),
    );
    text += &format!(
        " {} alone would have kept {} of {}.",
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
    let all_but_one = |subset: &&Subset| subset.models.len() + 1 == set.models.len();
    let worth = |rest: &Subset| {
        let cost = rest.cost_share.map(|share| format!(" for {} of the cost", remainder(share)));
        format!(
            "{} made {}{}",
            list(&left_out(set, rest)),
            set.catches - rest.catches_kept.count,
            cost.unwrap_or_default()
        )
    };
    let each: Vec<String> = set.subsets.iter().rev().filter(all_but_one).map(worth).collect();
    format!(
        "In {}, each made catches that the rest missed: {}.",
        count(set.evidence_rounds, "round"),
        each.join("; ")
    )
}

/// What `share` leaves of the whole, as a percentage.
fn remainder(share: f64) -> String {
    format!("{:.0}%", (1.0 - share) * 100.0)
}

fn left_out(set: &SetStats, subset: &Subset) -> Vec<String> {
    let names = set.names.iter().filter(|it| !subset.names.contains(it));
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
