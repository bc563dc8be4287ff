//! From a path as a model wrote it to a file of the reviewed commit.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::words::among;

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
const SEARCHES: usize = 1000;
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
pub struct File {
    pub path: String,
    pub in_tree: bool,
}

#[derive(Clone)]
enum Match {
    None,
    One(String),
    Several,
}

pub struct Paths<'a> {
    tree: &'a dyn Tree,
    /// The checkout's path, with a final slash.
    checkout: Option<String>,
    searched: HashMap<String, Match>,
}

impl<'a> Paths<'a> {
    pub fn new(tree: &'a dyn Tree, checkout: Option<&Path>) -> Self {
        let prefix =
            |path: &Path| format!("{}/", slashed(&path.to_string_lossy()).trim_end_matches('/'));
        Self { tree, checkout: checkout.map(prefix), searched: HashMap::new() }
    }

    /// The file that `cited` names in full.
    pub fn exact(&self, cited: &str) -> Option<File> {
        let path = self.relative(cited)?;
        let found = [Some(path.as_str()), without_side(&path)]
            .into_iter()
            .flatten()
            .find(|path| self.tree.contains(path))?;
        Some(File { path: found.to_owned(), in_tree: true })
    }

    /// The file that `cited` names in full or by its end; as cited, if it could be several.
    pub fn known(&mut self, cited: &str) -> Option<File> {
        if let Some(file) = self.exact(cited) {
            return Some(file);
        }
        let path = self.relative(cited)?;
        let suffix = path.trim_start_matches(".../").trim_start_matches("…/");
        let found = match (self.search(suffix), without_side(suffix)) {
            (Match::None, Some(bare)) => self.search(bare),
            (found, _) => found,
        };
        match found {
            Match::One(path) => Some(File { path, in_tree: true }),
            Match::Several => Some(as_cited(cited)),
            Match::None => None,
        }
    }

    /// `cited`, kept as it is if the tree does not have it.
    pub fn any(&mut self, cited: &str) -> File {
        self.known(cited).unwrap_or_else(|| as_cited(cited))
    }

    fn search(&mut self, suffix: &str) -> Match {
        if let Some(found) = self.searched.get(suffix) {
            return found.clone();
        }
        if self.searched.len() >= SEARCHES || suffix.starts_with('/') {
            return Match::None;
        }
        let found = match self.tree.ending_with(suffix).as_slice() {
            [] => Match::None,
            [only] => Match::One(only.clone()),
            _ => Match::Several,
        };
        self.searched.insert(suffix.to_owned(), found.clone());
        found
    }

    fn relative(&self, cited: &str) -> Option<String> {
        if cited.len() > LONGEST_PATH || !cited.contains(char::is_alphanumeric) {
            return None;
        }
        let path = slashed(cited.strip_prefix("file://").unwrap_or(cited));
        let inside = self.checkout.as_ref().and_then(|prefix| path.strip_prefix(prefix));
        Some(inside.unwrap_or(&path).trim_start_matches("./").to_owned())
    }
}

pub fn as_cited(cited: &str) -> File {
    File { path: cited.to_owned(), in_tree: false }
}

/// Forward slashes for backslashes, except those that escape Markdown, as in `\_\_init\_\_.py`.
fn slashed(path: &str) -> String {
    let escapes =
        path.contains('/') || path.contains("\\_\\_") || !path.replace("\\_", "").contains('\\');
    let mut path = path.to_owned();
    if escapes && path.contains('\\') {
        for mark in ["_", "[", "]", "(", ")"] {
            path = path.replace(&format!("\\{mark}"), mark);
        }
    }
    path.replace("\\\\", "/").replace('\\', "/")
}

/// A path less the `a/` or `b/` of a diff.
fn without_side(path: &str) -> Option<&str> {
    path.strip_prefix("a/").or_else(|| path.strip_prefix("b/"))
}

/// Whether text that names no file of the tree is still a path, and not a host or an image.
pub fn looks_like_path(text: &str) -> bool {
    if text.len() > LONGEST_PATH {
        return false;
    }
    let (directory, name) = text.rsplit_once(['/', '\\']).unwrap_or(("", text));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_dotfile =
        name.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    if among(extension, EXTENSIONS) {
        return !among(text, "node.js next.js vue.js") && !text.contains('@')
            || !directory.is_empty();
    }
    let top = directory.split(['/', '\\']).next().unwrap_or("");
    let is_host = top.trim_start_matches('.').contains('.');
    let has_extension = extension.starts_with(char::is_alphabetic);
    is_dotfile
        || among(name, BARE_NAMES)
        || !directory.is_empty() && !is_host && (has_extension || among(top, DIRECTORIES))
}
