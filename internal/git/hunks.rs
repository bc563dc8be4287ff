//! Two versions of one file, as numbered hunks.

use std::fmt::Write;

use git2::{DiffOptions, Patch};

use super::objects::unreadable;
use crate::base::{Result, text};

/// How much unchanged code surrounds each hunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// For an agent, which can open the file.
    Narrow = 3,
    /// For a model that sees nothing but its brief.
    Wide = 40,
}

/// A file's bytes, decoded if a byte order mark explains why it has so many NULs.
pub(super) fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    if encoding_rs::Encoding::for_bom(&bytes).is_some() && bytes.contains(&0) {
        return text::decode(&bytes).into_bytes();
    }
    bytes
}

/// The hunks, taken out of `room`; `None` if they do not fit.
pub(super) fn hunks_within(
    old: &[u8],
    new: &[u8],
    context: Context,
    room: &mut usize,
) -> Result<Option<String>> {
    // Diffing takes memory for every line, so a file that cannot fit is refused beforehand.
    let lines = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
    let least = old.len().abs_diff(new.len()) + lines(old).abs_diff(lines(new)) * MARGIN;
    let hunks = (least <= *room).then(|| numbered_hunks(old, new, context)).transpose()?;
    Ok(hunks.filter(|it| it.len() <= *room).inspect(|it| *room -= it.len()))
}

pub(super) fn patch<'a>(old: &'a [u8], new: &'a [u8], context: u32) -> Result<Patch<'a>> {
    let mut options = DiffOptions::new();
    options.force_text(true).indent_heuristic(true).context_lines(context);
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
    let ending = if is_crlf(old) && is_crlf(new) { "\r\n" } else { "\n" };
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
    patch(old, new, context as u32)?.print(&mut print).map_err(unreadable)?;
    Ok(hunks)
}

/// Git calls any file with a NUL byte binary, which would let one stray byte hide source code.
/// Here the bytes that are not text must also be spread through the file.
pub(super) fn is_binary(bytes: &[u8]) -> bool {
    if !bytes.contains(&0) {
        return false;
    }
    let is_odd = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let invalid: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let odd = bytes.iter().filter(|byte| is_odd(byte)).count();
    let runs = bytes.chunk_by(|a, b| is_odd(a) == is_odd(b)).filter(|run| is_odd(&run[0])).count();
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
        assert!(!is_binary(&[b"// ", &[0; 9000][..], b"\nrun();\n"].concat()));
        assert!(!is_binary(b"caf\xe9\n"));
        assert!(is_binary(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"));
        assert!(is_binary(&[0; 64]));
        assert!(is_binary(&(0..=255).collect::<Vec<u8>>()));
    }

    #[test]
    fn hunks_carry_new_line_numbers_and_spell_out_hidden_characters() {
        let hunks = numbered_hunks(b"a\nb\n", b"a\nc\rd\0\n", Context::Narrow).unwrap();
        assert_eq!(hunks, "@@ -1,2 +1,2 @@\n    1  a\n      -b\n    2 +c<U+000D>d<U+0000>\n");
    }

    #[test]
    fn carriage_returns_show_only_when_line_endings_differ() {
        let hunks = |old: &[u8], new: &[u8]| numbered_hunks(old, new, Context::Narrow).unwrap();
        assert!(hunks(b"a\r\n", b"b\r\n").ends_with("+b\n"));
        assert!(hunks(b"a\n", b"a\r\n").ends_with("+a<U+000D>\n"));
    }
}
