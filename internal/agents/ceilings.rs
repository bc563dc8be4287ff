//! Whether another call may start: slots, the ceiling of calls, and the budget.

use super::{Call, Ceiling, Dispatcher, Mode};
use crate::base::{RunnerKind, text};
use crate::process;

impl Dispatcher {
    pub(super) fn ceiling(&self) -> Option<Ceiling> {
        let over = |budget: f64| {
            let spent = self.spent().cost_usd.unwrap_or(0.0);
            (spent >= budget).then_some(Ceiling::Budget { spent, budget })
        };
        let most = self.pace.max_calls.value;
        self.pace
            .budget_usd
            .value
            .and_then(over)
            .or((self.ledger.started() >= most).then_some(Ceiling::Calls(most)))
    }

    /// `out` are the calls under way.
    pub(super) fn may_launch(&self, call: &Call, out: &[&Call]) -> bool {
        let provider = call.agent.route().provider();
        let with_provider = out.iter().filter(|other| other.agent.route().provider() == provider);
        self.mode != Mode::Collect
            && call.agent.runner() != RunnerKind::Host
            && out.len() < self.pace.sub_agents.value.max(1) as usize
            && call.agent.concurrency().is_none_or(|most| with_provider.count() < most as usize)
            && !process::is_interrupted()
            && self.ceiling().is_none()
            && self.can_afford_more_than(out)
    }

    pub(super) fn budget_left(&self) -> Option<f64> {
        let spent = self.spent().cost_usd.unwrap_or(0.0);
        self.pace.budget_usd.value.map(|budget| budget - spent)
    }

    /// Calls under way count as if each cost as much as the dearest so far. Until one has been
    /// priced, a call that may report a cost runs alone.
    fn can_afford_more_than(&self, out: &[&Call]) -> bool {
        let Some(left) = self.budget_left() else {
            return true;
        };
        let may_cost = |call: &&&Call| {
            call.agent.runner().reports_cost() && !self.unpriced.contains(call.agent.route())
        };
        let priced = out.iter().filter(may_cost).count();
        priced == 0 || self.ledger.dearest().is_some_and(|each| each * (priced as f64) < left)
    }

    /// Says what an answer that cost `cost` means for the budget, if there is one.
    pub(super) fn mind_the_budget(&mut self, call: &Call, cost: Option<f64>) {
        let Some((budget, left)) = self.pace.budget_usd.value.zip(self.budget_left()) else {
            return;
        };
        if cost.is_none() {
            self.unpriced.insert(call.agent.route().clone());
            let (runner, most) = (call.agent.runner(), self.pace.max_calls.value);
            self.reporter.warn(format!(
                "the {runner} runner reported no cost, so the budget cannot see its calls; max_calls ({most}) still holds"
            ));
        } else if left < 0.0 {
            (self.reporter).warn(format!(
                "the budget of {} is exceeded; no further call will start",
                text::dollars(budget)
            ));
        }
    }
}
