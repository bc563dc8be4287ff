//! What to post: a function of the record and of what the pull request has already.
//!
//! It writes nothing, and gives nothing to do for a pull request that is up to date. So a publish that
//! was cut off can simply be repeated.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::client::{Comment, CommitState, InlineComment, PostedStatus};
use super::comments::{PostedThread, SUMMARY_MARKER};
use super::memory::MemoryBlock;
use super::threads::plan_threads;
use crate::base::{Location, text};
use crate::git::{Before, Objects};
use crate::report;
use crate::review::dismissals::DismissalMatcher;
use crate::run::{ForgeKind, Run, Status};

/// GitHub takes 140 characters for the description of a status, and the others more.
const DESCRIPTION_LENGTH: usize = 135;

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Comment(InlineComment),
    /// Rewrites one of our comments on a line, and resolves or reopens its thread.
    Update {
        id: u64,
        resolved: Option<bool>,
        body: String,
    },
    /// Answers a command, in the thread that starts with this comment or else on the pull request.
    Reply {
        thread: Option<u64>,
        body: String,
    },
    Status {
        state: CommitState,
        description: String,
    },
    /// Adds the summary, or replaces the one with this id.
    Summary {
        id: Option<u64>,
        body: String,
    },
}

/// The status that a run earns for its commit.
pub struct CommitStatus {
    pub state: CommitState,
    sentence: String,
    /// Whether the review passed, and that is not enough. The summary then starts with `sentence`.
    falls_short: bool,
}

/// `outcome` is the run's outcome in one line, and `shortfall` says why a pass is not enough to merge.
pub fn commit_status(status: Status, outcome: &str, shortfall: Option<&str>) -> CommitStatus {
    if let (Status::Passed, Some(why)) = (status, shortfall) {
        let sentence = format!("Not enough to merge: {why}.");
        return CommitStatus { state: CommitState::Failure, sentence, falls_short: true };
    }
    let state = match status {
        Status::Passed => CommitState::Success,
        Status::Failed | Status::Overridden => CommitState::Failure,
        Status::Running | Status::Awaiting => CommitState::Pending,
        Status::Unfinished | Status::Abandoned => CommitState::Error,
    };
    CommitStatus { state, sentence: outcome.to_owned(), falls_short: false }
}

/// A run of the pull request's head, and what is known of that commit.
pub struct PublishedRun<'a> {
    pub run: &'a Run,
    pub markdown: String,
    pub status: CommitStatus,
    pub memory: MemoryBlock,
    /// The commit's newest status with our name. A job or another account may have replaced ours.
    pub old_status: Option<PostedStatus>,
    pub forge: ForgeKind,
    /// The accounts whose comments count as ours.
    pub authors: &'a BTreeSet<String>,
    pub objects: &'a Objects,
    /// Whether the run reviewed all of the pull request, and knew of all that is open on it.
    pub is_whole: bool,
    /// Follows the lines of an earlier complaint to this commit.
    pub matcher: DismissalMatcher<'a>,
    /// The cited lines that the pull request's diff shows. No other line can have a comment.
    pub diff: HashMap<Location, Before>,
}

/// The actions that bring the pull request up to date, in the order in which to take them.
pub fn plan(
    mut subject: PublishedRun,
    old_summary: Option<&Comment>,
    posted: &[PostedThread],
) -> Vec<Action> {
    let mut actions = Vec::new();
    if let Some(round) = subject.run.rounds.last()
        && round.passed.is_some()
        && !round.reviewers.is_empty()
    {
        actions = plan_threads(&mut subject, round, posted);
    }
    let summary = summary_body(&subject);
    let is_summary_new = old_summary.is_none_or(|old| old.body.trim_end() != summary);
    let state = subject.status.state;
    let seal = &subject.memory.seal;
    // GitLab has one state for a failure and an error, so the seal stands for which it is.
    let has_status = subject.old_status.is_some_and(|old| {
        let is_same_state = old.state == Some(state)
            || (state == CommitState::Error && old.state == Some(CommitState::Failure));
        is_same_state && old.description.ends_with(seal)
    });
    if is_summary_new || !has_status {
        let description =
            format!("{} {seal}", status_words(&subject.status.sentence, seal.len() + 1));
        // Any status but a success comes first, so that no error on the way leaves an older success.
        let position = if state == CommitState::Success { actions.len() } else { 0 };
        actions.insert(position, Action::Status { state, description });
    }
    if is_summary_new {
        actions.push(Action::Summary { id: old_summary.map(|old| old.id), body: summary });
    }
    actions
}

fn summary_body(subject: &PublishedRun) -> String {
    let mut body = format!("{SUMMARY_MARKER}\n{}\n", subject.memory.line);
    if subject.status.falls_short {
        body += &format!("**{}**\n\n", report::markdown_words(&subject.status.sentence));
    }
    body + subject.markdown.trim_end()
}

