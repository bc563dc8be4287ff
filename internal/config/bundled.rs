//! The settings compiled into the binary, and the choice of a class map by what is installed.

use std::env;
use std::path::PathBuf;

use crate::base::Route;

pub(super) const DEFAULTS: &str = include_str!("bundled.toml");

/// What `implement init` writes: comments only, so that the repository follows the defaults.
pub const STARTER: &str = include_str!("starter.toml");

const CLAUDE: &str = include_str!("classes/claude.toml");
const OPENROUTER: &str = include_str!("classes/openrouter.toml");
const BY_PROGRAM: [(&str, &str); 3] = [
    ("claude", CLAUDE),
    ("codex", include_str!("classes/codex.toml")),
    ("gemini", include_str!("classes/gemini.toml")),
];

/// The class map for this machine.
pub(super) fn installed_classes() -> &'static str {
    let openrouter = is_set("OPENROUTER_API_KEY");
    let is_usable = |program: &str| program != "gemini" || !openrouter || gemini_has_login();
    classes_for(|program| which::which(program).is_ok() && is_usable(program), openrouter)
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// The directory that has gemini's `.gemini`.
pub fn gemini_home() -> Option<PathBuf> {
    env::var_os("GEMINI_CLI_HOME").map(PathBuf::from).or_else(env::home_dir)
}

/// Whether gemini has a key or a chosen way to sign in. With neither, it exits without a call.
pub fn gemini_has_login() -> bool {
    let home = gemini_home();
    let mentions = |file: &str, words: &str| {
        let text = home.as_ref().and_then(|home| std::fs::read_to_string(home.join(file)).ok());
        text.is_some_and(|text| text.contains(words))
    };
    let variables =
        ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"];
    variables.into_iter().any(is_set)
        || mentions(".gemini/settings.json", "\"selectedType\"")
        || mentions(".gemini/.env", "_API_KEY")
}

/// With nothing installed the map is claude's: a host can still follow it, and admission tells
/// anyone else how to get an agent.
pub(super) fn classes_for(is_installed: impl Fn(&str) -> bool, openrouter: bool) -> &'static str {
    match BY_PROGRAM.iter().find(|(program, _)| is_installed(program)) {
        Some((_, classes)) => classes,
        None if openrouter => OPENROUTER,
        None => CLAUDE,
    }
}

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
