//! The review that a repository demands of a change, and where a pass falls short of it.

use std::collections::BTreeSet;
use std::fmt;

use super::terms::{RoleTerms, RoleTexts, Seat, Terms};
use crate::base::{
    Carry, Class, CommitId, Patterns, Result, Role, Severity, is_named_like_a_secret, text,
};
use crate::config::repository;
use crate::config::{
    Applied, Flags, Layer, Layers, PathRule, ReviewSet, Sourced, class_rank, class_satisfies,
};
use crate::git::{Branch, Objects, Repo};
use crate::run::Run;

pub struct Policy {
    pub(super) review: ReviewSet,
    role_texts: RoleTexts,
    /// The revision that sets it, as one would type it, and its commit.
    pub(super) revision: String,
    pub(super) commit: CommitId,
    /// Whether that commit has no `.abcd/`, so that the working tree's was read.
    is_local: bool,
    /// False if `--config-ref` named the revision.
    follows_the_target: bool,
    /// The target, if `--base` named it.
    base: Option<String>,
}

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
    Carry,
    PathRule(String),
}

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
                write!(f, "a review of `{pattern}`, or its very own review.exclude")
            }
            Self::Withheld(path) => {
                let path = text::one_line(path, 200);
                write!(f, "a review of `{path}`, which its review.not_secret lists")
            }
            Self::BlockOn(least) => write!(f, "block_on = {least}"),
            Self::PathRule(name) => write!(f, "its rule in review.paths for {name}"),
            Self::Carry => f.write_str("carry = tree"),
        }
    }
}

/// The patterns by which `used` may exclude a file that `allowed` does not. A `!` takes files back from the
/// patterns around it, so where there is one, only the very same list will do.
fn wider<'a>(used: &'a [String], allowed: &'a [String]) -> impl Iterator<Item = String> {
    let is_plain = !allowed.iter().any(|it| it.starts_with('!'));
    let is_allowed = move |it: &&String| {
        it.starts_with('!') || used == allowed || is_plain && allowed.contains(it)
    };
    used.iter().filter(move |it| !is_allowed(it)).cloned()
}

/// The first of `paths`, which are named like secrets, that a review on these terms was not shown.
pub(super) fn withheld(terms: &Terms, paths: &BTreeSet<String>) -> Option<Shortfall> {
    if terms.unread_files == 0 || paths.is_empty() {
        return None;
    }
    let shown = Patterns::new(terms.not_secret.iter().map(String::as_str)).unwrap_or_default();
    let path = paths.iter().find(|path| !shown.is_match(path))?;
    Some(Shortfall::Withheld(path.clone()))
}

/// The value, if the repository itself sets it.
fn own<T>(setting: &Sourced<T>) -> Option<&T> {
    (setting.layer == Layer::Repository).then_some(&setting.value)
}

impl Policy {
    /// The policy at the tip of `target`, which a branch cannot choose as it can its merge base.
    pub fn of(repo: &Repo, target: &Branch, config_ref: Option<&str>) -> Result<Self> {
        let (revision, commit) = match config_ref {
            Some(named) => (named.to_owned(), repo.resolve(named, "--config-ref")?),
            None => (target.revision(), target.tip.clone()),
        };
        let is_local = config_ref.is_none() && !repo.objects()?.has_path(&commit, ".abcd");
        let files = match is_local {
            true => repository::repository_files(Some(repo), None)?,
            false => repository::files_at(repo, &commit, &revision)?,
        };
        let (review, role_texts) = Layers::load(files, &Flags::default())?.demanded()?;
        Ok(Self {
            review,
            role_texts,
            revision,
            commit,
            is_local,
            follows_the_target: config_ref.is_none(),
            base: target.is_named.then(|| target.revision()),
        })
    }

    /// The policy when the target's tip was `commit`. `None` if this one is not the target's own.
    pub(super) fn as_of(&self, repo: &Repo, commit: &CommitId) -> Result<Option<Self>> {
        if self.is_local || !self.follows_the_target {
            return Ok(None);
        }
        Self::of(repo, &Branch::at(commit), Some(commit.as_str())).map(Some)
    }

