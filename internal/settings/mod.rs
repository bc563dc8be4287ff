//! The settings in force for a repository: its `.abcd/` files, put through the layers.

use crate::config::{Flags, Layers, REPOSITORY_FILE, RepositoryFiles, Resolved};
use crate::git::{OwnFiles, Repo};
use crate::shared::limits::ROLES;
use crate::shared::{Error, Result, Stage};

pub fn resolve(repo: Option<&Repo>, config_ref: Option<&str>, flags: &Flags) -> Result<Resolved> {
    layers(repo, config_ref, flags)?.resolve()
}

/// The settings' layers; outside a repository, without its layer.
pub fn layers(repo: Option<&Repo>, config_ref: Option<&str>, flags: &Flags) -> Result<Layers> {
    Layers::load(repository_files(repo, config_ref)?, flags)
}

pub fn repository_files(repo: Option<&Repo>, config_ref: Option<&str>) -> Result<RepositoryFiles> {
    let mut files = RepositoryFiles {
        reference: config_ref.map(str::to_owned),
        ..RepositoryFiles::default()
    };
    if let Some(repo) = repo {
        let abcd = OwnFiles::open(repo, config_ref)?;
        files.config = abcd.text(REPOSITORY_FILE)?;
        let names = abcd.names(".abcd/roles")?;
        let roles: Vec<&str> = names
            .iter()
            .filter_map(|name| name.strip_suffix(".md"))
            .collect();
        if roles.len() > ROLES {
            let message = format!(
                ".abcd/roles has {} roles, and the limit is {ROLES}",
                roles.len()
            );
            return Err(Error::refused(
                Stage::Review,
                message,
                "remove the roles that you do not need",
            ));
        }
        for role in roles {
            files.roles.extend(
                abcd.text(&format!(".abcd/roles/{role}.md"))?
                    .map(|text| (role.to_owned(), text)),
            );
        }
    }
    Ok(files)
}
