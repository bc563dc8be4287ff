//! The log's format, within the rules of GitHub code scanning.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::base::{FindingId, Location, Role, Route, Severity, text};
use crate::report::markdown::escape;
use crate::run::Status;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// GitHub shows 5,000 results of a run, and refuses a log over 10 MB once compressed.
const MOST_RESULTS: usize = 5_000;
const MOST_CHARACTERS: usize = 2_000;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

impl Level {
    /// The level of a finding that is in the user's commit. One from prose has no severity.
    pub fn of(severity: Option<Severity>, blocks: bool) -> Self {
        match severity {
            Some(Severity::High) => Self::Error,
            Some(Severity::Low) => Self::Note,
            None if blocks => Self::Error,
            Some(Severity::Medium) | None => Self::Warning,
        }
    }
}

pub struct Log<'a> {
    /// Code scanning takes all before the last slash as the category, within which a later upload
    /// replaces an earlier one.
    pub id: String,
    pub status: Status,
    pub outcome: String,
    pub commit: Option<&'a str>,
    pub counts: &'a [(&'static str, usize)],
    pub roles: BTreeSet<&'a Role>,
    /// The most important first.
    pub results: Vec<Located<'a>>,
    /// Caveats, and everything against the change that has no line to be a result at.
    pub notifications: Vec<(Level, String)>,
}

pub struct Located<'a> {
    pub id: Option<FindingId>,
    pub role: &'a Role,
    pub model: Option<&'a Route>,
    pub at: Location,
    /// False if the file has no such line, which code scanning would refuse.
    pub has_line: bool,
    pub severity: Option<Severity>,
    /// What the file has on that line, if that is known.
    pub code: Option<String>,
    pub level: Level,
    pub outcome: &'static str,
    pub said: &'a str,
    /// Who raised it, and what else a reader must know.
    pub context: String,
    /// Why it is suppressed, if it is.
    pub suppression: Option<String>,
}

impl Log<'_> {
    pub fn into_json(mut self) -> Value {
        if self.results.len() > MOST_RESULTS {
            let rest = text::count(self.results.len() - MOST_RESULTS, "result");
            (self.notifications).push((Level::Warning, format!("Left out for size: {rest}.")));
            self.results.truncate(MOST_RESULTS);
        }
        self.roles.extend(self.results.iter().map(|it| it.role));
        let mut seen = HashMap::new();
        let results = self.results.iter().map(|it| it.result(&mut seen));
        let said = [(Level::Note, self.outcome.clone())].into_iter().chain(self.notifications);
        let said = said
            .map(|(level, text)| json!({ "level": level, "message": { "text": plain(&text) } }));
        let counts = self.counts.iter().map(|&(name, count)| (name.to_owned(), count.into()));
        json!({
            "$schema": SCHEMA,
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "implement",
                    "semanticVersion": env!("CARGO_PKG_VERSION"),
                    "rules": self.roles.into_iter().map(rule).collect::<Vec<_>>(),
                } },
                "automationDetails": { "id": self.id },
                "invocations": [{
                    // An unfinished review with no results must not read as a clean one.
                    "executionSuccessful": self.status != Status::Abandoned && !self.status.is_open(),
                    "toolExecutionNotifications": said.collect::<Vec<_>>(),
                }],
                "results": results.collect::<Vec<_>>(),
                "properties": {
                    "status": self.status,
                    "outcome": self.outcome,
                    "commit": self.commit,
                    "findings": counts.collect::<Map<_, _>>(),
                },
            }],
        })
    }
}

impl Located<'_> {
    fn result(&self, seen: &mut HashMap<String, u32>) -> Value {
        let said = text::clip(self.said, MOST_CHARACTERS);
        let suppressions = self.suppression.iter().map(|reason| {
            json!({ "kind": "external", "status": "accepted", "justification": plain(reason) })
        });
        let mut place = json!({ "artifactLocation": { "uri": uri(&self.at.file) } });
        if self.has_line {
            place["region"] = json!({ "startLine": self.at.line.clamp(1, i32::MAX as u32) });
        }
        json!({
            "ruleId": self.role,
            "level": self.level,
            "message": {
                "text": format!("{}\n\n{}", plain(&said), plain(&self.context)),
                "markdown": format!("{}\n{}", escape::quotation(&said), escape::words(&self.context)),
            },
            "locations": [{ "physicalLocation": place }],
            "partialFingerprints": { "primaryLocationLineHash": self.fingerprint(seen) },
            "suppressions": suppressions.collect::<Vec<_>>(),
            "properties": { "id": self.id, "outcome": self.outcome, "model": self.model, "severity": self.severity },
        })
    }

    /// Made of the role, the file and the line's code, so that it outlasts a model's rewording and
    /// edits elsewhere in the file. The number tells results on like lines apart.
    fn fingerprint(&self, seen: &mut HashMap<String, u32>) -> String {
        let line = self.code.clone().unwrap_or_else(|| self.at.line.to_string());
        let mut hash = text::digest([self.role.as_str(), &self.at.file, &line].join("\0"));
        hash.truncate(16);
        let number = seen.entry(hash.clone()).or_default();
        *number += 1;
        format!("{hash}:{number}")
    }
}

fn rule(role: &Role) -> Value {
    let description = format!("Raised by a model reviewing as {role}. A model can be wrong.");
    json!({
        "id": role,
        "shortDescription": { "text": format!("Finding of {role}") },
        "fullDescription": { "text": description },
        "help": { "text": "`implement status` shows each finding and what became of it." },
    })
}

/// Even a plain SARIF message can hold a link, written `[text](target)`.
fn plain(message: &str) -> String {
    text::printable(&text::clip(message, MOST_CHARACTERS)).replace("](", "] (")
}

/// A path as a relative reference.
fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    path.trim_start_matches('/').bytes().map(encode).collect()
}
