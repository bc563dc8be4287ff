//! Loading the four layers, and keeping a repository to what a repository may say.

use std::collections::BTreeMap;
use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::bundled;
use super::flags::Flags;
use super::parse::{Parsed, parse};
use super::settings::Layer;
use super::stack::{Source, Stack};
use crate::base::{Error, Result, Stage, limits, text};

/// A repository's settings, from its root.
pub const REPOSITORY_FILE: &str = ".abcd/config.toml";

/// The text of what a repository keeps in `.abcd/`.
#[derive(Clone, Debug, Default)]
pub struct RepositoryFiles {
    /// The `--config-ref` that they were read at; `None` for the working tree.
    pub reference: Option<String>,
    pub config: Option<String>,
    /// `.abcd/roles/NAME.md`, by NAME.
    pub roles: BTreeMap<String, String>,
}

impl RepositoryFiles {
    /// `path` as git would name it.
    pub fn origin(&self, path: &str) -> String {
        match &self.reference {
            Some(reference) => format!("{reference}:{path}"),
            None => path.to_owned(),
        }
    }
}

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
    pub(super) machine_file: String,
    pub(super) repository: RepositoryFiles,
    pub(super) warnings: Vec<String>,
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
            (machine.config, repository.config) = (text.into(), None);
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
        static DEFAULTS: LazyLock<Result<Parsed>> =
            LazyLock::new(|| parse(bundled::DEFAULTS, "bundled", Layer::Bundled));
        let defaults = DEFAULTS.as_ref().map_err(Error::clone)?.file.clone();
        let mut sources = vec![Source::new(Layer::Bundled, "bundled", defaults)];
        for (layer, origin, source) in [
            (Layer::Bundled, "bundled", machine.classes),
            (Layer::Machine, &machine.path, &machine.config),
        ] {
            let file = parse(source, origin, layer)?.file;
            sources.push(Source::new(layer, origin, file));
        }
        let mut layers = Self {
            stack: Stack(sources),
            machine_file: machine.path,
            repository,
            warnings: Vec::new(),
        };
        layers.add_repository()?;
        layers.add_role_files();
        layers.stack.0.extend(flags.sources()?);
        Ok(layers)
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
        let source = Source::new(Layer::Repository, &origin, file);
        self.stack.0.push(source);
        Ok(())
    }
}
