//! From a path as a model wrote it to a file of the reviewed commit, and where in running text such
//! a path begins and ends.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::words::{has_words, head, is_one_of, up_to};
use crate::base::text::tail;

/// The files of the reviewed commit.
pub trait Tree {
    fn contains(&self, path: &str) -> bool;
    /// The files whose path ends with `/suffix`. It may walk the whole tree.
    fn ending_with(&self, suffix: &str) -> Vec<String>;
}

impl Tree for BTreeSet<String> {
    fn contains(&self, path: &str) -> bool {
        BTreeSet::contains(self, path)
    }

    fn ending_with(&self, suffix: &str) -> Vec<String> {
        let suffix = format!("/{suffix}");
        self.iter().filter(|path| path.ends_with(&suffix)).cloned().collect()
    }
}

/// Walks of the tree for one return. Past this a partial path is kept as cited, so that a flood of
/// invented names does not cost their number times the size of the tree.
const MOST_SEARCHES: usize = 1000;
const LONGEST_PATH: usize = 1024;

/// What tells `payment.rs:45` from `db.internal:5432` when the tree has neither.
const EXTENSIONS: &str = "rs py js ts go c h cc cpp cxx hpp hh cs java kt kts scala swift m mm rb \
    php pl pm lua r jl ex exs erl hs ml clj dart zig nim jsx tsx mjs cjs mts vue svelte astro html \
    htm css scss sass less sh bash zsh fish ps1 bat sql proto graphql tf hcl nix json jsonl yaml yml \
    toml ini cfg conf xml csv md mdx rst txt tex lock mod sum gradle cmake mk env erb j2 tpl pyi \
    ipynb sol asm fs vb groovy properties example bzl prisma";
const BARE_NAMES: &str =
    "makefile dockerfile containerfile justfile gemfile rakefile jenkinsfile procfile";
const DIRECTORIES: &str = "bin src lib scripts script tools test tests docs hooks etc usr cmd ci";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CitedFile {
    pub path: String,
    pub in_tree: bool,
}

impl CitedFile {
    /// A path that matches no file of the tree, or several.
    fn unresolved(cited: &str) -> Self {
        Self { path: cited.to_owned(), in_tree: false }
    }
}

#[derive(Clone)]
enum SuffixMatch {
    None,
    One(String),
    Several,
}

/// Looks up the paths of one answer.
pub struct PathResolver<'a> {
    tree: &'a dyn Tree,
    /// The checkout's path, with a final slash.
    checkout: Option<String>,
    searched: HashMap<String, SuffixMatch>,
}

impl<'a> PathResolver<'a> {
    pub fn new(tree: &'a dyn Tree, checkout: Option<&Path>) -> Self {
        let checkout = checkout.map(|path| {
            format!("{}/", with_forward_slashes(&path.to_string_lossy()).trim_end_matches('/'))
        });
        Self { tree, checkout, searched: HashMap::new() }
    }

    /// The file that `cited` names in full.
    fn exact(&self, cited: &str) -> Option<CitedFile> {
        let path = self.relative(cited)?;
        if self.tree.contains(&path) {
            return Some(CitedFile { path, in_tree: true });
        }
        let bare = without_diff_prefix(&path).filter(|bare| self.tree.contains(bare))?;
        Some(CitedFile { path: bare.to_owned(), in_tree: true })
    }

    /// The file that `cited` names in full or by its end; as cited, if it could be several.
    pub fn find(&mut self, cited: &str) -> Option<CitedFile> {
        if let Some(file) = self.exact(cited) {
            return Some(file);
        }
        let path = self.relative(cited)?;
        let suffix = path.trim_start_matches(".../").trim_start_matches("…/");
        let mut found = self.search(suffix);
        if matches!(found, SuffixMatch::None)
            && let Some(bare) = without_diff_prefix(suffix)
        {
            found = self.search(bare);
        }
        match found {
            SuffixMatch::One(path) => Some(CitedFile { path, in_tree: true }),
            SuffixMatch::Several => Some(CitedFile::unresolved(cited)),
            SuffixMatch::None => None,
        }
    }

