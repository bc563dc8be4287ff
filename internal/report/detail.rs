//! One finding with its code, its fix and its history, or a seat's whole return: `implement show`.

use std::path::Path;
use std::str::FromStr;

use serde::Serialize;

use super::overview::{replies, rulings, seat_name};
use super::page::{Page, Tone};
use super::sources::{Sources, is_added};
use crate::base::limits::RETURN_BYTES;
use crate::base::{CommitId, Error, FindingId, Result, Role, Stage, did_you_mean, text};
use crate::git::Objects;
use crate::run::{Finding, FindingView, Round, Run, finding_json};

#[derive(Clone)]
pub enum Sought {
    Finding(FindingId),
    /// All the seats of a role, or the one with this index.
    Returns(Role, Option<u32>),
}

impl FromStr for Sought {
    type Err = String;
    fn from_str(typed: &str) -> std::result::Result<Self, String> {
        match (typed.parse(), typed.split_once('/')) {
            (Ok(id), _) => Ok(Self::Finding(id)),
            (_, None) => Ok(Self::Returns(typed.parse()?, None)),
            (_, Some((role, index))) => {
                let index = index
                    .parse()
                    .map_err(|_| format!("`{index}` is not a seat's index, such as 0"))?;
                Ok(Self::Returns(role.parse()?, Some(index)))
            }
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Detail {
    Finding(Box<Shown>),
    Returns { returns: Vec<Whole> },
}

#[derive(Serialize)]
pub struct Shown {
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
pub struct Whole {
    round: u32,
    by: String,
    text: String,
}

pub fn detail(run: &Run, sought: &Sought, objects: &Objects) -> Result<Detail> {
    match sought {
        Sought::Finding(id) => show(run, *id, objects).map(|it| Detail::Finding(Box::new(it))),
        Sought::Returns(role, index) => {
            returns(run, role, *index).map(|returns| Detail::Returns { returns })
        }
    }
}

fn show(run: &Run, id: FindingId, objects: &Objects) -> Result<Shown> {
    let (round, finding) = run.finding(id)?;
    let mut sources = Sources::new(objects, run);
    let mut shown = Shown {
        id,
        round: round.round,
        head: round.head.clone(),
        by: round.raiser(finding).map_or("implement".into(), seat_name),
        state: objection_state(round, finding),
        text: finding.wording(),
        finding: finding.clone(),
        code: sources.around(&round.head, finding),
        fix: None,
        history: rulings(finding).map(|(who, words)| (who, words.to_owned())).collect(),
    };
    let all = run.findings();
    if let Some(view) = all.iter().find(|view| view.finding.id == Some(id)) {
        shown.state = view.status.name();
        shown.fix = sources.fix(view);
        shown.history = history(&all, view);
    }
    Ok(shown)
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

/// The finding, those that it repeats, and those that repeat it.
fn history(all: &[FindingView], raised: &FindingView) -> Vec<(String, String)> {
    let origin = |it: &FindingView| -> Option<FindingId> {
        let earlier = |id: &FindingId| {
            all.get((id.number() as usize).checked_sub(1)?)?.finding.repeat_of.filter(|it| it < id)
        };
        std::iter::successors(it.finding.id, earlier).last()
    };
    let (root, mut events) = (origin(raised), Vec::new());
    for it in all.iter().filter(|it| origin(it) == root) {
        let id = it.finding.id.map(|id| id.to_string()).unwrap_or_default();
        events.push((
            format!("Round {}", it.round.round),
            format!("{id} from {}, at {}", seat_name(it.by), it.finding.citation()),
        ));
        events.extend(replies(it).into_iter().map(|(who, words)| (who, words.to_owned())));
    }
    events
}

/// The returns of the last round in which `role` sat.
fn returns(run: &Run, role: &Role, index: Option<u32>) -> Result<Vec<Whole>> {
    let mut seats: Vec<(u32, Role, u32, String, &Path)> = Vec::new();
    seats.extend(
        run.implementer.iter().map(|it| (0, Role::implementer(), 0, it.agent.label(), &*it.report)),
    );
    for round in &run.rounds {
        let reviewers = round.reviewers.iter();
        seats.extend(reviewers.map(|it| {
            (round.round, it.role.clone(), it.index, it.agent.label(), &*it.return_path)
        }));
        seats.extend(
            round
                .fix
                .iter()
                .map(|it| (round.round, Role::fixer(), 0, it.agent.label(), &*it.report)),
        );
    }
    let wanted = || {
        seats
            .iter()
            .filter(|(_, its, at, ..)| its == role && index.is_none_or(|index| index == *at))
    };
    let Some((last, ..)) = wanted().next_back() else {
        let names = std::collections::BTreeSet::from_iter(
            seats.iter().map(|(_, role, index, ..)| format!("{role}/{index}")),
        );
        let typed = index.map_or(role.to_string(), |index| format!("{role}/{index}"));
        let hint = did_you_mean(&typed, names.iter().map(String::as_str));
        return Err(Error::refused(
            Stage::Usage,
            format!("run {} has no finding or seat `{typed}`", run.run),
            hint,
        ));
    };
    let whole = |(round, role, index, agent, path): &(u32, Role, u32, String, &Path)| Whole {
        round: *round,
        by: format!("{role}/{index}, {agent}"),
        text: text::read_file(path, RETURN_BYTES).unwrap_or_else(|_| "(No return is kept.)".into()),
    };
    Ok(wanted().filter(|(round, ..)| round == last).map(whole).collect())
}

pub fn detail_text(page: &mut Page, detail: &Detail) {
    match detail {
        Detail::Finding(shown) => finding_text(page, shown),
        Detail::Returns { returns } => {
            for Whole { round, by, text } in returns {
                page.blank();
                page.row(0, &[(Tone::Strong, by), (Tone::Dim, &format!("round {round}"))]);
                text.lines().for_each(|line| page.verbatim(2, Tone::Plain, line));
            }
        }
    }
}

fn finding_text(page: &mut Page, shown: &Shown) {
    let finding = &shown.finding;
    let id = shown.id.to_string();
    let place = finding.citation();
    let severity = finding.heading_severity().map_or("", |severity| severity.name());
    page.row(
        0,
        &[
            (Tone::Strong, &id),
            (Tone::Strong, &place),
            (Tone::Warning, severity),
            (Tone::Warning, shown.state),
        ],
    );
    page.prose(
        0,
        Tone::Dim,
        &format!("From {}, in round {}, on {}.", shown.by, shown.round, shown.head.short()),
    );
    page.blank();
    page.prose(2, Tone::Plain, &shown.text);
    let (first, last) = finding.lines().unwrap_or_default();
    let cited = first as usize..=last as usize;
    page.blank();
    for (number, line) in &shown.code {
        let (tone, sign) =
            if cited.contains(number) { (Tone::Strong, '>') } else { (Tone::Dim, ' ') };
        page.verbatim(0, tone, &format!("{sign} {number:>5}  {line}"));
    }
    if let Some(fix) = &shown.fix {
        page.blank();
        page.prose(0, Tone::Plain, "The fix:");
        fix.lines().for_each(|line| {
            page.verbatim(2, is_added(line).map_or(Tone::Dim, |it| Tone::of(Some(it))), line)
        });
    }
    page.blank();
    for (who, words) in &shown.history {
        page.prose(0, Tone::Plain, &format!("{who}: {words}"));
    }
}
