//! Each agent's reader against what the real program printed, in `tests/fixtures/runner-output/`.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use super::coding_agent::{AgentProgram, reply};
use super::request::{Access, Failure, ModelReply, ModelRequest, ToolUse};
use super::{claude::Claude, codex::Codex, gemini::Gemini, opencode::Opencode};
use crate::base::{Role, Tokens};
use crate::process::{End, Finished};

fn exit(code: i32) -> ExitStatus {
    ExitStatus::from_raw(code << 8)
}

fn killed() -> ExitStatus {
    ExitStatus::from_raw(15)
}

/// Plays a capture to the agent's watch and then to its reader. An empty stream has no file.
fn replay<A: AgentProgram + Default>(cli: &str, case: &str, status: ExitStatus) -> ModelReply {
    let root = env!("CARGO_MANIFEST_DIR");
    let [stdout, stderr] = ["stdout", "stderr"].map(|stream| {
        let path = format!("{root}/tests/fixtures/runner-output/{cli}/{case}.{stream}");
        std::fs::read_to_string(path).unwrap_or_default()
    });
    let agent = A::default();
    let stopped = stdout.lines().chain(stderr.lines()).find_map(|line| agent.watch(line));
    let finished = Finished {
        end: stopped.map_or(End::Exited(status), End::Stopped),
        stdout: stdout.into(),
        stderr: stderr.into(),
    };
    let request = ModelRequest {
        prompt: "",
        is_review: false,
        schema: None,
        budget_usd: None,
        access: Access::Text,
        tool: None,
        attachments: None,
        run: &"run".parse().unwrap(),
        role: &Role::fixer(),
        index: 0,
        round: 1,
        timeout: Duration::MAX,
        env: &[],
    };
    reply(&agent, &finished, &request)
}

/// One reply from each agent, for a case that all four ended with exit 0.
fn replay_all(case: &str) -> [ModelReply; 4] {
    [
        replay::<Claude>("claude", case, exit(0)),
        replay::<Codex>("codex", case, exit(0)),
        replay::<Gemini>("gemini", case, exit(0)),
        replay::<Opencode>("opencode", case, exit(0)),
    ]
}

fn check_failures<A: AgentProgram + Default>(cli: &str, cases: &[(&str, ExitStatus, &str)]) {
    for &(case, status, words) in cases {
        match replay::<A>(cli, case, status).text {
            Err(Failure::Failed { cause, .. }) => assert!(cause.contains(words), "{case}: {cause}"),
            other => panic!("{case}: {other:?}"),
        }
        // A wrapper script may swallow the exit code.
        assert!(replay::<A>(cli, case, exit(0)).text.is_err(), "{case}");
    }
}

#[test]
fn the_answer_is_the_final_text_alone() {
    for case in ["success", "http429-retry-after", "fixer-edit", "reviewer-write-refused"] {
        for reply in replay_all(case) {
            assert_eq!(reply.text.as_deref(), Ok("MOCK_FINAL"), "{case}");
        }
    }
}

#[test]
fn tokens_include_the_cached_and_the_reasoning_and_an_unknown_cost_is_none() {
    let replies = replay_all("success");
    let tokens = Tokens { input: 1200, output: 50, cached: 0 };
    assert_eq!(
        replies.each_ref().map(|reply| reply.tokens.map(|used| Tokens { cached: 0, ..used })),
        [Some(tokens); 4]
    );
    assert_eq!(replies.map(|reply| reply.cost_usd), [Some(0.00252), None, None, None]);
}

#[test]
fn the_model_is_the_one_that_answered_where_the_agent_says() {
    fn models(case: &str) -> [String; 4] {
        replay_all(case).map(|reply| reply.model_reported.unwrap_or_default())
    }
    assert_eq!(models("success"), ["claude-sonnet-5-6", "", "gemini-3.8-flash", ""]);
    assert_eq!(models("served-other-model"), ["other-model", "other-model", "other-model", ""]);
    for (case, model) in
        [("model-fallback", "claude-opus-5-5"), ("refusal-fallback", "claude-opus-4-8")]
    {
        let reply = replay::<Claude>("claude", case, exit(0));
        assert_eq!(reply.model_reported.as_deref(), Some(model));
    }
}

