//! `implement record --format`: one record, four formats, the same counts.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::calibrate::with_calibrated_judge;
use crate::harness::Project;

/// What a model might write to mention someone, load an image or break a layout.
pub const HOSTILE: &str = "@octocat </details> <script>alert(1)</script> <img src=x onerror=alert(1)> \
                           ![a](https://example.com/a.png) | {{ 7 * 7 }}";

/// A failed run with a finding of each outcome: F1 struck, F2 applied, F4 unknown, and F3 rejected
/// and then raised again as F5. The fixer puts two lines above them all, and its commit does not land.
pub fn run_with_every_outcome() -> Project {
    let project = with_calibrated_judge();
    project.agent(&format!(
        r"in_prose
        if is judge; then echo 'F1: strike - line 1 is unchanged'; exit; fi
        if is fixer; then
            printf 'new\nnewer\none\ntwo\nthree\nfour\n' > app.txt
            printf 'F2: applied - mended\nF3: rejected - it is checked above\n'; exit
        fi
        [ $ROUND = 1 ] && is ruthless-reviewer 0 && fail 'app.txt:1 is imagined' 'app.txt:3 has a bug'
        [ $ROUND = 1 ] && is security-reviewer 0 && fail 'app.txt:4 overflows {HOSTILE}' 'app.txt:2 leaks'
        is ruthless-reviewer 1 && [ $ROUND = 2 ] && fail 'app.txt:6 overflows {HOSTILE}'
        pass"
    ));
    project.run(&["--judge", "top", "--fix-rounds", "1"]).code(1);
    project
}

/// A pipeline whose first draft draws two findings, and whose last draws one and fails.
pub fn rejected_draft() -> Project {
    let project = Project::new();
    let yaml = "id: api\nphases:\n  - id: draft\n    kind: review\n    doer: { class: top }\n    \
                reviewer: { candidates: [{ class: below }] }\n    iterate: { maxRounds: 2 }\n";
    project.commit(".abcd/pipelines/api.yaml", yaml);
    project.agent(&format!(
        "in_prose
        if is doer; then echo \"draft $ROUND <script>\"; exit; fi
        [ $ROUND = 1 ] && fail 'No paging.' 'No errors.'; fail 'Still vague {HOSTILE}'"
    ));
    project.run(&["pipeline", "run", "api", "--input", "request=a list"]).code(1);
    project
}

#[track_caller]
pub fn report(project: &Project, format: &str) -> String {
    project.run(&["record", "--format", format]).code(0).stdout
}

fn sarif(project: &Project) -> Value {
    let log: Value = serde_json::from_str(&report(project, "sarif")).unwrap();
    assert_eq!(log["version"], "2.1.0");
    log["runs"][0].clone()
}

/// Each result as `ID LEVEL FILE:LINE`, and its suppression's reason.
fn results(run: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for result in run["results"].as_array().unwrap() {
        let place = &result["locations"][0]["physicalLocation"];
        let reason = result["suppressions"][0]["justification"].as_str().unwrap_or_default();
        let line = format!(
            "{} {} {}:{} {reason}",
            result["properties"]["id"],
            result["level"],
            place["artifactLocation"]["uri"],
            place["region"]["startLine"]
        );
        lines.push(line.replace('"', "").trim_end().to_owned());
    }
    lines
}

/// Checks that a comment has no markup but our own, and that each fold is closed.
#[track_caller]
fn assert_inert(comment: &str) {
    let mut tags = String::new();
    for event in Parser::new_ext(comment, Options::ENABLE_TABLES) {
        match event {
            Event::Html(html) | Event::InlineHtml(html) => tags.push_str(&html),
            Event::Start(Tag::Image { .. } | Tag::Link { .. }) => panic!("a link in {comment}"),
            _ => {}
        }
    }
    let count = |tag| tags.matches(tag).count();
    assert_eq!(count("<details>"), count("</details>"), "{comment}");
    assert_eq!(count("<"), 4 * count("<details>") + 2, "{comment}");
    assert!(!comment.contains("@octocat"));
    assert!(!comment.contains("https://"));
}

