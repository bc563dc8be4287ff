//! The code that findings cite, read from git objects.
//!
//! A report is still worth having when a commit has been pruned, so whatever cannot be read is
//! simply absent.

use std::collections::{BTreeMap, HashMap};

use crate::base::{CommitId, FileChange, FileFilter, Location, text};
use crate::git::{Context, Objects};
use crate::run::{Finding, FindingView, Resolution, Run};

/// Lines shown on each side of the cited ones.
const CONTEXT_LINES: usize = 4;
/// Of a citation, or of a fix.
const MOST_LINES: usize = 60;

/// Whether a line of a numbered hunk was added or removed; `None` if neither.
pub fn is_added(line: &str) -> Option<bool> {
    let rest = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    rest.starts_with(" +").then_some(true).or(line.starts_with("      -").then_some(false))
}

pub struct Sources<'a> {
    objects: &'a Objects,
    /// `None` if the run's patterns no longer parse, and then no code is shown.
    screen: Option<FileFilter>,
    files: HashMap<(CommitId, String), Vec<String>>,
    diffs: HashMap<[CommitId; 2], Option<BTreeMap<String, FileChange>>>,
}

impl<'a> Sources<'a> {
    pub fn new(objects: &'a Objects, run: &Run) -> Self {
        Self {
            screen: run.review.screen().ok(),
            objects,
            files: HashMap::new(),
            diffs: HashMap::new(),
        }
    }

    /// The lines of a file; none if it is missing or withheld.
    pub fn lines(&mut self, commit: &CommitId, path: &str) -> &[String] {
        let read = || {
            let text = self.screen.as_ref().and_then(|it| self.objects.shown(commit, path, it));
            text.unwrap_or_default().lines().map(str::to_owned).collect()
        };
        self.files.entry((commit.clone(), path.to_owned())).or_insert_with(read)
    }

    /// The lines that a finding cites and a few around them, each with its number.
    pub fn around(&mut self, commit: &CommitId, finding: &Finding) -> Vec<(usize, String)> {
        let Some(at) = &finding.at else {
            return Vec::new();
        };
        let first = at.line as usize;
        let last = finding.end_line.map_or(first, |end| (end as usize).min(first + MOST_LINES));
        let lines = (1..).zip(self.lines(commit, &at.file)).take(last + CONTEXT_LINES);
        let lines = lines.skip(first.saturating_sub(CONTEXT_LINES + 1));
        lines.map(|(number, line)| (number, text::spelt_out(&text::clip(line, 300)))).collect()
    }

    /// What the fixer changed for a finding that it applied: the hunks in the cited file, the nearest
    /// first, or else those of the other files.
    pub fn fix(&mut self, raised: &FindingView) -> Option<String> {
        let commit = raised.round.fix.as_ref()?.commit.as_ref();
        let commit = commit.filter(|_| {
            matches!(raised.finding.resolution, Some(Resolution::Applied | Resolution::Unknown))
        })?;
        self.nearest_hunks(&raised.round.head, commit, raised.finding.at.as_ref()?, usize::MAX)
    }

    /// The hunk of the change that is nearest to a finding.
    pub fn hunk(&mut self, base: &CommitId, raised: &FindingView) -> Option<String> {
        let at = raised.finding.at.as_ref()?;
        let is_changed =
            raised.round.files.iter().any(|it| it.path == at.file && it.coverage.is_read());
        self.nearest_hunks(base, &raised.round.head, at, 1).filter(|_| is_changed)
    }

    fn nearest_hunks(
        &mut self,
        from: &CommitId,
        to: &CommitId,
        at: &Location,
        most: usize,
    ) -> Option<String> {
        let read = || {
            self.objects
                .changes(from, to, self.screen.as_ref()?, Context::Narrow)
                .ok()
                .map(|all| all.into_iter().map(|it| (it.path.clone(), it)).collect())
        };
        let files = self.diffs.entry([from.clone(), to.clone()]).or_insert_with(read).as_ref()?;
        let lines: Vec<String> = match files.get(&at.file).and_then(FileChange::hunks) {
            Some(hunks) => {
                let distance = |line: &&str| {
                    line.split_whitespace()
                        .next()?
                        .parse::<u32>()
                        .ok()
                        .map(|it| it.abs_diff(at.line))
                };
                let lines = Vec::from_iter(hunks.lines());
                let mut hunks = Vec::from_iter(lines.chunk_by(|_, next| !next.starts_with("@@")));
                hunks.sort_by_cached_key(|hunk| {
                    hunk.iter().filter_map(distance).min().unwrap_or(u32::MAX)
                });
                let lines = hunks.into_iter().take(most).flatten();
                // Of a long hunk, such as a new file, only what is around the finding.
                let near = lines.skip_while(|line| {
                    distance(line).is_none_or(|it| it as usize > MOST_LINES / 4) && most == 1
                });
                near.take(MOST_LINES + 1).map(|line| text::clip(line, 300)).collect()
            }
            None => {
                let lines = files.values().flat_map(|it| {
                    [&*it.path].into_iter().chain(it.hunks().unwrap_or_default().lines())
                });
                lines
                    .take(MOST_LINES + 1)
                    .map(|line| text::spelt_out(&text::clip(line, 300)))
                    .collect()
            }
        };
        Some(
            lines
                .iter()
                .enumerate()
                .map(|(at, line)| if at < MOST_LINES { line } else { "…" })
                .collect::<Vec<_>>()
                .join("\n"),
        )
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
