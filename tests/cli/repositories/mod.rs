//! Repositories as people have them. Each must come through a whole loop.

mod filters;
mod sparse;

use crate::harness::{HONEST, Project, Ran};

#[track_caller]
fn assert_fixed_and_landed(project: &Project) {
    let start = project.rev("HEAD");
    project.run(&[]).code(0);
    assert_eq!(project.rev("HEAD~1"), start);
    assert_eq!(project.git(&["diff", "--name-only", "HEAD~1", "HEAD"]), "app.txt");
    assert!(!project.read("app.txt").contains("BUG"));
    assert!(project.brief("ruthless-reviewer", 0, 1).contains("3 +three BUG"));
    project.run(&["verify"]).code(0);
}

/// Goes on in a clone, made with `flags`, that has `feature` checked out.
fn cloned(mut project: Project, flags: &[&str]) -> Project {
    project.git(&["config", "uploadpack.allowFilter", "true"]);
    project.git(&["checkout", "-q", "@{-1}"]);
    let url = format!("file://{}", project.repo.display());
    project.git(&[&["clone", "-q", "--branch", "feature"], flags, &[&url, "../clone"]].concat());
    project.repo = project.top.join("clone");
    project
}

/// Whether git can run `args`. In CI it must.
fn git_supports(project: &Project, args: &[&str]) -> bool {
    let works = project.program("git").args(args).output().unwrap().status.success();
    if !works {
        let is_ci = std::env::var_os("CI").is_some();
        assert!(!is_ci, "CI needs a git that can run {args:?}");
        eprintln!("skipped: this git cannot run {args:?}");
    }
    works
}

#[test]
fn from_a_subdirectory() {
    let project = Project::new();
    std::fs::create_dir(project.repo.join("sub")).unwrap();
    Ran::of(project.command(&[]).current_dir(project.repo.join("sub"))).code(0);
    assert!(!project.read("app.txt").contains("BUG"));
}

#[test]
fn a_linked_worktree_with_an_awkward_name() {
    let mut project = Project::new();
    project.git(&["worktree", "add", "-q", "-b", "work", "../é [a]: b"]);
    project.repo = project.top.join("é [a]: b");
    assert_fixed_and_landed(&project);
}

#[test]
fn a_detached_head() {
    let project = Project::new();
    let feature = project.rev("feature");
    project.git(&["checkout", "-q", "--detach"]);
    assert_fixed_and_landed(&project);
    assert_eq!(project.rev("feature"), feature);
}

#[test]
fn a_default_branch_with_another_name() {
    let project = Project::new();
    project.git(&["branch", "-m", "main", "stable"]);
    project.git(&["checkout", "-q", "stable"]);
    project.git(&["checkout", "-q", "feature"]);
    assert_fixed_and_landed(&cloned(project, &[]));
    let local = Project::new();
    local.git(&["branch", "-m", "main", "stable"]);
    local.git(&["branch", "another"]);
    assert_fixed_and_landed(&local);
    local.git(&["reflog", "expire", "--expire=now", "--all"]);
    assert!(local.refused(&["--again"], "repository").contains("--base"));
    local.git(&["branch", "-D", "another"]);
    assert_eq!(local.json(&["--again"], 0)["base"], local.rev("stable"));
}

#[test]
fn the_base_merged_into_the_branch_is_not_reviewed() {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.commit("theirs.txt", "somebody else's\n");
    project.git(&["checkout", "-q", "feature"]);
    project.git(&["merge", "-q", "--no-edit", "main"]);
    assert_fixed_and_landed(&project);
    assert!(!project.brief("ruthless-reviewer", 0, 1).contains("theirs.txt"));
}

#[test]
fn other_object_and_ref_formats() {
    assert_fixed_and_landed(&Project::made_with(&["--object-format=sha256"]));
    if git_supports(&Project::empty(), &["init", "--ref-format=reftable"]) {
        assert_fixed_and_landed(&Project::made_with(&["--ref-format=reftable"]));
    }
}

