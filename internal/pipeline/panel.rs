//! The phases of a research panel. Only text passes between its models, and never who wrote it.

use super::ask::Ask;
use super::brief::{Job, Named};
use super::plan::{MERGES, Seat};
use super::walk::{Document, Product, Walk};
use super::{marks, score};
use crate::agents::{RawAnswer, StopReason};
use crate::base::text;
use crate::run::Cause;

/// A panel goes on without a seat that fails, as long as this many have answered.
const QUORUM: usize = 2;

/// Whose document the author at `position` critiques: in pairs, or round a ring when odd.
fn partner(position: usize, authors: usize) -> usize {
    if authors.is_multiple_of(2) { position ^ 1 } else { (position + 1) % authors }
}

/// Who critiques the document at `position`.
fn critic(position: usize, authors: usize) -> usize {
    let critic = (0..authors).find(|other| partner(*other, authors) == position);
    critic.unwrap_or(position)
}

fn several(documents: Vec<Document>, question: Vec<Named>) -> Product {
    let section = |it: &Document| format!("# {}\n\n{}", it.content.name, it.content.text);
    Product {
        text: documents.iter().map(section).collect::<Vec<_>>().join("\n\n"),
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

    pub async fn refine(&mut self, seats: &[Seat]) -> Result<Product, StopReason> {
        let steps = [
            (Job::Improve, "improved question"),
            (Job::Challenge, "critique and merged question"),
            (Job::Freeze, &self.phase().id),
        ];
        let (mut texts, mut product) = (self.background(None), Product::default());
        for (turn, (job, name)) in steps.into_iter().enumerate() {
            self.open_round(Some(job));
            let seats = self.soundest(seats.iter().cycle().skip(turn).take(seats.len()));
            let ask = Ask::new(seats[0], 0, texts.clone()).writing(name).or(seats);
            let Document { content, family, .. } = self.document(job, ask).await?;
            texts.push(content.clone());
            (product.text, product.author) = (content.text.clone(), family);
            product.question = vec![content];
        }
        Ok(product)
    }

    pub async fn fan_out(&mut self, seats: &[Seat]) -> Result<Product, StopReason> {
        self.open_round(Some(Job::Answer));
        let question = self.background(None);
        let ask =
            |(index, seat)| Ask::new(seat, index, question.clone()).writing(self.numbered(index));
        let asks: Vec<Ask> = seats.iter().enumerate().map(ask).collect();
        let answers = self.documents(Job::Answer, &asks, QUORUM).await?;
        Ok(several(answers.into_iter().flatten().collect(), self.posed(question)))
    }

    pub async fn cross_review(&mut self, scorers: &[Seat]) -> Result<Product, StopReason> {
        let (question, answers) = self.papers();
        let critiques = self.critique(&question, &answers).await?;
        let revised = self.revise(&question, &answers, &critiques).await?;
        self.open_round(Some(Job::Score));
        let mut asks = Vec::new();
        for (position, document) in revised.iter().enumerate() {
            let critique = &critiques[critic(position, answers.len())];
            let insiders =
                Vec::from_iter([&answers[position], document].into_iter().chain(critique));
            match self.outsiders(scorers, &insiders, position)[..] {
                [first, ref others @ ..] => {
                    let texts = [&question[..], std::slice::from_ref(&document.content)].concat();
                    asks.push(Ask::new(first, position, texts).or(others.iter().copied()));
                }
                [] => self.note(format!(
                    "{} has no score: no scorer is from outside its author's and its critic's families",
                    document.content.name
                )),
            }
        }
        // Scores decide nothing, so none is waited for.
        self.fill(Job::Score, &asks, 0, &|said: RawAnswer| Ok(score::read(said.text)?)).await?;
        Ok(several(revised, question))
    }

    /// Each author's critique of its partner's answer. Any other author can stand in.
    async fn critique(
        &mut self,
        question: &[Named],
        answers: &[Document],
    ) -> Result<Vec<Option<Document>>, StopReason> {
        self.open_round(Some(Job::Critique));
        let ask = |(position, own): (usize, &Document)| {
            let theirs = &answers[partner(position, answers.len())];
            let others =
                answers.iter().filter(|it| it.family != theirs.family).map(|it| &it.author);
            Ask::new(
                &own.author,
                position,
                [question, std::slice::from_ref(&theirs.content)].concat(),
            )
            .writing(format!("critique of {}", theirs.content.name))
            .or(others)
        };
        let asks: Vec<Ask> = answers.iter().enumerate().map(ask).collect();
        self.documents(Job::Critique, &asks, 1).await
    }

    /// Each answer as its author has revised it, or else as it was.
    async fn revise(
        &mut self,
        question: &[Named],
        answers: &[Document],
        critiques: &[Option<Document>],
    ) -> Result<Vec<Document>, StopReason> {
        self.open_round(Some(Job::Revise));
        let ask = |(position, own): (usize, &Document)| {
            // An author that failed to write its critique has been dropped.
            let written =
                critiques[position].as_ref().filter(|it| it.author.route == own.author.route)?;
            let received =
                critiques[critic(position, answers.len())].iter().map(|it| ("a partner's", it));
            let texts = [("your own", own), ("your", written)].into_iter().chain(received);
            let texts = texts.map(|(whose, it)| {
                Named::new(format!("{whose} {}", it.content.name), &it.content.text)
            });
            Some(
                Ask::new(&own.author, position, question.iter().cloned().chain(texts).collect())
                    .writing(self.numbered(position)),
            )
        };
        let asks: Vec<Ask> = answers.iter().enumerate().filter_map(ask).collect();
        let written = self.documents(Job::Revise, &asks, 1).await?;
        let mut revised = answers.to_vec();
        for (position, document) in revised.iter_mut().enumerate() {
            let name = self.numbered(position);
            match written.iter().flatten().find(|it| it.content.name == name) {
                Some(new) => *document = new.clone(),
                None => {
                    self.note(format!("{} goes on unrevised, as {name}", document.content.name));
                    document.content.name = name;
                }
            }
        }
        Ok(revised)
    }

    /// The scorers of families that none of `insiders` was asked of or written by. The list starts
    /// a pair further on for each `turn`, which spreads the work.
    fn outsiders<'s>(
        &self,
        scorers: &'s [Seat],
        insiders: &[&Document],
        turn: usize,
    ) -> Vec<&'s Seat> {
        let is_outside = |seat: &&Seat| {
            let shares =
                |it: &&Document| it.family == seat.lineage || it.author.lineage == seat.lineage;
            !insiders.iter().any(shares)
        };
        let in_turn = scorers.iter().cycle().skip(turn + 2).take(scorers.len());
        self.soundest(in_turn.filter(is_outside))
    }

    /// Models favour what they read first, so each merge starts one document further on.
    pub async fn merge(&mut self, seats: &[Seat]) -> Result<Product, StopReason> {
        self.open_round(Some(Job::Merge));
        let (question, documents) = self.papers();
        if documents.len() < MERGES {
            self.note(
                "two documents have only two orders, so the third merge repeats the first's".into(),
            );
        }
        let seats = self.soundest(seats);
        let ask = |(index, seat): (usize, &&Seat)| {
            let order = documents.iter().cycle().skip(index).take(documents.len());
            let texts = question.iter().chain(order.map(|it| &it.content)).cloned().collect();
            let ask = Ask::new(seat, index, texts)
                .writing(self.numbered(index))
                .or(seats.iter().copied());
            Ask { documents: documents.len(), ..ask }
        };
        let asks: Vec<Ask> = seats.iter().take(MERGES).enumerate().map(ask).collect();
        let merges = self.documents(Job::Merge, &asks, QUORUM).await?;
        Ok(several(merges.into_iter().flatten().collect(), question))
    }

    pub async fn arbitrate(&mut self, seats: &[Seat]) -> Result<Product, StopReason> {
        self.open_round(Some(Job::Arbitrate));
        let (question, documents) = self.papers();
        let texts =
            question.iter().chain(documents.iter().map(|it| &it.content)).cloned().collect();
        let seats = self.soundest(seats);
        let ask = Ask::new(seats[0], 0, texts).writing(&self.phase().id).or(seats);
        let deliverable = self.document(Job::Arbitrate, ask).await?;
        let marked = marks::marked_sections(&deliverable.content.text);
        if marked.is_empty() {
            return Ok(Product::of(deliverable, question));
        }
        let why = format!("marked {} {}", text::count(marked.len(), "section"), marks::MARK);
        self.entry().needs_human_review = marked;
        self.fail(&deliverable.content.text, Cause::NeedsHuman, &why)
    }
}
