//! Old names, until their users have moved.

use super::dismissals::{DismissalMatcher, MatchedDismissal};
use crate::run::Complaint;

#[deprecated(note = "use review::dismissals::DismissalMatcher")]
pub type Code<'a> = DismissalMatcher<'a>;

#[deprecated(note = "use review::dismissals::MatchedDismissal")]
pub type Holding<'a> = MatchedDismissal<'a>;

impl DismissalMatcher<'_> {
    #[deprecated(note = "use DismissalMatcher::find")]
    pub fn holding<'r>(&mut self, on: &'r Complaint) -> Option<MatchedDismissal<'r>> {
        self.find(on)
    }
}
