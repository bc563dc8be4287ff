//! `implement share`: signing verdicts and sending them to a remote, and noticing when a pass that
//! was sent no longer holds.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::history::History;
use super::passes::{PassChain, PassFinder};
use super::verdict::{ChangeVerdict, SharedSummary, VerdictFile, VerdictKind};
use super::verify::{VerificationStart, verification_start};
use crate::base::{Carry, ChangeId, CommitId, Error, Result, RunId, Stage, text};
use crate::git::{self, Head, PARCEL_BYTES, Repo};
use crate::run;
use crate::run::store::Store;

/// What `share` has sent.
#[derive(Serialize)]
pub struct Shared {
    pub remote: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub commit: CommitId,
    pub change: ChangeId,
    pub passes: usize,
    pub failures: usize,
    pub overrides: usize,
}

/// One line of `shares.jsonl`.
#[derive(Serialize, Deserialize)]
struct ShareLogEntry {
    remote: String,
    book: VerdictFile,
}

/// Signs and pushes every verdict that bears on the branch, so that no failure can be taken out alone.
/// With them goes whatever has overturned a pass that was shared before, of any branch.
pub fn share(
    history: &History,
    repo: &Repo,
    remote: &str,
    head: &Head,
    merge_base: &CommitId,
) -> Result<Shared> {
    let start = verification_start(history, repo, &head.commit, merge_base)?;
    let base = start.as_ref().map_or(merge_base, VerificationStart::commit);
    let finder = PassFinder::lenient(history, Carry::Change);
    let chain = PassChain::new(repo, &finder, base, &head.commit, true)?;
    let sent = sent_by_remote(repo)?.remove(remote).unwrap_or_default();
    let mut verdicts = related_verdicts(history, &chain, head, &overturned(&sent, history))?;
    // Somebody else has made a pass that was recalled from a pull request, so it is not ours to vouch for.
    verdicts.retain(|verdict| {
        verdict.outcome != VerdictKind::Passed || !is_recalled(repo, &verdict.run)
    });
    verdicts.extend(retractions(&sent, history));

    let mut passes = 0;
    let mut failures = 0;
    let mut overrides = 0;
    for verdict in &verdicts {
        match verdict.outcome {
            VerdictKind::Passed => passes += 1,
            VerdictKind::Overridden { .. } => overrides += 1,
            VerdictKind::Failed
            | VerdictKind::Objected
            | VerdictKind::ChecksFailed
            | VerdictKind::HasSecret => failures += 1,
            VerdictKind::Carried { .. } | VerdictKind::Open => {}
        }
    }
    if passes + failures + overrides == 0 {
        let message = "this branch has no verdict to share";
        return Err(Error::refused(Stage::State, message, "`implement` reviews it"));
    }

    let summary = SharedSummary::of(verdicts);
    let Some(data) = serde_json::to_vec(&summary).ok().filter(|data| data.len() <= PARCEL_BYTES)
    else {
        return Err(Error::over_limit(
            "this branch has too many verdicts for one summary",
            "share them from a branch with a new name",
        ));
    };
    let reference = git::send_parcel(repo, remote, &data, &git::sign(repo, &data)?)?;
    let entry = ShareLogEntry { remote: remote.to_owned(), book: summary.file };
    Store::new(&repo.common_dir).shares().append(&entry)?;
    Ok(Shared {
        remote: remote.to_owned(),
        reference,
        commit: head.commit.clone(),
        change: chain.whole.change.clone(),
        passes,
        failures,
        overrides,
    })
}

/// Whether a run, or the one whose verdicts it carries, was taken from a pull request's summary.
fn is_recalled(repo: &Repo, id: &RunId) -> bool {
    let load = |id: &RunId| run::load_validate(&Store::new(&repo.common_dir).dir(id)).ok();
    let run = load(id);
    let paid = run.as_ref().and_then(|run| load(run.carried_from.as_ref()?));
    run.into_iter().chain(paid).any(|run| run.recalled_from.is_some())
}

/// The branch's verdicts, and all others on the changes that those or `overturned` are of or rest on.
fn related_verdicts(
    history: &History,
    chain: &PassChain,
    head: &Head,
    overturned: &[&ChangeVerdict],
) -> Result<Vec<ChangeVerdict>> {
    let range: HashSet<&CommitId> = chain.range()?.iter().collect();
    let links = chain.find()?.into_links();
    let mut pending = vec![&chain.whole];
    for verdict in history.own() {
        let is_of_branch = verdict.branch.is_some() && verdict.branch == head.branch;
        if is_of_branch || range.contains(&verdict.commit) {
            pending.push(&verdict.fingerprint);
        }
    }
    pending.extend(links.iter().map(|link| &link.fingerprint));
    pending.extend(overturned.iter().map(|pass| &pass.fingerprint));

    let mut seen = HashSet::new();
    let mut by_rank = BTreeMap::new();
    while let Some(change) = pending.pop() {
        if !seen.insert(change) {
            continue;
        }
        let related = history
            .on_change(change, Carry::Change)
            .chain(history.on_tree(&change.tree))
            .chain(history.failures_of(change, Carry::Change))
            .chain(history.failure_through(&change.tree));
        for verdict in related {
            by_rank.insert(verdict.rank, verdict);
            pending.extend(&verdict.rests_on);
            pending.push(&verdict.fingerprint);
        }
    }
    Ok(by_rank.into_values().map(|own| ChangeVerdict { branch: None, ..own.clone() }).collect())
}

