//! The research panel against a loopback endpoint: who saw which text, in which order.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::chat::{Request, Response, Server};
use crate::harness::{Project, Ran, sample};

const RUN: [&str; 5] = ["pipeline", "run", "research", "--input", "request=<request>"];
const MODELS: [&str; 4] = ["claude", "gpt", "gemini", "qwen"];

/// Each step, by words that only its brief has.
const STEPS: [(&str, &str); 9] = [
    ("improve", "rewrite it as a better question"),
    ("challenge", "critique the attempt"),
    ("freeze", "Write the final question"),
    ("answer", "others are answering it separately"),
    ("critique", "Score every section"),
    ("revise", "Merge them into one better answer"),
    ("score", "Reply with one JSON object"),
    ("merge", "Merge all of them into one document"),
    ("arbitrate", "Write the final deliverable"),
];

fn step(request: &Request) -> &'static str {
    STEPS.iter().find(|(_, words)| request.prompt().contains(words)).unwrap().0
}

/// Every model signs its text `<STEP MODEL>`.
fn signed(request: &Request) -> Response {
    request.reply(&match step(request) {
        "score" => r#"{"completeness": 9, "accuracy": 8, "balance": 7, "actionability": 6}"#.into(),
        step => marked(&format!("<{step} {}>", request.model())),
    })
}

fn marked(text: &str) -> String {
    format!("<think><secret></think><document>\n{text}\n</document>")
}

/// For each call of a step, its model and the signed texts in its brief. Sorted by model.
fn seen(server: &Server, wanted: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for request in server.requests() {
        if step(&request) == wanted {
            lines.push(format!("{}: {}", request.model(), signed_texts(&request).join(" ")));
        }
    }
    lines.sort();
    lines
}

fn signed_texts(request: &Request) -> Vec<&str> {
    request.prompt().lines().filter(|line| line.starts_with('<')).collect()
}

/// The vendors of the OpenRouter models that were asked in a step, sorted.
fn vendors(server: &Server, wanted: &str) -> String {
    let mut vendors: Vec<String> = seen(server, wanted)
        .iter()
        .map(|line| line.split('/').next().unwrap().to_owned())
        .collect();
    vendors.sort();
    vendors.dedup();
    vendors.join(" ")
}

fn project(server: &Server, families: usize) -> Project {
    let mut classes = String::new();
    for (class, model) in
        ["top", "middle", "below", "smallest"].iter().zip(MODELS[..families].iter().cycle())
    {
        classes += &format!("{class} = 'hub/{model}'\n");
    }
    let project = Project::new();
    project.machine(&format!("{}[models.classes]\n{classes}{NO_VENDORS}", server.provider("hub")));
    project
}

/// Keeps out any vendor's CLI that the machine running the tests has installed.
const NO_VENDORS: &str = "[providers.anthropic]\ncommand = ['absent']\n\
    [providers.openai]\ncommand = ['absent']\n[providers.google]\ncommand = ['absent']\n";

/// [`seen`] for a step whose briefs all begin with the question that gemini froze, less that question.
fn after_question(server: &Server, step: &str) -> Vec<String> {
    let lines = seen(server, step);
    assert!(lines.iter().all(|line| line.contains(": <freeze gemini>")), "{lines:?}");
    lines.iter().map(|line| line.replace(" <freeze gemini>", "")).collect()
}

