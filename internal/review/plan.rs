//! `plan.json`: the settings that a run keeps and its record does not show. A record is made to be
//! shared, and a provider's command line is nobody's business but the machine's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::request::{Options, Scope};
use crate::agents::prompts::PreviousPass;
use crate::base::{ChangeId, CommitId, Fingerprint, Result, Role, text};
use crate::config::Machine;
use crate::git::Earlier;
use crate::run::store::RunDir;
use crate::run::{Round, RoundOf, Run};

#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewPlan {
    pub options: Options,
    pub machine: Machine,
    pub role_texts: BTreeMap<Role, String>,
    /// The fix rounds that the run began with.
    pub fix_rounds: Option<u32>,
    /// Where the run's checkout is kept. A later command may have another `XDG_STATE_HOME`, or find
    /// the repository moved, and must still find the edits there.
    pub checkout: Option<PathBuf>,
    pub carried: Option<CarriedVerdicts>,
    pub since: Option<IncrementalBase>,
    pub unfinished: Option<UnfinishedRound>,
    /// For a run that was recalled from a pull request, all that is known of its real plan.
    pub recalled: Option<SharedPlan>,
    /// The proved findings of reviews of uncommitted work. That work may be private, or thrown away, so
    /// only those whose proofs fail on this run's commit ever enter its record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshot_proofs: Vec<Round>,
}

/// As much of a plan as may be posted on a pull request.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedPlan {
    role_texts: BTreeMap<Role, String>,
    /// The digest of the context.
    context: String,
    pub names_reviewers: bool,
}

/// The open round of the run that this one replaces, on the same change. The first round takes the
/// answers that it has, and asks only for the rest.
#[derive(Clone, Serialize, Deserialize)]
pub struct UnfinishedRound {
    pub from: RoundOf,
    /// The change that it was on, if a clean rebase has made this run's change of that.
    pub replayed: Option<ChangeId>,
}

/// Another run's verdicts on the same change. The first round takes them once its checks have passed.
#[derive(Clone, Serialize, Deserialize)]
pub struct CarriedVerdicts {
    pub from: RoundOf,
    /// The changes that make up the range, if that round judged only the last of them.
    pub rests_on: Vec<Fingerprint>,
    /// The change that it judged, if a clean rebase has made this run's change of that.
    pub replayed: Option<ChangeId>,
    /// Why a failure is not given to the fixer.
    #[serde(rename = "settled")]
    pub why_not_fixed: Option<String>,
    /// Whether the run will call a model even if its checks pass.
    pub calls_the_fixer: bool,
}

/// The pass that an incremental review builds on.
#[derive(Clone, Serialize, Deserialize)]
pub struct IncrementalBase {
    pub base: CommitId,
    pub head: CommitId,
    pub fingerprint: Fingerprint,
    /// The files that it does not speak for, such as those that it left out for size.
    pub unread: BTreeSet<String>,
    /// Its files, as a brief gives them.
    #[serde(rename = "told")]
    pub summary: PreviousPass,
}

impl IncrementalBase {
    pub fn as_earlier(&self) -> Earlier<'_> {
        Earlier { base: &self.base, head: &self.head, unread: &self.unread }
    }
}

/// What a stored run was started with.
pub fn options_of(dir: &RunDir) -> Result<Options> {
    let plan: ReviewPlan = dir.read_plan()?;
    Ok(plan.options)
}

impl ReviewPlan {
    /// `None` for a run that is still in schema 1.
    pub fn load(dir: &RunDir, run: &Run) -> Result<Option<Self>> {
        if run.is_in_schema_1() {
            return Ok(None);
        }
        dir.read_plan().map(Some)
    }

    /// The plan of a run that another machine has made. Its models are reached as `machine` says.
    pub fn of_recalled(run: &Run, shared: SharedPlan, machine: Machine) -> Self {
        let scope = Scope::Head(run.head.to_string());
        Self {
            options: Options { scope, pull: run.pull.clone(), ..Options::default() },
            machine,
            role_texts: shared.role_texts.clone(),
            fix_rounds: None,
            checkout: None,
            carried: None,
            since: None,
            unfinished: None,
            snapshot_proofs: Vec::new(),
            recalled: Some(shared),
        }
    }

