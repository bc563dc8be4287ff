//! What briefs about one head are made of. All of it comes from git objects, never from disk.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::crew::Member;
use super::incremental::Since;
use super::lifting::{Code, lift};
use super::plan::Plan;
use crate::agents::answers::Tree;
use crate::agents::prompts::{About, Briefs, PromptLimits, Review, RoleBrief, Source};
use crate::agents::runners::key_variables;
use crate::agents::{self, Call};
use crate::base::{
    CommitId, Content, FileChange, FileFilter, Fingerprint, Lack, Result, Role, secrets, text,
};
use crate::git::{Context, Files, Objects, Repo, SecretSearch, committed_secrets};
use crate::run::store::Store;
use crate::run::{ChangedFile, Coverage, Finding, Round, Rulings, Run};
use crate::verdicts::History;

pub(super) struct BriefInputs {
    pub objects: Objects,
    pub head: CommitId,
    pub about: About,
    pub files: Vec<FileChange>,
    /// About conventions that reviewers are not given.
    pub warnings: Vec<String>,
    rulings: Rulings,
    pub fingerprint: Fingerprint,
    base: CommitId,
    /// For an incremental review: the pass that it builds on, and what that has not read.
    increment: Option<(Since, Vec<FileChange>)>,
    pub screen: FileFilter,
    /// The commit that the run began with, and the one that its first round judged.
    starts: [CommitId; 2],
    /// What reviewers with tools are shown, and what those without are.
    shown: [OnceCell<Vec<FileChange>>; 2],
    /// The briefs that have been written, which the preview and several seats may all ask for.
    written: RefCell<Vec<(Occasion, Briefs)>>,
}

/// All in which two briefs that are made of the same evidence can differ.
#[derive(PartialEq)]
struct Occasion {
    role: Role,
    reader: PromptLimits,
    earlier: Vec<Finding>,
    asked: Vec<String>,
}

/// The files of the reviewed commit, for resolving citations.
pub(super) struct CommitTree<'a>(pub Files<'a>);

impl Tree for CommitTree<'_> {
    fn contains(&self, path: &str) -> bool {
        self.0.contains(path)
    }

    fn ending_with(&self, suffix: &str) -> Vec<String> {
        self.0.ending_with(suffix)
    }
}

impl BriefInputs {
    pub fn gather(repo: &Repo, run: &Run, plan: &Plan, head: &CommitId) -> Result<Self> {
        let (objects, screen) = (repo.objects()?, run.review.screen()?);
        let files = objects.changes(&run.base, head, &screen, Context::Narrow)?;
        let increment = plan.since.as_ref().map(|since| {
            let mut since = since.clone();
            since.unread.extend(objected_to(run).map(str::to_owned));
            let files =
                objects.changes_since(&since.earlier(), &run.base, head, &screen, Context::Narrow);
            files.map(|files| (since, files))
        });
        let increment = increment.transpose()?;
        let changed = objects.changed_paths(&run.base, head)?;
        let conventions = agents::conventions(&objects, &run.base, &changed, &screen)?;
        let rules = run.review.rules(&run.path_rules).filter_map(|rule| {
            Some(Source {
                path: format!("review.paths, for {}", rule.name()),
                text: rule.instructions.clone()?,
            })
        });
        let guidance = conventions.sources.into_iter().chain(rules).collect();
        let (rulings, fingerprint) =
            (Rulings::load(&Store::new(&repo.common_dir))?, objects.fingerprint(&run.base, head)?);
        // The implementer's commit has the task for its message, and a brief has that already.
        let (mut messages, task) =
            (repo.messages(&run.base, head)?, run.task.as_deref().map(task_message));
        messages.retain(|message| Some(message.trim()) != task.as_deref());
        let messages = messages.join("\n\n---\n\n");
        let about = About {
            task: run.task.clone(),
            messages,
            guidance,
            context: plan.options.context.clone(),
            rulings: Code::new(&objects, head, &fingerprint.change, changed)
                .listing(&rulings, &run.run),
            checks: run.checks().to_vec(),
            is_sparse: repo.sparse_patterns()?.is_some(),
        };
        Ok(Self {
            objects,
            head: head.clone(),
            about,
            files,
            base: run.base.clone(),
            increment,
            rulings,
            fingerprint,
            warnings: conventions.warnings,
            screen,
            starts: [
                run.start_head.clone(),
                run.rounds.first().map_or(head, |it| &it.head).clone(),
            ],
            shown: Default::default(),
            written: RefCell::default(),
        })
    }

