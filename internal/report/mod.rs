//! A record or statistics as text, Markdown, SARIF or HTML.

mod detail;
mod digest;
mod document;
mod events;
mod html;
mod markdown;
mod outcome;
mod overview;
mod page;
mod pipeline;
mod preview;
mod prose;
mod sarif;
mod settings;
mod sources;
pub mod stats;
mod steps;
mod text;

pub use detail::{Detail, Sought, detail, detail_text};
pub use digest::{Digest, digest, for_the_agent, outcome_of};
pub use events::event_line;
pub use html::{Fragment, STYLESHEET};
pub use markdown::{inline_comment, markdown_words};
pub use outcome::outcome;
pub use page::{Page, Tone};
pub use pipeline::{pipeline_ballot, pipeline_ending};
pub use preview::{preview_text, work_text};
pub use settings::settings_text;

use crate::base::Result;
use crate::git::Objects;
use crate::run::{Run, RunView, Stored};
use steps::Reader;

/// The whole run, for a terminal.
pub fn text(page: &mut Page, view: &RunView) {
    match &view.record {
        Stored::Validate(run) => text::run_text(page, run, view, Reader::Person),
        Stored::Pipeline(run) => pipeline::pipeline_text(page, run, view.is_driven),
    }
}

/// The same for the coding agent that drives a run, which is offered nothing that only a person may do.
pub fn step_text(page: &mut Page, run: &Run, view: &RunView) {
    text::run_text(page, run, view, Reader::Agent);
}

/// A comment for a pull request.
pub fn markdown(view: &RunView) -> String {
    match &view.record {
        Stored::Validate(run) => markdown::run_markdown(run, view),
        Stored::Pipeline(run) => markdown::pipeline_markdown(run, &view.request),
    }
}

pub fn sarif(view: &RunView, objects: &Objects) -> serde_json::Value {
    match &view.record {
        Stored::Validate(run) => sarif::run_sarif(run, view, objects),
        Stored::Pipeline(run) => sarif::pipeline_sarif(run),
    }
}

/// One self-contained page.
pub fn html(view: &RunView, objects: &Objects) -> Result<String> {
    match &view.record {
        Stored::Validate(run) => html::run_html(run, view, objects, None),
        Stored::Pipeline(run) => html::pipeline_html(run, view, false),
    }
}

/// The same for the served page, with the forms by which a person acts. `edits` is the run's own patch.
pub fn live_html(view: &RunView, objects: &Objects, edits: &str) -> Result<Fragment> {
    let page = match &view.record {
        Stored::Validate(run) => html::run_html(run, view, objects, Some(edits)),
        Stored::Pipeline(run) => html::pipeline_html(run, view, true),
    };
    page.map(|it| Fragment::of(&it))
}
