//! Settings: their layers, where each value came from, and the review set they resolve to.

mod bundled;
mod edit;
mod file;
mod flags;
mod keys;
mod layers;
mod listing;
mod parse;
mod path_rules;
mod patterns;
pub mod repository;
mod resolve;
mod roles;
mod settings;
mod stack;
#[cfg(test)]
mod tests;
mod values;
mod vendors;

pub use bundled::{STARTER, gemini_has_login, gemini_home};
pub use edit::Assignment;
pub use file::SettingsFile;
pub use flags::Flags;
pub use layers::{Layers, REPOSITORY_FILE, RepositoryFiles, machine_file};
pub use listing::Entry;
pub use path_rules::{Applied, PathRule};
pub use resolve::Resolved;
pub use settings::{
    Layer, Machine, Pace, Provider, ReviewSet, Settings, Sourced, Timeout, class_rank,
    class_satisfies,
};
pub use values::split_at_commas;
pub use vendors::vendor_models;
