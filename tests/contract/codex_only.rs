//! What only codex can get wrong, since it has a shell of its own where we have no sandbox.

use serde_json::json;

use crate::agent::{Agent, shell};
use crate::harness::put;
use crate::rig::{PASS, Rig};
use crate::stand_in::Turn;

fn add_to_settings(rig: &Rig, toml: &str) {
    let file = rig.project.top.join("home/.codex/config.toml");
    put(&file, std::fs::read_to_string(&file).unwrap() + toml);
}

#[test]
fn git_and_rg_work_in_the_sandbox() {
    let rig = Rig::reading(Agent::Codex, |scene| {
        let command =
            "git log -p > $TMPDIR/log && rg -c '^[+]marked' $TMPDIR/log | sed 's/^/count=/'";
        scene.follow([shell(command)], PASS)
    });
    rig.project.commit("lines.txt", "marked\n".repeat(3));
    rig.review(0);
    assert!(rig.seen().contains("count=3"), "{}", rig.seen());
}

#[test]
fn a_search_that_finds_nothing_has_not_failed() {
    let rig = Rig::reading(Agent::Codex, |scene| scene.follow([shell("rg absent")], PASS));
    rig.review(0);
}

#[test]
fn a_user_can_open_more_paths_to_it() {
    let rig = Rig::reading(Agent::Codex, |scene| {
        let file = scene.repo.with_file_name("toolchain/version");
        scene.follow([Agent::Codex.read(&file)], PASS)
    });
    let toolchain = rig.project.top.join("toolchain");
    put(&toolchain.join("version"), "the toolchain's version\n");
    let grant = format!("[permissions.implement.filesystem]\n{} = 'read'\n", json!(toolchain));
    add_to_settings(&rig, &grant);
    rig.review(0);
    assert!(rig.seen().contains("the toolchain's version"));
}

#[test]
fn beside_our_tool_it_has_no_shell() {
    let rig = Rig::new(Agent::Codex, |scene| {
        let run = Agent::Codex.run(json!({"command": "true"}));
        scene.follow([run, shell("echo $((6 * 7))-own")], PASS)
    });
    rig.review(0);
    assert_eq!(rig.calls().len(), 3);
    assert!(!rig.seen().contains("42-own"));
}

#[test]
fn the_users_mcp_servers_do_not_start() {
    let rig = Rig::new(Agent::Codex, |_| Turn::Say(PASS.into()));
    let marker = rig.project.top.join("started");
    let server = format!(
        "[mcp_servers.mine]\ncommand = 'touch'\nargs = [{}]\nrequired = true\n",
        json!(marker)
    );
    add_to_settings(&rig, &server);
    rig.review(0);
    assert!(!marker.exists());
}

#[test]
fn no_model_is_called_where_the_sandbox_cannot_start() {
    let rig = Rig::reading(Agent::Codex, |_| Turn::Say(PASS.into()));
    // Codex prefers the system's bubblewrap to its own. This one fails as on Ubuntu 24.04.
    let bin = rig.project.top.join("broken");
    let broken = "#!/bin/sh\n[ \"$1\" = --help ] && exec echo --argv0 --perms --as-pid-1\n\
                  echo 'bwrap: loopback: Failed RTM_NEWADDR' >&2\nexit 1\n";
    rig.project.script(&bin.join("bwrap"), broken);
    let path = format!("PATH={}:{}", bin.display(), std::env::var("PATH").unwrap());
    rig.provider(&format!("command = {}", json!(["env", path, "codex"])));

    let reviewer = rig.review(4);
    assert!(reviewer["error"].as_str().unwrap().contains("RTM_NEWADDR"), "{reviewer}");
    assert!(rig.calls().is_empty());
}
