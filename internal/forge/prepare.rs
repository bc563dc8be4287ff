//! `implement --pr`: fetches a pull request, and turns it into the options of an ordinary review.

use super::address::remote_of;
use super::api::{Api, forge_error};
use super::client::{Forge, PullRequest};
use super::comments::{PostedFinding, read_dismissals};
use super::gitea::Gitea;
use super::github::GitHub;
use super::gitlab::GitLab;
use crate::base::{Error, Result, secrets};
use crate::git::{self, Repo};
use crate::review::{Options, Scope};
use crate::run::store::Store;
use crate::run::{ForgeKind, PullRef, Reporter, Ruling, Rulings};

/// Makes `options` those of a review of the pull request. Unless this is a dry run, the dismissals
/// on the pull request are copied into the repository's rulings.
pub async fn prepare(
    repo: &Repo,
    address: PullRef,
    options: &mut Options,
    is_dry: bool,
    reporter: &Reporter,
) -> Result<()> {
    let api = Api::new(&address, reporter)?;
    let (pull, dismissals) = match address.forge {
        ForgeKind::GitHub => read_pull(&GitHub::new(&api), &api, reporter).await?,
        ForgeKind::GitLab => read_pull(&GitLab::new(&api), &api, reporter).await?,
        ForgeKind::Gitea => read_pull(&Gitea::new(&api), &api, reporter).await?,
    };
    let target = fetch_pull(repo, &api, &pull)?;
    if !is_dry && let Some(dismissals) = dismissals {
        store_dismissals(repo, &address, dismissals)?;
    }
    let description = format!("{}\n\n{}", pull.title, pull.description);
    options.description = Some(secrets::mask(description.trim()));
    options.config_ref.get_or_insert_with(|| target.clone());
    options.scope = Scope::Head(pull.head.to_string());
    options.base = Some(target);
    options.pull = Some(address.clone());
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
    let header = repo.config.url(remote).and_then(|url| api.git_header(url));
    git::fetch_refs(repo, remote, &refspecs, header.as_deref()).map_err(Error::mid_run)?;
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

/// The pull request and its dismissals. Without a token we cannot tell which comments are ours, so
/// the dismissals are then unknown.
async fn read_pull(
    forge: &impl Forge,
    api: &Api<'_>,
    reporter: &Reporter,
) -> Result<(PullRequest, Option<Vec<Ruling>>)> {
    let pull = forge.pull().await?;
    if !api.has_token() {
        let variable = api.token_variable();
        reporter
            .warn(format!("{variable} is not set, so no dismissal is read from the pull request"));
        return Ok((pull, None));
    }
    let threads = forge.threads().await?;
    let posted = PostedFinding::all_in(&threads, &forge.own_login().await?);
    let dismissals = read_dismissals(forge, &posted, &source_prefix(api.pull), reporter).await?;
    Ok((pull, Some(dismissals)))
}

/// An empty list is stored too if there are rulings, since a dismissal's reply may have been deleted.
fn store_dismissals(repo: &Repo, address: &PullRef, dismissals: Vec<Ruling>) -> Result<()> {
    let store = Store::new(&repo.common_dir);
    if dismissals.is_empty() && !store.rulings().exists() {
        return Ok(());
    }
    Rulings::edit(&store, |rulings| {
        rulings.mirror(&source_prefix(address), dismissals);
        Ok(())
    })
}

/// What the `source` of every dismissal from this pull request starts with.
fn source_prefix(address: &PullRef) -> String {
    format!("{}/{}#{}/", address.api, address.repo, address.number)
}
