//! Our checkout: a working tree outside the repository, where agents and checks work.

pub use crate::git::{Checkout, Differences, Edited};
