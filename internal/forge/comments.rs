//! Our own comments on a pull request, and the dismissals that people reply to them with.
//!
//! Each of our comments starts with a hidden marker, by which a later run knows it on any machine.
//! A marker counts only as the very first line, which no model's text ever is, and only in a comment
//! from our own account.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::client::{Comment, Forge, Thread};
use crate::base::{Result, secrets, text};
use crate::run::{Complaint, Reporter, Ruling};

pub const SUMMARY_MARKER: &str = "<!-- implement:summary -->";
const FINDING_MARKER_START: &str = "<!-- implement:finding:1 ";
const FINDING_MARKER_END: &str = " -->";
/// The second line of a comment whose finding no longer stands.
const SETTLED_MARKER: &str = "<!-- implement:settled -->";
/// How much of a comment's room its marker may take.
const MOST_MARKER_BYTES: usize = 20_000;

/// One of our comments on a line.
pub struct PostedFinding<'a> {
    pub thread: &'a Thread,
    /// The defect, as each of its reviewers put it.
    pub complaints: Vec<Complaint>,
    /// Whether we have marked it as no longer standing.
    pub is_settled: bool,
}

impl<'a> PostedFinding<'a> {
    /// The threads that the account `own_login` has started with a finding.
    pub fn all_in(threads: &'a [Thread], own_login: &str) -> Vec<Self> {
        let ours = threads.iter().filter(|thread| thread.first.author.login == own_login);
        ours.filter_map(Self::parse).collect()
    }

    fn parse(thread: &'a Thread) -> Option<Self> {
        let body = thread.first.body.strip_prefix(FINDING_MARKER_START)?;
        let (encoded, rest) = body.split_once(FINDING_MARKER_END)?;
        let complaints = serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        Some(Self { thread, complaints, is_settled: rest.trim_start().starts_with(SETTLED_MARKER) })
    }

    /// Whether anybody has replied with `/implement dismiss`.
    pub fn has_dismissal_reply(&self) -> bool {
        self.thread.replies.iter().any(|reply| dismiss_arguments(&reply.body).is_some())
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

/// Our summary of the review. If there are several, it is the oldest.
pub fn find_summary<'a>(comments: &'a [Comment], own_login: &str) -> Option<&'a Comment> {
    comments
        .iter()
        .filter(|comment| comment.author.login == own_login)
        .filter(|comment| comment.body.starts_with(SUMMARY_MARKER))
        .min_by_key(|comment| comment.id)
}

/// The short name of a defect, which a reply gives when its line has several.
pub fn defect_key(complaints: &[Complaint]) -> String {
    let words = complaints.first().map_or("", |complaint| &complaint.text);
    format!("{:.6}", text::digest(words))
}

/// The first line of the comment on a defect.
pub fn finding_marker(complaints: &[Complaint]) -> String {
    format!("{FINDING_MARKER_START}{}{FINDING_MARKER_END}", encode_to_fit(complaints))
}

/// Leaves out reviewers from the end until the marker fits. If even the first one is too long, its
/// text is cut and its anchor is dropped.
fn encode_to_fit(complaints: &[Complaint]) -> String {
    for count in (1..=complaints.len()).rev() {
        let encoded = encode(&complaints[..count]);
        if encoded.len() <= MOST_MARKER_BYTES {
            return encoded;
        }
    }
    let Some(first) = complaints.first() else {
        return encode(&[]);
    };
    encode(&[Complaint { anchor: None, text: text::clip(&first.text, 2000), ..first.clone() }])
}

fn encode(complaints: &[Complaint]) -> String {
    BASE64_STANDARD.encode(json!(complaints).to_string())
}

/// What follows `/implement dismiss`, if a reply starts with that.
fn dismiss_arguments(reply: &str) -> Option<&str> {
    let command = reply.trim_start().strip_prefix("/implement")?.trim_start_matches([' ', '\t']);
    let arguments = command.strip_prefix("dismiss")?;
    if !arguments.is_empty() && !arguments.starts_with(char::is_whitespace) {
        return None;
    }
    Some(arguments.trim())
}

/// What a reply means for one of our comments.
#[derive(Debug, PartialEq)]
enum DismissalReply<'a> {
    Dismisses {
        reason: &'a str,
    },
    /// It tries to dismiss the finding, and the user is told why it does not.
    Ignored {
        why: String,
    },
    /// It is no command, or it names another finding.
    Unrelated,
}

