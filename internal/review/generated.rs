//! The warning that reviewers are paid to read files which `.gitattributes` marks as generated.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::{CommitId, FileChange, Patterns, text};
use crate::git::Objects;
use crate::run::Run;

/// Names the generated files among `files`, with the `review.exclude` that would leave them out.
/// The marks are read at the base, so a change cannot ask to have its own files skipped.
pub(super) fn warning(objects: &Objects, run: &Run, files: &[FileChange]) -> Option<String> {
    let shown: Vec<&FileChange> = files.iter().filter(|file| file.hunks().is_some()).collect();
    let mut marks = marks(objects, &run.base, &shown);
    marks.retain(|mark| {
        let pattern = Patterns::new([mark.trim_start_matches('!')]).unwrap_or_default();
        shown.iter().any(|file| pattern.is_match(&file.path))
    });
    let is_generated = Patterns::new(marks.iter().map(String::as_str)).ok()?;
    let mut count = 0;
    let mut bytes = 0;
    for file in shown.iter().filter(|file| is_generated.is_match(&file.path)) {
        count += 1;
        bytes += file.hunks().map_or(0, str::len);
    }
    if count == 0 {
        return None;
    }
    let exclude = toml::Value::from([run.review.exclude.value.clone(), marks].concat());
    Some(format!(
        "each reviewer is sent {} ({} KB) that .gitattributes marks as generated; \
         to leave that out, put this under [review] in .abcd/config.toml: exclude = {exclude}",
        text::count(count, "file"),
        bytes.div_ceil(1000),
    ))
}

/// What the `.gitattributes` above `files` say of `linguist-generated`, as patterns from the root.
fn marks(objects: &Objects, commit: &CommitId, files: &[&FileChange]) -> Vec<String> {
    let directories: BTreeSet<&Path> =
        files.iter().flat_map(|file| Path::new(&file.path).ancestors().skip(1)).collect();
    let mut marks = Vec::new();
    for directory in directories {
        let path = directory.join(".gitattributes");
        let Ok(Some(bytes)) = objects.file(commit, &path.to_string_lossy()) else {
            continue;
        };
        let attributes = text::decode(&bytes);
        let directory = directory.to_string_lossy();
        marks.extend(attributes.lines().filter_map(|line| mark(&directory, line)));
    }
    marks
}

fn mark(directory: &str, line: &str) -> Option<String> {
    let mut words = line.split_whitespace();
    let pattern = words.next().filter(|pattern| !pattern.starts_with('#'))?;
    let sign = words.find_map(|attribute| match attribute {
        "linguist-generated" | "linguist-generated=true" => Some(""),
        "-linguist-generated" | "!linguist-generated" | "linguist-generated=false" => Some("!"),
        _ => None,
    })?;
    if directory.is_empty() {
        return Some(format!("{sign}{pattern}"));
    }
    // A pattern without a slash matches at any depth below its file.
    if pattern.contains('/') {
        Some(format!("{sign}{directory}/{}", pattern.trim_start_matches('/')))
    } else {
        Some(format!("{sign}{directory}/**/{pattern}"))
    }
}
