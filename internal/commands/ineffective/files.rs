//! Files that look like settings, roles or pipelines, and that nothing reads.

use std::path::Path;

use crate::base::{Result, Role};
use crate::config::repository;
use crate::config::{self, REPOSITORY_FILE, ReviewSet};
use crate::git::{OwnFiles, Repo};
use crate::pipeline;

const SETTINGS: &str = "config.toml";
const ROLES: &str = ".abcd/roles";
/// All that is read in `.abcd/`.
const KNOWN: [&str; 4] = [SETTINGS, "roles", "pipelines", "allowed_signers"];
/// Places at the root that people mistake for [`REPOSITORY_FILE`].
const MISTAKEN_PLACES: [&str; 3] = [".abcd.toml", "abcd.toml", "abcd/config.toml"];
/// The endings of copies that are kept on purpose.
const COPIES: [&str; 5] = ["~", ".bak", ".orig", ".example", ".sample"];

fn is_a_copy(name: &str) -> bool {
    COPIES.iter().any(|ending| name.ends_with(ending))
}

/// The name up to its first dot, in lower case.
fn stem(name: &str) -> String {
    name.split('.').next().unwrap_or(name).to_lowercase()
}

/// The one of `known` that `name` fails to be. A file that resembles none, such as a check's script, is
/// the user's own business.
fn meant_as<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    if known.contains(&name) || is_a_copy(name) {
        return None;
    }
    if name.to_lowercase().ends_with(".toml") {
        return Some(SETTINGS);
    }
    known.iter().copied().find(|known| strsim::damerau_levenshtein(&stem(name), &stem(known)) <= 1)
}

pub(super) fn of_the_machine() -> Vec<String> {
    let Ok(file) = config::machine_file() else {
        return Vec::new();
    };
    let Ok(entries) = file.with_file_name("").read_dir() else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for entry in entries.flatten() {
        if meant_as(&entry.file_name().to_string_lossy(), &[SETTINGS]).is_some() {
            warnings.push(format!(
                "{} has no effect: only {} is read",
                entry.path().display(),
                file.display()
            ));
        }
    }
    warnings.sort();
    warnings
}

pub(super) fn of_the_repository(repo: &Repo, config_ref: Option<&str>) -> Result<Vec<String>> {
    let files = OwnFiles::open(repo, config_ref)?;
    let mut warnings = Vec::new();
    for name in files.names(".abcd")? {
        if let Some(known) = meant_as(&name, &KNOWN) {
            warnings.push(format!(".abcd/{name} has no effect: only .abcd/{known} is read"));
        }
    }
    for name in files.names(ROLES)? {
        if !name.ends_with(".md") && stem(&name) != "readme" && !is_a_copy(&name) {
            warnings.push(format!(
                "{ROLES}/{name} has no effect: a role is a file named {ROLES}/NAME.md"
            ));
        }
    }
    // Other files there may be a pipeline's inputs.
    for name in files.names(pipeline::DIRECTORY)? {
        let lower = name.to_lowercase();
        let has_more_after_yaml = lower.contains(".yaml.") || lower.contains(".yml.");
        if has_more_after_yaml && !is_a_copy(&name) {
            warnings.push(format!(
                "{}/{name} has no effect: a pipeline's name ends in .yaml",
                pipeline::DIRECTORY
            ));
        }
    }
    if files.text(REPOSITORY_FILE)?.is_none() {
        for place in MISTAKEN_PLACES {
            if matches!(files.text(place), Ok(Some(_))) {
                warnings.push(format!("{place} has no effect: only {REPOSITORY_FILE} is read"));
            }
        }
    }
    Ok(warnings)
}

/// Settings in `dir`, or between it and the repository's root.
pub(super) fn below_the_root(repo: &Repo, dir: &Path) -> Vec<String> {
    let inside = dir.strip_prefix(&repo.root).unwrap_or(Path::new(""));
    let mut warnings = Vec::new();
    for below in inside.ancestors() {
        let file = below.join(REPOSITORY_FILE);
        if below != Path::new("") && repo.root.join(&file).exists() {
            warnings.push(format!(
                "{} has no effect: settings are read only at the repository's root",
                file.display()
            ));
        }
    }
    warnings
}

/// Role files that neither `review.roles` nor a path rule calls on.
pub(super) fn unlisted_roles(
    repo: &Repo,
    config_ref: Option<&str>,
    review: &ReviewSet,
) -> Result<Vec<String>> {
    let files = repository::repository_files(Some(repo), config_ref)?;
    let rules = &review.paths.value;
    let mut warnings = Vec::new();
    for name in files.roles.keys() {
        let Ok(role) = name.parse::<Role>() else {
            continue;
        };
        let reviews = review.roles.value.contains(&role)
            || rules.iter().any(|rule| rule.add.contains_key(&role));
        if !reviews && stem(name) != "readme" {
            warnings.push(format!(
                "{ROLES}/{name}.md has no effect: review.roles in {} does not list `{role}`",
                review.roles.place()
            ));
        }
    }
    Ok(warnings)
}
