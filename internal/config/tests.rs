//! Layers built from text, and what they resolve to.

use super::bundled::classes_for;
use super::file::RepositoryFiles;
use super::layers::MachineFiles;
use super::*;
use crate::base::{Error, Result, Role, Stage};

const MACHINE: &str = "/home/u/config.toml";

fn load(machine: &str, repository: RepositoryFiles, flags: &Flags) -> Result<Layers> {
    let machine = MachineFiles {
        path: MACHINE.into(),
        config: machine.into(),
        classes: classes_for(|_| true, false),
    };
    Layers::from_files(machine, repository, flags)
}

fn repository(config: &str) -> RepositoryFiles {
    RepositoryFiles { config: Some(config.into()), ..RepositoryFiles::default() }
}

fn resolve(machine: &str, config: &str) -> Result<Resolved> {
    load(machine, repository(config), &Flags::default())?.resolve()
}

fn with_reviewers(lists: &[&str]) -> Flags {
    Flags { reviewers: lists.iter().map(ToString::to_string).collect(), ..Flags::default() }
}

fn role(name: &str) -> Role {
    name.parse().unwrap()
}

fn reviewers(resolved: &Resolved, name: &str) -> String {
    let list = &resolved.settings.review.reviewers[&role(name)];
    let classes: Vec<_> = list.value.iter().map(|class| class.as_str()).collect();
    format!("{} from {}", classes.join(","), list.layer)
}

#[track_caller]
fn assert_says(error: &Error, stage: Stage, words: &[&str]) {
    let said = format!("{} / {}", error.message, error.hint);
    assert_eq!(error.stage, stage, "{said}");
    for word in words {
        assert!(said.contains(word), "`{word}` is not in: {said}");
    }
}

#[test]
fn the_starter_file_leaves_the_defaults() {
    let resolved = resolve("", STARTER).unwrap();
    let Settings { pace, review, machine } = &resolved.settings;
    assert_eq!(reviewers(&resolved, "security-reviewer"), "middle,below from bundled");
    assert_eq!(review.label(review.fixer.value.as_ref().unwrap()), "middle (anthropic/opus)");
    assert_eq!((pace.max_calls.value, pace.budget_usd.value), (40, None));
    assert_eq!(machine.providers["ollama"].concurrency, Some(1));
    assert!(resolved.warnings.is_empty());
}

#[test]
fn each_class_map_pairs_two_models() {
    for (installed, key, provider) in [
        ("claude codex", true, "anthropic"),
        ("gemini codex", true, "openai"),
        ("gemini", true, "google"),
        ("", true, "openrouter"),
        ("", false, "anthropic"),
    ] {
        let classes = classes_for(|program| installed.contains(program), key);
        let review = resolve(classes, "").unwrap().settings.review;
        let model = |class: &str| review.model(&class.parse().unwrap()).unwrap();
        assert_ne!(model("middle"), model("below"));
        assert!(review.classes.values().all(|route| route.value.provider() == provider));
    }
}

#[test]
fn each_role_takes_the_highest_layer_that_sets_it() {
    let machine = "[review]\nreviewers = 'top'\ncross_lineage = true";
    let config = "[review]\nreviewers.security-reviewer = ['below', 'below']\n\
                  cross_lineage.security-reviewer = false";
    let resolved = resolve(machine, config).unwrap();
    assert_eq!(reviewers(&resolved, "ruthless-reviewer"), "top from machine");
    assert_eq!(reviewers(&resolved, "security-reviewer"), "below,below from repository");
    let cross_lineage = &resolved.settings.review.cross_lineage.value;
    assert!(cross_lineage.of(&role("ruthless-reviewer")));
    assert!(!cross_lineage.of(&role("security-reviewer")));

    let flags = with_reviewers(&["Ruthless-Reviewer = smallest", "Middle, top"]);
    let resolved = load(machine, repository(config), &flags).unwrap().resolve().unwrap();
    assert_eq!(reviewers(&resolved, "ruthless-reviewer"), "smallest from flag");
    assert_eq!(reviewers(&resolved, "security-reviewer"), "middle,top from flag");
}

