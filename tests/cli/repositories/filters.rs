//! Clean and smudge filters, with the real git-crypt. Only checks see what a filter hides.

use std::path::PathBuf;

use crate::children::start;
use crate::harness::{HONEST, Project, Ran, put};

const VALUE: &str = "hunter2-0f9a8b7c6d5e";
const NEEDS_CLEAR_TEXT: &str = "grep -q ^DB_PASSWORD= vault/db.conf";

#[track_caller]
fn sh(project: &Project, script: &str) {
    Ran::of(&mut project.shell(script)).code(0);
}

/// An unlocked repository whose branch adds the encrypted `vault/db.conf`.
fn encrypted() -> Project {
    let project = Project::new();
    sh(&project, "git-crypt init && git-crypt export-key $T/key");
    project.commit(".gitignore", "build/\n");
    project.commit(".gitattributes", "vault/** filter=git-crypt diff=git-crypt\n");
    project.commit("vault/db.conf", format!("DB_PASSWORD={VALUE}\n"));
    project
}

/// The files of our state that have `text` in them.
fn files_containing(project: &Project, text: &str) -> Vec<PathBuf> {
    let mut files = project.stored();
    files.retain(|(_, bytes)| String::from_utf8_lossy(bytes).contains(text));
    files.into_iter().map(|(path, _)| path).collect()
}

#[track_caller]
fn assert_nowhere(project: &Project, text: &str) {
    assert_eq!(files_containing(project, text), Vec::<PathBuf>::new());
}

fn is_encrypted(project: &Project, blob: &str) -> bool {
    let mut show = project.program("git");
    let stored = show.args(["cat-file", "blob", blob]).output().unwrap();
    stored.stdout.starts_with(b"\0GITCRYPT\0")
}

fn last_commits_files(project: &Project) -> String {
    project.git(&["diff", "--name-only", "HEAD~1", "HEAD"])
}

#[test]
fn a_fix_after_the_lock_does_not_commit_the_decrypted_file() {
    let project = encrypted();
    project.run(&["--no-fix"]).code(1);
    sh(&project, "git-crypt lock");
    assert_nowhere(&project, VALUE);
    project.agent(&format!("touch vault/db.conf; {HONEST}"));
    project.run(&["--again"]).code(0);
    assert_eq!(last_commits_files(&project), "app.txt");
    assert_nowhere(&project, VALUE);
}

#[test]
fn while_unlocked_an_agents_git_works_and_shows_no_clear_text() {
    let project = encrypted();
    project.agent(&format!(
        "touch vault/db.conf
         {{ git status --short && git log -p && git diff main && cat vault/db.conf; }} >> $T/seen || exit 1
         {HONEST}"
    ));
    project.run(&[]).code(0);
    let seen = std::fs::read(project.top.join("seen")).unwrap();
    let seen = String::from_utf8_lossy(&seen);
    assert!(seen.contains("+three BUG"), "{seen}");
    assert!(!seen.contains(VALUE), "{seen}");
    assert!(!seen.contains(" M vault"), "{seen}");
}

#[test]
fn checks_get_the_clear_text_and_no_model_gets_it_from_them() {
    let project = encrypted();
    project.machine(&format!(
        "[review]\nchecks = ['{NEEDS_CLEAR_TEXT} && touch vault/db.conf && git diff --exit-code || ! test -e vault', \
         '! grep -q BUG app.txt || ! cat vault/db.conf']"
    ));
    project.agent(&format!("{NEEDS_CLEAR_TEXT} && exit 1; {HONEST}"));
    project.run(&[]).code(0);
    assert!(project.brief("fixer", 0, 1).contains("[DB_PASSWORD]"));
    assert_eq!(last_commits_files(&project), "app.txt");
    assert_nowhere(&project, VALUE);
}

#[test]
fn what_checks_built_from_clear_text_does_not_outlive_them() {
    let project = encrypted();
    project.machine(
        "[review]\nchecks = ['mkdir build && cp vault/db.conf build && touch build/CACHEDIR.TAG && chmod a-w build']",
    );
    project.agent(&format!("test -e build && exit 1; {HONEST}"));
    project.run(&[]).code(0);
    assert_nowhere(&project, VALUE);
}

