//! Reading what models write. `docs/returns.md` gives the rules.
//!
//! Only two things pass: a JSON object that is exactly right (`json::TypedReturn`), and prose that
//! says nothing but a pass (`prose::plain_pass`). Everything else here finds failures and findings,
//! where a wrong guess costs a fix round and never a defect. Every step takes time in proportion to
//! the text.
//!
//! A reviewer's return is read by `returns`, with `json` and `prose`. A fixer's or a judge's answer
//! is read by `reports`, with `claims` and `status`. Both build on `citations`, `paths`, `markdown`
//! and `words`.

mod ballot;
mod citations;
mod claims;
mod json;
mod markdown;
mod paths;
mod prose;
mod reports;
mod returns;
mod status;
#[cfg(test)]
mod tests;
mod words;

pub use ballot::Ballot;
pub use json::return_schema;
pub use markdown::without_thinking;
pub use paths::Tree;
pub use reports::{
    FixAnswer, FixStatus, JudgeRuling, commit_message_in, read_report, read_rulings, stray_ids,
    tested_command_in,
};
pub use returns::{
    EarlierAnswer, Return, ReturnContext, Words, cites_beyond_findings, findings_of, notes_of,
    passes_alone, read_return, whole_return,
};
pub use words::is_same_complaint;
