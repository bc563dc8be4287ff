//! What this clone has shared, and which of those passes a remote should no longer accept.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::backing::PassFinder;
use super::history::History;
use super::verdict::{Outcome, Verdict, VerdictFile};
use crate::base::{Carry, Result, text};
use crate::git::Repo;
use crate::run::store::Store;

/// One `share`, as the store keeps it.
#[derive(Serialize, Deserialize)]
struct Entry {
    remote: String,
    book: VerdictFile,
}

/// Every verdict that this clone has sent to one remote.
#[derive(Default)]
pub(super) struct Sent(Vec<Verdict>);

impl Sent {
    pub fn record(repo: &Repo, remote: &str, book: VerdictFile) -> Result<()> {
        let entry = Entry { remote: remote.to_owned(), book };
        Store::new(&repo.common_dir).shares().append(&entry)
    }

    pub fn by_remote(repo: &Repo) -> Result<BTreeMap<String, Self>> {
        Store::new(&repo.common_dir).shares().read(|entries| {
            let mut all: BTreeMap<String, Self> = BTreeMap::new();
            for Entry { remote, book } in entries {
                let sent = all.entry(remote).or_default();
                sent.0.extend(book.open().unwrap_or_default());
            }
            all
        })
    }

    /// The passes that hold by what was sent, and not by what is known here.
    pub fn overturned(&self, local: &History) -> Vec<Verdict> {
        let before = history_of(self.0.clone());
        let mut all = self.0.clone();
        all.extend(local.own().cloned());
        all.extend(self.retractions(local));
        let after = history_of(all);

        let starts: HashSet<_> = self.passes().map(|pass| &pass.fingerprint.base_tree).collect();
        let mut overturned = Vec::new();
        for pass in self.passes() {
            let is_built_on = starts.contains(&pass.fingerprint.tree);
            if holds(&before, pass, is_built_on) && !holds(&after, pass, is_built_on) {
                overturned.push(pass.clone());
            }
        }
        overturned
    }

    /// A failure for each pass whose round has stopped being one, unless the round itself now says so. A
    /// remote keeps every summary, and only a newer failure outweighs a pass.
    pub fn retractions(&self, local: &History) -> Vec<Verdict> {
        let mut retractions = Vec::new();
        for pass in self.passes() {
            let mut same_files = local.on_tree(&pass.fingerprint.tree);
            let Some(now) = same_files.find(|verdict| is_same_round(verdict, pass)) else {
                continue;
            };
            let is_outweighed = now.is_failure() && now.by_age(pass).is_gt();
            if !now.accepts() && !is_outweighed {
                retractions.push(Verdict { outcome: Outcome::Failed, ..pass.clone() });
            }
        }
        retractions
    }

    fn passes(&self) -> impl Iterator<Item = &Verdict> {
        self.0.iter().filter(|verdict| verdict.accepts())
    }
}

fn history_of(verdicts: Vec<Verdict>) -> History {
    let mut history = History::default();
    history.add(verdicts);
    history
}

fn is_same_round(one: &Verdict, other: &Verdict) -> bool {
    one.run == other.run && one.round == other.round
}

/// Whether nothing in `history` has overturned `pass`. A failure of a wider range matters only to what builds on it.
fn holds(history: &History, pass: &Verdict, is_built_on: bool) -> bool {
    let print = &pass.fingerprint;
    // Its rank, which says what is newer, is another in each history.
    let ranked = history
        .on_tree(&print.tree)
        .find(|verdict| verdict.accepts() && is_same_round(verdict, pass) && verdict.at == pass.at);
    let Some(pass) = ranked else {
        return false;
    };
    let backer = PassFinder::lenient(history, Carry::Change);
    let mut failures = backer.failures_of(pass, print);
    if failures.any(|failure| pass.is_overtaken_by(failure)) {
        return false;
    }
    if is_built_on && backer.ensure_unblamed(pass, print).is_err() {
        return false;
    }
    history.failed_checks(&print.tree).is_none()
}

/// A warning for each remote that would accept a pass which no longer holds here.
pub fn outdated_shares(repo: &Repo) -> Vec<String> {
    warnings(repo).unwrap_or_else(|error| {
        vec![format!("cannot tell whether the passes that you shared still hold: {error}")]
    })
}

fn warnings(repo: &Repo) -> Result<Vec<String>> {
    let mut by_remote = Sent::by_remote(repo)?;
    let remotes = repo.wiring.remotes();
    by_remote.retain(|remote, _| remotes.contains(&remote.as_str()));
    if by_remote.is_empty() {
        return Ok(Vec::new());
    }
    let local = History::load(repo)?;
    let mut warnings = Vec::new();
    for (remote, sent) in by_remote {
        let Some(pass) = sent.overturned(&local).pop() else {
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
