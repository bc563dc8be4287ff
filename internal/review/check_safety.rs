//! What the repository's commands may reach, and the user's consent to run them.
//!
//! Checks inherit the user's environment. That holds secrets, and it may point back into the user's
//! working tree, where a check would pass on files that the commit does not have.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::plan::ReviewPlan;
use super::request::{Request, ensure_person};
use crate::agents::runners::key_variables;
use crate::base::{CommitId, Error, Result, Stage, secrets, text};
use crate::checkout;
use crate::config::{Layer, Sourced};
use crate::git::{Objects, Repo};
use crate::run::store::Home;
use crate::run::{Reporter, Run, Workspace};

/// A check runs what a fixer wrote before anybody has read it, so it gets no secret variable that
/// `review.pass_env` does not name.
pub fn withheld_variables(run: &Run, plan: &ReviewPlan) -> Vec<OsString> {
    let allowed = &run.review.pass_env.value;
    let mut names = secrets::holders(&key_variables(&plan.machine));
    names.retain(|name| !allowed.iter().any(|allowed| name == allowed.as_str()));
    names
}

/// What to add to the message about a check that may have failed for lack of a secret variable.
pub fn pass_env_hint(run: &Run, plan: &ReviewPlan) -> String {
    let model_keys = key_variables(&plan.machine);
    let withheld = withheld_variables(run, plan);
    let mut names: Vec<String> = withheld.iter().map(|name| name.display().to_string()).collect();
    names.retain(|name| !model_keys.contains(name));
    if names.is_empty() {
        return String::new();
    }
    names.sort();
    let names = text::one_line(&names.join(", "), 300);
    format!("; if it needs a secret variable ({names}), name that in review.pass_env")
}

/// The variables that a check gets in place of the user's, so that paths into the user's working
/// tree point into our checkout.
pub fn env_for_checks(
    repo: &Repo,
    workspace: &Workspace,
    commit: &CommitId,
) -> Result<Vec<(OsString, OsString)>> {
    let tracked = TrackedPaths { root: &repo.root, objects: repo.objects()?, commit };
    let checkout = workspace.path();
    let mut variables = Vec::new();
    for (name, value) in env::vars_os() {
        // A repository of dot files is the home directory itself, and checks get none of git's paths.
        if ["HOME", "XDG_", "GIT_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            continue;
        }
        if let Ok(redirected) = env::join_paths(tracked.redirect(&value, &checkout))
            && redirected != value
        {
            variables.push((name, redirected));
        }
    }

    let hook_dir = workspace.home.join("python");
    checkout::write_python_hook(&hook_dir, &repo.root, &checkout)
        .map_err(|cause| Error::io(Stage::State, "write", &hook_dir, &cause))?;
    let mut python_path = vec![hook_dir];
    if let Some(value) = env::var_os("PYTHONPATH") {
        python_path.extend(tracked.redirect(&value, &checkout));
    }
    if let Ok(value) = env::join_paths(python_path) {
        variables.push(("PYTHONPATH".into(), value));
    }
    Ok(variables)
}

/// Recognises the paths in the user's working tree that a commit has.
struct TrackedPaths<'a> {
    root: &'a Path,
    objects: Objects,
    commit: &'a CommitId,
}

impl TrackedPaths<'_> {
    /// An absolute `path` as seen from the root, if it is the root or something that the commit has.
    fn relative(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        let real = path.canonicalize().ok()?;
        let inside = real.strip_prefix(self.root).ok()?;
        if inside == Path::new("") || self.objects.has_path(self.commit, inside.to_str()?) {
            return Some(inside.to_owned());
        }
        None
    }

    /// A list of paths such as `PATH`, with each tracked one replaced by its twin in `checkout`.
    fn redirect(&self, list: &OsStr, checkout: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for path in env::split_paths(list) {
            match self.relative(&path) {
                Some(inside) => paths.push(checkout.join(inside).components().collect()),
                None => paths.push(path),
            }
        }
        paths
    }

    /// The first line or word of `text` that is a tracked path.
    fn first_in(&self, text: &str) -> Option<PathBuf> {
        let words = text.split(|c: char| c.is_whitespace() || "\"'=:;".contains(c));
        text.lines().chain(words).find_map(|path| self.relative(Path::new(path)))
    }

    /// Whether `word` is a program that links into the working tree, as after `npm link`. One whose
    /// directory is itself in the working tree is fine, since `PATH` is redirected.
    fn is_linked_program(&self, word: &str) -> bool {
        if word.contains('/') {
            return false;
        }
        let Ok(program) = which::which_global(word) else {
            return false;
        };
        self.relative(&program).is_some()
            && program.parent().and_then(|dir| self.relative(dir)).is_none()
    }

    /// Whether `command` keeps our `sitecustomize.py` from redirecting an editable install.
    fn bypasses_python_hook(&self, command: &str) -> bool {
        let words: Vec<&str> = command.split_whitespace().collect();
        let is_isolated =
            command.contains("python") && (words.contains(&"-I") || words.contains(&"-E"));
        let own_path = words.iter().find_map(|word| word.strip_prefix("PYTHONPATH="));
        if !is_isolated && own_path.is_none() {
            return false;
        }
        let links = editable_installs();
        let mut installed = links.iter().filter_map(|link| self.first_in(link));
        installed
            .any(|dir| is_isolated || own_path.is_some_and(|path| !finds_in_checkout(path, &dir)))
    }
}