#[test]
fn a_continued_answer_is_joined_and_a_retracted_one_is_not() {
    for (case, text) in
        [("truncated-then-continued", "MOCK_FINALMOCK_FINAL"), ("refusal-fallback", "PARTIAL")]
    {
        assert_eq!(replay::<Claude>("claude", case, exit(0)).text.unwrap(), text);
    }
}

#[test]
fn one_tool_call_that_works_outweighs_those_that_are_refused() {
    for reply in replay_all("reviewer-write-refused") {
        assert_eq!(reply.tools, ToolUse::Worked);
    }
}

#[test]
fn a_failed_call_keeps_its_usage() {
    let reply = replay::<Gemini>("gemini", "empty", exit(0));
    assert_eq!(reply.tokens, Some(Tokens { input: 4800, output: 200, cached: 800 }));
}

#[test]
fn claude_failures_give_their_cause() {
    check_failures::<Claude>(
        "claude",
        &[
            ("empty", exit(0), "reply was empty"),
            ("http401", exit(1), "401 invalid api key"),
            ("http429", exit(1), "rate limit exceeded"),
            ("http500", exit(1), "500 internal error"),
            ("no-key", exit(1), "Not logged in"),
            ("prompt-too-large", exit(1), "Prompt is too long"),
            ("refusal", exit(1), "safeguards flagged"),
            ("root-bypass-refused", exit(1), "root/sudo"),
            ("sigterm", exit(143), "status 143"),
            ("slash-prompt", exit(0), "called no model"),
            ("stdin-late", exit(1), "no stdin data"),
            ("stream-cut", exit(1), "API Error"),
            ("stream-error", exit(1), "API Error"),
            ("truncated", exit(1), "output token maximum"),
            ("unknown-model", exit(1), "nope-1"),
        ],
    );
}

#[test]
fn codex_failures_give_their_cause() {
    check_failures::<Codex>(
        "codex",
        &[
            ("connection-refused", exit(1), "Connection failed"),
            ("empty", exit(0), "reply was empty"),
            ("http401", exit(1), "invalid api key"),
            ("http429", exit(1), "429"),
            ("http500", exit(1), "high demand"),
            ("no-key", exit(1), "MOCK_KEY"),
            ("not-git", exit(1), "trusted directory"),
            ("prompt-too-large", exit(1), "maximum length"),
            ("refusal", exit(1), "content_filter"),
            ("sigterm", exit(1), "status 1"),
            ("stream-cut", exit(1), "stream disconnected"),
            ("stream-error", exit(1), "upstream failed"),
            ("truncated", exit(1), "max_output_tokens"),
            ("unknown-model", exit(1), "nope-1 not found"),
        ],
    );
}

#[test]
fn gemini_failures_give_their_cause() {
    check_failures::<Gemini>(
        "gemini",
        &[
            ("empty", exit(0), "empty response"),
            ("http401", exit(145), "invalid api key"),
            ("http429-daily-quota", exit(173), "daily quota"),
            ("http429", exit(173), "429: rate limit exceeded"),
            ("http500", exit(244), "500: internal error"),
            ("no-key", exit(41), "GEMINI_API_KEY"),
            ("prompt-too-large", exit(0), "called no model"),
            ("refusal", exit(0), "safety settings"),
            ("sigterm", exit(143), "status 143"),
            ("stdin-late", exit(42), "No input"),
            ("stream-cut", exit(0), "without a finish reason"),
            ("stream-error", exit(0), "without a finish reason"),
            ("unknown-model", exit(1), "nope-1 not found"),
            ("untrusted-dir", exit(55), "trusted directory"),
        ],
    );
}

#[test]
fn opencode_failures_give_their_cause() {
    check_failures::<Opencode>(
        "opencode",
        &[
            ("empty", exit(0), "reply was empty"),
            ("http401", exit(1), "invalid api key"),
            ("http404", exit(1), "m1 not found"),
            ("http429", exit(1), "rate limit exceeded"),
            ("http500", exit(1), "internal error"),
            ("permission-ask-aborts", exit(0), "(tool-calls)"),
            ("prompt-too-large", exit(1), "too long"),
            ("prompt-too-large-compacted", exit(1), "too long"),
            ("refusal", exit(1), "content filter"),
            ("sigterm", killed(), "was killed"),
            ("stream-cut", killed(), "stream keeps ending"),
            ("stream-error", exit(1), "upstream failed"),
            ("truncated", exit(0), "(length)"),
            ("unknown-model", exit(1), "server error"),
        ],
    );
}
