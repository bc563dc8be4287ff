//! `implement exec`, and the sandbox's walls as a command sees them from inside.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use crate::harness::{PATIENCE, Project, Ran, put, wait_until};

fn exec(project: &Project, script: &str) -> Ran {
    project.run(&["exec", "--", "sh", "-c", script])
}

/// Fails unless `path` can be read outside the sandbox, and not inside.
fn assert_hidden(project: &Project, path: &str) {
    let path = project.top.join(path);
    assert!(path.exists(), "{}", path.display());
    exec(project, &format!("! test -e '{}'", path.display())).code(0);
}

fn has_process(pattern: &str) -> bool {
    Command::new("pgrep").args(["-f", pattern]).output().unwrap().status.success()
}

/// Puts a `bwrap` first on the PATH that runs `script`, where `$REAL` is the real one.
fn with_bubblewrap(project: &Project, script: &str) {
    let real = which::which("bwrap").unwrap();
    let script = format!("#!/bin/sh\nREAL={}\n{script}\n", real.display());
    project.script(&project.top.join("bin/bwrap"), &script);
}

#[test]
fn a_command_runs_on_the_commit_or_the_base_and_gives_its_exit_code() {
    let project = Project::new();
    project.commit("src/lib.txt", "inner");
    project.write("app.txt", "uncommitted");
    exec(&project, "cat app.txt; echo aside >&2; exit 7").code(7).prints("BUG").says("aside");
    project.run(&["exec", "--at-base", "--", "cat", "app.txt"]).code(0).prints("two").omits("BUG");
    Ran::of(&mut project.shell("cd src; echo piped | implement exec -- cat lib.txt -"))
        .prints("innerpiped");
    project.run(&["exec", "--", "no-such-program"]).code(127);

    exec(&project, "rm src/lib.txt; echo x > app.txt; touch new /tmp/new ~/new").code(0);
    exec(&project, "grep BUG app.txt && ! ls new && ! ls /tmp/new && ! ls ~/new").code(0);
    assert_eq!(project.git(&["status", "--porcelain"]).trim(), "M app.txt");
}

#[test]
fn nothing_of_the_users_is_visible_but_the_commit_and_the_toolchains() {
    let project = Project::new();
    project.commit(".gitignore", "ignored.txt\n");
    project.commit(".env", "NAME=value\n");
    project.write("ignored.txt", "x").write("untracked.txt", "x");
    for path in [".ssh/id_ed25519", ".cargo/credentials.toml", ".cargo/bin/tool", "data/set"] {
        put(&project.top.join("home").join(path), "text");
    }
    for path in ["repo/ignored.txt", "repo/untracked.txt", "repo/.env", "repo/.git", "agent"] {
        assert_hidden(&project, path);
    }
    for path in [".ssh/id_ed25519", ".cargo/credentials.toml", ".config/abcd", "data/set"] {
        assert_hidden(&project, &format!("home/{path}"));
    }
    exec(&project, "cat ~/.cargo/bin/tool && ! touch ~/.cargo/bin/tool /usr/x /etc/x").code(0);
    exec(&project, "test -z \"$(cat /etc/shadow)\"").code(0);

    project.machine("[sandbox]\nallow_read = ['~/data']");
    exec(&project, "cat ~/data/set && ! touch ~/data/set").code(0).prints("text");

    let mut command = project.command(&["exec", "--", "sh", "-c", "env; cat /proc/*/environ"]);
    Ran::of(command.env("PLAIN_SETTING", "x")).prints("HOME=").omits("PLAIN_SETTING");
}

#[test]
fn a_command_reaches_its_own_loopback_and_no_listener_of_ours() {
    let project = Project::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let path = project.repo.join("socket");
    let _socket = UnixListener::bind(&path).unwrap();
    let connect = |family: &str, address: String| {
        let code = format!("import socket; socket.socket(socket.{family}).connect({address})");
        assert!(Command::new("/usr/bin/python3").args(["-c", &code]).status().unwrap().success());
        project.run(&["exec", "--", "/usr/bin/python3", "-c", &code]).code(1);
    };
    connect("AF_INET", format!("('127.0.0.1', {})", port.local_addr().unwrap().port()));
    connect("AF_UNIX", format!("'{}'", path.display()));

    let own = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())";
    project.run(&["exec", "--", "/usr/bin/python3", "-c", own]).code(0);
}

