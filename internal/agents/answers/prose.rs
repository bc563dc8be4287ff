//! Verdict words in prose: the one form that passes, the failing words, and the parts of a return.

use super::findings::says_none;
use super::lines::{Kind, Line};
use super::words::{
    after_phrase, among, from_first_word, has_words, head, next_word, plain, reason_after,
    skip_phrases,
};
use crate::run::Verdict;

/// The verdict of a return that says nothing but a pass. It lists what is allowed, and looks at the
/// text as it came, so that nothing can hide in a comment or in thinking.
pub fn plain_pass(text: &str) -> Option<Verdict> {
    let words = text.split(|c: char| c.is_whitespace() || "#*_:.-".contains(c));
    let mut words = words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase);
    let mut pass = None;
    while let Some(word) = words.next() {
        match (word.as_str(), pass) {
            ("analysis" | "findings" | "notes" | "verdict" | "none", _) => {}
            ("no", _) if words.next()? == "findings" => {}
            ("ship", None) => pass = Some(Verdict::Ship),
            ("approve" | "approved", None) => pass = Some(Verdict::Approve),
            _ => return None,
        }
    }
    pass
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Findings,
    /// `Problems`, `Critical issues`: the findings of a return that has no section of that name.
    Defects,
    Notes,
    Verdict,
    Other,
}

const QUALIFIERS: &str = "final|overall|my|review|security|new|key";
const GRADES: &str = "critical|major|minor|blocking|remaining|open|potential";
const NAMES: [(Part, &str); 5] = [
    (Part::Verdict, "verdict"),
    (Part::Findings, "findings|issues found|issues"),
    (Part::Defects, "problems|defects|bugs|blockers|concerns|vulnerabilities|required changes"),
    (Part::Notes, "notes"),
    (Part::Other, "analysis|summary|suggestions|recommendations|checks run|tests|strengths"),
];

/// The part of a return that a heading or a label opens, and the words beside the label.
pub fn label<'a>(line: &Line<'a>) -> Option<(Part, &'a str)> {
    let text = line.body.trim_start_matches(|c: char| !c.is_alphabetic());
    let own = skip_phrases(
        text.trim_start_matches(['h', '1', '2', '3']).strip_prefix('>').unwrap_or(text),
        QUALIFIERS,
    );
    let graded = skip_phrases(own, GRADES);
    let (part, rest) =
        NAMES.iter().find_map(|(part, names)| Some((*part, after_phrase(graded, names)?)))?;
    let aside = rest
        .trim_start()
        .strip_prefix('(')
        .and_then(|it| head(it, 80).find(')').map(|at| &it[at + 1..]));
    let rest = aside.unwrap_or(rest).trim_start_matches(['*', '_', ' ']);
    let is_label =
        rest.starts_with([':', '>', '|', '-', '—', '–', '=']) || !has_words(&plain(head(rest, 80)));
    let part =
        if part == Part::Findings && graded.len() < own.len() { Part::Defects } else { part };
    (is_label && !line.is_quoted()).then(|| (part, reason_after(rest.trim_start_matches('>'))))
}

/// The failing word that `text` starts with, if punctuation or the end follows it, and the rest.
pub fn leading_failure(text: &str) -> Option<(Verdict, &str)> {
    let words = "fix first|fixfirst|block|request changes|changes requested|needs input";
    let text = from_first_word(text);
    let rest = after_phrase(text, words)?;
    let is_set_off = next_word(rest).is_empty() || among(next_word(rest), "because until");
    let verdict = Verdict::from_word(&text[..text.len() - rest.len()])?;
    (is_set_off && !rest.trim_start().starts_with(['/', '|']) || !has_words(rest))
        .then_some((verdict, rest))
}

/// The first failing word that is stated, and the reason given with it. A word is stated beside or
/// under a `Verdict` label, in a ticked box, or at the start of a line that it has to itself or
/// leads in capitals.
pub fn failure(lines: &[Line]) -> Option<(Verdict, Option<String>)> {
    let mut is_under_label = false;
    for (position, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_quoted()) {
        let (is_labelled, text) = match label(line) {
            Some((Part::Verdict, rest)) => (true, rest),
            Some(_) => (false, ""),
            None => (is_under_label, line.body),
        };
        is_under_label =
            is_labelled && (!has_words(text) || line.kind == Kind::Item || text.contains('['));
        let ticked = ["[x]", "[X]", "☑"].iter().find_map(|tick| Some(text.split_once(tick)?.1));
        let words = ticked.unwrap_or(text).trim_start_matches("<b>");
        let is_withheld = ["[ ]", "☐", "~~", "+"].iter().any(|mark| words.starts_with(mark));
        let Some((verdict, rest)) = leading_failure(words).filter(|_| !is_withheld) else {
            continue;
        };
        let is_shouted = !words[..words.len() - rest.len()].contains(char::is_lowercase);
        if is_labelled
            || ticked.is_some()
            || line.kind != Kind::Item && (is_shouted || !has_words(rest))
        {
            let is_reason = |line: &&Line| {
                line.kind == Kind::Text && label(line).is_none() && !line.body.starts_with('[')
            };
            let below = lines[position + 1..].iter().take_while(is_reason).map(|line| line.body);
            let reason: Vec<&str> = [reason_after(rest)]
                .into_iter()
                .chain(below)
                .filter(|it| has_words(&plain(it)))
                .collect();
            return Some((verdict, Some(reason.join("\n")).filter(|it| !it.is_empty())));
        }
    }
    None
}

/// The lines under each label of `wanted`. A label's own line is among them if it has words beside it.
pub fn section<'a>(lines: &[Line<'a>], wanted: Part) -> Vec<Line<'a>> {
    let (mut found, mut opener) = (Vec::new(), None::<&Line>);
    for (position, line) in lines.iter().enumerate() {
        let labelled =
            label(line).filter(|(part, _)| line.kind != Kind::Row || *part == Part::Verdict);
        let numbering_goes_on = || {
            let mut below = lines[position + 1..].iter().take_while(|it| label(it).is_none());
            !line.is_heading() && below.find_map(Line::number) > Some(1)
        };
        let ends = |opener: &mut &Line| match (line.kind, opener.kind, labelled) {
            // `Notes:` may also be a field of one finding.
            (_, _, Some(_)) if line.indent > opener.indent + 1 => false,
            (_, _, Some((Part::Notes, _))) if numbering_goes_on() => false,
            (_, _, Some((Part::Findings | Part::Notes | Part::Verdict, _))) => true,
            (Kind::Heading(_), _, Some((Part::Other, _))) if opener.kind == Kind::Heading(1) => {
                true
            }
            (Kind::Heading(level), Kind::Heading(own), _) => {
                level <= own && after_phrase(line.body, "finding|issue").is_none()
            }
            (_, Kind::Heading(_), _) => false,
            (Kind::Heading(level), _, None) => level < 3,
            (_, _, labelled) => {
                labelled.is_some_and(|(part, rest)| part == Part::Other && rest.is_empty())
            }
        };
        opener.take_if(ends);
        match (opener, labelled) {
            (Some(_), _) => found.push(*line),
            (None, Some((part, rest))) if part == wanted => {
                opener = Some(line);
                found.extend(has_words(&plain(rest)).then(|| line.beside_label(rest)));
            }
            (None, _) => {}
        }
    }
    found
}

pub fn notes(text: &str, lines: &[Line]) -> Option<String> {
    let section = section(lines, Part::Notes);
    let notes = &text[section.first()?.at..section.last()?.end()];
    (!says_none(notes)).then(|| notes.to_owned())
}
