//! One calibration from start to finish: its directory, its ceiling and its calls.
//!
//! The directory is named by a hash of what is asked and of whom, so the same command finds its own
//! unfinished work, and a changed corpus or model starts afresh. No label or name is kept in it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde_json::{Value, json};

use super::Setup;
use super::hosting::Waiting;
use super::scratch::{Scratch, Sides};
use crate::agents::runners::{Access, Admitted};
use crate::agents::{Call, CallResult, Ceiling, Dispatcher, Mode, ParseFailure, RawAnswer};
use crate::base::text::{count, digest};
use crate::base::{Error, Result, Role, Stage, text};
use crate::config::{Layer, Pace};
use crate::measure::corpus::Case;
use crate::process;
use crate::run::store::{self, Lock, RunDir};
use crate::run::{Awaiting, Reporter, Spent, Stop};

/// Marks answers that have been scored, and so are never used again: the model behind a route, or
/// the script behind a command, may have changed since.
const FINISHED: &str = "finished";
/// Cases are checked out a few at a time, since each may be a whole repository.
const CASES_PER_SLOT: usize = 8;

pub struct Sitting {
    dir: RunDir,
    scratch_dir: PathBuf,
    _lock: Lock,
}

/// A case, ready to be asked about.
pub struct Question<'a> {
    pub case: &'a Case,
    /// All that a model can see of which case this is.
    id: String,
    pub scratch: Scratch,
    /// The files of the case, listed only while it is being asked about.
    pub paths: BTreeSet<String>,
    calls: Vec<Call>,
}

/// A case with the answer to each of its calls.
pub struct Answered<'a, T> {
    pub case: &'a Case,
    /// The name of its directory among the answers.
    pub id: String,
    /// By the index of the model that was asked. A change too large for one brief has several.
    pub slots: Vec<Vec<CallResult<T>>>,
    /// Whether any text came back, readable or not.
    pub was_heard: bool,
}

/// Makes a value of an answer about a case, or says what was wrong with it.
pub type Read<'r, T> = &'r dyn Fn(&Question, RawAnswer) -> Result<T, ParseFailure>;

impl Question<'_> {
    pub fn add_call(
        &mut self,
        agent: &Admitted,
        role: &Role,
        index: usize,
        brief: String,
    ) -> &mut Call {
        let key = Path::new(&self.id).join(format!("{index}-{:.8}", digest(&brief)));
        let checkout = agent.runner().has_tools().then(|| self.scratch.path().to_owned());
        self.calls.push_mut(Call {
            access: checkout.map_or(Access::Text, Access::Read),
            index: index as u32,
            title: text::one_line(&self.case.name, 60),
            ..Call::new(key, agent, role, brief)
        })
    }
}

fn remove(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io(Stage::State, "remove", dir, &cause))
        }
        _ => Ok(()),
    }
}

fn create(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).map_err(|cause| Error::io(Stage::State, "write", dir, &cause))
}

