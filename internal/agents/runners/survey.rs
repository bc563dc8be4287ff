//! Which vendors this machine can reach, as the settings that give each one a class.

use super::admission::AgentSpec;
use super::admitted::admit;
use super::ollama::{self, ChatModel, Ollama};
use crate::base::{Class, Route, RunnerKind};
use crate::config::{Machine, gemini_has_login};

/// Each family, its model through its own agent, and its model through OpenRouter.
const VENDORS: [(&str, &str, &str); 3] = [
    ("anthropic", "anthropic/opus", "openrouter/anthropic/claude-opus-5.5"),
    ("openai", "openai/gpt-6.2-sol", "openrouter/openai/gpt-6.1-sol"),
    ("google", "google/pro", "openrouter/google/gemini-3.1-pro-preview"),
];
const TIERS: [&str; 4] = ["top", "middle", "below", "smallest"];

#[derive(Debug, Default)]
pub struct Survey {
    pub classes: Vec<(Class, Route)>,
    /// The smallest window among Ollama's models, since its provider has one setting for all.
    pub ollama_context_tokens: Option<u64>,
}

/// Looks for agents on the `PATH`, an OpenRouter key and a running Ollama. Calls no model.
pub async fn survey(machine: &Machine) -> Survey {
    let mut survey = Survey::default();
    for (family, direct, aggregated) in VENDORS {
        // The first route that works gets the family's own name.
        let names = [family.to_owned(), format!("openrouter-{family}")];
        let routes = [direct, aggregated].into_iter().filter(|route| is_ready(machine, route));
        for (name, route) in names.iter().zip(routes) {
            survey.add(name, route);
        }
    }
    let mut local = ollama_models(machine).await;
    local.retain(|model| is_ready(machine, &ollama_route(model)));
    if survey.classes.is_empty() {
        // The bundled tiers would name an agent that is not there. The default pair of reviewers
        // is `middle` and `below`, so those get the two largest.
        let by_tier = [local.first(), local.first(), local.get(1).or(local.first()), local.last()];
        for (tier, model) in TIERS.iter().zip(by_tier.into_iter().flatten()) {
            survey.add(tier, &ollama_route(model));
        }
    }
    for model in &local {
        let name = model.name.trim_end_matches(":latest");
        let name = name.rsplit('/').next().unwrap_or(name).replace(':', "-");
        survey.add(&name, &ollama_route(model));
    }
    survey.ollama_context_tokens = local.iter().filter_map(|model| model.context_tokens).min();
    survey
}

impl Survey {
    fn add(&mut self, class: &str, route: &str) {
        if let (Ok(class), Ok(route)) = (class.parse(), route.parse())
            && !self.classes.iter().any(|(taken, _)| *taken == class)
        {
            self.classes.push((class, route));
        }
    }
}

fn is_ready(machine: &Machine, route: &str) -> bool {
    let wanted = AgentSpec { class: None, model: route.parse().ok(), via: None, host_run: false };
    let Ok(agent) = admit(machine, wanted) else {
        return false;
    };
    agent.ready().is_ok() && (agent.runner() != RunnerKind::Gemini || gemini_has_login())
}

fn ollama_route(model: &ChatModel) -> String {
    format!("{}/{}", ollama::PROVIDER, model.name)
}

async fn ollama_models(machine: &Machine) -> Vec<ChatModel> {
    let provider = machine.providers.get(ollama::PROVIDER);
    let base = provider.and_then(|provider| provider.base_url.as_ref()?.parse().ok());
    match base.and_then(Ollama::at) {
        Some(ollama) => ollama.chat_models().await,
        None => Vec::new(),
    }
}
