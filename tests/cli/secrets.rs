//! Secret values are masked and files named like secrets are withheld, in all that we store, show or send.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::chat::Server;
use crate::harness::{HONEST, Project, Ran};

const TOKEN: &str = "ghp_0123456789abcdefXYZ";

/// Checks that no brief, stored file or report holds `text`.
#[track_caller]
fn assert_nowhere(project: &Project, text: &str) {
    let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    for (path, bytes) in project.stored() {
        let is_checkout = path.iter().any(|part| part == "checkouts");
        assert!(is_checkout || !holds(&bytes), "{path:?}");
    }
    for entry in project.top.read_dir().unwrap().flatten() {
        if entry.file_name().to_string_lossy().starts_with("brief.") {
            assert!(!holds(&fs::read(entry.path()).unwrap()), "{entry:?}");
        }
    }
    for format in ["markdown", "html", "sarif"] {
        project.run(&["record", "--format", format]).code(0).omits(text);
    }
}

#[test]
fn a_failing_check_that_prints_its_environment_leaks_nothing_and_spoils_nothing() {
    let project = Project::new();
    project.settings("[review]\npass_env = 'GITHUB_TOKEN, AWS_SECRET_ACCESS_KEY, DATABASE_URL'\nchecks = ['env; echo $GITHUB_TOKEN > $T/seen; echo 100 true; ! grep BUG app.txt']");
    let variables = [
        ("GITHUB_TOKEN", TOKEN),
        ("AWS_SECRET_ACCESS_KEY", "wJalr/XUtnFEMI+K7MDENG"),
        ("DATABASE_URL", "postgres://app:hunter2-hunter2@db/app"),
        ("TOKEN_LIMIT", "100"),
        ("AUTH_ENABLED", "true"),
    ];
    Ran::of(project.command(&["--trust-checks"]).envs(variables)).code(0).omits(TOKEN);
    for secret in [TOKEN, "wJalr", "hunter2"] {
        assert_nowhere(&project, secret);
    }
    let brief = project.brief("fixer", 0, 1);
    for kept in ["GITHUB_TOKEN=[GITHUB_TOKEN]", "TOKEN_LIMIT=100", "AUTH_ENABLED=true", "100 true"]
    {
        assert!(brief.contains(kept), "{kept}");
    }
    assert_eq!(fs::read_to_string(project.top.join("seen")).unwrap().trim(), TOKEN);
}

#[test]
fn setup_and_checks_get_only_the_secret_variables_that_were_consented_to() {
    let project = Project::new();
    let commands = "setup = ['env > $T/setup']\nchecks = ['env > $T/check']";
    let run = |args: &[&str]| {
        let variables = [
            ("CLOUD_TOKEN", TOKEN),
            ("UNDER_ANOTHER_NAME", &format!("Bearer {TOKEN}")),
            ("DATABASE_URL", "postgres://app:hunter2-hunter2@db/app"),
            ("NPM_TOKEN", "npm_0123456789abcdef"),
            ("API_KEYS", "hunter2-in-the-plural"),
            ("API_KEY2", "hunter2-with-a-number"),
            ("DB_PASSWORD", "90817263"),
            ("PIP_INDEX_URL", "https://hunter2-0123456789abcdef@host/"),
            ("TOKEN_LIMIT", "100"),
        ];
        Ran::of(project.command(args).envs(variables))
    };
    project.agent("pass").settings(&format!("[review]\n{commands}"));
    run(&[]).code(2).says("code that a model has written").says("none of your secret variables");
    run(&["--trust-checks"]).code(0);
    for seen in [project.read("../setup"), project.read("../check")] {
        assert!(seen.contains("TOKEN_LIMIT=100"));
        for secret in [TOKEN, "hunter2", "npm_0123", "90817263"] {
            assert!(!seen.contains(secret), "{secret}");
        }
    }

    project.settings(&format!("[review]\npass_env = ['NPM_TOKEN']\n{commands}"));
    run(&[]).code(2).says("secret variables of yours: NPM_TOKEN");
    run(&["--trust-checks"]).code(0);
    let seen = project.read("../check");
    assert!(seen.contains("npm_0123"));
    assert!(!seen.contains(TOKEN));
}

#[test]
fn a_check_that_lacks_its_secret_is_told_how_to_get_it() {
    let project = Project::new();
    let check = "[review]\nchecks = ['test -n \"$NPM_TOKEN\"']";
    let run = || Ran::of(project.command(&["--trust-checks"]).env("NPM_TOKEN", TOKEN));
    project.agent("pass").settings(check);
    run().code(4).prints("review.pass_env");
    project.settings(&format!("{check}\npass_env = ['NPM_TOKEN']"));
    run().code(0);
}

