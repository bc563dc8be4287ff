//! The files that differ between two commits, byte for byte, with no guessing at renames.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid};

use super::objects::Objects;
use crate::base::{ChangeId, CommitId, Fingerprint, Result};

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
            let [old, new] = trees.map(|oid| oid.map(|oid| self.tree(oid)).transpose());
            let trees = [old?, new?];
            let sides = trees.each_ref().map(|it| Vec::from_iter(it.iter().flatten()));
            let mut here: BTreeMap<(&[u8], bool), [State; 2]> = BTreeMap::new();
            for (side, entries) in sides.iter().enumerate() {
                for entry in entries {
                    let key = (entry.name_bytes(), entry.kind() == Some(ObjectType::Tree));
                    here.entry(key).or_default()[side] = Some((entry.filemode(), entry.id()));
                }
            }
            for ((name, is_dir), states) in here.into_iter().filter(|(_, [old, new])| old != new) {
                if is_dir {
                    let trees = states.map(|state| state.map(|(_, oid)| oid));
                    open.push(([&dir, name, b"/"].concat(), trees));
                } else {
                    files.insert([&dir, name].concat(), states);
                }
            }
        }
        Ok(files)
    }
}
