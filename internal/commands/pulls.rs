//! Pull requests: reviewing one, and putting a run on it.

use super::Engine;
use super::stored_runs::no_run;
use crate::base::{Result, RunId};
use crate::forge::{self, Address, Published};
use crate::review::Request;
use crate::run::{self, Choice, Stored};

impl Engine {
    /// `request`, as a review of the pull request at `address`.
    pub(super) async fn of_pull(
        &self,
        address: &Address,
        request: &Request,
        is_dry: bool,
    ) -> Result<Request> {
        let (repo, mut request) = (self.repo()?, request.clone());
        let pull = address.clone().resolve(&repo, repo.head().ok().map(|it| &it.commit))?;
        forge::prepare(&repo, pull, &mut request.options, is_dry, &self.reporter).await?;
        Ok(request)
    }

    /// Without `run`, it is the latest review of that pull request or of this branch.
    pub async fn publish(
        &self,
        run: Option<&RunId>,
        address: Address,
        is_dry: bool,
    ) -> Result<Published> {
        crate::review::ensure_person("publish a review")?;
        let repo = self.repo()?;
        let here = repo.head().ok().and_then(|head| head.branch.as_deref());
        let label = address.number.map(|number| format!("pull/{number}"));
        let is_meant = |it: &run::Listed| {
            label.is_some() && [label.as_deref(), here, None].iter().any(|name| it.is_on(*name))
        };
        let latest = run::latest(&repo, is_meant)?.map(|it| it.run);
        let mut view =
            self.view(Some(&self.select(&repo, run.or(latest.as_ref()), Choice::Review)?.id))?;
        // What counts is the pull request's head, wherever the local branch has gone.
        view.moved_to = None;
        let Stored::Validate(run) = &view.record else {
            return Err(no_run(Choice::Review));
        };
        let pull = address.or_that_of(run.pull.as_ref()).resolve(&repo, Some(&run.head))?;
        forge::publish(&repo, &pull, run, &view, is_dry, &self.reporter).await
    }
}
