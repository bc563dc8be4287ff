//! `implement publish`: putting a run on its pull request.
//!
//! What is posted goes by the pull request's head and its target, wherever the local branch has gone.

use serde::Serialize;

use super::api::{Api, forge_error};
use super::client::{CommitState, Forge, InlineComment, PullRequest};
use super::comments::{PostedThread, summaries};
use super::gitea::Gitea;
use super::github::GitHub;
use super::gitlab::GitLab;
use super::memory::PullMemory;
use super::plan::{Action, PublishedRun, commit_status, plan};
use super::recall::{Recalled, fetch_pull, recall};
use crate::base::{CommitId, Error, Location, Result, RunId, Stage};
use crate::git::{self, Destination, Repo};
use crate::report::{self, RunReport};
use crate::review;
use crate::review::dismissals::DismissalMatcher;
use crate::run::store::Store;
use crate::run::{ForgeKind, PullRef, Reporter, Round, Run};
use crate::verdicts::{self, History, Policy, RunView, Verification, VerifyOptions, VerifyStatus};

/// How often a publish starts over after a post that broke off.
const MOST_ATTEMPTS: usize = 4;

/// What a publish did, or would have done.
#[derive(Serialize)]
pub struct Published {
    pub pull: PullRef,
    pub run: RunId,
    pub head: CommitId,
    pub state: CommitState,
    pub dry_run: bool,
    pub actions: Vec<Action>,
}

pub async fn publish_run(
    repo: &Repo,
    pull: &PullRef,
    run: &Run,
    is_dry: bool,
    reporter: &Reporter,
) -> Result<Published> {
    let api = Api::new(pull, reporter)?;
    if !is_dry {
        api.ensure_token()?;
    }
    let publisher = Publisher { api: &api, repo, run, reporter, is_dry };
    match pull.forge {
        ForgeKind::GitHub => publisher.publish(&GitHub::new(&api)).await,
        ForgeKind::GitLab => publisher.publish(&GitLab::new(&api)).await,
        ForgeKind::Gitea => publisher.publish(&Gitea::new(&api)).await,
    }
}

struct Publisher<'a> {
    api: &'a Api<'a>,
    repo: &'a Repo,
    run: &'a Run,
    reporter: &'a Reporter,
    is_dry: bool,
}

