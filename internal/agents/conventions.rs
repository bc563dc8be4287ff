//! The rules that a team keeps in files for its coding agents, read at the base so that a change cannot
//! rewrite what it is held to.

use std::collections::{BTreeSet, HashSet};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::prompts::SourceFile;
use crate::base::limits::{IMPORT_BYTES, IMPORT_DEPTH};
use crate::base::{CommitId, ErrorKind, FileFilter, Patterns, Result, text};
use crate::config::split_at_commas;
use crate::git::{Objects, path_from};

const IN_ANY_DIRECTORY: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const AT_THE_ROOT: [&str; 4] =
    [".claude/CLAUDE.md", "REVIEW.md", ".github/copilot-instructions.md", ".cursorrules"];
/// Directories of rules that say themselves which files they are for, and how their names end.
const SCOPED: [(&str, &str); 2] =
    [(".github/instructions", ".instructions.md"), (".cursor/rules", ".mdc")];

#[derive(Default)]
pub struct Conventions {
    pub sources: Vec<SourceFile>,
    /// The imports that were not followed, a sentence each.
    pub warnings: Vec<String>,
}

struct ConventionReader<'a> {
    objects: &'a Objects,
    base: &'a CommitId,
    file_filter: &'a FileFilter,
    found: Conventions,
    seen: HashSet<String>,
    import_bytes: usize,
}

/// The conventions that bear on a change to the files `changed`.
pub fn conventions(
    objects: &Objects,
    base: &CommitId,
    changed: &BTreeSet<String>,
    file_filter: &FileFilter,
) -> Result<Conventions> {
    let mut reader = ConventionReader {
        objects,
        base,
        file_filter,
        found: Conventions::default(),
        seen: HashSet::new(),
        import_bytes: 0,
    };
    // The root, and every directory above a changed file, each with its final slash.
    let mut dirs = BTreeSet::from([""]);
    for path in changed {
        dirs.extend(path.match_indices('/').map(|(slash, _)| &path[..=slash]));
    }
    let mut paths = Vec::new();
    for dir in dirs {
        paths.extend(IN_ANY_DIRECTORY.map(|name| format!("{dir}{name}")));
    }
    paths.extend(AT_THE_ROOT.map(str::to_owned));
    for path in paths {
        if let Some(text) = reader.read(&path)? {
            reader.add(path, text, 0)?;
        }
    }
    for (dir, ending) in SCOPED {
        for path in objects.paths_under(base, dir)? {
            if path.ends_with(ending)
                && let Some(text) = reader.read(&path)?
                && applies(&text, changed)
            {
                reader.add(path, text, 0)?;
            }
        }
    }
    Ok(reader.found)
}

