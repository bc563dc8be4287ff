//! The symbolic links by which an agent could leave our checkout.

use std::path::{Path, PathBuf};

/// Every link in `checkout` that leads out of it, or to a directory with another such link in it.
/// One that leads nowhere counts too, since writing to it would make its target.
pub(super) fn ways_out(checkout: &Path) -> Vec<PathBuf> {
    let mut ways_out = Vec::new();
    let mut inner_links = Vec::new();
    let walk = ignore::WalkBuilder::new(checkout).standard_filters(false).build();
    for entry in walk.flatten().filter(ignore::DirEntry::path_is_symlink) {
        let link = entry.into_path();
        match link.canonicalize() {
            Ok(target) if target.starts_with(checkout) => inner_links.push((link, target)),
            _ => ways_out.push(link),
        }
    }
    let mut next = 0;
    while let Some(way_out) = ways_out.get(next).cloned() {
        let detours = inner_links.extract_if(.., |(_, target)| way_out.starts_with(target));
        ways_out.extend(detours.map(|(link, _)| link));
        next += 1;
    }
    ways_out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_a_way_out_if_any_path_through_it_leaves() {
        let directory = tempfile::tempdir().unwrap();
        let checkout = directory.path().canonicalize().unwrap();
        for name in ["a", "b", "safe"] {
            std::fs::create_dir(checkout.join(name)).unwrap();
        }
        for (link, target) in [
            ("a/out", "../.."),
            ("b/to-a", "../a"),
            ("to-b", "b"),
            ("to-nothing", "absent"),
            ("to-safe", "safe"),
        ] {
            std::os::unix::fs::symlink(target, checkout.join(link)).unwrap();
        }
        let mut found = ways_out(&checkout);
        found.sort();
        let expected = ["a/out", "b/to-a", "to-b", "to-nothing"];
        assert_eq!(found, expected.map(|link| checkout.join(link)));
    }
}
