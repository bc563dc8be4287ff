//! Keeping briefs. What several seats are told, such as a large diff, is stored once.

use std::path::{Path, PathBuf};

use super::Call;
use crate::base::{Result, text};
use crate::run::store::RunDir;

/// Less than this is not worth a link.
const LEAST_SHARED: usize = 16 * 1024;
pub(super) const DIRECTORY: &str = "briefs";

/// The start of `call`'s brief that it shares with every other of `batch` which is mostly the same.
pub(super) fn shared_start<'c>(call: &'c Call, batch: &[Call]) -> &'c str {
    let own = call.brief.as_bytes();
    let common =
        |other: &Call| own.iter().zip(other.brief.as_bytes()).take_while(|(a, b)| a == b).count();
    let others = batch.iter().filter(|other| other.key != call.key && own.len() >= LEAST_SHARED);
    let length = others.map(common).filter(|it| *it >= own.len() / 2).min().unwrap_or(0);
    let start = &call.brief[..call.brief.floor_char_boundary(length)];
    start.rfind("\n\n").map_or("", |end| &start[..end])
}

/// Stores `brief` so that it can be read at `path`. If it begins with a large `shared` text, `path` is a link to
/// a file that has that text once, and then the rest of each such brief under a line that says whose it is.
pub fn keep_brief(dir: &RunDir, path: &Path, brief: &str, shared: &str) -> Result<()> {
    let place = dir.place(path)?;
    // Writing through a link would change the other seats' briefs.
    let _ = std::fs::remove_file(&place);
    let Some(rest) = brief.strip_prefix(shared).filter(|_| shared.len() >= LEAST_SHARED) else {
        return dir.write(path, brief);
    };
    let file = Path::new(DIRECTORY).join(format!("{:.16}.md", text::digest(shared)));
    let known = std::fs::read_to_string(dir.place(&file)?).ok().filter(|it| it.starts_with(shared));
    let mut whole = known.unwrap_or_else(|| shared.to_owned());
    let ending = format!(
        "\n\n<!-- Several briefs begin as above. {} goes on as follows. -->{rest}",
        path.display()
    );
    if !(rest.is_empty() || whole[shared.len()..].contains(&ending)) {
        whole += &ending;
    }
    dir.write(&file, whole)?;
    let to_run: PathBuf = path.iter().skip(1).map(|_| "..").collect();
    let linked = std::fs::create_dir_all(place.parent().unwrap_or(&place))
        .and_then(|()| std::os::unix::fs::symlink(to_run.join(file), &place));
    // Some disks have no links.
    linked.or_else(|_| dir.write(path, brief))
}
