//! Warnings about what is set up and has no effect: files that look like settings and that nothing reads,
//! patterns that no file can match, and a hook that git does not run. `doctor`, `config` and the start of a
//! run all give them.

use std::path::Path;

use super::context::Context;
use super::hook_file::unguarded_worktrees;
use crate::base::{Result, Role, text};
use crate::config::{self, Flags, REPOSITORY_FILE, ReviewSet, repository, split_at_commas};
use crate::git::{OwnFiles, Repo};
use crate::pipeline;
use crate::verdicts;

const LONGEST_WARNING: usize = 800;

const SETTINGS: &str = "config.toml";
const ROLES: &str = ".abcd/roles";
/// All that is read in `.abcd/`.
const KNOWN: [&str; 4] = [SETTINGS, "roles", "pipelines", "allowed_signers"];
/// Places at the root that people mistake for [`REPOSITORY_FILE`].
const MISTAKEN_PLACES: [&str; 3] = [".abcd.toml", "abcd.toml", "abcd/config.toml"];
/// The endings of copies that are kept on purpose.
const COPIES: [&str; 5] = ["~", ".bak", ".orig", ".example", ".sample"];

/// The characters that a pattern has a reason to escape. `*` and `?` are not among them, because no
/// ordinary name holds one.
const ESCAPABLE: &str = "#![]{}(), .$^";
/// How paths of the machine start. A pattern's `/` is the repository's root.
const OUTSIDE: [&str; 3] = ["~/", "/Users/", "//"];

/// What cannot be read gives no warning, because the command itself reports that.
pub(super) fn warn_of_ineffective(
    context: &Context,
    repo: Option<&Repo>,
    config_ref: Option<&str>,
) {
    let mut warnings = unread_machine_files();
    let layers = repository::layers(repo, config_ref, &Flags::default());
    if let Ok((review, _)) = layers.and_then(|layers| layers.demanded()) {
        warnings.extend(patterns_that_cannot_match(&review));
        if let Some(repo) = repo {
            warnings.extend(unlisted_roles(repo, config_ref, &review).unwrap_or_default());
        }
    }
    if let Some(repo) = repo {
        warnings.extend(unread_repository_files(repo, config_ref).unwrap_or_default());
        warnings.extend(settings_below_the_root(repo, &context.dir));
        warnings.extend(unguarded_worktrees(repo).unwrap_or_default());
        warnings.extend(verdicts::outdated_shares(repo));
    }
    for warning in warnings {
        context.reporter.warn(text::one_line(&warning, LONGEST_WARNING));
    }
}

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

fn unread_machine_files() -> Vec<String> {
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

fn unread_repository_files(repo: &Repo, config_ref: Option<&str>) -> Result<Vec<String>> {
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
fn settings_below_the_root(repo: &Repo, dir: &Path) -> Vec<String> {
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
fn unlisted_roles(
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

fn patterns_that_cannot_match(review: &ReviewSet) -> Vec<String> {
    let mut warnings = Vec::new();
    for (key, list) in [
        ("review.exclude", &review.exclude),
        ("review.not_secret", &review.not_secret),
        ("review.test_files", &review.test_files),
    ] {
        warnings.extend(mistakes_in_list(key, list.place(), &list.value));
    }
    let place = review.paths.place();
    for rule in &review.paths.value {
        warnings.extend(mistakes_in_list("review.paths", place, &rule.patterns));
    }
    warnings
}

fn mistakes_in_list(key: &str, place: &str, patterns: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    for pattern in patterns {
        if let Some(cure) = cure_for(pattern.strip_prefix('!').unwrap_or(pattern)) {
            warnings
                .push(format!("the pattern `{pattern}` of {key} in {place} has no effect: {cure}"));
        }
    }
    if !patterns.is_empty() && patterns.iter().all(|pattern| pattern.starts_with('!')) {
        warnings.push(format!(
            "`{}` of {key} in {place} has no effect: `!` only takes back what an earlier pattern matched, so put `*` first",
            patterns.join(", ")
        ));
    }
    warnings
}

/// What to write instead, if the pattern has a mistake.
fn cure_for(pattern: &str) -> Option<&'static str> {
    if pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains(r".*\.") {
        return Some("write it as in .gitignore, and not as a regular expression");
    }
    let mut after_backslashes = pattern.split('\\').skip(1);
    if after_backslashes.any(|rest| !rest.starts_with(|next| ESCAPABLE.contains(next))) {
        return Some("separate directories with `/`");
    }
    if split_at_commas(&pattern.replace(r"\,", "")).len() > 1 {
        return Some(r"give each pattern its own quotes, or write `\,` for a comma in a name");
    }
    let is_outside = OUTSIDE.iter().any(|start| pattern.starts_with(start));
    if is_outside || pattern.split('/').any(|part| part == "..") {
        return Some("write the path from the repository's root");
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_taken_for_the_one_that_it_resembles() {
        let cases = [
            ("config.toml", None),
            ("config.toml.bak", None),
            ("check.sh", None),
            ("Config.toml", Some("config.toml")),
            ("config.toml.txt", Some("config.toml")),
            ("settings.toml", Some("config.toml")),
            ("role", Some("roles")),
        ];
        for (name, meant) in cases {
            assert_eq!(meant_as(name, &KNOWN), meant, "{name}");
        }
    }

    #[test]
    fn only_a_pattern_that_no_file_can_match_has_a_cure() {
        for pattern in ["src/**", "*.{js,ts}", r"a\,b", r"\#notes", "/docs/"] {
            assert_eq!(cure_for(pattern), None, "{pattern}");
        }
        for pattern in [r"src\**", "src/**, lib/**", "^src", "~/src", "../lib"] {
            assert!(cure_for(pattern).is_some(), "{pattern}");
        }
    }
}