#[test]
fn partial_and_shared_clones() {
    for flags in [&["--filter=blob:none"][..], &["--filter=tree:0"], &["--reference", "."]] {
        assert_fixed_and_landed(&cloned(Project::new(), flags));
    }
}

#[test]
fn a_shallow_clone_works_once_it_has_the_merge_base() {
    let project = cloned(Project::new(), &["--depth=1", "--no-single-branch"]);
    assert!(project.refused(&[], "repository").contains("--unshallow"));
    project.git(&["fetch", "-q", "--deepen=1"]);
    assert_fixed_and_landed(&project);
}

#[test]
fn a_jujutsu_workspace_is_not_taken_for_the_repository_around_it() {
    let mut project = Project::new();
    project.agent("pass").write(".jj/.gitignore", "/*\n");
    project.write("inner/.jj/repo", "../../.jj/repo");
    project.write("inner/src/app.txt", "BUG\n");
    project.run(&[]).code(0);
    project.write("app.txt", "edited\n");
    let outer = project.run(&["--uncommitted"]).code(0);
    outer.says("inner/ is a repository of its own").says("1 file");
    project.repo = project.repo.join("inner/src");
    let refusal = project.refused(&["--again"], "repository");
    assert!(refusal.contains("inner is a Jujutsu workspace"), "{refusal}");
    assert!(refusal.contains("worktree add"), "{refusal}");
}

#[test]
fn a_submodule_is_there_for_checks_and_edits_in_it_are_reported() {
    let project = Project::new();
    project.git(&["clone", "-q", ".", "../library"]);
    project.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        "../library",
        "lib",
    ]);
    project.git(&["config", "-f", ".gitmodules", "submodule.lib.ignore", "all"]);
    project.git(&["commit", "-qam", "Add a library"]);
    project.git(&["config", "submodule.recurse", "true"]);
    project.machine("[review]\nchecks = ['test -e lib/app.txt']");
    project.agent(&format!("is fixer && echo x > lib/app.txt; {HONEST}"));
    assert_fixed_and_landed(&project);
    assert!(project.brief("ruthless-reviewer", 0, 1).contains("+Subproject commit"));
    project.run(&["status"]).prints("edits in lib were not committed");
}

#[test]
fn large_file_storage_keeps_its_pointers() {
    let project = Project::new();
    if !git_supports(&project, &["lfs", "install", "--local"]) {
        return;
    }
    project.commit(".gitattributes", "*.dat filter=lfs diff=lfs merge=lfs -text\n");
    project.commit("big.dat", "real content\n");
    project.agent(&format!("grep -q 'real content' big.dat && touch big.dat || exit 1; {HONEST}"));
    assert_fixed_and_landed(&project);
}

#[test]
fn fixes_are_signed_when_the_user_signs_and_kept_when_signing_fails() {
    let project = Project::new();
    let signer = "#!/bin/sh\ncat > /dev/null\ntest ! -e $T/locked || exit 1\nprintf '\\n[GNUPG:] SIG_CREATED x\\n' >&2\necho signature\n";
    project.script(&project.top.join("signer"), signer);
    project.git(&["config", "gpg.program", project.top.join("signer").to_str().unwrap()]);
    project.git(&["config", "commit.gpgsign", "true"]);
    assert_fixed_and_landed(&project);
    assert!(project.git(&["cat-file", "commit", "HEAD"]).contains("gpgsig"));
    project.commit("app.txt", "another BUG\n");
    project.signal("locked");
    let before = project.rev("HEAD");
    project.run(&[]).code(4);
    assert_eq!(project.rev("HEAD"), before);
    std::fs::remove_file(project.top.join("locked")).unwrap();
    let fixes = || project.calls().iter().filter(|call| call.starts_with("fixer")).count();
    let paid = fixes();
    project.run(&[]).code(0);
    assert!(project.git(&["cat-file", "commit", "HEAD"]).contains("gpgsig"));
    assert_eq!(fixes(), paid, "the fix was kept");
}

#[test]
fn a_half_finished_rebase_is_refused_with_its_cure() {
    let project = Project::new();
    project.git(&["-c", "sequence.editor=echo break >", "rebase", "-qi", "main"]);
    assert!(project.refused(&[], "repository").contains("git rebase --continue"));
}

