//! Precedence: each value comes from the highest source that sets it.

use std::collections::BTreeMap;

use super::file::{PathTable, SettingsFile};
use super::settings::{Layer, PathRule, Sourced, Timeout};
use super::values::ByRole;
use crate::base::{Class, Role, Route, Severity};

/// A file or a flag, and what it sets.
pub(super) type Source = Sourced<SettingsFile>;

pub(super) fn new_source(layer: Layer, origin: &str, value: SettingsFile) -> Source {
    let origin = if layer == Layer::Bundled { None } else { Some(origin.to_owned()) };
    Source { value, layer, origin }
}

/// Sources, lowest first. They are never flattened, so a listing can show what lost.
#[derive(Debug)]
pub(super) struct Stack(pub Vec<Source>);

impl Stack {
    pub fn pick<'a, T>(
        &'a self,
        get: impl Fn(&'a SettingsFile) -> Option<T>,
    ) -> Option<Sourced<T>> {
        let mut highest_first = self.0.iter().rev();
        highest_first.find_map(|source| Some(source.sets(get(&source.value)?)))
    }

    pub fn roles(&self) -> Sourced<Vec<Role>> {
        let roles = self.pick(|file| Some(file.review.roles.clone()?.0));
        roles.unwrap_or_default()
    }

    /// The list as it was written, before any clamp.
    pub fn reviewers(&self, role: &Role) -> Option<Sourced<Vec<Class>>> {
        self.pick(|file| Some(file.review.reviewers.as_ref()?.of(role)?.0.clone()))
    }

    /// Each role that a table by role names, with the source of that table.
    pub fn roles_mentioned(&self) -> impl Iterator<Item = (&Role, &Source)> {
        self.0.iter().flat_map(|source| {
            let review = &source.value.review;
            let roles = (review.reviewers.iter().flat_map(ByRole::roles))
                .chain(review.require.iter().flat_map(ByRole::roles))
                .chain(review.cross_lineage.iter().flat_map(ByRole::roles));
            roles.map(move |role| (role, source))
        })
    }

    pub fn path_rules(&self) -> Sourced<Vec<PathRule>> {
        let rules = self
            .pick(|file| Some(file.review.paths.as_ref()?.iter().map(PathTable::rule).collect()));
        rules.unwrap_or_default()
    }

    pub fn max_reviewers(&self) -> Sourced<u32> {
        let most = self.pick(|file| Some(file.review.max_reviewers?.0));
        most.unwrap_or_default()
    }

    pub fn judge(&self) -> Option<Sourced<Option<Class>>> {
        self.pick(|file| Some(file.review.judge.clone()?.0))
    }

    pub fn fixer(&self) -> Option<Sourced<Option<Class>>> {
        self.pick(|file| Some(Some(file.review.fixer.clone()?.0)))
    }

    pub fn block_on(&self) -> Option<Sourced<Severity>> {
        self.pick(|file| Some(file.review.block_on.as_ref()?.0))
    }

    pub fn classes(&self) -> BTreeMap<Class, Sourced<Route>> {
        let mut classes = BTreeMap::new();
        for source in &self.0 {
            for (class, route) in source.value.models.classes.iter().flatten() {
                classes.insert(class.clone(), source.sets(route.0.clone()));
            }
        }
        classes
    }

    pub fn sub_agents(&self) -> Option<Sourced<u32>> {
        self.pick(|file| Some(file.pace.sub_agents?.0))
    }

    pub fn fix_rounds(&self) -> Option<Sourced<u32>> {
        self.pick(|file| Some(file.pace.fix_rounds?.0))
    }

    pub fn timeout(&self) -> Option<Sourced<Timeout>> {
        self.pick(|file| Some(file.pace.timeout.as_ref()?.0))
    }

    pub fn max_calls(&self) -> Option<Sourced<u32>> {
        self.pick(|file| Some(file.pace.max_calls?.0))
    }

    pub fn budget_usd(&self) -> Option<Sourced<Option<f64>>> {
        self.pick(|file| Some(file.pace.budget_usd.as_ref()?.0))
    }
}
