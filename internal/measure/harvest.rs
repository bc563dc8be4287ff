//! `calibrate harvest`: a corpus from a repository's own history. Its labels are noisy.
//!
//! A small fix commit gives two cases: the fix is a good one, and undoing it is a bad one. Both are
//! cut down to the same source files and carry the same claim, so that only the direction of the
//! change tells them apart. A finding that a person marked gives one case: a bad one if it is true,
//! and a good one if it is false.

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;

use super::corpus::{Case, CaseChange, CaseFiles, Claim, Label, checked_path};
use super::fix_patterns;
use crate::base::{CommitId, Location, Result};
use crate::git::{Git, Objects, Repo};
use crate::run::store::Store;
use crate::run::{self, Finding, Resolution, Round, Run, Stored};

const MOST_FILES: usize = 2;
/// Lines added and removed in source files.
const MOST_LINES: usize = 20;
const MOST_FILE_BYTES: usize = 256 * 1024;

#[derive(Debug, Default, Serialize)]
pub struct Harvest {
    /// The commits that were looked at, newest first, before there were enough fixes.
    pub commits: usize,
    /// Each gave a good case and a bad one.
    pub fixes: usize,
    /// Each gave one case.
    pub marks: usize,
    pub warnings: Vec<String>,
    pub cases: Vec<Case>,
}

impl Harvest {
    /// The newest `most_fixes` small fixes in the history of HEAD, and every marked finding.
    pub fn gather(repo: &Repo, most_fixes: usize) -> Result<Self> {
        let mut harvest = Self::default();
        harvest.add_fixes(repo, most_fixes)?;
        harvest.add_marks(repo)?;
        Ok(harvest)
    }

    fn add_fixes(&mut self, repo: &Repo, most_fixes: usize) -> Result<()> {
        let objects = repo.objects()?;
        // A fix that was cherry-picked onto another branch is still one fix.
        let mut subjects = HashSet::new();
        for commit in single_parent_commits(repo)? {
            if self.fixes == most_fixes {
                break;
            }
            self.commits += 1;
            if fix_patterns::names_a_fix(&commit.subject)
                && let Some(pair) = commit.cases(repo, &objects)?
                && subjects.insert(commit.subject)
            {
                self.fixes += 1;
                self.cases.extend(pair);
            }
        }
        Ok(())
    }

    fn add_marks(&mut self, repo: &Repo) -> Result<()> {
        for dir in Store::new(&repo.common_dir).all()? {
            if !dir.has_state() {
                continue;
            }
            match run::load(&dir) {
                Ok(Stored::Validate(run)) => self.add_marks_of_run(repo, &run)?,
                Ok(Stored::Pipeline(_)) => {}
                Err(error) => self.warnings.push(format!("skipped a run: {error}")),
            }
        }
        Ok(())
    }

    fn add_marks_of_run(&mut self, repo: &Repo, run: &Run) -> Result<()> {
        for round in &run.rounds {
            // A mark is on every finding of its defect, and the same words make only one case.
            let mut seen = HashSet::new();
            let mut cases = Vec::new();
            for (_, finding) in round.placed_findings() {
                if seen.insert((&finding.at, &finding.text, finding.marked())) {
                    cases.extend(case_of_mark(run, round, finding));
                }
            }
            if cases.is_empty() {
                continue;
            }
            if repo.find(run.base.as_str())?.is_none() || repo.find(round.head.as_str())?.is_none()
            {
                self.warnings.push(format!(
                    "skipped the marks of run {}, round {}: its commits are gone",
                    run.run, round.round
                ));
                continue;
            }
            self.marks += cases.len();
            self.cases.extend(cases);
        }
        Ok(())
    }
}

fn case_of_mark(run: &Run, round: &Round, finding: &Finding) -> Option<Case> {
    let is_true = finding.marked()?;
    let at = finding.at.as_ref()?;
    checked_path(&at.file).ok()?;
    Some(Case {
        name: format!("{}-{}", run.run, finding.id?),
        label: if is_true { Label::Bad } else { Label::Good },
        claim: Some(Claim::new(at.clone(), finding.text.clone())),
        defects: Vec::new(),
        change: CaseChange::Commits {
            repo: None,
            base: run.base.to_string(),
            head: round.head.to_string(),
        },
        // One false finding does not make a change clean while another may be true.
        claim_only: !is_true && round.placed_findings().any(|(_, other)| may_be_real(other)),
    })
}

fn may_be_real(finding: &Finding) -> bool {
    match finding.marked() {
        Some(is_true) => is_true,
        None => !matches!(finding.resolution, Some(Resolution::Rejected | Resolution::Struck)),
    }
}

/// A commit with one parent, which may be a fix.
struct FixCandidate {
    id: CommitId,
    parent: CommitId,
    subject: String,
}

/// Those of HEAD's history, newest first.
fn single_parent_commits(repo: &Repo) -> Result<Vec<FixCandidate>> {
    let head = &repo.head()?.commit;
    let listing = repo
        .git()
        .args(["rev-list", "--min-parents=1", "--max-parents=1"])
        .args(["--encoding=UTF-8", "--format=%H %P %s", head.as_str(), "--"])
        .text()?;
    // Git heads each entry with `commit <id>`, which does not parse and so drops out.
    Ok(listing.lines().filter_map(FixCandidate::parse).collect())
}

