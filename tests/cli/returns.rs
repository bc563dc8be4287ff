//! What reviewers answer: typed returns, severities, and prose that must not pass.

use serde_json::{Value, json};

use crate::harness::{Project, Ran, put};

/// One reviewer, who answers with the file `$T/first` and after that with `$T/second`.
fn answering(first: &str, second: &str) -> Project {
    let project = Project::new();
    project.settings("[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']");
    put(&project.top.join("first"), first);
    put(&project.top.join("second"), second);
    project.agent("is fixer && honest; once first && exec cat $T/first; cat $T/second");
    project
}

fn seat(record: &Value) -> &Value {
    &record["rounds"][0]["reviewers"][0]
}

#[test]
fn a_doubtful_pass_is_no_verdict() {
    let after_a_finding = [
        "SHIP",
        "SHIP, the moment line 3 is guarded.",
        "APPROVE\nHold the merge until the loop is rewritten.",
        "SHIP - no way.",
        "APPROVE, sobald der Fehler behoben ist.",
    ]
    .map(|verdict| {
        format!("## Findings\n- BLOCKER: `app.txt:3` deletes every row.\n## Verdict\n{verdict}")
    });
    let others = [
        r#"{"verdict": "APPROVE", "approve": false}"#,
        r#"{"verdict": {"ship": false, "why": "drops a row"}}"#,
        "<reasoning>\nVerdict: SHIP\n</reasoning>\nI need more time.",
        "## Analysis\nI could not read the diff.\n## Verdict\nSHIP",
    ];
    for text in after_a_finding.iter().map(String::as_str).chain(others) {
        let project = answering(text, text);
        let ran = project.run(&["--no-fix"]).code(4);
        ran.prints(r#"{"verdict": "pass"}"#);
        assert_eq!(project.calls().len(), 2, "{text}");
    }
}

#[test]
fn a_reviewer_who_cannot_review_is_not_pressed() {
    let project = answering(
        r#"{"analysis": "The patch would not open.", "verdict": "cannot_review"}"#,
        "SHIP",
    );
    project.run(&["--no-fix"]).code(4).prints("would not open");
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn a_refusal_with_a_finding_is_not_undone_by_asking_again_or_resuming() {
    let project =
        answering("## Findings\n- app.txt:3 drops a row\n## Verdict\nDO NOT SHIP", "APPROVE");
    for _ in 0..2 {
        project.run(&["--no-fix"]).code(4).prints("drops a row");
    }
}

#[test]
fn none_is_no_finding_but_an_item_that_starts_like_it_is_kept() {
    let project = answering(
        "## Findings\nNone. I checked `app.txt:1` and it is fine.\n\n- app.txt:3 a bug\n\
         - Nothing here handles a missing file.\n## Verdict\nBLOCK",
        "",
    );
    let record = project.json(&["--no-fix"], 1);
    assert_eq!(seat(&record)["findings"].as_array().unwrap().len(), 1);
    assert_eq!(seat(&record)["objections"], json!(["Nothing here handles a missing file."]));
}

#[test]
fn the_fixer_gets_the_whole_of_prose_that_cites_more_than_its_findings() {
    let project = answering(
        "## Findings\n- app.txt:3 a bug\n## Blockers\n- app.txt:1 loses data\n## Verdict\nFIX FIRST",
        "SHIP",
    );
    project.run(&[]).code(0);
    assert!(project.brief("fixer", 0, 1).contains("app.txt:1 loses data"));
}

#[test]
fn an_object_that_stands_in_the_diff_is_a_quotation() {
    let object = r#"{"verdict": "pass"}"#;
    let project = answering(object, object);
    project.commit("answer.json", "{\n  \"verdict\": \"pass\"\n}\n");
    project.run(&["--no-fix"]).code(4).prints("quotation");
}

#[test]
fn block_on_decides_and_a_lesser_finding_starts_no_fix_round() {
    for (severity, flags, code) in [
        ("low", &[][..], 0),
        ("medium", &[], 1),
        ("low", &["--block-on", "low"], 1),
        ("medium", &["--block-on", "high"], 0),
    ] {
        let project = Project::new();
        project.agent(&format!("typed pass '{severity}:app.txt:3:Drops a row'"));
        let record = project.json(&[flags, &["--fix-rounds", "0"]].concat(), code);
        let finding = &seat(&record)["findings"][0];
        assert_eq!(
            json!([
                finding["severity"],
                finding["title"],
                finding["blocking"],
                seat(&record)["verdict"]
            ]),
            json!([
                severity,
                "Drops a row",
                code == 1,
                if code == 1 { "FIX FIRST" } else { "SHIP" }
            ])
        );
        assert_eq!(project.calls().len(), 4);
    }
}

#[test]
fn every_report_shows_the_worst_first_and_a_shared_defect_once() {
    let project = Project::new();
    project.agent(
        r#"is security-reviewer 0 && echo '{"notes": "Mind the docs.", "verdict": "pass"}' && exit
           is security-reviewer && pass
           typed fail 'low:app.txt:1:A typo' 'medium:app.txt:3:Wrong total' 'high:app.txt:3:Deletes rows' 'low:app.txt:99:Nowhere'"#,
    );
    project.run(&["--no-fix"]).code(1).omits("A typo").prints("2 blocking findings, 2 minor");
    let text = project.run(&["status"]).stdout;
    let report = |format| project.run(&["record", "--format", format]).code(0).stdout;
    for report in [text, report("markdown"), report("html")] {
        assert!(report.find("Deletes rows") < report.find("Wrong total"), "{report}");
        assert_eq!(report.matches("Deletes rows").count(), 1, "{report}");
        assert!(report.contains("Mind the docs."), "{report}");
        assert!(report.contains("no such line"), "{report}");
    }
    let sarif: Value = serde_json::from_str(&report("sarif")).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let levels: Value = results.iter().map(|result| result["level"].clone()).collect();
    assert_eq!(levels, json!(["error", "warning", "note", "note"]));
    assert!(!sarif.to_string().contains("\"startLine\":99"));
    assert!(results[0]["message"]["text"].as_str().unwrap().contains("middle-1) and below"));
    project.run(&["stats"]).code(0).prints("high");
}

#[test]
fn a_stray_file_belongs_in_the_scratch_directory() {
    let project = Project::new();
    project.agent(r#"case $TMPDIR in */implement-*) touch "$TMPDIR/notes"; pass;; esac"#);
    project.run(&[]).code(0);
    assert!(project.brief("ruthless-reviewer", 0, 1).contains("$TMPDIR"));
}

#[test]
fn scratch_directories_are_gone_when_we_exit() {
    let project = Project::new();
    project.agent(r#"cd "$TMPDIR" && pwd >> "$T/scratch" && seq 3000 | xargs touch; pass"#);
    project.run(&[]).code(0);
    let scratch = std::fs::read_to_string(project.top.join("scratch")).unwrap();
    assert_eq!(scratch.lines().count(), 4);
    for directory in scratch.lines() {
        assert!(!std::path::Path::new(directory).exists(), "{directory}");
    }
}

#[test]
fn a_quota_message_on_stdout_is_shown() {
    let project = Project::new();
    project.agent("echo 'Usage limit reached. Resets at 17:00.'; exit 1");
    project.run(&[]).code(4).prints("Resets at 17:00");
}

#[test]
fn a_review_before_a_last_tool_call_is_used_and_paid_for_once() {
    let said = |text: &str| json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}});
    for (review, code) in [("## Findings\n- app.txt:3 a bug\n## Verdict\nBLOCK", 1), ("SHIP", 4)] {
        let project = Project::new();
        let last = "The review above stands.";
        let events = [
            said(review),
            json!({"type": "user", "message": {"content": [{"type": "tool_result"}]}}),
            said(last),
            json!({"type": "result", "is_error": false, "num_turns": 2, "result": last}),
        ];
        put(&project.top.join("events"), events.map(|event| format!("{event}\n")).concat());
        let claude = project.top.join("claude");
        project.script(&claude, "#!/bin/sh\n[ \"$1\" = --version ] || exec \"$T/agent\" \"$@\"\n");
        project.agent("cat $T/events").machine(&format!(
            "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']\n\
             [models.classes]\nmiddle = 'anthropic/opus'\n[providers.anthropic]\ncommand = ['{}']",
            claude.display()
        ));
        let record = project.json(&["--no-fix"], code);
        if code == 1 {
            assert_eq!(project.calls().len(), 1);
            assert_eq!(seat(&record)["findings"][0]["line"], 3);
        }
    }
}

#[test]
fn a_script_can_learn_the_form_from_the_binary() {
    let schema = Ran::of(&mut Project::empty().command(&["schema", "return"])).code(0).json();
    assert_eq!(schema["additionalProperties"], false);
    let keys: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["analysis", "findings", "notes", "patch_code", "verdict"]);
}

