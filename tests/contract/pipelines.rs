//! What must hold for every agent in a pipeline.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::harness::served::Served;
use crate::rig::Rig;
use crate::stand_in::{INPUT_TOKENS, OUTPUT_TOKENS, Turn};

fn seats(record: &Value) -> Vec<&Value> {
    let mut seats = Vec::new();
    for phase in record["phases"].as_array().unwrap() {
        for round in phase["rounds"].as_array().unwrap() {
            for kind in ["doers", "reviewers"] {
                seats.extend(round[kind].as_array().unwrap());
            }
        }
    }
    seats
}

/// Checks that the run's cost is the sum of its seats', and that only claude and opencode report one.
#[track_caller]
fn assert_costs(agent: Agent, record: &Value, model_calls: usize) {
    let reports_cost = matches!(agent, Agent::Claude | Agent::Opencode);
    let mut sum = 0.0;
    for seat in seats(record) {
        sum += seat["cost_usd"].as_f64().unwrap_or_default();
        if seat["model_asked"] != "human/person" {
            assert_eq!(seat["tokens"], json!({"input": INPUT_TOKENS, "output": OUTPUT_TOKENS}));
            assert_eq!(seat["cost_usd"].is_number(), reports_cost, "{seat}");
        }
    }
    let spent = &record["spent"];
    assert!((spent["cost_usd"].as_f64().unwrap_or_default() - sum).abs() < 1e-9, "{spent}");
    assert_eq!(spent["unpriced_calls"], if reports_cost { 0 } else { model_calls });
    assert_eq!(sum > 0.0, reports_cost, "{spent}");
}

pub fn a_research_run_counts_what_each_call_cost(agent: Agent) {
    let rig = Rig::new(agent, |scene| {
        if scene.seen.contains("Reply with one JSON object") {
            let score = json!({"completeness": 9, "accuracy": 8, "balance": 7, "actionability": 6});
            return Turn::Say(score.to_string());
        }
        Turn::Say("Here it is.\n<document>\nUse a table.\n</document>".into())
    });
    let rig = rig.with_a_panel();
    let record = rig.run(&["pipeline", "run", "research", "--input", "request=Which queue?"], 0);
    assert_eq!(record["phases"][4]["output"], "Use a table.");
    assert_eq!(record["spent"]["calls"], rig.calls().len());
    assert_eq!(seats(&record).len(), rig.calls().len());
    assert_costs(agent, &record, rig.calls().len());
}

pub fn a_person_votes_on_the_draft_as_it_was_written(agent: Agent) {
    let rig = Rig::new(agent, |scene| {
        let title = if scene.seen.contains("# of retries") { "Second" } else { "First" };
        Turn::Say(format!("Here it is.\n<document>\n# {title} draft\n</document>\nAnything else?"))
    });
    let rig = rig.with_a_panel();
    rig.project.commit(
        ".abcd/pipelines/note.yaml",
        "id: note\nphases:\n  - {id: write, kind: review, description: A note., doer: {class: middle},\n     \
         reviewer: {candidates: [{lineage: human}]}, iterate: {maxRounds: 2}}\n",
    );
    let served = Served::by(&mut rig.command(&["serve", "--port", "0", "--json"]));
    let run = served.start("/pipelines/note/run", &json!({}));
    for (title, approve) in [("First", false), ("Second", true)] {
        assert_eq!(served.ended(&run)["status"], "paused");
        let page = served.get(&format!("{run}/page"), 200);
        let draft = format!("<div class=\"document draft\"><h3>{title} draft</h3>\n</div>");
        assert!(page["body"].as_str().unwrap().contains(&draft), "{page}");
        served.post(
            &format!("{run}/vote"),
            &json!({"approve": approve, "text": "# of retries"}),
            202,
        );
    }
    let ended = served.ended(&run);
    assert_eq!(ended["outputs"]["write"], "# Second draft");
    assert_costs(agent, &ended["record"], 2);
}
