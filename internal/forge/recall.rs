//! Reading a pull request: its comments, the runs that our summaries remember, and its dismissals.

use std::collections::BTreeSet;

use serde_json::json;

use super::address::remote_of;
use super::api::{Api, forge_error};
use super::client::{Comment, Forge, PullRequest, Thread};
use super::comments::{PostedDefect, PostedThread, summaries};
use super::dismissing::{DismissalReader, Dismissals, Refusal, source_prefix};
use super::memory::{MemoryBlock, PullMemory, Vouching};
use crate::base::{CommitId, Error, Result, text};
use crate::git::{self, Repo};
use crate::review::Options;
use crate::review::plan::{ReviewPlan, SharedPlan};
use crate::run::store::Store;
use crate::run::{self, Ruling, Rulings, Run, Sameness};

/// Anybody can post what looks like a summary, and each one takes a request to check.
const MOST_SUMMARIES: usize = 10;

/// What a pull request holds.
pub struct Recalled {
    pub own_login: String,
    /// The accounts whose comments count as ours: the token's own, and those that have set our status.
    pub authors: BTreeSet<String>,
    pub comments: Vec<Comment>,
    pub threads: Vec<Thread>,
    /// The `/implement dismiss` comments that do nothing, and have had no reply yet.
    pub refusals: Vec<Refusal>,
}

/// A summary's block that its author's status vouches for.
struct TrustedMemory {
    author: String,
    memory: PullMemory,
    runs: Vec<(Run, SharedPlan)>,
}

/// Reads the pull request, whose head has been fetched. Unless this is a dry run, its runs and its
/// dismissals are stored in this clone.
pub async fn recall(
    repo: &Repo,
    forge: &impl Forge,
    api: &Api<'_>,
    pull: &PullRequest,
    is_dry: bool,
) -> Result<Recalled> {
    let own_login = if api.has_token() { forge.own_login().await? } else { String::new() };
    let comments = forge.comments().await?;
    let threads = forge.threads().await?;
    let memories = trusted_memories(forge, api, pull, &comments, &own_login).await?;

    let mut authors = BTreeSet::from([own_login.clone()]);
    authors.extend(memories.iter().map(|trusted| trusted.author.clone()));
    authors.extend(forge.statuses(&pull.head).await?.into_iter().map(|status| status.author));
    authors.remove("");

    let runs = || memories.iter().flat_map(|trusted| &trusted.runs).map(|(run, _)| run);
    fetch_old_commits(repo, api, runs())?;
    let objects = repo.objects()?;
    let mut published = Vec::new();
    for trusted in &memories {
        for (run, _) in trusted.runs.iter().filter(|(run, _)| run.run == trusted.memory.published) {
            let defects = run::defects(run, Sameness::Certain);
            published.extend(defects.iter().map(|defect| PostedDefect::of(defect, run, &objects)));
        }
    }
    let accepted: Vec<Ruling> =
        memories.iter().flat_map(|trusted| trusted.memory.dismissals.clone()).collect();
    let reader = DismissalReader {
        posted: &PostedThread::all_in(&threads, &authors),
        comments: &comments,
        authors: &authors,
        published: &published,
        accepted: &accepted,
        prefix: &source_prefix(api.pull),
    };
    let Dismissals { mut rulings, refusals } = reader.read(forge, api.reporter).await?;
    rulings.extend(memories.iter().flat_map(|trusted| made_in_a_clone(trusted, reader.prefix)));
    if !is_dry {
        store(repo, reader.prefix, rulings, memories)?;
    }
    Ok(Recalled { own_login, authors, comments, threads, refusals })
}

async fn trusted_memories(
    forge: &impl Forge,
    api: &Api<'_>,
    pull: &PullRequest,
    comments: &[Comment],
    own_login: &str,
) -> Result<Vec<TrustedMemory>> {
    let mut summaries = summaries(comments);
    summaries.sort_by_key(|summary| summary.author.login != own_login);
    let mut trusted = Vec::new();
    for summary in summaries.into_iter().take(MOST_SUMMARIES) {
        let author = &summary.author.login;
        match read_memory(forge, api, pull, summary).await? {
            Some(memory) => trusted.push(memory),
            None if author == own_login => {
                api.reporter.note("the summary comment has no earlier review that still applies to this pull request");
            }
            None => {}
        }
    }
    Ok(trusted)
}

