//! Where there is no overlay: a directory of links to what is borrowed, in which a tool can still add
//! files of its own.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

/// What tools write to while they run. They make these anew.
const CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", "trim.txt"];

/// Whether tools add files to this directory: `node_modules`, a scope in it, or Go's build cache
/// and its shards.
pub(super) fn is_added_to(directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let is_go_cache = |dir: &Path| dir.join("00").is_dir() && dir.join("ff").is_dir();
    let is_shard = || name.len() == 2 && directory.parent().is_some_and(is_go_cache);
    directory.is_dir()
        && (name == "node_modules" || name.starts_with('@') || is_go_cache(directory) || is_shard())
}

/// Makes `place` lead to `source`, which a command will find at `seen_at`. The packages of a Node
/// workspace are links back into the working tree. Those are made anew, and so lead into the copy.
pub(super) fn mirror(source: &Path, seen_at: &Path, place: &Path) -> io::Result<()> {
    if !is_added_to(source) {
        return symlink(seen_at, place);
    }
    fs::create_dir_all(place)?;
    for entry in source.read_dir()? {
        let name = entry?.file_name();
        if let Ok(target) = source.join(&name).read_link() {
            symlink(target, place.join(name))?;
        } else if CACHES.iter().all(|cache| name != *cache) {
            mirror(&source.join(&name), &seen_at.join(&name), &place.join(&name))?;
        }
    }
    Ok(())
}
