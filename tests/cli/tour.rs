//! The guides. `docs/tour/run.sh` types their commands, which must print what the guides show.

use regex::Regex;

use crate::harness::{Project, Ran};

/// Each command, with the lines that follow it.
type Transcript = Vec<(String, Vec<String>)>;

/// What differs from one day to the next is taken out.
fn transcript(text: &str) -> Transcript {
    let incidental =
        Regex::new(r"\d{8}-\d{6}-\w{4}|\b[0-9a-f]{8}\b|\d+(\.\d)?s\b|\d+ bytes|\d{4}-\d\d\b|\s")
            .unwrap();
    let mut commands = Transcript::new();
    for line in text.lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            commands.push((command.to_owned(), Vec::new()));
        } else if let Some((_, lines)) = commands.last_mut() {
            lines.push(incidental.replace_all(line, "").into_owned());
        }
    }
    commands
}

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn shown_in(page: &str) -> Transcript {
    let page = std::fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    transcript(&blocks.collect::<String>())
}

/// Returns what was printed.
#[track_caller]
fn assert_true_to_life(guide: &str) -> Transcript {
    let shown = shown_in(&format!("docs/guides/{guide}.md"));
    let project = Project::empty();
    let mut tour = project.program(format!("{ROOT}/docs/tour/run.sh"));
    tour.arg(guide).current_dir("/").env("IMPLEMENT", env!("CARGO_BIN_EXE_implement"));
    let ran = Ran::of(&mut tour).code(0).prints("The models in this shop are scripts");
    let printed = transcript(&ran.stdout);

    assert!(shown.len() > 3 && shown.len() == printed.len(), "{}", ran.stdout);
    for ((command, shown), (_, printed)) in shown.iter().zip(&printed) {
        // A command may fail only where the guide says so.
        for line in printed.iter().filter(|line| line.starts_with("(exitcode")) {
            assert!(shown.contains(line), "`{command}` failed:\n{}", ran.stdout);
        }
        for line in shown {
            assert!(printed.contains(line), "`{command}` did not print {line}:\n{}", ran.stdout);
        }
    }
    printed
}

#[test]
fn the_guide_for_one_person_leads_to_a_fixed_and_verified_branch() {
    let printed = assert_true_to_life("alone");
    let [(command, shown)] = &shown_in("README.md")[..] else { panic!("not one command") };
    let (_, printed) = printed.iter().rfind(|(typed, _)| typed == command).unwrap();
    for line in shown {
        assert!(printed.contains(line), "the README shows {line}");
    }
}

#[test]
fn the_guide_for_a_coding_agent_is_true() {
    assert_true_to_life("agent");
}

#[test]
fn the_guide_for_a_team_is_true() {
    assert_true_to_life("team");
}

#[test]
fn the_guide_for_designs_and_research_is_true() {
    assert_true_to_life("designs");
}
