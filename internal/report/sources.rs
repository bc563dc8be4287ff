//! The code that findings cite, read from git objects.
//!
//! A report is still worth having when a commit has been pruned, so whatever cannot be read is
//! simply absent.

use std::collections::HashMap;

use crate::git::Objects;
use crate::record::Run;
use crate::shared::{CommitId, Location, Screen};

pub struct Sources<'a> {
    objects: &'a Objects,
    /// `None` if the run's patterns no longer parse, and then no code is shown.
    screen: Option<Screen>,
    files: HashMap<(CommitId, String), Vec<String>>,
}

impl<'a> Sources<'a> {
    pub fn new(objects: &'a Objects, run: &Run) -> Self {
        Self {
            screen: run.review.screen().ok(),
            objects,
            files: HashMap::new(),
        }
    }

    /// The lines of a file; none if it is missing or withheld.
    pub fn lines(&mut self, commit: &CommitId, path: &str) -> &[String] {
        let read = || {
            let text = self
                .screen
                .as_ref()
                .and_then(|it| self.objects.shown(commit, path, it));
            text.unwrap_or_default()
                .lines()
                .map(str::to_owned)
                .collect()
        };
        self.files
            .entry((commit.clone(), path.to_owned()))
            .or_insert_with(read)
    }

    /// One line, without its indentation.
    pub fn line(&mut self, commit: &CommitId, at: &Location) -> Option<String> {
        let index = at.line.checked_sub(1)? as usize;
        Some(self.lines(commit, &at.file).get(index)?.trim().to_owned())
    }

    /// Where each of `places` in `from` is in `to`; `None` where that cannot be told.
    pub fn follow(
        &self,
        from: &CommitId,
        to: &CommitId,
        places: &[Location],
    ) -> Vec<Option<Location>> {
        if from == to {
            return places.iter().cloned().map(Some).collect();
        }
        let moved = self.objects.follow_lines(from, to, places);
        moved.unwrap_or_else(|_| vec![None; places.len()])
    }
}
