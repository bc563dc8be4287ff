//! The search-and-replace blocks in which a fixer without tools writes its edits. All of them are
//! worked out before any is written, so they are applied together or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::str::Lines;

use crate::agents::answers::without_thinking;
use crate::base::{Error, Result, Stage};
use crate::run::store;

const SEARCH: &str = "<<<<<<< SEARCH";
const DELETE: &str = "<<<<<<< DELETE";
const DIVIDER: &str = "=======";
const END: &str = ">>>>>>> REPLACE";

#[derive(Default)]
pub struct TextEdits {
    /// The new bytes of each file. `None` removes it.
    files: BTreeMap<String, Option<Vec<u8>>>,
    /// The answer without its edits.
    report: String,
    /// The lines of its blocks.
    blocks: String,
}

impl TextEdits {
    /// Works out an answer's edits against the files under `root`. An error is worded for the model.
    pub fn parse(answer: &str, root: &Path) -> Result<Self, String> {
        let mut edits = Self::default();
        let mut lines = without_leading_thinking(answer).lines();
        while let Some(line) = lines.next() {
            if let Some(path) = line.strip_prefix(DELETE) {
                let path = editable_path(path, root)?;
                if edits.content_so_far(path, root)?.is_none() {
                    return Err(format!("{path} does not exist"));
                }
                edits.files.insert(path.to_owned(), None);
            } else if let Some(path) = line.strip_prefix(SEARCH) {
                let block = rest_of_block(&mut lines)?;
                let path = editable_path(path, root)?;
                let before = edits.content_so_far(path, root)?;
                let after = apply_block(before.as_deref(), &block)
                    .map_err(|problem| format!("{path}: {problem}"))?;
                edits.files.insert(path.to_owned(), Some(after));
                edits.blocks += &block.join("\n");
            } else if [SEARCH, DELETE, END]
                .iter()
                .any(|marker| line.trim_start().starts_with(marker))
            {
                return Err(format!("`{}` must start its line, in a whole block", line.trim()));
            } else {
                edits.report.extend([line, "\n"]);
            }
        }
        for path in edits.paths() {
            let mut parents = Path::new(path).ancestors().skip(1);
            if parents.any(|dir| edits.files.contains_key(&*dir.to_string_lossy())) {
                return Err(format!("{path} lies below another edited file"));
            }
        }
        Ok(edits)
    }

    /// Writes an answer's edits, and returns the rest of it.
    pub fn apply(answer: &str, root: &Path) -> Result<String> {
        let edits = Self::parse(answer, root).map_err(|problem| {
            Error::refused(Stage::State, problem, "run the same command again")
        })?;
        for (path, content) in edits.files {
            let path = root.join(path);
            if let Some(bytes) = content {
                store::write(&path, bytes)?;
            } else if path.exists() {
                fs::remove_file(&path)
                    .map_err(|cause| Error::io(Stage::State, "remove", &path, &cause))?;
            }
        }
        Ok(without_thinking(&edits.report))
    }

    /// Whether `text` occurs in any block.
    pub fn contains(&self, text: &str) -> bool {
        self.blocks.contains(text)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// A file's bytes after the edits so far, or `None` if there is no such file.
    fn content_so_far(&self, path: &str, root: &Path) -> Result<Option<Vec<u8>>, String> {
        if let Some(edited) = self.files.get(path) {
            return Ok(edited.clone());
        }
        match fs::read(root.join(path)) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(format!("`{path}` cannot be edited: {cause}")),
        }
    }
}

/// Only a leading block is thinking. The same tag further down may be the code being edited.
fn without_leading_thinking(answer: &str) -> &str {
    match answer.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer),
        None => answer,
    }
}

/// The path on a block's first line, if it stays inside `root` and outside `.git`.
fn editable_path<'a>(typed: &'a str, root: &Path) -> Result<&'a str, String> {
    let path = typed.trim().trim_matches('`').trim_start_matches("./");
    let mut on_disk = root.to_owned();
    for name in path.split('/') {
        if matches!(name, "" | "." | "..") || name.eq_ignore_ascii_case(".git") {
            return Err(format!(
                "`{path}` is not a path inside the checkout, from its root and outside .git"
            ));
        }
        on_disk.push(name);
        if on_disk.is_symlink() {
            return Err(format!("`{path}` leads through a symbolic link"));
        }
    }
    Ok(path)
}

fn rest_of_block<'a>(lines: &mut Lines<'a>) -> Result<Vec<&'a str>, String> {
    let mut block = Vec::new();
    for line in lines.take_while(|line| !line.starts_with(SEARCH)) {
        if line.trim_end() == END {
            return Ok(block);
        }
        block.push(line);
    }
    Err(format!("an edit block has no `{END}` line"))
}

