//! The results of `calibrate`, as text.

use super::figures::{self, cost, fraction_with_interval, median_time};
use super::tables::StatsTable;
use super::text::{add_paragraph, add_table};
use crate::base::text::{count, one_line};
use crate::measure::calibrate::{
    Accuracy, ByFinding, Estimate, JudgeResult, ReviewersResult, Summary,
};
use crate::measure::{Harvest, Rate, Usage};
use crate::report::terminal::{Page, Tone};

const REVIEWERS_LEGEND: &str = "Recall is the share of bad cases that were failed. Located counts those in which the defect was cited within three lines. True negatives are the good cases that were passed. By finding, any finding within three \
    lines of a defect matches it, whatever it says, so those figures are generous.";

/// How many of the cases that a model got wrong are named.
const MOST_NAMED: usize = 8;

pub fn judge_score(result: &JudgeResult, width: Option<usize>) -> String {
    let JudgeResult { judge, score, summary, .. } = result;
    let name = judge.label();
    let mut table = StatsTable::default();
    let cells = vec![
        ("true findings kept", fraction_with_interval(score.true_kept)),
        ("false findings struck", fraction_with_interval(score.false_struck)),
        ("no readable answer", score.no_answer.to_string()),
        ("median time", median_time(judge.usage)),
        ("cost", cost(judge.usage)),
    ];
    table.add_column(name.clone(), cells);

    let mut page = Page::new(width);
    add_paragraph(&mut page, Tone::Plain, &corpus_line(summary));
    add_table(&mut page, &table);
    add_mistakes(&mut page, judge.class.as_str(), &score.wrong);
    page.blank();
    add_paragraph(&mut page, Tone::Dim, &footer(summary));
    if score.passed {
        let outcome = format!(
            "Passed: {name} may judge on this machine. Use it with `implement --judge {}`.",
            judge.class
        );
        page.prose(0, Tone::Good, &outcome);
    } else {
        let outcome = format!("Failed: {name} may not judge: {}.", score.shortfalls.join("; "));
        page.prose(0, Tone::Bad, &outcome);
    }
    page.finish()
}

pub fn reviewer_scores(result: &ReviewersResult, width: Option<usize>) -> String {
    let columns = score_columns(result);
    let mut page = Page::new(width);
    add_paragraph(&mut page, Tone::Plain, &corpus_line(&result.summary));
    page.prose(0, Tone::Strong, result.role.as_str());
    add_table(&mut page, &by_case_table(&columns));
    add_table(&mut page, &by_finding_table(&columns));
    if result.reviewers.len() > 1 {
        add_paragraph(&mut page, Tone::Plain, &effective_votes(result));
    }
    for score in &result.reviewers {
        add_mistakes(&mut page, score.reviewer.class.as_str(), &score.accuracy.wrong);
    }
    page.blank();
    page.prose(0, Tone::Dim, &format!("{REVIEWERS_LEGEND} {}", footer(&result.summary)));
    page.finish()
}

/// The scores of one reviewer, or of all of them together.
struct ScoreColumn<'a> {
    name: &'a str,
    model: String,
    accuracy: &'a Accuracy,
    by_finding: &'a ByFinding,
    usage: Usage,
}

fn score_columns(result: &ReviewersResult) -> Vec<ScoreColumn<'_>> {
    let mut columns = Vec::new();
    for score in &result.reviewers {
        columns.push(ScoreColumn {
            name: score.reviewer.class.as_str(),
            model: score.reviewer.model.to_string(),
            accuracy: &score.accuracy,
            by_finding: &score.by_finding,
            usage: score.reviewer.usage,
        });
    }
    if columns.len() > 1 {
        let usage = Usage::total(columns.iter().map(|column| column.usage));
        columns.push(ScoreColumn {
            name: "together",
            model: "stricter verdict".to_owned(),
            accuracy: &result.set.by_case.accuracy,
            by_finding: &result.set.by_finding,
            usage,
        });
    }
    columns
}