    /// What `run` asks for, as a demand on other runs.
    pub fn of_run(run: &Run, role_texts: &RoleTexts) -> Self {
        let mut review = run.review.clone();
        review.reviewers.values_mut().for_each(|it| it.layer = Layer::Repository);
        review.cross_lineage.layer = Layer::Repository;
        let (role_texts, commit) = (role_texts.clone(), run.head.clone());
        Self {
            review,
            role_texts,
            revision: commit.to_string(),
            commit,
            is_local: true,
            follows_the_target: false,
            base: None,
        }
    }

    /// Whose demands these are, for a message.
    pub fn name(&self) -> &str {
        if self.is_local { "the repository" } else { &self.revision }
    }

    /// ` --base REV`, if that named the target.
    pub(super) fn base_flag(&self) -> String {
        self.base.iter().map(|it| format!(" --base {}", text::shell_word(it))).collect()
    }

    /// The command that reviews by this policy.
    pub(super) fn command(&self) -> String {
        match self.is_local {
            true => format!("implement{}", self.base_flag()),
            false => format!(
                "implement{} --config-ref {}",
                self.base_flag(),
                text::shell_word(&self.revision)
            ),
        }
    }

    pub fn checks(&self) -> &[String] {
        own(&self.review.checks).map_or(&[], Vec::as_slice)
    }

    pub fn setup(&self) -> Option<&[String]> {
        own(&self.review.setup).map(Vec::as_slice)
    }

    /// `rules` are those of this policy that the whole change matches.
    pub fn shortfalls(&self, terms: &Terms, rules: &Applied) -> Vec<Shortfall> {
        let (set, mut all) = (&self.review, Vec::new());
        for role in &set.roles.value {
            match terms.roles.get(role) {
                Some(given) => all.extend(self.shortfalls_in(role, given)),
                None => all.push(Shortfall::Role(role.clone())),
            }
        }
        all.extend(set.rules(rules).flat_map(|rule| self.shortfalls_under(rule, terms)));
        all.extend(wider(&terms.exclude, &set.exclude.value).map(Shortfall::Exclude));
        all.extend(
            (terms.block_on > set.block_on.value).then_some(Shortfall::BlockOn(set.block_on.value)),
        );
        let is_looser = terms.built_on == Some(Carry::Change) && set.carry.value == Carry::Tree;
        all.extend(is_looser.then_some(Shortfall::Carry));
        all
    }

