//! Settings: their layers, where each value came from, and the review set they resolve to.

mod bundled;
mod edit;
mod file;
mod flags;
mod keys;
mod layers;
mod listing;
mod parse;
pub mod repository;
mod resolve;
mod roles;
mod sandbox;
mod settings;
mod stack;
#[cfg(test)]
mod tests;
mod values;

pub use bundled::{STARTER, gemini_has_login, gemini_home, vendor_models};
pub use edit::Assignment;
pub use file::{REPOSITORY_FILE, SettingsFile};
pub use flags::Flags;
pub use layers::{Layers, machine_file};
pub use listing::Entry;
pub use resolve::Resolved;
pub use sandbox::{SandboxMode, SandboxSettings};
pub use settings::{
    Applied, Layer, Machine, Pace, PathRule, Provider, ReviewSet, Settings, Sourced, Timeout,
    class_rank, class_satisfies,
};
pub use values::split_at_commas;