    /// Whether it still serves for `head`, now that `run` may have more findings.
    pub fn is_for(&self, run: &Run, head: &CommitId) -> bool {
        let shows = |path: &str| {
            self.increment.as_ref().is_none_or(|(since, _)| since.unread.contains(path))
        };
        self.head == *head && objected_to(run).all(shows)
    }

    /// Marks what dismissals lift in the run's last round, which is of this head.
    pub fn lift(&self, run: &mut Run) {
        lift(&mut run.rounds, &self.rulings, &self.objects, &self.fingerprint.change);
    }

    /// The part of the change that reviewers are to read.
    pub fn to_read(&self) -> &[FileChange] {
        self.increment.as_ref().map_or(&self.files, |(_, files)| files)
    }

    /// The diff with as much code around each hunk as `reader` needs, and then what our own agents
    /// changed. The diff alone would not show a test that a fix deleted, or a file that is excluded.
    pub fn files_for(&self, reader: PromptLimits) -> Result<&[FileChange]> {
        let cell = &self.shown[usize::from(!reader.tools)];
        if let Some(files) = cell.get() {
            return Ok(files);
        }
        let (objects, base, head) = (&self.objects, &self.base, &self.head);
        let mut files = match &self.increment {
            _ if reader.tools => self.to_read().to_vec(),
            Some((since, _)) => {
                objects.changes_since(&since.earlier(), base, head, &self.screen, Context::Wide)?
            }
            None => objects.changes(base, head, &self.screen, Context::Wide)?,
        };
        let [start, first] = &self.starts;
        if self.about.task.is_some() {
            let written = self.edits(start, first, "the implementer")?.into_iter();
            files.extend(written.filter(|it| self.screen.excluded.is_match(&it.path)));
        }
        files.extend(self.edits(first, &self.head, "the fixer")?);
        Ok(cell.get_or_init(|| files))
    }

    /// What `who` changed between two commits, with nothing excluded.
    pub fn edits(&self, from: &CommitId, to: &CommitId, who: &str) -> Result<Vec<FileChange>> {
        if from == to {
            return Ok(Vec::new());
        }
        let mut files =
            self.objects.changes(from, to, &self.screen.without_exclusions(), Context::Narrow)?;
        for file in &mut files {
            file.summary = format!("{who}'s own edit: {}", file.summary);
        }
        Ok(files)
    }

