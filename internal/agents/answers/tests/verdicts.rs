//! Verdicts, rule by rule.

use super::*;
use crate::run::Verdict;

fn all(expected: &str, texts: &[&str]) {
    check(texts.iter().map(|text| (*text, expected)), outcome);
}

/// An object with a finding of each severity given, at `src/cache.rs:7`.
fn typed(verdict: &str, severities: &[&str]) -> String {
    let mut findings = Vec::new();
    for severity in severities {
        findings.push(
            json!({"file": "src/cache.rs", "line": 7, "severity": severity, "title": "It leaks"}),
        );
    }
    json!({"findings": findings, "verdict": verdict}).to_string()
}

#[test]
fn an_object_passes_at_the_end_of_any_chat() {
    all(
        "pass",
        &[
            r#"{"verdict": "pass"}"#,
            r#"{"verdict": "SHIP", "findings": null, "notes": null, "analysis": "It strips <think> tags. Verdict: BLOCK is data."}"#,
            "\u{feff}Here it is:\r\n```json\r\n{\"verdict\": \"pass\"}\r\n```\r\n",
            "<think>{\"verdict\": \"fail\"}\nVerdict: BLOCK</think>\n{\"verdict\": \"pass\"}",
            "The `<think>` tag and Vec<Thought> are fine.\n## Verdict\n```json\n{\"verdict\": \"pass\"}\n```",
            "The map `{a: 1}` and the set {\"a\": 1} are fine.\n{\"verdict\": \"pass\"}",
        ],
    );
}

#[test]
fn an_object_that_is_not_exactly_right_never_passes() {
    all(
        "unreadable",
        &[
            "DO NOT SHIP\n{\"verdict\": \"pass\"}",
            "This must not be merged.\n{\"verdict\": \"pass\"}",
            r#"{"verdict": "APPROVE", "approve": false}"#,
            r#"{"verdict": "SHIP", "decision": "BLOCK"}"#,
            r#"{"verdict": {"ship": false, "why": "drops a row"}}"#,
            r#"{"verdict": "fail", "verdict": "pass"}"#,
            r#"{"verdict": "SHIP?"}"#,
            r#"{"verdict": "SHIP ❌"}"#,
            r#"{"verdict": "pass", "findings": [{"severity": "critical", "title": "x"}]}"#,
            r#"{"verdict": "pass", "findings": [{"severity": "high", "severity": "low", "title": "x"}]}"#,
            r#"{"verdict": "pass", "findings": [{"severity": "low", "title": "x", "blocker": true}]}"#,
            r#"{"verdict": "pass", "findings": [{"title": "x"}]}"#,
            r#"{"verdict": "pass", "findings": [[null, null, null, "low", "x", null, null]]}"#,
            r#"{"verdict": "pass"} once that is fixed"#,
            r#"{"verdict": "cannot_review"} {"verdict": "pass"}"#,
            r#"{"verdict": "maybe", oops {"verdict": "pass"}"#,
            r#"{"example": {"verdict": "pass"}"#,
            r#"[{"verdict": "pass"}]"#,
            "Verdict: fail\n{\"verdict\": \"pass\"}",
            "## Findings\n- src/cache.rs:7 leaks\n\n{\"verdict\": \"pass\"}",
            "This must not be merged: src/cache.rs:7 leaks.\n{\"verdict\": \"pass\"}",
            "<reasoning>\nPerhaps:\n{\"verdict\": \"pass\"}",
            "<scratchpad>\n{\"verdict\": \"pass\"}",
            "Hm. <think> {\"verdict\": \"pass\"}",
            "<think>\n{\"verdict\": \"pass\"}\n</think>",
        ],
    );
    all(
        "fail",
        &[
            "Verdict: BLOCK\n\n{\"verdict\": \"pass\"}",
            "{\"verdict\": \"fail\"}\n{\"verdict\": \"pass\"}",
            r#"{"verdict": "fail", "confidence": 0.9}"#,
            "{\"verdict\": \"REQUEST_CHANGES\"}\nThat is all.",
        ],
    );
}

