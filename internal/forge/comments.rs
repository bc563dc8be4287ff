//! Our own comments on a pull request.
//!
//! Each starts with a hidden marker, by which a later run knows it on any machine. A marker counts only
//! as the very first line, which no model's text ever is, and only in a comment from one of our accounts.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::{Comment, Thread};
use super::dismissing::dismiss_arguments;
use crate::base::{FindingId, text};
use crate::git::Objects;
use crate::review::dismissals::DismissalMatcher;
use crate::run::{Complaint, Defect, Run};

const MARKER_START: &str = "<!-- implement:";
const MARKER_END: &str = " -->";
pub const SUMMARY_MARKER: &str = "<!-- implement:summary -->";
/// It is followed by a list of defects.
const THREAD_MARKER_START: &str = "<!-- implement:finding:2 ";
/// The second release put one defect in a comment, and had no ids there.
const FIRST_THREAD_MARKER_START: &str = "<!-- implement:finding:1 ";
/// The second line of a comment whose findings no longer stand.
const SETTLED_MARKER: &str = "<!-- implement:settled -->";
/// How much of a comment's room its marker may take, before it is encoded.
const MOST_MARKER_BYTES: usize = 15_000;

/// A defect, as much of it as is needed to know it again and to dismiss it.
#[derive(Clone, Serialize, Deserialize)]
pub struct PostedDefect {
    /// Its first id comes first.
    pub ids: Vec<FindingId>,
    /// As each of its reviewers put it.
    pub complaints: Vec<Complaint>,
}

impl PostedDefect {
    pub fn of(defect: &Defect, run: &Run, objects: &Objects) -> Self {
        let round = defect.lead.round;
        let mut complaints = Vec::new();
        if let Some(fingerprint) = &round.fingerprint {
            let mut matcher =
                DismissalMatcher::new(objects, &round.head, &fingerprint.change, BTreeSet::new());
            complaints
                .extend(defect.current().map(|raised| matcher.complaint(&run.run, raised.finding)));
        }
        complaints.dedup_by(|one, other| {
            one.text == other.text && one.place == other.place && one.severity == other.severity
        });
        Self { ids: defect.ids().collect(), complaints }
    }

    /// Whether `word` is one of its ids, or the six characters by which the second release named it.
    pub fn is_called(&self, word: &str) -> bool {
        match self.complaints.first() {
            Some(first) if self.ids.is_empty() => {
                word.len() == 6 && text::digest(&first.text).starts_with(word)
            }
            _ => self.ids.iter().any(|id| word.eq_ignore_ascii_case(&id.to_string())),
        }
    }

    /// Whether one of its reviewers has put it in these words, of which a marker may hold only the start.
    pub fn has_words(&self, words: &str) -> bool {
        self.complaints.iter().any(|complaint| {
            let kept = complaint.text.strip_suffix('…');
            complaint.text == words || kept.is_some_and(|start| words.starts_with(start))
        })
    }

    pub fn is_worded_like(&self, other: &Self) -> bool {
        let texts = |defect: &Self| -> BTreeSet<String> {
            defect.complaints.iter().map(|complaint| complaint.text.clone()).collect()
        };
        texts(self) == texts(other)
    }

    /// Leaves out reviewers from the end until it fits. If even the first one is too long, its text is
    /// cut and its anchor is dropped.
    fn cut_to(mut self, bytes: usize) -> Self {
        let is_too_long = |defect: &Self| json!(defect).to_string().len() > bytes;
        while self.complaints.len() > 1 && is_too_long(&self) {
            self.complaints.pop();
        }
        if is_too_long(&self)
            && let Some(only) = self.complaints.first_mut()
        {
            only.anchor = None;
            only.text = text::clip(&only.text, bytes / 8);
        }
        self
    }
}

/// A thread that we have started on a line.
pub struct PostedThread<'a> {
    pub thread: &'a Thread,
    pub defects: Vec<PostedDefect>,
    /// Whether we have marked it as no longer standing.
    pub is_settled: bool,
}

