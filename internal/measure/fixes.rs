//! The fixes in a history, and the commits that wrote the lines which they changed.

use std::ops::Range;

use super::corpus::checked_path;
use super::fix_patterns;
use crate::base::{CommitId, FileFilter, Location, Result, secrets};
use crate::git::{self, Git, LineOrigin, LoggedCommit, Objects, Repo};

const MOST_FILE_BYTES: usize = 512 * 1024;

/// The most that a commit may change in source files.
#[derive(Clone, Copy)]
pub struct SizeLimit {
    pub files: usize,
    /// Added and removed.
    pub lines: usize,
}

/// A commit whose subject says that it mends some behaviour.
pub struct Fix<'a> {
    pub commit: &'a LoggedCommit,
    parent: &'a CommitId,
    /// Each of its source files, before and after.
    pub files: Vec<(ChangedText, ChangedText)>,
}

impl<'a> Fix<'a> {
    /// `None` if the commit is no fix, or changes more than `limit`.
    pub fn read(
        repo: &Repo,
        objects: &Objects,
        commit: &'a LoggedCommit,
        limit: SizeLimit,
    ) -> Result<Option<Self>> {
        let [parent] = &commit.parents[..] else {
            return Ok(None);
        };
        if !fix_patterns::names_a_fix(&commit.subject) {
            return Ok(None);
        }
        let Some(paths) = source_paths_within(repo, [parent, &commit.id], limit)? else {
            return Ok(None);
        };
        let mut files = Vec::new();
        for path in paths {
            let old_text = small_text(objects, parent, &path);
            let (Some(old_text), Some(new_text)) =
                (old_text, small_text(objects, &commit.id, &path))
            else {
                continue;
            };
            let patch = diff(repo, [parent, &commit.id], &["--unified=0", "--text"])
                .arg(format!(":(literal){path}"))
                .text()?;
            let (removed, added) = patch.lines().filter_map(hunk_ranges).unzip();
            let old = ChangedText { path: path.clone(), text: old_text, changed: removed };
            files.push((old, ChangedText { path, text: new_text, changed: added }));
        }
        Ok(Some(Self { commit, parent, files }))
    }

    pub fn subject(&self) -> String {
        secrets::mask(&self.commit.subject)
    }

    /// Where the lines of logic that it changed come from, back to `floor`. A fix that only adds lines,
    /// such as a missing check, points to the commit that wrote the lines on both sides of them.
    pub fn origins(&self, repo: &Repo, floor: Option<&CommitId>) -> Result<Vec<LineOrigin>> {
        let only_adds = self.files.iter().all(|(old, _)| old.changed_logic().is_empty());
        let mut origins = Vec::new();
        for (old, new) in self.files.iter().filter(|(old, new)| !old.has_code_of(new)) {
            let blame = |lines: &[usize]| git::blame(repo, self.parent, &old.path, lines, floor);
            if !only_adds {
                origins.extend(blame(&old.changed_logic())?);
                continue;
            }
            let logic = new.changed_logic();
            for (gap, added) in old.changed.iter().zip(&new.changed) {
                if logic.iter().any(|line| added.contains(&(line - 1)))
                    && let [before, after] = &blame(&old.code_around(gap))?[..]
                    && before.commit == after.commit
                {
                    origins.push(after.clone());
                }
            }
        }
        Ok(origins)
    }
}

fn diff(repo: &Repo, [from, to]: [&CommitId; 2], format: &[&str]) -> Git {
    let git = repo.git().args(["diff-tree", "-r", "--no-renames"]).args(format);
    git.args([from.as_str(), to.as_str(), "--"])
}

/// The source files that differ between two commits, unless too much does.
pub fn source_paths_within(
    repo: &Repo,
    commits: [&CommitId; 2],
    limit: SizeLimit,
) -> Result<Option<Vec<String>>> {
    let listing = diff(repo, commits, &["--numstat", "-z"]).text()?;
    let mut paths = Vec::new();
    let mut lines = 0;
    for entry in listing.split_terminator('\0') {
        let fields: Vec<&str> = entry.splitn(3, '\t').collect();
        let [added, removed, path] = fields[..] else {
            continue;
        };
        // A binary file has dashes for its counts.
        if let (Ok(added), Ok(removed)) = (added.parse::<usize>(), removed.parse::<usize>())
            && fix_patterns::is_source(path)
            && checked_path(path).as_deref() == Ok(path)
        {
            lines += added + removed;
            paths.push(path.to_owned());
        }
    }
    if paths.len() > limit.files || lines > limit.lines {
        return Ok(None);
    }
    Ok(Some(paths))
}

