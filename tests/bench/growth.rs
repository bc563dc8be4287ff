//! Work at one size and at ten times that, and what a round takes on disk.

use serde_json::json;

use crate::harness::{Project, Ran};
use crate::timing::{fact, ratio, time, time_ending};

fn with_one_reviewer(agent: &str) -> Project {
    let project = Project::new();
    project.agent(agent).machine(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top'\n[pace]\nmax_calls = 1000",
    );
    project
}

fn commit_files(project: &Project, count: usize, dir: &str, ending: &str) {
    for file in 0..count {
        let lines = String::from_iter((0..20).map(|line| format!("line {line} of file {file}\n")));
        project.write(&format!("{dir}/{dir}{file}.txt"), lines + ending);
    }
    Ran::of(&mut project.shell("git add -A; git commit -qm Files")).code(0);
}

/// A run whose findings, four to a file, come back after a fix; and its HTML report.
fn repeats(findings: usize) -> [f64; 2] {
    let project = with_one_reviewer(
        "is fixer && sed -i '1i new' s/*.txt && echo 'F1-F99999: applied - done' && exit; cat $T/return",
    );
    commit_files(&project, findings / 4, "s", "");
    let finding = |at| json!({"file": format!("s/s{}.txt", at / 4), "line": at % 4 * 5 + 1, "severity": "high", "title": "It is wrong"});
    project.write(
        "../return",
        json!({"findings": Vec::from_iter((0..findings).map(finding)), "verdict": "fail"})
            .to_string(),
    );
    [
        time_ending(&mut project.command(&["--fix-rounds", "1"]), 1).millis,
        time(&mut project.command(&["record", "--format", "html"])).millis,
    ]
}

fn renames(files: usize) -> f64 {
    let project = with_one_reviewer("pass");
    commit_files(&project, files, "a", "");
    project.git(&["rm", "-rq", "a"]);
    commit_files(&project, files, "b", "more\n");
    time(&mut project.command(&["--no-fix", "--base", "HEAD~1"])).millis
}

fn rounds(count: usize) -> f64 {
    let project = with_one_reviewer(
        "is fixer && echo $ROUND >> app.txt && answer 'applied - tried'; fail 'app.txt:3 has a bug'",
    );
    time_ending(&mut project.command(&["--fix-rounds", &count.to_string()]), 1).millis
}

pub fn tenfold() {
    let (few, many) = (repeats(1000), repeats(10_000));
    for (work, large, small) in [
        ("10,000 findings repeated after a fix", many[0], few[0]),
        ("Their HTML report", many[1], few[1]),
        ("1,000 files renamed and edited", renames(1000), renames(100)),
        ("100 fix rounds", rounds(100), rounds(10)),
    ] {
        ratio(work, large, small, 15.0);
    }
}

pub fn disk() {
    [200, 600].into_iter().for_each(disk_with);
}

fn disk_with(files: usize) {
    let project = Project::new();
    commit_files(&project, files, "s", "");
    project.agent("pass").run(&["--no-fix"]).code(0);
    let kib = |script| {
        Ran::of(&mut project.shell(script))
            .code(0)
            .stdout
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
    };
    let (ours, copied) = (
        kib("du -sk .git/abcd/runs"),
        kib(
            "cp -r .git/abcd/runs ../copy; rm -r ../copy/*/briefs; cp $T/brief.* ../copy; du -sk ../copy",
        ),
    );
    fact(
        &format!(
            "Four seats on {files} new files: {ours} KiB, or {copied} KiB with a brief for each"
        ),
        "a third",
        3 * ours <= copied,
    );
}
