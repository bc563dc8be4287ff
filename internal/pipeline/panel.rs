//! The phases of a research panel. Only text passes between its models, and never who wrote it.

use super::ask::{Ask, Prose};
use super::brief::{Job, Named};
use super::plan::{MERGES, Seat};
use super::walk::{Document, Product, Walk};
use super::{marks, score};
use crate::calls::{Said, State};
use crate::record::Cause;
use crate::runs::Halt;
use crate::shared::text;

/// A panel goes on without a seat that fails, as long as this many have answered.
const QUORUM: usize = 2;

/// Whose document the author at `position` critiques: in pairs, or round a ring when odd.
fn partner(position: usize, authors: usize) -> usize {
    if authors.is_multiple_of(2) {
        position ^ 1
    } else {
        (position + 1) % authors
    }
}

/// Who critiques the document at `position`.
fn critic(position: usize, authors: usize) -> usize {
    let critic = (0..authors).find(|other| partner(*other, authors) == position);
    critic.unwrap_or(position)
}

fn contents(documents: &[Document]) -> Vec<Named> {
    documents.iter().map(|it| it.content.clone()).collect()
}

fn several(documents: Vec<Document>, question: Vec<Named>) -> Product {
    let section = |it: &Document| format!("# {}\n\n{}", it.content.name, it.content.text);
    Product {
        text: documents
            .iter()
            .map(section)
            .collect::<Vec<_>>()
            .join("\n\n"),
        author: None,
        question,
        documents,
    }
}

