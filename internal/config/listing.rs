//! Every setting with its layer and what it shadows, for `implement config`.

use std::collections::BTreeMap;

use serde::Serialize;
use toml::{Table, Value};

use super::keys;
use super::settings::{Sourced, class_rank};
use super::stack::Stack;
use crate::base::{Class, Route};

/// The keys that take one value or a table by role.
const BY_ROLE: [&str; 3] = ["reviewers", "require", "cross_lineage"];

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub key: String,
    /// The value in force: a list of reviewers is already clamped.
    #[serde(flatten)]
    pub setting: Sourced<Value>,
    /// The model of each class that is named here; `None` for a key that names no classes.
    pub models: Option<BTreeMap<Class, Route>>,
    /// The reviewers that `review.max_reviewers` cut from the list.
    pub clamped: Vec<Value>,
    /// What lower layers say, highest first.
    pub shadows: Vec<Sourced<Value>>,
}

/// Lists the settings as they are, even if they make no valid review set.
pub(super) fn listing(stack: &Stack) -> Vec<Entry> {
    let mut tables: Vec<Table> = stack.0.iter().map(|source| source.value.to_table()).collect();
    for key in BY_ROLE {
        spell_out_roles(stack, &mut tables, key);
    }
    let mut by_key: BTreeMap<Vec<String>, Vec<Sourced<Value>>> = BTreeMap::new();
    for (source, table) in stack.0.iter().zip(tables) {
        for (path, value) in leaves(table, &[]) {
            by_key.entry(path).or_default().push(source.sets(value));
        }
    }
    let mut by_key: Vec<_> = by_key.into_iter().collect();
    by_key.sort_by_cached_key(|(path, _)| order(path));
    let entries = by_key.into_iter();
    entries.filter_map(|(path, values)| entry(stack, &path, values)).collect()
}

/// Once any layer sets `key` by role, every layer's value is listed by role.
fn spell_out_roles(stack: &Stack, tables: &mut [Table], key: &str) {
    let values = tables.iter_mut().filter_map(|table| table.get_mut("review")?.get_mut(key));
    let (by_role, for_all): (Vec<_>, Vec<_>) = values.partition(|value| value.is_table());
    if by_role.is_empty() {
        return;
    }
    let roles = stack.roles().value;
    for value in for_all {
        let each = roles.iter().map(|role| (role.to_string(), value.clone()));
        *value = Value::Table(each.collect());
    }
}

fn entry(stack: &Stack, path: &[String], mut values: Vec<Sourced<Value>>) -> Option<Entry> {
    let mut setting = values.pop()?;
    values.reverse();
    let review_key = key_in(path, "review");
    let models = match review_key {
        Some("reviewers" | "judge" | "fixer" | "escalate") => {
            Some(models(stack, values.iter().chain([&setting])))
        }
        _ => None,
    };
    let mut clamped = Vec::new();
    if let (Some("reviewers"), Value::Array(list)) = (review_key, &mut setting.value) {
        let most = stack.max_reviewers().value as usize;
        clamped = list.split_off(most.min(list.len()));
    }
    Some(Entry { key: keys::dotted(path), setting, models, clamped, shadows: values })
}

fn models<'a>(
    stack: &Stack,
    settings: impl Iterator<Item = &'a Sourced<Value>>,
) -> BTreeMap<Class, Route> {
    let values = settings.flat_map(|setting| match &setting.value {
        Value::Array(list) => list.as_slice(),
        one => std::slice::from_ref(one),
    });
    let names: Vec<&str> = values.filter_map(Value::as_str).collect();
    let named = |class: &Class| names.contains(&class.as_str());
    let classes = stack.classes().into_iter();
    let classes = classes.filter(|(class, _)| named(class));
    classes.map(|(class, route)| (class, route.value)).collect()
}

/// The name that follows `table` in `path`, if the path is in that table.
fn key_in<'a>(path: &'a [String], table: &str) -> Option<&'a str> {
    match path {
        [first, key, ..] if first == table => Some(key),
        _ => None,
    }
}

/// Every value in `table` that is no table itself, with its whole path.
fn leaves(table: Table, at: &[String]) -> Vec<(Vec<String>, Value)> {
    let mut found = Vec::new();
    for (name, value) in table {
        let path = [at, &[name]].concat();
        match value {
            Value::Table(inner) => found.extend(leaves(inner, &path)),
            value => found.push((path, value)),
        }
    }
    found
}

/// The order of [`keys::KEYS`], with each provider's keys together and classes strongest first.
fn order(path: &[String]) -> (Option<String>, Option<usize>, Option<usize>) {
    let provider = key_in(path, "providers").map(str::to_owned);
    let rank = path.last().map(|name| class_rank(name));
    (provider, keys::position(path), rank)
}
