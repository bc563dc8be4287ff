//! Which pull request is meant. The flags come first, then the CI environment, then the git remote.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::event::JobEvent;
use crate::base::{CommitId, Error, Result, Stage};
use crate::git::{self, Repo};
use crate::run::{ForgeKind, PullRef};

/// As much of a pull request's address as one source knows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Address {
    pub forge: Option<ForgeKind>,
    pub api: Option<String>,
    pub repo: Option<String>,
    pub number: Option<u64>,
}

impl Address {
    /// Fills the gaps from the pull request that a run was of, if any.
    pub fn or_that_of(self, pull: Option<&PullRef>) -> Self {
        let Some(PullRef { forge, api, repo, number }) = pull.cloned() else {
            return self;
        };
        self.or(Self { forge: Some(forge), api: Some(api), repo: Some(repo), number: Some(number) })
    }

    /// The whole address. Without a number, it is the remote's newest pull request whose head is
    /// `head`.
    pub fn resolve(self, repo: &Repo, head: Option<&CommitId>) -> Result<PullRef> {
        let known = self.or(Self::from_ci()).or(Self::from_remote(repo));
        let Some(forge) = known.forge else {
            let hint = "give --forge github, gitlab or gitea, and --api URL";
            return Err(not_known("the kind of forge", hint));
        };
        let Some(api) = known.api else {
            let hint = "give it with --api, as in https://HOST/api/v3 (GitHub), /api/v4 (GitLab) \
                        or /api/v1 (Gitea); the token is never sent to a guessed address";
            return Err(not_known("the address of the forge's API", hint));
        };
        if !is_plain_url(&api) {
            return Err(Error::refused(
                Stage::Usage,
                "the forge's API is not a plain http or https address",
                "write it as https://HOST/PATH, and put the token in its variable",
            ));
        }
        let Some(name) = known.repo.filter(|name| is_repository_name(name, forge)) else {
            return Err(not_known("the repository's name on the forge", "give --repo OWNER/NAME"));
        };
        let Some(number) = known.number.or_else(|| newest_pull_at(repo, forge, &name, head?))
        else {
            return Err(not_known("the pull request's number", "give it with --pr N"));
        };
        Ok(PullRef { forge, api: api.trim_end_matches('/').to_owned(), repo: name, number })
    }

    fn from_ci() -> Self {
        if variable("GITLAB_CI").is_some() {
            return Self {
                forge: Some(ForgeKind::GitLab),
                api: variable("CI_API_V4_URL"),
                repo: variable("CI_MERGE_REQUEST_PROJECT_ID").or_else(|| variable("CI_PROJECT_ID")),
                number: variable("CI_MERGE_REQUEST_IID").and_then(|number| number.parse().ok()),
            };
        }
        // Gitea's and Forgejo's runners set GitHub's variables too, so they are tested first.
        let forge = if variable("FORGEJO_ACTIONS").is_some() || variable("GITEA_ACTIONS").is_some()
        {
            ForgeKind::Gitea
        } else if variable("GITHUB_ACTIONS").is_some() {
            ForgeKind::GitHub
        } else {
            return Self::default();
        };
        Self {
            forge: Some(forge),
            api: variable("GITHUB_API_URL"),
            repo: variable("GITHUB_REPOSITORY"),
            number: JobEvent::read().number,
        }
    }

    /// A remote gives an API only on the two public hosts. For any other host the API would be a
    /// guess, and the guess would get the token.
    fn from_remote(repo: &Repo) -> Self {
        let remotes = repo.config.remotes();
        let remote = remotes.iter().find(|name| **name == "upstream").or(remotes.first());
        let url = remote.and_then(|name| repo.config.url(name));
        let Some((host, path)) = url.and_then(host_and_path) else {
            return Self::default();
        };
        let public = match host.as_str() {
            "github.com" => Some((ForgeKind::GitHub, "https://api.github.com".to_owned())),
            "gitlab.com" => Some((ForgeKind::GitLab, "https://gitlab.com/api/v4".to_owned())),
            _ => None,
        };
        let (forge, api) = public.unzip();
        Self { forge, api, repo: Some(path), number: None }
    }

    /// Fills the gaps from `other`, unless that is on another kind of forge.
    fn or(self, other: Self) -> Self {
        if self.forge.is_some() && other.forge.is_some() && self.forge != other.forge {
            return self;
        }
        Self {
            forge: self.forge.or(other.forge),
            api: self.api.or(other.api),
            repo: self.repo.or(other.repo),
            number: self.number.or(other.number),
        }
    }
}

/// The remote that has the repository `name`, or else the usual one.
pub fn remote_of<'a>(repo: &'a Repo, name: &str) -> Result<&'a str> {
    for remote in repo.config.remotes() {
        if let Some((_, path)) = repo.config.url(remote).and_then(host_and_path)
            && path.eq_ignore_ascii_case(name)
        {
            return repo.remote(Some(remote));
        }
    }
    repo.remote(None)
}

fn newest_pull_at(repo: &Repo, forge: ForgeKind, name: &str, head: &CommitId) -> Option<u64> {
    let remote = remote_of(repo, name).ok()?;
    let refs = git::remote_refs_at(repo, remote, &format!("{}/*/head", forge.refs()), head).ok()?;
    refs.iter().filter_map(|name| name.rsplit('/').nth(1)?.parse().ok()).max()
}

/// An environment variable, unless it is unset or blank.
pub(super) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The host and the path in a remote's address, which may have the form `git@host:path`.
fn host_and_path(remote: &str) -> Option<(String, String)> {
    let url = if remote.contains("://") {
        Url::parse(remote).ok()?
    } else {
        let (host, path) = remote.split_once(':')?;
        Url::parse(&format!("ssh://{host}/{path}")).ok()?
    };
    let path = url.path().trim_matches('/');
    Some((url.host_str()?.to_lowercase(), path.strip_suffix(".git").unwrap_or(path).to_owned()))
}

/// The address is stored in the record, so it may carry no credentials.
fn is_plain_url(address: &str) -> bool {
    let Ok(url) = Url::parse(address) else {
        return false;
    };
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
}

/// `OWNER/NAME`. GitLab also takes a project's number.
fn is_repository_name(name: &str, forge: ForgeKind) -> bool {
    name.split('/').all(is_path_segment) && (forge == ForgeKind::GitLab || name.contains('/'))
}

fn is_path_segment(segment: &str) -> bool {
    !segment.trim_matches('.').is_empty()
        && segment.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

fn not_known(what: &str, hint: &str) -> Error {
    Error::refused(Stage::Usage, format!("{what} is not known"), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_gives_its_host_and_path() {
        for remote in [
            "git@GitHub.com:a/b.git",
            "https://me:pw@github.com/a/b/",
            "ssh://git@github.com:22/a/b.git",
        ] {
            assert_eq!(host_and_path(remote), Some(("github.com".into(), "a/b".into())));
        }
        assert_eq!(host_and_path("../origin"), None);
    }

    #[test]
    fn a_repository_name_cannot_leave_its_place_in_a_url() {
        let cases = [
            ("a/b", ForgeKind::GitHub, true),
            ("17", ForgeKind::GitHub, false),
            ("17", ForgeKind::GitLab, true),
            ("a/../b", ForgeKind::GitLab, false),
            ("a/b?c", ForgeKind::Gitea, false),
        ];
        for (name, forge, is_valid) in cases {
            assert_eq!(is_repository_name(name, forge), is_valid, "{name}");
        }
    }
}