#[test]
fn every_format_counts_alike_and_keeps_text_as_text() {
    let project = run_with_every_outcome();
    let before = (project.stored(), project.calls());
    assert_eq!(project.run(&["record"]).json(), project.record());
    assert_eq!(report(&project, "JSON"), project.run(&["record", "--json"]).stdout);

    let comment = report(&project, "markdown");
    assert!(comment.starts_with("## Review: Failed\n"), "{comment}");
    assert!(comment.contains("**4 findings:** 1 blocking, 1 applied, 1 unknown, 1 struck."));
    let (open, folded) = comment.split_once("<details>").unwrap();
    assert!(open.contains(
        "**F3** `app.txt:6` · **NEEDS HUMAN REVIEW** · ruthless-reviewer, below (stub/below-1)"
    ));
    assert!(open.contains("The fixes are on the branch implement/"));
    assert!(!open.contains("**F2**"));
    assert!(open.contains("it is checked above"));
    assert!(folded.contains("line 1 is unchanged"));
    assert_inert(&comment);

    let log = sarif(&project);
    let page = report(&project, "html");
    for group in ["standing", "applied", "unknown", "struck"] {
        assert_eq!(log["properties"]["findings"][group], 1);
        assert_eq!(page.matches(&format!("card finding is-{group}")).count(), 1, "{group}");
    }
    assert!(page.contains("1 blocking finding after 1 fix round; 1 finding fixed"));
    assert!(page.contains("count-blocking\">1<") && page.contains("count-fixed\">1<"));
    assert!(page.contains("&lt;script&gt;"));
    assert!(page.contains("{{ 7 * 7 }}"));
    assert!(!page.contains("<script"));
    assert!(!page.contains("<img"));
    assert!(page.contains("class=\"cited\">three BUG<"));

    // F5 cited line 6 of the fixer's commit, which is line 4 of the user's.
    assert_eq!(
        results(&log),
        [
            "F3 error app.txt:4",
            "F4 warning app.txt:2",
            "F2 warning app.txt:3",
            "F1 note app.txt:1 struck: line 1 is unchanged",
        ]
    );
    assert_eq!(log["properties"]["commit"], project.rev("HEAD"));
    assert_eq!((project.stored(), project.calls()), before);
}

#[test]
fn a_landed_fix_leaves_no_result_and_a_later_commit_makes_the_pass_stale() {
    let project = Project::new();
    project.run(&[]).code(0);
    assert!(report(&project, "markdown").starts_with("## Review: Passed\n"));
    let log = sarif(&project);
    assert_eq!(log["results"], json!([]));
    assert_eq!(log["properties"]["findings"]["applied"], 1);
    assert_eq!(log["invocations"][0]["executionSuccessful"], true);

    let moved = format!("since moved to {}", &project.commit("more.txt", "BUG\n")[..8]);
    for format in ["markdown", "sarif", "html"] {
        assert!(report(&project, format).contains(&moved), "{format}");
    }
    assert!(report(&project, "markdown").starts_with("## Review: Stale"));
    assert!(report(&project, "html").contains("<title>Stale"));
}

#[test]
fn an_override_is_never_shown_as_a_pass() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1);
    project.run(&["override", "--reason", "the release is due"]).code(0);
    for format in ["markdown", "sarif", "html"] {
        let report = report(&project, format);
        assert!(report.contains("Overridden"));
        assert!(report.contains("the release is due"));
        assert!(report.contains("Tester"), "{report}");
        assert!(!report.contains("Passed"), "{report}");
    }
    let log = sarif(&project);
    assert_eq!(log["properties"]["status"], "overridden");
    assert_eq!(results(&log)[0], "F1 warning app.txt:3");
}

#[test]
fn a_review_that_did_not_finish_does_not_read_as_a_clean_one() {
    let project = Project::new();
    project.agent("is security-reviewer 1 && exit 7; pass").run(&[]).code(4);
    let comment = report(&project, "markdown");
    assert!(comment.starts_with("## Review: Unfinished\n"));
    assert!(comment.contains("| none: "));
    assert_eq!(sarif(&project)["invocations"][0]["executionSuccessful"], false);
    assert!(report(&project, "html").contains(">no answer<"));
}

#[test]
fn a_failed_check_is_shown_though_it_is_no_finding() {
    let project = Project::new();
    project.settings("review.checks = '! grep BUG app.txt'");
    project.run(&["--trust-checks", "--fix-rounds", "0"]).code(1);
    for format in ["markdown", "sarif", "html"] {
        assert!(report(&project, format).contains("! grep BUG app.txt"), "{format}");
    }
    assert!(report(&project, "markdown").contains("> three BUG"));
}

fn fingerprints(log: &Value) -> Vec<String> {
    let results = log["results"].as_array().unwrap().iter();
    results
        .map(|result| result["partialFingerprints"]["primaryLocationLineHash"].to_string())
        .collect()
}

#[test]
fn sarif_has_what_code_scanning_requires_and_its_fingerprints_outlast_edits() {
    let project = Project::new();
    let review = |content: &str, finding: &str| {
        project.commit("a b/é#.txt", content);
        project
            .agent(&format!("in_prose; fail '{finding}'  '{finding} again'"))
            .run(&["--no-fix"])
            .code(1);
        sarif(&project)
    };

    let first = review("bad\n", "`a b/é#.txt:1` is wrong");
    let second = review("above\n  bad\n", "`a b/é#.txt:2` is not right");
    assert_eq!(results(&second)[0], "F9 error a%20b/%C3%A9%23.txt:2");
    assert_eq!(fingerprints(&first), fingerprints(&second));
    let distinct: BTreeSet<String> = fingerprints(&first).into_iter().collect();
    assert_eq!(distinct.len(), 2);

    let rules = first["tool"]["driver"]["rules"].as_array().unwrap();
    for result in first["results"].as_array().unwrap() {
        let rule = rules.iter().find(|rule| rule["id"] == result["ruleId"]).unwrap();
        for text in
            [&result["message"], &rule["shortDescription"], &rule["fullDescription"], &rule["help"]]
        {
            assert!((1..=1024).contains(&text["text"].as_str().unwrap().len()));
        }
    }
}