impl Publisher<'_> {
    /// A post that broke off may have been stored, so the threads are read again before going on.
    async fn publish(&self, forge: &impl Forge) -> Result<Published> {
        for _ in 1..MOST_ATTEMPTS {
            let published = self.publish_once(forge).await;
            if published.is_ok() || !self.api.is_in_doubt.take() {
                return published;
            }
        }
        self.publish_once(forge).await
    }

    async fn publish_once(&self, forge: &impl Forge) -> Result<Published> {
        let Self { api, repo, run, .. } = *self;
        let pull = forge.pull().await?;
        self.ensure_same_head(&pull)?;
        let target = fetch_pull(repo, api, &pull)?;
        let recalled = recall(repo, forge, api, &pull, self.is_dry).await?;

        let history = History::load(repo)?;
        let verification = verify_pull(repo, &history, &pull, &target, &run.base)?;
        let mut shortfall = self.shortfall(forge, &history, &verification).await?;
        let has_missed_a_finding = review::has_missed_a_finding(repo, run, &api.pull.label())?;
        if has_missed_a_finding {
            shortfall.get_or_insert(format!(
                "its reviewers were not shown the pull request's open findings, as those of `implement --pr {}` are",
                pull.number
            ));
        }
        let dir = Store::new(&repo.common_dir).dir(&run.run);
        let view = RunView::for_pull(repo, &dir, run.clone().into(), &verification)?;
        let report = RunReport::of(&view);
        let status = commit_status(run.status, &report.outcome.line, shortfall.as_deref());
        let state = status.state;

        let memory =
            PullMemory::gather(repo, &history, api.pull, &pull, run, &verification)?.pack();
        let objects = repo.objects()?;
        let base = &verification.base;
        let cited: Vec<&Location> = run.rounds.last().into_iter().flat_map(Round::places).collect();
        let changed_files = objects.changed_paths(base, &run.head)?;
        let subject = PublishedRun {
            run,
            markdown: report::to_markdown_beside(&report, memory.line.len()),
            status,
            memory,
            old_status: forge.statuses(&run.head).await?.into_iter().next(),
            forge: api.pull.forge,
            authors: &recalled.authors,
            objects: &objects,
            is_whole: run.base == *base && !has_missed_a_finding,
            matcher: DismissalMatcher::new(
                &objects,
                &run.head,
                &verification.change,
                changed_files,
            ),
            diff: git::on_the_diff(&objects, base, &run.head, &cited)?,
        };
        let posted = PostedThread::all_in(&recalled.threads, &recalled.authors);
        let mut summaries = summaries(&recalled.comments).into_iter();
        let own_summary = summaries.find(|summary| summary.author.login == recalled.own_login);
        let mut actions = plan(subject, own_summary, &posted);
        for refusal in &recalled.refusals {
            actions.push(Action::Reply { thread: refusal.thread, body: refusal.body.clone() });
        }
        if !self.is_dry {
            self.carry_out(forge, &mut actions, &recalled, &pull).await?;
        }
        Ok(Published {
            pull: api.pull.clone(),
            run: run.run.clone(),
            head: run.head.clone(),
            state,
            dry_run: self.is_dry,
            actions,
        })
    }

    fn ensure_same_head(&self, pull: &PullRequest) -> Result<()> {
        if pull.head == self.run.head {
            return Ok(());
        }
        let message = format!(
            "run {} is of {}, and the pull request's head is {}",
            self.run.run,
            self.run.head.short(),
            pull.head.short()
        );
        let hint = format!(
            "push what was reviewed, or review what it holds now with `implement --pr {}`",
            self.api.pull.number
        );
        Err(Error::refused(Stage::Forge, message, hint))
    }

    /// Why the commit may not have a success. A status belongs to a commit, so every open pull request
    /// with this head shows it, and it must hold for the target of each.
    async fn shortfall(
        &self,
        forge: &impl Forge,
        history: &History,
        own: &Verification,
    ) -> Result<Option<String>> {
        if own.status != VerifyStatus::Passed {
            return Ok(Some(own.message.clone()));
        }
        for other in forge.open_pulls(&self.run.head).await? {
            if other.number == self.api.pull.number || other.head != self.run.head {
                continue;
            }
            let target = fetch_pull(self.repo, self.api, &other)?;
            let verification = verify_pull(self.repo, history, &other, &target, &self.run.base)?;
            if verification.status != VerifyStatus::Passed {
                return Ok(Some(format!(
                    "pull request {} has the same head and goes into {}, where {}",
                    other.number, other.target, verification.message
                )));
            }
        }
        Ok(None)
    }

    /// New comments on lines are collected and sent in batches, before the next status or summary.
    async fn carry_out(
        &self,
        forge: &impl Forge,
        actions: &mut [Action],
        recalled: &Recalled,
        pull: &PullRequest,
    ) -> Result<()> {
        let threads = &recalled.threads;
        let mut unsent = Vec::new();
        let mut could_resolve = true;
        for action in actions {
            match action {
                Action::Comment(comment) => unsent.push(comment.clone()),
                Action::Update { id, resolved, body } => {
                    let Some(thread) = threads.iter().find(|thread| thread.first.id == *id) else {
                        continue;
                    };
                    if let Some(wanted) = *resolved
                        && !forge.set_resolved(thread, wanted).await?
                    {
                        could_resolve = false;
                        *resolved = None;
                    }
                    // The edit comes second, since it shows a later publish that this is done.
                    match forge.edit_thread(thread, body).await {
                        Err(_) if thread.first.author.login != recalled.own_login => {
                            let author = &thread.first.author.login;
                            self.reporter
                                .warn(format!("this token cannot edit a comment by {author}"));
                        }
                        edited => edited?,
                    }
                }
                Action::Reply { thread: id, body } => {
                    match threads.iter().find(|thread| Some(thread.first.id) == *id) {
                        Some(thread) => forge.reply(thread, &pull.head, body).await?,
                        None => forge.put_comment(None, body).await?,
                    }
                }
                Action::Status { state, description } => {
                    self.send_comments(forge, std::mem::take(&mut unsent)).await?;
                    if *state == CommitState::Success {
                        ensure_same_target(forge, pull).await?;
                    }
                    forge.set_status(&self.run.head, *state, description).await?;
                }
                Action::Summary { id, body } => {
                    self.send_comments(forge, std::mem::take(&mut unsent)).await?;
                    forge.put_comment(*id, body).await?;
                }
            }
        }
        if !could_resolve {
            self.reporter.note(
                "this forge or token cannot resolve threads, so their comments were only marked",
            );
        }
        self.send_comments(forge, unsent).await
    }

    /// A forge that refuses one line of a batch does not say which, so that batch is then sent one
    /// comment at a time.
    async fn send_comments<F: Forge>(&self, forge: &F, comments: Vec<InlineComment>) -> Result<()> {
        let head = &self.run.head;
        for batch in comments.chunks(F::BATCH) {
            if batch.len() > 1 && forge.add_inline(head, batch).await? {
                continue;
            }
            for comment in batch {
                if !forge.add_inline(head, std::slice::from_ref(comment)).await? {
                    self.reporter.warn(format!(
                        "the forge does not allow a comment at {}, so that finding is only in the summary",
                        comment.at
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Verifies the whole of `pull` against its `target` as that is now, by the target's policy. A merged
/// pull request has no diff any more, and keeps `old_base`, from which it was reviewed.
pub(super) fn verify_pull(
    repo: &Repo,
    history: &History,
    pull: &PullRequest,
    target: &str,
    old_base: &CommitId,
) -> Result<Verification> {
    let Destination { branch, mut base } = git::destination(repo, Some(target), &pull.head)?;
    if base == pull.head {
        base = old_base.clone();
    }
    let policy = Policy::of(repo, &branch, Some(target))?;
    let options = VerifyOptions { carry: true, no_checks: true, strict: false };
    verdicts::verify_range(repo, history, &pull.head, &base, &policy, options)
}

/// Posting may take minutes, and a late success would replace the status that a job for a new target
/// has set.
async fn ensure_same_target(forge: &impl Forge, verified: &PullRequest) -> Result<()> {
    let target = forge.pull().await?.target;
    if target == verified.target {
        return Ok(());
    }
    Err(forge_error(
        format!(
            "the pull request now goes into {target}, and its pass was for {}",
            verified.target
        ),
        format!("review it for that target with `implement --pr {}`", verified.number),
    ))
}
