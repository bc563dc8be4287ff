//! The first line of our comments, by which a later run knows them, on any machine.
//!
//! It counts only as the very first line, which no model's text ever is, and only from our own account.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Note, Thread};
use crate::base::text;
use crate::run::Complaint;

pub(super) const SUMMARY: &str = "<!-- implement:summary -->";
const FINDING: &str = "<!-- implement:finding:1 ";
const END: &str = " -->";
/// Starts the second line of a comment whose finding no longer stands.
const SETTLED: &str = "<!-- implement:settled -->";
/// What a marker may take of a comment's room.
const MOST_BYTES: usize = 20_000;

/// One of our comments on a line.
pub(super) struct Posted<'a> {
    pub thread: &'a Thread,
    /// The defect, as each of its reviewers put it.
    pub complaints: Vec<Complaint>,
    pub is_settled: bool,
}

pub(super) fn summary_in<'a>(notes: &'a [Note], me: &str) -> Option<&'a Note> {
    notes
        .iter()
        .filter(|it| it.author.login == me && it.body.starts_with(SUMMARY))
        .min_by_key(|it| it.id)
}

pub(super) fn posted<'a>(threads: &'a [Thread], me: &str) -> Vec<Posted<'a>> {
    let read = |thread: &'a Thread| {
        let (marker, rest) = thread.first.body.strip_prefix(FINDING)?.split_once(END)?;
        let complaints = serde_json::from_slice(&BASE64_STANDARD.decode(marker).ok()?).ok()?;
        Some(Posted { thread, complaints, is_settled: rest.trim_start().starts_with(SETTLED) })
    };
    threads.iter().filter(|it| it.first.author.login == me).filter_map(read).collect()
}

/// Names a defect where a reply could mean several.
pub(super) fn key(complaints: &[Complaint]) -> String {
    format!("{:.6}", text::digest(complaints.first().map_or("", |it| &it.text)))
}

/// The marker of a defect. Where that is too long, it has fewer reviewers' words, and at last no lines to follow.
pub(super) fn finding(complaints: &[Complaint]) -> String {
    let encoded = |some: &[Complaint]| BASE64_STANDARD.encode(serde_json::json!(some).to_string());
    let fitting = (1..=complaints.len())
        .rev()
        .map(|count| encoded(&complaints[..count]))
        .find(|it| it.len() <= MOST_BYTES);
    let bare = complaints.iter().take(1).map(|it| Complaint {
        anchor: None,
        text: text::clip(&it.text, 2000),
        ..it.clone()
    });
    format!("{FINDING}{}{END}", fitting.unwrap_or_else(|| encoded(&Vec::from_iter(bare))))
}

impl Posted<'_> {
    /// Its comment as it was before it was settled.
    pub fn reopened(&self) -> String {
        let (marker, rest) = self.thread.first.body.split_once('\n').unwrap_or_default();
        format!("{marker}\n{}", rest.split_once("\n\n").map_or(rest, |(_, original)| original))
    }

    /// Its comment under a line that says why it no longer stands.
    pub fn settled(&self, why: &str) -> String {
        let (marker, rest) = self.thread.first.body.split_once('\n').unwrap_or_default();
        format!("{marker}\n{SETTLED}\n**{why}**\n\n{rest}")
    }
}