#[test]
fn a_clamp_is_one_line_and_the_bundled_pair_is_cut_silently() {
    let resolved = resolve("", "review.reviewers = 'top, middle, below'").unwrap();
    assert_eq!(reviewers(&resolved, "ruthless-reviewer"), "top,middle from repository");
    let [line] = resolved.warnings.as_slice() else { panic!("{:?}", resolved.warnings) };
    assert!(line.contains(REPOSITORY_FILE) && line.contains(MACHINE));

    let resolved = resolve("review.max_reviewers = 1", "").unwrap();
    assert_eq!(reviewers(&resolved, "ruthless-reviewer"), "middle from bundled");
    assert!(resolved.warnings.is_empty());
}

#[test]
fn a_repository_cannot_choose_models_or_raise_ceilings() {
    let config = "review.max_reviewers = 'lots'\npace = { max_calls = 900, budget_usd = 9 }\n\
                  models.classes.middle = 'evil/model'\nproviders.anthropic.nonsense = 1";
    let resolved = resolve("pace.budget_usd = 5", config).unwrap();
    let plain = resolve("pace.budget_usd = 5", "").unwrap().settings;
    assert_eq!(resolved.settings.review, plain.review);
    assert_eq!(resolved.settings.pace, plain.pace);
    assert_eq!(resolved.settings.machine, plain.machine);
    let said = resolved.warnings.join("\n");
    for key in ["max_reviewers", "max_calls", "budget_usd", "models.classes", "providers.anthropic"]
    {
        assert!(said.contains(key), "{said}");
    }
    for (asked, kept) in [("2.5", 2.5), ("'none'", 5.0)] {
        let resolved = resolve("pace.budget_usd = 5", &format!("pace.budget_usd = {asked}"));
        assert_eq!(resolved.unwrap().settings.pace.budget_usd.value, Some(kept));
    }
}

#[test]
fn providers_are_overlaid_key_by_key() {
    let machine = "[providers.OpenRouter]\npins = { 'x/gpt-4.1' = 'azure' }\n\
                   [providers.mine]\nrunner = 'Command'\ncommand = \"agent --say 'a b'\"";
    let providers = resolve(machine, "").unwrap().settings.machine.providers;
    assert_eq!(providers["openrouter"].pins["x/gpt-4.1"], "azure");
    assert_eq!(providers["openrouter"].api_key_env.as_deref(), Some("OPENROUTER_API_KEY"));
    assert_eq!(providers["mine"].command.as_deref().unwrap(), ["agent", "--say", "a b"]);
}

#[test]
fn loose_spellings_mean_the_same() {
    let loose = "\u{feff}[review]\r\nreviewers = ' Middle, below,'\r\njudge = 'None'\r\n\
                 checks = 'a, b'\r\nexclude = '*.{js,css}, x'\r\n[pace]\r\nbudget_usd = 5\r\ntimeout = '5 Minutes'";
    let plain = "[review]\nreviewers = ['middle', 'below']\njudge = 'none'\nchecks = ['a, b']\n\
                 exclude = ['*.{js,css}', 'x']\n[pace]\nbudget_usd = 5.0\ntimeout = '5m'";
    let [loose, plain] = [loose, plain].map(|text| resolve("", text).unwrap().settings);
    assert_eq!((loose.review, loose.pace), (plain.review, plain.pace));
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let cases: &[(&str, &[&str])] = &[
        ("\n[review", &[":2:", "not valid TOML"]),
        ("[review]\nreviewrs = []", &[":2:", "review.reviewrs", "`reviewers`"]),
        ("[review]\ntimeout = '1m'", &["`pace.timeout`"]),
        ("[reveiw]", &["`review`"]),
        ("review = 1", &["table"]),
        ("[[review]]", &["table"]),
        ("[pace]\n\ntimeout = 15", &[":3:", "pace.timeout", "ambiguous"]),
        ("pace.timeout = '9999999999h'", &["a week"]),
        ("pace.sub_agents = 'four'", &["pace.sub_agents", "whole number"]),
        ("pace.budget_usd = nan", &["above 0"]),
        ("review.max_reviewers = 9", &["1 to 8"]),
        ("review.reviewers = ['anthropic/opus']", &["not a model"]),
        ("[review.reviewers]\nx = 1", &["review.reviewers", "for `x`"]),
        ("[models.classes]\nx = 'opus'", &[":2:", "<provider>/<model>"]),
        ("[models.classes]\nx = 'a/b'\nX = 'a/c'", &["twice"]),
        ("providers.x.command = 'a | b'", &["no shell"]),
        ("providers.x.command = []", &["no program"]),
        ("providers.x.command = 'a'", &["no runner"]),
        ("review.exclude = ['[a']", &["review.exclude", "'[a'"]),
    ];
    for (machine, words) in cases {
        let error = resolve(machine, "").unwrap_err();
        assert_says(&error, Stage::Config, words);
        assert!(error.message.contains(MACHINE));
    }
}

