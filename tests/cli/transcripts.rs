//! What each command prints and how it exits, as snapshots in `snapshots/`.
//!
//! After a change that is meant to alter them, run `INSTA_UPDATE=always cargo test transcripts` and
//! read the diff.

use std::collections::HashMap;
use std::fmt::Write;

use regex::{Captures, Regex};

use crate::calibrate::{ACCURATE, write_corpus};
use crate::harness::{HONEST, Project, Ran};

/// What differs between any two runs, and what stands for it.
const INCIDENTAL: [(&str, &str); 8] = [
    (r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z| UTC)", "[TIME]"),
    (r"(?m)^  \d{4}-\d\d ", "  [MONTH] "),
    (r" *\b\d+(\.\d)?s\b", " [SECONDS]"),
    (r#"(seconds": )[\d.e-]+"#, "${1}[SECONDS]"),
    (r"(checkouts/\w+)-[0-9a-f]{12}", "$1"),
    (r"(bubblewrap works).*", "$1."),
    (r"(calibrations)/[0-9a-f]{16}", "$1"),
    (r#"(_digest": )"[0-9a-f]{64}""#, "${1}[DIGEST]"),
];

const PIPELINE: &str = "id: api
phases:
  - { id: sketch, kind: plan, description: 'Design {{ inputs.request }}', doer: { class: top } }
  - id: challenge
    kind: review
    doer: { class: top }
    reviewer: { candidates: [{ class: middle }, { class: below }] }
    iterate: { maxRounds: 2 }
";

struct Transcript {
    project: Project,
    text: String,
}

impl Transcript {
    /// One agent works at a time, so that progress comes in one order.
    fn new() -> Self {
        let project = Project::new();
        project.machine("[pace]\nsub_agents = 1");
        let mut transcript = Self { project, text: String::new() };
        transcript.agent(HONEST);
        transcript
    }

    /// The pipeline `api`, whose first draft is rejected.
    fn with_pipeline() -> Self {
        let mut transcript = Self::new();
        transcript.project.write(".abcd/pipelines/api.yaml", PIPELINE);
        transcript.agent(
            "is doer && echo \"Draft $ROUND.\" && exit; is reviewer 0 && [ $ROUND = 1 ] && fail 'No paging.'; pass",
        );
        transcript
    }

    /// The snapshots show reviewers who answer in prose.
    fn agent(&mut self, body: &str) -> &mut Self {
        self.project.agent(&format!("in_prose; {body}"));
        self
    }

    /// Runs each line in a shell.
    fn run(&mut self, lines: &str) -> &mut Self {
        for line in lines.lines().map(str::trim) {
            let ran = Ran::of(&mut self.project.shell(line));
            writeln!(self.text, "$ {line}\n{}", ran.stdout.trim_end()).unwrap();
            if !ran.stderr.is_empty() {
                writeln!(self.text, "--- stderr\n{}", ran.stderr.trim_end()).unwrap();
            }
            writeln!(self.text, "--- exit {}\n", ran.exit.unwrap()).unwrap();
        }
        self
    }

    /// Compares the latest run's record, in each format, with the snapshot `NAME-FORMAT`.
    #[track_caller]
    fn reports_match(&mut self, name: &str) {
        for format in ["json", "markdown", "sarif", "html"] {
            self.text.clear();
            self.run(&format!("implement record --format {format}"))
                .matches(&format!("{name}-{format}"));
        }
    }

    #[track_caller]
    fn matches(&self, name: &str) {
        let text = self.text.replace(self.project.top.to_str().unwrap(), "[TOP]");
        let mut runs = HashMap::new();
        let text =
            Regex::new(r"\d{8}-\d{6}-[0-9a-f]{4}").unwrap().replace_all(&text, |id: &Captures| {
                let next = runs.len() + 1;
                format!("[RUN{}]", runs.entry(id[0].to_owned()).or_insert(next))
            });
        insta::with_settings!({ filters => INCIDENTAL.to_vec(), omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(name, text);
        });
    }
}

#[test]
fn a_branch_that_is_fixed_and_lands() {
    Transcript::new()
        .run(
            "implement status
             implement verify
             implement --dry-run
             implement
             implement
             implement status
             implement status --all
             implement verify
             implement verify --json
             implement mark F1 true --reason 'It is real.'
             implement land
             implement fix
             implement abort
             implement stats
             implement clean
             implement clean",
        )
        .matches("landed");
}

#[test]
fn a_branch_that_fails() {
    Transcript::new()
        .agent("is fixer && answer 'rejected - it is meant'; is security-reviewer && pass; honest")
        .run(
            "implement --no-fix
             implement land
             implement fix
             implement verify
             implement mark F9 true
             implement override --reason 'A known risk.'
             implement verify
             implement",
        )
        .matches("failed");
}

#[test]
fn the_reports_of_a_branch() {
    let mut transcript = Transcript::new();
    transcript.agent(
        "is security-reviewer && pass; is fixer && honest; fail \"app.txt:$ROUND fault $ROUND\"",
    );
    transcript.project.run(&["--fix-rounds", "1"]).code(1);
    transcript.reports_match("branch");
}

#[test]
fn a_run_that_stops_short() {
    Transcript::new()
        .agent("is security-reviewer 1 && echo 'No credit.' >&2 && exit 1; pass")
        .run(
            "implement --max-calls 1
             implement --max-calls 9
             implement --no-fix
             implement --no-fix --json
             implement abort
             implement abort
             implement --run 1",
        )
        .matches("unfinished");
}

#[test]
fn checks_tasks_and_snapshots() {
    let mut transcript = Transcript::new();
    transcript
        .project
        .settings("[review]\nroles = ['ruthless-reviewer']\nchecks = ['! grep BUG app.txt']");
    transcript
        .agent("is implementer && echo work > task.txt && echo Done. && exit; honest")
        .run(
            "implement --task 'Do the work'
             implement --task 'Do the work' --trust-checks
             echo more >> app.txt; touch .env; implement --uncommitted
             implement --staged
             implement --head HEAD~2",
        )
        .matches("subjects");
}

#[test]
fn a_host_drives_the_run() {
    let awaited = "\"$(implement status --json | grep -m 1 '\"return\"' | cut -d'\"' -f4)\"";
    Transcript::new()
        .run(&format!(
            "implement config set review.roles ruthless-reviewer
             implement step --reviewers top
             echo Hello | implement receipt {awaited} --from -
             echo 'Verdict: SHIP' | implement receipt {awaited} --from -
             implement receipt nowhere
             implement step
             implement step --json"
        ))
        .matches("host");
}

#[test]
fn a_pipeline() {
    Transcript::with_pipeline()
        .run(
            "implement pipeline list
             implement pipeline check
             implement pipeline resume
             implement pipeline run api --input request=queues --max-calls 2
             implement pipeline resume --max-calls 9
             implement pipeline run api --input request=queues --output out.md
             implement status
             implement status --all
             implement pipeline run api --input request=locks --max-calls 1
             implement abort
             implement abort",
        )
        .matches("pipeline");
    let mut transcript = Transcript::with_pipeline();
    transcript.project.run(&["pipeline", "run", "api", "--input", "request=queues"]).code(0);
    transcript.reports_match("pipeline");
}

#[test]
fn setting_up() {
    let mut transcript = Transcript::new();
    transcript.project.with_origin();
    transcript
        .run(
            "implement init
             implement init --agent claude
             implement config set review.reviewers top,middle
             implement config set review.reviewer top
             implement config
             implement doctor
             implement hook install
             echo \"x $(git rev-parse HEAD) refs/heads/feature 0000\" | implement hook pre-push
             implement hook uninstall
             implement schema settings | head -n 3
             implement completions fish | head -n 1
             implement --help",
        )
        .matches("setup");
}

#[test]
fn calibration() {
    let mut transcript = Transcript::new();
    write_corpus(&transcript.project, 1);
    transcript
        .agent(&format!("is judge || honest; {ACCURATE}"))
        .run(
            "implement calibrate --judge top --corpus ../cases.jsonl
             implement calibrate --reviewers middle,below --corpus ../cases.jsonl
             implement calibrate harvest",
        )
        .matches("calibration");
}
