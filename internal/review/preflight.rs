//! Everything that can refuse a new run, done before anything is written or anyone is called.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use serde::Serialize;

use super::crew::{Crew, rules_for};
use super::environment::ensure_they_test_our_checkout;
use super::evidence::BriefInputs;
use super::plan::Plan;
use super::session::Review;
use super::target::Target;
use super::{Options, Request, Scope};
use crate::agents::Call;
use crate::agents::runners::Admitted;
use crate::base::{CommitId, Content, Error, Result, Role, RunId, Stage, text};
use crate::config::{Layer, Pace, ReviewSet, Sourced};
use crate::git::{Repo, secret_warnings};
use crate::run::store::Home;
use crate::run::{
    Agent, ChangedFile, Kind, Reporter, Run, SCHEMA_VERSION, Spent, Status, Subject, Work,
    Workspace,
};
use crate::verdicts::{History, Policy};

/// A run that could start, but has not been written.
pub(super) struct Draft {
    pub run: Run,
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub is_clamped: bool,
    /// What the change will be held to. One that cannot be read is for `verify` to report.
    pub policy: Option<Policy>,
    history: OnceCell<History>,
}

/// What a run would do: the answer to `--dry-run`.
#[derive(Serialize)]
pub struct Preview {
    pub branch: Option<String>,
    pub base: CommitId,
    pub head: CommitId,
    /// The run whose verdicts the first round would take over.
    pub carried_from: Option<RunId>,
    /// The run whose pass an incremental review would build on.
    pub since: Option<RunId>,
    pub files: Vec<ChangedFile>,
    /// The files of conventions that were read, and the rules of `review.paths` that give instructions.
    pub conventions: Vec<String>,
    pub seats: Vec<PreviewSeat>,
    pub calls_per_round: u32,
    /// With every fix round used. An unreadable answer adds one, and `max_calls` caps them all.
    pub most_calls: u32,
    pub checks: Vec<String>,
    pub pace: Pace,
    pub review: ReviewSet,
}

#[derive(Serialize)]
pub struct PreviewSeat {
    pub role: Role,
    pub index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    /// One size for each call that a reviewer's brief takes; empty for other seats.
    pub brief_bytes: Vec<usize>,
}

impl Draft {
    pub fn new(repo: &Repo, options: &Options, target: Target, host_run: bool) -> Result<Self> {
        if options.task.is_some() && options.scope != Scope::Branch {
            let message =
                "--task writes a change, which --staged, --uncommitted and --head cannot take";
            return Err(Error::refused(
                Stage::Usage,
                message,
                "check the branch out, and leave that flag away",
            ));
        }
        let (resolved, objects) = (options.settings(repo)?, repo.objects()?);
        let (base, branch) = target.base(repo, options)?;
        let policy = branch.and_then(|it| Policy::of(repo, &it, None).ok());
        let (mut settings, now) = (resolved.settings, jiff::Timestamp::now());
        if options.config_ref.is_none() {
            crate::config::repository::hold_secrets_to(
                repo,
                &mut settings.review,
                &base,
                &target.head,
            )?;
        }
        settings.review.test.value.take_if(|_| options.no_checks);
        let mut run = Run {
            schema_version: SCHEMA_VERSION,
            kind: Kind::Validate,
            run: RunId::at(now),
            change: Some(objects.fingerprint(&base, &target.head)?.change),
            carried_from: None,
            since: None,
            base,
            branch: target.branch,
            start_head: target.head.clone(),
            head: target.head,
            status: Status::Running,
            stop: None,
            landed: false,
            overruled: None,
            subject: options.scope.subject(),
            worktree: Some(repo.root.to_string_lossy().into_owned().into()),
            started: Some(now),
            updated: None,
            task: options.task.clone(),
            pull: options.pull.clone(),
            host_run,
            no_fix: !options.may_fix(),
            no_land: options.no_land,
            context: options.context.iter().map(|it| it.path.clone()).collect(),
            path_rules: Default::default(),
            checks_skipped: !settings.review.checks.value.is_empty()
                && (options.no_checks || !options.may_fix()),
            extended_at: None,
            other_fix_branch: None,
            migrated_from: None,
            pace: settings.pace,
            review: settings.review,
            spent: Spent::default(),
            withheld: target.left_out.withheld,
            awaiting: Vec::new(),
            implementer: None,
            rounds: Vec::new(),
        };
        run.path_rules = rules_for(repo, &run)?;
        let nested = target
            .left_out
            .nested
            .iter()
            .map(|dir| format!("{dir} is a repository of its own, and is not reviewed"));
        let plan = Plan {
            options: options.clone(),
            machine: settings.machine,
            role_texts: resolved.role_texts,
            fix_rounds: Some(run.pace.fix_rounds.value),
            checkout: Some(Home::locate()?.checkout(&repo.root)),
            carried: None,
            since: None,
        };
        Ok(Self {
            run,
            plan,
            warnings: nested.chain(resolved.warnings).collect(),
            is_clamped: resolved.is_clamped,
            policy,
            history: OnceCell::new(),
        })
    }

