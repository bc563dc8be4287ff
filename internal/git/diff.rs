//! The difference between two commits, as numbered hunks for briefs.

use std::collections::BTreeSet;
use std::fmt::Write;

use git2::{DiffOptions, Oid, Patch};

use super::fingerprint::State;
use super::objects::{Objects, SYMLINK, unreadable};
use super::program::{Git, fields, side_by_side};
use crate::shared::limits::{DIFF_BYTES, MIB};
use crate::shared::{CommitId, Content, Error, FileChange, Lack, Result, Screen, secrets, text};

const EXECUTABLE: i32 = 0o100_755;
const SUBMODULE: i32 = 0o160_000;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// How much unchanged code surrounds each hunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// For an agent, which can open the file.
    Narrow = 3,
    /// For a model that sees nothing but its brief.
    Wide = 40,
}

/// A change that has been read before.
pub struct Earlier<'a> {
    pub base: &'a CommitId,
    pub head: &'a CommitId,
    /// The files that do not count as read.
    pub unread: &'a BTreeSet<String>,
}

pub(super) struct Side {
    pub path: String,
    mode: i32,
    pub oid: Oid,
}

impl Side {
    pub fn exists(&self) -> bool {
        self.mode != 0
    }
}

pub(super) struct Delta {
    pub old: Side,
    pub new: Side,
}

impl Delta {
    fn summary(&self) -> String {
        let (old, new) = (&self.old, &self.new);
        let what = match (old.exists(), new.exists()) {
            (false, _) => "added".to_owned(),
            (_, false) => "deleted".to_owned(),
            _ if old.path != new.path => format!("renamed from {}", text::spelt_out(&old.path)),
            _ => "modified".to_owned(),
        };
        let kind = match (old.mode, new.mode) {
            (_, SUBMODULE) | (SUBMODULE, 0) => ", a submodule",
            (_, SYMLINK) | (SYMLINK, 0) => ", a symbolic link",
            (old, new) if old == new || new == 0 => "",
            (_, EXECUTABLE) => ", made executable",
            (EXECUTABLE, _) => ", no longer executable",
            (0, _) => "",
            _ => ", now a plain file",
        };
        what + kind
    }
}

impl Objects {
    fn ask_deltas(&self, from: &CommitId, to: &CommitId) -> Git {
        let git = self.repo.git().args([
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-abbrev",
            "-M",
            "-l1000",
        ]);
        git.args(["--ignore-submodules=none", from.as_str(), to.as_str(), "--"])
    }

    pub(super) fn deltas(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Delta>> {
        self.read_deltas(&self.ask_deltas(from, to).bytes()?)
    }

    fn read_deltas(&self, output: &[u8]) -> Result<Vec<Delta>> {
        let mut fields = fields(output).map(String::from_utf8_lossy);
        let mut deltas = Vec::new();
        while let Some((header, old_path)) = fields.next().zip(fields.next()) {
            let words: Vec<&str> = header.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_oid, new_oid, status] = words[..] else {
                continue;
            };
            let renamed = status.starts_with('R').then(|| fields.next()).flatten();
            let side = |path: &str, mode, oid| -> Result<Side> {
                let mode = i32::from_str_radix(mode, 8).unwrap_or_default();
                Ok(Side {
                    path: path.to_owned(),
                    mode,
                    oid: self.oid(oid)?,
                })
            };
            let new = side(renamed.as_ref().unwrap_or(&old_path), new_mode, new_oid)?;
            deltas.push(Delta {
                old: side(&old_path, old_mode, old_oid)?,
                new,
            });
        }
        Ok(deltas)
    }

    /// Every path that differs between two commits. A renamed file is there under both names.
    pub fn changed_paths(&self, from: &CommitId, to: &CommitId) -> Result<BTreeSet<String>> {
        let paths = self.differing(from, to)?.into_keys();
        Ok(paths
            .map(|path| String::from_utf8_lossy(&path).into_owned())
            .collect())
    }

    /// Every file that differs between two commits, lock files last.
    pub fn changes(
        &self,
        base: &CommitId,
        head: &CommitId,
        screen: &Screen,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        let git = self.ask_deltas(base, head);
        let (output, ()) = side_by_side(|| git.bytes(), || self.learn_secrets(head, screen));
        let deltas = self.read_deltas(&output?)?;
        let is_missing =
            |side: &Side| side.exists() && side.mode != SUBMODULE && !self.has(side.oid);
        if deltas
            .iter()
            .any(|delta| is_missing(&delta.old) || is_missing(&delta.new))
        {
            // A partial clone fetches everything that a diff needs in one request.
            let git = self
                .repo
                .git()
                .args(["diff-tree", "-r", "--shortstat", "--no-textconv"]);
            git.args([base.as_str(), head.as_str(), "--"]).run()?;
        }
        self.describe(&deltas, screen, context)
    }

