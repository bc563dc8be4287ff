//! `implement show`: one finding with its code, its fix and its history, or a seat's whole return.

use std::collections::BTreeSet;
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;

use super::model::review::fix_commit;
use super::model::wording::{Remark, replies, rulings, seat_name};
use super::sources::{SourceReader, diff_line_tone};
use super::terminal::{Page, Tone};
use crate::base::limits::RETURN_BYTES;
use crate::base::{CommitId, Error, FindingId, Result, Role, Stage, did_you_mean, text};
use crate::git::Objects;
use crate::run::{Agent, Finding, FindingView, Round, Run, finding_json};

/// What `implement show` is asked for: `F3`, `fixer` or `ruthless-reviewer/1`.
#[derive(Clone)]
pub enum Sought {
    Finding(FindingId),
    /// All the seats of a role, or the one with this index.
    Returns(Role, Option<u32>),
}

impl FromStr for Sought {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        if let Ok(id) = typed.parse() {
            return Ok(Self::Finding(id));
        }
        let Some((role, index)) = typed.split_once('/') else {
            return Ok(Self::Returns(typed.parse()?, None));
        };
        let Ok(index) = index.parse() else {
            return Err(format!("`{index}` is not a seat's index, such as 0"));
        };
        Ok(Self::Returns(role.parse()?, Some(index)))
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Detail {
    Finding(Box<FindingDetail>),
    Returns { returns: Vec<WholeReturn> },
}

#[derive(Serialize)]
pub struct FindingDetail {
    id: FindingId,
    round: u32,
    head: CommitId,
    by: String,
    state: &'static str,
    text: String,
    /// Null for an objection.
    #[serde(serialize_with = "finding_json::reviewer::serialize_one")]
    finding: Finding,
    code: Vec<(usize, String)>,
    /// The hunks of the round's fix, as briefs number them.
    fix: Option<String>,
    /// Who said what of it and of its repeats, oldest first.
    history: Vec<(String, String)>,
}

#[derive(Serialize)]
pub struct WholeReturn {
    round: u32,
    by: String,
    text: String,
}

pub fn detail(run: &Run, sought: &Sought, objects: &Objects) -> Result<Detail> {
    Ok(match sought {
        Sought::Finding(id) => Detail::Finding(Box::new(finding_detail(run, *id, objects)?)),
        Sought::Returns(role, index) => Detail::Returns { returns: returns(run, role, *index)? },
    })
}

fn finding_detail(run: &Run, id: FindingId, objects: &Objects) -> Result<FindingDetail> {
    let (round, finding) = run.finding(id)?;
    let mut code = Vec::new();
    let mut fix = None;
    if let Some(at) = &finding.at {
        let filter = run.review.file_filter().ok();
        let mut sources = SourceReader::new(objects, filter.as_ref());
        code = sources.excerpt(&round.head, at, finding.end_line);
        fix = fix_commit(round, finding).and_then(|commit| sources.fix(&round.head, commit, at));
    }
    let placed = run.findings();
    let (state, history) = match placed.iter().find(|raised| raised.finding.id == Some(id)) {
        Some(raised) => (raised.status.name(), history(&placed, finding)),
        None => (objection_state(round, finding), rulings(finding)),
    };
    Ok(FindingDetail {
        id,
        round: round.round,
        head: round.head.clone(),
        by: round.raiser(finding).map_or("implement".to_owned(), seat_name),
        state,
        text: finding.wording(),
        finding: finding.clone(),
        code,
        fix,
        history: history.into_iter().map(|remark| (remark.who, remark.words)).collect(),
    })
}

fn objection_state(round: &Round, objection: &Finding) -> &'static str {
    if objection.dismissed.is_some() {
        "dismissed"
    } else if objection.answer.is_some() {
        "answered"
    } else if round.is_question(objection) {
        "question"
    } else {
        "objection"
    }
}

/// What was said of `finding`, of those that it repeats, and of those that repeat it.
fn history(all: &[FindingView], finding: &Finding) -> Vec<Remark> {
    let original = first_raised_as(all, finding);
    let mut history = Vec::new();
    for raised in all {
        if first_raised_as(all, raised.finding) != original {
            continue;
        }
        let id = raised.finding.id.map(|id| id.to_string()).unwrap_or_default();
        history.push(Remark::new(
            format!("Round {}", raised.round.round),
            format!("{id} from {}, at {}", seat_name(raised.by), raised.finding.citation()),
        ));
        history.extend(replies(raised));
    }
    history
}

/// Follows `repeat_of` back to the first finding of a chain.
fn first_raised_as(all: &[FindingView], finding: &Finding) -> Option<FindingId> {
    let mut id = finding.id?;
    while let Some(earlier) = repeated_by(all, id) {
        id = earlier;
    }
    Some(id)
}

