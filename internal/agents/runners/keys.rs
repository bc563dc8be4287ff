//! Provider keys: which variables hold them.

use crate::base::secrets;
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

/// Every variable that may hold a provider's key.
pub fn key_variables(machine: &Machine) -> Vec<String> {
    let providers = machine.providers.values();
    let mut names: Vec<String> = providers
        .flat_map(|provider| {
            let named = provider.headers.values().flat_map(|value| variables_in(value));
            named.map(str::to_owned).chain(provider.api_key_env.clone())
        })
        .chain(WELL_KNOWN.map(String::from))
        .collect();
    names.sort();
    names.dedup();
    names
}

/// Has every key hidden, also one that is written out in a header or after a flag such as `--api-key`.
pub(super) fn learn(machine: &Machine) {
    key_variables(machine).iter().for_each(|name| secrets::learn_variable(name));
    for provider in machine.providers.values() {
        let words = provider.command.as_deref().unwrap_or_default();
        let flags = words.iter().enumerate().filter_map(|(at, word)| {
            let flag = word.strip_prefix("--")?;
            flag.split_once('=')
                .or_else(|| Some((flag, words.get(at + 1).filter(|it| !it.starts_with('-'))?)))
        });
        let headers = provider.headers.iter().map(|(name, value)| (&**name, &**value));
        for (name, value) in flags.chain(headers).filter(|(_, value)| !value.contains("${")) {
            secrets::learn_named(name, value);
        }
    }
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