    pub fn tree(&self) -> CommitTree<'_> {
        CommitTree(self.objects.files(&self.head))
    }

    /// Labels the findings that cite a line which their file does not have.
    pub fn mark_missing_lines(&self, findings: &mut [Finding]) {
        let count = |path: &str| {
            Some(
                self.objects
                    .file(&self.head, path)
                    .ok()??
                    .split_inclusive(|byte| *byte == b'\n')
                    .count(),
            )
        };
        let mut lengths = HashMap::new();
        for finding in findings.iter_mut().filter(|finding| finding.in_tree) {
            let Some(at) = &finding.at else { continue };
            let length = lengths.entry(at.file.clone()).or_insert_with_key(|path| count(path));
            finding.past_end = length.is_some_and(|lines| at.line as usize > lines.max(1));
        }
    }

    /// Why no reviewer could read any of the change, if that is so.
    pub fn unreadable(&self) -> Option<&'static str> {
        if self.files.is_empty() {
            return Some("the diff is empty");
        }
        let has_text = self.files.iter().any(FileChange::is_reviewable);
        (!has_text).then_some("every changed file is excluded or binary")
    }

    pub fn coverage(&self, dropped: &BTreeSet<String>, is_offered: bool) -> Vec<ChangedFile> {
        let to_read: HashSet<&str> = self.to_read().iter().map(|it| &*it.path).collect();
        let file = |file: &FileChange| ChangedFile {
            path: file.path.clone(),
            coverage: match file.content {
                Content::Text(_) if dropped.contains(&file.path) => Coverage::Dropped,
                Content::Text(_) if file.lack == Some(Lack::Pointer) => Coverage::Pointer,
                Content::Text(_) if file.lack == Some(Lack::Undecoded) => Coverage::Undecoded,
                Content::Withheld => Coverage::Withheld,
                Content::Text(_) if !to_read.contains(&*file.path) => Coverage::Earlier,
                Content::Text(_) if is_offered => Coverage::Offered,
                Content::Text(_) => Coverage::Shown,
                Content::Binary => Coverage::Binary,
                Content::Excluded => Coverage::Excluded,
            },
        };
        self.files.iter().map(file).collect()
    }

    /// For a carried round: each file as the round that was paid for had it, which may have had fewer.
    pub fn coverage_as_in(&self, paid: &[ChangedFile]) -> Vec<ChangedFile> {
        let paid: HashMap<&str, Coverage> =
            paid.iter().map(|it| (&*it.path, it.coverage)).collect();
        let mut files = self.coverage(&BTreeSet::new(), false);
        for file in files.iter_mut().filter(|it| it.coverage.is_read()) {
            file.coverage = paid.get(&*file.path).copied().unwrap_or(Coverage::Earlier);
        }
        files
    }

    /// The text files among `paths`, for a reader that cannot open them.
    pub fn sources<'p>(
        &self,
        paths: impl Iterator<Item = &'p str>,
        reader: PromptLimits,
    ) -> Vec<Source> {
        let mut seen = BTreeSet::new();
        let source = |path: &str| {
            Some(Source {
                path: path.to_owned(),
                text: self.objects.shown(&self.head, path, &self.screen)?,
            })
        };
        let wanted = paths.filter(|path| {
            !reader.tools && !self.screen.excluded.is_match(path) && seen.insert(*path)
        });
        wanted.filter_map(source).collect()
    }

    pub fn briefs(
        &self,
        run: &Run,
        plan: &Plan,
        member: &Member,
        patch_file: &Path,
    ) -> Result<Briefs> {
        let closed = run.rounds.iter().filter(|round| round.passed.is_some());
        let occasion = Occasion {
            role: member.role.clone(),
            reader: Call::limits(&member.agent),
            earlier: closed
                .flat_map(|round| round.placed_findings())
                .filter(|(_, finding)| !finding.is_ruled_on())
                .map(|(_, finding)| finding.clone())
                .collect(),
            asked: asked_of_fixes(run),
        };
        let mut written = self.written.borrow_mut();
        if let Some((_, briefs)) = written.iter().find(|(known, _)| *known == occasion) {
            return Ok(briefs.clone());
        }
        let text = plan.role_texts.get(&member.role).map(String::as_str);
        let briefs = Review {
            role: &RoleBrief::new(&member.role, text),
            about: &self.about,
            base: &self.base,
            asked: &occasion.asked,
            earlier: &occasion.earlier,
            since: self.increment.as_ref().map(|(since, _)| &since.told),
            has_fixes: self.starts[1] != self.head,
            files: self.files_for(occasion.reader)?,
            patch_file,
        }
        .briefs(occasion.reader)?;
        // A patch is masked as it is written, and more secrets may be known the next time.
        if briefs.patch.is_none() {
            written.push((occasion, briefs.clone()));
        }
        Ok(briefs)
    }
}

/// Our objections to the secrets in the commits from the base of `run` to `head`.
pub(super) fn secrets_in(
    repo: &Repo,
    run: &Run,
    plan: &Plan,
    head: &CommitId,
) -> Result<Vec<Finding>> {
    let search = SecretSearch {
        screen: &run.review.screen()?,
        variables: &secrets::variables(&key_variables(&plan.machine)),
        on_record: &History::load(repo)?.secrets_on_record(),
    };
    let found = committed_secrets(&repo.objects()?, &run.base, head, &search)?;
    let mut objections = Vec::new();
    for secret in found {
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

/// The files that the run's reviewers have found fault with. An earlier pass no longer speaks for them.
fn objected_to(run: &Run) -> impl Iterator<Item = &str> {
    let findings =
        run.rounds.iter().filter(|it| it.passed.is_some()).flat_map(Round::placed_findings);
    findings.filter(|(_, finding)| finding.stands()).filter_map(|(_, finding)| finding.file())
}

/// What the fixes so far were to mend, apart from findings.
fn asked_of_fixes(run: &Run) -> Vec<String> {
    let fixed = run.rounds.iter().filter(|round| round.fix.is_some());
    let asked = |round: &Round| {
        let checks = round.checks.iter().filter_map(|it| {
            let output = text::tail(it.output.as_ref()?, 2000);
            Some(format!("Round {}: this check failed.\n$ {}\n{output}", round.round, it.command))
        });
        let objections = round
            .to_fix()
            .into_iter()
            .filter(|(_, finding)| finding.is_objection())
            .map(|(_, objection)| objection.wording());
        checks
            .chain(objections.map(|it| format!("Round {}: {it}", round.round)))
            .collect::<Vec<_>>()
    };
    let mut all: Vec<String> = fixed.flat_map(asked).collect();
    all.dedup();
    all
}

/// The message of the commit that does `task`.
pub(super) fn task_message(task: &str) -> String {
    let task = task.trim();
    let subject = text::one_line(task.lines().next().unwrap_or_default(), 72);
    if subject == task {
        return subject;
    }
    format!("{subject}\n\n{}", text::printable(task))
}
