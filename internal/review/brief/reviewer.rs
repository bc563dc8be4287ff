//! A reviewer's brief. A reviewer gives a verdict, so no code in it is ever clipped.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::fit::{self, SLACK, Shown};
use super::{About, Item, PromptLimits, list, render};
use crate::shared::{CommitId, Error, FileChange, Result, Role, Stage, text};

/// A part with less diff than this would be nearly all instructions.
const LEAST_ROOM: usize = 600;

/// What one role looks for.
#[derive(Clone, Debug, Serialize)]
pub struct RoleBrief {
    name: String,
    text: String,
}

impl RoleBrief {
    /// `text` is the repository's own for the role, where it has one.
    pub fn new(role: &Role, text: Option<&str>) -> Self {
        let bundled = match role.as_str() {
            "security-reviewer" => include_str!("../templates/roles/security-reviewer.md"),
            _ => include_str!("../templates/roles/ruthless-reviewer.md"),
        };
        Self {
            name: role.to_string(),
            text: text.unwrap_or(bundled).to_owned(),
        }
    }
}

pub struct Review<'a> {
    pub role: &'a RoleBrief,
    pub about: &'a About,
    pub base: &'a CommitId,
    /// The checks that have passed.
    pub checks: &'a [String],
    pub earlier: &'a [Item],
    pub files: &'a [FileChange],
    /// Where the caller will put [`Briefs::patch`].
    pub patch_file: &'a Path,
}

#[derive(Default)]
pub struct Briefs {
    /// One brief, or several that each need a verdict.
    pub parts: Vec<String>,
    /// The diff, when the brief only points to it.
    pub patch: Option<Patch>,
    /// Lock files left out for size.
    pub dropped: Vec<String>,
}

/// A diff that is offered as a file. Its last line has a code that is nowhere else, so a reviewer who
/// gives it back has at least opened the file and come to its end.
#[derive(Clone)]
pub struct Patch {
    pub text: String,
    pub code: String,
}

impl Patch {
    fn of(files: &[FileChange]) -> Self {
        let diff = super::diff_text(files);
        let code = format!("{:.12}", text::digest(&diff));
        let text = format!("{diff}\nThe diff ends here. patch_code: {code}\n");
        Self { text, code }
    }
}

impl Review<'_> {
    pub fn briefs(&self, reader: PromptLimits) -> Result<Briefs> {
        let limit = reader.limit.saturating_sub(SLACK);
        let brief = |about: &About,
                     earlier: &str,
                     shown: &Shown,
                     patch_file: Option<&Path>,
                     (part, parts)| {
            let patch_file = patch_file.map(|path| path.display().to_string());
            let values = json!({
                           "role": self.role, "about": about, "shown": shown, "tools": reader.tools,
                           "base": self.base, "checks": self.checks,
            "earlier": earlier, "patch_file": patch_file, "part": part, "parts": parts,
                       });
            render(include_str!("../templates/reviewer.md"), values)
        };
        let whole = fit::whole(self.files);
        if whole.diff.len() < limit {
            let brief = brief(
                self.about,
                &list(self.earlier, usize::MAX),
                &whole,
                None,
                (1, 1),
            )?;
            if brief.len() <= limit {
                return Ok(Briefs {
                    parts: vec![brief],
                    ..Briefs::default()
                });
            }
        }

        let share = limit / 16;
        let about = self.about.within(share);
        let earlier = fit::clipped(
            &list(self.earlier, (share / self.earlier.len().max(1)).max(200)),
            3 * share,
        );
        if reader.tools {
            let shown = Shown {
                files: fit::clipped(&whole.files, 4 * share),
                diff: String::new(),
            };
            let parts = vec![brief(
                &about,
                &earlier,
                &shown,
                Some(self.patch_file),
                (1, 1),
            )?];
            let patch = Some(Patch::of(self.files));
            return Ok(Briefs {
                parts,
                patch,
                dropped: Vec::new(),
            });
        }

        let locks: Vec<String> = self.lock_files().map(|file| file.path.clone()).collect();
        let listed =
            |dropped: &[String]| fit::clipped(&fit::file_list(self.files, dropped), 2 * share);
        let frame = Shown {
            files: listed(&locks),
            diff: "\n".into(),
        };
        let room = limit.saturating_sub(brief(&about, &earlier, &frame, None, (1000, 1000))?.len());
        if room < LEAST_ROOM {
            return Err(Error::refused(
                Stage::Review,
                format!(
                    "a prompt limit of {} bytes leaves no room for the diff",
                    reader.limit
                ),
                "give the model a larger context, and set the provider's `context_tokens` to match",
            ));
        }
        let (diffs, dropped) = self.split(room);
        let (files, count) = (listed(&dropped), diffs.len());
        let parts = (1..).zip(diffs).map(|(part, diff)| {
            brief(
                &about,
                &earlier,
                &Shown {
                    files: files.clone(),
                    diff,
                },
                None,
                (part, count),
            )
        });
        Ok(Briefs {
            parts: parts.collect::<Result<_>>()?,
            patch: None,
            dropped,
        })
    }

    fn lock_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files
            .iter()
            .filter(|file| file.is_lock_file() && file.hunks().is_some())
    }

    /// The diff in parts, and the lock files dropped because they would have cost another call.
    fn split(&self, room: usize) -> (Vec<String>, Vec<String>) {
        let mut parts = fit::parts(self.files.iter().filter(|file| !file.is_lock_file()), room);
        let Some(last) = parts.last_mut() else {
            return (fit::parts(self.files.iter(), room), Vec::new());
        };
        let mut dropped = Vec::new();
        for file in self.lock_files() {
            match fit::section(file).filter(|section| last.len() + section.len() <= room) {
                Some(section) => last.push_str(&section),
                None => dropped.push(file.path.clone()),
            }
        }
        (parts, dropped)
    }
}