#[test]
fn four_families_work_in_pairs() {
    let server = Server::start(signed);
    let project = project(&server, 4);
    let ran = project.run(&RUN).code(0).says("at most 23 calls");
    assert_eq!(&ran.stdout[..], "<arbitrate qwen>\n");
    assert_eq!(server.requests().len(), 23);

    assert_eq!(seen(&server, "improve"), ["claude: <request>"]);
    assert_eq!(seen(&server, "challenge"), ["gpt: <request> <improve claude>"]);
    assert_eq!(seen(&server, "freeze"), ["gemini: <request> <improve claude> <challenge gpt>"]);

    assert_eq!(after_question(&server, "answer"), ["claude:", "gemini:", "gpt:", "qwen:"]);
    assert_eq!(
        after_question(&server, "critique"),
        [
            "claude: <answer gpt>",
            "gemini: <answer qwen>",
            "gpt: <answer claude>",
            "qwen: <answer gemini>"
        ]
    );
    assert_eq!(
        after_question(&server, "revise")[0],
        "claude: <answer claude> <critique claude> <critique gpt>"
    );
    assert_eq!(
        after_question(&server, "score"),
        [
            "claude: <revise gemini>",
            "gemini: <revise claude>",
            "gpt: <revise qwen>",
            "qwen: <revise gpt>"
        ]
    );
    assert_eq!(
        after_question(&server, "merge"),
        [
            "claude: <revise claude> <revise gpt> <revise gemini> <revise qwen>",
            "gemini: <revise gemini> <revise qwen> <revise claude> <revise gpt>",
            "gpt: <revise gpt> <revise gemini> <revise qwen> <revise claude>",
        ]
    );
    assert_eq!(
        after_question(&server, "arbitrate"),
        ["qwen: <merge claude> <merge gpt> <merge gemini>"]
    );

    let phases = &project.record()["phases"];
    assert_eq!(phases[2]["rounds"][2]["reviewers"][0]["score"]["balance"], 7.0);
    assert_eq!(
        phases[3]["rounds"][0]["doers"][1]["saw"],
        json!(["question", "revised-2", "revised-3", "revised-4", "revised-1"])
    );
}

#[test]
fn three_families_work_in_a_ring() {
    let server = Server::start(signed);
    project(&server, 3).run(&RUN).code(0).says("at most 19 calls");
    let question = "<freeze gemini>";
    assert_eq!(seen(&server, "critique")[0], format!("claude: {question} <answer gpt>"));
    assert_eq!(
        seen(&server, "revise")[0],
        format!("claude: {question} <answer claude> <critique claude> <critique gemini>")
    );
    assert_eq!(seen(&server, "score")[2], format!("gpt: {question} <revise claude>"));
}

#[test]
fn one_openrouter_key_is_enough_and_two_families_are_not() {
    let server = Server::start(signed);
    let project = project(&server, 2);
    let refusal = project.refused(&RUN, "pipeline");
    assert!(refusal.contains("has anthropic, openai"), "{refusal}");
    assert!(refusal.contains("OPENROUTER_API_KEY"), "{refusal}");

    let endpoint = format!("[providers.openrouter]\nbase_url = '{}/v1'\n", server.origin());
    project.machine(&format!("{endpoint}{NO_VENDORS}[models.classes]"));
    let with_key = |ceiling| {
        let mut command = project.command(&[&RUN[..], &["--max-calls", ceiling]].concat());
        Ran::of(command.env("OPENROUTER_API_KEY", "not-a-real-key"))
    };
    with_key("3").code(4);
    project.run(&RUN).code(2).says("OPENROUTER_API_KEY");
    with_key("23").code(0).omits("independence");
    assert_eq!(vendors(&server, "answer"), "anthropic google openai x-ai");
    assert_eq!(vendors(&server, "score"), "deepseek moonshotai qwen z-ai");
    assert_eq!(vendors(&server, "merge"), "deepseek moonshotai z-ai");
    assert_eq!(vendors(&server, "arbitrate"), "qwen");
}

#[test]
fn lost_independence_is_said_before_and_after() {
    let server = Server::start(signed);
    let project = project(&server, 4);
    let lost = "wrote an answer also arbitrates: smallest (hub/qwen)";
    project
        .run(&["pipeline", "check", "research"])
        .code(0)
        .prints(lost)
        .prints("also scores")
        .prints("also merges");
    project.run(&RUN).code(0);
    for format in ["markdown", "html"] {
        let report = project
            .run(&["record", "--format", format])
            .prints("also assesses the answers: merges, report, revised")
            .stdout;
        let places = ["&lt;request", "Passed: research", "The text", "Scores", "Cost by model"]
            .map(|words| report.find(words).unwrap());
        assert!(places.is_sorted(), "{report}");
    }
    let brief = |wanted| {
        server
            .requests()
            .iter()
            .find(|request| step(request) == wanted)
            .unwrap()
            .prompt()
            .to_owned()
    };
    assert!(brief("critique").contains("Be adversarial"));
    assert!(
        ["[4/4]", "[3/4]", "[2/4]", "[ONE SOURCE]"].iter().all(|tag| brief("merge").contains(tag))
    );
}

