//! The code that findings cite, read from git objects.
//!
//! A report is still worth having when a commit has been pruned, so whatever cannot be read is
//! simply absent.

use std::collections::{BTreeMap, HashMap};

use super::model::defects::DefectReport;
use super::model::review::ReviewReport;
use super::terminal::Tone;
use crate::base::{CommitId, FileChange, FileFilter, Location, text};
use crate::git::{self, DiffContext, Objects};
use crate::run::FindingStatus;

/// How many lines are shown on each side of the cited ones.
const CONTEXT_LINES: usize = 4;
/// The most that is shown of a citation or of a fix.
const MOST_LINES: usize = 60;
const MOST_LINE_LENGTH: usize = 300;

/// The changed files between two commits, by path.
type ChangedFiles = BTreeMap<String, FileChange>;

/// Reads each file and each diff once.
pub struct SourceReader<'a> {
    objects: &'a Objects,
    /// Which files may be shown. Without it, none is.
    filter: Option<&'a FileFilter>,
    files: HashMap<(CommitId, String), Vec<String>>,
    diffs: HashMap<(CommitId, CommitId), Option<ChangedFiles>>,
}

impl<'a> SourceReader<'a> {
    pub fn new(objects: &'a Objects, filter: Option<&'a FileFilter>) -> Self {
        Self { objects, filter, files: HashMap::new(), diffs: HashMap::new() }
    }

    /// The cited lines and a few around them, each with its number.
    pub fn excerpt(
        &mut self,
        commit: &CommitId,
        at: &Location,
        end_line: Option<u32>,
    ) -> Vec<(usize, String)> {
        let first = at.line as usize;
        let last = end_line.map_or(first, |end| (end as usize).min(first + MOST_LINES));
        let numbered = (1..).zip(self.lines(commit, &at.file));
        numbered
            .take(last + CONTEXT_LINES)
            .skip(first.saturating_sub(CONTEXT_LINES + 1))
            .map(|(number, line)| (number, shown_line(line)))
            .collect()
    }

    /// What the commit `fix` changed for a finding in `head`: the hunks of the cited file, the nearest
    /// first, or else those of the other files.
    pub fn fix(&mut self, head: &CommitId, fix: &CommitId, at: &Location) -> Option<String> {
        let files = self.diff(head, fix)?;
        let Some(hunks) = files.get(&at.file).and_then(FileChange::hunks) else {
            return Some(all_hunks(files));
        };
        let lines = hunks_by_distance(hunks, at.line).into_iter().flatten();
        Some(first_lines(lines.map(|line| text::clip(line, MOST_LINE_LENGTH))))
    }

    /// The hunk between `base` and `head` that is nearest to a finding.
    pub fn nearest_hunk(
        &mut self,
        base: &CommitId,
        head: &CommitId,
        at: &Location,
    ) -> Option<String> {
        let files = self.diff(base, head)?;
        let Some(hunks) = files.get(&at.file).and_then(FileChange::hunks) else {
            return Some(all_hunks(files));
        };
        let hunk = hunks_by_distance(hunks, at.line).into_iter().next().unwrap_or_default();
        // A long hunk, such as a new file, is shown from a little above the finding.
        let near = hunk.into_iter().skip_while(|line| {
            distance(line, at.line).is_none_or(|lines| lines as usize > MOST_LINES / 4)
        });
        Some(first_lines(near.map(|line| text::clip(line, MOST_LINE_LENGTH))))
    }

    /// One line, without its indentation.
    fn line(&mut self, commit: &CommitId, at: &Location) -> Option<String> {
        let index = at.line.checked_sub(1)? as usize;
        Some(self.lines(commit, &at.file).get(index)?.trim().to_owned())
    }

    /// The lines of a file. One that is missing or withheld has none.
    fn lines(&mut self, commit: &CommitId, path: &str) -> &[String] {
        self.files.entry((commit.clone(), path.to_owned())).or_insert_with(|| {
            let text = self
                .filter
                .and_then(|filter| git::redacted_file(self.objects, commit, path, filter));
            text.unwrap_or_default().lines().map(str::to_owned).collect()
        })
    }

    fn diff(&mut self, from: &CommitId, to: &CommitId) -> Option<&ChangedFiles> {
        let files = self.diffs.entry((from.clone(), to.clone())).or_insert_with(|| {
            let changes =
                git::changes(self.objects, from, to, self.filter?, DiffContext::Narrow).ok()?;
            Some(changes.into_iter().map(|change| (change.path.clone(), change)).collect())
        });
        files.as_ref()
    }

