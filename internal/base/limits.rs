//! Ceilings on input, far above real use, so that absurd input is refused at once instead of
//! exhausting memory. `docs/reliability.md` lists them.

pub const MIB: usize = 1 << 20;

/// The text of one change, as reviewers would see it.
pub const DIFF_BYTES: usize = 32 * MIB;
/// One version of one changed file.
pub const FILE_BYTES: usize = 64 * MIB;
/// One return, report or answer.
pub const RETURN_BYTES: usize = 8 * MIB;
/// Everything an agent prints, its tool calls included.
pub const AGENT_OUTPUT_BYTES: usize = 64 * MIB;
/// A settings file, a role, a task or a pipeline.
pub const SETTINGS_BYTES: usize = MIB;
/// All that the files of conventions import, and how deep an import may lie.
pub const IMPORT_BYTES: usize = 256 * 1024;
pub const IMPORT_DEPTH: usize = 5;
pub const ROLES: usize = 32;
pub const REVIEWERS_PER_ROLE: u32 = 8;
/// Fix rounds in a run, and rounds in a pipeline phase.
pub const ROUNDS: u32 = 100;
/// Findings in one return.
pub const FINDINGS: usize = 10_000;
/// A file of labelled cases.
pub const CORPUS_BYTES: usize = 256 * MIB;
/// A saved record given to `stats`.
pub const RECORD_BYTES: usize = 256 * MIB;
/// One input of a pipeline, or a file that it reviews.
pub const INPUT_BYTES: usize = 8 * MIB;
pub const PHASES: usize = 100;
/// Values in a pipeline file, with its aliases expanded.
pub const PIPELINE_NODES: usize = 50_000;

/// Edited files that can still be seen as renamed. Git compares each new file with each old one.
pub const RENAMES: usize = 10_000;
