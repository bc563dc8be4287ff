//! What a person should hear before a run's first call: that its pass would not be the one they want.

use super::preflight::Draft;
use crate::git::Repo;
use crate::shared::text;
use crate::verdicts::{Policy, Shortfall, Terms};

impl Draft {
    /// The warnings of the settings, and those about the policy and the base.
    pub(super) fn warnings(&self, repo: &Repo) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if let Some(policy) = &self.policy {
            self.warn_of_policy(repo, policy, &mut warnings);
        }
        warnings.extend(self.stacked_warning(repo));
        warnings
    }

    fn warn_of_policy(&self, repo: &Repo, policy: &Policy, warnings: &mut Vec<String>) {
        let (run, whose) = (&self.run, policy.name());
        let rules = repo
            .objects()
            .and_then(|objects| policy.rules_for(&objects, &run.base, &run.head));
        let mut shortfalls = policy.shortfalls(
            &Terms::at_best(run, &self.plan.role_texts),
            &rules.unwrap_or_default(),
        );
        let is_seat = |it: &Shortfall| matches!(it, Shortfall::Seat(..));
        if let Some(clamp) = warnings
            .last_mut()
            .filter(|_| self.is_clamped && shortfalls.iter().any(is_seat))
        {
            *clamp += "; until then `verify` calls a pass partial";
            shortfalls.retain(|it| !is_seat(it));
        }
        let is_set_up = policy.setup().is_none_or(|it| it == run.setup());
        let unrun = policy
            .checks()
            .iter()
            .filter(|it| !is_set_up || !run.checks().contains(it));
        // Work that is not committed yet has its checks once it is.
        let unrun = unrun.filter(|_| !run.subject.is_snapshot());
        let unrun = unrun.map(|check| format!("the check `{}`", text::one_line(check, 80)));
        let lacking: Vec<String> = shortfalls
            .iter()
            .map(ToString::to_string)
            .chain(unrun)
            .collect();
        if !lacking.is_empty() {
            let list = text::one_line(&lacking.join("; "), 500);
            warnings.push(format!(
                "`verify` will call a pass of this run partial, because {whose} asks for: {list}"
            ));
        }
    }

    fn stacked_warning(&self, repo: &Repo) -> Option<String> {
        let run = &self.run;
        let is_defaulted = self.plan.options.base.is_none() && !run.subject.is_snapshot();
        let parent = repo
            .wiring
            .local_parent(run.branch.as_ref()?)
            .filter(|_| is_defaulted)?;
        let fork = repo
            .merge_base(&repo.branch_tip(parent).ok()??, &run.head, parent)
            .ok()?;
        let (is_stacked, word) = (
            !repo.is_ancestor(&fork, &run.base).ok()?,
            text::shell_word(parent),
        );
        is_stacked.then(|| format!("this branch tracks {parent}, whose change is reviewed too; `--base {word}` reviews only this branch's"))
    }
}
