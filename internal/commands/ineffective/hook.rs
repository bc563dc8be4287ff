//! A pre-push hook that was installed, and that git no longer runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::base::{Result, text};
use crate::commands::hook;
use crate::git::Repo;

/// What any hook that guards a push has in it, ours or one that was written by hand.
const CALL: &str = "hook pre-push";

/// Where hook managers keep what their own hook goes on to run, from the directory of hooks: pre-commit's
/// place and husky's.
const RUN_BY_MANAGERS: [(&str, &str); 2] = [("hooks", "pre-push.legacy"), ("_", "../pre-push")];
const RUN_BY_LEFTHOOK: &str = ".lefthook/pre-push/implement.sh";

pub(super) fn not_run(repo: &Repo) -> Result<Vec<String>> {
    let worktrees = hook::worktrees(repo)?;
    let mut warnings = Vec::new();
    for worktree in &worktrees {
        if let Some(why) = why_not_run(&worktree.root, &worktree.hooks_dir) {
            let root = worktree.root.to_string_lossy();
            warnings.push(format!(
                "the pre-push hook does not guard {root}: {why}. Run `implement hook install` there, or \
                 `implement hook uninstall` if you no longer want it"
            ));
        }
    }
    let guards_some = warnings.len() < worktrees.len();
    if !guards_some && !hook::was_installed(repo) {
        return Ok(Vec::new());
    }
    let in_gits_settings = repo.setting("hook.implement.command")?;
    if in_gits_settings.is_some_and(|command| command.contains(CALL)) {
        return Ok(Vec::new());
    }
    Ok(warnings)
}

fn why_not_run(root: &Path, hooks_dir: &Path) -> Option<String> {
    let hook = hooks_dir.join("pre-push");
    let shown = hook.display();
    let Ok(metadata) = hook.metadata() else {
        return Some(format!("git looks for {shown}, which is not there"));
    };
    if metadata.permissions().mode() & 0o100 == 0 {
        return Some(format!("{shown} is not executable"));
    }
    let mut scripts = vec![hook.clone(), root.join(RUN_BY_LEFTHOOK)];
    for (dir_name, script) in RUN_BY_MANAGERS {
        if hooks_dir.ends_with(dir_name) {
            scripts.push(hooks_dir.join(script));
        }
    }
    if scripts.iter().any(|script| calls_us(script)) {
        return None;
    }
    Some(format!("git runs {shown}, which does not call it"))
}

fn calls_us(script: &Path) -> bool {
    let source = text::decode(&fs::read(script).unwrap_or_default());
    source.lines().any(|line| line.contains(CALL) && !line.trim_start().starts_with('#'))
}
