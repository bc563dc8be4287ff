//! What `--dry-run` prints.

use super::overview::coverage;
use super::page::{Page, Tone};
use crate::base::text;
use crate::review::{Preview, PreviewSeat};
use crate::run::{Coverage, Work};

/// `feature: base 1a2b3c4d, head 5e6f7a8b, 3 files, at most 19 calls`, or `2 phases, at most 7 calls`.
pub fn work_text(work: &Work) -> String {
    let (what, most_calls) = match work {
        Work::Review { branch, base, head, files, most_calls } => {
            let (name, files) = (branch.as_deref().unwrap_or("HEAD"), text::count(*files, "file"));
            (format!("{name}: base {}, head {}, {files}", base.short(), head.short()), most_calls)
        }
        Work::Pipeline { phases, most_calls, .. } => (text::count(*phases, "phase"), most_calls),
    };
    format!("{what}, at most {}", text::count(*most_calls, "call"))
}

pub fn preview_text(page: &mut Page, preview: &Preview) {
    page.prose(0, Tone::Strong, &format!("Would review {}", work_text(&preview.work())));
    page.blank();
    let row = |seat: &PreviewSeat| {
        let size = match &seat.brief_bytes[..] {
            [] => String::new(),
            [bytes] => format!("brief {bytes} bytes"),
            parts => format!("{} briefs, {} bytes", parts.len(), parts.iter().sum::<usize>()),
        };
        let runner = seat.agent.runner.map(|runner| runner.to_string()).unwrap_or_default();
        vec![
            (Tone::Plain, seat.role.to_string()),
            (Tone::Plain, seat.agent.label()),
            (Tone::Dim, runner),
            (Tone::Dim, size),
        ]
    };
    page.table(2, &preview.seats.iter().map(row).collect::<Vec<_>>());
    page.blank();
    preview.checks.iter().for_each(|check| page.prose(0, Tone::Plain, &format!("Check: {check}")));
    if !preview.conventions.is_empty() {
        page.prose(0, Tone::Plain, &format!("Conventions: {}", preview.conventions.join(", ")));
    }
    for file in preview
        .files
        .iter()
        .filter(|file| !matches!(file.coverage, Coverage::Shown | Coverage::Earlier))
    {
        page.prose(
            0,
            Tone::Warning,
            &format!("Not read: {} ({})", file.path, coverage(file.coverage)),
        );
    }
    if let Some(paid) = &preview.carried_from {
        page.prose(
            0,
            Tone::Plain,
            &format!("Run {paid} has judged this change, so its verdicts would be carried."),
        );
    } else if let Some(earlier) = &preview.since {
        page.prose(
            0,
            Tone::Plain,
            &format!("Reviewers would read only what is new since run {earlier}."),
        );
    }
    let (round, most) =
        (text::count(preview.calls_per_round as usize, "call"), preview.pace.max_calls.value);
    page.prose(0, Tone::Plain, &format!("{round} for each review round. An unreadable answer costs one more, up to max_calls ({most})."));
    page.prose(0, Tone::Dim, "This was a dry run: nothing was called or written.");
}
