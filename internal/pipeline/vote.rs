//! The phases with a gate: a doer's drafts, or an artifact, before a jury.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;

use super::ask::{Ask, Entry};
use super::brief::{Job, Named};
use super::plan::{Artifact, Jury, Seat};
use super::walk::{Product, Walk};
use crate::agents::answers::{Return, Words};
use crate::agents::{Decision, RawAnswer, State, StopReason, Vote};
use crate::base::{FindingId, Lineage};
use crate::run::{Agent, Cause, Contribution, Event, Finding, Verdict};

/// A reviewer's vote, as the record keeps it.
#[derive(Clone)]
struct Ballot {
    verdict: String,
    passed: bool,
    findings: Vec<Finding>,
    notes: Option<String>,
}

impl Ballot {
    fn of(found: Return, case: &Case) -> Self {
        let mut findings = found.findings;
        for finding in &mut findings {
            let past_end =
                finding.at.take_if(|at| case.lines.is_some_and(|lines| at.line as usize > lines));
            if let Some(at) = past_end {
                finding.text += &format!("\n(It cites {at}, but there is no such line.)");
            }
        }
        Self {
            verdict: found.verdict.word().into(),
            passed: found.verdict.passed(),
            findings,
            notes: found.notes,
        }
    }

    fn recorded(seat: &Contribution) -> Option<Self> {
        let unnumbered = |finding: &Finding| Finding { id: None, ..finding.clone() };
        Some(Self {
            verdict: seat.verdict.clone()?,
            passed: seat.passed?,
            findings: seat.findings.iter().map(unnumbered).collect(),
            notes: seat.notes.clone(),
        })
    }
}

impl fmt::Display for Ballot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.verdict)
    }
}

impl Entry for Ballot {
    fn enter(&self, seat: &mut Contribution) {
        let Self { verdict, passed, findings, notes } = self.clone();
        (seat.verdict, seat.passed) = (Some(verdict), Some(passed));
        (seat.findings, seat.notes) = (findings, notes);
    }
}

/// What a jury is given.
struct Case<'c> {
    /// The last is the one to judge.
    texts: Vec<Named>,
    author: Option<&'c Lineage>,
    files: BTreeSet<String>,
    /// How many lines it has, if it is one file.
    lines: Option<usize>,
}

enum JuryOutcome {
    Passed,
    /// What the failing reviewers said must change.
    Objections(Vec<Named>),
    /// Nobody objected, yet too few approvals count. No new draft could change that.
    NoQuorum,
}

