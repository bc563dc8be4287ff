//! Files in our checkout that have a clean and smudge filter, such as git-crypt's.
//!
//! What a filter makes of a file may be a secret, and nobody tells us when the user locks it away.
//! So our checkout holds a filtered file as the commit stores it, except while checks run. LFS is
//! the one filter that is known to hide nothing, and it always runs.
//!
//! Agents therefore see ciphertext. Whatever they make from it must stay out of a commit, where it
//! would be encrypted a second time, or lie where nothing decrypts it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::differences::{Differences, unlocked_differences};
use super::tree::{Checkout, StateFile, remove};
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, Result, secrets, text};
use crate::git::filters::{
    Attributes, Drivers, FilteredFile, GIT_CRYPT_HEADER, applies_to, filtered,
};
use crate::git::{config_entry, nul_fields, path_of_bytes};

/// The first line of the settings under which filters run.
const SWITCHED_ON: &[u8] = b"# Filters are switched on.\n";

/// Stands in for a `textconv` command, which may decrypt. It prints text as it is, and a checksum of
/// anything else.
const SHOW_AS_STORED: &str = r#"show() { grep -I '' "$1" || cksum < "$1"; }; show"#;

/// A file that starts with this many bytes of an encoded file is taken for a copy of it.
const OPENING_BYTES: usize = 32;

// Switching filters on and off.

/// A settings file under which git neither writes nor shows a file otherwise than as it is stored.
pub(super) fn switched_off(drivers: &Drivers) -> Vec<u8> {
    let mut file = Vec::new();
    for (name, _) in drivers.all_but_lfs() {
        for kind in ["clean", "smudge", "process"] {
            file.extend(config_entry(&format!("filter.{name}.{kind}"), ""));
        }
        file.extend(config_entry(&format!("filter.{name}.required"), "false"));
    }
    for name in &drivers.converters {
        file.extend(config_entry(&format!("diff.{name}.textconv"), SHOW_AS_STORED));
    }
    file
}

/// A settings file under which filters run against the user's `git_dir`, where their keys are.
fn switched_on(drivers: &Drivers, git_dir: &Path) -> Vec<u8> {
    let git_dir = text::shell_word(&git_dir.to_string_lossy());
    let mut file = SWITCHED_ON.to_vec();
    for (name, commands) in drivers.all_but_lfs() {
        for (kind, command) in commands {
            if command.is_empty() {
                continue;
            }
            // Git expands `%` in the commands that it runs for a single file.
            let git_dir =
                if kind == "process" { git_dir.clone() } else { git_dir.replace('%', "%%") };
            let command = format!("export GIT_DIR={git_dir}; {command}");
            file.extend(config_entry(&format!("filter.{name}.{kind}"), command));
        }
    }
    file
}

/// Whether the user's filters have changed since the checkout was built, as after `git-crypt lock`.
pub fn has_outdated_filters(checkout: &Checkout) -> Result<bool> {
    if !checkout.exists() {
        return Ok(false);
    }
    let digest = Drivers::read(&checkout.repo)?.digest();
    Ok(checkout.read_state(StateFile::BuiltWith) != Some(digest.into_bytes()))
}

/// Switches the filters on, and gives the files of `commit` the form that the user sees.
pub(super) fn smudge(checkout: &Checkout, commit: &CommitId) -> Result<()> {
    let drivers = Drivers::read(&checkout.repo)?;
    if drivers.all_but_lfs().next().is_none() {
        return Ok(());
    }
    let mut files = filtered_on_disk(checkout)?;
    files.retain(|file| drivers.has(&file.filter));
    check_out_again(checkout, &files, &switched_on(&drivers, &checkout.repo.git_dir))?;

    let objects = checkout.repo.objects()?;
    for file in &files {
        let name = file.path.to_string_lossy();
        let stored = objects.file(commit, &name).ok().flatten();
        let smudged = fs::read(checkout.path().join(&file.path)).ok();
        if smudged.is_some() && smudged == stored {
            continue;
        }
        checkout.write_state(StateFile::Exposed, "")?;
        learn_clear_text(&name, &stored.unwrap_or_default(), &smudged.unwrap_or_default());
    }
    Ok(())
}

/// Learns the lines that a filter has brought to light, and the secrets in them, since a check may
/// print them.
fn learn_clear_text(name: &str, stored: &[u8], smudged: &[u8]) {
    let stored = text::decode(stored);
    let public: HashSet<&str> = stored.lines().collect();
    let clear = text::decode(smudged);
    let hidden: Vec<&str> = clear.lines().filter(|line| !public.contains(line)).collect();
    secrets::learn_clear_text(name, &hidden);
    // A large or binary file is data, whose random words would be masked in every brief.
    if text::read_text(smudged, SETTINGS_BYTES).is_ok() {
        secrets::learn_file(&hidden.join("\n"));
    }
}

