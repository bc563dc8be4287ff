//! Our own time, each row beside its floor. `cargo bench -- WORD` runs the rows named by WORD.
//! `docs/performance.md` has the method and the figures.

mod growth;
#[expect(dead_code, reason = "the rest of it serves the tests")]
#[path = "../cli/harness/mod.rs"]
mod harness;
mod serving;
mod team;
mod timing;

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use harness::chat::Server;
use harness::{Project, Ran, put};
use serde_json::json;
use timing::{fact, medians, memory, ratio, time, time_ending};

const ROUND: [&str; 2] = ["--no-fix", "--again"];
const PASS: &str = "## Findings\n\nNone.\n\n## Verdict\n\nSHIP\n";
/// A round with nothing of ours in it.
const FLOOR: &str = r#"diff=$(git diff main...HEAD)
for seat in 1 2 3 4; do printf '%s\n' "$diff" | "$T/agent" > /dev/null & done
wait"#;
const CHANGED: usize = 20;
const RUNS: usize = 10_000;

fn main() {
    let rows: [(&str, fn()); _] = [
        ("instant", instant_round),
        ("slow", slow_round),
        ("large", large_repository),
        ("http", http_round),
        ("stored", stored_runs),
        ("return", long_returns),
        ("life", team::life_of_a_change),
        ("verify", team::long_chain),
        ("carry", carried_round),
        ("growth", growth::tenfold),
        ("disk", growth::disk),
        ("serve", serving::streams),
        ("list", serving::first_page),
    ];
    let wanted = std::env::args().skip(1).find(|arg| !arg.starts_with('-'));
    for (name, row) in rows {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            row();
        }
    }
}

/// `main` has `files` files, and the branches `take-0` and `take-1` each change the same twenty.
/// Every reviewer reads its brief, runs `delay` and passes.
fn repository(files: usize, delay: &str) -> Project {
    let project = Project::empty();
    let stream = project.top.join("stream");
    let mut out = BufWriter::new(File::create(&stream).unwrap());
    for (branch, step) in [("main", 1), ("take-0", files / CHANGED), ("take-1", files / CHANGED)] {
        let from = if step == 1 { "" } else { "from refs/heads/main\n" };
        let header = "committer T <t@example.com> 0 +0000\ndata 4\nWork\n";
        write!(out, "commit refs/heads/{branch}\n{header}{from}").unwrap();
        for file in (0..files).step_by(step) {
            let text = format!("{0}file {file} on {branch}\n{0}", "a line of code\n".repeat(10));
            let path = format!("src/{}/{file}.txt", file / 100);
            write!(out, "M 644 inline {path}\ndata {}\n{text}\n", text.len()).unwrap();
        }
    }
    out.flush().unwrap();
    project.git(&["init", "-q", "-b", "main"]);
    let mut import = project.program("git");
    Ran::of(import.args(["fast-import", "--quiet"]).stdin(File::open(stream).unwrap())).code(0);
    project.git(&["checkout", "-qf", "-b", "feature", "take-0"]);
    put(&project.top.join("return"), PASS);
    let agent = format!("#!/bin/sh\ncat > /dev/null\n{delay}\nprintf '{PASS}'\n");
    project.script(&project.top.join("agent"), &agent);
    project
}

/// A round on another commit than the last one's, so that our checkout has to move.
fn round(project: &Project, sample: usize) -> timing::Cost {
    project.git(&["reset", "-q", "--hard", &format!("take-{}", sample % 2)]);
    time(&mut project.command(&ROUND))
}

fn beside_the_script(project: &Project, samples: usize) -> [timing::Cost; 2] {
    let floor = || time(project.program("sh").args(["-c", FLOOR]));
    medians(samples, |sample| [round(project, sample), floor()])
}

fn instant_round() {
    let [ours, floor] = beside_the_script(&repository(100, ""), 101);
    ratio("A round, 4 instant reviewers, 100 files", ours.millis, floor.millis, 3.0);
    memory(ours, 20.0);
}

/// Each sample is of a new commit, with a change that has passed.
fn carried_round() {
    let (project, paid) = (repository(100, ""), repository(100, ""));
    project.run(&["--no-fix"]).code(0);
    let carried =
        |sample: usize| time(&mut project.reword(&sample.to_string()).command(&["--no-fix"]));
    let [ours, floor] = medians(51, |sample| [carried(sample), round(&paid, sample)]);
    ratio("Carrying a verdict, beside that round", ours.millis, floor.millis, 1.0);
}

fn slow_round() {
    let [ours, floor] = beside_the_script(&repository(100, "sleep 1"), 9);
    ratio("The same with 1-second reviewers", ours.millis, floor.millis, 1.06);
}

