//! What one layer can say. Every key is optional; the doc comments become the JSON Schema's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sandbox::{ReadablePath, SandboxMode};
use super::settings::{PathRule, Timeout};
use super::values::{
    Approvals, Between, Budget, ByRole, ClassOrNone, CommandLine, Commands, List, Loose,
    VariableName,
};
use crate::base::{Carry, Class, Lineage, Role, Route, RunnerKind, Severity, limits};

/// Every seat of the largest round.
const MOST_AT_ONCE: u32 = limits::ROLES as u32 * limits::REVIEWERS_PER_ROLE;

/// Settings of `implement`, in `.abcd/config.toml` or the machine's `abcd/config.toml`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsFile {
    #[serde(default)]
    pub review: ReviewTable,
    #[serde(default)]
    pub pace: PaceTable,
    /// Machine only.
    #[serde(default)]
    pub models: ModelsTable,
    /// Machine only.
    #[serde(default)]
    pub sandbox: SandboxTable,
    /// Machine only. How each provider's models are reached.
    #[serde(default)]
    pub providers: BTreeMap<String, ProviderTable>,
}

/// Who reviews, who fixes and what must hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewTable {
    /// The roles that review. A file `.abcd/roles/NAME.md` defines the role NAME.
    pub roles: Option<List<Role>>,
    /// The classes that review in each role: one list, or a table by role.
    pub reviewers: Option<ByRole<List<Class>>>,
    /// The class that may strike false findings, or "none".
    pub judge: Option<ClassOrNone>,
    /// The class that fixes findings and implements a task.
    pub fixer: Option<Loose<Class>>,
    /// The fixer's class once the same failure has come back after a fix, or "none".
    pub escalate: Option<ClassOrNone>,
    /// The subject of a fix's commit.
    pub commit_subject: Option<Loose<String>>,
    /// Whether our commits get your `Signed-off-by` line.
    pub signoff: Option<bool>,
    /// Further instructions and reviewers for changes to certain files.
    pub paths: Option<Vec<PathTable>>,
    /// Machine only. A longer list of reviewers keeps its first entries.
    pub max_reviewers: Option<Between<1, { limits::REVIEWERS_PER_ROLE }>>,
    /// Shell commands that ready a fresh checkout for the checks, such as `npm ci`.
    pub setup: Option<Commands>,
    /// Shell commands that must succeed before each round.
    pub checks: Option<Commands>,
    /// Shell commands that may rewrite files, such as `black .`.
    pub format: Option<Commands>,
    /// The secret variables that setup, checks and tests may have, such as "NPM_TOKEN".
    pub pass_env: Option<List<VariableName>>,
    /// The shell command that runs the one test named by `$IMPLEMENT_TEST`; empty for none.
    pub test: Option<String>,
    /// The files that hold tests, written as in `.gitignore`.
    pub test_files: Option<List<String>>,
    /// Files that a brief names without their diff, written as in `.gitignore`.
    pub exclude: Option<List<String>>,
    /// Files to show although they are named like secrets. It is read at the base.
    pub not_secret: Option<List<String>>,
    /// The least severity of a finding that fails a reviewer.
    pub block_on: Option<Loose<Severity>>,
    /// What must be equal for a verdict to hold for other commits: the change after a clean "rebase", the very same "change", or each whole "tree".
    pub carry: Option<Loose<Carry>>,
    /// Whether, after a pass, reviewers are shown only what has changed since.
    pub incremental: Option<bool>,
    /// Approvals needed in each role, or "all": one value, or a table by role.
    pub require: Option<ByRole<Approvals>>,
    /// Whether approvals must span two model families other than the fixer's.
    pub cross_lineage: Option<ByRole<bool>>,
}

