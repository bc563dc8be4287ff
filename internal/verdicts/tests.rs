//! The policy and the finding of passes, as tables.

use std::collections::BTreeSet;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::history::History;
use super::passes::PassFinder;
use super::policy::{Policy, RoleTexts, SeatTerms, Terms, wider_exclusions};
use super::verdict::{ChangeVerdict, PassByDismissal, VerdictKind};
use super::view::{ChangeStatus, change_status};
use crate::base::{Carry, ChangeId, CommitId, Fingerprint, Patterns};
use crate::config::{Applied, ReviewSet};

/// Settings that a repository has made: one role `r` with a middle and a below seat, and then `changes`.
fn review_set(changes: &Value) -> ReviewSet {
    let mut values = json!({
        "roles": ["r"], "reviewers": ["middle", "below"], "judge": null, "fixer": null, "max_reviewers": 4,
        "checks": [], "exclude": [], "require": null, "cross_lineage": false, "block_on": "medium",
    });
    for (key, value) in changes.as_object().unwrap() {
        values[key] = value.clone();
    }
    let mut set = json!({"classes": {}});
    for (key, value) in values.as_object().unwrap() {
        set[key] = json!({"value": value, "layer": "repository", "origin": null});
    }
    set["reviewers"] = json!({"r": set["reviewers"]});
    serde_json::from_value(set).unwrap()
}

fn commit() -> CommitId {
    "a".repeat(40).parse().unwrap()
}

fn policy(changes: &Value) -> Policy {
    Policy::local(review_set(changes), RoleTexts::new(), &commit())
}

/// The terms of a review in the role `r`. A seat is its class, with `!` if it did not approve, or `~` if
/// another model answered.
fn terms(settings: &Value, seats: &str) -> Terms {
    let review = review_set(settings);
    let mut terms = Terms {
        exclude: review.exclude.value.clone(),
        block_on: review.block_on.value,
        ..Terms::default()
    };
    for word in seats.split_whitespace() {
        let mut seat = SeatTerms::approving(word.trim_end_matches(['!', '~']).parse().unwrap());
        seat.approved = !word.ends_with('!');
        if word.ends_with('~') {
            seat.substitute = Some("other".to_owned());
        }
        terms.add_seat(&review, &RoleTexts::new(), &"r".parse().unwrap(), seat);
    }
    terms
}

fn shortfalls(policy: &Policy, terms: &Terms, rules: &Applied) -> String {
    let list: Vec<String> =
        policy.shortfalls(terms, rules).iter().map(ToString::to_string).collect();
    list.join("; ")
}

#[test]
fn each_demanded_class_needs_an_approving_seat_of_its_own() {
    for (require, seats, lacking) in [
        (None, "middle below", ""),
        (None, "below middle", ""),
        (None, "top top", ""),
        (None, "", "the role r"),
        (None, "top", "a reviewer of the class below in r"),
        (None, "below below", "a reviewer of the class middle in r"),
        (
            None,
            "middle~ below",
            "a reviewer of the class middle in r, where other answered instead",
        ),
        (None, "middle~ middle below", ""),
        (None, "middle below!", "2 approvals in r, which has 1"),
        (None, "middle below smallest!", "3 approvals in r, which has 2"),
        (Some(1), "middle! below", ""),
        (Some(1), "middle! below! smallest", "1 approval in r, which has 0"),
        (Some(2), "middle! middle below", ""),
    ] {
        let policy = policy(&json!({"require": require}));
        let found = shortfalls(&policy, &terms(&json!({}), seats), &Applied::new());
        assert_eq!(found, lacking, "require {require:?} of {seats}");
    }
}

#[test]
fn a_review_may_be_stricter_than_the_policy_but_not_looser() {
    let wider = "a review of `gen/`, or the same review.exclude as the policy has";
    for (demanded, used, lacking) in [
        (json!({}), json!({"block_on": "low"}), ""),
        (json!({}), json!({"block_on": "high"}), "block_on = medium"),
        (json!({"exclude": ["gen/"]}), json!({}), ""),
        (json!({"exclude": ["gen/", "*.c"]}), json!({"exclude": ["gen/"]}), ""),
        (json!({}), json!({"exclude": ["gen/"]}), wider),
        (json!({"exclude": ["gen/", "!gen/a"]}), json!({"exclude": ["gen/", "!gen/a"]}), ""),
        (json!({"exclude": ["gen/", "!gen/a"]}), json!({"exclude": ["gen/"]}), wider),
        (json!({}), json!({"cross_lineage": true}), ""),
        (json!({"cross_lineage": true}), json!({}), "cross_lineage in r"),
        (
            json!({"cross_lineage": true}),
            json!({"cross_lineage": true, "require": 1}),
            "2 approvals in r, which has 1",
        ),
        (json!({"roles": ["r", "s"]}), json!({}), "the role s"),
    ] {
        let found = shortfalls(&policy(&demanded), &terms(&used, "middle below"), &Applied::new());
        assert_eq!(found, lacking, "{demanded} of {used}");
    }
}

