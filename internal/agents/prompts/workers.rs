//! The briefs of those who give no verdict: the fixer, the implementer and the judge.

use serde::Serialize;
use serde_json::json;

use super::fit::{self, About, PromptLimits, ShownChange, SourceFile};
use super::template::{COMMON, render};
use crate::base::{CommitId, FileChange, Location, Result, text};
use crate::run::Finding;

const JUDGE: &str = include_str!("templates/judge.md");
/// What a template's own words take, at most.
const WORDING: usize = 4300 + fit::SLACK;

/// Names the judge's brief in a calibration record: new wording needs a new score.
pub fn judge_template_hash() -> String {
    text::digest([JUDGE, COMMON].concat())
}

/// One defect, as a fixer is told of it.
pub struct FixItem {
    pub finding: Finding,
    /// What else the fixer should know, such as what became of it before.
    pub history: Option<String>,
}

/// What a fixer is to settle.
#[derive(Serialize)]
pub struct FixPrompt<'a> {
    #[serde(skip)]
    pub findings: &'a [FixItem],
    /// Findings that block nothing, which it may mend as well.
    #[serde(skip)]
    pub optional: &'a [FixItem],
    pub objections: Vec<String>,
    /// Returns in prose that cite more places than their findings do.
    pub returns: Vec<String>,
    /// Each failed check's command and output.
    pub checks: Vec<String>,
    /// What a person added to `implement fix`.
    pub note: Option<&'a str>,
    /// The command that an earlier fixer has named for the project's tests.
    pub tested: Option<&'a str>,
    /// `review.test`, and the files that it takes for tests.
    pub test: Option<&'a str>,
    pub test_files: &'a [String],
}

/// The code and the diff, in the room that the rest of a brief leaves. An agent with tools opens
/// the code itself.
fn code_and_diff(
    reader: PromptLimits,
    taken: usize,
    cited: &[&Location],
    files: &[FileChange],
    sources: &[SourceFile],
) -> (Vec<SourceFile>, ShownChange) {
    let room = reader.limit.saturating_sub(taken + WORDING);
    let sources =
        if reader.tools { Vec::new() } else { fit::excerpts(sources, cited, room * 3 / 4) };
    let shown =
        ShownChange::within(files, cited, room.saturating_sub(fit::wrapped_bytes(&sources)));
    (sources, shown)
}

/// What each of `count` findings may take: its share of a third of the limit.
fn bytes_per_finding(count: usize, reader: PromptLimits) -> usize {
    (reader.limit / 3 / count.max(1)).max(200)
}

fn list_items(items: &[FixItem], most_each: usize) -> String {
    let mut entries = Vec::new();
    for item in items {
        entries.push(fit::finding_entry(&item.finding, item.history.clone(), most_each));
    }
    entries.join("\n\n")
}

fn each_clipped(texts: &[String], most: usize) -> Vec<String> {
    texts.iter().map(|text| fit::clipped(text, most)).collect()
}

impl FixPrompt<'_> {
    /// `sources` are the files that a fixer without tools may need to edit.
    pub fn brief(
        &self,
        about: &About,
        files: &[FileChange],
        sources: &[SourceFile],
        reader: PromptLimits,
    ) -> Result<String> {
        let about = about.within(reader.limit / 3);
        let all = self.findings.iter().chain(self.optional);
        let cited: Vec<&Location> = all.filter_map(|item| item.finding.at.as_ref()).collect();
        let findings = list_items(self.findings, bytes_per_finding(self.findings.len(), reader));
        let optional =
            list_items(self.optional, bytes_per_finding(3 * self.optional.len(), reader));
        let optional = fit::clipped(&optional, reader.limit / 8);
        let others = self.objections.len() + self.checks.len() + self.returns.len();
        let each = reader.limit / 5 / others.max(1);
        let work = FixPrompt {
            objections: each_clipped(&self.objections, each),
            checks: each_clipped(&self.checks, each),
            returns: each_clipped(&self.returns, each),
            ..*self
        };
        let taken = json!([about, findings, optional, work]).to_string().len();
        let (sources, shown) = code_and_diff(reader, taken, &cited, files, sources);
        let values = json!({
            "tools": reader.tools, "is_host": reader.is_host, "about": about, "work": work, "findings": findings,
            "optional": optional,
            "sources": sources, "shown": shown,
        });
        render(include_str!("templates/fixer.md"), values)
    }
}