/// How fast and how far a run may go.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PaceTable {
    /// How many agents may work at once.
    pub sub_agents: Option<Between<1, MOST_AT_ONCE>>,
    /// Fix rounds before a run fails.
    pub fix_rounds: Option<Between<0, { limits::ROUNDS }>>,
    /// For each agent or check, such as "15m".
    pub timeout: Option<Loose<Timeout>>,
    /// Machine only. Calls to models in one run.
    pub max_calls: Option<Between<1, 1_000_000>>,
    /// Reported cost of one run, or "none". A repository can only lower the machine's.
    pub budget_usd: Option<Budget>,
}

/// Where the commands that models write are run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SandboxTable {
    /// "auto", "required", "off" or "unconfined".
    pub mode: Option<Loose<SandboxMode>>,
    /// Further paths that those commands may read, such as a toolchain's.
    pub allow_read: Option<List<ReadablePath>>,
}

/// Which model each class means.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelsTable {
    /// Reasoning effort, for runners that have the setting. "default" leaves it to the runner.
    pub effort: Option<Loose<String>>,
    /// From a class to `<provider>/<model>`.
    pub classes: Option<BTreeMap<Class, Loose<Route>>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderTable {
    /// What runs this provider's models.
    pub runner: Option<Loose<RunnerKind>>,
    /// The program for the `command` runner; replaces the binary for the CLI runners.
    pub command: Option<CommandLine>,
    /// Globs of admitted models. Unset admits all.
    pub allow: Option<List<String>>,
    /// The model family, where the route does not show it.
    pub lineage: Option<Loose<Lineage>>,
    /// Calls at once.
    pub concurrency: Option<Between<1, MOST_AT_ONCE>>,
    /// The prompt limit, where the runner cannot know it.
    pub context_tokens: Option<Between<1, 1_000_000_000>>,
    /// For `http`: the address that `/chat/completions` is added to.
    pub base_url: Option<Loose<String>>,
    /// For `http`: the name of the variable that holds the key, never the key.
    pub api_key_env: Option<VariableName>,
    /// For `http`: the most tokens that a reply may have.
    pub max_tokens: Option<Between<1, 1_000_000_000>>,
    /// For `http`: further headers. `${NAME}` in a value stands for that variable, which is then
    /// hidden as a key is.
    pub headers: Option<BTreeMap<String, Loose<String>>>,
    /// For `http`: from a model to the only upstream endpoint that may serve it.
    pub pins: Option<BTreeMap<String, Loose<String>>>,
}

impl SettingsFile {
    /// The keys that are set, each value in its plain spelling.
    pub(super) fn to_table(&self) -> toml::Table {
        // Every field is a TOML value or absent, so there is nothing that could fail to convert.
        toml::Table::try_from(self).unwrap_or_default()
    }
}

/// What applies when a changed file matches.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PathTable {
    /// Patterns, written as in `.gitignore`.
    #[serde(rename = "match")]
    patterns: List<String>,
    /// What reviewers and the fixer are told.
    instructions: Option<Loose<String>>,
    /// Classes to seat first, by role.
    #[serde(default)]
    add: BTreeMap<Role, List<Class>>,
}

impl PathTable {
    pub(super) fn rule(&self) -> PathRule {
        PathRule {
            patterns: self.patterns.0.clone(),
            instructions: self.instructions.as_ref().map(|words| words.0.replace("\r\n", "\n")),
            add: self.add.iter().map(|(role, list)| (role.clone(), list.0.clone())).collect(),
        }
    }
}

/// A repository's settings, from its root.
pub const REPOSITORY_FILE: &str = ".abcd/config.toml";

/// The text of what a repository keeps in `.abcd/`.
#[derive(Clone, Debug, Default)]
pub struct RepositoryFiles {
    /// The `--config-ref` that they were read at; `None` for the working tree.
    pub reference: Option<String>,
    pub config: Option<String>,
    /// `.abcd/roles/NAME.md`, by NAME.
    pub roles: BTreeMap<String, String>,
}

impl RepositoryFiles {
    /// `path` as git would name it.
    pub fn origin(&self, path: &str) -> String {
        match &self.reference {
            Some(reference) => format!("{reference}:{path}"),
            None => path.to_owned(),
        }
    }
}