#[test]
fn a_path_rule_must_have_been_known_and_if_it_matched_obeyed() {
    let policy = policy(
        &json!({"paths": [{"match": ["db/"], "instructions": null, "add": {"r": ["top"]}}]}),
    );
    let rule = &policy.review.paths.value[0];
    let unknown = format!("its rule in review.paths for {}", rule.name());
    for (matched, seats, lacking) in [
        (None, "top middle below", unknown.as_str()),
        (Some(false), "middle below", ""),
        (Some(true), "middle below", "a reviewer of the class top in r"),
        (Some(true), "top middle below", ""),
    ] {
        let mut terms = terms(&json!({}), seats);
        terms.path_rules.extend(matched.map(|matched| (rule.digest(), matched)));
        assert_eq!(shortfalls(&policy, &terms, &[0].into()), lacking, "{matched:?} {seats}");
        assert_eq!(shortfalls(&policy, &terms, &Applied::new()), "");
    }
}

#[test]
fn role_texts_carrying_and_withheld_files_count() {
    let mut terms = terms(&json!({}), "middle below");
    let texts = RoleTexts::from([("r".parse().unwrap(), "Be kind.".to_owned())]);
    let with_text = Policy::local(review_set(&json!({})), texts, &commit());
    assert_eq!(shortfalls(&with_text, &terms, &Applied::new()), "the same role text for r");

    terms.built_on = Some(Carry::Change);
    let by_tree = policy(&json!({"carry": "tree"}));
    assert_eq!(shortfalls(&by_tree, &terms, &Applied::new()), "carry = tree");

    let must_be_read = BTreeSet::from(["test.pem".to_owned()]);
    assert!(terms.withheld(&must_be_read).is_none());
    terms.unread_files = 1;
    assert!(terms.withheld(&must_be_read).is_some());
    terms.not_secret.push("*.pem".to_owned());
    assert!(terms.withheld(&must_be_read).is_none());
}

const PATTERNS: &str =
    "gen/ *.c /a.c ./gen gen/* */ !gen/ !*.c !gen/a.c !./a.c !gen/sub/ {gen,src}/*.h";
const PATHS: [&str; 6] = ["a.c", "b.h", "gen/a.c", "gen/b.h", "gen/sub/a.c", "src/gen/b.h"];

fn pattern_list() -> impl Strategy<Value = Vec<String>> {
    let patterns: Vec<String> = PATTERNS.split(' ').map(str::to_owned).collect();
    prop::collection::vec(prop::sample::select(patterns), 0..4)
}