/// `sentence` for the description of a status, of which `taken` characters are used already.
pub fn status_words(sentence: &str, taken: usize) -> String {
    // GitHub refuses a description with a character of four bytes.
    text::one_line(sentence, DESCRIPTION_LENGTH - taken).replace(|c: char| c.len_utf8() > 3, "?")
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::process::Command;

    use super::*;
    use crate::base::{ChangeId, Fingerprint};
    use crate::forge::client::{Account, Thread};
    use crate::git::Repo;
    use crate::run::{self, ChangedFile, Coverage, Finding, Resolution, Stored};

    const ZERO: &str = "An empty basket divides by zero";
    const ZERO_REWORDED: &str = "Dividing by zero when the basket is empty";
    const LEAK: &str = "The token is logged";
    /// The diff shows the lines of `app.txt` up to this one.
    const LAST_LINE_OF_DIFF: u32 = 10;

    /// One publish of a run whose only round has these findings.
    #[derive(Clone)]
    struct Push {
        status: Status,
        findings: Vec<Finding>,
        /// Pushes with the same number have the same code.
        version: u8,
        coverage: Coverage,
        is_whole: bool,
        shortfall: Option<&'static str>,
    }

    fn finding(line: u32, text: &str) -> Finding {
        let at = Some(Location { file: "app.txt".into(), line });
        Finding { at, in_tree: true, ..Finding::new(text.into()) }
    }

    fn failing(version: u8, findings: &[Finding]) -> Push {
        Push { status: Status::Failed, findings: findings.to_vec(), ..passing(version) }
    }

    fn passing(version: u8) -> Push {
        Push {
            status: Status::Passed,
            findings: Vec::new(),
            version,
            coverage: Coverage::Shown,
            is_whole: true,
            shortfall: None,
        }
    }

    fn change_of(push: &Push) -> ChangeId {
        ChangeId::of(&[[Vec::new(), vec![push.version]]])
    }

    fn run_of(push: &Push) -> Run {
        let state = include_bytes!("../../tests/fixtures/state/v2.json");
        let Ok(Stored::Validate(mut run)) = run::parse(state, Path::new("v2.json")) else {
            panic!("the fixture is the state of a review");
        };
        let mut round = run.rounds.pop().unwrap();
        round.passed = Some(push.status == Status::Passed);
        round.files = vec![ChangedFile { path: "app.txt".into(), coverage: push.coverage }];
        let tree: crate::base::TreeId = "1".repeat(40).parse().unwrap();
        round.fingerprint =
            Some(Fingerprint { change: change_of(push), base_tree: tree.clone(), tree });
        round.reviewers.truncate(1);
        round.reviewers[0].findings = push.findings.clone();
        run.rounds = vec![round];
        run.status = push.status;
        *run
    }

    /// What a forge would hold after the actions so far.
    #[derive(Default)]
    struct FakePull {
        summary: Option<Comment>,
        threads: Vec<Thread>,
        state: Option<CommitState>,
    }

    fn comment(id: u64, body: String) -> Comment {
        Comment { id, author: Account { id: 1, login: "bot".into() }, body }
    }

    impl FakePull {
        /// Plans and takes the actions, and returns their names.
        fn publish(&mut self, objects: &Objects, push: &Push) -> String {
            let run = run_of(push);
            let change = change_of(push);
            let authors = BTreeSet::from(["bot".to_owned()]);
            let status = commit_status(push.status, "The outcome.", push.shortfall);
            let mut diff = HashMap::new();
            for line in 1..=LAST_LINE_OF_DIFF {
                let before = Before { old_path: "app.txt".into(), old_line: None };
                diff.insert(Location { file: "app.txt".into(), line }, before);
            }
            let subject = PublishedRun {
                run: &run,
                markdown: format!("Version {}", push.version),
                memory: MemoryBlock { line: String::new(), seal: "[seal]".into() },
                old_status: Some(PostedStatus {
                    state: self.state,
                    description: "[seal]".into(),
                    author: "bot".into(),
                }),
                forge: ForgeKind::GitHub,
                authors: &authors,
                objects,
                status,
                is_whole: push.is_whole,
                matcher: DismissalMatcher::new(objects, &run.head, &change, BTreeSet::new()),
                diff,
            };
            let posted = PostedThread::all_in(&self.threads, &authors);
            let actions = plan(subject, self.summary.as_ref(), &posted);
            let names: Vec<String> = actions.into_iter().map(|action| self.take(action)).collect();
            names.join(", ")
        }

        fn take(&mut self, action: Action) -> String {
            match action {
                Action::Comment(new) => {
                    let first = comment(self.threads.len() as u64, new.body);
                    self.threads.push(Thread { key: None, at: None, first, replies: Vec::new() });
                    format!("comment on line {}", new.at.line)
                }
                Action::Update { id, resolved, body } => {
                    self.threads[id as usize].first.body = body;
                    match resolved {
                        Some(true) => format!("resolve {id}"),
                        Some(false) => format!("reopen {id}"),
                        None => format!("edit {id}"),
                    }
                }
                Action::Reply { .. } => "reply".into(),
                Action::Status { state, .. } => {
                    self.state = Some(state);
                    format!("{state:?}")
                }
                Action::Summary { body, .. } => {
                    self.summary = Some(comment(100, body));
                    "summary".into()
                }
            }
        }
    }

    /// The repository is empty, so a complaint has no lines to follow and holds only for its change.
    fn empty_repository() -> (tempfile::TempDir, Objects) {
        let dir = tempfile::tempdir().unwrap();
        let init = Command::new("git").args(["init", "-q"]).current_dir(&dir).status().unwrap();
        assert!(init.success());
        let objects = Repo::discover(dir.path()).unwrap().objects().unwrap();
        (dir, objects)
    }

    #[test]
    fn the_last_push_gets_these_actions_and_repeating_it_gets_none() {
        let zero = failing(1, &[finding(3, ZERO)]);
        let struck = Finding { resolution: Some(Resolution::Struck), ..finding(3, ZERO) };
        let minor = Finding { blocking: false, ..finding(3, ZERO) };
        let cases = [
            ("a pass", vec![passing(1)], "Success, summary"),
            ("a failure", vec![zero.clone()], "Failure, comment on line 3, summary"),
            (
                "a pass with a minor finding",
                vec![Push { findings: vec![minor], ..passing(1) }],
                "comment on line 3, Success, summary",
            ),
            (
                "a pass that is not enough",
                vec![passing(1), Push { shortfall: Some("it is partial"), ..passing(1) }],
                "Failure, summary",
            ),
            (
                "a line that the diff does not show",
                vec![failing(1, &[finding(LAST_LINE_OF_DIFF + 1, ZERO)])],
                "Failure, summary",
            ),
            (
                "two defects on one line",
                vec![failing(1, &[finding(3, ZERO), finding(3, LEAK)])],
                "Failure, comment on line 3, summary",
            ),
            ("a fixed finding", vec![zero.clone(), passing(2)], "resolve 0, Success, summary"),
            ("a struck finding", vec![zero.clone(), failing(1, &[struck])], "resolve 0"),
            (
                "a reworded finding",
                vec![zero.clone(), failing(2, &[finding(4, ZERO_REWORDED)])],
                "Failure, edit 0, summary",
            ),
            (
                "another defect on the same line",
                vec![zero.clone(), failing(2, &[finding(3, LEAK)])],
                "Failure, edit 0, summary",
            ),
            (
                "a defect that comes back",
                vec![zero.clone(), passing(2), zero.clone()],
                "Failure, reopen 0, summary",
            ),
            (
                "another wording on a line nearby",
                vec![zero.clone(), failing(1, &[finding(2, ZERO_REWORDED), finding(3, ZERO)])],
                "edit 0",
            ),
            (
                "a file that was not read again",
                vec![zero.clone(), Push { coverage: Coverage::Earlier, ..passing(2) }],
                "Success, summary",
            ),
            (
                "a review of only a part",
                vec![zero, Push { is_whole: false, ..failing(2, &[]) }],
                "Failure, summary",
            ),
        ];
        let (_dir, objects) = empty_repository();
        for (name, pushes, expected) in cases {
            let mut pull = FakePull::default();
            let (last, earlier) = pushes.split_last().unwrap();
            for push in earlier {
                pull.publish(&objects, push);
            }
            assert_eq!(pull.publish(&objects, last), expected, "{name}");
            assert_eq!(pull.publish(&objects, last), "", "{name}, again");
        }
    }

    #[test]
    fn a_comment_that_a_reply_dismissed_is_not_reworded() {
        let (_dir, objects) = empty_repository();
        let mut pull = FakePull::default();
        pull.publish(&objects, &failing(1, &[finding(3, ZERO)]));
        pull.threads[0].replies.push(comment(50, "/implement dismiss by design".into()));
        let actions = pull.publish(&objects, &failing(2, &[finding(3, ZERO_REWORDED)]));
        assert_eq!(actions, "Failure, comment on line 3, resolve 0, summary");
    }

    #[test]
    fn a_status_that_somebody_replaced_is_set_again() {
        let (_dir, objects) = empty_repository();
        let mut pull = FakePull::default();
        pull.publish(&objects, &passing(1));
        pull.state = Some(CommitState::Failure);
        assert_eq!(pull.publish(&objects, &passing(1)), "Success");
    }

    #[test]
    fn only_a_pass_that_is_enough_to_merge_is_a_success() {
        let cases = [
            (Status::Passed, None, CommitState::Success),
            (Status::Passed, Some("it is partial"), CommitState::Failure),
            (Status::Failed, None, CommitState::Failure),
            (Status::Overridden, None, CommitState::Failure),
            (Status::Running, None, CommitState::Pending),
            (Status::Awaiting, Some("it has no verdict"), CommitState::Pending),
            (Status::Unfinished, None, CommitState::Error),
            (Status::Abandoned, None, CommitState::Error),
        ];
        for (status, shortfall, state) in cases {
            assert_eq!(commit_status(status, "", shortfall).state, state, "{status:?}");
        }
    }
}
