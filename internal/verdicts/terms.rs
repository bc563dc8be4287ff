//! The terms of a review: who sat, what they were told, and what was kept from them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{Carry, Class, Role, Route, RunnerKind, Severity, text};
use crate::config::Applied;
use crate::run::{Round, Run};

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Terms {
    pub(super) roles: BTreeMap<Role, RoleTerms>,
    pub(super) exclude: Vec<String>,
    #[serde(default)]
    pub(super) not_secret: Vec<String>,
    pub(super) block_on: Severity,
    /// For an incremental review, what had to be equal in the pass that it built on.
    pub(super) built_on: Option<Carry>,
    #[serde(default)]
    pub(super) skipped_checks: bool,
    /// The digest of each rule in `review.paths`, and whether it applied.
    #[serde(default)]
    pub(super) path_rules: BTreeMap<String, bool>,
    pub(super) is_snapshot: bool,
    pub(super) is_host_reported: bool,
    pub(super) unread_files: usize,
    /// Whether a reviewer noted something beside its verdict. The words stay in the run.
    #[serde(default)]
    pub(super) has_notes: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct RoleTerms {
    /// The digest of the repository's own text for the role.
    pub text: Option<String>,
    pub require: Option<u32>,
    pub cross_lineage: bool,
    pub seats: Vec<Seat>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Seat {
    pub class: Option<Class>,
    pub model: Option<Route>,
    /// The model that answered in place of that one.
    pub substitute: Option<String>,
    pub approved: bool,
    pub findings: usize,
}

/// The repository's own text for each role that has one.
pub type RoleTexts = BTreeMap<Role, String>;

impl Terms {
    pub(super) fn of(run: &Run, round: &Round, texts: &RoleTexts) -> Self {
        let seats = round.reviewers.iter().map(|it| {
            let seat = Seat {
                class: it.agent.class.clone(),
                model: it.agent.model_asked.clone(),
                substitute: it.agent.substitute().map(str::to_owned),
                approved: it.vote() == Some(true),
                findings: it.placed_findings().count(),
            };
            (&it.role, seat)
        });
        Self {
            is_host_reported: round
                .reviewers
                .iter()
                .any(|it| it.agent.runner == Some(RunnerKind::Host)),
            unread_files: round.files.iter().filter(|it| !it.coverage.is_read()).count(),
            has_notes: round.reviewers.iter().any(|seat| seat.notes.is_some()),
            ..Self::seating(run, texts, &round.path_rules, seats)
        }
    }

    /// The terms that `run` would pass on if every reviewer approved.
    pub fn at_best(run: &Run, texts: &RoleTexts) -> Self {
        let seats = run.review.seats(&run.path_rules).into_iter().flat_map(|(role, list)| {
            list.into_iter().map(move |class| {
                let seat = Seat {
                    class: Some(class.clone()),
                    model: None,
                    substitute: None,
                    approved: true,
                    findings: 0,
                };
                (role, seat)
            })
        });
        Self::seating(run, texts, &run.path_rules, seats)
    }

    fn seating<'a>(
        run: &Run,
        texts: &RoleTexts,
        applied: &Applied,
        seats: impl Iterator<Item = (&'a Role, Seat)>,
    ) -> Self {
        let (set, mut roles) = (&run.review, BTreeMap::new());
        for (role, seat) in seats {
            let terms = roles.entry(role.clone()).or_insert_with(|| RoleTerms {
                text: texts.get(role).map(text::digest),
                require: set.require.value.of(role),
                cross_lineage: set.cross_lineage.value.of(role),
                seats: Vec::new(),
            });
            terms.seats.push(seat);
        }
        Self {
            roles,
            exclude: set.exclude.value.clone(),
            not_secret: set.not_secret.value.clone(),
            block_on: set.block_on.value,
            built_on: (run.since.is_some() || run.rounds.iter().any(|it| it.stands_alone))
                .then_some(set.carry.value),
            path_rules: set
                .paths
                .value
                .iter()
                .enumerate()
                .map(|(at, rule)| (rule.digest(), applied.contains(&at)))
                .collect(),
            skipped_checks: run.checks_skipped,
            is_snapshot: run.subject.is_snapshot(),
            ..Self::default()
        }
    }
}
