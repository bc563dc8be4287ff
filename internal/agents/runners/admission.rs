//! The one check between a wish for a model and its launch: which runner takes it, and whether the
//! machine's settings allow that. It reads nothing but its arguments.

use std::fmt;
use std::str::FromStr;

use globset::Glob;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::target::{Endpoint, ModelTarget, Transport, label};
use crate::base::{Class, Error, Result, Route, RunnerKind, Stage, did_you_mean, net};
use crate::config::{Machine, Provider};

/// Where `--route` sends a role: `RUNNER[@PROVIDER/MODEL]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Via {
    pub runner: RunnerKind,
    pub model: Option<Route>,
}

impl FromStr for Via {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let (runner, model) = match text.split_once('@') {
            Some((runner, model)) => (runner, Some(model)),
            None => (text, None),
        };
        Ok(Self { runner: runner.parse()?, model: model.map(str::parse).transpose()? })
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{}@{model}", self.runner),
            None => self.runner.fmt(f),
        }
    }
}

impl TryFrom<String> for Via {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Via> for String {
    fn from(via: Via) -> String {
        via.to_string()
    }
}

/// The model that a seat should have.
pub struct AgentSpec<'a> {
    pub class: Option<Class>,
    /// The class's model. Without one, the model of `via` is used.
    pub model: Option<Route>,
    pub via: Option<&'a Via>,
    pub host_run: bool,
}

/// Decides which runner runs a model, or refuses. Nothing falls back to another model or runner.
pub(super) fn check(machine: &Machine, wanted: AgentSpec<'_>) -> Result<ModelTarget> {
    let route = chosen_model(&wanted)?;
    let label = label(wanted.class.as_ref(), &route);
    let Some(provider) = machine.providers.get(route.provider()) else {
        let name = route.provider();
        let known = did_you_mean(name, machine.providers.keys().map(String::as_str));
        return Err(refusal(
            format!("{label} names the unknown provider `{name}`"),
            format!("add [providers.{name}] to {}, or {known}", machine.file),
        ));
    };
    let runner = match wanted.via {
        Some(via) => via.runner,
        None if wanted.host_run => RunnerKind::Host,
        None => provider.runner,
    };
    let candidate = RunnerChoice { machine, provider, route: &route, runner, label };
    candidate.check_allowed()?;
    let transport = candidate.transport()?;
    Ok(ModelTarget {
        class: wanted.class,
        route,
        runner,
        transport,
        provider: provider.clone(),
        effort: machine.effort.clone(),
        settings_file: machine.file.clone(),
    })
}

fn refusal(message: String, hint: impl Into<String>) -> Error {
    Error::refused(Stage::Review, message, hint)
}

fn chosen_model(wanted: &AgentSpec<'_>) -> Result<Route> {
    let routed = wanted.via.and_then(|via| via.model.as_ref());
    match (&wanted.model, routed) {
        (Some(own), Some(routed)) if own != routed => Err(refusal(
            format!(
                "the route asks for {routed}, but this agent's class is {}",
                label(wanted.class.as_ref(), own)
            ),
            format!("leave `@{routed}` out of the route, or use a class whose model it is"),
        )),
        (Some(model), _) | (None, Some(model)) => Ok(model.clone()),
        (None, None) => Err(refusal(
            "neither a class nor the route names a model".into(),
            "name a class, or give the route as RUNNER@PROVIDER/MODEL",
        )),
    }
}

/// A model with the runner that would take it.
struct RunnerChoice<'a> {
    machine: &'a Machine,
    provider: &'a Provider,
    route: &'a Route,
    runner: RunnerKind,
    label: String,
}

