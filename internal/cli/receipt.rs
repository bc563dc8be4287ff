//! `implement receipt`.

use std::io;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::exit::Exit;
use crate::record::Stored;
use crate::report::Tone;
use crate::shared::limits::RETURN_BYTES;
use crate::shared::{Error, Result, Stage, text};

#[derive(clap::Args)]
#[group(id = "receipt")]
pub struct Args {
    /// The `return` path of an awaiting entry
    path: PathBuf,
    /// Take the return's text from FILE, or from stdin with -
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

impl Args {
    fn text(&self, awaited: &Path) -> Result<String> {
        let source = self.from.as_deref().unwrap_or(awaited);
        let bytes = if source.as_os_str() == "-" {
            text::read_limited(io::stdin(), RETURN_BYTES)
        } else {
            std::fs::File::open(source).and_then(|file| text::read_limited(file, RETURN_BYTES))
        };
        let hint =
            "write the return there, or give its text with --from FILE or --from -".to_owned();
        let bytes = bytes.map_err(|cause| Error {
            hint,
            ..Error::io(Stage::Receipt, "read", source, &cause)
        })?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let text = |awaited: &Path| args.text(awaited);
    let receipt = context
        .engine
        .receive(context.run(), &args.path, text)
        .await?;
    let record = &receipt.view.record;
    context.terminal.show(record, |page| {
        match (&receipt.verdict, &receipt.problem) {
            (Some(verdict), _) => page.prose(0, Tone::Plain, &format!("Recorded: {verdict}.")),
            (None, Some(problem)) if matches!(record, Stored::Pipeline(_)) => {
                page.prose(0, Tone::Warning, &format!("Not taken: {problem}"));
            }
            (None, Some(problem)) => {
                page.prose(0, Tone::Warning, &format!("No verdict: {problem}"))
            }
            (None, None) => page.prose(0, Tone::Plain, "Recorded."),
        }
        let again = if receipt.is_awaited {
            " It asks for this return once more."
        } else {
            ""
        };
        page.prose(
            0,
            Tone::Plain,
            &format!("Next: `{}`.{again}", record.resume_command()),
        );
    });
    Ok(receipt.problem.map_or(Exit::Done, |_| Exit::Unfinished))
}
