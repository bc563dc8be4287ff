//! Filling the seats that a file asks for with this machine's models. A file names a family or a
//! class, and never a model.

use std::collections::BTreeMap;

use serde_saphyr::Spanned;

use super::plan::{Jury, PlannedSeat};
use super::source::{PipelineSource, YamlPhase, YamlReviewer, YamlSeat};
use crate::base::limits::REVIEWERS_PER_ROLE;
use crate::base::{Class, Error, Lineage, Result, Route, RunnerKind, Stage, text};
use crate::config::{Layer, Machine, Provider, Settings, vendor_models};

pub const MOST_SEATS: usize = REVIEWERS_PER_ROLE as usize;
const FAMILIES_FOR_A_PANEL: usize = 3;

/// The models that this machine can put in a seat.
struct Roster<'a> {
    settings: &'a Settings,
    /// The settings' machine, on which a person can be asked like any host.
    machine: Machine,
    /// In order of preference: the classes, highest first, then the vendors' own models.
    entries: Vec<RosterEntry>,
}

struct RosterEntry {
    seat: PlannedSeat,
    runner: Option<RunnerKind>,
    /// Why it cannot be asked now, if it cannot.
    ready: Result<()>,
    /// Whether the machine's own settings name it. Such a class is never passed over for another.
    is_configured: bool,
}

impl RosterEntry {
    fn new(machine: &Machine, class: Option<&Class>, route: Route) -> Self {
        let provider = machine.providers.get(route.provider());
        let declared = provider.and_then(|provider| provider.lineage.clone());
        let seat = PlannedSeat {
            class: class.cloned(),
            lineage: declared.or_else(|| Lineage::of_model(&route.to_string())),
            route,
            is_any: false,
        };
        Self {
            runner: provider.map(|provider| provider.runner),
            ready: seat.admit(machine).and_then(|agent| agent.ready()),
            seat,
            is_configured: false,
        }
    }

    fn ready_seat(&self) -> Result<PlannedSeat> {
        self.ready.clone()?;
        Ok(self.seat.clone())
    }

    fn is_of(&self, family: &Lineage) -> bool {
        self.seat.lineage.as_ref() == Some(family)
    }
}

impl<'a> Roster<'a> {
    fn new(settings: &'a Settings) -> Self {
        let mut machine = settings.machine.clone();
        machine.providers.insert(Route::HUMAN.into(), person_provider());
        let mut entries = Vec::new();
        for class in settings.review.classes_in_order() {
            if let Some(model) = settings.review.classes.get(class) {
                let mut entry = RosterEntry::new(&machine, Some(class), model.value.clone());
                entry.is_configured = model.layer != Layer::Bundled;
                entries.push(entry);
            }
        }
        for route in vendor_models() {
            entries.push(RosterEntry::new(&machine, None, route));
        }
        Self { settings, machine, entries }
    }

    /// Fills a seat. One that is open to any family keeps clear of those in `avoid` if it can.
    fn fill(&self, written: &YamlSeat, avoid: &[Lineage]) -> Result<PlannedSeat> {
        match (&written.lineage, &written.class) {
            (None, Some(class)) => {
                let class: Class = class.parse().map_err(misnamed_seat)?;
                let route = self.settings.review.model(&class)?;
                RosterEntry::new(&self.machine, Some(&class), route.clone()).ready_seat()
            }
            (Some(lineage), None) => {
                let family = lineage.parse().map(Lineage::usual).map_err(misnamed_seat)?;
                self.seat_of_family(&family, avoid)
            }
            _ => Err(misnamed_seat("name either a `lineage` or a `class` here".into())),
        }
    }

    fn seat_of_family(&self, family: &Lineage, avoid: &[Lineage]) -> Result<PlannedSeat> {
        let mut usable =
            self.entries.iter().filter(|entry| entry.is_configured || entry.ready.is_ok());
        let found = match family.as_str() {
            Route::HUMAN => {
                let route = format!("{}/person", Route::HUMAN).parse().map_err(misnamed_seat)?;
                return RosterEntry::new(&self.machine, None, route).ready_seat();
            }
            "any" => usable.min_by_key(|entry| {
                let is_avoided = avoid.iter().any(|family| entry.is_of(family));
                (entry.ready.is_err(), is_avoided)
            }),
            // Ripline counts this program among its lineages.
            "opencode" => usable.find(|entry| entry.runner == Some(RunnerKind::Opencode)),
            _ => usable.find(|entry| entry.is_of(family)),
        };
        let Some(entry) = found else {
            return Err(self.no_model_of(family));
        };
        Ok(PlannedSeat { is_any: family.as_str() == "any", ..entry.ready_seat()? })
    }

