//! Who can sit in a seat on this machine. A file names a family or a class, and never a model.

use std::collections::BTreeMap;

use super::plan::Seat;
use super::yaml;
use crate::base::{Class, Error, Lineage, Result, Route, RunnerKind, Stage, text};
use crate::config::{Layer, Machine, Provider, Settings, vendor_models};

/// The family, and the provider, of a person.
const HUMAN: &str = "human";
const FAMILIES_FOR_A_PANEL: usize = 3;

pub struct Roster<'a> {
    settings: &'a Settings,
    /// The settings' machine, on which a person can be asked like any host.
    pub machine: Machine,
    /// In order of preference: the classes, highest first, then the vendors' own models.
    entries: Vec<Entry>,
}

struct Entry {
    seat: Seat,
    runner: Option<RunnerKind>,
    ready: Result<()>,
    /// Whether the machine's own settings name it. Such a class is never passed over for another.
    is_chosen: bool,
}

fn refusal(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::refused(Stage::Pipeline, message, hint)
}

fn misnamed(cause: String) -> Error {
    let hint =
        "write { lineage: anthropic } or { class: top }; `implement config` lists the classes";
    refusal(cause, hint)
}

pub fn is_person(route: &Route) -> bool {
    route.provider() == HUMAN
}

impl<'a> Roster<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let mut roster = Self { settings, machine: settings.machine.clone(), entries: Vec::new() };
        roster.machine.providers.insert(HUMAN.into(), person());
        for class in settings.review.classes_in_order() {
            if let Some(model) = settings.review.classes.get(class) {
                let is_chosen = model.layer != Layer::Bundled;
                let entry = roster.entry(Some(class), model.value.clone(), is_chosen);
                roster.entries.push(entry);
            }
        }
        for route in vendor_models() {
            roster.entries.push(roster.entry(None, route, false));
        }
        roster
    }

    fn entry(&self, class: Option<&Class>, route: Route, is_chosen: bool) -> Entry {
        let provider = self.machine.providers.get(route.provider());
        let declared = provider.and_then(|provider| provider.lineage.clone());
        let seat = Seat {
            class: class.cloned(),
            lineage: declared.or_else(|| Lineage::of_model(&route.to_string())),
            route,
            is_any: false,
        };
        Entry {
            runner: provider.map(|provider| provider.runner),
            ready: seat.admit(&self.machine).and_then(|agent| agent.ready()),
            seat,
            is_chosen,
        }
    }

    /// Fills a seat. One that is open to any family keeps clear of the families in `avoid` if it can.
    pub fn fill(&self, wish: &yaml::Seat, avoid: &[Lineage]) -> Result<Seat> {
        match (&wish.lineage, &wish.class) {
            (None, Some(class)) => self.of_class(&class.parse().map_err(misnamed)?),
            (Some(lineage), None) => {
                self.of_family(&lineage.parse().map(Lineage::usual).map_err(misnamed)?, avoid)
            }
            _ => Err(misnamed("a seat names either a `lineage` or a `class`".into())),
        }
    }

    fn of_class(&self, class: &Class) -> Result<Seat> {
        let route = self.settings.review.model(class)?;
        self.entry(Some(class), route.clone(), true).take()
    }

    fn of_family(&self, family: &Lineage, avoid: &[Lineage]) -> Result<Seat> {
        let usable = || {
            let entries = self.entries.iter();
            entries.filter(|entry| entry.is_chosen || entry.ready.is_ok())
        };
        let found = match family.as_str() {
            HUMAN => {
                let route = format!("{HUMAN}/person").parse().map_err(misnamed)?;
                return self.entry(None, route, true).take();
            }
            "any" => usable().min_by_key(|entry| {
                let is_avoided = entry.seat.lineage.as_ref().map(|it| avoid.contains(it));
                (entry.ready.is_err(), is_avoided == Some(true))
            }),
            // Ripline counts this program among its lineages.
            "opencode" => usable().find(|entry| entry.runner == Some(RunnerKind::Opencode)),
            _ => usable().find(|entry| entry.seat.lineage.as_ref() == Some(family)),
        };
        let seat = found.ok_or_else(|| self.nobody_of(family))?.take()?;
        Ok(Seat { is_any: family.as_str() == "any", ..seat })
    }

    fn nobody_of(&self, family: &Lineage) -> Error {
        let mut vendors = self.entries.iter().filter(|it| it.seat.class.is_none());
        let program = vendors
            .find(|entry| entry.seat.lineage.as_ref() == Some(family))
            .and_then(|entry| entry.runner);
        let install = program.map(|program| match program {
            RunnerKind::Http => "set OPENROUTER_API_KEY, or ".to_owned(),
            program => format!("install `{program}`, set OPENROUTER_API_KEY, or "),
        });
        refusal(
            format!(
                "no model on this machine can fill a seat of lineage `{family}` (it has {})",
                named(&self.families())
            ),
            format!(
                "{}add a class of that family: `implement config set models.classes.{family} \
                 PROVIDER/MODEL --machine`",
                install.unwrap_or_default()
            ),
        )
    }

    /// The preferred model of each family that can be asked now.
    pub fn families(&self) -> Vec<Seat> {
        let mut seats: Vec<Seat> = Vec::new();
        for Entry { seat, .. } in self.entries.iter().filter(|entry| entry.ready.is_ok()) {
            let is_known = |family: &Lineage| !matches!(family.as_str(), "any" | "unknown");
            if seat.lineage.as_ref().is_some_and(is_known)
                && seats.iter().all(|other| other.lineage != seat.lineage)
            {
                seats.push(seat.clone());
            }
        }
        seats
    }

    /// [`Self::families`], if they are enough for a panel.
    pub fn panel(&self) -> Result<Vec<Seat>> {
        let seats = self.families();
        if seats.len() >= FAMILIES_FOR_A_PANEL {
            return Ok(seats);
        }
        Err(refusal(
            format!(
                "a panel needs models of three families, and this machine has {}",
                named(&seats)
            ),
            format!(
                "set OPENROUTER_API_KEY, which is enough by itself; or add {} by installing \
                 `claude`, `codex` or `gemini`, or with `implement config set models.classes.NAME \
                 PROVIDER/MODEL --machine`",
                text::count(FAMILIES_FOR_A_PANEL - seats.len(), "more vendor")
            ),
        ))
    }
}

impl Entry {
    fn take(&self) -> Result<Seat> {
        self.ready.clone().map(|()| self.seat.clone())
    }
}

fn named(seats: &[Seat]) -> String {
    let families = seats.iter().filter_map(|seat| seat.lineage.as_ref());
    match &families.map(Lineage::as_str).collect::<Vec<_>>()[..] {
        [] => "none".into(),
        families => families.join(", "),
    }
}

fn person() -> Provider {
    Provider {
        runner: RunnerKind::Host,
        command: None,
        allow: None,
        lineage: HUMAN.parse().ok(),
        concurrency: None,
        context_tokens: None,
        base_url: None,
        api_key_env: None,
        pins: BTreeMap::new(),
        max_tokens: None,
        headers: Default::default(),
    }
}