/// Every verdict that this clone has sent to each remote.
fn sent_by_remote(repo: &Repo) -> Result<BTreeMap<String, Vec<ChangeVerdict>>> {
    let log = Store::new(&repo.common_dir).shares();
    let entries: Vec<ShareLogEntry> = log.read(|entries| entries.collect())?;
    let mut sent: BTreeMap<String, Vec<ChangeVerdict>> = BTreeMap::new();
    for entry in entries {
        sent.entry(entry.remote)
            .or_default()
            .extend(entry.book.into_verdicts().unwrap_or_default());
    }
    Ok(sent)
}

/// The passes that hold by what was `sent`, and not by what is known here.
fn overturned<'a>(sent: &'a [ChangeVerdict], local: &History) -> Vec<&'a ChangeVerdict> {
    let before = History::of(sent.to_vec());
    let mut all = sent.to_vec();
    all.extend(local.own().cloned());
    all.extend(retractions(sent, local));
    let after = History::of(all);

    let mut passes: Vec<&ChangeVerdict> = sent.iter().filter(|verdict| verdict.accepts()).collect();
    let starts: HashSet<_> = passes.iter().map(|&pass| &pass.fingerprint.base_tree).collect();
    passes.retain(|pass| {
        let is_built_on = starts.contains(&pass.fingerprint.tree);
        holds_in(&before, pass, is_built_on) && !holds_in(&after, pass, is_built_on)
    });
    passes
}

/// A failure for each sent pass whose round has stopped being one, unless the round itself now says so.
/// A remote keeps every summary, and only a newer failure outweighs a pass.
fn retractions(sent: &[ChangeVerdict], local: &History) -> Vec<ChangeVerdict> {
    let mut retractions = Vec::new();
    for pass in sent.iter().filter(|verdict| verdict.accepts()) {
        let mut on_same_files = local.on_tree(&pass.fingerprint.tree);
        let Some(now) = on_same_files.find(|verdict| is_same_round(verdict, pass)) else {
            continue;
        };
        let is_outweighed = now.is_failure() && now.by_age(pass).is_gt();
        if !now.accepts() && !is_outweighed {
            retractions.push(ChangeVerdict { outcome: VerdictKind::Failed, ..pass.clone() });
        }
    }
    retractions
}

fn is_same_round(one: &ChangeVerdict, other: &ChangeVerdict) -> bool {
    one.run == other.run && one.round == other.round
}

/// Whether nothing in `history` has overturned `pass`. A failure of a wider range matters only if
/// another pass is built on it.
fn holds_in(history: &History, pass: &ChangeVerdict, is_built_on: bool) -> bool {
    let change = &pass.fingerprint;
    // Its rank, which says what is newer, is another in each history.
    let ranked = history
        .on_tree(&change.tree)
        .find(|verdict| verdict.accepts() && is_same_round(verdict, pass) && verdict.at == pass.at);
    let Some(pass) = ranked else {
        return false;
    };
    let finder = PassFinder::lenient(history, Carry::Change);
    if finder.overtaking_failure(pass, change).is_some() {
        return false;
    }
    if is_built_on && finder.check_no_later_failure(pass, change).is_err() {
        return false;
    }
    history.failed_checks(&change.tree).is_none()
}

/// A warning for each remote that would accept a pass which no longer holds here.
pub fn outdated_shares(repo: &Repo) -> Vec<String> {
    outdated_share_warnings(repo).unwrap_or_else(|error| {
        vec![format!("cannot tell whether the passes that you shared still hold: {error}")]
    })
}

fn outdated_share_warnings(repo: &Repo) -> Result<Vec<String>> {
    let mut by_remote = sent_by_remote(repo)?;
    let remotes = repo.config.remotes();
    by_remote.retain(|remote, _| remotes.contains(&remote.as_str()));
    if by_remote.is_empty() {
        return Ok(Vec::new());
    }
    let local = History::load(repo)?;
    let mut warnings = Vec::new();
    for (remote, sent) in by_remote {
        let Some(pass) = overturned(&sent, &local).pop() else {
            continue;
        };
        let mut command = "implement share".to_owned();
        if remote != "origin" {
            command += &format!(" --remote {}", text::shell_word(&remote));
        }
        warnings.push(format!(
            "the pass of {} that you shared with {remote} no longer holds, but CI accepts it until you run `{command}` again",
            pass.commit.short()
        ));
    }
    Ok(warnings)
}
