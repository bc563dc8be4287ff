//! The layers, as runs and `implement config` see them, and writing them with `config set` and `init`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::harness::{Project, put};

const FILE: &str = ".abcd/config.toml";

fn entry(project: &Project, key: &str) -> Value {
    let listing = project.json(&["config"], 0);
    let mut entries = listing["settings"].as_array().unwrap().iter();
    entries.find(|entry| entry["key"] == key).unwrap().clone()
}

/// The models that a review with these flags asks in the first role.
fn asked(project: &Project, flags: &[&str]) -> Vec<String> {
    let record = project.json(&[&["--no-fix", "--again"], flags].concat(), 1);
    let seats = record["rounds"][0]["reviewers"].as_array().unwrap().iter();
    let first = seats.filter(|seat| seat["role"] == "ruthless-reviewer");
    first.map(|seat| seat["model_asked"].as_str().unwrap().into()).collect()
}

fn files(project: &Project) -> [Option<Vec<u8>>; 2] {
    [project.machine_file(), project.repo.join(FILE)].map(|path| fs::read(path).ok())
}

#[test]
fn each_value_comes_from_the_highest_layer_and_the_record_names_it() {
    let project = Project::new();
    project.machine("[pace]\nsub_agents = 3\nfix_rounds = 5\ntimeout = '1m'");
    project.settings(
        "[pace]\nsub_agents = 2\nfix_rounds = 4\n[review.reviewers]\nsecurity-reviewer = ['top']",
    );
    let record = project.json(&["--sub-agents", "1"], 0);
    let pace = ["sub_agents", "fix_rounds", "timeout", "max_calls"].map(|key| &record["pace"][key]);
    assert_eq!(
        json!(pace),
        json!([
            {"value": 1, "layer": "flag", "origin": "--sub-agents"},
            {"value": 4, "layer": "repository", "origin": FILE},
            {"value": "1m", "layer": "machine", "origin": project.machine_file()},
            {"value": 40, "layer": "bundled", "origin": null},
        ])
    );
    let reviewers = &record["review"]["reviewers"];
    assert_eq!(reviewers["ruthless-reviewer"]["layer"], "bundled");
    assert_eq!(reviewers["security-reviewer"]["value"], json!(["top"]));
}

#[test]
fn the_listing_shows_layers_what_they_shadow_and_the_model_of_each_class() {
    let project = Project::new();
    project.machine("review.reviewers = ['smallest']").settings("review.reviewers = ['top']");
    let shown = project.run(&["config"]).code(0).stdout;
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for words in [
        "review.reviewers repository top (stub/top-1) shadows machine smallest (stub/smallest-1) \
         shadows bundled middle (stub/middle-1), below (stub/below-1)",
        "review.judge bundled none review.fixer bundled middle (stub/middle-1)",
        &format!("repository {FILE} machine {}", project.machine_file().display()),
    ] {
        assert!(shown.contains(words), "{words} in {shown}");
    }
    assert_eq!(entry(&project, "review.reviewers")["shadows"][0]["layer"], "machine");
    assert_eq!(project.stored(), []);
}

#[test]
fn the_listing_needs_no_repository_and_can_read_a_commit() {
    assert_eq!(entry(&Project::empty(), "pace.fix_rounds")["value"], 3);
    let project = Project::new();
    project.commit(FILE, "pace.fix_rounds = 7");
    project.write(FILE, "pace.fix_rounds = 9");
    let ran = project.run(&["config", "--config-ref", "HEAD"]).code(0);
    ran.prints("repository  7\n").prints("HEAD:.abcd/config.toml");
}

#[test]
fn a_long_list_is_cut_with_one_line_that_names_both_files() {
    let project = Project::new();
    project.settings("review.reviewers = ['top', 'middle', 'below']");
    let machine = project.machine_file().display().to_string();
    for args in [&["--dry-run"], &["config"]] {
        let said = project.run(args).code(0).stderr;
        let lines: Vec<_> =
            said.lines().filter(|line| line.contains("is cut to its first")).collect();
        assert!(
            matches!(lines[..], [line] if line.contains(FILE) && line.contains(&machine)),
            "{said}"
        );
    }
    assert_eq!(entry(&project, "review.reviewers")["clamped"], json!(["below"]));
    assert_eq!(asked(&project, &[]), ["stub/top-1", "stub/middle-1"]);

    project.settings("").machine("review.max_reviewers = 1");
    project.run(&["--dry-run"]).code(0).omits("clamped").omits("below");
}

