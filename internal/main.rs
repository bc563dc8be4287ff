//! `implement`: a branch reviewed by a set of models, fixed until it passes, with a record of who
//! found what. `docs/architecture.md` maps the modules.

mod calls;
mod cli;
mod config;
mod engine;
mod forge;
mod git;
mod mcp;
mod measure;
mod pipeline;
mod process;
mod record;
mod report;
mod review;
mod runner;
mod runs;
mod serve;
mod settings;
mod shared;
mod store;
mod validate;
mod verdicts;

fn main() -> std::process::ExitCode {
    cli::main()
}