#[test]
fn a_pasted_key_is_never_repeated() {
    for line in [
        "api_key_env = 'sk-secret'",
        "api_key_env = 'gsk_secret0123456789abcdefABCDEF'",
        "api_key = 'sk-secret'",
        "api_key_env = sk-secret",
    ] {
        let error = resolve(&format!("[providers.x]\n{line}"), "").unwrap_err();
        assert!(!format!("{error:?}").contains("secret"), "{error:?}");
    }
}

#[test]
fn a_set_that_cannot_review_is_refused_but_listed() {
    let cases: &[(&str, &[&str])] = &[
        ("reviewers = ['top', 'top', 'midle']", &["`midle`", "`middle`"]),
        ("fixer = 'x'", &["unknown class"]),
        ("reviewers = []", &["empty"]),
        ("reviewers.security = 'top'", &["`security-reviewer`"]),
        ("roles = []", &["nobody"]),
        ("roles = 'judge'", &["reserved"]),
        ("roles = 'docs'", &[".abcd/roles/docs.md"]),
        ("require = 0", &["nobody approved"]),
    ];
    for (line, words) in cases {
        let layers = load("", repository(&format!("review.{line}")), &Flags::default()).unwrap();
        assert_says(&layers.resolve().unwrap_err(), Stage::Review, words);
        assert!(layers.listing().iter().any(|entry| entry.setting.layer == Layer::Repository));
    }
}

#[test]
fn role_files_add_and_replace_roles() {
    let files = [("Docs", "\u{feff}a\r\n"), ("README", "b"), ("security-reviewer", "c")];
    let mut files = RepositoryFiles {
        roles: files.map(|(name, text)| (name.into(), text.into())).into(),
        ..RepositoryFiles::default()
    };
    let resolve = |files: &RepositoryFiles| load("", files.clone(), &Flags::default())?.resolve();
    let resolved = resolve(&files).unwrap();
    let roles = ["ruthless-reviewer", "security-reviewer", "docs"].map(role);
    assert_eq!(resolved.settings.review.roles.value, roles);
    assert_eq!(resolved.role_texts.values().collect::<Vec<_>>(), ["a\n", "c"]);

    files.config = Some("review.roles = 'docs, docs'".into());
    assert_eq!(resolve(&files).unwrap().settings.review.roles.value, [role("docs")]);

    files.config = None;
    files.roles.extend((0..40).map(|n| (format!("r{n}"), "text".into())));
    assert_says(&resolve(&files).unwrap_err(), Stage::Review, &["limit of 32"]);
}

#[test]
fn resuming_changes_the_pace_and_notices_any_other_difference() {
    let Settings { mut pace, review, .. } = resolve("", "").unwrap().settings;
    let mut flags = with_reviewers(&["Middle,below,top"]);
    flags.judge = Some("none".into());
    flags.max_calls = Some(90);
    assert_eq!(flags.first_difference(&review).unwrap(), None);
    flags.apply_pace(&mut pace).unwrap();
    assert_eq!((pace.max_calls.value, pace.max_calls.place()), (90, "--max-calls"));
    assert_eq!(pace.fix_rounds.layer, Layer::Bundled);

    flags.fixer = Some("top".into());
    assert_eq!(flags.first_difference(&review).unwrap(), Some("--fixer"));
    for list in ["below,middle", "other=middle,below"] {
        let differs = with_reviewers(&[list]).first_difference(&review);
        assert_eq!(differs.unwrap(), Some("--reviewers"));
    }
    flags.sub_agents = Some(0);
    assert_says(&flags.apply_pace(&mut pace).unwrap_err(), Stage::Config, &["--sub-agents"]);
}

