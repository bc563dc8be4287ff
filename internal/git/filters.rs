//! Clean and smudge filters, such as git-crypt's: which files have one, and which git can run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::program::{Git, lossy, nul_fields, path_of_bytes};
use super::repo::Repo;
use crate::base::{Result, text};

/// The one filter that is known to hide nothing.
pub const LFS: &str = "lfs";

/// How every file that git-crypt has encrypted begins.
pub const GIT_CRYPT_HEADER: &[u8] = b"\0GITCRYPT\0";

/// A file that the attributes give to a filter.
pub struct FilteredFile {
    pub path: PathBuf,
    pub filter: String,
}

impl FilteredFile {
    pub fn is_lfs(&self) -> bool {
        self.filter == LFS
    }
}

/// Which `.gitattributes` files are asked.
#[derive(PartialEq)]
pub enum Attributes {
    OnDisk,
    InIndex,
}

/// Those of `paths` that have a filter, whether or not git has a driver for it.
pub fn filtered(git: Git, attributes: Attributes, paths: &[PathBuf]) -> Result<Vec<FilteredFile>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut git = git.arg("check-attr").paths_on_stdin(paths);
    if attributes == Attributes::InIndex {
        git = git.arg("--cached");
    }
    let output = git.arg("filter").bytes()?;
    // An entry is a path, the attribute and its value. The value may be empty, so no field is skipped.
    let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
    let mut files = Vec::new();
    for entry in fields.chunks_exact(3) {
        let filter = lossy(entry[2]);
        if !matches!(filter.as_str(), "unspecified" | "unset" | "set" | "") {
            files.push(FilteredFile { path: path_of_bytes(entry[0]), filter });
        }
    }
    Ok(files)
}

/// Whether a filter would run for `path` in the working tree at `top`: it is a plain file, and no
/// link leads to it.
pub fn applies_to(top: &Path, path: &Path) -> bool {
    top.join(path).is_file() && !has_link(top, path)
}

/// Whether `path` under `top` is a symbolic link, or leads through one.
pub fn has_link(top: &Path, path: &Path) -> bool {
    path.ancestors().any(|step| step != Path::new("") && top.join(step).is_symlink())
}

/// The drivers that the user's git settings define at this moment.
#[derive(Default)]
pub struct Drivers {
    /// Each filter's commands, by its name and then by `clean`, `smudge` or `process`.
    filters: BTreeMap<String, BTreeMap<String, String>>,
    /// The diff drivers that have a `textconv` command.
    pub converters: BTreeSet<String>,
}

impl Drivers {
    pub fn read(repo: &Repo) -> Result<Self> {
        let keys = r"^(filter\..*\.(clean|smudge|process)|diff\..*\.textconv)$";
        let output = repo.git().args(["config", "-z", "--get-regexp", keys]).output()?;
        let mut drivers = Self::default();
        for entry in nul_fields(&output.stdout) {
            drivers.add(&lossy(entry));
        }
        Ok(drivers)
    }

    fn add(&mut self, entry: &str) {
        let (key, command) = entry.split_once('\n').unwrap_or((entry, ""));
        let (section, rest) = key.split_once('.').unwrap_or_default();
        let (name, kind) = rest.rsplit_once('.').unwrap_or_default();
        if section == "diff" {
            self.converters.insert(name.to_owned());
        } else {
            let commands = self.filters.entry(name.to_owned()).or_default();
            commands.insert(kind.to_owned(), command.to_owned());
        }
    }

    /// Whether git would run anything for `filter`. If not, it silently stores the file as it is.
    pub fn has(&self, filter: &str) -> bool {
        let commands = self.filters.get(filter);
        commands.is_some_and(|commands| commands.values().any(|command| !command.is_empty()))
    }

    /// The name and the commands of each filter other than LFS.
    pub fn all_but_lfs(&self) -> impl Iterator<Item = (&String, &BTreeMap<String, String>)> {
        self.filters.iter().filter(|(name, _)| *name != LFS)
    }

    /// Changes whenever a filter does.
    pub fn digest(&self) -> String {
        text::digest(serde_json::json!(self.filters).to_string())
    }
}
