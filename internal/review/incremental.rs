//! A review of only what has changed since a pass.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::carrying::round_of;
use super::evidence::BriefInputs;
use super::preflight::Draft;
use crate::agents::prompts;
use crate::base::{CommitId, FileChange, Fingerprint, Result};
use crate::git::{Earlier, Repo};
use crate::run::{Coverage, Reporter};
use crate::verdicts::Passed;

/// The pass that a run builds on.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Since {
    pub base: CommitId,
    pub head: CommitId,
    pub fingerprint: Fingerprint,
    /// The files that it left out for size.
    pub unread: BTreeSet<String>,
    /// The files and the findings of that pass, as a brief gives them.
    pub told: prompts::Since,
}

impl Since {
    pub fn earlier(&self) -> Earlier<'_> {
        Earlier { base: &self.base, head: &self.head, unread: &self.unread }
    }
}

/// The bytes that `files` take in a brief; `None` if there is nothing in them to review.
fn size(files: &[FileChange]) -> Option<usize> {
    let bytes = files.iter().map(|it| it.path.len() + it.hunks().map_or(0, str::len));
    files.iter().any(FileChange::is_reviewable).then(|| bytes.sum())
}

impl Draft {
    /// Plans an incremental review on `last`, or says why the whole change is reviewed.
    pub(super) fn build_on(
        &mut self,
        repo: &Repo,
        last: std::result::Result<Passed, String>,
        reporter: &Reporter,
    ) -> Result<()> {
        let why_not = match last.map(|it| (round_of(repo, &it.round), it)) {
            Err(why) => why,
            Ok((None, passed)) => format!("run {} cannot be read", passed.round.run),
            Ok((Some(round), passed)) => {
                let dropped = round.files.iter().filter(|it| it.coverage == Coverage::Dropped);
                let findings: Vec<_> =
                    round.placed_findings().map(|(_, finding)| finding).collect();
                let since = Since {
                    base: passed.base,
                    head: passed.head,
                    fingerprint: passed.fingerprint,
                    unread: dropped.map(|it| it.path.clone()).collect(),
                    told: prompts::Since::new(round.files.iter().map(|it| &*it.path), &findings),
                };
                self.plan.since = Some(since);
                let evidence = BriefInputs::gather(repo, &self.run, &self.plan, &self.run.head)?;
                let (part, whole) = (size(evidence.to_read()), size(&evidence.files));
                if self.run.task.is_some() || part.is_some() && part < whole {
                    self.run.since = Some(passed.round.run);
                    return Ok(());
                }
                self.plan.since = None;
                match part {
                    Some(_) => format!(
                        "it is no larger than what has changed since run {}",
                        passed.round.run
                    ),
                    None => format!(
                        "nothing that a reviewer can read has changed since run {}",
                        passed.round.run
                    ),
                }
            }
        };
        reporter.warn(format!("the whole change is reviewed, and not only what is new: {why_not}"));
        Ok(())
    }
}