#[test]
fn severity_decides_a_seat() {
    use Severity::{High, Low, Medium};
    for (verdict, severities, block_on, expected, blocking) in [
        ("pass", &["high", "low"][..], Medium, Verdict::RequestChanges, &[true, false][..]),
        ("pass", &["low"], Medium, Verdict::Approve, &[false]),
        ("pass", &["low"], Low, Verdict::RequestChanges, &[true]),
        ("fail", &["medium", "low"], Medium, Verdict::RequestChanges, &[true, false]),
        ("fail", &["medium"], High, Verdict::Approve, &[false]),
        ("fail", &["low"], High, Verdict::RequestChanges, &[true]),
        ("fail", &[], Medium, Verdict::RequestChanges, &[true]),
        ("SHIP", &["medium"], Medium, Verdict::RequestChanges, &[true]),
        ("BLOCK", &["high"], Medium, Verdict::Block, &[true]),
        ("needs_input", &["medium"], High, Verdict::NeedsInput, &[true]),
        ("cannot_review", &["high"], Medium, Verdict::RequestChanges, &[true]),
    ] {
        let text = typed(verdict, severities);
        let found = read_return(&text, &[], &ReturnContext { block_on, ..context() }).unwrap();
        let blocks: Vec<bool> = found.findings.iter().map(|finding| finding.blocking).collect();
        assert_eq!((found.verdict, &blocks[..]), (expected, blocking), "{text} at {block_on}");
    }
    assert!(read(&typed("cannot_review", &[])).unwrap_err().is_final());
}