impl Walk<'_> {
    /// `question`, and then what this phase itself asks.
    pub fn posed(&self, mut question: Vec<Named>) -> Vec<Named> {
        let phase = self.phase();
        if !phase.task.trim().is_empty() {
            question.push(Named::new(format!("task of {}", phase.id), &phase.task));
        }
        question
    }

    /// The documents of the phases that this one sees, and the question that they answer.
    fn papers(&self) -> (Vec<Named>, Vec<Document>) {
        let (mut question, mut documents) = (self.inputs(), Vec::new());
        for product in self.phase().sees.iter().map(|&it| &self.products[it]) {
            for part in &product.question {
                if question.iter().all(|known| known.text != part.text) {
                    question.push(part.clone());
                }
            }
            documents.extend(product.documents.iter().cloned());
        }
        (question, documents)
    }

    fn numbered(&self, position: usize) -> String {
        format!("{}-{}", self.phase().id, position + 1)
    }

    /// `seats`, those that the run has already had to drop coming last.
    fn soundest<'s>(&self, seats: impl IntoIterator<Item = &'s Seat>) -> Vec<&'s Seat> {
        let mut seats: Vec<&Seat> = seats.into_iter().collect();
        seats.sort_by_key(|seat| self.dropped.contains(&seat.route));
        seats
    }

    pub async fn refine(&mut self, seats: &[Seat]) -> Result<Product, Halt> {
        let steps = [
            (Job::Improve, "improved question"),
            (Job::Challenge, "critique and merged question"),
            (Job::Freeze, &self.phase().id),
        ];
        let (mut texts, mut product) = (self.background(None), Product::default());
        for ((job, name), seat) in steps.into_iter().zip(seats) {
            self.open_round(Some(job));
            let ask = Ask::new(seat, 0, texts.clone()).writing(name);
            let Document {
                content, family, ..
            } = self.document(job, ask).await?;
            texts.push(content.clone());
            (product.text, product.author) = (content.text.clone(), family);
            product.question = vec![content];
        }
        Ok(product)
    }

    pub async fn fan_out(&mut self, seats: &[Seat]) -> Result<Product, Halt> {
        self.open_round(Some(Job::Answer));
        let question = self.background(None);
        let ask = |(index, seat)| Ask {
            is_spare: true,
            ..Ask::new(seat, index, question.clone()).writing(self.numbered(index))
        };
        let asks: Vec<Ask> = seats.iter().enumerate().map(ask).collect();
        let answers = self.enough_of(Job::Answer, &asks).await?;
        Ok(several(answers, self.posed(question)))
    }

    /// Asks for documents, and stops if too few come. A failure stands only once enough others have
    /// answered; until then, resuming asks that seat again.
    async fn enough_of(&mut self, job: Job, asks: &[Ask]) -> Result<Vec<Document>, Halt> {
        let keys: Vec<_> = asks.iter().map(|ask| self.key(job, ask.index)).collect();
        let (answered, others): (Vec<_>, Vec<_>) = keys
            .iter()
            .partition(|key| self.desk.last_answer(key).and_then(Prose::of).is_some());
        if answered.len() < QUORUM {
            others
                .into_iter()
                .try_for_each(|key| self.desk.forgive(key))?;
        }
        let slots = self.ask(job, asks, &Prose::read).await?;
        let answers = slots.iter().filter(|it| !matches!(it.state, State::Failed));
        match self.missing(job, slots.iter()) {
            Some(mut stop) if answers.count() < QUORUM => {
                stop.message += ", and it needs two answers to go on";
                Err(Halt::Unfinished(stop))
            }
            _ => Ok(self.keep(asks, slots)),
        }
    }

    pub async fn cross_review(&mut self, scorers: &[Seat]) -> Result<Product, Halt> {
        let (question, answers) = self.papers();
        let count = answers.len();
        let with_question = |texts: Vec<Named>| [question.clone(), texts].concat();

        self.open_round(Some(Job::Critique));
        let critique = |(position, own): (usize, &Document)| {
            let theirs = &answers[partner(position, count)].content;
            Ask::new(&own.author, position, with_question(vec![theirs.clone()]))
                .writing(format!("critique of {}", theirs.name))
        };
        let asks: Vec<Ask> = answers.iter().enumerate().map(critique).collect();
        let critiques = self.documents(Job::Critique, &asks).await?;

        self.open_round(Some(Job::Revise));
        let revise = |(position, own): (usize, &Document)| {
            let shown =
                |whose: &str, it: &Named| Named::new(format!("{whose} {}", it.name), &it.text);
            let texts = vec![
                shown("your own", &own.content),
                shown("your", &critiques[position].content),
                shown("a partner's", &critiques[critic(position, count)].content),
            ];
            Ask::new(&own.author, position, with_question(texts)).writing(self.numbered(position))
        };
        let asks: Vec<Ask> = answers.iter().enumerate().map(revise).collect();
        let revised = self.documents(Job::Revise, &asks).await?;

        self.open_round(Some(Job::Score));
        let mut asks = Vec::new();
        for (position, document) in revised.iter().enumerate() {
            let insiders = [
                &answers[position],
                &critiques[critic(position, count)],
                document,
            ];
            match self.outsider(scorers, &insiders, position) {
                Some(scorer) => asks.push(Ask {
                    is_spare: true,
                    ..Ask::new(scorer, position, with_question(vec![document.content.clone()]))
                }),
                None => self.note(format!(
                    "{} has no score: no scorer is from outside its author's and its critic's families",
                    document.content.name
                )),
            }
        }
        self.score(&asks).await?;
        Ok(several(revised, question))
    }

    /// A scorer of a family that none of `insiders` was asked of or written by. The search starts
    /// a pair further on for each `turn`, which spreads the work.
    fn outsider<'s>(
        &self,
        scorers: &'s [Seat],
        insiders: &[&Document],
        turn: usize,
    ) -> Option<&'s Seat> {
        let is_outside = |seat: &&Seat| {
            let shares =
                |it: &&Document| it.family == seat.lineage || it.author.lineage == seat.lineage;
            !insiders.iter().any(shares)
        };
        let in_turn = scorers.iter().cycle().skip(turn + 2).take(scorers.len());
        self.soundest(in_turn.filter(is_outside)).first().copied()
    }

    /// Scores decide nothing, so one that cannot be had is noted and not waited for.
    async fn score(&mut self, asks: &[Ask]) -> Result<(), Halt> {
        let read = |said: Said| Ok(score::read(said.text)?);
        let slots = self.ask(Job::Score, asks, &read).await?;
        for (ask, slot) in asks.iter().zip(slots) {
            if let Some((error, document)) = slot.agent.error.as_ref().zip(ask.texts.last()) {
                let scorer = slot.agent.label();
                self.note(format!(
                    "{} has no score from {scorer}: {error}",
                    document.name
                ));
            }
        }
        Ok(())
    }

    /// Models favour what they read first, so each merge starts one document further on.
    pub async fn merge(&mut self, seats: &[Seat]) -> Result<Product, Halt> {
        self.open_round(Some(Job::Merge));
        let (question, documents) = self.papers();
        if documents.len() < MERGES {
            self.note(
                "two documents have only two orders, so the third merge repeats the first's".into(),
            );
        }
        let ask = |(index, seat): (usize, &Seat)| {
            let mut order = contents(&documents);
            order.rotate_left(index % documents.len());
            Ask {
                is_spare: self.dropped.contains(&seat.route),
                ..Ask::new(seat, index, [question.clone(), order].concat())
                    .writing(self.numbered(index))
            }
        };
        let mergers = self.soundest(seats).into_iter().take(MERGES);
        let asks: Vec<Ask> = mergers.enumerate().map(ask).collect();
        let merges = self.enough_of(Job::Merge, &asks).await?;
        Ok(several(merges, question))
    }

    pub async fn arbitrate(&mut self, seats: &[Seat]) -> Result<Product, Halt> {
        self.open_round(Some(Job::Arbitrate));
        let (question, documents) = self.papers();
        let texts = [question.clone(), contents(&documents)].concat();
        let ask = Ask::new(self.soundest(seats)[0], 0, texts).writing(&self.phase().id);
        let deliverable = self.document(Job::Arbitrate, ask).await?;
        let marked = marks::marked_sections(&deliverable.content.text);
        if marked.is_empty() {
            return Ok(Product::of(deliverable, question));
        }
        let why = format!(
            "marked {} {}",
            text::count(marked.len(), "section"),
            marks::MARK
        );
        self.entry().needs_human_review = marked;
        self.fail(&deliverable.content.text, Cause::NeedsHuman, &why)
    }
}
