//! The resolved settings: what a run keeps from its start to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sandbox::SandboxSettings;
use crate::base::{
    Carry, Class, Error, FileFilter, Lineage, Patterns, Role, Route, RunnerKind, Severity, Stage,
    did_you_mean, text,
};

/// Where a value came from. A later layer overrides an earlier one.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    #[default]
    Bundled,
    Machine,
    Repository,
    Flag,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bundled => "bundled",
            Self::Machine => "machine",
            Self::Repository => "repository",
            Self::Flag => "flag",
        })
    }
}

/// A value with the layer that set it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sourced<T> {
    pub value: T,
    pub layer: Layer,
    /// The file or flag that set it; null for a bundled value.
    pub origin: Option<String>,
}

impl<T> Sourced<T> {
    /// What set it, in words for a message.
    pub fn place(&self) -> &str {
        self.origin.as_deref().unwrap_or("the bundled settings")
    }

    /// `value`, as set by the same source.
    pub(super) fn sets<U>(&self, value: U) -> Sourced<U> {
        Sourced { value, layer: self.layer, origin: self.origin.clone() }
    }

    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Sourced<U> {
        Sourced { value: convert(self.value), layer: self.layer, origin: self.origin }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub pace: Pace,
    pub review: ReviewSet,
    pub machine: Machine,
}

/// How fast and how far a run may go. The only settings that a flag can change on resuming.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pace {
    pub sub_agents: Sourced<u32>,
    pub fix_rounds: Sourced<u32>,
    pub timeout: Sourced<Timeout>,
    pub max_calls: Sourced<u32>,
    pub budget_usd: Sourced<Option<f64>>,
}

/// A positive length of time, written as `15m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Duration);

impl std::str::FromStr for Timeout {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.parse::<f64>().is_ok_and(|number| number > 0.0) {
            return Err(format!(
                "`{text}` is ambiguous without a unit: write \"{text}s\" for seconds or \"{text}m\" for minutes"
            ));
        }
        let length = text.to_lowercase().parse::<jiff::SignedDuration>();
        match length {
            Ok(length) if length.unsigned_abs() > Self::LONGEST => {
                Err(format!("`{text}` is longer than the limit of a week"))
            }
            Ok(length) if length.is_positive() => Ok(Self(length.unsigned_abs())),
            _ => Err(format!("`{text}` is not a length of time such as 90s, 15m or 1h 30m")),
        }
    }
}

impl Timeout {
    /// Keeps a deadline within what a clock can hold.
    const LONGEST: Duration = Duration::from_hours(7 * 24);
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = jiff::SignedDuration::try_from(self.0).unwrap_or(jiff::SignedDuration::MAX);
        write!(f, "{length:#}")
    }
}

impl TryFrom<String> for Timeout {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> String {
        timeout.to_string()
    }
}

/// Who reviews, who fixes and what must hold. Every class named here is in `classes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewSet {
    pub roles: Sourced<Vec<Role>>,
    /// One entry for each role, never empty, already clamped to `max_reviewers`.
    pub reviewers: BTreeMap<Role, Sourced<Vec<Class>>>,
    pub judge: Sourced<Option<Class>>,
    pub fixer: Sourced<Option<Class>>,
    #[serde(default)]
    pub escalate: Sourced<Option<Class>>,
    /// Null for our own subject, which names the round.
    #[serde(default)]
    pub commit_subject: Sourced<Option<String>>,
    #[serde(default)]
    pub signoff: Sourced<bool>,
    #[serde(default)]
    pub paths: Sourced<Vec<PathRule>>,
    pub max_reviewers: Sourced<u32>,
    #[serde(default)]
    pub setup: Sourced<Vec<String>>,
    pub checks: Sourced<Vec<String>>,
    /// The commands that may rewrite files.
    #[serde(default)]
    pub format: Sourced<Vec<String>>,
    /// The secret variables that setup, checks and tests may have.
    #[serde(default)]
    pub pass_env: Sourced<Vec<String>>,
    /// The command that runs one test.
    #[serde(default)]
    pub test: Sourced<Option<String>>,
    #[serde(default)]
    pub test_files: Sourced<Vec<String>>,
    pub exclude: Sourced<Vec<String>>,
    #[serde(default)]
    pub not_secret: Sourced<Vec<String>>,
    /// The least severity that fails a seat.
    #[serde(default)]
    pub block_on: Sourced<Severity>,
    #[serde(default)]
    pub carry: Sourced<Carry>,
    #[serde(default)]
    pub incremental: Sourced<bool>,
    /// Approvals needed in each role; null is all of them.
    pub require: Sourced<PerRole<Option<u32>>>,
    pub cross_lineage: Sourced<PerRole<bool>>,
    pub classes: BTreeMap<Class, Sourced<Route>>,
}