    fn no_model_of(&self, family: &Lineage) -> Error {
        let vendors_model =
            self.entries.iter().find(|entry| entry.seat.class.is_none() && entry.is_of(family));
        let other_ways = match vendors_model.and_then(|entry| entry.runner) {
            None => String::new(),
            Some(RunnerKind::Http) => "set OPENROUTER_API_KEY, or ".to_owned(),
            Some(program) => format!("install `{program}`, set OPENROUTER_API_KEY, or "),
        };
        let message = format!(
            "this machine has no model of the family `{family}` (it has {})",
            family_names(&self.one_of_each_family())
        );
        let hint = format!(
            "{other_ways}add a class of that family: `implement config set models.classes.{family} \
             PROVIDER/MODEL --machine`"
        );
        Error::refused(Stage::Pipeline, message, hint)
    }

    /// The preferred model of each known family that can be asked now.
    fn one_of_each_family(&self) -> Vec<PlannedSeat> {
        let mut seats: Vec<PlannedSeat> = Vec::new();
        for entry in &self.entries {
            let Some(family) = &entry.seat.lineage else {
                continue;
            };
            let is_known = !matches!(family.as_str(), "any" | "unknown");
            let is_new = seats.iter().all(|seat| seat.lineage != entry.seat.lineage);
            if entry.ready.is_ok() && is_known && is_new {
                seats.push(entry.seat.clone());
            }
        }
        seats
    }
}

fn misnamed_seat(cause: String) -> Error {
    let hint =
        "write { lineage: anthropic } or { class: top }; `implement config` lists the classes";
    Error::refused(Stage::Pipeline, cause, hint)
}

fn family_names(seats: &[PlannedSeat]) -> String {
    let names: Vec<&str> =
        seats.iter().flat_map(|seat| &seat.lineage).map(Lineage::as_str).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn person_provider() -> Provider {
    Provider {
        runner: RunnerKind::Host,
        command: None,
        allow: None,
        lineage: Route::HUMAN.parse().ok(),
        concurrency: None,
        context_tokens: None,
        base_url: None,
        api_key_env: None,
        pins: BTreeMap::new(),
        max_tokens: None,
        headers: Default::default(),
    }
}

/// Fills the seats of one file, and refuses by line what cannot be filled or could never pass.
pub struct Seating<'a> {
    source: &'a PipelineSource,
    roster: Roster<'a>,
}

impl<'a> Seating<'a> {
    pub fn new(source: &'a PipelineSource, settings: &'a Settings) -> Self {
        Self { source, roster: Roster::new(settings) }
    }

    /// The machine that admits the seats.
    pub fn machine(&self) -> &Machine {
        &self.roster.machine
    }

    fn seat(&self, written: &Spanned<YamlSeat>, avoid: &[Lineage]) -> Result<PlannedSeat> {
        self.roster
            .fill(&written.value, avoid)
            .map_err(|error| self.source.locate_error(written, error))
    }

    /// A seat that does not vote.
    pub fn worker(&self, written: &Spanned<YamlSeat>, avoid: &[Lineage]) -> Result<PlannedSeat> {
        if written.value.tiebreak {
            let message = "only a reviewer can break a tie";
            return Err(self.source.refusal(written, message, "remove `tiebreak`"));
        }
        self.seat(written, avoid)
    }

    pub fn jury(&self, written: &Spanned<YamlReviewer>) -> Result<Jury> {
        let reviewer = &written.value;
        if let Some(require) = &reviewer.require
            && require.value == 0
        {
            let message = "`require: 0` would pass a text that nobody approved";
            let hint = "require at least 1; for no gate, use `kind: plan`";
            return Err(self.source.refusal(require, message, hint));
        }
        self.check_count(written, reviewer.candidates.len(), 1, MOST_SEATS)?;
        self.check_max_reviewers(written)?;
        let mut jury = Jury {
            require: reviewer.require.as_ref().map(|require| require.value),
            cross_lineage: reviewer.cross_lineage,
            voters: Vec::new(),
            tiebreak: None,
        };
        let mut families = Vec::new();
        for (index, candidate) in (0..).zip(&reviewer.candidates) {
            let seat = self.seat(candidate, &families)?;
            families.extend(seat.lineage.clone());
            if !candidate.value.tiebreak {
                jury.voters.push((index, seat));
                continue;
            }
            if !seat.route.is_person() || jury.tiebreak.is_some() || reviewer.candidates.len() < 3 {
                let message = "a tie can be broken only by one `lineage: human` reviewer, beside two or more others";
                let hint = "remove `tiebreak`, or change the reviewers";
                return Err(self.source.refusal(candidate, message, hint));
            }
            jury.tiebreak = Some((index, seat));
        }
        Ok(jury)
    }

