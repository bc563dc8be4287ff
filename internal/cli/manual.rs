//! `implement man`: a page for each command, from the definitions that `--help` shows.

use std::path::PathBuf;

use super::context::Context;
use super::exit::Exit;
use crate::base::{Error, Result, Stage};
use crate::report::Tone;

#[derive(clap::Args)]
#[group(id = "man")]
pub struct Args {
    /// Where they go, such as ~/.local/share/man/man1
    #[arg(id = "pages", value_name = "DIR")]
    dir: PathBuf,
}

pub fn run(context: &Context, Args { dir }: &Args, command: clap::Command) -> Result<Exit> {
    let written =
        std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir));
    written.map_err(|cause| Error::io(Stage::Usage, "write", dir, &cause))?;
    let words = format!("Wrote the man pages to {}.", dir.display());
    context.terminal.show(&serde_json::json!({ "directory": dir.to_string_lossy() }), |page| {
        page.prose(0, Tone::Plain, &words)
    });
    Ok(Exit::Done)
}