impl Sitting {
    /// Opens the calibration of `agents` on the corpus; `job` is whatever else tells it from others.
    /// The questions come in the order of their hashes, which says nothing of their labels.
    pub fn open<'a>(
        setup: &'a Setup,
        agents: &[Admitted],
        job: &Value,
    ) -> Result<(Self, Vec<Question<'a>>)> {
        let mut cases = Vec::new();
        for case in &setup.corpus.cases {
            let sides = Sides::of(case, setup.repo)?;
            let id = format!(
                "{:.16}",
                digest(json!([case.name, case.for_a_judge(), sides]).to_string())
            );
            cases.push((id, case, sides));
        }
        cases.sort_by(|a, b| a.0.cmp(&b.0));

        let machine = &setup.resolved.settings.machine;
        let model = |agent: &Admitted| {
            let provider = machine.providers.get(agent.route().provider());
            json!([agent.route(), provider.filter(|_| !setup.is_step)])
        };
        let models: Vec<Value> = agents.iter().map(model).collect();
        let ids: Vec<&String> = cases.iter().map(|(id, ..)| id).collect();
        let sitting =
            Self::lock(setup, &digest(json!([job, models, machine.effort, ids]).to_string()))?;

        let question = |(id, case, sides): (String, &'a Case, Sides)| {
            let scratch = Scratch::open(&sitting.scratch_dir, &id, &sides)?;
            Ok(Question { case, id, scratch, paths: BTreeSet::new(), calls: Vec::new() })
        };
        let questions = cases.into_iter().map(question).collect::<Result<_>>()?;
        Ok((sitting, questions))
    }

    fn lock(setup: &Setup, hash: &str) -> Result<Self> {
        let name = format!("{hash:.16}");
        let home = setup.home.dir("calibrations").join(&name);
        setup.home.make_private()?;
        create(&home)?;
        let lock = Lock::take(
            &home,
            "this calibration",
            Duration::from_secs(10 * u64::from(setup.is_step)),
        )
        .map_err(|error| Error { hint: "wait for it to end".into(), ..error })?;
        lock.sign("implement calibrate")?;
        process::sweep(&name);

        let (path, scratch_dir) = (home.join("answers"), setup.home.dir("checkouts").join(&name));
        if setup.again || home.join(FINISHED).exists() {
            // The mark goes last, so that a crash here cannot leave old answers looking unfinished.
            remove(&path)?;
            remove(&home.join(FINISHED))?;
        }
        // The host's agents may be at work in the checkouts.
        if !Waiting::file(&path).exists() {
            remove(&scratch_dir)?;
        }
        create(&scratch_dir)?;
        create(&path)?;
        let id = name
            .parse()
            .map_err(|cause| Error::refused(Stage::State, cause, "please report this as a bug"))?;
        Ok(Self { dir: RunDir { id, path }, scratch_dir, _lock: lock })
    }

    /// Where the briefs and returns are kept until this calibration is run again.
    pub fn answers_dir(&self) -> &Path {
        &self.dir.path
    }

    /// A place outside the checkout for files that go with `question`'s briefs.
    pub fn attachments(&self, question: &Question) -> PathBuf {
        self.dir.path.join(&question.id).join("attached")
    }

    /// Says what it will cost, then asks everything that has no answer yet. The cases come back in
    /// the order of their names, unless work is with the host.
    pub async fn ask<'a, T: Display>(
        &self,
        setup: &Setup<'_>,
        mut questions: Vec<Question<'a>>,
        read: Read<'_, T>,
    ) -> Result<Result<(Vec<Answered<'a, T>>, Spent), Box<Waiting>>> {
        let pace = self.announce(setup, &mut questions)?;
        let mode = if setup.is_step { Mode::Step } else { Mode::Drive };
        let (mut desk, file) = (
            Dispatcher::open(&self.dir, &pace, mode, setup.reporter)?,
            Waiting::file(&self.dir.path),
        );
        let batch_size = CASES_PER_SLOT * pace.sub_agents.value.max(1) as usize;
        let mut answered = Vec::new();
        while !questions.is_empty() {
            let batch = questions.drain(..batch_size.min(questions.len())).collect();
            match ask_batch(&mut desk, batch, read).await.map_err(Error::mid_run)? {
                Ok(more) => answered.extend(more),
                Err(awaiting) => {
                    let waiting = Waiting::new(&desk, &self.dir, awaiting, &pace);
                    return store::write_json(&file, &waiting).map(|()| Err(waiting.into()));
                }
            }
        }
        let _ = fs::remove_file(file);
        answered.sort_by_key(|answered| &answered.case.name);
        Ok(Ok((answered, desk.spent())))
    }

    /// Numbers the calls, tells the person how many are left, and gives the pace to make them at.
    fn announce(&self, setup: &Setup, questions: &mut [Question]) -> Result<Pace> {
        let mut pace = setup.resolved.settings.pace.clone();
        let desk = Dispatcher::open(&self.dir, &pace, Mode::Collect, setup.reporter)?;
        let cases = count(questions.len(), "case");
        let mut calls: Vec<&mut Call> = questions.iter_mut().flat_map(|it| &mut it.calls).collect();
        let all = calls.len();
        let digits = all.to_string().len();
        let widest = calls.iter().map(|call| call.title.chars().count()).max().unwrap_or(0);
        for (number, call) in (1usize..).zip(&mut calls) {
            call.title = format!("{number:digits$}/{all} {:widest$}", call.title);
        }
        let left = calls.iter().filter(|call| desk.last_answer(&call.key).is_none()).count();
        let resumed =
            if left < all { format!(" ({} answered earlier)", all - left) } else { String::new() };
        setup.reporter.note(format!(
            "{} to make on {cases}{resumed}, {} at a time; an unreadable answer is asked for once more",
            count(left, "call"),
            pace.sub_agents.value,
        ));
        fit_ceiling(&mut pace, desk.begun() as usize, left, all, setup.reporter);
        Ok(pace)
    }

    /// Call it once the result has been shown. Until then, running again only shows it again.
    pub fn close(self) -> Result<()> {
        create(&self.dir.path.with_file_name(FINISHED))
    }
}

