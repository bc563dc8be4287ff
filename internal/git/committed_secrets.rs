//! Finding the secrets in a range of commits. A push publishes every commit, so a secret counts
//! even if a later commit removes it.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use git2::Oid;

use super::filters::GIT_CRYPT_HEADER;
use super::objects::{EXECUTABLE, Objects, PLAIN_FILE, TreeItem};
use super::program::{lossy, nul_fields, object_id};
use crate::base::secrets::Variable;
use crate::base::{CommitId, FileFilter, Result, SecretKey, secrets, text};

/// A secret, and the commit that brought it in.
#[derive(Clone)]
pub struct FoundSecret {
    pub key: SecretKey,
    pub commit: CommitId,
    pub kind: SecretKind,
}

#[derive(Clone)]
pub enum SecretKind {
    /// A version of a file, or a message, that a review has objected to. The variable that held
    /// the value may since have been unset or replaced.
    OnRecord {
        path: Option<String>,
    },
    /// A new file that is named like a secret.
    File {
        path: String,
    },
    ValueInFile {
        variable: String,
        path: String,
    },
    ValueInMessage {
        variable: String,
    },
}

/// What its commit does, as in "adds .env, which is named like a secret".
impl fmt::Display for SecretKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SecretKind::OnRecord { path } => {
                let place = path.as_deref().map_or("its message".into(), text::spelt_out);
                write!(f, "has a secret in {place}, which an earlier review found")
            }
            SecretKind::File { path } => {
                let path = text::spelt_out(path);
                write!(f, "adds {path}, which is named like a secret")
            }
            SecretKind::ValueInFile { variable, path } => {
                let path = text::spelt_out(path);
                write!(f, "puts the value of {variable} into {path}")
            }
            SecretKind::ValueInMessage { variable } => {
                write!(f, "has the value of {variable} in its message")
            }
        }
    }
}

struct LoggedCommit {
    id: CommitId,
    parents: Vec<CommitId>,
    message: String,
}

/// A file whose content no parent of its commit has at that path.
struct WrittenFile {
    path: String,
    blob: Oid,
    /// What the parents have there. It is empty for a new file.
    before: Vec<Oid>,
}

/// What counts as a secret.
pub struct SecretSearch<'a> {
    /// Which files are named like secrets.
    pub file_filter: &'a FileFilter,
    pub variables: &'a [Variable],
    /// What reviews have objected to.
    pub on_record: &'a HashSet<SecretKey>,
}

/// The secrets that the commits after `base` bring in, oldest first: new files that are named like
/// secrets, and the values of variables that `base` has nowhere.
pub fn committed_secrets(
    objects: &Objects,
    base: &CommitId,
    head: &CommitId,
    search: &SecretSearch,
) -> Result<Vec<FoundSecret>> {
    let mut secrets: Vec<FoundSecret> = Vec::new();
    for commit in commits(objects, base, head)? {
        let mut found = Vec::new();
        for file in written_by(objects, &commit)? {
            found.extend(secret_in_file(objects, base, &commit, &file, search)?);
        }
        found.extend(secret_in_message(objects, base, &commit, search)?);
        for (key, kind) in found {
            if secrets.iter().all(|known| known.key != key) {
                let commit = commit.id.clone();
                secrets.push(FoundSecret { key, commit, kind });
            }
        }
    }
    Ok(secrets)
}

/// What the commits after `base` do with secrets, whether or not that blocks: edits of files that
/// are named like secrets, and new uses of any value that we know to be one.
pub fn secret_warnings(
    objects: &Objects,
    base: &CommitId,
    head: &CommitId,
    filter: &FileFilter,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for commit in commits(objects, base, head)? {
        for file in written_by(objects, &commit)? {
            let id = commit.id.short();
            let path = text::spelt_out(&file.path);
            if filter.withholds(&file.path) {
                if !file.before.is_empty() {
                    warnings
                        .push(format!("commit {id} edits {path}, which is named like a secret"));
                }
                continue;
            }
            let mut masks = masks_in(objects, file.blob);
            for old in &file.before {
                masks = &masks - &masks_in(objects, *old);
            }
            for mask in masks {
                warnings.push(format!("commit {id} puts the secret {mask} into {path}"));
            }
        }
    }
    Ok(warnings)
}

fn masks_in(objects: &Objects, blob: Oid) -> BTreeSet<String> {
    secrets::found_in(&text_of(objects, blob)).into_iter().collect()
}

fn secret_in_file(
    objects: &Objects,
    base: &CommitId,
    commit: &LoggedCommit,
    file: &WrittenFile,
    search: &SecretSearch,
) -> Result<Option<(SecretKey, SecretKind)>> {
    let path = file.path.clone();
    let blob = file.blob.to_string();
    let is_new = file.before.is_empty();
    if is_new && search.file_filter.withholds(&path) {
        if is_harmless(objects, base, commit, file, search.file_filter)? {
            return Ok(None);
        }
        let key = SecretKey::of(&["file", &path, &blob]);
        return Ok(Some((key, SecretKind::File { path })));
    }
    let key = SecretKey::of(&["value", &path, &blob]);
    for variable in values_added(objects, file, search.variables) {
        if !is_anywhere_in(objects, base, variable)? {
            let variable = variable.name.clone();
            return Ok(Some((key, SecretKind::ValueInFile { variable, path })));
        }
    }
    if search.on_record.contains(&key) {
        return Ok(Some((key, SecretKind::OnRecord { path: Some(path) })));
    }
    Ok(None)
}

