//! Old forms of calls, until their callers have moved.
#![allow(dead_code)]

#[deprecated(note = "delete the call")]
pub fn expect_children() {}
