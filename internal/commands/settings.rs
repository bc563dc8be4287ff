//! `implement config`: listing the settings, and writing one.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::ineffective::warn_of_ineffective;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, text};
use crate::config::{self, Assignment, Entry, Flags, Layer, Layers, REPOSITORY_FILE, repository};
use crate::git;
use crate::run::store;

pub struct SettingsListing {
    /// `None` outside a repository.
    pub repository: Option<LayerFile>,
    pub machine: LayerFile,
    pub entries: Vec<Entry>,
    /// What a run would be refused with.
    pub refusal: Option<Error>,
}

/// The file that a layer of settings is read from.
pub struct LayerFile {
    pub name: String,
    pub exists: bool,
}

pub struct SettingChange {
    pub file: String,
    /// The settings that the new value decides, as they now are.
    pub entries: Vec<Entry>,
}

pub fn list_settings(context: &Context, config_ref: Option<&str>) -> Result<SettingsListing> {
    let repo = match config_ref {
        Some(_) => Some(context.repo()?),
        None => context.repo().ok(),
    };
    let files = repository::repository_files(repo.as_ref(), config_ref)?;
    let mut repository = None;
    if repo.is_some() {
        let name = files.origin(REPOSITORY_FILE);
        repository = Some(LayerFile { name, exists: files.config.is_some() });
    }
    let machine = config::machine_file()?;
    let layers = Layers::load(files, &Flags::default())?;
    warn_of_ineffective(context, repo.as_ref(), config_ref);
    Ok(SettingsListing {
        repository,
        machine: LayerFile { name: machine.display().to_string(), exists: machine.exists() },
        entries: layers.listing(),
        refusal: warn_as_a_run_would(context, &layers),
    })
}

pub fn set_setting(context: &Context, assignment: &Assignment) -> Result<SettingChange> {
    let repo = context.repo();
    let (path, file) = match &repo {
        _ if assignment.layer == Layer::Machine => machine_file()?,
        Ok(repo) => (git::writable_path(repo, REPOSITORY_FILE)?, REPOSITORY_FILE.to_owned()),
        Err(error) => {
            let hint = format!("{}; --machine writes to this machine's file", error.hint);
            return Err(Error { hint, ..error.clone() });
        }
    };
    let repo = repo.ok();
    let files = repository::repository_files(repo.as_ref(), None)?;
    let source = read_or(&path, "")?;
    store::write_atomic(&path, assignment.checked(&source, &file, &files)?)?;

    let mut entries = Vec::new();
    match repository::layers(repo.as_ref(), None, &Flags::default()) {
        Ok(layers) => {
            warn_as_a_run_would(context, &layers);
            entries = layers.listing();
        }
        Err(error) => warn_of_refusal(context, &error),
    }
    warn_of_ineffective(context, repo.as_ref(), None);
    entries.retain(|entry| assignment.decides(entry));
    Ok(SettingChange { file, entries })
}

/// Says what a run would say about these settings, and returns the refusal that it would meet.
fn warn_as_a_run_would(context: &Context, layers: &Layers) -> Option<Error> {
    match layers.resolve() {
        Ok(resolved) => {
            context.warn_all(&resolved.warnings);
            None
        }
        Err(error) => {
            context.warn_all(layers.warnings());
            warn_of_refusal(context, &error);
            Some(error)
        }
    }
}

fn warn_of_refusal(context: &Context, error: &Error) {
    context.reporter.warn(format!("a run would be refused: {}\n{}", error.message, error.hint));
}

/// Where to write the machine's settings, and what to call that file. One that is kept in a dotfiles
/// repository is often a link, which should stay one.
pub(super) fn machine_file() -> Result<(PathBuf, String)> {
    let path = config::machine_file()?;
    let name = path.display().to_string();
    Ok((path.canonicalize().unwrap_or(path), name))
}

/// The text of a settings file, or `if_missing` if there is no file.
pub(super) fn read_or(path: &Path, if_missing: &str) -> Result<String> {
    match text::read_file(path, SETTINGS_BYTES) {
        Ok(source) => Ok(source),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(if_missing.to_owned()),
        Err(cause) => Err(Error::io(Stage::Config, "read", path, &cause)),
    }
}