/// Reads `reply` for the defect `own_key`. On Gitea a reply belongs to every comment on its line,
/// and `keys_on_line` names them all.
fn parse_reply<'a>(reply: &'a str, own_key: &str, keys_on_line: &[String]) -> DismissalReply<'a> {
    let Some(arguments) = dismiss_arguments(reply) else {
        return DismissalReply::Unrelated;
    };
    let (first_word, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    let reason = if first_word == own_key {
        rest.trim()
    } else if keys_on_line.iter().any(|key| key == first_word) {
        return DismissalReply::Unrelated;
    } else if let [example, _, ..] = keys_on_line {
        let why = format!(
            "its line has several findings: name one, as in `/implement dismiss {example} REASON`"
        );
        return DismissalReply::Ignored { why };
    } else {
        arguments
    };
    if reason.is_empty() {
        return DismissalReply::Ignored { why: "it gives no reason".into() };
    }
    DismissalReply::Dismisses { reason }
}

/// The keys of all the findings that have `reply` among their replies.
fn keys_with_reply(posted: &[PostedFinding], reply: &Comment) -> Vec<String> {
    posted
        .iter()
        .filter(|finding| finding.thread.replies.iter().any(|other| other.id == reply.id))
        .map(|finding| defect_key(&finding.complaints))
        .collect()
}

/// The dismissals that people who can push have replied with. The source of each starts with
/// `source_prefix`.
pub async fn read_dismissals(
    forge: &impl Forge,
    posted: &[PostedFinding<'_>],
    source_prefix: &str,
    reporter: &Reporter,
) -> Result<Vec<Ruling>> {
    let mut rulings = Vec::new();
    let mut may_write = HashMap::new();
    let mut warned = HashSet::new();
    for finding in posted {
        let key = defect_key(&finding.complaints);
        for reply in &finding.thread.replies {
            let meaning = parse_reply(&reply.body, &key, &keys_with_reply(posted, reply));
            let author = &reply.author.login;
            if meaning != DismissalReply::Unrelated && !may_write.contains_key(author) {
                may_write.insert(author, forge.may_write(&reply.author).await?);
            }
            let why = match (meaning, may_write.get(author).copied().flatten()) {
                (DismissalReply::Unrelated, _) => continue,
                (DismissalReply::Dismisses { reason }, Some(true)) => {
                    for complaint in &finding.complaints {
                        rulings.push(dismissal(reply, reason, complaint, source_prefix));
                    }
                    continue;
                }
                (DismissalReply::Ignored { why }, Some(true)) => why,
                (_, Some(false)) => "they have no write access".to_owned(),
                (_, None) => "the forge does not tell this token whether they have write access; \
                              an admin's token is told"
                    .to_owned(),
            };
            if warned.insert(reply.id) {
                reporter
                    .warn(format!("the dismissal that {author} replied with is ignored: {why}"));
            }
        }
    }
    Ok(rulings)
}

fn dismissal(reply: &Comment, reason: &str, complaint: &Complaint, source_prefix: &str) -> Ruling {
    let digest = text::digest(json!([complaint.place, complaint.text]).to_string());
    Ruling {
        by: reply.author.login.clone(),
        at: jiff::Timestamp::now(),
        words: secrets::mask(&text::clip(reason, 2000)),
        source: Some(format!("{source_prefix}{}/{digest:.12}", reply.id)),
        on: complaint.clone(),
        undone: None,
    }
}

#[cfg(test)]
mod tests {
    use super::DismissalReply::{Dismisses, Ignored, Unrelated};
    use super::*;

    #[test]
    fn a_reply_dismisses_only_the_finding_that_it_means() {
        let alone = ["aaa".to_owned()];
        let several = ["aaa".to_owned(), "bbb".to_owned()];
        let no_reason = "it gives no reason";
        let ambiguous =
            "its line has several findings: name one, as in `/implement dismiss aaa REASON`";
        let cases: [(&str, &[String], DismissalReply); _] = [
            ("/implement dismiss by design", &alone, Dismisses { reason: "by design" }),
            (" /implement  dismiss\nby design", &alone, Dismisses { reason: "by design" }),
            ("/implement dismiss aaa by design", &several, Dismisses { reason: "by design" }),
            ("/implement dismiss bbb by design", &several, Unrelated),
            ("/implement dismiss by design", &several, Ignored { why: ambiguous.into() }),
            ("/implement dismiss", &alone, Ignored { why: no_reason.into() }),
            ("/implement dismiss aaa", &alone, Ignored { why: no_reason.into() }),
            ("/implement dismissed it", &alone, Unrelated),
            ("try /implement dismiss by design", &alone, Unrelated),
        ];
        for (reply, keys, meaning) in cases {
            assert_eq!(parse_reply(reply, "aaa", keys), meaning, "{reply}");
        }
    }
}
