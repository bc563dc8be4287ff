//! Self-contained pages: one file each, with no script and nothing fetched.

mod document;
mod page;
mod parts;
mod pipeline;
mod run;

pub(super) use page::render;
pub use page::{Fragment, STYLESHEET};
pub use pipeline::pipeline_html;
pub use run::run_html;
