//! Asking a model. [`admit`] is the only source of an [`Admitted`], and only an `Admitted` can be
//! asked, so no launch can skip the machine's rules. `docs/runners.md` says what each runner enforces.

mod admission;
mod admitted;
mod agent;
#[cfg(test)]
mod captures;
mod child;
mod claude;
mod codex;
mod codex_sandbox;
mod command;
mod completion;
mod gemini;
mod http;
mod inspect;
mod keys;
mod links;
mod model_id;
mod ollama;
mod opencode;
mod request;
mod survey;
mod tool_use;
mod via;

pub use super::shims::{Setup, Wanted, await_removals};
pub use admission::{AgentSpec, admit};
pub use admitted::Admitted;
pub use inspect::RunnerSetup;
pub use keys::key_variables;
pub use request::{Access, Failure, Reply, Request};
pub use survey::{Survey, survey};
pub use tool_use::ToolUse;
pub use via::Via;
