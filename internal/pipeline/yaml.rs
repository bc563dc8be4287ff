//! A pipeline file as it is written. Values keep their lines, for refusals.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::{Error as YamlError, Spanned, UserMessageFormatter};

use super::Source;
use crate::base::limits::{MIB, PIPELINE_NODES, SETTINGS_BYTES};
use crate::base::{Error, Result, did_you_mean, text};

/// A key of Ripline's format that has no effect here.
type Ignored = Option<IgnoredAny>;

pub type Text = Spanned<String>;

pub fn line<T>(value: &Spanned<T>) -> u64 {
    value.referenced.line()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct File {
    pub id: Text,
    pub name: Option<String>,
    pub description: Option<String>,
    pub phases: Spanned<Vec<Phase>>,
    version: Ignored,
    entry: Ignored,
    contracts: Ignored,
    tags: Ignored,
    metadata: Ignored,
    author: Ignored,
    agreement_threshold: Ignored,
    on_threshold_met: Ignored,
    max_rounds: Ignored,
    yolo_default: Ignored,
    estimated_baseline_tokens: Ignored,
    ship: Ignored,
    nodes: Ignored,
    edges: Ignored,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub id: Text,
    pub kind: Text,
    pub title: Option<Text>,
    pub description: Option<Text>,
    pub doer: Option<Spanned<Seat>>,
    pub reviewer: Option<Spanned<Reviewer>>,
    pub seats: Option<Spanned<Vec<Spanned<Seat>>>>,
    pub artifact: Option<Spanned<Artifact>>,
    pub iterate: Option<Spanned<Iterate>>,
    pub inputs: Option<Inputs>,
    #[serde(default)]
    pub repository: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seat {
    pub lineage: Option<String>,
    pub class: Option<String>,
    #[serde(default)]
    pub tiebreak: bool,
    models: Ignored,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reviewer {
    pub require: Option<Spanned<u32>>,
    #[serde(default)]
    pub cross_lineage: bool,
    pub candidates: Vec<Spanned<Seat>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    pub source: Option<Text>,
    pub file: Option<Text>,
    pub diff: Option<Text>,
    pub label: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Iterate {
    pub max_rounds: Option<Spanned<u32>>,
    pub on_disagreement: Option<Text>,
    share_session_across_rounds: Ignored,
    share_session_across_phases: Ignored,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inputs {
    #[serde(default)]
    pub include: Vec<Text>,
    #[serde(default)]
    pub exclude: Vec<Text>,
}

impl File {
    /// The keys in it that have no effect.
    pub fn ignored_keys(&self) -> Vec<&'static str> {
        let phases = || self.phases.value.iter();
        let iterates = || phases().filter_map(|phase| Some(&phase.iterate.as_ref()?.value));
        let mut seats = phases().flat_map(Phase::all_seats);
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
            ("models", seats.find_map(|seat| seat.value.models)),
            (
                "shareSessionAcrossRounds",
                iterates().find_map(|iterate| iterate.share_session_across_rounds),
            ),
            (
                "shareSessionAcrossPhases",
                iterates().find_map(|iterate| iterate.share_session_across_phases),
            ),
        ];
        let present = keys.into_iter().filter(|(_, value)| value.is_some());
        present.map(|(key, _)| key).collect()
    }
}

impl Phase {
    fn all_seats(&self) -> impl Iterator<Item = &Spanned<Seat>> {
        let candidates = self.reviewer.iter().flat_map(|it| &it.value.candidates);
        let seats = self.seats.iter().flat_map(|seats| &seats.value);
        self.doer.iter().chain(candidates).chain(seats)
    }

    /// The strings in which `{{ inputs.X }}` is substituted.
    pub fn templates(&self) -> impl Iterator<Item = &Text> {
        let artifact = self.artifact.iter().map(|artifact| &artifact.value);
        let of_artifact = artifact.flat_map(|it| [&it.file, &it.diff, &it.label]);
        let own = [&self.title, &self.description].into_iter();
        own.chain(of_artifact).flatten()
    }
}

pub fn parse(source: &Source) -> Result<File> {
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
    serde_saphyr::from_str_with_options(&source.text, options)
        .map_err(|error| refusal(source, &error))
}

/// How many lines below an error its cause is looked for.
const NEARBY: usize = 4;

fn refusal(source: &Source, error: &YamlError) -> Error {
    let mut cause = error.without_snippet();
    while let YamlError::AliasError { error, .. } = cause {
        cause = error.without_snippet();
    }
    let line = error.location().map_or(1, |at| at.line());
    // The parser blames an earlier line for these, or misses a key.
    let is_misindented =
        |line: &str| line.trim_start_matches([' ', '-']).starts_with(['\t', '\u{a0}']);
    let mut later =
        (1..).zip(source.text.lines()).skip(line.saturating_sub(1) as usize).take(NEARBY);
    if let Some((line, _)) = later.find(|(_, line)| is_misindented(line)) {
        return source.refusal(
            line,
            "it is indented with a tab or a no-break space",
            "indent with plain spaces",
        );
    }
    let (message, hint) = match cause {
        YamlError::SerdeUnknownField { field, expected, .. } => {
            (format!("unknown key `{field}`"), key_hint(field, expected))
        }
        YamlError::SerdeMissingField { field, .. } => {
            (format!("`{field}` is missing"), format!("add `{field}:` there"))
        }
        YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. } => (
            format!(
                "with its aliases expanded, the pipeline is past the limit of {PIPELINE_NODES} \
                 values, {} MiB of text or 64 levels",
                2 * SETTINGS_BYTES / MIB
            ),
            "use fewer aliases, and give long texts with --input KEY=@FILE".into(),
        ),
        other => syntax_error(source, line, other),
    };
    source.refusal(line, message, hint)
}

/// The parser's complaint in plainer words, with the line that it is about.
fn syntax_error(source: &Source, line: u64, error: &YamlError) -> (String, String) {
    let rendered = error.render_with_formatter(&UserMessageFormatter);
    let cause = rendered.rsplit_once(" at line ").map_or(&rendered[..], |it| it.0);
    let written = source.text.lines().nth(line.saturating_sub(1) as usize);
    let written = text::one_line(&written.unwrap_or_default().replace('\u{a0}', "<U+00A0>"), 80);
    let (cause, hint) = match cause {
        _ if source.text.trim().is_empty() => {
            return ("the file is empty".into(), "give it an `id` and `phases`".into());
        }
        _ if written.contains("<U+00A0>") => {
            ("a no-break space", "type a plain space in its place")
        }
        "invalid u32" => ("expected a whole number", "write it in digits, without quotes"),
        _ if cause.contains("bool") => ("expected true or false", "write it without quotes"),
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
    };
    (format!("{cause} in `{written}`"), hint.into())
}

fn key_hint(key: &str, expected: &[&str]) -> String {
    match key {
        "model" | "runner" | "provider" | "command" | "base_url" | "endpoint" | "api_key"
        | "api_key_env" => {
            "a seat names a `lineage` or a `class`; which model that means, and how it is \
             reached, is for the machine's settings"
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
