//! What a branch remembers: its context and its open findings. Both are worked out from the stored
//! runs when a new one starts, and nothing else keeps them.

use super::context::ContextFile;
use super::plan::ReviewPlan;
use crate::base::{FindingId, Result, RunId};
use crate::git::Repo;
use crate::run::store::Store;
use crate::run::{self, Round, Rulings, Run};
use crate::verdicts::{self, BranchTip, History};

#[derive(Default)]
pub struct BranchMemory {
    /// The branch's runs, newest first.
    pub runs: Vec<RunId>,
    /// The newest of them that was not of another branch.
    pub previous_run: Option<RunId>,
    /// Their rounds, with only the defects that are still open.
    pub inherited: Vec<Round>,
    /// The proved findings of this worktree's reviews of uncommitted work, which close nothing.
    pub snapshot_proofs: Vec<Round>,
    /// The highest ids that they have used.
    pub highest_ids: Vec<FindingId>,
    /// What could not be recalled, a sentence each.
    pub gaps: Vec<String>,
    /// That of its newest run, as it was stored.
    context: Vec<ContextFile>,
}

impl BranchMemory {
    pub fn recall(repo: &Repo, branch: &BranchTip) -> Result<Self> {
        let store = Store::new(&repo.common_dir);
        let history = History::load(repo)?;
        let found = verdicts::runs_of_branch(&history, repo, branch)?;
        let mut runs = Vec::new();
        for id in &found.ids {
            runs.push(run::load_validate(&store.dir(id))?);
        }
        forget_undone_dismissals(&store, &mut runs)?;

        let highest_ids = runs.iter().flat_map(Run::highest_ids).collect();
        let mut memory = Self { highest_ids, ..Self::default() };
        memory.highest_ids.sort_unstable_by(|one, other| other.cmp(one));
        memory.highest_ids.dedup_by_key(|id| std::mem::discriminant(id));
        // A run of a branch that this one is stacked on, or has merged, does not replace its context.
        let newest_own = runs.iter().find(|run| found.is_own_name(run.branch.as_ref()));
        let detached = runs.first().filter(|run| run.branch.is_none());
        memory.previous_run = detached.or(newest_own).map(|run| run.run.clone());
        if let Some(newest) = newest_own.or(runs.first())
            && let Some(plan) = ReviewPlan::load(&store.dir(&newest.run), newest)?
        {
            memory.context = plan.options.context;
        }
        let was_full = |run: &Run| {
            let plan = ReviewPlan::load(&store.dir(&run.run), run).ok().flatten();
            plan.is_none_or(|plan| !plan.shared().names_reviewers)
                && repo.is_ancestor(&run.base, branch.base).unwrap_or(true)
        };
        let objects = repo.objects()?;
        let mut snapshots = Vec::new();
        for id in found.snapshots(&history, &objects).iter().rev() {
            snapshots.push(run::load_validate(&store.dir(id))?);
        }
        snapshots.retain(|run| run.worktree.as_ref() == Some(&repo.root));
        forget_undone_dismissals(&store, &mut snapshots)?;
        memory.snapshot_proofs = run::proved_on_snapshots(&snapshots, &runs);
        memory.inherited = run::inherit(runs, &found.commits, branch.head, &objects, was_full);
        memory.runs = found.ids;
        memory.note_damaged_runs(repo, &history, branch)?;
        memory.note_lost_commits(repo)?;
        Ok(memory)
    }

    /// The remembered context, with each file read afresh.
    pub fn take_context(&mut self, repo: &Repo) -> Vec<ContextFile> {
        for file in &mut self.context {
            if !file.refresh(&repo.root) {
                self.gaps.push(format!(
                    "the context {} is gone or cannot be read, so its stored text is used; --no-context drops it",
                    file.name
                ));
            }
        }
        std::mem::take(&mut self.context)
    }

    /// An older damaged run does not matter, since a later one has taken over from it.
    fn note_damaged_runs(
        &mut self,
        repo: &Repo,
        history: &History,
        branch: &BranchTip,
    ) -> Result<()> {
        let Some(name) = branch.name else {
            return Ok(());
        };
        for (id, error) in &history.unreadable {
            if Some(id) > self.runs.first() && run::started_on(repo, name)?.contains(id) {
                self.gaps.push(format!(
                    "the context and the open findings of run {id} are not known, because {error}"
                ));
            }
        }
        Ok(())
    }

    fn note_lost_commits(&mut self, repo: &Repo) -> Result<()> {
        let objects = repo.objects()?;
        if let Some(round) = self.inherited.iter().rfind(|round| !objects.has_commit(&round.head)) {
            self.gaps.push(format!(
                "git no longer has {}, on which findings are open, so their code counts as unchanged",
                round.head.short()
            ));
        }
        Ok(())
    }
}

/// A finding is open again once its dismissal has been taken back.
fn forget_undone_dismissals(store: &Store, runs: &mut [Run]) -> Result<()> {
    let mut dismissed: Vec<_> = runs.iter_mut().flat_map(Run::all_findings_mut).collect();
    dismissed.retain(|finding| finding.dismissed.is_some());
    if dismissed.is_empty() {
        return Ok(());
    }
    let rulings = Rulings::load(store)?;
    for finding in dismissed {
        finding.dismissed.take_if(|dismissal| !rulings.upholds(dismissal.id, dismissal.at));
    }
    Ok(())
}