/// A change for an implementer to write.
pub struct TaskPrompt<'a> {
    pub about: &'a About,
    /// For an implementer without tools: every path, and the files most likely to matter, in order.
    pub listing: &'a [String],
    pub sources: &'a [SourceFile],
}

impl TaskPrompt<'_> {
    pub fn brief(&self, reader: PromptLimits) -> Result<String> {
        let task = self.about.task.as_deref().unwrap_or_default();
        let about = About { task: None, ..self.about.clone() };
        let about = about.within(reader.limit.saturating_sub(task.len()) / 2);
        let listing = fit::clipped(&self.listing.join("\n"), reader.limit / 8);
        let mut room =
            reader.limit.saturating_sub(json!([task, about, listing]).to_string().len() + WORDING);
        let mut sources = Vec::new();
        for source in self.sources {
            let numbered = fit::excerpts(std::slice::from_ref(source), &[], room);
            room -= fit::wrapped_bytes(&numbered);
            sources.extend(numbered);
        }
        let values = json!({
            "tools": reader.tools, "is_host": reader.is_host, "task": task, "about": about, "listing": listing,
            "sources": sources,
        });
        render(include_str!("templates/implementer.md"), values)
    }
}

/// One role's disagreement, put to the judge.
pub struct JudgePrompt<'a> {
    pub head: &'a CommitId,
    pub returns: &'a [String],
    /// Names that would tell the judge which model wrote a return.
    pub hidden: &'a [String],
    pub findings: &'a [Finding],
    pub files: &'a [FileChange],
    /// The cited files.
    pub sources: &'a [SourceFile],
}

impl JudgePrompt<'_> {
    pub fn brief(&self, reader: PromptLimits) -> Result<String> {
        let each = reader.limit / 4 / self.returns.len().max(1);
        let returns: Vec<String> = self
            .returns
            .iter()
            .map(|text| fit::clipped(&anonymous(text, self.hidden), each))
            .collect();
        let mut entries = Vec::new();
        let mut cited = Vec::new();
        for finding in self.findings {
            let unsigned =
                Finding { text: anonymous(&finding.text, self.hidden), ..finding.clone() };
            entries.push(fit::finding_entry(
                &unsigned,
                None,
                bytes_per_finding(self.findings.len(), reader),
            ));
            cited.extend(&finding.at);
        }
        let findings = entries.join("\n\n");
        let taken = json!([returns, findings]).to_string().len();
        let (sources, shown) = code_and_diff(reader, taken, &cited, self.files, self.sources);
        let values = json!({
            "tools": reader.tools, "head": self.head, "returns": returns, "findings": findings,
            "sources": sources, "shown": shown,
        });
        render(JUDGE, values)
    }
}

/// `text` without the given names, or any word that names a well-known model.
fn anonymous(text: &str, hidden: &[String]) -> String {
    let mut names: Vec<String> = hidden.iter().map(|name| regex::escape(name)).collect();
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    names.push(
        r"(?:claude|chatgpt|gpt|gemini|codex)(?:[- ](?:opus|sonnet|haiku|fable|[0-9][0-9a-z.-]*))*"
            .into(),
    );
    // A name inside a path or an identifier is part of the code under review, and stays.
    let pattern = format!(r"(?i)(^|[^\w/.-])(?:{})($|[^\w/.-]|\.\s|\.$)", names.join("|"));
    match regex::Regex::new(&pattern) {
        // Twice, because a match takes up the space before the next name.
        Ok(names) => {
            names.replace_all(&names.replace_all(text, "$1[model]$2"), "$1[model]$2").into_owned()
        }
        Err(_) => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn model_names_are_hidden_but_paths_are_not() {
        let text = "As Claude Opus 5.6 (acme/m-1), I read src/claude.rs:3 and m-1.txt. Signed m-1.";
        let hidden = super::anonymous(text, &["m-1".into(), "acme/m-1".into()]);
        assert_eq!(
            hidden,
            "As [model] ([model]), I read src/claude.rs:3 and m-1.txt. Signed [model]."
        );
    }
}
