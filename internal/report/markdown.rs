//! A run laid out as a pull request comment: the outcome, then what stands, and the rest folded away.
//!
//! Text that is not ours goes through `markdown_escape`.

use super::markdown_escape::{code, document, quotation, quoted_code, suggestion, words};
use super::model::defects::{DefectReport, FindingGroup, ProofReport};
use super::model::pipeline::{DraftFinding, PipelineReport, TitledTable};
use super::model::review::{ReviewReport, RoundReport};
use super::model::wording::{AgentReport, finding_body, seat_name};
use super::model::{ReportBody, RunReport};
use crate::base::text;
use crate::run::{Defect, Finding, FindingStatus};

/// GitHub takes 65,536 characters, and a character is at least a byte. The difference is room for
/// the headings and for saying what was left out.
const ROOM_BYTES: usize = 60_000;

/// How many characters of each text are kept. They are tried in turn until the comment fits, since
/// many findings cut short serve better than a few in full.
const TEXT_LENGTHS: [usize; 3] = [3_000, 600, 160];

/// A pipeline's own text is what its comment is about, so it gets this many times the length.
const DELIVERABLE_SHARE: usize = 15;

pub fn to_markdown(report: &RunReport) -> String {
    to_markdown_beside(report, 0)
}

/// The same, for a comment of which `taken` bytes are used already.
pub fn to_markdown_beside(report: &RunReport, taken: usize) -> String {
    let mut markdown = String::new();
    for text_length in TEXT_LENGTHS {
        let mut comment = CommentWriter::new(text_length, ROOM_BYTES.saturating_sub(taken));
        match &report.body {
            ReportBody::Review(review) => write_review(&mut comment, report, review),
            ReportBody::Pipeline(pipeline) => write_pipeline(&mut comment, report, pipeline),
        }
        markdown = comment.markdown;
        if !comment.is_full {
            break;
        }
    }
    markdown
}

/// The comment on a line, with each of its defects. `applicable` gives the forge's word for a
/// suggestion that can be applied from this comment, such as `suggestion:-0+2`.
pub fn inline_comment(
    defects: &[&Defect],
    applicable: impl Fn(&Finding) -> Option<String>,
) -> String {
    let text_length = 4000.min(8000 / defects.len().max(1));
    let mut entries = Vec::new();
    for defect in defects {
        entries.push(inline_entry(defect, text_length, applicable(defect.lead.finding)));
    }
    let example = defects.first().and_then(|defect| defect.id).map(|id| format!("{id} "));
    format!(
        "{}\n\n<sub>If it is wrong, reply `/implement dismiss {}REASON`.</sub>",
        entries.join("\n\n---\n\n"),
        example.unwrap_or_default()
    )
}

fn inline_entry(defect: &Defect, text_length: usize, applicable: Option<String>) -> String {
    let finding = defect.lead.finding;
    let mut facts: Vec<String> = defect.id.iter().map(ToString::to_string).collect();
    if let Some(severity) = finding.severity {
        facts.push(format!("**{severity}**"));
    }
    if let Some(title) = &finding.title {
        facts.push(format!("**{}**", words(title)));
    }
    if defect.lead.status == FindingStatus::Question {
        facts.push("a question".to_owned());
    } else if !finding.blocking {
        facts.push("does not block".to_owned());
    }
    let mut entry = format!(
        "{}\n\n{}\n",
        facts.join(" · "),
        quotation(&text::clip(finding_body(finding), text_length))
    );
    if let Some(lines) = finding.suggestion.as_ref().filter(|lines| lines.len() <= text_length) {
        entry += &suggestion(lines, applicable.as_deref());
    }
    if let Some(proof) = defect.proof() {
        entry += &folded_proof(&ProofReport::of(proof), text_length);
    }
    let raisers: Vec<String> =
        defect.current().map(|raised| words(&seat_name(raised.by))).collect();
    entry + &format!("<sub>Raised by {}</sub>", raisers.join("; "))
}

