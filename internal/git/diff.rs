//! The change between two commits as a brief shows it: the files that differ, each with a summary
//! and numbered hunks.

use std::collections::BTreeSet;

use git2::{DiffLine, DiffOptions, Patch};

use super::objects::{EXECUTABLE, Objects, SUBMODULE, SYMLINK, TreeItem, unreadable};
use super::program::{lossy, nul_fields};
use super::redacted_files::learn_secrets;
use crate::base::limits::{DIFF_BYTES, MIB, RENAMES};
use crate::base::{
    CommitId, Content, DiffGap, Error, ErrorKind, FileChange, FileFilter, Result, secrets, text,
};

pub(super) const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// The width of the number and sign before each line of a hunk.
const MARGIN: usize = 7;

/// How many unchanged lines surround each hunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffContext {
    /// For an agent, which can open the file.
    Narrow = 3,
    /// For a model that sees nothing but its brief.
    Wide = 40,
}

/// A change that reviewers have read before.
pub struct Earlier<'a> {
    pub base: &'a CommitId,
    pub head: &'a CommitId,
    /// The files that do not count as read.
    pub unread: &'a BTreeSet<String>,
}

/// One file that differs between two commits. The two paths are equal unless it was renamed.
pub(super) struct Delta {
    pub old: FileVersion,
    pub new: FileVersion,
}

pub(super) struct FileVersion {
    pub path: String,
    /// `None` if the file does not exist on this side.
    item: Option<TreeItem>,
}

impl FileVersion {
    pub fn exists(&self) -> bool {
        self.item.is_some()
    }

    fn mode(&self) -> Option<i32> {
        self.item.map(|item| item.mode)
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        self.item.map(|item| item.oid) == other.item.map(|item| item.oid)
    }

    /// What a diff compares: nothing for an absent file, and for a submodule a line with its commit.
    pub fn bytes(&self, objects: &Objects) -> Result<Vec<u8>> {
        match self.item {
            None => Ok(Vec::new()),
            Some(TreeItem { mode: SUBMODULE, oid }) => {
                Ok(format!("Subproject commit {oid}\n").into_bytes())
            }
            Some(item) => Ok(objects.blob(item.oid, &self.path)?.content().to_vec()),
        }
    }

    /// Whether a partial clone has yet to fetch it.
    fn needs_fetching(&self, objects: &Objects) -> bool {
        self.item.is_some_and(|item| item.mode != SUBMODULE && !objects.has(item.oid))
    }
}

