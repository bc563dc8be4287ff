//! Provider keys: which variables hold them, and keeping their values out of what we store.

use std::cmp::Reverse;

use crate::config::Machine;

/// What the CLIs read for themselves, whatever our settings say.
const WELL_KNOWN: [&str; 10] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENCODE_API_KEY",
    "OPENROUTER_API_KEY",
];

/// A shorter value is a stand-in such as `none` or `ollama`, and hiding it would mangle reviews.
const SHORTEST_KEY: usize = 7;

/// Every variable that may hold a provider's key.
pub fn key_variables(machine: &Machine) -> Vec<String> {
    let providers = machine.providers.values();
    let mut names: Vec<String> = providers
        .flat_map(|provider| {
            let named = provider
                .headers
                .values()
                .flat_map(|value| variables_in(value));
            named.map(str::to_owned).chain(provider.api_key_env.clone())
        })
        .chain(WELL_KNOWN.map(String::from))
        .collect();
    names.sort();
    names.dedup();
    names
}

/// The key in `variable`, without the spaces that pasting adds. A blank one is unset.
pub(super) fn read(variable: &str) -> Option<String> {
    let key = std::env::var(variable).ok()?.trim().to_owned();
    (!key.is_empty()).then_some(key)
}

/// The names in `${NAME}`.
fn variables_in(value: &str) -> impl Iterator<Item = &str> {
    let pieces = value.split("${").skip(1);
    pieces.filter_map(|piece| Some(piece.split_once('}')?.0))
}

/// `value` with its variables put in, or the name of one that is not set.
pub(super) fn expand(value: &str) -> Result<String, String> {
    variables_in(value).try_fold(value.to_owned(), |value, name| {
        Ok(value.replace(&format!("${{{name}}}"), &read(name).ok_or(name)?))
    })
}

fn mask(variable: &str) -> String {
    format!("[{variable}]")
}

/// What an answer may have in place of a key.
pub fn key_masks(machine: &Machine) -> Vec<String> {
    let set = key_variables(machine)
        .into_iter()
        .filter(|name| read(name).is_some());
    set.map(|name| mask(&name)).collect()
}

/// `text` with each key replaced by the name of its variable.
pub(super) fn redact(text: String, variables: &[String]) -> String {
    let mut keys: Vec<(String, &String)> = variables
        .iter()
        .filter_map(|variable| Some((read(variable)?, variable)))
        .filter(|(key, _)| key.len() >= SHORTEST_KEY)
        .collect();
    // One key may begin with another.
    keys.sort_by_key(|(key, _)| Reverse(key.len()));
    keys.iter().fold(text, |text, (key, variable)| {
        text.replace(key, &mask(variable))
    })
}
