//! The server under load.

use std::process::Stdio;

use serde_json::json;

use crate::harness::served::{Served, sent};
use crate::harness::{Project, Ran};
use crate::timing::{Cost, fact, medians, memory, ratio};
use crate::{AMONG_MANY_RUNS, RUNS, with_runs};

/// Twenty pipelines of five phases run at once, and ten clients follow each.
pub fn streams() {
    let project = Project::new();
    let phase = |id| {
        format!(
            "{{id: p{id}, kind: plan, description: '{{{{ inputs.n }}}}', doer: {{class: top}}}}"
        )
    };
    let phases = (0..5).map(phase).collect::<Vec<_>>().join(", ");
    project.commit(".abcd/pipelines/five.yaml", format!("id: five\nphases: [{phases}]"));
    let served =
        project.agent("until [ -e $T/go ]; do sleep 0.5; done; sleep 0.2; echo text").serve();
    let mut clients = Vec::new();
    for number in 0..20 {
        let run = served.start("/pipelines/five/run", &json!({"inputs": {"n": number}}));
        for _ in 0..10 {
            let mut curl =
                served.curl(&format!("{run}/stream")).stdout(Stdio::piped()).spawn().unwrap();
            let mut events = sent(curl.stdout.take().unwrap());
            events.next();
            clients.push((run.clone(), curl, events));
        }
    }
    project.signal("go");
    let mut complete = 0;
    for (run, mut curl, events) in clients {
        let numbers: Vec<usize> = events.flat_map(|event| event.id.parse()).collect();
        curl.wait().unwrap();
        let log = project.read(&format!(".git/abcd{run}/events.jsonl"));
        let logged = log.lines().filter(|line| !line.is_empty()).count();
        if log.contains("passed") && numbers.into_iter().eq(1..=logged) {
            complete += 1;
        }
    }
    fact("200 event streams on 20 runs at once", "no event is lost", complete == 200);
    let status = std::fs::read_to_string(format!("/proc/{}/status", served.child.id())).unwrap();
    let kib = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    memory(Cost { millis: 0.0, mib: kib.parse::<f64>().unwrap() / 1024.0 }, 60.0);
}

pub fn first_page() {
    let (many, _) = with_runs(RUNS);
    let (one, _) = with_runs(1);
    let servers = [many.serve(), one.serve()];
    for (title, route) in [
        ("The first page of 10,000 runs", "/runs"),
        ("The page of branches with 10,000 runs", "/branches/page"),
    ] {
        let list = |served: &Served| {
            let mut curl = served.curl(route);
            let ran = Ran::of(curl.args(["-f", "-o", "/dev/null", "-w", "%{time_total}"])).code(0);
            Cost { millis: ran.stdout.parse::<f64>().unwrap() * 1000.0, mib: 0.0 }
        };
        let [ours, floor] = medians(51, |_| servers.each_ref().map(list));
        ratio(title, ours.millis, floor.millis, AMONG_MANY_RUNS);
    }
}
