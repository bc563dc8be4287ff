//! Nothing that a person or an agent wrote is overwritten or deleted. It is kept, and we say where.

use std::fs;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::children::{signal, start};
use crate::harness::{HONEST, Project, Ran, both_or_alternate, put, with_enough_time};
use crate::released::{old_checkout, restored};

/// The fixer edits a file but never mends the bug.
const FUTILE: &str = "is fixer && echo more >> notes.txt && answer 'applied - tried'; honest";

/// Checks that `text` is in a file, or under a directory, that the command named.
#[track_caller]
fn assert_kept(ran: &Ran, project: &Project, text: &str) {
    let said = format!("{} {}", ran.stdout, ran.stderr);
    let paths = said.split_whitespace().filter(|word| word.starts_with('/'));
    let mut grep = project.program("grep");
    grep.args(["-rqsF", text, "/dev/null"])
        .args(paths.map(|path| path.trim_end_matches(['.', ':', ',', ';'])));
    assert!(grep.status().unwrap().success(), "no `{text}` in: {said}");
}

fn checkout(project: &Project) -> PathBuf {
    let mut all = project.top.join("home/.local/state/abcd/checkouts").read_dir().unwrap();
    all.next().unwrap().unwrap().path().join("tree")
}

/// Fails a run that has made one fix, and returns the branch of that fix.
fn failed_with_a_fix(project: &Project) -> String {
    let record = project.agent(FUTILE).json(&["--fix-rounds", "1"], 1);
    format!("implement/{}", record["run"].as_str().unwrap())
}

/// Steps a host's run as far as its fixer, who edits the checkout and writes its report.
fn fixed_by_a_host(project: &Project) -> (String, PathBuf) {
    let routes = ["ruthless-reviewer=command", "security-reviewer=command"];
    let handed = &project.json(&["step", "--route", routes[0], "--route", routes[1]], 0)["handed"];
    let report = handed["return"].as_str().unwrap();
    let tree = Path::new(handed["worktree"].as_str().unwrap());
    put(&tree.join("app.txt"), "mended by the host\n");
    put(Path::new(report), "F1: applied");
    (report.to_owned(), tree.to_owned())
}

fn move_repository(project: &mut Project) -> PathBuf {
    let old = std::mem::replace(&mut project.repo, project.top.join("moved"));
    fs::rename(&old, &project.repo).unwrap();
    old
}

#[test]
fn a_persons_commit_on_the_fix_branch_is_never_overwritten() {
    let project = Project::new();
    let branch = failed_with_a_fix(&project);
    project.git(&["checkout", "-q", &branch]);
    let mine = project.commit("mine.txt", "mine\n");
    project.git(&["checkout", "-q", "feature"]);
    for command in [&["fix"][..], &["--fix-rounds", "2"]] {
        assert!(project.refused(command, "state").contains("git merge --ff-only"));
    }
    assert_eq!(project.rev(&branch), mine);
}

#[test]
fn a_commit_made_on_the_fix_branch_during_a_run_keeps_that_branch() {
    let project = Project::new();
    project.agent(&format!("is fixer && [ $ROUND = 2 ] && exit 1; {FUTILE}"));
    let branch = format!("implement/{}", project.json(&[], 4)["run"].as_str().unwrap());
    project.git(&["checkout", "-q", &branch]);
    let mine = project.commit("mine.txt", "mine\n");
    project.git(&["checkout", "-q", "feature"]);
    let record = project.agent(HONEST).json(&[], 0);
    assert_eq!(project.rev(&branch), mine);
    assert_eq!(project.rev(record["fix_branch"].as_str().unwrap()), project.rev("feature"));
}

#[test]
fn a_fix_branch_that_is_checked_out_moves_with_its_files() {
    let project = Project::new();
    let branch = failed_with_a_fix(&project);
    project.git(&["checkout", "-q", &branch]);
    project.run(&["fix"]).code(1);
    assert_eq!(project.read("notes.txt"), "more\nmore\n");
    assert_eq!(project.git(&["status", "--short"]), "");

    let before = project.write("notes.txt", "my edit\n").rev("HEAD");
    project.run(&["fix"]).code(1).says("is in use");
    assert_eq!(project.rev("HEAD"), before);
    assert_eq!(project.read("notes.txt"), "my edit\n");
}

