//! The commands that describe the program: `schema`, `completions` and `man`. All three are made from the
//! types and the definitions that it runs on, so they cannot fall out of date.

use std::path::PathBuf;

use clap_complete::Shell;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::exit::Exit;
use super::invocation::Invocation;
use crate::agents::answers::return_schema;
use crate::base::{Error, Result, Stage};
use crate::commands::RecordJson;
use crate::config::SettingsFile;

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// What it describes
    #[arg(value_enum, ignore_case = true)]
    of: SchemaOf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaOf {
    /// A repository's or a machine's config.toml
    Settings,
    /// What `implement record --json` prints
    Record,
    /// What a reviewer is asked to answer with
    Return,
}

pub fn schema(cli: &Invocation, args: &SchemaArgs) -> Result<Exit> {
    // The draft that TOML editors know.
    let draft = SchemaSettings::draft07();
    let schema = match args.of {
        SchemaOf::Settings => {
            let for_toml = draft.with_transform(RecursiveTransform(without_null));
            titled_schema::<SettingsFile>("implement settings", for_toml)
        }
        SchemaOf::Record => titled_schema::<RecordJson>("implement record", draft.for_serialize()),
        SchemaOf::Return => return_schema().clone(),
    };
    cli.terminal.print_json(&schema);
    Ok(Exit::Done)
}

fn titled_schema<T: JsonSchema>(title: &str, settings: SchemaSettings) -> Value {
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    schema.to_value()
}

/// TOML has no null: a key that is not set is left out.
fn without_null(schema: &mut Schema) {
    schema.remove("default");
    for key in ["type", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| choice != "null" && choice["type"] != "null");
        }
    }
}

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(implement completions bash)    In ~/.bashrc
  source <(implement completions zsh)     In ~/.zshrc, after compinit
  implement completions fish | source     In ~/.config/fish/config.fish";

#[derive(clap::Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub struct CompletionsArgs {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(
    cli: &Invocation,
    args: &CompletionsArgs,
    mut definition: clap::Command,
) -> Result<Exit> {
    // Not straight to stdout, where the generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, "implement", &mut script);
    let script = String::from_utf8_lossy(&script);
    cli.terminal.show_text(&json!({ "script": script }), &script);
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Where they go, such as ~/.local/share/man/man1
    #[arg(id = "pages", value_name = "DIR")]
    dir: PathBuf,
}

pub fn man(cli: &Invocation, args: &ManArgs, definition: clap::Command) -> Result<Exit> {
    let dir = &args.dir;
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(definition, dir))
        .map_err(|cause| Error::io(Stage::Usage, "write", dir, &cause))?;
    let message = format!("Wrote the man pages to {}.", dir.display());
    cli.terminal.show_message(&json!({ "directory": dir.to_string_lossy() }), &message);
    Ok(Exit::Done)
}
