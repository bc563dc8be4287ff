//! Old names, until their users have moved.

#[deprecated(note = "use RunResult")]
pub type Ended = super::RunResult;

#[deprecated(note = "use IndexEntry")]
pub type Listed = super::IndexEntry;
