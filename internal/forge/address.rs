//! Which pull request is meant: by the flags, else the CI environment, else the remote.

use std::env::var;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{CommitId, Error, Result, Stage};
use crate::git::Repo;
use crate::run::{ForgeKind, PullRef};

/// As much of a pull request's address as one source knows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Address {
    pub forge: Option<ForgeKind>,
    pub api: Option<String>,
    pub repo: Option<String>,
    pub number: Option<u64>,
}

fn set(name: &str) -> Option<String> {
    var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

/// The host and the path in a remote's address, `git@host:path` included.
pub(super) fn host_and_path(remote: &str) -> Option<(String, String)> {
    let url = match remote.contains("://") {
        true => Url::parse(remote),
        false => Url::parse(&format!(
            "ssh://{}",
            remote.split_once(':').map(|(host, path)| format!("{host}/{path}"))?
        )),
    };
    let url = url.ok()?;
    let path = url.path().trim_matches('/');
    Some((url.host_str()?.to_lowercase(), path.strip_suffix(".git").unwrap_or(path).to_owned()))
}

fn public_api(forge: ForgeKind) -> Option<(&'static str, &'static str)> {
    match forge {
        ForgeKind::GitHub => Some(("github.com", "https://api.github.com")),
        ForgeKind::GitLab => Some(("gitlab.com", "https://gitlab.com/api/v4")),
        ForgeKind::Gitea => None,
    }
}

impl Address {
    fn of_ci() -> Self {
        if set("GITLAB_CI").is_some() {
            return Self {
                forge: Some(ForgeKind::GitLab),
                api: set("CI_API_V4_URL"),
                repo: ["CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID"].into_iter().find_map(set),
                number: set("CI_MERGE_REQUEST_IID").and_then(|it| it.parse().ok()),
            };
        }
        // Gitea's and Forgejo's runners set GitHub's variables too.
        let signs = [
            ("FORGEJO_ACTIONS", ForgeKind::Gitea),
            ("GITEA_ACTIONS", ForgeKind::Gitea),
            ("GITHUB_ACTIONS", ForgeKind::GitHub),
        ];
        let Some((_, forge)) = signs.into_iter().find(|(name, _)| set(name).is_some()) else {
            return Self::default();
        };
        let event = set("GITHUB_EVENT_PATH")
            .and_then(|path| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok());
        let number = |event: Value| {
            event["pull_request"]["number"].as_u64().or(event["issue"]["number"].as_u64())
        };
        Self {
            forge: Some(forge),
            api: set("GITHUB_API_URL"),
            repo: set("GITHUB_REPOSITORY"),
            number: event.and_then(number),
        }
    }

    /// A remote gives an API only on the two public hosts. Any other would be a guess, and would get the token.
    fn of_remote(repo: &Repo) -> Self {
        let remotes = repo.wiring.remotes();
        let remote = remotes.iter().find(|it| **it == "upstream").or(remotes.first());
        let Some((host, path)) = remote.and_then(|it| host_and_path(repo.wiring.url(it)?)) else {
            return Self::default();
        };
        let mut public = [ForgeKind::GitHub, ForgeKind::GitLab]
            .into_iter()
            .filter_map(|it| Some((it, public_api(it)?)));
        let (forge, api) = public
            .find(|(_, (known, _))| *known == host)
            .map(|(forge, (_, api))| (forge, api.to_owned()))
            .unzip();
        Self { forge, api, repo: Some(path), number: None }
    }

    /// Fills the gaps from `other`, unless that speaks of another forge.
    fn or(self, other: Self) -> Self {
        if self.forge.zip(other.forge).is_some_and(|(ours, theirs)| ours != theirs) {
            return self;
        }
        Self {
            forge: self.forge.or(other.forge),
            api: self.api.or(other.api),
            repo: self.repo.or(other.repo),
            number: self.number.or(other.number),
        }
    }

    pub fn or_that_of(self, pull: Option<&PullRef>) -> Self {
        let Some(PullRef { forge, api, repo, number }) = pull.cloned() else {
            return self;
        };
        self.or(Self { forge: Some(forge), api: Some(api), repo: Some(repo), number: Some(number) })
    }

    /// Without a number, it is the remote's newest pull request whose head is `head`.
    pub fn resolve(self, repo: &Repo, head: Option<&CommitId>) -> Result<PullRef> {
        let lacks = |what: &str, hint: &str| {
            Error::refused(Stage::Usage, format!("{what} is not known"), hint)
        };
        let known = self.or(Self::of_ci()).or(Self::of_remote(repo));
        let forge = known.forge.ok_or_else(|| {
            lacks("the kind of forge", "give --forge github, gitlab or gitea, and --api URL")
        })?;
        let api = known.api.ok_or_else(|| {
            let hint = "give it with --api, as in https://HOST/api/v3 (GitHub), /api/v4 (GitLab) or /api/v1 (Gitea); the token is never sent to a guess";
            lacks("the address of the forge's API", hint)
        })?;
        let is_plain = |url: Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        if !Url::parse(&api).is_ok_and(is_plain) {
            let hint = "write it as https://HOST/PATH, and put the token in its variable";
            return Err(Error::refused(
                Stage::Usage,
                "the forge's API is not a plain http or https address",
                hint,
            ));
        }
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let name = known.repo.filter(|it| {
            it.split('/').all(is_name) && (forge == ForgeKind::GitLab || it.contains('/'))
        });
        let name = name
            .ok_or_else(|| lacks("the repository's name on the forge", "give --repo OWNER/NAME"))?;
        let mut pull =
            PullRef { forge, api: api.trim_end_matches('/').to_owned(), repo: name, number: 0 };
        let by_head = || {
            let refs = repo
                .remote_refs_at(
                    remote_of(repo, &pull).ok()?,
                    &format!("{}/*/head", forge.refs()),
                    head?,
                )
                .ok()?;
            refs.iter().filter_map(|name| name.rsplit('/').nth(1)?.parse().ok()).max()
        };
        pull.number = known
            .number
            .or_else(by_head)
            .ok_or_else(|| lacks("the pull request's number", "give it with --pr N"))?;
        Ok(pull)
    }
}

/// The remote that has the pull request's repository, or else the usual one.
pub(super) fn remote_of<'a>(repo: &'a Repo, pull: &PullRef) -> Result<&'a str> {
    let is_it = |remote: &&str| {
        repo.wiring
            .url(remote)
            .and_then(host_and_path)
            .is_some_and(|(_, path)| path.eq_ignore_ascii_case(&pull.repo))
    };
    repo.remote(repo.wiring.remotes().into_iter().find(is_it))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_a_remote_gives_its_host_and_path() {
        for remote in [
            "git@GitHub.com:a/b.git",
            "https://me:pw@github.com/a/b/",
            "ssh://git@github.com:22/a/b.git",
        ] {
            assert_eq!(super::host_and_path(remote), Some(("github.com".into(), "a/b".into())));
        }
        assert_eq!(super::host_and_path("../origin"), None);
    }
}