impl Drop for Sitting {
    fn drop(&mut self) {
        if !Waiting::file(&self.dir.path).exists() {
            let _ = remove(&self.scratch_dir);
        }
    }
}

/// The bundled ceiling is sized for a review, so it gives way to the number just announced. One that
/// a person set holds, and they hear now if it will stop the calibration short.
fn fit_ceiling(pace: &mut Pace, begun: usize, left: usize, all: usize, reporter: &Reporter) {
    let most = &mut pace.max_calls;
    if most.layer == Layer::Bundled {
        most.value = u32::try_from(begun + 2 * all).unwrap_or(u32::MAX);
    } else if left > 0 && begun + left > most.value as usize {
        reporter.warn(format!(
            "max_calls is {} ({}), so this will stop short; it needs --max-calls {} or more",
            most.value,
            most.place(),
            begun + left,
        ));
    }
}

async fn ask_batch<'a, T: Display>(
    desk: &mut Dispatcher,
    mut batch: Vec<Question<'a>>,
    read: Read<'_, T>,
) -> Result<Result<Vec<Answered<'a, T>>, Vec<Awaiting>>> {
    for question in &mut batch {
        question.paths = question.scratch.paths()?;
        let is_due = |call: &Call| desk.is_due(call, &|said| read(question, said));
        if question.calls.iter().any(|call| call.access != Access::Text && is_due(call)) {
            question.scratch.check_out()?;
        }
    }
    let calls: Vec<Call> = batch.iter().flat_map(|it| it.calls.clone()).collect();
    let read = |said: RawAnswer| {
        let question = batch.iter().find(|it| said.call.key.starts_with(&it.id));
        read(question.ok_or("it answers no case".to_owned())?, said)
    };
    let outcome = desk.ask(&calls, &read, &mut |_, _| Ok(())).await?;
    match (outcome.awaiting(), outcome.ceiling) {
        (awaiting, _) if !awaiting.is_empty() => return Ok(Err(awaiting)),
        (_, Some(ceiling)) => return Err(stopped(ceiling)),
        _ => batch.iter().for_each(|it| it.scratch.clear()),
    }
    let mut slots = outcome.slots.into_iter();
    let answered = |question: &Question<'a>| {
        let by_model = question.calls.chunk_by(|a, b| a.index == b.index);
        let slots = by_model.map(|parts| slots.by_ref().take(parts.len()).collect());
        Answered {
            case: question.case,
            id: question.id.clone(),
            slots: slots.collect(),
            was_heard: question.calls.iter().any(|call| desk.last_answer(&call.key).is_some()),
        }
    };
    Ok(Ok(batch.iter().map(answered).collect()))
}

/// Why nothing was measured, if every call failed, as with a bad key.
pub fn silence<T>(answered: &[Answered<T>]) -> Option<String> {
    let mut slots = answered.iter().flat_map(|it| it.slots.iter().flatten());
    let cause = slots.find_map(|slot| slot.agent.error.as_ref())?;
    (!answered.iter().any(|it| it.was_heard)).then(|| format!("every call failed: {cause}"))
}

fn stopped(ceiling: Ceiling) -> Error {
    let flag = match ceiling {
        Ceiling::Budget { .. } => "--budget-usd",
        Ceiling::Calls(_) => "--max-calls",
    };
    let message = format!("the calibration is unfinished: {}", Stop::from(ceiling).message);
    let hint = format!("run the same command with a higher {flag}; the answers so far are kept");
    Error::refused(Stage::Review, message, hint)
}