    /// [`Self::find`], but `cited` is kept as it is if the tree does not have it.
    pub fn find_or_keep(&mut self, cited: &str) -> CitedFile {
        self.find(cited).unwrap_or_else(|| CitedFile::unresolved(cited))
    }

    fn search(&mut self, suffix: &str) -> SuffixMatch {
        if let Some(found) = self.searched.get(suffix) {
            return found.clone();
        }
        if self.searched.len() >= MOST_SEARCHES || suffix.starts_with('/') {
            return SuffixMatch::None;
        }
        let found = match self.tree.ending_with(suffix).as_slice() {
            [] => SuffixMatch::None,
            [only] => SuffixMatch::One(only.clone()),
            _ => SuffixMatch::Several,
        };
        self.searched.insert(suffix.to_owned(), found.clone());
        found
    }

    /// `cited` from the root of the repository.
    fn relative(&self, cited: &str) -> Option<String> {
        if cited.len() > LONGEST_PATH || !has_words(cited) {
            return None;
        }
        let path = with_forward_slashes(cited.strip_prefix("file://").unwrap_or(cited));
        let inside = self.checkout.as_ref().and_then(|prefix| path.strip_prefix(prefix));
        Some(inside.unwrap_or(&path).trim_start_matches("./").to_owned())
    }

    /// The file that `text` starts by naming. Its name may have one space in it.
    pub fn file_starting(&mut self, text: &str) -> Option<CitedFile> {
        let text = text.trim_start_matches(ends_word);
        let (word, after) = text.split_at(word_length(text));
        if let Some(next) = after.strip_prefix(' ')
            && let Some(file) = self.exact(trimmed(&text[..word.len() + 1 + word_length(next)]))
        {
            return Some(file);
        }
        self.file_mentioned("", word)
    }

    /// The file that a word with no line names. A plain word must be a whole path to count.
    pub fn file_mentioned(&mut self, before: &str, word: &str) -> Option<CitedFile> {
        let name = trimmed(word);
        if name.contains(['.', '/', '\\']) || looks_like_path(name) {
            self.file_cited(before, word)
        } else {
            self.exact(name)
        }
    }

    /// The file that `word` names, with as much of the text `before` it as belongs to the path.
    pub fn file_cited(&mut self, before: &str, word: &str) -> Option<CitedFile> {
        let name = trimmed(word);
        if !name.contains(char::is_alphabetic) {
            return None;
        }
        // The words that lead up to it with only spaces between, which may be part of the path.
        let lead = tail(before, 120).rsplit(|c| c != ' ' && ends_word(c)).next().unwrap_or("");
        let with_spaces = paths_with_spaces(lead, word);
        for path in with_spaces.iter().rev().map(String::as_str).chain([name]) {
            if let Some(file) = self.exact(path) {
                return Some(file);
            }
        }

        let unglued = without_glued_prefix(name);
        let mut suffixes = vec![name];
        suffixes.extend(unglued);
        if looks_like_path(name) {
            suffixes.extend(with_spaces.iter().take(2).map(String::as_str));
        }
        if let Some(file) = suffixes.into_iter().find_map(|suffix| self.find(suffix)) {
            return Some(file);
        }

        // The tree does not have it, so only its spelling can show that it is a path.
        let is_one_code_span =
            up_to(before, lead).ends_with('`') && lead.contains('/') && !lead.contains('.');
        let cited = match (with_spaces.last(), unglued) {
            (Some(span), _) if is_one_code_span && !name.contains('/') => span,
            (_, Some(unglued)) if !name.contains("__") => unglued,
            _ => name,
        };
        if looks_like_path(cited) { Some(CitedFile::unresolved(cited)) } else { None }
    }
}

