//! A run as a pull request comment: the outcome, what stands, and the rest folded away.

mod comment;
mod document;
pub(super) mod escape;
mod pipeline;
mod run;

pub use escape::words as markdown_words;
pub use pipeline::pipeline_markdown;
pub use run::{inline_comment, run_markdown};
