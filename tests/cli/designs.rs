//! What a pipeline's seats see of the repository, what counts as their text, and what is kept of their votes.

use serde_json::json;

use crate::harness::chat::Server;
use crate::harness::{Project, file_at};

const RUN: [&str; 5] = [
    "pipeline",
    "run",
    "design-review",
    "--input",
    "request=Cache `src/i18n.py:3`, as in big.txt, .env and (store.py).",
];
const CLASSES: &str = "[models.classes]\ntop = 'P/claude'\nmiddle = 'P/gpt'\nbelow = 'P/gemini'\n";

fn project() -> Project {
    let project = Project::new();
    let big = "filler\n".repeat(20_000);
    for (path, text) in [
        ("src/i18n.py", "COMMITTED"),
        ("src/store.py", "STORE"),
        (".env", "KEY=hunter2hunter2"),
        ("big.txt", &big),
    ] {
        project.commit(path, text);
    }
    project.write("src/i18n.py", "UNCOMMITTED").machine(&CLASSES.replace("P/", "stub/"));
    project
}

fn on_chat_models(server: &Server) -> Project {
    let project = project();
    project.machine(&format!(
        "{}context_tokens = 16000\n{}",
        server.provider("hub"),
        CLASSES.replace("P/", "hub/")
    ));
    project
}

#[test]
fn a_seat_with_tools_reads_a_checkout_of_head_which_no_seat_changes_for_the_next() {
    let project = project();
    project.agent("cat src/i18n.py >> $T/read; if is doer; then echo scribble > src/i18n.py; echo Design; exit; fi; pass");
    project.run(&RUN).code(0).says("unfinished.patch");
    assert_eq!(project.read("../read"), "COMMITTED".repeat(3));
    assert_eq!(project.read("src/i18n.py"), "UNCOMMITTED");
    assert!(project.brief("reviewer", 0, 1).starts_with("# Review a text\n"));
    assert_eq!(project.top.join("home/.local/state/abcd/checkouts").read_dir().unwrap().count(), 0);
}

#[test]
fn a_chat_model_gets_the_files_that_the_request_names() {
    let server = Server::start(|request| {
        request.reply(if request.model() == "claude" {
            "Sure.\n<document>\nDesign\n</document>\nBye."
        } else {
            r#"{"verdict": "pass"}"#
        })
    });
    let ran =
        on_chat_models(&server).run(&RUN).code(0).says("was not shown file .env, file big.txt");
    assert_eq!(ran.stdout, "Design\n");
    for request in server.requests() {
        for shown in ["\nCOMMITTED", "STORE"] {
            assert!(request.prompt().contains(shown), "{shown}");
        }
        for left_out in ["hunter2", "filler", "three BUG"] {
            assert!(!request.prompt().contains(left_out), "{left_out}");
        }
    }
}

#[test]
fn a_refusal_in_any_words_is_no_text() {
    for refusal in [
        "Das möchte ich nicht.",
        "<document>\n</document>",
        "<document>\nHalf a",
        "I will not use <document> or </document>.",
    ] {
        let server = Server::start(move |request| request.reply(refusal));
        let project = on_chat_models(&server);
        project.write("out.md", "mine").run(&[&RUN[..], &["--output", "out.md"]].concat()).code(4);
        assert_eq!(project.read("out.md"), "mine");
        assert_eq!(server.requests().len(), 2);
    }
}

#[test]
fn a_pipelines_texts_are_shown_and_its_findings_marked_and_counted() {
    let project = project();
    project.agent(r#"is doer && echo "Draft $ROUND" && exit; is reviewer 0 && fail 'It has no rollback.'; pass"#);
    let record = project.json(&RUN, 1);
    let shown = project.run(&["pipeline", "show", "Design"]).code(0).says("did not pass");
    assert_eq!(shown.stdout.trim(), file_at(&record["phases"][0]["output_file"]));
    assert!(
        project
            .refused(&["pipeline", "show", "desing"], "pipeline")
            .contains("its phases are design")
    );
    project.run(&["mark", "F1", "true"]).code(0);
    project.run(&["mark", "F2", "duplicate", "--of", "F1"]).code(0);
    project.refused(&["mark", "F9", "true"], "usage");
    let gemini = &project.json(&["stats"], 0)["reviewers"][0];
    assert_eq!(
        json!([
            gemini["model"],
            gemini["rounds"],
            gemini["findings"],
            gemini["sole_catches"],
            gemini["precision"]["count"]
        ]),
        json!(["stub/gemini", 3, 3, 1, 1])
    );
}
