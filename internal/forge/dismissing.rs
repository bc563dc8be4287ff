//! `/implement dismiss`, as a reply in one of our threads or as a comment on the pull request itself.

use std::collections::{BTreeSet, HashMap};

use serde_json::json;

use super::client::{Comment, Forge};
use super::comments::{PostedDefect, PostedThread, is_refused, refusal_marker};
use crate::base::{FindingId, Result, secrets, text};
use crate::report;
use crate::run::{Complaint, PullRef, Reporter, Ruling};

/// What the `source` of every dismissal from this pull request starts with.
pub fn source_prefix(address: &PullRef) -> String {
    format!("{}/{}#{}/", address.api, address.repo, address.number)
}

/// What follows `/implement dismiss`, if a comment starts with that.
pub fn dismiss_arguments(comment: &str) -> Option<&str> {
    let command = comment.trim_start().strip_prefix("/implement")?.trim_start_matches([' ', '\t']);
    let arguments = command.strip_prefix("dismiss")?;
    if !arguments.is_empty() && !arguments.starts_with(char::is_whitespace) {
        return None;
    }
    Some(arguments.trim())
}

#[derive(Default)]
pub struct Dismissals {
    pub rulings: Vec<Ruling>,
    pub refusals: Vec<Refusal>,
}

/// The reply to a command that does nothing.
pub struct Refusal {
    /// The id of the thread's first comment, unless the command is in none.
    pub thread: Option<u64>,
    pub body: String,
}

/// One `/implement dismiss` comment.
struct Command<'a> {
    comment: &'a Comment,
    arguments: &'a str,
    thread: Option<u64>,
    /// The defects of its thread. On Gitea a reply belongs to every thread on its line.
    nearby: Vec<&'a PostedDefect>,
    is_refused: bool,
}

pub struct DismissalReader<'a> {
    pub posted: &'a [PostedThread<'a>],
    pub comments: &'a [Comment],
    pub authors: &'a BTreeSet<String>,
    /// The defects of the runs that the summaries show.
    pub published: &'a [PostedDefect],
    /// The dismissals that the pull request remembers.
    pub accepted: &'a [Ruling],
    pub prefix: &'a str,
}

impl<'a> DismissalReader<'a> {
    /// A command is read once. From then on it means what it meant then, for as long as it is there.
    pub async fn read(&self, forge: &impl Forge, reporter: &Reporter) -> Result<Dismissals> {
        let mut found = Dismissals::default();
        let mut may_write = HashMap::new();
        for command in self.commands() {
            let source = format!("{}{}/", self.prefix, command.comment.id);
            let is_from_it = |ruling: &&Ruling| {
                ruling.source.as_ref().is_some_and(|known| known.starts_with(&source))
            };
            let known: Vec<Ruling> = self.accepted.iter().filter(is_from_it).cloned().collect();
            if !known.is_empty() || command.is_refused {
                found.rulings.extend(known);
                continue;
            }
            let author = &command.comment.author;
            if !may_write.contains_key(&author.login) {
                may_write.insert(&author.login, forge.may_write(author).await?);
            }
            let meaning = match may_write[&author.login] {
                Some(true) => meaning(command.arguments, &command.nearby, self.published),
                Some(false) => Err("they have no write access".to_owned()),
                None => Err("the bot cannot see whether they have write access. Make the bot an admin of the repository".to_owned()),
            };
            match meaning {
                Ok((defects, reason)) => {
                    for complaint in defects.iter().flat_map(|defect| &defect.complaints) {
                        found.rulings.push(dismissal(command.comment, reason, complaint, &source));
                    }
                }
                Err(why) => {
                    reporter.warn(format!("the dismissal by {} is ignored: {why}", author.login));
                    let name = report::markdown_words(&author.login);
                    let body = format!(
                        "{}\nThe dismissal by {name} is ignored: {why}. An edit of it changes nothing, so write a new comment.",
                        refusal_marker(command.comment)
                    );
                    found.refusals.push(Refusal { thread: command.thread, body });
                }
            }
        }
        Ok(found)
    }

