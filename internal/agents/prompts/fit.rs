//! Fitting a change and its background into a prompt limit. Whatever is cut says so.

use serde::Serialize;

use super::{About, SourceFile};
use crate::base::{Content, FileChange, Location, text};

/// Room kept free for what is added to a brief later: its return path, and a second ask.
pub(super) const SLACK: usize = 900;

/// The change as a template shows it.
#[derive(Clone, Default, Serialize)]
pub(super) struct Shown {
    pub files: String,
    pub diff: String,
}

pub(super) fn clipped(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let kept = &text[..text.floor_char_boundary(most)];
    format!("{kept}\n[{} more bytes left out for size]", text.len() - kept.len())
}

impl About {
    /// The bytes of what a review must have whole: the task, the context and the conventions.
    pub(super) fn essential_bytes(&self) -> usize {
        let guides = self.guidance.iter().chain(&self.context).map(|it| it.text.len() + WRAPPING);
        guides.chain(self.task.as_ref().map(String::len)).sum()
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
        if self.essential_bytes() > room {
            let each = room
                / (self.guidance.len() + self.context.len() + usize::from(self.task.is_some()));
            let guides = about.guidance.iter_mut().chain(&mut about.context).map(|it| &mut it.text);
            guides.chain(&mut about.task).for_each(|text| *text = clipped(text, each));
        }
        about
    }
}

pub(super) fn file_list(files: &[FileChange], dropped: &[String]) -> String {
    let line = |file: &FileChange| {
        let unread = match file.content {
            Content::Binary => "; binary, not shown",
            Content::Withheld => "; named like a secret, so withheld",
            Content::Excluded => "; excluded by the settings, not shown",
            Content::Text(_) if dropped.contains(&file.path) => "; a lock file, left out for size",
            Content::Text(_) => "",
        };
        format!("{} ({}{unread})\n", text::spelt_out(&file.path), file.summary)
    };
    files.iter().map(line).collect()
}

pub(super) fn heading(file: &FileChange) -> String {
    format!("=== {} ({})\n", text::spelt_out(&file.path), file.summary)
}

pub(super) fn section(file: &FileChange) -> Option<String> {
    file.hunks().map(|hunks| heading(file) + hunks)
}

pub(super) fn whole(files: &[FileChange]) -> Shown {
    Shown { files: file_list(files, &[]), diff: files.iter().filter_map(section).collect() }
}

/// As much of the change as `room` holds, the cited files first. Only for briefs that give no verdict.
pub(super) fn background(files: &[FileChange], cited: &[&Location], room: usize) -> Shown {
    let list = clipped(&file_list(files, &[]), room / 3);
    let mut room = room.saturating_sub(list.len());
    let mut ordered: Vec<&FileChange> = files.iter().collect();
    ordered.sort_by_cached_key(|file| !cited.iter().any(|at| at.file == file.path));
    let (mut diff, mut left_out) = (String::new(), 0);
    for section in ordered.into_iter().filter_map(section) {
        match room.checked_sub(section.len()) {
            Some(rest) => (room, diff) = (rest, diff + &section),
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        diff += &format!("[the diff of {} is left out for size]\n", text::count(left_out, "file"));
    }
    Shown { files: list, diff }
}

/// Files with numbered lines: whole if `room` holds them, else ever less around the cited lines.
pub(super) fn excerpts(
    sources: &[SourceFile],
    cited: &[&Location],
    room: usize,
) -> Vec<SourceFile> {
    let around = |reach: Option<u32>| -> Vec<SourceFile> {
        let excerpt = |source: &SourceFile| {
            let lines: Vec<u32> =
                cited.iter().filter(|at| at.file == source.path).map(|at| at.line).collect();
            let is_wanted = |number: u32| {
                reach.is_none_or(|reach| lines.iter().any(|line| line.abs_diff(number) <= reach))
            };
            let numbered = (1..).zip(source.text.lines()).filter(|(number, _)| is_wanted(*number));
            let text: String = numbered
                .map(|(number, line)| format!("{number:>5}  {}\n", text::spelt_out(line)))
                .collect();
            (!text.is_empty()).then(|| SourceFile { path: source.path.clone(), text })
        };
        sources.iter().filter_map(excerpt).collect()
    };
    let fits = |sources: &Vec<SourceFile>| {
        sources.iter().map(|source| source.text.len() + WRAPPING).sum::<usize>() <= room
    };
    [None, Some(60), Some(15), Some(3)].into_iter().map(around).find(fits).unwrap_or_default()
}

/// What the delimiters and name add to a block of data, at most.
pub(super) const WRAPPING: usize = 300;

/// Packs the diff into parts of about `room` bytes. A file is split only if no part can hold it,
/// then between hunks, then between lines; nothing is left out.
pub(super) fn parts<'a>(files: impl Iterator<Item = &'a FileChange>, room: usize) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for (file, hunks) in files.filter_map(|file| Some((file, file.hunks()?))) {
        let heading = heading(file);
        for piece in pieces(hunks, room.saturating_sub(heading.len()).max(room / 2)) {
            match parts.last_mut() {
                Some(part) if part.len() + heading.len() + piece.len() <= room => {
                    part.extend([&heading, piece])
                }
                _ => parts.push(heading.clone() + piece),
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
