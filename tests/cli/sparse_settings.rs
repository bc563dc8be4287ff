//! The repository's settings hold in a sparse worktree that leaves `.abcd/` out.

use crate::harness::Project;

fn sparse(flags: &[&str]) -> Project {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.commit(".abcd/config.toml", "[review]\nroles = ['tidiness']\n");
    project.commit(".abcd/roles/tidiness.md", "Look for crumbs.\n");
    project.git(&["checkout", "-q", "feature"]);
    project.git(&["rebase", "-q", "main"]);
    project.git(&[&["sparse-checkout", "set"], flags].concat());
    assert!(!project.repo.join(".abcd").exists());
    project
}

#[test]
fn settings_and_roles_that_are_left_out_are_read_from_the_commit() {
    for flags in [["--sparse-index", "src"], ["--no-cone", "/app.txt"]] {
        let project = sparse(&flags);
        project.agent("pass").run(&[]).code(0);
        assert!(project.brief("tidiness", 0, 1).contains("Look for crumbs."));
    }
}

#[test]
fn a_setting_is_not_written_over_a_file_that_is_left_out() {
    let project = sparse(&["--cone", "src"]);
    let refusal = project.refused(&["config", "set", "pace.fix_rounds", "2"], "config");
    assert!(refusal.contains("git sparse-checkout add .abcd"), "{refusal}");
    assert!(!project.repo.join(".abcd").exists());
}
