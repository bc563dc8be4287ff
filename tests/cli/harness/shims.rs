//! The old names of methods, until their last callers have moved.
#![allow(dead_code)]

use std::process::Command;

use super::Project;
use super::served::Served;

impl Project {
    #[deprecated(note = "use verify_status(..)")]
    #[track_caller]
    pub fn standing(&self, args: &[&str]) -> String {
        self.verify_status(args)
    }

    #[deprecated(note = "use count_calls(..)")]
    #[track_caller]
    pub fn cost(&self, args: &[&str], code: i32) -> usize {
        self.count_calls(args, code)
    }
}

impl Served {
    #[deprecated(note = "use curl_without_token(..)")]
    pub fn stranger(&self, path: &str) -> Command {
        self.curl_without_token(path)
    }
}
