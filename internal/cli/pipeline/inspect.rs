//! `pipeline list`, `check` and `show`, and `--dry-run`. They write nothing and call nobody.

use serde_json::json;

use crate::base::{Result, text};
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::flags::ConfigRef;
use crate::commands::PipelineEntry;
use crate::pipeline::DIRECTORY as PIPELINES;
use crate::pipeline::Input;
use crate::pipeline::Planned;
use crate::report::{Page, Tone};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The pipeline [default: all of .abcd/pipelines/]
    #[arg(value_name = "NAME|FILE")]
    pipeline: Option<String>,
    /// Check it with this input, and read its artifacts too; repeatable
    #[arg(long = "input", value_name = "KEY=VALUE|KEY=@FILE")]
    inputs: Vec<Input>,
    #[command(flatten)]
    files: ConfigRef,
}

pub fn phase(context: &Context, id: Option<&str>) -> Result<Exit> {
    let (terminal, phase) =
        (&context.terminal, crate::commands::phase(&context.engine, context.run(), id)?);
    if terminal.json {
        terminal.print_json(&phase);
    } else {
        terminal.print(&(text::printable(phase.output.unwrap_or_default().trim_end()) + "\n"));
    }
    Ok(Exit::Done)
}

pub fn list(context: &Context, files: &ConfigRef) -> Result<Exit> {
    let listed = crate::commands::pipelines(&context.engine, files.config_ref.as_deref())?;
    (context.terminal).show(&json!({ "pipelines": listed }), |page| {
        listed.iter().for_each(|one| entry(page, one));
    });
    Ok(Exit::Done)
}

fn entry(page: &mut Page, entry: &PipelineEntry) {
    let other_name = entry.id.as_ref().filter(|id| **id != entry.name);
    let id = other_name.map(|id| format!("id {id}")).unwrap_or_default();
    let source = entry.source.as_deref().unwrap_or_default();
    page.row(0, &[(Tone::Strong, &entry.name), (Tone::Dim, source), (Tone::Dim, &id)]);
    let description = entry.description.as_deref().unwrap_or_default();
    page.prose(2, Tone::Plain, &text::one_line(description, 300));
    page.prose(2, Tone::Bad, entry.error.as_deref().unwrap_or_default());
}

pub fn check(context: &Context, args: &CheckArgs) -> Result<Exit> {
    let (name, config_ref) = (args.pipeline.as_deref(), args.files.config_ref.as_deref());
    let plans = crate::commands::check_pipelines(&context.engine, name, &args.inputs, config_ref)?;
    Ok(show(context, &plans))
}

pub fn show(context: &Context, plans: &[Planned]) -> Exit {
    let entry = |Planned { plan, needs, .. }: &Planned| {
        let phases = plan.outline().into_iter();
        let phases =
            phases.map(|(id, kind, seats)| json!({ "id": id, "kind": kind, "seats": seats }));
        json!({ "id": plan.id(), "inputs": needs, "most_calls": plan.most_calls(), "phases": phases.collect::<Vec<_>>(), "lost_independence": plan.lost_independence() })
    };
    let entries: Vec<_> = plans.iter().map(entry).collect();
    context.terminal.show(&json!({ "pipelines": entries }), |page| {
        if plans.is_empty() {
            page.prose(0, Tone::Plain, &format!("{PIPELINES}/ has no pipelines."));
        }
        plans.iter().for_each(|planned| outline(page, planned));
    });
    Exit::Done
}

fn outline(page: &mut Page, Planned { plan, needs, .. }: &Planned) {
    let calls = format!("at most {}", text::count(plan.most_calls(), "call"));
    let needs: String = needs.iter().map(|key| format!("--input {key}=... ")).collect();
    page.blank();
    page.row(
        0,
        &[
            (Tone::Strong, plan.id()),
            (Tone::Good, "ok"),
            (Tone::Plain, &calls),
            (Tone::Dim, needs.trim_end()),
        ],
    );
    for (id, kind, seats) in plan.outline() {
        page.row(2, &[(Tone::Plain, id), (Tone::Dim, kind.name())]);
        page.prose(4, Tone::Dim, &seats);
    }
    page.prose(2, Tone::Warning, &plan.lost_independence().join("\n"));
}
