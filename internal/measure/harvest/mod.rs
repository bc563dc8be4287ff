//! A corpus from a repository's own history and marks. Its labels are noisy.

mod fixes;
mod focus;
mod marks;

use std::collections::HashSet;

use serde::Serialize;

use super::corpus::Case;
use crate::base::Result;
use crate::git::Repo;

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
        let objects = repo.objects()?;
        let mut harvest = Self::default();
        // A fix that was picked onto another branch is still one fix.
        let mut subjects = HashSet::new();
        for commit in fixes::commits(repo, &repo.head()?.commit)? {
            if harvest.fixes == most_fixes {
                break;
            }

            harvest.commits += 1;
            if focus::names_a_fix(&commit.subject)
                && let Some(pair) = commit.cases(repo, &objects)?
                && subjects.insert(commit.subject)
            {
                harvest.fixes += 1;
                harvest.cases.extend(pair);
            }
        }
        let marked = marks::cases(repo, &mut harvest.warnings)?;
        harvest.marks = marked.len();
        harvest.cases.extend(marked);
        Ok(harvest)
    }
}
