//! A pipeline's file: its text, the YAML in it, and refusals that point at one of its lines.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::{Error as YamlError, Spanned, UserMessageFormatter};

use super::inputs;
use crate::base::limits::{MIB, PIPELINE_NODES, SETTINGS_BYTES};
use crate::base::{Error, Result, Stage, did_you_mean, text};

const BUNDLED: [(&str, &str); 2] = [
    ("design-review", include_str!("bundled/design-review.yaml")),
    ("research", include_str!("bundled/research.yaml")),
];

/// How many lines, from that of a parse error on, are searched for bad indentation.
const INDENTATION_LOOKAHEAD: usize = 4;

#[derive(Clone, Debug)]
pub struct PipelineSource {
    /// What `pipeline run` calls it.
    pub name: String,
    /// What messages call it.
    pub path: String,
    pub text: String,
    /// Whether a repository supplied it, and so may not ask for more than the machine allows.
    pub is_from_repository: bool,
}

impl PipelineSource {
    pub fn bundled() -> impl Iterator<Item = Self> {
        BUNDLED.into_iter().map(|(name, text)| Self {
            name: name.into(),
            path: format!("bundled:{name}"),
            text: text.into(),
            is_from_repository: false,
        })
    }

    /// The pipeline's `id`, and what it says it is for.
    pub fn heading(&self) -> Result<(String, Option<String>)> {
        let file = self.parse()?;
        Ok((file.id.value, file.description.or(file.name)))
    }

    /// The inputs that it names outside comments, in order.
    pub fn inputs(&self) -> Vec<String> {
        let mut keys: Vec<String> = Vec::new();
        for line in self.text.lines() {
            if line.trim_start().starts_with('#') {
                continue;
            }
            for key in inputs::keys(line) {
                if !keys.iter().any(|known| known == key) {
                    keys.push(key.to_owned());
                }
            }
        }
        keys
    }

    /// The file as JSON.
    pub fn definition(&self) -> Result<serde_json::Value> {
        // Only this parse has our limits on aliases.
        self.parse()?;
        serde_saphyr::from_str(&self.text)
            .map_err(|cause| self.refusal_at_line(1, cause.to_string(), "correct the file"))
    }