/// Switches the filters off, puts the files that are `wanted` back as they are stored, and removes
/// what checks may have made from them.
pub(super) fn undo_smudge(checkout: &Checkout, wanted: impl Fn(&Path) -> bool) -> Result<()> {
    let exposed = checkout.state_file(StateFile::Exposed);
    if !checkout.has_index() {
        return remove(&exposed);
    }
    // Earlier releases wrote no settings file, and always ran the filters.
    let settings = checkout.read_state(StateFile::Filters);
    if settings.is_none_or(|settings| settings.starts_with(SWITCHED_ON)) {
        let mut files = filtered_on_disk(checkout)?;
        files.retain(|file| wanted(&checkout.path().join(&file.path)));
        check_out_again(checkout, &files, &switched_off(&Drivers::read(&checkout.repo)?))?;
    }
    if exposed.exists() {
        // No cache is spared, since a compiler or a bundler can put clear text in its own, in a form
        // that no search would find.
        let found = unlocked_differences(checkout)?;
        for path in found.ignored.iter().chain(&found.untracked).chain(&found.unstorable) {
            checkout.remove(path)?;
        }
    }
    remove(&exposed)
}

/// Takes out the clear text that a killed process or an earlier release has left. Without its
/// filter, git would take it for somebody's work. A file that was written after our index stays.
pub fn remove_clear_text(checkout: &Checkout) -> Result<()> {
    let indexed = modified_at(&checkout.state_file(StateFile::Index));
    undo_smudge(checkout, |file| modified_at(file) <= indexed)
}

fn modified_at(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

/// The files of the commit whose filter runs only for checks.
fn filtered_in_index(checkout: &Checkout) -> Result<Vec<FilteredFile>> {
    let mut files = filtered(checkout.git(), Attributes::InIndex, &checkout.indexed_files()?)?;
    files.retain(|file| !file.is_lfs());
    Ok(files)
}

/// Those of [`filtered_in_index`] that are plain files in the checkout.
fn filtered_on_disk(checkout: &Checkout) -> Result<Vec<FilteredFile>> {
    let mut files = filtered_in_index(checkout)?;
    files.retain(|file| applies_to(checkout.path(), &file.path));
    Ok(files)
}

/// Writes `files` again under other `settings`. The order matters: wherever we are killed, the
/// settings never say that filters are off while clear text is on disk.
fn check_out_again(checkout: &Checkout, files: &[FilteredFile], settings: &[u8]) -> Result<()> {
    for file in files {
        checkout.remove(&file.path)?;
    }
    checkout.write_state(StateFile::Filters, settings)?;
    let git = checkout.git_for_index()?.args(["checkout-index", "--index", "--force"]);
    git.paths_on_stdin(files.iter().map(|file| &file.path)).run()
}

// What may be committed.

/// The changes that would destroy or expose a filtered file if they were committed, each with the reason.
pub(super) fn unsafe_changes(
    checkout: &Checkout,
    found: &Differences,
) -> Result<BTreeMap<PathBuf, String>> {
    let mut refused = BTreeMap::new();
    let mut written = found.written();
    written.retain(|path| applies_to(checkout.path(), path));
    if written.is_empty() {
        return Ok(refused);
    }
    let drivers = Drivers::read(&checkout.repo)?;
    for file in filtered(checkout.git(), Attributes::OnDisk, &written)? {
        let filter = text::one_line(&file.filter, 100);
        if !drivers.has(&file.filter) {
            refused.insert(file.path, format!("its filter `{filter}` is locked or not installed"));
        } else if !file.is_lfs() && !may_replace(checkout, &file.path)? {
            let why = format!("agents see it only as its filter `{filter}` has encoded it");
            refused.insert(file.path, why);
        }
    }

    let originals = filtered_in_index(checkout)?;
    let copies = encoded_copies(checkout, &drivers, &originals, &written)?;
    if copies.is_empty() {
        return Ok(refused);
    }
    for path in copies {
        let why = "it is a copy of a file that agents see only as a filter has encoded it";
        refused.entry(path.clone()).or_insert_with(|| why.into());
    }
    // Committing only the deletion would turn a move into the loss of the file.
    for original in originals {
        if found.deleted.contains(&original.path) {
            let why = "it may have been moved, and an encoded file cannot be committed elsewhere";
            refused.insert(original.path, why.into());
        }
    }
    Ok(refused)
}

/// Whether the file on disk may replace the one that the index has at `path`. It may not if its
/// author saw only ciphertext: cleaning that again would destroy the file.
fn may_replace(checkout: &Checkout, path: &Path) -> Result<bool> {
    let mut in_index = std::ffi::OsString::from(":0:");
    in_index.push(path);
    let git = checkout.git_with_filters().args(["rev-parse", "--verify", "--quiet"]);
    let Some(blob) = git.arg(in_index).answer()? else {
        return Ok(true);
    };
    let stored = checkout.git_with_filters().args(["cat-file", "blob", &blob]).bytes()?;
    if !is_encoded(checkout, path, &blob, &stored)? {
        return Ok(true);
    }
    Ok(clean(checkout, path, &checkout.bytes_of(path))? == Some(blob))
}

/// Whether `stored`, the content of `blob`, is in a form that nobody edits, such as ciphertext. A
/// filter that only tidies leaves it alone in at least one direction.
fn is_encoded(checkout: &Checkout, path: &Path, blob: &str, stored: &[u8]) -> Result<bool> {
    Ok(clean(checkout, path, stored)?.as_deref() != Some(blob)
        && smudged(checkout, path, blob)?.as_deref() != Some(stored))
}

/// Those of `written` that were made from the encoded form of one of `originals`, as by `git mv` or
/// `cp`. They are known by how they start, so one that was edited afterwards is found too.
fn encoded_copies<'w>(
    checkout: &Checkout,
    drivers: &Drivers,
    originals: &[FilteredFile],
    written: &'w [PathBuf],
) -> Result<Vec<&'w PathBuf>> {
    if originals.is_empty() {
        return Ok(Vec::new());
    }
    let contents: Vec<Vec<u8>> = written.iter().map(|path| checkout.bytes_of(path)).collect();
    let blobs = indexed_blobs(checkout)?;
    let objects = checkout.repo.objects()?;
    // The header also shows a version that was taken from an older commit.
    let mut encoded_openings = vec![GIT_CRYPT_HEADER.to_vec()];
    // Filters can be slow, and many files that are merely tidied start alike, as notebooks do.
    let mut tidying_kinds = HashSet::new();
    for original in originals {
        let Some(blob) = blobs.get(&original.path) else {
            continue;
        };
        let stored = objects.local_blob(blob).unwrap_or_default();
        let opening = &stored[..stored.len().min(OPENING_BYTES)];
        if opening.is_empty() || !contents.iter().any(|content| content.starts_with(opening)) {
            continue;
        }
        if !drivers.has(&original.filter) {
            // Nobody can say what the filter does, so only a copy of the whole file counts.
            encoded_openings.push(stored);
            continue;
        }
        let kind = (&original.filter, opening.to_vec());
        if tidying_kinds.contains(&kind) {
            continue;
        }
        if !is_encoded(checkout, &original.path, blob, &stored)? {
            tidying_kinds.insert(kind);
            continue;
        }
        // A filter that encrypts only values leaves a start that ordinary files share.
        let clear = smudged(checkout, &original.path, blob)?.unwrap_or_default();
        let telling = if clear.starts_with(opening) { stored.as_slice() } else { opening };
        encoded_openings.push(telling.to_vec());
    }
    let mut copies = Vec::new();
    for (path, content) in written.iter().zip(&contents) {
        if encoded_openings.iter().any(|opening| content.starts_with(opening)) {
            copies.push(path);
        }
    }
    Ok(copies)
}

