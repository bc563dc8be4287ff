//! `implement calibrate`: the gate, reviewers' scores, resuming, and what a model gets to see.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Project, Ran, put};

/// A judge that reads the code.
pub const ACCURATE: &str =
    "if grep -q BUG app.txt; then echo 'F1: keep'; else echo 'F1: strike - it is fine'; fi; exit";
pub const JUDGE: [&str; 5] = ["calibrate", "--judge", "top", "--corpus", "../cases.jsonl"];
const REVIEWERS: [&str; 5] =
    ["calibrate", "--reviewers", "middle,below", "--corpus", "../cases.jsonl"];

/// Writes `../cases.jsonl`: `each` bad cases with BUG at `app.txt:2`, then as many good ones.
pub fn write_corpus(project: &Project, each: usize) {
    let mut corpus = String::new();
    for (label, word) in [("bad", "BUG"), ("good", "fine")] {
        for number in 0..each {
            let after = format!("number {number}\n{word}\n{}", "rest\n".repeat(9));
            let case = json!({
                "name": format!("secret-{label}-{number}"),
                "label": label,
                "claim": {"file": "app.txt", "line": 2, "text": "it breaks"},
                "before": {"app.txt": "old\n", "gone \"é\".txt": ""},
                "after": {"app.txt": after},
            });
            corpus += &format!("{case}\n");
        }
    }
    project.write("../cases.jsonl", corpus);
}

/// A project whose class `top` has passed as a judge. The calibration is run once, and its record is copied.
pub fn with_calibrated_judge() -> Project {
    static RECORD: LazyLock<(PathBuf, Vec<u8>)> = LazyLock::new(|| {
        let project = with_portable_provider();
        write_corpus(project.agent(ACCURATE), 10);
        project.run(&JUDGE).code(0);
        let judges = project.top.join("home/.local/state/abcd/judges");
        let file = judges.read_dir().unwrap().next().unwrap().unwrap().path();
        (file.strip_prefix(&project.top).unwrap().to_owned(), fs::read(&file).unwrap())
    });
    let project = with_portable_provider();
    let (path, bytes) = &*RECORD;
    put(&project.top.join(path), bytes);
    project
}

