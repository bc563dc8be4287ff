//! The reviewers of one round, arranged so that they can be compared.

use super::seen::{Reviewer, Round};
use crate::base::Location;
use crate::run::Finding;

pub struct Seat<'a> {
    pub reviewer: &'a Reviewer,
    /// Where its findings are, less those that were marked false.
    pub cited: Places<'a>,
}

/// Lines of files, in order, so that long lists of findings are not compared each with each.
pub struct Places<'a>(Vec<&'a Location>);

impl<'a> Places<'a> {
    pub fn new(places: impl Iterator<Item = &'a Location>) -> Self {
        let mut places: Vec<&Location> = places.collect();
        places.sort_unstable();
        Self(places)
    }

    pub fn has_near(&self, finding: &Finding) -> bool {
        let Some(at) = &finding.at else { return false };
        let first = self.0.partition_point(|it| *it < at && !it.is_near(at));
        self.0.get(first).is_some_and(|it| it.is_near(at))
    }
}

/// The round's seats by role, then by model, so that the order of a list in the settings does not
/// split the counts of one set of models.
pub fn seats(round: &Round) -> Vec<Seat<'_>> {
    let mut seats: Vec<Seat> = (round.reviewers.iter())
        .map(|reviewer| Seat {
            reviewer,
            cited: Places::new(
                reviewer
                    .findings
                    .iter()
                    .filter(|finding| finding.marked() != Some(false))
                    .flat_map(|it| &it.at),
            ),
        })
        .collect();
    seats.sort_by_key(|&Seat { reviewer, .. }| (&reviewer.role, reviewer.model(), &reviewer.class));
    seats
}

/// The seats of each role.
pub fn by_role<'a, 'b>(seats: &'a [Seat<'b>]) -> impl Iterator<Item = &'a [Seat<'b>]> {
    seats.chunk_by(|a, b| a.reviewer.role == b.reviewer.role)
}