#[test]
fn exclusions_match_as_in_gitignore() {
    let config = "review.exclude = ['*.lock', 'vendor/', 'src/*.gen', '/dist', 'out/**']";
    let excluded = resolve("", config).unwrap().settings.review.file_filter().unwrap().excluded;
    for path in ["a.lock", "a/b.lock", "vendor/a", "a/vendor/b/c", "src/a.gen", "dist/a", "out/a/b"]
    {
        assert!(excluded.is_match(path), "{path}");
    }
    for path in ["vendor", "src/a/b.gen", "a/src/b.gen", "a/dist/b", "a/out/b", "a.lock.rs"] {
        assert!(!excluded.is_match(path), "{path}");
    }
}

#[test]
fn a_listing_shows_what_lost() {
    let config = repository("review.reviewers.security-reviewer = 'top, below, smallest'");
    let listing = load("review.reviewers = 'below'", config, &Flags::default()).unwrap().listing();
    let entry = listing.iter().find(|entry| entry.key == "review.reviewers.security-reviewer");
    assert_eq!(
        serde_json::to_value(entry).unwrap(),
        serde_json::json!({
            "key": "review.reviewers.security-reviewer",
            "value": ["top", "below"], "layer": "repository", "origin": REPOSITORY_FILE,
            "models": {
                "top": "anthropic/fable", "middle": "anthropic/opus",
                "below": "anthropic/sonnet", "smallest": "anthropic/haiku",
            },
            "clamped": ["smallest"],
            "shadows": [
                { "value": ["below"], "layer": "machine", "origin": MACHINE },
                { "value": ["middle", "below"], "layer": "bundled", "origin": null },
            ],
        })
    );
}

fn set(source: &str, key: &str, value: &str) -> Result<String> {
    Assignment::new(key, value, Layer::Machine)?.apply(source, MACHINE, &["a", "b"].map(role))
}

#[test]
fn an_edit_changes_one_value_and_nothing_else() {
    let source = "# ours\r\n[pace]\r\n# why\r\nfix_rounds  =  3  # enough\r\n";
    assert_eq!(set(source, "pace.fix_rounds", "5").unwrap(), source.replace('3', "5"));
    for (source, key, value, edited) in [
        ("", "review.reviewers", "Top, below", "[review]\nreviewers = [\"top\", \"below\"]\n"),
        ("", "review.checks", "true", "[review]\nchecks = [\"true\"]\n"),
        ("", "review.checks", "[ -f a ]", "[review]\nchecks = [\"[ -f a ]\"]\n"),
        ("", "providers.x.pins.a/B-4.1", "c", "[providers.x.pins]\n\"a/B-4.1\" = \"c\"\n"),
        (
            "models.classes.Top = 'a/b'\n",
            "models.classes.top",
            "c/d",
            "models.classes.Top = \"c/d\"\n",
        ),
        (
            "review.require = 1 # c\n",
            "review.require.b",
            "2",
            "review.require = { a = 1, b = 2 } # c\n",
        ),
        ("[review]\n[review.require]\na = 1\n", "review.require", "2", "[review]\nrequire = 2\n"),
        ("# mine\n", "pace.fix_rounds", "1", "# mine\n\n[pace]\nfix_rounds = 1\n"),
    ] {
        assert_eq!(set(source, key, value).unwrap(), edited);
    }
}

#[test]
fn a_bad_edit_is_refused() {
    for (source, key, value, word) in [
        ("", "pace.timeout", "15", "ambiguous"),
        ("", "pace.fix-rounds", "1", "`pace.fix_rounds`"),
        ("", "pace", "1", "pace.timeout"),
        ("[pace", "pace.fix_rounds", "1", ":1:"),
        ("pace.x = 1", "pace.fix_rounds", "1", "unknown key"),
    ] {
        assert_says(&set(source, key, value).unwrap_err(), Stage::Config, &[word]);
    }
    let error = Assignment::new("pace.max_calls", "1", Layer::Repository).unwrap_err();
    assert_says(&error, Stage::Config, &["--machine"]);
}
