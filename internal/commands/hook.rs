//! Installing the pre-push hook. A hook that is already there is kept beside ours, still runs
//! first, and is put back on uninstalling.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Engine;
use crate::base::{Error, Result, Stage, text};
use crate::git::Repo;
use crate::run::store::{self, Store};

const SCRIPT: &str = include_str!("pre-push.sh");
const SIGNATURE: &str = "# Installed by `implement hook install`";

#[derive(Serialize)]
pub struct HookChange {
    pub path: String,
    pub installed: bool,
    /// What was done, as a sentence.
    #[serde(skip)]
    pub done: &'static str,
}

impl Engine {
    pub fn install_hook(&self) -> Result<HookChange> {
        let repo = self.repo()?;
        let hook = Hook::in_dir(&repo.hooks_dir()?);
        let done = hook.install(&repo)?;
        store::write(&Store::new(&repo.common_dir).hook_marker(), "")?;
        self.warn_of_ineffective(None);
        Ok(hook.after(done))
    }

    /// Also removes a hook that `core.hooksPath` has left behind, and the copies of other worktrees.
    pub fn uninstall_hook(&self) -> Result<HookChange> {
        let repo = self.repo()?;
        let hook = Hook::in_dir(&repo.hooks_dir()?);
        let mut was_found = hook.is_ours();
        let mut change = hook.after(hook.uninstall()?);
        let mut elsewhere = vec![usual_hooks_dir(&repo)];
        for worktree in worktrees(&repo)? {
            let hook = worktree.hooks_dir.join("pre-push");
            if !Repo::discover(&worktree.root)?.tracks(&hook)? {
                elsewhere.push(worktree.hooks_dir);
            }
        }
        for hook in elsewhere.iter().map(|dir| Hook::in_dir(dir)) {
            if !hook.is_ours() {
                continue;
            }
            let done = hook.uninstall()?;
            if !was_found {
                change = hook.after(done);
                was_found = true;
            }
        }
        store::remove(&Store::new(&repo.common_dir).hook_marker())?;
        Ok(change)
    }
}

/// A worktree, and where git looks for hooks in it.
pub(super) struct Worktree {
    pub root: PathBuf,
    pub hooks_dir: PathBuf,
}

/// This worktree, and each other one that has a directory of hooks to itself.
pub(super) fn worktrees(repo: &Repo) -> Result<Vec<Worktree>> {
    let here = repo.hooks_dir()?;
    let is_shared = here == usual_hooks_dir(repo);
    let mut worktrees = vec![Worktree { root: repo.root.clone(), hooks_dir: here }];
    if is_shared {
        return Ok(worktrees);
    }
    for root in repo.worktrees()? {
        // Git also lists a bare repository, and worktrees that have been deleted.
        if !root.join(".git").exists() {
            continue;
        }
        let hooks_dir = Repo::discover(&root)?.hooks_dir()?;
        if worktrees.iter().all(|known| known.hooks_dir != hooks_dir) {
            worktrees.push(Worktree { root, hooks_dir });
        }
    }
    Ok(worktrees)
}

/// Whether the hook was installed in this repository and never uninstalled.
pub(super) fn was_installed(repo: &Repo) -> bool {
    Store::new(&repo.common_dir).hook_marker().exists()
        || Hook::in_dir(&usual_hooks_dir(repo)).is_ours()
}

/// Where git looks without `core.hooksPath`.
fn usual_hooks_dir(repo: &Repo) -> PathBuf {
    repo.common_dir.join("hooks")
}

struct Hook {
    path: PathBuf,
    /// Where the user's own hook is kept while ours is installed.
    kept: PathBuf,
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn by_hand(message: String) -> Error {
    let hint = "have your pre-push hook run `implement hook pre-push \"$@\"` itself, with git's list of refs on stdin";
    Error::refused(Stage::Repository, message, hint)
}

const FOR_LEFTHOOK: &str = "put `exec implement hook pre-push \"$@\"` in .lefthook/pre-push/implement.sh, and list that under \
    `pre-push: scripts:` with `runner: sh` and `use_stdin: true`; a `commands` job is skipped on some pushes";

/// Reads git's list of refs from stdin. No lines mean that nothing is pushed, so it refuses where a
/// hook manager has kept the list to itself.
pub fn pushed_refs() -> Result<String> {
    if io::stdin().is_terminal() {
        let hint =
            format!("git runs this after `implement hook install`; with lefthook, {FOR_LEFTHOOK}");
        return Err(Error::refused(
            Stage::Usage,
            "stdin is a terminal, and not git's list of refs",
            hint,
        ));
    }
    let refs = io::read_to_string(io::stdin())
        .map_err(|cause| Error::io(Stage::Usage, "read", "stdin".as_ref(), &cause))?;
    let signs = ["PRE_COMMIT", "PRE_COMMIT_TO_REF", "PRE_COMMIT_REMOTE_BRANCH"];
    if refs.trim().is_empty() && signs.iter().any(|name| std::env::var_os(name).is_some()) {
        let message =
            "pre-commit does not pass on the refs that are pushed, so they cannot be verified";
        let hint = "take this entry out of .pre-commit-config.yaml, and run `implement hook install`, which keeps pre-commit's hook";
        return Err(Error::refused(Stage::Usage, message, hint));
    }
    Ok(refs)
}

impl Hook {
    fn in_dir(dir: &Path) -> Self {
        Self { path: dir.join("pre-push"), kept: dir.join("pre-push.before-implement") }
    }

