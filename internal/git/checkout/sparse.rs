//! Sparse checkouts. The index lists every file of the commit and marks those that are left out, so
//! a commit that is made from it still has them.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use crate::base::Result;
use crate::git::changes::bytes;
use crate::git::program::{Git, fields, os_string};

/// The patterns that leave nothing out.
pub const EVERYTHING: &[u8] = b"/*";

/// `patterns`, and one more that takes in each of `files`.
pub fn patterns_with(mut patterns: Vec<u8>, files: &BTreeSet<PathBuf>) -> Vec<u8> {
    for file in files {
        patterns.push(b'\n');
        patterns.extend(pattern_of(file));
    }
    patterns.push(b'\n');
    patterns
}

/// `patterns`, and one more that leaves out each of `files`.
pub fn patterns_without(mut patterns: Vec<u8>, files: &[PathBuf]) -> Vec<u8> {
    for file in files {
        patterns.extend(b"\n!");
        patterns.extend(pattern_of(file));
    }
    patterns.push(b'\n');
    patterns
}

fn pattern_of(file: &Path) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for byte in bytes(file) {
        match byte {
            b'\n' | b'\r' => pattern.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => pattern.extend([b'\\', *byte]),
            _ => pattern.push(*byte),
        }
    }
    pattern
}

/// The files that an index marks as left out.
#[derive(Default)]
pub struct Skipped(pub BTreeSet<PathBuf>);

impl Skipped {
    pub fn read(git: Git) -> Result<Self> {
        let listing = git.args(["ls-files", "-t", "-z"]).bytes()?;
        let paths = fields(&listing).filter_map(|entry| entry.strip_prefix(b"S "));
        Ok(Self(paths.map(|path| os_string(path).into()).collect()))
    }

    /// Whether a file at `path` would take the place of one of these: by its own name, as one of
    /// its directories, or by needing it to be a directory.
    pub fn is_displaced_by(&self, path: &Path) -> bool {
        let after = (Bound::Excluded(path), Bound::Unbounded);
        let next = self.0.range::<Path, _>(after).next();
        path.ancestors().any(|above| self.0.contains(above))
            || next.is_some_and(|next| next.starts_with(path))
    }
}