    /// What a reader of the `earlier` change has not seen of the one from `base` to `head`. A file that
    /// the base itself has changed in between is given from `base` again.
    pub fn changes_since(
        &self,
        earlier: &Earlier,
        base: &CommitId,
        head: &CommitId,
        screen: &Screen,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        let moved = self.differing(earlier.base, base)?;
        let is_whole = |path: &Vec<u8>| {
            moved.contains_key(path) || earlier.unread.contains(&*String::from_utf8_lossy(path))
        };
        let mut files = self.differing(earlier.head, head)?;
        files.retain(|path, _| !is_whole(path));
        files.extend(
            self.differing(base, head)?
                .into_iter()
                .filter(|(path, _)| is_whole(path)),
        );
        let absent = (0, self.oid(&"0".repeat(head.as_str().len()))?);
        let delta = |(path, states): (Vec<u8>, [State; 2])| {
            let [old, new] = states.map(|state| {
                let (mode, oid) = state.unwrap_or(absent);
                let path = String::from_utf8_lossy(&path).into_owned();
                Side { path, mode, oid }
            });
            Delta { old, new }
        };
        self.describe(
            &Vec::from_iter(files.into_iter().map(delta)),
            screen,
            context,
        )
    }

    fn describe(
        &self,
        deltas: &[Delta],
        screen: &Screen,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        for old in deltas
            .iter()
            .map(|it| &it.old)
            .filter(|it| screen.withholds(&it.path))
        {
            secrets::learn_file(&text::decode(&self.bytes(old).unwrap_or_default()));
        }
        let mut room = DIFF_BYTES;
        let change = |delta| self.change(delta, screen, context, &mut room);
        let mut changes = deltas.iter().map(change).collect::<Result<Vec<_>>>()?;
        changes.sort_by_key(FileChange::is_lock_file);
        Ok(changes)
    }

    pub(super) fn bytes(&self, side: &Side) -> Result<Vec<u8>> {
        Ok(match side.mode {
            0 => Vec::new(),
            SUBMODULE => format!("Subproject commit {}\n", side.oid).into_bytes(),
            _ => self.blob(side.oid, &side.path)?.content().to_vec(),
        })
    }

    fn change(
        &self,
        delta: &Delta,
        screen: &Screen,
        context: Context,
        room: &mut usize,
    ) -> Result<FileChange> {
        let (was, is) = (&delta.old.path, &delta.new.path);
        let mut change = FileChange {
            path: is.clone(),
            summary: delta.summary(),
            content: Content::Text(String::new()),
            lack: None,
        };
        let with = |content, change| Ok(FileChange { content, ..change });
        // Nobody has read a file that was kept from reviewers under its old name.
        let was_unread = screen.withholds(was) || screen.excluded.is_match(was);
        if screen.withholds(is) {
            return with(Content::Withheld, change);
        } else if screen.excluded.is_match(was) && screen.excluded.is_match(is) {
            return with(Content::Excluded, change);
        } else if delta.old.oid == delta.new.oid && !was_unread {
            return Ok(change);
        }
        let (old, new) = (
            as_utf8(self.bytes(&delta.old)?),
            as_utf8(self.bytes(&delta.new)?),
        );
        let (side, shown) = if delta.new.exists() {
            (&delta.new, &new)
        } else {
            (&delta.old, &old)
        };
        if is_binary(shown) {
            return with(Content::Binary, change);
        }
        let old: &[u8] = if is_binary(&old) || was_unread {
            &[]
        } else {
            &old
        };
        let hunks = hunks_within(old, &new, context, room)?.ok_or_else(|| {
            let message = format!(
                "the diff is over the limit of {} MiB, at {is}",
                DIFF_BYTES / MIB
            );
            Error::over_limit(
                message,
                "list generated files under review.exclude, or review less with --base REV",
            )
        })?;
        if side.mode == SUBMODULE || shown.starts_with(LFS_POINTER) {
            change.lack = Some(Lack::Pointer);
            change.summary += ", of which only the pointer is shown";
        } else if hunks.contains(char::REPLACEMENT_CHARACTER)
            && [old, &new].iter().any(|it| str::from_utf8(it).is_err())
        {
            change.lack = Some(Lack::Undecoded);
            change.summary += ", not valid UTF-8: bytes that could not be decoded are replaced";
        }
        for mask in BTreeSet::from_iter(secrets::found_in(&hunks)) {
            change.summary += &format!(", with the value of a real secret where {mask} is shown");
        }
        with(Content::Text(secrets::mask(&hunks)), change)
    }
}

