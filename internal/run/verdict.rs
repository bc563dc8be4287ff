//! The verdicts that a reviewer can give.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ship,
    Approve,
    FixFirst,
    Block,
    RequestChanges,
    NeedsInput,
}

impl Verdict {
    pub fn passed(self) -> bool {
        matches!(self, Self::Ship | Self::Approve)
    }

    /// The spelling that the record keeps.
    pub fn word(self) -> &'static str {
        match self {
            Self::Ship => "SHIP",
            Self::Approve => "APPROVE",
            Self::FixFirst => "FIX FIRST",
            Self::Block => "BLOCK",
            Self::RequestChanges => "REQUEST CHANGES",
            Self::NeedsInput => "NEEDS-INPUT",
        }
    }

    /// The word that people read, which is the same for every role.
    pub fn plain_word(self) -> &'static str {
        match self {
            Self::Ship | Self::Approve => "pass",
            Self::FixFirst | Self::Block | Self::RequestChanges => "fail",
            Self::NeedsInput => "question",
        }
    }

    /// `answer` as people read it, whether it is a verdict or not.
    pub fn plainly(answer: &str) -> &str {
        Self::from_word(answer).map_or(answer, |verdict| verdict.plain_word())
    }

    /// The verdict that `word` spells, in any case and with any separator between its parts.
    pub fn from_word(word: &str) -> Option<Self> {
        let letters = word.chars().filter(|c| c.is_alphanumeric()).take(20);
        match letters.collect::<String>().to_lowercase().as_str() {
            "ship" => Some(Self::Ship),
            "approve" | "approved" => Some(Self::Approve),
            "fixfirst" => Some(Self::FixFirst),
            "block" => Some(Self::Block),
            "requestchanges" | "changesrequested" => Some(Self::RequestChanges),
            "needsinput" => Some(Self::NeedsInput),
            _ => None,
        }
    }
}
