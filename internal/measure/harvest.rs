//! `calibrate harvest`: a corpus from a repository's own history. Its labels are noisy.
//!
//! A small fix commit gives two cases, with its subject as the claim of both: the fix is a good one, and
//! the whole commit that brought the bug in is a bad one. A finding that a person marked gives one case:
//! a bad one if it is true, and a good one if it is false.

use std::collections::HashSet;

use serde::Serialize;

use super::corpus::{Case, CaseChange, Claim, Label, checked_path};
use super::fixes::{ChangedText, Fix, SizeLimit, source_paths_within};
use crate::base::Result;
use crate::git::{self, LineOrigin, LoggedCommit, Repo};
use crate::run::store::Store;
use crate::run::{self, Finding, Resolution, Round, Run, Stored};

const LARGEST_FIX: SizeLimit = SizeLimit { files: 2, lines: 20 };
/// A larger commit is mostly an import or a move, and is dear to review.
const LARGEST_ORIGIN: SizeLimit = SizeLimit { files: 20, lines: 1000 };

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
        git::ensure_whole_history(repo)?;
        let mut harvest = Self::default();
        harvest.add_fixes(repo, most_fixes)?;
        harvest.add_marks(repo)?;
        Ok(harvest)
    }

    fn add_fixes(&mut self, repo: &Repo, most_fixes: usize) -> Result<()> {
        let objects = repo.objects()?;
        // A fix that was cherry-picked onto another branch is still one fix.
        let mut subjects = HashSet::new();
        let history = git::log(repo, &repo.head()?.commit, None)?;
        for commit in &history {
            if self.fixes == most_fixes {
                break;
            }
            self.commits += 1;
            if let Some(fix) = Fix::read(repo, &objects, commit, LARGEST_FIX)?
                && let Some(good) = good_case(&fix)
                && let Some(bad) = bad_case(repo, &fix, &history)?
                && subjects.insert(&commit.subject)
            {
                self.fixes += 1;
                self.cases.extend([good, bad]);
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

/// The fix as a good case, without its tests and documents, which would give the label away.
fn good_case(fix: &Fix) -> Option<Case> {
    let mut versions = fix.files.iter().flat_map(|(old, new)| [old, new]);
    if versions.any(ChangedText::gives_away_the_fix) {
        return None;
    }
    let (_, new) = fix.files.iter().find(|(old, new)| !old.has_code_of(new))?;
    let text_of = |file: &ChangedText| (file.path.clone(), file.text.clone());
    Some(Case {
        name: format!("{:.12}-fix", fix.commit.id),
        label: Label::Good,
        claim: Some(Claim::new(new.changed_place(), fix.subject())),
        defects: Vec::new(),
        change: CaseChange::Files {
            before: fix.files.iter().map(|(old, _)| text_of(old)).collect(),
            after: fix.files.iter().map(|(_, new)| text_of(new)).collect(),
        },
        claim_only: false,
    })
}

/// The commit that wrote all the lines which `fix` changed, as a bad case. Where several commits did,
/// there is no telling which of them brought the bug in.
fn bad_case(repo: &Repo, fix: &Fix, history: &[LoggedCommit]) -> Result<Option<Case>> {
    let origins = fix.origins(repo, None)?;
    let Some(LineOrigin { commit, at }) = origins.first() else {
        return Ok(None);
    };
    let logged = history.iter().find(|logged| logged.id == *commit);
    let Some([parent]) = logged.map(|logged| &logged.parents[..]) else {
        return Ok(None);
    };
    if origins.iter().any(|origin| origin.commit != *commit)
        || checked_path(&at.file).is_err()
        || source_paths_within(repo, [parent, commit], LARGEST_ORIGIN)?.is_none()
    {
        return Ok(None);
    }
    Ok(Some(Case {
        name: format!("{:.12}-origin", fix.commit.id),
        label: Label::Bad,
        claim: Some(Claim::new(at.clone(), fix.subject())),
        defects: Vec::new(),
        change: CaseChange::Commits {
            repo: None,
            base: parent.to_string(),
            head: commit.to_string(),
        },
        claim_only: false,
    }))
}