fn secret_in_message(
    objects: &Objects,
    base: &CommitId,
    commit: &LoggedCommit,
    search: &SecretSearch,
) -> Result<Option<(SecretKey, SecretKind)>> {
    let key = SecretKey::of(&["message", &commit.message]);
    for variable in search.variables {
        if commit.message.contains(&variable.value) && !is_anywhere_in(objects, base, variable)? {
            let variable = variable.name.clone();
            return Ok(Some((key, SecretKind::ValueInMessage { variable })));
        }
    }
    if search.on_record.contains(&key) {
        return Ok(Some((key, SecretKind::OnRecord { path: None })));
    }
    Ok(None)
}

/// The commits after `base`, oldest first. One without a parent is compared with `base`.
fn commits(objects: &Objects, base: &CommitId, head: &CommitId) -> Result<Vec<LoggedCommit>> {
    let listing = objects
        .git()
        .args(["rev-list", "--reverse", "--topo-order", "--parents"])
        .args(["--format=%B%x00", &format!("{base}..{head}"), "--"])
        .bytes()?;
    let mut commits = Vec::new();
    for entry in nul_fields(&listing) {
        let entry = String::from_utf8_lossy(entry);
        // An entry is the line `commit ID PARENT...`, and then the message.
        let Some((ids, message)) = entry.trim_start().split_once('\n') else {
            continue;
        };
        let mut ids = ids.split(' ').skip(1).map(object_id);
        let Some(id) = ids.next() else { continue };
        let mut parents: Vec<CommitId> = ids.collect::<Result<_>>()?;
        if parents.is_empty() {
            parents.push(base.clone());
        }
        commits.push(LoggedCommit { id: id?, parents, message: message.to_owned() });
    }
    Ok(commits)
}

/// The content of a regular file. A link or a submodule holds no secret of its own.
fn regular_file(item: Option<TreeItem>) -> Option<Oid> {
    match item? {
        TreeItem { mode: PLAIN_FILE | EXECUTABLE, oid } => Some(oid),
        _ => None,
    }
}

fn written_by(objects: &Objects, commit: &LoggedCommit) -> Result<Vec<WrittenFile>> {
    let mut diffs = Vec::new();
    for parent in &commit.parents {
        diffs.push(objects.tree_diff(parent, &commit.id)?);
    }
    let mut written = Vec::new();
    for (path, pair) in diffs.first().into_iter().flatten() {
        let Some(blob) = regular_file(pair.new) else { continue };
        // A merge has not written a file that it takes from one of its parents.
        if !diffs.iter().all(|diff| diff.contains_key(path)) {
            continue;
        }
        written.push(WrittenFile {
            path: lossy(path),
            blob,
            before: diffs.iter().filter_map(|diff| regular_file(diff[path].old)).collect(),
        });
    }
    Ok(written)
}

/// Whether a new file that is named like a secret publishes nothing: git-crypt has encrypted it, or
/// the history has its content already, at the base or under the name that it is moved from.
fn is_harmless(
    objects: &Objects,
    base: &CommitId,
    commit: &LoggedCommit,
    file: &WrittenFile,
    filter: &FileFilter,
) -> Result<bool> {
    if let Ok(blob) = objects.blob(file.blob, &file.path)
        && blob.content().starts_with(GIT_CRYPT_HEADER)
    {
        return Ok(true);
    }
    if !objects.tree_diff(base, &commit.id)?.contains_key(file.path.as_bytes()) {
        return Ok(true);
    }
    for parent in &commit.parents {
        for (path, pair) in objects.tree_diff(parent, &commit.id)? {
            if regular_file(pair.old) == Some(file.blob) && filter.withholds(&lossy(&path)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The variables whose values `file` holds, and did not hold before.
fn values_added<'v>(
    objects: &Objects,
    file: &WrittenFile,
    variables: &'v [Variable],
) -> Vec<&'v Variable> {
    if variables.is_empty() {
        return Vec::new();
    }
    let now = text_of(objects, file.blob);
    let mut added: Vec<&Variable> =
        variables.iter().filter(|variable| now.contains(&variable.value)).collect();
    added.retain(|variable| {
        !file.before.iter().any(|old| text_of(objects, *old).contains(&variable.value))
    });
    added
}

/// A file that is over the size limit is not searched.
fn text_of(objects: &Objects, blob: Oid) -> String {
    match objects.blob(blob, "a file") {
        Ok(blob) => text::decode(blob.content()),
        Err(_) => String::new(),
    }
}

fn is_anywhere_in(objects: &Objects, commit: &CommitId, variable: &Variable) -> Result<bool> {
    // The value goes through stdin, since other users can read a command line.
    let search = objects
        .git()
        .args(["grep", "--quiet", "--fixed-strings", "--no-textconv", "--no-recurse-submodules"])
        .args(["-f", "-", commit.as_str(), "--"])
        .input(variable.value.as_str());
    search.succeeds()
}
