//! Dismissals that people have made by replying to a finding.

use std::collections::{HashMap, HashSet};

use super::marker::{self, Posted};
use super::{Forge, Note};
use crate::base::{Result, secrets, text};
use crate::run::{Reporter, Ruling};

/// What follows `/implement dismiss`, if a reply starts with that.
pub(super) fn command(reply: &Note) -> Option<&str> {
    let rest = reply
        .body
        .trim_start()
        .strip_prefix("/implement")?
        .trim_start_matches([' ', '\t'])
        .strip_prefix("dismiss")?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim())
}

/// The reason that `reply` gives for `ours`; `None` if it is meant for another comment.
fn reason<'a>(
    reply: &'a Note,
    ours: &Posted,
    all: &[Posted],
) -> Option<std::result::Result<&'a str, String>> {
    let words = command(reply)?;
    let beside = all.iter().filter(|it| it.thread.replies.iter().any(|other| other.id == reply.id));
    let keys = Vec::from_iter(beside.map(|it| marker::key(&it.complaints)));
    let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    let reason = match keys.iter().find(|key| *key == first) {
        Some(key) if *key != marker::key(&ours.complaints) => return None,
        Some(_) => rest.trim(),
        None if keys.len() > 1 => {
            return Some(Err(format!(
                "its line has several findings: name one, as in `/implement dismiss {} REASON`",
                keys[0]
            )));
        }
        None => words,
    };
    Some(Some(reason).filter(|it| !it.is_empty()).ok_or_else(|| "it gives no reason".into()))
}

/// Those of people who can push. Each has a source that starts with `prefix`.
pub(super) async fn dismissals(
    forge: &impl Forge,
    posted: &[Posted<'_>],
    prefix: &str,
    reporter: &Reporter,
) -> Result<Vec<Ruling>> {
    let (mut rulings, mut rights, mut warned) = (Vec::new(), HashMap::new(), HashSet::new());
    for (ours, reply) in
        posted.iter().flat_map(|ours| ours.thread.replies.iter().map(move |it| (ours, it)))
    {
        let (Some(reason), by) = (reason(reply, ours, posted), &reply.author.login) else {
            continue;
        };
        if !rights.contains_key(by) {
            rights.insert(by, forge.may_write(&reply.author).await?);
        }
        let reason = match rights[by] {
            Some(true) => reason,
            Some(false) => Err("they have no write access".into()),
            None => Err("the forge does not tell this token whether they have write access; an admin's token is told".into()),
        };
        match reason {
            Ok(reason) => rulings.extend(ours.complaints.iter().map(|on| Ruling {
                by: by.clone(),
                at: jiff::Timestamp::now(),
                words: secrets::mask(&text::clip(reason, 2000)),
                source: Some(format!(
                    "{prefix}{}/{:.12}",
                    reply.id,
                    text::digest(serde_json::json!([on.place, on.text]).to_string())
                )),
                on: on.clone(),
                undone: None,
            })),
            Err(why) if warned.insert(reply.id) => {
                reporter.warn(format!("the dismissal that {by} replied with is ignored: {why}"))
            }
            Err(_) => {}
        }
    }
    Ok(rulings)
}
