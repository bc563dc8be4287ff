//! The manual: its command lines, its links, the help and the man pages.

use std::path::Path;

use regex::Regex;

use crate::harness::chat::{Response, Server};
use crate::harness::forge::{Forge, TOKEN};
use crate::harness::{Project, Ran, put};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each page's path from the root, and its text.
fn pages() -> Vec<(String, String)> {
    let mut names = vec!["README.md".to_owned(), ".github/CONTRIBUTING.md".to_owned()];
    for dir in ["docs", "docs/guides"] {
        for entry in Path::new(ROOT).join(dir).read_dir().unwrap() {
            names.push(format!("{dir}/{}", entry.unwrap().file_name().display()));
        }
    }
    names.retain(|name| name.ends_with(".md"));
    let mut pages = Vec::new();
    for name in names {
        let text = std::fs::read_to_string(Path::new(ROOT).join(&name)).unwrap();
        pages.push((name, text));
    }
    pages
}

/// For each line of `block` that calls `implement`, a line that only has its arguments parsed.
fn with_help_flag(block: &str) -> String {
    let mut script = String::new();
    for line in block.lines() {
        let command = line.split(" #").next().unwrap();
        if let Some((_, arguments)) = command.split_once("implement ") {
            script += &format!("implement {arguments} --help > /dev/null\n");
        }
    }
    script
}

/// The anchor that GitHub gives a Markdown heading.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.trim_start_matches('#').trim().to_lowercase();
    anchor.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
    anchor.replace(' ', "-")
}

/// Plays every part: it has findings and a question until the bug is mended.
const AGENT: &str = r#"case $ROLE.$IMPLEMENT_STEP in
reviewer.score) echo '{"completeness":9,"accuracy":8,"balance":7,"actionability":6}'; exit;;
reviewer.vote) pass;; judge.) answer keep;; fixer.) honest;; *.?*) echo text; exit;; esac
grep -qs TICKET $BRIEF && [ $ROUND = 1 ] || honest
is ruthless-reviewer 0 && typed fail high:app.txt:3:Bug high:app.txt:1:Taste
is security-reviewer 0 && typed needs_input high:app.txt:4:Why; pass"#;

/// The `sh` blocks of a page are run in order, as a reader would type them. A line may report a failed review
/// or an unfinished run, but none may be refused or unknown. A block with a word such as `PATH` is only parsed.
#[test]
fn every_command_line_runs() {
    let block = Regex::new(r"(?s)```sh\n(.*?)```").unwrap();
    let placeholder = Regex::new(r"\b(PATH|OWNER|FILE)\b|--open").unwrap();
    // At a terminal, the reader would be asked whether the checks may run.
    let bare = Regex::new(r"(?m)^implement *(#.*)?$").unwrap();
    let no_ollama = Server::start(|_| Response::error(404, "not found"));
    let mut broken = Vec::new();
    for (name, text) in pages() {
        let mut helps = String::new();
        let mut typed = String::new();
        for found in block.captures_iter(&text) {
            if placeholder.is_match(&found[1]) {
                helps += &with_help_flag(&found[1]);
            } else if found[1].contains("implement") {
                typed += &found[1];
            }
        }
        if helps.is_empty() && typed.is_empty() {
            continue;
        }
        let project = prepared(&no_ollama);
        let forge = Forge::start("github");
        forge.push(&project);
        let prelude = format!(
            "set +e; trap 'code=$?; case $code in 1|4) ;; *) echo \"exit $code: $BASH_COMMAND\" >&2; exit 9;; esac' ERR\n\
             trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n\
             export GITHUB_ACTIONS=true GITHUB_REPOSITORY=team/shop GITHUB_API_URL={} GITHUB_TOKEN={TOKEN} TARGET=main HEAD_SHA=HEAD\n",
            forge.server.origin()
        );
        let script = bare
            .replace_all(&typed, "implement --trust-checks")
            .replace('…', TOKEN)
            .replace("--pr 12", "--pr 7");
        let ran = Ran::of(&mut project.shell(&format!("{prelude}{helps}{script}\ntrue")));
        if ran.exit != Some(0) {
            broken.push(format!("{name}: {}", ran.stderr));
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

/// A repository with all that the manual's examples take for granted.
fn prepared(ollama: &Server) -> Project {
    let project = Project::new();
    let classes = "[models.classes]\ntop = 'stub/claude'\nmiddle = 'stub/gpt'\nbelow = 'stub/gemini'\nsmallest = 'stub/gpt'";
    project.agent(AGENT).machine(&(ollama.provider("ollama") + classes));
    project.with_origin().git(&["config", "push.autoSetupRemote", "true"]);
    project
        .write("ticket.md", "TICKET")
        .write("docs/need.md", "A queue.")
        .write("cases.jsonl", include_str!("../../internal/measure/starter.jsonl"));
    put(&project.top.join("home/.config/git/ignore"), "*.md\n*.json*\n*.html\n");
    for program in ["gh", "cargo", "claude"] {
        project.script(&project.top.join("bin").join(program), "#!/bin/sh\ncat > /dev/null");
    }
    Ran::of(
        &mut project.shell("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519"),
    )
    .code(0);
    project
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();

    for (name, text) in pages() {
        for found in link.captures_iter(&text) {
            let page = Path::new(ROOT).join(&name);
            let target = if found[1].is_empty() { page } else { page.with_file_name(&found[1]) };
            let target = std::fs::read(target).unwrap_or_else(|_| panic!("{name}: {}", &found[0]));
            let target = String::from_utf8_lossy(&target);
            let mut headings = target.lines().filter(|line| line.starts_with('#')).map(anchor);
            assert!(
                found
                    .get(2)
                    .is_none_or(|wanted| headings.any(|heading| heading == wanted.as_str())),
                "{name}: {}",
                &found[0]
            );
        }
    }
}

#[test]
fn each_command_has_a_man_page_and_a_place_in_the_help_and_the_manual() {
    let project = Project::empty();
    project.run(&["man", "pages"]).code(0);
    let help = project.run(&["--help"]).code(0).prints("Gate a merge:").stdout;
    let mut commands = Vec::new();
    for entry in project.repo.join("pages").read_dir().unwrap() {
        let page = entry.unwrap().file_name().into_string().unwrap();
        if let Some(name) = page.strip_prefix("implement-")
            && let Some(command) = name.strip_suffix(".1")
            && !command.contains('-')
        {
            commands.push(command.to_owned());
        }
    }
    assert!(commands.len() > 25, "{commands:?}");
    for command in commands {
        assert!(help.contains(&format!("\n  {command} ")), "{command}");
        assert!(
            Regex::new(&format!("`(implement )?{command}[` ]"))
                .unwrap()
                .is_match(include_str!("../../docs/commands.md")),
            "{command}"
        );
    }
    assert!(project.read("pages/implement-clean.1").contains(r"older\-than"));
}

#[test]
fn the_trace_has_each_git_call_launch_and_request_and_no_key() {
    let server = Server::start(|request| request.reply("SHIP"));
    let project = Project::new();
    project.machine(&format!(
        "{}api_key_env = 'HUB_KEY'\n[models.classes]\nmiddle = 'stub/a'\nbelow = 'hub/b'",
        server.provider("hub")
    ));
    let ran = Ran::of(project.command(&["-vv", "--no-fix"]).env("HUB_KEY", "a-very-secret-key"))
        .code(1)
        .omits("a-very-secret-key");
    assert_eq!(ran.stderr.matches(" launch ").count(), 2, "{ran:?}");
    assert_eq!(ran.stderr.matches(" request POST ").count(), 2, "{ran:?}");
    ran.says(" git ");
}
