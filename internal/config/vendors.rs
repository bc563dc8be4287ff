//! The model that stands for a family when no class of the machine belongs to it.

use super::bundled::BY_PROGRAM;
use crate::base::Route;

/// Enough families for a research panel: four authors, three mergers and an arbiter.
const ON_OPENROUTER: [&str; 8] = [
    "openrouter/anthropic/claude-fable-5.1",
    "openrouter/openai/gpt-6.3-astra",
    "openrouter/google/gemini-3.1-pro-preview",
    "openrouter/x-ai/grok-4.7",
    "openrouter/deepseek/deepseek-v4-pro",
    "openrouter/moonshotai/kimi-k3",
    "openrouter/z-ai/glm-5.3",
    "openrouter/qwen/qwen3.7-max",
];

/// Each vendor's top model, in order of preference: through its own CLI, then through OpenRouter.
pub fn vendor_models() -> Vec<Route> {
    let top = |(_, classes): &(&str, &str)| {
        let file: toml::Table = classes.parse().ok()?;
        let top = file.get("models")?.get("classes")?.get("top")?;
        top.as_str()?.parse().ok()
    };
    let hosted = ON_OPENROUTER.iter().filter_map(|route| route.parse().ok());
    BY_PROGRAM.iter().filter_map(top).chain(hosted).collect()
}
