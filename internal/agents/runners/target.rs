//! A model and the way to it: a program, or an endpoint with its keys. This is all that a runner
//! is told about whom it asks.

use std::collections::BTreeSet;
use std::path::PathBuf;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::base::{Class, Error, Result, Route, RunnerKind, Stage, secrets};
use crate::config::{Machine, Provider};

#[derive(Clone, Debug)]
pub(super) struct ModelTarget {
    pub class: Option<Class>,
    pub route: Route,
    pub runner: RunnerKind,
    pub transport: Transport,
    pub provider: Provider,
    pub effort: Option<String>,
    /// The machine's settings, for hints.
    pub settings_file: String,
}

#[derive(Clone, Debug)]
pub(super) enum Transport {
    Program { name: String, arguments: Vec<String> },
    Endpoint(Endpoint),
    Host,
}

#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    pub base: Url,
    pub key_variable: Option<String>,
    /// The only upstream that may serve the model.
    pub pin: Option<String>,
}

/// A class with its model beside it, as messages show them.
pub(super) fn label(class: Option<&Class>, route: &Route) -> String {
    match class {
        Some(class) => format!("class `{class}` ({route})"),
        None => format!("model {route}"),
    }
}

impl ModelTarget {
    fn label(&self) -> String {
        label(self.class.as_ref(), &self.route)
    }

    /// The program's absolute path. A relative one would be looked up in the child's directory,
    /// and so run whatever the reviewed branch put there.
    pub fn locate(&self, name: &str) -> Result<PathBuf> {
        if let Ok(found) = which::which(name)
            && let Ok(path) = std::path::absolute(found)
        {
            return Ok(path);
        }
        let label = self.label();
        let message = format!("{label} needs `{name}`, which is not installed or not executable");
        Err(Error::refused(Stage::Review, message, self.how_to_install(name)))
    }

    fn how_to_install(&self, name: &str) -> String {
        let file = &self.settings_file;
        let package = match self.runner {
            RunnerKind::Claude => Some("@anthropic-ai/claude-code"),
            RunnerKind::Codex => Some("@openai/codex"),
            RunnerKind::Gemini => Some("@google/gemini-cli"),
            RunnerKind::Opencode => Some("opencode-ai"),
            RunnerKind::Http | RunnerKind::Command | RunnerKind::Host => None,
        };
        match package {
            Some(package) if name == self.runner.name() => format!(
                "install it with `npm install -g {package}`; or get another agent (claude, codex, \
                 gemini, a key in OPENROUTER_API_KEY, a local Ollama) and run `implement init \
                 --machine`, which writes {file}"
            ),
            _ => format!("install it, or correct the provider's `command` in {file}"),
        }
    }

    /// What the endpoint is sent with each request: its key, if it takes one, and the provider's own.
    pub fn headers(&self, endpoint: &Endpoint) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        if let Some(variable) = &endpoint.key_variable {
            self.add_header(&mut headers, "authorization", &format!("Bearer ${{{variable}}}"))?;
        }
        for (name, template) in &self.provider.headers {
            self.add_header(&mut headers, name.trim(), template)?;
        }
        Ok(headers)
    }

    /// `template` may name variables as `${NAME}`.
    fn add_header(&self, headers: &mut HeaderMap, name: &str, template: &str) -> Result<()> {
        let label = self.label();
        let provider = self.route.provider();
        let mut value = template.to_owned();
        for variable in variables_in(template) {
            let Some(key) = read_key(variable) else {
                let message = format!("{label} needs a key in {variable}, which is not set");
                let hint = format!("export {variable} with your key for `{provider}`");
                return Err(Error::refused(Stage::Review, message, hint));
            };
            value = value.replace(&format!("${{{variable}}}"), &key);
        }
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            let message =
                format!("the header `{name}` of {label} has a character that HTTP does not allow");
            let file = &self.settings_file;
            let hint = format!("correct the key, or `providers.{provider}.headers` in {file}");
            return Err(Error::refused(Stage::Review, message, hint));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(())
    }
}

/// What the CLIs read for themselves, whatever our settings say.
const WELL_KNOWN_KEYS: [&str; 10] = [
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

/// Every variable that may hold a provider's key, sorted.
pub fn key_variables(machine: &Machine) -> Vec<String> {
    let mut names = BTreeSet::from(WELL_KNOWN_KEYS);
    for provider in machine.providers.values() {
        names.extend(provider.api_key_env.as_deref());
        for template in provider.headers.values() {
            names.extend(variables_in(template));
        }
    }
    names.into_iter().map(str::to_owned).collect()
}

/// Has every key redacted from now on, also one that is written out in a header or after a flag
/// such as `--api-key`.
pub(super) fn learn_keys(machine: &Machine) {
    for name in key_variables(machine) {
        secrets::learn_variable(&name);
    }
    for provider in machine.providers.values() {
        let mut named_values = flag_values(provider.command.as_deref().unwrap_or_default());
        for (name, value) in &provider.headers {
            named_values.push((name.as_str(), value.as_str()));
        }
        for (name, value) in named_values {
            if !value.contains("${") {
                secrets::learn_named(name, value);
            }
        }
    }
}

/// The name and value of each `--name=value` and `--name value`.
fn flag_values(words: &[String]) -> Vec<(&str, &str)> {
    let mut flags = Vec::new();
    for (position, word) in words.iter().enumerate() {
        let Some(flag) = word.strip_prefix("--") else {
            continue;
        };
        if let Some(name_and_value) = flag.split_once('=') {
            flags.push(name_and_value);
        } else if let Some(next) = words.get(position + 1).filter(|next| !next.starts_with('-')) {
            flags.push((flag, next.as_str()));
        }
    }
    flags
}

/// The key in `variable`, without the spaces that pasting adds. A blank one is unset.
pub(super) fn read_key(variable: &str) -> Option<String> {
    let key = std::env::var(variable).ok()?.trim().to_owned();
    if key.is_empty() { None } else { Some(key) }
}

/// The names in `${NAME}`.
fn variables_in(value: &str) -> impl Iterator<Item = &str> {
    let pieces = value.split("${").skip(1);
    pieces.filter_map(|piece| Some(piece.split_once('}')?.0))
}
