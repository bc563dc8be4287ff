//! A reviewer's brief. A reviewer gives a verdict, so no code in it is ever clipped.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::fit::{self, About, PromptLimits, SLACK, ShownChange};
use super::template::render;
use crate::base::{CommitId, Content, Error, FileChange, Result, Role, Stage, secrets, text};
use crate::run::Finding;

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
            "security-reviewer" => include_str!("templates/roles/security-reviewer.md"),
            _ => include_str!("templates/roles/ruthless-reviewer.md"),
        };
        Self { name: role.to_string(), text: text.unwrap_or(bundled).to_owned() }
    }
}

/// What an incremental review is told of the pass that it builds on.
#[derive(Clone, Serialize, Deserialize)]
pub struct PreviousPass {
    files: String,
}

impl PreviousPass {
    pub fn new<'a>(files: impl Iterator<Item = &'a str>) -> Self {
        let files: String = files.map(|path| text::spelt_out(path) + "\n").collect();
        Self { files: fit::clipped(&files, 4000) }
    }
}

/// All that a reviewer is told.
pub struct ReviewPrompt<'a> {
    pub role: &'a RoleBrief,
    pub about: &'a About,
    pub base: &'a CommitId,
    /// The failed checks and the objections that fixes have answered.
    pub asked: &'a [String],
    pub earlier: &'a [Finding],
    pub since: Option<&'a PreviousPass>,
    /// Whether `files` ends with what a fixer changed.
    pub has_fixes: bool,
    pub files: &'a [FileChange],
    /// Where the caller will put [`Briefs::patch`].
    pub patch_file: &'a Path,
}

#[derive(Clone, Default)]
pub struct Briefs {
    /// One brief, or several that each need a verdict.
    pub parts: Vec<String>,
    /// The diff, when the brief only points to it.
    pub patch: Option<Patch>,
    /// Lock files left out for size.
    pub dropped: Vec<String>,
}

impl Briefs {
    /// One brief that has everything in it.
    pub fn single(brief: String) -> Self {
        Self { parts: vec![brief], ..Self::default() }
    }
}

/// A diff that is offered as a file. Its last line has a code that is nowhere else, so a reviewer who
/// gives it back has at least opened the file and come to its end.
#[derive(Clone)]
pub struct Patch {
    pub path: PathBuf,
    pub text: String,
    pub code: String,
}

impl Patch {
    /// `before` goes in front of the diff.
    fn new(path: PathBuf, before: &str, files: &[FileChange]) -> Self {
        let diff = secrets::mask(&(before.to_owned() + &fit::diff_text(files)));
        let code = format!("{:.12}", text::digest(&diff));
        let text = format!("{diff}\nThe diff ends here. patch_code: {code}\n");
        Self { path, text, code }
    }
}

/// What differs between the ways of fitting a review into a brief.
#[derive(Clone, Serialize)]
struct BriefLayout {
    about: About,
    earlier: String,
    asked: String,
    shown: ShownChange,
    patch_file: Option<String>,
    /// Whether the patch file has the task and the conventions too.
    is_all_offered: bool,
    part: usize,
    parts: usize,
}