    fn commands(&self) -> Vec<Command<'a>> {
        let mut commands: Vec<Command> = Vec::new();
        for posted in self.posted {
            let replies = &posted.thread.replies;
            for comment in replies {
                if let Some(known) =
                    commands.iter_mut().find(|known| known.comment.id == comment.id)
                {
                    known.nearby.extend(&posted.defects);
                } else if let Some(arguments) = dismiss_arguments(&comment.body) {
                    commands.push(Command {
                        comment,
                        arguments,
                        thread: Some(posted.thread.first.id),
                        nearby: posted.defects.iter().collect(),
                        is_refused: is_refused(comment, replies, self.authors),
                    });
                }
            }
        }
        for comment in self.comments {
            // GitLab lists the replies in threads here too.
            if let Some(arguments) = dismiss_arguments(&comment.body)
                && commands.iter().all(|known| known.comment.id != comment.id)
            {
                let is_refused = is_refused(comment, self.comments, self.authors);
                commands.push(Command {
                    comment,
                    arguments,
                    thread: None,
                    nearby: Vec::new(),
                    is_refused,
                });
            }
        }
        commands
    }
}

/// The defects that a command names and its reason, or else why it does nothing. Those words are
/// posted, so they have nothing of the command's in them but an id.
fn meaning<'a>(
    arguments: &'a str,
    nearby: &[&'a PostedDefect],
    published: &'a [PostedDefect],
) -> Result<(Vec<&'a PostedDefect>, &'a str), String> {
    let mut named = Vec::new();
    let mut reason = arguments;
    loop {
        let (word, rest) = reason
            .split_once(|c: char| c.is_whitespace() || ",:".contains(c))
            .unwrap_or((reason, ""));
        let mut called: Vec<&PostedDefect> =
            nearby.iter().copied().filter(|defect| defect.is_called(word)).collect();
        if called.is_empty() {
            called.extend(published.iter().filter(|defect| defect.is_called(word)));
        }
        // Two accounts that did not know of each other's review have both begun with F1.
        if called.iter().any(|other| !other.is_worded_like(called[0])) {
            return Err("two reviews have used that id for different findings, so reply in the thread of the one that you mean".to_owned());
        }
        match (called.first(), word.parse::<FindingId>()) {
            (Some(defect), _) => named.push(*defect),
            (None, Ok(id)) => {
                return Err(format!("the review that was published last has no finding {id}"));
            }
            (None, Err(_)) => break,
        }
        reason = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
    }
    if named.is_empty() {
        let [only] = nearby else {
            return Err(
                "it must name the findings, as in `/implement dismiss F1 F2 REASON`".to_owned()
            );
        };
        named.push(only);
    }
    if reason.is_empty() {
        return Err("it gives no reason".to_owned());
    }
    Ok((named, reason))
}

fn dismissal(command: &Comment, reason: &str, complaint: &Complaint, source: &str) -> Ruling {
    let digest = text::digest(json!([complaint.place, complaint.text]).to_string());
    Ruling {
        by: command.author.login.clone(),
        at: jiff::Timestamp::now(),
        words: secrets::mask(&text::clip(reason, 2000)),
        source: Some(format!("{source}{digest:.12}")),
        on: complaint.clone(),
        undone: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_dismisses_only_the_findings_that_it_means() {
        let defect = |ids: &[u32]| PostedDefect {
            ids: ids.iter().copied().map(FindingId::F).collect(),
            complaints: Vec::new(),
        };
        let published = [defect(&[1, 5]), defect(&[2]), defect(&[3])];
        for (comment, nearby, expected) in [
            ("/implement dismiss by design", 1, "F1: by design"),
            (" /implement  dismiss\nby design", 1, "F1: by design"),
            ("/implement dismiss f5 by design", 2, "F1: by design"),
            ("/implement dismiss F1, F2: by design", 2, "F1 F2: by design"),
            ("/implement dismiss F3 by design", 0, "F3: by design"),
            ("/implement dismiss by design", 2, "it must name"),
            ("/implement dismiss by design", 0, "it must name"),
            ("/implement dismiss F9 by design", 1, "the review that was published last has no"),
            ("/implement dismiss", 1, "it gives no reason"),
            ("/implement dismiss F1", 1, "it gives no reason"),
            ("/implement dismissed it", 1, "no command"),
            ("try /implement dismiss by design", 1, "no command"),
        ] {
            let nearby: Vec<_> = published[..nearby].iter().collect();
            let read =
                match dismiss_arguments(comment).map(|words| meaning(words, &nearby, &published)) {
                    Some(Ok((defects, reason))) => {
                        let ids: Vec<String> =
                            defects.iter().map(|defect| defect.ids[0].to_string()).collect();
                        format!("{}: {reason}", ids.join(" "))
                    }
                    Some(Err(why)) => why,
                    None => "no command".to_owned(),
                };
            assert!(read.starts_with(expected), "{comment}: {read}");
        }
    }
}
