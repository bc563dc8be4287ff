//! Comparing places across commits: where a line has moved, and what one diff shows of another.

use std::collections::HashMap;

use super::diff::Delta;
use super::hunks::patch;
use super::objects::{Objects, unreadable};
use crate::base::{CommitId, Location, Result};

impl Objects {
    /// Where each of `places` in `from` stands in `to`, through renames and edits. A line that was
    /// rewritten maps to what replaced it; one whose file is gone maps to `None`.
    pub fn follow_lines(
        &self,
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
        for delta in self.deltas(from, to)? {
            let Some(positions) = by_file.get(&*delta.old.path).filter(|_| delta.old.exists())
            else {
                continue;
            };
            let (old, new) = (self.bytes(&delta.old)?, self.bytes(&delta.new)?);
            let edits = Edits::between(&old, &new)?;
            for &at in positions {
                let (file, line) = (delta.new.path.clone(), edits.follow(places[at].line));
                moved[at] = delta.new.exists().then_some(Location { file, line });
            }
        }
        Ok(moved)
    }

    /// A file in which `head` differs from `base` at a place that its diff from `from` does not
    /// show. With `exactly`, any file whose two diffs are not the same counts.
    pub fn hidden_change(
        &self,
        from: &CommitId,
        base: &CommitId,
        head: &CommitId,
        exactly: bool,
    ) -> Result<Option<String>> {
        let shown = self.deltas(from, head)?;
        let shown: HashMap<&str, &Delta> =
            shown.iter().map(|delta| (&*delta.new.path, delta)).collect();
        for delta in self.deltas(base, head)? {
            let is_shown = match shown.get(&*delta.new.path) {
                None => false,
                Some(shown) if shown.old.oid == delta.old.oid => true,
                Some(shown) => !exactly && self.shows(shown, &delta)?,
            };
            if !is_shown {
                return Ok(Some(delta.new.path));
            }
        }
        Ok(None)
    }

    /// Whether every hunk of `other` lies within a hunk of `shown`, which removes lines if it does.
    /// Both end in the same file.
    fn shows(&self, shown: &Delta, other: &Delta) -> Result<bool> {
        let new = self.bytes(&shown.new)?;
        let (one, two) = (self.bytes(&shown.old)?, self.bytes(&other.old)?);
        let shown = Edits::between(&one, &new)?.hunks;
        Ok(Edits::between(&two, &new)?.hunks.iter().all(|[removed, added]| {
            let next = shown.get(shown.partition_point(|[_, seen]| seen.end < added.end));
            next.is_some_and(|[gone, seen]| {
                seen.start <= added.start && (removed.is_empty() || !gone.is_empty())
            })
        }))
    }
}

/// The hunks between two versions of a file, as half-open ranges of old and new lines.
struct Edits<'a> {
    hunks: Vec<[std::ops::Range<u32>; 2]>,
    old: Vec<&'a [u8]>,
    /// The numbers of the added lines, in order, by their text.
    added: HashMap<&'a [u8], Vec<u32>>,
}

impl<'a> Edits<'a> {
    fn between(old: &'a [u8], new: &'a [u8]) -> Result<Self> {
        let patch = patch(old, new, 0)?;
        // An empty side of a hunk is numbered by the line before it.
        let range = |start: u32, lines: u32| start + u32::from(lines == 0)..start + lines.max(1);
        let mut hunks = Vec::new();
        for index in 0..patch.num_hunks() {
            let (hunk, _) = patch.hunk(index).map_err(unreadable)?;
            hunks.push([
                range(hunk.old_start(), hunk.old_lines()),
                range(hunk.new_start(), hunk.new_lines()),
            ]);
        }
        let lines =
            |bytes: &'a [u8]| Vec::from_iter(bytes.split(|b| *b == b'\n').map(<[u8]>::trim_ascii));
        let (new, mut added) = (lines(new), HashMap::<_, Vec<u32>>::new());
        for number in hunks.iter().flat_map(|[_, new]| new.clone()) {
            if let Some(text) =
                new.get(number as usize - 1).filter(|it| it.iter().any(u8::is_ascii_alphanumeric))
            {
                added.entry(*text).or_default().push(number);
            }
        }
        Ok(Self { hunks, old: lines(old), added })
    }

    fn follow(&self, line: u32) -> u32 {
        let before = self.hunks.partition_point(|[old, _]| old.start <= line);
        let Some([old, new]) = self.hunks[..before].last() else {
            return line;
        };
        if line >= old.end {
            return (line - old.end).saturating_add(new.end);
        }
        // The line itself was touched: it may only have been indented, or moved within the file.
        let text = (line as usize).checked_sub(1).and_then(|at| self.old.get(at));
        let same = text.and_then(|it| self.added.get(it)).map_or(&[][..], Vec::as_slice);
        let replacement = (new.start + line - old.start).min(new.end.saturating_sub(1)).max(1);
        let next = same.partition_point(|number| *number < replacement);
        let around = same.iter().skip(next.saturating_sub(1)).take(2).copied();
        around.min_by_key(|number| number.abs_diff(replacement)).unwrap_or(replacement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_followed_through_edits() {
        let follow = |old: &str, new: &str, line| {
            Edits::between(old.as_bytes(), new.as_bytes()).unwrap().follow(line)
        };
        assert_eq!(follow("a\nb\nc\n", "x\ny\na\nb\nc\n", 2), 4, "lines added above");
        assert_eq!(follow("a\nb\nc\n", "a\nb\nx\nc\n", 2), 2, "a line added just below");
        assert_eq!(follow("a\nb\nc\n", "b\nc\n", 3), 2, "a line removed above");
        assert_eq!(follow("a\nb\nc\n", "a\nB\nc\n", 2), 2, "rewritten");
        assert_eq!(follow("a\nb\nc\n", "a\nif x {\n  b\n}\nc\n", 2), 3, "indented");
        assert_eq!(follow("b\nc\nd\ne\n", "c\nd\ne\nb\n", 1), 4, "moved");
    }
}
