//! Models: the route to one, its family, what runs it and what it used.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::{is_word, name, stored_as_text};

/// `<provider>/<model>`. The model may itself contain slashes.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct Route {
    provider: String,
    model: String,
}

impl Route {
    pub fn provider(&self) -> &str {
        &self.provider
    }

    pub fn model(&self) -> &str {
        &self.model
    }
}

impl FromStr for Route {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        // A model is passed on a command line, where a leading dash would make it a flag.
        let is_model = |model: &str| {
            !model.is_empty() && !model.starts_with('-') && !model.contains(char::is_control)
        };
        match text.split_once('/').map(|(provider, model)| (provider.trim(), model.trim())) {
            Some((provider, model)) if is_word(provider) && is_model(model) => {
                Ok(Self { provider: provider.to_lowercase(), model: model.into() })
            }
            _ => Err(format!("`{text}` is not <provider>/<model>, such as anthropic/opus")),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.provider, self.model))
    }
}

stored_as_text!(Route);

name!(
    /// A family of models, named for its maker: `anthropic`, `openai`, `google`.
    Lineage, is_word, "a model family such as `anthropic`"
);

/// Each family, the other names that its maker goes by, and the words that name its models.
const FAMILIES: [(&str, &[&str], &[&str]); 14] = [
    ("anthropic", &[], &["claude"]),
    ("openai", &[], &["gpt", "chatgpt", "codex", "o1", "o3", "o4"]),
    ("google", &[], &["gemini", "gemma", "codegemma"]),
    ("meta", &["meta-llama"], &["llama", "codellama"]),
    (
        "mistral",
        &["mistralai"],
        &["mistral", "mixtral", "codestral", "devstral", "magistral", "ministral"],
    ),
    ("deepseek", &["deepseek-ai"], &["deepseek"]),
    ("qwen", &["alibaba"], &["qwen", "qwq"]),
    ("xai", &["x-ai"], &["grok"]),
    ("zai", &["z-ai", "zai-org", "zhipuai"], &["glm"]),
    ("moonshot", &["moonshotai"], &["kimi"]),
    ("minimax", &["minimaxai"], &["minimax"]),
    ("microsoft", &[], &["phi"]),
    ("cohere", &[], &[]),
    ("ibm", &["ibm-granite"], &["granite"]),
];

impl Lineage {
    /// The family under its usual name: `z-ai` is `zai`, and `claude` is `anthropic`.
    pub fn usual(self) -> Self {
        let name = self.as_str();
        let known = FAMILIES
            .iter()
            .find(|(_, others, models)| others.contains(&name) || models.contains(&name));
        known.map_or(self, |(family, ..)| Self((*family).into()))
    }

    /// The family that a model's id or whole route shows. The model's own name counts before the
    /// vendor in front of it, which may only be hosting or tuning another's model.
    pub fn of_model(id: &str) -> Option<Self> {
        let id = id.trim().to_lowercase();
        let (vendors, name) = id.rsplit_once('/').unwrap_or(("", &id));
        // `qwen3` names the model and `philosopher` does not.
        let names = |word: &str, model: &&str| {
            let version = word.strip_prefix(model);
            version.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
        };
        let by_name = name.split(|c: char| !c.is_alphanumeric()).find_map(|word| {
            FAMILIES.iter().find(|(_, _, models)| models.iter().any(|model| names(word, model)))
        });
        let by_vendor = vendors.rsplit('/').find_map(|vendor| {
            FAMILIES
                .iter()
                .find(|(family, others, _)| *family == vendor || others.contains(&vendor))
        });
        by_name.or(by_vendor).map(|(family, ..)| Self((*family).into()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunnerKind {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Http,
    Command,
    /// Whoever drives `implement step`, or a person.
    Host,
}

impl RunnerKind {
    pub const ALL: [Self; 7] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Opencode,
        Self::Http,
        Self::Command,
        Self::Host,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Http => "http",
            Self::Command => "command",
            Self::Host => "host",
        }
    }

    /// Whether it can say what a call cost.
    pub fn reports_cost(self) -> bool {
        matches!(self, Self::Claude | Self::Opencode | Self::Http)
    }

    /// Whether it can read files for itself, and so needs a checkout.
    pub fn has_tools(self) -> bool {
        self != Self::Http
    }
}

impl FromStr for RunnerKind {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let known =
            Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text.trim()));
        known.ok_or_else(|| {
            format!("`{text}` is not a runner: use one of {}", Self::ALL.map(Self::name).join(", "))
        })
    }
}

impl fmt::Display for RunnerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Input includes cached tokens, and output includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    /// How much of the input was read from the provider's cache; left out if none was.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl std::ops::Add for Tokens {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cached: self.cached.saturating_add(other.cached),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_read_from_the_name_then_from_the_vendor() {
        for (id, family) in [
            ("anthropic/opus", Some("anthropic")),
            ("us.anthropic.claude-opus-5-6-v1:0", Some("anthropic")),
            ("openrouter/google/unreleased", Some("google")),
            ("openrouter/meta-llama/guard", Some("meta")),
            ("openrouter/x-ai/code-fast", Some("xai")),
            ("openrouter/z-ai/GLM-5.3", Some("zai")),
            ("ollama/qwen2.5-coder:7b", Some("qwen")),
            ("openai/deepseek-r1-distill-llama", Some("deepseek")),
            ("o3-mini", Some("openai")),
            ("ollama/philosopher", None),
            ("openrouter/auto", None),
            ("", None),
        ] {
            let found = Lineage::of_model(id);
            assert_eq!(found.as_ref().map(Lineage::as_str), family, "{id}");
        }
    }
}
