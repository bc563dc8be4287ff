//! The dismissals and answers that hold for one commit, and the findings that they lift.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::git::Objects;
use crate::record::{Complaint, Dismissed, Point, Round, Ruling, Rulings};
use crate::review::{Anchor, Lines, Place, is_same_complaint, is_telling};
use crate::shared::{ChangeId, CommitId, Location, RunId, text};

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
        Self {
            objects,
            head,
            change,
            files,
            read: HashMap::new(),
        }
    }

    /// `point`, which was raised on this commit, in the form in which it can be known again.
    pub fn complaint(&mut self, run: &RunId, point: &Point) -> Complaint {
        let finding = point.finding;
        Complaint {
            run: run.clone(),
            change: self.change.clone(),
            place: finding.map(|it| it.at.clone()),
            anchor: finding.and_then(|it| {
                Anchor::at(
                    &*self.lines(&it.at.file)?,
                    it.at.line,
                    it.end_line.unwrap_or(it.at.line),
                )
            }),
            severity: finding.and_then(|it| it.severity),
            title: finding.and_then(|it| it.title.clone()),
            text: point.text.to_owned(),
        }
    }

    fn lines(&mut self, path: &str) -> Option<Rc<Lines>> {
        let read = || {
            Some(Rc::new(Lines::of(
                &self.objects.file(self.head, path).ok()??,
            )))
        };
        self.read
            .entry(path.to_owned())
            .or_insert_with(read)
            .clone()
    }

    pub fn holding<'r>(&mut self, on: &'r Complaint) -> Option<Holding<'r>> {
        let Some((anchor, was)) = on.anchor.as_ref().zip(on.place.as_ref()) else {
            return (on.change == *self.change).then_some(Holding { on, place: None });
        };
        let here = self
            .lines(&was.file)
            .and_then(|it| Some((was.file.clone(), anchor.find(&it)?)));
        let place = here.or_else(|| {
            let others = self
                .files
                .clone()
                .into_iter()
                .filter(|file| *file != was.file);
            let moved =
                others.filter_map(|file| Some((anchor.find_moved(&*self.lines(&file)?)?, file)));
            let [(place, file)] = Vec::from_iter(moved).try_into().ok()?;
            Some((file, place))
        });
        Some(Holding {
            on,
            place: Some(place?),
        })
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
        all.retain(|(_, Holding { on, place }, _)| {
            place
                .as_ref()
                .is_none_or(|(file, _)| self.files.contains(file))
                || on.run == *run
                || on.change == *self.change
        });
        let entry = |(name, held, ruling): (String, Holding, String)| {
            let at = held
                .location()
                .map(|it| format!(" at {}", text::spelt_out(&it.to_string())));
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
        let now = self.place.as_ref().map(|(file, place)| Location {
            file: file.clone(),
            line: place.cited.start as u32,
        });
        now.or_else(|| self.on.place.clone())
    }

    /// Whether `point` is the dismissed complaint again: on the same lines, no graver, and either named
    /// as that by its reviewer or worded alike. A finding from prose counts as medium.
    pub fn lifts(&self, point: &Point, is_named: bool) -> bool {
        let Complaint {
            place,
            severity,
            title,
            text,
            ..
        } = self.on;
        let Some(finding) = point.finding else {
            // An objection's text starts with its severity, if it has one.
            let grade = |text: &'_ str| {
                text.split_once(") ")
                    .filter(|(it, _)| it.starts_with('('))
                    .map(|(it, _)| it.to_owned())
            };
            return place.is_none()
                && grade(text) == grade(point.text)
                && is_same_complaint(text, point.text);
        };
        let is_there = match &self.place {
            Some((file, lines)) => {
                *file == finding.at.file
                    && lines.holds(finding.at.line, finding.end_line.unwrap_or(finding.at.line))
            }
            None => place.as_ref() == Some(&finding.at),
        };
        let titles = title
            .as_ref()
            .zip(finding.title.as_ref())
            .filter(|(ours, _)| is_telling(ours));
        let (ours, theirs) = titles.unwrap_or((text, &finding.text));
        is_there
            && finding.severity.unwrap_or_default() <= severity.unwrap_or_default()
            && (is_named || is_same_complaint(ours, theirs))
    }
}

/// Marks what the dismissals in force lift in the last of `rounds`, and unmarks everywhere what rested
/// on one that has been taken back.
pub(super) fn lift(rounds: &mut [Round], rulings: &Rulings, objects: &Objects, change: &ChangeId) {
    for settled in rounds.iter_mut().flat_map(Round::settled_mut) {
        settled
            .dismissed
            .take_if(|it| !rulings.upholds(it.id, it.at));
    }
    let Some((round, earlier)) = rounds
        .split_last_mut()
        .filter(|(it, _)| it.points().next().is_some())
    else {
        return;
    };
    let cited = round.findings().map(|(_, it)| it.at.file.clone()).collect();
    let head = round.head.clone();
    let dismissals = Code::new(objects, &head, change, cited).dismissals(rulings);
    let named = |point: &Point| {
        let finding = point.finding?;
        let mut before = earlier.iter().flat_map(Round::findings).map(|(_, it)| it);
        // Until the round closes, only its reviewer has said what a finding repeats.
        let repeated = before.find(|it| finding.id.is_none() && it.id == finding.repeat_of);
        finding
            .repeats_dismissal
            .or_else(|| Some(repeated?.settled.dismissed.as_ref()?.id))
    };
    for seat in &mut round.reviewers {
        for (dismissal, held) in &dismissals {
            // Two findings of one seat are two defects, whatever their words, so it lifts the likest.
            let is_used = seat.points().any(|it| {
                it.settled
                    .dismissed
                    .as_ref()
                    .is_some_and(|it| it.id == dismissal.id)
            });
            let fits = |(_, it): &(usize, Point)| {
                it.settled.dismissed.is_none() && held.lifts(it, named(it) == Some(dismissal.id))
            };
            let likest = seat
                .points()
                .enumerate()
                .filter(fits)
                .min_by_key(|(_, it)| it.text != held.on.text);
            if let Some(settled) = likest
                .map(|(at, _)| at)
                .filter(|_| !is_used)
                .and_then(|at| seat.settled_mut().nth(at))
            {
                settled.dismissed = Some(dismissal.clone());
            }
        }
    }
}
