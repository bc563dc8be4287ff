//! The dismissals and answers that hold for one commit, and the findings that they lift.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::agents::answers::is_same_text;
use crate::base::{ChangeId, CommitId, DismissalId, Location, RunId, text};
use crate::git::Objects;
use crate::run::{Anchor, Complaint, Dismissed, Finding, Lines, Place, Round, Ruling, Rulings};

/// An earlier complaint whose code is unchanged.
pub struct Holding<'a> {
    on: &'a Complaint,
    /// The file that its lines are in now, and where; `None` for one that holds by its change.
    place: Option<(String, Place)>,
}

/// A commit, for finding out which rulings hold for it.
pub struct Code<'a> {
    objects: &'a Objects,
    head: &'a CommitId,
    change: &'a ChangeId,
    /// The files that lines may have moved to.
    files: BTreeSet<String>,
    read: HashMap<String, Option<Rc<Lines>>>,
}

impl<'a> Code<'a> {
    pub fn new(
        objects: &'a Objects,
        head: &'a CommitId,
        change: &'a ChangeId,
        files: BTreeSet<String>,
    ) -> Self {
        Self { objects, head, change, files, read: HashMap::new() }
    }

    /// `finding`, which was raised on this commit, in the form in which it can be known again.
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
        let file = self.lines(finding.file()?)?;
        let (first, last) = finding.lines()?;
        Anchor::at(&file, first, last)
    }

    fn lines(&mut self, path: &str) -> Option<Rc<Lines>> {
        let read = || Some(Rc::new(Lines::of(&self.objects.file(self.head, path).ok()??)));
        self.read.entry(path.to_owned()).or_insert_with(read).clone()
    }

    pub fn holding<'r>(&mut self, on: &'r Complaint) -> Option<Holding<'r>> {
        let Some((anchor, was)) = on.anchor.as_ref().zip(on.place.as_ref()) else {
            let holds = on.change == *self.change || on.secret.is_some();
            return holds.then_some(Holding { on, place: None });
        };
        let here = self.lines(&was.file).and_then(|it| Some((was.file.clone(), anchor.find(&it)?)));
        let place = here.or_else(|| {
            let others = self.files.clone().into_iter().filter(|file| *file != was.file);
            let moved =
                others.filter_map(|file| Some((anchor.find_moved(&*self.lines(&file)?)?, file)));
            let [(place, file)] = Vec::from_iter(moved).try_into().ok()?;
            Some((file, place))
        });
        Some(Holding { on, place: Some(place?) })
    }

    pub(super) fn dismissals(&mut self, rulings: &'a Rulings) -> Vec<(Dismissed, Holding<'a>)> {
        rulings
            .dismissals()
            .filter_map(|(id, it)| Some((it.as_dismissal(id), self.holding(&it.on)?)))
            .collect()
    }

    /// The rulings that touch the change, as a brief lists them. The answers given in `run` stay for
    /// all of it, since its fixes are made in their light.
    pub(super) fn listing(&mut self, rulings: &'a Rulings, run: &RunId) -> String {
        let dismissals = self.dismissals(rulings).into_iter();
        let mut all = Vec::from_iter(
            dismissals
                .map(|(it, held)| (it.id.to_string(), held, format!("dismissed: {}", it.reason))),
        );
        for Ruling { on, words, .. } in rulings.answers() {
            let held = self
                .holding(on)
                .or_else(|| (on.run == *run).then_some(Holding { on, place: None }));
            all.extend(
                held.map(|held| ("A question".to_owned(), held, format!("answered: {words}"))),
            );
        }
        // Reviewers have no say in what we object to ourselves.
        all.retain(|(_, held, _)| held.on.secret.is_none());
        all.retain(|(_, Holding { on, place }, _)| {
            place.as_ref().is_none_or(|(file, _)| self.files.contains(file))
                || on.run == *run
                || on.change == *self.change
        });
        let entry = |(name, held, ruling): (String, Holding, String)| {
            let at = held.location().map(|it| format!(" at {}", text::spelt_out(&it.to_string())));
            let severity = held.on.severity.map(|it| format!(" ({it})"));
            let heading: String = [name].into_iter().chain(at).chain(severity).collect();
            format!("{heading}\n{}\n=> {ruling}", text::clip(&held.on.text, 600))
        };
        Vec::from_iter(all.into_iter().map(entry)).join("\n\n")
    }
}

