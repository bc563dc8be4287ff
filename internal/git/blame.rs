//! Which commit wrote a line.

use super::repo::Repo;
use crate::base::{CommitId, Location, Result};

/// A line in the commit that wrote it.
#[derive(Clone, Debug, PartialEq)]
pub struct LineOrigin {
    pub commit: CommitId,
    pub at: Location,
}

/// The origins of some lines of a file, which are numbered from 1. Lines that were only moved or indented
/// keep their origin. Those that `floor` has already are left out, and so are those of a root commit.
pub fn blame(
    repo: &Repo,
    commit: &CommitId,
    path: &str,
    lines: &[usize],
    floor: Option<&CommitId>,
) -> Result<Vec<LineOrigin>> {
    if lines.is_empty() {
        return Ok(Vec::new());
    }
    let listing = repo
        .git()
        .settings(&["core.quotePath=false", "blame.showRoot=false"])
        // The empty name clears a list in the user's settings, whose file need not exist.
        .args([
            "blame",
            "--line-porcelain",
            "-w",
            "-M",
            "-C",
            "--no-textconv",
            "--ignore-revs-file=",
        ])
        .args(lines.iter().map(|line| format!("-L{line},{line}")))
        .args(floor.map(|floor| format!("^{floor}")))
        .args([commit.as_str(), "--", path])
        .text()?;
    Ok(parse(&listing))
}

/// Each entry begins with `COMMIT OLD_LINE NEW_LINE`, has headers, and has the line itself after a tab.
fn parse(listing: &str) -> Vec<LineOrigin> {
    let lines: Vec<&str> = listing.split('\n').collect();
    let entries = lines.split(|line| line.starts_with('\t'));
    entries.filter(|entry| !entry.contains(&"boundary")).filter_map(parse_entry).collect()
}

fn parse_entry(entry: &[&str]) -> Option<LineOrigin> {
    let mut numbers = entry.first()?.split(' ');
    let commit = numbers.next()?.parse().ok()?;
    let line = numbers.next()?.parse().ok()?;
    let file = entry.iter().find_map(|header| header.strip_prefix("filename "))?;
    Some(LineOrigin { commit, at: Location { file: file.to_owned(), line } })
}
