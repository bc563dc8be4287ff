//! Clean and smudge filters, such as git-crypt's.
//!
//! What a filter makes of a file may be a secret, and nobody tells us when the user locks it away.
//! So our checkout holds a filtered file as the commit stores it, except while checks run. LFS is
//! the one filter that is known to hide nothing, and it always runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::has_link;
use crate::base::{Result, text};
use crate::git::changes::bytes;
use crate::git::own_repository::setting;
use crate::git::program::{Git, fields, os_string};
use crate::git::repo::Repo;

const LFS: &str = "lfs";
const COMMANDS: [&str; 3] = ["clean", "smudge", "process"];

/// The first line of the settings under which filters run.
const SWITCHED_ON: &[u8] = b"# Filters are switched on.\n";

/// Stands in for a `textconv` command, which may decrypt. It prints text as it is, and a checksum of anything else.
const SHOW_AS_STORED: &str = r#"show() { grep -I '' "$1" || cksum < "$1"; }; show"#;

/// A file that the attributes give to a filter.
pub struct Filtered {
    pub path: PathBuf,
    pub filter: String,
}

impl Filtered {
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
pub fn filtered<'p>(
    git: Git,
    attributes: Attributes,
    paths: impl IntoIterator<Item = &'p PathBuf>,
) -> Result<Vec<Filtered>> {
    let paths: Vec<&[u8]> = paths.into_iter().map(|path| bytes(path)).collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut git = git.args(["check-attr", "-z", "--stdin"]);
    if attributes == Attributes::InIndex {
        git = git.arg("--cached");
    }
    let output = git.arg("filter").input(paths.join(&0)).bytes()?;
    // A value may be empty, so no field is skipped.
    let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
    let mut files = Vec::new();
    for entry in fields.chunks_exact(3) {
        let filter = String::from_utf8_lossy(entry[2]).into_owned();
        if !matches!(filter.as_str(), "unspecified" | "unset" | "set" | "") {
            let path = os_string(entry[0]).into();
            files.push(Filtered { path, filter });
        }
    }
    Ok(files)
}

/// Whether a filter would run for `path` in the working tree at `top`: it is a plain file, and no link leads to it.
pub fn applies_to(top: &Path, path: &Path) -> bool {
    top.join(path).is_file() && !has_link(top, path)
}

/// The drivers that the user's git settings define at this moment.
#[derive(Default)]
pub struct Drivers {
    /// Each filter's commands, by its name and then by one of [`COMMANDS`].
    filters: BTreeMap<String, BTreeMap<String, String>>,
    /// The diff drivers that have a `textconv` command.
    converters: BTreeSet<String>,
}

impl Drivers {
    pub fn read(repo: &Repo) -> Result<Self> {
        let keys = r"^(filter\..*\.(clean|smudge|process)|diff\..*\.textconv)$";
        let git = repo.git().args(["config", "-z", "--get-regexp", keys]);
        let mut drivers = Self::default();
        for entry in fields(&git.output()?.stdout) {
            drivers.add(&String::from_utf8_lossy(entry));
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

    /// Whether any filter is held back from agents.
    pub fn has_any_but_lfs(&self) -> bool {
        self.filters.keys().any(|name| name != LFS)
    }

    /// Changes whenever a filter does.
    pub fn digest(&self) -> String {
        text::digest(serde_json::json!(self.filters).to_string())
    }

    /// A settings file under which git neither writes nor shows a file otherwise than as it is stored.
    pub fn switched_off(&self) -> Vec<u8> {
        let mut file = Vec::new();
        for name in self.filters.keys().filter(|name| *name != LFS) {
            for kind in COMMANDS {
                file.extend(setting(&format!("filter.{name}.{kind}"), ""));
            }
            file.extend(setting(&format!("filter.{name}.required"), "false"));
        }
        for name in &self.converters {
            file.extend(setting(&format!("diff.{name}.textconv"), SHOW_AS_STORED));
        }
        file
    }

    /// A settings file under which filters run against the user's `git_dir`, where their keys are.
    pub fn switched_on(&self, git_dir: &Path) -> Vec<u8> {
        let git_dir = text::shell_word(&git_dir.to_string_lossy());
        let mut file = SWITCHED_ON.to_vec();
        for (name, commands) in self.filters.iter().filter(|(name, _)| *name != LFS) {
            for (kind, command) in commands.iter().filter(|(_, command)| !command.is_empty()) {
                // Git expands `%` in the commands that it runs for a single file.
                let git_dir = match kind.as_str() {
                    "process" => git_dir.clone(),
                    _ => git_dir.replace('%', "%%"),
                };
                let command = format!("export GIT_DIR={git_dir}; {command}");
                file.extend(setting(&format!("filter.{name}.{kind}"), command));
            }
        }
        file
    }
}

/// Whether a checkout with this `settings_file` may hold smudged files. Earlier releases wrote no
/// such file, and always ran the filters.
pub fn may_be_smudged(settings_file: &Path) -> bool {
    match fs::read(settings_file) {
        Ok(settings) => settings.starts_with(SWITCHED_ON),
        Err(_) => true,
    }
}

/// Passes bytes through the filter of one file.
pub struct Conversion<'a> {
    /// Gives a command under which filters run.
    pub git: &'a dyn Fn() -> Git,
    pub path: &'a Path,
}

impl Conversion<'_> {
    /// The id of the blob that git would store for `content`. `None` if the filter fails.
    fn clean(&self, content: &[u8]) -> Result<Option<String>> {
        let git = (self.git)().args(["hash-object", "-w", "--stdin", "--path"]);
        git.arg(self.path).input(content).answer()
    }

    /// Whether git would check `blob` out as `content`.
    fn smudges_to(&self, blob: &str, content: &[u8]) -> Result<bool> {
        let git = (self.git)().args(["cat-file", "--filters", "--path"]);
        let output = git.arg(self.path).arg(blob).output()?;
        Ok(output.status.success() && output.stdout == content)
    }

    /// Whether a patch that adds `content` would give it back.
    pub fn is_lossless(&self, content: &[u8]) -> Result<bool> {
        match self.clean(content)? {
            Some(blob) => self.smudges_to(&blob, content),
            None => Ok(false),
        }
    }

    /// Whether `content` may replace the file that the index has. It may not if its author saw only
    /// a form that nobody edits, such as ciphertext: cleaning that again would destroy the file.
    pub fn may_replace(&self, content: &[u8]) -> Result<bool> {
        let in_index = os_string(&[b":0:", bytes(self.path)].concat());
        let git = (self.git)().args(["rev-parse", "--verify", "--quiet"]);
        let Some(blob) = git.arg(in_index).answer()? else {
            return Ok(true);
        };
        let stored = (self.git)().args(["cat-file", "blob", &blob]).bytes()?;
        Ok(self.clean(&stored)?.as_ref() == Some(&blob)
            || self.smudges_to(&blob, &stored)?
            || self.clean(content)?.as_ref() == Some(&blob))
    }
}
