//! `implement completions`.

use clap_complete::Shell;

use super::context::Context;
use super::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  source <(implement completions bash)    In ~/.bashrc
  source <(implement completions zsh)     In ~/.zshrc, after compinit
  implement completions fish | source     In ~/.config/fish/config.fish";

#[derive(clap::Args)]
#[group(id = "completions")]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(context: &Context, args: &Args, mut command: clap::Command) -> Exit {
    // Not straight to stdout, where the generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "implement", &mut script);
    let (script, terminal) = (String::from_utf8_lossy(&script), &context.terminal);
    if terminal.json {
        terminal.print_json(&serde_json::json!({ "script": script }));
    } else {
        terminal.print(&script);
    }
    Exit::Done
}
