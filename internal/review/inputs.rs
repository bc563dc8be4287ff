//! What the briefs about one commit are made of. All of it comes from git objects and never from the
//! disk, so no edit in a working tree can reach a reviewer.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::context::ContextFile;
use super::dismissals::DismissalMatcher;
use super::plan::{IncrementalBase, ReviewPlan};
use super::request::Options;
use super::session::{ReviewSession, ReviewerSeat};
use crate::agents::answers::Tree;
use crate::agents::prompts::{About, Briefs, PromptLimits, ReviewPrompt, RoleBrief, SourceFile};
use crate::agents::runners::key_variables;
use crate::agents::{self, Call};
use crate::base::{
    ChangeId, CommitId, Content, DiffGap, FileChange, FileFilter, Result, secrets, text,
};
use crate::git::{self, DiffContext, Files, Objects, Repo, SecretSearch, committed_secrets};
use crate::run::store::Store;
use crate::run::{self, ChangedFile, Coverage, Finding, Round, Rulings, Run, Sameness};
use crate::verdicts::{self, History};

pub struct BriefInputs {
    pub objects: Objects,
    pub head: CommitId,
    pub change: ChangeId,
    pub about: About,
    /// The whole change from the run's base.
    pub files: Vec<FileChange>,
    pub filter: FileFilter,
    pub rulings: Rulings,
    /// About conventions that reviewers are not given.
    pub warnings: Vec<String>,
    base: CommitId,
    /// The commit that the run began with.
    start_head: CommitId,
    /// The commit that its first round reviewed. It differs from `start_head` only under `--task`.
    first_reviewed: CommitId,
    increment: Option<Increment>,
    /// Caches for [`Self::diff_for`], which every seat calls.
    diff_with_tools: OnceCell<Vec<FileChange>>,
    diff_without_tools: OnceCell<Vec<FileChange>>,
}

/// For an incremental review: the pass that it builds on, and what that pass has not read.
struct Increment {
    since: IncrementalBase,
    files: Vec<FileChange>,
}

impl BriefInputs {
    pub fn of_newest_commit(session: &ReviewSession, run: &Run) -> Result<Self> {
        Self::gather(&session.repo, run, &session.plan, run.tip())
    }

    pub fn gather(repo: &Repo, run: &Run, plan: &ReviewPlan, head: &CommitId) -> Result<Self> {
        let objects = repo.objects()?;
        let filter = run.review.file_filter()?;
        let files = git::changes(&objects, &run.base, head, &filter, DiffContext::Narrow)?;

        let mut increment = None;
        if let Some(mut since) = plan.since.clone() {
            since.unread.extend(faulted_files(run));
            let files = git::changes_since(
                &objects,
                &since.as_earlier(),
                &run.base,
                head,
                &filter,
                DiffContext::Narrow,
            )?;
            increment = Some(Increment { since, files });
        }

        let changed_paths = objects.changed_paths(&run.base, head)?;
        let conventions = agents::conventions(&objects, &run.base, &changed_paths, &filter)?;
        let mut guidance = conventions.sources;
        for rule in run.review.rules(&run.path_rules) {
            if let Some(text) = rule.instructions.clone() {
                guidance
                    .push(SourceFile { path: format!("review.paths, for {}", rule.name()), text });
            }
        }

        let rulings = Rulings::load(&Store::new(&repo.common_dir))?;
        let change = objects.fingerprint(&run.base, head)?.change;
        let mut matcher = DismissalMatcher::new(&objects, head, &change, changed_paths);
        let about = About {
            task: run.task.clone(),
            messages: commit_messages(repo, run, head)?,
            guidance,
            context: context_for_briefs(&plan.options),
            rulings: matcher.list_for_brief(&rulings, &run.run),
            checks: checks_to_tell(run),
            is_sparse: repo.sparse_patterns()?.is_some(),
        };
        Ok(Self {
            objects,
            head: head.clone(),
            change,
            about,
            files,
            filter,
            rulings,
            warnings: conventions.warnings,
            base: run.base.clone(),
            start_head: run.start_head.clone(),
            first_reviewed: run.rounds.first().map_or(head, |round| &round.head).clone(),
            increment,
            diff_with_tools: OnceCell::new(),
            diff_without_tools: OnceCell::new(),
        })
    }

