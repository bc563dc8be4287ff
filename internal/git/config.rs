//! Git's settings: those that we read once for a repository, and the syntax of a settings file.

use std::ffi::OsStr;
use std::path::Path;

use super::program::{Git, disable_named_hook, nul_fields};
use crate::base::Result;

const KEYS: &str = r"^(remote\..*\.(url|fetch)|branch\..*\.(remote|merge)|hook\..*\.(command|event)|core\.ignorecase)$";

/// What the settings said of remotes, tracked branches and the disk when the repository was opened.
#[derive(Clone, Debug)]
pub struct GitConfig {
    /// Keys and values in git's order, in which the last value of a key wins.
    entries: Vec<(String, String)>,
}

impl GitConfig {
    /// Also switches off every hook that the settings define.
    pub(super) fn read(dir: &Path) -> Result<Self> {
        let output = Git::at(dir).args(["config", "-z", "--get-regexp", KEYS]).output()?;
        let mut entries = Vec::new();
        for field in nul_fields(&output.stdout) {
            let field = String::from_utf8_lossy(field);
            let Some((key, value)) = field.split_once('\n') else {
                continue;
            };
            if key.starts_with("hook.")
                && let Some((hook, _)) = key.rsplit_once('.')
            {
                disable_named_hook(hook);
            }
            entries.push((key.to_owned(), value.to_owned()));
        }
        Ok(Self { entries })
    }

    fn values(&self, key: &str) -> Vec<&str> {
        let entries = self.entries.iter().filter(|(name, _)| name == key);
        entries.map(|(_, value)| value.as_str()).collect()
    }

    fn last_value(&self, key: &str) -> Option<&str> {
        self.values(key).pop()
    }

    /// Whether git has found that this machine's disk takes `a` and `A` for one name.
    pub(super) fn ignores_case(&self) -> bool {
        let value = self.last_value("core.ignorecase").unwrap_or_default().to_lowercase();
        matches!(value.as_str(), "true" | "yes" | "on" | "1")
    }

    /// The names of the remotes, `origin` first.
    pub fn remotes(&self) -> Vec<&str> {
        let keys = self.entries.iter().map(|(key, _)| key);
        let mut names: Vec<&str> =
            keys.filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url")).collect();
        names.sort_by_key(|name| (*name != "origin", *name));
        names.dedup();
        names
    }

    pub fn url(&self, remote: &str) -> Option<&str> {
        self.values(&format!("remote.{remote}.url")).first().copied()
    }

    /// The remote and the branch, if this clone fetches just one branch, as a shallow one does.
    pub(super) fn single_branch(&self) -> Option<(&str, &str)> {
        let remote = *self.remotes().first()?;
        let [refspec] = self.values(&format!("remote.{remote}.fetch"))[..] else {
            return None;
        };
        let source = refspec.trim_start_matches('+').split(':').next()?;
        if source.contains('*') {
            return None;
        }
        Some((remote, source.trim_start_matches("refs/heads/")))
    }

    /// The local branch that `branch` tracks.
    pub fn local_parent(&self, branch: &str) -> Option<&str> {
        if self.last_value(&format!("branch.{branch}.remote"))? != "." {
            return None;
        }
        self.last_value(&format!("branch.{branch}.merge"))?.strip_prefix("refs/heads/")
    }
}

/// The lines of a settings file that set `name`, such as `filter.lfs.clean`, to `value`.
pub fn config_entry(name: &str, value: impl AsRef<OsStr>) -> Vec<u8> {
    let (section, key) = name.rsplit_once('.').unwrap_or_default();
    let header = match section.split_once('.') {
        Some((section, subsection)) => {
            let subsection = subsection.replace('\\', "\\\\").replace('"', "\\\"");
            format!("[{section} \"{subsection}\"]")
        }
        None => format!("[{section}]"),
    };
    let mut lines = format!("{header}\n{key} = \"").into_bytes();
    for byte in value.as_ref().as_encoded_bytes() {
        match byte {
            b'\n' => lines.extend(b"\\n"),
            b'"' | b'\\' => lines.extend([b'\\', *byte]),
            _ => lines.push(*byte),
        }
    }
    lines.extend(b"\"\n");
    lines
}

#[cfg(test)]
mod tests {
    use super::config_entry;

    #[test]
    fn names_and_values_cannot_break_out_of_their_quotes() {
        for (name, value, expected) in [
            ("gc.auto", "0", "[gc]\nauto = \"0\"\n"),
            ("filter.a.b.clean", "", "[filter \"a.b\"]\nclean = \"\"\n"),
            ("diff.\".textconv", "a\n\"\\", "[diff \"\\\"\"]\ntextconv = \"a\\n\\\"\\\\\"\n"),
        ] {
            assert_eq!(String::from_utf8(config_entry(name, value)).unwrap(), expected);
        }
    }
}
