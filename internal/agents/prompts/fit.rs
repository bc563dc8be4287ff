//! What goes into a brief, and fitting it into a prompt limit. Whatever is cut says so.

use serde::{Deserialize, Serialize};

use crate::base::{Content, FileChange, Location, text};
use crate::run::Finding;

/// Room kept free for what is added to a brief later: its return path, and a second ask.
pub(super) const SLACK: usize = 900;

/// What the delimiters and name add to a block of data, at most.
const WRAPPING: usize = 300;

/// What the agent that gets a brief can take in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PromptLimits {
    /// Whether it can open files itself.
    pub tools: bool,
    /// Whether it is an agent of the host's, which runs code through `implement exec`.
    pub is_host: bool,
    /// The bytes of brief that fit.
    pub limit: usize,
}

/// A file's text, by its path in the repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

/// What a change is for, and the conventions that it should keep.
#[derive(Clone, Debug, Default, Serialize)]
pub struct About {
    pub task: Option<String>,
    pub messages: String,
    /// As of the base, so that a change cannot rewrite the rules it is held to.
    pub guidance: Vec<SourceFile>,
    /// The ticket or specification that the change must meet.
    pub context: Vec<SourceFile>,
    /// The dismissals and answers that touch the change.
    pub rulings: String,
    /// The commands that must pass before any reviewer is asked.
    pub checks: Vec<String>,
    /// Whether the checkout may lack files of the commit.
    pub is_sparse: bool,
}

impl About {
    /// The bytes of what a review must have whole: the task, the context and the conventions.
    pub(super) fn essential_bytes(&self) -> usize {
        let task = self.task.as_ref().map_or(0, String::len);
        task + wrapped_bytes(&self.guidance) + wrapped_bytes(&self.context)
    }

    /// With the commit messages and the rulings each cut to `most` bytes.
    pub(super) fn with_messages_within(&self, most: usize) -> Self {
        Self {
            messages: clipped(&self.messages, most),
            rulings: clipped(&self.rulings, most),
            ..self.clone()
        }
    }

    /// Cut to about `room` bytes, if it takes more. Only for briefs that give no verdict.
    pub(super) fn within(&self, room: usize) -> Self {
        let mut about = self.with_messages_within(room / 8);
        if self.essential_bytes() <= room {
            return about;
        }
        let count = self.guidance.len() + self.context.len() + usize::from(self.task.is_some());
        let each = room / count;
        for source in about.guidance.iter_mut().chain(&mut about.context) {
            source.text = clipped(&source.text, each);
        }
        about.task = about.task.map(|task| clipped(&task, each));
        about
    }
}

/// The most that `sources` take in a brief.
pub(super) fn wrapped_bytes(sources: &[SourceFile]) -> usize {
    sources.iter().map(|source| source.text.len() + WRAPPING).sum()
}

pub(super) fn clipped(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let kept = &text[..text.floor_char_boundary(most)];
    format!("{kept}\n[{} more bytes left out for size]", text.len() - kept.len())
}

/// A finding as a brief lists it. `history` is what became of it, or of the finding that it repeats.
pub(super) fn finding_entry(
    finding: &Finding,
    history: Option<String>,
    most_bytes: usize,
) -> String {
    let id = finding.id.map(|id| id.to_string()).unwrap_or_default();
    let mut entry = match &finding.at {
        Some(at) => format!("{id} at {}", text::spelt_out(&at.to_string())),
        None => format!("{id}, with no place"),
    };
    if let Some(severity) = finding.severity {
        entry += &format!(" ({severity})");
    }
    entry += &format!("\n{}", clipped(&finding.text, most_bytes));
    if let Some(proof) = &finding.proof {
        entry += &format!(
            "\nIts proof ({}), which is to print `{}`:\n{}",
            proof.summary(),
            proof.expect,
            clipped(&proof.script, most_bytes)
        );
    }
    if let Some(history) = history {
        entry += &format!("\n=> {}", clipped(&history, most_bytes));
    }
    entry
}

/// The change as a template shows it.
#[derive(Clone, Default, Serialize)]
pub(super) struct ShownChange {
    pub files: String,
    pub diff: String,
}

impl ShownChange {
    pub fn whole(files: &[FileChange]) -> Self {
        Self { files: file_list(files, &[]), diff: files.iter().filter_map(file_diff).collect() }
    }