    pub fn history(&self, repo: &Repo) -> Result<&History> {
        if let Some(history) = self.history.get() {
            return Ok(history);
        }
        let history = History::load(repo)?;
        Ok(self.history.get_or_init(|| history))
    }

    /// Admits the crew and reads the change. Refuses what no review could decide.
    pub fn examine(&self, repo: &Repo, reporter: &Reporter) -> Result<(Review, Preview)> {
        let (run, home) = (&self.run, Home::locate()?);
        self.warnings(repo).iter().for_each(|warning| reporter.warn(warning));
        let mut review = Review::new(repo, run, self.plan.clone())?;
        review.crew.vet(run, &self.plan, &home)?;
        let evidence = BriefInputs::gather(repo, run, &self.plan, &run.head)?;
        let has_checkout = !run.no_fix || review.crew.all().any(|agent| agent.runner().has_tools());
        if has_checkout && self.plan.carried.is_none() {
            evidence.objects.files(&run.head).ensure_apart()?;
        }
        evidence.warnings.iter().for_each(|warning| reporter.warn(warning));
        for warning in secret_warnings(&evidence.objects, &run.base, &run.head, &evidence.screen)? {
            reporter.warn(warning);
        }
        if let Some(warning) = super::generated::warning(&evidence.objects, run, &evidence.files) {
            reporter.warn(warning);
        }
        let withheld =
            evidence.files.iter().filter(|file| matches!(file.content, Content::Withheld));
        let withheld: Vec<&str> = withheld
            .map(|file| &*file.path)
            .chain(run.withheld.iter().map(String::as_str))
            .collect();
        if !withheld.is_empty() {
            let names = text::one_line(&withheld.join(", "), 500);
            reporter.warn(format!("withheld, because named like secrets: {names}"));
        }
        if let Some(why) = evidence.unreadable().filter(|_| run.task.is_none()) {
            let message = format!(
                "nothing to review between {} and {}: {why}",
                run.base.short(),
                run.head.short()
            );
            return Err(Error::refused(
                Stage::Repository,
                message,
                cure_for_nothing(run, &evidence),
            ));
        }
        if evidence
            .files
            .iter()
            .any(|file| file.path.starts_with(".abcd/") || file.summary.contains("from .abcd/"))
        {
            reporter.warn(match &self.plan.options.config_ref {
                Some(reference) => format!("this change touches .abcd/; by --config-ref it is held to the settings of {reference}"),
                None => format!(
                    "this change touches .abcd/, so it may set its own review; `--config-ref {}` uses the base's settings",
                    run.base.short()
                ),
            });
        }
        let preview = self.preview(&review.crew, &evidence, &review.workspace)?;
        review.evidence = Some(evidence.into());
        Ok((review, preview))
    }

    fn preview(
        &self,
        crew: &Crew,
        evidence: &BriefInputs,
        workspace: &Workspace,
    ) -> Result<Preview> {
        let run = &self.run;
        let (mut seats, mut dropped, mut is_offered) = (Vec::new(), BTreeSet::new(), false);
        for member in &crew.reviewers {
            let briefs = evidence.briefs(run, &self.plan, member, &workspace.patch_file())?;
            is_offered |= briefs.patch.is_some();
            dropped.extend(briefs.dropped.iter().cloned());
            let (agent, brief_bytes) = (
                Call::unanswered(&member.agent),
                briefs.parts.iter().map(|part| part.len()).collect(),
            );
            seats.push(PreviewSeat {
                role: member.role.clone(),
                index: member.index,
                agent,
                brief_bytes,
            });
        }
        let calls_per_round = seats.iter().map(|seat| seat.brief_bytes.len() as u32).sum::<u32>();
        for (role, agent) in [
            (Role::implementer(), &crew.implementer),
            (Role::judge(), &crew.judge),
            (Role::fixer(), &crew.fixer),
        ] {
            seats.extend(agent.iter().map(|agent| PreviewSeat {
                role: role.clone(),
                index: 0,
                agent: Call::unanswered(agent),
                brief_bytes: Vec::new(),
            }));
        }
        let fixes = if run.no_fix { 0 } else { run.pace.fix_rounds.value };
        let hearings = run
            .review
            .seats(&run.path_rules)
            .iter()
            .filter(|(_, list)| crew.judge.is_some() && list.len() > 1)
            .count() as u32;
        let most =
            (calls_per_round + hearings) * (fixes + 1) + fixes + u32::from(run.task.is_some());
        let most = match &self.plan.carried {
            Some(carried) if !carried.calls_the_fixer && run.checks().is_empty() => 0,
            Some(_) => most - calls_per_round,
            None => most,
        };
        Ok(Preview {
            carried_from: self.plan.carried.as_ref().map(|it| it.from.run.clone()),
            since: run.since.clone(),
            branch: run.branch.clone(),
            base: run.base.clone(),
            head: run.head.clone(),
            files: evidence.coverage(&dropped, is_offered),
            seats,
            conventions: evidence.about.guidance.iter().map(|it| it.path.clone()).collect(),
            calls_per_round,
            most_calls: most.min(run.pace.max_calls.value),
            checks: run.checks().to_vec(),
            pace: run.pace.clone(),
            review: run.review.clone(),
        })
    }
}

