//! What people and tools read about a run, and about the statistics of many runs.
//!
//! `model` turns a run into a [`RunReport`], which holds everything that is said about it. `text`,
//! `markdown`, `html`, `sarif` and `digest` only lay that out, so they cannot disagree.
//!
//! Most of the text comes from models and from the repository, and has to stay text. Each medium has
//! one sanitiser for it: [`Page`] for the terminal, `markdown_escape` for comments, and the template
//! engine's escaping for HTML.

mod detail;
mod digest;
mod html;
mod listings;
mod markdown;
mod markdown_escape;
mod model;
mod prose;
mod sarif;
pub mod served;
mod sources;
pub mod stats;
mod terminal;
mod text;

pub use detail::{Detail, Sought, detail, detail_text};
pub use digest::{Digest, to_digest, to_hand_back};
pub use html::{Fragment, STYLESHEET, to_html};
pub use listings::{event_line, preview_text, settings_text, work_text};
pub use markdown::{inline_comment, to_markdown, to_markdown_beside};
pub use markdown_escape::words as markdown_words;
pub use model::{RunOutcome, RunReport};
pub use sarif::to_sarif;
pub use terminal::{Page, Tone};
pub use text::{Audience, pipeline_ballot, to_ending, to_text};
