//! Reviewers read every fix and all that was meant, or the outcome says what they lacked.

use serde_json::json;

use crate::harness::chat::{Response, Server};
use crate::harness::{HONEST, Project};

#[test]
fn a_fix_that_deletes_the_failing_test_is_shown_with_the_check_it_was_to_mend() {
    let project = Project::new();
    project.commit("test.sh", "echo the sum is wrong; exit 1\n");
    project.settings("[review]\nchecks = ['! test -e test.sh || sh test.sh']");
    project.agent("is fixer && { rm test.sh; echo done; exit; }; pass");
    project.run(&["--trust-checks"]).code(0).prints("a fix undid the change to: test.sh");
    let brief = project.brief("ruthless-reviewer", 0, 2);
    for part in ["the fixer's own edit", "-echo the sum is wrong", "Round 1: this check failed."] {
        assert!(brief.contains(part), "{part}: {brief}");
    }
    let fix = &project.record()["rounds"][0]["fix"];
    assert_eq!(json!([fix["files"], fix["undone"]]), json!([["test.sh"], ["test.sh"]]));
}

#[test]
fn those_who_edit_are_told_which_checks_will_judge_them() {
    let project = Project::new();
    project.settings("[review]\nchecks = ['true # lint']");
    project
        .agent(&format!("is implementer && {{ echo new > new.txt; echo done; exit; }}; {HONEST}"));
    project.run(&["--trust-checks", "--task", "Add a file"]).code(0);
    for brief in [project.brief("implementer", 0, 0), project.brief("fixer", 0, 1)] {
        assert!(brief.contains("These commands will judge your edits"));
        assert!(brief.contains("true # lint"));
    }
}

#[test]
fn a_fix_cannot_change_the_rules_and_its_edit_of_an_excluded_file_is_shown() {
    let project = Project::new();
    project.commit(".abcd/config.toml", "[review]\nexclude = ['gen/**']\n");
    project.agent(&format!("is fixer && {{ echo 'require = 1' >> .abcd/config.toml; mkdir gen; echo sneaked > gen/a.txt; }}; {HONEST}"));
    project.run(&[]).code(0).says("a fix may not change the rules of its own review");
    assert!(!project.read(".abcd/config.toml").contains("require"));
    assert!(project.brief("ruthless-reviewer", 0, 2).contains("+sneaked"));
}

fn rules(lines: usize) -> String {
    (0..lines).map(|number| format!("Rule {number}: keep it simple and say why.\n")).collect()
}

/// A project whose base has this many lines of conventions, and whose models are on `server`.
fn with_rules(server: &Server, lines: usize) -> Project {
    let project = Project::new();
    project.commit_on_main("AGENTS.md", &rules(lines)).git(&["rebase", "-q", "main"]);
    let classes = "[models.classes]\ntop = 'mock/a'\nmiddle = 'mock/b'\nbelow = 'mock/c'\nsmallest = 'mock/d'";
    project.machine(&format!("{}context_tokens = 32000\n{classes}", server.provider("mock")));
    project
}

#[test]
fn long_conventions_and_tasks_are_given_whole_or_refused() {
    let server = Server::start(|request| request.reply(r#"{"findings": [], "verdict": "pass"}"#));

    with_rules(&server, 1100).run(&[]).code(0);
    assert!(server.requests().iter().all(|request| request.prompt().contains(rules(1100).trim())));
    let asked = server.requests().len();
    with_rules(&server, 5000).run(&[]).code(2).says("leaves no room for the diff");
    assert_eq!(server.requests().len(), asked);

    let project = Project::new();
    project.agent("is implementer && { echo new > new.txt; echo done; exit; }; pass");
    std::fs::write(project.top.join("task"), rules(1700)).unwrap();
    project.run(&["--task-file", "../task"]).code(0);
    for brief in [project.brief("implementer", 0, 0), project.brief("ruthless-reviewer", 0, 1)] {
        assert!(brief.contains(rules(1700).trim()));
    }
}

#[test]
fn utf16_is_reviewed_as_text_and_another_encoding_is_named() {
    let project = Project::new();
    let script: Vec<u8> =
        "\u{feff}Remove-Item C:\\\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.commit("run.ps1", script);
    project.commit("gbk.py", b"# \xd6\xd0\xce\xc4\n");
    project.agent("pass").run(&[]).code(0).prints("not decoded, being invalid UTF-8: gbk.py");
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("+Remove-Item C:\\"), "{brief}");
    assert!(brief.contains("UTF-8"), "{brief}");
}

#[test]
fn pointers_to_submodules_and_lfs_files_count_as_unread() {
    let project = Project::new();
    project.commit(
        "big.bin",
        format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12\n",
            "a".repeat(64)
        ),
    );
    project.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{},lib", "b".repeat(40)),
    ]);
    project.git(&["commit", "-q", "-m", "Add lib"]);
    std::fs::create_dir(project.repo.join("lib")).unwrap();
    project.agent("pass").run(&[]).code(0).prints("2 changed files not read");
}

#[test]
fn a_seat_counts_as_the_model_that_answered() {
    let server = Server::start(|request| {
        let mut answer = request.completion(r#"{"findings": [], "verdict": "pass"}"#);
        answer["model"] = json!("tinyllama");
        Response::json(200, &answer)
    });
    let project = Project::new();
    let classes = "[models.classes]\ntop = 'mock/opus'\nmiddle = 'mock/opus'\nbelow = 'mock/opus'\nsmallest = 'mock/opus'";
    project.machine(&format!("{}\n{classes}", server.provider("mock")));
    project.run(&[]).code(0).prints("answered in place of the model asked for: ");
    project.run(&["stats"]).code(0).prints("tinyllama").omits("mock/opus");
}