/// `word` with the last one to four words of `lead` before it, the shortest first.
fn paths_with_spaces(lead: &str, word: &str) -> Vec<String> {
    if !lead.ends_with(' ') {
        return Vec::new();
    }
    let starts = lead.trim_end().rmatch_indices(' ').map(|(space, _)| space + 1).chain([0]);
    let mut paths = Vec::new();
    for start in starts.take(4) {
        paths.push(trimmed(&format!("{}{word}", &lead[start..])).to_owned());
    }
    paths
}

/// The `a.rs` of `Location:a.rs`, `see(a.rs`, `_a.rs`, or of CJK text that runs into it. `None` if
/// nothing is glued on, or if that has a slash and so belongs to the path.
fn without_glued_prefix(name: &str) -> Option<&str> {
    let last = name.rsplit(|c: char| ":=([@".contains(c) || c >= '\u{2e80}').next()?;
    let inner = last.trim_matches('_');
    let cuts_a_directory =
        name.rsplit_once(inner).is_some_and(|(cut, _)| cut.contains(['/', '\\']));
    if inner.len() == name.len() || cuts_a_directory { None } else { Some(inner) }
}

/// Forward slashes for backslashes, except those that escape Markdown, as in `\_\_init\_\_.py`.
fn with_forward_slashes(path: &str) -> String {
    if !path.contains('\\') {
        return path.to_owned();
    }
    let has_escapes =
        path.contains('/') || path.contains("\\_\\_") || !path.replace("\\_", "").contains('\\');
    let mut path = path.to_owned();
    if has_escapes {
        for mark in ["_", "[", "]", "(", ")"] {
            path = path.replace(&format!("\\{mark}"), mark);
        }
    }
    path.replace("\\\\", "/").replace('\\', "/")
}

/// A path without the `a/` or `b/` of a diff.
fn without_diff_prefix(path: &str) -> Option<&str> {
    path.strip_prefix("a/").or_else(|| path.strip_prefix("b/"))
}

/// Whether text that names no file of the tree is still a path, and not a host or an image.
pub fn looks_like_path(text: &str) -> bool {
    if text.len() > LONGEST_PATH {
        return false;
    }
    let (directory, name) = text.rsplit_once(['/', '\\']).unwrap_or(("", text));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if is_one_of(extension, EXTENSIONS) {
        let is_product_or_address = is_one_of(text, "node.js next.js vue.js") || text.contains('@');
        return !directory.is_empty() || !is_product_or_address;
    }
    let is_dotfile =
        name.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    if is_dotfile || is_one_of(name, BARE_NAMES) {
        return true;
    }
    let top = directory.split(['/', '\\']).next().unwrap_or("");
    let is_host = top.trim_start_matches('.').contains('.');
    let has_extension = extension.starts_with(char::is_alphabetic);
    !directory.is_empty() && !is_host && (has_extension || is_one_of(top, DIRECTORIES))
}

/// Whether `c` is a space, an emoji, or punctuation that no path has.
pub fn ends_word(c: char) -> bool {
    c.is_whitespace()
        || (!c.is_alphanumeric() && "`*\"<>|,;—–“”‘→，：（）【】".contains(c))
        || ('\u{2600}'..='\u{27bf}').contains(&c)
        || c >= '\u{1f000}'
}

pub fn word_length(text: &str) -> usize {
    text.find(ends_word).unwrap_or(text.len())
}

/// A word without the punctuation around it. Brackets stay where they are part of it, as in
/// `[id]/page.tsx`.
pub fn trimmed(word: &str) -> &str {
    let mut word = word
        .trim_end_matches(['.', ':', '!', '?', ')', ']', '\'', '’'])
        .trim_end_matches("'s")
        .trim_end_matches("’s");
    while let Some(inner) = word.strip_prefix(['(', '[', '\'', '{', '~']) {
        let closer = if word.starts_with('(') { ")/" } else { "]/" };
        let segment = head(inner, 60).split_inclusive('/').next().unwrap_or("");
        let is_bracketed_directory = word.starts_with(['(', '['])
            && segment.ends_with(closer)
            && !inner.starts_with(['(', '[']);
        if is_bracketed_directory {
            break;
        }
        word = inner;
    }
    word
}
