//! From layers to the checked settings that a run keeps.

use std::collections::{BTreeMap, BTreeSet};

use figment::Figment;
use figment::providers::Serialized;

use super::file::{ProviderTable, SettingsFile};
use super::sandbox::SandboxSettings;
use super::settings::{Layer, Machine, Pace, PerRole, Provider, ReviewSet, Settings, Sourced};
use super::stack::Stack;
use super::values::ByRole;
use crate::base::{Error, Result, Role, RunnerKind, Stage, text};

#[derive(Clone, Debug)]
pub struct Resolved {
    pub settings: Settings,
    /// The text of each reviewing role that the repository defines or replaces.
    pub role_texts: BTreeMap<Role, String>,
    /// One line each.
    pub warnings: Vec<String>,
    /// Whether a list of reviewers was cut short. The last warning then says so.
    pub is_clamped: bool,
}

/// Checks that `review` is a review set, and completes it to the settings of a run. Whether its
/// models can run is for admission.
pub(super) fn resolve(
    stack: &Stack,
    machine_file: &str,
    mut review: ReviewSet,
    role_texts: BTreeMap<Role, String>,
    mut warnings: Vec<String>,
) -> Result<Resolved> {
    check_reviewers(&review)?;
    check_classes(&review)?;
    check_require(stack, &review)?;
    review.file_filter()?;
    check_rules(&review)?;
    let clamp = clamp(&mut review, machine_file);
    warnings.extend(clamp.clone());
    let settings = Settings {
        pace: pace(stack).ok_or_else(|| incomplete("`pace`"))?,
        review,
        machine: machine(stack, machine_file)?,
    };
    Ok(Resolved { settings, role_texts, warnings, is_clamped: clamp.is_some() })
}

fn pace(stack: &Stack) -> Option<Pace> {
    Some(Pace {
        sub_agents: stack.sub_agents()?,
        fix_rounds: stack.fix_rounds()?,
        timeout: stack.timeout()?,
        max_calls: stack.max_calls()?,
        budget_usd: stack.budget_usd()?,
    })
}

pub(super) fn review_set(stack: &Stack, roles: Sourced<Vec<Role>>) -> ReviewSet {
    let list_of = |role: &Role| (role.clone(), stack.reviewers(role).unwrap_or_default());
    let checks = stack.pick(|file| Some(file.review.checks.clone()?.0));
    let exclude = stack.pick(|file| Some(file.review.exclude.clone()?.0));
    ReviewSet {
        reviewers: roles.value.iter().map(list_of).collect(),
        judge: stack.judge().unwrap_or_default(),
        fixer: stack.fixer().unwrap_or_default(),
        escalate: stack.pick(|file| Some(file.review.escalate.clone()?.0)).unwrap_or_default(),
        commit_subject: stack
            .pick(|file| Some(Some(text::one_line(&file.review.commit_subject.as_ref()?.0, 200))))
            .unwrap_or_default(),
        signoff: stack.pick(|file| file.review.signoff).unwrap_or_default(),
        paths: stack.path_rules(),
        max_reviewers: stack.max_reviewers(),
        setup: stack.pick(|file| Some(file.review.setup.clone()?.0)).unwrap_or_default(),
        not_secret: stack.pick(|file| Some(file.review.not_secret.clone()?.0)).unwrap_or_default(),
        checks: checks.unwrap_or_default(),
        format: stack.pick(|file| Some(file.review.format.clone()?.0)).unwrap_or_default(),
        pass_env: stack
            .pick(|file| file.review.pass_env.clone())
            .map(|names| names.map(|list| list.0.into_iter().map(|name| name.0).collect()))
            .unwrap_or_default(),
        test: stack
            .pick(|file| {
                Some(
                    Some(file.review.test.as_ref()?.trim().replace("\r\n", "\n"))
                        .filter(|command| !command.is_empty()),
                )
            })
            .unwrap_or_default(),
        test_files: stack.pick(|file| Some(file.review.test_files.clone()?.0)).unwrap_or_default(),
        exclude: exclude.unwrap_or_default(),
        block_on: stack.block_on().unwrap_or_default(),
        carry: stack.pick(|file| Some(file.review.carry.as_ref()?.0)).unwrap_or_default(),
        incremental: stack.pick(|file| file.review.incremental).unwrap_or_default(),
        require: per_role(stack, &roles.value, |f| f.review.require.as_ref(), |n| n.0),
        cross_lineage: per_role(stack, &roles.value, |f| f.review.cross_lineage.as_ref(), |b| *b),
        classes: stack.classes(),
        roles,
    }
}

/// A table by role is completed from lower layers, so it weakens no role that it omits.
fn per_role<T, U: Default>(
    stack: &Stack,
    roles: &[Role],
    get: fn(&SettingsFile) -> Option<&ByRole<T>>,
    plain: fn(&T) -> U,
) -> Sourced<PerRole<U>> {
    let entry = |role: &Role| {
        let value = stack.pick(|file| get(file)?.of(role))?.value;
        Some((role.clone(), plain(value)))
    };
    let complete = |highest: &ByRole<T>| match highest {
        ByRole::All(value) => PerRole::All(plain(value)),
        ByRole::Each(_) => PerRole::Each(roles.iter().filter_map(entry).collect()),
    };
    let highest = stack.pick(get);
    highest.map(|set| set.map(complete)).unwrap_or_default()
}