/// `content` after one block. A file's own line may look like the divider, as a heading's underline
/// does, so the block must make sense at exactly one of its dividers.
fn apply_block(content: Option<&[u8]>, block: &[&str]) -> Result<Vec<u8>, &'static str> {
    let mut result = None;
    let mut first_problem = None;
    for (position, line) in block.iter().enumerate() {
        if line.trim_end() != DIVIDER {
            continue;
        }
        match replace_lines(content, &block[..position], &block[position + 1..]) {
            Ok(_) if result.is_some() => {
                return Err(
                    "the block can be read in two ways; search for lines without `=======` among them",
                );
            }
            Ok(edited) => result = Some(edited),
            Err(problem) => first_problem = first_problem.or(Some(problem)),
        }
    }
    result.ok_or(first_problem.unwrap_or("the block has no `=======` line"))
}

/// `content` with the lines `old` replaced by `new`, in the line endings that the file has there.
fn replace_lines(
    content: Option<&[u8]>,
    old: &[&str],
    new: &[&str],
) -> Result<Vec<u8>, &'static str> {
    if old.is_empty() {
        return match content {
            None | Some([]) => Ok(join_lines(new, "\n")),
            Some(_) => Err("the file exists, so the search may not be empty"),
        };
    }
    let content = content.ok_or("the file does not exist")?;
    let lines: Vec<&[u8]> = content.split_inclusive(|byte| *byte == b'\n').collect();
    let mut matches =
        lines.windows(old.len()).enumerate().filter(|(_, window)| are_same_lines(window, old));
    let (start, _) = matches.next().ok_or("the searched lines are not in the file")?;
    if matches.next().is_some() {
        return Err("the searched lines appear more than once; include more of them");
    }
    let ending = if lines[start].ends_with(b"\r\n") { "\r\n" } else { "\n" };
    let mut edited = lines[..start].concat();
    edited.extend(join_lines(new, ending));
    edited.extend(lines[start + old.len()..].concat());
    Ok(edited)
}

fn are_same_lines(lines: &[&[u8]], wanted: &[&str]) -> bool {
    let mut pairs = lines.iter().zip(wanted);
    pairs.all(|(line, wanted)| String::from_utf8_lossy(line).trim_end() == wanted.trim_end())
}

fn join_lines(lines: &[&str], ending: &str) -> Vec<u8> {
    let text: String = lines.iter().flat_map(|line| [*line, ending]).collect();
    text.into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(path: &str, old: &str, new: &str) -> String {
        format!("{SEARCH} {path}\n{old}{DIVIDER}\n{new}{END}\n")
    }

    #[test]
    fn edits_replace_create_and_delete_and_keep_other_bytes() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a"), b"caf\xe9\r\nold\r\nend").unwrap();
        fs::write(root.path().join("b"), "x").unwrap();
        let answer = [
            block("a", "old\n", "new\nmore\n"),
            block("d/c", "", "c\n=======\n"),
            format!("{DELETE} b\nF1: applied"),
        ]
        .concat();
        assert_eq!(TextEdits::apply(&answer, root.path()).unwrap().trim(), "F1: applied");
        assert_eq!(fs::read(root.path().join("a")).unwrap(), b"caf\xe9\r\nnew\r\nmore\r\nend");
        assert_eq!(fs::read(root.path().join("d/c")).unwrap(), b"c\n=======\n");
        assert!(!root.path().join("b").exists());
    }

    #[test]
    fn one_bad_edit_stops_them_all() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a"), "one\ntwice\ntwice\nTitle\n=======\nend\n").unwrap();
        std::os::unix::fs::symlink(root.path(), root.path().join("link")).unwrap();
        let bad = [
            block("../x", "", "x\n"),
            block("/x", "", "x\n"),
            block("sub/.GIT/config", "", "x\n"),
            block("link/x", "", "x\n"),
            block("a", "twice\n", "x\n"),
            block("a", "Title\n=======\nend\n", "Title\n=======\nEnd\n"),
            block("a", "absent\n", "x\n"),
            block("a", "", "x\n"),
            block("n", "", "x\n") + &block("n/m", "", "x\n"),
            format!("{SEARCH} a\none\n{DIVIDER}\ncut short"),
        ];
        for bad in bad {
            assert!(
                TextEdits::apply(&(block("a", "one\n", "two\n") + &bad), root.path()).is_err(),
                "{bad}"
            );
            assert_eq!(
                fs::read_to_string(root.path().join("a")).unwrap(),
                "one\ntwice\ntwice\nTitle\n=======\nend\n"
            );
        }
    }
}