/// The files that differ between two commits, with renames as git finds them.
pub(super) fn deltas(objects: &Objects, from: &CommitId, to: &CommitId) -> Result<Vec<Delta>> {
    // Naming trees makes a missing commit our error, with its hint, and not git's.
    let old_tree = objects.tree_id(from)?;
    let new_tree = objects.tree_id(to)?;
    let listing = objects
        .git()
        .args(["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "-M", &format!("-l{RENAMES}")])
        .args(["--ignore-submodules=none", old_tree.as_str(), new_tree.as_str(), "--"])
        .bytes()?;
    let mut fields = nul_fields(&listing).map(lossy);
    let mut deltas = Vec::new();
    while let Some(header) = fields.next()
        && let Some(old_path) = fields.next()
    {
        let words: Vec<&str> = header.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_oid, new_oid, status] = words[..] else {
            continue;
        };
        let renamed_to = if status.starts_with('R') { fields.next() } else { None };
        let new_path = renamed_to.unwrap_or_else(|| old_path.clone());
        deltas.push(Delta {
            old: FileVersion { path: old_path, item: parse_item(objects, old_mode, old_oid)? },
            new: FileVersion { path: new_path, item: parse_item(objects, new_mode, new_oid)? },
        });
    }
    Ok(deltas)
}

/// Git gives mode 0 to the side on which a file does not exist.
fn parse_item(objects: &Objects, mode: &str, oid: &str) -> Result<Option<TreeItem>> {
    match i32::from_str_radix(mode, 8) {
        Ok(0) | Err(_) => Ok(None),
        Ok(mode) => Ok(Some(TreeItem { mode, oid: objects.oid(oid)? })),
    }
}

/// Every file that differs between two commits, lock files last.
pub fn changes(
    objects: &Objects,
    base: &CommitId,
    head: &CommitId,
    filter: &FileFilter,
    context: DiffContext,
) -> Result<Vec<FileChange>> {
    learn_secrets(objects, head, filter);
    let deltas = deltas(objects, base, head)?;
    let mut versions = deltas.iter().flat_map(|delta| [&delta.old, &delta.new]);
    if versions.any(|version| version.needs_fetching(objects)) {
        // This makes a partial clone fetch all that the diff needs in one request.
        let git = objects.git().args(["diff-tree", "-r", "--shortstat", "--no-textconv"]);
        git.args([base.as_str(), head.as_str(), "--"]).run()?;
    }
    let added = deltas.iter().filter(|delta| !delta.old.exists()).count();
    let deleted = deltas.iter().filter(|delta| !delta.new.exists()).count();
    match describe_all(objects, &deltas, filter, context) {
        Err(error) if error.kind == ErrorKind::OverLimit && added * deleted > RENAMES * RENAMES => {
            let hint = format!(
                "more than {RENAMES} files were added and deleted, so none counts as renamed; \
                 move files in a change that does not edit them"
            );
            Err(Error { hint, ..error })
        }
        result => result,
    }
}

/// What a reader of the `earlier` change has not seen of the one from `base` to `head`. A file that
/// the base itself has changed in between is given from `base` again.
pub fn changes_since(
    objects: &Objects,
    earlier: &Earlier,
    base: &CommitId,
    head: &CommitId,
    filter: &FileFilter,
    context: DiffContext,
) -> Result<Vec<FileChange>> {
    let changed_by_base = objects.tree_diff(earlier.base, base)?;
    let is_given_again = |path: &Vec<u8>| {
        changed_by_base.contains_key(path) || earlier.unread.contains(&lossy(path))
    };
    let mut files = objects.tree_diff(earlier.head, head)?;
    files.retain(|path, _| !is_given_again(path));
    files.extend(
        objects.tree_diff(base, head)?.into_iter().filter(|(path, _)| is_given_again(path)),
    );

    let mut deltas = Vec::new();
    for (path, pair) in files {
        deltas.push(Delta {
            old: FileVersion { path: lossy(&path), item: pair.old },
            new: FileVersion { path: lossy(&path), item: pair.new },
        });
    }
    describe_all(objects, &deltas, filter, context)
}

fn describe_all(
    objects: &Objects,
    deltas: &[Delta],
    filter: &FileFilter,
    context: DiffContext,
) -> Result<Vec<FileChange>> {
    for delta in deltas {
        if filter.withholds(&delta.old.path) {
            secrets::learn_file(&text::decode(&delta.old.bytes(objects).unwrap_or_default()));
        }
    }
    let mut bytes_left = DIFF_BYTES;
    let mut changes = Vec::new();
    for delta in deltas {
        changes.push(describe(objects, delta, filter, context, &mut bytes_left)?);
    }
    changes.sort_by_key(FileChange::is_lock_file);
    Ok(changes)
}

/// Takes the size of the file's hunks off `bytes_left`, and fails if they do not fit.
fn describe(
    objects: &Objects,
    delta: &Delta,
    filter: &FileFilter,
    context: DiffContext,
    bytes_left: &mut usize,
) -> Result<FileChange> {
    let Delta { old, new } = delta;
    let mut change = FileChange {
        path: new.path.clone(),
        summary: summary(delta),
        content: Content::Text(String::new()),
        lack: None,
        holds_secret: false,
    };
    if filter.withholds(&new.path) {
        return Ok(FileChange { content: Content::Withheld, ..change });
    }
    if filter.excluded.is_match(&old.path) && filter.excluded.is_match(&new.path) {
        return Ok(FileChange { content: Content::Excluded, ..change });
    }
    // Nobody has read a file that was kept from reviewers under its old name.
    let was_unread = filter.withholds(&old.path) || filter.excluded.is_match(&old.path);
    if old.has_same_content(new) && !was_unread {
        return Ok(change);
    }

    let old_bytes = decode_utf16(old.bytes(objects)?);
    let new_bytes = decode_utf16(new.bytes(objects)?);
    // A deleted file is judged by what it was.
    let latest = if new.exists() { new } else { old };
    let latest_bytes = if new.exists() { &new_bytes } else { &old_bytes };
    if is_binary(latest_bytes) {
        return Ok(FileChange { content: Content::Binary, ..change });
    }
    let old_text: &[u8] = if was_unread || is_binary(&old_bytes) { &[] } else { &old_bytes };
    let Some(hunks) = hunks_within(old_text, &new_bytes, context, *bytes_left)? else {
        return Err(Error::over_limit(
            format!("the diff is over the limit of {} MiB, at {}", DIFF_BYTES / MIB, new.path),
            "list generated files under review.exclude, or review fewer commits with --base REV",
        ));
    };
    *bytes_left -= hunks.len();

    if latest.mode() == Some(SUBMODULE) || latest_bytes.starts_with(LFS_POINTER) {
        change.lack = Some(DiffGap::Pointer);
        change.summary += ", of which only the pointer is shown";
    } else if hunks.contains(char::REPLACEMENT_CHARACTER)
        && (str::from_utf8(old_text).is_err() || str::from_utf8(&new_bytes).is_err())
    {
        change.lack = Some(DiffGap::Undecoded);
        change.summary += ", not valid UTF-8: bytes that could not be decoded are replaced";
    }
    let masks: BTreeSet<String> = secrets::found_in(&hunks).into_iter().collect();
    change.holds_secret = !masks.is_empty();
    for mask in masks {
        change.summary += &format!(", with the value of a real secret where {mask} is shown");
    }
    change.content = Content::Text(secrets::mask(&hunks));
    Ok(change)
}

/// What happened to the file, as in `renamed from a.sh, made executable`.
fn summary(Delta { old, new }: &Delta) -> String {
    let action = if !old.exists() {
        "added".to_owned()
    } else if !new.exists() {
        "deleted".to_owned()
    } else if old.path != new.path {
        format!("renamed from {}", text::spelt_out(&old.path))
    } else {
        "modified".to_owned()
    };
    let kind = match (old.mode(), new.mode()) {
        (_, Some(SUBMODULE)) | (Some(SUBMODULE), None) => ", a submodule",
        (_, Some(SYMLINK)) | (Some(SYMLINK), None) => ", a symbolic link",
        (_, None) => "",
        (old, new) if old == new => "",
        (_, Some(EXECUTABLE)) => ", made executable",
        (Some(EXECUTABLE), _) => ", no longer executable",
        (None, _) => "",
        _ => ", now a plain file",
    };
    action + kind
}

/// A file's bytes, converted to UTF-8 if a byte order mark explains why it has NULs.
fn decode_utf16(bytes: Vec<u8>) -> Vec<u8> {
    if encoding_rs::Encoding::for_bom(&bytes).is_some() && bytes.contains(&0) {
        return text::decode(&bytes).into_bytes();
    }
    bytes
}

/// Git calls any file with a NUL byte binary, which would let one stray byte hide source code.
/// Here more than a twentieth of the bytes must not be text, and be spread through the file.
fn is_binary(bytes: &[u8]) -> bool {
    if !bytes.contains(&0) {
        return false;
    }
    let invalid: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let controls = bytes.iter().filter(|byte| is_control(**byte)).count();
    let runs = bytes.chunk_by(|one, next| is_control(*one) == is_control(*next));
    let control_runs = runs.filter(|run| is_control(run[0])).count();
    let is_padded_text =
        invalid == 0 && bytes.contains(&b'\n') && (control_runs - 1) * 20 <= bytes.len() - controls;
    (controls + invalid) * 20 > bytes.len() && !is_padded_text
}

fn is_control(byte: u8) -> bool {
    byte.is_ascii_control() && !byte.is_ascii_whitespace()
}

/// Diffs two versions of a file as text, with `context` unchanged lines around each hunk.
pub(super) fn patch<'a>(old: &'a [u8], new: &'a [u8], context: u32) -> Result<Patch<'a>> {
    let mut options = DiffOptions::new();
    options.force_text(true).indent_heuristic(true).context_lines(context);
    Patch::from_buffers(old, None, new, None, Some(&mut options)).map_err(unreadable)
}

/// Calls `visit` with each line of the diff, headers included.
pub(super) fn visit_lines(
    old: &[u8],
    new: &[u8],
    context: DiffContext,
    mut visit: impl FnMut(&DiffLine),
) -> Result<()> {
    let printed = patch(old, new, context as u32)?.print(&mut |_, _, line| {
        visit(&line);
        true
    });
    printed.map_err(unreadable)
}

/// The hunks, or `None` if they take more than `limit` bytes.
fn hunks_within(
    old: &[u8],
    new: &[u8],
    context: DiffContext,
    limit: usize,
) -> Result<Option<String>> {
    // Diffing takes memory for every line, so a file that cannot fit is refused beforehand.
    let least = old.len().abs_diff(new.len()) + line_count(old).abs_diff(line_count(new)) * MARGIN;
    if least > limit {
        return Ok(None);
    }
    let hunks = numbered_hunks(old, new, context)?;
    if hunks.len() > limit {
        return Ok(None);
    }
    Ok(Some(hunks))
}

fn line_count(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

fn numbered_hunks(old: &[u8], new: &[u8], context: DiffContext) -> Result<String> {
    // A carriage return is worth showing only where it is not simply the file's line ending.
    let ending = if is_crlf(old) && is_crlf(new) { "\r\n" } else { "\n" };
    let mut hunks = String::new();
    visit_lines(old, new, context, |line| hunks.extend(numbered_line(line, ending)))?;
    Ok(hunks)
}

/// `None` for the header of the file, which is not shown.
fn numbered_line(line: &DiffLine, ending: &str) -> Option<String> {
    let content = String::from_utf8_lossy(line.content());
    let shown = text::spelt_out(content.strip_suffix(ending).unwrap_or(&content));
    match line.origin() {
        'H' => Some(format!("{}\n", text::spelt_out(content.trim_end()))),
        sign @ ('+' | ' ') => Some(format!("{:>5} {sign}{shown}\n", line.new_lineno()?)),
        '-' => Some(format!("      -{shown}\n")),
        '=' | '>' | '<' => Some("      \\ No newline at end of file\n".to_owned()),
        _ => None,
    }
}

fn is_crlf(bytes: &[u8]) -> bool {
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    lines.all(|line| !line.ends_with(b"\n") || line.ends_with(b"\r\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_and_padding_nul_bytes_leave_source_as_text() {
        assert!(!is_binary(b"a\0b\n"));
        assert!(!is_binary(&[b"// ", &[0; 9000][..], b"\nrun();\n"].concat()));
        assert!(!is_binary(b"caf\xe9\n"));
        assert!(is_binary(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"));
        assert!(is_binary(&[0; 64]));
        assert!(is_binary(&(0..=255).collect::<Vec<u8>>()));
    }

    fn hunks(old: &[u8], new: &[u8]) -> String {
        numbered_hunks(old, new, DiffContext::Narrow).unwrap()
    }

    #[test]
    fn hunks_carry_new_line_numbers_and_spell_out_hidden_characters() {
        let expected = "@@ -1,2 +1,2 @@\n    1  a\n      -b\n    2 +c<U+000D>d<U+0000>\n";
        assert_eq!(hunks(b"a\nb\n", b"a\nc\rd\0\n"), expected);
    }

    #[test]
    fn carriage_returns_show_only_when_line_endings_differ() {
        assert!(hunks(b"a\r\n", b"b\r\n").ends_with("+b\n"));
        assert!(hunks(b"a\n", b"a\r\n").ends_with("+a<U+000D>\n"));
    }
}
