//! The repository that most tests start from. Git builds it once, and each test gets a copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::Project;

enum Entry {
    Directory(PathBuf),
    File(PathBuf, Vec<u8>),
}

/// Each directory comes before what is in it. Paths are relative to the repository.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let project = Project::made_with(&[]);
    let mut entries = Vec::new();
    read_tree(&project.repo, Path::new(""), &mut entries);
    entries
});

fn read_tree(root: &Path, directory: &Path, entries: &mut Vec<Entry>) {
    for entry in fs::read_dir(root.join(directory)).unwrap() {
        let path = directory.join(entry.unwrap().file_name());
        if root.join(&path).is_dir() {
            entries.push(Entry::Directory(path.clone()));
            read_tree(root, &path, entries);
        } else if path.extension().is_none_or(|extension| extension != "sample") {
            let bytes = fs::read(root.join(&path)).unwrap();
            entries.push(Entry::File(path, bytes));
        }
    }
}

/// Fills the project's empty directory with a copy of the repository.
pub fn copy_into(project: &Project) {
    for entry in ENTRIES.iter() {
        match entry {
            Entry::Directory(path) => fs::create_dir(project.repo.join(path)).unwrap(),
            Entry::File(path, bytes) => fs::write(project.repo.join(path), bytes).unwrap(),
        }
    }
    // The index has the inodes and times of the original, so git's plumbing would call every file modified.
    project.git(&["update-index", "--refresh"]);
}
