//! What a pull request remembers: its runs and dismissals, in a hidden block of our summary.
//!
//! The block is as trustworthy as our commit status, and no more. It counts only if its author has set
//! a status on the commit that it judged, and that ends in its seal.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Comment, CommitState, PostedStatus, PullRequest};
use super::comments::SUMMARY_MARKER;
use crate::base::limits::MIB;
use crate::base::{CommitId, DismissalId, Result, RunId, text};
use crate::git::Repo;
use crate::review::plan::{ReviewPlan, SharedPlan};
use crate::run::store::Store;
use crate::run::{self, PullRef, Ruling, Rulings, Run, Status, Stored, Subject};
use crate::verdicts::{self, BranchTip, History, Verification};

/// It is the summary's second line, which no model's text ever is. The number is its version.
const BLOCK_START: &str = "<!-- implement:memory:1 ";
const BLOCK_END: &str = " -->";
/// GitHub takes 65,536 characters, and the rest are for people.
const MOST_BLOCK_BYTES: usize = 40_000;
const MOST_UNPACKED_BYTES: usize = 16 * MIB;
/// No dismissal has this id.
const TAKEN_BACK: DismissalId = DismissalId(0);

#[derive(Serialize, Deserialize)]
pub struct PullMemory {
    number: u64,
    pub target: String,
    /// The commit that has the status.
    pub head: CommitId,
    /// The run that the summary shows.
    pub published: RunId,
    /// Newest first.
    runs: Vec<SharedRun>,
    /// In those runs, a dismissal's id is its position here, from 1.
    pub dismissals: Vec<Ruling>,
}

#[derive(Serialize, Deserialize)]
struct SharedRun {
    /// As in `state.json`, so that a later release reads it as it reads any stored run.
    state: Value,
    plan: SharedPlan,
}

/// A block as it is posted.
pub struct MemoryBlock {
    pub line: String,
    /// What the description of the status must end in.
    pub seal: String,
}

/// How much of a block counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Vouching {
    None,
    /// Its failures and dismissals, so that they cannot be shaken off, but none of its passes.
    FailuresOnly,
    Whole,
}

impl MemoryBlock {
    fn sealed(line: String, number: u64) -> Self {
        Self { seal: format!("{}{:.24}]", seal_start(number), text::digest(&line)), line }
    }

    /// The block of a summary, if it has one of our version.
    pub fn in_summary(summary: &Comment, number: u64) -> Option<Self> {
        let line = summary.body.strip_prefix(SUMMARY_MARKER)?.lines().nth(1)?;
        line.starts_with(BLOCK_START).then(|| Self::sealed(line.to_owned(), number))
    }

    /// What it says, which nothing vouches for yet. `None` if it is damaged, or for another pull request.
    pub fn unpack(&self, pull: &PullRequest) -> Option<PullMemory> {
        let encoded = self.line.strip_prefix(BLOCK_START)?.strip_suffix(BLOCK_END)?;
        let packed = BASE64_STANDARD.decode(encoded).ok()?;
        let json = decompress_to_vec_with_limit(&packed, MOST_UNPACKED_BYTES).ok()?;
        let memory: PullMemory = serde_json::from_slice(&json).ok()?;
        (memory.number == pull.number).then_some(memory)
    }

    /// `statuses` are those of the commit that it judged, newest first. A job's own `pending`, and a
    /// status for another pull request, say nothing about it.
    pub fn vouching(&self, author: &str, number: u64, statuses: &[PostedStatus]) -> Vouching {
        let start = seal_start(number);
        let mut sealed = Vec::new();
        for status in statuses.iter().filter(|status| !author.is_empty() && status.author == author)
        {
            if status
                .description
                .rfind('[')
                .is_some_and(|at| status.description[at..].starts_with(&start))
            {
                sealed.push(status);
            }
        }
        match sealed.iter().position(|status| status.description.ends_with(&self.seal)) {
            None => Vouching::None,
            Some(0) => Vouching::Whole,
            // A later publish has set its status, and then failed to replace the summary.
            Some(_) if sealed[0].state == Some(CommitState::Success) => Vouching::Whole,
            Some(_) => Vouching::FailuresOnly,
        }
    }
}