impl ReviewSet {
    /// The model that `class` means.
    pub fn model(&self, class: &Class) -> Result<&Route, Error> {
        let route = self.classes.get(class).map(|route| &route.value);
        route.ok_or_else(|| {
            let known = self.classes_in_order().into_iter().map(Class::as_str);
            let hint = format!(
                "{} (or define it: `implement config set models.classes.{class} PROVIDER/MODEL --machine`)",
                did_you_mean(class.as_str(), known)
            );
            Error::refused(Stage::Review, format!("unknown class `{class}`"), hint)
        })
    }

    /// Each class that may be called on to review, fix or judge, and the place that names it.
    pub fn classes_in_use(&self) -> Vec<(&Class, &str)> {
        let mut found = Vec::new();
        for list in self.reviewers.values() {
            found.extend(list.value.iter().map(|class| (class, list.place())));
        }
        for seat in [&self.judge, &self.fixer, &self.escalate] {
            found.extend(seat.value.iter().map(|class| (class, seat.place())));
        }
        for rule in &self.paths.value {
            let added = rule.add.values().flatten();
            found.extend(added.map(|class| (class, self.paths.place())));
        }
        found
    }

    /// `top`, `middle`, `below`, `smallest`, then the others by name.
    pub fn classes_in_order(&self) -> Vec<&Class> {
        let mut classes: Vec<&Class> = self.classes.keys().collect();
        classes.sort_by_key(|class| class_rank(class.as_str()));
        classes
    }

    /// A class as people are shown it: `middle (anthropic/opus)`.
    pub fn label(&self, class: &Class) -> String {
        match self.classes.get(class) {
            Some(route) => format!("{class} ({})", route.value),
            None => class.to_string(),
        }
    }

    /// The files that hold tests.
    pub fn tests(&self) -> Result<Patterns, Error> {
        patterns("review.test_files", &self.test_files)
    }

    /// The files whose diff reviewers are not shown.
    pub fn file_filter(&self) -> Result<FileFilter, Error> {
        Ok(FileFilter {
            excluded: patterns("review.exclude", &self.exclude)?,
            not_secret: patterns("review.not_secret", &self.not_secret)?,
        })
    }

    /// The rules of `review.paths` that one of `paths` matches.
    pub fn rules_for(&self, paths: &BTreeSet<String>) -> Result<Applied, Error> {
        let mut applied = Applied::new();
        for (position, rule) in self.paths.value.iter().enumerate() {
            let matching = patterns("review.paths", &self.paths.sets(rule.patterns.clone()))?;
            if paths.iter().any(|path| matching.is_match(path)) {
                applied.insert(position);
            }
        }
        Ok(applied)
    }

    pub fn rules<'a>(&'a self, applied: &'a Applied) -> impl Iterator<Item = &'a PathRule> + Clone {
        applied.iter().filter_map(|position| self.paths.value.get(*position))
    }

