//! What a phase is given: the output of earlier phases, and files and diffs from the repository.
//!
//! Files are read from git objects, so no path or link leads out of the repository, into `.git` or
//! to an ignored file.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use super::plan::{
    Artifact, ArtifactSource, FrozenCode, MERGES, NamedText, PhaseWork, PlannedPhase, REFINEMENTS,
};
use super::source::{PipelineSource, YamlPhase, YamlText};
use crate::agents::prompts;
use crate::base::limits::INPUT_BYTES;
use crate::base::{
    Error, FileChange, FileFilter, Lineage, Result, Stage, did_you_mean, secrets, text,
};
use crate::config::{ReviewSet, repository};
use crate::git::{self, DiffContext, Repo};

/// The position of the phase with this id, in any case.
pub fn position_of(phases: &[PlannedPhase], id: &str) -> Option<usize> {
    let id = id.trim().to_lowercase();
    phases.iter().position(|phase| phase.id.to_lowercase() == id)
}

/// The position of the earlier phase that `id` names.
pub fn resolve_phase(
    source: &PipelineSource,
    earlier: &[PlannedPhase],
    id: &YamlText,
) -> Result<usize> {
    if let Some(position) = position_of(earlier, &id.value) {
        return Ok(position);
    }
    let message = format!("unknown phase id `{}`: no earlier phase has it", id.value);
    let hint = if earlier.is_empty() {
        "a phase can only name one that comes before it".to_owned()
    } else {
        did_you_mean(&id.value, earlier.iter().map(|phase| phase.id.as_str()))
    };
    Err(source.refusal(id, message, hint))
}

/// The positions of the earlier phases that `phase` is shown. An empty `include` means the phase
/// before, as it does in Ripline.
pub fn visible_phases(
    source: &PipelineSource,
    earlier: &[PlannedPhase],
    phase: &YamlPhase,
) -> Result<Vec<usize>> {
    let mut visible = Vec::new();
    let mut excluded = Vec::new();
    if let Some(inputs) = &phase.inputs {
        for id in &inputs.include {
            let position = resolve_phase(source, earlier, id)?;
            if !visible.contains(&position) {
                visible.push(position);
            }
        }
        for id in &inputs.exclude {
            excluded.push(resolve_phase(source, earlier, id)?);
        }
    }
    if visible.is_empty() && !earlier.is_empty() {
        visible.push(earlier.len() - 1);
    }
    visible.retain(|position| !excluded.contains(position));
    Ok(visible)
}

/// The families that will have written a phase's text, one entry for each author.
pub fn authors(phases: &[PlannedPhase], position: usize) -> Vec<Option<Lineage>> {
    let work = &phases[position].work;
    let families = work.seats().into_iter().map(|seat| seat.lineage.clone());
    match work {
        PhaseWork::Write { .. } | PhaseWork::Arbitrate(_) => families.take(1).collect(),
        PhaseWork::Refine(_) => families.skip(REFINEMENTS - 1).take(1).collect(),
        PhaseWork::FanOut(_) => families.collect(),
        PhaseWork::Merge(_) => vec![None; MERGES],
        PhaseWork::CrossReview { documents, .. } => vec![None; *documents],
        PhaseWork::Judge { artifact, .. } => match artifact {
            ArtifactSource::Phase { position, .. } => authors(phases, *position),
            ArtifactSource::Fixed(_) => Vec::new(),
        },
    }
}

/// How many documents a phase hands on, at most. A refined question is none.
pub fn document_count(phases: &[PlannedPhase], position: usize) -> usize {
    match &phases[position].work {
        PhaseWork::Refine(_) => 0,
        PhaseWork::Judge { artifact: ArtifactSource::Phase { position, .. }, .. } => {
            document_count(phases, *position)
        }
        _ => authors(phases, position).len(),
    }
}

/// `typed` as git would name it.
pub fn path_in_repository(typed: &str) -> Result<String> {
    let mut parts = Vec::new();
    for component in Path::new(typed.trim()).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if !parts.is_empty() => {
                parts.pop();
            }
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                parts.push(name.to_string_lossy());
            }
            _ => {
                let message = format!("`{typed}` is not a file inside the repository");
                let hint =
                    "give its path from the repository's root, or pass it with --input KEY=@FILE";
                return Err(Error::refused(Stage::Pipeline, message, hint));
            }
        }
    }
    Ok(parts.join("/"))
}

/// A file as the user has it now, committed or not.
pub fn file_artifact(repo: &Repo, typed: &str, filter: &FileFilter) -> Result<Artifact> {
    let path = path_in_repository(typed)?;
    if filter.withholds(&path) {
        let message = format!("`{typed}` is named like a secret, so no model is shown it");
        let hint = "if it holds none, list it under review.not_secret";
        return Err(Error::refused(Stage::Pipeline, message, hint));
    }
    let text = current_text(repo, &path, filter)?;
    if text.trim().is_empty() || text.contains('\0') {
        let message = format!("`{typed}` has no text to review");
        return Err(Error::refused(Stage::Pipeline, message, "name a text file that is not empty"));
    }
    let mut numbered = String::new();
    for (number, line) in (1..).zip(text.lines()) {
        numbered += &format!("{number:>5}  {}\n", text::spelt_out(line));
    }
    Ok(Artifact {
        name: path.clone(),
        text,
        numbered: Some(numbered),
        files: vec![path],
        unread: Vec::new(),
        head: None,
    })
}

