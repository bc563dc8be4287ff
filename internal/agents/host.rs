//! Calls that somebody else makes: handing them out, and taking their returns back.

use std::path::Path;

use jiff::Timestamp;

use super::desk::Attempt;
use super::ledger::{Answer, Entry, Usage};
use super::{Call, CallResult, Dispatcher, Mode, State};
use crate::base::{Result, RunnerKind, Tokens, secrets};
use crate::run::Awaiting;

/// A return that is handed back, and what the host says that it took.
#[derive(Default)]
pub struct HandedBack {
    pub text: String,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
}

impl Dispatcher {
    /// The piece of work that this process handed out last.
    pub fn handed(&self) -> Option<&Awaiting> {
        self.handed.as_ref()
    }

    /// Takes back the return that `entry` awaits. Asking its batch again then reads it.
    pub fn receive(&mut self, entry: &Awaiting, back: HandedBack) -> Result<()> {
        let key = entry.return_path.parent().unwrap_or(Path::new(""));
        let since = self.ledger.history(key).filter(|it| it.is_out).and_then(|it| it.since);
        let seconds =
            since.map(|it| Timestamp::now().duration_since(it).as_millis().max(0) as f64 / 1000.0);
        let HandedBack { text, cost_usd, tokens } = back;
        self.ledger.record(
            key,
            Entry::Ended {
                answer: Answer::Text(secrets::filter(&text, entry.worktree.as_deref())),
                cut_off: None,
                usage: Usage { seconds, cost_usd, tokens, ..Usage::default() },
            },
        )?;
        self.ledger.sync()
    }

    /// Marks the host's calls as awaited, handing out as many new ones as may be out at once.
    pub(super) fn hand_out<T>(
        &mut self,
        calls: &[Call],
        slots: &mut [CallResult<T>],
        due: &[Option<Attempt>],
    ) -> Result<()> {
        let is_hosts = |call: &Call| call.agent.runner() == RunnerKind::Host;
        let is_out = |desk: &Self, call: &Call| {
            desk.ledger.history(&call.key).is_some_and(|history| history.is_out)
        };
        let mut out = calls.iter().filter(|call| is_hosts(call) && is_out(self, call)).count();
        for ((call, slot), attempt) in calls.iter().zip(slots).zip(due) {
            let Some(attempt) = attempt.as_ref().filter(|_| is_hosts(call)) else {
                continue;
            };
            let was_out = is_out(self, call);
            let has_turn =
                self.mode == Mode::Drive || (self.mode == Mode::Step && self.handed.is_none());
            let hand = !was_out
                && has_turn
                && out < self.pace.sub_agents.value as usize
                && self.ceiling().is_none();
            // An unreadable return stays awaited, so that a better one can be handed straight back.
            if !(was_out || hand || attempt.problem.is_some()) {
                continue;
            }
            let entry = Awaiting {
                role: call.role.clone(),
                index: call.index,
                class: call.agent.class().cloned(),
                model: Some(call.agent.route().clone()),
                // The host reads the file itself, so it is exactly the brief.
                brief: self.write_brief(call, attempt, &[])?.1,
                return_path: call.answer_path(),
                worktree: call.checkout().map(Path::to_owned),
            };
            if hand {
                // An earlier attempt's text is in the ledger, and must not pass for the new return.
                let _ = std::fs::remove_file(self.dir.path.join(&entry.return_path));
                self.ledger.record(&call.key, Entry::Started)?;
                self.handed = Some(entry.clone());
                out += 1;
            }
            slot.agent.error = attempt
                .problem
                .as_ref()
                .map(|problem| format!("unreadable: {problem}{}", call.hint()));
            slot.state = State::Awaited(entry);
        }
        Ok(())
    }
}
