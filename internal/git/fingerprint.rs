//! The files that differ between two commits, byte for byte, with no guessing at renames.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid};

use super::objects::Objects;
use crate::shared::{ChangeId, CommitId, Fingerprint, Result};

/// A file's mode and content; `None` where there is no such file.
pub(super) type State = Option<(i32, Oid)>;

/// The old and the new state of each file that differs, by path.
pub(super) type Differing = BTreeMap<Vec<u8>, [State; 2]>;

impl Objects {
    pub fn fingerprint(&self, base: &CommitId, head: &CommitId) -> Result<Fingerprint> {
        let spelt = |(path, states): (Vec<u8>, [State; 2])| {
            let spell = |(mode, oid)| [format!("{mode:o} {oid} ").as_bytes(), &path].concat();
            states.map(|state| state.map(spell).unwrap_or_default())
        };
        let files: Vec<_> = self.differing(base, head)?.into_iter().map(spelt).collect();
        Ok(Fingerprint {
            change: ChangeId::of(&files),
            base_tree: self.tree_id(base)?,
            tree: self.tree_id(head)?,
        })
    }

    /// Directories that are equal are not opened, so the time follows the change and not the repository.
    pub(super) fn differing(&self, base: &CommitId, head: &CommitId) -> Result<Differing> {
        let mut files = Differing::new();
        let mut open = vec![(Vec::new(), [Some(self.root(base)?), Some(self.root(head)?)])];
        while let Some((dir, trees)) = open.pop() {
            let mut dirs: BTreeMap<Vec<u8>, [Option<Oid>; 2]> = BTreeMap::new();
            let mut here = Differing::new();
            for (side, tree) in trees.into_iter().enumerate() {
                for entry in tree.map(|oid| self.tree(oid)).transpose()?.iter().flatten() {
                    let path = [&dir, entry.name_bytes()].concat();
                    if entry.kind() == Some(ObjectType::Tree) {
                        dirs.entry([&path[..], b"/"].concat()).or_default()[side] =
                            Some(entry.id());
                    } else {
                        here.entry(path).or_default()[side] = Some((entry.filemode(), entry.id()));
                    }
                }
            }
            files.extend(here.into_iter().filter(|(_, [old, new])| old != new));
            open.extend(dirs.into_iter().filter(|(_, [old, new])| old != new));
        }
        Ok(files)
    }
}
