//! Reading what models write. `docs/returns.md` gives the rules.
//!
//! Only two things pass: a JSON object that is exactly right (`typed`), and prose that says nothing
//! but a pass (`prose`). Everything else here finds failures and findings, where a wrong guess costs
//! a fix round and never a defect. Every step takes time in proportion to the text.

mod answers;
mod cite;
mod claims;
mod findings;
mod lines;
mod links;
mod message;
mod names;
mod numbers;
mod objects;
mod paths;
mod prose;
mod raised;
mod returns;
mod status;
#[cfg(test)]
mod tests;
mod thinking;
mod typed;
mod verdict;
mod wording;
mod words;

pub use super::shims::{Answer, Ruling};
pub use answers::{FixAnswer, FixStatus, JudgeRuling, read_report, read_rulings, stray_ids};
pub use message::commit_message_in;
pub use paths::Tree;
pub use returns::{
    Asked, EarlierAnswer, Return, cites_beyond_findings, findings_of, notes_of, read_return,
    whole_return,
};
pub use thinking::without_thinking;
pub use typed::return_schema;
pub use verdict::{Unreadable, Words, ballot};
pub use wording::{is_same_complaint, is_same_text};
