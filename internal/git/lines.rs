//! Lines across commits: where a line has moved, which lines a diff shows, and whether one diff
//! shows all that another does.

use std::collections::HashMap;
use std::ops::Range;

use super::diff::{Delta, DiffContext, deltas, patch, visit_lines};
use super::objects::{Objects, unreadable};
use crate::base::{CommitId, Location, Result};

/// Where each of `places` in `from` stands in `to`, through renames and edits. A line that was
/// rewritten maps to what replaced it, and one whose file is gone maps to `None`.
pub fn follow_lines(
    objects: &Objects,
    from: &CommitId,
    to: &CommitId,
    places: &[Location],
) -> Result<Vec<Option<Location>>> {
    let mut moved: Vec<Option<Location>> = places.iter().cloned().map(Some).collect();
    if from == to || places.is_empty() {
        return Ok(moved);
    }
    let mut by_file: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, place) in places.iter().enumerate() {
        by_file.entry(&place.file).or_default().push(position);
    }
    for delta in deltas(objects, from, to)? {
        let Some(positions) = by_file.get(delta.old.path.as_str()) else {
            continue;
        };
        if !delta.old.exists() {
            continue;
        }
        let old = delta.old.bytes(objects)?;
        let new = delta.new.bytes(objects)?;
        let map = LineMap::between(&old, &new)?;
        for &position in positions {
            moved[position] = if delta.new.exists() {
                let line = map.follow(places[position].line);
                Some(Location { file: delta.new.path.clone(), line })
            } else {
                None
            };
        }
    }
    Ok(moved)
}

/// Where a line that a diff shows was before the change.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Before {
    pub old_path: String,
    /// `None` for a line that was added.
    pub old_line: Option<u32>,
}

/// The lines of `head` that the diff from `base` shows as a forge draws it, in the files of `places`.
pub fn on_the_diff(
    objects: &Objects,
    base: &CommitId,
    head: &CommitId,
    places: &[&Location],
) -> Result<HashMap<Location, Before>> {
    let mut shown = HashMap::new();
    for Delta { old, new } in deltas(objects, base, head)? {
        if !new.exists() || places.iter().all(|place| place.file != new.path) {
            continue;
        }
        visit_lines(&old.bytes(objects)?, &new.bytes(objects)?, DiffContext::Narrow, |line| {
            if matches!(line.origin(), '+' | ' ')
                && let Some(number) = line.new_lineno()
            {
                let before = Before { old_path: old.path.clone(), old_line: line.old_lineno() };
                shown.insert(Location { file: new.path.clone(), line: number }, before);
            }
        })?;
    }
    Ok(shown)
}

/// A file in which `head` differs from `base` at a place that its diff from `from` does not show.
/// With `exactly`, any file whose two diffs are not the same counts.
pub fn hidden_change(
    objects: &Objects,
    from: &CommitId,
    base: &CommitId,
    head: &CommitId,
    exactly: bool,
) -> Result<Option<String>> {
    let mut shown_files = HashMap::new();
    for delta in deltas(objects, from, head)? {
        shown_files.insert(delta.new.path.clone(), delta);
    }
    for delta in deltas(objects, base, head)? {
        let is_shown = match shown_files.get(&delta.new.path) {
            None => false,
            Some(shown) if shown.old.has_same_content(&delta.old) => true,
            Some(shown) => !exactly && shows(objects, shown, &delta)?,
        };
        if !is_shown {
            return Ok(Some(delta.new.path));
        }
    }
    Ok(None)
}

/// Whether every hunk of `other` lies within a hunk of `shown`. Both end in the same file.
fn shows(objects: &Objects, shown: &Delta, other: &Delta) -> Result<bool> {
    let new = shown.new.bytes(objects)?;
    let shown_hunks = hunks(&shown.old.bytes(objects)?, &new)?;
    let other_hunks = hunks(&other.old.bytes(objects)?, &new)?;
    Ok(other_hunks.iter().all(|hunk| is_covered(hunk, &shown_hunks)))
}

/// Whether one of `shown` spans the new lines of `hunk`, and removes lines if `hunk` does.
fn is_covered(hunk: &HunkRange, shown: &[HunkRange]) -> bool {
    let position = shown.partition_point(|other| other.new.end < hunk.new.end);
    let Some(other) = shown.get(position) else {
        return false;
    };
    other.new.start <= hunk.new.start && (hunk.old.is_empty() || !other.old.is_empty())
}

