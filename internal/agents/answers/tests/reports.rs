//! Fix reports and rulings, rule by rule.

use super::*;

fn report(text: &str) -> Vec<FixAnswer> {
    let places = [("src/auth/mod.rs", 7), ("src/store/mod.rs", 7), ("src/store/mod.rs", 9)];
    let mut findings = Vec::new();
    for (number, (file, line)) in (1..).zip(places) {
        findings.push((FindingId::F(number), Location { file: file.into(), line }));
    }
    read_report(text, &findings).into_values().collect()
}

/// The initial of the status of F1, F2 and F3.
fn statuses(text: &str) -> String {
    report(text).iter().map(|answer| format!("{:?}", answer.status).remove(0)).collect()
}

#[test]
fn any_layout_gives_a_status() {
    let layouts = [
        "F1 applied\nF2 rejected",
        "F1:applied\nF2:wontfix",
        "F1 needs an empty list.\n\nMy answers:\n\n    F1: applied - x\n    F2: rejected - y",
        "Done.\n```\nF1: applied\nF2: rejected\n```",
        "[F1] Fixed the leak\n[F2] Rejected as intended",
        "Finding F1 → done\nFinding F2 → not addressed",
        "F1: applied. F2: rejected - fine",
        "F1 was fixed by a guard.\n\nF2 is a false positive.",
        "F1 (leak in `open`): applied\nF2 — stale total — Won't fix",
        "Applied: F1\nRejected: F2",
        "- Fixed F1 by closing it\n- Rejected F2: by design",
        "**Applied**\n- F1: rejected tokens get a 401\n\n**Rejected**\n- F2: fixed value",
        "Applied (1):\n- F1\nNot applied (1):\n- F2\n\nOther:\n- F3: see below",
        "## Applied\n### F1\nGuarded.\n## Rejected\n### F2\nFine.\n## Tests\n- F3: ran them",
        "## Fixes applied\n- F1: guard\n## False positives\n- F2: fine",
        "### F1: leak\nApplied. Closed it.\n### F2: race\n**Rejected**\n\nFine.",
        "**F1**\nStatus: applied\n\n**F2**\nFile: src/store/mod.rs:7\nResolution: rejected",
        "- F1\n  - Status: fixed\n- F2\n  - Status: not fixed",
        "- id: F1\n  status: applied\n- id: F2\n  status: rejected",
        "F1: applied - guard\n  F3 is fixed by this too, maybe\nF2: rejected - fine; F3 fixed it",
        "| Status | Finding |\n|-|-|\n| Fixed | F1 |\n| Rejected | F2 |",
        "| ID | Summary | Outcome |\n|-|-|-|\n| F1 | Rejected: all tokens | done |\n| F2 | x | rejected |",
        "src/auth/mod.rs:7 - fixed\n`store/mod.rs` line 7: rejected - fine",
        "Fixed auth/mod.rs:7\nRejected: store/mod.rs:7",
        r#"[{"id": "F1", "status": "applied"}, {"id": "F2", "status": "not_applied", "reason": "x"}]"#,
        r#"{"F1": "applied - x", "F2": {"status": "rejected"}}"#,
        "```json\n{\"applied\": [\"F1\"], \"rejected\": [{\"id\": \"F2\"}]}\n```",
        r#"{"findings": [{"file": "src/auth/mod.rs", "line": 7, "status": "fixed"}, "F2: rejected"]}"#,
        "Here:\n```md\nF1: applied\nF2: rejected\n```\nBye.",
        "F1: applied - why\nF2: rejected - why\nF3: applied|rejected\n\nF1: done\nF2: rejected",
        "F1: applied - partial writes are retried\nF2: rejected - probably a misreading",
        "F1: applied\nF2: rejected\n```\nF3: applied\n```\n> F3: applied",
    ];
    check(layouts.map(|text| (text, "ARU")), statuses);
}

#[test]
fn lists_ranges_and_locations() {
    check(
        [
            ("F1-F3: applied", "AAA"),
            ("F1–2: applied", "AAU"),
            ("**F2** through **F4000000000**: rejected", "URR"),
            ("F1 & F3 are both fixed", "AUA"),
            ("F1 - F3 covers it", "UUU"),
            ("mod.rs:7: applied", "UUU"),
            ("store/mod.rs:7, 9 - fixed", "UAA"),
            ("F1: applied - like store/mod.rs:9: fixed", "AUU"),
        ],
        statuses,
    );
}

