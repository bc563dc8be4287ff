//! The terms that a review had, the terms that a repository demands, and where the first fall short
//! of the second.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{
    Carry, Class, CommitId, Patterns, Result, Role, Route, RunnerKind, Severity,
    is_named_like_a_secret, text,
};
use crate::config::{
    Applied, Flags, Layer, Layers, PathRule, ReviewSet, Sourced, class_rank, class_satisfies,
    repository,
};
use crate::git::{Branch, Objects, Repo};
use crate::run::{Round, Run};

/// The repository's own text for each role that has one.
pub(super) type RoleTexts = BTreeMap<Role, String>;

/// Who reviewed, what they were told, and what was kept from them. Shared summaries hold this, so
/// a field may be added but never renamed.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Terms {
    pub(super) roles: BTreeMap<Role, RoleTerms>,
    pub(super) exclude: Vec<String>,
    #[serde(default)]
    pub(super) not_secret: Vec<String>,
    pub(super) block_on: Severity,
    /// If it builds on an earlier review, what had to be equal in the two.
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
    /// Whether the reviewers were given a `--context`.
    #[serde(default)]
    pub(super) has_context: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct RoleTerms {
    /// The digest of the repository's own text for the role.
    pub text: Option<String>,
    pub require: Option<u32>,
    pub cross_lineage: bool,
    pub seats: Vec<SeatTerms>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct SeatTerms {
    pub class: Option<Class>,
    pub model: Option<Route>,
    /// The model that answered in place of that one.
    pub substitute: Option<String>,
    pub approved: bool,
    pub findings: usize,
}

impl SeatTerms {
    pub fn approving(class: Class) -> Self {
        Self { class: Some(class), model: None, substitute: None, approved: true, findings: 0 }
    }

    fn can_stand_for(&self, demanded: &Class) -> bool {
        self.class.as_ref().is_some_and(|class| class_satisfies(class, demanded))
    }
}

impl Terms {
    pub(super) fn of(run: &Run, round: &Round, texts: &RoleTexts) -> Self {
        let mut terms = Self::without_seats(run, &round.path_rules);
        terms.unread_files = round.files.iter().filter(|file| !file.coverage.is_read()).count();
        if !round.replayed.is_empty() {
            terms.built_on = Some(Carry::Rebase);
        }
        for reviewer in &round.reviewers {
            terms.is_host_reported |= reviewer.agent.runner == Some(RunnerKind::Host);
            terms.has_notes |= reviewer.notes.is_some();
            let seat = SeatTerms {
                class: reviewer.agent.class.clone(),
                model: reviewer.agent.model_asked.clone(),
                substitute: reviewer.agent.substitute().map(str::to_owned),
                approved: reviewer.vote() == Some(true),
                findings: reviewer.placed_findings().count(),
            };
            terms.add_seat(&run.review, texts, &reviewer.role, seat);
        }
        terms
    }

    /// The terms that `run` would pass on if every reviewer approved.
    pub fn at_best(run: &Run, texts: &RoleTexts) -> Self {
        let mut terms = Self::without_seats(run, &run.path_rules);
        for (role, classes) in run.review.seats(&run.path_rules) {
            for class in classes {
                terms.add_seat(&run.review, texts, role, SeatTerms::approving(class.clone()));
            }
        }
        terms
    }

    fn without_seats(run: &Run, applied: &Applied) -> Self {
        let review = &run.review;
        let mut terms = Self {
            exclude: review.exclude.value.clone(),
            not_secret: review.not_secret.value.clone(),
            block_on: review.block_on.value,
            skipped_checks: run.checks_skipped,
            has_context: !run.context.is_empty(),
            is_snapshot: run.subject.is_snapshot(),
            ..Self::default()
        };
        if run.since.is_some() || run.rounds.iter().any(|round| round.stands_alone) {
            terms.built_on = Some(review.carry.value.max(Carry::Change));
        }
        for (position, rule) in review.paths.value.iter().enumerate() {
            terms.path_rules.insert(rule.digest(), applied.contains(&position));
        }
        terms
    }

    pub(super) fn add_seat(
        &mut self,
        review: &ReviewSet,
        texts: &RoleTexts,
        role: &Role,
        seat: SeatTerms,
    ) {
        let role_terms = self.roles.entry(role.clone()).or_insert_with(|| RoleTerms {
            text: texts.get(role).map(text::digest),
            require: review.require.value.of(role),
            cross_lineage: review.cross_lineage.value.of(role),
            seats: Vec::new(),
        });
        role_terms.seats.push(seat);
    }

    /// The first of `paths`, which are named like secrets, that the reviewers were not shown.
    pub(super) fn withheld(&self, paths: &BTreeSet<String>) -> Option<Shortfall> {
        if self.unread_files == 0 || paths.is_empty() {
            return None;
        }
        let shown = Patterns::new(self.not_secret.iter().map(String::as_str)).unwrap_or_default();
        let path = paths.iter().find(|path| !shown.is_match(path))?;
        Some(Shortfall::Withheld(path.clone()))
    }
}

/// Something that the policy demands and a review did not have.
pub enum Shortfall {
    Role(Role),
    Seat(Role, Class),
    Substitute {
        role: Role,
        class: Class,
        model: String,
    },
    Approvals {
        role: Role,
        given: usize,
        needed: usize,
    },
    CrossLineage(Role),
    RoleText(Role),
    Exclude(String),
    /// A file that was withheld as a secret, and that the policy has reviewers read.
    Withheld(String),
    BlockOn(Severity),
    Carry(Carry),
    PathRule(String),
}

/// It follows the words "asks for".
impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Role(role) => write!(f, "the role {role}"),
            Self::Seat(role, class) => write!(f, "a reviewer of the class {class} in {role}"),
            Self::Substitute { role, class, model } => {
                write!(
                    f,
                    "a reviewer of the class {class} in {role}, where {model} answered instead"
                )
            }
            Self::Approvals { role, given, needed } => {
                write!(f, "{} in {role}, which has {given}", text::count(*needed, "approval"))
            }
            Self::CrossLineage(role) => write!(f, "cross_lineage in {role}"),
            Self::RoleText(role) => write!(f, "the same role text for {role}"),
            Self::Exclude(pattern) => {
                write!(f, "a review of `{pattern}`, or the same review.exclude as the policy has")
            }
            Self::Withheld(path) => {
                let path = text::one_line(path, 200);
                write!(f, "a review of `{path}`, which its review.not_secret lists")
            }
            Self::BlockOn(least) => write!(f, "block_on = {least}"),
            Self::PathRule(name) => write!(f, "its rule in review.paths for {name}"),
            Self::Carry(carry) => write!(f, "carry = {carry}"),
        }
    }
}

