//! A run laid out as one HTML page, with no script and nothing fetched. The layout itself is in
//! `templates/`, and the template engine escapes every value.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;

use super::model::defects::DefectReport;
use super::model::pipeline::PipelineReport;
use super::model::review::ReviewReport;
use super::model::wording::Costs;
use super::model::{ReportBody, RunOutcome, RunReport};
use super::prose::{inert_events, pieces};
use super::served::LiveParts;
use super::sources::{SourceReader, diff_line_tone};
use super::terminal::Tone;
use crate::base::{Error, Result, RunId, Stage, text};
use crate::git::Objects;

pub const STYLESHEET: &str = include_str!("templates/page.css");

/// A name that ends in `.html` turns escaping on.
const TEMPLATES: [(&str, &str); 14] = [
    ("page.css", STYLESHEET),
    ("timeline.css", include_str!("templates/timeline.css")),
    ("page.html", include_str!("templates/page.html")),
    ("prose.html", include_str!("templates/prose.html")),
    ("forms.html", include_str!("templates/forms.html")),
    ("review.html", include_str!("templates/review.html")),
    ("pipeline.html", include_str!("templates/pipeline.html")),
    ("run.html", include_str!("templates/run.html")),
    ("defect.html", include_str!("templates/defect.html")),
    ("lists.html", include_str!("templates/lists.html")),
    ("branches.html", include_str!("templates/branches.html")),
    ("history.html", include_str!("templates/history.html")),
    ("start.html", include_str!("templates/start.html")),
    ("stats.html", include_str!("templates/stats.html")),
];

/// The parts of a page that the served page puts into its own frame.
#[derive(Serialize)]
pub struct Fragment {
    style: String,
    body: String,
}

impl Fragment {
    pub fn of(page: &str) -> Self {
        Self {
            style: content_of(page, "style").unwrap_or_default(),
            body: content_of(page, "main").unwrap_or_default(),
        }
    }
}

pub fn to_html(report: &RunReport, objects: &Objects) -> Result<String> {
    render_run(report, objects, None)
}

/// What is inside the first `tag` of a page. All text is escaped, so that tag can only be ours.
fn content_of(page: &str, tag: &str) -> Option<String> {
    let (_, rest) = page.split_once(&format!("<{tag}>"))?;
    let (content, _) = rest.split_once(&format!("</{tag}>"))?;
    Some(content.to_owned())
}

/// The variables of `review.html` and `pipeline.html`.
#[derive(Serialize)]
struct RunPage<'a> {
    run: &'a RunId,
    outcome: &'a RunOutcome,
    caveats: Vec<String>,
    is_driven: bool,
    costs: &'a Costs,
    review: Option<&'a ReviewReport>,
    defects: Vec<(&'a DefectReport, DefectCode)>,
    pipeline: Option<&'a PipelineReport>,
    live: Option<LiveParts>,
}

/// The code beside a defect.
#[derive(Default, Serialize)]
struct DefectCode {
    /// The short id of the commit that `lines` are from.
    commit: String,
    lines: Vec<(usize, String)>,
    /// The nearest hunk of the change, and the hunks of the fix. Each line has its class before it.
    change: Vec<(&'static str, String)>,
    fix: Vec<(&'static str, String)>,
}

pub(super) fn render_run(
    report: &RunReport,
    objects: &Objects,
    live: Option<LiveParts>,
) -> Result<String> {
    let mut page = RunPage {
        run: &report.id,
        outcome: &report.outcome,
        caveats: report.all_caveats(),
        is_driven: report.is_driven,
        costs: &report.costs,
        review: None,
        defects: Vec::new(),
        pipeline: None,
        live,
    };
    match &report.body {
        ReportBody::Review(review) => {
            page.review = Some(review);
            page.defects = defects_with_code(review, objects, page.live.is_some());
            render("review.html", &page)
        }
        ReportBody::Pipeline(pipeline) => {
            page.pipeline = Some(pipeline);
            render("pipeline.html", &page)
        }
    }
}

/// The defects in the order of their groups. Only the served page shows the change at each.
fn defects_with_code<'a>(
    review: &'a ReviewReport,
    objects: &Objects,
    is_served: bool,
) -> Vec<(&'a DefectReport, DefectCode)> {
    let mut sources = SourceReader::new(objects, review.commits.filter.as_ref());
    let mut defects = Vec::new();
    for defect in &review.defects {
        let DefectReport { head, at: Some(at), .. } = defect else {
            defects.push((defect, DefectCode::default()));
            continue;
        };
        let mut change = None;
        if is_served && defect.is_in_the_change {
            change = sources.nearest_hunk(&review.commits.base, head, at);
        }
        let fix = defect.fix_commit.as_ref().and_then(|commit| sources.fix(head, commit, at));
        let code = DefectCode {
            commit: head.short().to_owned(),
            lines: sources.excerpt(head, at, defect.end_line),
            change: with_classes(&change.unwrap_or_default()),
            fix: with_classes(&fix.unwrap_or_default()),
        };
        defects.push((defect, code));
    }
    defects.sort_by_key(|(defect, _)| defect.group);
    defects
}

fn with_classes(hunks: &str) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    for line in hunks.lines() {
        let class = match diff_line_tone(line) {
            Tone::Good => "added",
            Tone::Bad => "removed",
            _ => "",
        };
        lines.push((class, line.to_owned()));
    }
    lines
}

/// Fills one of [`TEMPLATES`] from `variables`.
pub fn render(template: &str, variables: &impl Serialize) -> Result<String> {
    match fill(template, variables) {
        Ok(page) => Ok(text::printable(&page) + "\n"),
        Err(cause) => Err(Error::refused(
            Stage::State,
            format!("cannot make the page: {cause}"),
            "please report this as a bug",
        )),
    }
}

fn fill(template: &str, variables: &impl Serialize) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("pieces", |markdown: String| Value::from(Serde(pieces(&markdown))));
    environment
        .add_filter("document", |markdown: String| Value::from_safe_string(document(&markdown)));
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    environment.get_template(template)?.render(Serde(variables))
}

/// A model's Markdown as HTML that needs no more escaping.
fn document(markdown: &str) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, inert_events(markdown).into_iter());
    html
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_keeps_its_structure_and_nothing_in_it_is_active() {
        let html = document("# A\n\n<script>x</script>\n\n- [b](javascript:c) ![d](e) <img src=f>");
        assert_eq!(
            html,
            "<h3>A</h3>\n<p>&lt;script&gt;x&lt;/script&gt;\n</p>\n<ul>\n<li>b (javascript:c) d (e) &lt;img src=f&gt;</li>\n</ul>\n"
        );
    }
}
