//! Small histories whose figures can be checked by eye.

use serde_json::{Value, json};

use super::counting::StatsCounter;
use super::sets::Subset;
use super::{Advice, AdviceKind, Stats};
use crate::base::Error;

/// A finding written as `line:resolution[:mark]`, where the mark may also be `distinct` or the id of its
/// original. All have the same words, so two on one line are one defect.
fn finding(written: &str) -> Value {
    let parts: Vec<&str> = written.split(':').collect();
    let mut finding = json!({"file": "a.rs", "line": parts[0].parse::<u32>().unwrap()});
    if !parts[1].is_empty() {
        finding["resolution"] = json!(parts[1]);
    }
    match parts.get(2).copied() {
        Some("distinct") => finding["distinct"] = json!(true),
        Some(mark @ ("true" | "false")) => finding["mark"] = json!({"value": mark == "true"}),
        Some(original) => finding["duplicate_of"] = json!(original),
        None => {}
    }
    finding
}

/// A seat written as `class verdict finding...`.
fn seat(role: &str, written: &str) -> Value {
    let words: Vec<&str> = written.split(' ').collect();
    let class = words[0];
    let mut seat = json!({
        "role": role,
        "class": class,
        "model_asked": format!("p/{class}"),
        "findings": words[2..].iter().copied().map(finding).collect::<Vec<_>>(),
    });
    match words[1] {
        "pass" => seat["passed"] = json!(true),
        "fail" => seat["passed"] = json!(false),
        "error" => seat["error"] = json!("it timed out"),
        _ => {}
    }
    match class {
        "middle" => seat["cost_usd"] = json!(0.69),
        "below" => seat["cost_usd"] = json!(0.31),
        _ => {}
    }
    seat
}

fn round_of(seats: &[Value]) -> Value {
    let passed = seats.iter().all(|seat| seat["passed"] == true);
    json!({"passed": passed, "reviewers": seats, "judge": {}})
}

fn rounds(times: usize, seats: &[&str]) -> Vec<Value> {
    let seats: Vec<Value> = seats.iter().map(|written| seat("r", written)).collect();
    vec![round_of(&seats); times]
}

/// Each round is a run of its own.
fn stats(rounds: &[Vec<Value>]) -> Stats {
    let mut counter = StatsCounter::default();
    for (number, mut round) in rounds.concat().into_iter().enumerate() {
        let seats = round["reviewers"].as_array_mut().unwrap().iter_mut();
        for (id, finding) in
            (1..).zip(seats.flat_map(|seat| seat["findings"].as_array_mut().unwrap()))
        {
            finding["id"] = json!(format!("F{id}"));
        }
        let run = json!({"schema_version": 2, "run": format!("r{number}"), "rounds": [round]});
        counter.add(serde_json::from_value(run).unwrap());
    }
    counter.finish(Err(Error::interrupted()))
}

/// For each reviewer, the fewest and the most.
fn sole_catches(stats: &Stats) -> Vec<(usize, usize)> {
    stats.reviewers.iter().map(|one| (one.sole_catches_if_merged, one.sole_catches)).collect()
}

#[test]
fn nearness_puts_a_sole_catch_in_doubt_and_only_somebodys_word_takes_it_away() {
    let cases = [
        (["a fail 12:applied", "b fail 12:applied"], [(0, 0), (0, 0)]),
        (["a fail 12:applied", "b fail 15:applied"], [(0, 1), (0, 1)]),
        (["a fail 12:applied", "b fail 16:applied"], [(1, 1), (1, 1)]),
        (["a fail 12:applied", "b fail 12:applied:distinct"], [(1, 1), (1, 1)]),
        (["a fail 12:applied", "b fail 90:applied:F1"], [(0, 0), (0, 0)]),
        (["a fail 12:applied", "b fail 1: 9:rejected"], [(0, 1), (0, 0)]),
        (["a fail 12:applied", "b fail 13::false"], [(1, 1), (0, 0)]),
        (["a fail 12:applied 13:applied 30:unknown", "b pass"], [(2, 2), (0, 0)]),
    ];
    for (seats, expected) in cases {
        assert_eq!(sole_catches(&stats(&[rounds(1, &seats)])), expected, "{seats:?}");
    }

    let roles = [seat("r", "a fail 5:applied"), seat("s", "a fail 5:applied")];
    assert_eq!(sole_catches(&stats(&[vec![round_of(&roles)]])), [(0, 0); 2]);
}

