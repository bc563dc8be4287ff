//! The one check between a wish for a model and its launch. It reads nothing but its arguments.

use globset::Glob;
use reqwest::Url;

use super::admitted::{Admitted, Transport};
use super::http::Endpoint;
use super::{Via, keys};
use crate::base::{Class, Error, Result, Route, RunnerKind, Stage, did_you_mean};
use crate::config::{Machine, Provider};

pub struct AgentSpec<'a> {
    pub class: Option<Class>,
    /// The class's model. Without one, the model of `via` is used.
    pub model: Option<Route>,
    pub via: Option<&'a Via>,
    pub host_run: bool,
}

/// Decides which runner runs a model, or refuses. Nothing falls back to another model or runner.
pub fn admit(machine: &Machine, wanted: AgentSpec<'_>) -> Result<Admitted> {
    keys::learn(machine);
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
    let case = Case { machine, provider, route: &route, runner, label };
    case.check_allowed()?;
    let transport = case.transport()?;
    Ok(Admitted {
        class: wanted.class,
        route,
        runner,
        transport,
        provider: provider.clone(),
        effort: machine.effort.clone(),
        settings_file: machine.file.clone(),
    })
}

/// A class with its model beside it, as messages show them.
pub(super) fn label(class: Option<&Class>, route: &Route) -> String {
    match class {
        Some(class) => format!("class `{class}` ({route})"),
        None => format!("model {route}"),
    }
}

fn refusal(message: String, hint: impl Into<String>) -> Error {
    Error::refused(Stage::Review, message, hint)
}

fn chosen_model(wanted: &AgentSpec<'_>) -> Result<Route> {
    let routed = wanted.via.and_then(|via| via.model.as_ref());
    match (&wanted.model, routed) {
        (Some(own), Some(routed)) if own != routed => Err(refusal(
            format!(
                "the route asks for {routed}, but the seat is for {}",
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

struct Case<'a> {
    machine: &'a Machine,
    provider: &'a Provider,
    route: &'a Route,
    runner: RunnerKind,
    label: String,
}

impl Case<'_> {
    /// Where to change one of the provider's keys.
    fn setting(&self, key: &str) -> String {
        let (name, file) = (self.route.provider(), &self.machine.file);
        format!("`providers.{name}.{key}` in {file}")
    }

    fn lacks(&self, key: &str) -> Error {
        let (label, runner) = (&self.label, self.runner);
        refusal(
            format!(
                "{label} is sent to the `{runner}` runner, but its provider has no `{key}` for it"
            ),
            format!("set {}", self.setting(key)),
        )
    }

    fn check_allowed(&self) -> Result<()> {
        let Some(allow) = &self.provider.allow else {
            return Ok(());
        };
        let model = self.route.model();
        let admits = |pattern: &str| {
            let glob = Glob::new(pattern);
            pattern == model || glob.is_ok_and(|glob| glob.compile_matcher().is_match(model))
        };
        if allow.iter().any(|pattern| admits(pattern.trim())) {
            return Ok(());
        }
        Err(refusal(
            format!("{} is not on its provider's allow list [{}]", self.label, allow.join(", ")),
            format!("choose another model, or add `{model}` to {}", self.setting("allow")),
        ))
    }

    /// The provider that pins this model, and to what. Another provider's pin counts if the route
    /// spells that model out, as opencode's `openrouter/vendor/model` and `vendor/model` do.
    fn pin(&self) -> Option<(&str, &String)> {
        let (own, whole) = (self.route.provider(), self.route.to_string().to_lowercase());
        let model = self.route.model().to_lowercase();
        // A variant such as `:nitro` is the same model.
        let is = |id: &str, pinned: &str| {
            id.strip_prefix(pinned).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        };
        self.machine.providers.iter().find_map(|(name, provider)| {
            let (_, upstream) = provider.pins.iter().rev().find(|(pinned, _)| {
                let pinned = pinned.trim().to_lowercase();
                if name == own {
                    is(&model, &pinned) || is(&whole, &pinned)
                } else {
                    self.runner != RunnerKind::Http
                        && (is(&whole, &pinned) || is(&model, &format!("{name}/{pinned}")))
                }
            })?;
            Some((name.as_str(), upstream))
        })
    }

    fn transport(&self) -> Result<Transport> {
        match (self.runner, self.pin()) {
            (RunnerKind::Http, _) => self.endpoint().map(Transport::Endpoint),
            (runner, Some((provider, upstream))) => Err(refusal(
                format!(
                    "{} is pinned to `{upstream}`, and the `{runner}` runner cannot hold a pin",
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

    /// A provider's `command` belongs to its own runner. Another runner takes the command that
    /// the machine gives it elsewhere, if that is beyond doubt, or else its usual name.
    fn program(&self) -> Result<Transport> {
        let configured = if self.provider.runner == self.runner {
            self.provider.command.as_ref()
        } else {
            let mut commands: Vec<_> = (self.machine.providers.values())
                .filter(|provider| provider.runner == self.runner)
                .filter_map(|provider| provider.command.as_ref())
                .collect();
            commands.dedup();
            commands.pop().filter(|_| commands.is_empty())
        };
        let (name, arguments) = match configured.and_then(|words| words.split_first()) {
            Some((name, arguments)) => (name.clone(), arguments.to_vec()),
            None if self.runner == RunnerKind::Command => return Err(self.lacks("command")),
            None => (self.runner.name().into(), Vec::new()),
        };
        Ok(Transport::Program { name, arguments })
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let base = self.provider.base_url.as_ref();
        let base = Url::parse(base.ok_or_else(|| self.lacks("base_url"))?.trim()).ok();
        let Some(base) = base.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err(refusal(
                format!("the `base_url` of {} is not an http or https address", self.label),
                format!("set {} to one such as https://host/v1", self.setting("base_url")),
            ));
        };
        let key_variable = self.provider.api_key_env.clone();
        if let Some(variable) = &key_variable
            && base.scheme() == "http"
            && !crate::base::net::is_loopback(&base)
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