impl Walk<'_> {
    pub async fn write(
        &mut self,
        doer: &Seat,
        jury: Option<&Jury>,
        rounds: u32,
    ) -> Result<Product, StopReason> {
        let (background, id) = (self.background(None), &self.phase().id);
        let (mut job, mut feedback) = (Job::Write, Vec::new());
        loop {
            self.open_round(None);
            let ask = Ask::new(doer, 0, [&background[..], &feedback].concat()).writing(id);
            let draft = self.document(job, ask).await?;
            let text = &draft.content.text;
            let outcome = match jury {
                None => JuryOutcome::Passed,
                Some(jury) => {
                    let case = Case {
                        texts: [&background[..], std::slice::from_ref(&draft.content)].concat(),
                        author: draft.family.as_ref(),
                        files: BTreeSet::new(),
                        lines: None,
                    };
                    self.vote(jury, &case).await?
                }
            };
            match outcome {
                JuryOutcome::Passed => return Ok(Product::of(draft, self.posed(Vec::new()))),
                JuryOutcome::Objections(objections) if self.round().round < rounds => {
                    feedback = [vec![Named::new("your last draft", text)], objections].concat();
                    job = Job::Redraft;
                    for note in std::mem::take(&mut self.round().notes) {
                        self.note(note);
                    }
                }
                outcome => return self.turn_down(text, &outcome, rounds),
            }
        }
    }

    pub async fn judge(&mut self, artifact: &Artifact, jury: &Jury) -> Result<Product, StopReason> {
        self.open_round(None);
        let (product, mut texts, files) = match artifact {
            Artifact::Phase { position, name } => {
                let product = self.products[*position].clone();
                let mut texts = self.background(Some(*position));
                texts.push(Named::new(name, &product.text));
                (product, texts, BTreeSet::new())
            }
            Artifact::Fixed(exhibit) => {
                self.entry().unread = exhibit.unread.clone();
                let product = Product {
                    text: exhibit.text.clone(),
                    question: vec![Named::new(&exhibit.name, &exhibit.text)],
                    ..Product::default()
                };
                let mut texts = self.background(None);
                let shown = exhibit.numbered.as_ref().unwrap_or(&exhibit.text);
                texts.push(Named::new(&exhibit.name, shown));
                (product, texts, exhibit.files.iter().cloned().collect())
            }
        };
        // An input that is itself the artifact would otherwise stand there twice.
        texts.dedup_by(|later, earlier| later.text == earlier.text);
        let author = product.author.as_ref();
        let case = Case {
            texts,
            author,
            files,
            lines: match artifact {
                Artifact::Fixed(exhibit) => {
                    exhibit.numbered.as_ref().map(|text| text.lines().count())
                }
                Artifact::Phase { .. } => None,
            },
        };
        match self.vote(jury, &case).await? {
            JuryOutcome::Passed => Ok(product),
            outcome => self.turn_down(&product.text, &outcome, 1),
        }
    }

    fn turn_down(
        &mut self,
        text: &str,
        outcome: &JuryOutcome,
        rounds: u32,
    ) -> Result<Product, StopReason> {
        match (outcome, rounds) {
            (JuryOutcome::NoQuorum, _) => {
                self.fail(text, Cause::Quorum, "got too few approvals that count")
            }
            (_, 1) => self.fail(text, Cause::NoFix, "was not approved"),
            _ => {
                let why = format!("was not approved in {rounds} rounds");
                self.fail(text, Cause::FixRounds, &why)
            }
        }
    }

    async fn vote(&mut self, jury: &Jury, case: &Case<'_>) -> Result<JuryOutcome, StopReason> {
        let gate = jury.gate(case.author);
        let (mut votes, failed) = self.poll(&jury.voters, case).await?;
        let mut decision =
            gate.decide(&votes).ok_or_else(|| self.missing(Job::Vote, failed.iter()))?;
        let has = |passed| votes.iter().any(|vote| vote.passed == Some(passed));
        // A seat with no verdict might have split the vote.
        if !has(true) && !failed.is_empty() && jury.tiebreak.is_some() {
            return Err(self.missing(Job::Vote, failed.iter()));
        }
        // No quorum answers a question.
        decision.passed &= !self
            .round()
            .reviewers
            .iter()
            .any(|it| it.verdict.as_deref() == Some(Verdict::NeedsInput.word()));
        if has(true) && (has(false) || !failed.is_empty()) && jury.tiebreak.is_some() {
            let (casting, silent) = self.poll(jury.tiebreak.as_slice(), case).await?;
            if !silent.is_empty() {
                return Err(self.missing(Job::Vote, silent.iter()));
            }
            let is_vetoed = casting.iter().any(|vote| vote.passed != Some(true));
            // The person answers for the dissenters, or a gate that wants every vote could not move.
            votes.retain(|vote| vote.passed != Some(false));
            votes.extend(casting);
            decision = match is_vetoed {
                true => Decision { passed: false, notes: Vec::new() },
                false => {
                    gate.decide(&votes).ok_or_else(|| self.missing(Job::Vote, failed.iter()))?
                }
            };
            let side = if is_vetoed { "against" } else { "for" };
            decision
                .notes
                .insert(0, format!("the reviewers split, and a person decided {side} the text"));
        }
        let Decision { passed, notes } = decision;
        if passed {
            notes.into_iter().for_each(|note| self.note(note));
        } else {
            // A vote that ends the run is explained with the outcome.
            self.round().notes.extend(notes);
        }
        self.close_round(passed);
        let failing = self.round().reviewers.iter().filter(|it| it.passed == Some(false));
        let objections: Vec<Named> = failing.map(objections_of).collect();
        Ok(match objections[..] {
            _ if passed => JuryOutcome::Passed,
            [] => JuryOutcome::NoQuorum,
            _ => JuryOutcome::Objections(objections),
        })
    }

    /// The votes of `seats`, and those among them that gave none.
    async fn poll(
        &mut self,
        seats: &[(u32, Seat)],
        case: &Case<'_>,
    ) -> Result<(Vec<Vote>, Vec<Agent>), StopReason> {
        let ask = |(index, seat): &(u32, Seat)| Ask::new(seat, *index as usize, case.texts.clone());
        let asks: Vec<Ask> = seats.iter().map(ask).collect();
        let cast = self
            .answered_before()
            .filter_map(|seat| Some((seat.return_path.clone(), Ballot::recorded(seat)?)));
        let (cast, block_on) = (HashMap::<PathBuf, Ballot>::from_iter(cast), self.plan.block_on);
        let read = |said: RawAnswer| match cast.get(&said.call.answer_path()) {
            Some(ballot) => Ok(ballot.clone()),
            None => Ok(Ballot::of(said.as_return(&case.files, block_on, Words::VOTE)?, case)),
        };
        let slots = self.ask(Job::Vote, &asks, usize::MAX, &read).await?;
        let votes = asks.iter().zip(&slots).map(|(ask, slot)| Vote {
            who: slot.agent.label(),
            passed: match &slot.state {
                State::Answered { value, .. } => Some(value.passed),
                _ => None,
            },
            lineage: slot.agent.lineage.clone().filter(|_| !ask.seat.is_any),
        });
        let failed = slots.iter().filter(|slot| matches!(slot.state, State::Failed));
        Ok((votes.collect(), failed.map(|slot| slot.agent.clone()).collect()))
    }

    fn close_round(&mut self, passed: bool) {
        let rounds = self.held.run.phases.iter().flat_map(|phase| &phase.rounds);
        let findings = rounds.flat_map(|it| &it.reviewers).flat_map(|it| &it.findings);
        let given = findings.filter(|finding| finding.id.is_some()).count() as u32;
        if self.is_live {
            let (phase, round) = (Some(self.phase().id.clone()), self.round().round);
            self.held.reporter.emit(Event::RoundClosed { phase, round, passed });
        }
        let round = self.round();
        round.passed = Some(passed);
        round.reviewers.sort_by_key(|seat| seat.index);
        let findings = round.reviewers.iter_mut().flat_map(|it| &mut it.findings);
        for (number, finding) in (given + 1..).zip(findings) {
            finding.id = Some(FindingId::F(number));
        }
    }
}

fn objections_of(reviewer: &Contribution) -> Named {
    let item = |finding: &Finding| {
        // Prose has its place among its words already.
        let place = match &finding.at {
            Some(at) if finding.title.is_some() => format!("{at} "),
            _ => String::new(),
        };
        format!("- {place}{}\n", finding.text.replace('\n', "\n  "))
    };
    let text: String = reviewer.findings.iter().filter(|it| it.blocking).map(item).collect();
    Named::new(format!("objections of reviewer {}", reviewer.index), text)
}