#[test]
fn a_pipelines_output_never_replaces_an_edit() {
    let project = Project::new();
    let file = "id: one\nphases: [{ id: a, kind: plan, doer: { class: top } }]";
    project.write("one.yaml", file).write("out.md", "older words\n").agent("echo Text.");
    let run = ["pipeline", "run", "one.yaml", "--output", "out.md"];
    assert_kept(&project.run(&run).code(0), &project, "older words");
    project.run(&run).code(0);
    project.write("out.md", "my edit\n");
    assert!(project.refused(&run, "usage").contains("has been edited"));
    assert_eq!(project.read("out.md"), "my edit\n");
}

#[test]
fn a_reviewed_file_that_is_also_the_output_keeps_a_later_edit() {
    let project = Project::new();
    let file = "id: one\nphases: [{ id: a, kind: review_only, artifact: { file: doc.md }, \
                reviewer: { candidates: [{ class: top }] } }]";
    project.write("one.yaml", file).write("doc.md", "First.\n").agent("exit 1");
    project.run(&["pipeline", "run", "one.yaml", "-o", "doc.md"]).code(4);
    project.write("doc.md", "Second.\n").agent("pass");
    project.run(&["pipeline", "resume", "-o", "doc.md"]).code(2);
    assert_eq!(project.read("doc.md"), "Second.\n");
}

#[test]
fn a_hosts_fix_is_taken_under_another_state_directory() {
    let project = Project::new();
    let (report, _) = fixed_by_a_host(&project);
    let mut receipt = project.command(&["receipt", &report]);
    Ran::of(receipt.env("XDG_STATE_HOME", project.top.join("sandbox"))).code(0);
    project.run(&["step"]).code(0);
    assert_eq!(project.read("app.txt"), "mended by the host\n");
}

#[test]
fn a_hosts_fix_is_taken_from_inside_the_checkout() {
    let project = Project::new();
    let (report, tree) = fixed_by_a_host(&project);
    Ran::of(project.command(&["receipt", &report]).current_dir(tree)).code(0);
    project.run(&["step"]).code(0);
    assert_eq!(project.read("app.txt"), "mended by the host\n");
}

#[test]
fn a_hosts_fix_is_taken_after_the_repository_has_moved() {
    let mut project = Project::new();
    let (report, _) = fixed_by_a_host(&project);
    move_repository(&mut project);
    project.run(&["receipt", &report.replace("/repo/", "/moved/")]).code(0);
    project.run(&["step"]).code(0);
    assert_eq!(project.read("app.txt"), "mended by the host\n");
}

#[test]
fn edits_made_after_a_receipt_are_kept() {
    let project = Project::new();
    let (report, tree) = fixed_by_a_host(&project);
    project.run(&["receipt", &report]).code(0);
    put(&tree.join("app.txt"), "an afterthought\n");
    assert_kept(&project.run(&["step"]).code(0), &project, "+an afterthought");
    assert_eq!(project.read("app.txt"), "mended by the host\n");
}

#[test]
fn every_kind_of_work_in_the_checkout_is_kept_by_clean_and_by_the_next_run() {
    let edits = [
        "echo precious >> app.txt",
        "echo precious > new.txt",
        "echo precious > notes.log",
        "echo precious >> app.txt; git commit -qam Mine",
        "echo precious >> app.txt; git stash -q",
        "echo precious > new.txt; git stash -qu",
        "git checkout -qb side; echo precious >> app.txt; git commit -qam Mine; git checkout -q @{-1}",
        "echo precious > new.txt; git add new.txt; rm new.txt",
        "git init -q inner; echo precious > inner/file",
        "echo precious >> app.txt; echo rubbish > ../index",
    ];
    for (index, edit) in edits.iter().enumerate() {
        for command in both_or_alternate(["clean", "--again"], index) {
            let project = Project::new();
            project.agent("pass").commit(".gitignore", "*.log\n");
            project.run(&[]).code(0).omits("kept");
            Ran::of(project.shell(edit).current_dir(checkout(&project))).code(0);
            let ran = project.run(&[command]).code(0).omits("+precious");
            assert_kept(&ran, &project, "precious");
            project.run(&["--again"]).code(0).omits("kept");
        }
    }
}

/// Where the clock is coarse, an edit just after the checkout leaves the file's time as it was.
#[test]
fn an_edit_that_keeps_the_files_size_and_time_is_kept() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    let path = checkout(&project).join("app.txt");
    let before = path.metadata().unwrap();
    put(&path, "one\ntwo\nprecious!\nfour\n");
    let file = fs::File::open(&path).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
    assert_eq!(file.metadata().unwrap().len(), before.len());
    assert_kept(&project.run(&["--again"]).code(0), &project, "precious");
}

