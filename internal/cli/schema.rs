//! `implement schema`: JSON Schemas, made from the types that read the settings and write the record.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use super::context::Context;
use super::exit::Exit;
use crate::agents::answers::return_schema;
use crate::config::SettingsFile;
use crate::run::Stored;

#[derive(clap::Args)]
#[group(id = "schema")]
pub struct Args {
    /// What it describes
    #[arg(value_enum, ignore_case = true)]
    of: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// A repository's or a machine's config.toml
    Settings,
    /// What `implement record --json` prints
    Record,
    /// What a reviewer is asked to answer with
    Return,
}

pub fn run(context: &Context, args: &Args) -> Exit {
    // The draft that TOML editors know.
    let draft = SchemaSettings::draft07();
    context.terminal.print_json(&match args.of {
        Subject::Settings => schema::<SettingsFile>(
            "implement settings",
            draft.with_transform(RecursiveTransform(without_null)),
        ),
        Subject::Return => return_schema().clone(),
        Subject::Record => schema::<Stored>("implement record", draft.for_serialize()),
    });
    Exit::Done
}

fn schema<T: JsonSchema>(title: &str, settings: SchemaSettings) -> Value {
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