#[test]
fn a_huge_review_stays_within_githubs_limits_and_says_what_it_left_out() {
    let project = Project::new();
    project.agent(
        r#"echo '## Findings'; first=$((INDEX * 2600)); is security-reviewer && first=$((first + 1300))
        seq $((first + 1)) $((first + 1300)) | sed "s/.*/- app.txt:& $(seq -s '_é ' 60)/"
        printf '\n## Verdict\n\nFIX FIRST\n'"#,
    );
    project.run(&["--no-fix"]).code(1);
    let comment = report(&project, "markdown");
    assert!(comment.len() < 65_536);
    assert!(comment.contains("**5200 findings:** 5200 blocking."));
    let left_out = 5200 - comment.matches("**F").count();
    assert!(comment.contains(&format!("Left out for length: {left_out} findings.")));
    assert_inert(&comment);
    let log = sarif(&project);
    assert_eq!(results(&log).len(), 5000);
    assert!(log["invocations"].to_string().contains("Left out for size: 200 results."));
}

#[test]
fn reports_outlast_the_commits_that_they_cite() {
    let project = Project::new();
    let run = project.json(&["--no-fix"], 1);
    let state =
        project.repo.join(format!(".git/abcd/runs/{}/state.json", run["run"].as_str().unwrap()));
    let pruned =
        std::fs::read_to_string(&state).unwrap().replace(&project.rev("HEAD"), &"1".repeat(40));
    std::fs::write(state, pruned).unwrap();
    assert_eq!(results(&sarif(&project))[0], "F1 warning app.txt:3");
    let page = report(&project, "html");
    assert!(page.contains("has a bug"));
    assert!(!page.contains("<figure>"));
}

#[test]
fn a_pipeline_has_every_format_too() {
    let project = rejected_draft();
    assert_eq!(project.run(&["record"]).json()["kind"], "pipeline");
    let comment = report(&project, "markdown");
    assert!(comment.starts_with("## Pipeline: Failed\n"), "{comment}");
    assert!(comment.contains("**3 findings:** 1 blocking, 2 earlier."), "{comment}");
    assert!(comment.contains("**F3** · draft, round 2: below (stub/below-1)"));
    assert_inert(&comment);
    let log = sarif(&project);
    assert_eq!(log["properties"]["findings"], json!({"standing": 1, "earlier": 2}));
    assert_eq!(log["results"], json!([]));
    assert!(log["invocations"].to_string().contains("Still vague"));
    let page = report(&project, "html");
    assert!(page.contains("count-standing\">1<"));
    assert!(page.contains("count-earlier\">2<"));
    assert!(page.contains("draft 2 &lt;script&gt;"));
    assert!(!page.contains("<script"));
}

#[test]
fn a_pipelines_findings_on_a_diff_are_results() {
    let project = Project::new();
    let yaml = "id: audit\nphases:\n  - id: audit\n    kind: review_only\n    artifact: { diff: main }\n    \
                reviewer: { candidates: [{ class: top }] }\n";
    project.commit(".abcd/pipelines/audit.yaml", yaml);
    project.agent("fail 'app.txt:3 has a bug'");
    project.run(&["pipeline", "run", "audit"]).code(1);
    assert_eq!(results(&sarif(&project)), ["F1 warning app.txt:3"]);
}

#[test]
fn no_run_an_unknown_format_and_two_outputs_are_refused() {
    let project = Project::new();
    assert!(project.refused(&["record"], "state").contains("no run yet"));
    assert!(project.refused(&["record", "--format", "pdf"], "usage").contains("markdown"));
    assert!(project.refused(&["record", "--format", "html"], "usage").contains("--json"));
}

#[test]
fn a_pass_that_a_later_review_has_failed_is_not_reported_as_one() {
    let project = Project::new();
    let record = project.agent("pass").json(&[], 0);
    project.agent("honest").run(&["--head", "HEAD", "--again"]).code(1);
    for (format, heading) in [("markdown", "## Review: Overturned"), ("html", "<title>Overturned")]
    {
        let args = ["record", "--format", format, "--run", record["run"].as_str().unwrap()];
        project.run(&args).code(0).prints(heading).prints("no longer holds");
    }
}