/// The lines that a hunk removes, and those that it adds. Numbers start at 1.
struct HunkRange {
    old: Range<u32>,
    new: Range<u32>,
}

/// The hunks between two versions of a file, in order and without context.
fn hunks(old: &[u8], new: &[u8]) -> Result<Vec<HunkRange>> {
    let patch = patch(old, new, 0)?;
    let mut hunks = Vec::new();
    for index in 0..patch.num_hunks() {
        let (hunk, _) = patch.hunk(index).map_err(unreadable)?;
        hunks.push(HunkRange {
            old: line_range(hunk.old_start(), hunk.old_lines()),
            new: line_range(hunk.new_start(), hunk.new_lines()),
        });
    }
    Ok(hunks)
}

fn line_range(start: u32, count: u32) -> Range<u32> {
    if count == 0 {
        // Git numbers an empty side of a hunk by the line before it.
        return start + 1..start + 1;
    }
    start..start + count
}

/// Maps the line numbers of one version of a file to those of another.
struct LineMap<'a> {
    hunks: Vec<HunkRange>,
    old_lines: Vec<&'a [u8]>,
    /// The numbers of the added lines, in order, by their text. Lines of mere punctuation are left
    /// out, since they would match anywhere.
    added: HashMap<&'a [u8], Vec<u32>>,
}

impl<'a> LineMap<'a> {
    fn between(old: &'a [u8], new: &'a [u8]) -> Result<Self> {
        let hunks = hunks(old, new)?;
        let new_lines = trimmed_lines(new);
        let mut added: HashMap<&[u8], Vec<u32>> = HashMap::new();
        for hunk in &hunks {
            for number in hunk.new.clone() {
                if let Some(text) = line_at(&new_lines, number)
                    && text.iter().any(u8::is_ascii_alphanumeric)
                {
                    added.entry(text).or_default().push(number);
                }
            }
        }
        Ok(Self { hunks, old_lines: trimmed_lines(old), added })
    }

    fn follow(&self, line: u32) -> u32 {
        let started = self.hunks.partition_point(|hunk| hunk.old.start <= line);
        let Some(HunkRange { old, new }) = self.hunks[..started].last() else {
            return line;
        };
        if line >= old.end {
            return (line - old.end).saturating_add(new.end);
        }
        let replacement = (new.start + line - old.start).min(new.end.saturating_sub(1)).max(1);
        // The line itself was touched, but it may only have been indented or moved within the file.
        let Some(same_text) = line_at(&self.old_lines, line).and_then(|text| self.added.get(text))
        else {
            return replacement;
        };
        let next = same_text.partition_point(|number| *number < replacement);
        let neighbours = same_text.iter().skip(next.saturating_sub(1)).take(2).copied();
        neighbours.min_by_key(|number| number.abs_diff(replacement)).unwrap_or(replacement)
    }
}

fn trimmed_lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect()
}

fn line_at<'a>(lines: &[&'a [u8]], number: u32) -> Option<&'a [u8]> {
    lines.get(number.checked_sub(1)? as usize).copied()
}

#[cfg(test)]
mod tests {
    use super::LineMap;

    #[test]
    fn lines_are_followed_through_edits() {
        for (old, new, line, expected, edit) in [
            ("a\nb\nc\n", "x\ny\na\nb\nc\n", 2, 4, "lines added above"),
            ("a\nb\nc\n", "a\nb\nx\nc\n", 2, 2, "a line added just below"),
            ("a\nb\nc\n", "b\nc\n", 3, 2, "a line removed above"),
            ("a\nb\nc\n", "a\nB\nc\n", 2, 2, "rewritten"),
            ("a\nb\nc\n", "a\nif x {\n  b\n}\nc\n", 2, 3, "indented"),
            ("b\nc\nd\ne\n", "c\nd\ne\nb\n", 1, 4, "moved"),
        ] {
            let map = LineMap::between(old.as_bytes(), new.as_bytes()).unwrap();
            assert_eq!(map.follow(line), expected, "{edit}");
        }
    }
}