impl Holding<'_> {
    pub(super) fn complaint(&self) -> &Complaint {
        self.on
    }

    pub fn location(&self) -> Option<Location> {
        let now = self
            .place
            .as_ref()
            .map(|(file, place)| Location { file: file.clone(), line: place.cited.start as u32 });
        now.or_else(|| self.on.place.clone())
    }

    /// Whether `finding` is the dismissed complaint again: on the same lines, no graver, and either named
    /// as that by its reviewer or in the same words. A finding from prose counts as medium.
    pub fn lifts(&self, finding: &Finding, is_named: bool) -> bool {
        let dismissed = self.on;
        if let Some(key) = finding.secret_key() {
            return dismissed.secret.as_ref() == Some(key);
        }
        let Some((first, last)) = finding.lines() else {
            return dismissed.place.is_none() && is_same_text(&dismissed.text, &finding.wording());
        };
        let is_there = match &self.place {
            Some((file, lines)) => {
                finding.file() == Some(file.as_str()) && lines.holds(first, last)
            }
            None => dismissed.place == finding.at,
        };
        is_there
            && finding.severity.unwrap_or_default() <= dismissed.severity.unwrap_or_default()
            && (is_named || is_same_text(&dismissed.text, &finding.text))
    }
}

/// Marks what the dismissals in force lift in the last of `rounds`, and unmarks everywhere what rested
/// on one that has been taken back.
pub(super) fn lift(rounds: &mut [Round], rulings: &Rulings, objects: &Objects, change: &ChangeId) {
    for finding in rounds.iter_mut().flat_map(Round::all_findings_mut) {
        finding.dismissed.take_if(|dismissal| !rulings.upholds(dismissal.id, dismissal.at));
    }
    let Some(round) = rounds.last() else { return };
    if round.all_findings().next().is_none() {
        return;
    }
    let cited = round.places().map(|at| at.file.clone()).collect();
    let head = round.head.clone();
    for (dismissal, held) in Code::new(objects, &head, change, cited).dismissals(rulings) {
        apply(rounds, &dismissal, &held);
    }
}

/// Marks what one dismissal lifts in the last of `rounds`.
pub(super) fn apply(rounds: &mut [Round], dismissal: &Dismissed, held: &Holding) {
    let Some((round, earlier)) = rounds.split_last_mut() else {
        return;
    };
    for objection in &mut round.secrets {
        if objection.dismissed.is_none() && held.lifts(objection, false) {
            objection.dismissed = Some(dismissal.clone());
        }
    }
    for seat in &mut round.reviewers {
        // Two findings of one seat are two defects, whatever their words, so only one is lifted.
        let is_used = seat
            .findings
            .iter()
            .filter_map(|finding| finding.dismissed.as_ref())
            .any(|used| used.id == dismissal.id);
        if is_used {
            continue;
        }
        let best = seat
            .findings
            .iter_mut()
            .filter(|finding| {
                let is_named = named_dismissal(finding, earlier) == Some(dismissal.id);
                finding.dismissed.is_none() && held.lifts(finding, is_named)
            })
            .min_by_key(|finding| finding.wording() != held.on.text);
        if let Some(finding) = best {
            finding.dismissed = Some(dismissal.clone());
        }
    }
}

/// The dismissal that a finding's own reviewer says it repeats, directly or through an earlier finding.
fn named_dismissal(finding: &Finding, earlier: &[Round]) -> Option<DismissalId> {
    if finding.repeats_dismissal.is_some() {
        return finding.repeats_dismissal;
    }
    // Once the finding has its id, `repeat_of` may be a link that we inferred.
    if finding.id.is_some() {
        return None;
    }
    let named = finding.repeat_of?;
    let mut before = earlier.iter().flat_map(Round::placed_findings);
    let (_, repeated) = before.find(|(_, old)| old.id == Some(named))?;
    Some(repeated.dismissed.as_ref()?.id)
}
