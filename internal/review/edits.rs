//! The edits that a fixer without tools writes into its answer. They are all worked out before any
//! is written, so they are applied together or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::agents::answers::without_thinking;
use crate::base::{Error, Result, Stage};
use crate::run::store;

const SEARCH: &str = "<<<<<<< SEARCH";
const DELETE: &str = "<<<<<<< DELETE";
const DIVIDER: &str = "=======";
const END: &str = ">>>>>>> REPLACE";

pub(super) struct Edits {
    /// The new bytes of each file; `None` removes it.
    files: BTreeMap<String, Option<Vec<u8>>>,
    /// The answer without its edits.
    report: String,
    /// The lines of its blocks.
    blocks: String,
}

impl Edits {
    /// Works out an answer's edits against the files under `root`. An error is worded for the model.
    pub fn read(answer: &str, root: &Path) -> Result<Self, String> {
        let mut edits =
            Self { files: BTreeMap::new(), report: String::new(), blocks: String::new() };
        // Only a leading block is thinking: the same tag further down may be the code being edited.
        let answer = match answer.trim_start().strip_prefix("<think>") {
            Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer),
            None => answer,
        };
        let mut lines = answer.lines();
        while let Some(line) = lines.next() {
            if let Some(path) = line.strip_prefix(DELETE) {
                let (path, content) = edits.current(path, root)?;
                content.ok_or_else(|| format!("{path} does not exist"))?;
                edits.files.insert(path, None);
            } else if let Some(path) = line.strip_prefix(SEARCH) {
                let block = until_end(&mut lines)?;
                edits.blocks += &block.join("\n");
                let (path, content) = edits.current(path, root)?;
                let content = edited(content.as_deref(), &block)
                    .map_err(|problem| format!("{path}: {problem}"))?;
                edits.files.insert(path, Some(content));
            } else if [SEARCH, DELETE, END]
                .iter()
                .any(|marker| line.trim_start().starts_with(marker))
            {
                return Err(format!("`{}` must start its line, in a whole block", line.trim()));
            } else {
                edits.report.extend([line, "\n"]);
            }
        }
        let is_below = |path: &String| {
            Path::new(path)
                .ancestors()
                .skip(1)
                .any(|dir| edits.files.contains_key(&*dir.to_string_lossy()))
        };
        match edits.files.keys().find(|path| is_below(path)) {
            Some(path) => Err(format!("{path} lies below another edited file")),
            None => Ok(edits),
        }
    }

    pub fn writes(&self, text: &str) -> bool {
        self.blocks.contains(text)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Writes an answer's edits, and returns the rest of it.
    pub fn apply(answer: &str, root: &Path) -> Result<String> {
        let hint = "run the same command again";
        let edits = Self::read(answer, root)
            .map_err(|problem| Error::refused(Stage::State, problem, hint))?;
        for (path, content) in edits.files {
            let path = root.join(path);
            match content {
                Some(bytes) => store::write(&path, bytes)?,
                None if !path.exists() => {}
                None => fs::remove_file(&path)
                    .map_err(|cause| Error::io(Stage::State, "remove", &path, &cause))?,
            }
        }
        Ok(without_thinking(&edits.report))
    }

    /// A path that may be edited, and its bytes after the edits so far.
    fn current(&self, typed: &str, root: &Path) -> Result<(String, Option<Vec<u8>>), String> {
        let path = typed.trim().trim_matches('`').trim_start_matches("./");
        let mut place = root.to_owned();
        for name in path.split('/') {
            if matches!(name, "" | "." | "..") || name.eq_ignore_ascii_case(".git") {
                return Err(format!(
                    "`{path}` is not a path inside the checkout, from its root and outside .git"
                ));
            }
            place.push(name);
            if place.is_symlink() {
                return Err(format!("`{path}` leads through a symbolic link"));
            }
        }
        let content = match (self.files.get(path), fs::read(&place)) {
            (Some(edited), _) => edited.clone(),
            (None, Ok(bytes)) => Some(bytes),
            (None, Err(cause)) if cause.kind() == ErrorKind::NotFound => None,
            (None, Err(cause)) => return Err(format!("`{path}` cannot be edited: {cause}")),
        };
        Ok((path.to_owned(), content))
    }
}

fn until_end<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Result<Vec<&'a str>, String> {
    let mut taken = Vec::new();
    for line in lines.take_while(|line| !line.starts_with(SEARCH)) {
        if line.trim_end() == END {
            return Ok(taken);
        }
        taken.push(line);
    }
    Err(format!("an edit block has no `{END}` line"))
}

/// `content` after one block. A file's own line may look like the divider, as a heading's
/// underline does, so the block must make sense at exactly one of them.
fn edited(content: Option<&[u8]>, block: &[&str]) -> Result<Vec<u8>, &'static str> {
    let dividers = (0..block.len()).filter(|at| block[*at].trim_end() == DIVIDER);
    let mut tries = dividers.map(|at| replaced(content, &block[..at], &block[at + 1..]));
    let first = tries.next().ok_or("the block has no `=======` line")?;
    match (first, tries.find(Result::is_ok)) {
        (Ok(_), Some(_)) => {
            Err("the block can be read in two ways; search for lines without `=======` among them")
        }
        (first, later) => later.unwrap_or(first),
    }
}

/// `content` with the lines `old` replaced by `new`, in the line endings that the file has there.
fn replaced(content: Option<&[u8]>, old: &[&str], new: &[&str]) -> Result<Vec<u8>, &'static str> {
    let joined =
        |ending: &str| new.iter().flat_map(|line| [*line, ending]).collect::<String>().into_bytes();
    let content = match (content, old.is_empty()) {
        (None, true) => return Ok(joined("\n")),
        (None, false) => return Err("the file does not exist"),
        (Some([]), true) => return Ok(joined("\n")),
        (Some(_), true) => return Err("the file exists, so the search may not be empty"),
        (Some(content), false) => content,
    };
    let lines: Vec<&[u8]> = content.split_inclusive(|byte| *byte == b'\n').collect();
    let is_same = |(line, wanted): (&&[u8], &&str)| {
        String::from_utf8_lossy(line).trim_end() == wanted.trim_end()
    };
    let mut found = (0..)
        .zip(lines.windows(old.len()))
        .filter(|(_, window)| window.iter().zip(old).all(is_same));
    match (found.next(), found.next()) {
        (Some((start, window)), None) => {
            let ending = if window[0].ends_with(b"\r\n") { "\r\n" } else { "\n" };
            Ok([lines[..start].concat(), joined(ending), lines[start + old.len()..].concat()]
                .concat())
        }
        (None, _) => Err("the searched lines are not in the file"),
        _ => Err("the searched lines stand more than once; include more of them"),
    }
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
        assert_eq!(Edits::apply(&answer, root.path()).unwrap().trim(), "F1: applied");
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
                Edits::apply(&(block("a", "one\n", "two\n") + &bad), root.path()).is_err(),
                "{bad}"
            );
            assert_eq!(
                fs::read_to_string(root.path().join("a")).unwrap(),
                "one\ntwice\ntwice\nTitle\n=======\nend\n"
            );
        }
    }
}