    pub fn shared(&self) -> SharedPlan {
        self.recalled.clone().unwrap_or_else(|| SharedPlan {
            role_texts: self.role_texts.clone(),
            context: text::digest(json!(self.options.context_texts()).to_string()),
            names_reviewers: self.options.names_reviewers(),
        })
    }

    /// The settings that a repository can make, and that could change what a run's models say. Like
    /// [`Self::machine_settings`], they are compared and never stored.
    fn policy_settings(&self, run: &Run) -> Vec<ComparedSetting> {
        let settings = &run.review;
        let reviewers: BTreeMap<_, _> =
            settings.reviewers.iter().map(|(role, classes)| (role, &classes.value)).collect();
        vec![
            ComparedSetting::shown("review.reviewers", json!(reviewers)),
            ComparedSetting::shown("review.judge", json!(settings.judge.value)),
            ComparedSetting::shown("review.fixer", json!(settings.fixer.value)),
            ComparedSetting::shown("review.exclude", json!(settings.exclude.value)),
            ComparedSetting::shown("review.not_secret", json!(settings.not_secret.value)),
            ComparedSetting::shown("review.block_on", json!(settings.block_on.value)),
            ComparedSetting::shown("review.require", json!(settings.require.value)),
            ComparedSetting::shown("review.cross_lineage", json!(settings.cross_lineage.value)),
            ComparedSetting::shown("review.paths", json!(settings.paths.value)),
            ComparedSetting::hidden("the text of a role", json!(self.role_texts)),
        ]
    }

    /// Which models the run's classes are, and how they are reached.
    fn machine_settings(&self, run: &Run) -> Vec<ComparedSetting> {
        let settings = &run.review;
        let mut compared = vec![
            ComparedSetting::shown("--route", json!(self.options.routes)),
            ComparedSetting::shown("the effort", json!(self.machine.effort)),
        ];
        let reviewers = settings.reviewers.values().flat_map(|classes| &classes.value);
        for class in reviewers.chain(&settings.judge.value).chain(&settings.fixer.value) {
            let model = settings.classes.get(class).map(|model| &model.value);
            let provider = model.and_then(|model| self.machine.providers.get(model.provider()));
            compared.push(ComparedSetting::shown(format!("models.classes.{class}"), json!(model)));
            compared
                .push(ComparedSetting::hidden(format!("the provider of {class}"), json!(provider)));
        }
        compared
    }

    /// Why the answers of `old`, which has this plan, do not serve for `new`: words that follow "when".
    /// Those that a host has reported serve only a host. A pull request's verdict serves everybody who
    /// has the same policy.
    pub fn difference(&self, old: &Run, new_plan: &Self, new: &Run) -> Option<String> {
        let is_recalled = self.recalled.is_some();
        let needs_same_context = !is_recalled || !new_plan.options.context.is_empty();
        if needs_same_context && self.shared().context != new_plan.shared().context {
            return Some("--context was different".to_owned());
        }
        if is_recalled && !new_plan.options.routes.is_empty() {
            return Some("--route was not given".to_owned());
        }
        if !is_recalled && old.host_run && !new.host_run {
            return Some("a coding agent made the calls".to_owned());
        }
        // With the same policy, both runs have the same classes, and so as many machine settings.
        let (mut then, mut now) = (self.policy_settings(old), new_plan.policy_settings(new));
        if !is_recalled {
            then.extend(self.machine_settings(old));
            now.extend(new_plan.machine_settings(new));
        }
        then.iter().zip(&now).find_map(|(then, now)| then.change_to(now))
    }
}

struct ComparedSetting {
    name: String,
    value: Value,
    /// False for a value that is long, or is nobody's business but the machine's.
    is_shown: bool,
}

impl ComparedSetting {
    fn shown(name: impl Into<String>, value: Value) -> Self {
        Self { name: name.into(), value, is_shown: true }
    }

    fn hidden(name: impl Into<String>, value: Value) -> Self {
        Self { is_shown: false, ..Self::shown(name, value) }
    }

    /// `review.block_on was "high" (it is now "medium")`.
    fn change_to(&self, now: &Self) -> Option<String> {
        if self.value == now.value {
            return None;
        }
        if !self.is_shown {
            return Some(format!("{} was different", self.name));
        }
        let [then, now] =
            [self, now].map(|setting| text::one_line(&setting.value.to_string(), 200));
        Some(format!("{} was {then} (it is now {now})", self.name))
    }
}
