//! A reviewer's return: its verdict, its findings and its notes.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use super::findings;
use super::lines::{Line, lines};
use super::objects::{Quotable, has_verdict_key, objects};
use super::paths::{Paths, Tree};
use super::thinking::{ends_in_thought, visible};
use super::typed::Typed;
use super::words::{among, from_first_word, split_word, words};
use super::{prose, raised};
use crate::agents::answers::{Unreadable, Words};
use crate::base::{Location, Severity, limits, text};
use crate::run::{Finding, Verdict};

/// More objects than this before the last are not looked up in the brief, which takes time.
const MOST_QUOTATIONS: usize = 16;

/// What a reviewer was asked, as far as that bears on reading its return.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub tree: &'a dyn Tree,
    /// Where the reviewer saw the files, for citations by absolute path.
    pub checkout: Option<&'a Path>,
    pub brief: &'a str,
    /// The code that ends the diff, if that was offered as a file.
    pub patch_code: Option<&'a str>,
    pub block_on: Severity,
    pub words: Words,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Return {
    pub verdict: Verdict,
    /// A failing return always has one that blocks.
    pub findings: Vec<Finding>,
    /// What stood beside a failing word. It is among the findings too.
    pub reason: Option<String>,
    pub notes: Option<String>,
}

impl std::fmt::Display for Return {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.verdict.word())
    }
}

/// A text that came back for a call before its last one.
#[derive(Clone, Debug)]
pub struct EarlierAnswer {
    pub text: String,
    /// Whether it was cut off, or all its tool calls failed. It then gave no verdict, whatever it says.
    pub call_failed: bool,
}

/// Reads a return. `earlier` are the seat's answers before it: what an unreadable one cited as a
/// finding is not undone by asking again.
pub fn read_return(
    text: &str,
    earlier: &[EarlierAnswer],
    asked: &Asked,
) -> Result<Return, Unreadable> {
    let mut paths = Paths::new(asked.tree, asked.checkout);
    let mut found = read(text, asked, &mut paths)?;
    for EarlierAnswer { text, call_failed } in earlier {
        if read(text, asked, &mut paths).is_ok_and(|old| old.verdict.passed() || !call_failed) {
            continue;
        }
        let text = visible(text);
        let left_out = raised::left_out(&text, &found.findings, &mut paths);
        if found.verdict.passed() {
            // What we made of prose is a guess, which may cost the pass but does not fail the seat.
            if left_out
                .iter()
                .all(|finding| finding.severity < Some(asked.block_on) || finding.title.is_none())
            {
                ensure_upheld(&text, &found.findings, &mut paths)?;
                continue;
            }
            found.verdict = asked.words.fail;
        }
        for mut finding in left_out {
            finding.blocking = finding.severity.is_none_or(|severity| severity >= asked.block_on);
            found.findings.push(finding);
        }
    }
    if found.findings.len() > limits::FINDINGS {
        return Err(Unreadable::TooManyFindings);
    }
    Ok(found)
}

/// Refuses a pass whose `findings` leave out something that `text` raised.
fn ensure_upheld(text: &str, findings: &[Finding], paths: &mut Paths) -> Result<(), Unreadable> {
    let place = |finding: Finding| match (&finding.at, text::one_line(&finding.text, 120)) {
        (None, _) => "no particular line".to_owned(),
        (Some(at), said) if said.is_empty() => at.to_string(),
        (Some(at), said) => format!("{at} ({said})"),
    };
    let places: BTreeSet<String> =
        raised::left_out(text, findings, paths).into_iter().map(place).collect();
    match Vec::from_iter(places).join(", ") {
        places if places.is_empty() => Ok(()),
        places => Err(Unreadable::Withdrawn(text::clip(&places, 1500))),
    }
}

fn read(text: &str, asked: &Asked, paths: &mut Paths) -> Result<Return, Unreadable> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let found = match prose::plain_pass(text) {
        _ if text.is_empty() => Err(Unreadable::Empty),
        Some(_) if asked.patch_code.is_some() => Err(Unreadable::PatchUnread),
        Some(verdict) => Ok(Return { verdict, findings: Vec::new(), reason: None, notes: None }),
        None => read_typed(text, asked, paths),
    };
    found.or_else(|why| read_failure(text, asked, paths).ok_or(why))
}

fn read_typed(text: &str, asked: &Asked, paths: &mut Paths) -> Result<Return, Unreadable> {
    let mut spans = objects(text);
    let is_last =
        |span: &mut Range<usize>| matches!(text[span.end..].trim(), "" | "```" | "````" | "~~~");
    let span = spans.pop_if(is_last).ok_or(Unreadable::NoObject)?;
    let (before, object) = (&text[..span.start], &text[span]);
    if ends_in_thought(before) {
        return Err(Unreadable::StillThinking);
    }
    let typed = Typed::parse(object)?;
    let mut findings = typed.findings(paths);
    let analysis = typed.analysis.as_deref().unwrap_or_default().trim();
    let notes = typed.notes.clone().filter(|notes| !findings::says_none(notes));
    let said = || [analysis, notes.as_deref().unwrap_or_default()].join("\n\n").trim().to_owned();
    let verdict = (typed.decide(&mut findings, asked.block_on, asked.words))
        .ok_or_else(|| Unreadable::CannotReview(text::one_line(&said(), 500)))?;
    if verdict.passed() {
        ensure_upheld(&own_preamble(before, object, asked)?, &findings, paths)?;
        if asked
            .patch_code
            .is_some_and(|code| typed.patch_code.as_deref().map(str::trim) != Some(code))
        {
            return Err(Unreadable::PatchUnread);
        }
    } else if findings.is_empty() {
        findings.push(Finding::new(
            Some(said()).filter(|it| !it.is_empty()).unwrap_or_else(|| text.to_owned()),
        ));
    }
    Ok(Return { verdict, findings, reason: None, notes })
}