fn seal_start(number: u64) -> String {
    format!("[{number}:")
}

impl PullMemory {
    /// All that this clone knows of `pull`, where `published` is the run of its head.
    pub fn gather(
        repo: &Repo,
        history: &History,
        address: &PullRef,
        pull: &PullRequest,
        published: &Run,
        verification: &Verification,
    ) -> Result<Self> {
        let label = address.label();
        let tip = BranchTip { name: Some(&label), head: &pull.head, base: &verification.base };
        let store = Store::new(&repo.common_dir);
        // Of a person's own runs, which may be of work that was never pushed, only those that are needed go.
        let mut ids = BTreeSet::from_iter(verdicts::runs_of_branch(history, repo, &tip)?.ids);
        ids.retain(|id| {
            run::load_validate(&store.dir(id)).is_ok_and(|run| run.branch.as_ref() == Some(&label))
        });
        ids.extend(verification.runs.iter().chain(&published.carried_from).cloned());
        ids.retain(|id| store.dir(id).has_state());
        ids.insert(published.run.clone());

        let rulings = Rulings::load(&store)?;
        let mut dismissals = SharedDismissals::of_pull(&rulings, address, &ids);
        let mut runs = Vec::new();
        for id in ids.iter().rev() {
            let dir = store.dir(id);
            let mut run = run::load_validate(&dir)?;
            let only_repeats =
                run.rounds.iter().all(|round| round.carried_from.is_some() && !round.stands_alone);
            if let Some(plan) = ReviewPlan::load(&dir, &run)?
                && (*id == published.run || !only_repeats)
            {
                dismissals.renumber(&mut run);
                runs.push(SharedRun { state: without_local_details(run), plan: plan.shared() });
            }
        }
        Ok(Self {
            number: pull.number,
            target: pull.target.clone(),
            head: pull.head.clone(),
            published: published.run.clone(),
            runs,
            dismissals: dismissals.into_list(),
        })
    }

    /// Leaves out what proofs printed, and then the oldest runs, until it fits. A pass that rests on
    /// one of those no longer counts, so that can cost a review and never give a pass.
    pub fn pack(mut self) -> MemoryBlock {
        let mut has_outputs = true;
        loop {
            let packed = compress_to_vec(json!(self).to_string().as_bytes(), 9);
            let line = format!("{BLOCK_START}{}{BLOCK_END}", BASE64_STANDARD.encode(packed));
            if line.len() <= MOST_BLOCK_BYTES {
                return MemoryBlock::sealed(line, self.number);
            }
            if std::mem::take(&mut has_outputs) {
                for run in &mut self.runs {
                    blank(&mut run.state, &|key, _| key.ends_with("_output"));
                }
            } else if self.runs.pop().is_none() {
                self.dismissals.pop();
            }
        }
    }

    /// Its runs as this clone is to store them, newest first. `None` if one cannot be read, since that
    /// may be a failure.
    pub fn runs(
        &self,
        address: &PullRef,
        author: &str,
        has_passes: bool,
    ) -> Option<Vec<(Run, SharedPlan)>> {
        let mut runs = Vec::new();
        for shared in &self.runs {
            let state = shared.state.to_string();
            let Ok(Stored::Validate(mut run)) = run::parse(state.as_bytes(), "".as_ref()) else {
                return None;
            };
            let claims_a_pass = run.overruled.is_some()
                || run.rounds.iter().any(|round| round.passed == Some(true));
            if claims_a_pass && !has_passes {
                continue;
            }
            run.branch = Some(address.label());
            run.pull = Some(address.clone());
            run.recalled_from = Some(author.to_owned());
            make_read_only(&mut run);
            runs.push((*run, shared.plan.clone()));
        }
        Some(runs)
    }