/// The id of the blob that our index has at each path.
fn indexed_blobs(checkout: &Checkout) -> Result<HashMap<PathBuf, String>> {
    let listing = checkout.git().args(["ls-files", "--stage", "-z"]).bytes()?;
    let mut blobs = HashMap::new();
    for entry in nul_fields(&listing) {
        // An entry is `MODE BLOB STAGE<tab>PATH`.
        let words: Vec<&[u8]> = entry.splitn(4, |byte| b" \t".contains(byte)).collect();
        if let [_, blob, _, path] = words[..] {
            blobs.insert(path_of_bytes(path), String::from_utf8_lossy(blob).into_owned());
        }
    }
    Ok(blobs)
}

/// The written files that a patch would not give back, because their filter keeps something out of git.
pub(super) fn lost_in_a_patch(checkout: &Checkout, found: &Differences) -> Result<Vec<PathBuf>> {
    let mut lost = Vec::new();
    for file in filtered(checkout.git(), Attributes::OnDisk, &found.written())? {
        // LFS would give it back today, but prunes what no commit has.
        if file.is_lfs() || !survives_its_filter(checkout, &file.path)? {
            lost.push(file.path);
        }
    }
    Ok(lost)
}

/// Whether cleaning the file at `path` and smudging the result gives the same bytes.
fn survives_its_filter(checkout: &Checkout, path: &Path) -> Result<bool> {
    let content = checkout.bytes_of(path);
    let Some(blob) = clean(checkout, path, &content)? else {
        return Ok(false);
    };
    Ok(smudged(checkout, path, &blob)? == Some(content))
}

/// The id of the blob that git would store for `content` at `path`, or `None` if the filter fails.
fn clean(checkout: &Checkout, path: &Path, content: &[u8]) -> Result<Option<String>> {
    let git = checkout.git_with_filters().args(["hash-object", "-w", "--stdin", "--path"]);
    git.arg(path).input(content).answer()
}

/// What git would check `blob` out as at `path`, or `None` if the filter fails.
fn smudged(checkout: &Checkout, path: &Path, blob: &str) -> Result<Option<Vec<u8>>> {
    let git = checkout.git_with_filters().args(["cat-file", "--filters", "--path"]);
    let output = git.arg(path).arg(blob).output()?;
    if !output.status.success() {
        return Ok(None);
    }
    Ok(Some(output.stdout))
}
