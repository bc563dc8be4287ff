//! What a round has made of earlier findings: which it raises again, and which it leaves unraised
//! although their code is unchanged.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::{CommitId, FindingId, Location, Result};
use crate::git::{self, Objects};
use crate::run::{
    self, Anchor, Finding, FindingView, Lines, Resolution, Round, Run, Sameness, Seat,
};

/// The findings of earlier rounds, oldest first, by the place that their lines have moved to.
type EarlierFindings<'a> = HashMap<Location, Vec<(Seat, &'a Finding)>>;

/// Sets `repeat_of` on each finding of the last round that an earlier round has raised.
pub fn link_repeats(run: &mut Run, objects: &Objects) -> Result<()> {
    let Some((round, own)) = run.rounds.split_last_mut() else {
        return Ok(());
    };
    let earlier: Vec<&Round> = run.inherited.iter().chain(own.iter()).collect();
    if round.placed_findings().next().is_none() {
        return Ok(());
    }
    let mut by_place = EarlierFindings::new();
    for old_round in earlier.iter().filter(|old| objects.has_commit(&old.head)) {
        let places: Vec<Location> = old_round.places().cloned().collect();
        let places_now = git::follow_lines(objects, &old_round.head, &round.head, &places)?;
        for ((reviewer, finding), place) in old_round.placed_findings().zip(places_now) {
            if let Some(place) = place {
                let seat = Seat { role: reviewer.role.clone(), index: reviewer.index };
                by_place.entry(place).or_default().push((seat, finding));
            }
        }
    }

    let known: HashSet<FindingId> = earlier
        .iter()
        .flat_map(|old| old.placed_findings())
        .filter_map(|(_, old)| old.id)
        .collect();
    for reviewer in &mut round.reviewers {
        let seat = Seat { role: reviewer.role.clone(), index: reviewer.index };
        for finding in reviewer.findings.iter_mut().filter(|finding| finding.is_placed()) {
            // The reviewer's own word counts, if it names a finding that exists.
            finding.is_repeat_named = finding.repeat_of.is_some_and(|id| known.contains(&id));
            if !finding.is_repeat_named {
                finding.repeat_of = closest_match(finding, &seat, &by_place);
            }
        }
    }
    Ok(())
}

/// The earlier finding that makes the same complaint within three lines. The same line is preferred,
/// then the same role, then the same seat, and then the newest.
fn closest_match(finding: &Finding, seat: &Seat, earlier: &EarlierFindings) -> Option<FindingId> {
    /// One line may have had thousands of findings, and comparing all pairs would be too slow.
    const MOST_COMPARED: usize = 64;

    let place = finding.at.as_ref()?;
    let mut matches = Vec::new();
    for line in place.line.saturating_sub(3)..=place.line.saturating_add(3) {
        let is_same_line = line == place.line;
        let Some(candidates) = earlier.get(&Location { line, ..place.clone() }) else {
            continue;
        };
        for (old_seat, old) in candidates.iter().rev().take(MOST_COMPARED) {
            // Once a defect is mended, the same complaint about a neighbouring line is a new one.
            let is_mended_elsewhere = !is_same_line && old.resolution == Some(Resolution::Applied);
            if !is_mended_elsewhere && old.is_worded_like(finding) {
                matches.push((is_same_line, old_seat.role == seat.role, old_seat == seat, old.id));
            }
        }
    }
    let (.., id) = matches.into_iter().max()?;
    id
}

/// The open findings that the run's last round does not raise, although nothing has mended them. They
/// stay open, so that a reviewer who merely misses one cannot make it vanish.
pub fn unraised(run: &Run, objects: &Objects) -> Vec<FindingId> {
    let Some((round, earlier)) = run.rounds.split_last() else {
        return Vec::new();
    };
    let previous_review = earlier.iter().rfind(|round| round.is_reviewed());
    let mut code = CodeComparer::new(objects, &run.base, &round.head);
    let settled = run::ids_of_defects(run, |defect| {
        defect.lead.finding.is_ruled_on() || defect.current().any(|view| view.finding.is_disputed())
    });
    let mut unraised = Vec::new();
    for defect in run::defects(run, Sameness::Stated) {
        let (repeats, old): (Vec<&FindingView>, Vec<&FindingView>) =
            defect.findings.iter().partition(|view| view.is_in(round));
        for view in old {
            if view.finding.is_disputed() || settled.contains(&view.finding.id) {
                continue;
            }
            // A repeat that does not block is no repeat of a finding that did.
            let is_raised =
                repeats.iter().any(|new| new.finding.blocking || !view.finding.blocking);
            if !is_raised && view.is_open_after(previous_review) && code.is_untouched(view) {
                unraised.extend(view.finding.id);
            }
        }
    }
    unraised.sort_unstable();
    unraised
}

/// Compares the code of earlier findings with one commit.
pub struct CodeComparer<'a> {
    objects: &'a Objects,
    base: &'a CommitId,
    head: &'a CommitId,
    /// For an earlier commit on another base, the files that have changed by more than the rebase.
    changed_since: HashMap<CommitId, Option<BTreeSet<String>>>,
    files: HashMap<(CommitId, String), Option<Lines>>,
}

impl<'a> CodeComparer<'a> {
    pub fn new(objects: &'a Objects, base: &'a CommitId, head: &'a CommitId) -> Self {
        Self { objects, base, head, changed_since: HashMap::new(), files: HashMap::new() }
    }

    /// Whether nothing has happened that could have mended a finding. Only a person answers a question.
    pub fn is_untouched(&mut self, view: &FindingView) -> bool {
        let FindingView { finding, round, by, .. } = *view;
        if by.asks() {
            return true;
        }
        if finding.resolution == Some(Resolution::Applied) {
            return false;
        }
        match finding.file() {
            Some(file) if finding.blocking => self.is_unchanged(round, file),
            // The fix of something else in the same file must not take a minor finding with it.
            Some(_) => self.has_same_lines(finding, &round.head).unwrap_or(false),
            None => {
                let was_sent = finding.id.is_some_and(|id| round.to_fix().contains(&id));
                !(was_sent && round.has_fix_commit())
                    && round.files.iter().all(|file| self.is_unchanged(round, &file.path))
            }
        }
    }

    /// A rename or a clean rebase mends nothing. Where git has collected the old commit, nothing
    /// shows that the file has changed.
    fn is_unchanged(&mut self, since: &Round, path: &str) -> bool {
        let Self { objects, base, head, .. } = *self;
        if objects.is_same_file(&since.head, head, path) != Some(false)
            || objects.is_only_renamed(&since.head, head, path).unwrap_or(false)
        {
            return true;
        }
        let changed = self.changed_since.entry(since.head.clone()).or_insert_with(|| {
            let old_base = &since.fingerprint.as_ref()?.base_tree;
            if *old_base == objects.tree_id(base).ok()? {
                return None;
            }
            objects.changed_since_replay(old_base, &since.head, [base, head]).ok()
        });
        changed.as_ref().is_some_and(|changed| !changed.contains(path))
    }

    fn has_same_lines(&mut self, finding: &Finding, raised_on: &CommitId) -> Option<bool> {
        let (first, last) = finding.lines()?;
        let anchor = Anchor::at(self.lines(raised_on, finding.file()?)?, first, last)?;
        Some(anchor.find(self.lines(self.head, finding.file()?)?).is_some())
    }

    fn lines(&mut self, commit: &CommitId, path: &str) -> Option<&Lines> {
        let entry = self.files.entry((commit.clone(), path.to_owned()));
        entry.or_insert_with(|| Some(Lines::of(&self.objects.file(commit, path).ok()??))).as_ref()
    }
}