impl ConventionReader<'_> {
    fn is_secret(&self, path: &str) -> bool {
        match self.objects.real_path(self.base, path) {
            Ok(Some(real)) => self.file_filter.withholds(&real),
            _ => false,
        }
    }

    /// The text at `path` in the base; `None` if there is none, or if it is named like a secret.
    fn read(&self, path: &str) -> Result<Option<String>> {
        match self.objects.linked_file(self.base, path) {
            Ok(Some(bytes)) if !self.is_secret(path) => Ok(Some(text::decode(&bytes))),
            Ok(_) => Ok(None),
            Err(mut error) => {
                if matches!(error.kind, ErrorKind::OverLimit) {
                    error.hint =
                        "shorten that file in the base: reviewers are given all of it".into();
                }
                Err(error)
            }
        }
    }

    /// Adds a file and what it imports. A file is added once, which also ends a cycle.
    fn add(&mut self, path: String, text: String, depth: usize) -> Result<()> {
        if !self.seen.insert(path.clone()) {
            return Ok(());
        }
        let imports = imports(&text);
        let is_copy = self.found.sources.iter().any(|source| source.text == text);
        if !is_copy && !text.trim().is_empty() {
            self.found.sources.push(SourceFile { path: path.clone(), text });
        }
        for import in imports {
            self.import(&path, &import, depth + 1)?;
        }
        Ok(())
    }

    fn import(&mut self, from: &str, import: &str, depth: usize) -> Result<()> {
        // Most words after an `@` name no file. Cursor's imports start from the root.
        let mut places = [from, ""].into_iter().filter_map(|from| path_from(from, import));
        let Some(path) = places.find(|path| self.objects.files(self.base).contains(path)) else {
            return Ok(());
        };
        if self.seen.contains(&path) {
            return Ok(());
        }
        match self.read_import(&path, depth) {
            Ok(text) => {
                self.import_bytes += text.len();
                self.add(path, text, depth)
            }
            Err(why) => {
                let warning =
                    format!("reviewers are not given {path}, which {from} imports: {why}");
                self.found.warnings.push(warning);
                Ok(())
            }
        }
    }

    /// The text of an imported file, or why it is not followed.
    fn read_import(&self, path: &str, depth: usize) -> Result<String, String> {
        if self.is_secret(path) {
            return Err("it is named like a secret".to_owned());
        }
        if depth > IMPORT_DEPTH {
            return Err(format!("imports are followed only {IMPORT_DEPTH} deep"));
        }
        match self.read(path) {
            Ok(Some(text)) if self.import_bytes + text.len() > IMPORT_BYTES => {
                Err(format!("imports may have only {} KiB in all", IMPORT_BYTES / 1024))
            }
            Ok(Some(text)) if !text.contains('\0') => Ok(text),
            _ => Err("it is not a text file of this repository".to_owned()),
        }
    }
}

/// The words after an `@` in Markdown, outside its code.
fn imports(markdown: &str) -> Vec<String> {
    let mut prose = String::new();
    let mut is_code = false;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => prose += &text,
            _ => prose.push(' '),
        }
    }
    let mut paths = Vec::new();
    for word in prose.split_whitespace() {
        if let Some(path) = word.trim_start_matches('(').strip_prefix('@') {
            paths.push(path.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']).to_owned());
        }
    }
    paths
}

/// Whether a rule's front matter makes it one for these files. Cursor writes `globs: *.py`, which is
/// not YAML, so it is read by the line.
fn applies(rule: &str, changed: &BTreeSet<String>) -> bool {
    let mut lines = rule.trim_start().lines().map(str::trim);
    if lines.next() != Some("---") {
        return false;
    }
    let mut last_key = "";
    for line in lines.take_while(|line| *line != "---") {
        // An item of a list belongs to the key above it.
        let (key, value) = match line.strip_prefix("- ") {
            Some(item) => (last_key, item),
            None => line.split_once(':').unwrap_or_default(),
        };
        last_key = key;
        match key {
            "alwaysApply" if value.trim() == "true" => return true,
            "globs" | "applyTo" if any_glob_matches(value, changed) => return true,
            _ => {}
        }
    }
    false
}

/// `globs` is one pattern or a list, with or without brackets and quotes.
fn any_glob_matches(globs: &str, changed: &BTreeSet<String>) -> bool {
    for glob in split_at_commas(globs.trim().trim_matches(['[', ']'])) {
        let glob = glob.trim().trim_matches(['"', '\'']);
        if !glob.is_empty()
            && let Ok(pattern) = Patterns::new([glob])
            && changed.iter().any(|path| pattern.is_match(path))
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_says_which_files_a_rule_is_for() {
        let changed = BTreeSet::from(["src/app.py".to_owned()]);
        let cases = [
            ("---\nalwaysApply: true\n---", true),
            ("---\nglobs: *.rs, src/*.py\n---", true),
            ("---\napplyTo: ['**/*.{py,pyi}']\n---", true),
            ("---\nglobs:\n  - docs/**\n  - \"src/**\"\n---", true),
            ("---\ntags:\n  - src/**\n---", false),
            ("---\nglobs:\nalwaysApply: false\n---", false),
            ("---\n---\nglobs: src/**", false),
            ("globs: src/**", false),
        ];
        for (rule, expected) in cases {
            assert_eq!(applies(rule, &changed), expected, "{rule}");
        }
    }
}
