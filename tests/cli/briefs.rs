//! What reviewers are sent.

use crate::harness::Project;

#[test]
fn briefs_of_one_role_differ_only_in_the_return_path_at_the_end() {
    let project = Project::new();
    let record = project.agent("pass").json(&[], 0);
    let shared = |index: u32| {
        let path = record["rounds"][0]["reviewers"][index as usize]["return"].as_str().unwrap();
        project
            .brief("ruthless-reviewer", index, 1)
            .trim_end()
            .strip_suffix(path)
            .unwrap()
            .to_owned()
    };
    assert_eq!(shared(0), shared(1));
    assert!(shared(0).contains("    3 +three BUG\n"));
    assert!(shared(0).contains("Change app.txt"));
    assert!(project.brief("security-reviewer", 0, 1).contains("needs_input"));
}

#[test]
fn guidance_comes_from_the_base_and_never_from_a_path_on_disk() {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.commit("docs/rules.md", "rule of the base\n");
    std::os::unix::fs::symlink("docs/rules.md", project.repo.join("AGENTS.md")).unwrap();
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "Link"]);
    project.git(&["checkout", "-q", "-B", "feature"]);
    std::fs::write(project.top.join("private"), "private words").unwrap();
    std::os::unix::fs::symlink(project.top.join("private"), project.repo.join("CLAUDE.md"))
        .unwrap();
    project.git(&["add", "."]);
    project.commit("docs/rules.md", "rule of the branch\n");
    project.agent("pass").run(&[]).code(0);
    let brief = project.brief("ruthless-reviewer", 0, 1);
    let (guidance, _) = brief.split_once("## Commit messages").unwrap();
    assert!(guidance.contains("rule of the base"));
    assert!(!guidance.contains("rule of the branch"));
    assert!(!brief.contains("private words"));
}

#[test]
fn later_rounds_hear_of_every_earlier_finding_and_its_outcome() {
    let project = Project::new();
    project.agent("is fixer && answer 'rejected - it is meant so'; [ $ROUND = 2 ] || fail 'app.txt:3 looks wrong'; pass");
    project.run(&[]).code(0);
    let brief = project.brief("security-reviewer", 1, 2);
    assert!(brief.contains("looks wrong"));
    assert!(brief.contains("rejected: it is meant so"));
}

#[test]
fn a_role_file_adds_a_role() {
    let project = Project::new();
    project.settings("").write(".abcd/roles/docs.md", "Check {{ the }} manual.\n");
    project.agent("pass").run(&[]).code(0);
    assert!(project.brief("docs", 1, 1).contains("Check {{ the }} manual."));
    assert_eq!(project.calls().len(), 6);
}

#[test]
fn unread_files_are_named_counted_and_cannot_be_the_whole_change() {
    let project = Project::new();
    project.settings("[review]\nexclude = ['vendor/**']").agent("pass");
    project.commit("vendor/lib.js", "vendored words\n");
    project.commit("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    project.refused(&["--base", "HEAD~2"], "repository");
    project.commit("nul.c", "int visible;\0\n");
    project.run(&[]).code(0).prints("2 changed files not read");
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("vendor/lib.js"));
    assert!(!brief.contains("vendored words"));
    assert!(brief.contains("int visible"));
    let files = &project.record()["rounds"][0]["files"];
    assert_eq!(files[1], serde_json::json!({ "path": "logo.png", "coverage": "binary" }));
}

#[test]
fn over_its_limit_an_agent_gets_the_whole_diff_as_a_file() {
    let project = Project::new();
    let machine = format!(
        "[models.classes]\nmiddle = 'small/a'\nbelow = 'small/b'\n{}context_tokens = 8000",
        project.stub_provider("small")
    );
    let lines: String = (0..9000).map(|line| format!("line number {line}\n")).collect();
    project.machine(&machine).commit("big.txt", lines);
    project.agent("pass").run(&[]).code(4).prints(r#""patch_code": "CODE""#);
    project.agent(
        r#"patch=$(grep -o '/.*change.patch' $BRIEF); grep -q 'line number 8999' "$patch" &&
        echo "{\"patch_code\": \"$(sed -n '$s/.* //p' "$patch")\", \"verdict\": \"pass\"}""#,
    );
    assert_eq!(project.json(&[], 0)["rounds"][0]["files"][0]["coverage"], "offered");
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("big.txt"));
    assert!(!brief.contains("line number 8"));
}

#[test]
fn a_dry_run_shows_the_set_and_writes_nothing() {
    let project = Project::new();
    project
        .run(&["--dry-run"])
        .code(0)
        .prints("below (stub/below-1)")
        .prints("at most 19 calls")
        .prints("bytes");
    assert_eq!(project.json(&["--dry-run", "--no-fix"], 0)["most_calls"], 4);
    assert!(project.calls().is_empty());
    assert!(project.stored().is_empty());
}

#[test]
fn generated_files_get_the_setting_that_would_leave_them_out() {
    let project = Project::new();
    project.agent("pass");
    project.commit_on_main(
        ".gitattributes",
        "*.min.js linguist-generated\n*.unused linguist-generated\n",
    );
    project.commit_on_main(
        "api/.gitattributes",
        "*.pb linguist-generated=true\nown.pb -linguist-generated\n",
    );
    project.git(&["rebase", "-q", "main"]);
    for path in ["web/app.min.js", "api/v1/user.pb", "api/own.pb"] {
        project.commit(path, format!("inside {path}\n"));
    }
    let setting = r#"exclude = ["*.min.js", "api/**/*.pb", "!api/**/own.pb"]"#;
    project.run(&["--dry-run"]).code(0).says("2 files").says(setting);
    project.settings(&format!("[review]\n{setting}"));
    project.run(&[]).code(0).omits("generated");
    assert_eq!(project.brief("security-reviewer", 0, 1).matches("+inside ").count(), 1);
}
