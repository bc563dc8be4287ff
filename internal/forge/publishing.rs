//! `implement publish`: putting a run on its pull request.

use serde::Serialize;

use super::api::{Api, failure};
use super::plan::{self, Action, Subject};
use super::{Forge, Inline, Pull, State, Thread, marker, reviewing, with_forge};
use crate::base::{CommitId, Error, Result, RunId, Stage};
use crate::git::{Destination, Repo};
use crate::report;
use crate::review::Code;
use crate::run::{PullRef, Reporter, Run, RunView};
use crate::verdicts::{History, Policy, Verification, VerifyOptions, VerifyStatus};

#[derive(Serialize)]
pub struct Published {
    pub pull: PullRef,
    pub run: RunId,
    pub head: CommitId,
    pub state: State,
    pub dry_run: bool,
    pub actions: Vec<Action>,
}

struct Publisher<'a, F> {
    forge: &'a F,
    api: &'a Api<'a>,
    repo: &'a Repo,
    run: &'a Run,
    reporter: &'a Reporter,
}

pub async fn publish(
    repo: &Repo,
    pull: &PullRef,
    run: &Run,
    view: &RunView,
    is_dry: bool,
    reporter: &Reporter,
) -> Result<Published> {
    let api = &Api::new(pull, reporter)?;
    if !api.has_token() && !is_dry {
        let message = format!("{} is not set", api.token_variable());
        return Err(Error::refused(
            Stage::Forge,
            message,
            "put a token there that can write pull requests and commit statuses",
        ));
    }
    with_forge!(api, |forge| Publisher { forge, api, repo, run, reporter }
        .publish(view, is_dry)
        .await)
}

impl<F: Forge> Publisher<'_, F> {
    async fn publish(&self, view: &RunView, dry_run: bool) -> Result<Published> {
        let Self { forge, api, repo, run, .. } = *self;
        let head = &run.head;
        let pull = forge.pull().await?;
        if pull.head != *head {
            let message = format!(
                "run {} is of {}, and the pull request's head is {}",
                run.run,
                head.short(),
                pull.head.short()
            );
            let hint = format!(
                "push what was reviewed, or review what it holds now with `implement --pr {}`",
                api.pull.number
            );
            return Err(Error::refused(Stage::Forge, message, hint));
        }
        let history = History::load(repo)?;
        let verification = &self.verify(&history, &pull)?;
        let base = &verification.base;
        let shortfall = self.shortfall(&history, verification).await?;
        let (state, _) = plan::state(run, shortfall.as_deref());

        let me = if api.has_token() { forge.me().await? } else { String::new() };
        let (notes, threads, objects) =
            (forge.notes().await?, forge.threads().await?, repo.objects()?);
        let places: Vec<_> =
            run.rounds.last().into_iter().flat_map(|round| round.places()).collect();
        let subject = Subject {
            run,
            markdown: report::markdown(view),
            verification,
            shortfall: shortfall.as_deref(),
            has_status: forge.has_status(head, state).await?,
            code: Code::new(
                &objects,
                head,
                &verification.change,
                objects.changed_paths(base, head)?,
            ),
            diff: objects.on_the_diff(base, head, &places)?,
        };
        let actions =
            plan::plan(subject, marker::summary_in(&notes, &me), &marker::posted(&threads, &me));
        if !dry_run {
            self.carry_out(&actions, &threads, &pull).await?;
        }
        Ok(Published {
            pull: api.pull.clone(),
            run: run.run.clone(),
            head: head.clone(),
            state,
            dry_run,
            actions,
        })
    }

    /// Verifies the whole of `pull` against its target as that is now, by the target's policy.
    fn verify(&self, history: &History, pull: &Pull) -> Result<Verification> {
        let target = reviewing::fetch(self.repo, self.api, pull)?;
        let Destination { branch, mut base } = self.repo.destination(Some(&target), &pull.head)?;
        // One that has been merged has no diff any more, and keeps the base that it was reviewed from.
        if base == pull.head {
            base = self.run.base.clone();
        }
        let policy = Policy::of(self.repo, &branch, Some(&target))?;
        let rigour = VerifyOptions { carry: true, no_checks: true, strict: false };
        history.verify(self.repo, &pull.head, &base, &policy, rigour)
    }

    /// Why the commit may not have a success. A status belongs to a commit, so every open pull request with
    /// this head shows it, and it must hold for the target of each.
    async fn shortfall(&self, history: &History, own: &Verification) -> Result<Option<String>> {
        if own.status != VerifyStatus::Passed {
            return Ok(Some(own.message.clone()));
        }
        for other in self.forge.open_pulls_at(&self.run.head).await? {
            if other.number == self.api.pull.number {
                continue;
            }
            let verification = self.verify(history, &other)?;
            if verification.status != VerifyStatus::Passed {
                return Ok(Some(format!(
                    "pull request {} has the same head and goes into {}, where {}",
                    other.number, other.target, verification.message
                )));
            }
        }
        Ok(None)
    }

    /// Posting may take minutes, and a late success would replace the status that a job for a new target has set.
    async fn ensure_same_target(&self, verified: &Pull) -> Result<()> {
        let target = self.forge.pull().await?.target;
        if target == verified.target {
            return Ok(());
        }
        Err(failure(
            format!(
                "the pull request now goes into {target}, and its pass was for {}",
                verified.target
            ),
            format!("review it for that target with `implement --pr {}`", verified.number),
        ))
    }

    async fn carry_out(&self, actions: &[Action], threads: &[Thread], pull: &Pull) -> Result<()> {
        let (forge, mut comments, mut is_unresolved) = (self.forge, Vec::new(), false);
        for action in actions {
            match action {
                Action::Comment(comment) => comments.push(comment.clone()),
                Action::Update { id, resolved, body } => {
                    for thread in threads.iter().filter(|it| it.first.id == *id) {
                        // The edit comes second, since it is what shows a later publish that this is done.
                        if let Some(resolved) = *resolved {
                            is_unresolved |= !forge.set_resolved(thread, resolved).await?;
                        }
                        forge.edit_thread(thread, body).await?;
                    }
                }
                Action::Status { state, description } => {
                    self.add(&std::mem::take(&mut comments)).await?;
                    if *state == State::Success {
                        self.ensure_same_target(pull).await?;
                    }
                    forge.set_status(&self.run.head, *state, description).await?;
                }
                Action::Summary { id, body } => {
                    self.add(&std::mem::take(&mut comments)).await?;
                    forge.put_note(*id, body).await?;
                }
            }
        }
        if is_unresolved {
            self.reporter.note(
                "this forge or token cannot resolve threads, so their comments were only marked",
            );
        }
        self.add(&comments).await
    }

    /// A forge that refuses one line does not say which, so those comments are then sent one by one.
    async fn add(&self, comments: &[Inline]) -> Result<()> {
        let head = &self.run.head;
        for batch in comments.chunks(F::BATCH) {
            if batch.len() > 1 && self.forge.add_inline(head, batch).await? {
                continue;
            }
            for one in batch.chunks(1) {
                if !self.forge.add_inline(head, one).await? {
                    self.reporter.warn(format!(
                        "the forge takes no comment at {}, so that finding is only in the summary",
                        one[0].at
                    ));
                }
            }
        }
        Ok(())
    }
}