/// A file as a model may see it. One that is named like a secret has no text.
fn small_text(objects: &Objects, commit: &CommitId, path: &str) -> Option<String> {
    let text = git::redacted_file(objects, commit, path, &FileFilter::default())?;
    Some(text).filter(|text| text.len() <= MOST_FILE_BYTES)
}

/// The old and the new lines that a header such as `@@ -3,0 +4,2 @@` gives.
fn hunk_ranges(line: &str) -> Option<(Range<usize>, Range<usize>)> {
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let new = rest.split(' ').next()?;
    Some((line_range(old)?, line_range(new)?))
}

/// `4,2` or `4` as lines counted from 0.
fn line_range(written: &str) -> Option<Range<usize>> {
    let (start, length) = written.split_once(',').unwrap_or((written, "1"));
    let start: usize = start.parse().ok()?;
    let length: usize = length.parse().ok()?;
    // An empty side is numbered by the line before it.
    let start = if length == 0 { start } else { start.saturating_sub(1) };
    Some(start..start + length)
}

/// A source file on one side of a fix.
pub struct ChangedText {
    pub path: String,
    pub text: String,
    /// The lines that the other side lacks, from 0. An empty range marks where it has more.
    changed: Vec<Range<usize>>,
}

impl ChangedText {
    fn changed_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let lines = self.text.lines().enumerate();
        lines.filter(|(number, _)| self.changed.iter().any(|range| range.contains(number)))
    }

    /// The changed lines other than comments and Python's docstrings.
    fn changed_code(&self) -> impl Iterator<Item = (usize, &str)> {
        let docstrings = fix_patterns::docstring_lines(&self.text);
        self.changed_lines().filter(move |(number, line)| {
            fix_patterns::is_code(line) && !docstrings.contains(number)
        })
    }

    /// Whether the two differ only in comments and trailing space.
    pub fn has_code_of(&self, other: &Self) -> bool {
        let ours = self.changed_code().map(|(_, line)| line.trim_end());
        let theirs = other.changed_code().map(|(_, line)| line.trim_end());
        ours.eq(theirs)
    }

    pub fn gives_away_the_fix(&self) -> bool {
        let tests_start = self.text.lines().position(|line| line.starts_with("mod tests {"));
        self.changed_lines().any(|(number, line)| {
            tests_start.is_some_and(|start| number >= start)
                || fix_patterns::gives_away_the_fix(line)
        })
    }

    /// The first changed line of logic, or else the place where the other side has more.
    pub fn changed_place(&self) -> Location {
        let index = match self.changed_code().find(|(_, line)| !fix_patterns::is_import(line)) {
            Some((number, _)) => number,
            None => self.changed.last().map_or(0, |range| range.start),
        };
        let line = (index + 1).min(self.text.lines().count()).max(1);
        Location { file: self.path.clone(), line: line as u32 }
    }

    /// The numbers, from 1, of the changed lines of logic.
    fn changed_logic(&self) -> Vec<usize> {
        let logic = self.changed_code().filter(|(_, line)| !fix_patterns::is_import(line));
        logic.map(|(index, _)| index + 1).collect()
    }

    /// The numbers, from 1, of the nearest line of code on each side of `gap`.
    fn code_around(&self, gap: &Range<usize>) -> Vec<usize> {
        let code = self.text.lines().enumerate().filter(|(_, line)| fix_patterns::is_code(line));
        let indices: Vec<usize> = code.map(|(index, _)| index).collect();
        let before = indices.iter().rfind(|index| **index < gap.start);
        let after = indices.iter().find(|index| **index >= gap.end);
        before.into_iter().chain(after).map(|index| index + 1).collect()
    }
}
