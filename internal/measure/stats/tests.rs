//! Small histories whose figures can be checked by eye.

use serde_json::{Value, json};

use super::*;

/// A seat written as `class verdict finding...`, with each finding as `line:resolution[:mark]`.
fn seat(role: &str, written: &str) -> Value {
    let words: Vec<&str> = written.split(' ').collect();
    let finding = |written: &&str| {
        let parts: Vec<&str> = written.split(':').collect();
        json!({
            "file": "a.rs",
            "line": parts[0].parse::<u32>().unwrap(),
            "resolution": Some(parts[1]).filter(|it| !it.is_empty()),
            "mark": parts.get(2).map(|it| json!({"value": *it == "true"})),
        })
    };
    json!({
        "role": role,
        "class": words[0],
        "model_asked": format!("p/{}", words[0]),
        "passed": matches!(words[1], "pass" | "fail").then_some(words[1] == "pass"),
        "error": (words[1] == "error").then_some("it timed out"),
        "cost_usd": match words[0] { "middle" => Some(0.69), "below" => Some(0.31), _ => None },
        "findings": words[2..].iter().map(finding).collect::<Vec<_>>(),
    })
}

fn round_of(seats: &[Value]) -> Value {
    let passed = seats.iter().all(|seat| seat["passed"] == true);
    json!({"passed": passed, "reviewers": seats, "judge": {}})
}

fn rounds(times: usize, seats: &[&str]) -> Vec<Value> {
    let seats: Vec<Value> = seats.iter().map(|written| seat("r", written)).collect();
    vec![round_of(&seats); times]
}

fn stats(rounds: &[Vec<Value>]) -> Stats {
    let run = json!({"schema_version": 2, "run": "r", "rounds": rounds.concat()});
    let mut tally = Tally::default();
    tally.add(serde_json::from_value(run).unwrap());
    tally.finish()
}

fn sole_catches(stats: &Stats) -> Vec<usize> {
    stats.reviewers.iter().map(|it| it.sole_catches).collect()
}

#[test]
fn a_catch_is_sole_only_beyond_three_lines_from_every_other_reviewer() {
    let sole = |a, b| sole_catches(&stats(&[rounds(1, &[a, b])]));
    assert_eq!(sole("a fail 12:applied", "b fail 15:applied"), [0, 0]);
    assert_eq!(sole("a fail 12:applied", "b fail 16:applied"), [1, 1]);
    assert_eq!(sole("a fail 12:applied", "b fail 1: 9:rejected"), [0, 0]);
    assert_eq!(sole("a fail 12:applied 13:applied 30:unknown", "b pass"), [2, 0]);

    let roles = [seat("r", "a fail 5:applied"), seat("s", "a fail 6:applied")];
    assert_eq!(sole_catches(&stats(&[vec![round_of(&roles)]])), [0, 0]);
}

#[test]
fn a_missing_verdict_is_neither_a_pass_nor_a_fail() {
    let stats = stats(&[
        rounds(1, &["a fail 1:applied", "b pass"]),
        rounds(1, &["a error", "b pass"]),
        rounds(1, &["a awaited", "b pass"]),
    ]);
    let [a, b] = &stats.reviewers[..] else { panic!() };
    assert_eq!((a.rounds, a.fail_rate, a.no_verdict_rate), (2, Some(1.0), Some(0.5)));
    assert_eq!((a.never_failed, b.never_failed), (false, true));
    assert_eq!((stats.pairs[0].rounds, stats.sets[0].rounds), (1, 1));
}

#[test]
fn the_order_of_a_list_does_not_split_a_pair() {
    let stats = stats(&[
        rounds(1, &["a fail 1:applied 20:applied", "b fail 2:applied"]),
        rounds(1, &["b fail 1:applied", "a pass"]),
    ]);
    let [pair] = &stats.pairs[..] else { panic!() };
    assert_eq!((pair.rounds, pair.agreement), (2, Some(0.5)));
    assert_eq!((pair.own_findings, pair.overlap), ([1, 1], Some(0.5)));
}

