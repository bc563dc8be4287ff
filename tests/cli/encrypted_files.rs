//! What agents and checks can do to files that the real git-crypt encrypts.

use crate::harness::{HONEST, Project, Ran};

const CLEAR_TEXT: &str = "we buy the other company in March";

#[track_caller]
fn sh(project: &Project, script: &str) {
    Ran::of(&mut project.shell(script)).code(0);
}

/// An unlocked repository whose branch adds the encrypted `vault/a.txt`.
fn encrypted() -> Project {
    let project = Project::new();
    sh(&project, "git-crypt init");
    project.commit(".gitattributes", "vault/** filter=git-crypt diff=git-crypt\n");
    project.commit("vault/a.txt", format!("{CLEAR_TEXT}\nthree BUG\n"));
    project
}

/// Has a fixer run `script`, which makes `copy` from `vault/a.txt`, beside its real fix.
#[track_caller]
fn assert_refused_and_kept(project: &Project, script: &str, copy: &str) {
    project.agent(&format!("is fixer && {{ {script}; }}; {HONEST}"));
    let ran = project.run(&[]).code(0);
    ran.says(&format!("its change to {copy} was not committed"));
    assert_eq!(project.git(&["diff", "--name-only", "HEAD~1", "HEAD"]), "app.txt", "{script}");
    assert!(project.stored().iter().any(|(path, _)| path.ends_with(copy)), "{script}");
}

#[track_caller]
fn assert_clear_text_is_nowhere(project: &Project) {
    for (path, bytes) in project.stored() {
        assert!(!String::from_utf8_lossy(&bytes).contains(CLEAR_TEXT), "{}", path.display());
    }
}

#[test]
fn moved_or_copied_ciphertext_is_kept_and_never_committed() {
    for (script, copy) in [
        ("git mv vault/a.txt vault/b.txt", "vault/b.txt"),
        ("git mv vault/a.txt b.txt", "b.txt"),
        ("cp vault/a.txt vault/b.txt && echo more >> vault/b.txt", "vault/b.txt"),
    ] {
        let project = encrypted();
        assert_refused_and_kept(&project, script, copy);
        assert!(project.read("vault/a.txt").contains(CLEAR_TEXT));
    }
}

#[test]
fn a_move_while_locked_does_not_delete_the_file() {
    let project = encrypted();
    sh(&project, "git-crypt lock");
    assert_refused_and_kept(&project, "git mv vault/a.txt vault/b.txt", "vault/b.txt");
}

#[test]
fn a_move_is_refused_under_any_filter_that_encodes() {
    let project = Project::new();
    project.git(&["config", "filter.code.clean", "base64"]);
    project.git(&["config", "filter.code.smudge", "base64 -d"]);
    project.commit(".gitattributes", "vault/** filter=code\n");
    project.commit("vault/a.txt", CLEAR_TEXT);
    assert_refused_and_kept(&project, "git mv vault/a.txt b.txt", "b.txt");
}

#[test]
fn a_file_that_is_only_tidied_can_be_moved_and_an_encrypted_one_deleted() {
    let project = encrypted();
    project.git(&["config", "filter.tidy.clean", "sed s/untidy/tidy/"]);
    project.commit("notes/.gitattributes", "*.txt filter=tidy\n");
    project.commit("notes/a.txt", "some notes\n");
    project.agent(&format!(
        "is fixer && git mv notes/a.txt notes/b.txt && git rm -q vault/a.txt; {HONEST}"
    ));
    project.run(&[]).code(0);
    assert_eq!(project.git(&["ls-files", "notes/*.txt", "vault"]), "notes/b.txt");
}

#[test]
fn lines_that_a_check_prints_from_clear_text_are_masked_but_not_in_the_diff() {
    let project = encrypted();
    project.machine("[review]\nchecks = ['cat vault/a.txt; ! grep -qs BUG app.txt']");
    project.run(&[]).code(0);
    let brief = project.brief("fixer", 0, 1);
    assert!(brief.contains("[a hidden line of vault/a.txt]"), "{brief}");
    assert_clear_text_is_nowhere(&project);

    // The branch's bug is also a line of the encrypted file, and reviewers must still see it.
    let project = encrypted();
    project.machine("[review]\nchecks = ['cat vault/a.txt']");
    project.run(&[]).code(0);
    assert!(project.brief("ruthless-reviewer", 0, 1).contains("+three BUG"));
}

#[test]
fn clear_text_that_a_check_copies_into_a_committed_file_is_masked() {
    let project = encrypted();
    project.machine("[review]\nchecks = ['! grep -qs BUG app.txt || cat vault/a.txt >> app.txt']");
    project.run(&[]).code(0);
    let brief = project.brief("fixer", 0, 1);
    assert!(brief.contains("+[a hidden line of vault/a.txt]"), "{brief}");
    assert_clear_text_is_nowhere(&project);
}
