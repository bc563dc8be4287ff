//! Pull requests on GitHub, GitLab and Gitea.
//!
//! `prepare` turns a pull request into an ordinary review, and `publish` puts a run on it. Both talk
//! to the forge through the trait in `client`. `plan` decides what to post, and touches nothing.

mod address;
mod api;
mod client;
mod comments;
mod gitea;
mod github;
mod gitlab;
mod plan;
mod prepare;
mod publish;

pub use address::Address;
pub use plan::Action;
pub use prepare::prepare;
pub use publish::{Published, publish_run};
