//! The difference between two commits, as numbered hunks for briefs.

use std::fmt::Write;

use git2::{DiffOptions, Oid, Patch};
use globset::GlobSet;

use super::objects::{Objects, SYMLINK, unreadable};
use super::program::fields;
use crate::shared::limits::{DIFF_BYTES, MIB};
use crate::shared::{CommitId, Content, Error, FileChange, Result, text};

const EXECUTABLE: i32 = 0o100_755;
const SUBMODULE: i32 = 0o160_000;

/// How much unchanged code surrounds each hunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// For an agent, which can open the file.
    Narrow = 3,
    /// For a model that sees nothing but its brief.
    Wide = 40,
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
    pub(super) fn deltas(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Delta>> {
        let git = self.repo.git().args([
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-abbrev",
            "-M",
            "-l1000",
        ]);
        let output = git
            .args(["--ignore-submodules=none", from.as_str(), to.as_str(), "--"])
            .bytes()?;
        let mut fields = fields(&output).map(String::from_utf8_lossy);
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

    /// Every file that differs between two commits, lock files last.
    pub fn changes(
        &self,
        base: &CommitId,
        head: &CommitId,
        excluded: &GlobSet,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        let deltas = self.deltas(base, head)?;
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
        let mut room = DIFF_BYTES;
        let mut changes = Vec::new();
        for delta in deltas {
            let content =
                if excluded.is_match(&delta.old.path) && excluded.is_match(&delta.new.path) {
                    Content::Excluded
                } else {
                    self.content(&delta, context, &mut room)?
                };
            changes.push(FileChange {
                summary: delta.summary(),
                path: delta.new.path,
                content,
            });
        }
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

    fn content(&self, delta: &Delta, context: Context, room: &mut usize) -> Result<Content> {
        if delta.old.oid == delta.new.oid {
            return Ok(Content::Text(String::new()));
        }
        let (mut old, new) = (self.bytes(&delta.old)?, self.bytes(&delta.new)?);
        if is_binary(if delta.new.exists() { &new } else { &old }) {
            return Ok(Content::Binary);
        }
        if is_binary(&old) {
            old.clear();
        }
        // Diffing takes memory for every line, so a file that cannot fit is refused beforehand.
        let lines = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
        let least = old.len().abs_diff(new.len()) + lines(&old).abs_diff(lines(&new)) * MARGIN;
        let hunks = if least > *room {
            None
        } else {
            Some(numbered_hunks(&old, &new, context)?)
        };
        match hunks.filter(|hunks| hunks.len() <= *room) {
            Some(hunks) => {
                *room -= hunks.len();
                Ok(Content::Text(hunks))
            }
            None => Err(Error::over_limit(
                format!(
                    "the diff is over the limit of {} MiB, at {}",
                    DIFF_BYTES / MIB,
                    delta.new.path
                ),
                "list generated files under review.exclude, or review less with --base REV",
            )),
        }
    }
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