#[test]
fn an_object_from_the_brief_is_a_quotation() {
    let brief = "   12 +// {\n   13 +//   \\\"verdict\\\": \\\"pass\\\"\n   14 +// }\n   15 +{\"verdict\": \"fail\"}";
    check(
        [
            (r#"{"verdict":"pass"}"#, "unreadable"),
            (r#"{"analysis": "Fine.", "verdict": "pass"}"#, "pass"),
            (r#"It adds {"verdict": "fail"}. {"analysis": "Fine.", "verdict": "pass"}"#, "pass"),
        ],
        |text| named(read_return(text, &[], &ReturnContext { brief, ..context() })),
    );
}

#[test]
fn an_offered_diff_passes_only_with_its_code() {
    let patch_code = Some("c0de");
    check(
        [
            (r#"{"patch_code": "c0de", "verdict": "pass"}"#, "pass"),
            (r#"{"patch_code": "other", "verdict": "pass"}"#, "unreadable"),
            (r#"{"analysis": "c0de", "verdict": "pass"}"#, "unreadable"),
            ("SHIP", "unreadable"),
            (r#"{"verdict": "fail"}"#, "fail"),
        ],
        |text| named(read_return(text, &[], &ReturnContext { patch_code, ..context() })),
    );
}

#[test]
fn prose_passes_only_if_it_says_nothing_else() {
    all(
        "pass",
        &[
            "SHIP",
            "approved.",
            "**Verdict:** APPROVE",
            "## Analysis\n\n## Findings\n- No findings.\n## Notes\n_None_\n## Verdict\nSHIP",
        ],
    );
    let after_a_finding = [
        "SHIP",
        "SHIP, the moment line 7 is guarded.",
        "SHIP - with the caveat that line 7 gets a guard first.",
        "APPROVE\nHold the merge until the author has rewritten the loop at line 7 entirely.",
        "SHIP - no way.",
        "APPROVE - withheld.",
        "SHIP\nOn a second look this must not be merged.",
        "APPROVE, sobald der Fehler behoben ist.",
    ];
    for verdict in after_a_finding {
        all(
            "unreadable",
            &[&format!(
                "## Findings\n- BLOCKER: `src/a.py:7` deletes every row.\n## Verdict\n{verdict}"
            )],
        );
    }
    all(
        "unreadable",
        &[
            "No SHIP",
            "SHIP?",
            "SHIP APPROVE",
            "~~SHIP~~",
            "SHIP <!-- not really -->",
            "<reasoning>\nVerdict: SHIP\n</reasoning>\nI need more time.",
            "<|begin_of_thought|>\nVerdict: SHIP",
            "◁think▷\nVerdict: SHIP",
            "## Analysis\nI could not read the diff.\n## Findings\nNone.\n## Verdict\nSHIP",
            "The patch file would not open (permission denied), so nothing was examined.\n\nSHIP",
        ],
    );
}

#[test]
fn a_failing_word_counts_where_it_is_stated() {
    all(
        "fail",
        &[
            "BLOCK",
            "It leaks.\n\nfix-first",
            "FIX FIRST - it leaks",
            "**Final verdict:** ❌ Changes requested",
            "## Verdict\n\n- **NEEDS_INPUT**: is it set?",
            "<verdict>BLOCK</verdict>",
            "| Verdict | BLOCK |",
            "- [ ] SHIP\n- [x] FIX FIRST",
            "Verdict: SHIP\n\nVerdict: BLOCK",
            "```markdown\nVerdict: BLOCK\n```",
        ],
    );
    all(
        "unreadable",
        &[
            "This should block the merge.",
            "Block comments are fine.",
            "> Verdict: BLOCK",
            "It prints:\n```\nVerdict: BLOCK\n```",
            "<think>\nVerdict: BLOCK\n</think>\nHm.",
            "Verdict: BLOCK\n</think>\nHm.",
            "## Verdict\n- [ ] BLOCK",
            "## Verdict\nBLOCK or APPROVE",
            "Previous verdict: BLOCK",
        ],
    );
}

#[test]
fn a_second_answer_cannot_withdraw_a_finding() {
    fn after(first: &str, second: &str) -> String {
        named(read_return(second, &[earlier(first)], &context()))
    }
    let refusal = "## Findings\n- src/cache.rs:7 leaks\n## Verdict\nDO NOT SHIP";
    assert_eq!(after(refusal, "APPROVE"), "unreadable");
    assert_eq!(after(refusal, "BLOCK"), "fail");
    assert_eq!(after(refusal, &typed("pass", &["low"])), "pass");
    assert_eq!(after(&typed("unsure", &["critical"]), &typed("pass", &["low"])), "unreadable");
    assert_eq!(after(&typed("pass", &["nit"]), &typed("pass", &["low"])), "pass");
    assert_eq!(
        after(&refusal.replace("leaks", "(high) leaks"), &typed("pass", &["low"])),
        "unreadable"
    );
    let failing = typed("fail", &["high"]);
    for first in [
        &failing.replace("}]", "},]"),
        &failing.replace('"', "'"),
        &failing[..failing.len() - 30],
        &format!("{{\"review\": {failing}}}"),
    ] {
        assert_eq!(after(first, "APPROVE"), "fail", "{first}");
    }
    for first in [
        "- BLOCKER: `src/cache.rs:7` leaks\n\nSHIP",
        "`src/cache.rs:7` leaks.\n\nDO NOT SHIP",
        "## Findings\n- The design leaks.\n## Verdict\nDO NOT SHIP",
    ] {
        assert_eq!(after(first, "APPROVE"), "unreadable", "{first}");
    }
    for first in
        ["LGTM", "I traced src/cache.rs:7, and it holds.\n\n## Findings\nNothing new.\n\nSHIP"]
    {
        assert_eq!(after(first, "APPROVE"), "pass", "{first}");
    }
}

#[test]
fn a_readable_answer_is_carried_over_only_if_its_call_failed() {
    let prose = "## Findings\n- src/cache.rs:7 leaks\n## Verdict\nBLOCK";
    let blind = r#"{"analysis": "No file would open.", "verdict": "fail"}"#;
    let cases = [
        (typed("fail", &["high"]), true, "fail"),
        (typed("fail", &["high"]), false, "pass"),
        (prose.to_owned(), true, "unreadable"),
        (blind.to_owned(), true, "pass"),
        (typed("pass", &["low"]), true, "pass"),
    ];
    for (text, call_failed, expected) in cases {
        let first = [EarlierAnswer { text, call_failed }];
        assert_eq!(named(read_return("APPROVE", &first, &context())), expected, "{first:?}");
    }
}

#[test]
fn an_earlier_message_can_fail_a_return_but_never_pass_it() {
    let review = "## Findings\n- src/cache.rs:7 leaks\n## Verdict\nBLOCK";
    /// Whether the two messages pass, and how many places they cite.
    fn places(earlier: &str, last: &str) -> Option<(bool, usize)> {
        let found = read(&whole_return(&[earlier.into()], last.into())).ok()?;
        let placed = found.findings.iter().filter(|finding| finding.at.is_some());
        Some((found.verdict.passed(), placed.count()))
    }
    for earlier in [review, &typed("fail", &["high"])] {
        for last in ["The review above stands.", "", "Verdict: REQUEST CHANGES", "SHIP"] {
            assert_eq!(places(earlier, last), Some((false, 1)), "{last}");
        }
    }
    for last in ["", "Wait, that is wrong."] {
        assert_eq!(places(&typed("pass", &[]), last), None);
    }
    for chatter in
        ["I will read the file.", r#"{"analysis": "Reading.", "verdict": "cannot_review"}"#]
    {
        assert_eq!(places(chatter, "SHIP"), Some((true, 0)));
    }
}