/// A file's bytes, decoded if a byte order mark explains why it has so many NULs.
fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    if encoding_rs::Encoding::for_bom(&bytes).is_some() && bytes.contains(&0) {
        return text::decode(&bytes).into_bytes();
    }
    bytes
}

/// The hunks, taken out of `room`; `None` if they do not fit.
fn hunks_within(
    old: &[u8],
    new: &[u8],
    context: Context,
    room: &mut usize,
) -> Result<Option<String>> {
    // Diffing takes memory for every line, so a file that cannot fit is refused beforehand.
    let lines = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
    let least = old.len().abs_diff(new.len()) + lines(old).abs_diff(lines(new)) * MARGIN;
    let hunks = (least <= *room)
        .then(|| numbered_hunks(old, new, context))
        .transpose()?;
    Ok(hunks
        .filter(|it| it.len() <= *room)
        .inspect(|it| *room -= it.len()))
}

pub(super) fn patch<'a>(old: &'a [u8], new: &'a [u8], context: u32) -> Result<Patch<'a>> {
    let mut options = DiffOptions::new();
    options
        .force_text(true)
        .indent_heuristic(true)
        .context_lines(context);
    Patch::from_buffers(old, None, new, None, Some(&mut options)).map_err(unreadable)
}

/// The width of the number and sign before each line.
const MARGIN: usize = 7;

fn numbered_hunks(old: &[u8], new: &[u8], context: Context) -> Result<String> {
    // A carriage return is worth showing only where it is not simply the file's line ending.
    let is_crlf = |bytes: &[u8]| {
        bytes
            .split_inclusive(|b| *b == b'\n')
            .all(|line| !line.ends_with(b"\n") || line.ends_with(b"\r\n"))
    };
    let ending = if is_crlf(old) && is_crlf(new) {
        "\r\n"
    } else {
        "\n"
    };
    let mut hunks = String::new();
    let mut print = |_: git2::DiffDelta, _: Option<git2::DiffHunk>, line: git2::DiffLine| {
        let content = String::from_utf8_lossy(line.content());
        let shown = || text::spelt_out(content.strip_suffix(ending).unwrap_or(&content));
        let written = match (line.origin(), line.new_lineno()) {
            ('H', _) => writeln!(hunks, "{}", text::spelt_out(content.trim_end())),
            (sign @ ('+' | ' '), Some(number)) => writeln!(hunks, "{number:>5} {sign}{}", shown()),
            ('-', _) => writeln!(hunks, "      -{}", shown()),
            ('=' | '>' | '<', _) => writeln!(hunks, "      \\ No newline at end of file"),
            _ => Ok(()),
        };
        written.is_ok()
    };
    patch(old, new, context as u32)?
        .print(&mut print)
        .map_err(unreadable)?;
    Ok(hunks)
}

/// Git calls any file with a NUL byte binary, which would let one stray byte hide source code.
/// Here the bytes that are not text must also be spread through the file.
fn is_binary(bytes: &[u8]) -> bool {
    if !bytes.contains(&0) {
        return false;
    }
    let is_odd = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let invalid: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let odd = bytes.iter().filter(|byte| is_odd(byte)).count();
    let runs = bytes
        .chunk_by(|a, b| is_odd(a) == is_odd(b))
        .filter(|run| is_odd(&run[0]))
        .count();
    let is_padded_text =
        invalid == 0 && bytes.contains(&b'\n') && (runs - 1) * 20 <= bytes.len() - odd;
    (odd + invalid) * 20 > bytes.len() && !is_padded_text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_and_padding_nul_bytes_leave_source_as_text() {
        assert!(!is_binary(b"a\0b\n"));
        assert!(!is_binary(
            &[b"// ", &[0; 9000][..], b"\nrun();\n"].concat()
        ));
        assert!(!is_binary(b"caf\xe9\n"));
        assert!(is_binary(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"));
        assert!(is_binary(&[0; 64]));
        assert!(is_binary(&(0..=255).collect::<Vec<u8>>()));
    }

    #[test]
    fn hunks_carry_new_line_numbers_and_spell_out_hidden_characters() {
        let hunks = numbered_hunks(b"a\nb\n", b"a\nc\rd\0\n", Context::Narrow).unwrap();
        assert_eq!(
            hunks,
            "@@ -1,2 +1,2 @@\n    1  a\n      -b\n    2 +c<U+000D>d<U+0000>\n"
        );
    }

    #[test]
    fn carriage_returns_show_only_when_line_endings_differ() {
        let hunks = |old: &[u8], new: &[u8]| numbered_hunks(old, new, Context::Narrow).unwrap();
        assert!(hunks(b"a\r\n", b"b\r\n").ends_with("+b\n"));
        assert!(hunks(b"a\n", b"a\r\n").ends_with("+a<U+000D>\n"));
    }
}
