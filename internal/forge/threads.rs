//! Which thread each defect belongs in. A defect keeps its thread however it is reworded, and those
//! on one line share one.

use std::collections::BTreeMap;

use super::client::InlineComment;
use super::comments::{PostedDefect, PostedThread, thread_marker};
use super::plan::{Action, PublishedRun};
use crate::agents::answers::is_same_complaint;
use crate::base::Location;
use crate::report;
use crate::review::dismissals::MatchedDismissal;
use crate::run::{self, Coverage, Defect, Finding, FindingStatus, ForgeKind, Round, Sameness};

/// Any more defects than these are only in the summary.
const MOST_INLINE: usize = 300;
const MOST_IN_A_THREAD: usize = 12;

/// One of our threads, and the defects that it is about now.
struct KnownThread<'a> {
    posted: &'a PostedThread<'a>,
    /// Those of its complaints whose code is unchanged.
    unchanged: Vec<MatchedDismissal<'a>>,
    is_frozen: bool,
    defects: Vec<&'a Defect<'a>>,
}

impl KnownThread<'_> {
    /// Whether one of the defect's findings, of whatever round, is the very one that was posted here.
    fn has_posted(&self, defect: &Defect) -> bool {
        self.posted.defects.iter().any(|old| {
            defect.findings.iter().any(|view| {
                let finding = view.finding;
                finding.id.is_some_and(|id| old.ids.contains(&id))
                    && old.has_words(&finding.wording())
            })
        })
    }

    /// Whether it has the defect in the same words, or nearly, and on unchanged lines.
    fn states(&self, defect: &Defect) -> bool {
        defect
            .current()
            .any(|raised| self.unchanged.iter().any(|old| old.lifts(raised.finding, false)))
    }

    /// Whether it is about the defect, although the words or the lines have changed.
    fn resembles(&self, defect: &Defect) -> bool {
        let finding = defect.lead.finding;
        let Some(place) = &finding.at else {
            return false;
        };
        let is_near = self
            .places()
            .any(|at| at.is_near(place) || (self.unchanged.is_empty() && at.file == place.file));
        let is_alike = self.posted.complaints().any(|old| match (&old.title, &finding.title) {
            (Some(old_title), Some(title)) => is_same_complaint(old_title, title),
            _ => is_same_complaint(&old.text, &finding.text),
        });
        !self.is_frozen && is_near && is_alike
    }

    /// A reviewer may have reworded the defect past knowing, so an open thread takes what is on its line.
    fn is_open_on_line_of(&self, defect: &Defect) -> bool {
        !self.is_frozen
            && !self.posted.is_settled
            && self.places().any(|at| Some(&at) == defect.lead.finding.at.as_ref())
    }

    /// Where its lines are now, or where they were if they have been edited.
    fn places(&self) -> impl Iterator<Item = Location> {
        let edited = self.posted.complaints().filter(|_| self.unchanged.is_empty());
        let followed = self.unchanged.iter().filter_map(MatchedDismissal::location);
        followed.chain(edited.filter_map(|old| old.place.clone()))
    }

    /// Whether its comment shows just these defects, in their present words.
    fn shows(&self, defects: &[&Defect]) -> bool {
        let is_shown = |defect: &&Defect| {
            let words = defect.lead.finding.wording();
            self.posted.defects.iter().any(|old| {
                (old.ids.is_empty() || old.ids.first() == defect.id.as_ref())
                    && old.has_words(&words)
            })
        };
        // The second release put all the wordings of a defect in one entry.
        defects.iter().all(is_shown) && self.posted.defects.len() <= defects.len()
    }
}

fn is_open(defect: &Defect) -> bool {
    let status = defect.lead.status;
    status.stands() || matches!(status, FindingStatus::Noted | FindingStatus::Open)
}

/// Gives each defect its place, and resolves the threads whose defects are all closed. `round` is the run's last.
pub fn plan_threads(
    subject: &mut PublishedRun,
    round: &Round,
    posted: &[PostedThread],
) -> Vec<Action> {
    let mut defects = run::defects(subject.run, Sameness::Certain);
    defects.retain(|defect| defect.lead.finding.is_placed());
    let mut threads = Vec::new();
    for posted in posted {
        let unchanged = posted.complaints().filter_map(|old| subject.matcher.find(old)).collect();
        let is_frozen = posted.is_frozen(subject.authors);
        threads.push(KnownThread { posted, unchanged, is_frozen, defects: Vec::new() });
    }

    let mut by_line: BTreeMap<&Location, Vec<&Defect>> = BTreeMap::new();
    for (position, defect) in defects.iter().enumerate() {
        if let Some(found) = thread_of(defect, round, &threads) {
            threads[found].defects.push(defect);
        } else if let Some(at) = &defect.lead.finding.at
            && position < MOST_INLINE
            && is_open(defect)
            && defect.lead.is_in(round)
        {
            by_line.entry(at).or_default().push(defect);
        }
    }

    let mut actions = Vec::new();
    for (at, defects) in by_line {
        actions.extend(start_thread(subject, at, &defects[..defects.len().min(MOST_IN_A_THREAD)]));
    }
    for thread in &threads {
        actions.extend(update_thread(subject, round, thread));
    }
    actions
}