    /// The ceiling is on spending, so a person does not count towards it.
    fn check_max_reviewers(&self, written: &Spanned<YamlReviewer>) -> Result<()> {
        let mut models = 0;
        for candidate in &written.value.candidates {
            if !self.seat(candidate, &[]).is_ok_and(|seat| seat.route.is_person()) {
                models += 1;
            }
        }
        let settings = self.roster.settings;
        let most = settings.review.max_reviewers.value as usize;
        if !self.source.is_from_repository || models <= most {
            return Ok(());
        }
        let message = format!(
            "{models} reviewers are more than this machine's max_reviewers of {most}, and \
             dropping one would change the quorum"
        );
        let hint = format!(
            "allow them with `implement config set review.max_reviewers {models} --machine`, which \
             writes {}",
            settings.machine.file
        );
        Err(self.source.refusal(written, message, hint))
    }

    /// Refuses a gate that would fail even if every voter approved. A tie-break is left out, since
    /// it would not be asked then.
    pub fn check_can_pass(
        &self,
        written: &Spanned<YamlReviewer>,
        jury: &Jury,
        doer: Option<&Lineage>,
    ) -> Result<()> {
        let mut families = Vec::new();
        for (_, seat) in &jury.voters {
            families.push(if seat.is_any { None } else { seat.lineage.clone() });
        }
        jury.gate(doer).can_pass(&families).map_err(|why| {
            let hint = "add candidates of other families, lower `require`, or change the doer";
            self.source.refusal(written, format!("this gate can never pass: {why}"), hint)
        })
    }

    fn check_count<T>(
        &self,
        at: &Spanned<T>,
        seats: usize,
        least: usize,
        most: usize,
    ) -> Result<()> {
        if (least..=most).contains(&seats) {
            return Ok(());
        }
        let message = format!("this phase cannot run with {}", text::count(seats, "seat"));
        let hint =
            if least == most { format!("name {least}") } else { format!("name {least} to {most}") };
        Err(self.source.refusal(at, message, hint))
    }

    /// The seats of a panel's phase that names none: one of each family on the machine.
    pub fn default_panel(&self, phase: &YamlPhase) -> Result<Vec<PlannedSeat>> {
        let seats = self.roster.one_of_each_family();
        if seats.len() >= FAMILIES_FOR_A_PANEL {
            return Ok(seats);
        }
        let message = format!(
            "a panel needs models of three families, and this machine has {}",
            family_names(&seats)
        );
        let hint = format!(
            "set OPENROUTER_API_KEY, which is enough by itself; or add {} by installing \
             `claude`, `codex` or `gemini`, or with `implement config set models.classes.NAME \
             PROVIDER/MODEL --machine`",
            text::count(FAMILIES_FOR_A_PANEL - seats.len(), "more vendor")
        );
        Err(self.source.refusal(&phase.kind, message, hint))
    }

    /// The `least` to `most` seats that the phase names, or else the default panel.
    pub fn panel(&self, phase: &YamlPhase, least: usize, most: usize) -> Result<Vec<PlannedSeat>> {
        let Some(list) = &phase.seats else {
            return self.default_panel(phase);
        };
        self.check_count(list, list.value.len(), least, most)?;
        let mut seats = Vec::new();
        let mut families = Vec::new();
        for written in &list.value {
            let seat = self.worker(written, &families)?;
            families.extend(seat.lineage.clone());
            seats.push(seat);
        }
        Ok(seats)
    }

    /// [`Self::panel`], with each seat of a family of its own.
    pub fn mixed_panel(
        &self,
        phase: &YamlPhase,
        least: usize,
        most: usize,
    ) -> Result<Vec<PlannedSeat>> {
        let seats = self.panel(phase, least, most)?;
        let Some(list) = &phase.seats else {
            return Ok(seats);
        };
        let mut families = Vec::new();
        for (seat, written) in seats.iter().zip(&list.value) {
            let problem = match &seat.lineage {
                None => "is of no known family".to_owned(),
                Some(family) if families.contains(&family) => format!("is a second of {family}"),
                Some(family) => {
                    families.push(family);
                    continue;
                }
            };
            let message = format!(
                "these models must be of different families, and {} {problem}",
                seat.label()
            );
            let hint =
                "name another model, or set its provider's `lineage` in the machine's settings";
            return Err(self.source.refusal(written, message, hint));
        }
        Ok(seats)
    }
}
