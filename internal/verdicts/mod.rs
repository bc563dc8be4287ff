//! The one place that says what has passed, from the stored runs alone. A doubt is never a pass.
//!
//! The bare command, `verify`, the hook and the choice of base all ask here, so they agree.

mod history;
mod verify;

pub use history::History;
pub use verify::{Standing, Verification};