/// The text of a file as the user has it now, with its secrets masked.
pub fn current_text(repo: &Repo, path: &str, filter: &FileFilter) -> Result<String> {
    let commit = if repo.uncommitted_paths()?.is_empty() {
        repo.head()?.commit.clone()
    } else {
        git::snapshot_uncommitted(repo)?.commit
    };
    let objects = repo.objects()?;
    git::learn_secrets(&objects, &commit, filter);
    let Some(bytes) = objects.linked_file(&commit, path)? else {
        let message = format!("`{path}` is not a file inside the repository");
        let hint = "check its path from the repository's root. An ignored file, a new one named \
                    like a secret and a link that leads out are not read: pass those with --input \
                    KEY=@FILE";
        return Err(Error::refused(Stage::Pipeline, message, hint));
    };
    let text = text::read_text(&bytes[..], INPUT_BYTES)
        .map_err(|cause| Error::io(Stage::Pipeline, "read", Path::new(path), &cause))?;
    Ok(secrets::mask(&text))
}

/// What HEAD has changed since it left `base`.
pub fn diff_artifact(repo: &Repo, base: &str, review: &ReviewSet) -> Result<Artifact> {
    let base = base.trim();
    let head = &repo.head()?.commit;
    let merge_base = repo.merge_base(&repo.resolve(base, "diff:")?, head, base)?;
    let mut review = review.clone();
    repository::hold_secrets_to(repo, &mut review, &merge_base, head)?;
    let changes = git::changes(
        &repo.objects()?,
        &merge_base,
        head,
        &review.file_filter()?,
        DiffContext::Wide,
    )?;
    if !changes.iter().any(FileChange::is_reviewable) {
        let message =
            format!("the diff from `{base}` to HEAD has nothing that a reviewer could read");
        let hint = "commit the change, or name an earlier base";
        return Err(Error::refused(Stage::Pipeline, message, hint));
    }
    let unread = changes.iter().filter(|file| file.hunks().is_none() || file.lack.is_some());
    Ok(Artifact {
        name: format!("the diff from {base}"),
        text: prompts::diff_text(&changes),
        numbered: None,
        files: changes.iter().map(|file| file.path.clone()).collect(),
        unread: unread.map(|file| file.path.clone()).collect(),
        head: Some(head.clone()),
    })
}

/// `HEAD`, with the files that `texts` name by their path or by an ending that only one path has.
/// `None` if the repository has no commit.
pub fn freeze_code<'t>(
    repo: &Repo,
    review: &ReviewSet,
    texts: impl Iterator<Item = &'t String>,
) -> Result<Option<FrozenCode>> {
    let filter = review.file_filter()?;
    let Some(head) = repo.find("HEAD")? else {
        return Ok(None);
    };
    let objects = repo.objects()?;
    git::learn_secrets(&objects, &head, &filter);
    let tree = objects.files(&head);
    tree.ensure_no_case_collision()?;

    let mut seen = BTreeSet::new();
    let mut files = Vec::new();
    let mut unread = Vec::new();
    let mut room = INPUT_BYTES;
    for word in texts.flat_map(|text| possible_file_names(text)) {
        let path = if tree.contains(word) {
            word.to_owned()
        } else if looks_like_a_path(word)
            && let [only] = &tree.ending_with(word)[..]
        {
            only.clone()
        } else {
            continue;
        };
        if !seen.insert(path.clone()) {
            continue;
        }
        let is_excluded = filter.excluded.is_match(&path);
        match git::redacted_file(&objects, &head, &path, &filter) {
            Some(text) if !is_excluded && text.len() <= room && !text.contains('\0') => {
                room -= text.len();
                files.push(NamedText::new(format!("file {path}"), text));
            }
            _ => unread.push(path),
        }
    }
    Ok(Some(FrozenCode { head, files, unread, not_secret: review.not_secret.value.clone() }))
}

fn looks_like_a_path(word: &str) -> bool {
    word.contains(['.', '/'])
}

/// The words of `text` that may name a file, without the punctuation around them.
fn possible_file_names(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for word in text.split(|c: char| c.is_whitespace() || "`'\"“”‘’()<>,;:#*!?".contains(c))
    {
        let word = word
            .trim_end_matches(['.', ']'])
            .trim_start_matches(['[', '@'])
            .trim_start_matches("./");
        // A plain word is seldom meant as a file, unless it is spelt like `Makefile`.
        if looks_like_a_path(word) || word.starts_with(char::is_uppercase) {
            names.push(word);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_must_stay_inside_the_repository_and_out_of_its_git_directory() {
        let cases = [
            (" ./docs/a.md ", Some("docs/a.md")),
            ("docs/../a.md", Some("a.md")),
            ("../a.md", None),
            ("docs/../../a.md", None),
            ("/docs/a.md", None),
            ("sub/.GIT/config", None),
        ];
        for (typed, expected) in cases {
            assert_eq!(path_in_repository(typed).ok().as_deref(), expected, "{typed}");
        }
    }

    #[test]
    fn file_names_are_picked_out_of_prose() {
        let text = "see `./src/a.rs:12`, [b.py] and @docs/c.md. then the Makefile.";
        assert_eq!(possible_file_names(text), ["src/a.rs", "b.py", "docs/c.md", "Makefile"]);
    }
}