impl<'a> PostedThread<'a> {
    /// The threads that one of `authors` has started with findings.
    pub fn all_in(threads: &'a [Thread], authors: &BTreeSet<String>) -> Vec<Self> {
        let ours = threads.iter().filter(|thread| authors.contains(&thread.first.author.login));
        ours.filter_map(Self::parse).collect()
    }

    fn parse(thread: &'a Thread) -> Option<Self> {
        let (marker, rest) = thread.first.body.split_once(MARKER_END)?;
        let defects = match marker.strip_prefix(THREAD_MARKER_START) {
            Some(encoded) => decode(encoded)?,
            None => {
                let complaints = decode(marker.strip_prefix(FIRST_THREAD_MARKER_START)?)?;
                vec![PostedDefect { ids: Vec::new(), complaints }]
            }
        };
        Some(Self { thread, defects, is_settled: rest.trim_start().starts_with(SETTLED_MARKER) })
    }

    pub fn complaints(&self) -> impl Iterator<Item = &Complaint> {
        self.defects.iter().flat_map(|defect| &defect.complaints)
    }

    /// The replies that are people's own words: neither commands nor ours.
    pub fn remarks(&self) -> impl Iterator<Item = &Comment> {
        let replies = self.thread.replies.iter();
        replies.filter(|reply| {
            !reply.body.starts_with(MARKER_START) && dismiss_arguments(&reply.body).is_none()
        })
    }

    /// Whether a reply has dismissed something here, or may yet. The comment must then go on meaning
    /// what it meant at that time.
    pub fn is_frozen(&self, authors: &BTreeSet<String>) -> bool {
        let replies = &self.thread.replies;
        replies.iter().any(|reply| {
            dismiss_arguments(&reply.body).is_some() && !is_refused(reply, replies, authors)
        })
    }

    /// The comment under a line that says why it no longer stands.
    pub fn settled_body(&self, why: &str) -> String {
        let (marker, rest) = self.thread.first.body.split_once('\n').unwrap_or_default();
        format!("{marker}\n{SETTLED_MARKER}\n**{why}**\n\n{rest}")
    }

    /// The comment as it was before it was settled.
    pub fn reopened_body(&self) -> String {
        let (marker, rest) = self.thread.first.body.split_once('\n').unwrap_or_default();
        let original = rest.split_once("\n\n").map_or(rest, |(_, original)| original);
        format!("{marker}\n{original}")
    }
}

fn decode<T: serde::de::DeserializeOwned>(encoded: &str) -> Option<T> {
    serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()
}

/// The first line of the comment on these defects.
pub fn thread_marker(defects: Vec<PostedDefect>) -> String {
    let share = MOST_MARKER_BYTES / defects.len().max(1);
    let defects: Vec<PostedDefect> =
        defects.into_iter().map(|defect| defect.cut_to(share)).collect();
    format!(
        "{THREAD_MARKER_START}{}{MARKER_END}",
        BASE64_STANDARD.encode(json!(defects).to_string())
    )
}

/// The first line of our reply to a command that we refuse.
pub fn refusal_marker(command: &Comment) -> String {
    format!("{MARKER_START}refusal {}{MARKER_END}", command.id)
}

/// Whether one of `authors` has refused `command` in one of `comments`. It then never counts, whatever
/// its ids come to mean.
pub fn is_refused(command: &Comment, comments: &[Comment], authors: &BTreeSet<String>) -> bool {
    let marker = refusal_marker(command);
    comments
        .iter()
        .any(|reply| authors.contains(&reply.author.login) && reply.body.starts_with(&marker))
}

/// What looks like a summary of ours: the oldest of each account, oldest first.
pub fn summaries(comments: &[Comment]) -> Vec<&Comment> {
    let mut summaries: Vec<&Comment> =
        comments.iter().filter(|comment| comment.body.starts_with(SUMMARY_MARKER)).collect();
    summaries.sort_by_key(|summary| summary.id);
    let mut authors = BTreeSet::new();
    summaries.retain(|summary| authors.insert(&summary.author.login));
    summaries
}