    pub(super) fn parse(&self) -> Result<YamlPipeline> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_nodes: PIPELINE_NODES,
                max_total_scalar_bytes: 2 * SETTINGS_BYTES,
                max_recorded_anchor_bytes: 2 * SETTINGS_BYTES,
            },
            alias_limits: serde_saphyr::alias_limits! {
                max_total_replayed_events: PIPELINE_NODES,
            },
        };
        serde_saphyr::from_str_with_options(&self.text, options)
            .map_err(|error| self.parse_refusal(&error))
    }

    /// A refusal of the value `at`.
    pub(super) fn refusal<T>(
        &self,
        at: &Spanned<T>,
        message: impl AsRef<str>,
        hint: impl Into<String>,
    ) -> Error {
        self.refusal_at_line(line_of(at), message, hint)
    }

    pub(super) fn refusal_at_line(
        &self,
        line: u64,
        message: impl AsRef<str>,
        hint: impl Into<String>,
    ) -> Error {
        let message = text::one_line(message.as_ref(), 500);
        let message = format!("{}:{}: {message}", self.path, line.max(1));
        Error::refused(Stage::Pipeline, message, hint)
    }

    /// Another module's refusal, as one of the value `at`.
    pub(super) fn locate_error<T>(&self, at: &Spanned<T>, error: Error) -> Error {
        self.refusal(at, error.message, error.hint)
    }

    /// The line that holds `needle`, in a value that may run over several lines.
    pub(super) fn line_containing(&self, needle: &str, value: &YamlText) -> u64 {
        let first = line_of(value);
        for (number, line) in (1..).zip(self.text.lines()) {
            if number >= first && line.contains(needle) {
                return number;
            }
        }
        first
    }

    fn parse_refusal(&self, error: &YamlError) -> Error {
        let line = error.location().map_or(1, |location| location.line());
        // For such a line the parser blames an earlier one, or reports a missing key.
        if let Some(line) = self.misindented_line_near(line) {
            let message = "it is indented with a tab or a no-break space";
            return self.refusal_at_line(line, message, "indent with plain spaces");
        }
        let mut cause = error.without_snippet();
        while let YamlError::AliasError { error, .. } = cause {
            cause = error.without_snippet();
        }
        match cause {
            YamlError::SerdeUnknownField { field, expected, .. } => {
                let hint = unknown_key_hint(field, expected);
                self.refusal_at_line(line, format!("unknown key `{field}`"), hint)
            }
            YamlError::SerdeMissingField { field, .. } => {
                let hint = format!("add `{field}:` there");
                self.refusal_at_line(line, format!("`{field}` is missing"), hint)
            }
            YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. } => {
                let message = format!(
                    "with its aliases expanded, the pipeline is past the limit of {PIPELINE_NODES} \
                     values, {} MiB of text or 64 levels",
                    2 * SETTINGS_BYTES / MIB
                );
                let hint = "use fewer aliases, and give long texts with --input KEY=@FILE";
                self.refusal_at_line(line, message, hint)
            }
            other => self.syntax_refusal(line, other),
        }
    }

    fn misindented_line_near(&self, line: u64) -> Option<u64> {
        let lines = (1..).zip(self.text.lines()).skip(line.saturating_sub(1) as usize);
        for (number, text) in lines.take(INDENTATION_LOOKAHEAD) {
            if text.trim_start_matches([' ', '-']).starts_with(['\t', '\u{a0}']) {
                return Some(number);
            }
        }
        None
    }

    /// The parser's complaint in plainer words, with the line that it is about.
    fn syntax_refusal(&self, line: u64, error: &YamlError) -> Error {
        if self.text.trim().is_empty() {
            return self.refusal_at_line(line, "the file is empty", "give it an `id` and `phases`");
        }
        let rendered = error.render_with_formatter(&UserMessageFormatter);
        let complaint = match rendered.rsplit_once(" at line ") {
            Some((complaint, _position)) => complaint,
            None => &rendered[..],
        };
        let written = self.text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
        let written = text::one_line(&written.replace('\u{a0}', "<U+00A0>"), 80);
        let (cause, hint) = if written.contains("<U+00A0>") {
            ("a no-break space", "type a plain space in its place")
        } else {
            reword(complaint)
        };
        self.refusal_at_line(line, format!("{cause} in `{written}`"), hint)
    }
}

/// Our words for one of the YAML parser's complaints, and a hint.
fn reword(complaint: &str) -> (&str, &'static str) {
    if complaint.contains("bool") {
        return ("expected true or false", "write it without quotes");
    }
    match complaint {
        "invalid u32" => ("expected a whole number", "write it in digits, without quotes"),
        "expected string scalar" => {
            ("expected text", "put quotes round a value that starts with `{{` or `[`")
        }
        "expected mapping start" => {
            ("expected `key: value` pairs", "write them indented, or as { key: value }")
        }
        "expected sequence start" => {
            ("expected a list", "write it as [a, b], or a `- ` line for each item")
        }
        other => (other, "correct the YAML there; a value that holds `: ` needs quotes"),
    }
}

fn unknown_key_hint(key: &str, expected: &[&str]) -> String {
    match key {
        "model" | "runner" | "provider" | "command" | "base_url" | "endpoint" | "api_key"
        | "api_key_env" => {
            "name a `lineage` or a `class` here; the machine's settings say which model that is, and how it is reached"
                .into()
        }
        "type" | "prompt" => {
            "Ripline's general nodes are not run here: give the phase a `kind`, such as plan, and \
             a `description`"
                .into()
        }
        _ => did_you_mean(key, expected.iter().copied()),
    }
}

/// A key of Ripline's format that has no effect here.
type IgnoredKey = Option<IgnoredAny>;

/// Values keep their places in the file, for refusals.
pub type YamlText = Spanned<String>;

