//! `[[review.paths]]`: further instructions and reviewers for changes to certain files.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::patterns::matcher;
use super::settings::{ReviewSet, Sourced};
use super::values::{List, Loose};
use crate::base::{Class, Result, Role, text};

/// What applies when a changed file matches.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PathTable {
    /// Patterns, written as in `.gitignore`.
    #[serde(rename = "match")]
    patterns: List<String>,
    /// What reviewers and the fixer are told.
    instructions: Option<Loose<String>>,
    /// Classes to seat first, by role.
    #[serde(default)]
    add: BTreeMap<Role, List<Class>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PathRule {
    #[serde(rename = "match")]
    pub patterns: Vec<String>,
    pub instructions: Option<String>,
    pub add: BTreeMap<Role, Vec<Class>>,
}

impl PathTable {
    pub(super) fn rule(&self) -> PathRule {
        PathRule {
            patterns: self.patterns.0.clone(),
            instructions: self.instructions.as_ref().map(|it| it.0.replace("\r\n", "\n")),
            add: self.add.iter().map(|(role, list)| (role.clone(), list.0.clone())).collect(),
        }
    }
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

impl ReviewSet {
    /// The rules that one of `paths` matches.
    pub fn rules_for(&self, paths: &BTreeSet<String>) -> Result<Applied> {
        let mut applied = Applied::new();
        for (position, rule) in self.paths.value.iter().enumerate() {
            let patterns = Sourced {
                value: rule.patterns.clone(),
                layer: self.paths.layer,
                origin: self.paths.origin.clone(),
            };
            let set = matcher("review.paths", &patterns)?;
            applied.extend(paths.iter().any(|path| set.is_match(path)).then_some(position));
        }
        Ok(applied)
    }

    pub fn rules<'a>(&'a self, applied: &'a Applied) -> impl Iterator<Item = &'a PathRule> + Clone {
        applied.iter().filter_map(|position| self.paths.value.get(*position))
    }

    /// Each role with its classes. Those that rules add come first, so the clamp cuts the ordinary ones.
    pub fn seats<'a>(&'a self, applied: &'a Applied) -> Vec<(&'a Role, Vec<&'a Class>)> {
        let (rules, mut seen) = (self.rules(applied), BTreeSet::new());
        let roles = self.roles.value.iter().chain(rules.clone().flat_map(|rule| rule.add.keys()));
        let classes = |role| {
            let mut added: Vec<&Class> = Vec::new();
            // Two rules that ask for the same class share its seat.
            for list in rules.clone().filter_map(|rule| rule.add.get(role)) {
                let new = Vec::from_iter(list.iter().filter(|class| !added.contains(class)));
                added.extend(new);
            }
            added.extend(self.reviewers.get(role).into_iter().flat_map(|list| &list.value));
            added.truncate(self.max_reviewers.value as usize);
            (role, added)
        };
        roles
            .filter(|role| seen.insert(*role))
            .map(classes)
            .filter(|(_, classes)| !classes.is_empty())
            .collect()
    }
}