#[test]
fn the_panel_survives_any_family_failing_or_refusing_at_any_step_and_resumes_without_asking_it_again()
 {
    let mut cases = Vec::new();
    for families in [3, 4] {
        for (step, _) in STEPS {
            cases.push((families, step));
        }
    }
    for (families, failing) in sample(cases, 4) {
        let down = Arc::new(Mutex::new(None));
        let server = Server::start(move |request| {
            let is_down = step(request) == failing
                && down.lock().unwrap().get_or_insert(request.model().to_owned())
                    == request.model();
            if !is_down {
                signed(request)
            } else if families == 3 {
                Response::error(400, "out of service")
            } else {
                request.reply("<refusal>")
            }
        });
        let project = project(&server, families);
        project.run(&[&RUN[..], &["--max-calls", "14"]].concat()).code(4);
        let ran = project.run(&[&RUN[..], &["--max-calls", "40"]].concat()).code(0);
        assert!(ran.stdout.starts_with("<arbitrate"), "{ran:?}");
        let report = project.run(&["record", "--format", "markdown"]).stdout;
        assert!(
            report.contains("is replaced by") || report.contains("is dropped"),
            "{failing}: {report}"
        );
        let mut first_asks = server.requests();
        first_asks.retain(|request| !request.prompt().contains("could not be used"));
        assert!(first_asks.iter().all(|request| !request.prompt().contains("<refusal>")));
        let improvements = first_asks.iter().filter(|request| step(request) == "improve").count();
        assert_eq!(improvements, if failing == "improve" { 2 } else { 1 });
    }
}

#[test]
fn a_model_that_fails_is_dropped_aloud_while_two_remain() {
    let down = Arc::new(Mutex::new(vec!["gpt", "gemini"]));
    let is_down = down.clone();
    let server = Server::start(move |request| {
        let has_refined = !["improve", "challenge", "freeze"].contains(&step(request));
        if has_refined && is_down.lock().unwrap().contains(&request.model()) {
            return Response::error(400, "out of service");
        }
        signed(request)
    });
    let project = project(&server, 3);
    project.run(&RUN).code(4).says("has no answer from");

    down.lock().unwrap().remove(0);
    project.run(&RUN).code(0).says("below (hub/gemini) is dropped").says("is dropped at score");
    assert_eq!(seen(&server, "answer").len(), 5, "the answer that came is not asked for again");
    assert_eq!(seen(&server, "arbitrate"), ["claude: <freeze gemini> <merge claude> <merge gpt>"]);
}

#[test]
fn marked_sections_are_listed_and_the_deliverable_is_still_written() {
    let report = "# Report\n\n## Speed\n\nFine.\n\n## Cost — **NEEDS HUMAN REVIEW**\n\nOne says 5, one 50.\n";
    let server = Server::start(move |request| match step(request) {
        "arbitrate" => request.reply(&marked(report)),
        "merge" => request.reply(&marked("## Speed NEEDS HUMAN REVIEW")),
        _ => signed(request),
    });
    let project = project(&server, 3);
    let ran = project.run(&[&RUN[..], &["--output", "report.md", "-q"]].concat()).code(1);
    assert!(ran.stderr.ends_with("1 section NEEDS HUMAN REVIEW.\n  - Cost\n"), "{}", ran.stderr);
    assert_eq!(project.read("report.md"), report);
    for view in ["status", "status --all", "record --format markdown", "record --format html"] {
        let args: Vec<&str> = view.split(' ').collect();
        let text = project.run(&args).stdout.to_lowercase();
        assert!(text.contains("needs human review"), "{text}");
        assert!(!text.contains("failed"), "{text}");
    }
    project
        .run(&["record", "--format", "markdown"])
        .prints("What needs a person")
        .prints("\n#### Speed\n");
    assert_eq!(project.run(&RUN).code(1).stdout, report);
    assert_eq!(project.record()["phases"][4]["needs_human_review"], json!(["Cost"]));
}

