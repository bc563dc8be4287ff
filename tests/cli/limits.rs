//! Input past a limit is refused quickly, under a cap on memory.

use crate::harness::{Project, Ran};

/// Runs the bare command with 1 GiB of address space.
fn capped(project: &Project) -> Ran {
    Ran::of(project.program("sh").args([
        "-c",
        "ulimit -v 1048576; exec \"$0\" --reviewers middle",
        env!("CARGO_BIN_EXE_implement"),
    ]))
}

#[test]
fn a_huge_diff_or_file_is_refused_until_it_is_excluded() {
    let project = Project::new();
    project.agent("pass").commit("lines.txt", "x\n".repeat(6 << 20));
    capped(&project).code(2).says("32 MiB").says("review.exclude");
    project.commit("lines.txt", "x".repeat(65 << 20));
    capped(&project).code(2).says("64 MiB");
    assert!(project.calls().is_empty());
    capped(project.settings("[review]\nexclude = ['lines.txt']")).code(0);
}

#[test]
fn an_endless_return_is_no_verdict() {
    capped(Project::new().agent("echo 'Verdict: SHIP'; yes")).code(4).prints("MiB");
}

#[test]
fn too_many_findings_are_no_verdict() {
    let project = Project::new();
    project.settings("[review]\nroles = ['ruthless-reviewer']");
    capped(
        project.agent(
            "echo '## Findings'; seq 10001 | sed 's/^/- app.txt:/'; echo '## Verdict: BLOCK'",
        ),
    )
    .code(4)
    .prints("10000");
}

#[test]
fn settings_roles_and_rounds_have_limits() {
    let project = Project::new();
    project.refused(&["--fix-rounds", "101"], "config");
    assert!(project.settings(&"#".repeat(2 << 20)).refused(&[], "config").contains("1 MiB"));
    project.settings("");
    for role in 0..40 {
        project.write(&format!(".abcd/roles/r{role}.md"), "Review.");
    }
    assert!(project.refused(&[], "review").contains("32"));
}
