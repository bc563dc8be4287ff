//! `plan.json`: the settings that a run keeps and its record does not show. A record is made to be
//! shared, and a provider's command line is nobody's business but the machine's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::request::{Options, Scope};
use crate::agents::prompts::PreviousPass;
use crate::base::{ChangeId, Class, CommitId, Fingerprint, Result, Role, text};
use crate::config::Machine;
use crate::git::Earlier;
use crate::run::store::RunDir;
use crate::run::{RoundOf, Run};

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
    /// [`Self::machine_key`], it is compared and never stored.
    fn policy_key(&self, run: &Run) -> Value {
        let settings = &run.review;
        let reviewers: Vec<_> =
            settings.reviewers.iter().map(|(role, classes)| (role, &classes.value)).collect();
        json!({
            "reviewers": reviewers,
            "judge": settings.judge.value,
            "fixer": settings.fixer.value,
            "exclude": settings.exclude.value,
            "not_secret": settings.not_secret.value,
            "block_on": settings.block_on.value,
            "require": settings.require.value,
            "cross_lineage": settings.cross_lineage.value,
            "paths": settings.paths.value,
            "role_texts": self.role_texts,
        })
    }

    /// Which models those classes are, and how they are reached.
    fn machine_key(&self, run: &Run) -> Value {
        let settings = &run.review;
        let reviewers = settings.reviewers.values().flat_map(|classes| &classes.value);
        let classes = reviewers.chain(&settings.judge.value).chain(&settings.fixer.value);
        let seats: Vec<Value> = classes.map(|class| self.seat_key(run, class)).collect();
        json!({"seats": seats, "routes": self.options.routes, "effort": self.machine.effort})
    }

    /// Whether the answers of `old`, which has this plan, serve for `new`. Those that a host has
    /// reported serve only a host. A pull request's verdict serves everybody who has the same policy.
    pub fn answers_serve(&self, old: &Run, new_plan: &Self, new: &Run) -> bool {
        let has_same_context = self.shared().context == new_plan.shared().context;
        let is_same_question = if self.recalled.is_some() {
            new_plan.options.routes.is_empty()
                && (has_same_context || new_plan.options.context.is_empty())
        } else {
            (new.host_run || !old.host_run)
                && has_same_context
                && self.machine_key(old) == new_plan.machine_key(new)
        };
        is_same_question && self.policy_key(old) == new_plan.policy_key(new)
    }

    fn seat_key(&self, run: &Run, class: &Class) -> Value {
        let model = run.review.classes.get(class).map(|model| &model.value);
        let provider = model.and_then(|model| self.machine.providers.get(model.provider()));
        json!([class, model, provider])
    }
}