#[test]
fn what_an_agent_prints_is_masked_on_both_streams() {
    let project = Project::new();
    project.agent(&format!("is security-reviewer && {{ echo 'denied: {TOKEN}' >&2; exit 1; }}; fail 'app.txt:3 shows {TOKEN}'"));
    Ran::of(project.command(&["--no-fix"]).env("NPM_TOKEN", TOKEN)).omits(TOKEN);
    assert!(project.record().to_string().contains("denied: [NPM_TOKEN]"));
    assert_nowhere(&project, TOKEN);
}

#[test]
fn a_secret_that_a_fixer_writes_is_never_committed() {
    let project = Project::new();
    project
        .agent(&format!("is fixer && {{ echo {TOKEN} > debug.log; echo A=b > .env; }}; {HONEST}"));
    Ran::of(project.command(&[]).env("GITHUB_TOKEN", TOKEN))
        .code(0)
        .says("debug.log")
        .says("it is named like a secret");
    assert_eq!(project.git(&["ls-files"]), "app.txt");
    assert!(!project.git(&["log", "-p", "--all"]).contains(TOKEN));
}

#[test]
fn a_file_named_like_a_secret_is_put_to_reviewers_by_name_alone_in_every_mode() {
    for mode in ["--no-fix", "--staged", "--uncommitted"] {
        let project = Project::new();
        let text = format!("STRIPE={TOKEN}\nREGION=moon-base\n");
        if mode == "--no-fix" {
            project.commit(".env", text);
        } else if mode == "--staged" {
            project.write(".env", text).git(&["add", "-f", ".env"]);
        } else {
            project.commit(".env", "A=1\n");
            project.write(".env", text);
        }
        project.agent("fail \".env:1 commits $(git show HEAD:.env | head -n 1)\"");
        project
            .run(&[mode])
            .code(1)
            .says("withheld, because named like secrets: .env")
            .prints("withheld: .env");
        let brief = project.brief("security-reviewer", 0, 1);
        assert!(brief.contains(".env"), "{brief}");
        assert!(brief.contains("## Secrets"), "{brief}");
        let record = project.record();
        let files = record["rounds"][0]["files"].as_array().unwrap();
        assert!(files.contains(&json!({"path": ".env", "coverage": "withheld"})), "{files:?}");
        assert_nowhere(&project, TOKEN);
        assert_nowhere(&project, "moon-base");
    }
}

/// A project whose base has two secrets, and a certificate that is listed as none.
fn with_secret_files() -> Project {
    let project = Project::new();
    project.commit_on_main(".env", "REGION=moon-base\n");
    project.commit_on_main("tls/server [1].key", "private\n");
    project.commit_on_main("ca.pem", "public\n");
    project.policy("[review]\nnot_secret = ['ca.pem']");
    project
}

#[test]
fn checks_get_the_files_that_are_named_like_secrets_and_agents_do_not() {
    for is_sparse in [false, true] {
        for checks in ["", "'grep -q moon-base .env && grep -q private tls/*'"] {
            let project = with_secret_files();
            if is_sparse {
                project.git(&["sparse-checkout", "set", "tls", ".abcd"]);
            }
            project.machine(&format!("[review]\nchecks = [{checks}]"));
            project.agent(&format!(
                "test -e .env && exit 1
                 test -z \"$(git status --short)\" && git reset -q --hard || exit 1
                 test -e ca.pem && test ! -e .env && test ! -e 'tls/server [1].key' || exit 1
                 is fixer || [ $ROUND != 1 ] || fail '.env:1 and app.txt disagree'
                 {HONEST}"
            ));
            project.run(&["--sub-agents", "1"]).code(0);
            let fixed = project.git(&["diff", "--name-only", "HEAD~1", "HEAD"]);
            assert_eq!(fixed, "app.txt");
        }
    }
}

#[test]
fn a_fix_neither_deletes_nor_overwrites_a_withheld_file() {
    for edit in [
        "echo A=b > .env",
        "rm -rf .env tls; git add -A",
        "rm -rf tls; touch tls",
        "git rm -q --sparse .env",
    ] {
        let project = with_secret_files();
        project.agent(&format!("is fixer && {{ {edit}; }} >&2; {HONEST}"));
        project.run(&[]).code(0);
        let fixed = project.git(&["diff", "--name-only", "HEAD~1", "HEAD"]);
        assert_eq!(fixed, "app.txt", "{edit}");
    }
}

#[test]
fn templates_source_code_and_listed_files_are_shown() {
    let project = Project::new();
    project.agent("pass").settings("[review]\nnot_secret = ['tests/*.pem']");
    for path in [".env.example", "secrets.py", "tests/ca.pem"] {
        project.commit(path, format!("inside {path}\n"));
    }
    project.run(&[]).code(0).omits("withheld");
    assert_eq!(project.brief("security-reviewer", 0, 1).matches("+inside ").count(), 3);
}