#[test]
fn advice_holds_whether_or_not_nearby_findings_are_one_defect() {
    let advice = |below| {
        let quiet = rounds(30, &["middle fail 1:applied", "below pass"]);
        stats(&[rounds(1, &["middle fail 5:applied", below]), quiet]).advice.remove(0)
    };
    let in_doubt = advice("below fail 6:applied");
    assert_eq!(in_doubt.kind, AdviceKind::Wait);
    assert!(in_doubt.text.contains("cannot tell yet"), "{}", in_doubt.text);
    assert!(in_doubt.text.contains("`implement mark --run r0 F1 distinct`"), "{}", in_doubt.text);
    assert_eq!(advice("below fail 6:applied:distinct").kind, AdviceKind::Keep);
    assert_eq!(advice("below fail 6:applied:F1").kind, AdviceKind::Drop);
    assert_eq!(advice("below fail 6:rejected").kind, AdviceKind::Drop);
    assert_eq!(advice("below fail 6:applied 40:applied").kind, AdviceKind::Keep);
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

/// A subset's names, then the catches and the failed rounds that it keeps.
fn kept(subset: &Subset) -> String {
    let names = subset.names.concat();
    format!("{names} {} {}", subset.catches_kept.count, subset.failed_rounds_kept.count)
}

#[test]
fn a_smaller_set_keeps_each_defect_once_and_only_if_it_fails_the_round() {
    let stats = stats(&[
        rounds(1, &["a fail 10:applied 40:applied", "b fail 10:applied", "c pass"]),
        rounds(1, &["a fail 7:applied", "b pass", "c pass 7:applied"]),
    ]);
    let set = &stats.sets[0];
    assert_eq!((set.catches, set.failed_rounds), (3, 2));
    assert_eq!(
        set.subsets.iter().map(kept).collect::<Vec<_>>(),
        ["a 3 2", "b 1 1", "c 0 0", "ab 3 2", "ac 3 2", "bc 1 1"]
    );
}

fn advice_after(times: usize) -> Advice {
    stats(&[rounds(times, &["middle fail 1:applied", "below pass"])]).advice.remove(0)
}

#[test]
fn advice_comes_with_the_thirtieth_round() {
    assert_eq!((advice_after(29).kind, advice_after(29).rounds_missing), (AdviceKind::Wait, 1));
    assert_eq!(
        advice_after(30).text,
        "below found nothing that middle missed in 30 rounds and cost 31% of the total. \
         middle alone would have kept 30 of 30 catches."
    );
}

#[test]
fn a_failure_that_nobody_examined_is_no_evidence_for_any_role() {
    for (finding, expected) in [("1:", 0), ("1:struck", 0), ("1:rejected", 1), ("1::false", 1)] {
        let quiet = [seat("s", "a pass"), seat("s", "b pass")];
        let loud = [seat("r", "a pass"), seat("r", &format!("b fail {finding}"))];
        let sets = stats(&[vec![round_of(&[quiet, loud].concat())]]).sets;
        let evidence: Vec<usize> = sets.iter().map(|set| set.evidence_rounds).collect();
        assert_eq!(evidence, [expected; 2], "{finding}");
    }
}

/// Thirty rounds in which only `middle` catches anything, and then one with this seat of `below`.
fn with_a_last_round(below: &str) -> Stats {
    stats(&[
        rounds(30, &["middle fail 1:applied", "below pass"]),
        rounds(1, &["middle pass", below]),
    ])
}

#[test]
fn marks_give_precision_and_overrule_the_fixer_in_advice() {
    let overruled = with_a_last_round("below fail 9:applied:false");
    assert_eq!(overruled.advice[0].kind, AdviceKind::Drop);
    assert_eq!(overruled.reviewers[0].applied_rate.value, Some(1.0));
    assert_eq!(overruled.reviewers[0].precision.value, Some(0.0));
    assert_eq!(overruled.reviewers[1].precision.value, None);

    assert_eq!(with_a_last_round("below fail 9:rejected:true").advice[0].kind, AdviceKind::Keep);
    let unsettled = &with_a_last_round("below fail 9:unknown").advice[0].text;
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

/// Rounds in which the role `r` makes two catches, beside this seat of the role `s`.
fn beside_another_role(times: usize, second: &str) -> Stats {
    let round = round_of(&[seat("r", "middle fail 1:applied 50:applied"), seat("s", second)]);
    stats(&[vec![round; times]])
}

#[test]
fn a_role_earns_its_cost_only_by_what_the_others_miss() {
    let echo = beside_another_role(30, "below fail 1:applied");
    let figures: Vec<_> =
        echo.roles.iter().map(|role| (role.kind, role.catches, role.sole_catches)).collect();
    assert_eq!(figures, [(AdviceKind::Keep, 60, 30), (AdviceKind::Drop, 30, 0)]);
    assert!(echo.roles[1].text.contains("$9.30 (31%"), "{}", echo.roles[1].text);
    assert_eq!(beside_another_role(30, "below fail 2:applied").roles[1].kind, AdviceKind::Wait);
    let twins = beside_another_role(30, "below fail 1:applied 50:applied").roles;
    assert_eq!([twins[0].kind, twins[1].kind], [AdviceKind::Keep, AdviceKind::Drop]);
    let lenient = beside_another_role(30, "below pass 1:applied 50:applied").roles;
    assert_eq!([lenient[0].kind, lenient[1].kind], [AdviceKind::Keep, AdviceKind::Drop]);
    assert_eq!(beside_another_role(29, "below pass").roles[1].kind, AdviceKind::Wait);
}
