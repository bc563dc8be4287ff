//! Cases from fix commits: the fix is a good case, and undoing it is a bad one.
//!
//! Both are cut down to the same source files and carry the same claim, so that only the direction
//! of the change tells them apart.

use std::ops::Range;

use super::focus;
use crate::base::{CommitId, Location, Result};
use crate::git::{Git, Objects, Repo};
use crate::measure::corpus::{Case, Change, Claim, Label, checked_path};

const MOST_FILES: usize = 2;
/// Lines added and removed in source files.
const MOST_LINES: usize = 20;
const MOST_FILE_BYTES: usize = 256 * 1024;

pub struct Commit {
    pub id: CommitId,
    parent: CommitId,
    pub subject: String,
}

/// A source file on one side of a fix.
struct Side {
    path: String,
    text: String,
    /// The lines that the other side lacks, from 0. An empty range marks where it has more.
    changed: Vec<Range<usize>>,
}

/// The commits of `head`'s history that have one parent, newest first.
pub fn commits(repo: &Repo, head: &CommitId) -> Result<Vec<Commit>> {
    let git = repo.git().args(["rev-list", "--min-parents=1", "--max-parents=1"]);
    let git = git.args(["--encoding=UTF-8", "--format=%H %P %s", head.as_str(), "--"]);
    // Git heads each entry with `commit <id>`, which does not parse and so drops out.
    let parse = |line: &str| {
        let mut fields = line.splitn(3, ' ');
        Some(Commit {
            id: fields.next()?.parse().ok()?,
            parent: fields.next()?.parse().ok()?,
            subject: fields.next()?.to_owned(),
        })
    };
    Ok(git.text()?.lines().filter_map(parse).collect())
}

impl Commit {
    /// The good case and the bad one, if this is a small fix to code.
    pub fn cases(&self, repo: &Repo, objects: &Objects) -> Result<Option<[Case; 2]>> {
        let (mut broken, mut fixed) = (Vec::new(), Vec::new());
        for path in self.small_change(repo)?.unwrap_or_default() {
            let Some([old, new]) = self.sides(repo, objects, path)? else {
                return Ok(None);
            };
            broken.push(old);
            fixed.push(new);
        }
        if broken.iter().chain(&fixed).any(Side::gives_away_the_fix) {
            return Ok(None);
        }
        let changes_code = |old: &Side, new: &Side| {
            let [old, new] = [old, new].map(|side| side.code().map(|(_, line)| line.trim_end()));
            old.ne(new)
        };
        let mut files = broken.iter().zip(&fixed);
        Ok(files.find(|(old, new)| changes_code(old, new)).map(|(old, new)| {
            [
                self.case("fix", Label::Good, new.place(), &broken, &fixed),
                self.case("reverse", Label::Bad, old.place(), &fixed, &broken),
            ]
        }))
    }

    fn case(
        &self,
        kind: &str,
        label: Label,
        at: Location,
        before: &[Side],
        after: &[Side],
    ) -> Case {
        let files =
            |sides: &[Side]| sides.iter().map(|it| (it.path.clone(), it.text.clone())).collect();
        Case {
            name: format!("{:.12}-{kind}", self.id),
            label,
            claim: Some(Claim::new(at, self.subject.clone())),
            defects: Vec::new(),
            change: Change::Files { before: files(before), after: files(after) },
            claim_only: false,
        }
    }

    fn diff(&self, repo: &Repo, format: &[&str]) -> Git {
        let git = repo.git().args(["diff-tree", "-r", "--no-renames"]).args(format);
        git.args([self.parent.as_str(), self.id.as_str(), "--"])
    }

    /// The source files that it touches, unless it touches too much.
    fn small_change(&self, repo: &Repo) -> Result<Option<Vec<String>>> {
        let listing = self.diff(repo, &["--numstat", "-z"]).text()?;
        let (mut paths, mut lines) = (Vec::new(), 0);
        for entry in listing.split_terminator('\0') {
            let mut fields = entry.splitn(3, '\t');
            // A binary file has dashes for its counts.
            let mut number = || fields.next()?.parse::<usize>().ok();
            let counts = number().zip(number());
            let path = fields.next().unwrap_or_default();
            match counts {
                _ if !focus::is_source(path) => continue,
                Some((added, removed)) if checked_path(path).as_deref() == Ok(path) => {
                    lines += added + removed;
                }
                _ => return Ok(None),
            }
            paths.push(path.to_owned());
        }
        Ok((paths.len() <= MOST_FILES && lines <= MOST_LINES).then_some(paths))
    }

    /// A file before and after, if it is text of a fair size on both sides.
    fn sides(&self, repo: &Repo, objects: &Objects, path: String) -> Result<Option<[Side; 2]>> {
        // A submodule has no bytes, and a file over the reader's limit is far over ours.
        let text = |commit| {
            let bytes = objects.file(commit, &path).ok()??;
            String::from_utf8(bytes).ok().filter(|it| it.len() <= MOST_FILE_BYTES)
        };
        let Some((old, new)) = text(&self.parent).zip(text(&self.id)) else {
            return Ok(None);
        };
        let patch = self.diff(repo, &["--unified=0", "--text"]);
        let patch = patch.arg(format!(":(literal){path}")).text()?;
        let (removed, added) = patch.lines().filter_map(hunk_ranges).unzip();
        let side = |(text, changed)| Side { path: path.clone(), text, changed };
        Ok(Some([(old, removed), (new, added)].map(side)))
    }
}

/// The old and the new lines that a header such as `@@ -3,0 +4,2 @@` gives.
fn hunk_ranges(line: &str) -> Option<(Range<usize>, Range<usize>)> {
    let range = |written: &str| {
        let (start, length) = written.split_once(',').unwrap_or((written, "1"));
        let (start, length): (usize, usize) = (start.parse().ok()?, length.parse().ok()?);
        // An empty side is numbered by the line before it.
        let start = start.saturating_sub(length.min(1));
        Some(start..start + length)
    };
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    range(old).zip(range(rest.split(' ').next()?))
}

impl Side {
    fn changed_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let is_changed = |at: &usize| self.changed.iter().any(|range| range.contains(at));
        self.text.lines().enumerate().filter(move |(at, _)| is_changed(at))
    }

    /// The changed lines other than comments and Python's docstrings.
    fn code(&self) -> impl Iterator<Item = (usize, &str)> {
        let prose = focus::docstring_lines(&self.text);
        self.changed_lines().filter(move |(at, line)| focus::is_code(line) && !prose.contains(at))
    }

    fn gives_away_the_fix(&self) -> bool {
        let opens_tests = |line: &str| line.starts_with("mod tests {");
        let tests = self.text.lines().position(opens_tests).unwrap_or(usize::MAX);
        (self.changed_lines()).any(|(at, line)| at >= tests || focus::gives_away_the_fix(line))
    }

    /// The first changed line of logic, or else the place where the other side has more.
    fn place(&self) -> Location {
        let logic = self.code().find(|(_, line)| !focus::is_import(line));
        let gap = || self.changed.last().map(|range| range.start);
        let at = logic.map(|(at, _)| at).or_else(gap).unwrap_or(0);
        let line = (at + 1).min(self.text.lines().count()).max(1);
        Location { file: self.path.clone(), line: line as u32 }
    }
}
