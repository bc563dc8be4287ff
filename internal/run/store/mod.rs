//! Where things are kept, and how they are written so that a crash loses nothing.

mod files;
mod home;
mod journal;
mod lock;
mod runs;

pub use files::{keep, remove, replace, write, write_atomic, write_json};
pub use home::Home;
pub use journal::Journal;
pub use lock::Lock;
pub use runs::{RunDir, Store};
