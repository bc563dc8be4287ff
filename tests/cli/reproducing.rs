//! Findings that a test proves: `review.test`.

use serde_json::{Value, json};

use crate::harness::{Project, with_enough_time};

/// One reviewer raises a finding for each name. The fixer mends the bug, runs `edit`, and names these tests.
fn project(names: &[&str], edit: &str) -> Project {
    let project = Project::new();
    let report: String = (1..)
        .zip(names)
        .map(|(id, name)| format!("F{id}: applied - mended [test: {name}] (see a[0])\n"))
        .collect();
    let findings: String =
        (1..=names.len()).map(|id| format!(" high:app.txt:3:Defect{id}")).collect();
    project.write("../report", report).agent(&format!(
        "if is fixer; then sed -i 's/ BUG//' app.txt; mkdir -p tests; {edit}; cat $T/report; exit; fi\n\
         grep -q BUG app.txt && typed fail{findings}; pass"
    ));
    project.settings(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top'\n\
         test = 'printf \"%s\\n\" \"$IMPLEMENT_TEST\" >> $T/names; sh \"tests/$IMPLEMENT_TEST\"'",
    );
    project
}

fn reproduced(record: &Value) -> Value {
    let findings = record["rounds"][0]["reviewers"][0]["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["reproduced"].clone()).collect()
}

#[test]
fn only_a_test_that_fails_without_the_fix_and_passes_with_it_reproduces_a_finding() {
    let project = project(
        &["real", "idle", "broken", "", "helped"],
        "echo '! grep BUG app.txt' > tests/real; : > tests/idle; echo false > tests/broken; \
         echo 'test -e new.txt' > tests/helped; : > new.txt",
    );
    let record = project.json(&["--trust-checks"], 0);
    assert_eq!(reproduced(&record), json!([true, false, false, null, false]));
    assert!(project.brief("fixer", 0, 1).contains("[test: NAME]"));
    let brief = project.brief("ruthless-reviewer", 0, 2);
    assert_eq!(brief.matches("(Reproduced").count(), 1);
    assert_eq!(brief.matches("(Not reproduced").count(), 3);
    for format in ["markdown", "html"] {
        project.run(&["record", "--format", format]).prints("Reproduced: its test");
    }
    assert_eq!(project.json(&["stats"], 0)["reviewers"][0]["reproduced"], 1);
    assert!(!project.read("app.txt").contains("BUG"));
}

#[test]
fn a_test_that_hangs_without_the_fix_reproduces_nothing() {
    with_enough_time(|seconds| {
        let project = project(
            &["hangs"],
            "echo '! grep BUG app.txt || { : > $T/hung; sleep 600; }' > tests/hangs",
        );
        let limit = format!("{seconds}s");
        let ran = project.run(&["--trust-checks", "--json", "--timeout", &limit]);
        if ran.exit != Some(0) || !project.top.join("hung").exists() {
            return false;
        }
        assert_eq!(reproduced(&ran.json()), json!([false]));
        true
    });
}

#[test]
fn a_tests_name_is_only_ever_a_variable() {
    let names = [
        "a/__init__.py::Test_x::test_*b*[1-2]",
        "$(touch $T/ran); `touch $T/ran`x",
        "--help",
        "@options",
    ];
    let project = project(&names, ":");
    assert_eq!(reproduced(&project.json(&["--trust-checks"], 0)), json!(vec![false; 4]));
    assert_eq!(project.read("../names"), format!("{}\n{}\n", names[1], names[0]));
    assert!(!project.top.join("ran").exists());
}

#[test]
fn the_command_needs_trust_and_is_skipped_with_the_checks() {
    let project = project(&["real"], ":");
    assert!(project.refused(&[], "checks").contains("IMPLEMENT_TEST"));
    project.run(&["--no-fix"]).code(1);
    project.refused(&["fix"], "checks");
    assert_eq!(reproduced(&project.json(&["fix", "--no-checks"], 0)), json!([null]));
    assert!(!project.top.join("names").exists());
    assert!(!project.brief("fixer", 0, 1).contains("[test: NAME]"));
}

#[test]
fn a_test_that_is_taken_back_with_the_fix_reproduces_nothing() {
    let project = project(&["new.sh", "old.sh", "kept.sh"], "echo true | tee new.sh > old.sh");
    project.commit("old.sh", "false\n");
    project.commit("kept.sh", "! grep BUG app.txt\n");
    project.settings("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top'\ntest = 'sh \"$IMPLEMENT_TEST\"'");
    assert_eq!(reproduced(&project.json(&["--trust-checks"], 0)), json!([false, false, true]));
}
