//! What git's settings say of remotes, tracked branches, hooks and the disk, asked once for a repository.

use std::path::Path;

use super::program::{Git, fields, named_hooks};
use crate::base::Result;

#[derive(Clone, Debug)]
pub struct Wiring(Vec<(String, String)>);

impl Wiring {
    pub(super) fn read(dir: &Path) -> Result<Self> {
        let keys = r"^(remote\..*\.(url|fetch)|branch\..*\.(remote|merge)|hook\..*\.(command|event)|core\.ignorecase)$";
        let output = Git::at(dir).args(["config", "-z", "--get-regexp", keys]).output()?;
        let entry = |field| {
            let field = String::from_utf8_lossy(field);
            let (key, value) = field.split_once('\n')?;
            Some((key.to_owned(), value.to_owned()))
        };
        let entries: Vec<_> = fields(&output.stdout).filter_map(entry).collect();
        let hooks = entries.iter().filter(|(key, _)| key.starts_with("hook."));
        named_hooks(hooks.filter_map(|(key, _)| Some(key.rsplit_once('.')?.0.to_owned())));
        Ok(Self(entries))
    }

    fn values(&self, key: &str) -> Vec<&str> {
        let entries = self.0.iter().filter(|entry| entry.0 == key);
        entries.map(|(_, value)| &**value).collect()
    }

    /// Whether git has found that this machine's disk takes `a` and `A` for one name.
    pub fn ignores_case(&self) -> bool {
        self.values("core.ignorecase")
            .pop()
            .is_some_and(|it| ["true", "yes", "on", "1"].contains(&&*it.to_lowercase()))
    }

    /// Their names, `origin` first.
    pub fn remotes(&self) -> Vec<&str> {
        let names =
            self.0.iter().filter_map(|(key, _)| key.strip_prefix("remote.")?.strip_suffix(".url"));
        let mut names: Vec<&str> = names.collect();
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
        (!source.contains('*')).then(|| (remote, source.trim_start_matches("refs/heads/")))
    }

    /// The local branch that `branch` tracks.
    pub fn local_parent(&self, branch: &str) -> Option<&str> {
        let last = |key| self.values(&format!("branch.{branch}.{key}")).pop();
        let parent = last("merge").filter(|_| last("remote") == Some("."))?;
        parent.strip_prefix("refs/heads/")
    }
}