#[test]
fn each_attempt_of_a_fixer_that_crashes_is_kept() {
    let project = Project::new();
    let attempt = |words: &str| {
        project.agent(&format!("is fixer && echo {words} >> app.txt && exit 1; honest"));
        project.run(&[]).code(4)
    };
    let first = attempt("first");
    let second = attempt("second");
    assert_kept(&first, &project, "+first");
    assert_kept(&second, &project, "+second");
}

#[test]
fn nothing_that_an_agent_does_with_git_reaches_the_users_repository() {
    let project = Project::new();
    project.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    project.git(&["remote", "add", "origin", project.top.join("remote.git").to_str().unwrap()]);
    project.git(&["tag", "v1", "main"]);
    project.write("app.txt", "stashed work\n").git(&["stash", "-q"]);
    project.agent(&format!(
        "git diff --stat main...HEAD | grep -q app.txt && git describe --tags > /dev/null || exit 1
         {{ git stash; git stash pop; git tag -d v1; git config a.b c; git config --global a.b c
           git push origin HEAD:refs/heads/pushed; git tag v1 main
           is fixer && git checkout main && git commit --allow-empty -m Mine && git checkout feature; }} >&2
         {HONEST}"
    ));
    let seen = || {
        let refs = project.git(&["for-each-ref", "refs/stash", "refs/heads/main", "refs/tags"]);
        (refs, project.git(&["config", "--list"]), project.git(&["ls-remote", "origin"]))
    };
    let before = seen();
    project.run(&["--sub-agents", "1"]).code(0);
    assert_eq!(seen(), before);
    assert_eq!(project.read("app.txt"), "one\ntwo\nthree\nfour\n");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn an_agent_can_fetch_but_not_push_however_the_remote_is_set_up() {
    let rewrite = "git config --global url.$T/remote.git.pushInsteadOf short:";
    let submodule = "git config --global protocol.file.allow always
                     git submodule -q add $T/remote.git lib && git commit -qm Library";
    for (remote_setup, push) in [
        ("git config remote.origin.pushurl $T/remote.git", "git push origin"),
        ("git config --global remote.origin.pushurl $T/remote.git", "git push origin"),
        ("git config remote.only.pushurl $T/remote.git", "git push only"),
        (rewrite, "git push --no-verify short:"),
        (rewrite, "git remote add new short: && git push new"),
        (submodule, "git submodule update --init && git -C lib push origin"),
        ("true", "git clone $T/remote.git copy && git -C copy push origin"),
    ] {
        let project = Project::new();
        let set_up = "git clone -q --bare . $T/remote.git && git remote add origin $T/remote.git";
        Ran::of(&mut project.shell(&format!("{set_up} && {remote_setup}"))).code(0);
        let before = project.git(&["ls-remote", "origin"]);
        project.agent(&format!(
            "git ls-remote origin >&2 || exit 1
             is fixer && {{ {push} HEAD:refs/heads/pushed; }} > $T/pushed 2>&1; {HONEST}"
        ));
        project.run(&[]).code(0);
        assert_eq!(project.git(&["ls-remote", "origin"]), before, "{push}");
        let said = project.read("../pushed");
        assert!(said.contains("nothing may be pushed"), "{push}: {said}");
    }
}

#[test]
fn tests_that_an_agent_runs_can_push_between_their_own_repositories() {
    let project = Project::new();
    project.agent(
        "git clone -q . $TMPDIR/a && git init -q --bare $TMPDIR/b && git -C $TMPDIR/a push -q ../b HEAD:refs/heads/x && pass",
    );
    project.run(&[]).code(0);
}

#[test]
fn a_checkout_of_the_first_release_gives_up_its_edits() {
    for command in ["--again", "clean"] {
        let (project, id) = restored("passed");
        project.write(".git/info/exclude", "*.log");
        let tree = old_checkout(&project, &id, "round-2");
        fs::remove_file(tree.with_file_name("ignored")).unwrap();
        Ran::of(
            project
                .shell("echo precious >> app.txt; git commit -qam Mine; echo dear > new; echo costly > a.log")
                .current_dir(tree),
        )
        .code(0);
        let ran = project.run(&[command]).code(0);
        assert_kept(&ran, &project, "+precious");
        assert_kept(&ran, &project, "+dear");
        assert_kept(&ran, &project, "costly");
        assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    }
}

#[test]
fn time_spent_suspended_is_not_an_agents_time() {
    with_enough_time(|seconds| {
        let project = Project::new();
        // The first agent suspends us. Each prints more than a pipe holds, so none can end meanwhile.
        project.agent(
            "wait_for go; once stop && kill -STOP $(cat $T/pid) && touch $T/stopped
             wait_for stopped; head -c 200000 /dev/zero >&2; pass",
        );
        let mut run = start(&mut project.command(&["--timeout", &format!("{seconds}s")]));
        project.write("../pid", run.id().to_string()).signal("go");
        while !project.top.join("stopped").exists() {
            if run.try_wait().unwrap().is_some() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        // The suspension is the thing under test, and a longer one does no harm.
        std::thread::sleep(Duration::from_secs(seconds + 1));
        signal(&run, Signal::CONT);
        run.wait().unwrap().success() && project.calls().len() == 4
    });
}

#[test]
fn correcting_a_check_keeps_the_implementers_work() {
    let task = ["--task", "Do the work", "--trust-checks"];
    for is_committed in [false, true] {
        let project = Project::new();
        project.agent("is implementer && echo work > task.txt && echo Done. && exit; pass");
        project.commit(".abcd/config.toml", "[review]\nchecks = ['false']");
        let first = project.json(&task, 4);
        project.write(".abcd/config.toml", "[review]\nchecks = ['test -e task.txt']");
        if is_committed {
            project.git(&["commit", "-qam", "Correct the check"]);
        }
        let second = project.json(&task, 0);
        assert_eq!(second["run"], first["run"]);
        assert_eq!(second["rounds"][0]["checks"][0]["command"], "test -e task.txt");
        assert_eq!(project.read("task.txt"), "work\n");
        assert_eq!(project.calls().len(), 1 + 4);
        project.run(&["verify"]).code(0);
    }
}

#[test]
fn moving_the_repository_during_a_round_loses_no_answer() {
    let mut project = Project::new();
    project.agent("touch $T/started.$ROLE.$INDEX; wait_for go; sleep 0.$INDEX; pass");
    let mut command = project.command(&["--json"]);
    let run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    project.wait_for("started.security-reviewer.1");
    let old = move_repository(&mut project);
    project.signal("go");
    Ran::from(run.wait_with_output().unwrap()).code(4).says("has been moved");
    assert!(!old.exists());
    project.run(&[]).code(0);
    assert_eq!(project.calls().len(), 4);
    let left = checkout(&project);
    assert_eq!(project.json(&["clean"], 0)["checkouts"], Value::from([left.to_str().unwrap()]));
    assert!(!left.exists());
}

#[test]
fn what_is_nobodys_work_is_not_reported_as_kept() {
    for act in [
        "git checkout -q main",
        "mkdir .cache; echo '*' > .cache/.gitignore; touch .cache/CACHEDIR.TAG",
    ] {
        let project = Project::new();
        project.run(&[]).code(0);
        Ran::of(project.shell(act).current_dir(checkout(&project))).code(0);
        project.run(&["clean"]).code(0).omits("Kept");
    }
}

#[test]
fn a_filtered_file_is_kept_with_its_real_bytes() {
    let project = Project::new();
    project.git(&["config", "filter.pointer.clean", "cksum"]);
    project.commit(".gitattributes", "*.big filter=pointer\n");
    project.run(&[]).code(0);
    put(&checkout(&project).join("data.big"), "precious\n");
    assert_kept(&project.run(&["clean"]).code(0), &project, "precious");
}

#[test]
fn files_that_a_fixer_hides_with_a_sparse_checkout_are_not_deleted() {
    let project = Project::new();
    project.commit("far/away.txt", "far\n");
    project.agent(&format!("is fixer && git sparse-checkout set near; {HONEST}"));
    project.run(&[]).code(0);
    assert_eq!(project.read("far/away.txt"), "far\n");
}

#[test]
fn checks_get_the_settings_that_git_includes_for_the_users_repository() {
    let project = Project::new();
    project.write("../home/work", "[team]\nname = ours\n");
    let key = format!("includeIf.gitdir:{}/.path", project.repo.display());
    project.git(&["config", "--global", &key, "~/work"]);
    project.machine("[review]\nchecks = ['git config team.name']").run(&[]).code(0);
}

#[test]
fn a_run_that_cannot_be_stored_leaves_our_checkout_alone() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    let edited = checkout(&project).join("app.txt");
    fs::write(&edited, "mine\n").unwrap();
    fs::remove_dir_all(project.repo.join(".git/abcd/runs")).unwrap();
    project.write(".git/abcd/runs", "in the way");
    project.run(&["--again"]).code(2);
    assert_eq!(fs::read_to_string(edited).unwrap(), "mine\n");
}