/// The finding that `id` repeats. `all` is in the order of the ids. Only a lower id counts, so that a
/// damaged record cannot make a loop.
fn repeated_by(all: &[FindingView], id: FindingId) -> Option<FindingId> {
    let position = (id.number() as usize).checked_sub(1)?;
    all.get(position)?.finding.repeat_of.filter(|earlier| *earlier < id)
}

/// A seat whose return may be on disk.
struct ReturnFile<'a> {
    /// 0 for the implementer.
    round: u32,
    role: Role,
    index: u32,
    agent: &'a Agent,
    path: &'a Path,
}

impl ReturnFile<'_> {
    fn seat(&self) -> String {
        format!("{}/{}", self.role, self.index)
    }

    fn read(&self) -> WholeReturn {
        let text = text::read_file(self.path, RETURN_BYTES);
        WholeReturn {
            round: self.round,
            by: format!("{}, {}", self.seat(), self.agent.label()),
            text: text.unwrap_or_else(|_| "(No return is kept.)".to_owned()),
        }
    }
}

/// Every seat of the run, in the order of the rounds.
fn return_files(run: &Run) -> Vec<ReturnFile<'_>> {
    let mut files = Vec::new();
    if let Some(turn) = &run.implementer {
        let role = Role::implementer();
        files.push(ReturnFile { round: 0, role, index: 0, agent: &turn.agent, path: &turn.report });
    }
    for round in &run.rounds {
        for seat in &round.reviewers {
            files.push(ReturnFile {
                round: round.round,
                role: seat.role.clone(),
                index: seat.index,
                agent: &seat.agent,
                path: &seat.return_path,
            });
        }
        if let Some(turn) = &round.fix {
            files.push(ReturnFile {
                round: round.round,
                role: Role::fixer(),
                index: 0,
                agent: &turn.agent,
                path: &turn.report,
            });
        }
    }
    files
}

/// The returns of the last round in which `role` sat.
fn returns(run: &Run, role: &Role, index: Option<u32>) -> Result<Vec<WholeReturn>> {
    let files = return_files(run);
    let matching: Vec<&ReturnFile> = files
        .iter()
        .filter(|file| file.role == *role && index.is_none_or(|index| index == file.index))
        .collect();
    let Some(last) = matching.last() else {
        let typed = index.map_or(role.to_string(), |index| format!("{role}/{index}"));
        let seats: BTreeSet<String> = files.iter().map(ReturnFile::seat).collect();
        return Err(Error::refused(
            Stage::Usage,
            format!("run {} has no finding or seat `{typed}`", run.run),
            did_you_mean(&typed, seats.iter().map(String::as_str)),
        ));
    };
    Ok(matching.iter().filter(|file| file.round == last.round).map(|file| file.read()).collect())
}

pub fn detail_text(page: &mut Page, detail: &Detail) {
    match detail {
        Detail::Finding(finding) => add_finding(page, finding),
        Detail::Returns { returns } => {
            for WholeReturn { round, by, text } in returns {
                page.blank();
                page.row(0, &[(Tone::Strong, by), (Tone::Dim, &format!("round {round}"))]);
                for line in text.lines() {
                    page.verbatim(2, Tone::Plain, line);
                }
            }
        }
    }
}

fn add_finding(page: &mut Page, detail: &FindingDetail) {
    let FindingDetail { finding, by, round, head, .. } = detail;
    let severity = finding.heading_severity().map(|severity| severity.to_string());
    page.row(
        0,
        &[
            (Tone::Strong, &detail.id.to_string()),
            (Tone::Strong, &finding.citation()),
            (Tone::Warning, &severity.unwrap_or_default()),
            (Tone::Warning, detail.state),
        ],
    );
    page.prose(0, Tone::Dim, &format!("From {by}, in round {round}, on {}.", head.short()));
    page.blank();
    page.prose(2, Tone::Plain, &detail.text);
    page.blank();
    let (first, last) = finding.lines().unwrap_or_default();
    for (number, line) in &detail.code {
        if (first as usize..=last as usize).contains(number) {
            page.verbatim(0, Tone::Strong, &format!("> {number:>5}  {line}"));
        } else {
            page.verbatim(0, Tone::Dim, &format!("  {number:>5}  {line}"));
        }
    }
    if let Some(fix) = &detail.fix {
        page.blank();
        page.prose(0, Tone::Plain, "The fix:");
        for line in fix.lines() {
            page.verbatim(2, diff_line_tone(line), line);
        }
    }
    page.blank();
    for (who, words) in &detail.history {
        page.prose(0, Tone::Plain, &format!("{who}: {words}"));
    }
}
