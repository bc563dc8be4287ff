//! The pull request that a run is of.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum ForgeKind {
    GitHub,
    GitLab,
    #[value(alias = "forgejo")]
    Gitea,
}

impl ForgeKind {
    /// Every variable that may hold a forge's token.
    pub const ALL_TOKENS: [&str; 5] =
        ["GITHUB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN", "CI_JOB_TOKEN"];

    pub fn token_variables(self) -> &'static [&'static str] {
        match self {
            Self::GitHub => &["GITHUB_TOKEN", "GH_TOKEN"],
            Self::GitLab => &["GITLAB_TOKEN"],
            Self::Gitea => &["GITEA_TOKEN"],
        }
    }

    /// What the refs of its pull requests start with.
    pub fn refs(self) -> &'static str {
        match self {
            Self::GitHub | Self::Gitea => "refs/pull",
            Self::GitLab => "refs/merge-requests",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullRef {
    pub forge: ForgeKind,
    pub api: String,
    /// `OWNER/NAME`, or on GitLab any project's path or number.
    pub repo: String,
    pub number: u64,
}

impl PullRef {
    /// What its runs have in place of a branch.
    pub fn label(&self) -> String {
        format!("pull/{}", self.number)
    }
}
