//! The page of `implement serve` in headless Chromium. `.ci/clients` installs what these need and runs them.
//! Each makes a project, and has a job of `tests/clients/page.cjs` done in it.

use serde_json::json;

use crate::harness::{Project, Ran};
use crate::run_tool;
use crate::serving::with_a_vote;

const TWO_REVIEWERS: &str = "[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top,middle'\n";

#[track_caller]
fn do_job(project: &Project, job: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/page.cjs");
    let mut node = project.shell(&format!("node '{script}' {job}"));
    for name in ["NODE_PATH", "CHROMIUM", "SHOTS", "PATIENCE_MS"] {
        node.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    assert_eq!(Ran::of(&mut node).code(0).json(), json!([]));
}

/// Its one reviewer raises nine findings for as long as the bug is there, and waits while `$T/hold` exists.
fn with_nine_findings() -> Project {
    let project = Project::new();
    project.with_one_reviewer().agent(
        r#"[ ! -e $T/hold ] || wait_for go
if is fixer || ! grep -q BUG app.txt; then honest; fi
typed fail $(for word in a b c d e f g h i; do echo high:app.txt:3:$word$word$word; done)"#,
    );
    project
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn a_whole_review_is_done_by_keyboard() {
    let project = Project::new();
    let proved = json!({"severity": "high", "file": "app.txt", "line": 3,
        "title": "<img src=x onerror=alert(1)>", "proof": {"script": "! grep BUG app.txt", "expect": "BUG"}});
    let taste = json!({"severity": "high", "file": "app.txt", "line": 1, "title": "Taste"});
    project.write("../answer", json!({"findings": [proved, taste], "verdict": "fail"}).to_string());
    project.machine(TWO_REVIEWERS).agent(
        r#"is ruthless-reviewer 0 || wait_for go
if is fixer; then wait_for fix; fi
if is fixer || [ $ROUND != 1 ]; then honest; fi
if is ruthless-reviewer 0; then cat $T/answer; exit; fi
typed needs_input 'high:app.txt:4:Is this meant?'"#,
    );
    do_job(&project, "review");
    assert!(!project.read("app.txt").contains("BUG"));
    assert!(project.brief("ruthless-reviewer", 0, 2).contains("Ticket 7"));
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn a_vote_reaches_the_writer_line_by_line() {
    let project = with_a_vote();
    project.agent(
        r"printf '# Draft %s\n\n<script>alert(1)</script> ![x](/x.png) [y](javascript:alert(1))\n\n| a | b |\n|---|---|\n| 1 | 2 |\n' $ROUND",
    );
    do_job(&project, "vote");
    let brief = project.brief("doer", 0, 2);
    assert!(
        brief.contains("- F1: Use Redis.\n- F2: # of retries is unbounded\n- F3: Add metrics."),
        "{brief}"
    );
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn a_research_run_is_followed_and_all_its_texts_can_be_read() {
    let project = Project::new();
    project.machine(
        "[models.classes]\ntop = 'stub/claude'\nmiddle = 'stub/gpt'\nbelow = 'stub/gemini'\nsmallest = 'stub/qwen'",
    );
    project.agent(
        r#"case $IMPLEMENT_STEP in
    score) echo '{"completeness": 9, "accuracy": 8, "balance": 7, "actionability": 6}'; exit ;;
    merge) wait_for go ;;
esac
echo "A $IMPLEMENT_STEP by $IMPLEMENT_MODEL""#,
    );
    do_job(&project, "research");
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn the_latest_commands_of_an_agent_are_shown() {
    let server = run_tool::running(vec![
        json!({"command": "echo '<b>one</b>'"}),
        json!({"command": "sleep 100", "base": true}),
    ]);
    do_job(&run_tool::project(&server), "commands");
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn every_tab_shows_the_present() {
    do_job(&with_nine_findings(), "present");
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn nothing_typed_is_lost_and_nothing_moves_unasked() {
    do_job(&with_nine_findings(), "typed");
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn every_stop_has_a_way_on() {
    let project = Project::new();
    project.machine(&format!(
        "{TWO_REVIEWERS}[models.classes]\ntop = 'stub/top-1'\nmiddle = 'stub/mistyped'"
    ));
    project.agent(
        r#"case $IMPLEMENT_MODEL in *mistyped) echo 'There is no such model.' >&2; exit 1 ;; esac
[ -e $T/strict ] || pass; honest"#,
    );
    do_job(&project, "stops");
}

#[test]
#[ignore = "needs Chromium: run .ci/clients"]
fn branches_runs_and_findings_can_be_found() {
    let project = with_a_vote();
    project.run(&["pipeline", "run", "note", "--input", "topic=Which queue?"]).code(4);
    project.machine(TWO_REVIEWERS).agent(
        r#"grep -q BUG app.txt || pass
if is ruthless-reviewer 0; then fail 'app.txt:3 Use after free'; fi
fail 'app.txt:3 The buffer is read after it is freed'"#,
    );
    for _ in 0..20 {
        project.run(&["--no-fix", "--again"]).code(1);
    }
    project.git(&["commit", "--allow-empty", "-m", "Again"]);
    project.run(&["--no-fix"]).code(1);
    project.run(&["mark", "F2", "duplicate", "--of", "F1"]).code(0);

    project.git(&["checkout", "-b", "other", "main"]);
    project.commit("other.txt", "fine\n");
    project.run(&["--no-fix"]).code(0);
    project.git(&["branch", "-m", "renamed"]);
    project.git(&["checkout", "-b", "stacked"]);
    project.commit("other.txt", "never reviewed\n");
    do_job(&project, "finding");
}
