//! Old entry points, kept until their callers have moved.
#![allow(deprecated, dead_code)]

use super::*;
use crate::base::Result;
use crate::git::Objects;
use crate::run::{self, PipelineRun, Run, Stored};
use crate::verdicts::RunView;

fn view_of(record: Stored) -> RunView {
    RunView::from_old(&run::RunView {
        is_driven: false,
        record,
        moved_to: None,
        doubt: None,
        request: Vec::new(),
        handed: None,
    })
}

#[deprecated(note = "use to_text(page, &RunReport::of(&view), Audience::Person)")]
pub fn text(page: &mut Page, view: &run::RunView) {
    to_text(page, &RunReport::of(&RunView::from_old(view)), Audience::Person);
}

#[deprecated(note = "use to_text(page, &RunReport::of(&view), Audience::Agent)")]
pub fn step_text(page: &mut Page, _run: &Run, view: &run::RunView) {
    to_text(page, &RunReport::of(&RunView::from_old(view)), Audience::Agent);
}

#[deprecated(note = "use to_ending(page, &RunReport::of(&view))")]
pub fn pipeline_ending(page: &mut Page, run: &PipelineRun) {
    to_ending(page, &RunReport::of(&view_of(run.clone().into())));
}

#[deprecated(note = "use to_markdown(&RunReport::of(&view))")]
pub fn markdown(view: &run::RunView) -> String {
    to_markdown(&RunReport::of(&RunView::from_old(view)))
}

#[deprecated(note = "use to_sarif(&RunReport::of(&view), objects)")]
pub fn sarif(view: &run::RunView, objects: &Objects) -> serde_json::Value {
    to_sarif(&RunReport::of(&RunView::from_old(view)), objects)
}

#[deprecated(note = "use to_html(&RunReport::of(&view), objects)")]
pub fn html(view: &run::RunView, objects: &Objects) -> Result<String> {
    to_html(&RunReport::of(&RunView::from_old(view)), objects)
}

#[deprecated(note = "use to_live_html(&RunReport::of(&view), objects, edits)")]
pub fn live_html(view: &run::RunView, objects: &Objects, edits: &str) -> Result<Fragment> {
    to_live_html(&RunReport::of(&RunView::from_old(view)), objects, edits)
}

#[deprecated(note = "use to_digest(&RunReport::of(&view))")]
pub fn digest(view: &run::RunView) -> Digest {
    to_digest(&RunReport::of(&RunView::from_old(view)))
}

#[deprecated(note = "use to_hand_back(&RunReport::of(&view))")]
pub fn for_the_agent(run: &Run) -> String {
    to_hand_back(&RunReport::of(&view_of(run.clone().into())))
}

#[deprecated(note = "use RunOutcome::of(&view).line")]
pub fn outcome(run: &Run) -> String {
    RunOutcome::of(&view_of(run.clone().into())).line
}

#[deprecated(note = "use RunOutcome::of(&view).line")]
pub fn outcome_of(record: &Stored) -> String {
    RunOutcome::of(&view_of(record.published("".as_ref()))).line
}
