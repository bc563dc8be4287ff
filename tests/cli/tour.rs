//! `docs/tour/run.sh`, and the README's copy of what it prints.

use crate::harness::{Project, Ran};

/// A line's words, less those with a digit in them, such as commits and times.
fn stable_words(line: &str) -> Vec<&str> {
    let words = line.split_whitespace();
    words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()) && word.len() != 8).collect()
}

#[test]
fn the_tour_is_steered_to_a_pass_as_the_readme_shows() {
    let project = Project::empty();
    let mut tour = project.program(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tour/run.sh"));
    let ran = Ran::of(tour.current_dir("/").env("IMPLEMENT", env!("CARGO_BIN_EXE_implement")));
    let ran = ran
        .code(0)
        .prints("scripts, not models")
        .prints("Verified")
        .prints("1 finding dismissed by The tour")
        .prints("if prices else 0");

    let printed: Vec<_> = ran.stdout.lines().map(stable_words).collect();
    let readme = include_str!("../../README.md");
    let shown = readme.split("```console\n").nth(1).unwrap();
    for line in shown.split("```").next().unwrap().lines() {
        assert!(printed.contains(&stable_words(line)), "not printed: {line}");
    }
}
