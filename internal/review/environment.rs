//! Keeping checks to our checkout. Their environment is the user's, and may lead back into the
//! user's working tree, where a check would pass on files that the commit does not have.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::base::{CommitId, Error, Result, Stage, text};
use crate::git::{Objects, Repo};
use crate::run::Workspace;
use crate::run::store;

/// `path` from the repository's root, if it is the root or something that `commit` has.
fn tracked(repo: &Repo, objects: &Objects, commit: &CommitId, path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok().filter(|_| path.is_absolute())?;
    let inside = real.strip_prefix(&repo.root).ok()?;
    (inside == Path::new("") || objects.has_path(commit, inside.to_str()?))
        .then(|| inside.to_owned())
}

/// The variables that a check gets in place of the user's.
pub(super) fn led_to_checkout(
    repo: &Repo,
    workspace: &Workspace,
    commit: &CommitId,
) -> Result<Vec<(OsString, OsString)>> {
    let (objects, ours) = (repo.objects()?, workspace.path());
    let lead = |path: PathBuf| {
        let inside = tracked(repo, &objects, commit, &path);
        inside.map_or(path, |inside| ours.join(inside).components().collect())
    };
    let led = |value: &OsString| env::split_paths(value).map(lead).collect::<Vec<_>>();
    // A repository of dot files is the home directory itself, and checks get none of git's paths.
    let may_lead = |name: &OsString| {
        !["HOME", "XDG_", "GIT_"].iter().any(|it| name.to_string_lossy().starts_with(it))
    };
    let variables = env::vars_os().filter(|(name, _)| may_lead(name));
    let mut variables: Vec<_> = variables
        .filter_map(|(name, value)| {
            Some((name, env::join_paths(led(&value)).ok().filter(|it| *it != value)?))
        })
        .collect();

    let python = workspace.home.join("python");
    store::write(&python.join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
    let places = [&repo.root, &ours].map(|it| it.as_os_str().as_encoded_bytes());
    store::write(&python.join("places"), places.join(&0))?;
    let theirs = env::var_os("PYTHONPATH").map(|value| led(&value));
    let paths = env::join_paths([python].into_iter().chain(theirs.unwrap_or_default()));
    variables.extend(paths.map(|paths| ("PYTHONPATH".into(), paths)));
    Ok(variables)
}

/// Refuses a command that reaches the user's tracked files in a way that no variable can change.
pub(super) fn ensure_they_test_our_checkout(
    repo: &Repo,
    commands: &[String],
    commit: &CommitId,
) -> Result<()> {
    let objects = repo.objects()?;
    let first_tracked = |text: &str| {
        let words = text.split(|c: char| c.is_whitespace() || "\"'=:;".contains(c));
        let paths = text.lines().chain(words).map(Path::new);
        paths.filter_map(|path| tracked(repo, &objects, commit, path)).next()
    };
    // Such as one from `npm link`. A directory on `PATH` that is in the working tree is led to our checkout.
    let is_linked_program = |word: &str| {
        let Ok(program) = which::which_global(word) else {
            return false;
        };
        let is_tracked = |path: &Path| tracked(repo, &objects, commit, path).is_some();
        !word.contains('/') && is_tracked(&program) && !program.parent().is_some_and(is_tracked)
    };
    for command in commands {
        let words = || command.split_whitespace();
        let own_path = words().find_map(|word| word.strip_prefix("PYTHONPATH="));
        let is_isolated =
            command.contains("python") && words().any(|word| ["-I", "-E"].contains(&word));
        let escapes = |installed: &PathBuf| {
            let is_led = |value: &str| {
                value.contains("PYTHONPATH")
                    || value.split(':').any(|it| {
                        Path::new(it.trim_start_matches('.').trim_start_matches('/')) == installed
                    })
            };
            is_isolated || own_path.is_some_and(|value| !is_led(value))
        };
        let installed =
            || editable_installs().filter_map(|text| first_tracked(&text)).find(escapes);
        let why = if first_tracked(command).is_some() {
            "names a path in your working tree"
        } else if words().any(is_linked_program) {
            "runs a program that is a link into your working tree"
        } else if (is_isolated || own_path.is_some()) && installed().is_some() {
            "sets PYTHONPATH aside, so an editable install takes it to your working tree"
        } else {
            continue;
        };
        return Err(Error::refused(
            Stage::Checks,
            format!("`{}` {why}, and would not test the commit", text::one_line(command, 200)),
            "give paths from the repository's root, and install what the checks need into our checkout with review.setup",
        ));
    }
    Ok(())
}

/// The files by which the Python environments on `PATH` point to editable installs.
fn editable_installs() -> impl Iterator<Item = String> {
    let entries = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    let bins = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let pythons = bins.into_iter().flat_map(move |bin| entries(bin.with_file_name("lib")));
    let files = pythons.flat_map(move |python| entries(python.join("site-packages")));
    let is_link = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "pth")
            || path.to_string_lossy().contains("/__editable__")
    };
    files.filter(is_link).filter_map(|path| std::fs::read_to_string(path).ok())
}