#[test]
fn an_arbiter_that_echoes_its_brief_marks_nothing() {
    let server = Server::start(|request| match step(request) {
        "arbitrate" => request.reply(&marked(request.prompt())),
        "merge" => request.reply(&marked("## Speed NEEDS HUMAN REVIEW")),
        _ => signed(request),
    });
    project(&server, 3).run(&RUN).code(0);
}

#[test]
fn the_panels_kinds_combine_with_the_others() {
    let server =
        Server::start(|request| request.reply(&marked(&format!("<by {}>", request.model()))));
    let project = project(&server, 2);
    project.write(
        "two.yaml",
        "id: two\nphases:\n\
         - { id: a, kind: plan, description: <task>, doer: { lineage: anthropic } }\n\
         - { id: b, kind: plan, description: <task>, doer: { lineage: openai }, inputs: { exclude: [a] } }\n\
         - { id: c, kind: arbitrate, doer: { class: top }, inputs: { include: [b, a] } }\n",
    );
    project.run(&["pipeline", "run", "two.yaml"]).code(0);
    let requests = server.requests();
    assert!(!requests[1].prompt().contains("<by claude>"));
    assert_eq!(signed_texts(&requests[2]), ["<task>", "<by gpt>", "<by claude>"]);
}

#[test]
fn a_panel_killed_in_any_call_resumes_to_the_same_record() {
    let agent = r#"
[ "$(wc -l < $T/calls)" -eq "$(cat $T/fatal)" ] && kill -9 $PPID && exit
[ "$IMPLEMENT_STEP" = score ] && echo '{"completeness":9,"accuracy":8,"balance":7,"actionability":6}' && exit
echo "$IMPLEMENT_STEP by $IMPLEMENT_MODEL from $(sed '$d' $BRIEF | cksum)""#;
    let run = |fatal: usize| {
        let project = Project::new();
        project.agent(agent).machine(&format!(
            "{NO_VENDORS}[models.classes]\ntop = 'stub/claude'\nmiddle = 'stub/gpt'\nbelow = 'stub/gemini'"
        ));
        project.write("../fatal", fatal.to_string());
        let first = project.run(&[&RUN[..], &["--sub-agents", "1"]].concat());
        assert_eq!(first.exit.is_none(), fatal > 0, "{first:?}");
        let record = project.json(&RUN, 0);
        let outputs =
            record["phases"].as_array().unwrap().iter().map(|phase| phase["output"].clone());
        (outputs.collect::<Vec<Value>>(), project.calls().len())
    };
    let (outputs, calls) = run(0);
    for fatal in sample(1..=calls, 5) {
        assert_eq!(run(fatal), (outputs.clone(), calls + 1), "killed in call {fatal}");
    }
}

#[test]
fn the_costs_of_a_research_run_add_up_and_a_person_adds_none() {
    let server = Server::start(|request| {
        let mut body = request.completion(&marked("# A draft\n{\"completeness\": 9, \"accuracy\": 8, \"balance\": 7, \"actionability\": 6}"));
        body["usage"]["cost"] = json!(0.25);
        Response::json(200, &body)
    });
    let project = project(&server, 4);
    let spent = &project.json(&RUN, 0)["spent"];
    assert_eq!([&spent["calls"], &spent["cost_usd"]], [&json!(23), &json!(5.75)]);

    project.commit(
        ".abcd/pipelines/note.yaml",
        "id: note\nphases: [{id: a, kind: review, description: B, doer: {class: top}, reviewer: {candidates: [{lineage: human}]}}]",
    );
    let served = project.serve();
    let run = served.start("/pipelines/note/run", &json!({}));
    served.ended(&run);
    let page = served.get(&format!("{run}/page"), 200);
    assert!(page["body"].as_str().unwrap().contains("draft\"><h3>A draft</h3>"), "{page}");
    served.post(&format!("{run}/vote"), &json!({"approve": true}), 202);
    let spent = &served.ended(&run)["record"]["spent"];
    assert_eq!([&spent["cost_usd"], &spent["unpriced_calls"]], [&json!(0.25), &json!(0)]);
}