/// Whether a command's own `PYTHONPATH` keeps ours, or else names `installed` from the root.
fn finds_in_checkout(python_path: &str, installed: &Path) -> bool {
    python_path.contains("PYTHONPATH")
        || python_path
            .split(':')
            .any(|dir| Path::new(dir.trim_start_matches('.').trim_start_matches('/')) == installed)
}

/// The texts of the files by which the Python environments on `PATH` point to editable installs.
fn editable_installs() -> Vec<String> {
    let mut texts = Vec::new();
    for bin in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        for python in entries(&bin.with_file_name("lib")) {
            for file in entries(&python.join("site-packages")) {
                let is_link = file.extension().is_some_and(|extension| extension == "pth")
                    || file.to_string_lossy().contains("/__editable__");
                if is_link && let Ok(text) = std::fs::read_to_string(file) {
                    texts.push(text);
                }
            }
        }
    }
    texts
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    match dir.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => Vec::new(),
    }
}

/// Refuses a run whose commands would not test the commit, or that the user has not allowed.
pub fn ensure_commands_may_run(
    repo: &Repo,
    run: &Run,
    request: &Request,
    reporter: &Reporter,
) -> Result<()> {
    if run.checks().is_empty() && run.test().is_none() && run.formatters().is_empty() {
        return Ok(());
    }
    let settings = &run.review;
    let mut lists = vec![settings.setup.clone(), settings.checks.clone()];
    if !run.formatters().is_empty() {
        lists.push(settings.format.clone());
    }
    if let Some(test) = run.test() {
        // Bad patterns in `review.test_files` are refused now, and not after the fixer has been paid.
        settings.tests()?;
        let Sourced { layer, origin, .. } = settings.test.clone();
        lists.push(Sourced { value: vec![test.to_owned()], layer, origin });
    }
    let commands: Vec<String> = lists.iter().flat_map(|list| list.value.clone()).collect();
    ensure_commands_stay_in_checkout(repo, &commands, &run.head)?;

    // What the user wrote in the machine's own settings needs no consent.
    lists.push(settings.pass_env.clone());
    let Some(foreign) =
        lists.iter().find(|list| list.layer == Layer::Repository && !list.value.is_empty())
    else {
        return Ok(());
    };
    ensure_consent(repo, foreign.place(), &commands, &settings.pass_env.value, request, reporter)
}

/// Refuses a command that reaches the user's tracked files in a way that no variable can change.
fn ensure_commands_stay_in_checkout(
    repo: &Repo,
    commands: &[String],
    commit: &CommitId,
) -> Result<()> {
    let tracked = TrackedPaths { root: &repo.root, objects: repo.objects()?, commit };
    for command in commands {
        let why = if tracked.first_in(command).is_some() {
            "names a path in your working tree"
        } else if command.split_whitespace().any(|word| tracked.is_linked_program(word)) {
            "runs a program that is a link into your working tree"
        } else if tracked.bypasses_python_hook(command) {
            "sets PYTHONPATH aside, so an editable install takes it to your working tree"
        } else {
            continue;
        };
        return Err(Error::refused(
            Stage::Checks,
            format!("`{}` {why}, and would not test the commit", text::one_line(command, 200)),
            "give paths from the repository's root, and install what the checks need with review.setup, which runs in the agents' checkout",
        ));
    }
    Ok(())
}

/// Asks once whether the commands of the settings file `origin` may run, and remembers a yes.
fn ensure_consent(
    repo: &Repo,
    origin: &str,
    commands: &[String],
    pass_env: &[String],
    request: &Request,
    reporter: &Reporter,
) -> Result<()> {
    let home = Home::locate()?;
    // Consent is for these commands with these secrets, so a longer list of either is asked for again.
    let mut consented = commands.to_vec();
    consented.extend(pass_env.iter().map(|name| format!("pass_env\0{name}")));
    if home.trusts(&repo.common_dir, &consented) {
        return Ok(());
    }

    let mut terms = String::new();
    for command in commands {
        terms += &format!("\n  {}", text::spelt_out(command));
    }
    terms += "\nThey also run code that a model has written, before anybody has reviewed it.\n";
    if pass_env.is_empty() {
        terms += "They get none of your secret variables.";
    } else {
        terms += &format!("They get these secret variables of yours: {}.", pass_env.join(", "));
    }

    let question =
        format!("{origin} has checks that would run on this machine, unsandboxed:{terms}");
    if request.trust_checks {
        ensure_person("trust a repository's checks")?;
        reporter.note(format!("trusting the checks of {origin}:{terms}"));
    } else if !reporter.ui.trust(&question)? {
        let hint = "allow them with --trust-checks, or skip them with --no-checks";
        return Err(Error::refused(Stage::Checks, question, hint));
    }
    home.trust(&repo.common_dir, &consented)
}
