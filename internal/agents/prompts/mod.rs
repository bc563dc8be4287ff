//! Briefs: what each kind of agent is told. The wording is in `templates/`.

mod fit;
mod reviewer;
mod template;
mod workers;

pub use fit::{About, PromptLimits, SourceFile, diff_text};
pub use reviewer::{Briefs, Patch, PreviousPass, ReviewPrompt, RoleBrief};
pub use template::{as_data, ask_again, render, return_line};
pub use workers::{FixItem, FixPrompt, JudgePrompt, TaskPrompt, judge_template_hash};