/// The review that a change must have had before it goes to a target branch.
pub struct Policy {
    pub(super) review: ReviewSet,
    role_texts: RoleTexts,
    pub(super) target: Branch,
    /// The revision that sets the policy, as one would type it.
    pub(super) revision: String,
    /// The commit of that revision.
    pub(super) commit: CommitId,
    source: PolicySource,
}

#[derive(Clone, Copy, PartialEq)]
enum PolicySource {
    Target,
    /// The revision that `--config-ref` named.
    NamedRevision,
    /// The working tree, because the target has no `.abcd/`; or the settings of a run.
    Local,
}

impl Policy {
    /// The policy at the tip of `target`. A branch can choose its merge base, but not that tip.
    pub fn of(repo: &Repo, target: &Branch, config_ref: Option<&str>) -> Result<Self> {
        let mut revision = target.revision();
        let mut commit = target.tip.clone();
        let mut source = PolicySource::Target;
        if let Some(named) = config_ref {
            revision = named.to_owned();
            commit = repo.resolve(named, "--config-ref")?;
            source = PolicySource::NamedRevision;
        } else if !repo.objects()?.has_path(&commit, ".abcd") {
            source = PolicySource::Local;
        }
        let files = if source == PolicySource::Local {
            repository::repository_files(Some(repo), None)?
        } else {
            repository::files_at(repo, &commit, &revision)?
        };
        let (review, role_texts) = Layers::load(files, &Flags::default())?.demanded()?;
        Ok(Self { review, role_texts, target: target.clone(), revision, commit, source })
    }

    /// The policy when the target's tip was `commit`. `None` if this one is not the target's own.
    pub(super) fn as_of(&self, repo: &Repo, commit: &CommitId) -> Result<Option<Self>> {
        if self.source != PolicySource::Target {
            return Ok(None);
        }
        Self::of(repo, &Branch::at(commit), Some(commit.as_str())).map(Some)
    }

    /// What `run` asks for, as a demand on other runs.
    pub fn of_run(run: &Run, role_texts: &RoleTexts) -> Self {
        let mut review = run.review.clone();
        // These two are demanded only where the repository sets them.
        for reviewers in review.reviewers.values_mut() {
            reviewers.layer = Layer::Repository;
        }
        review.cross_lineage.layer = Layer::Repository;
        Self::local(review, role_texts.clone(), &run.head)
    }

