//! The results of `calibrate`, as text.

use super::tables::{Column, Table};
use super::terminal::{add_table, paragraph};
use super::wording::{self, cost, counted, time};
use crate::base::text::{count, one_line};
use crate::measure::calibrate::{
    Accuracy, ByFinding, Estimate, FindingScore, JudgeResult, ReviewersResult, Summary,
};
use crate::measure::{Harvest, Rate, Usage};
use crate::report::{Page, Tone};

pub fn judge_score(result: &JudgeResult, width: Option<usize>) -> String {
    let (judge, score) = (&result.judge, &result.score);
    let mut page = Page::new(width);
    paragraph(&mut page, Tone::Plain, &corpus(&result.summary));
    let columns: [Column<JudgeResult>; 6] = [
        ("", |it| it.judge.label()),
        ("true findings kept", |it| counted(it.score.true_kept)),
        ("false findings struck", |it| counted(it.score.false_struck)),
        ("no readable answer", |it| it.score.no_answer.to_string()),
        ("median time", |it| time(it.judge.usage)),
        ("cost", |it| cost(it.judge.usage)),
    ];
    add_table(&mut page, &Table::of([result], &columns).transposed(), width);
    paragraph(
        &mut page,
        Tone::Plain,
        &wrong(judge.class.as_str(), &score.wrong).unwrap_or_default(),
    );
    paragraph(&mut page, Tone::Dim, &footer(&result.summary));
    let (name, class) = (judge.label(), &judge.class);
    if score.passed {
        let text = format!(
            "Passed: {name} may judge on this machine. Use it with `implement --judge {class}`."
        );
        page.prose(0, Tone::Good, &text);
    } else {
        let text = format!("Failed: {name} may not judge: {}.", score.shortfalls.join("; "));
        page.prose(0, Tone::Bad, &text);
    }
    page.finish()
}

/// One reviewer, or all of them together.
struct Scored<'a> {
    name: &'a str,
    model: String,
    accuracy: &'a Accuracy,
    by_finding: &'a ByFinding,
    usage: Usage,
}

pub fn reviewer_scores(result: &ReviewersResult, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    paragraph(&mut page, Tone::Plain, &corpus(&result.summary));
    page.prose(0, Tone::Strong, result.role.as_str());
    let columns: [Column<Scored>; 8] = [
        ("", |it| it.name.to_owned()),
        ("model", |it| it.model.clone()),
        ("recall", |it| counted(it.accuracy.recall)),
        ("located", |it| counted(it.accuracy.located)),
        ("true negatives", |it| counted(it.accuracy.true_negative_rate)),
        ("no verdict", |it| it.accuracy.no_verdict.to_string()),
        ("median time", |it| time(it.usage)),
        ("cost", |it| cost(it.usage)),
    ];
    add_table(&mut page, &Table::of(&scored(result), &columns).transposed(), width);
    add_table(&mut page, &by_finding(&scored(result)), width);
    paragraph(&mut page, Tone::Plain, &votes(result).unwrap_or_default());
    let mistakes = (result.reviewers.iter())
        .filter_map(|it| wrong(it.reviewer.class.as_str(), &it.accuracy.wrong));
    paragraph(&mut page, Tone::Plain, &Vec::from_iter(mistakes).join("\n"));
    let legend = "Recall is the bad cases failed; located, those citing the defect within three lines; \
                  true negatives, the good cases passed. By finding, any finding within three lines of a defect matches it, \
                  whatever it says, so those figures are generous.";
    page.prose(0, Tone::Dim, &format!("{legend} {}", footer(&result.summary)));
    page.finish()
}

fn by_finding(scored: &[Scored]) -> Table {
    fn figure(Estimate { value, low, high }: Estimate) -> String {
        wording::interval(Rate { value, low, high, ..Rate::default() })
    }
    let levels = scored.iter().flat_map(|it| {
        let levels = &it.by_finding.findings_by_block_on;
        [("low", &levels.low), ("medium", &levels.medium), ("high", &levels.high)]
            .map(|(level, score)| (it.name, level, score))
    });
    let columns: [Column<(&str, &str, &FindingScore)>; _] = [
        ("By finding", |it| it.0.to_owned()),
        ("block_on", |it| it.1.to_owned()),
        ("matched", |it| format!("{}/{}", it.2.counts.matched, it.2.counts.expected)),
        ("reported", |it| it.2.counts.reported.to_string()),
        ("precision", |it| figure(it.2.precision)),
        ("recall", |it| figure(it.2.recall)),
        ("F1", |it| figure(it.2.f1)),
    ];
    Table::of(&Vec::from_iter(levels), &columns)
}

fn scored(result: &ReviewersResult) -> Vec<Scored<'_>> {
    let mut scored: Vec<Scored> = (result.reviewers.iter())
        .map(|it| Scored {
            name: it.reviewer.class.as_str(),
            model: it.reviewer.model.to_string(),
            accuracy: &it.accuracy,
            by_finding: &it.by_finding,
            usage: it.reviewer.usage,
        })
        .collect();
    if scored.len() > 1 {
        let usage = Usage::total(scored.iter().map(|it| it.usage));
        scored.push(Scored {
            name: "together",
            model: "stricter verdict".into(),
            accuracy: &result.set.by_case.accuracy,
            by_finding: &result.set.by_finding,
            usage,
        });
    }
    scored
}

fn votes(result: &ReviewersResult) -> Option<String> {
    let voters = Some(result.reviewers.len()).filter(|voters| *voters > 1)?;
    Some(match (result.set.by_case.phi, result.set.by_case.effective_votes) {
        (Some(phi), Some(votes)) => {
            format!("Their errors correlate at phi {phi:.2}, so these {voters} reviewers are worth {votes:.2} effective votes.")
        }
        (Some(phi), None) => format!("Their errors cancel exactly (phi {phi:.2}), so effective votes are undefined."),
        (None, _) => "Effective votes are undefined: they need two reviewers that are each sometimes right and sometimes wrong.".into(),
    })
}

fn corpus(summary: &Summary) -> String {
    let name = summary.corpus.as_deref().unwrap_or("the starter corpus, which is model-labelled");
    format!(
        "{} ({} bad, {} good) from {name}",
        count(summary.cases, "case"),
        summary.bad,
        summary.good
    )
}

fn wrong(who: &str, cases: &[String]) -> Option<String> {
    const NAMED: usize = 8;
    let mut names: Vec<String> = cases.iter().take(NAMED).map(|it| wording::name(it)).collect();
    names.extend((cases.len() > NAMED).then(|| format!("and {} more", cases.len() - NAMED)));
    (!cases.is_empty()).then(|| format!("{who} got wrong: {}", names.join(", ")))
}

fn footer(summary: &Summary) -> String {
    let answers = one_line(&summary.answers.to_string_lossy(), 1000);
    format!("Brackets hold 95% intervals. The briefs and returns are in {answers}")
}

/// What `harvest` found, and how far to trust it.
pub fn harvest_note(harvest: &Harvest) -> String {
    let commits = count(harvest.commits, "commit");
    if harvest.cases.is_empty() {
        return format!(
            "no cases: there is no small, focused fix in {commits}, and no marked finding"
        );
    }
    format!(
        "{}: {} from small fixes in {commits}, {} from marks. Labels from history are noisy: a fix may \
         be incomplete, and its subject may not describe the defect. Read the cases, and delete the doubtful ones",
        count(harvest.cases.len(), "case"),
        harvest.fixes * 2,
        harvest.marks,
    )
}
