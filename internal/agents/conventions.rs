//! The rules that a team keeps in files for its coding agents, read at the base so that a change cannot
//! rewrite what it is held to.

use std::collections::{BTreeSet, HashSet};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::agents::prompts::SourceFile;
use crate::base::limits::{IMPORT_BYTES, IMPORT_DEPTH};
use crate::base::{CommitId, Error, ErrorKind, FileFilter, Patterns, Result, text};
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

struct Reader<'a> {
    objects: &'a Objects,
    base: &'a CommitId,
    screen: &'a FileFilter,
    found: Conventions,
    seen: HashSet<String>,
    import_bytes: usize,
}

/// The conventions that bear on a change to the files `changed`.
pub fn conventions(
    objects: &Objects,
    base: &CommitId,
    changed: &BTreeSet<String>,
    screen: &FileFilter,
) -> Result<Conventions> {
    let mut reader = Reader {
        objects,
        base,
        screen,
        found: Conventions::default(),
        seen: HashSet::new(),
        import_bytes: 0,
    };
    let above =
        changed.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..=end]));
    let dirs = BTreeSet::from_iter(above.chain([""]));
    let named = dirs.iter().flat_map(|dir| IN_ANY_DIRECTORY.map(|name| format!("{dir}{name}")));
    for path in named.chain(AT_THE_ROOT.map(str::to_owned)) {
        if let Some(text) = reader.read(&path)? {
            reader.take(path, text, 0)?;
        }
    }
    for (dir, ending) in SCOPED {
        for path in
            objects.paths_under(base, dir)?.into_iter().filter(|path| path.ends_with(ending))
        {
            if let Some(text) = reader.read(&path)?.filter(|text| applies(text, changed)) {
                reader.take(path, text, 0)?;
            }
        }
    }
    Ok(reader.found)
}

impl Reader<'_> {
    fn is_secret(&self, path: &str) -> bool {
        self.objects
            .real_path(self.base, path)
            .is_ok_and(|real| real.is_some_and(|it| self.screen.withholds(&it)))
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        let bytes =
            self.objects.linked_file(self.base, path).map_err(|error| match error.kind {
                ErrorKind::OverLimit => Error {
                    hint: "shorten that file in the base: reviewers are given all of it".into(),
                    ..error
                },
                _ => error,
            })?;
        Ok(bytes.filter(|_| !self.is_secret(path)).map(|bytes| text::decode(&bytes)))
    }

    /// Adds a file and what it imports. A file is added once, which also ends a cycle.
    fn take(&mut self, path: String, text: String, depth: usize) -> Result<()> {
        if !self.seen.insert(path.clone()) {
            return Ok(());
        }
        let imports = imports(&text);
        if !text.trim().is_empty() && self.found.sources.iter().all(|it| it.text != text) {
            self.found.sources.push(SourceFile { path: path.clone(), text });
        }
        imports.iter().try_for_each(|import| self.import(&path, import, depth + 1))
    }

    fn import(&mut self, from: &str, import: &str, depth: usize) -> Result<()> {
        // Most words after an `@` name no file. Cursor's imports start from the root.
        let mut places = [from, ""].into_iter().filter_map(|from| path_from(from, import));
        let Some(path) = places.find(|path| self.objects.files(self.base).contains(path)) else {
            return Ok(());
        };
        let why_not = match self.read(&path).ok().flatten() {
            _ if self.seen.contains(&path) => return Ok(()),
            _ if self.is_secret(&path) => "it is named like a secret".to_owned(),
            _ if depth > IMPORT_DEPTH => format!("imports are followed only {IMPORT_DEPTH} deep"),
            Some(text) if self.import_bytes + text.len() > IMPORT_BYTES => {
                format!("imports may have only {} KiB in all", IMPORT_BYTES / 1024)
            }
            Some(text) if !text.contains('\0') => {
                self.import_bytes += text.len();
                return self.take(path, text, depth);
            }
            _ => "it is no text of this repository".to_owned(),
        };
        self.found
            .warnings
            .push(format!("reviewers are not given {path}, which {from} imports: {why_not}"));
        Ok(())
    }
}

/// The words after an `@` in Markdown, outside its code.
fn imports(markdown: &str) -> Vec<String> {
    let (mut prose, mut is_code) = (String::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => prose += &text,
            _ => prose.push(' '),
        }
    }
    let words =
        prose.split_whitespace().filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
    words
        .map(|path| path.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']).to_owned())
        .collect()
}

/// Whether a rule's front matter makes it one for these files. Cursor writes `globs: *.py`, which is
/// not YAML, so it is read by the line.
fn applies(rule: &str, changed: &BTreeSet<String>) -> bool {
    let mut lines = rule.trim_start().lines().map(str::trim);
    if lines.next() != Some("---") {
        return false;
    }
    let (mut key, mut globs) = ("", Vec::new());
    for line in lines.take_while(|line| *line != "---") {
        let value;
        (key, value) = line
            .strip_prefix("- ")
            .map(|item| (key, item))
            .or(line.split_once(':'))
            .unwrap_or_default();
        match key {
            "alwaysApply" if value.trim() == "true" => return true,
            "globs" | "applyTo" => {
                globs.extend(split_at_commas(value.trim().trim_matches(['[', ']'])))
            }
            _ => {}
        }
    }
    let globs = globs
        .into_iter()
        .map(|glob| glob.trim().trim_matches(['"', '\'']))
        .filter(|glob| !glob.is_empty());
    let mut sets = globs.filter_map(|glob| Patterns::new([glob]).ok());
    sets.any(|set| changed.iter().any(|path| set.is_match(path)))
}
