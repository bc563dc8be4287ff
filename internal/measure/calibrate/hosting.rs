//! Calibrating a model that only the caller can reach: the work that is with the host, and its returns.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agents::{Dispatcher, HandedBack, Mode};
use crate::base::{Error, Result, Stage};
use crate::config::Pace;
use crate::run::store::{self, Home, Lock, RunDir};
use crate::run::{Awaiting, Reporter};

const FILE: &str = "awaiting.json";

/// What a calibration waits for. Its paths are absolute.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    /// The piece of work that this command handed out last.
    pub handed: Option<Awaiting>,
    pub awaiting: Vec<Awaiting>,
    pub pace: Pace,
}

impl Waiting {
    pub(super) fn new(
        desk: &Dispatcher,
        dir: &RunDir,
        awaiting: Vec<Awaiting>,
        pace: &Pace,
    ) -> Self {
        let whole = |it: Awaiting| Awaiting {
            brief: dir.path.join(it.brief),
            return_path: dir.path.join(it.return_path),
            ..it
        };
        Self {
            handed: desk.handed().cloned().map(whole),
            awaiting: awaiting.into_iter().map(whole).collect(),
            pace: pace.clone(),
        }
    }

    /// `answers` is the calibration's directory of briefs and returns.
    pub(super) fn file(answers: &Path) -> PathBuf {
        answers.join(FILE)
    }
}

/// Takes back the return that is awaited at `path`, and says whether that is a calibration's at all. The next
/// step reads it, and hands the work out once more if it cannot.
pub fn receive(
    home: &Home,
    path: &Path,
    text: impl FnOnce(&Path) -> Result<HandedBack>,
    reporter: &Reporter,
) -> Result<bool> {
    let all = home.dir("calibrations");
    let Some(name) = path.strip_prefix(&all).ok().and_then(|inside| inside.iter().next()) else {
        return Ok(false);
    };
    let refusal = || {
        let message = format!("nobody awaits a return at {}", path.display());
        Error::refused(
            Stage::Receipt,
            message,
            "repeat the calibration's command, which lists what is awaited",
        )
    };
    let (back, place) = (text(path)?, all.join(name));
    let dir = RunDir {
        id: name.to_string_lossy().parse().map_err(|_| refusal())?,
        path: place.join("answers"),
    };
    let file = Waiting::file(&dir.path);
    let _lock = file
        .exists()
        .then(|| Lock::take(&place, "this calibration", Duration::from_secs(10)))
        .ok_or_else(refusal)??;
    let mut waiting: Waiting = std::fs::read(&file)
        .ok()
        .and_then(|it| serde_json::from_slice(&it).ok())
        .ok_or_else(refusal)?;
    let mut entry =
        waiting.awaiting.extract_if(.., |it| it.return_path == path).next().ok_or_else(refusal)?;
    entry.return_path = path.strip_prefix(&dir.path).map_err(|_| refusal())?.to_owned();
    Dispatcher::open(&dir, &waiting.pace, Mode::Collect, reporter)?.receive(&entry, back)?;
    store::write_json(&file, &waiting).map(|()| true)
}
