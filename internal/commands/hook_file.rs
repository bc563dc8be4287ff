//! The file of the pre-push hook: writing it, taking it away, and finding out whether git still runs it. A
//! hook that is already there is kept beside ours, still runs first, and is put back on uninstalling.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result, Stage, text};
use crate::git::Repo;
use crate::run::store::{self, Store};

const SCRIPT: &str = include_str!("pre-push.sh");
const SIGNATURE: &str = "# Installed by `implement hook install`";

/// What any hook that guards a push has in it, ours or one that was written by hand.
const CALL: &str = "hook pre-push";

/// Signs of a hook that picks what to run by its own file name, as husky's does.
const USES_ITS_OWN_NAME: [&str; 5] = ["basename", "${0##", "$PROGRAM_NAME", "husky", "\"$0\")/h\""];

/// Where hook managers keep what their own hook goes on to run, from the directory of hooks: pre-commit's
/// place and husky's.
const RUN_BY_MANAGERS: [(&str, &str); 2] = [("hooks", "pre-push.legacy"), ("_", "../pre-push")];
const RUN_BY_LEFTHOOK: &str = ".lefthook/pre-push/implement.sh";

pub(super) const LEFTHOOK_ADVICE: &str = "put `exec implement hook pre-push \"$@\"` in .lefthook/pre-push/implement.sh, and list that under \
    `pre-push: scripts:` with `runner: sh` and `use_stdin: true`; a `commands` job is skipped on some pushes";

/// What installing or uninstalling has done.
#[derive(Clone, Copy, strum::Display)]
pub enum HookOutcome {
    #[strum(to_string = "Installed the hook")]
    Installed,
    #[strum(to_string = "Installed the hook; your own still runs first")]
    InstalledBesideOwn,
    #[strum(to_string = "The hook is installed already, with edits of yours")]
    KeptEdited,
    #[strum(to_string = "Removed the hook")]
    Removed,
    #[strum(to_string = "Removed the hook, and put your own back")]
    RestoredOwn,
    #[strum(to_string = "The hook is not installed")]
    NotInstalled,
}

/// The pre-push hook of one directory of hooks.
pub(super) struct HookFile {
    pub path: PathBuf,
    /// Where the user's own hook is kept while ours is installed.
    kept: PathBuf,
}

impl HookFile {
    pub fn in_dir(dir: &Path) -> Self {
        Self { path: dir.join("pre-push"), kept: dir.join("pre-push.before-implement") }
    }

    fn script(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.path).unwrap_or_default()).into_owned()
    }

    pub fn is_ours(&self) -> bool {
        self.script().lines().nth(1).is_some_and(|line| line.starts_with(SIGNATURE))
    }

    fn is_users_own(&self) -> bool {
        exists(&self.path) && !self.is_ours()
    }

    /// Whether ours has lines in it that we did not write.
    fn was_edited(&self) -> bool {
        self.is_ours() && fixed_part(&self.script()) != fixed_part(SCRIPT)
    }

    fn cannot_write(&self, cause: &io::Error) -> Error {
        Error::io(Stage::Repository, "write", &self.path, cause)
    }

    pub fn install(&self, repo: &Repo) -> Result<HookOutcome> {
        let path = self.path.display();
        if repo.shares_hooks()? {
            let message = format!("core.hooksPath makes {path} the hook of all your repositories");
            return Err(install_by_hand(message));
        }
        if has_lefthook_settings(repo) || self.script().contains("lefthook") {
            let message = "lefthook manages this repository's hooks, and would move this one aside";
            return Err(Error::refused(Stage::Repository, message, LEFTHOOK_ADVICE));
        }
        if !self.is_ours() && repo.tracks(&self.path)? {
            return Err(install_by_hand(format!("{path} is a file of the repository")));
        }
        if self.was_edited() {
            return Ok(HookOutcome::KeptEdited);
        }
        if self.is_users_own() {
            self.move_users_own_aside()?;
        }
        let program = std::env::current_exe().unwrap_or_else(|_| "implement".into());
        let program = text::shell_word(&program.to_string_lossy());
        store::write_atomic(&self.path, SCRIPT.replace("@PROGRAM@", &program))?;
        fs::set_permissions(&self.path, fs::Permissions::from_mode(0o755))
            .map_err(|cause| self.cannot_write(&cause))?;
        if exists(&self.kept) {
            return Ok(HookOutcome::InstalledBesideOwn);
        }
        Ok(HookOutcome::Installed)
    }

    fn move_users_own_aside(&self) -> Result<()> {
        let path = self.path.display();
        let script = self.script();
        if USES_ITS_OWN_NAME.iter().any(|sign| script.contains(sign)) {
            let message =
                format!("{path} may depend on its own file name, so it cannot be moved aside");
            return Err(install_by_hand(message));
        }
        if exists(&self.kept) {
            let message = format!("both {path} and {} are hooks of yours", self.kept.display());
            return Err(install_by_hand(message));
        }
        fs::rename(&self.path, &self.kept).map_err(|cause| self.cannot_write(&cause))
    }

    pub fn uninstall(&self) -> Result<HookOutcome> {
        if self.was_edited() {
            let message = format!("{} has been edited since it was installed", self.path.display());
            let hint = "take the implement lines out of it by hand";
            return Err(Error::refused(Stage::Repository, message, hint));
        }
        if self.is_users_own() {
            return Ok(HookOutcome::NotInstalled);
        }
        if exists(&self.kept) {
            fs::rename(&self.kept, &self.path).map_err(|cause| self.cannot_write(&cause))?;
            return Ok(HookOutcome::RestoredOwn);
        }
        if exists(&self.path) {
            fs::remove_file(&self.path).map_err(|cause| self.cannot_write(&cause))?;
            return Ok(HookOutcome::Removed);
        }
        Ok(HookOutcome::NotInstalled)
    }
}