/// A proof and its outputs, each cut to `length`.
fn folded_proof(proof: &ProofReport, length: usize) -> String {
    let script = quoted_code(&text::clip(&proof.script, length));
    let mut folded = format!("<details><summary>Proof: {}</summary>\n\n{script}\n", proof.summary);
    for output in &proof.outputs {
        folded += &format!("{}:\n{}\n", output.who, quoted_code(text::tail(&output.words, length)));
    }
    folded + "</details>\n\n"
}

/// A comment that stays within a forge's limit, and says what it left out.
struct CommentWriter {
    markdown: String,
    room: usize,
    /// How many characters of each text are kept.
    text_length: usize,
    /// Whether a text was cut short.
    has_clipped: bool,
    /// Whether an entry did not fit. No later entry is then added.
    is_full: bool,
}

impl CommentWriter {
    fn new(text_length: usize, room: usize) -> Self {
        Self { markdown: String::new(), room, text_length, has_clipped: false, is_full: false }
    }

    /// Adds our own short words, for which there is always room.
    fn paragraph(&mut self, markdown: &str) {
        self.markdown += markdown.trim_end();
        self.markdown += "\n\n";
    }

    fn open_fold(&mut self, title: &str) {
        self.paragraph(&format!("<details><summary>{title}</summary>"));
    }

    fn close_fold(&mut self) {
        self.paragraph("</details>");
    }

    /// Adds an entry for each item for as long as they fit, and then says how many did not.
    fn entries<T>(&mut self, items: &[T], noun: &str, entry: impl Fn(&mut Self, &T) -> String) {
        for (added, item) in items.iter().enumerate() {
            let entry = entry(self, item);
            self.is_full |= self.markdown.len() + entry.len() > self.room;
            if self.is_full {
                let rest = text::count(items.len() - added, noun);
                self.paragraph(&format!("\n*Left out for length: {rest}.*"));
                return;
            }
            self.markdown += &entry;
        }
    }

    fn bullets(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.entries(notes, "note", |_, note| format!("- {}\n", words(note)));
            self.markdown.push('\n');
        }
    }

    /// `header` and `rows` are Markdown, and end with a newline.
    fn table(&mut self, header: &str, rows: &[String]) {
        self.markdown += header;
        self.entries(rows, "row", |_, row| row.clone());
        self.markdown.push('\n');
    }

    fn clip(&mut self, text: &str, length: usize) -> String {
        let kept = text::clip(text, length);
        self.has_clipped |= kept != text;
        kept
    }

    /// The end of a command's output, which is where it says what failed.
    fn tail<'a>(&mut self, output: &'a str) -> &'a str {
        let kept = text::tail(output, self.text_length);
        self.has_clipped |= kept != output;
        kept
    }

    /// An entry with a model's text under `heading`, which is Markdown already.
    fn quote(&mut self, heading: &str, text: &str) -> String {
        format!("{heading}\n{}\n", quotation(&self.clip(text, self.text_length)))
    }
}

fn write_review(comment: &mut CommentWriter, report: &RunReport, review: &ReviewReport) {
    comment.paragraph(&format!("## Review: {}", report.outcome.heading));
    comment.paragraph(&words(&report.outcome.line));
    let counts: Vec<(&str, usize)> =
        review.groups.iter().map(|count| (count.label, count.count)).collect();
    write_counts(comment, &counts);
    let mut notes = report.all_caveats();
    if let Some(round) = review.rounds.last() {
        notes.extend_from_slice(&round.notes);
    }
    comment.bullets(&notes);

    for count in &review.groups {
        write_group(comment, review, count.group, count.count);
        if count.group == FindingGroup::Standing
            && let Some(round) = review.unanswered_round()
        {
            write_checks_and_secrets(comment, round);
        }
    }
    if !review.reviewer_notes.is_empty() {
        comment.open_fold("Reviewers' notes");
        comment.entries(&review.reviewer_notes, "note", |comment, note| {
            comment.quote(&words(&note.who), &note.words)
        });
        comment.close_fold();
    }

    let mut rows = Vec::new();
    for round in &review.rounds {
        for seat in &round.reviewers {
            let when = round.number.to_string();
            let verdict = seat.verdict.as_deref();
            rows.push(seat_row(&when, &seat.role, &seat.agent, verdict, seat.findings));
        }
    }
    write_seats(comment, "Reviewers and verdicts", &rows);
    write_footer(comment, report, &review.range);
}