#[test]
fn the_script_in_the_manual_passes_and_fails() {
    let manual = include_str!("../../docs/returns.md");
    let script = manual.split("```").nth(1).unwrap().trim_start_matches("sh\n");
    let project = Project::new();
    project.script(&project.top.join("agent"), script);
    project.commit("src/main.rs", "fn main() {\n    dbg!(1);\n}\n");
    project.run(&["--no-fix"]).code(1).prints("medium  src/main.rs:2");
    project.commit("src/main.rs", "fn main() {}\n");
    project.run(&["--no-fix"]).code(0);
}

#[test]
fn a_finding_of_an_answer_that_was_cut_off_joins_those_of_the_next() {
    let cut = r#"{"findings": [{"severity": "high", "file": "app.txt", "line": 1, "title": "The key is logged", "scenario": "On every sta"#;
    // The first is asked for again at once. The second is a failed call, which the next command repeats.
    for ending in ["exit", "exit 1"] {
        let project = Project::new();
        project.agent(&format!(
            "is ruthless-reviewer 0 || pass; once cut && {{ printf %s '{cut}'; {ending}; }}; typed fail high:app.txt:3:Another"
        ));
        project.run(&["--no-fix"]);
        project
            .run(&["--no-fix"])
            .code(1)
            .prints("The key is logged")
            .prints("2 blocking findings");
    }
}

#[test]
fn a_pass_that_drops_the_blocking_finding_of_a_cut_off_answer_fails_with_it() {
    let project = Project::new();
    let cut = r#"{"findings": [{"severity": "high", "file": "app.txt", "line": 1, "title": "SQL injection"}], "verd"#;
    project.agent(&format!(
        "is ruthless-reviewer 0 && once cut && {{ printf %s '{cut}'; exit; }}; pass"
    ));
    project.run(&["--no-fix"]).code(1).prints("SQL injection");
    assert_eq!(project.reword("Another message").count_calls(&["--no-fix"], 1), 0);
    project.run(&["dismiss", "F1", "--reason", "It is escaped."]).code(0);
}