/// A calibration holds only for the provider's exact command, so this one does not name the test's directory.
fn with_portable_provider() -> Project {
    let project = Project::new();
    let settings = fs::read_to_string(project.machine_file()).unwrap();
    let agent = project.top.join("agent").display().to_string();
    put(&project.machine_file(), settings.replace(&agent, r#"sh', '-c', 'exec "$T/agent""#));
    project
}

fn project(each: usize, agent: &str) -> Project {
    let project = Project::new();
    write_corpus(project.agent(agent), each);
    project
}

fn judge_is_allowed(project: &Project) -> bool {
    project.run(&["--judge", "top", "--dry-run"]).exit == Some(0)
}

fn counts(rate: &Value) -> [&Value; 2] {
    [&rate["count"], &rate["of"]]
}

fn rates(score: &Value) -> Value {
    json!([
        counts(&score["recall"]),
        counts(&score["located"]),
        counts(&score["true_negative_rate"])
    ])
}

#[test]
fn only_an_accurate_judge_passes_and_a_later_failure_revokes_it() {
    let project = project(10, ACCURATE);
    assert!(
        project.refused(&["--judge", "top"], "review").contains("implement calibrate --judge top")
    );
    project.run(&JUDGE).code(0).says("20 calls to make").prints("Passed");
    assert!(judge_is_allowed(&project));
    project.machine("[models.classes]\ntop = 'stub/top-2'\nmiddle = 'stub/m'\nbelow = 'stub/b'");
    assert!(!judge_is_allowed(&project), "another model needs its own score");
    project.machine("");

    let coin = "if [ $(($(cksum < app.txt | cut -d' ' -f1) / 7 % 2)) = 0 ]; then echo 'F1: keep'; else echo 'F1: strike - no'; fi";
    for judge in ["echo 'F1: strike - no'", "echo 'F1: keep'", coin] {
        project.agent(judge).run(&JUDGE).code(1).prints("Failed");
        assert!(!judge_is_allowed(&project), "{judge}");
    }
    assert_eq!(project.calls().len(), 80, "a finished calibration's answers are not used again");
}

#[test]
fn no_readable_answer_counts_against_a_judge() {
    let agent = format!(
        "if grep -q BUG app.txt; then grep -q 'number 0' app.txt && exit 1; echo hm; exit; fi; {ACCURATE}"
    );
    let score = project(10, &agent).json(&JUDGE, 1);
    assert_eq!(counts(&score["true_kept"]), [0, 10]);
    assert_eq!(counts(&score["false_struck"]), [10, 10]);
    assert_eq!(score["no_answer"], 10);
}

#[test]
fn reviewers_are_scored_alone_and_together() {
    // `middle` misses case 0. `below` misses cases 0 and 1, cites the wrong line, and cries wolf on 3.
    let agent = "grep -q 'number 0' app.txt && pass
        is ruthless-reviewer 0 && honest
        grep -q 'number 1' app.txt && pass
        grep -q 'BUG\\|number 3' app.txt && fail 'app.txt:6 looks odd'; pass";
    let project = project(4, agent);
    let score = project.json(&REVIEWERS, 0);

    assert_eq!(rates(&score["reviewers"][0]), json!([[3, 4], [3, 3], [4, 4]]));
    assert_eq!(rates(&score["reviewers"][1]), json!([[2, 4], [0, 2], [3, 4]]));
    assert_eq!(rates(&score["set"]), json!([[3, 4], [3, 3], [3, 4]]));
    // Errors: both 1, `below` alone 2, neither 5.
    let phi = 5.0 / f64::sqrt(1.0 * 7.0 * 3.0 * 5.0);
    assert!((score["set"]["effective_votes"].as_f64().unwrap() - 2.0 / (1.0 + phi)).abs() < 1e-9);

    let security =
        ["calibrate", "--reviewers", "security-reviewer=top", "--corpus", "../cases.jsonl"];
    project.run(&security).code(0).prints("recall");
    assert!(project.brief("security-reviewer", 0, 1).contains("Your role: security-reviewer"));
}

#[test]
fn the_starter_corpus_runs_past_the_bundled_ceiling_outside_a_repository() {
    let project = Project::empty();
    let ran = project.agent("pass").run(&["calibrate", "--reviewers", "middle,below"]);
    ran.code(0).says("80 calls to make on 40 cases").prints("model-labelled");
    assert_eq!(project.calls().len(), 80);
}

#[test]
fn a_ceiling_that_was_set_holds_and_the_rest_is_resumed() {
    let project = project(10, ACCURATE);
    let ran = project.machine("[pace]\nmax_calls = 7").run(&JUDGE);
    ran.code(4).says("it needs --max-calls 20");
    assert_eq!(project.calls().len(), 7);
    assert!(!judge_is_allowed(&project));
    let ran = project.run(&[&JUDGE[..], &["--max-calls", "20"]].concat());
    ran.code(0).says("13 calls to make");
    assert_eq!(project.calls().len(), 20);
}

#[test]
fn an_interrupted_calibration_resumes_and_holds_off_a_second_one() {
    let stall = "if [ $(wc -l < $T/calls) = 6 ]; then touch $T/stalled; wait_for never; fi";
    let project = project(10, &format!("{stall}\n{ACCURATE}"));
    let mut command = project.command(&[&JUDGE[..], &["--sub-agents", "1"]].concat());
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    project.wait_for("stalled");
    project.run(&JUDGE).code(3).says("holds this calibration");
    Ran::of(project.program("sh").args(["-c", &format!("kill -INT {}", child.id())])).code(0);
    Ran::from(child.wait_with_output().unwrap()).code(130);
    assert!(!judge_is_allowed(&project));
    project.run(&JUDGE).code(0).says("15 calls to make");
    assert_eq!(project.calls().len(), 21);
}

/// Logs all that an agent can see to `$T/seen`, and the order of the labels to `$T/order`.
const WATCHER: &str =
    "{ cat $BRIEF; env; pwd; find .. ; git log --all --format=fuller; git status --short --branch;
    git cat-file --batch-all-objects --batch; } >> $T/seen 2>&1
    grep -c BUG app.txt >> $T/order; is judge && answer keep; pass";

#[test]
fn nothing_that_a_model_sees_tells_the_label_or_the_name() {
    let project = project(10, WATCHER);
    project.run(&[&JUDGE[..], &["--sub-agents", "1"]].concat()).code(1);
    let order = fs::read_to_string(project.top.join("order")).unwrap();
    assert!(order.contains("0\n1"), "{order}");
    assert!(order.contains("1\n0"), "{order}");
    project.run(&REVIEWERS).code(0);
    let seen = String::from_utf8_lossy(&fs::read(project.top.join("seen")).unwrap()).into_owned();
    assert!(seen.contains("F1 at app.txt:2\nit breaks"));
    assert!(!project.brief("ruthless-reviewer", 0, 1).contains("it breaks"));
    for word in ["secret-", "cases.jsonl", "label", "good"] {
        assert!(!seen.contains(word), "{word}");
    }
}

#[test]
fn a_case_of_commits_comes_without_its_history() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        let project = Project::made_with(&[format]);
        let head = project.rev("HEAD");
        project.commit("app.txt", "the later remedy\n");
        let claim = json!({"file": "app.txt", "line": 3, "text": "t"});
        let case =
            json!({"name": "n", "label": "bad", "claim": claim, "base": "main", "head": head});
        project.write("../cases.jsonl", case.to_string());
        project.agent(WATCHER).run(&REVIEWERS).code(0);
        let seen =
            String::from_utf8_lossy(&fs::read(project.top.join("seen")).unwrap()).into_owned();
        assert!(seen.contains("+three BUG"));
        for word in ["later remedy", "Change app.txt", "alternates", &head] {
            assert!(!seen.contains(word), "{word}");
        }
    }
}

