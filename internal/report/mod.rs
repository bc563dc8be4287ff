//! A record or statistics as text, Markdown, SARIF or HTML.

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

pub use page::{Page, Tone};
pub use pipeline::{pipeline_ballot, pipeline_ending};
pub use preview::{preview_text, work_text};
pub use settings::settings_text;

use crate::git::Objects;
use crate::record::{RunView, Stored};
use crate::shared::Result;

/// The whole run, for a terminal.
pub fn text(page: &mut Page, view: &RunView) {
    match &view.record {
        Stored::Validate(run) => text::run_text(page, run, view),
        Stored::Pipeline(run) => pipeline::pipeline_text(page, run, view.is_driven),
    }
}

/// A comment for a pull request.
pub fn markdown(view: &RunView) -> String {
    match &view.record {
        Stored::Validate(run) => markdown::run_markdown(run, view),
        Stored::Pipeline(run) => markdown::pipeline_markdown(run),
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
        Stored::Validate(run) => html::run_html(run, view, objects),
        Stored::Pipeline(run) => html::pipeline_html(run),
    }
}
