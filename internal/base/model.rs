//! Models: the route to one, its family, what runs it and what it used.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::ids::{is_word, name, stored_as_text, variant_named};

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
    /// The provider, and the family, of a person who sits in a pipeline.
    pub const HUMAN: &str = "human";

    pub fn is_person(&self) -> bool {
        self.provider() == Self::HUMAN
    }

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
        let (provider, model) = text.split_once('/').unwrap_or_default();
        let provider = provider.trim();
        let model = model.trim();
        // A model is passed on a command line, where a leading dash would make it a flag.
        let is_model =
            !model.is_empty() && !model.starts_with('-') && !model.contains(char::is_control);
        if !is_word(provider) || !is_model {
            return Err(format!("`{text}` is not <provider>/<model>, such as anthropic/opus"));
        }
        Ok(Self { provider: provider.to_lowercase(), model: model.into() })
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

struct ModelFamily {
    name: &'static str,
    /// The other names that its maker goes by.
    aliases: &'static [&'static str],
    /// The words that name its models.
    models: &'static [&'static str],
}

static FAMILIES: [ModelFamily; 14] = [
    ModelFamily { name: "anthropic", aliases: &[], models: &["claude"] },
    ModelFamily {
        name: "openai",
        aliases: &[],
        models: &["gpt", "chatgpt", "codex", "o1", "o3", "o4"],
    },
    ModelFamily { name: "google", aliases: &[], models: &["gemini", "gemma", "codegemma"] },
    ModelFamily { name: "meta", aliases: &["meta-llama"], models: &["llama", "codellama"] },
    ModelFamily {
        name: "mistral",
        aliases: &["mistralai"],
        models: &["mistral", "mixtral", "codestral", "devstral", "magistral", "ministral"],
    },
    ModelFamily { name: "deepseek", aliases: &["deepseek-ai"], models: &["deepseek"] },
    ModelFamily { name: "qwen", aliases: &["alibaba"], models: &["qwen", "qwq"] },
    ModelFamily { name: "xai", aliases: &["x-ai"], models: &["grok"] },
    ModelFamily { name: "zai", aliases: &["z-ai", "zai-org", "zhipuai"], models: &["glm"] },
    ModelFamily { name: "moonshot", aliases: &["moonshotai"], models: &["kimi"] },
    ModelFamily { name: "minimax", aliases: &["minimaxai"], models: &["minimax"] },
    ModelFamily { name: "microsoft", aliases: &[], models: &["phi"] },
    ModelFamily { name: "cohere", aliases: &[], models: &[] },
    ModelFamily { name: "ibm", aliases: &["ibm-granite"], models: &["granite"] },
];

impl ModelFamily {
    /// Whether `word` is one of its models, with or without a version: `qwen3` names a model, and
    /// `philosopher` does not.
    fn has_model(&self, word: &str) -> bool {
        let mut versions = self.models.iter().filter_map(|model| word.strip_prefix(model));
        versions.any(|version| !version.starts_with(char::is_alphabetic))
    }

    fn is_made_by(&self, vendor: &str) -> bool {
        self.name == vendor || self.aliases.contains(&vendor)
    }
}

impl Lineage {
    /// The family under its usual name: `z-ai` is `zai`, and `claude` is `anthropic`.
    pub fn usual(self) -> Self {
        for family in &FAMILIES {
            if family.aliases.contains(&self.as_str()) || family.models.contains(&self.as_str()) {
                return Self(family.name.into());
            }
        }
        self
    }

    /// The family that a model's id or whole route shows. The model's own name counts before the
    /// vendor in front of it, which may only be hosting or tuning another's model.
    pub fn of_model(id: &str) -> Option<Self> {
        let id = id.trim().to_lowercase();
        let (vendors, name) = id.rsplit_once('/').unwrap_or(("", &id));
        for word in name.split(|c: char| !c.is_alphanumeric()) {
            if let Some(family) = FAMILIES.iter().find(|family| family.has_model(word)) {
                return Some(Self(family.name.into()));
            }
        }
        for vendor in vendors.rsplit('/') {
            if let Some(family) = FAMILIES.iter().find(|family| family.is_made_by(vendor)) {
                return Some(Self(family.name.into()));
            }
        }
        None
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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
    pub const ALL: [Self; Self::VARIANTS.len()] =
        *Self::VARIANTS.first_chunk().expect("the lengths are equal");

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it can say what a call cost.
    pub fn reports_cost(self) -> bool {
        matches!(self, Self::Claude | Self::Opencode | Self::Http)
    }

    /// Whether we start it ourselves, in a way that we know. A script or a host is the user's own.
    pub fn is_built_in(self) -> bool {
        !matches!(self, Self::Command | Self::Host)
    }

    /// Whether it can open the files of our checkout.
    pub fn has_tools(self) -> bool {
        self != Self::Http
    }
}

impl FromStr for RunnerKind {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        variant_named(text).ok_or_else(|| {
            format!("`{text}` is not a runner: use one of {}", Self::ALL.map(Self::name).join(", "))
        })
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