/// `**3 findings:** 1 blocking, 2 applied.`
fn write_counts(comment: &mut CommentWriter, counts: &[(&str, usize)]) {
    let mut total = 0;
    let mut parts = Vec::new();
    for &(name, count) in counts {
        if count > 0 {
            total += count;
            parts.push(format!("{count} {name}"));
        }
    }
    if total > 0 {
        comment.paragraph(&format!("**{}:** {}.", text::count(total, "finding"), parts.join(", ")));
    }
}

fn write_group(
    comment: &mut CommentWriter,
    review: &ReviewReport,
    group: FindingGroup,
    findings: usize,
) {
    if findings == 0 {
        return;
    }
    let title = match group {
        FindingGroup::Standing => "Blocking",
        FindingGroup::Applied => "Applied by the fixer",
        FindingGroup::Unknown => "Outcome unknown",
        FindingGroup::Rejected => "Rejected by the fixer",
        FindingGroup::Struck => "Struck by the judge",
        FindingGroup::Dismissed => "Dismissed by a person",
        FindingGroup::Open => "Still open from earlier reviews",
        FindingGroup::Withdrawn => "Withdrawn, although the code is unchanged",
        FindingGroup::Noted => "Minor",
        FindingGroup::Closed => "Closed",
    };
    let is_folded = group > FindingGroup::Withdrawn;
    if is_folded {
        comment.open_fold(&format!("{title} ({findings})"));
    } else {
        comment.paragraph(&format!("### {title} ({findings})"));
    }
    let defects: Vec<_> = review.defects.iter().filter(|defect| defect.group == group).collect();
    comment.entries(&defects, "finding", |comment, defect| defect_entry(comment, defect));
    if is_folded {
        comment.close_fold();
    }
}

fn defect_entry(comment: &mut CommentWriter, defect: &DefectReport) -> String {
    let mut id_and_place = Vec::new();
    id_and_place.extend(defect.id.map(|id| format!("**{id}**")));
    id_and_place.extend(defect.at.as_ref().map(|at| code(&text::clip(&at.to_string(), 500))));

    let mut facts = vec![id_and_place.join(" ")];
    facts.extend(defect.severity.map(|severity| format!("**{severity}**")));
    facts.extend(defect.title.as_deref().map(words));
    if matches!(defect.status, FindingStatus::NeedsHuman | FindingStatus::Question) {
        facts.push(format!("**{}**", defect.status_name));
    }
    facts.extend(defect.misplaced.map(str::to_owned));
    facts.extend(defect.raisers.iter().map(|raiser| words(&raiser.name)));
    facts.push(defect.when());
    if defect.is_repeat {
        facts.push("raised before".to_owned());
    }

    let mut entry = comment.quote(&facts.join(" · "), &defect.body);
    if let Some(proof) = &defect.proof {
        entry += &folded_proof(proof, comment.text_length);
    }
    for reply in &defect.replies {
        entry += &comment.quote(&format!("{}:", reply.who), &reply.words);
    }
    entry
}

fn write_checks_and_secrets(comment: &mut CommentWriter, round: &RoundReport) {
    let checks: Vec<_> = round.failed_checks().collect();
    comment.entries(&checks, "failed check", |comment, check| {
        let output = comment.tail(check.output.as_deref().unwrap_or_default());
        let command = comment.clip(&check.command, comment.text_length);
        format!("**Check failed:** {}\n{}\n", code(&command), quoted_code(output))
    });
    comment.entries(&round.secrets, "secret", |comment, secret| {
        comment.quote("**Committed secret**", &secret.entry)
    });
}

