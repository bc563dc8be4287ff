//! A run on the served page: its report, with what is under way and what a person can do.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use crate::base::limits::RETURN_BYTES;
use crate::base::{Result, text};
use crate::git::Objects;
use crate::pipeline::PhaseTexts;
use crate::report::html::{Fragment, render_run};
use crate::report::model::RunReport;
use crate::report::model::actions::{
    PageAction, Surroundings, instruction, page_actions, waits_for,
};
use crate::report::model::wording::Remark;
use crate::review::ContextFile;
use crate::run::{Activity, PipelineRun, Stored};
use crate::verdicts::RunView;

/// How many characters of the run's own patch are shown.
const MOST_PATCH: usize = 200_000;
/// How many of an agent's latest commands are shown.
const MOST_COMMANDS: usize = 3;

/// What the page needs to know, beside the run's record.
pub struct RunNow {
    pub surroundings: Surroundings,
    pub activities: Vec<Activity>,
    /// The patch of the run's own commits.
    pub patch: String,
    /// For a pipeline that waits for a person.
    pub texts: Option<PhaseTexts>,
    /// The ticket that a review was given.
    pub context: Vec<ContextFile>,
}

pub fn run_fragment(view: &RunView, now: RunNow, objects: &Objects) -> Result<Fragment> {
    let mut report = RunReport::of(view);
    // It is a command to type, where the page has a button.
    report.advice = None;
    Ok(Fragment::of(&render_run(&report, objects, Some(LiveParts::of(view, now)))?))
}

/// What only the served page has.
#[derive(Serialize)]
pub(in crate::report) struct LiveParts {
    branch: Option<String>,
    waits_for: Option<&'static str>,
    instruction: Option<String>,
    context: Vec<ContextFile>,
    /// Why the agents that the run has stopped at gave no answer.
    failures: Vec<Remark>,
    corrections: Vec<String>,
    actions: Vec<PageAction>,
    workers: Vec<Worker>,
    /// The directories of the seats that are at work.
    busy_seats: Vec<PathBuf>,
    /// Each line with its class.
    patch: Vec<(&'static str, String)>,
    asked: Option<PersonForm>,
}

impl LiveParts {
    fn of(view: &RunView, now: RunNow) -> Self {
        let mut failures = Vec::new();
        for (role, agent) in view.record.failed_agents() {
            let who = format!("{role}, {}", agent.label());
            failures.push(Remark::new(who, agent.error.clone().unwrap_or_default()));
        }
        // A seat that reads a large change in parts has a call for each, one level down.
        let call_dirs = now.activities.iter().filter_map(|activity| activity.dir.as_ref());
        let busy_seats = call_dirs.flat_map(|dir| dir.ancestors().take(2)).map(Path::to_owned);
        let (branch, asked) = match &view.record {
            Stored::Validate(run) => (run.branch.clone(), None),
            Stored::Pipeline(_) if view.is_driven || !now.surroundings.corrections.is_empty() => {
                (None, None)
            }
            Stored::Pipeline(run) => (None, now.texts.and_then(|texts| PersonForm::of(run, texts))),
        };
        Self {
            branch,
            waits_for: waits_for(view),
            instruction: instruction(view, &now.surroundings),
            context: now.context,
            failures,
            corrections: now.surroundings.corrections.clone(),
            actions: page_actions(view, &now.surroundings),
            workers: now.activities.iter().map(Worker::of).collect(),
            busy_seats: busy_seats.collect(),
            patch: patch_lines(&text::clip(&now.patch, MOST_PATCH)),
            asked,
        }
    }
}

fn patch_lines(patch: &str) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    let mut is_in_hunk = false;
    for line in patch.lines() {
        is_in_hunk = line.starts_with("@@") || (is_in_hunk && !line.starts_with("diff "));
        let class = match line.chars().next() {
            Some('+') if is_in_hunk => "added",
            Some('-') if is_in_hunk => "removed",
            Some(' ') => "",
            _ => "muted",
        };
        lines.push((class, text::spelt_out(line)));
    }
    lines
}

/// An agent or a check that is at work.
#[derive(Serialize)]
struct Worker {
    name: String,
    time: String,
    /// Its latest commands, each with whether it ran on the base.
    commands: Vec<(String, bool)>,
}

impl Worker {
    fn of(activity: &Activity) -> Self {
        let earlier = activity.commands.len().saturating_sub(MOST_COMMANDS);
        let latest = activity.commands.iter().skip(earlier);
        Self {
            name: activity.name.clone(),
            time: text::duration(Timestamp::now().duration_since(activity.since).as_secs_f64()),
            commands: latest.map(|(line, at_base)| (text::one_line(line, 200), *at_base)).collect(),
        }
    }
}

/// The form for the vote or the text that a pipeline waits for.
#[derive(Serialize)]
struct PersonForm {
    is_vote: bool,
    /// The path of the awaited return, from the run's id on.
    seat: PathBuf,
    task: String,
    draft: Option<String>,
    is_verbatim: bool,
    /// All that a model would be given in the same seat.
    brief: String,
}

impl PersonForm {
    fn of(run: &PipelineRun, texts: PhaseTexts) -> Option<Self> {
        let (work, is_vote) = run.for_a_person()?;
        Some(Self {
            is_vote,
            seat: work.return_path.iter().skip_while(|part| *part != run.run.as_str()).collect(),
            task: texts.task,
            draft: texts.submitted.filter(|_| is_vote),
            is_verbatim: texts.is_verbatim,
            brief: text::read_file(&work.brief, RETURN_BYTES).unwrap_or_default(),
        })
    }
}
