//! The settings in force for a repository: its `.abcd/` files, put through the layers.

use super::file::{REPOSITORY_FILE, RepositoryFiles};
use super::flags::Flags;
use super::layers::Layers;
use super::resolve::Resolved;
use super::settings::{Layer, ReviewSet};
use crate::base::limits::ROLES;
use crate::base::{CommitId, Error, Result, Stage};
use crate::git::{OwnFiles, Repo};

pub fn resolve(repo: Option<&Repo>, config_ref: Option<&str>, flags: &Flags) -> Result<Resolved> {
    layers(repo, config_ref, flags)?.resolve()
}

/// The settings' layers; outside a repository, without its layer.
pub fn layers(repo: Option<&Repo>, config_ref: Option<&str>, flags: &Flags) -> Result<Layers> {
    Layers::load(repository_files(repo, config_ref)?, flags)
}

pub fn repository_files(repo: Option<&Repo>, config_ref: Option<&str>) -> Result<RepositoryFiles> {
    let Some(repo) = repo else {
        return Ok(RepositoryFiles::default());
    };
    read(&OwnFiles::open(repo, config_ref)?, config_ref)
}

/// The repository's files at `commit`, which messages call `name`.
pub fn files_at(repo: &Repo, commit: &CommitId, name: &str) -> Result<RepositoryFiles> {
    read(&OwnFiles::at(repo, commit)?, Some(name))
}

fn read(abcd: &OwnFiles, reference: Option<&str>) -> Result<RepositoryFiles> {
    let mut files = RepositoryFiles {
        reference: reference.map(str::to_owned),
        config: abcd.text(REPOSITORY_FILE)?,
        ..RepositoryFiles::default()
    };
    let names = abcd.names(".abcd/roles")?;
    let roles: Vec<&str> = names.iter().filter_map(|name| name.strip_suffix(".md")).collect();
    if roles.len() > ROLES {
        let message = format!(".abcd/roles has {} roles, and the limit is {ROLES}", roles.len());
        return Err(Error::refused(
            Stage::Review,
            message,
            "remove the roles that you do not need",
        ));
    }
    for role in roles {
        let text = abcd.text(&format!(".abcd/roles/{role}.md"))?;
        files.roles.extend(text.map(|text| (role.to_owned(), text)));
    }
    Ok(files)
}

/// Replaces a repository's `not_secret` with that of `base`, so that a change cannot uncover a secret.
/// A file that neither commit has is the user's own, and stands.
pub fn hold_secrets_to(
    repo: &Repo,
    review: &mut ReviewSet,
    base: &CommitId,
    head: &CommitId,
) -> Result<()> {
    if review.not_secret.layer != Layer::Repository {
        return Ok(());
    }
    let files = files_at(repo, base, base.short())?;
    if files.config.is_some() || repo.objects()?.files(head).contains(REPOSITORY_FILE) {
        let at_base = Layers::load(files, &Flags::default()).and_then(|layers| layers.resolve());
        review.not_secret =
            at_base.map(|resolved| resolved.settings.review.not_secret).unwrap_or_default();
    }
    Ok(())
}