fn by_case_table(columns: &[ScoreColumn]) -> StatsTable {
    let mut table = StatsTable::default();
    for column in columns {
        let accuracy = column.accuracy;
        let cells = vec![
            ("model", column.model.clone()),
            ("recall", fraction_with_interval(accuracy.recall)),
            ("located", fraction_with_interval(accuracy.located)),
            ("true negatives", fraction_with_interval(accuracy.true_negative_rate)),
            ("no verdict", accuracy.no_verdict.to_string()),
            ("median time", median_time(column.usage)),
            ("cost", cost(column.usage)),
        ];
        table.add_column(column.name.to_owned(), cells);
    }
    table
}

fn by_finding_table(columns: &[ScoreColumn]) -> StatsTable {
    let mut table = StatsTable::default();
    for column in columns {
        let scores = &column.by_finding.findings_by_block_on;
        let levels = [("low", &scores.low), ("medium", &scores.medium), ("high", &scores.high)];
        for (block_on, score) in levels {
            table.add_row(vec![
                ("By finding", column.name.to_owned()),
                ("block_on", block_on.to_owned()),
                ("matched", format!("{}/{}", score.counts.matched, score.counts.expected)),
                ("reported", score.counts.reported.to_string()),
                ("precision", estimate(score.precision)),
                ("recall", estimate(score.recall)),
                ("F1", estimate(score.f1)),
            ]);
        }
    }
    table
}

fn estimate(Estimate { value, low, high }: Estimate) -> String {
    figures::interval(Rate { value, low, high, ..Rate::default() })
}

fn effective_votes(result: &ReviewersResult) -> String {
    let voters = result.reviewers.len();
    match (result.set.by_case.phi, result.set.by_case.effective_votes) {
        (Some(phi), Some(votes)) => format!(
            "Their errors correlate at phi {phi:.2}, so these {voters} reviewers are worth \
             {votes:.2} effective votes."
        ),
        (Some(phi), None) => {
            format!("Their errors cancel exactly (phi {phi:.2}), so effective votes are undefined.")
        }
        (None, _) => "Effective votes are undefined: they need two reviewers that are each \
                      sometimes right and sometimes wrong."
            .to_owned(),
    }
}

fn corpus_line(summary: &Summary) -> String {
    let name = summary.corpus.as_deref().unwrap_or("the starter corpus, which is model-labelled");
    let cases = count(summary.cases, "case");
    format!("{cases} ({} bad, {} good) from {name}", summary.bad, summary.good)
}

fn add_mistakes(page: &mut Page, who: &str, cases: &[String]) {
    if cases.is_empty() {
        return;
    }
    let mut names: Vec<String> =
        cases.iter().take(MOST_NAMED).map(|case| figures::name(case)).collect();
    if cases.len() > MOST_NAMED {
        names.push(format!("and {} more", cases.len() - MOST_NAMED));
    }
    page.prose(0, Tone::Plain, &format!("{who} got wrong: {}", names.join(", ")));
}

fn footer(summary: &Summary) -> String {
    let answers = one_line(&summary.answers.to_string_lossy(), 1000);
    format!("Brackets hold 95% intervals. The prompts and answers are in {answers}")
}

/// What `harvest` found, and how far to trust it.
pub fn harvest_note(harvest: &Harvest) -> String {
    let commits = count(harvest.commits, "commit");
    if harvest.cases.is_empty() {
        return format!(
            "no cases: there is no small, focused fix in {commits}, and no marked finding"
        );
    }
    // Each fix gives two cases: the commit that brought the bug in, and the fix.
    format!(
        "{}: {} from small fixes in {commits}, {} from marks. Labels from history are noisy: the \
         commit that last changed a line may not have caused the bug, and a fix's subject may not describe it. Read the cases, and \
         delete the doubtful ones",
        count(harvest.cases.len(), "case"),
        harvest.fixes * 2,
        harvest.marks,
    )
}