#[test]
fn caches_stay_if_the_filter_reveals_nothing() {
    let project = Project::new();
    project.commit(".gitignore", "build/\n");
    project.commit(".gitattributes", "app.txt filter=tidy\n");
    project.git(&["config", "filter.tidy.clean", "cat"]);
    project.machine("[review]\nchecks = ['mkdir -p build; touch build/cache']");
    project.agent("test -e build/cache && pass");
    project.run(&[]).code(0);
}

#[test]
fn clear_text_is_not_kept_as_work_after_a_kill_during_the_checks() {
    let project = encrypted();
    project.machine(
        "[review]\nchecks = ['mkdir build; cp vault/db.conf build; cp vault/db.conf copy; mkdir $T/began || exit 0; while test -d $T/began; do sleep 0.05; done']",
    );
    let mut run = start(&mut project.command(&[]));
    project.wait_for("began");
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(files_containing(&project, VALUE).len(), 3);
    sh(&project, "git-crypt lock");
    project.run(&[]).code(0);
    assert_eq!(last_commits_files(&project), "app.txt");
    assert_nowhere(&project, VALUE);
}

#[test]
fn a_fixers_new_file_is_encrypted_and_its_edit_of_ciphertext_is_refused() {
    let project = encrypted();
    let before = project.rev("HEAD:vault/db.conf");
    project.agent(&format!(
        "is fixer && echo more >> vault/db.conf && echo brand-new > vault/new.conf; {HONEST}"
    ));
    let ran = project.run(&[]).code(0);
    ran.says("its change to vault/db.conf was not committed");
    assert_eq!(project.rev("HEAD:vault/db.conf"), before);
    assert!(is_encrypted(&project, "HEAD:vault/new.conf"));
    assert_eq!(project.read("vault/new.conf"), "brand-new\n");
    assert_nowhere(&project, "brand-new");
}

#[test]
fn a_file_whose_filter_has_no_driver_is_never_committed() {
    let project = encrypted();
    sh(&project, "git-crypt lock");
    project.agent(&format!("is fixer && echo brand-new > vault/new.conf; {HONEST}"));
    let ran = project.run(&[]).code(0);
    ran.says("its filter `git-crypt` is locked or not installed");
    assert_eq!(last_commits_files(&project), "app.txt");
    let kept = files_containing(&project, "brand-new");
    assert_eq!(kept.len(), 1);
    assert!(kept[0].ends_with("vault/new.conf"));
}

#[test]
fn a_kept_patch_holds_ciphertext_and_gives_the_file_back() {
    let project = encrypted();
    project.run(&[]).code(0);
    let mut stored = project.stored().into_iter().map(|(path, _)| path);
    let vault = stored.find(|path| path.ends_with("tree/vault")).unwrap();
    put(&vault.join("new.conf"), "brand-new\n");
    project.run(&["clean"]).code(0);
    assert_nowhere(&project, "brand-new");
    sh(&project, "git apply $(find .git/abcd -name unfinished.patch)");
    assert_eq!(project.read("vault/new.conf"), "brand-new\n");
}

#[test]
fn uncommitted_clear_text_reaches_no_reviewer() {
    let project = encrypted();
    project.agent("pass").write("app.txt", "edited\n");
    project.write("vault/new.conf", "brand-new\n");
    project.run(&["--uncommitted"]).code(0);
    sh(&project, "git checkout -q app.txt && git-crypt lock");
    let refusal = project.refused(&["--uncommitted"], "repository");
    assert!(refusal.contains("vault/new.conf"));
    assert!(refusal.contains("git-crypt unlock"));
    assert_nowhere(&project, "brand-new");
}

#[test]
fn a_fix_goes_through_a_filter_that_only_tidies() {
    for (clean, smudge) in [("sed s/four/4/", "cat"), ("sed s/2$/two/", "sed s/two/2/")] {
        let project = Project::new();
        project.commit(".gitattributes", "app.txt filter=tidy\n");
        project.git(&["config", "filter.tidy.clean", clean]);
        project.git(&["config", "filter.tidy.smudge", smudge]);
        project.run(&["--no-land"]).prints("Passed, not landed");
        let fix = project.record()["head"].as_str().unwrap().to_owned();
        let stored = project.git(&["show", &format!("{fix}:app.txt")]);
        let last = if smudge == "cat" { "4" } else { "four" };
        assert_eq!(stored, format!("one\ntwo\nthree\n{last}"));
    }
}
