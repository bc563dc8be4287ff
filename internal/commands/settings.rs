//! Listing the settings, and writing one.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Engine;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, text};
use crate::config::repository;
use crate::config::{self, Assignment, Entry, Flags, Layer, Layers, REPOSITORY_FILE};
use crate::run::store;

pub struct Listing {
    /// `None` outside a repository.
    pub repository: Option<SettingsFile>,
    pub machine: SettingsFile,
    pub entries: Vec<Entry>,
    /// What a run would be refused with.
    pub refusal: Option<Error>,
}

pub struct SettingsFile {
    pub name: String,
    pub exists: bool,
}

pub struct Written {
    pub file: String,
    /// The settings that the new value decides, as they now are.
    pub entries: Vec<Entry>,
}

impl Engine {
    pub fn settings(&self, config_ref: Option<&str>) -> Result<Listing> {
        let repo = match config_ref {
            Some(_) => Some(self.repo()?),
            None => self.repo().ok(),
        };
        let files = repository::repository_files(repo.as_ref(), config_ref)?;
        let repository = repo.map(|_| SettingsFile {
            name: files.origin(REPOSITORY_FILE),
            exists: files.config.is_some(),
        });
        let machine = config::machine_file()?;
        let layers = Layers::load(files, &Flags::default())?;
        self.warn_of_ineffective(config_ref);
        Ok(Listing {
            repository,
            machine: SettingsFile { name: machine.display().to_string(), exists: machine.exists() },
            entries: layers.listing(),
            refusal: self.warn_as_a_run_would(&layers),
        })
    }

    pub fn set(&self, assignment: &Assignment) -> Result<Written> {
        let (repo, (path, file)) = if assignment.layer == Layer::Machine {
            (self.repo().ok(), machine_file()?)
        } else {
            let repo = self.repo().map_err(|error| Error {
                hint: format!("{}; --machine writes to this machine's file", error.hint),
                ..error
            })?;
            let path = repo.writable(REPOSITORY_FILE)?;
            (Some(repo), (path, REPOSITORY_FILE.to_owned()))
        };
        let files = repository::repository_files(repo.as_ref(), None)?;
        store::write_atomic(&path, assignment.checked(&source(&path)?, &file, &files)?)?;

        let mut entries = Vec::new();
        match repository::layers(repo.as_ref(), None, &Flags::default()) {
            Ok(layers) => {
                self.warn_as_a_run_would(&layers);
                entries = layers.listing();
            }
            Err(error) => self.warn_of_refusal(&error),
        }
        self.warn_of_ineffective(None);
        entries.retain(|entry| assignment.decides(entry));
        Ok(Written { file, entries })
    }

    /// Says what a run would say about these settings, and returns the refusal that it would meet.
    fn warn_as_a_run_would(&self, layers: &Layers) -> Option<Error> {
        let resolved = layers.resolve();
        self.warn_of(resolved.as_ref().map_or(layers.warnings(), |it| &it.warnings));
        resolved.err().inspect(|error| self.warn_of_refusal(error))
    }

    fn warn_of_refusal(&self, Error { message, hint, .. }: &Error) {
        (self.reporter).warn(format!("a run would be refused: {message}\n{hint}"));
    }
}

/// Where to write the machine's settings, and what to call that file. One that is kept in a dotfiles
/// repository is often a link, which should stay one.
pub(super) fn machine_file() -> Result<(PathBuf, String)> {
    let path = config::machine_file()?;
    let name = path.display().to_string();
    Ok((path.canonicalize().unwrap_or(path), name))
}

/// The file's text; empty if there is no file.
fn source(path: &Path) -> Result<String> {
    match text::read_file(path, SETTINGS_BYTES) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|cause| Error::io(Stage::Config, "read", path, &cause)),
    }
}
