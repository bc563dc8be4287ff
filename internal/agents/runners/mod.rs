//! Asking a model. [`admit`] is the only source of an [`Admitted`], and only an `Admitted` can be
//! asked, so no launch can skip the machine's rules. `docs/runners.md` says what each runner enforces.
//!
//! `admitted` picks the runner. The four coding agents (`claude`, `codex`, `gemini`, `opencode`) share
//! `coding_agent`, and with the `command` runner they share `child`. `http` calls an endpoint.
//! `run_tool` is the tool that they are given, by way of `claude_tool`, `relay` or `http_tool`.

mod admission;
mod admitted;
#[cfg(test)]
mod captures;
mod child;
mod claude;
mod claude_tool;
mod codex;
mod coding_agent;
mod gemini;
mod http;
mod http_tool;
mod json;
mod model_id;
mod ollama;
mod opencode;
mod relay;
mod request;
mod run_tool;
mod survey;
mod target;

pub use admission::{AgentSpec, Via};
pub use admitted::{Admitted, RunnerSetup, admit};
pub use relay::{ToolRequest, relay, relay_once};
pub use request::{Access, Failure, ModelReply, ModelRequest, ToolUse};
pub use run_tool::{CommandObserver, RunTool, Workbench};
pub use survey::{Survey, survey};
pub use target::key_variables;
