//! Lists of files in the settings: patterns that match as those of `.gitignore` do.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::settings::{ReviewSet, Sourced};
use crate::shared::{Error, Result, Screen, Stage, text};

impl ReviewSet {
    pub fn tests(&self) -> Result<GlobSet> {
        matcher("review.test_files", &self.test_files)
    }

    /// The files whose diff reviewers are not shown.
    pub fn screen(&self) -> Result<Screen> {
        Ok(Screen {
            excluded: matcher("review.exclude", &self.exclude)?,
            not_secret: matcher("review.not_secret", &self.not_secret)?,
        })
    }
}

/// Matches paths from the repository's root.
pub fn matcher(key: &str, patterns: &Sourced<Vec<String>>) -> Result<GlobSet> {
    let refusal = |cause: String| {
        let cause = text::one_line(&cause, 300);
        let message = format!("{key} in {}: {cause}", patterns.place());
        let hint = "write patterns as in .gitignore, such as `vendor/` or `*.lock`";
        Error::refused(Stage::Config, message, hint)
    };
    let mut set = GlobSetBuilder::new();
    for pattern in &patterns.value {
        if pattern.starts_with('!') {
            return Err(refusal(format!("`{pattern}`: `!` is not supported")));
        }
        for glob in globs(pattern) {
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(glob.map_err(|error| refusal(format!("`{pattern}`: {}", error.kind())))?);
        }
    }
    set.build().map_err(|error| refusal(error.to_string()))
}

/// A slash anywhere but at the end ties a pattern to the root. A directory takes its contents.
fn globs(pattern: &str) -> Vec<String> {
    let name = pattern.trim_end_matches('/');
    let path = if name.contains('/') {
        let name = name.strip_prefix("./").unwrap_or(name);
        name.trim_start_matches('/').to_owned()
    } else {
        format!("**/{name}")
    };
    let contents = format!("{path}/**");
    if pattern.ends_with('/') {
        vec![contents]
    } else {
        vec![contents, path]
    }
}
