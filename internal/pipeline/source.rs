//! A pipeline's text, where it came from, and refusals that point into it.

use std::collections::HashSet;

use super::{inputs, yaml};
use crate::base::{Error, Result, Stage, text};

/// Where a repository keeps its pipelines.
pub const DIRECTORY: &str = ".abcd/pipelines";

const BUNDLED: [(&str, &str); 2] = [
    ("design-review", include_str!("bundled/design-review.yaml")),
    ("research", include_str!("bundled/research.yaml")),
];

#[derive(Clone, Debug)]
pub struct Source {
    /// What `pipeline run` calls it.
    pub name: String,
    /// What messages call it.
    pub path: String,
    pub text: String,
    /// Whether a repository supplied it, and so may not ask for more than the machine allows.
    pub is_repositorys: bool,
}

impl Source {
    pub fn bundled() -> impl Iterator<Item = Self> {
        BUNDLED.into_iter().map(|(name, text)| Self {
            name: name.into(),
            path: format!("bundled:{name}"),
            text: text.into(),
            is_repositorys: false,
        })
    }

    /// The pipeline's `id`, and what it says it is for.
    pub fn heading(&self) -> Result<(String, Option<String>)> {
        let file = yaml::parse(self)?;
        Ok((file.id.value, file.description.or(file.name)))
    }

    /// The inputs that it names, in order.
    pub fn inputs(&self) -> Vec<String> {
        let (mut seen, lines) =
            (HashSet::new(), self.text.lines().filter(|line| !line.trim_start().starts_with('#')));
        lines.flat_map(inputs::keys).filter(|key| seen.insert(*key)).map(str::to_owned).collect()
    }

    /// The file as JSON.
    pub fn definition(&self) -> Result<serde_json::Value> {
        yaml::parse(self)?;
        serde_saphyr::from_str(&self.text)
            .map_err(|cause| self.refusal(1, cause.to_string(), "correct the file"))
    }

    pub(super) fn refusal(
        &self,
        line: u64,
        message: impl AsRef<str>,
        hint: impl Into<String>,
    ) -> Error {
        let message = text::one_line(message.as_ref(), 500);
        let message = format!("{}:{}: {message}", self.path, line.max(1));
        Error::refused(Stage::Pipeline, message, hint)
    }

    /// Another module's refusal, as one of this file's at `line`.
    pub(super) fn blame(&self, line: u64, error: Error) -> Error {
        self.refusal(line, error.message, error.hint)
    }

    /// The line that holds `needle`, in a value that starts at line `from` and may run on.
    pub(super) fn line_of(&self, needle: &str, from: u64) -> u64 {
        let mut lines = (1..).zip(self.text.lines());
        let found = lines.find(|(number, line)| *number >= from && line.contains(needle));
        found.map_or(from, |(number, _)| number)
    }
}