    /// A reviewer's brief, in as many parts as its prompt limit needs.
    pub fn reviewer_briefs(
        &self,
        session: &ReviewSession,
        run: &Run,
        seat: &ReviewerSeat,
    ) -> Result<Briefs> {
        let limits = Call::limits(&seat.agent);
        let role_text = session.plan.role_texts.get(&seat.role).map(String::as_str);
        let prompt = ReviewPrompt {
            role: &RoleBrief::new(&seat.role, role_text),
            about: &self.about,
            base: &self.base,
            asked: &asked_of_fixers(run),
            earlier: &earlier_defects(run),
            since: self.increment.as_ref().map(|increment| &increment.since.summary),
            has_fixes: self.first_reviewed != self.head,
            files: self.diff_for(limits)?,
            patch_file: &session.workspace.patch_file(),
        };
        prompt.briefs(limits)
    }

    /// The part of the change that reviewers are to read: all of it, unless the review is incremental.
    pub fn files_to_read(&self) -> &[FileChange] {
        match &self.increment {
            Some(increment) => &increment.files,
            None => &self.files,
        }
    }

    /// The diff as a reviewer is shown it, followed by what our own agents changed. The diff alone
    /// would not show a test that a fix deleted, or an edit to an excluded file.
    pub fn diff_for(&self, reader: PromptLimits) -> Result<&[FileChange]> {
        let cache = if reader.tools { &self.diff_with_tools } else { &self.diff_without_tools };
        if let Some(files) = cache.get() {
            return Ok(files);
        }
        let mut files =
            if reader.tools { self.files_to_read().to_vec() } else { self.wide_diff()? };
        if self.about.task.is_some() {
            let written =
                self.edits_by("the implementer", &self.start_head, &self.first_reviewed)?;
            files.extend(
                written.into_iter().filter(|file| self.filter.excluded.is_match(&file.path)),
            );
        }
        files.extend(self.edits_by("the fixer", &self.first_reviewed, &self.head)?);
        Ok(cache.get_or_init(|| files))
    }

    /// The diff with more code around each hunk, for a reader that cannot open files.
    fn wide_diff(&self) -> Result<Vec<FileChange>> {
        let Self { objects, base, head, filter, .. } = self;
        match &self.increment {
            Some(increment) => git::changes_since(
                objects,
                &increment.since.as_earlier(),
                base,
                head,
                filter,
                DiffContext::Wide,
            ),
            None => git::changes(objects, base, head, filter, DiffContext::Wide),
        }
    }

    /// What changed between two commits, with nothing excluded, labelled as the work of `who`.
    fn edits_by(&self, who: &str, from: &CommitId, to: &CommitId) -> Result<Vec<FileChange>> {
        if from == to {
            return Ok(Vec::new());
        }
        let mut files = git::changes(
            &self.objects,
            from,
            to,
            &self.filter.without_exclusions(),
            DiffContext::Narrow,
        )?;
        for file in &mut files {
            file.summary = format!("{who}'s own edit: {}", file.summary);
        }
        Ok(files)
    }