pub fn line_of<T>(value: &Spanned<T>) -> u64 {
    value.referenced.line()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct YamlPipeline {
    pub id: YamlText,
    pub name: Option<String>,
    pub description: Option<String>,
    pub phases: Spanned<Vec<YamlPhase>>,
    version: IgnoredKey,
    entry: IgnoredKey,
    contracts: IgnoredKey,
    tags: IgnoredKey,
    metadata: IgnoredKey,
    author: IgnoredKey,
    agreement_threshold: IgnoredKey,
    on_threshold_met: IgnoredKey,
    max_rounds: IgnoredKey,
    yolo_default: IgnoredKey,
    estimated_baseline_tokens: IgnoredKey,
    ship: IgnoredKey,
    nodes: IgnoredKey,
    edges: IgnoredKey,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct YamlPhase {
    pub id: YamlText,
    pub kind: YamlText,
    pub title: Option<YamlText>,
    pub description: Option<YamlText>,
    pub doer: Option<Spanned<YamlSeat>>,
    pub reviewer: Option<Spanned<YamlReviewer>>,
    pub seats: Option<Spanned<Vec<Spanned<YamlSeat>>>>,
    pub artifact: Option<Spanned<YamlArtifact>>,
    pub iterate: Option<Spanned<YamlIterate>>,
    pub inputs: Option<YamlInputs>,
    #[serde(default)]
    pub repository: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct YamlSeat {
    pub lineage: Option<String>,
    pub class: Option<String>,
    #[serde(default)]
    pub tiebreak: bool,
    models: IgnoredKey,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct YamlReviewer {
    pub require: Option<Spanned<u32>>,
    #[serde(default)]
    pub cross_lineage: bool,
    pub candidates: Vec<Spanned<YamlSeat>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct YamlArtifact {
    pub source: Option<YamlText>,
    pub file: Option<YamlText>,
    pub diff: Option<YamlText>,
    pub label: Option<YamlText>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct YamlIterate {
    pub max_rounds: Option<Spanned<u32>>,
    pub on_disagreement: Option<YamlText>,
    share_session_across_rounds: IgnoredKey,
    share_session_across_phases: IgnoredKey,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct YamlInputs {
    #[serde(default)]
    pub include: Vec<YamlText>,
    #[serde(default)]
    pub exclude: Vec<YamlText>,
}

impl YamlPipeline {
    /// The keys in it that have no effect.
    pub fn ignored_keys(&self) -> Vec<&'static str> {
        let mut models = None;
        let mut across_rounds = None;
        let mut across_phases = None;
        for phase in &self.phases.value {
            for seat in phase.all_seats() {
                models = models.or(seat.value.models);
            }
            if let Some(iterate) = &phase.iterate {
                across_rounds = across_rounds.or(iterate.value.share_session_across_rounds);
                across_phases = across_phases.or(iterate.value.share_session_across_phases);
            }
        }
        let keys = [
            ("version", self.version),
            ("entry", self.entry),
            ("contracts", self.contracts),
            ("tags", self.tags),
            ("metadata", self.metadata),
            ("author", self.author),
            ("agreementThreshold", self.agreement_threshold),
            ("onThresholdMet", self.on_threshold_met),
            ("maxRounds (outside a phase)", self.max_rounds),
            ("yoloDefault", self.yolo_default),
            ("estimatedBaselineTokens", self.estimated_baseline_tokens),
            ("ship", self.ship),
            ("nodes", self.nodes),
            ("edges", self.edges),
            ("models", models),
            ("shareSessionAcrossRounds", across_rounds),
            ("shareSessionAcrossPhases", across_phases),
        ];
        keys.into_iter().filter(|(_, value)| value.is_some()).map(|(key, _)| key).collect()
    }
}

impl YamlPhase {
    fn all_seats(&self) -> impl Iterator<Item = &Spanned<YamlSeat>> {
        let candidates = self.reviewer.iter().flat_map(|reviewer| &reviewer.value.candidates);
        let seats = self.seats.iter().flat_map(|seats| &seats.value);
        self.doer.iter().chain(candidates).chain(seats)
    }

    /// The keys that `{{ inputs.KEY }}` names in the strings where it is substituted.
    pub fn named_inputs(&self) -> BTreeSet<String> {
        let mut templates = vec![&self.title, &self.description];
        if let Some(Spanned { value: artifact, .. }) = &self.artifact {
            templates.extend([&artifact.file, &artifact.diff, &artifact.label]);
        }
        let mut keys = BTreeSet::new();
        for template in templates.into_iter().flatten() {
            keys.extend(inputs::keys(&template.value).map(str::to_owned));
        }
        keys
    }
}
