//! A list of files, written as in `.gitignore`.

use std::path::Path;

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
        let Some(list) = &self.0 else { return false };
        // The library's own walk takes the root for a directory, so that `*/` would match every file.
        let path = Path::new(path.trim_start_matches('/'));
        let mut upwards = path.ancestors().filter(|it| it.parent().is_some());
        let nearest =
            upwards.find_map(|it| Some(list.matched(it, it != path)).filter(|it| !it.is_none()));
        nearest.is_some_and(|it| it.is_ignore())
    }
}

#[cfg(test)]
mod tests {
    use super::Patterns;

    #[test]
    fn a_pattern_for_directories_matches_no_file_at_the_root() {
        for directories in ["*/", "/*/", "**/", "/**/"] {
            let list = Patterns::new([directories, "!src/"]).unwrap();
            let matched = ["app.txt", "src/a.c", "lib/a.c", "/lib/a.c"].map(|it| list.is_match(it));
            assert_eq!(matched, [false, false, true, true], "{directories}");
        }
    }
}