    /// Where each of `places` in `from` is in `to`; `None` where that cannot be told.
    fn follow(&self, from: &CommitId, to: &CommitId, places: &[Location]) -> Vec<Option<Location>> {
        if from == to {
            return places.iter().cloned().map(Some).collect();
        }
        git::follow_lines(self.objects, from, to, places)
            .unwrap_or_else(|_| vec![None; places.len()])
    }
}

/// The colour of a line of a numbered hunk: good if it was added, and bad if it was removed.
pub fn diff_line_tone(line: &str) -> Tone {
    let after_number = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.starts_with(" +") {
        Tone::Good
    } else if line.starts_with("      -") {
        Tone::Bad
    } else {
        Tone::Dim
    }
}

fn shown_line(line: &str) -> String {
    text::spelt_out(&text::clip(line, MOST_LINE_LENGTH))
}

/// How far a line of a numbered hunk is from the line `cited`; `None` if it has no number.
fn distance(line: &str, cited: u32) -> Option<u32> {
    let number: u32 = line.split_whitespace().next()?.parse().ok()?;
    Some(number.abs_diff(cited))
}

/// The lines of each hunk, starting with the hunk that is nearest to the line `cited`.
fn hunks_by_distance(hunks: &str, cited: u32) -> Vec<Vec<&str>> {
    let lines: Vec<&str> = hunks.lines().collect();
    let mut hunks: Vec<Vec<&str>> =
        lines.chunk_by(|_, next| !next.starts_with("@@")).map(<[&str]>::to_vec).collect();
    hunks.sort_by_cached_key(|hunk| {
        hunk.iter().filter_map(|line| distance(line, cited)).min().unwrap_or(u32::MAX)
    });
    hunks
}

/// The hunks of every file, each under its path.
fn all_hunks(files: &ChangedFiles) -> String {
    let lines = files.values().flat_map(|file| {
        std::iter::once(file.path.as_str()).chain(file.hunks().unwrap_or_default().lines())
    });
    first_lines(lines.map(shown_line))
}

/// Joins the first of `lines`, with an ellipsis if there are more.
fn first_lines(mut lines: impl Iterator<Item = String>) -> String {
    let mut kept: Vec<String> = lines.by_ref().take(MOST_LINES).collect();
    if lines.next().is_some() {
        kept.push("…".to_owned());
    }
    kept.join("\n")
}

/// A defect at its place in the commit that the user has.
pub struct DefectInCommit<'a> {
    pub defect: &'a DefectReport,
    /// Its place in the commit that it was raised on.
    pub cited: &'a Location,
    /// `None` if that commit lacks the file, or the commits are gone.
    pub at: Option<Location>,
    /// What that commit has on the line.
    pub code: Option<String>,
}

/// The defects of `review` that have a place and that the user's commit still has, in the same order.
pub fn defects_in_users_commit<'a>(
    review: &'a ReviewReport,
    objects: &Objects,
) -> Vec<DefectInCommit<'a>> {
    let commits = &review.commits;
    let mut sources = SourceReader::new(objects, commits.filter.as_ref());
    let places = follow_to_users_commit(review, &sources);
    let mut found = Vec::new();
    for (defect, at) in review.defects.iter().zip(places) {
        let Some(cited) = &defect.at else { continue };
        let code = at.as_ref().and_then(|at| sources.line(&commits.users, at));
        // A fix helps only once it lands. Until then the defect is in the user's commit, unless an
        // earlier fix wrote the line.
        let met_a_fix = matches!(defect.status, FindingStatus::Applied | FindingStatus::Unknown);
        let is_mended =
            met_a_fix && (commits.has_landed || code != sources.line(&defect.head, cited));
        let is_gone = is_mended || defect.status == FindingStatus::Closed;
        if !is_gone {
            found.push(DefectInCommit { defect, cited, at, code });
        }
    }
    found
}

/// The place of each defect in the user's commit. Following lines takes a diff, so all the defects
/// of one commit are followed together.
fn follow_to_users_commit(review: &ReviewReport, sources: &SourceReader) -> Vec<Option<Location>> {
    let mut by_commit: HashMap<&CommitId, (Vec<usize>, Vec<Location>)> = HashMap::new();
    for (position, defect) in review.defects.iter().enumerate() {
        if let Some(at) = &defect.at {
            let (positions, cited) = by_commit.entry(&defect.head).or_default();
            positions.push(position);
            cited.push(at.clone());
        }
    }
    let mut places = vec![None; review.defects.len()];
    for (commit, (positions, cited)) in by_commit {
        let followed = sources.follow(commit, &review.commits.users, &cited);
        for (position, place) in positions.into_iter().zip(followed) {
            places[position] = place;
        }
    }
    places
}