    fn after(&self, done: &'static str) -> HookChange {
        HookChange {
            path: self.path.to_string_lossy().into_owned(),
            installed: self.is_ours(),
            done,
        }
    }

    fn script(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.path).unwrap_or_default()).into_owned()
    }

    fn is_ours(&self) -> bool {
        self.script().lines().nth(1).is_some_and(|line| line.starts_with(SIGNATURE))
    }

    /// Whether ours has lines in it that we did not write. Older ones did not pass on their arguments.
    fn was_edited(&self) -> bool {
        let fixed = |script: &str| {
            script
                .replace("hook pre-push \"$@\"", "hook pre-push")
                .lines()
                .filter(|line| !line.starts_with("implement="))
                .collect::<String>()
        };
        self.is_ours() && fixed(&self.script()) != fixed(SCRIPT)
    }

    fn failed(&self, cause: &std::io::Error) -> Error {
        Error::io(Stage::Repository, "write", &self.path, cause)
    }

    fn install(&self, repo: &Repo) -> Result<&'static str> {
        let shown = self.path.display();
        if repo.shares_hooks()? {
            return Err(by_hand(format!(
                "core.hooksPath makes {shown} the hook of all your repositories"
            )));
        }
        let names = repo.root.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        let has_lefthook = names
            .map(|it| it.to_string_lossy().trim_start_matches('.').to_owned())
            .any(|it| it.starts_with("lefthook."));
        if has_lefthook || self.script().contains("lefthook") {
            let message = "lefthook manages this repository's hooks, and would move ours aside";
            return Err(Error::refused(Stage::Repository, message, FOR_LEFTHOOK));
        }
        if !self.is_ours() && repo.tracks(&self.path)? {
            return Err(by_hand(format!("{shown} is a file of the repository")));
        }
        if self.was_edited() {
            return Ok("The hook is installed already, with edits of yours");
        }
        if exists(&self.path) && !self.is_ours() {
            // Hook managers such as husky pick what to run by the hook's own file name.
            let script = self.script();
            if ["basename", "${0##", "$PROGRAM_NAME", "husky", "\"$0\")/h\""]
                .iter()
                .any(|sign| script.contains(sign))
            {
                return Err(by_hand(format!(
                    "{shown} may depend on its own file name, so it cannot be moved aside"
                )));
            }
            if exists(&self.kept) {
                return Err(by_hand(format!(
                    "both {shown} and {} are hooks of yours",
                    self.kept.display()
                )));
            }
            fs::rename(&self.path, &self.kept).map_err(|cause| self.failed(&cause))?;
        }
        let program = std::env::current_exe().unwrap_or_else(|_| "implement".into());
        store::write_atomic(
            &self.path,
            SCRIPT.replace("@PROGRAM@", &text::shell_word(&program.to_string_lossy())),
        )?;
        fs::set_permissions(&self.path, fs::Permissions::from_mode(0o755))
            .map_err(|cause| self.failed(&cause))?;
        Ok(if exists(&self.kept) {
            "Installed the hook; your own still runs first"
        } else {
            "Installed the hook"
        })
    }

    fn uninstall(&self) -> Result<&'static str> {
        if self.was_edited() {
            let message = format!("{} has been edited since it was installed", self.path.display());
            return Err(Error::refused(
                Stage::Repository,
                message,
                "take the implement lines out of it by hand",
            ));
        }
        if exists(&self.path) && !self.is_ours() || !exists(&self.path) && !exists(&self.kept) {
            return Ok("The hook is not installed");
        }
        let (removed, done) = if exists(&self.kept) {
            (fs::rename(&self.kept, &self.path), "Removed the hook, and put your own back")
        } else {
            (fs::remove_file(&self.path), "Removed the hook")
        };
        removed.map(|()| done).map_err(|cause| self.failed(&cause))
    }
}
