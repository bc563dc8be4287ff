//! Recognising some lines of code again, wherever they have moved, without keeping their text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::text;

/// How many lines on each side tell one copy of the cited lines from another.
const AROUND: usize = 8;
/// How many of those must have come along for the lines to be recognised in another file.
const FOR_ANOTHER_FILE: usize = 3;

/// A file, as the hash of each line.
pub struct Lines(Vec<String>);

impl Lines {
    pub fn of(bytes: &[u8]) -> Self {
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        Self(lines.map(|line| format!("{:.12}", text::digest(line.trim_ascii_end()))).collect())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Anchor {
    cited: Vec<String>,
    /// The nearest first.
    above: Vec<String>,
    below: Vec<String>,
    /// How often the cited lines stood in their file, and which of those copies was meant.
    copies: usize,
    copy: usize,
    /// The most that the surroundings of another copy had in common with these.
    rival: usize,
}

/// Where an anchor's lines are now, counted from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub cited: Range<usize>,
    /// With the lines around them that are unchanged too.
    pub unchanged: Range<usize>,
}

impl Place {
    /// Whether a citation meets the cited lines, and takes in no line that has changed.
    pub fn holds(&self, first: u32, last: u32) -> bool {
        let first = first as usize;
        let last = last as usize;
        first < self.cited.end
            && last >= self.cited.start
            && self.unchanged.contains(&first)
            && self.unchanged.contains(&last)
    }

    fn context(&self) -> usize {
        self.unchanged.len() - self.cited.len()
    }
}

impl Anchor {
    /// `None` if the file has no line `first`.
    pub fn at(Lines(file): &Lines, first: u32, last: u32) -> Option<Self> {
        let start = (first as usize).checked_sub(1)?;
        let end = file.len().min(last as usize);
        let mut anchor = Self {
            cited: file.get(start..end).filter(|lines| !lines.is_empty())?.to_vec(),
            above: file[..start].iter().rev().take(AROUND).cloned().collect(),
            below: file[end..].iter().take(AROUND).cloned().collect(),
            copies: 0,
            copy: 0,
            rival: 0,
        };
        let mut copies = anchor.copies_in(file);
        anchor.copies = copies.len();
        anchor.copy = copies.iter().position(|copy| copy.cited.start == start + 1)?;
        copies.remove(anchor.copy);
        anchor.rival = copies.iter().map(Place::context).max().unwrap_or_default();
        Some(anchor)
    }

    fn copies_in(&self, file: &[String]) -> Vec<Place> {
        let mut copies = Vec::new();
        for (start, lines) in file.windows(self.cited.len().max(1)).enumerate() {
            if lines != self.cited {
                continue;
            }
            let end = start + self.cited.len();
            let above =
                file[..start].iter().rev().zip(&self.above).take_while(|(a, b)| a == b).count();
            let below = file[end..].iter().zip(&self.below).take_while(|(a, b)| a == b).count();
            copies.push(Place {
                cited: start + 1..end + 1,
                unchanged: start + 1 - above..end + 1 + below,
            });
        }
        copies
    }

    /// The lines in their own file, if they are still there and can be told from any copy of them.
    pub fn find(&self, Lines(file): &Lines) -> Option<Place> {
        // Lines that stand among other lines now, and whose own neighbours are gone, are other code.
        let has_only_moved = [&self.above, &self.below]
            .into_iter()
            .filter_map(|side| side.first())
            .all(|line| file.contains(line));
        let copies = self.copies_in(file);
        let most = copies.iter().map(Place::context).max()?;
        if most == 0 && !has_only_moved {
            return None;
        }
        let best: Vec<&Place> = copies.iter().filter(|copy| copy.context() == most).collect();
        if let [only] = best[..]
            && (self.copies == 1 || most > self.rival)
        {
            return Some(only.clone());
        }
        // The surroundings do not tell the copies apart, so go by their order, unless one has come or gone.
        if copies.len() != self.copies {
            return None;
        }
        copies.get(self.copy).cloned()
    }

    /// The lines in another file, into which they have moved with what surrounded them.
    pub fn find_moved(&self, file: &Lines) -> Option<Place> {
        let needed = FOR_ANOTHER_FILE.min(self.above.len() + self.below.len());
        self.find(file).filter(|place| place.context() >= needed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(old: &str, line: u32, new: &str) -> Option<usize> {
        let lines = |text: &str| Lines::of(text.replace(' ', "\n").as_bytes());
        let anchor = Anchor::at(&lines(old), line, line).unwrap();
        anchor.find(&lines(new)).map(|place| place.cited.start)
    }

    #[test]
    fn unchanged_lines_are_followed_and_never_taken_for_a_copy() {
        assert_eq!(follow("a x b", 2, "n n a x b"), Some(4));
        assert_eq!(follow("a x b", 2, "b a n x"), Some(4));
        assert_eq!(follow("a x b", 2, "a y b"), None);
        assert_eq!(follow("a x b c", 2, "n c m x k"), None);
        assert_eq!(follow("a x b", 2, "n x n a x b"), Some(5));
        assert_eq!(follow("a x b c x d", 2, "a y b c x d"), None);
        assert_eq!(follow("a x b c x d", 5, "c x d"), Some(2));
        assert_eq!(follow("a x b c x d", 5, "n x n n n x n"), None);
    }
}
