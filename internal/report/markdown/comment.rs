//! A comment that stays within a forge's limit, and says what it left out.

use super::escape::{code, quotation, words};
use crate::base::{RunId, text};
use crate::report::overview;
use crate::run::{Agent, Spent};

/// GitHub takes 65,536 characters, and a character is at least a byte. The difference is room for
/// the headings and for saying what was left out.
const ROOM_BYTES: usize = 60_000;

/// The characters kept of one text. Many findings cut short serve better than a few in full.
const TEXT_LENGTHS: [usize; 3] = [3_000, 600, 160];

#[derive(Default)]
pub struct Comment {
    text: String,
    /// The characters kept of one text.
    length: usize,
    clipped: bool,
    /// Whether an entry did not fit.
    full: bool,
}

/// A row of the table of who was asked.
pub struct Asked<'a> {
    pub when: String,
    pub role: &'a str,
    pub agent: &'a Agent,
    /// `None` if it has not answered.
    pub answer: Option<String>,
    pub findings: usize,
}

impl Comment {
    /// What `write` makes, with texts as long as there is room for.
    pub fn fitted(write: impl Fn(&mut Self)) -> String {
        let mut comment = Self::default();
        for length in TEXT_LENGTHS {
            comment = Self { length, ..Self::default() };
            write(&mut comment);
            if !comment.full {
                break;
            }
        }
        comment.text
    }

    /// Adds our own short words, for which there is always room.
    pub fn paragraph(&mut self, markdown: &str) {
        self.text.extend([markdown.trim_end(), "\n\n"]);
    }

    pub fn clip(&mut self, text: &str) -> String {
        let kept = text::clip(text, self.length);
        self.clipped |= kept != text;
        kept
    }

    /// The same for the text that the comment is about, which gets most of the room.
    pub fn clip_document(&mut self, text: &str) -> String {
        let kept = text::clip(text, self.length * 15);
        self.clipped |= kept != text;
        kept
    }

    /// The first row holds the headings.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        let line = |row: &Vec<String>| {
            format!("| {} |\n", Vec::from_iter(row.iter().map(|it| words(it))).join(" | "))
        };
        if let Some((headings, rows)) = rows.split_first() {
            self.text += &format!("{}|{}\n", line(headings), "---|".repeat(headings.len()));
            self.entries(rows, "row", |_, row| line(row));
            self.text.push('\n');
        }
    }

    /// The end of `text`, which is where a command's output says what failed.
    pub fn tail<'t>(&mut self, text: &'t str) -> &'t str {
        let kept = text::tail(text, self.length);
        self.clipped |= kept != text;
        kept
    }

    /// A model's words under a `heading` that is already Markdown.
    pub fn quote(&mut self, heading: &str, said: &str) -> String {
        format!("{heading}\n{}\n", quotation(&self.clip(said)))
    }

    /// Adds entries for as long as they fit, then says how many did not.
    pub fn entries<T>(&mut self, items: &[T], noun: &str, entry: impl Fn(&mut Self, &T) -> String) {
        for (shown, item) in items.iter().enumerate() {
            let entry = entry(self, item);
            self.full |= self.text.len() + entry.len() > ROOM_BYTES;
            if self.full {
                let rest = text::count(items.len() - shown, noun);
                return self.paragraph(&format!("\n*Left out for length: {rest}.*"));
            }
            self.text.push_str(&entry);
        }
    }

    pub fn notes(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.entries(notes, "note", |_, note| format!("- {}\n", words(note)));
            self.text.push('\n');
        }
    }

    /// `3 findings: 1 standing, 2 applied.`
    pub fn counts(&mut self, counts: &[(&str, usize)]) {
        let all = counts.iter().map(|(_, count)| count).sum();
        let some = counts.iter().filter(|(_, count)| *count > 0);
        let some: Vec<_> = some.map(|(name, count)| format!("{count} {name}")).collect();
        if all > 0 {
            let all = text::count(all, "finding");
            self.paragraph(&format!("**{all}:** {}.", some.join(", ")));
        }
    }

    pub fn folded(&mut self, title: &str, content: impl FnOnce(&mut Self)) {
        self.paragraph(&format!("<details><summary>{title}</summary>"));
        content(self);
        self.paragraph("</details>");
    }

    pub fn asked(&mut self, title: &str, rows: &[Asked]) {
        if rows.is_empty() {
            return;
        }
        self.folded(title, |comment| {
            comment.text.extend([
                "| Round | Role | Model | Answer | Findings | Time, cost |\n",
                "|---|---|---|---|--:|---|\n",
            ]);
            comment.entries(rows, "row", |_, asked| asked.row());
            comment.text.push('\n');
        });
    }

    /// `about` is already Markdown.
    pub fn footer(&mut self, run: &RunId, about: &str, spent: &Spent) {
        if self.clipped || self.full {
            self.paragraph("*Cut for length. `implement record --format html` has everything.*");
        }
        self.text.push_str(&format!(
            "<sub>implement run {} · {about} · {} · {} · cost {}</sub>\n",
            code(run.as_str()),
            text::count(spent.calls as usize, "call"),
            text::duration(spent.seconds),
            overview::cost_of(spent),
        ));
    }
}

impl Asked<'_> {
    fn row(&self) -> String {
        let agent = self.agent;
        let answer = match (&self.answer, &agent.error) {
            (Some(answer), _) => answer.clone(),
            (None, Some(error)) => format!("none: {}", text::one_line(error, 200)),
            (None, None) => "none yet".into(),
        };
        let doubt = self.answer.as_ref().and(overview::doubt(agent));
        let model = agent.label() + &doubt.map(|it| format!(", {it}")).unwrap_or_default();
        let cells = [&self.when, self.role, &model, &answer].map(words);
        let (findings, usage) = (self.findings, overview::usage(agent));
        format!("| {} | {findings} | {usage} |\n", cells.join(" | "))
    }
}
