//! Work at one size and at ten times that.

use serde_json::json;

use crate::harness::{Project, Ran};
use crate::timing::{ratio, time, time_ending};

fn with_one_reviewer(agent: &str) -> Project {
    let project = Project::new();
    project.agent(agent).machine(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top'\n[pace]\nmax_calls = 1000",
    );
    project
}

fn commit_files(project: &Project, count: usize, dir: &str, ending: &str) {
    for file in 0..count {
        let lines: String = (0..20).map(|line| format!("line {line} of file {file}\n")).collect();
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
    let mut list = Vec::new();
    for number in 0..findings {
        let file = format!("s/s{}.txt", number / 4);
        let line = number % 4 * 5 + 1;
        list.push(json!({"file": file, "line": line, "severity": "high", "title": "It is wrong"}));
    }
    project.write("../return", json!({"findings": list, "verdict": "fail"}).to_string());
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
    let few = repeats(1000);
    let many = repeats(10_000);
    for (work, large, small) in [
        ("10,000 findings repeated after a fix", many[0], few[0]),
        ("Their HTML report", many[1], few[1]),
        ("1,000 files renamed and edited", renames(1000), renames(100)),
        ("100 fix rounds", rounds(100), rounds(10)),
    ] {
        ratio(work, large, small, 15.0);
    }
}
