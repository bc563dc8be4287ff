//! The agents of a run, each admitted, and the gate that their verdicts go through.

use super::plan::Plan;
use crate::agents::Gate;
use crate::agents::prompts::judge_template_hash;
use crate::agents::runners::{Admitted, Wanted, admit};
use crate::base::{Class, Error, Lineage, Result, Role, Stage, did_you_mean};
use crate::config::Applied;
use crate::git::Repo;
use crate::run::store::Home;
use crate::run::{Calibration, Run};

pub(super) struct Crew {
    /// By role, then index.
    pub reviewers: Vec<Member>,
    pub judge: Option<Admitted>,
    /// Absent when the run may not fix.
    pub fixer: Option<Admitted>,
    /// The fixer of a failure that has come back.
    pub escalated: Option<Admitted>,
    pub implementer: Option<Admitted>,
    /// The family whose approvals a cross-lineage gate drops.
    doer: Option<Lineage>,
}

pub(super) struct Member {
    pub role: Role,
    pub index: u32,
    pub agent: Admitted,
}

/// The rules of `review.paths` that the run's change matches.
pub(super) fn rules_for(repo: &Repo, run: &Run) -> Result<Applied> {
    if run.review.paths.value.is_empty() {
        return Ok(Applied::new());
    }
    run.review.rules_for(&repo.objects()?.changed_paths(&run.base, &run.head)?)
}

impl Crew {
    pub fn admit(run: &Run, plan: &Plan) -> Result<Self> {
        let set = &run.review;
        let seat = |role: &Role, class: &Class| {
            let routes = &plan.options.routes;
            // The fixer also implements, so its route serves for both.
            let via = routes
                .get(role)
                .or_else(|| routes.get(&Role::fixer()).filter(|_| *role == Role::implementer()));
            let model = Some(set.model(class)?.clone());
            admit(
                &plan.machine,
                Wanted { class: Some(class.clone()), model, via, host_run: run.host_run },
            )
        };
        let optional =
            |role: Role, class: Option<&Class>| class.map(|class| seat(&role, class)).transpose();
        let mut reviewers = Vec::new();
        for (role, classes) in set.seats(&run.path_rules) {
            for (index, class) in (0..).zip(classes) {
                reviewers.push(Member { role: role.clone(), index, agent: seat(role, class)? });
            }
        }
        let fixer = set.fixer.value.as_ref();
        // A fixer that will never be called need not be admitted, but its family still counts.
        let doer = match optional(Role::fixer(), fixer) {
            Ok(agent) => agent.and_then(|agent| agent.lineage(None)),
            Err(_) => {
                fixer.and_then(|class| Lineage::of_model(&set.model(class).ok()?.to_string()))
            }
        };
        Ok(Self {
            reviewers,
            judge: optional(Role::judge(), set.judge.value.as_ref())?,
            fixer: optional(Role::fixer(), fixer.filter(|_| !run.no_fix))?,
            escalated: optional(
                Role::fixer(),
                set.escalate.value.as_ref().filter(|_| !run.no_fix),
            )?,
            implementer: optional(Role::implementer(), fixer.filter(|_| run.task.is_some()))?,
            doer,
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Admitted> {
        self.reviewers
            .iter()
            .map(|member| &member.agent)
            .chain(&self.judge)
            .chain(&self.fixer)
            .chain(&self.escalated)
            .chain(&self.implementer)
    }

    pub fn gate(&self, run: &Run, role: &Role) -> Gate {
        let turns =
            run.implementer.iter().chain(run.rounds.iter().filter_map(|round| round.fix.as_ref()));
        let wrote = turns.filter(|turn| turn.commit.is_some());
        let mut doers: Vec<Lineage> = wrote.filter_map(|turn| turn.agent.lineage.clone()).collect();
        if doers.is_empty() {
            doers.extend(self.doer.clone());
        }
        Gate {
            require: run.review.require.value.of(role),
            cross_lineage: run.review.cross_lineage.value.of(role),
            doers,
        }
    }

    /// Refuses a set that could be paid for and still never decide anything.
    pub fn vet(&self, run: &Run, plan: &Plan, home: &Home) -> Result<()> {
        let workers = [Role::fixer(), Role::implementer(), Role::judge()];
        let roles = || run.review.roles.value.iter().chain(&workers);
        if let Some(unknown) =
            plan.options.routes.keys().find(|routed| !roles().any(|role| role == *routed))
        {
            let hint = did_you_mean(unknown.as_str(), roles().map(Role::as_str));
            return Err(Error::refused(
                Stage::Review,
                format!("--route names the unknown role `{unknown}`"),
                hint,
            ));
        }
        for (role, _) in run.review.seats(&run.path_rules) {
            let members = self.reviewers.iter().filter(|member| member.role == *role);
            let families: Vec<_> = members.map(|member| member.agent.lineage(None)).collect();
            self.gate(run, role).can_pass(&families).map_err(|arithmetic| {
                let hint = "change review.reviewers, review.require or review.cross_lineage";
                Error::refused(Stage::Review, format!("{role} can never pass: {arithmetic}"), hint)
            })?;
        }
        let Some((judge, class)) = self.judge.as_ref().zip(run.review.judge.value.as_ref()) else {
            return Ok(());
        };
        let why = match Calibration::find(home, judge.route(), &judge.way(), &judge_template_hash())
        {
            Some(score) if score.passed => return Ok(()),
            Some(score) => format!("failed its calibration ({})", score.summary),
            None => "has no passing calibration record on this machine".to_owned(),
        };
        Err(Error::refused(
            Stage::Review,
            format!("the judge {} {why}", run.review.label(class)),
            format!(
                "score it with `implement calibrate --judge {class}`, or go without: --judge none"
            ),
        ))
    }
}
