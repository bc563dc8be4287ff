//! Which of the user's dismissals and answers hold for a commit, and which findings they lift.
//!
//! A ruling holds as long as the lines that it is about are unchanged, wherever they have moved. One
//! that is about no lines holds only for the change that it was made on.

use std::collections::{BTreeSet, HashMap};

use crate::base::text::is_same_text;
use crate::base::{ChangeId, CommitId, DismissalId, Location, RunId, text};
use crate::git::Objects;
use crate::run::{Anchor, Complaint, Dismissed, Finding, Lines, Place, Round, Rulings, Run};

/// Looks for the subjects of earlier rulings in one commit.
pub struct DismissalMatcher<'a> {
    objects: &'a Objects,
    head: &'a CommitId,
    change: &'a ChangeId,
    /// The files that lines may have moved to.
    files: BTreeSet<String>,
    /// The files that have been read so far. `None` is one that the commit lacks.
    cache: HashMap<String, Option<Lines>>,
}

/// An earlier complaint whose code is unchanged.
pub struct MatchedDismissal<'a> {
    pub complaint: &'a Complaint,
    /// The file that its lines are in now, and where. `None` for one that holds by its change.
    place: Option<(String, Place)>,
}

impl<'a> DismissalMatcher<'a> {
    pub fn new(
        objects: &'a Objects,
        head: &'a CommitId,
        change: &'a ChangeId,
        files: BTreeSet<String>,
    ) -> Self {
        Self { objects, head, change, files, cache: HashMap::new() }
    }

    /// A finding that was raised on this commit, in the form in which it can be recognised later.
    pub fn complaint(&mut self, run: &RunId, finding: &Finding) -> Complaint {
        Complaint {
            run: run.clone(),
            change: self.change.clone(),
            place: finding.at.clone(),
            anchor: self.anchor(finding),
            severity: finding.heading_severity(),
            title: finding.title.clone(),
            text: finding.wording(),
            secret: finding.secret_key().cloned(),
        }
    }

    fn anchor(&mut self, finding: &Finding) -> Option<Anchor> {
        let (first, last) = finding.lines()?;
        Anchor::at(self.lines(finding.file()?)?, first, last)
    }

    fn lines(&mut self, path: &str) -> Option<&Lines> {
        let entry = self.cache.entry(path.to_owned()).or_insert_with(|| {
            let bytes = self.objects.file(self.head, path).ok()??;
            Some(Lines::of(&bytes))
        });
        entry.as_ref()
    }

    /// `None` if a ruling on `complaint` does not hold for this commit.
    pub fn find<'r>(&mut self, complaint: &'r Complaint) -> Option<MatchedDismissal<'r>> {
        if let (Some(anchor), Some(was_at)) = (&complaint.anchor, &complaint.place) {
            let place = self.find_lines(anchor, &was_at.file)?;
            return Some(MatchedDismissal { complaint, place: Some(place) });
        }
        if complaint.change == *self.change || complaint.secret.is_some() {
            return Some(MatchedDismissal { complaint, place: None });
        }
        None
    }

    /// The anchored lines in the file that they were in, or else in exactly one other.
    fn find_lines(&mut self, anchor: &Anchor, old_file: &str) -> Option<(String, Place)> {
        if let Some(place) = self.lines(old_file).and_then(|lines| anchor.find(lines)) {
            return Some((old_file.to_owned(), place));
        }
        let mut found = Vec::new();
        for file in self.files.clone() {
            if file != old_file
                && let Some(place) = self.lines(&file).and_then(|lines| anchor.find_moved(lines))
            {
                found.push((file, place));
            }
        }
        if found.len() == 1 { found.pop() } else { None }
    }

    /// The dismissals that hold for this commit.
    pub fn dismissals<'r>(
        &mut self,
        rulings: &'r Rulings,
    ) -> Vec<(Dismissed, MatchedDismissal<'r>)> {
        let mut holding = Vec::new();
        for (id, ruling) in rulings.dismissals() {
            if let Some(matched) = self.find(&ruling.on) {
                holding.push((ruling.as_dismissal(id), matched));
            }
        }
        holding
    }

    /// The rulings that touch the change, as a brief of `run` lists them.
    pub fn list_for_brief(&mut self, rulings: &Rulings, run: &RunId) -> String {
        let mut entries = Vec::new();
        for (dismissal, matched) in self.dismissals(rulings) {
            if self.concerns_reviewers(&matched, run) {
                let ruling = format!("dismissed: {}", dismissal.reason);
                entries.push(matched.brief_entry(&dismissal.id.to_string(), &ruling));
            }
        }
        for answer in rulings.answers() {
            let matched = match self.find(&answer.on) {
                Some(matched) => matched,
                // An answer stays for the rest of its run, since the fixes are made in its light.
                None if answer.on.run == *run => {
                    MatchedDismissal { complaint: &answer.on, place: None }
                }
                None => continue,
            };
            if self.concerns_reviewers(&matched, run) {
                entries.push(
                    matched.brief_entry("A question", &format!("answered: {}", answer.words)),
                );
            }
        }
        entries.join("\n\n")
    }

    fn concerns_reviewers(&self, matched: &MatchedDismissal, run: &RunId) -> bool {
        let complaint = matched.complaint;
        // Reviewers have no say in what we object to ourselves.
        if complaint.secret.is_some() {
            return false;
        }
        complaint.run == *run
            || complaint.change == *self.change
            || matched.place.as_ref().is_none_or(|(file, _)| self.files.contains(file))
    }
}

