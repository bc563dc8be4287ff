//! What every command starts from: the global flags, the terminal and the engine.

use std::path::PathBuf;
use std::rc::Rc;

use super::flags::Global;
use super::progress::Progress;
use super::terminal::Terminal;
use crate::base::{Error, Result, RunId, Stage};
use crate::commands::Context as Engine;

pub struct Context {
    pub global: Global,
    pub terminal: Rc<Terminal>,
    pub engine: Engine,
}

impl Context {
    /// Obeys `-C`. As with git, other paths on the command line are then relative to it.
    pub fn enter(global: Global, terminal: Rc<Terminal>) -> Result<Self> {
        if let Some(dir) = &global.dir {
            std::env::set_current_dir(dir)
                .map_err(|cause| Error::io(Stage::Usage, "enter", dir, &cause))?;
        }
        let progress = Rc::new(Progress::new(Rc::clone(&terminal)));
        let engine = Engine::new(here(), progress);
        Ok(Self { global, terminal, engine })
    }

    /// The run named by `--run`.
    pub fn run(&self) -> Option<&RunId> {
        self.global.run.as_ref()
    }
}

/// The current directory. If it cannot be read, whatever needs it says so.
pub fn here() -> PathBuf {
    std::env::current_dir().unwrap_or_else(|_| ".".into())
}
