//! What may be launched, and what is refused before anything starts.

use crate::harness::chat::Server;
use crate::harness::{Project, Ran};

/// Makes `middle` the model `own/MODEL`, of a provider with these keys.
fn with_middle(project: &Project, model: &str, provider: &str) {
    project.machine(&format!(
        "[review]\nreviewers = ['middle']\n[models.classes]\nmiddle = 'own/{model}'\n{provider}\n"
    ));
}

#[test]
fn only_a_model_on_the_allow_list_runs() {
    let project = Project::new();
    let provider = project.stub_provider("own") + "allow = ['small', 'big-*']";
    with_middle(&project, "smaller", &provider);
    let refusal = project.refused(&[], "review");
    assert!(refusal.contains("`middle` (own/smaller)"), "{refusal}");
    assert!(refusal.contains("providers.own.allow"), "{refusal}");
    project.refused(&["step"], "review");

    with_middle(&project, "big-2", &provider);
    project.run(&[]).code(0);
}

#[test]
fn a_provider_must_exist_and_have_what_its_runner_needs() {
    let project = Project::new();
    for (provider, words) in [
        ("", "unknown provider `own`"),
        ("[providers.own]\nrunner = 'command'", "`command`"),
        ("[providers.own]\nrunner = 'http'", "`base_url`"),
        ("[providers.own]\nrunner = 'command'\ncommand = ['no-such-agent']", "`no-such-agent`"),
        (
            "[providers.own]\nrunner = 'http'\nbase_url = 'http://127.0.0.1/v1'\napi_key_env = 'OWN_KEY'",
            "export OWN_KEY",
        ),
    ] {
        with_middle(&project, "m", provider);
        let refusal = project.refused(&["--no-fix"], "review");
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_key_is_never_bound_for_plain_http_on_another_machine() {
    let project = Project::new();
    let provider = "[providers.own]\nrunner = 'http'\nbase_url = 'http://models.invalid/v1'\napi_key_env = 'OWN_KEY'";
    with_middle(&project, "m", provider);
    // A dry run of an unset key: even if the check broke, nothing would be sent.
    assert!(project.refused(&["--dry-run"], "review").contains("unencrypted"));
}

#[test]
fn a_route_and_a_class_must_name_the_same_model() {
    let project = Project::new();
    let route = |model| ["--reviewers", "middle", "--route", model];
    let refusal = project.refused(&route("ruthless-reviewer=command@stub/other"), "review");
    assert!(refusal.contains("stub/other"), "{refusal}");
    assert!(refusal.contains("stub/middle-1"), "{refusal}");
    project.run(&route("ruthless-reviewer=command@stub/middle-1")).code(0);
}

#[test]
fn a_pinned_model_runs_on_http_and_nowhere_else() {
    let project = Project::new();
    let server = Server::start(|request| request.reply("## Verdict\n\nSHIP\n"));
    with_middle(&project, "m", &(server.provider("own") + "pins = { m = 'upstream' }"));
    for args in
        [&["--route", "ruthless-reviewer=claude"][..], &["--route", "fixer=command"], &["step"]]
    {
        assert!(project.refused(args, "review").contains("pinned"));
    }
    assert!(server.requests().is_empty());

    project.run(&["--no-fix"]).code(0);
    let routing = &server.requests()[0].body["provider"];
    assert_eq!(routing["only"][0], "upstream");
    assert_eq!(routing["allow_fallbacks"], false);
}

#[test]
fn a_routed_role_gets_that_runners_program_and_its_spelling_of_the_model() {
    let project = Project::new();
    let program = project.top.join("recorder");
    project.script(&program, "#!/bin/sh\necho \"$@\" >> \"$T/arguments\"\nexit 1\n");
    project.machine(&format!(
        "[review]\nreviewers = {{ ruthless-reviewer = ['middle'], security-reviewer = ['below'] }}\n\
         [models.classes]\nmiddle = 'stub/m'\nbelow = 'oc/mock/m1'\n\
         [providers.oc]\nrunner = 'opencode'\ncommand = ['{}']",
        program.display()
    ));
    project.run(&["--no-fix", "--route", "ruthless-reviewer=opencode"]).code(4);
    let arguments = std::fs::read_to_string(project.top.join("arguments")).unwrap();
    assert!(arguments.contains("-m stub/m "), "{arguments}");
    assert!(arguments.contains("-m mock/m1 "), "{arguments}");
    assert!(project.calls().is_empty());
}

#[test]
fn a_machine_with_no_agent_is_told_how_to_get_one() {
    let project = Project::new();
    std::fs::remove_file(project.machine_file()).unwrap();
    Ran::of(project.command(&[]).env("PATH", project.path_with_only_git()))
        .code(2)
        .says("npm install -g @anthropic-ai/claude-code")
        .says("OPENROUTER_API_KEY");
}

#[test]
fn a_pin_holds_however_the_model_is_spelt() {
    let project = Project::new();
    let server = Server::start(|request| request.reply("## Verdict\n\nSHIP\n"));
    let pinning =
        |name, key| server.provider(name) + &format!("pins = {{ '{key}' = 'upstream' }}\n");
    for (model, key) in [("hub/v/m", "v/m"), ("m", "own/m")] {
        with_middle(&project, model, &(pinning("hub", key) + &project.stub_provider("own")));
        assert!(project.refused(&[], "review").contains("providers.hub.pins"));
    }
    for (model, key) in [("m:fast", "m"), ("m", "own/m")] {
        with_middle(&project, model, &pinning("own", key));
        project.run(&["--no-fix"]).code(0);
    }
    let mut pinned = server.requests();
    pinned.retain(|request| request.body["provider"]["only"][0] == "upstream");
    assert_eq!(pinned.len(), 4);
}
