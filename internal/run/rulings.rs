//! What people have ruled on findings: dismissals and answers. They belong to the repository and outlive
//! the runs, in a file of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::anchor::Anchor;
use super::finding::Dismissed;
use crate::base::{
    ChangeId, DismissalId, Error, Location, Result, RunId, SecretKey, Severity, Stage, text,
};
use crate::run::store::{self, Store};

const VERSION: u32 = 1;

/// Nothing is ever taken out, so a dismissal's id is its position.
#[derive(Serialize, Deserialize)]
pub struct Rulings {
    version: u32,
    dismissals: Vec<Ruling>,
    answers: Vec<Ruling>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ruling {
    pub by: String,
    pub at: Timestamp,
    /// The reason for a dismissal, or the answer.
    pub words: String,
    pub on: Complaint,
    /// The comment on a pull request that made it, or that brought it from another clone.
    pub source: Option<String>,
    /// When it was taken back.
    pub undone: Option<Timestamp>,
}

/// A finding or an objection, as much of it as is needed to know it again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Complaint {
    pub run: RunId,
    pub change: ChangeId,
    pub place: Option<Location>,
    /// Without one, there are no lines to follow, and the ruling holds for that change only.
    pub anchor: Option<Anchor>,
    pub severity: Option<Severity>,
    pub title: Option<String>,
    pub text: String,
    /// The committed secret that it is about. The ruling holds wherever that very content is added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<SecretKey>,
}

impl Ruling {
    /// Takes it back. Doing so again keeps the first time.
    fn undo(&mut self, at: Timestamp) {
        self.undone.get_or_insert(at);
    }

    /// Whether both are one ruling, of which each machine has a copy.
    fn is_same(&self, other: &Self) -> bool {
        (self.source.is_some() && self.source == other.source)
            || (self.at == other.at
                && self.on.place == other.on.place
                && self.on.text == other.on.text)
    }

    pub fn as_dismissal(&self, id: DismissalId) -> Dismissed {
        Dismissed { id, by: self.by.clone(), reason: self.words.clone(), at: self.at }
    }
}

impl Rulings {
    pub fn load(store: &Store) -> Result<Self> {
        let path = store.rulings();
        match std::fs::read(&path) {
            Ok(bytes) => Self::parse(&bytes, &path),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Ok(Self { version: VERSION, dismissals: Vec::new(), answers: Vec::new() })
            }
            Err(cause) => Err(Error::io(Stage::State, "read", &path, &cause)),
        }
    }

    fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let path = path.display();
        let damaged = |cause| {
            let hint =
                "restore that file, or move it away to go on without the dismissals and answers";
            Error::refused(Stage::State, format!("{path} is damaged: {cause}"), hint)
        };
        let Header { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version > VERSION.into() {
            let message = format!(
                "{path} has version {version}, and this implement reads up to version {VERSION}"
            );
            return Err(Error::refused(
                Stage::State,
                message,
                "upgrade implement; the file was left untouched",
            ));
        }
        serde_json::from_slice(bytes).map_err(damaged)
    }

    /// Changes the stored rulings, one process at a time.
    pub fn edit<T>(store: &Store, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let _lock = store.lock_rulings()?;
        let mut rulings = Self::load(store)?;
        let result = change(&mut rulings)?;
        store::write_json(&store.rulings(), &rulings)?;
        Ok(result)
    }

    /// Those that have not been taken back.
    pub fn dismissals(&self) -> impl Iterator<Item = (DismissalId, &Ruling)> {
        (1..).map(DismissalId).zip(&self.dismissals).filter(|(_, ruling)| ruling.undone.is_none())
    }

    pub fn answers(&self) -> impl Iterator<Item = &Ruling> {
        self.answers.iter().filter(|answer| answer.undone.is_none())
    }

    /// Whether the dismissal that was made at `at` stands. Ids begin again if the file is lost.
    pub fn upholds(&self, id: DismissalId, at: Timestamp) -> bool {
        let position = (id.0 as usize).checked_sub(1);
        let dismissal = position.and_then(|position| self.dismissals.get(position));
        dismissal.is_some_and(|dismissal| dismissal.undone.is_none() && dismissal.at == at)
    }

    pub fn dismiss(&mut self, ruling: Ruling) -> Dismissed {
        let id = DismissalId(self.dismissals.len() as u32 + 1);
        self.dismissals.push_mut(ruling).as_dismissal(id)
    }

    pub fn undo(&mut self, id: DismissalId) {
        for (known, dismissal) in (1..).map(DismissalId).zip(&mut self.dismissals) {
            if known == id {
                dismissal.undo(Timestamp::now());
            }
        }
    }

    /// Makes the dismissals that came from one pull request those of `now`. A reply that has been deleted
    /// takes its dismissal back, and one that was taken back here stays so.
    pub fn mirror(&mut self, prefix: &str, now: Vec<Ruling>) {
        for known in &mut self.dismissals {
            let is_from_there =
                known.source.as_ref().is_some_and(|source| source.starts_with(prefix));
            if is_from_there && !now.iter().any(|new| new.is_same(known)) {
                known.undo(Timestamp::now());
            }
        }
        for new in now {
            if !self.dismissals.iter().any(|known| known.is_same(&new)) {
                self.dismissals.push(new);
            }
        }
    }

    /// Our copy of another machine's dismissal, if that stands here.
    pub fn copy_of(&self, other: &Ruling) -> Option<Dismissed> {
        let (id, ruling) = self.dismissals().find(|(_, known)| known.is_same(other))?;
        Some(ruling.as_dismissal(id))
    }

    /// Adds an answer, which replaces an earlier one to the same question.
    pub fn answer(&mut self, ruling: Ruling) {
        for earlier in &mut self.answers {
            if earlier.on.place == ruling.on.place && earlier.on.text == ruling.on.text {
                earlier.undo(ruling.at);
            }
        }
        self.answers.push(ruling);
    }
}

/// `2 findings dismissed by A and B`, from the id and the author of each dismissal. One that lifts
/// several findings counts once. `None` if there are none.
pub fn dismissed_by<'a>(
    dismissals: impl Iterator<Item = (DismissalId, &'a String)>,
) -> Option<String> {
    let by_id: BTreeMap<DismissalId, &String> = dismissals.collect();
    if by_id.is_empty() {
        return None;
    }
    let authors: BTreeSet<&str> = by_id.values().map(|author| author.as_str()).collect();
    let findings = text::count(by_id.len(), "finding");
    Some(format!("{findings} dismissed by {}", Vec::from_iter(authors).join(" and ")))
}
