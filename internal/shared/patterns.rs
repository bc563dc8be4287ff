//! A list of files, written as in `.gitignore`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone, Debug, Default)]
pub struct Patterns(Option<Gitignore>);

impl Patterns {
    pub fn new<'p>(patterns: impl IntoIterator<Item = &'p str>) -> Result<Self, ignore::Error> {
        let mut list = GitignoreBuilder::new(".");
        list.allow_unclosed_class(false);
        for pattern in patterns {
            // People write `./src` for `/src`, and mean no comment by a `#`.
            let line = match pattern.split_once("./") {
                Some((sign @ ("" | "!"), path)) => format!("{sign}/{path}"),
                _ if pattern.starts_with('#') => format!("\\{pattern}"),
                _ => pattern.to_owned(),
            };
            list.add_line(None, &line)?;
        }
        Ok(Self(Some(list.build()?)))
    }

    /// `path` is a file's, from the repository's root.
    pub fn is_match(&self, path: &str) -> bool {
        // The library panics on an absolute path, which a model may cite.
        let path = path.trim_start_matches('/');
        self.0
            .as_ref()
            .is_some_and(|list| list.matched_path_or_any_parents(path, false).is_ignore())
    }
}
