//! `implement --pr`: from a pull request to the options of an ordinary review.

use super::address::remote_of;
use super::api::{Api, failure};
use super::{Forge, Pull, marker, replies, with_forge};
use crate::agents::prompts::Source;
use crate::base::{Result, secrets};
use crate::git::Repo;
use crate::review::{Options, Scope};
use crate::run::store::Store;
use crate::run::{PullRef, Reporter, Ruling, Rulings};

/// Fetches the pull request and its target, and returns the target as a revision.
pub(super) fn fetch(repo: &Repo, api: &Api, pull: &Pull) -> Result<String> {
    let (remote, number, branch) = (remote_of(repo, api.pull)?, api.pull.number, &pull.target);
    let target = format!("refs/remotes/{remote}/{branch}");
    let refspecs = [
        format!("+{}/{number}/head:refs/abcd/pulls/{number}", api.pull.forge.refs()),
        format!("+refs/heads/{branch}:{target}"),
    ];
    let header = repo.wiring.url(remote).and_then(|url| api.git_header(url));
    repo.fetch_refs(remote, &refspecs, header.as_deref()).map_err(|error| error.mid_run())?;
    if !repo.objects()?.has_commit(&pull.head) {
        let message =
            format!("{remote} does not have {}, the head of the pull request", pull.head.short());
        return Err(failure(
            message,
            "it may just have been pushed to: run the same command again",
        ));
    }
    // A tag or a branch of that name would be found first.
    let short = format!("{remote}/{branch}");
    Ok(if repo.find(&short)? == repo.find(&target)? { short } else { target })
}

async fn read(
    forge: &impl Forge,
    api: &Api<'_>,
    prefix: &str,
    reporter: &Reporter,
) -> Result<(Pull, Option<Vec<Ruling>>)> {
    let pull = forge.pull().await?;
    if !api.has_token() {
        reporter.warn(format!(
            "{} is not set, so no dismissal is read from the pull request",
            api.token_variable()
        ));
        return Ok((pull, None));
    }
    let (threads, me) = (forge.threads().await?, forge.me().await?);
    Ok((
        pull,
        Some(replies::dismissals(forge, &marker::posted(&threads, &me), prefix, reporter).await?),
    ))
}

/// Makes `options` those of a review of the pull request. Unless it `is_dry`, it takes in the dismissals there.
pub async fn prepare(
    repo: &Repo,
    wanted: PullRef,
    options: &mut Options,
    is_dry: bool,
    reporter: &Reporter,
) -> Result<()> {
    let (api, store) = (Api::new(&wanted, reporter)?, Store::new(&repo.common_dir));
    let prefix = format!("{}/{}#{}/", wanted.api, wanted.repo, wanted.number);
    let (pull, dismissals) = with_forge!(&api, |forge| read(forge, &api, &prefix, reporter).await)?;
    let target = fetch(repo, &api, &pull)?;
    if let Some(dismissals) =
        dismissals.filter(|it| !is_dry && (!it.is_empty() || store.rulings().exists()))
    {
        Rulings::edit(&store, |rulings| {
            rulings.mirror(&prefix, dismissals);
            Ok(())
        })?;
    }
    let text = secrets::mask(format!("{}\n\n{}", pull.title, pull.description).trim());
    options.context.push(Source { path: "the pull request's description".into(), text });
    options.config_ref.get_or_insert_with(|| target.clone());
    (options.scope, options.base) = (Scope::Head(pull.head.to_string()), Some(target));
    options.pull = Some(wanted.clone());
    Ok(())
}