impl RunnerChoice<'_> {
    /// Where to change one of the provider's keys.
    fn setting(&self, key: &str) -> String {
        format!("`providers.{}.{key}` in {}", self.route.provider(), self.machine.file)
    }

    fn lacks(&self, key: &str) -> Error {
        let Self { label, runner, .. } = self;
        refusal(
            format!(
                "{label} is sent to the `{runner}` runner, but its provider does not set `{key}`"
            ),
            format!("set {}", self.setting(key)),
        )
    }

    fn check_allowed(&self) -> Result<()> {
        let Some(allow) = &self.provider.allow else {
            return Ok(());
        };
        let model = self.route.model();
        for pattern in allow.iter().map(|pattern| pattern.trim()) {
            let glob = Glob::new(pattern);
            if pattern == model || glob.is_ok_and(|glob| glob.compile_matcher().is_match(model)) {
                return Ok(());
            }
        }
        Err(refusal(
            format!("{} is not on its provider's allow list [{}]", self.label, allow.join(", ")),
            format!("choose another model, or add `{model}` to {}", self.setting("allow")),
        ))
    }

    /// The provider that pins this model, and the upstream that it is pinned to.
    fn pin(&self) -> Option<(&str, &String)> {
        for (name, provider) in &self.machine.providers {
            for (pinned, upstream) in provider.pins.iter().rev() {
                if self.is_pinned_by(name, &pinned.trim().to_lowercase()) {
                    return Some((name.as_str(), upstream));
                }
            }
        }
        None
    }

    /// Another provider's pin counts if the route spells that model out, as opencode's
    /// `openrouter/vendor/model` and `vendor/model` do.
    fn is_pinned_by(&self, provider: &str, pinned: &str) -> bool {
        let route = self.route.to_string().to_lowercase();
        let model = self.route.model().to_lowercase();
        if provider == self.route.provider() {
            return is_variant_of(&model, pinned) || is_variant_of(&route, pinned);
        }
        self.runner != RunnerKind::Http
            && (is_variant_of(&route, pinned)
                || is_variant_of(&model, &format!("{provider}/{pinned}")))
    }

    fn transport(&self) -> Result<Transport> {
        match (self.runner, self.pin()) {
            (RunnerKind::Http, _) => self.endpoint().map(Transport::Endpoint),
            (runner, Some((provider, upstream))) => Err(refusal(
                format!(
                    "{} is pinned to `{upstream}`, and the `{runner}` runner cannot keep a model to one upstream provider",
                    self.label
                ),
                format!(
                    "run it on `http`, or remove it from `providers.{provider}.pins` in {}",
                    self.machine.file
                ),
            )),
            (RunnerKind::Host, None) => Ok(Transport::Host),
            (_, None) => self.program(),
        }
    }

    /// A provider's `command` belongs to its own runner. Another runner takes the command that the
    /// machine gives it elsewhere, if there is only one.
    fn configured_command(&self) -> Option<&Vec<String>> {
        if self.provider.runner == self.runner {
            return self.provider.command.as_ref();
        }
        let mut commands = Vec::new();
        for provider in self.machine.providers.values() {
            if provider.runner == self.runner {
                commands.extend(&provider.command);
            }
        }
        commands.dedup();
        match commands[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    fn program(&self) -> Result<Transport> {
        let configured = self.configured_command();
        let (name, arguments) = match configured.and_then(|words| words.split_first()) {
            Some((name, arguments)) => (name.clone(), arguments.to_vec()),
            None if self.runner == RunnerKind::Command => return Err(self.lacks("command")),
            None => (self.runner.name().into(), Vec::new()),
        };
        Ok(Transport::Program { name, arguments })
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let Some(address) = &self.provider.base_url else {
            return Err(self.lacks("base_url"));
        };
        let base = Url::parse(address.trim()).ok();
        let Some(base) = base.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err(refusal(
                format!("the `base_url` of {} is not an http or https address", self.label),
                format!("set {} to one such as https://host/v1", self.setting("base_url")),
            ));
        };
        let key_variable = self.provider.api_key_env.clone();
        if let Some(variable) = &key_variable
            && base.scheme() == "http"
            && !net::is_loopback(&base)
        {
            return Err(refusal(
                format!(
                    "{} would send the key in {variable} unencrypted to {}",
                    self.label,
                    base.origin().ascii_serialization()
                ),
                format!("use https or a loopback address for {}", self.setting("base_url")),
            ));
        }
        Ok(Endpoint { base, key_variable, pin: self.pin().map(|(_, upstream)| upstream.clone()) })
    }
}

/// Whether `id` is `model`, perhaps with a variant such as `:nitro`.
fn is_variant_of(id: &str, model: &str) -> bool {
    id.strip_prefix(model).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
}