    /// The text files among `paths`, for a reader that cannot open them itself.
    pub fn sources<'a>(
        &self,
        paths: impl Iterator<Item = &'a str>,
        reader: PromptLimits,
    ) -> Vec<SourceFile> {
        let mut sources = Vec::new();
        if reader.tools {
            return sources;
        }
        let mut seen = HashSet::new();
        for path in paths {
            if !self.filter.excluded.is_match(path)
                && seen.insert(path)
                && let Some(text) =
                    git::redacted_file(&self.objects, &self.head, path, &self.filter)
            {
                sources.push(SourceFile { path: path.to_owned(), text });
            }
        }
        sources
    }

    pub fn tree(&self) -> CommitTree<'_> {
        CommitTree(self.objects.files(&self.head))
    }

    /// Sets `past_end` on the findings that cite a line which their file does not have.
    pub fn mark_missing_lines(&self, findings: &mut [Finding]) {
        let mut line_counts = HashMap::new();
        for finding in findings.iter_mut().filter(|finding| finding.in_tree) {
            let Some(place) = &finding.at else { continue };
            let count = line_counts
                .entry(place.file.clone())
                .or_insert_with(|| self.count_lines(&place.file));
            finding.past_end = count.is_some_and(|count| place.line as usize > count.max(1));
        }
    }

    fn count_lines(&self, path: &str) -> Option<usize> {
        let bytes = self.objects.file(&self.head, path).ok()??;
        Some(bytes.split_inclusive(|byte| *byte == b'\n').count())
    }

    /// Why no reviewer could read any of the change, if that is so.
    pub fn why_unreadable(&self) -> Option<&'static str> {
        if self.files.is_empty() {
            Some("the diff is empty")
        } else if !self.files.iter().any(FileChange::is_reviewable) {
            Some("every changed file is excluded or binary")
        } else {
            None
        }
    }

    /// How much of each changed file reviewers are given. `dropped` were left out of a brief for size.
    pub fn coverage(&self, dropped: &BTreeSet<String>, uses_patch_file: bool) -> Vec<ChangedFile> {
        let to_read: HashSet<&str> =
            self.files_to_read().iter().map(|file| file.path.as_str()).collect();
        let mut covered = Vec::new();
        for file in &self.files {
            let coverage = match file.content {
                Content::Binary => Coverage::Binary,
                Content::Excluded => Coverage::Excluded,
                Content::Withheld => Coverage::Withheld,
                Content::Text(_) if dropped.contains(&file.path) => Coverage::Dropped,
                Content::Text(_) if file.lack == Some(DiffGap::Pointer) => Coverage::Pointer,
                Content::Text(_) if file.lack == Some(DiffGap::Undecoded) => Coverage::Undecoded,
                Content::Text(_) if !to_read.contains(file.path.as_str()) => Coverage::Earlier,
                Content::Text(_) if uses_patch_file => Coverage::Offered,
                Content::Text(_) => Coverage::Shown,
            };
            covered.push(ChangedFile { path: file.path.clone(), coverage });
        }
        covered
    }
}

/// The files of the reviewed commit, for resolving the paths that findings cite.
pub struct CommitTree<'a>(pub Files<'a>);

impl Tree for CommitTree<'_> {
    fn contains(&self, path: &str) -> bool {
        self.0.contains(path)
    }

    fn ending_with(&self, suffix: &str) -> Vec<String> {
        self.0.ending_with(suffix)
    }
}

/// The configured checks, or else the fixer's own command once it has passed on the newest commit.
fn checks_to_tell(run: &Run) -> Vec<String> {
    let mut checks = run.checks().to_vec();
    if let Some(round) = run.rounds.last()
        && round.checks.iter().any(|check| check.passed)
    {
        checks.extend(run.tested.clone());
    }
    checks
}

fn context_for_briefs(options: &Options) -> Vec<SourceFile> {
    let mut files: Vec<SourceFile> = options.context.iter().map(ContextFile::for_brief).collect();
    if let Some(text) = options.description.clone() {
        files.push(SourceFile { path: "the pull request's description".into(), text });
    }
    files
}