#[test]
fn dependencies_are_borrowed_at_any_depth_and_never_written_to() {
    let project = Project::new();
    project.commit(".gitignore", "node_modules/\ntarget/\nbuild/\n");
    project.commit("web/index.js", "");
    project.write("web/node_modules/dep", "installed").write("target/old", "").write("build/x", "");
    let script = "cat web/node_modules/dep; echo changed > web/node_modules/dep; ! ls build";
    exec(&project, script).code(0).prints("installed");
    exec(&project, "test ! -e target/old || test app.txt -nt target/old").code(0);

    with_bubblewrap(&project, "case \"$*\" in *--overlay*) exit 1;; esac; exec $REAL \"$@\"");
    let without_overlays = "implement doctor; implement exec -- sh -c \
        'cat web/node_modules/dep && ! touch web/node_modules/dep && ! ls target/old \
        && mkdir web/node_modules/.cache'";
    Ran::of(&mut project.shell(without_overlays)).code(0).prints("no overlays").prints("installed");
    assert_eq!(project.read("web/node_modules/dep"), "installed");
}

#[test]
fn a_command_that_reaches_a_limit_ends_with_a_clear_result() {
    let project = Project::new();
    let hanging = project.run(&["exec", "--timeout", "1s", "--", "sleep", "1000"]);
    hanging.code(124).says("time limit");
    exec(&project, "yes").code(124).says("output limit");
    exec(&project, "! truncate -s 2G big && ! fallocate -l 5G big").code(0);
    exec(&project, "df -BG --output=size . /tmp ~ /dev/shm | sort -u").code(0).prints("4G\n");
    let greedy = ["exec", "--", "/usr/bin/python3", "-c", "bytearray(5 << 30)"];
    project.run(&greedy).code(1).says("MemoryError");
}

#[test]
fn a_plain_user_cannot_fork_without_end() {
    let project = Project::new();
    project.commit("forks.sh", "for n in $(seq 2000); do sleep 100 & done; echo all started");
    let mut script = "implement exec -- sh forks.sh".to_owned();
    if rustix::process::geteuid().is_root() {
        project.run(&["doctor"]).prints("as root");
        script = format!(
            "mkdir -p $T/bin; cp $(command -v implement) $T/bin; chown -R 65534 $T; \
             setpriv --reuid 65534 --regid 65534 --clear-groups $T/bin/{script}"
        );
    }
    Ran::of(&mut project.shell(&script)).says("fork").omits("all started");
}

#[test]
fn nothing_outlives_its_command_or_us() {
    let project = Project::new();
    let seconds = format!("1000.{}", std::process::id());
    let pattern = format!("^sleep {seconds}$");
    exec(&project, &format!("setsid sleep {seconds} > /dev/null 2>&1 &")).code(0);
    wait_until("the daemon has ended", PATIENCE, || !has_process(&pattern));

    let mut command = project.command(&["exec", "--", "sleep", &seconds]);
    let mut running = command.stdout(Stdio::null()).spawn().unwrap();
    wait_until("the command runs", PATIENCE, || has_process(&pattern));
    running.kill().unwrap();
    running.wait().unwrap();
    wait_until("the command has ended", PATIENCE, || !has_process(&pattern));
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap();
    assert!(!mounts.contains(project.top.to_str().unwrap()));
}