fn check_require(stack: &Stack, review: &ReviewSet) -> Result<()> {
    let require = |role| stack.pick(|file| file.review.require.as_ref()?.of(role));
    match review.roles.value.iter().filter_map(require).find(|n| n.value.0 == Some(0)) {
        None => Ok(()),
        Some(zero) => Err(Error::refused(
            Stage::Review,
            format!(
                "review.require is 0 in {}, which would pass a change that nobody approved",
                zero.place()
            ),
            "require at least 1 approval, or delete the line to require all",
        )),
    }
}

fn machine(stack: &Stack, machine_file: &str) -> Result<Machine> {
    let effort = stack.pick(|file| file.models.effort.as_ref());
    let effort = effort.map(|effort| effort.value.0.to_lowercase());
    // Providers merge key by key, pins included, so a machine can change one key of a bundled one.
    let files = stack.0.iter().filter(|source| !source.value.providers.is_empty());
    let merged = files.fold(Figment::new(), |merged, source| {
        merged.merge(Serialized::defaults(source.value.to_table()))
    });
    let tables: BTreeMap<String, ProviderTable> =
        merged.extract_inner("providers").map_err(incomplete)?;
    let providers = tables.into_iter().map(|(name, table)| {
        let provider = provider(table).ok_or_else(|| no_runner(machine_file, &name))?;
        Ok((name, provider))
    });
    Ok(Machine {
        file: machine_file.to_owned(),
        effort: effort.filter(|effort| effort != "default"),
        providers: providers.collect::<Result<_>>()?,
        sandbox: SandboxSettings {
            mode: stack.pick(|file| Some(file.sandbox.mode.as_ref()?.0)).unwrap_or_default().value,
            allow_read: stack
                .pick(|file| Some(file.sandbox.allow_read.clone()?.0))
                .unwrap_or_default()
                .value,
        },
    })
}

fn no_runner(machine_file: &str, provider: &str) -> Error {
    let runners = RunnerKind::ALL.map(RunnerKind::name).join(", ");
    Error::refused(
        Stage::Config,
        format!("provider `{provider}` in {} has no runner", machine_file),
        format!("set providers.{provider}.runner to one of: {runners}"),
    )
}

fn incomplete(cause: impl std::fmt::Display) -> Error {
    let message = format!("the settings could not be put together: {cause}");
    Error::refused(Stage::Config, message, "please report this as a bug")
}

fn provider(table: ProviderTable) -> Option<Provider> {
    let pins = table.pins.into_iter().flatten();
    Some(Provider {
        runner: table.runner?.0,
        command: table.command.map(|command| command.0),
        allow: table.allow.map(|globs| globs.0),
        lineage: table.lineage.map(|lineage| lineage.0.usual()),
        concurrency: table.concurrency.map(|calls| calls.0),
        context_tokens: table.context_tokens.map(|tokens| tokens.0),
        base_url: table.base_url.map(|url| url.0),
        api_key_env: table.api_key_env.map(|name| name.0),
        max_tokens: table.max_tokens.map(|tokens| tokens.0),
        headers: (table.headers.into_iter().flatten())
            .map(|(name, value)| (name, value.0))
            .collect(),
        pins: pins.map(|(model, endpoint)| (model, endpoint.0)).collect(),
    })
}

fn check_reviewers(review: &ReviewSet) -> Result<()> {
    match review.reviewers.iter().find(|(_, list)| list.value.is_empty()) {
        None => Ok(()),
        Some((role, list)) => Err(Error::refused(
            Stage::Review,
            format!("the list of reviewers for {role} in {} is empty", list.place()),
            "name at least one class, such as middle, or take the role out of review.roles",
        )),
    }
}

fn check_rules(review: &ReviewSet) -> Result<()> {
    if review.paths.value.iter().any(|rule| rule.patterns.is_empty()) {
        let message = format!("a rule of review.paths in {} matches nothing", review.paths.place());
        return Err(Error::refused(
            Stage::Config,
            message,
            r#"give it patterns, as in match = ["auth/**"]"#,
        ));
    }
    review.rules_for(&BTreeSet::new()).map(drop)
}

/// Runs before the clamp, so that a misspelt class is refused on every machine alike.
fn check_classes(review: &ReviewSet) -> Result<()> {
    for (class, place) in review.classes_in_use() {
        review
            .model(class)
            .map_err(|error| Error { message: format!("{} in {place}", error.message), ..error })?;
    }
    Ok(())
}

/// Cuts each list to the machine's ceiling, and gives the one line that says so.
fn clamp(review: &mut ReviewSet, machine_file: &str) -> Option<String> {
    let most = review.max_reviewers.value as usize;
    let mut places = BTreeSet::new();
    for list in review.reviewers.values_mut() {
        if list.value.len() > most && list.layer != Layer::Bundled {
            places.insert(list.place().to_owned());
        }
        list.value.truncate(most);
    }
    let places = places.into_iter().reduce(|a, b| format!("{a} and {b}"))?;
    Some(format!(
        "the list from {places} is cut to its first {} per role; to allow more, raise \
         review.max_reviewers in {machine_file}",
        text::count(most, "reviewer")
    ))
}
