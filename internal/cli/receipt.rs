//! `implement receipt`.

use std::io;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::exit::Exit;
use crate::agents::HandedBack;
use crate::base::limits::RETURN_BYTES;
use crate::base::{Error, Result, Stage, Tokens, text};
use crate::report::Tone;
use crate::run::Stored;

#[derive(clap::Args)]
#[group(id = "receipt")]
pub struct Args {
    /// The `return` path of an awaiting entry
    path: PathBuf,
    /// Take the return's text from FILE, or from stdin with -
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// What the work cost, in US dollars
    #[arg(long, value_name = "X", value_parser = dollars)]
    cost_usd: Option<f64>,
    /// The tokens that it read
    #[arg(long, value_name = "N", requires = "output_tokens")]
    input_tokens: Option<u32>,
    /// The tokens that it wrote
    #[arg(long, value_name = "N", requires = "input_tokens")]
    output_tokens: Option<u32>,
}

fn dollars(typed: &str) -> std::result::Result<f64, &'static str> {
    let amount = typed.trim().trim_start_matches('$').parse().ok();
    amount.filter(|it| (0.0..1e9).contains(it)).ok_or("give a number of dollars, such as 0.25")
}

impl Args {
    fn text(&self, awaited: &Path) -> Result<HandedBack> {
        let source = self.from.as_deref().unwrap_or(awaited);
        let bytes = if source.as_os_str() == "-" {
            text::read_limited(io::stdin(), RETURN_BYTES)
        } else {
            std::fs::File::open(source).and_then(|file| text::read_limited(file, RETURN_BYTES))
        };
        let hint =
            "write the return there, or give its text with --from FILE or --from -".to_owned();
        let bytes = bytes
            .map_err(|cause| Error { hint, ..Error::io(Stage::Receipt, "read", source, &cause) })?;
        let tokens = self.input_tokens.zip(self.output_tokens);
        Ok(HandedBack {
            text: encoding_rs::UTF_8.decode(&bytes).0.into_owned(),
            cost_usd: self.cost_usd,
            tokens: tokens.map(|(input, output)| Tokens {
                input: input.into(),
                output: output.into(),
                cached: 0,
            }),
        })
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let text = |awaited: &Path| args.text(awaited);
    if crate::commands::receive_for_a_calibration(&context.engine, &args.path, text)? {
        let words = "Recorded. Next: repeat the calibration's command.";
        context.terminal.show(&serde_json::json!({ "status": "running" }), |page| {
            page.prose(0, Tone::Plain, words)
        });
        return Ok(Exit::Done);
    }
    let receipt =
        crate::commands::receive(&context.engine, context.run(), &args.path, text).await?;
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
        let again = if receipt.is_awaited { " It asks for this return once more." } else { "" };
        page.prose(0, Tone::Plain, &format!("Next: `{}`.{again}", record.resume_command()));
    });
    Ok(receipt.problem.map_or(Exit::Done, |_| Exit::Unfinished))
}
