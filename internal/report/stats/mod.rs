//! Statistics and calibration scores, for the terminal and as a page.

mod figures;
mod html;
mod scores;
mod tables;
mod text;

pub use html::page;
pub use scores::{harvest_note, judge_score, reviewer_scores};
pub use text::{escapes_text, text};
