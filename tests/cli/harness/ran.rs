//! What a finished command printed, with checks that show all of it when they fail.

use std::process::{Command, Output};

use serde_json::Value;

#[derive(Debug)]
pub struct Ran {
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            exit: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    fn expect(self, holds: bool, what: &str) -> Self {
        assert!(
            holds,
            "expected {what}\n--- exit {:?}, stdout\n{}\n--- stderr\n{}",
            self.exit, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        let holds = self.exit == Some(code);
        self.expect(holds, &format!("exit code {code}"))
    }

    /// Checks that `words` are on stdout.
    #[track_caller]
    pub fn prints(self, words: &str) -> Self {
        let holds = self.stdout.contains(words);
        self.expect(holds, &format!("{words:?} on stdout"))
    }

    /// Checks that `words` are on stderr.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let holds = self.stderr.contains(words);
        self.expect(holds, &format!("{words:?} on stderr"))
    }

    /// Checks that `words` are on neither stream.
    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        let holds = !self.stdout.contains(words) && !self.stderr.contains(words);
        self.expect(holds, &format!("no {words:?}"))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }
}
