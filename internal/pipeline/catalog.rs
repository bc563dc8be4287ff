//! Finding a pipeline by its name or its path.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::source::PipelineSource;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, did_you_mean, text};
use crate::git::{OwnFiles, Repo};

/// Where a repository keeps its pipelines.
pub const DIRECTORY: &str = ".abcd/pipelines";

pub struct Catalog<'a> {
    repo: &'a Repo,
    config_ref: Option<&'a str>,
}

/// The name of the pipeline in `file`, if that is a YAML file.
fn yaml_stem(file: &str) -> Option<&str> {
    let (stem, extension) = file.rsplit_once('.')?;
    match extension.to_lowercase().as_str() {
        "yaml" | "yml" => Some(stem),
        _ => None,
    }
}

fn is_path(typed: &str) -> bool {
    typed.contains('/') || yaml_stem(typed).is_some()
}

/// Names are the same in any case, and with `_` for `-`.
fn normalised(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

impl<'a> Catalog<'a> {
    pub fn new(repo: &'a Repo, config_ref: Option<&'a str>) -> Self {
        Self { repo, config_ref }
    }

    /// The repository's pipelines by name. One that cannot be read does not hide the others.
    pub fn of_repository(&self) -> Result<Vec<(String, Result<PipelineSource>)>> {
        let mut pipelines = Vec::new();
        for file in OwnFiles::open(self.repo, self.config_ref)?.names(DIRECTORY)? {
            if let Some(name) = yaml_stem(&file) {
                pipelines.push((name.to_owned(), self.read(&Path::new(DIRECTORY).join(&file))));
            }
        }
        Ok(pipelines)
    }

    /// Looks for a path; or else for a repository's pipeline by file name, then by `id`, and last
    /// for a bundled one.
    pub fn find(&self, typed: &str) -> Result<PipelineSource> {
        if is_path(typed) {
            return self.read(&self.locate(typed));
        }
        let wanted = normalised(typed);
        let own = self.of_repository()?;
        if let Some((_, source)) = own.iter().find(|(name, _)| normalised(name) == wanted) {
            return source.clone();
        }
        for (_, source) in &own {
            if let Ok(source) = source
                && source.heading().is_ok_and(|(id, _)| normalised(&id) == wanted)
            {
                return Ok(source.clone());
            }
        }
        let mut names: Vec<String> = own.into_iter().map(|(name, _)| name).collect();
        for source in PipelineSource::bundled() {
            if normalised(&source.name) == wanted {
                return Ok(source);
            }
            names.push(source.name);
        }
        let message =
            format!("there is no pipeline `{typed}` in {DIRECTORY}/, and none is bundled");
        let hint = did_you_mean(typed, names.iter().map(String::as_str));
        Err(Error::refused(Stage::Pipeline, message, hint))
    }

    /// One text for a pipeline's name and for its path, made without reading the file.
    pub fn identity(&self, typed: &str) -> String {
        if !is_path(typed) {
            return normalised(typed);
        }
        let path = self.locate(typed);
        let file = path.strip_prefix(DIRECTORY).ok().and_then(Path::to_str);
        match file.and_then(yaml_stem) {
            Some(name) => normalised(name),
            None => path.display().to_string(),
        }
    }

    /// A typed path relative to the repository's root, or absolute if it lies outside.
    fn locate(&self, typed: &str) -> PathBuf {
        let mut path = std::path::absolute(typed).unwrap_or_else(|_| typed.into());
        // A path that is inside as typed stays the repository's, wherever a link on it leads.
        let climbs = path.components().any(|part| part == Component::ParentDir);
        if (climbs || !path.starts_with(&self.repo.root))
            && let Some(real) = with_real_parent(&path)
        {
            path = real;
        }
        match path.strip_prefix(&self.repo.root) {
            Ok(inside) => inside.to_owned(),
            Err(_) => path,
        }
    }

    /// `path` is as [`Self::locate`] gives it.
    fn read(&self, path: &Path) -> Result<PipelineSource> {
        let name = path.to_string_lossy().into_owned();
        // `--config-ref` applies only to the files under `.abcd/`.
        let revision = if path.starts_with(".abcd") { self.config_ref } else { None };
        let text = if path.is_absolute() {
            text::read_file(path, SETTINGS_BYTES)
        } else {
            let text = OwnFiles::open(self.repo, revision)?
                .text(&name)
                .map_err(|error| Error { stage: Stage::Pipeline, ..error })?;
            text.ok_or(io::Error::from(io::ErrorKind::NotFound))
        };
        Ok(PipelineSource {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            path: match revision {
                Some(revision) => format!("{revision}:{name}"),
                None => name,
            },
            text: text.map_err(|cause| Error::io(Stage::Pipeline, "read", path, &cause))?,
            is_from_repository: path.is_relative()
                || path.canonicalize().is_ok_and(|real| real.starts_with(&self.repo.root)),
        })
    }
}

/// `path` with the links in its directory resolved.
fn with_real_parent(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