    /// The files that differ between two commits, are named like secrets, and must be read all the same.
    pub(super) fn not_secret(
        &self,
        objects: &Objects,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<BTreeSet<String>> {
        if self.review.not_secret.value.is_empty() {
            return Ok(BTreeSet::new());
        }
        let screen = self.review.screen()?;
        let mut paths = objects.changed_paths(base, head)?;
        paths.retain(|path| {
            is_named_like_a_secret(path)
                && !screen.withholds(path)
                && !screen.excluded.is_match(path)
        });
        Ok(paths)
    }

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

    /// A review of one part of the change must have had the rule, though that part may not have matched.
    fn shortfalls_under(&self, rule: &PathRule, terms: &Terms) -> Vec<Shortfall> {
        let lacking = |(role, classes): (&Role, &Vec<Class>)| match terms.roles.get(role) {
            None => vec![Shortfall::Role(role.clone())],
            Some(given) if self.review.roles.value.contains(role) => {
                fill(role, classes, &given.seats).1
            }
            Some(given) => fill(role, classes, &given.seats)
                .1
                .into_iter()
                .chain(self.shortfalls_in(role, given))
                .collect(),
        };
        match terms.path_rules.get(&rule.digest()) {
            Some(true) => rule.add.iter().flat_map(lacking).collect(),
            Some(false) => Vec::new(),
            None => vec![Shortfall::PathRule(rule.name())],
        }
    }

    fn shortfalls_in(&self, role: &Role, given: &RoleTerms) -> Vec<Shortfall> {
        let (set, who) = (&self.review, || role.clone());
        let (filling, mut all) = match set.reviewers.get(role).and_then(own) {
            Some(classes) => fill(role, classes, &given.seats),
            None => (given.seats.iter().collect(), Vec::new()),
        };
        // A quorum is one of the seats that are demanded: weaker ones that were added do not make it.
        let (counted, needed) = match set.require.value.of(role) {
            Some(needed) => (filling, needed as usize),
            None => (given.seats.iter().collect(), given.seats.len()),
        };
        let cross_lineage = own(&set.cross_lineage).is_some_and(|it| it.of(role));
        let mut approvals = counted.iter().filter(|seat| seat.approved).count();
        if let Some(vouched_for) = given.require.filter(|_| cross_lineage) {
            // Of the others, some may have been dropped for their family.
            approvals = approvals.min(vouched_for as usize);
        }
        if all.is_empty() && approvals < needed {
            all.push(Shortfall::Approvals { role: who(), given: approvals, needed });
        }
        all.extend((cross_lineage && !given.cross_lineage).then(|| Shortfall::CrossLineage(who())));
        let text = self.role_texts.get(role).map(text::digest);
        all.extend((given.text != text).then(|| Shortfall::RoleText(who())));
        all
    }

    /// How to get a pass that has none of `shortfalls`.
    pub(super) fn cure(&self, shortfalls: &[Shortfall]) -> String {
        let most = self.review.max_reviewers.value as usize;
        let is_clamped = |role| {
            let added = self.review.paths.value.iter().filter_map(|rule| rule.add.get(role));
            added
                .chain(self.review.reviewers.get(role).map(|it| &it.value))
                .map(Vec::len)
                .sum::<usize>()
                > most
        };
        let (mut before, mut command) = ("", self.command());
        if shortfalls.iter().any(|it| matches!(it, Shortfall::Seat(role, _) if is_clamped(role))) {
            before = "raise review.max_reviewers on this machine if it cuts the list, then ";
        } else if shortfalls.iter().any(|it| matches!(it, Shortfall::Substitute { .. })) {
            command += " --again";
        }
        format!(
            "{before}`{command}`, or accept it as it is with `implement override --reason TEXT`"
        )
    }
}

/// Gives each class a seat of its own, strongest first, and says which got none.
fn fill<'a>(role: &Role, classes: &[Class], seats: &'a [Seat]) -> (Vec<&'a Seat>, Vec<Shortfall>) {
    let (mut free, mut classes) = (Vec::from_iter(seats), classes.to_vec());
    classes.sort_by_key(|class| class_rank(class.as_str()));
    free.sort_by_key(|seat| (seat.substitute.is_some(), !seat.approved));
    let (mut filled, mut shortfalls) = (Vec::new(), Vec::new());
    for class in classes {
        let fits = |seat: &&Seat| seat.class.as_ref().is_some_and(|it| class_satisfies(it, &class));
        let (seat, role) = (free.iter().position(fits).map(|at| free.remove(at)), role.clone());
        match seat.map(|seat| (seat, seat.substitute.clone())) {
            Some((seat, None)) => filled.push(seat),
            Some((_, Some(model))) => shortfalls.push(Shortfall::Substitute { role, class, model }),
            None => shortfalls.push(Shortfall::Seat(role, class)),
        }
    }
    (filled, shortfalls)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::wider;
    use crate::base::Patterns;

    const PATTERNS: [&str; 12] = [
        "gen/",
        "*.c",
        "/a.c",
        "./gen",
        "gen/*",
        "*/",
        "!gen/",
        "!*.c",
        "!gen/a.c",
        "!./a.c",
        "!gen/sub/",
        "{gen,src}/*.h",
    ];
    const PATHS: [&str; 6] = ["a.c", "b.h", "gen/a.c", "gen/b.h", "gen/sub/a.c", "src/gen/b.h"];

    fn list() -> impl Strategy<Value = Vec<String>> {
        let pattern = prop::sample::select(PATTERNS.to_vec()).prop_map(str::to_owned);
        prop::collection::vec(pattern, 0..4)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_list_that_is_no_wider_hides_no_other_file(mut used in list(), allowed in list(), kept in 0..4_usize) {
            used.extend(allowed.iter().take(kept).cloned());
            let refused: Vec<String> = wider(&used, &allowed).collect();
            used.retain(|pattern| !refused.contains(pattern));
            prop_assert_eq!(wider(&used, &allowed).count(), 0);
            let hidden = Patterns::new(used.iter().map(String::as_str)).unwrap();
            let excluded = Patterns::new(allowed.iter().map(String::as_str)).unwrap();
            for path in PATHS {
                prop_assert!(!hidden.is_match(path) || excluded.is_match(path), "{path}");
            }
        }
    }
}
