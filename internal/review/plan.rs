//! `plan.json`: the settings that a run keeps and its record does not show. A provider's command
//! line is the machine's business, and a record is made to be shared.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Options;
use super::carrying::Carried;
use super::incremental::Since;
use crate::base::{Class, Result, Role};
use crate::config::{Machine, ReviewSet};
use crate::run::Run;
use crate::run::store::RunDir;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub options: Options,
    pub machine: Machine,
    pub role_texts: BTreeMap<Role, String>,
    /// The fix rounds that the run began with.
    pub fix_rounds: Option<u32>,
    /// Where the run's checkout is kept. A later command may have another `XDG_STATE_HOME`, or find
    /// the repository moved, and must still find the edits there.
    pub checkout: Option<PathBuf>,
    /// The verdicts that the first round takes over, once its checks have passed.
    pub carried: Option<Carried>,
    /// The pass that an incremental review builds on.
    pub since: Option<Since>,
}

/// What a stored run was started with.
pub fn options_of(dir: &RunDir) -> Result<Options> {
    dir.read_plan().map(|plan: Plan| plan.options)
}

impl Plan {
    /// `None` for a run that is still in schema 1.
    pub fn load(dir: &RunDir, run: &Run) -> Result<Option<Self>> {
        if run.is_in_schema_1() {
            return Ok(None);
        }
        dir.read_plan().map(Some)
    }

    /// Every setting that could change what a run's models say, without where it came from or how
    /// fast it goes.
    pub fn meaning(&self, run: &Run) -> serde_json::Value {
        let set: &ReviewSet = &run.review;
        let seat = |class: &Class| {
            let model = set.classes.get(class).map(|model| &model.value);
            json!([class, model, model.map(|model| self.machine.providers.get(model.provider()))])
        };
        let reviewers: Vec<_> = set
            .reviewers
            .iter()
            .map(|(role, list)| (role, list.value.iter().map(seat).collect::<Vec<_>>()))
            .collect();
        json!([
            reviewers,
            set.judge.value.as_ref().map(seat),
            set.fixer.value.as_ref().map(seat),
            [
                json!([set.exclude.value, set.not_secret.value]),
                json!(set.block_on.value),
                json!(set.require.value),
                json!(set.cross_lineage.value)
            ],
            [json!(self.role_texts), json!(self.options.routes), json!(self.machine.effort)],
            run.host_run,
            self.options.context_texts(),
            set.paths.value,
        ])
    }
}