#[test]
fn a_faulty_corpus_or_command_is_refused_before_any_call() {
    let project = project(1, ACCURATE);
    let sound = project.read("../cases.jsonl");
    let claim = json!({"file": "a", "line": 1, "text": "t"});
    let lost = json!({"name": "n", "label": "bad", "claim": claim, "base": "main", "head": "lost"});
    for (corpus, cause) in [
        (format!("{sound}{{oops\n"), "line 3"),
        (sound.replace("gone ", "../"), "escapes its case"),
        (lost.to_string(), "`lost`, which is no commit"),
        (String::new(), "no cases"),
    ] {
        let refusal = project.write("../cases.jsonl", corpus).refused(&JUDGE, "corpus");
        assert!(refusal.contains(cause), "{refusal}");
    }
    project.refused(&["calibrate"], "usage");
    project.refused(&["calibrate", "--judge", "none"], "usage");
    project.refused(&["calibrate", "--judge", "top", "--reviewers", "below"], "usage");
    assert!(project.refused(&["calibrate", "--judge", "tpo"], "review").contains("top"));
}

fn harvest(project: &Project) -> Vec<Value> {
    let ran = project.run(&["calibrate", "harvest"]).code(0).says("noisy");
    project.write("../cases.jsonl", &ran.stdout);
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_small_fix_is_harvested_with_the_change_that_brought_its_bug_in() {
    let project = Project::new();
    let origin = [project.rev("HEAD~"), project.rev("HEAD")];
    let broken = project.read("app.txt");
    let fixed = "one\ntwo\nthree\nfour\n";
    let commit = |subject, files: &[(&str, &str)]| {
        for (path, text) in files {
            project.write(path, text).git(&["add", path]);
        }
        project.git(&["commit", "-qm", subject]);
    };
    commit("Fix the third line", &[("app.txt", fixed), ("tests/t.sh", "t\n"), ("CHANGES", "c\n")]);
    commit("Fix a typo", &[("app.txt", "uno\n")]);
    commit("Fix the remark", &[("app.txt", "# remark\nuno\n")]);
    commit("Fix everything", &[("app.txt", &"line\n".repeat(30))]);

    let [good, bad] = &harvest(&project)[..] else { panic!() };
    assert_eq!([&good["label"], &bad["label"]], ["good", "bad"]);
    assert_eq!(bad["claim"], json!({"file": "app.txt", "line": 3, "text": "Fix the third line"}));
    assert_eq!(
        [&good["before"], &good["after"]],
        [&json!({"app.txt": broken}), &json!({"app.txt": fixed})]
    );
    assert_eq!([&bad["base"], &bad["head"]], [&json!(origin[0]), &json!(origin[1])]);
    assert_eq!(project.json(&REVIEWERS, 0)["set"]["wrong"], json!([]));
}

#[test]
fn marked_findings_become_cases_and_a_false_one_does_not_clear_the_change() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1);
    project.run(&["mark", "F2", "distinct"]).code(0);
    project.run(&["mark", "F1", "true"]).code(0);
    project.run(&["mark", "F2", "false"]).code(0);
    let [bad, good] = &harvest(&project)[..] else { panic!() };
    assert_eq!([&bad["label"], &bad["head"]], ["bad", &project.rev("HEAD")]);
    assert_eq!([&good["label"], &good["claim_only"]], [&json!("good"), &json!(true)]);
    assert_eq!(project.json(&REVIEWERS, 0)["cases"], 1);
    assert!(project.refused(&JUDGE, "corpus").contains("opposite labels"));
}

#[test]
fn a_calibration_that_measured_nothing_changes_nothing() {
    let project = project(10, ACCURATE);
    project.run(&JUDGE).code(0);
    project.agent("echo 'bad key' >&2; exit 1");
    project.run(&JUDGE).code(1).says("is not recorded: every call failed");
    project.run(&REVIEWERS).code(4).says("bad key");
    write_corpus(project.agent(ACCURATE), 2);
    project.run(&JUDGE).code(2);
    assert!(judge_is_allowed(&project));
}