fn large_repository() {
    let project = repository(100_000, "");
    project.git(&["worktree", "add", "-q", "--detach", "../floor"]);
    let git = |args: &[&str]| time(project.program("git").args(["-C", "../floor"]).args(args));
    let [ours, checkout, status] = medians(9, |sample| {
        let take = format!("take-{}", (sample + 1) % 2);
        [round(&project, sample), git(&["checkout", "--detach", &take]), git(&["status"])]
    });
    let floor = checkout.millis + status.millis;
    ratio("The instant round, 100,000 files", ours.millis, floor, 3.0);
}

fn http_round() {
    let (project, server) = (repository(100, ""), Server::start(|request| request.reply(PASS)));
    let classes = "[models.classes]\nmiddle = 'mock/a'\nbelow = 'mock/b'";
    project.machine(&(server.provider("mock") + classes));
    round(&project, 0);
    let has_checkout = project.top.join("home/.local/state/abcd/checkouts").exists();
    let holds = server.requests().len() == 4 && !has_checkout;
    fact("A round on http reviewers alone", "no checkout", holds);
}

/// A repository with this many runs, and their state files. Each failed a round with four findings, was fixed, and passed.
fn with_runs(count: usize) -> (Project, Vec<String>) {
    let project = Project::new();
    let record = project.json(&[], 0);
    let (id, store) = (record["run"].as_str().unwrap(), project.repo.join(".git/abcd"));
    let read = |path: &str| fs::read_to_string(store.join(path)).unwrap();
    let (state, listed) = (read(&format!("runs/{id}/state.json")), read("index.jsonl"));
    let (mut states, mut index) = (vec![format!("{id}/state.json")], String::new());
    for number in 1..count {
        let older = format!("20260101-000000-{number:04x}");
        states.push(format!("{older}/state.json"));
        put(&store.join("runs").join(&states[number]), state.replace(id, &older));
        index += &listed.replace(id, &older);
    }
    put(&store.join("index.jsonl"), index + &listed);
    assert_eq!(project.json(&["stats"], 0)["runs"], count);
    (project, states)
}

fn stored_runs() {
    let ((one, _), (many, states)) = (with_runs(1), with_runs(RUNS));
    let store = many.repo.join(".git/abcd");
    let status = |project: &Project| time(&mut project.command(&["status"]));
    let [ours, floor] = medians(101, |_| [status(&many), status(&one)]);
    ratio("status with 10,000 runs", ours.millis, floor.millis, 1.5);
    let cat = || time(many.program("cat").current_dir(store.join("runs")).args(&states));
    let [ours, floor] = medians(11, |_| [time(&mut many.command(&["stats"])), cat()]);
    ratio("stats over 10,000 runs", ours.millis, floor.millis, 10.0);
    memory(ours, 100.0);
}

/// The time of a round with a few words for a return is taken off both sides.
fn long_returns() {
    let project = repository(100, "cat $T/return; exit");
    project.settings("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'");
    let round = |form: Form, items: usize| {
        let text = form(items);
        put(&project.top.join("return"), text);
        // A new run reads the state of the last one, whose size is not what is measured.
        let _ = fs::remove_dir_all(project.repo.join(".git/abcd"));
        time_ending(&mut project.command(&ROUND), 1)
    };
    for (name, form) in [("a typed", typed as Form), ("a prose", prose)] {
        let [none, short, long] = medians(15, |_| [0, 900, 9000].map(|items| round(form, items)));
        let (long, short) = (long.millis - none.millis, short.millis - none.millis);
        ratio(&format!("Reading {name} return ten times as long"), long, short, 12.0);
    }
}

/// A return with this many findings.
type Form = fn(usize) -> String;

const THOUGHT: &str =
    "The caller *may* pass an empty list to `parse`, which then returns early.\n\n";
const DEFECT: &str = "An empty list is read past its end.";

fn typed(items: usize) -> String {
    let finding =
        |line| json!({"file": "src/0/5.txt", "line": line, "severity": "high", "title": DEFECT});
    let findings: Vec<_> = (1..=items).map(finding).collect();
    json!({"analysis": THOUGHT.repeat(items * 4), "findings": findings, "verdict": "fail"})
        .to_string()
}

fn prose(items: usize) -> String {
    let findings: String =
        (1..=items).map(|line| format!("- `src/0/5.txt:{line}`: {DEFECT}\n")).collect();
    let analysis = THOUGHT.repeat(items * 4);
    format!("## Analysis\n\n{analysis}## Findings\n\n{findings}\n## Verdict\n\nFIX FIRST\n")
}
