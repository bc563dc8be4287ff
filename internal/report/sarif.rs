//! A run laid out as a SARIF 2.1.0 log, within the rules of GitHub code scanning.
//!
//! The log of a review is about the commit that the user has. The log of a pipeline has only what
//! stands.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::markdown_escape;
use super::model::pipeline::PipelineReport;
use super::model::review::{ReviewCommits, ReviewReport};
use super::model::{ReportBody, RunReport};
use super::sources::{DefectInCommit, defects_in_users_commit};
use crate::base::{CommitId, FindingId, Location, Role, Route, Severity, text};
use crate::git::Objects;
use crate::run::FindingStatus;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// GitHub shows 5,000 results of a run, and refuses a log over 10 MB once compressed.
const MOST_RESULTS: usize = 5_000;
const MOST_CHARACTERS: usize = 2_000;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum SarifLevel {
    Error,
    Warning,
    Note,
}

impl SarifLevel {
    /// The level of a finding that nobody has set aside. One from prose has no severity.
    fn of(severity: Option<Severity>, blocks: bool) -> Self {
        match severity {
            Some(Severity::High) => Self::Error,
            Some(Severity::Low) => Self::Note,
            None if blocks => Self::Error,
            Some(Severity::Medium) | None => Self::Warning,
        }
    }
}

/// The parts of a log that differ between a review and a pipeline.
struct SarifRun<'a> {
    /// Code scanning takes all before the last slash as the category, within which a later upload
    /// replaces an earlier one.
    automation_id: String,
    commit: Option<&'a CommitId>,
    counts: Vec<(&'static str, usize)>,
    /// The roles that get a rule even without a result.
    roles: BTreeSet<&'a Role>,
    /// The most important first.
    results: Vec<SarifResult<'a>>,
    /// Everything against the change that has no line to be a result at.
    objections: Vec<(SarifLevel, String)>,
}

struct SarifResult<'a> {
    id: Option<FindingId>,
    role: &'a Role,
    model: Option<&'a Route>,
    at: Location,
    /// False if the file has no such line, which code scanning would refuse.
    has_line: bool,
    /// What the file has on that line, if that is known.
    code: Option<String>,
    severity: Option<Severity>,
    level: SarifLevel,
    outcome: &'static str,
    text: &'a str,
    /// Who raised it, and what else a reader must know.
    context: String,
    /// Why it is suppressed, if it is.
    suppression: Option<&'a str>,
}

pub fn to_sarif(report: &RunReport, objects: &Objects) -> Value {
    let mut run = match &report.body {
        ReportBody::Review(review) => review_run(report, review, objects),
        ReportBody::Pipeline(pipeline) => pipeline_run(report, pipeline),
    };
    let mut notifications = vec![notification(SarifLevel::Note, &report.outcome.line)];
    for caveat in report.all_caveats() {
        notifications.push(notification(SarifLevel::Warning, &caveat));
    }
    for (level, objection) in &run.objections {
        notifications.push(notification(*level, objection));
    }
    if run.results.len() > MOST_RESULTS {
        let rest = text::count(run.results.len() - MOST_RESULTS, "result");
        notifications
            .push(notification(SarifLevel::Warning, &format!("Left out for size: {rest}.")));
        run.results.truncate(MOST_RESULTS);
    }

    let mut fingerprints = HashMap::new();
    let mut results = Vec::new();
    for result in &run.results {
        run.roles.insert(result.role);
        results.push(result_json(result, &fingerprint(result, &mut fingerprints)));
    }
    let rules: Vec<Value> = run.roles.into_iter().map(rule).collect();
    let counts: Map<String, Value> =
        run.counts.into_iter().map(|(name, count)| (name.to_owned(), count.into())).collect();
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "implement",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            } },
            "automationDetails": { "id": run.automation_id },
            "invocations": [{
                // An unfinished review with no results must not read as a clean one.
                "executionSuccessful": report.has_verdict(),
                "toolExecutionNotifications": notifications,
            }],
            "results": results,
            "properties": {
                "status": report.status,
                "outcome": report.outcome.line,
                "commit": run.commit,
                "findings": counts,
            },
        }],
    })
}

fn review_run<'a>(report: &RunReport, review: &'a ReviewReport, objects: &Objects) -> SarifRun<'a> {
    let defects = defects_in_users_commit(review, objects).into_iter();
    SarifRun {
        automation_id: format!("implement/{}", report.id),
        commit: Some(&review.commits.users),
        counts: review.groups.iter().map(|count| (count.group.into(), count.count)).collect(),
        roles: review.roles.iter().collect(),
        results: defects.filter_map(|found| defect_result(found, &review.commits)).collect(),
        objections: objections(review),
    }
}

fn defect_result<'a>(
    found: DefectInCommit<'a>,
    commits: &ReviewCommits,
) -> Option<SarifResult<'a>> {
    let defect = found.defect;
    let raiser = defect.raisers.first()?;
    let level = match defect.set_aside {
        Some(_) => SarifLevel::Note,
        None => SarifLevel::of(defect.severity, defect.status.stands()),
    };
    let context = defect_context(&found, commits);
    Some(SarifResult {
        id: defect.id,
        role: &raiser.role,
        model: raiser.model.as_ref(),
        at: found.at.unwrap_or_else(|| found.cited.clone()),
        has_line: !defect.is_past_end,
        code: found.code,
        severity: defect.severity,
        level,
        outcome: defect.group.into(),
        // A result has no field for a title, so the title stays in the text.
        text: if defect.title.is_some() { &defect.whole_text } else { &defect.body },
        context,
        suppression: defect.set_aside.as_deref(),
    })
}