fn cases() -> u32 {
    if std::env::var_os("IMPLEMENT_THOROUGH").is_some_and(|value| value == "1") {
        2000
    } else {
        100
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: cases(), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_list_that_is_no_wider_hides_no_other_file(mut used in pattern_list(), allowed in pattern_list(), kept in 0..4_usize) {
        used.extend(allowed.iter().take(kept).cloned());
        let refused = wider_exclusions(&used, &allowed);
        used.retain(|pattern| !refused.contains(pattern));
        prop_assert!(wider_exclusions(&used, &allowed).is_empty());
        let hidden = Patterns::new(used.iter().map(String::as_str)).unwrap();
        let excluded = Patterns::new(allowed.iter().map(String::as_str)).unwrap();
        for path in PATHS {
            prop_assert!(!hidden.is_match(path) || excluded.is_match(path), "{path}");
        }
    }
}

/// `ab` is the change from the tree `a` to the tree `b`. `cd=ab` is that same change between other trees.
fn change(name: &str) -> Fingerprint {
    let (trees, same_as) = name.split_once('=').unwrap_or((name, name));
    Fingerprint {
        change: ChangeId::of(&[[Vec::new(), same_as.as_bytes().to_vec()]]),
        base_tree: trees[..1].repeat(40).parse().unwrap(),
        tree: trees[1..].repeat(40).parse().unwrap(),
    }
}

fn second(number: i64) -> Option<Timestamp> {
    Timestamp::from_second(number).ok()
}

/// Verdicts such as `pass ab, fail bc of ac`, oldest first, whose runs are `1`, `2` and so on.
fn history(script: &str) -> History {
    let mut verdicts = Vec::new();
    for (number, entry) in (1_i64..).zip(script.split(", ")) {
        let words: Vec<&str> = entry.split(' ').collect();
        let run = number.to_string().parse().unwrap();
        let mut verdict = ChangeVerdict::open(run, commit(), commit(), change(words[1]));
        verdict.at = second(number);
        verdict.outcome = match words[0] {
            "pass" => VerdictKind::Passed,
            "fail" => VerdictKind::Failed,
            "object" => VerdictKind::Objected,
            "carry" => VerdictKind::Carried { passed: true },
            "override" => VerdictKind::Overridden { by: "A".into(), reason: "Fine.".into() },
            "open" => VerdictKind::Open,
            other => panic!("{other} is no verdict"),
        };
        match words[2..] {
            [] => {}
            ["on", foundation] => verdict.rests_on.push(change(foundation)),
            ["of", whole] => verdict.part_of = Some(change(whole).change),
            ["through", tree] => verdict.through.push(tree.repeat(40).parse().unwrap()),
            ["by-dismissal"] => {
                let open = [second(0), verdict.at];
                verdict.by_dismissal =
                    Some(Box::new(PassByDismissal { dismissals: Vec::new(), open }));
            }
            _ => panic!("cannot read {entry}"),
        }
        verdicts.push(verdict);
    }
    History::of(verdicts)
}

#[test]
fn the_newest_pass_that_no_failure_has_followed_holds() {
    let none = "depends on an earlier pass that does not apply to it, or on a dismissal that was taken back";
    let failed_in_2 = "failed its newest review, in run 2";
    for (script, carry, asked, expected) in [
        ("pass ab", Carry::Change, "ab", "1"),
        ("pass ab, pass ab", Carry::Change, "ab", "2"),
        ("pass ab, open ab", Carry::Change, "ab", "1"),
        ("fail ab, pass ab", Carry::Change, "ab", "2"),
        ("fail ab, override ab", Carry::Change, "ab", "2"),
        ("pass ab", Carry::Change, "ac", none),
        ("carry ab", Carry::Change, "ab", none),
        ("pass ab, fail ab", Carry::Change, "ab", failed_in_2),
        ("pass ab, object ab", Carry::Change, "ab", failed_in_2),
        ("override ab, fail ab", Carry::Change, "ab", failed_in_2),
        ("pass ab, fail ab, carry ab", Carry::Change, "ab", failed_in_2),
        // Any range that ends in the same files may have the fault.
        ("pass ac, fail bc", Carry::Change, "ac", failed_in_2),
        ("pass ab, fail ac", Carry::Change, "ab", "1"),
        // The same change between other trees.
        ("pass ab", Carry::Change, "cd=ab", "1"),
        ("pass ab", Carry::Tree, "cd=ab", none),
        ("pass ab, fail cd=ab", Carry::Change, "ab", failed_in_2),
        ("pass ab, fail cd=ab", Carry::Tree, "ab", "1"),
        ("pass ab, fail eb", Carry::Change, "cd=ab", failed_in_2),
        ("pass ab, fail ef of ab", Carry::Change, "ab", failed_in_2),
        ("pass ab, fail ef of ab", Carry::Tree, "ab", "1"),
        // Its approvals were given before that failure.
        (
            "fail ab, pass ab by-dismissal",
            Carry::Change,
            "ab",
            "failed its newest review, in run 1",
        ),
        // Incremental passes.
        ("pass ab, pass ac on ab", Carry::Change, "ac", "2"),
        (
            "pass ab, pass ac on ab, pass ad on ac, fail ab",
            Carry::Change,
            "ad",
            "builds on a change that failed its newest review, in run 4",
        ),
        (
            "pass ab on ac, pass ac on ab",
            Carry::Change,
            "ac",
            format!("builds on a change that {none}").as_str(),
        ),
        ("pass ab, pass ac, pass ac on ab, fail ab", Carry::Change, "ac", "2"),
    ] {
        let history = history(script);
        let found = match PassFinder::lenient(&history, carry).find(&change(asked)) {
            Ok(pass) => pass.run.to_string(),
            Err(fault) => fault.reason,
        };
        assert_eq!(found, expected, "{asked} after {script}, by {carry}");
    }
}

#[test]
fn nothing_builds_on_the_middle_of_a_range_that_failed_later() {
    for (script, can_be_built_on) in
        [("pass ab, fail ac through b", false), ("fail ac through b, pass ab", true)]
    {
        let history = history(script);
        let finder = PassFinder::lenient(&history, Carry::Change);
        assert!(finder.find(&change("ab")).is_ok());
        assert_eq!(finder.find_foundation(&change("ab")).is_ok(), can_be_built_on, "{script}");
    }
}

#[test]
fn a_change_is_accepted_only_while_its_pass_holds() {
    let accepted = ChangeStatus::Accepted("2".parse().unwrap());
    for (script, expected) in [
        ("open ac", ChangeStatus::Unjudged),
        ("pass bc", ChangeStatus::Unjudged),
        ("pass ac, carry ac", accepted),
        ("pass ac, fail bc", ChangeStatus::Failed("2".parse().unwrap())),
        ("pass ab, pass ac on ab, fail ab", ChangeStatus::Unjudged),
    ] {
        assert_eq!(change_status(&history(script), &change("ac")), expected, "{script}");
    }
}