/// The part of our script that is the same in every installation. The program's path differs, and older
/// scripts did not pass on their arguments.
fn fixed_part(script: &str) -> String {
    let script = script.replace("hook pre-push \"$@\"", "hook pre-push");
    script.lines().filter(|line| !line.starts_with("implement=")).collect()
}

/// Unlike [`Path::exists`], this counts a broken link.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn has_lefthook_settings(repo: &Repo) -> bool {
    let Ok(entries) = repo.root.read_dir() else {
        return false;
    };
    entries.flatten().any(|entry| {
        entry.file_name().to_string_lossy().trim_start_matches('.').starts_with("lefthook.")
    })
}

fn install_by_hand(message: String) -> Error {
    let hint = "have your pre-push hook run `implement hook pre-push \"$@\"` itself, with git's list of refs on stdin";
    Error::refused(Stage::Repository, message, hint)
}

/// A worktree, and where git looks for hooks in it.
pub(super) struct WorktreeHooks {
    pub root: PathBuf,
    pub dir: PathBuf,
}

/// This worktree, and each other one that has a directory of hooks to itself.
pub(super) fn hooks_of_worktrees(repo: &Repo) -> Result<Vec<WorktreeHooks>> {
    let here = repo.hooks_dir()?;
    let is_shared = here == usual_hooks_dir(repo);
    let mut worktrees = vec![WorktreeHooks { root: repo.root.clone(), dir: here }];
    if is_shared {
        return Ok(worktrees);
    }
    for root in repo.worktrees()? {
        // Git also lists a bare repository, and worktrees that have been deleted.
        if !root.join(".git").exists() {
            continue;
        }
        let dir = Repo::discover(&root)?.hooks_dir()?;
        if worktrees.iter().all(|known| known.dir != dir) {
            worktrees.push(WorktreeHooks { root, dir });
        }
    }
    Ok(worktrees)
}

/// Where git looks without `core.hooksPath`.
pub(super) fn usual_hooks_dir(repo: &Repo) -> PathBuf {
    repo.common_dir.join("hooks")
}

/// A warning for each worktree in which git does not run the hook, if that was ever installed.
pub(super) fn unguarded_worktrees(repo: &Repo) -> Result<Vec<String>> {
    let worktrees = hooks_of_worktrees(repo)?;
    let mut warnings = Vec::new();
    for worktree in &worktrees {
        if let Some(why) = why_not_run(worktree) {
            let root = worktree.root.to_string_lossy();
            warnings.push(format!(
                "the pre-push hook does not guard {root}: {why}. Run `implement hook install` there, or \
                 `implement hook uninstall` if you no longer want it"
            ));
        }
    }
    let guards_some = warnings.len() < worktrees.len();
    if !guards_some && !was_installed(repo) {
        return Ok(Vec::new());
    }
    let in_gits_settings = repo.setting("hook.implement.command")?;
    if in_gits_settings.is_some_and(|command| command.contains(CALL)) {
        return Ok(Vec::new());
    }
    Ok(warnings)
}

/// Whether the hook was installed in this repository and never uninstalled.
fn was_installed(repo: &Repo) -> bool {
    Store::new(&repo.common_dir).hook_marker().exists()
        || HookFile::in_dir(&usual_hooks_dir(repo)).is_ours()
}

fn why_not_run(worktree: &WorktreeHooks) -> Option<String> {
    let hook = HookFile::in_dir(&worktree.dir).path;
    let path = hook.display();
    let Ok(metadata) = hook.metadata() else {
        return Some(format!("git looks for {path}, which is not there"));
    };
    if metadata.permissions().mode() & 0o100 == 0 {
        return Some(format!("{path} is not executable"));
    }
    let mut scripts = vec![hook.clone(), worktree.root.join(RUN_BY_LEFTHOOK)];
    for (dir_name, script) in RUN_BY_MANAGERS {
        if worktree.dir.ends_with(dir_name) {
            scripts.push(worktree.dir.join(script));
        }
    }
    if scripts.iter().any(|script| calls_us(script)) {
        return None;
    }
    Some(format!("git runs {path}, which does not call it"))
}

fn calls_us(script: &Path) -> bool {
    let source = text::decode(&fs::read(script).unwrap_or_default());
    source.lines().any(|line| line.contains(CALL) && !line.trim_start().starts_with('#'))
}
