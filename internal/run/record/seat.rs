//! Filling in the record of a seat.

use std::path::PathBuf;

use super::{Agent, Reviewer};
use crate::base::Role;

impl Reviewer {
    /// A seat with no verdict yet.
    pub fn unheard(role: Role, index: u32, agent: Agent, return_path: PathBuf) -> Self {
        Self {
            role,
            index,
            agent,
            verdict: None,
            passed: None,
            answered: None,
            brief: None,
            return_path,
            findings: Vec::new(),

            reason: None,
            notes: None,
        }
    }
}

impl Agent {
    /// The class with its model beside it: `middle (anthropic/opus)`.
    pub fn label(&self) -> String {
        match (&self.class, &self.model_asked) {
            (Some(class), Some(model)) => format!("{class} ({model})"),
            (None, Some(model)) => model.to_string(),
            (_, None) => "no model recorded".into(),
        }
    }

    /// The model that answered, if the runner named another than the one asked for.
    pub fn substitute(&self) -> Option<&str> {
        self.model_reported.as_deref().filter(|_| !self.model_confirmed)
    }

    /// One seat's record from two of its calls: the sums, and the less certain account of who answered.
    pub fn and(self, other: Self) -> Self {
        fn sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
            a.into_iter().chain(b).reduce(T::add)
        }
        let was_substituted = other.substitute().is_some();
        Self {
            lineage: self.lineage.filter(|family| other.lineage.as_ref() == Some(family)),
            model_reported: if was_substituted {
                other.model_reported
            } else {
                self.model_reported
            },
            model_confirmed: self.model_confirmed && other.model_confirmed,
            seconds: sum(self.seconds, other.seconds),
            tokens: sum(self.tokens, other.tokens),
            cost_usd: sum(self.cost_usd, other.cost_usd),
            error: self.error.or(other.error),
            ..self
        }
    }
}
