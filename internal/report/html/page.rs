//! The frame and stylesheet that every page shares.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::base::{Error, Result, Stage, text};

pub const STYLESHEET: &str = include_str!("page.css");

/// The parts of a page that the served page puts into its own frame.
#[derive(Serialize)]
pub struct Fragment {
    style: String,
    body: String,
}

impl Fragment {
    /// Text in a page is escaped, so these tags can only be the frame's.
    pub fn of(page: &str) -> Self {
        let within = |open, close| Some(page.split_once(open)?.1.split_once(close)?.0.to_owned());
        Self {
            style: within("<style>", "</style>").unwrap_or_default(),
            body: within("<main>", "</main>").unwrap_or_default(),
        }
    }
}

/// Fills `template`, which extends `page.html`, from `view`. Every value in it is escaped.
pub fn render(template: &'static str, view: &impl Serialize) -> Result<String> {
    let fill = || {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.add_template("page.css", STYLESHEET)?;
        templates.add_template("page.html", include_str!("page.html"))?;
        templates.add_template("timeline.css", include_str!("timeline.css"))?;
        templates.add_template("prose.html", include_str!("prose.html"))?;
        templates.add_template("forms.html", include_str!("forms.html"))?;
        // The extension turns escaping on.
        templates.add_template("content.html", template)?;
        templates.get_template("content.html")?.render(Serde(view))
    };
    let page = fill().map_err(|cause: minijinja::Error| {
        let message = format!("cannot make the page: {cause}");
        Error::refused(Stage::State, message, "please report this as a bug")
    })?;
    Ok(text::printable(&page) + "\n")
}
