//! Escapes: bugs that a pass let through. Each is only a lead. A later fix changed lines that a passed
//! change wrote, which does not prove that those lines were wrong then.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde::Serialize;

use super::landings::{MainLine, Reviewed};
use super::months::{MonthCounter, RunIndex};
use super::records::{CountedReviewer, CountedRun};
use crate::base::{CommitId, Error, Location, Result, Stage, secrets};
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

/// A pass, the change that it belongs to, and where it is on the default branch.
struct Landed<'a> {
    pass: &'a Pass,
    change: RunIndex,
    positions: RangeInclusive<usize>,
}

/// `passes` are newest first. It refuses where it could only answer that there are none.
pub fn find_escapes(repo: &Repo, passes: &[Pass], changes: &MonthCounter) -> Result<Escapes> {
    git::ensure_whole_history(repo)?;
    let objects = repo.objects()?;
    let branch = git::destination(repo, None, &repo.head()?.commit)?.branch;
    let bases = passes.iter().map(|pass| &pass.reviewed.base).collect();
    let Some(main) = MainLine::read(repo, &objects, &branch.tip, &bases)? else {
        return Err(nothing_landed(&branch.revision()));
    };
    let mut landed = Vec::new();
    for pass in passes {
        if let Some(positions) = main.landing_of(&pass.reviewed, &objects) {
            landed.push(Landed { pass, change: changes.change_of(pass.index), positions });
        }
    }
    if landed.is_empty() {
        return Err(nothing_landed(&branch.revision()));
    }

    let mut escapes = Escapes {
        branch: branch.revision(),
        passed_changes: passes
            .iter()
            .map(|pass| changes.change_of(pass.index))
            .collect::<HashSet<_>>()
            .len(),
        landed_changes: landed.iter().map(|one| one.change).collect::<HashSet<_>>().len(),
        fixes: 0,
        leads: Vec::new(),
    };
    for commit in &main.commits {
        if let Some(fix) = Fix::read(repo, &objects, commit, LARGEST_FIX)? {
            escapes.fixes += 1;
            let origins = fix.origins(repo, Some(&main.floor))?;
            escapes.leads.extend(leads_of(&fix, origins, &main, &landed));
        }
    }
    Ok(escapes)
}

fn nothing_landed(branch: &str) -> Error {
    let message =
        format!("no change that passed was found on {branch}, so none can have let a bug through");
    let hint = "fetch the default branch, or name the records that CI has kept: `implement stats --escapes FILE...`";
    Error::refused(Stage::State, message, hint)
}

/// One lead for each passed change among `origins`. A fix that landed as part of the same change caught
/// the bug in time.
fn leads_of(
    fix: &Fix,
    origins: Vec<LineOrigin>,
    main: &MainLine,
    landed: &[Landed],
) -> Vec<Escape> {
    let holding = |commit: &CommitId| {
        let position = main.position_of(commit);
        landed.iter().filter(move |one| position.is_some_and(|at| one.positions.contains(&at)))
    };
    let mut seen: HashSet<RunIndex> = holding(&fix.commit.id).map(|one| one.change).collect();
    let mut leads = Vec::new();
    for LineOrigin { commit, at } in origins {
        let Some(Landed { pass, change, .. }) = holding(&commit).next() else {
            continue;
        };
        if !seen.insert(*change) {
            continue;
        }
        let logged = main.commits.iter().find(|logged| logged.id == commit);
        leads.push(Escape {
            fix: fix.commit.id.clone(),
            fix_subject: secrets::mask(&fix.commit.subject),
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