/// Who raised a defect, and what a reader of the user's commit must know about it.
fn defect_context(found: &DefectInCommit, commits: &ReviewCommits) -> String {
    let defect = found.defect;
    let raised = defect.id.map_or("Raised".to_owned(), |id| format!("{id}, raised"));
    let raisers: Vec<&str> = defect.raisers.iter().map(|raiser| raiser.label.as_str()).collect();
    let mut sentences =
        vec![format!("{raised} by {} in {}.", raisers.join(" and "), defect.when())];
    if defect.is_past_end {
        sentences.push(format!("It cites line {}, but there is no such line.", found.cited.line));
    }
    if defect.status == FindingStatus::NeedsHuman {
        sentences.push(format!("{}.", defect.status_name));
    }
    if defect.status == FindingStatus::Applied {
        sentences.push(format!("Fixed on {}, which has not landed.", commits.fix_branch));
    }
    if defect.head != commits.users && found.at.as_ref() != Some(found.cited) {
        sentences.push(format!("Cited as {} in commit {}.", found.cited, defect.head.short()));
    }
    for reply in &defect.replies {
        sentences.push(format!("{}: {}", reply.who, text::one_line(&reply.words, 300)));
    }
    sentences.join(" ")
}

fn objections(review: &ReviewReport) -> Vec<(SarifLevel, String)> {
    let mut objections = Vec::new();
    if let Some(round) = review.unanswered_round() {
        for check in round.failed_checks() {
            objections.push(format!("Check failed: {}", check.command));
        }
        for secret in round.secrets.iter().filter(|secret| !secret.is_dismissed) {
            objections.push(secret.text.clone());
        }
    }
    for defect in
        review.defects.iter().filter(|defect| defect.at.is_none() && defect.status.stands())
    {
        objections.push(format!("{}: {}", defect.raised_by(), defect.whole_text));
    }
    objections.into_iter().map(|objection| (SarifLevel::Error, objection)).collect()
}

fn pipeline_run<'a>(report: &RunReport, pipeline: &'a PipelineReport) -> SarifRun<'a> {
    let mut results = Vec::new();
    let mut objections = Vec::new();
    for raised in &pipeline.standing {
        let finding = &raised.finding;
        let level = SarifLevel::of(finding.severity, finding.blocking);
        let Some(at) = finding.at.clone() else {
            objections.push((level, format!("{}: {}", raised.source, finding.text)));
            continue;
        };
        results.push(SarifResult {
            id: finding.id,
            role: &raised.role,
            model: raised.model.as_ref(),
            at,
            has_line: true,
            code: None,
            severity: finding.severity,
            level,
            outcome: "standing",
            text: &finding.text,
            context: format!("Raised in {}.", raised.source),
            suppression: None,
        });
    }
    SarifRun {
        automation_id: format!("implement-pipeline/{}/{}", pipeline.id, report.id),
        commit: None,
        counts: vec![("standing", pipeline.standing.len()), ("earlier", pipeline.earlier.len())],
        roles: BTreeSet::new(),
        results,
        objections,
    }
}

fn result_json(result: &SarifResult, fingerprint: &str) -> Value {
    let text = text::clip(result.text, MOST_CHARACTERS);
    let markdown = format!(
        "{}\n{}",
        markdown_escape::quotation(&text),
        markdown_escape::words(&result.context)
    );
    let mut place = json!({ "artifactLocation": { "uri": relative_uri(&result.at.file) } });
    if result.has_line {
        place["region"] = json!({ "startLine": result.at.line.clamp(1, i32::MAX as u32) });
    }
    let mut suppressions = Vec::new();
    if let Some(reason) = result.suppression {
        suppressions.push(json!({
            "kind": "external",
            "status": "accepted",
            "justification": plain_text(reason),
        }));
    }
    json!({
        "ruleId": result.role,
        "level": result.level,
        "message": {
            "text": format!("{}\n\n{}", plain_text(&text), plain_text(&result.context)),
            "markdown": markdown,
        },
        "locations": [{ "physicalLocation": place }],
        "partialFingerprints": { "primaryLocationLineHash": fingerprint },
        "suppressions": suppressions,
        "properties": {
            "id": result.id,
            "outcome": result.outcome,
            "model": result.model,
            "severity": result.severity,
        },
    })
}

/// A hash of the role, the file and the line's code, so that it outlasts a model's rewording and
/// edits elsewhere in the file. `seen` counts the uses of each hash, to tell like lines apart.
fn fingerprint(result: &SarifResult, seen: &mut HashMap<String, u32>) -> String {
    let line = result.code.clone().unwrap_or_else(|| result.at.line.to_string());
    let mut hash = text::digest([result.role.as_str(), &result.at.file, &line].join("\0"));
    hash.truncate(16);
    let uses = seen.entry(hash.clone()).or_default();
    *uses += 1;
    format!("{hash}:{uses}")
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

fn notification(level: SarifLevel, message: &str) -> Value {
    json!({ "level": level, "message": { "text": plain_text(message) } })
}

/// The sanitiser for a SARIF message. Even a plain one can hold a link, written `[text](target)`.
fn plain_text(message: &str) -> String {
    text::printable(&text::clip(message, MOST_CHARACTERS)).replace("](", "] (")
}

/// A path, percent-encoded.
fn relative_uri(path: &str) -> String {
    let mut uri = String::new();
    for byte in path.trim_start_matches('/').bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}
