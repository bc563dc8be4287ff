//! Loading the four layers, and keeping a repository to what a repository may say.

use std::collections::BTreeMap;
use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::bundled;
use super::file::{REPOSITORY_FILE, RepositoryFiles};
use super::flags::Flags;
use super::listing::{Entry, listing};
use super::parse::{Parsed, parse};
use super::resolve::{Resolved, resolve, review_set};
use super::roles::{add_role_files, checked_roles};
use super::settings::{Layer, ReviewSet};
use super::stack::{Stack, new_source};
use crate::base::{Error, Result, Role, Stage, limits, text};

/// Where this machine's settings are, whether or not the file exists.
pub fn machine_file() -> Result<PathBuf> {
    // A relative path would be read from the current directory, which may be a repository's.
    let absolute = |dir: &PathBuf| dir.is_absolute();
    let chosen = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let usual = || Some(env::home_dir().filter(absolute)?.join(".config"));
    match chosen.filter(absolute).or_else(usual) {
        Some(dir) => Ok(dir.join("abcd/config.toml")),
        None => Err(Error::refused(
            Stage::Config,
            "there is no home directory to look for this machine's settings in",
            "set HOME or XDG_CONFIG_HOME to an absolute path",
        )),
    }
}

/// What the machine brings to the layers.
pub(super) struct MachineFiles {
    pub path: String,
    pub config: String,
    /// The bundled class map for what is installed.
    pub classes: &'static str,
}

impl MachineFiles {
    fn read(path: &Path) -> Result<Self> {
        tracing::debug!(?path, "machine settings");
        let config = match text::read_file(path, limits::SETTINGS_BYTES) {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                String::new()
            }
            read => read.map_err(|cause| Error::io(Stage::Config, "read", path, &cause))?,
        };
        Ok(Self { path: path.display().to_string(), config, classes: bundled::installed_classes() })
    }
}

/// Every layer, each read and checked by itself.
#[derive(Debug)]
pub struct Layers {
    pub(super) stack: Stack,
    machine_file: String,
    repository: RepositoryFiles,
    warnings: Vec<String>,
}

impl Layers {
    /// Reads the machine's file. A bad value is refused even if a higher layer overrides it.
    pub fn load(repository: RepositoryFiles, flags: &Flags) -> Result<Self> {
        Self::from_files(MachineFiles::read(&machine_file()?)?, repository, flags)
    }

    /// The layers as they would be if the file of `layer` held `text`. A machine's file is taken
    /// without the repository's, which could hide a fault that every other repository would meet.
    pub(super) fn supposing(
        layer: Layer,
        text: &str,
        repository: &RepositoryFiles,
    ) -> Result<Self> {
        let mut machine = MachineFiles::read(&machine_file()?)?;
        let mut repository = repository.clone();
        if layer == Layer::Machine {
            machine.config = text.into();
            repository.config = None;
        } else {
            repository.config = Some(text.into());
        }
        Self::from_files(machine, repository, &Flags::default())
    }

    pub(super) fn from_files(
        machine: MachineFiles,
        repository: RepositoryFiles,
        flags: &Flags,
    ) -> Result<Self> {
        let mut sources = Vec::new();
        for (layer, origin, source) in [
            (Layer::Bundled, "bundled", bundled::DEFAULTS),
            (Layer::Bundled, "bundled", machine.classes),
            (Layer::Machine, &machine.path, &machine.config),
        ] {
            let file = parse(source, origin, layer)?.file;
            sources.push(new_source(layer, origin, file));
        }
        let mut layers = Self {
            stack: Stack(sources),
            machine_file: machine.path,
            repository,
            warnings: Vec::new(),
        };
        layers.add_repository()?;
        add_role_files(&mut layers.stack, &layers.repository);
        layers.stack.0.extend(flags.sources()?);
        Ok(layers)
    }

    /// The checked settings that a run keeps.
    pub fn resolve(&self) -> Result<Resolved> {
        let (review, role_texts) = self.demanded()?;
        resolve(&self.stack, &self.machine_file, review, role_texts, self.warnings.clone())
    }

    /// The review that the layers ask for, whether or not this machine could give it, and the role texts.
    pub fn demanded(&self) -> Result<(ReviewSet, BTreeMap<Role, String>)> {
        let (roles, role_texts) = checked_roles(&self.stack, &self.repository)?;
        Ok((review_set(&self.stack, roles), role_texts))
    }

    /// Lists the settings as they are, even if they make no valid review set.
    pub fn listing(&self) -> Vec<Entry> {
        listing(&self.stack)
    }

    /// What was skipped while loading.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn add_repository(&mut self) -> Result<()> {
        let Some(source) = &self.repository.config else {
            return Ok(());
        };
        let origin = self.repository.origin(REPOSITORY_FILE);
        let Parsed { mut file, skipped } = parse(source, &origin, Layer::Repository)?;
        let machine = &self.machine_file;
        if !skipped.is_empty() {
            let keys = text::one_line(&skipped.join(", "), 300);
            self.warnings.push(format!(
                "{origin}: skipped {keys}, which only the machine's {machine} may set"
            ));
        }
        if let Some(ceiling) = self.stack.budget_usd().and_then(|budget| budget.value)
            && let Some(asked) = &file.pace.budget_usd
            && asked.0.is_none_or(|asked| asked > ceiling)
        {
            file.pace.budget_usd = None;
            self.warnings.push(format!(
                "{origin}: skipped pace.budget_usd, which cannot raise the {} set in {machine}",
                text::dollars(ceiling)
            ));
        }
        let source = new_source(Layer::Repository, &origin, file);
        self.stack.0.push(source);
        Ok(())
    }
}
