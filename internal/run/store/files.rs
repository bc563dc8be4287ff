//! Writing files, and the directories above them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result, Stage};

/// Makes the directory above `path`, and hands it to `write`. Any error names `path`.
fn in_parent_dir<T>(path: &Path, write: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let written = fs::create_dir_all(dir).and_then(|()| write(dir));
    written.map_err(|cause| Error::io(Stage::State, "write", path, &cause))
}

/// Writes a file that can be made again, such as a brief. A crash may leave it cut short.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    in_parent_dir(path, |_| fs::write(path, bytes))
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io(Stage::State, "remove", path, &cause))
        }
        _ => Ok(()),
    }
}

/// Replaces a file, keeping its permissions, so that after any crash or full disk it holds either
/// the old bytes or the new.
pub fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    swap_in(path, bytes.as_ref(), File::sync_data, |dir| File::open(dir)?.sync_all())
}

/// The same for a file that can be made again, which a loss of power may damage.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    swap_in(path, bytes.as_ref(), |_| Ok(()), |_| Ok(()))
}

fn swap_in(
    path: &Path,
    bytes: &[u8],
    sync: fn(&File) -> io::Result<()>,
    sync_dir: fn(&Path) -> io::Result<()>,
) -> Result<()> {
    in_parent_dir(path, |dir| {
        let mode =
            path.metadata().map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(dir)?;
        file.write_all(bytes)?;
        sync(file.as_file())?;
        file.persist(path)?;
        sync_dir(dir)
    })
}

/// [`write_atomic`] of a value as JSON.
pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_vec(value);
    write_atomic(path, json.map_err(|cause| Error::io(Stage::State, "write", path, &cause.into()))?)
}

/// Makes `dir` if need be, and closes it to other users. It holds copies of files that may be private.
pub(super) fn make_private(dir: &Path) -> Result<()> {
    in_parent_dir(&dir.join("file"), |_| match dir.metadata()?.permissions().mode() & 0o077 {
        0 => Ok(()),
        _ => fs::set_permissions(dir, fs::Permissions::from_mode(0o700)),
    })
}

/// `path`, then `NAME-2.EXT`, `NAME-3.EXT` and so on.
fn numbered(path: &Path) -> impl Iterator<Item = PathBuf> {
    let later = (2..).map(|number| {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}"));
        let extension = path.extension().unwrap_or_default();
        path.with_file_name(name).with_added_extension(extension)
    });
    std::iter::once(path.to_owned()).chain(later)
}

/// Saves somebody's work at `path`, or under a numbered name if other work is there already.
/// Returns where it is.
pub fn keep(path: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let is_free = |path: &PathBuf| fs::read(path).map_or(true, |kept| kept == bytes);
    let free = numbered(path).find(is_free).unwrap_or_default();
    write_atomic(&free, bytes)?;
    Ok(free)
}

/// Makes a new directory at `path`, or under a numbered name if that is taken.
pub(super) fn new_dir(path: &Path) -> Result<PathBuf> {
    let free = numbered(path).find(|path| !path.exists()).unwrap_or_default();
    in_parent_dir(&free, |_| fs::create_dir(&free))?;
    Ok(free)
}
