//! Lists of files in the settings: patterns that match as those of `.gitignore` do.

use super::settings::{ReviewSet, Sourced};
use crate::base::{Error, FileFilter, Patterns, Result, Stage, text};

impl ReviewSet {
    pub fn tests(&self) -> Result<Patterns> {
        matcher("review.test_files", &self.test_files)
    }

    /// The files whose diff reviewers are not shown.
    pub fn screen(&self) -> Result<FileFilter> {
        Ok(FileFilter {
            excluded: matcher("review.exclude", &self.exclude)?,
            not_secret: matcher("review.not_secret", &self.not_secret)?,
        })
    }
}

pub(super) fn matcher(key: &str, patterns: &Sourced<Vec<String>>) -> Result<Patterns> {
    Patterns::new(patterns.value.iter().map(String::as_str)).map_err(|cause| {
        let message =
            format!("{key} in {}: {}", patterns.place(), text::one_line(&cause.to_string(), 300));
        Error::refused(
            Stage::Config,
            message,
            "write patterns as in .gitignore, such as `vendor/` or `*.lock`",
        )
    })
}