    pub(super) fn local(review: ReviewSet, role_texts: RoleTexts, commit: &CommitId) -> Self {
        Self {
            review,
            role_texts,
            target: Branch::at(commit),
            revision: commit.to_string(),
            commit: commit.clone(),
            source: PolicySource::Local,
        }
    }

    /// Whose demands these are, for a message.
    pub fn name(&self) -> &str {
        if self.source == PolicySource::Local { "the repository" } else { &self.revision }
    }

    pub fn checks(&self) -> &[String] {
        set_by_repository(&self.review.checks).map_or(&[], Vec::as_slice)
    }

    pub fn setup(&self) -> Option<&[String]> {
        set_by_repository(&self.review.setup).map(Vec::as_slice)
    }

    /// The rules of `review.paths` that the change from `base` to `head` matches.
    pub fn rules_for(
        &self,
        objects: &Objects,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<Applied> {
        if self.review.paths.value.is_empty() {
            return Ok(Applied::new());
        }
        self.review.rules_for(&objects.changed_paths(base, head)?)
    }

    /// The changed files that are named like secrets, and that reviewers must read all the same.
    pub(super) fn not_secret(
        &self,
        objects: &Objects,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<BTreeSet<String>> {
        if self.review.not_secret.value.is_empty() {
            return Ok(BTreeSet::new());
        }
        let filter = self.review.file_filter()?;
        let mut paths = objects.changed_paths(base, head)?;
        paths.retain(|path| {
            is_named_like_a_secret(path)
                && !filter.withholds(path)
                && !filter.excluded.is_match(path)
        });
        Ok(paths)
    }

    /// All that a review on `terms` lacks. `rules` are those that the whole change matches.
    pub fn shortfalls(&self, terms: &Terms, rules: &Applied) -> Vec<Shortfall> {
        let review = &self.review;
        let mut shortfalls = Vec::new();
        for role in &review.roles.value {
            match terms.roles.get(role) {
                Some(given) => shortfalls.extend(self.shortfalls_in_role(role, given)),
                None => shortfalls.push(Shortfall::Role(role.clone())),
            }
        }
        for rule in review.rules(rules) {
            shortfalls.extend(self.shortfalls_under_rule(rule, terms));
        }
        for pattern in wider_exclusions(&terms.exclude, &review.exclude.value) {
            shortfalls.push(Shortfall::Exclude(pattern));
        }
        if terms.block_on > review.block_on.value {
            shortfalls.push(Shortfall::BlockOn(review.block_on.value));
        }
        if terms.built_on.is_some_and(|used| used < review.carry.value) {
            shortfalls.push(Shortfall::Carry(review.carry.value));
        }
        shortfalls
    }

    /// A review of one part of the change must have known the rule, but needs its seats only if that
    /// part matched.
    fn shortfalls_under_rule(&self, rule: &PathRule, terms: &Terms) -> Vec<Shortfall> {
        let Some(&has_matched) = terms.path_rules.get(&rule.digest()) else {
            return vec![Shortfall::PathRule(rule.name())];
        };
        let mut shortfalls = Vec::new();
        if !has_matched {
            return shortfalls;
        }
        for (role, classes) in &rule.add {
            let Some(given) = terms.roles.get(role) else {
                shortfalls.push(Shortfall::Role(role.clone()));
                continue;
            };
            shortfalls.extend(match_seats(role, classes, &given.seats).shortfalls);
            // The roles of `review.roles` have been looked at already.
            if !self.review.roles.value.contains(role) {
                shortfalls.extend(self.shortfalls_in_role(role, given));
            }
        }
        shortfalls
    }

    fn shortfalls_in_role(&self, role: &Role, given: &RoleTerms) -> Vec<Shortfall> {
        let review = &self.review;
        let SeatMatch { seats: demanded_seats, mut shortfalls } =
            match review.reviewers.get(role).and_then(set_by_repository) {
                Some(classes) => match_seats(role, classes, &given.seats),
                None => SeatMatch { seats: given.seats.iter().collect(), shortfalls: Vec::new() },
            };

        // A quorum must come from the demanded seats, or weaker ones could be added to make it up.
        let quorum = review.require.value.of(role);
        let voters = if quorum.is_some() { demanded_seats } else { given.seats.iter().collect() };
        let needed = quorum.map_or(given.seats.len(), |quorum| quorum as usize);
        let mut approvals = voters.iter().filter(|seat| seat.approved).count();
        let demands_cross_lineage =
            set_by_repository(&review.cross_lineage).is_some_and(|setting| setting.of(role));
        if demands_cross_lineage && let Some(own_quorum) = given.require {
            // The gate may have dropped any approval beyond the run's own quorum for its model's family.
            approvals = approvals.min(own_quorum as usize);
        }

        if shortfalls.is_empty() && approvals < needed {
            shortfalls.push(Shortfall::Approvals { role: role.clone(), given: approvals, needed });
        }
        if demands_cross_lineage && !given.cross_lineage {
            shortfalls.push(Shortfall::CrossLineage(role.clone()));
        }
        if given.text != self.role_texts.get(role).map(text::digest) {
            shortfalls.push(Shortfall::RoleText(role.clone()));
        }
        shortfalls
    }

    /// ` --base REV` if that named the target, and else nothing.
    pub(super) fn base_flag(&self) -> String {
        if !self.target.is_named {
            return String::new();
        }
        format!(" --base {}", text::shell_word(&self.target.revision()))
    }

    /// The command that reviews by this policy.
    pub(super) fn command(&self) -> String {
        let mut command = format!("implement{}", self.base_flag());
        if self.source != PolicySource::Local {
            command += &format!(" --config-ref {}", text::shell_word(&self.revision));
        }
        command
    }

    /// How to get a pass that has none of `shortfalls`.
    pub(super) fn next_step(&self, shortfalls: &[Shortfall]) -> String {
        let mut is_capped = false;
        let mut had_substitute = false;
        for shortfall in shortfalls {
            match shortfall {
                Shortfall::Seat(role, _) => is_capped |= self.exceeds_max_reviewers(role),
                Shortfall::Substitute { .. } => had_substitute = true,
                _ => {}
            }
        }
        let command = self.command();
        let review = if is_capped {
            format!(
                "raise review.max_reviewers on this machine if it cuts the list, then `{command}`"
            )
        } else if had_substitute {
            format!("`{command} --again`")
        } else {
            format!("`{command}`")
        };
        format!("{review}, or accept it as it is with `implement override --reason TEXT`")
    }

    fn exceeds_max_reviewers(&self, role: &Role) -> bool {
        let mut seats = self.review.reviewers.get(role).map_or(0, |classes| classes.value.len());
        for rule in &self.review.paths.value {
            seats += rule.add.get(role).map_or(0, Vec::len);
        }
        seats > self.review.max_reviewers.value as usize
    }
}

fn set_by_repository<T>(setting: &Sourced<T>) -> Option<&T> {
    if setting.layer == Layer::Repository { Some(&setting.value) } else { None }
}

/// The patterns by which `used` may exclude a file that `allowed` does not.
pub(super) fn wider_exclusions(used: &[String], allowed: &[String]) -> Vec<String> {
    if used == allowed {
        return Vec::new();
    }
    // A `!` takes files back from the patterns around it, so no pattern of such a list is safe alone.
    let has_negation = allowed.iter().any(|pattern| pattern.starts_with('!'));
    let mut wider = Vec::new();
    for pattern in used {
        if !pattern.starts_with('!') && (has_negation || !allowed.contains(pattern)) {
            wider.push(pattern.clone());
        }
    }
    wider
}

struct SeatMatch<'a> {
    /// The seats that stand for a demanded class.
    seats: Vec<&'a SeatTerms>,
    /// The classes that got none.
    shortfalls: Vec<Shortfall>,
}

/// Gives each of the demanded `classes` a seat of its own, the strongest class first.
fn match_seats<'a>(role: &Role, classes: &[Class], seats: &'a [SeatTerms]) -> SeatMatch<'a> {
    let mut classes = classes.to_vec();
    classes.sort_by_key(|class| class_rank(class.as_str()));
    let mut free: Vec<&SeatTerms> = seats.iter().collect();
    free.sort_by_key(|seat| (seat.substitute.is_some(), !seat.approved));

    let mut matched = SeatMatch { seats: Vec::new(), shortfalls: Vec::new() };
    for class in classes {
        let Some(position) = free.iter().position(|seat| seat.can_stand_for(&class)) else {
            matched.shortfalls.push(Shortfall::Seat(role.clone(), class));
            continue;
        };
        let seat = free.remove(position);
        match seat.substitute.clone() {
            Some(model) => {
                matched.shortfalls.push(Shortfall::Substitute { role: role.clone(), class, model });
            }
            None => matched.seats.push(seat),
        }
    }
    matched
}
