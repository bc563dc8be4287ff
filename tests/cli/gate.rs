//! `review.require` and `review.cross_lineage` in the validate loop.

use crate::harness::Project;

fn families(review: &str) -> Project {
    let project = Project::new();
    let classes = "middle = 'stub/claude-opus'\ng = 'stub/google/gemini-pro'\no = 'stub/gpt-6'";
    project
        .machine(&format!("[review]\nmax_reviewers = 3\n[models.classes]\n{classes}"))
        .settings(&format!("[review]\n{review}"));
    project
}

#[test]
fn require_lets_a_quorum_outvote_one_failure() {
    let project = families("reviewers = ['middle', 'g', 'o']\nrequire = 2");
    project.agent("[ $INDEX = 2 ] && fail; pass").run(&["--no-fix"]).code(0);
    project.agent("[ $INDEX = 0 ] && pass; fail").run(&["--no-fix", "--again"]).code(1);
}

#[test]
fn an_approval_from_the_fixers_family_is_one_the_work_did_not_get() {
    let project = families("reviewers = ['middle', 'g', 'o']\nrequire = 2\ncross_lineage = true");
    project.agent("[ $INDEX = 2 ] && fail; pass").run(&["--no-fix"]).code(1).prints("anthropic");
    project.agent("[ $INDEX = 0 ] && fail; pass").run(&["--no-fix", "--again"]).code(0);
}

#[test]
fn a_gate_that_can_never_pass_is_refused_with_the_arithmetic() {
    assert!(
        families("reviewers = ['g', 'o']\nrequire = 3")
            .refused(&[], "review")
            .contains("3 approvals")
    );
    families("reviewers = ['middle', 'g']\ncross_lineage = true").refused(&[], "review");
}

#[test]
fn a_family_is_the_same_under_any_of_its_names() {
    let project = Project::new();
    let classes = "middle = 'own/coder'\nz = 'stub/z-ai/glm-5'\ng = 'stub/gemini-pro'";
    project.settings("[review]\nreviewers = ['z', 'g']\ncross_lineage = true");
    for name in ["z-ai", "GLM"] {
        let own = project.stub_provider("own");
        project.machine(&format!("[models.classes]\n{classes}\n{own}lineage = '{name}'"));
        assert!(project.refused(&[], "review").contains("the author's (zai)"));
    }
}