#[test]
fn a_smaller_set_keeps_each_defect_once_and_only_if_it_fails_the_round() {
    let stats = stats(&[
        rounds(1, &["a fail 10:applied 40:applied", "b fail 12:applied", "c pass"]),
        rounds(1, &["a fail 7:applied", "b pass", "c pass 7:applied"]),
    ]);
    let kept = |subset: &Subset| {
        let (catches, failed) = (subset.catches_kept.count, subset.failed_rounds_kept.count);
        format!("{} {catches} {failed}", subset.names.concat())
    };
    let set = &stats.sets[0];
    assert_eq!((set.catches, set.failed_rounds), (3, 2));
    assert_eq!(
        set.subsets.iter().map(kept).collect::<Vec<_>>(),
        ["a 3 2", "b 1 1", "c 0 0", "ab 3 2", "ac 3 2", "bc 1 1"]
    );
}

#[test]
fn advice_comes_with_the_thirtieth_round() {
    let advice = |times| {
        let seats = ["middle fail 1:applied", "below pass"];
        stats(&[rounds(times, &seats)]).advice.remove(0)
    };
    assert_eq!((advice(29).kind, advice(29).rounds_missing), (AdviceKind::Wait, 1));
    assert_eq!(
        advice(30).text,
        "below found nothing that middle missed in 30 rounds and cost 31% of the total. \
         middle alone would have kept 30 of 30 catches."
    );
}

#[test]
fn a_failure_that_nobody_examined_is_no_evidence_for_any_role() {
    let round = |finding: &str| {
        let quiet = [seat("s", "a pass"), seat("s", "b pass")];
        let loud = [seat("r", "a pass"), seat("r", &format!("b fail {finding}"))];
        let sets = stats(&[vec![round_of(&[quiet, loud].concat())]]).sets;
        sets.iter().map(|it| it.evidence_rounds).collect::<Vec<_>>()
    };
    assert_eq!(round("1:"), [0, 0]);
    assert_eq!(round("1:struck"), [0, 0]);
    assert_eq!(round("1:rejected"), [1, 1]);
    assert_eq!(round("1::false"), [1, 1]);
}

#[test]
fn marks_give_precision_and_overrule_the_fixer_in_advice() {
    let usual = rounds(30, &["middle fail 1:applied", "below pass"]);
    let with = |seat| stats(&[usual.clone(), rounds(1, &["middle pass", seat])]);

    let overruled = with("below fail 9:applied:false");
    assert_eq!(overruled.advice[0].kind, AdviceKind::Drop);
    assert_eq!(overruled.reviewers[0].applied_rate.value, Some(1.0));
    assert_eq!(overruled.reviewers[0].precision.value, Some(0.0));
    assert_eq!(overruled.reviewers[1].precision.value, None);

    assert_eq!(with("below fail 9:rejected:true").advice[0].kind, AdviceKind::Keep);
    let unsettled = &with("below fail 9:unknown").advice[0].text;
    assert!(unsettled.contains("First mark the 1 finding"), "{unsettled}");
}

#[test]
fn reviewers_who_caught_nothing_are_not_ranked() {
    let stats = stats(&[rounds(40, &["middle pass", "below pass"])]);
    assert_eq!(stats.advice[0].kind, AdviceKind::Wait);
    assert_eq!(stats.pairs[0].kappa, None);
}

#[test]
fn an_unknown_cost_is_not_free() {
    let stats = stats(&[rounds(30, &["middle fail 1:applied", "local fail 1:applied"])]);
    let [local, middle] = &stats.reviewers[..] else { panic!() };
    assert_eq!((local.usage.cost_usd, local.cost_per_applied_usd), (None, None));
    assert!((middle.cost_per_applied_usd.unwrap() - 0.69).abs() < 1e-9);
    assert_eq!(stats.sets[0].cost_usd, None);
    assert!(!stats.advice[0].text.contains("cost"));
}

#[test]
fn a_role_earns_its_cost_only_by_what_the_others_miss() {
    let round = |second| {
        vec![round_of(&[seat("r", "middle fail 1:applied 50:applied"), seat("s", second)])]
    };
    let echo = stats(&vec![round("below fail 2:applied"); 30]);
    assert_eq!(
        Vec::from_iter(echo.roles.iter().map(|it| (it.kind, it.catches, it.sole_catches))),
        [(AdviceKind::Keep, 60, 30), (AdviceKind::Drop, 30, 0)]
    );
    assert!(echo.roles[1].text.contains("$9.30 (31%"), "{}", echo.roles[1].text);
    assert_eq!(stats(&vec![round("below pass"); 29]).roles[1].kind, AdviceKind::Wait);
}