    /// Each role that reviews, with its classes.
    pub fn seats<'a>(&'a self, applied: &'a Applied) -> Vec<(&'a Role, Vec<&'a Class>)> {
        let added_roles = self.rules(applied).flat_map(|rule| rule.add.keys());
        let mut seen = BTreeSet::new();
        let mut seats = Vec::new();
        for role in self.roles.value.iter().chain(added_roles) {
            let classes = self.classes_of(role, applied);
            if seen.insert(role) && !classes.is_empty() {
                seats.push((role, classes));
            }
        }
        seats
    }

    /// The classes that rules add come first, so that `max_reviewers` cuts the ordinary ones.
    fn classes_of<'a>(&'a self, role: &Role, applied: &'a Applied) -> Vec<&'a Class> {
        let mut classes: Vec<&Class> = Vec::new();
        for added in self.rules(applied).filter_map(|rule| rule.add.get(role)) {
            // Two rules that ask for the same class share its seat.
            let new: Vec<&Class> = added.iter().filter(|class| !classes.contains(class)).collect();
            classes.extend(new);
        }
        if let Some(ordinary) = self.reviewers.get(role) {
            classes.extend(&ordinary.value);
        }
        classes.truncate(self.max_reviewers.value as usize);
        classes
    }
}

/// Compiles the patterns of the setting `key`, which are written as in `.gitignore`.
fn patterns(key: &str, list: &Sourced<Vec<String>>) -> Result<Patterns, Error> {
    Patterns::new(list.value.iter().map(String::as_str)).map_err(|cause| {
        let cause = text::one_line(&cause.to_string(), 300);
        let hint = "write patterns as in .gitignore, such as `vendor/` or `*.lock`";
        Error::refused(Stage::Config, format!("{key} in {}: {cause}", list.place()), hint)
    })
}

// One of `[[review.paths]]`: further instructions and reviewers for changes to certain files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PathRule {
    #[serde(rename = "match")]
    pub patterns: Vec<String>,
    pub instructions: Option<String>,
    pub add: BTreeMap<Role, Vec<Class>>,
}

impl PathRule {
    /// Names the rule by all that it says.
    pub fn digest(&self) -> String {
        format!("{:.32}", text::digest(serde_json::json!(self).to_string()))
    }

    pub fn name(&self) -> String {
        text::one_line(&self.patterns.join(", "), 100)
    }
}

/// Rules, by their positions in `review.paths`.
pub type Applied = BTreeSet<usize>;

/// Whether `class` is `wanted`, or a stronger one among the bundled classes.
pub fn class_satisfies(class: &Class, wanted: &Class) -> bool {
    let rank = class_rank(class.as_str());
    let least = class_rank(wanted.as_str());
    class == wanted || rank < least && least < BUNDLED_CLASSES.len()
}

const BUNDLED_CLASSES: [&str; 4] = ["top", "middle", "below", "smallest"];

/// The place of a bundled class, strongest first. All other classes share the last.
pub fn class_rank(class: &str) -> usize {
    let rank = BUNDLED_CLASSES.iter().position(|name| *name == class);
    rank.unwrap_or(BUNDLED_CLASSES.len())
}

/// One value for every role, or a table by role in which a missing role has the default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum PerRole<T> {
    All(T),
    Each(BTreeMap<Role, T>),
}

impl<T: Default> Default for PerRole<T> {
    fn default() -> Self {
        Self::All(T::default())
    }
}

impl<T: Copy + Default> PerRole<T> {
    pub fn of(&self, role: &Role) -> T {
        match self {
            Self::All(value) => *value,
            Self::Each(values) => values.get(role).copied().unwrap_or_default(),
        }
    }
}

/// How this machine reaches models. No repository can set any of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The machine's settings file, whether or not it exists, for hints.
    pub file: String,
    pub effort: Option<String>,
    /// By lower-case name: the bundled providers, overlaid key by key with the machine's.
    pub providers: BTreeMap<String, Provider>,
    #[serde(default)]
    pub sandbox: SandboxSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provider {
    pub runner: RunnerKind,
    /// The program for `command`; replaces the binary for the CLI runners. Never empty.
    pub command: Option<Vec<String>>,
    /// Globs of admitted models; `None` admits all.
    pub allow: Option<Vec<String>>,
    pub lineage: Option<Lineage>,
    pub concurrency: Option<u32>,
    pub context_tokens: Option<u32>,
    pub base_url: Option<String>,
    /// The name of the variable that holds the key, never the key.
    pub api_key_env: Option<String>,
    /// Model to the only upstream endpoint that may serve it.
    pub pins: BTreeMap<String, String>,
    // A pipeline's plan is known by its digest, so a later field is left out while it is unset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// Values may name variables, as `${NAME}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}
