//! The names of the settings, and which of them only a machine may set.

use crate::base::did_you_mean;

/// Every key, in the order that listings use. A part in capitals is a name of the user's choice.
pub(super) const KEYS: &[&str] = &[
    "review.roles",
    "review.reviewers",
    "review.reviewers.ROLE",
    "review.judge",
    "review.fixer",
    "review.escalate",
    "review.commit_subject",
    "review.signoff",
    "review.max_reviewers",
    "review.setup",
    "review.checks",
    "review.format",
    "review.pass_env",
    "review.test",
    "review.test_files",
    "review.exclude",
    "review.not_secret",
    "review.block_on",
    "review.carry",
    "review.incremental",
    "review.require",
    "review.require.ROLE",
    "review.cross_lineage",
    "review.cross_lineage.ROLE",
    "review.paths",
    "pace.sub_agents",
    "pace.fix_rounds",
    "pace.timeout",
    "pace.max_calls",
    "pace.budget_usd",
    "sandbox.mode",
    "sandbox.allow_read",
    "models.effort",
    "models.classes.CLASS",
    "providers.NAME.runner",
    "providers.NAME.command",
    "providers.NAME.allow",
    "providers.NAME.lineage",
    "providers.NAME.concurrency",
    "providers.NAME.context_tokens",
    "providers.NAME.base_url",
    "providers.NAME.api_key_env",
    "providers.NAME.max_tokens",
    "providers.NAME.headers.HEADER",
    "providers.NAME.pins.MODEL",
];

/// Whether the key decides whose model is paid, how often, or what it may reach: the machine's choice alone.
pub(super) fn is_machine_only(path: &[String]) -> bool {
    match path {
        [table, ..] if ["models", "providers", "sandbox"].contains(&table.as_str()) => true,
        [table, key, ..] if table == "review" => key == "max_reviewers",
        [table, key, ..] => table == "pace" && key == "max_calls",
        _ => false,
    }
}

fn is_placeholder(part: &str) -> bool {
    part.starts_with(char::is_uppercase)
}

/// Whether `path` is `key`, or a table on the way to it.
pub(super) fn leads_to(path: &[String], key: &str) -> bool {
    let mut parts = key.split('.');
    path.iter().all(|name| (parts.next()).is_some_and(|part| part == name || is_placeholder(part)))
}

/// Whether `path` is a key or a table of keys.
pub(super) fn is_known(path: &[String]) -> bool {
    KEYS.iter().any(|key| leads_to(path, key))
}

/// Whether `path` is a table that keys can be in.
pub(super) fn holds_keys(path: &[String]) -> bool {
    (KEYS.iter()).any(|key| leads_to(path, key) && key.split('.').count() > path.len())
}

/// The place in [`KEYS`] of the key that `path` is.
pub(super) fn position(path: &[String]) -> Option<usize> {
    (KEYS.iter()).position(|key| leads_to(path, key) && key.split('.').count() == path.len())
}

/// `path` as it would be typed in a file.
pub(super) fn dotted(path: &[String]) -> String {
    let parts = path.iter().map(|part| toml_edit::Key::new(part).to_string());
    parts.collect::<Vec<_>>().join(".")
}

/// The cure for an unknown key: the same name in another table, or the nearest in its own.
pub(super) fn suggestion(path: &[String]) -> String {
    let name = path.last().map(|name| name.replace('-', "_"));
    let same_name = |key: &&&str| key.rsplit('.').next() == name.as_deref();
    if let Some(key) = KEYS.iter().find(same_name) {
        return format!("did you mean `{key}`?");
    }
    let depth = (0..path.len()).rfind(|&depth| is_known(&path[..depth]));
    let (table, rest) = path.split_at(depth.unwrap_or_default());
    let keys = KEYS.iter().filter(|key| leads_to(table, key));
    let mut siblings: Vec<&str> = keys.filter_map(|key| key.split('.').nth(table.len())).collect();
    siblings.dedup();
    match rest.first() {
        Some(typed) if !siblings.is_empty() => did_you_mean(typed, siblings),
        _ => format!("did you mean `{}`?", dotted(table)),
    }
}