#[test]
fn a_model_without_tools_is_not_sent_an_unchanged_secret_file_under_a_task() {
    let server = Server::start(|request| request.reply("I cannot do that."));
    let project = Project::new();
    project.commit("id_rsa", "moon-base\n");
    project.machine(&format!("{}\n[models.classes]\ntop = 'mock/a'\nmiddle = 'mock/b'\nbelow = 'mock/c'\nsmallest = 'mock/d'", server.provider("mock")));
    project.run(&["--task", "Rotate id_rsa"]);
    let prompt = server.requests()[0].prompt().to_owned();
    assert!(prompt.contains("three BUG"), "{prompt}");
    assert!(!prompt.contains("moon-base"), "{prompt}");
}

#[test]
fn briefs_say_that_deleting_a_committed_secret_does_not_mend_it() {
    let project = Project::new();
    project.run(&[]).code(0);
    for brief in [project.brief("fixer", 0, 1), project.brief("security-reviewer", 0, 2)] {
        assert!(brief.contains("in the history"), "{brief}");
    }
}

fn mode(project: &Project, path: &str) -> u32 {
    project.top.join(path).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn our_directories_are_private_unless_git_shares_the_repository() {
    let project = Project::new();
    for old in ["repo/.git/abcd", "home/.local/state/abcd"] {
        fs::create_dir_all(project.top.join(old)).unwrap();
    }
    project.run(&[]).code(0);
    assert_eq!(mode(&project, "repo/.git/abcd"), 0o700);
    assert_eq!(mode(&project, "home/.local/state/abcd"), 0o700);
    let shared = Project::made_with(&["--shared=group"]);
    shared.run(&[]).code(0);
    assert_ne!(mode(&shared, "repo/.git/abcd") & 0o070, 0);
}

#[test]
fn the_checkouts_own_path_is_in_no_report() {
    let project = Project::new();
    project
        .agent("fail \"app.txt:3 is wrong, see $PWD/app.txt\"")
        .run(&["--no-fix"])
        .code(1)
        .prints("see app.txt");
    for format in ["markdown", "html", "sarif"] {
        project.run(&["record", "--format", format]).omits("/checkouts/");
    }
}

#[test]
fn a_secret_in_a_field_or_in_a_nested_file_is_masked() {
    let project = Project::new();
    project.commit("api/.gitignore", ".env\n");
    project.write("api/.env", "API_KEY=Yy1dummy9Qx7Lm\n");
    project.machine("[review]\nchecks = ['cat $T/printed; ! grep BUG app.txt']");
    project.write("../printed", "Yy1dummy9Qx7Lm Uu1dummy9Qx7Lm== Vv1dummy9Qx7Lm shop");
    let mut command = project.command(&[]);
    command
        .env("STORAGE", "AccountName=shop;AccountKey=Uu1dummy9Qx7Lm==")
        .env("APP", r#"{"password": "Vv1dummy9Qx7Lm"}"#);
    Ran::of(&mut command).code(0);
    assert!(project.brief("fixer", 0, 1).contains("[API_KEY] [STORAGE] [APP] shop"));
}

#[test]
fn a_key_that_is_written_in_a_providers_command_is_masked_and_still_sent_after_a_resume() {
    let project = Project::new();
    project.agent("echo \"$@\" >> $T/words; echo \"refused $*\" >&2; exit 1");
    let agent = project.top.join("agent");
    project.machine(&format!("[models.classes]\nmiddle = 'own/a'\nbelow = 'own/b'\n[providers.own]\nrunner = 'command'\ncommand = ['{}', '--api-key=first1secret', '--token', 'second2secret']", agent.display()));
    for _ in 0..2 {
        project.run(&["-v", "--no-fix"]).code(4).omits("first1secret").omits("second2secret");
    }
    let sent = std::fs::read_to_string(project.top.join("words")).unwrap();
    assert_eq!(sent, "--api-key=first1secret --token second2secret\n".repeat(8));
}

#[test]
fn a_secret_is_masked_in_base64_too() {
    let project = Project::new();
    let print = "for user in a ab abc; do printf %s:%s $user $NPM_TOKEN | base64; done";
    project.machine(&format!(
        "[review]\npass_env = 'NPM_TOKEN'\nchecks = ['{print}; ! grep BUG app.txt']"
    ));
    Ran::of(project.command(&[]).env("NPM_TOKEN", TOKEN)).code(0);
    assert_eq!(project.brief("fixer", 0, 1).matches("[NPM_TOKEN]").count(), 3);
}
