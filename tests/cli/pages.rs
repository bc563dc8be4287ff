//! The HTML reports in headless Chromium. `.ci/clients` installs what they need and runs them.

use std::process::Command;

use serde_json::{Value, json};

use crate::formats::{HOSTILE, rejected_draft, report, run_with_every_outcome};
use crate::harness::{Project, Ran, put};
use crate::stats::saved_record;

/// Opens `page`, clicks each of `filters`, and checks what must hold of every page.
#[track_caller]
fn visit(project: &Project, page: &str, filters: &[&str]) -> Value {
    let file = project.top.join("page.html");
    put(&file, page);
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/report.cjs"));
    let seen = Ran::of(node.arg(file).args(filters)).code(0).json();
    for none in ["requests", "complaints", "overflows"] {
        assert_eq!(seen[none], json!([]), "{none}");
    }
    assert_eq!(seen["active"], 0, "a script, an image or a link out");
    assert_ne!(seen["backgrounds"][0], seen["backgrounds"][1], "light and dark");
    seen
}

#[track_caller]
fn assert_shows(seen: &Value, words: &[&str]) {
    let text = seen["text"].as_str().unwrap();
    for words in words {
        assert!(text.contains(words), "{words} in {text}");
    }
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn the_run_page_shows_text_as_text_and_filters_its_findings() {
    let project = run_with_every_outcome();
    let filters = ["is-standing", "is-any", "by-0", "is-struck", "by-2"];
    let seen = visit(&project, &report(&project, "html"), &filters);
    assert_shows(&seen, &[HOSTILE, "three BUG", "line 1 is unchanged", "top (stub/top-1)"]);
    assert_eq!(seen["shown"], json!([["F3"], ["F3", "F2", "F4", "F1"], ["F2", "F1"], ["F1"], []]));
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn the_pipeline_page_shows_text_as_text() {
    let project = rejected_draft();
    let seen = visit(&project, &report(&project, "html"), &[]);
    assert_shows(&seen, &[HOSTILE, "draft 2 <script>", "No paging."]);
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn the_statistics_page_draws_its_charts_and_shows_text_as_text() {
    let project = Project::new();
    let model = "p/<img src=x onerror=alert(1)>";
    for number in 0..5 {
        let record = saved_record(number).to_string().replace("p/below", model);
        project.write(&format!("{number}.json"), record);
    }
    let page = Ran::of(&mut project.shell("implement stats --html *.json")).code(0);
    let seen = visit(&project, &page.stdout, &[]);
    assert_shows(
        &seen,
        &[model, "Sole catches against cost", "Overlap of findings", "95% interval"],
    );
    assert_eq!(seen["points"], 2);
}