/// The reviewer's own words before a passing object. It refuses an object that is a quotation, or
/// that follows another verdict.
fn own_preamble(before: &str, object: &str, asked: &Asked) -> Result<String, Unreadable> {
    let brief = Quotable::new(asked.brief);
    if brief.has(object) {
        return Err(Unreadable::Quotation);
    }
    let mut own = visible(before);
    for span in objects(&own).into_iter().take(MOST_QUOTATIONS).rev() {
        if brief.has(&own[span.clone()]) {
            own.replace_range(span, "");
        }
    }
    let lines = lines(&own);
    let stated = prose::section(&lines, prose::Part::Verdict);
    let is_no_pass = |line: &Line| {
        let word = split_word(from_first_word(line.body)).0;
        !line.is_quoted() && !among(word, "pass ship approve approved")
    };
    // In a longer sentence, such words are as likely to describe the code.
    let is_refusal = |line: &Line| {
        !line.is_quoted() && raised::refuses(line.body) && words(line.body).count() <= 6
    };
    if has_verdict_key(&own)
        || lines.iter().any(is_refusal)
        || prose::failure(&lines).is_some()
        || stated.first().is_some_and(is_no_pass)
    {
        return Err(Unreadable::Several);
    }
    Ok(own)
}

/// A return that states a failing word, in prose or as the `verdict` of any JSON.
fn read_failure(text: &str, asked: &Asked, paths: &mut Paths) -> Option<Return> {
    let text = visible(text);
    let lines = lines(&text);
    let stated = || raised::loose_objects(&text).find_map(|it| it.failure(asked.words.fail));
    let (verdict, reason) = prose::failure(&lines).or_else(|| Some((stated()?, None)))?;
    let mut findings = raised::listed(&text, paths);
    let reason = reason.filter(|_| !findings.is_empty());
    findings.extend(reason.clone().map(Finding::new));
    if findings.is_empty() {
        findings.push(Finding::new(text.trim().to_owned()));
    }
    Some(Return { verdict, findings, reason, notes: prose::notes(&text, &lines) })
}

/// What a return lists as findings, whatever its verdict is.
pub fn findings_of(text: &str, tree: &dyn Tree) -> Vec<Finding> {
    raised::listed(&visible(text), &mut Paths::new(tree, None))
}

/// What prose has under its notes.
pub fn notes_of(text: &str) -> Option<String> {
    let text = visible(text);
    prose::notes(&text, &lines(&text))
}

/// Whether a return cites a place that is not among `found`, so that a fixer should read all of it.
pub fn cites_beyond_findings(text: &str, found: &BTreeSet<&Location>, tree: &dyn Tree) -> bool {
    let (text, mut paths) = (visible(text), Paths::new(tree, None));
    let (mut prose, mut from) = (String::new(), 0);
    for span in objects(&text).into_iter().chain(std::iter::once(text.len()..text.len())) {
        prose.push_str(&text[from..span.start]);
        from = span.end;
    }
    let cited = findings::cited(&lines(&prose), &mut paths).into_iter().map(|(at, _)| at);
    let mut places =
        cited.chain(raised::salvaged(&text, &mut paths).into_iter().filter_map(|it| it.at));
    !found.is_empty() && places.any(|at| !found.contains(&at))
}

/// The return of an agent that wrote several messages. That is its last, unless the last says less
/// than a review before it. No earlier message can make it a pass.
pub fn whole_return(earlier: &[String], last: String) -> String {
    if earlier.is_empty() {
        return last;
    }
    let asked = Asked {
        tree: &BTreeSet::new(),
        checkout: None,
        brief: "",
        patch_code: None,
        block_on: Severity::Medium,
        words: Words::VOTE,
    };
    let has_place = |text: &str| findings_of(text, asked.tree).iter().any(|it| it.at.is_some());
    let read = |text: &str| read_return(text, &[], &asked).map(|it| it.verdict.passed());
    let ending = read(&last);
    if ending == Ok(false) && has_place(&last) {
        return last;
    }
    let review = earlier.iter().rfind(|text| match (read(text), &ending) {
        (Ok(true), _) | (Err(_), Ok(true)) => false,
        (Ok(false), Err(_)) => true,
        _ => has_place(text),
    });
    match review {
        // With a line of ours at its end, the text can fail but never pass.
        Some(review) => {
            format!("{review}\n\n## Later\n\n{last}\n\n(The agent's last message ends here.)")
        }
        None => last,
    }
}