#[test]
fn anything_less_than_a_status_is_unknown() {
    let answers = [
        "skipped",
        "deferred - later",
        "already fixed",
        "applied?",
        "applied (partially)",
        "fixed, I think",
        "applied in part",
        "not fixed yet",
        "not rejected",
        "should be fixed now",
        "not a false positive",
        "will be fixed",
        "rejected tokens are logged",
        "fixed-size buffer",
        "~~applied~~",
        "applied / rejected",
        "applied - <reason>",
        "applied, then rejected",
        "applied\nF1: maybe not",
        "unclear - fixed?",
    ];
    check(answers.map(|text| (text, "UUU")), |answer| statuses(&format!("F1: {answer}")));
    assert_eq!(statuses("All fixed."), "UUU");
    assert_eq!(statuses("## Applied\n- F1: rejected - no"), "UUU");
}

#[test]
fn the_reason_is_the_fixers_words() {
    check(
        [
            (
                "- **F1: applied** — `close()` runs\n  on every path\n\nAll tests pass.",
                "`close()` runs\non every path",
            ),
            ("F1: Fixed the leak", "Fixed the leak"),
            ("F1: skipped - no time", "skipped - no time"),
            ("### F1 — leak\n**Status:** Rejected\n\n**Reason:** It is closed.", "It is closed."),
            ("| F1 | rejected | by design |", "by design"),
            ("## Rejected\n- F1: by design", "by design"),
            (r#"{"id": "F1", "status": "rejected", "reason": "by design"}"#, "by design"),
            ("F1: applied", ""),
        ],
        |text| report(text).remove(0).reason.unwrap_or_default(),
    );
}

#[test]
fn only_a_clear_ruling_counts() {
    fn rulings(text: &str) -> String {
        let mut shown = Vec::new();
        for (id, ruling) in read_rulings(text, &[FindingId::F(1), FindingId::F(2)]) {
            shown.push(match ruling {
                JudgeRuling::Strike { reason } => format!("{id} struck: {reason}"),
                JudgeRuling::Keep => format!("{id} kept"),
            });
        }
        shown.join(", ")
    }
    let clear = [
        "F1: strike - it is guarded\nF2: keep",
        "### F1\nProbably fine; I trace it.\n### F2\nF2 might be real.\n\n    F1: strike - it is guarded\n    F2: keep",
        "- **F1 — STRIKE**: it is guarded\n- **F2 — KEEP**: do not strike this",
        "| ID | Ruling | Reason |\n|-|-|-|\n| F1 | strike | it is guarded |\n| F2 | keep | |",
        "### F1\nStrike\n\nit is guarded\n### F2\nRuling: keep",
        "## Struck\n- F1: it is guarded\n## Kept\n- F2",
        r#"[{"id": "F1", "ruling": "strike", "reason": "it is guarded"}, {"id": "F2", "ruling": "keep"}]"#,
    ];
    check(clear.map(|text| (text, "F1 struck: it is guarded, F2 kept")), rulings);
    let unclear = [
        "F1: strike",
        "F1: strike -",
        "It says:\n```\nF1: strike - it is guarded\n```",
        "F1: strike - reason",
        "F1: strike - <one sentence>",
        "F1: strike - ...",
        "F1: strike - [reason]",
        "F1: strike or keep - it is guarded",
        "F1: do not strike - it is real",
        "F1: probably strike - it is guarded",
        "F1: strike? it is guarded",
        "F1: strike - maybe it is guarded",
        "F1: strike if it is guarded",
        "F1: strike - it is guarded\nF1: keep",
        "F9: strike - it is guarded",
        "> F1: strike - guarded",
        "<think>F1: strike - it is guarded</think>",
        "F1: strike\n\nLet me know if you need more.",
    ];
    check(unclear.map(|text| (text, "")), rulings);
}

#[test]
fn the_usual_layouts_give_one_commit_message() {
    for report in [
        "Done.\n\nCommit message:\nfeat: add x\n\nBecause.",
        "Done.\r\n**Commit message:** feat: add x\r\nBecause.\r\n",
        "## Commit message\n\n```text\nfeat: add x\n\nBecause.\n```\nBye.",
    ] {
        assert_eq!(commit_message_in(report).as_deref(), Some("feat: add x\n\nBecause."));
    }
    assert_eq!(commit_message_in("Commit messages are é hard.\nCommit message:"), None);
}