fn cure_for_nothing(run: &Run, evidence: &BriefInputs) -> &'static str {
    match run.subject {
        _ if !evidence.files.is_empty() => {
            "narrow review.exclude, or look at these files and accept them with `implement override --reason TEXT`"
        }
        Subject::Staged => "stage the work with `git add`, or review it with --uncommitted",
        Subject::Uncommitted => "run `implement` to review the branch's commits",
        Subject::Branch | Subject::Head => {
            "commit the work, review it with --uncommitted, or name an earlier --base"
        }
    }
}

impl Preview {
    pub fn work(&self) -> Work {
        Work::Review {
            branch: self.branch.clone(),
            base: self.base.clone(),
            head: self.head.clone(),
            files: self.files.len(),
            most_calls: self.most_calls as usize,
        }
    }
}

pub fn preview(repo: &Repo, request: &Request, reporter: &Reporter) -> Result<Preview> {
    let target = Target::find(repo, &request.options)?;
    let mut draft = Draft::new(repo, &request.options, target, request.step)?;
    if !request.again {
        draft.reuse(repo, reporter)?;
    }
    let (Review { crew, .. }, preview) = draft.examine(repo, reporter)?;
    for error in crew.all().filter_map(|agent| agent.ready().err()) {
        reporter.warn(format!("{}; {}", error.message, error.hint));
    }
    Ok(preview)
}

/// Refuses a run that would have to stop for want of a program, a key, an identity or consent.
/// Consent comes last, so that it is only written down for a run that then starts.
pub(super) fn ensure_ready(
    repo: &Repo,
    run: &Run,
    review: &Review,
    request: &Request,
    reporter: &Reporter,
) -> Result<()> {
    let is_free = review.plan.carried.as_ref().is_some_and(|it| !it.calls_the_fixer);
    if !is_free || run.rounds.len() > 1 || run.extended_at.is_some() {
        review.crew.all().try_for_each(Admitted::ready)?;
    }
    if run.task.is_some() || (!run.no_fix && run.pace.fix_rounds.value > 0) {
        repo.identity()?;
    }
    if run.checks().is_empty() && run.test().is_none() {
        return Ok(());
    }
    let set = &run.review;
    let test = run
        .test()
        .map(|it| {
            set.tests().map(|_| Sourced {
                value: vec![it.to_owned()],
                layer: set.test.layer,
                origin: set.test.origin.clone(),
            })
        })
        .transpose()?;
    let lists = || [&set.setup, &set.checks].into_iter().chain(&test);
    let (home, commands) =
        (Home::locate()?, Vec::from_iter(lists().flat_map(|it| it.value.clone())));
    ensure_they_test_our_checkout(repo, &commands, &run.head)?;
    let pass_env = &set.pass_env;
    let own = lists()
        .chain([pass_env])
        .find(|list| list.layer == Layer::Repository && !list.value.is_empty());
    // Consent is for these commands with these secrets, so a longer list of either is asked for again.
    let mut consented = commands.clone();
    consented.extend(pass_env.value.iter().map(|name| format!("pass_env\0{name}")));
    let Some(own) = own else { return Ok(()) };
    if home.trusts(&repo.common_dir, &consented) {
        return Ok(());
    }
    let origin = own.place();
    let mut terms = String::new();
    for command in &commands {
        terms += &format!("\n  {}", text::spelt_out(command));
    }
    terms += "\nThey also run code that a model has written, before anybody has reviewed it.\n";
    if pass_env.value.is_empty() {
        terms += "They get none of your secret variables.";
    } else {
        terms +=
            &format!("They get these secret variables of yours: {}.", pass_env.value.join(", "));
    }
    let what = format!("{origin} has checks that would run on this machine, unsandboxed:{terms}");
    if request.trust_checks {
        super::ensure_person("trust a repository's checks")?;
        reporter.note(format!("trusting the checks of {origin}:{terms}"));
    } else if !reporter.ui.trust(&what)? {
        let hint = "allow them with --trust-checks, or skip them with --no-checks";
        return Err(Error::refused(Stage::Checks, what, hint));
    }
    home.trust(&repo.common_dir, &consented)
}
