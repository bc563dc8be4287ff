//! `implement show`: one defect with its code, its fix and its history, or a seat's whole return.

use std::collections::BTreeSet;
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;

use super::model::defects::{ProofReport, fix_commit};
use super::model::wording::{Remark, replies, rulings, seat_name};
use super::sources::{SourceReader, diff_line_tone};
use super::terminal::{Page, Tone};
use crate::base::limits::RETURN_BYTES;
use crate::base::{CommitId, Error, FindingId, Result, Role, Stage, did_you_mean, text};
use crate::git::Objects;
use crate::run::{self, Agent, Defect, Finding, FindingView, Round, Run, Sameness, finding_json};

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
            return Err(format!("`{index}` is not a reviewer's number, such as 0"));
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
    /// The same, as people read it.
    #[serde(skip)]
    plain_state: &'static str,
    text: String,
    /// Null for an objection.
    #[serde(serialize_with = "finding_json::reviewer::serialize_one")]
    finding: Finding,
    pub proof: Option<ProofReport>,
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

/// Any id of a defect shows all of it, headed by the finding that says where it stands.
fn finding_detail(run: &Run, id: FindingId, objects: &Objects) -> Result<FindingDetail> {
    let (round, finding) = run.finding(id)?;
    let defects = run::defects(run, Sameness::Likely);
    let Some(defect) = defects.iter().find(|defect| defect.has(id)) else {
        return Ok(secret_detail(id, round, finding));
    };
    let FindingView { finding, round, by, status, .. } = defect.lead;
    let mut code = Vec::new();
    let mut fix = None;
    if let Some(at) = &finding.at {
        let filter = run.review.file_filter().ok();
        let mut sources = SourceReader::new(objects, filter.as_ref());
        code = sources.excerpt(&round.head, at, finding.end_line);
        fix = fix_commit(run, &defect.lead).and_then(|commit| sources.fix(&round.head, commit, at));
    }
    Ok(FindingDetail {
        id: defect.id.unwrap_or(id),
        round: round.round,
        head: round.head.clone(),
        by: seat_name(by),
        state: status.name(),
        plain_state: status.plain_name(),
        text: finding.wording(),
        finding: finding.clone(),
        proof: defect.proof().map(ProofReport::of),
        code,
        fix,
        history: pairs(history(defect)),
    })
}

fn secret_detail(id: FindingId, round: &Round, secret: &Finding) -> FindingDetail {
    let state = if secret.dismissed.is_some() { "dismissed" } else { "objection" };
    FindingDetail {
        id,
        round: round.round,
        head: round.head.clone(),
        by: "implement".to_owned(),
        state,
        plain_state: state,
        text: secret.wording(),
        finding: secret.clone(),
        proof: None,
        code: Vec::new(),
        fix: None,
        history: pairs(rulings(secret)),
    }
}

fn pairs(remarks: Vec<Remark>) -> Vec<(String, String)> {
    remarks.into_iter().map(|remark| (remark.who, remark.words)).collect()
}

/// Who raised a defect, in which words where those differ, and what was said in reply.
fn history(defect: &Defect) -> Vec<Remark> {
    let mut history = Vec::new();
    let mut wordings = BTreeSet::from([&defect.lead.finding.text]);
    for round in defect.findings.chunk_by(|one, next| one.is_in(next.round)) {
        let mut said: Vec<Remark> = Vec::new();
        for raised in round {
            let FindingView { finding, round, by, .. } = *raised;
            let when = match &round.inherited_from {
                Some(run) => format!("Run {run}"),
                None => format!("Round {}", round.round),
            };
            let id = finding.id.map(|id| id.to_string()).unwrap_or_default();
            let mut words = format!("{id} from {}", seat_name(by));
            if let Some(at) = &finding.at {
                words += &format!(", at {at}");
            }
            if wordings.insert(&finding.text) {
                words += &format!(": {}", finding.text);
            }
            history.push(Remark::new(when, words));
            for reply in replies(raised) {
                if !said.contains(&reply) {
                    said.push(reply);
                }
            }
        }
        history.extend(said);
    }
    history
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
        if let Some(turn) = round.fix.as_ref().filter(|turn| !turn.by_formatter) {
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
            format!("run {} has no finding or agent `{typed}`", run.run),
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
            (Tone::Warning, detail.plain_state),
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
    if let Some(proof) = &detail.proof {
        add_proof(page, proof);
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

fn add_proof(page: &mut Page, proof: &ProofReport) {
    page.blank();
    page.prose(0, proof.tone, &format!("The proof: {}", proof.summary));
    for line in proof.script.lines() {
        page.verbatim(2, Tone::Plain, line);
    }
    for output in &proof.outputs {
        page.prose(0, Tone::Plain, &format!("{}:", output.who));
        for line in output.words.lines() {
            page.verbatim(2, Tone::Dim, line);
        }
    }
}
