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
use serde_json::{Value, json};
use timing::{fact, medians, memory, ratio, time, time_ending};

const ROUND: [&str; 2] = ["--no-fix", "--again"];
const PASS: &str = "## Findings\n\nNone.\n\n## Verdict\n\nSHIP\n";
/// A round with nothing of ours in it.
const FLOOR: &str = r#"diff=$(git diff main...HEAD)
for seat in 1 2 3 4; do printf '%s\n' "$diff" | "$T/agent" > /dev/null & done
wait"#;
const CHANGED: usize = 20;
const RUNS: usize = 10_000;
/// How many times as long a command may take among [`RUNS`] runs as with one.
const AMONG_MANY_RUNS: f64 = 25.0;

fn main() {
    let rows: [(&str, fn()); _] = [
        ("instant", instant_round),
        ("slow", slow_round),
        ("large", large_repository),
        ("http", http_round),
        ("stored", stored_runs),
        ("return", long_returns),
        ("life", team::life_of_a_change),
        ("pull", team::life_of_a_pull_request),
        ("verify", team::long_chain),
        ("carry", carried_round),
        ("sandbox", borrowed_dependencies),
        ("growth", growth::tenfold),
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
    ratio("A round, 4 instant reviewers, 100 files", ours.millis, floor.millis, 8.0);
    memory(ours, 30.0);
}

/// Each sample is of a new commit, with a change that has passed.
fn carried_round() {
    let project = repository(100, "");
    let paid = repository(100, "");
    project.run(&["--no-fix"]).code(0);
    let carried =
        |sample: usize| time(&mut project.reword(&sample.to_string()).command(&["--no-fix"]));
    let [ours, floor] = medians(51, |sample| [carried(sample), round(&paid, sample)]);
    ratio("Carrying a verdict, beside that round", ours.millis, floor.millis, 1.0);
}

fn slow_round() {
    let [ours, floor] = beside_the_script(&repository(100, "sleep 1"), 9);
    ratio("The same with 1-second reviewers", ours.millis, floor.millis, 1.1);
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
    let project = repository(100, "");
    let server = Server::start(|request| request.reply(PASS));
    let classes = "[models.classes]\nmiddle = 'mock/a'\nbelow = 'mock/b'";
    project.machine(&(server.provider("mock") + classes));
    round(&project, 0);
    let has_checkout = project.top.join("home/.local/state/abcd/checkouts").exists();
    let holds = server.requests().len() == 4 && !has_checkout;
    fact("A round on http reviewers alone", "no checkout", holds);
}

fn borrowed_dependencies() {
    let bare = repository(100, "");
    let installed = repository(100, "");
    installed.write(".git/info/exclude", "node_modules/\n");
    for file in 0..25_000 {
        installed.write(&format!("node_modules/{}/{file}.js", file / 50), [b'x'; 10_000]);
    }
    let start = |project: &Project| time(&mut project.command(&["exec", "--", "true"]));
    let [ours, floor] = medians(21, |_| [start(&installed), start(&bare)]);
    ratio("A sandboxed command beside 250 MB of dependencies", ours.millis, floor.millis, 5.0);
}

/// Stores the run of `record` again as an older run of another change, and returns its id.
fn copy_run(project: &Project, record: &Value, number: usize) -> String {
    let id = record["run"].as_str().unwrap();
    let runs = project.repo.join(".git/abcd/runs");
    let older = format!("20260101-000000-{number:04x}");
    let state = fs::read_to_string(runs.join(id).join("state.json")).unwrap();
    let mut state = state.replace(id, &older);
    for round in record["rounds"].as_array().unwrap() {
        for key in ["change", "tree"] {
            let hash = round["fingerprint"][key].as_str().unwrap();
            state = state.replace(hash, &format!("{number:08x}{}", &hash[8..]));
        }
    }
    put(&runs.join(&older).join("state.json"), state);
    for file in ["plan.json", "calls.jsonl"] {
        fs::copy(runs.join(id).join(file), runs.join(&older).join(file)).unwrap();
    }
    older
}

/// A repository with this many runs, and their state files. Each failed a round with four findings, was fixed, and passed.
fn with_runs(count: usize) -> (Project, Vec<String>) {
    let project = Project::new();
    let record = project.json(&[], 0);
    let id = record["run"].as_str().unwrap();
    let store = project.repo.join(".git/abcd");
    let listed = fs::read_to_string(store.join("index.jsonl")).unwrap();
    let mut states = vec![format!("{id}/state.json")];
    let mut index = String::new();
    for number in 1..count {
        let older = copy_run(&project, &record, number);
        states.push(format!("{older}/state.json"));
        index += &listed.replace(id, &older);
    }
    put(&store.join("index.jsonl"), index + &listed);
    assert_eq!(project.json(&["stats"], 0)["runs"], count);
    (project, states)
}

fn stored_runs() {
    let (one, _) = with_runs(1);
    let (many, states) = with_runs(RUNS);
    let store = many.repo.join(".git/abcd");
    let status = |project: &Project| time(&mut project.command(&["status"]));
    let [ours, floor] = medians(31, |_| [status(&many), status(&one)]);
    ratio("status with 10,000 runs", ours.millis, floor.millis, AMONG_MANY_RUNS);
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
        let long = long.millis - none.millis;
        let short = short.millis - none.millis;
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
