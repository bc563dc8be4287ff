//! `plan.json`: the settings that a run keeps and its record does not show. A record is made to be
//! shared, and a provider's command line is nobody's business but the machine's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::request::Options;
use crate::agents::prompts::PreviousPass;
use crate::base::{ChangeId, Class, CommitId, Fingerprint, Result, Role};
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

    /// Every setting that could change what a run's models say, without its origin and without the
    /// pace. Two runs with equal keys may share their verdicts. A key is compared, and never stored.
    fn review_settings_key(&self, run: &Run) -> Value {
        let settings = &run.review;
        let mut reviewers = Vec::new();
        for (role, classes) in &settings.reviewers {
            let seats: Vec<Value> =
                classes.value.iter().map(|class| self.seat_key(run, class)).collect();
            reviewers.push((role, seats));
        }
        json!({
            "reviewers": reviewers,
            "judge": settings.judge.value.as_ref().map(|class| self.seat_key(run, class)),
            "fixer": settings.fixer.value.as_ref().map(|class| self.seat_key(run, class)),
            "exclude": settings.exclude.value,
            "not_secret": settings.not_secret.value,
            "block_on": settings.block_on.value,
            "require": settings.require.value,
            "cross_lineage": settings.cross_lineage.value,
            "paths": settings.paths.value,
            "role_texts": self.role_texts,
            "routes": self.options.routes,
            "context": self.options.context_texts(),
            "effort": self.machine.effort,
        })
    }

    /// Whether the answers of `old`, which has this plan, serve for `new`. Those that a host has
    /// reported serve only a host.
    pub fn answers_serve(&self, old: &Run, new_plan: &Self, new: &Run) -> bool {
        (new.host_run || !old.host_run)
            && self.review_settings_key(old) == new_plan.review_settings_key(new)
    }

    fn seat_key(&self, run: &Run, class: &Class) -> Value {
        let model = run.review.classes.get(class).map(|model| &model.value);
        let provider = model.and_then(|model| self.machine.providers.get(model.provider()));
        json!([class, model, provider])
    }
}