fn write_pipeline(comment: &mut CommentWriter, report: &RunReport, pipeline: &PipelineReport) {
    comment.paragraph(&format!("## Pipeline: {}", report.outcome.heading));
    comment.entries(&pipeline.request, "input", |comment, (name, text)| {
        comment.quote(&format!("**{}**", words(name)), text)
    });
    comment.paragraph(&words(&report.outcome.line));
    let counts = [("blocking", pipeline.standing.len()), ("earlier", pipeline.earlier.len())];
    write_counts(comment, &counts);
    comment.bullets(&report.all_caveats());
    if !pipeline.for_a_person.is_empty() {
        comment.paragraph("### What needs a person");
        comment.bullets(&pipeline.for_a_person);
    }
    if !pipeline.standing.is_empty() {
        comment.paragraph(&format!("### Blocking ({})", pipeline.standing.len()));
        comment.entries(&pipeline.standing, "finding", draft_finding_entry);
    }
    if let Some(deliverable) = &pipeline.deliverable {
        comment.paragraph("## The text");
        comment.entries(&[&deliverable.markdown], "text", |comment, markdown| {
            document(&comment.clip(markdown, comment.text_length * DELIVERABLE_SHARE))
        });
    }
    for table in &pipeline.tables {
        write_table(comment, table);
    }
    if !pipeline.earlier.is_empty() {
        comment.open_fold(&format!("On earlier drafts ({})", pipeline.earlier.len()));
        comment.entries(&pipeline.earlier, "finding", draft_finding_entry);
        comment.close_fold();
    }

    let mut rows = Vec::new();
    for phase in &pipeline.phases {
        for round in &phase.rounds {
            let when = format!("{}, {}", phase.id, round.name);
            for seat in round.seats() {
                let answer = seat.answer.as_deref();
                rows.push(seat_row(&when, &seat.role, &seat.agent, answer, seat.findings.len()));
            }
        }
    }
    write_seats(comment, "Who was asked", &rows);
    write_footer(comment, report, &code(&pipeline.id));
}

fn draft_finding_entry(comment: &mut CommentWriter, raised: &DraftFinding) -> String {
    let finding = &raised.finding;
    let mut facts = Vec::new();
    facts.extend(finding.id.map(|id| format!("**{id}**")));
    facts.extend(finding.severity.map(|severity| format!("**{severity}**")));
    facts.extend(finding.at.as_ref().map(|at| code(&at.to_string())));
    facts.push(words(&raised.source));
    comment.quote(&facts.join(" · "), &finding.text)
}

fn write_table(comment: &mut CommentWriter, table: &TitledTable) {
    comment.paragraph(&format!("### {}", table.title));
    let rule = "---|".repeat(table.headings.len());
    let rows: Vec<String> = table.rows.iter().map(|row| table_row(row)).collect();
    comment.table(&format!("{}|{rule}\n", table_row(table.headings)), &rows);
}

fn table_row(cells: &[impl AsRef<str>]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| words(cell.as_ref())).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// The folded table of everyone who was asked.
fn write_seats(comment: &mut CommentWriter, title: &str, rows: &[String]) {
    if rows.is_empty() {
        return;
    }
    let header = "| Round | Role | Model | Answer | Findings | Time, cost |\n\
                  |---|---|---|---|--:|---|\n";
    comment.open_fold(title);
    comment.table(header, rows);
    comment.close_fold();
}

fn seat_row(
    when: &str,
    role: &str,
    agent: &AgentReport,
    answer: Option<&str>,
    findings: usize,
) -> String {
    let model = match (answer, &agent.doubt) {
        (Some(_), Some(doubt)) => format!("{}, {doubt}", agent.label),
        _ => agent.label.clone(),
    };
    let answer = match (answer, &agent.error) {
        (Some(answer), _) => answer.to_owned(),
        (None, Some(error)) => format!("none: {}", text::one_line(error, 200)),
        (None, None) => "none yet".to_owned(),
    };
    let cells = [when, role, &model, &answer].map(words);
    format!("| {} | {findings} | {} |\n", cells.join(" | "), agent.usage)
}

/// `subject` is Markdown already.
fn write_footer(comment: &mut CommentWriter, report: &RunReport, subject: &str) {
    if comment.has_clipped || comment.is_full {
        comment.paragraph("*Cut for length. `implement record --format html` has everything.*");
    }
    let runs = report.costs.runs.as_ref().map(|runs| format!(" over {runs}")).unwrap_or_default();
    comment.markdown += &format!(
        "<sub>implement run {} · {subject} · {} · {} · cost {}{runs}</sub>\n",
        code(report.id.as_str()),
        report.costs.calls,
        report.costs.time,
        report.costs.cost,
    );
}
