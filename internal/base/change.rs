//! A change between two commits, in the form that briefs show it.

#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    /// What happened to the file, in words: `added`, `renamed from a.rs, now executable`.
    pub summary: String,
    pub content: Content,
    pub lack: Option<Lack>,
}

/// Why a file's diff says less than it seems to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// It is the pointer to a submodule's commit or to a file in LFS.
    Pointer,
    /// Some of its bytes are no UTF-8.
    Undecoded,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// Diff hunks whose lines carry their new-file numbers; empty if only the name or mode changed.
    Text(String),
    Binary,
    Excluded,
    /// It is named like a secret.
    Withheld,
}

impl FileChange {
    pub fn hunks(&self) -> Option<&str> {
        match &self.content {
            Content::Text(hunks) => Some(hunks),
            Content::Binary | Content::Excluded | Content::Withheld => None,
        }
    }

    /// Whether a reviewer could judge it: by its diff or, for a secret, by its name.
    pub fn is_reviewable(&self) -> bool {
        matches!(self.content, Content::Text(_) | Content::Withheld)
    }

    /// Whether a package manager wrote it. Lock files are the only text ever dropped for size.
    pub fn is_lock_file(&self) -> bool {
        const NAMES: [&str; 9] = [
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "packages.lock.json",
            "go.sum",
            "go.work.sum",
            "Package.resolved",
            "gradle.lockfile",
            ".terraform.lock.hcl",
        ];
        let name = self.path.rsplit('/').next().unwrap_or_default();
        name.ends_with(".lock") || NAMES.contains(&name)
    }
}