    /// As much as `room` holds, the cited files first. Only for briefs that give no verdict.
    pub fn within(files: &[FileChange], cited: &[&Location], room: usize) -> Self {
        let list = clipped(&file_list(files, &[]), room / 3);
        let room = room.saturating_sub(list.len());
        let mut ordered: Vec<&FileChange> = files.iter().collect();
        ordered.sort_by_cached_key(|file| !cited.iter().any(|at| at.file == file.path));
        let mut diff = String::new();
        let mut left_out = 0;
        for section in ordered.into_iter().filter_map(file_diff) {
            if diff.len() + section.len() <= room {
                diff += &section;
            } else {
                left_out += 1;
            }
        }
        if left_out > 0 {
            let files = text::count(left_out, "file");
            diff += &format!("[the diff of {files} is left out for size]\n");
        }
        Self { files: list, diff }
    }
}

/// A whole change as one text: the list of its files, then the diff with numbered lines.
pub fn diff_text(files: &[FileChange]) -> String {
    let whole = ShownChange::whole(files);
    format!("Changed files:\n{}\n{}", whole.files, whole.diff)
}

/// A line for each file. `dropped` are the lock files that are left out for size.
pub(super) fn file_list(files: &[FileChange], dropped: &[String]) -> String {
    let mut list = String::new();
    for file in files {
        let unread = match file.content {
            Content::Binary => "; binary, not shown",
            Content::Withheld => "; named like a secret, so withheld",
            Content::Excluded => "; excluded by the settings, not shown",
            Content::Text(_) if dropped.contains(&file.path) => "; a lock file, left out for size",
            Content::Text(_) => "",
        };
        list += &format!("{} ({}{unread})\n", text::spelt_out(&file.path), file.summary);
    }
    list
}

fn heading(file: &FileChange) -> String {
    format!("=== {} ({})\n", text::spelt_out(&file.path), file.summary)
}

/// A file's heading and hunks; `None` if its content is not shown.
pub(super) fn file_diff(file: &FileChange) -> Option<String> {
    file.hunks().map(|hunks| heading(file) + hunks)
}

/// Files with numbered lines: whole if `room` holds them, else ever less around the cited lines.
pub(super) fn excerpts(
    sources: &[SourceFile],
    cited: &[&Location],
    room: usize,
) -> Vec<SourceFile> {
    for radius in [None, Some(60), Some(15), Some(3)] {
        let excerpts: Vec<SourceFile> =
            sources.iter().filter_map(|source| excerpt(source, cited, radius)).collect();
        if wrapped_bytes(&excerpts) <= room {
            return excerpts;
        }
    }
    Vec::new()
}

/// The numbered lines within `radius` of a cited one, or all of them if there is no radius.
fn excerpt(source: &SourceFile, cited: &[&Location], radius: Option<u32>) -> Option<SourceFile> {
    let cited_lines: Vec<u32> =
        cited.iter().filter(|at| at.file == source.path).map(|at| at.line).collect();
    let mut text = String::new();
    for (number, line) in (1..).zip(source.text.lines()) {
        let is_wanted = match radius {
            Some(radius) => cited_lines.iter().any(|cited| cited.abs_diff(number) <= radius),
            None => true,
        };
        if is_wanted {
            text += &format!("{number:>5}  {}\n", text::spelt_out(line));
        }
    }
    if text.is_empty() { None } else { Some(SourceFile { path: source.path.clone(), text }) }
}

/// Packs the diff into parts of about `room` bytes. A file is split only if no part can hold it,
/// then between hunks, then between lines; nothing is left out.
pub(super) fn diff_in_parts<'a>(
    files: impl Iterator<Item = &'a FileChange>,
    room: usize,
) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for file in files {
        let Some(hunks) = file.hunks() else {
            continue;
        };
        let heading = heading(file);
        for piece in pieces(hunks, room.saturating_sub(heading.len()).max(room / 2)) {
            let section = format!("{heading}{piece}");
            match parts.last_mut() {
                Some(part) if part.len() + section.len() <= room => part.push_str(&section),
                _ => parts.push(section),
            }
        }
    }
    parts
}

fn pieces(mut hunks: &str, room: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while hunks.len() > room {
        let head = &hunks[..hunks.floor_char_boundary(room)];
        let cut = head.rfind("\n@@").or_else(|| head.rfind('\n')).map_or(head.len(), |end| end + 1);
        let (piece, rest) = hunks.split_at(cut);
        pieces.push(piece);
        hunks = rest;
    }
    pieces.push(hunks);
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::agents::seeded(200))]
        #[test]
        fn pieces_fit_and_lose_nothing(hunks in "(@@ h\n|[aé]{0,90}\n){0,30}", room in 8usize..200) {
            let pieces = super::pieces(&hunks, room);
            prop_assert!(pieces.iter().all(|piece| piece.len() <= room));
            prop_assert_eq!(pieces.concat(), hunks);
        }
    }
}
