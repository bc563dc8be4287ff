//! What a person should hear before a run's first call: that its pass would not be the one they want.

use super::preflight::Draft;
use crate::base::{Result, text};
use crate::git::{Destination, Repo};
use crate::verdicts::{Policy, Shortfall, Terms};

impl Draft {
    /// The warnings of the settings, and those about the policy and the base.
    pub(super) fn warnings(&self, repo: &Repo) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if let Some(policy) = &self.policy {
            self.warn_of_policy(repo, policy, &mut warnings);
        }
        // What keeps `verify` from finding its base is for it to report.
        warnings.extend(self.base_warnings(repo).unwrap_or_default());
        warnings.extend(self.stacked_warning(repo));
        warnings
    }

    fn warn_of_policy(&self, repo: &Repo, policy: &Policy, warnings: &mut Vec<String>) {
        let (run, whose) = (&self.run, policy.name());
        let rules =
            repo.objects().and_then(|objects| policy.rules_for(&objects, &run.base, &run.head));
        let mut shortfalls = policy
            .shortfalls(&Terms::at_best(run, &self.plan.role_texts), &rules.unwrap_or_default());
        let is_seat = |it: &Shortfall| matches!(it, Shortfall::Seat(..));
        if let Some(clamp) =
            warnings.last_mut().filter(|_| self.is_clamped && shortfalls.iter().any(is_seat))
        {
            *clamp += "; until then `verify` calls a pass partial";
            shortfalls.retain(|it| !is_seat(it));
        }
        let is_set_up = policy.setup().is_none_or(|it| it == run.setup());
        let unrun = policy.checks().iter().filter(|it| !is_set_up || !run.checks().contains(it));
        // Work that is not committed yet has its checks once it is.
        let unrun = unrun.filter(|_| !run.subject.is_snapshot());
        let unrun = unrun.map(|check| format!("the check `{}`", text::one_line(check, 80)));
        let lacking: Vec<String> =
            shortfalls.iter().map(ToString::to_string).chain(unrun).collect();
        if !lacking.is_empty() {
            let list = text::one_line(&lacking.join("; "), 500);
            warnings.push(format!(
                "`verify` will call a pass of this run partial, because {whose} asks for: {list}"
            ));
        }
    }

    /// Says so if the base is a guess, or leaves out commits that `verify` will ask about.
    fn base_warnings(&self, repo: &Repo) -> Result<Vec<String>> {
        let run = &self.run;
        let mut warnings = Vec::new();
        // Uncommitted work is meant to be a part, and a pull request names its own target.
        if run.subject.is_snapshot() || run.pull.is_some() {
            return Ok(warnings);
        }
        let is_named = self.plan.options.base.is_some();
        let from = run.base.short();
        let Destination { branch, base } = repo.destination(None, &run.head)?;
        let target = branch.revision();
        if let Some(guess) = &branch.guess {
            if !is_named {
                warnings.push(format!(
                    "{target} is a guess at the target, which `verify` will not go by: {}; {}, or give --base REV",
                    guess.reason(),
                    guess.cure()
                ));
            }
            return Ok(warnings);
        }
        let history = self.history(repo)?;
        let Some(start) = history.start(repo, &run.head, &base)? else {
            if !is_named && run.base != run.head {
                warnings.push(format!(
                    "the base {from} is a guess, so only the last commit is reviewed: {target} has it already, and there is no earlier run; `--base REV` reviews more"
                ));
            }
            return Ok(warnings);
        };
        let first = start.commit();
        if repo.is_ancestor(&run.base, first)? {
            return Ok(warnings);
        }
        let policy = Policy::of(repo, &branch, None)?;
        if !history.leads_to(repo, &policy, &start, &run.base, &run.head)? {
            let first = first.short();
            warnings.push(format!(
                "this review starts at {from}, but for {target} `verify` starts at {first}, and passes do not cover the commits between; `--base {first}` reviews them too"
            ));
        }
        Ok(warnings)
    }

    fn stacked_warning(&self, repo: &Repo) -> Option<String> {
        let run = &self.run;
        let is_defaulted = self.plan.options.base.is_none() && !run.subject.is_snapshot();
        let parent = repo.wiring.local_parent(run.branch.as_ref()?).filter(|_| is_defaulted)?;
        let fork = repo.merge_base(&repo.branch_tip(parent).ok()??, &run.head, parent).ok()?;
        let (is_stacked, word) =
            (!repo.is_ancestor(&fork, &run.base).ok()?, text::shell_word(parent));
        is_stacked.then(|| format!("this branch tracks {parent}, whose change is reviewed too; `--base {word}` reviews only this branch's"))
    }
}
