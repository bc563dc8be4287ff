//! The commit message in an implementer's report.

use super::without_thinking;
use crate::base::{secrets, text};

/// What follows the report's last `Commit message:`, or the code block there. `None` if it has none.
pub fn commit_message_in(report: &str) -> Option<String> {
    const LABEL: &str = "commit message";
    let report = without_thinking(report);
    let lines: Vec<&str> = report.lines().collect();
    let after_label = |line| {
        let line = str::trim_start_matches(line, ['#', '*', ' ']);
        let rest =
            line.get(LABEL.len()..).filter(|_| line[..LABEL.len()].eq_ignore_ascii_case(LABEL))?;
        let rest = rest.trim_start_matches('*').trim();
        rest.strip_prefix(':')
            .or(rest.is_empty().then_some(""))
            .map(|it| it.trim_start_matches('*'))
    };
    let (at, first) =
        lines.iter().enumerate().rev().find_map(|(at, line)| Some((at, after_label(*line)?)))?;
    let rest = [first].into_iter().chain(lines[at + 1..].iter().copied());
    let mut rest = rest.skip_while(|it| it.trim().is_empty()).peekable();
    let is_fenced = rest.next_if(|it| it.trim_start().starts_with("```")).is_some();
    let subject = text::one_line(rest.next()?.trim().trim_matches('`'), 200);
    let body =
        Vec::from_iter(rest.take_while(|it| !(is_fenced && it.starts_with("```")))).join("\n");
    let message = format!("{subject}\n\n{}", text::printable(&text::clip(body.trim(), 8000)));
    (!subject.is_empty()).then(|| secrets::mask(message.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::commit_message_in;

    #[test]
    fn the_usual_layouts_give_one_message() {
        for report in [
            "Done.\n\nCommit message:\nfeat: add x\n\nBecause.",
            "Done.\r\n**Commit message:** feat: add x\r\nBecause.\r\n",
            "## Commit message\n\n```text\nfeat: add x\n\nBecause.\n```\nBye.",
        ] {
            assert_eq!(commit_message_in(report).as_deref(), Some("feat: add x\n\nBecause."));
        }
        assert_eq!(commit_message_in("Commit messages are é hard.\nCommit message:"), None);
    }
}
