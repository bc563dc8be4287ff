//! What the pages of both kinds of run are made of.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::base::text;
use crate::report::overview;
use crate::run::{Agent, RunView, Spent, Status};

pub fn pass_tone(passed: Option<bool>) -> &'static str {
    match passed {
        Some(true) => "good",
        Some(false) => "bad",
        None => "warn",
    }
}

pub fn agent(agent: &Agent) -> Value {
    json!({
        "label": agent.label(),
        "doubt": overview::doubt(agent),
        "usage": overview::usage(agent),
        "error": agent.error,
    })
}

pub fn spent(spent: &Spent) -> Value {
    json!({
        "calls": text::count(spent.calls as usize, "call"),
        "time": text::duration(spent.seconds),
        "cost": overview::cost_of(spent),
    })
}

pub fn moment(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// What can be done with a run of either kind: each as its route and its label.
pub fn actions(view: &RunView) -> Vec<(&'static str, &'static str)> {
    match view.record.status() {
        _ if view.is_driven => vec![("cancel", "Cancel")],
        Status::Running | Status::Unfinished => vec![("retry", "Resume")],
        _ => Vec::new(),
    }
}
