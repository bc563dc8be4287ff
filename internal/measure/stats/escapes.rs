//! Escapes: bugs that a pass let through. Each is only a lead. A later fix changed lines that a passed
//! change wrote, which does not prove that those lines were wrong then.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::landings::{MainLine, Reviewed};
use super::months::{MonthCounter, RunIndex};
use super::records::{CountedReviewer, CountedRun};
use crate::base::{CommitId, Location, Result, secrets};
use crate::git::{self, LineOrigin, Repo};
use crate::measure::fixes::{Fix, SizeLimit};

/// A larger commit does more than mend one bug, and would point to every change that it touches.
const LARGEST_FIX: SizeLimit = SizeLimit { files: 10, lines: 200 };

#[derive(Debug, Serialize)]
pub struct Escapes {
    /// The default branch.
    pub branch: String,
    /// The changes that passed, and how many of them were found on it.
    pub passed_changes: usize,
    pub landed_changes: usize,
    /// The fix commits that were looked at.
    pub fixes: usize,
    /// The newest fix comes first.
    pub leads: Vec<Escape>,
}

/// A fix, and one passed change that wrote lines which it changed.
#[derive(Debug, Serialize)]
pub struct Escape {
    pub fix: CommitId,
    pub fix_subject: String,
    /// The commit of the passed change that wrote the first of those lines, and where that is in it.
    pub commit: CommitId,
    pub subject: String,
    #[serde(flatten)]
    pub at: Location,
    pub run: String,
    pub branch: Option<String>,
    pub pull: Option<u64>,
    /// `ruthless-reviewer: anthropic/opus`, for each who passed it.
    pub reviewers: Vec<String>,
    #[serde(skip)]
    pub(super) change: RunIndex,
}

/// A round that passed.
#[derive(Debug)]
pub struct Pass {
    reviewed: Reviewed,
    index: RunIndex,
    run: String,
    branch: Option<String>,
    reviewers: Vec<String>,
}

impl Pass {
    pub fn all_of(run: &CountedRun, index: RunIndex) -> Vec<Self> {
        let mut passes = Vec::new();
        for round in run.rounds.iter().rev().filter(|round| round.passed == Some(true)) {
            let base = run.base.as_ref().and_then(|base| base.parse().ok());
            let head = round.head.as_ref().and_then(|head| head.parse().ok());
            let (Some(base), Some(head)) = (base, head) else {
                continue;
            };
            let change = round.change().and_then(|change| change.parse().ok());
            let pull = run.pull.as_ref().map(|pull| pull.number);
            passes.push(Self {
                reviewed: Reviewed { base, head, change, pull },
                index,
                run: run.run.clone(),
                branch: run.branch.clone(),
                reviewers: round.reviewers.iter().map(reviewer_name).collect(),
            });
        }
        passes
    }
}

fn reviewer_name(reviewer: &CountedReviewer) -> String {
    format!("{}: {}", reviewer.role, reviewer.model().map_or("no model recorded", String::as_str))
}

/// For each commit of the default branch, the passes that hold it, newest first, each with its change.
type PassesByCommit<'a> = HashMap<CommitId, Vec<(&'a Pass, RunIndex)>>;

/// `passes` are newest first.
pub fn find_escapes(repo: &Repo, passes: &[Pass], changes: &MonthCounter) -> Result<Escapes> {
    git::ensure_whole_history(repo)?;
    let objects = repo.objects()?;
    let branch = git::destination(repo, None, &repo.head()?.commit)?.branch;
    let bases = passes.iter().map(|pass| &pass.reviewed.base).collect();
    let mut escapes = Escapes {
        branch: branch.revision(),
        passed_changes: passes
            .iter()
            .map(|pass| changes.change_of(pass.index))
            .collect::<HashSet<_>>()
            .len(),
        landed_changes: 0,
        fixes: 0,
        leads: Vec::new(),
    };
    let Some(main) = MainLine::read(repo, &objects, &branch.tip, &bases)? else {
        return Ok(escapes);
    };
    let mut landed = PassesByCommit::new();
    for pass in passes {
        for commit in main.commits_of(&pass.reviewed, &objects) {
            landed.entry(commit).or_default().push((pass, changes.change_of(pass.index)));
        }
    }
    let landed_changes: HashSet<_> = landed.values().flatten().map(|(_, change)| change).collect();
    escapes.landed_changes = landed_changes.len();
    if landed.is_empty() {
        return Ok(escapes);
    }
    for commit in &main.commits {
        if let Some(fix) = Fix::read(repo, &objects, commit, LARGEST_FIX)? {
            escapes.fixes += 1;
            let origins = fix.origins(repo, Some(&main.floor))?;
            escapes.leads.extend(leads_of(&fix, origins, &main, &landed));
        }
    }
    Ok(escapes)
}

/// One lead for each passed change among `origins`. A fix that landed as part of the same change caught
/// the bug in time.
fn leads_of(
    fix: &Fix,
    origins: Vec<LineOrigin>,
    main: &MainLine,
    landed: &PassesByCommit,
) -> Vec<Escape> {
    let holding = |commit: &CommitId| landed.get(commit).into_iter().flatten();
    let mut seen: HashSet<RunIndex> = holding(&fix.commit.id).map(|(_, change)| *change).collect();
    let mut leads = Vec::new();
    for LineOrigin { commit, at } in origins {
        let Some((pass, change)) = holding(&commit).next() else {
            continue;
        };
        if !seen.insert(*change) {
            continue;
        }
        let logged = main.commits.iter().find(|logged| logged.id == commit);
        leads.push(Escape {
            fix: fix.commit.id.clone(),
            fix_subject: fix.subject(),
            subject: logged.map(|logged| secrets::mask(&logged.subject)).unwrap_or_default(),
            commit,
            at,
            run: pass.run.clone(),
            branch: pass.branch.clone(),
            pull: pass.reviewed.pull,
            reviewers: pass.reviewers.clone(),
            change: *change,
        });
    }
    leads
}
