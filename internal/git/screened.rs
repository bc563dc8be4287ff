//! A commit's files as a model or a report may see them.

use git2::{ObjectType, Oid};

use super::objects::Objects;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, FileFilter, Result, is_named_like_a_secret, secrets, text};

/// What is looked for below the top of the working tree, where listing every directory would be slow.
const USUAL_FILES: [&str; 2] = [".env", ".env.local"];

impl Objects {
    /// A file's text with its secrets masked; `None` if it is withheld or cannot be read.
    pub fn shown(&self, commit: &CommitId, path: &str, screen: &FileFilter) -> Option<String> {
        let bytes = self.file(commit, path).ok()?.filter(|_| !screen.withholds(path))?;
        self.learn_secrets(commit, screen);
        Some(secrets::mask(&text::decode(&bytes)))
    }

    /// A patch as git prints one, with its secrets masked and without the withheld files.
    pub fn patch_text(
        &self,
        from: &CommitId,
        to: &CommitId,
        screen: &FileFilter,
    ) -> Result<String> {
        self.learn_secrets(to, screen);
        let withheld =
            self.changed_paths(from, to)?.into_iter().filter(|path| screen.withholds(path));
        let git = self.repo.git().args([
            "diff-tree",
            "-r",
            "--patch",
            "-M",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
        ]);
        let git = git
            .args([from.as_str(), to.as_str(), "--"])
            .args(withheld.map(|path| format!(":(exclude,literal){path}")));
        Ok(secrets::mask(&String::from_utf8_lossy(&git.bytes()?)))
    }

    /// Learns the values in the withheld files of `commit`, and in those of the user's working
    /// tree. An agent or a check can open them, and may print what it finds.
    pub fn learn_secrets(&self, commit: &CommitId, screen: &FileFilter) {
        if self.searched.borrow().is_empty() {
            let entries = self.repo.root.read_dir().into_iter().flatten().flatten();
            for entry in entries.filter(|it| {
                screen.withholds(&it.file_name().to_string_lossy()) && it.path().is_file()
            }) {
                secrets::learn_file(
                    &text::read_file(&entry.path(), SETTINGS_BYTES).unwrap_or_default(),
                );
            }
        }
        if let Ok(root) = self.root(commit) {
            self.search(root, "", screen);
        }
    }

    fn search(&self, tree: Oid, dir: &str, screen: &FileFilter) {
        let is_new = self.searched.borrow_mut().insert(tree);
        let Some(Ok(tree)) = is_new.then(|| self.tree(tree)) else {
            return;
        };
        for name in USUAL_FILES
            .iter()
            .filter(|name| !dir.is_empty() && screen.withholds(&format!("{dir}{name}")))
        {
            let file = self.repo.root.join(dir).join(name);
            if file.is_file() {
                secrets::learn_file(&text::read_file(&file, SETTINGS_BYTES).unwrap_or_default());
            }
        }
        for entry in &tree {
            let name = String::from_utf8_lossy(entry.name_bytes());
            if entry.kind() == Some(ObjectType::Tree) {
                self.search(entry.id(), &format!("{dir}{name}/"), screen);
            } else if is_named_like_a_secret(&name)
                && screen.withholds(&format!("{dir}{name}"))
                && let Ok(blob) = self.blob(entry.id(), &name)
                && blob.size() <= SETTINGS_BYTES
            {
                secrets::learn_file(&text::decode(blob.content()));
            }
        }
    }
}