#[test]
fn every_kind_of_file_and_name_is_shown() {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.commit("old name.txt", "a\nb\nc\nd\n");
    project.commit("doomed.txt", "last words\n");
    project.git(&["checkout", "-q", "feature"]);
    project.git(&["rebase", "-q", "main"]);
    project.git(&["mv", "old name.txt", "new [é]: name.txt"]);
    project.git(&["rm", "-q", "doomed.txt"]);
    std::os::unix::fs::symlink("/etc/hostname", project.repo.join("link")).unwrap();
    project
        .write("dos.txt", "crlf\r\n")
        .write("latin.txt", b"caf\xe9\n")
        .write("-a\nb", "odd\n")
        .git(&["add", "."]);
    // From now on git calls dos.txt modified in every fresh checkout.
    project.commit(".gitattributes", "*.txt text\n");
    project.agent(&format!(
        "in_prose; [ $ROUND = 1 ] && is security-reviewer && fail '`new [é]: name.txt:2` is odd'; {HONEST}"
    ));
    assert_fixed_and_landed(&project);
    let brief = project.brief("ruthless-reviewer", 0, 1);
    for shown in [
        "new [é]: name.txt (renamed from old name.txt)",
        "-last words",
        "+/etc/hostname",
        "+crlf\n",
        "+caf",
        "-a<U+000A>b",
    ] {
        assert!(brief.contains(shown), "{shown}");
    }
    assert_eq!(project.record()["rounds"][0]["reviewers"][2]["findings"][0]["in_tree"], true);
}

#[test]
fn neither_settings_nor_attributes_change_what_a_reviewer_sees() {
    let project = Project::new();
    project
        .agent("grep -q \"$(printf '\\r')\" app.txt || pass")
        .commit(".gitattributes", "* -diff export-ignore\n");
    let seen = || {
        project.run(&["--again"]).code(0);
        project.run(&["clean"]).code(0);
        project.brief("ruthless-reviewer", 0, 1).rsplit_once("/.git/").unwrap().0.to_owned()
    };
    let plain = seen();
    assert!(plain.contains("+three BUG"));
    let settings = "diff.external=false diff.context=0 diff.noprefix=true color.ui=always log.showSignature=true \
                    core.autocrlf=true core.abbrev=5 i18n.logOutputEncoding=UTF-16 status.showUntrackedFiles=no core.splitIndex=true";
    for (key, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        project.git(&["config", key, value]);
    }
    project.git(&["replace", &project.rev("HEAD:app.txt"), &project.rev("main:app.txt")]);
    assert_eq!(seen(), plain);
}

#[test]
fn started_from_a_commit_hook_it_reviews_what_is_being_committed() {
    let project = Project::new();
    let hook = format!("#!/bin/sh\nexec '{}' --staged\n", env!("CARGO_BIN_EXE_implement"));
    project.script(&project.repo.join(".git/hooks/pre-commit"), &hook);
    let commit = || Ran::of(project.program("git").args(["commit", "-qam", "More"]));
    project.write("app.txt", "another BUG\n");
    commit().code(1).says("app.txt:1");
    project.write("app.txt", "fine\n");
    commit().code(0);
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn names_that_are_one_file_on_this_disk_are_refused_before_any_call() {
    let project = Project::new();
    project.commit("App.TXT", "twin\n");
    project.git(&["config", "core.ignoreCase", "true"]);
    assert!(project.refused(&[], "repository").contains("`App.TXT` and `app.txt`"));
}

#[test]
fn a_fix_that_renames_a_file_by_case_lands_whole_whatever_git_believes_of_the_disk() {
    let project = Project::new();
    project.git(&["config", "core.ignoreCase", "true"]);
    project.agent("is fixer && { mv app.txt App.txt; sed -i 's/ BUG//' App.txt; answer applied; }; [ -e app.txt ] && honest; pass");
    project.run(&[]).code(0);
    assert_eq!(project.git(&["ls-files"]), "App.txt");
    assert_eq!(project.git(&["status", "--short"]), "");
}