/// The position of a defect's thread. The surest sign is looked for first.
fn thread_of(defect: &Defect, round: &Round, threads: &[KnownThread]) -> Option<usize> {
    let find = |is_its: &dyn Fn(&KnownThread) -> bool| threads.iter().position(is_its);
    let found = find(&|thread| thread.has_posted(defect));
    if found.is_some() || !(defect.lead.is_in(round) || is_open(defect)) {
        return found;
    }
    find(&|thread| thread.states(defect))
        .or_else(|| find(&|thread| thread.resembles(defect)))
        .or_else(|| find(&|thread| thread.is_open_on_line_of(defect)))
}

/// `None` if the pull request's diff does not show the line.
fn start_thread(subject: &PublishedRun, at: &Location, defects: &[&Defect]) -> Option<Action> {
    let before = subject.diff.get(at)?.clone();
    // A suggestion replaces the lines of its comment, so only those for the same lines can be applied.
    let is_on_diff = |line| subject.diff.contains_key(&Location { line, ..at.clone() });
    let suggested = defects
        .iter()
        .map(|defect| defect.lead.finding)
        .filter(|finding| finding.suggestion.is_some());
    let span =
        suggested.filter_map(Finding::lines).find(|(first, last)| (*first..=*last).all(is_on_diff));
    let applicable = |finding: &Finding| {
        let (first, last) = span.filter(|span| finding.lines() == Some(*span))?;
        match subject.forge {
            ForgeKind::GitHub => Some("suggestion".to_owned()),
            ForgeKind::GitLab => Some(format!("suggestion:-0+{}", last - first)),
            ForgeKind::Gitea => None,
        }
    };
    let body = comment_body(subject, defects, applicable);
    let end_line = span.map(|(_, last)| last).filter(|last| *last > at.line);
    Some(Action::Comment(InlineComment { at: at.clone(), before, end_line, body }))
}

fn update_thread(subject: &PublishedRun, round: &Round, thread: &KnownThread) -> Option<Action> {
    let posted = thread.posted;
    let id = posted.thread.first.id;
    let open: Vec<&Defect> = thread
        .defects
        .iter()
        .copied()
        .filter(|defect| is_open(defect))
        .take(MOST_IN_A_THREAD)
        .collect();
    if open.is_empty() {
        let why = why_settled(subject, round, thread).filter(|_| !posted.is_settled)?;
        return Some(Action::Update { id, resolved: Some(true), body: posted.settled_body(&why) });
    }
    let resolved = if posted.is_settled { Some(false) } else { None };
    if !thread.is_frozen && !thread.shows(&open) {
        // The cited lines may no longer be the comment's, so no suggestion can be applied from it.
        return Some(Action::Update { id, resolved, body: comment_body(subject, &open, |_| None) });
    }
    posted.is_settled.then(|| Action::Update { id, resolved, body: posted.reopened_body() })
}

/// Why a thread with no open defect no longer stands. `None` if nothing shows that.
fn why_settled(subject: &PublishedRun, round: &Round, thread: &KnownThread) -> Option<String> {
    let mut statuses = thread.defects.iter().map(|defect| defect.lead.status);
    if let Some(status) = statuses.find(|status| *status != FindingStatus::Closed) {
        return Some(format!("This is {}.", status.plain_name()));
    }
    // A finding is gone only if its file was read again, and by a review of the whole.
    let was_skipped =
        thread.posted.complaints().filter_map(|complaint| complaint.place.as_ref()).any(|at| {
            round
                .files
                .iter()
                .any(|file| file.path == at.file && file.coverage == Coverage::Earlier)
        });
    (subject.is_whole && !was_skipped)
        .then(|| format!("Resolved: no longer raised as of {}.", subject.run.head.short()))
}

fn comment_body(
    subject: &PublishedRun,
    defects: &[&Defect],
    applicable: impl Fn(&Finding) -> Option<String>,
) -> String {
    let posted =
        defects.iter().map(|defect| PostedDefect::of(defect, subject.run, subject.objects));
    format!("{}\n{}", thread_marker(posted.collect()), report::inline_comment(defects, applicable))
}