impl FixCandidate {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(3, ' ');
        Some(Self {
            id: fields.next()?.parse().ok()?,
            parent: fields.next()?.parse().ok()?,
            subject: fields.next()?.to_owned(),
        })
    }

    /// The good case and the bad one, if this is a small fix to code.
    fn cases(&self, repo: &Repo, objects: &Objects) -> Result<Option<[Case; 2]>> {
        let Some(paths) = self.source_paths_if_small(repo)? else {
            return Ok(None);
        };
        let mut broken = Vec::new();
        let mut fixed = Vec::new();
        for path in paths {
            let Some((old, new)) = self.versions(repo, objects, path)? else {
                return Ok(None);
            };
            broken.push(old);
            fixed.push(new);
        }
        if broken.iter().chain(&fixed).any(ChangedText::gives_away_the_fix) {
            return Ok(None);
        }
        let Some((old, new)) = broken.iter().zip(&fixed).find(|(old, new)| !old.has_code_of(new))
        else {
            return Ok(None);
        };
        let good = self.case(Label::Good, new.changed_place(), &broken, &fixed);
        let bad = self.case(Label::Bad, old.changed_place(), &fixed, &broken);
        Ok(Some([good, bad]))
    }

    fn case(
        &self,
        label: Label,
        at: Location,
        before: &[ChangedText],
        after: &[ChangedText],
    ) -> Case {
        let direction = match label {
            Label::Good => "fix",
            Label::Bad => "reverse",
        };
        Case {
            name: format!("{:.12}-{direction}", self.id),
            label,
            claim: Some(Claim::new(at, self.subject.clone())),
            defects: Vec::new(),
            change: CaseChange::Files { before: case_files(before), after: case_files(after) },
            claim_only: false,
        }
    }

    fn diff(&self, repo: &Repo, format: &[&str]) -> Git {
        let git = repo.git().args(["diff-tree", "-r", "--no-renames"]).args(format);
        git.args([self.parent.as_str(), self.id.as_str(), "--"])
    }

    /// The source files that it touches, unless it touches too much.
    fn source_paths_if_small(&self, repo: &Repo) -> Result<Option<Vec<String>>> {
        let listing = self.diff(repo, &["--numstat", "-z"]).text()?;
        let mut paths = Vec::new();
        let mut lines = 0;
        for entry in listing.split_terminator('\0') {
            let fields: Vec<&str> = entry.splitn(3, '\t').collect();
            let [added, removed, path] = fields[..] else {
                return Ok(None);
            };
            if !fix_patterns::is_source(path) {
                continue;
            }
            // A binary file has dashes for its counts.
            let (Ok(added), Ok(removed)) = (added.parse::<usize>(), removed.parse::<usize>())
            else {
                return Ok(None);
            };
            if checked_path(path).as_deref() != Ok(path) {
                return Ok(None);
            }
            lines += added + removed;
            paths.push(path.to_owned());
        }
        if paths.len() > MOST_FILES || lines > MOST_LINES {
            return Ok(None);
        }
        Ok(Some(paths))
    }

    /// A file before and after, if it is text of a fair size on both sides.
    fn versions(
        &self,
        repo: &Repo,
        objects: &Objects,
        path: String,
    ) -> Result<Option<(ChangedText, ChangedText)>> {
        let Some(old_text) = small_text(objects, &self.parent, &path) else {
            return Ok(None);
        };
        let Some(new_text) = small_text(objects, &self.id, &path) else {
            return Ok(None);
        };
        let patch =
            self.diff(repo, &["--unified=0", "--text"]).arg(format!(":(literal){path}")).text()?;
        let (removed, added) = patch.lines().filter_map(hunk_ranges).unzip();
        let old = ChangedText { path: path.clone(), text: old_text, changed: removed };
        let new = ChangedText { path, text: new_text, changed: added };
        Ok(Some((old, new)))
    }
}

fn small_text(objects: &Objects, commit: &CommitId, path: &str) -> Option<String> {
    // A submodule has no bytes, and a file over the reader's limit is far over ours.
    let bytes = objects.file(commit, path).ok()??;
    String::from_utf8(bytes).ok().filter(|text| text.len() <= MOST_FILE_BYTES)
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
struct ChangedText {
    path: String,
    text: String,
    /// The lines that the other side lacks, from 0. An empty range marks where it has more.
    changed: Vec<Range<usize>>,
}

fn case_files(versions: &[ChangedText]) -> CaseFiles {
    versions.iter().map(|file| (file.path.clone(), file.text.clone())).collect()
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
    fn has_code_of(&self, other: &Self) -> bool {
        let ours = self.changed_code().map(|(_, line)| line.trim_end());
        let theirs = other.changed_code().map(|(_, line)| line.trim_end());
        ours.eq(theirs)
    }

    fn gives_away_the_fix(&self) -> bool {
        let tests_start = self.text.lines().position(|line| line.starts_with("mod tests {"));
        self.changed_lines().any(|(number, line)| {
            tests_start.is_some_and(|start| number >= start)
                || fix_patterns::gives_away_the_fix(line)
        })
    }

    /// The first changed line of logic, or else the place where the other side has more.
    fn changed_place(&self) -> Location {
        let index = match self.changed_code().find(|(_, line)| !fix_patterns::is_import(line)) {
            Some((number, _)) => number,
            None => self.changed.last().map_or(0, |range| range.start),
        };
        let line = (index + 1).min(self.text.lines().count()).max(1);
        Location { file: self.path.clone(), line: line as u32 }
    }
}
