//! Pull requests on GitHub, GitLab and Gitea.
//!
//! `prepare` turns a pull request into an ordinary review, and `publish` puts a run on it. Both first
//! `recall` the runs that its summary remembers, and store them beside this clone's own. From then on,
//! a pull request is a branch like any other. They talk to the forge through the trait in `client`.
//! `plan` decides what to post, and touches nothing.

mod address;
mod api;
mod client;
mod comments;
mod dismissing;
mod event;
mod gitea;
mod github;
mod gitlab;
mod memory;
mod plan;
mod prepare;
mod publish;
mod queue;
mod recall;
mod threads;

pub use address::Address;
pub use event::JobEvent;
pub use plan::Action;
pub use prepare::prepare;
pub use publish::{Published, publish_run};
pub use queue::{QueueVerdict, publish_queued};
