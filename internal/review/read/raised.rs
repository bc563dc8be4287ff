//! What a text raises without being a usable return. A later pass must answer for it, so a wrong
//! guess here costs one more call and never a defect.

use std::sync::LazyLock;

use regex::Regex;

use super::findings::{self, Point};
use super::lines::lines;
use super::objects::{Loose, objects, severity_named};
use super::paths::Paths;
use super::words::{head, mentions};
use crate::shared::{Severity, text};

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"["'](file|line|severity)["']\s*:\s*["']?([^"',}\n]*)"#).expect("a valid pattern")
});

/// What a text lists as findings, in prose or in any JSON.
pub fn listed(text: &str, paths: &mut Paths) -> Vec<Point> {
    let mut points = findings::under_findings(text, &lines(text), paths);
    points.extend(loose_objects(text).flat_map(|it| it.points(paths)));
    points
}

pub fn loose_objects(text: &str) -> impl Iterator<Item = Loose> {
    let spans = objects(text).into_iter();
    spans.filter_map(|span| Loose::parse(&text[span]))
}

/// The findings of JSON that is broken, cut off or of another shape, with no more than their places.
pub fn salvaged(text: &str, paths: &mut Paths) -> Vec<Point> {
    let point = |piece: &str| {
        let field = |name: &str| {
            FIELD
                .captures_iter(piece)
                .find(|it| it[1] == *name)?
                .get(2)
                .map(|it| it.as_str())
        };
        let mut point = Point {
            severity: Some(severity_named(field("severity")?)),
            ..Point::default()
        };
        point.place(
            field("file"),
            field("line").and_then(|it| it.split('.').next()?.trim().parse().ok()),
            paths,
        );
        Some(point)
    };
    text.split('{').skip(1).filter_map(point).collect()
}

/// Whether a text turns the change down in words that are no verdict of ours.
pub fn refuses(text: &str) -> bool {
    let lower = text.to_lowercase();
    let phrases = [
        "not ship",
        "n't ship",
        "not merge",
        "not be merged",
        "not approve",
    ];
    text.contains("BLOCKER") || phrases.iter().any(|phrase| lower.contains(phrase))
}

/// The places of what `text` raises that `points` do not list at the same severity or a higher one.
pub fn withdrawn(text: &str, points: &[Point], paths: &mut Paths) -> Vec<String> {
    let (mut raised, is_refusal) = (listed(text, paths), refuses(text));
    raised.extend(salvaged(text, paths));
    if is_refusal {
        raised.extend(Point::default().at_each(findings::cited(&lines(text), paths)));
    }
    let unanswered =
        raised.into_iter().filter_map(|mut old| {
            if old.severity.is_none() && mentions(head(&old.text, 80), "high critical blocker") {
                old.severity = Some(Severity::High);
            }
            match &old.at {
                Some(at) => (!points.iter().any(|new| new.upholds(&old))).then(|| {
                    match text::one_line(&old.text, 120) {
                        said if said.is_empty() => at.to_string(),
                        said => format!("{at} ({said})"),
                    }
                }),
                None => {
                    let counts =
                        old.severity > Some(Severity::Low) || is_refusal && !old.text.is_empty();
                    let is_kept = points.iter().any(|new| new.severity >= old.severity);
                    (counts && !is_kept).then(|| "no particular line".to_owned())
                }
            }
        });
    unanswered.collect()
}
