//! What is under way in a run at this moment, as its events tell.

use std::path::PathBuf;

use jiff::Timestamp;

use super::events::{Event, Logged, events_after};
use super::store::RunDir;
use crate::base::Result;

/// A call or a check that has started and not ended.
pub struct Activity {
    /// A call's directory. A check has none.
    pub dir: Option<PathBuf>,
    pub name: String,
    pub since: Timestamp,
    /// The commands that it has run, oldest first, each with whether that was on the base.
    pub commands: Vec<(String, bool)>,
}

/// Only ask this of a run that a process is driving: one that was killed has no events for the ends.
pub fn current_activities(dir: &RunDir) -> Result<Vec<Activity>> {
    let mut activities: Vec<Activity> = Vec::new();
    for (_, Logged { at, event }) in events_after(dir, 0)? {
        match event {
            Event::RunResumed { .. } | Event::Stopped { .. } => activities.clear(),
            Event::CheckStarted { command, at_base } => activities.push(Activity {
                dir: None,
                name: "A check".to_owned(),
                since: at,
                commands: vec![(command, at_base)],
            }),
            Event::CheckEnded { .. } => activities.retain(|activity| activity.dir.is_some()),
            Event::CallStarted { call } => activities.push(Activity {
                dir: Some(dir.path.join(call.key)),
                name: format!("{}, {}", call.title, call.agent),
                since: at,
                commands: Vec::new(),
            }),
            Event::CommandStarted { call, command, at_base } => {
                let call_dir = Some(dir.path.join(call.key));
                if let Some(activity) = activities.iter_mut().find(|one| one.dir == call_dir) {
                    activity.commands.push((command, at_base));
                }
            }
            Event::CallEnded { call, .. } => {
                let call_dir = Some(dir.path.join(call.key));
                activities.retain(|activity| activity.dir != call_dir);
            }
            _ => {}
        }
    }
    Ok(activities)
}
