//! `stats --escapes`: a later fix leads back to the passed change that wrote its lines.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

const ESCAPES: [&str; 2] = ["stats", "--escapes"];

/// `lib.txt` with twenty lines, of which `changed` are replaced.
fn library(changed: &[(usize, &str)]) -> String {
    let line = |number| match changed.iter().find(|(at, _)| *at == number) {
        Some((_, text)) => format!("{text}\n"),
        None => format!("line {number}\n"),
    };
    (1..=20).map(line).collect()
}

fn commit(project: &Project, subject: &str, text: &str) {
    project.write("lib.txt", text).git(&["add", "lib.txt"]);
    project.git(&["commit", "-qm", subject]);
}

/// The branch `paging` has passed with a bug on line 3, and main is checked out.
fn with_a_passed_bug() -> Project {
    let project = Project::new();
    project.agent("pass").with_one_reviewer().git(&["checkout", "main"]);
    commit(&project, "Add the library", &library(&[]));
    project.git(&["checkout", "-b", "paging"]);
    commit(&project, "Add paging", &library(&[(3, "pages = total / size")]));
    project.commit("notes.txt", "paging\n");
    project.run(&[]).code(0);
    project.git(&["checkout", "main"]);
    project
}

fn fix(project: &Project, subject: &str, wrong: &str) {
    commit(project, subject, &project.read("lib.txt").replace(wrong, "mended"));
}

fn shell(project: &Project, script: &str) {
    Ran::of(&mut project.shell(script)).code(0);
}

#[test]
fn a_change_is_found_however_it_was_merged() {
    let other_file = "echo x > other.txt; git add .; git commit -qm Other";
    let same_file = "sed -i 's/line 19/changed/' lib.txt; git commit -qam Other";
    let squash = "git merge --squash paging; git commit -qm 'Add paging'";
    for (before, merge) in [
        ("true", "git merge --ff-only paging"),
        (other_file, "git cherry-pick main..paging"),
        (other_file, squash),
        (same_file, squash),
        (same_file, "git merge --no-edit paging"),
        (same_file, "git cherry-pick main..paging"),
        (
            "git checkout paging; touch unreviewed; git add .; git commit -qm More; git checkout main",
            "git merge --no-ff --no-edit paging",
        ),
    ] {
        let project = with_a_passed_bug();
        shell(&project, &format!("{before}; {merge}; git branch -D paging"));
        fix(&project, "Fix the lost last page", "total / size");
        fix(&project, "Fix an older mistake", "line 9");
        let stats = project.json(&ESCAPES, 0);
        let [lead] = &stats["escapes"]["leads"].as_array().unwrap()[..] else {
            panic!("{before}; {merge}: {}", stats["escapes"]);
        };
        assert_eq!(
            [&lead["fix_subject"], &lead["subject"]],
            ["Fix the lost last page", "Add paging"]
        );
        assert_eq!([&lead["file"], &lead["line"]], [&json!("lib.txt"), &json!(3)]);
        assert_eq!([&stats["totals"]["escapes"], &stats["months"][0]["escapes"]], [1, 1]);
    }
}

#[test]
fn a_record_from_ci_is_matched_by_its_pull_request() {
    let project = with_a_passed_bug();
    let mut record: Value = project.json(&["record"], 0);
    record["pull"] = json!({"repo": "team/shop", "number": 12});
    project.write("../12.json", record.to_string());
    shell(
        &project,
        "sed -i 's/line 19/changed/' lib.txt; git commit -qam Other
         git merge --squash paging; git commit -qm 'Add paging (#12)'; git branch -D paging",
    );
    fix(&project, "Fix <b>paging</b>", "total / size");
    shell(
        &project,
        "git clone -q --no-local . ../fresh; git clone -q --no-local --depth 1 . ../shallow",
    );

    project
        .run(&["-C", "../fresh", "stats", "--escapes", "../12.json"])
        .code(0)
        .prints("1 escape")
        .prints("Pull request 12 passed")
        .prints("ruthless-reviewer: stub/")
        .prints("a lead, not a proof");
    project.run(&["-C", "../fresh", "stats", "--html", "../12.json"]).prints("Fix &lt;b&gt;paging");
    project.run(&["-C", "../fresh", "stats", "--escapes"]).code(0).prints("no change that passed");

    for command in [&["stats", "--escapes", "../12.json"][..], &["calibrate", "harvest"]] {
        let ran = project.run(&[&["-C", "../shallow"], command].concat());
        ran.code(2).says("shallow clone").says("git fetch --unshallow");
    }
    let stats = project.json(&["-C", "../shallow", "stats", "../12.json"], 0);
    assert_eq!(
        [&stats["totals"]["changes"], &stats["totals"]["escapes"]],
        [&json!(1), &Value::Null]
    );
}

#[test]
fn a_fix_within_the_same_change_is_no_escape_and_a_missing_line_is_one() {
    let project = with_a_passed_bug();
    project.git(&["checkout", "paging"]);
    commit(
        &project,
        "Fix the count of pages",
        &library(&[(3, "pages = ceiling"), (4, "show(pages)")]),
    );
    project.run(&[]).code(0);
    shell(&project, "git checkout main; git merge --ff-only paging");
    assert_eq!(project.json(&ESCAPES, 0)["escapes"]["leads"], json!([]));

    let checked = project.read("lib.txt").replace("show(", "check(pages)\nshow(");
    commit(&project, "Fix a crash with no pages", &checked);
    assert_eq!(project.json(&ESCAPES, 0)["escapes"]["leads"][0]["line"], 4);
}

#[test]
fn a_pass_is_not_blamed_for_the_unreviewed_branch_below_it() {
    let project = Project::new();
    project.agent("pass").with_one_reviewer().git(&["checkout", "-b", "lower", "main"]);
    commit(&project, "Add the library", &library(&[]));
    project.run(&[]).code(0);
    shell(&project, "git checkout main; git merge lower; git checkout lower");
    commit(&project, "Add paging", &library(&[(3, "pages = total / size")]));
    project.git(&["checkout", "-b", "upper"]);
    project.commit("notes.txt", "paging\n");
    project.run(&["--base", "lower"]).code(0);
    shell(&project, "git checkout main; git merge --no-ff --no-edit upper");
    fix(&project, "Fix the lost last page", "total / size");
    assert_eq!(project.json(&ESCAPES, 0)["escapes"]["leads"], json!([]));
}

#[test]
fn harvest_prints_no_file_that_is_named_like_a_secret() {
    let project = Project::new();
    project.commit("prod.env", "PASSWORD=the-first-made-up-one\n");
    project.write("prod.env", "PASSWORD=the-second-made-up-one\n");
    project.git(&["commit", "-qam", "Fix the database login"]);
    project.run(&["calibrate", "harvest"]).code(0).omits("made-up");
}
