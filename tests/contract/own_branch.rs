//! The whole loop on a branch of this very repository, through `claude` with the bundled settings.

use serde_json::json;

use crate::agent::Agent;
use crate::rig::{PASS, Rig, failure};
use crate::stand_in::Turn;

const FILE: &str = "internal/main.rs";
const WRONG: &str = "pub const GIB: usize = 1 << 20;";
const RIGHT: &str = "pub const GIB: usize = 1 << 30;";

#[test]
fn claude_reviews_fixes_and_passes_a_branch_of_this_repository() {
    let rig = Rig::new(Agent::Claude, |scene| {
        let path = scene.checkout.join(FILE);
        let source = std::fs::read_to_string(&path).unwrap();
        if scene.is_fix() {
            let input = json!({"file_path": path, "old_string": WRONG, "new_string": RIGHT});
            let steps = [Agent::Claude.read(&path), Turn::Use { tool: "Edit", input }];
            return scene.follow(steps, "F1: applied - shifted by 30\nF2: applied - the same edit");
        }
        match source.lines().position(|line| line == WRONG) {
            Some(at) if scene.seen.contains("role: ruthless-reviewer") => {
                failure(FILE, at + 1, "It is a mebibyte")
            }
            _ => Turn::Say(PASS.into()),
        }
    });
    let project = &rig.project;
    std::fs::remove_file(project.machine_file()).unwrap();
    let source = format!("file://{}", env!("CARGO_MANIFEST_DIR"));
    project.git(&["config", "--global", "safe.directory", "*"]);
    project.git(&["fetch", "-q", "--update-shallow", &source, "+HEAD:refs/heads/main"]);
    project.git(&["checkout", "-q", "-B", "feature", "main"]);
    project.commit(FILE, format!("{}{WRONG}\n", project.read(FILE)));

    // Without its checks, nothing has tested the fix, so it waits.
    rig.run(&["--no-checks"], 4);
    project.run(&["land"]).code(0);
    assert!(project.read(FILE).contains(RIGHT));
    let record = project.json(&["record"], 0);
    assert_eq!(record["rounds"][1]["passed"], true);
    let reviewers = record["rounds"][0]["reviewers"].as_array().unwrap();
    let ruthless: Vec<_> =
        reviewers.iter().filter(|seat| seat["role"] == "ruthless-reviewer").collect();
    assert_eq!(ruthless.len(), 2);
    for (reviewer, alias) in ruthless.into_iter().zip(["opus", "sonnet"]) {
        assert_eq!(reviewer["model_asked"], format!("anthropic/{alias}"));
        assert!(
            reviewer["model_reported"].as_str().unwrap().starts_with(&format!("claude-{alias}-"))
        );
        assert_eq!(reviewer["model_confirmed"], true);
        assert!(reviewer["cost_usd"].as_f64().unwrap() > 0.0);
        let finding = &reviewer["findings"][0];
        assert_eq!(finding["file"], FILE);
        assert_eq!(finding["resolution"], "applied");
        assert_eq!(finding["cited_by"].as_array().unwrap().len(), 2);
    }
}