    /// Makes `run` name this clone's copies of its dismissals. One that has no copy has been taken back.
    pub fn link_dismissals(&self, run: &mut Run, rulings: &Rulings) {
        let copy_of = |id: DismissalId| {
            rulings.copy_of(self.dismissals.get((id.0 as usize).checked_sub(1)?)?)
        };
        for finding in run.all_findings_mut() {
            finding.repeats_dismissal =
                finding.repeats_dismissal.and_then(copy_of).map(|copy| copy.id);
            if let Some(dismissal) = &mut finding.dismissed {
                match copy_of(dismissal.id) {
                    Some(copy) => *dismissal = copy,
                    None => dismissal.id = TAKEN_BACK,
                }
            }
        }
    }
}

/// The dismissals that go into a block, each with the id that it has in this clone.
struct SharedDismissals<'a> {
    rulings: &'a Rulings,
    listed: Vec<(DismissalId, Ruling)>,
}

impl<'a> SharedDismissals<'a> {
    /// Those that were made on the pull request, or here on one of its runs.
    fn of_pull(rulings: &'a Rulings, address: &PullRef, runs: &BTreeSet<RunId>) -> Self {
        let prefix = super::dismissing::source_prefix(address);
        let mut listed = Vec::new();
        for (id, ruling) in rulings.dismissals() {
            let is_from_there =
                ruling.source.as_ref().is_some_and(|source| source.starts_with(&prefix));
            if is_from_there || runs.contains(&ruling.on.run) {
                listed.push((id, ruling.clone()));
            }
        }
        Self { rulings, listed }
    }

    /// Makes `run` name dismissals by their position in the list, to which it adds those that it needs.
    fn renumber(&mut self, run: &mut Run) {
        for finding in run.all_findings_mut() {
            finding.repeats_dismissal = finding.repeats_dismissal.and_then(|id| self.position(id));
            if let Some(dismissal) = &mut finding.dismissed {
                let stands = self.rulings.upholds(dismissal.id, dismissal.at);
                let position = if stands { self.position(dismissal.id) } else { None };
                dismissal.id = position.unwrap_or(TAKEN_BACK);
            }
        }
    }

    fn position(&mut self, id: DismissalId) -> Option<DismissalId> {
        if self.listed.iter().all(|(listed, _)| *listed != id) {
            let (_, ruling) = self.rulings.dismissals().find(|(known, _)| *known == id)?;
            self.listed.push((id, ruling.clone()));
        }
        let position = self.listed.iter().position(|(listed, _)| *listed == id)?;
        Some(DismissalId(position as u32 + 1))
    }

    fn into_list(self) -> Vec<Ruling> {
        self.listed.into_iter().map(|(_, ruling)| ruling).collect()
    }
}

/// Nothing resumes such a run, lands it or runs its commands.
fn make_read_only(run: &mut Run) {
    run.subject = Subject::Head;
    run.worktree = None;
    run.task = None;
    run.no_fix = true;
    run.no_land = false;
    run.awaiting.clear();
    run.other_fix_branch = None;
    if run.status.is_open() {
        run.status = Status::Abandoned;
    }
}

/// The state of a run without the machine's paths, or anything else that its summary does not show.
fn without_local_details(mut run: Run) -> Value {
    run.branch = None;
    run.pull = None;
    run.recalled_from = None;
    run.not_recalled.clear();
    make_read_only(&mut run);
    if run.status == Status::Abandoned {
        run.stop = None;
    }
    for round in &mut run.rounds {
        round.checks.iter_mut().for_each(|check| check.output = None);
    }
    let mut state = json!(run);
    // What a program said when it failed may name any file or provider.
    blank(&mut state, &|key, _| key == "error");
    blank(&mut state, &|key, owner| key == "origin" && owner["layer"] == "machine");
    state
}

/// Sets each field to null that `is_wanted`, which gets its key and the object that has it.
fn blank(value: &mut Value, is_wanted: &dyn Fn(&str, &Value) -> bool) {
    let keys = value.as_object().into_iter().flat_map(|fields| fields.keys());
    let wanted: Vec<String> = keys.filter(|key| is_wanted(key, value)).cloned().collect();
    for key in wanted {
        value[key] = Value::Null;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, is_wanted)),
        Value::Object(fields) => fields.values_mut().for_each(|field| blank(field, is_wanted)),
        _ => {}
    }
}