#[test]
fn a_repository_cannot_choose_models_or_raise_ceilings() {
    let project = Project::new();
    project.machine("pace.budget_usd = 2").settings(
        "[review]\nmax_reviewers = 8\n[pace]\nmax_calls = 999\nbudget_usd = 50\n\
         [models.classes]\nmiddle = 'stub/dear'\n[providers.stub]\ncommand = ['false']",
    );
    let mut ran = project.run(&["--json"]).code(0);
    for key in [
        "review.max_reviewers",
        "pace.max_calls",
        "pace.budget_usd",
        "models.classes",
        "providers.stub",
    ] {
        ran = ran.says(key);
    }
    let record = ran.omits("stub/dear").json();
    assert_eq!(record["pace"]["max_calls"]["value"], 40);
    assert_eq!(record["pace"]["budget_usd"]["value"], 2.0);
    assert_eq!(record["review"]["max_reviewers"]["value"], 2);
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_the_cure() {
    let project = Project::new();
    for (toml, words) in [
        ("[review]\nreviewrs = ['top']", "did you mean `reviewers`"),
        ("[review]\nfix_rounds = 2", "did you mean `pace.fix_rounds`"),
        ("[review]\nfixer = middle", "straight quotes"),
        ("[review]\nfixer = “middle”", "straight quotes"),
        ("[review]\nfixer\u{a0}= 'top'", "not a plain one"),
        ("\n[review]\rfixer = 'top'\r", "line endings"),
        ("\n```toml\n[review]\n```", "Markdown fence"),
        ("[pace]\nsub_agents = 'many'", "a whole number from 1"),
        ("[pace]\ntimeout = 15", "without a unit"),
    ] {
        project.settings(toml);
        for args in [&[][..], &["config"]] {
            let said = project.refused(args, "config");
            assert!(said.starts_with(".abcd/config.toml:2: "), "{said}");
            assert!(said.contains(words), "{said}");
        }
    }
}

#[test]
fn a_set_that_cannot_review_is_refused_by_a_run_and_listed_with_a_warning() {
    let project = Project::new();
    project.settings("review.reviewers = ['midle']");
    assert!(project.refused(&[], "review").contains("did you mean `middle`"));
    let ran = project.run(&["config"]).code(0);
    ran.prints("midle (no such class)").says("a run would be refused");
    assert_eq!(project.json(&["config"], 0)["refusal"]["stage"], "review");

    project.settings("review.judge = 'top'");
    assert!(project.refused(&[], "review").contains("implement calibrate"));
    project.settings("").machine(&format!(
        "[models.classes]\nmiddle = 'strict/dear'\nbelow = 'stub/b'\n{}allow = ['cheap-*']",
        project.stub_provider("strict")
    ));
    assert!(project.refused(&[], "review").contains("dear"));
}

#[test]
fn settings_as_people_type_them_work() {
    let project = Project::new();
    for (toml, models) in [
        (
            "\u{feff}[review]\r\nreviewers = [\"Top\", \" below \"]\r\n",
            &["stub/top-1", "stub/below-1"][..],
        ),
        ("[review]\nreviewers = \"middle\"", &["stub/middle-1"]),
        ("review.reviewers.Ruthless-Reviewer = 'below, top'", &["stub/below-1", "stub/top-1"]),
    ] {
        assert_eq!(asked(project.settings(toml), &[]), models, "{toml}");
    }
    assert_eq!(
        asked(&project, &["--reviewers", "Middle, below"]),
        ["stub/middle-1", "stub/below-1"]
    );
}

#[test]
fn set_changes_one_value_and_keeps_comments_and_line_endings() {
    let project = Project::new();
    let text = "\u{feff}# ours\r\n[review]\r\nfixer = \"top\" # dear\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write(FILE, utf16);
    let ran = project.run(&["config", "set", "review.fixer", "Below"]).code(0);
    ran.prints(FILE).prints("below (stub/below-1)");
    assert_eq!(project.read(FILE), "# ours\r\n[review]\r\nfixer = \"below\" # dear\r\n");

    project.run(&["config", "set", "review.reviewers", "top, smallest"]).code(0);
    project.run(&["config", "set", "review.reviewers.security-reviewer", "below"]).code(0);
    assert_eq!(asked(&project, &[]), ["stub/top-1", "stub/smallest-1"]);
    assert_eq!(entry(&project, "review.reviewers.security-reviewer")["value"], json!(["below"]));
}

#[test]
fn set_makes_the_machines_file_outside_a_repository_and_keeps_a_link_to_it() {
    let project = Project::empty();
    let file = project.machine_file();
    let kept = project.top.join("dotfiles.toml");
    fs::remove_dir_all(file.parent().unwrap()).unwrap();
    assert!(
        project
            .refused(&["config", "set", "pace.fix_rounds", "1"], "repository")
            .contains("--machine")
    );
    project.run(&["config", "set", "pace.max_calls", "9", "--machine"]).code(0);
    fs::rename(&file, &kept).unwrap();
    symlink(&kept, &file).unwrap();
    project.run(&["config", "set", "models.classes.local", "ollama/qwen3.5", "--machine"]).code(0);
    assert!(file.is_symlink());
    assert_eq!(
        fs::read_to_string(kept).unwrap(),
        "[pace]\nmax_calls = 9\n\n[models.classes]\nlocal = \"ollama/qwen3.5\"\n"
    );
}

#[test]
fn set_says_when_another_layer_decides() {
    let project = Project::new();
    project.machine("pace.budget_usd = 2").settings("pace.fix_rounds = 1");
    let written = project.json(&["config", "set", "pace.fix_rounds", "5", "--machine"], 0);
    assert_eq!(written["settings"][0]["layer"], "repository");
    project.run(&["config", "set", "pace.budget_usd", "9"]).code(0).says("cannot raise");
}

#[test]
fn a_refused_set_writes_nothing() {
    let project = Project::new();
    project.settings("review.fixer = 'top'");
    let before = files(&project);
    for (args, stage, words) in [
        (&["review.reviewer", "top"][..], "config", "did you mean `reviewers`"),
        (&["review.reviewers", "midle"], "review", "did you mean `middle`"),
        (&["review.reviewers", ""], "review", "is empty"),
        (&["review.reviewers.nobody", "top"], "review", "unknown role"),
        (&["review.fixer", "nobody", "--machine"], "review", "unknown class"),
        (&["pace.sub_agents", "-1"], "config", "a whole number"),
        (&["models.classes.top", "stub/x"], "config", "add --machine"),
        (&["review.max_reviewers", "9", "--machine"], "config", "from 1 to 8"),
        (&["providers.stub.api_key_env", "sk-secret", "--machine"], "config", "never the key"),
    ] {
        let said = project.refused(&[&["config", "set"], args].concat(), stage);
        assert!(said.contains(words), "{said}");
        assert!(!said.contains("sk-secret"), "{said}");
        assert_eq!(files(&project), before, "{args:?}");
    }
}

#[test]
fn set_mends_faults_one_at_a_time() {
    let project = Project::new();
    project.settings("[review]\nreviewers = 'nobody'\nfixer = 'nobody'\n[pace]\ntimeout = 15\n");
    let set = |key, value| project.run(&["config", "set", key, value]);
    set("review.reviewers.security-reviewer", "top").code(2).says("pace.timeout");
    set("pace.timeout", "15m").code(0).says("unknown class");
    set("review.reviewers", "top").code(0).says("unknown class");
    set("review.fixer", "top").code(0).omits("refused");
    project.run(&["--dry-run"]).code(0);
}

#[test]
fn init_writes_a_starter_that_changes_nothing_and_never_replaces_a_file() {
    let project = Project::new();
    let before = project.json(&["config"], 0);
    put(&project.repo.join("deep/file"), "");
    project.run(&["-C", "deep", "init"]).code(0).prints(FILE);
    assert_eq!(project.json(&["config"], 0), before);
    assert_eq!(project.json(&["init"], 0), json!({"written": [], "unchanged": [FILE]}));

    project.run(&["config", "set", "review.reviewers", "top"]).code(0);
    let edited = project.read(FILE);
    assert!(edited.contains("# Who fixes"));
    assert!(edited.contains("\nreviewers = [\"top\"]\n"));
    assert!(project.refused(&["init"], "config").contains("already exists"));
    assert_eq!(project.read(FILE), edited);
}

#[test]
fn nothing_is_written_through_a_link_out_of_the_repository() {
    let project = Project::new();
    let outside = project.top.join("outside");
    fs::create_dir(&outside).unwrap();
    symlink(&outside, project.repo.join(".abcd")).unwrap();
    for args in [&["init"][..], &["config", "set", "pace.fix_rounds", "1"]] {
        assert!(project.refused(args, "config").contains("outside the repository"));
    }
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}