impl MatchedDismissal<'_> {
    /// Where the complaint's lines are now.
    pub fn location(&self) -> Option<Location> {
        match &self.place {
            Some((file, place)) => {
                Some(Location { file: file.clone(), line: place.cited.start as u32 })
            }
            None => self.complaint.place.clone(),
        }
    }

    /// Whether `finding` is the dismissed complaint again: on the same lines, no more severe, and
    /// either named as that by its reviewer or in the same words. A finding from prose counts as medium.
    pub fn lifts(&self, finding: &Finding, is_named: bool) -> bool {
        let dismissed = self.complaint;
        if let Some(key) = finding.secret_key() {
            return dismissed.secret.as_ref() == Some(key);
        }
        let Some((first, last)) = finding.lines() else {
            return dismissed.place.is_none() && is_same_text(&dismissed.text, &finding.wording());
        };
        let is_on_same_lines = match &self.place {
            Some((file, lines)) => {
                finding.file() == Some(file.as_str()) && lines.holds(first, last)
            }
            None => dismissed.place == finding.at,
        };
        is_on_same_lines
            && finding.severity.unwrap_or_default() <= dismissed.severity.unwrap_or_default()
            && (is_named || is_same_text(&dismissed.text, &finding.text))
    }

    fn brief_entry(&self, name: &str, ruling: &str) -> String {
        let mut heading = name.to_owned();
        if let Some(location) = self.location() {
            heading += &format!(" at {}", text::spelt_out(&location.to_string()));
        }
        if let Some(severity) = self.complaint.severity {
            heading += &format!(" ({severity})");
        }
        format!("{heading}\n{}\n=> {ruling}", text::clip(&self.complaint.text, 600))
    }
}

/// Marks what the dismissals in force lift in the run's last round, which reviewed `change`. In every
/// round, it unmarks what rested on a dismissal that has been taken back.
pub fn apply_dismissals(run: &mut Run, rulings: &Rulings, objects: &Objects, change: &ChangeId) {
    for finding in run.all_findings_mut() {
        finding.dismissed.take_if(|dismissal| !rulings.upholds(dismissal.id, dismissal.at));
    }
    let Some(round) = run.rounds.last() else { return };
    if round.all_findings().next().is_none() {
        return;
    }
    let cited_files: BTreeSet<String> = round.places().map(|place| place.file.clone()).collect();
    let mut holding = Vec::new();
    for change in std::iter::once(change).chain(&round.replayed) {
        let mut matcher = DismissalMatcher::new(objects, &round.head, change, cited_files.clone());
        holding.extend(matcher.dismissals(rulings));
    }
    for (dismissal, matched) in holding {
        apply_dismissal(run, &dismissal, &matched);
    }
}

/// Marks what one dismissal lifts in the run's last round.
pub fn apply_dismissal(run: &mut Run, dismissal: &Dismissed, matched: &MatchedDismissal) {
    let Some((round, own)) = run.rounds.split_last_mut() else {
        return;
    };
    let earlier: Vec<&Round> = run.inherited.iter().chain(own.iter()).collect();
    for objection in &mut round.secrets {
        if objection.dismissed.is_none() && matched.lifts(objection, false) {
            objection.dismissed = Some(dismissal.clone());
        }
    }
    for seat in &mut round.reviewers {
        // Two findings of one seat are two defects, whatever their words, so only one is lifted.
        let mut applied = seat.findings.iter().filter_map(|finding| finding.dismissed.as_ref());
        if applied.any(|applied| applied.id == dismissal.id) {
            continue;
        }
        let candidates = seat.findings.iter_mut().filter(|finding| {
            let is_named = named_dismissal(finding, &earlier) == Some(dismissal.id);
            finding.dismissed.is_none() && matched.lifts(finding, is_named)
        });
        // The first in exactly the dismissed words, or else the first.
        if let Some(finding) =
            candidates.min_by_key(|finding| finding.wording() != matched.complaint.text)
        {
            finding.dismissed = Some(dismissal.clone());
        }
    }
}

/// The dismissal that a finding's own reviewer says it repeats, directly or through an earlier finding.
fn named_dismissal(finding: &Finding, earlier: &[&Round]) -> Option<DismissalId> {
    if finding.repeats_dismissal.is_some() {
        return finding.repeats_dismissal;
    }
    // Once the finding has its id, `repeat_of` may be a link that we inferred.
    if finding.id.is_some() && !finding.is_repeat_named {
        return None;
    }
    let named = finding.repeat_of?;
    let mut old_findings = earlier.iter().flat_map(|round| round.placed_findings());
    let (_, repeated) = old_findings.find(|(_, old)| old.id == Some(named))?;
    Some(repeated.dismissed.as_ref()?.id)
}
