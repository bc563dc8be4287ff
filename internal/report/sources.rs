//! The code that findings cite, read from git objects.
//!
//! A report is still worth having when a commit has been pruned, so whatever cannot be read is
//! simply absent.

use std::collections::HashMap;

use crate::git::{Context, Objects};
use crate::record::{Finding, Raised, Resolution, Run};
use crate::shared::{CommitId, FileChange, Location, Screen, text};

/// Lines shown on each side of the cited ones.
const CONTEXT_LINES: usize = 4;
/// Of a citation, or of a fix.
const MOST_LINES: usize = 60;

/// Whether a line of a numbered hunk was added or removed; `None` if neither.
pub fn is_added(line: &str) -> Option<bool> {
    let rest = line
        .trim_start()
        .trim_start_matches(|c: char| c.is_ascii_digit());
    rest.starts_with(" +")
        .then_some(true)
        .or(line.starts_with("      -").then_some(false))
}

pub struct Sources<'a> {
    objects: &'a Objects,
    /// `None` if the run's patterns no longer parse, and then no code is shown.
    screen: Option<Screen>,
    files: HashMap<(CommitId, String), Vec<String>>,
    fixes: HashMap<CommitId, Option<Vec<FileChange>>>,
}

impl<'a> Sources<'a> {
    pub fn new(objects: &'a Objects, run: &Run) -> Self {
        Self {
            screen: run.review.screen().ok(),
            objects,
            files: HashMap::new(),
            fixes: HashMap::new(),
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

    /// The lines that a finding cites and a few around them, each with its number.
    pub fn around(&mut self, commit: &CommitId, finding: &Finding) -> Vec<(usize, String)> {
        let first = finding.at.line as usize;
        let last = finding
            .end_line
            .map_or(first, |end| (end as usize).min(first + MOST_LINES));
        let lines = (1..)
            .zip(self.lines(commit, &finding.at.file))
            .take(last + CONTEXT_LINES);
        let lines = lines.skip(first.saturating_sub(CONTEXT_LINES + 1));
        lines
            .map(|(number, line)| (number, text::spelt_out(&text::clip(line, 300))))
            .collect()
    }

    /// What the fixer changed for a finding that it applied: the hunks in the cited file, the nearest
    /// first, or else those of the other files.
    pub fn fix(&mut self, raised: &Raised) -> Option<String> {
        let commit = raised.round.fix.as_ref()?.commit.as_ref();
        let commit = commit.filter(|_| {
            matches!(
                raised.finding.resolution,
                Some(Resolution::Applied | Resolution::Unknown)
            )
        })?;
        let read = || {
            self.objects
                .changes(
                    &raised.round.head,
                    commit,
                    &self.screen.as_ref()?.without_exclusions(),
                    Context::Narrow,
                )
                .ok()
        };
        let files = self
            .fixes
            .entry(commit.clone())
            .or_insert_with(read)
            .as_ref()?;
        let at = &raised.finding.at;
        let text = match files
            .iter()
            .find(|it| it.path == at.file)
            .and_then(FileChange::hunks)
        {
            Some(hunks) => {
                let start = |hunk: &&str| hunk.split([',', ' ']).next()?.parse::<u32>().ok();
                let mut hunks: Vec<&str> = hunks
                    .strip_prefix("@@ -")
                    .unwrap_or(hunks)
                    .split("\n@@ -")
                    .collect();
                hunks.sort_by_key(|hunk| start(hunk).map(|line| line.abs_diff(at.line)));
                hunks
                    .iter()
                    .map(|hunk| format!("@@ -{}\n", hunk.trim_end()))
                    .collect()
            }
            None => String::from_iter(files.iter().map(|it| {
                format!(
                    "{}\n{}",
                    text::spelt_out(&it.path),
                    it.hunks().unwrap_or_default()
                )
            })),
        };
        let mut lines: Vec<String> = text
            .lines()
            .take(MOST_LINES)
            .map(|line| text::clip(line, 300))
            .collect();
        lines.extend(
            text.lines()
                .nth(MOST_LINES)
                .map(|_| "(`implement diff` prints all of it.)".into()),
        );
        Some(lines.join("\n"))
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
