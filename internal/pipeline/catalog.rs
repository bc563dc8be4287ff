//! Finding a pipeline by its name or its path.

use std::path::{Path, PathBuf};

use super::source::{DIRECTORY, Source};
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, did_you_mean, text};
use crate::git::{OwnFiles, Repo};

pub struct Catalog<'a> {
    repo: &'a Repo,
    config_ref: Option<&'a str>,
}

/// The name of the pipeline in a YAML file.
fn stem(file: &str) -> Option<&str> {
    let (stem, extension) = file.rsplit_once('.')?;
    matches!(extension.to_lowercase().as_str(), "yaml" | "yml").then_some(stem)
}

fn is_path(typed: &str) -> bool {
    typed.contains('/') || stem(typed).is_some()
}

/// Names are the same in any case, and with `_` for `-`.
fn plain(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

impl<'a> Catalog<'a> {
    pub fn new(repo: &'a Repo, config_ref: Option<&'a str>) -> Self {
        Self { repo, config_ref }
    }

    /// The repository's pipelines by name. One that cannot be read does not hide the others.
    pub fn of_repository(&self) -> Result<Vec<(String, Result<Source>)>> {
        let files = OwnFiles::open(self.repo, self.config_ref)?.names(DIRECTORY)?;
        let read = |file: &String| {
            let source = self.read(&Path::new(DIRECTORY).join(file));
            Some((stem(file)?.to_owned(), source))
        };
        Ok(files.iter().filter_map(read).collect())
    }

    pub fn find(&self, typed: &str) -> Result<Source> {
        if is_path(typed) {
            return self.read(&self.locate(typed));
        }
        let bundled = Source::bundled().map(|source| (source.name.clone(), Ok(source)));
        let own = self.of_repository()?;
        let is_wanted = |name: &str| plain(name) == plain(typed);
        let by_id = || {
            let has_id = |source: &&Source| source.heading().is_ok_and(|(id, _)| is_wanted(&id));
            let mut readable = own.iter().filter_map(|(_, source)| source.as_ref().ok());
            readable.find(has_id).cloned().map(Ok)
        };
        let by_name = |known: &[(String, Result<Source>)]| {
            let found = known.iter().find(|(name, _)| is_wanted(name));
            found.map(|(_, source)| source.clone())
        };
        let bundled: Vec<_> = bundled.collect();
        let found = by_name(&own).or_else(by_id).or_else(|| by_name(&bundled));
        found.unwrap_or_else(|| {
            let names = own.iter().chain(&bundled).map(|(name, _)| name.as_str());
            let message =
                format!("there is no pipeline `{typed}` in {DIRECTORY}/, and none is bundled");
            Err(Error::refused(Stage::Pipeline, message, did_you_mean(typed, names)))
        })
    }

    /// One text for a pipeline's name and for its path, made without reading the file.
    pub fn identity(&self, typed: &str) -> String {
        if !is_path(typed) {
            return plain(typed);
        }
        let path = self.locate(typed);
        let inside = path.strip_prefix(DIRECTORY).ok();
        let name = inside.and_then(Path::to_str).and_then(stem);
        name.map_or_else(|| path.display().to_string(), plain)
    }

    /// A typed path from the repository's root, or whole if it lies outside.
    fn locate(&self, typed: &str) -> PathBuf {
        let whole = std::path::absolute(typed).unwrap_or_else(|_| typed.into());
        let dir = whole.parent().and_then(|dir| dir.canonicalize().ok());
        let real = dir.zip(whole.file_name()).map(|(dir, name)| dir.join(name));
        // A path that is inside as typed stays the repository's, wherever a link on it leads.
        let climbs = whole.components().any(|part| part == std::path::Component::ParentDir);
        let typed_inside = whole.starts_with(&self.repo.root) && !climbs;
        let path = real.filter(|_| !typed_inside).unwrap_or(whole);
        let inside = path.strip_prefix(&self.repo.root).map(Path::to_owned);
        inside.unwrap_or(path)
    }

    /// `path` is as [`Self::locate`] gives it.
    fn read(&self, path: &Path) -> Result<Source> {
        let name = path.to_string_lossy().into_owned();
        let failed = |cause| Error::io(Stage::Pipeline, "read", path, &cause);
        let at = self.config_ref.filter(|_| path.starts_with(".abcd"));
        let text = if path.is_absolute() {
            text::read_file(path, SETTINGS_BYTES).map_err(failed)?
        } else {
            let text = OwnFiles::open(self.repo, at)?.text(&name);
            let text = text.map_err(|error| Error { stage: Stage::Pipeline, ..error })?;
            text.ok_or_else(|| failed(std::io::ErrorKind::NotFound.into()))?
        };
        let real = path.canonicalize();
        Ok(Source {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            path: at.map_or(name.clone(), |at| format!("{at}:{name}")),
            text,
            is_repositorys: path.is_relative()
                || real.is_ok_and(|it| it.starts_with(&self.repo.root)),
        })
    }
}