/// The defects of the rounds that have closed, here or in earlier runs, which no person has settled.
/// Each is given once, in its latest words and under its first id.
fn earlier_defects(run: &Run) -> Vec<Finding> {
    let mut earlier = Vec::new();
    for defect in run::defects(run, Sameness::Stated) {
        let mut numbered = defect.findings.iter().filter(|view| view.finding.id.is_some());
        // The answers of an open round are not told to its other reviewers.
        let is_numbered = defect.lead.finding.id.is_some();
        let Some(view) = (if is_numbered { Some(&defect.lead) } else { numbered.next_back() })
        else {
            continue;
        };
        // The objections that a fixer was given have a section of their own.
        let was_asked = view.finding.is_objection() && view.round.fix.is_some();
        if !view.finding.is_ruled_on() && !was_asked {
            earlier.push(Finding { id: defect.id, ..view.finding.clone() });
        }
    }
    earlier.sort_by_key(|finding| finding.id);
    earlier
}

/// The files that the run's reviewers have found fault with. An earlier pass no longer speaks for them.
fn faulted_files(run: &Run) -> impl Iterator<Item = String> {
    let closed = run.all_rounds().filter(|round| round.passed.is_some());
    let standing = closed.flat_map(Round::all_findings).filter(|finding| finding.stands());
    standing.filter_map(Finding::file).map(str::to_owned)
}

/// The failed checks and the objections that the fixes so far were to mend.
fn asked_of_fixers(run: &Run) -> Vec<String> {
    let mut asked = Vec::new();
    for round in run.rounds.iter().filter(|round| round.fix.is_some()) {
        let number = round.round;
        for check in &round.checks {
            if let Some(output) = &check.output {
                let output = text::tail(output, 2000);
                asked.push(format!(
                    "Round {number}: this check failed.\n$ {}\n{output}",
                    check.command
                ));
            }
        }
        for finding in round.findings_to_fix() {
            if finding.is_objection() {
                asked.push(format!("Round {number}: {}", finding.wording()));
            }
        }
    }
    asked.dedup();
    asked
}

fn commit_messages(repo: &Repo, run: &Run, head: &CommitId) -> Result<String> {
    let mut messages = repo.messages(&run.base, head)?;
    // The implementer's commit has the task for its message, and a brief has that already.
    if let Some(task) = &run.task {
        let task = task_message(task);
        messages.retain(|message| message.trim() != task);
    }
    Ok(messages.join("\n\n---\n\n"))
}

/// The message of the commit that does `task`, unless the implementer gives one.
pub fn task_message(task: &str) -> String {
    let task = task.trim();
    let subject = text::one_line(task.lines().next().unwrap_or_default(), 72);
    if subject == task {
        return subject;
    }
    format!("{subject}\n\n{}", text::printable(task))
}

/// Our own objections to the secrets in the commits from the run's base to `head`.
pub fn secrets_in(
    repo: &Repo,
    run: &Run,
    plan: &ReviewPlan,
    head: &CommitId,
) -> Result<Vec<Finding>> {
    // Pushing cannot publish what the target has already, such as a teammate's file after a pull.
    if let Ok(destination) = git::destination(repo, None, head)
        && verdicts::is_published(repo, &destination.branch.revision(), head)?
    {
        return Ok(Vec::new());
    }
    let search = SecretSearch {
        file_filter: &run.review.file_filter()?,
        variables: &secrets::variables(&key_variables(&plan.machine)),
        on_record: &History::load(repo)?.secrets_on_record(),
    };
    let mut objections = Vec::new();
    for secret in committed_secrets(&repo.objects()?, &run.base, head, &search)? {
        let text = if run.subject.is_snapshot() && secret.commit == *head {
            format!("This work {}. Take it out before you commit.", secret.kind)
        } else {
            format!(
                "Commit {} {}. A push would publish it, even if a later commit removes it. \
                 Rewrite that commit, and replace the secret if anyone else may have seen it.",
                secret.commit.short(),
                secret.kind
            )
        };
        objections.push(Finding::about_secret(secret.key, secret.commit, secrets::mask(&text)));
    }
    Ok(objections)
}
