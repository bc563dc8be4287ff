//! A user whose checkout is sparse. Ours is too, and what is left out is neither lost nor overlooked.

use crate::harness::{HONEST, Project, Ran};

/// A blobless clone that has checked out only the top and `near`. The branch changes `app.txt` and
/// `far/changed [1].txt`, and leaves `far/away.txt` alone.
fn sparse_clone(flags: &str) -> Project {
    let mut project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.commit("near/by.txt", "near\n");
    project.commit("far/away.txt", "far\n");
    project.git(&["checkout", "-q", "feature"]);
    project.git(&["rebase", "-q", "main"]);
    project.commit("far/changed [1].txt", "changed\n");
    let clone = format!(
        "git checkout -q main; git config uploadpack.allowFilter true
         git clone -q --filter=blob:none --sparse --branch feature file://$PWD ../clone
         git -C ../clone sparse-checkout set {flags}"
    );
    Ran::of(&mut project.shell(&clone)).code(0);
    project.repo = project.top.join("clone");
    project
}

fn last_commits_files(project: &Project) -> String {
    project.git(&["diff", "--name-only", "HEAD~1", "HEAD"])
}

#[test]
fn agents_get_the_users_files_and_the_changed_ones_and_no_more_is_fetched() {
    for flags in ["near", "--sparse-index near", "--no-cone /app.txt /near/"] {
        let project = sparse_clone(flags);
        project.agent(&format!(
            "test -z \"$(git status --short)\" && git reset -q --hard || exit 1
             test -e near/by.txt && test -e 'far/changed [1].txt' && test ! -e far/away.txt || exit 1
             {HONEST}"
        ));
        project.run(&["--sub-agents", "1"]).code(0);
        assert_eq!(last_commits_files(&project), "app.txt", "{flags}");
        assert!(project.brief("fixer", 0, 1).contains("is sparse"));
        let objects = project.git(&["rev-list", "--objects", "--missing=print", "HEAD"]);
        let missing = format!("?{}", project.rev("HEAD:far/away.txt"));
        assert!(objects.contains(&missing), "{flags}");
        assert!(!project.repo.join("far").exists());
    }
}

#[test]
fn our_checkout_follows_the_users_patterns() {
    let project = sparse_clone("near");
    for (command, is_there) in
        [("reapply", false), ("add far", true), ("set near", false), ("disable", true)]
    {
        Ran::of(&mut project.shell(&format!("git sparse-checkout {command}"))).code(0);
        project.agent("test -e far/away.txt && pass; fail 'app.txt:1 is alone'");
        let code = if is_there { 0 } else { 1 };
        project.run(&["--again", "--no-fix"]).code(code);
    }
}

#[test]
fn a_check_sees_every_file() {
    let project = sparse_clone("near");
    project.agent("pass").run(&[]).code(0);
    project.machine("[review]\nchecks = ['! { grep -q BUG app.txt && grep -qx far far/*; }']");
    project.agent(HONEST).run(&["--again"]).code(0);
    assert_eq!(project.record()["rounds"][0]["checks"][0]["passed"], false);
    assert_eq!(last_commits_files(&project), "app.txt");
}

#[test]
fn a_fixer_can_check_out_more_and_edit_it() {
    let project = sparse_clone("near");
    project.agent(&format!(
        "is fixer && git sparse-checkout add far && echo more >> far/away.txt && echo new > far/new.txt; {HONEST}"
    ));
    project.run(&[]).code(0);
    assert_eq!(project.git(&["show", "HEAD:far/away.txt"]), "far\nmore");
    assert_eq!(project.git(&["show", "HEAD:far/new.txt"]), "new");
}

#[test]
fn a_fixer_gets_the_file_that_a_finding_cites() {
    let project = sparse_clone("near");
    project.agent(
        "is fixer && echo more >> far/away.txt && answer applied
         [ $ROUND = 1 ] && fail 'far/away.txt:1 is too short'; pass",
    );
    project.run(&[]).code(0);
    assert_eq!(project.git(&["show", "HEAD:far/away.txt"]), "far\nmore");
}

#[test]
fn a_fixer_cannot_drop_a_file_that_it_never_saw() {
    for trick in [
        "echo more >> far/away.txt",
        "mkdir far/away.txt; touch far/away.txt/inside",
        "rm -r far; touch far",
        "rm .git/index; git read-tree HEAD; git add -A",
        "rm -r .git",
        "mkdir $T/mine; touch $T/mine/away.txt; rm -r far; ln -s $T/mine far",
    ] {
        let project = sparse_clone("near");
        project.agent(&format!("is fixer && {{ {trick}; }} >&2; {HONEST}"));
        project.run(&[]).code(0).says("sparse checkout");
        let kept = project.git(&["show", "HEAD:far/away.txt"]);
        assert_eq!(kept, "far", "{trick}");
        let mine = project.top.join("mine");
        assert_eq!(mine.exists(), mine.join("away.txt").exists());
    }
}

#[test]
fn a_reviewer_may_check_out_more_but_not_write_what_is_left_out() {
    let project = sparse_clone("near");
    project.agent("once more && git sparse-checkout add far; pass");
    project.run(&[]).code(0);
    project.agent("echo planted > far/away.txt; pass");
    let ran = project.run(&["--again"]).code(4);
    ran.prints("changed the checkout (far/away.txt)");
}

#[test]
fn an_uncommitted_edit_outside_the_patterns_is_reviewed() {
    let project = sparse_clone("near");
    project.agent("pass").write("app.txt", "edited\n");
    project.write("far/away.txt", "far\nand edited\n");
    project.run(&["--uncommitted"]).code(0).says("2 files");
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("+and edited"));
}
