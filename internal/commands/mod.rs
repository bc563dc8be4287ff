//! What a person can do, written once for every front end. Each command is a function that takes a
//! [`Context`] and plain values, and returns values. A front end parses a request, calls one of them, and
//! shows what comes back. Progress reaches it as events.

mod agent_settings;
mod branches;
mod clean;
mod context;
mod dismiss;
mod doctor;
mod exec;
mod fix;
mod hook;
mod hook_file;
mod ineffective;
mod init;
mod jobs;
mod land;
mod measure;
mod overrule;
mod pages;
mod pipelines;
mod pre_push;
mod publish;
mod pull_findings;
mod receipt;
mod retry;
mod review;
mod runs;
mod settings;
mod status;
mod stop_hook;
mod verify;
mod worktrees;

pub use agent_settings::{CodingAgent, Extras};
pub use clean::{Cleaned, Cleaning, clean};
pub use context::Context;
pub use dismiss::{InForce, Undo, answer, dismiss, dismissals, undo};
pub use doctor::{Checkup, Diagnosis, doctor};
pub use exec::{ExecRequest, exec};
pub use hook::{install_hook, uninstall_hook};
pub use init::{MachineSetup, init, init_machine};
pub use jobs::{
    Job, Spawned, cancel, pipeline_job, run_job, spawn, start, start_for_an_agent, wait,
    work_detached,
};
pub use land::{abort, land, mark};
pub use measure::{Calibrated, CalibrationRequest, calibrate, harvest, stats};
pub use overrule::overrule;
pub use pages::{HistoryQuery, branches_page, history_page, run_page, start_page};
pub use pipelines::{
    PipelineEntry, check_pipelines, phase, pipeline, pipeline_inputs, pipelines, preview_pipeline,
};
pub use pre_push::{read_pushed_refs, verify_push};
pub use publish::{publish, publish_queued};
pub use receipt::{Receipt, receive, receive_for_a_calibration, vote};
pub use retry::{Resumption, ask_afresh, resume, review_again};
pub use review::{ReviewRequest, preview};
pub use runs::{RecordJson, current_view, find_view, has_run, latest_run, view};
pub use settings::{LayerFile, list_settings, set_setting};
pub use status::{
    RenderedReport, ReportFormat, RunFilter, RunSummary, detail, edits, events_of_all_runs,
    events_of_run, list_runs, page_of_runs, report,
};
pub use stop_hook::{StopAnswer, StopEvent, on_stop};
pub use verify::{share, verify};
pub use worktrees::{
    Workplace, workplace, workplace_at, workplace_of, worktree_containing, worktree_of_run,
    worktree_root,
};
