//! `implement`: a branch reviewed by a set of models, fixed until it passes, with a record of who
//! found what. `docs/architecture.md` maps the modules.

mod agents;
mod base;
mod checkout;
mod cli;
mod commands;
mod config;
mod forge;
mod git;
mod measure;
mod pipeline;
mod process;
mod report;
mod review;
mod run;
mod sandbox;
mod server;
mod verdicts;

fn main() -> std::process::ExitCode {
    cli::main()
}