async fn read_memory(
    forge: &impl Forge,
    api: &Api<'_>,
    pull: &PullRequest,
    summary: &Comment,
) -> Result<Option<TrustedMemory>> {
    let Some(block) = MemoryBlock::in_summary(summary, pull.number) else {
        return Ok(None);
    };
    let Some(memory) = block.unpack(pull) else {
        return Ok(None);
    };
    let author = summary.author.login.clone();
    let has_passes =
        match block.vouching(&author, pull.number, &forge.statuses(&memory.head).await?) {
            Vouching::None => return Ok(None),
            Vouching::FailuresOnly => false,
            Vouching::Whole => memory.target == pull.target,
        };
    let runs = memory.runs(api.pull, &author, has_passes);
    Ok(runs.map(|runs| TrustedMemory { author, memory, runs }))
}

/// The dismissals that a summary's author made with `implement dismiss`. Their summary alone keeps them
/// alive, so that a copy in another cannot outlive their being taken back.
fn made_in_a_clone(trusted: &TrustedMemory, prefix: &str) -> Vec<Ruling> {
    let own_prefix = format!("{prefix}clone/{}/", trusted.author);
    let mut rulings = trusted.memory.dismissals.clone();
    for ruling in &mut rulings {
        let digest = text::digest(json!([ruling.at, ruling.on.place, ruling.on.text]).to_string());
        ruling.source.get_or_insert_with(|| format!("{own_prefix}{digest:.12}"));
    }
    rulings.retain(|ruling| {
        ruling.source.as_ref().is_some_and(|source| source.starts_with(&own_prefix))
    });
    rulings
}

/// An empty list is stored too if there are rulings, since a dismissal's comment may have been deleted.
fn store(
    repo: &Repo,
    prefix: &str,
    dismissals: Vec<Ruling>,
    memories: Vec<TrustedMemory>,
) -> Result<()> {
    let store = Store::new(&repo.common_dir);
    if !dismissals.is_empty() || store.rulings().exists() {
        Rulings::edit(&store, |rulings| {
            rulings.mirror(prefix, dismissals);
            Ok(())
        })?;
    }
    let rulings = Rulings::load(&store)?;
    let mut runs = Vec::new();
    for trusted in memories {
        for (mut run, plan) in trusted.runs {
            trusted.memory.link_dismissals(&mut run, &rulings);
            runs.push((run, plan));
        }
    }
    // The last one that is stored becomes the latest.
    runs.sort_by_key(|(run, _)| run.started);
    let machine = Options::default()
        .settings(repo)
        .map(|resolved| resolved.settings.machine)
        .unwrap_or_default();
    for (run, plan) in runs {
        run::adopt(repo, &run, &ReviewPlan::of_recalled(&run, plan, machine.clone()))?;
    }
    Ok(())
}

/// Fetches the pull request and its target, and returns the target as a revision.
pub fn fetch_pull(repo: &Repo, api: &Api, pull: &PullRequest) -> Result<String> {
    let remote = remote_of(repo, &api.pull.repo)?;
    let number = api.pull.number;
    let target_ref = format!("refs/remotes/{remote}/{}", pull.target);
    let refspecs = [
        format!("+{}/{number}/head:refs/abcd/pulls/{number}", api.pull.forge.refs()),
        format!("+refs/heads/{}:{target_ref}", pull.target),
    ];
    fetch(repo, api, &refspecs)?;
    if !repo.objects()?.has_commit(&pull.head) {
        return Err(forge_error(
            format!("{remote} does not have {}, the head of the pull request", pull.head.short()),
            "it may just have been pushed to: run the same command again",
        ));
    }
    // The short name reads better, but git would prefer a tag or a local branch of that name.
    let short_name = format!("{remote}/{}", pull.target);
    if repo.find(&short_name)? == repo.find(&target_ref)? {
        return Ok(short_name);
    }
    Ok(target_ref)
}

pub fn fetch(repo: &Repo, api: &Api, refspecs: &[String]) -> Result<()> {
    let remote = remote_of(repo, &api.pull.repo)?;
    let header = repo.config.url(remote).and_then(|url| api.git_header(url));
    git::fetch_refs(repo, remote, refspecs, header.as_deref()).map_err(Error::mid_run)
}

/// A rebase is replayed from the commits that were pushed over, which forges keep for a while. Without
/// them, a verdict holds only for the same change, and the code of an open finding counts as unchanged.
fn fetch_old_commits<'a>(
    repo: &Repo,
    api: &Api,
    runs: impl Iterator<Item = &'a Run>,
) -> Result<()> {
    let heads: BTreeSet<&CommitId> =
        runs.flat_map(Run::all_rounds).map(|round| &round.head).collect();
    for head in heads {
        if !repo.objects()?.has_commit(head) {
            fetch(repo, api, &[head.to_string()]).ok();
        }
    }
    Ok(())
}