impl ReviewPrompt<'_> {
    /// The findings of earlier rounds, each with what became of it.
    fn list_earlier(&self, most_each: usize) -> String {
        let mut entries = Vec::new();
        for finding in self.earlier {
            entries.push(fit::finding_entry(finding, Some(finding.outcome()), most_each));
        }
        entries.join("\n\n")
    }

    /// One brief if everything fits. Otherwise the background is cut short, and the diff is offered
    /// as a file to a reader with tools, or split into parts for one without.
    pub fn briefs(&self, reader: PromptLimits) -> Result<Briefs> {
        let limit = reader.limit.saturating_sub(SLACK);
        let mut layout = BriefLayout {
            about: self.about.clone(),
            earlier: self.list_earlier(usize::MAX),
            asked: self.asked.join("\n\n"),
            shown: ShownChange::whole(self.files),
            patch_file: None,
            is_all_offered: false,
            part: 1,
            parts: 1,
        };
        if layout.shown.diff.len() < limit {
            let brief = self.render(&layout, reader)?;
            if brief.len() <= limit {
                return Ok(Briefs::single(brief));
            }
        }
        let share = limit / 16;
        let each = (share / self.earlier.len().max(1)).max(200);
        layout.about = self.about.with_messages_within(share);
        layout.earlier = fit::clipped(&self.list_earlier(each), 3 * share);
        layout.asked = fit::clipped(&layout.asked, share);
        layout.shown = ShownChange {
            files: fit::clipped(&layout.shown.files, 2 * share),
            diff: String::new(),
        };
        if reader.tools { self.offered(layout, reader) } else { self.in_parts(layout, reader) }
    }

    fn render(&self, layout: &BriefLayout, reader: PromptLimits) -> Result<String> {
        let has_secrets = self
            .files
            .iter()
            .any(|file| matches!(file.content, Content::Withheld) || file.holds_secret);
        let mut values = json!(layout);
        values["role"] = json!(self.role);
        values["tools"] = json!(reader.tools);
        values["is_host"] = json!(reader.is_host);
        values["base"] = json!(self.base);
        values["has_fixes"] = json!(self.has_fixes);
        values["since"] = json!(self.since);
        values["has_secrets"] = json!(has_secrets);
        render(include_str!("templates/reviewer.md"), values)
    }

    /// A brief that points to a file with the diff, and with whatever else does not fit.
    fn offered(&self, mut layout: BriefLayout, reader: PromptLimits) -> Result<Briefs> {
        let mut path = self.patch_file.to_owned();
        layout.patch_file = Some(path.display().to_string());
        let mut brief = self.render(&layout, reader)?;
        let mut before = String::new();
        if brief.len() + SLACK > reader.limit && self.about.essential_bytes() > 0 {
            let background = r#"{% import "common" as common %}{{ common.background(about) }}{% include "context" %}"#;
            before = render(background, json!({ "about": layout.about }))?;
            layout.about = About { checks: layout.about.checks, ..About::default() };
            // Another seat of the round may be offered the diff alone.
            path.set_file_name("background-and-change.patch");
            layout.patch_file = Some(path.display().to_string());
            layout.is_all_offered = true;
            brief = self.render(&layout, reader)?;
        }
        Ok(Briefs {
            parts: vec![brief],
            patch: Some(Patch::new(path, &before, self.files)),
            dropped: Vec::new(),
        })
    }

    /// Briefs that each have the whole background, and a part of the diff.
    fn in_parts(&self, mut layout: BriefLayout, reader: PromptLimits) -> Result<Briefs> {
        // The room for the diff is what a part leaves when all else in it is at its longest.
        let locks: Vec<String> = self.lock_files().map(|file| file.path.clone()).collect();
        layout.shown = ShownChange { files: self.file_list(&locks, reader), diff: "\n".into() };
        layout.part = 1000;
        layout.parts = 1000;
        let room = reader.limit.saturating_sub(SLACK + self.render(&layout, reader)?.len());
        if room < LEAST_ROOM.max(reader.limit / 16) {
            let limit = reader.limit;
            let taken = self.about.essential_bytes();
            return Err(Error::refused(
                Stage::Review,
                format!(
                    "a prompt limit of {limit} bytes leaves no room for the diff, beside {taken} bytes of task, context and conventions"
                ),
                "shorten those, or give the model a larger context and set the provider's `context_tokens` to match",
            ));
        }
        let (diffs, dropped) = self.split(room);
        layout.shown.files = self.file_list(&dropped, reader);
        layout.parts = diffs.len();
        let mut parts = Vec::new();
        for (part, diff) in (1..).zip(diffs) {
            layout.part = part;
            layout.shown.diff = diff;
            parts.push(self.render(&layout, reader)?);
        }
        Ok(Briefs { parts, patch: None, dropped })
    }

    fn file_list(&self, dropped: &[String], reader: PromptLimits) -> String {
        fit::clipped(&fit::file_list(self.files, dropped), reader.limit / 8)
    }

    fn lock_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|file| file.is_lock_file() && file.hunks().is_some())
    }

    /// The diff in parts, and the lock files dropped because they would have cost another call.
    fn split(&self, room: usize) -> (Vec<String>, Vec<String>) {
        let mut parts =
            fit::diff_in_parts(self.files.iter().filter(|file| !file.is_lock_file()), room);
        let Some(last) = parts.last_mut() else {
            // A change to withheld files alone has no diff, and still needs a verdict.
            let mut parts = fit::diff_in_parts(self.files.iter(), room);
            parts.resize(parts.len().max(1), String::new());
            return (parts, Vec::new());
        };
        let mut dropped = Vec::new();
        for file in self.lock_files() {
            match fit::file_diff(file).filter(|section| last.len() + section.len() <= room) {
                Some(section) => last.push_str(&section),
                None => dropped.push(file.path.clone()),
            }
        }
        (parts, dropped)
    }
}
