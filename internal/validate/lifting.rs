//! The dismissals and answers that hold for one commit, and the findings that they lift.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::git::Objects;
use crate::record::{Complaint, Dismissed, Point, Round, Ruling, Rulings};
use crate::review::{Lines, Place, is_same_complaint, is_telling};
use crate::shared::{ChangeId, CommitId, DismissalId, Location, RunId, text};

/// A ruling whose code is unchanged.
pub(super) struct Holding<'a> {
    pub ruling: &'a Ruling,
    /// The file that its lines are in now, and where; `None` for one that holds by its change.
    pub place: Option<(String, Place)>,
}

/// A commit, for finding out which rulings hold for it.
pub(super) struct Code<'a> {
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

    pub fn lines(&mut self, path: &str) -> Option<Rc<Lines>> {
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

    pub fn holding<'r>(&mut self, ruling: &'r Ruling) -> Option<Holding<'r>> {
        let Some((anchor, was)) = ruling.on.anchor.as_ref().zip(ruling.on.place.as_ref()) else {
            return (ruling.on.change == *self.change).then_some(Holding {
                ruling,
                place: None,
            });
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
            ruling,
            place: Some(place?),
        })
    }

    pub fn dismissals<'r>(&mut self, rulings: &'r Rulings) -> Vec<(DismissalId, Holding<'r>)> {
        rulings
            .dismissals()
            .filter_map(|(id, it)| Some((id, self.holding(it)?)))
            .collect()
    }

    /// The rulings that touch the change, as a brief lists them. The answers given in `run` stay for
    /// all of it, since its fixes are made in their light.
    pub fn listing(&mut self, rulings: &Rulings, run: &RunId) -> String {
        let (dismissals, mut entries) = (self.dismissals(rulings), Vec::new());
        let of_this_run = |ruling| Holding {
            ruling,
            place: None,
        };
        let answers = rulings.answers().filter_map(|it| {
            self.holding(it)
                .or_else(|| (it.on.run == *run).then(|| of_this_run(it)))
        });
        let answers = Vec::from_iter(answers)
            .into_iter()
            .map(|it| ("A question".to_owned(), "answered", it));
        for (name, verb, held) in dismissals
            .into_iter()
            .map(|(id, it)| (id.to_string(), "dismissed", it))
            .chain(answers)
        {
            let Ruling { on, words, .. } = held.ruling;
            let touches = held
                .place
                .as_ref()
                .is_none_or(|(file, _)| self.files.contains(file));
            if touches || on.run == *run || on.change == *self.change {
                let at = held
                    .location()
                    .map(|it| format!(" at {}", text::spelt_out(&it.to_string())));
                let severity = on.severity.map(|it| format!(" ({it})"));
                let heading: String = [name].into_iter().chain(at).chain(severity).collect();
                entries.push(format!(
                    "{heading}\n{}\n=> {verb}: {words}",
                    text::clip(&on.text, 600)
                ));
            }
        }
        entries.join("\n\n")
    }
}

impl Holding<'_> {
    pub fn location(&self) -> Option<Location> {
        let now = self.place.as_ref().map(|(file, place)| Location {
            file: file.clone(),
            line: place.cited.start as u32,
        });
        now.or_else(|| self.ruling.on.place.clone())
    }

    /// Whether `point` is the dismissed complaint again: on the same lines, no graver, and either named
    /// as that by its reviewer or worded alike. A finding from prose counts as medium.
    fn lifts(&self, point: &Point, is_named: bool) -> bool {
        let Complaint {
            place,
            severity,
            title,
            text,
            ..
        } = &self.ruling.on;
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
    let dismissals = Code::new(objects, &round.head, change, cited).dismissals(rulings);
    let named = |point: &Point| {
        let finding = point.finding?;
        let mut before = earlier.iter().flat_map(Round::findings).map(|(_, it)| it);
        // Until the round closes, only its reviewer has said what a finding repeats.
        let repeated = before.find(|it| finding.id.is_none() && it.id == finding.repeat_of);
        finding
            .repeats_dismissal
            .or_else(|| Some(repeated?.settled.dismissed.as_ref()?.id))
    };
    let lifting = |point: Point| -> Option<Dismissed> {
        let (id, held) = dismissals
            .iter()
            .find(|(id, it)| it.lifts(&point, named(&point) == Some(*id)))?;
        Some(held.ruling.as_dismissal(*id))
    };
    let lifted: Vec<_> = round.points().map(lifting).collect();
    for (settled, dismissal) in round.settled_mut().zip(lifted) {
        settled.dismissed = settled.dismissed.take().or(dismissal);
    }
}
