//! Which roles review: the bundled ones, and those that a repository defines in files.

use std::collections::BTreeMap;

use super::file::{RepositoryFiles, SettingsFile};
use super::parse::check_size;
use super::settings::{Layer, Sourced};
use super::stack::{Stack, new_source};
use super::values::List;
use crate::base::{Error, Result, Role, Stage, did_you_mean, limits};

const DIRECTORY: &str = ".abcd/roles";

/// The loop's own seats, and the directories that a round keeps beside its roles'.
const RESERVED: [&str; 5] = ["fixer", "judge", "implementer", "fix", "doer"];

type Texts = BTreeMap<Role, String>;

fn refusal(message: String, hint: impl Into<String>) -> Error {
    Error::refused(Stage::Review, message, hint)
}

/// A README explains the directory; as a role it would be paid for in every round.
fn role_files(repository: &RepositoryFiles) -> impl Iterator<Item = (&String, &String)> {
    repository.roles.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("readme"))
}

/// Adds the roles that files define to the bundled list. A list that someone wrote is kept.
pub(super) fn add_role_files(stack: &mut Stack, repository: &RepositoryFiles) {
    let roles = stack.roles();
    let defined = role_files(repository).filter_map(|(name, _)| name.parse().ok());
    let added: Vec<Role> = defined.filter(|role| !roles.value.contains(role)).collect();
    if roles.layer != Layer::Bundled || added.is_empty() {
        return;
    }
    let mut file = SettingsFile::default();
    file.review.roles = Some(List([roles.value, added].concat()));
    let origin = repository.origin(DIRECTORY);
    stack.0.push(new_source(Layer::Repository, &origin, file));
}

/// The roles that review, and the text of each that has a file.
pub(super) fn checked_roles(
    stack: &Stack,
    repository: &RepositoryFiles,
) -> Result<(Sourced<Vec<Role>>, Texts)> {
    let mut texts = role_texts(repository)?;
    let mut roles = stack.roles();
    check_number(&roles)?;
    let bundled = stack.0.iter().filter(|source| source.layer == Layer::Bundled);
    let bundled = bundled.filter_map(|source| source.value.review.roles.as_ref());
    let known: Vec<&Role> = bundled.flat_map(|list| &list.0).chain(texts.keys()).collect();
    for role in &roles.value {
        check_reserved(role, roles.place())?;
        check_known(role, roles.place(), &known)?;
    }
    let rules = stack.path_rules();
    let added: Vec<&Role> = rules.value.iter().flat_map(|rule| rule.add.keys()).collect();
    for role in &added {
        check_known(role, rules.place(), &known)?;
    }
    for (role, source) in stack.roles_mentioned() {
        check_known(role, source.place(), &known)?;
        // A file may hold a line for a role that is switched off; a flag asks for it now.
        if source.layer == Layer::Flag && !roles.value.contains(role) {
            let flag = source.place();
            let list = roles.place();
            let message = format!("{flag} names `{role}`, which is not a role in {list}");
            return Err(refusal(message, "add it to review.roles"));
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    roles.value.retain(|role| seen.insert(role.clone()));
    texts.retain(|role, _| seen.contains(role) || added.contains(&role));
    Ok((roles, texts))
}

fn role_texts(repository: &RepositoryFiles) -> Result<Texts> {
    let mut texts = BTreeMap::new();
    for (name, text) in role_files(repository) {
        let origin = repository.origin(&format!("{DIRECTORY}/{name}.md"));
        let role = (name.parse())
            .map_err(|cause| refusal(format!("{origin}: {cause}"), "rename the file"))?;
        check_reserved(&role, &origin)?;
        check_size(text, &origin)?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if text.trim().is_empty() {
            let hint = "write in it what this reviewer looks for, or delete it";
            return Err(refusal(format!("{origin} is empty"), hint));
        }
        if texts.insert(role, text).is_some() {
            let message = format!("{origin} differs from another role's file only in case");
            return Err(refusal(message, "keep one of the two"));
        }
    }
    Ok(texts)
}

fn check_number(roles: &Sourced<Vec<Role>>) -> Result<()> {
    let place = roles.place();
    let most = limits::ROLES;
    match roles.value.len() {
        0 => Err(refusal(
            format!("review.roles in {place} is empty, so nobody would review"),
            "name at least one role, such as ruthless-reviewer",
        )),
        number if number > most => Err(refusal(
            format!("{place} gives {number} roles, more than the limit of {most}"),
            "list fewer in review.roles",
        )),
        _ => Ok(()),
    }
}

fn check_reserved(role: &Role, place: &str) -> Result<()> {
    if !RESERVED.contains(&role.as_str()) {
        return Ok(());
    }
    let message = format!("{place}: the name `{role}` is reserved, and cannot be a reviewer role");
    Err(refusal(message, format!("call it `{role}-reviewer`")))
}

fn check_known(role: &Role, place: &str, known: &[&Role]) -> Result<()> {
    if known.contains(&role) {
        return Ok(());
    }
    let nearest = did_you_mean(role.as_str(), known.iter().map(|role| role.as_str()));
    let hint = format!("{nearest} (or define it in {DIRECTORY}/{role}.md)");
    Err(refusal(format!("unknown role `{role}` in {place}"), hint))
}
