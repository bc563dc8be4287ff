//! Cases from findings that a person marked: a true one is a bad case, a false one a good case.

use crate::base::{CommitId, Result};
use crate::git::Repo;
use crate::measure::corpus::{Case, Change, Claim, Label, checked_path};
use crate::run::store::Store;
use crate::run::{self, Finding, Resolution, Round, Run, Stored};

pub fn cases(repo: &Repo, warnings: &mut Vec<String>) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for dir in Store::new(&repo.common_dir).all()?.iter().filter(|dir| dir.has_state()) {
        let run = match run::load(dir) {
            Ok(Stored::Validate(run)) => run,
            Ok(Stored::Pipeline(_)) => continue,
            Err(error) => {
                warnings.push(format!("skipped a run: {error}"));
                continue;
            }
        };
        for round in &run.rounds {
            let marked =
                round.placed_findings().filter_map(|(_, finding)| case(&run, round, finding));
            let marked: Vec<Case> = marked.collect();
            let exists = |commit: &CommitId| repo.find(commit.as_str()).map(|it| it.is_some());
            if marked.is_empty() || (exists(&run.base)? && exists(&round.head)?) {
                cases.extend(marked);
            } else {
                let (number, id) = (round.round, &run.run);
                warnings.push(format!(
                    "skipped the marks of run {id}, round {number}: its commits are gone"
                ));
            }
        }
    }
    Ok(cases)
}

fn case(run: &Run, round: &Round, finding: &Finding) -> Option<Case> {
    let is_true = finding.mark.as_ref()?.value;
    let at = finding.at.as_ref()?;
    checked_path(&at.file).ok()?;
    Some(Case {
        name: format!("{}-{}", run.run, finding.id?),
        label: if is_true { Label::Bad } else { Label::Good },
        claim: Some(Claim::new(at.clone(), finding.text.clone())),
        defects: Vec::new(),
        change: Change::Commits {
            repo: None,
            base: run.base.to_string(),
            head: round.head.to_string(),
        },
        claim_only: !is_true && round.placed_findings().any(|(_, other)| may_be_real(other)),
    })
}

/// One false finding does not make a change clean while another may be true.
fn may_be_real(finding: &Finding) -> bool {
    let dismissed = matches!(finding.resolution, Some(Resolution::Rejected | Resolution::Struck));
    finding.mark.as_ref().map_or(!dismissed, |mark| mark.value)
}
