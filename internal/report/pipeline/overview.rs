//! What every report says about a pipeline run, in the same words.

use std::collections::BTreeMap;

use crate::base::text;
use crate::report::overview::{cost_of, listed, unconfirmed};
use crate::run::{
    Contribution, Phase, PhaseKind, PhaseRound, PipelineFindingView, PipelineRun, Spent, Status,
};

pub fn counts(findings: &[PipelineFindingView]) -> [(&'static str, usize); 2] {
    let standing = findings.iter().filter(|view| view.status.stands()).count();
    [("standing", standing), ("earlier", findings.len() - standing)]
}

pub fn headline(run: &PipelineRun) -> String {
    if run.needs_human_review() {
        return "Needs human review".into();
    }
    let (first, rest) = run.status.name().split_at(1);
    first.to_uppercase() + rest
}

pub fn outcome(run: &PipelineRun) -> String {
    let passed = run.phases.iter().filter(|it| it.passed == Some(true)).count();
    let all = text::count(run.phases.len(), "phase");
    let what = match (run.status, &run.stop) {
        (_, Some(stop)) => stop.message.clone(),
        (Status::Passed, None) => format!("{}, {all}", run.pipeline),
        (_, None) => format!("{passed} of {all} passed so far"),
    };
    let unread = match unread(run).len() {
        0 => String::new(),
        files => format!("; {} not read", text::count(files, "changed file")),
    };
    format!("{}: {what}{unread}.", headline(run))
}

/// Everything that makes the outcome mean less than it seems to, a sentence each.
pub fn caveats(run: &PipelineRun) -> Vec<String> {
    let unread = unread(run).into_iter().map(str::to_owned);
    let heard = seats(run).filter(|it| it.answered);
    let notes = run.phases.iter().flat_map(|phase| {
        // What was said of an earlier draft no longer matters.
        let drafts = phase.rounds.iter().filter(|it| it.step.is_none()).count();
        let notes = phase.rounds.iter().skip(drafts.saturating_sub(1)).flat_map(|it| &it.notes);
        notes.map(|note| format!("{}: {note}", phase.id))
    });
    let lists = [
        listed("Changed files that were not read", unread.collect()),
        unconfirmed(heard.map(|seat| &seat.agent)),
    ];
    lists.into_iter().flatten().chain(notes).collect()
}

pub fn unread(run: &PipelineRun) -> Vec<&str> {
    let files = run.phases.iter().flat_map(|phase| &phase.unread);
    files.map(String::as_str).collect()
}

pub fn standing(phase: &Phase) -> &'static str {
    match phase.passed {
        Some(true) => "passed",
        Some(false) if !phase.needs_human_review.is_empty() => "needs human review",
        Some(false) => "failed",
        None if phase.rounds.is_empty() => "not reached",
        None => "open",
    }
}

/// A seat's verdict, or the name of what it wrote or scored; `None` if it has not answered.
pub fn answer(seat: &Contribution) -> Option<String> {
    match (&seat.verdict, &seat.wrote) {
        (Some(verdict), _) => Some(verdict.clone()),
        _ if !seat.answered => None,
        (None, Some(name)) => Some(name.clone()),
        (None, None) => Some(format!("scored {}", scored(seat))),
    }
}

pub fn scored(seat: &Contribution) -> &str {
    seat.saw.last().map_or("", String::as_str)
}

fn seats(run: &PipelineRun) -> impl Iterator<Item = &Contribution> {
    run.phases.iter().flat_map(|phase| &phase.rounds).flat_map(PhaseRound::seats)
}

/// What only a person can do now, a sentence each.
pub fn for_a_person(run: &PipelineRun) -> Vec<String> {
    let marked = run.phases.iter().flat_map(|it| &it.needs_human_review);
    let marked =
        marked.map(|section| format!("Settle the section marked NEEDS HUMAN REVIEW: {section}"));
    let awaited = run
        .for_a_person()
        .map(|(_, is_vote)| if is_vote { "Cast your vote." } else { "Write your text." });
    let is_turned_down = run.status == Status::Failed && !run.needs_human_review();
    let others = [
        awaited,
        is_turned_down.then_some("Weigh the objections to the last text, which was not approved."),
    ];
    marked.chain(others.into_iter().flatten().map(str::to_owned)).collect()
}

/// The tables of scores and of costs: each one's title, and its rows under a row of headings.
pub fn tables(run: &PipelineRun) -> Vec<(&'static str, Vec<Vec<String>>)> {
    let scores = seats(run).filter_map(|seat| {
        let it = seat.score?;
        let figures =
            [it.completeness, it.accuracy, it.balance, it.actionability].map(|it| it.to_string());
        Some([scored(seat).to_owned(), seat.agent.label()].into_iter().chain(figures).collect())
    });
    let mut by_seat: BTreeMap<String, Spent> = BTreeMap::new();
    for agent in seats(run).map(|seat| &seat.agent).filter(|it| it.seconds.is_some()) {
        let spent = by_seat.entry(agent.label()).or_default();
        spent.calls += 1;
        spent.seconds += agent.seconds.unwrap_or_default();
        spent.cost_usd = spent.cost_usd.into_iter().chain(agent.cost_usd).reduce(|a, b| a + b);
        spent.unpriced_calls += u32::from(agent.cost_usd.is_none());
    }
    let costs = by_seat
        .into_iter()
        .map(|(who, it)| vec![who, it.calls.to_string(), text::duration(it.seconds), cost_of(&it)]);
    let table = |title, headings: &[&str], rows: Vec<Vec<String>>| {
        let headings = headings.iter().map(|it| (*it).to_owned()).collect();
        (!rows.is_empty()).then(|| (title, [vec![headings], rows].concat()))
    };
    let tables = [
        table(
            "Scores",
            &["Document", "Scorer", "Completeness", "Accuracy", "Balance", "Actionability"],
            scores.collect(),
        ),
        table("Cost by seat", &["Seat", "Jobs", "Time", "Cost"], costs.collect()),
    ];
    tables.into_iter().flatten().collect()
}

/// A phase's text as Markdown. What was only reviewed may be code, and is kept as it is.
pub fn markdown_of(phase: &Phase) -> Option<String> {
    let text = phase.output.as_ref()?;
    Some(match phase.kind {
        PhaseKind::ReviewOnly => text.lines().flat_map(|line| ["    ", line, "\n"]).collect(),
        _ => text.clone(),
    })
}

pub fn deliverable(run: &PipelineRun) -> Option<String> {
    run.deliverable().and(run.reached()).and_then(markdown_of)
}