#[test]
fn no_mode_steps_down_to_a_weaker_one() {
    let project = Project::new();
    with_bubblewrap(&project, "echo 'bwrap: No permissions' >&2; exit 1");
    let shell = |script: &str| Ran::of(&mut project.shell(script));
    shell("implement exec -- touch $T/ran").code(125).says("No permissions").says("sysctl");
    shell("implement doctor").code(0).prints("agents only read");
    shell("implement --sandbox required").code(2).says("No permissions");
    project.run(&["exec", "--sandbox", "off", "--", "true"]).code(125);
    assert!(project.calls().is_empty() && !project.top.join("ran").exists());

    shell("implement exec --sandbox unconfined -- sh -c 'rm app.txt; echo \"[$T]\"'").prints("[]");
    assert!(project.read("app.txt").contains("BUG"));
}

#[test]
fn a_repository_cannot_loosen_the_sandbox() {
    for loosening in ["mode = 'unconfined'", "allow_read = ['/']"] {
        let project = Project::new();
        project.settings(&format!("[sandbox]\n{loosening}"));
        let peek = format!("cat {}/agent", project.top.display());
        exec(&project, &peek).code(1).omits("IMPLEMENT_ROLE");
        project.run(&["config"]).says("sandbox");
    }
}

#[test]
fn a_review_that_needs_no_sandbox_does_not_try_one() {
    let project = Project::new();
    with_bubblewrap(&project, "touch $T/tried; exit 1");
    Ran::of(&mut project.shell("implement")).code(0);
    assert!(!project.top.join("tried").exists());
}

#[test]
fn what_a_fixers_commands_do_to_plain_files_becomes_part_of_its_fix() {
    let project = Project::new();
    project.with_one_reviewer().commit(".gitignore", "*.log\n");
    project.commit("old/file", "old");
    project.agent(
        r#"is fixer || honest
        echo edited > edit.txt
        implement exec -- sh -c 'cp edit.txt copy.txt; sed -i "s/ BUG//" app.txt; rm -r old; echo x > old
            ln -s /etc/passwd link; mkdir .git; echo x > .git/config; touch out.log; : > .gitignore' >&2
        answer applied"#,
    );
    Ran::of(&mut project.shell("implement")).code(0);
    assert_eq!(project.git(&["ls-files"]), ".gitignore\napp.txt\ncopy.txt\nedit.txt\nold");
    assert_eq!(project.read("copy.txt"), "edited\n");
}

#[test]
fn submodules_and_large_files_are_there() {
    let project = Project::new();
    let steps =
        "git clone -q . ../inner; git -c protocol.file.allow=always submodule -q add ../inner
        git lfs install --local; git lfs track '*.dat'; echo rows > large.dat
        git add .; git commit -qm More; echo uncommitted > inner/app.txt";
    Ran::of(&mut project.shell(steps)).code(0);
    exec(&project, "cat inner/app.txt large.dat").code(0).prints("three BUG").prints("rows");
}

#[test]
fn an_installed_copy_or_a_workspace_link_never_answers_for_the_commit() {
    let project = Project::new();
    project.commit(".gitignore", ".venv/\nnode_modules/\n");
    project.commit("src/own.py", "print('committed')");
    let origin =
        serde_json::json!({"url": format!("file://{}", project.repo.display()), "dir_info": {}});
    project.write(".venv/pyvenv.cfg", "").write("src/own.py", "print('uncommitted')");
    project.write(
        ".venv/lib/python3/site-packages/own-1.dist-info/direct_url.json",
        origin.to_string(),
    );
    Ran::of(
        &mut project.shell("mkdir -p node_modules/@team; ln -s ../../src node_modules/@team/own"),
    )
    .code(0);
    for mode in ["required", "unconfined"] {
        let script = "/usr/bin/python3 -c 'import own' && cat node_modules/@team/own/own.py";
        project
            .run(&["exec", "--sandbox", mode, "--", "sh", "-c", script])
            .code(0)
            .omits("uncommitted");
    }
}

#[test]
fn a_directory_of_the_path_inside_another_worktree_is_hidden() {
    let project = Project::new();
    project.write("bin/notes", "untracked");
    let script = "git worktree add -q ../linked; PATH=$PWD/bin:$PATH; cd ../linked
        implement exec -- cat $T/repo/bin/notes";
    Ran::of(&mut project.shell(script)).code(1).omits("untracked");
}
