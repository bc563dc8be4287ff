//! Files and diffs to be judged. They are read from git objects, so no path or link leads out of
//! the repository, into `.git` or to an ignored file.

use std::path::{Component, Path};

use super::plan::Exhibit;
use crate::agents::prompts;
use crate::base::limits::INPUT_BYTES;
use crate::base::{Error, FileChange, FileFilter, Result, Stage, secrets, text};
use crate::config::ReviewSet;
use crate::config::repository;
use crate::git::{Context, Repo};

fn refusal(message: String, hint: &str) -> Error {
    Error::refused(Stage::Pipeline, message, hint)
}

/// `typed` as git would name it.
pub fn path_in_repository(typed: &str) -> Result<String> {
    let outside = || {
        let message = format!("`{typed}` is not a file inside the repository");
        let hint = "give its path from the repository's root, or pass it with --input KEY=@FILE";
        refusal(message, hint)
    };
    let mut parts = Vec::new();
    for component in Path::new(typed.trim()).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop().ok_or_else(outside)?),
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                parts.push(name.to_string_lossy());
            }
            _ => return Err(outside()),
        }
    }
    Ok(parts.join("/"))
}

/// A file as the user has it now, committed or not.
pub fn file(repo: &Repo, typed: &str, screen: &FileFilter) -> Result<Exhibit> {
    let path = path_in_repository(typed)?;
    if screen.withholds(&path) {
        let message = format!("`{typed}` is named like a secret, so no model is shown it");
        return Err(refusal(message, "if it holds none, list it under review.not_secret"));
    }
    let text = current_text(repo, &path, screen)?;
    if text.trim().is_empty() || text.contains('\0') {
        let message = format!("`{typed}` has no text to review");
        return Err(refusal(message, "name a text file that is not empty"));
    }
    let number = |(number, line)| format!("{number:>5}  {}\n", text::spelt_out(line));
    Ok(Exhibit {
        numbered: Some((1..).zip(text.lines()).map(number).collect()),
        text,
        name: path.clone(),
        files: vec![path],
        unread: Vec::new(),
        head: None,
    })
}

/// The text of a file as the user has it now, with its secrets masked.
pub fn current_text(repo: &Repo, path: &str, screen: &FileFilter) -> Result<String> {
    let commit = match repo.uncommitted_paths()?[..] {
        [] => repo.head()?.commit.clone(),
        _ => repo.snapshot_uncommitted()?.commit,
    };
    let objects = repo.objects()?;
    objects.learn_secrets(&commit, screen);
    let Some(bytes) = objects.linked_file(&commit, path)? else {
        return Err(refusal(
            format!("`{path}` is not a file inside the repository"),
            "check its path from the repository's root. An ignored file, a new one named like a \
             secret and a link that leads out are not read: pass those with --input KEY=@FILE",
        ));
    };
    let text = text::read_text(&bytes[..], INPUT_BYTES)
        .map_err(|cause| Error::io(Stage::Pipeline, "read", Path::new(path), &cause))?;
    Ok(secrets::mask(&text))
}

/// What HEAD has changed since it left `base`.
pub fn diff(repo: &Repo, base: &str, review: &ReviewSet) -> Result<Exhibit> {
    let (base, head) = (base.trim(), &repo.head()?.commit);
    let from = repo.merge_base(&repo.resolve(base, "diff:")?, head, base)?;
    let mut review = review.clone();
    repository::hold_secrets_to(repo, &mut review, &from, head)?;
    let changes = (repo.objects()?).changes(&from, head, &review.screen()?, Context::Wide)?;
    let unread = changes.iter().filter(|file| file.hunks().is_none() || file.lack.is_some());
    let unread: Vec<String> = unread.map(|file| file.path.clone()).collect();
    if !changes.iter().any(FileChange::is_reviewable) {
        let message =
            format!("the diff from `{base}` to HEAD has nothing that a reviewer could read");
        return Err(refusal(message, "commit the change, or name an earlier base"));
    }
    Ok(Exhibit {
        name: format!("the diff from {base}"),
        text: prompts::diff_text(&changes),
        numbered: None,
        files: changes.into_iter().map(|file| file.path).collect(),
        unread,
        head: Some(head.clone()),
    })
}
