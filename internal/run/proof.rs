//! A script that a reviewer gives to show a finding, and what we saw when we ran it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// For `sh`, from the root of the repository. It fails while the defect stands.
    pub script: String,
    /// Text in its output when it fails for this reason.
    pub expect: String,
    /// Null until we have run it.
    pub result: Option<ProofResult>,
    /// The end of what it printed on the reviewed commit.
    pub head_output: Option<String>,
    pub base_output: Option<String>,
    /// What it did on the last later commit that it was run on.
    pub after_fix: Option<AfterFix>,
    pub after_fix_output: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProofResult {
    /// It fails as expected on the change, twice running, and passes on the base.
    Regression,
    /// The same, but it fails in another way on the base, as when the code is new.
    Reproduced,
    /// It fails as expected on both.
    AlsoOnBase,
    NotReproduced,
    /// There was no sandbox.
    NotRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AfterFix {
    Passes,
    /// It still fails as expected.
    Fails,
    /// It fails in another way, as after a rename.
    Broken,
}

impl Proof {
    pub fn new(script: String, expect: String) -> Self {
        Self {
            script,
            expect,
            result: None,
            head_output: None,
            base_output: None,
            after_fix: None,
            after_fix_output: None,
        }
    }

    /// The same script, for another commit.
    pub fn untried(self) -> Self {
        Self::new(self.script, self.expect)
    }

    /// Whether we saw it fail because of the change.
    pub fn holds(&self) -> bool {
        matches!(self.result, Some(ProofResult::Regression | ProofResult::Reproduced))
    }

    /// What we saw, in a few words. A proof shows a behaviour, and not that it is wrong.
    pub fn summary(&self) -> String {
        let result = match self.result {
            Some(ProofResult::Regression) => "reproduced, and the base passes",
            Some(ProofResult::Reproduced) => "reproduced",
            Some(ProofResult::AlsoOnBase) => "reproduced, but on the base too",
            Some(ProofResult::NotReproduced) => "not reproduced",
            Some(ProofResult::NotRun) | None => "not run",
        };
        match self.after_fix {
            None => result.to_owned(),
            Some(AfterFix::Passes) => "reproduced, and now passes".to_owned(),
            Some(AfterFix::Fails) => "reproduced, and still fails".to_owned(),
            Some(AfterFix::Broken) => "reproduced, and now fails in another way".to_owned(),
        }
    }
}
